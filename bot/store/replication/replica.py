"""This process's copy of the state, and the thread that keeps it in step with the store.

Everyone reads and changes memory, so nobody waits for the store. The leader writes its changes behind, each batch in
one fenced write. A standby reads what the leader wrote.
"""

import contextlib
import secrets
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import msgspec
import structlog

from bot.background import BackgroundThread
from bot.store import keys
from bot.store.base import Conflict, Put, Store, StoreUnavailable, Timing
from bot.store.keys import Collection, Head
from bot.store.opening import FORMAT, FORMAT_KEY, NewerFormat, claim_format
from bot.store.replication.cache import Change, WriteBehindCache, encode, put
from bot.store.replication.lease import Lease, ReplicaRole

T = TypeVar("T")

_FLEET_EVERY = 60.0  # seconds between a standby's reads of the fleet's collections
_FLEET_BATCH = 1000  # records; more in one write would hold up Redis and the lease

log = structlog.get_logger()


class Replica:
    """The stored records in memory, and this process's role. Its thread renews or takes the lease, and syncs."""

    def __init__(self, store: Store, timing: Timing) -> None:
        self.away = ""  # why the store does not answer
        self.failure: Exception | None = None  # why this replica stopped for good
        self.on_change: Callable[[], None] = lambda: None  # the role changed, or the store brought news
        self._store = store
        self._timing = timing
        self._lease = Lease(store, timing)
        self._live = WriteBehindCache(keys.LIVE_COLLECTIONS)
        self._fleet = WriteBehindCache(keys.FLEET_COLLECTIONS)
        self._asked = WriteBehindCache(keys.ASKED_COLLECTIONS)
        self._head = Head()  # the last write that memory includes
        self._epoch: bytes | None = None
        self._fleet_due = 0.0
        self._term = 0
        self._commits = self._commits_written = 0
        self._progress = threading.Condition()  # also orders commits against a change of term
        self._thread = BackgroundThread("store", self._step, self._hand_over)

    def start(self) -> None:
        self._sync()
        if self.failure:
            raise self.failure
        self._thread.start()

    def stop(self) -> None:
        self._thread.stop()

    @property
    def role(self) -> ReplicaRole:
        return self._lease.role

    @property
    def term(self) -> int | None:
        """None on a standby. It changes when memory was replaced, which voids whatever was decided from it."""
        return None if self.role is ReplicaRole.STANDBY else self._term

    def get(self, collection: Collection[T], key: str) -> T | None:
        return self._cache(collection).get(collection, key)

    def all(self, collection: Collection[T]) -> dict[str, T]:
        return self._cache(collection).all(collection)

    def commit(self, term: int, changes: Sequence[Change]) -> bool:
        """A leader's changes. Those of the live collections reach the store together or not at all."""
        with self._progress:
            if term != self._term:
                return False
            for cache in (self._live, self._fleet, self._asked):
                cache.change(change for change in changes if change.collection in cache)
            if urgent := any(change.collection in self._live for change in changes):
                self._commits += 1
        if urgent:
            self._thread.wake()
        return True

    def ask(self, changes: Iterable[Change]) -> None:
        """Changes that any replica may make."""
        self._asked.change(changes)
        self._thread.wake()
        self.on_change()

    def settle(self, timeout: float) -> bool:
        """Waits until what was committed so far is stored, unless the store is away. True if it is stored."""
        with self._progress:
            wanted = self._commits
            self._progress.wait_for(lambda: self._commits_written >= wanted or self.away, timeout)
            return self._commits_written >= wanted

    def _cache(self, collection: Collection[Any]) -> WriteBehindCache:
        return self._live if collection in self._live else self._fleet if collection in self._fleet else self._asked

    def _step(self) -> float:
        with self._noting_failure():
            self._sync()
        if self.failure:
            self._thread.stop()
        return self._timing.tick

    def _hand_over(self) -> None:
        """Writes what is left and releases the lease, so that a standby need not wait for it to run out."""
        with self._noting_failure(), contextlib.suppress(StoreUnavailable, Conflict):
            if not self.failure:
                self._sync()
            while self._lease.taken and (self._live.unwritten() or self._fleet.unwritten()):
                self._lead()
            self._lease.release()
        self._lease.resign()

    @contextlib.contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            log.exception("store_thread_failed")
            self.failure = error
            self._lease.resign()

    def _sync(self) -> None:
        began, before = time.monotonic(), (self.role, self._term, self._asked.loads)
        try:
            if self._lease.taken:
                with contextlib.suppress(Conflict):
                    self._lead()
            if not self._lease.taken:
                self._try_to_lead()
            self._exchange_asked()
            # A store that can be read and not written is still away.
            if self.away and (self._lease.taken or self._lease.other_holder):
                log.info("store_back", store=self._store.name)
                self.away = ""
        except Conflict:
            pass  # Another replica was quicker, or the store was emptied just now. The next exchange sees which.
        except StoreUnavailable as error:
            if not self.away:
                log.error("store_away", error=str(error), effect="working from memory")
            self.away = str(error)
            self._lease.unanswered(began)
        except NewerFormat as error:
            log.error("store_refused", error=str(error))
            self.failure = error
            self._lease.resign()
        with self._progress:
            self._progress.notify_all()
        if self.role is not before[0] and self._store.shared:
            log.info("role_changed", role=str(self.role), replica=self._lease.holder)
        if before != (self.role, self._term, self._asked.loads):
            self.on_change()

    def _lead(self, *, first: bool = False) -> None:
        with self._progress:
            commits, live = self._commits, self._live.unwritten()
        fleet = dict(list(self._fleet.unwritten().items())[:_FLEET_BATCH])
        if live or fleet or first or self._lease.renewal_due:
            changes, head = encode({**live, **fleet}), self._head
            if live or first:
                head = Head(self._lease.holder, max(head.number + 1, int(time.time() * 1000)))
                changes[keys.HEAD_KEY] = Put(msgspec.json.encode(head))
            # After a failover Redis may hold the lease and lack the last writes. The conflict has them made again.
            self._lease.write(changes, {} if first else {keys.HEAD_KEY: msgspec.json.encode(self._head)})
            self._head = head
            self._live.written(live)
            self._fleet.written(fleet)
        with self._progress:
            self._commits_written = commits
            self._progress.notify_all()

    def _try_to_lead(self) -> None:
        claim_format(self._store)
        taken = self._lease.take()
        unchanged = not taken and self._store.get(keys.HEAD_KEY) == [msgspec.json.encode(self._head)]
        stored = {} if unchanged else self._store.scan(keys.LIVE)
        head = self._head if unchanged else _head_of(stored)
        if stored and self._is_behind(head):
            self._follow(stored, head)
        elif taken:
            self._live.overwrite(stored, remove=True)
        if head.number < self._head.number:  # The store came back empty, or from an old backup.
            if taken:
                self._fleet.overwrite(self._store.scan(keys.FLEET), remove=False)
        elif taken or time.monotonic() >= self._fleet_due:
            self._fleet.load(self._store.scan(keys.FLEET))
            self._fleet_due = time.monotonic() + _FLEET_EVERY
        if taken:
            self._lead(first=True)

    def _is_behind(self, head: Head) -> bool:
        if not self._head.author and not self._live.unwritten():
            return True  # It knows nothing yet.
        if head == self._head or head.author in ("", self._lease.holder):
            return False
        return head.author == self._lease.other_holder or head.number > self._head.number

    def _follow(self, stored: Mapping[str, bytes], head: Head) -> None:
        """Another leader has written since. What this one sent meanwhile is left for the leader to look over."""
        with self._progress:
            self._term += 1
            abandoned = self._live.abandon()
            self._fleet.abandon()
            self._live.load(stored)
            self._head = head
            self._commits_written = self._commits
        touched = {change.key for change in abandoned.values() if change.collection is keys.POSTED}
        self._asked.change(put(keys.DOUBTS, message, time.time()) for message in touched)

    def _exchange_asked(self) -> None:
        if unwritten := self._asked.unwritten():
            self._store.write(encode(unwritten), {FORMAT_KEY: FORMAT})
            self._asked.written(unwritten)
        if not self._store.shared and self._epoch:
            return
        stored = self._store.scan(keys.ASKED)
        epoch = stored.get(keys.EPOCH_KEY)
        if self._epoch and epoch != self._epoch:
            self._asked.overwrite(stored, remove=False)
        self._asked.load(stored)
        if epoch is None:
            epoch = secrets.token_hex(6).encode()
            self._store.write({keys.EPOCH_KEY: Put(epoch)}, {keys.EPOCH_KEY: None, FORMAT_KEY: FORMAT})
        self._epoch = epoch


def _head_of(stored: Mapping[str, bytes]) -> Head:
    return keys.decode(keys.HEAD_KEY, stored.get(keys.HEAD_KEY, b"{}"), Head) or Head()

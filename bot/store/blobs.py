"""What is large and seldom read: logs, snapshots and closed incidents, compressed and within a budget.

Each item has a small card, which every replica holds in memory. Any replica may save an item, since two would save
the same. A thread of its own does the writing, so that a megabyte never stands in the way of the lease or an alert.
"""

import contextlib
import secrets
import threading
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import msgspec
import structlog

from bot.model.base import Value
from bot.model.evidence import Log
from bot.notify import codec
from bot.store.base import DAY, Conflict, Put, Store, StoreUnavailable
from bot.store.keys import decode
from bot.store.opening import FORMAT, FORMAT_KEY

_CARDS, _ITEMS, _STAMP = "card/", "item/", "cabinet"
_MB = 1_000_000
_BACKLOG = 16 * _MB  # held in memory while the store is away
_BATCH_BYTES, _BATCH_KEYS = _MB, 200
_LOOK_EVERY = 5.0
_GATHER = 0.2  # a rollout ends hooks by the hundred, and they share a write
_SWEEP_EVERY = 3600.0

log = structlog.get_logger()


@dataclass(frozen=True)
class Bucket:
    name: str
    budget: int  # bytes in the store
    least: int  # what the smallest item counts as, which bounds the cards in memory


LOGS = Bucket("log", 40 * _MB, 8000)
SNAPSHOTS = Bucket("snapshot", 15 * _MB, 5000)
CLOSED = Bucket("incident", 15 * _MB, 2000)
THREADS = Bucket("thread", 5 * _MB, 600)
_DRAWERS = (LOGS, SNAPSHOTS, CLOSED, THREADS)


class Priority(IntEnum):
    """The least goes first when a drawer is full."""

    SPARE = 0  # the log of a run that succeeded
    USUAL = 1
    EVIDENCE = 2  # an incident quotes it


class BlobInfo(Value, frozen=True):
    saved: float
    size: int
    worth: Priority = Priority.USUAL
    group: str = ""  # the group that takes the most room loses its oldest first, so one crash loop evicts only itself
    log: Log | None = None


class _Waiting(NamedTuple):
    card: BlobInfo
    item: bytes | None  # None renews the stored one


class BlobStore:
    def __init__(self, store: Store, retention: float, clock: Callable[[], float] = time.time) -> None:
        self._store = store
        self._retention = retention
        self._clock = clock
        self._lock = threading.Lock()
        self._cards: dict[str, BlobInfo] = {}
        self._waiting: dict[str, _Waiting] = {}
        self._stamp: bytes | None = b""  # changes with every write, by any replica
        self._wake = threading.Event()
        self._look_at = self._sweep_at = 0.0
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="cabinet", daemon=True)

    def start(self) -> None:
        self.exchange()
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._wake.set()
        if self._thread.is_alive():
            self._thread.join()

    def save(
        self, bucket: Bucket, key: str, content: bytes, worth: Priority, group: str = "", of: Log | None = None
    ) -> None:
        name, item = f"{bucket.name}/{key}", zlib.compress(content)
        size = len(item) + len(msgspec.json.encode(of)) + 4 * len(name) + 300  # Keys and indexes take room too.
        if size > bucket.budget / 4:
            log.warning("too_large_to_save", item=name, bytes=size)
            return
        with self._lock:
            known = self._cards.get(name)
            card = BlobInfo(self._clock(), size, max(worth, known.worth) if known else worth, group, of)
            self._cards[name], self._waiting[name] = card, _Waiting(card, item)
            self._shed_backlog()
        self._wake.set()

    def renew(self, bucket: Bucket, key: str, *, older_than: float = 0.0) -> None:
        """Marks an item as evidence, and starts its lifetime again."""
        name, now = f"{bucket.name}/{key}", self._clock()
        with self._lock:
            card = self._cards.get(name)
            if card is None or (card.worth is Priority.EVIDENCE and now - card.saved < older_than):
                return
            self._cards[name] = card = msgspec.structs.replace(card, saved=now, worth=Priority.EVIDENCE)
            self._waiting[name] = _Waiting(card, self._waiting[name].item if name in self._waiting else None)
        self._wake.set()

    def cards(self, bucket: Bucket) -> dict[str, BlobInfo]:
        prefix, oldest = f"{bucket.name}/", self._clock() - self._retention
        with self._lock:
            cards = dict(self._cards)
        return {n.removeprefix(prefix): c for n, c in cards.items() if n.startswith(prefix) and c.saved > oldest}

    def card(self, bucket: Bucket, key: str) -> BlobInfo | None:
        return self._cards.get(f"{bucket.name}/{key}")

    def is_stored(self, bucket: Bucket, key: str) -> bool:
        name = f"{bucket.name}/{key}"
        with self._lock:
            return name in self._cards and name not in self._waiting

    def unstored(self, bucket: Bucket, key: str) -> bytes | None:
        waiting = self._waiting.get(f"{bucket.name}/{key}")
        return _unpack(waiting.item) if waiting else None

    def read(self, bucket: Bucket, keys: Iterable[str]) -> list[bytes | None]:
        """Asks the store."""
        return [_unpack(item) for item in self._store.get(*(f"{_ITEMS}{bucket.name}/{key}" for key in keys))]

    def exchange(self) -> None:
        """Writes what waits and learns what other replicas wrote. A store that is away is tried again later."""
        with contextlib.suppress(StoreUnavailable, Conflict):
            if (now := time.monotonic()) >= self._look_at:
                self._look()
                self._look_at = now + _LOOK_EVERY
            if self._store.shared and now >= self._sweep_at:
                self._store.keys("")  # Redis forgets the name of an expired key only when it is listed.
                self._sweep_at = now + _SWEEP_EVERY
            while self._waiting:
                self._write_some()
                self._trim()

    def _run(self) -> None:
        while not self._stopping.wait(_GATHER):
            self._wake.wait(_LOOK_EVERY)
            self._wake.clear()
            try:
                self.exchange()
            except Exception:
                log.exception("cabinet_failed")
        self.exchange()

    def _look(self) -> None:
        (stamp,) = self._store.get(_STAMP)
        if stamp == self._stamp:
            return
        stored = {key.removeprefix(_CARDS) for key in self._store.keys(_CARDS)}
        new = list(stored - self._cards.keys())
        for at in range(0, len(new), _BATCH_KEYS):
            names = new[at : at + _BATCH_KEYS]
            for name, value in zip(names, self._store.get(*(_CARDS + name for name in names)), strict=True):
                if value and (card := decode(_CARDS + name, value, BlobInfo)):
                    with self._lock:
                        self._cards.setdefault(name, card)
        with self._lock:
            self._cards = {name: card for name, card in self._cards.items() if name in stored or name in self._waiting}
        self._stamp = stamp

    def _write_some(self) -> None:
        batch, size = {}, 0
        with self._lock:
            for name, waiting in self._waiting.items():
                batch[name], size = waiting, size + waiting.card.size
                if size >= _BATCH_BYTES or len(batch) >= _BATCH_KEYS:
                    break
        changes: dict[str, Put | None] = {}
        for name, (card, item) in batch.items():
            if item := item or self._store.get(_ITEMS + name)[0]:
                changes[_CARDS + name] = Put(codec.encode(card), self._retention)
                changes[_ITEMS + name] = Put(item, self._retention)
        self._write(changes)
        with self._lock:
            for name, waiting in batch.items():
                if self._waiting.get(name) is waiting:
                    del self._waiting[name]

    def _write(self, changes: dict[str, Put | None]) -> None:
        stamp = secrets.token_hex(6).encode()
        changes = changes | {_STAMP: Put(stamp, self._retention + DAY)}
        # If another replica has written since the last look, the stamp is not noted, and the next look is made.
        if self._store.get(_STAMP) == [self._stamp]:
            with contextlib.suppress(Conflict):
                self._store.write(changes, {FORMAT_KEY: FORMAT, _STAMP: self._stamp})
                self._stamp = stamp
                return
        self._store.write(changes, {FORMAT_KEY: FORMAT})

    def _trim(self) -> None:
        oldest = self._clock() - self._retention
        with self._lock:
            expired = [name for name, card in self._cards.items() if card.saved <= oldest]
        surplus = [f"{bucket.name}/{key}" for bucket in _DRAWERS for key in _surplus(bucket, self.cards(bucket))]
        if surplus:
            log.warning("store_budget_reached", removed=len(surplus))
        if expired:
            # Another replica may have renewed one, so the store decides.
            kept = dict(zip(expired, self._store.get(*(_CARDS + name for name in expired)), strict=True))
            renewed = {name: decode(name, value, BlobInfo) for name, value in kept.items() if value}
            current = {name: card for name, card in renewed.items() if card and card.saved > oldest}
            with self._lock:
                self._cards |= current
            surplus += [name for name in expired if name not in current]
        if surplus:
            self._write({prefix + name: None for name in surplus for prefix in (_CARDS, _ITEMS)})
            with self._lock:
                for name in surplus:
                    self._cards.pop(name, None)
                    self._waiting.pop(name, None)

    def _shed_backlog(self) -> None:
        backlog = sum(waiting.card.size for waiting in self._waiting.values() if waiting.item)
        if backlog <= _BACKLOG:
            return
        for name, (card, item) in sorted(self._waiting.items(), key=lambda named: named[1].card.worth):
            if item and backlog > _BACKLOG * 0.9:
                backlog -= card.size
                del self._waiting[name], self._cards[name]
        log.warning("store_backlog_full", effect="the oldest logs that were not yet saved are dropped")


def _surplus(bucket: Bucket, cards: dict[str, BlobInfo]) -> list[str]:
    """Makes a tenth of room at a time, so that a full drawer is not sorted at every write."""
    total = sum(max(card.size, bucket.least) for card in cards.values())
    if total <= bucket.budget:
        return []
    taken: Counter[str] = Counter()
    depth = {}
    for key, card in sorted(cards.items(), key=lambda named: -named[1].saved):
        taken[card.group] += max(card.size, bucket.least)
        depth[key] = taken[card.group]
    surplus = []
    for key in sorted(cards, key=lambda key: (cards[key].worth, -depth[key], cards[key].saved)):
        if total <= bucket.budget * 0.9:
            break
        total -= max(cards[key].size, bucket.least)
        surplus.append(key)
    return surplus


def _unpack(item: bytes | None) -> bytes | None:
    with contextlib.suppress(zlib.error):
        return zlib.decompress(item) if item else None
    return None

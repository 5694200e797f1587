"""Lists one kind in one cluster, then watches it, for as long as the process lives.

A cluster-wide watcher keeps only the tenants' namespaces. To add one, it ends its watch, lists that namespace and
resumes where it was. This happens in one task, so a list and an event never race.
"""

import asyncio
import random
import time
from collections.abc import AsyncGenerator, Callable, Set
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import msgspec
import structlog

from bot.cluster.client import event_loop
from bot.cluster.client.api import LARGEST_OBJECT, Api
from bot.cluster.client.event_loop import Flag
from bot.cluster.client.http import HttpReply, RequestError
from bot.cluster.client.problems import explain
from bot.cluster.decode import Decoder, Object, Wire, parse
from bot.cluster.fleet.inbox import Inbox
from bot.cluster.fleet.watch.limits import LimitExceeded, ObjectCounter
from bot.cluster.fleet.watch.listing import Listing
from bot.cluster.kinds import RESOURCES, TENANT_KINDS
from bot.cluster.options import FleetOptions
from bot.model.base import Kind, Record
from bot.model.workloads import Job, Pod
from bot.model.world import Coverage
from bot.text import nesting
from bot.text.redaction import Redactor

log = structlog.get_logger()

Names = dict[str, set[str]]
"""By namespace."""

EMPTY: frozenset[Any] = frozenset()
"""Thousands of watchers share it, since each empty set takes 200 bytes."""

_SHORT_WATCH = 1
_LISTED_SINGLY = 20  # For more new namespaces than this, one list of the cluster is cheaper.
_LISTS_BETWEEN_WATCHES = 0.2  # seconds. Meanwhile the other namespaces go unwatched, and count as fresh.
_LARGE_EVENT = 100_000
_BATCH_EVERY, _SHORTEST_WAIT = 0.25, 0.002
_FIRST_PAUSE = 0.2
_SLOW_LIST = 30  # A quicker relist is like a watch that lags, and no reason to call thousands of tenants unseen.
_MISSES_UNTIL_ABSENT = 4  # An API server that is starting does not know its CRDs yet.
_PAUSE_WHEN_OVER_LIMIT = 600
_LONGEST_RETRY_AFTER = 20  # The bot must be at work again within 30 s of a cluster's return.


class Sink(Protocol):
    """Receives what a watcher reads, on the thread that owns the world."""

    def put(self, watcher: "Watcher", records: list[Record]) -> None: ...

    def remove(self, watcher: "Watcher", namespace: str, name: str) -> None: ...

    def listed(self, watcher: "Watcher", namespaces: Set[str] | None, names: Names) -> None:
        """These are all the objects of these namespaces; None stands for all that the watcher reads."""

    def covered(self, watcher: "Watcher", coverage: Coverage, problem: str, over_limit: bool) -> None: ...


@dataclass(frozen=True)
class WatchContext:
    """What all watchers of a fleet share."""

    options: FleetOptions
    redactor: Redactor
    decoder: Decoder
    inbox: Inbox
    tenants_known: Flag = field(default_factory=Flag)  # the Applications have been listed


class _WatchEvent(msgspec.Struct, gc=False):
    type: str
    object: msgspec.Raw


class _ErrorStatus(Wire, frozen=True):
    code: int = 500
    message: str = ""


_EVENT_DECODER = msgspec.json.Decoder(_WatchEvent)


def _decode_event(line: bytes) -> tuple[_WatchEvent, bool]:
    """Also returns whether the object was nested too deeply, and has lost that part."""
    try:
        return _EVENT_DECODER.decode(line), False
    except RecursionError:
        return _EVENT_DECODER.decode(nesting.prune(line)), True


async def _in_batches(batches: AsyncGenerator[list[bytes]]) -> AsyncGenerator[list[bytes]]:
    """Argo CD rewrites every app every three minutes, and waking for each costs several times the work itself.

    Only lines that had to be waited for are held back, so a backlog is read at full speed.
    """
    began = asked = float("-inf")
    async for lines in batches:
        if (now := time.monotonic()) - asked > _SHORTEST_WAIT:
            await asyncio.sleep(max(0.0, began + _BATCH_EVERY - now))
            began = time.monotonic()
        yield lines
        asked = time.monotonic()


def _has_failed(record: Record) -> bool:
    if isinstance(record, Pod):
        return record.phase == "Failed" and record.owner_kind == Kind.JOB
    return isinstance(record, Job) and bool(record.hook and record.failed)


class Watcher:
    """One task on the event loop that lists and watches one kind, and posts each change to the inbox for its sink."""

    def __init__(
        self, context: WatchContext, sink: Sink, api: Api, kind: Kind, namespace: str = "", keep: Set[str] | None = None
    ) -> None:
        """`keep` is the owner's own set of namespaces, which it changes as tenants come and go."""
        self.cluster, self.kind, self.namespace = api.cluster, kind, namespace
        self.heard = time.monotonic()
        self.coverage, self.problem = Coverage.UNLISTED, ""  # The sink sets these when it updates the world.
        self._context, self._sink, self._api, self._keep = context, sink, api, keep
        self._resource = RESOURCES[kind]
        self._closed = False
        self._to_list: frozenset[str] = EMPTY
        self._interruptible: HttpReply | None = None
        self._interrupted = False
        self._interrupted_at = float("-inf")
        self._undecoded: dict[tuple[str, str], list[msgspec.Raw]] = {}
        self._pruned: frozenset[tuple[str, str]] = EMPTY  # It is replaced whole, since other threads read it.
        self._version = ""
        self._counter = ObjectCounter(context.options, api.name, self._resource.name, namespaced=bool(namespace))
        self._failures = self._misses = 0
        self._reported = (Coverage.UNLISTED, "")
        event_loop.call_soon(self._start)

    @property
    def warnings(self) -> list[str]:
        """One line for each object that is nested too deeply to be read whole."""
        return [nesting.warning(self.kind, *key, f"cluster {self._api.name}") for key in sorted(self._pruned)]

    def add_namespaces(self, namespaces: Set[str]) -> None:
        event_loop.call_soon(partial(self._interrupt_for, frozenset(namespaces)))

    def close(self) -> None:
        self._closed = True
        event_loop.call_soon(lambda: self._task.cancel())

    def _start(self) -> None:
        self._task = asyncio.create_task(self._run())

    def _interrupt_for(self, namespaces: Set[str]) -> None:
        self._to_list |= namespaces
        if self._interruptible:
            self._interrupted = True
            self._interruptible.close()

    async def _run(self) -> None:
        while True:
            try:
                pause = await self._list_and_watch()
            except Exception:
                log.exception("watch_failed", cluster=self._api.name, kind=self.kind.value)
                self._version, pause = "", self._longest_pause
                self._report_coverage(
                    Coverage.STALE, f"Reading {self._resource.name} failed unexpectedly. See the log."
                )
            await asyncio.sleep(pause)

    @property
    def _longest_pause(self) -> float:
        return min(self._context.options.watch_seconds / 6, 30)

    async def _list_and_watch(self) -> float:
        """Returns how long to pause."""
        try:
            if not self._version and self._resource.custom and not await self._api.serves(self._resource):
                return self._absent()
            self._misses = 0
            relisted = not self._version
            await self._list(everything=relisted)
            await self._watch(after_outage=not relisted and self._reported[0] is not Coverage.FRESH)
        except RequestError as error:
            return self._failed(error)
        except LimitExceeded as error:
            self._version = ""
            self._report_coverage(Coverage.STALE, str(error), over_limit=True)
            if self.kind in TENANT_KINDS:  # Their deletion would go unseen now, and every try would add new ones.
                self._drop_all()
            return _PAUSE_WHEN_OVER_LIMIT
        return 0

    def _drop_all(self) -> None:
        self._counter.clear()
        self._post(self._sink.listed, None, {})

    def _absent(self) -> float:
        self.heard = time.monotonic()
        self._misses += 1
        if self._counter.count and self._misses < _MISSES_UNTIL_ABSENT:
            self._report_coverage(
                Coverage.STALE, f"Cluster {self._api.name} no longer serves {self._resource.name}. Check the CRD."
            )
        else:
            self._drop_all()
            self._report_coverage(Coverage.NOT_INSTALLED)
        return self._longest_pause

    def _failed(self, error: RequestError) -> float:
        self._failures += 1
        expired = error.status == 410 or "Too large resource version" in str(error)
        if expired or error.status == 404:
            self._version = ""
        if self._failures == 1 and error.dropped:
            return 0  # Load balancers cut idle connections, and resuming loses nothing.
        # A cut connection and then a 410 is how a restart behind a load balancer looks.
        if expired and self._failures > 2:
            self._mark_stale()
        # A first list whose token keeps expiring would otherwise hold up the start for ever, and unexplained.
        if not expired or (self._failures > 2 and self._reported[0] is Coverage.UNLISTED):
            problem = " ".join(explain(self._api, self._resource, self.namespace, error, self._context.redactor))
            self._report_coverage(Coverage.FORBIDDEN if error.status == 403 else Coverage.STALE, problem)
        pause = min(_FIRST_PAUSE * 2.0 ** min(self._failures - 1, 10), self._longest_pause)
        return max(pause * random.uniform(0.5, 1), min(error.retry_after, _LONGEST_RETRY_AFTER))

    def _mark_stale(self) -> None:
        if self._reported[0] is Coverage.FRESH:
            self._report_coverage(Coverage.STALE)

    async def _list(self, *, everything: bool) -> None:
        listing = partial(Listing, self._api, self._context.decoder, self.kind)
        whole = listing(self.namespace)
        if self._keep is not None:
            await whole.read_until(self._context.tenants_known, self._counter)
        added, self._to_list = self._to_list, EMPTY
        try:
            if everything:
                self._counter.count = 0
                await self._read_list(whole, None if self._keep is None else frozenset(self._keep))
                self._version = whole.version
            elif len(added) > _LISTED_SINGLY:
                await self._read_list(whole, added)
            else:
                waiting, until = set(added), time.monotonic() + _LISTS_BETWEEN_WATCHES
                while waiting:
                    namespace = waiting.pop()
                    await self._read_list(listing(namespace), {namespace})
                    if time.monotonic() >= until:
                        self._to_list |= waiting
                        break
        except RequestError:
            self._to_list |= added
            raise

    async def _read_list(self, listing: Listing, keep: Set[str] | None) -> None:
        began = time.monotonic()
        names: Names = {}
        async for records in listing.pages(keep):
            for record in records:
                names.setdefault(record.namespace, set()).add(record.name)
            self._count(len(records))
            self._post(self._sink.put, records, weight=len(records))
            await self._context.inbox.room()
            self.heard = time.monotonic()
            if self.heard - began > _SLOW_LIST:
                self._mark_stale()
        unlisted = {key for key in self._pruned if keep is not None and key[0] not in keep}
        self._pruned = frozenset(unlisted | {key for key in listing.pruned if key[0] in names}) or EMPTY
        self._post(self._sink.listed, keep, names)

    def _count(self, added: int) -> None:
        self._counter.count += added
        if self._version and self._counter.too_many:
            # The count still has the objects of namespaces that were released, so only a whole list can decide.
            raise RequestError("the count is past the limit", 410)
        self._counter.check()

    async def _watch(self, *, after_outage: bool) -> None:
        """After an outage the data counts as fresh only once a short watch has caught up and ended well."""
        longest = self._context.options.watch_seconds
        # While namespaces keep coming, short watches between their lists keep the others up to date.
        short = after_outage or bool(self._to_list) or time.monotonic() - self._interrupted_at < _SHORT_WATCH
        seconds = _SHORT_WATCH if short else random.randint((3 * longest + 3) // 4, longest)
        query = {"watch": "1", "allowWatchBookmarks": "true", "resourceVersion": self._version}
        path, began, known = self._resource.path(self.namespace), time.monotonic(), self._version
        query["timeoutSeconds"] = str(seconds)
        with await self._api.get(path, query, wait=seconds + self._api.timeout, paced=True) as reply:
            if not after_outage:
                self.heard = time.monotonic()
                self._report_coverage(Coverage.FRESH)
            try:
                interrupted = await self._follow(reply, interruptible=not short)
            finally:
                if lasted := time.monotonic() - began > 0.8 * _SHORT_WATCH:
                    self._failures = 0
        if interrupted:
            self._interrupted_at = time.monotonic()
        elif not lasted:
            if self._version != known:  # In a burst the API server drops a watcher that is behind, to resume.
                self._failures = 0
            raise RequestError("it ends each watch at once", dropped=True)
        else:
            self.heard = time.monotonic()
            self._report_coverage(Coverage.FRESH)

    async def _follow(self, reply: HttpReply, *, interruptible: bool) -> bool:
        """Returns whether it was interrupted."""
        if interruptible and self._to_list:
            return True
        self._interrupted, self._interruptible = False, reply if interruptible else None
        try:
            batches = reply.lines(LARGEST_OBJECT)
            async for lines in _in_batches(batches) if self.kind is Kind.APPLICATION else batches:
                lines.reverse()
                while lines:  # Emptied, the list holds no memory while the watch waits.
                    self._event(lines.pop())
                await self._context.inbox.room()
        except RequestError:
            if not self._interrupted:
                raise
        finally:
            self._interruptible = None
        return self._interrupted

    def _event(self, line: bytes) -> None:
        try:
            event, pruned = _decode_event(line)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise RequestError("a watch event cannot be read", 410) from None  # Only a list can tell what it was.
        if event.type == "ERROR":
            status = parse(event.object, _ErrorStatus)
            raise RequestError(status.message, status.code)
        large = len(line) > _LARGE_EVENT
        read = parse(event.object, Object) if large else self._context.decoder.read(self.kind, event.object)
        metadata = read.metadata
        self._version, self.heard = metadata.resource_version or self._version, time.monotonic()
        if event.type == "BOOKMARK" or (self._keep is not None and metadata.namespace not in self._keep):
            return
        self._count((event.type == "ADDED") - (event.type == "DELETED"))
        key = metadata.namespace, metadata.name
        if pruned or key in self._pruned:
            self._pruned = self._pruned | {key} if pruned and event.type != "DELETED" else self._pruned - {key}
        superseded = self._undecoded.pop(key, [])
        if event.type == "DELETED":
            self._post(self._sink.remove, *key)
        elif large:
            self._undecoded[key] = slot = [event.object]
            self._post(self._put_if_newest, slot)
        else:
            record = self._context.decoder.record(self.kind, read)
            self._post(self._sink.put, [record], urgent=_has_failed(record))
        superseded.clear()

    def _put_if_newest(self, _: "Watcher", slot: list[msgspec.Raw]) -> None:
        """A set of 2,500 is rewritten for each of its apps. Only the version that is newest when due is decoded."""
        decoder, documents = self._context.decoder, slot[:]
        slot.clear()
        self._sink.put(self, [decoder.record(self.kind, decoder.read(self.kind, document)) for document in documents])

    def _report_coverage(self, coverage: Coverage, problem: str = "", *, over_limit: bool = False) -> None:
        if (coverage, problem) != self._reported:
            self._reported = coverage, problem
            self._post(self._sink.covered, coverage, problem, over_limit)

    def _post(self, method: Callable[..., None], *arguments: object, weight: int = 1, urgent: bool = False) -> None:
        self._context.inbox.add(partial(self._deliver, method, arguments), weight, urgent=urgent)

    def _deliver(self, method: Callable[..., None], arguments: tuple[object, ...]) -> None:
        if not self._closed:
            method(self, *arguments)

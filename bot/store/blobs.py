"""What is large and seldom read: logs, snapshots, closed incidents and releases, compressed and within a budget.

Each blob has a small BlobInfo, which every replica holds in memory. Any replica may save a blob, since two would save
the same. A thread of its own does the writing, so that a megabyte never delays the lease or an alert.
"""

import contextlib
import secrets
import threading
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import msgspec
import structlog

from bot.background import BackgroundThread
from bot.model.base import Value
from bot.model.evidence import Log
from bot.notify import codec
from bot.store.base import DAY, Conflict, Put, Store, StoreUnavailable, Timing
from bot.store.keys import decode
from bot.store.opening import FORMAT, FORMAT_KEY

_INFOS, _ITEMS, _STAMP = "card/", "item/", "cabinet"  # These keys are part of the stored format.
_MB = 1_000_000
_BACKLOG = 16 * _MB  # held in memory while the store is away
_BATCH_BYTES, _BATCH_KEYS = _MB, 200

log = structlog.get_logger()


@dataclass(frozen=True)
class Bucket:
    name: str
    budget: int  # bytes in the store
    least: int  # what the smallest item counts as, which bounds the infos in memory


LOGS = Bucket("log", 40 * _MB, 8000)
SNAPSHOTS = Bucket("snapshot", 15 * _MB, 5000)
CLOSED = Bucket("incident", 15 * _MB, 2000)
THREADS = Bucket("thread", 5 * _MB, 600)
RELEASES = Bucket("release", 10 * _MB, 2500)
_BUCKETS = (LOGS, SNAPSHOTS, CLOSED, THREADS, RELEASES)


class Priority(IntEnum):
    """The least goes first when a bucket is full."""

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
    info: BlobInfo
    item: bytes | None  # None renews the stored one


class BlobStore:
    """Saves blobs in the background, and removes the least needed when a bucket is over its budget."""

    def __init__(self, store: Store, retention: float, timing: Timing, clock: Callable[[], float]) -> None:
        self._timing = timing
        self._store = store
        self._retention = retention
        self._clock = clock
        self._lock = threading.Lock()
        self._infos: dict[str, BlobInfo] = {}
        self._waiting: dict[str, _Waiting] = {}
        self._stamp: bytes | None = b""  # changes with every write, by any replica
        self._refresh_at = self._sweep_at = 0.0
        self._thread = BackgroundThread("blobs", self._step, self.exchange, timing.blob_gap)

    def start(self) -> None:
        self.exchange()
        self._thread.start()

    def stop(self) -> None:
        self._thread.stop()

    def save(
        self, bucket: Bucket, key: str, content: bytes, worth: Priority, group: str = "", of: Log | None = None
    ) -> None:
        name, item = f"{bucket.name}/{key}", zlib.compress(content)
        size = len(item) + len(msgspec.json.encode(of)) + 4 * len(name) + 300  # Keys and indexes take room too.
        if size > bucket.budget / 4:
            log.warning("too_large_to_save", item=name, bytes=size)
            return
        with self._lock:
            known = self._infos.get(name)
            info = BlobInfo(self._clock(), size, max(worth, known.worth) if known else worth, group, of)
            self._infos[name], self._waiting[name] = info, _Waiting(info, item)
            self._limit_backlog()
        self._thread.wake()

    def renew(self, bucket: Bucket, key: str, *, older_than: float = 0.0) -> None:
        """Marks an item as evidence, and starts its lifetime again."""
        name, now = f"{bucket.name}/{key}", self._clock()
        with self._lock:
            info = self._infos.get(name)
            if info is None or (info.worth is Priority.EVIDENCE and now - info.saved < older_than):
                return
            self._infos[name] = info = msgspec.structs.replace(info, saved=now, worth=Priority.EVIDENCE)
            self._waiting[name] = _Waiting(info, self._waiting[name].item if name in self._waiting else None)
        self._thread.wake()

    def infos(self, bucket: Bucket) -> dict[str, BlobInfo]:
        prefix, oldest = f"{bucket.name}/", self._clock() - self._retention
        with self._lock:
            infos = dict(self._infos)
        return {n.removeprefix(prefix): c for n, c in infos.items() if n.startswith(prefix) and c.saved > oldest}

    def info(self, bucket: Bucket, key: str) -> BlobInfo | None:
        return self._infos.get(f"{bucket.name}/{key}")

    def is_stored(self, bucket: Bucket, key: str) -> bool:
        name = f"{bucket.name}/{key}"
        with self._lock:
            return name in self._infos and name not in self._waiting

    def unstored(self, bucket: Bucket, key: str) -> bytes | None:
        waiting = self._waiting.get(f"{bucket.name}/{key}")
        return _unpack(waiting.item) if waiting else None

    def read(self, bucket: Bucket, keys: Iterable[str]) -> list[bytes | None]:
        """Asks the store."""
        return [_unpack(item) for item in self._store.get(*(f"{_ITEMS}{bucket.name}/{key}" for key in keys))]

    def exchange(self) -> None:
        """Writes what waits and learns what other replicas wrote. A store that is away is tried again later."""
        with contextlib.suppress(StoreUnavailable, Conflict):
            if (now := time.monotonic()) >= self._refresh_at:
                self._refresh()
                self._refresh_at = now + self._timing.blob_refresh
            if self._store.shared and now >= self._sweep_at:
                self._store.keys("")  # Redis forgets the name of an expired key only when it is listed.
                self._sweep_at = now + self._timing.sweep_every
            while self._waiting:
                self._write_some()
                self._trim()

    def _step(self) -> float:
        try:
            self.exchange()
        except Exception:
            log.exception("cabinet_failed")
        return self._timing.blob_refresh

    def _refresh(self) -> None:
        (stamp,) = self._store.get(_STAMP)
        if stamp == self._stamp:
            return
        stored = {key.removeprefix(_INFOS) for key in self._store.keys(_INFOS)}
        new = list(stored - self._infos.keys())
        for at in range(0, len(new), _BATCH_KEYS):
            names = new[at : at + _BATCH_KEYS]
            for name, value in zip(names, self._store.get(*(_INFOS + name for name in names)), strict=True):
                if value and (info := decode(_INFOS + name, value, BlobInfo)):
                    with self._lock:
                        self._infos.setdefault(name, info)
        with self._lock:
            self._infos = {name: info for name, info in self._infos.items() if name in stored or name in self._waiting}
        self._stamp = stamp

    def _write_some(self) -> None:
        batch, size = {}, 0
        with self._lock:
            for name, waiting in self._waiting.items():
                batch[name], size = waiting, size + waiting.info.size
                if size >= _BATCH_BYTES or len(batch) >= _BATCH_KEYS:
                    break
        changes: dict[str, Put | None] = {}
        for name, (info, item) in batch.items():
            if item := item or self._store.get(_ITEMS + name)[0]:
                changes[_INFOS + name] = Put(codec.encode(info), self._retention)
                changes[_ITEMS + name] = Put(item, self._retention)
        self._write(changes)
        with self._lock:
            for name, waiting in batch.items():
                if self._waiting.get(name) is waiting:
                    del self._waiting[name]

    def _write(self, changes: dict[str, Put | None]) -> None:
        stamp = secrets.token_hex(6).encode()
        changes = changes | {_STAMP: Put(stamp, self._retention + DAY)}
        # If another replica has written since the last refresh, the stamp is not noted, so the next one reads all.
        if self._store.get(_STAMP) == [self._stamp]:
            with contextlib.suppress(Conflict):
                self._store.write(changes, {FORMAT_KEY: FORMAT, _STAMP: self._stamp})
                self._stamp = stamp
                return
        self._store.write(changes, {FORMAT_KEY: FORMAT})

    def _trim(self) -> None:
        while True:
            oldest = self._clock() - self._retention
            with self._lock:
                expired = [name for name, info in self._infos.items() if info.saved <= oldest]
            surplus = [f"{bucket.name}/{key}" for bucket in _BUCKETS for key in _surplus(bucket, self.infos(bucket))]
            if not (unwanted := expired + surplus):
                return
            if not self._learn_renewals(unwanted):
                break
        if surplus:
            log.warning("store_budget_reached", removed=len(surplus))
        self._write({prefix + name: None for name in unwanted for prefix in (_INFOS, _ITEMS)})
        with self._lock:
            for name in unwanted:
                self._infos.pop(name, None)
                self._waiting.pop(name, None)

    def _learn_renewals(self, names: list[str]) -> bool:
        """Whether another replica has renewed any of these, as the leader does with a log that an incident quotes."""
        values = zip(names, self._store.get(*(_INFOS + name for name in names)), strict=True)
        stored = {name: info for name, value in values if value and (info := decode(_INFOS + name, value, BlobInfo))}
        with self._lock:
            renewed = {name: info for name, info in stored.items() if info.saved > self._infos.get(name, info).saved}
            self._infos |= renewed
        return bool(renewed)

    def _limit_backlog(self) -> None:
        backlog = sum(waiting.info.size for waiting in self._waiting.values() if waiting.item)
        if backlog <= _BACKLOG:
            return
        for name, (info, item) in sorted(self._waiting.items(), key=lambda named: named[1].info.worth):
            if item and backlog > _BACKLOG * 0.9:
                backlog -= info.size
                del self._waiting[name], self._infos[name]
        log.warning("store_backlog_full", effect="the oldest logs that were not yet saved are dropped")


def read_all(store: Store, bucket: Bucket) -> Iterator[tuple[str, bytes]]:
    """The key and content of each blob. Small batches keep a running bot from waiting for the store."""
    names = store.keys(f"{_ITEMS}{bucket.name}/")
    for at in range(0, len(names), _BATCH_KEYS):
        batch = names[at : at + _BATCH_KEYS]
        yield from (
            (name, value) for name, item in zip(batch, store.get(*batch), strict=True) if (value := _unpack(item))
        )


def _surplus(bucket: Bucket, infos: dict[str, BlobInfo]) -> list[str]:
    """Makes a tenth of room at a time, so that a full bucket is not sorted at every write."""
    total = sum(max(info.size, bucket.least) for info in infos.values())
    if total <= bucket.budget:
        return []
    taken: Counter[str] = Counter()
    depth = {}
    for key, info in sorted(infos.items(), key=lambda named: -named[1].saved):
        taken[info.group] += max(info.size, bucket.least)
        depth[key] = taken[info.group]
    surplus = []
    for key in sorted(infos, key=lambda key: (infos[key].worth, -depth[key], infos[key].saved)):
        if total <= bucket.budget * 0.9:
            break
        total -= max(infos[key].size, bucket.least)
        surplus.append(key)
    return surplus


def _unpack(item: bytes | None) -> bytes | None:
    with contextlib.suppress(zlib.error):
        return zlib.decompress(item) if item else None
    return None

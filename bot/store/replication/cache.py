"""A part of the store held in memory, with the changes that the store has yet to take."""

import threading
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from bot.notify import codec
from bot.store.base import Put
from bot.store.keys import Collection

T = TypeVar("T")


class Change(NamedTuple):
    collection: Collection[Any]
    key: str
    record: Any  # None removes it
    lifetime: float | None = None  # in place of the collection's


def put(collection: Collection[T], key: str, record: T | None, lifetime: float | None = None) -> Change:
    return Change(collection, key, record, lifetime)


def drop(collection: Collection[Any], key: str) -> Change:
    return Change(collection, key, None)


Unwritten = Mapping[str, Change]


class WriteBehindCache:
    """The records of some collections, and which of them are not yet stored. Any thread may use it; it does no I/O."""

    def __init__(self, collections: Iterable[Collection[Any]]) -> None:
        self.loads = 0  # grows whenever the store brought something new
        self._lock = threading.Lock()
        self._records: dict[Collection[Any], dict[str, Any]] = {collection: {} for collection in collections}
        self._unwritten: dict[str, Change] = {}

    def __contains__(self, collection: Collection[Any]) -> bool:
        return collection in self._records

    def get(self, collection: Collection[T], key: str) -> T | None:
        with self._lock:
            return self._records[collection].get(key)

    def all(self, collection: Collection[T]) -> dict[str, T]:
        with self._lock:
            return dict(self._records[collection])

    def change(self, changes: Iterable[Change]) -> None:
        with self._lock:
            for change in changes:
                self._apply(change)
                self._unwritten[change.collection.name(change.key)] = change

    def unwritten(self) -> Unwritten:
        with self._lock:
            return dict(self._unwritten)

    def written(self, changes: Unwritten) -> None:
        """What changed again during the write stays unwritten."""
        with self._lock:
            for key, change in changes.items():
                if self._unwritten.get(key) is change:
                    del self._unwritten[key]

    def load(self, stored: Mapping[str, bytes]) -> None:
        """Takes the store's records, and lays the unwritten changes over them."""
        records = self._decode(stored)
        with self._lock:
            before, self._records = self._records, records
            for change in self._unwritten.values():
                self._apply(change)
            self.loads += before != records

    def abandon(self) -> Unwritten:
        with self._lock:
            abandoned, self._unwritten = self._unwritten, {}
            return abandoned

    def overwrite(self, stored: Mapping[str, bytes], *, remove: bool) -> None:
        """Marks as unwritten whatever the store lacks or has otherwise, and with `remove`, what only it has."""
        theirs = self._decode(stored)
        with self._lock:
            for collection, ours in self._records.items():
                for key in ours.keys() | (theirs[collection].keys() if remove else set()):
                    if ours.get(key) != theirs[collection].get(key):
                        self._unwritten.setdefault(collection.name(key), Change(collection, key, ours.get(key)))

    def _apply(self, change: Change) -> None:
        if change.record is None:
            self._records[change.collection].pop(change.key, None)
        else:
            self._records[change.collection][change.key] = change.record

    def _decode(self, stored: Mapping[str, bytes]) -> dict[Collection[Any], dict[str, Any]]:
        records: dict[Collection[Any], dict[str, Any]] = {collection: {} for collection in self._records}
        for name, value in stored.items():
            for collection, by_key in records.items():
                if (key := collection.key(name)) is not None and (record := collection.decode(key, value)) is not None:
                    by_key[key] = record
        return records


def encode(changes: Unwritten) -> dict[str, Put | None]:
    return {
        key: None if record is None else Put(codec.encode(record), lifetime or collection.lifetime)
        for key, (collection, _, record, lifetime) in changes.items()
    }

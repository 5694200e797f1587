"""Writes straight into an API server's etcd.

The API server then lists and broadcasts these objects like any other. Through its own write path, validation and field
management would take most of two cores at 100 writes a second, and the benchmark would measure that.
"""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec
import urllib3

from tests.lab.programs import LabError

_FOLDERS = {
    "Application": "argoproj.io/applications",
    "ApplicationSet": "argoproj.io/applicationsets",
    "Service": "services/specs",
    "Site": "example.org/sites",
}
# etcd takes 128 operations and 1.5 MB in one request.
_MOST_OPERATIONS, _MOST_BYTES = 128, 1_000_000


class Write(NamedTuple):
    key: str
    value: bytes | None  # None deletes


def key_of(kind: str, namespace: str, name: str) -> str:
    return f"/registry/{_FOLDERS.get(kind) or kind.lower() + 's'}/{namespace}/{name}"


def put(obj: dict) -> Write:
    return Write(key_of(obj["kind"], obj["metadata"]["namespace"], obj["metadata"]["name"]), msgspec.json.encode(obj))


class Etcd:
    def __init__(self, url: str) -> None:
        self._pool = urllib3.connection_from_url(url, maxsize=4, retries=False, timeout=120)

    def write(self, writes: Iterable[Write]) -> None:
        for write in writes:
            self.fill([write])

    def fill(self, writes: Iterable[Write]) -> None:
        """Quicker, but only for when nobody watches: a batch shares one revision, within which no watch can resume."""
        batch: dict[str, dict] = {}
        size = 0
        for key, value in writes:
            if batch and (key in batch or len(batch) == _MOST_OPERATIONS or size + len(value or b"") > _MOST_BYTES):
                self._commit(batch)
                batch, size = {}, 0
            operation = {"key": key.encode()} | ({"value": value} if value else {})
            batch[key] = {"requestPut" if value else "requestDeleteRange": operation}
            size += len(value or b"")
        if batch:
            self._commit(batch)

    def _commit(self, batch: dict[str, dict]) -> None:
        # msgspec writes bytes as base64, which is what etcd's JSON gateway wants.
        reply = self._pool.request("POST", "/v3/kv/txn", body=msgspec.json.encode({"success": list(batch.values())}))
        if reply.status != 200:
            raise LabError(f"etcd refused a write: {reply.data[:300]!r}")

"""Finds where a cluster serves a kind. Every authenticated account may ask."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeVar

import msgspec

from bot.cluster.client.http import RequestError
from bot.cluster.kinds import ApiResource

T = TypeVar("T")

_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?")
_MISSING_SECONDS = 5  # A sync may be installing the kind's definition just now.


class ServedKind(NamedTuple):
    resource: ApiResource
    namespaced: bool


class _Version(msgspec.Struct):
    version: str = ""


class _Group(msgspec.Struct, rename="camel"):
    preferred_version: _Version | None = None
    versions: list[_Version] = []


class _Resource(msgspec.Struct):
    name: str = ""
    kind: str = ""
    namespaced: bool = True


class _Resources(msgspec.Struct):
    resources: list[_Resource] = []


class Discovery:
    """One cluster's API discovery, with a cache of kinds. Its methods raise RequestError."""

    def __init__(self, read: Callable[[str], Awaitable[bytes]]) -> None:
        self._read = read
        self._lock = asyncio.Lock()  # Thousands of tenants ask for one kind at once, and one request answers all.
        self._kinds: dict[tuple[str, str], tuple[ServedKind | None, float]] = {}

    async def serves(self, resource: ApiResource) -> bool:
        found = await self._get(resource.root, _Resources)
        return any(item.name == resource.plural for item in found.resources)

    async def find(self, group: str, kind: str) -> ServedKind | None:
        """Returns None if the cluster has no such kind."""
        async with self._lock:
            served, asked = self._kinds.get((group, kind), (None, float("-inf")))
            if served is None and time.monotonic() - asked > _MISSING_SECONDS:
                served = await self._search(group, kind)
                self._kinds[group, kind] = served, time.monotonic()
            return served

    def forget(self, group: str, kind: str) -> None:
        self._kinds.pop((group, kind), None)

    async def _search(self, group: str, kind: str) -> ServedKind | None:
        for api_version in await self._versions(group):
            for item in (await self._get(ApiResource(api_version, "").root, _Resources)).resources:
                if item.kind == kind and "/" not in item.name:  # A subresource has the kind of its parent.
                    return ServedKind(ApiResource(api_version, item.name), item.namespaced)
        return None

    async def _versions(self, group: str) -> list[str]:
        """The preferred version comes first. It need not hold every kind of the group."""
        if not group:
            return ["v1"]
        if not _NAME.fullmatch(group):  # The name comes from an object, and goes into a path.
            return []
        found = await self._get(f"/apis/{group}", _Group)
        versions = dict.fromkeys(item.version for item in (found.preferred_version, *found.versions) if item)
        return [f"{group}/{version}" for version in versions if _NAME.fullmatch(version)]

    async def _get(self, path: str, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(await self._read(path), type=shape)
        except RequestError as error:
            if error.status != 404:
                raise
            return shape()
        except (msgspec.DecodeError, RecursionError):
            raise RequestError("it does not answer as Kubernetes does", lasting=True) from None

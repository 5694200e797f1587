"""Reads objects of any kind, and forgets those that nothing refers to any more."""

import asyncio
import time
from collections.abc import Set
from contextlib import aclosing, suppress

from msgspec.structs import replace

from bot.cluster.client.api import Api, Page
from bot.cluster.client.discovery import ServedKind
from bot.cluster.client.event_loop import run
from bot.cluster.client.http import RequestError
from bot.cluster.decode import Decoder, Document, Object, parse
from bot.cluster.kinds import TENANT_KINDS, kind_of
from bot.model.base import ObjectRef
from bot.model.objects import Lookup, Presence
from bot.model.world import World
from bot.text.redaction import Redactor

# Once a kind has been refused this often in a row, the rest of the minute's requests get that answer unasked.
# A single refusal is not enough, because a Role may grant the kind in some namespaces only.
_REFUSALS = 20
_REFUSAL_SECONDS = 60
_PAGE_SIZE = 250
_MOST_LISTED_PER_WANTED = 10  # An object in a list costs about a tenth of a request of its own.


class ObjectReader:
    """Turns a reference into a Lookup with one GET, after discovery. Any thread may use it, and it never raises."""

    def __init__(self, decoder: Decoder, redactor: Redactor) -> None:
        self._decoder, self._redactor = decoder, redactor
        self._refused: dict[tuple[str, str], tuple[int, float]] = {}  # by cluster and resource: how often, since when

    def read(self, api: Api, ref: ObjectRef) -> Lookup:
        return run(self._read(api, ref))

    def read_many(self, api: Api, refs: Set[ObjectRef]) -> dict[ObjectRef, Lookup]:
        """Lists the one kind of these objects. What is not found, as without the right to list, is left to `read`."""
        found: dict[ObjectRef, Lookup] = {}
        with suppress(RequestError):
            run(self._list(api, refs, found))
        return found

    async def _list(self, api: Api, refs: Set[ObjectRef], found: dict[ObjectRef, Lookup]) -> None:
        group, kind, _, _ = next(iter(refs))
        if (served := await api.discovery.find(group, kind)) is None:
            return

        async def keep_wanted(page: Page) -> int:
            for document in page.items or ():
                metadata = parse(document, Object).metadata
                if (ref := ObjectRef(group, kind, metadata.namespace, metadata.name)) in refs:
                    found[ref] = self._found(served, ref, document)
                    await asyncio.sleep(0)  # The watches share this thread.
            return len(page.items or ())

        listed = 0
        async with aclosing(api.pages(served.resource._replace(page_size=_PAGE_SIZE), "", keep_wanted)) as pages:
            async for count in pages:
                listed += count
                if len(found) == len(refs) or listed > _MOST_LISTED_PER_WANTED * len(refs):
                    return

    async def _read(self, api: Api, ref: ObjectRef) -> Lookup:
        if (ref.group, ref.kind) == ("", "Secret"):
            return Lookup(Presence.UNREADABLE, problem="stepwatch never reads Secrets")
        try:
            served = await api.discovery.find(ref.group, ref.kind) if ref.name.strip(".") else None
            return await self._get(api, served, ref) if served else Lookup(Presence.ABSENT)
        except RequestError as error:
            return Lookup(Presence.UNREADABLE, problem=error.redacted(self._redactor))

    async def _get(self, api: Api, served: ServedKind, ref: ObjectRef) -> Lookup:
        key, forbidden = (api.cluster, served.resource.name), Lookup(Presence.FORBIDDEN, problem=served.resource.name)
        if self._refusals(key)[0] >= _REFUSALS:
            return forbidden
        try:
            document = await _document(api, served, ref)
        except RequestError as error:
            if error.status == 403:
                count, since = self._refusals(key)
                self._refused[key] = count + 1, since
                return forbidden
            if error.status != 404:
                raise
            if f'"{ref.name}" not found' not in str(error):
                # The path itself is gone, as when an operator's upgrade drops a version. That proves no absence.
                api.discovery.forget(ref.group, ref.kind)
                raise
            document = None
        self._refused.pop(key, None)
        return Lookup(Presence.ABSENT) if document is None else self._found(served, ref, document)

    def _found(self, served: ServedKind, ref: ObjectRef, document: Document) -> Lookup:
        found = self._decoder.api_object(document)
        if found.name != ref.name:
            raise RequestError("it does not answer as Kubernetes does")
        return Lookup(Presence.FOUND, replace(found, api_version=served.resource.api_version, kind=ref.kind))

    def _refusals(self, key: tuple[str, str]) -> tuple[int, float]:
        now = time.monotonic()
        count, since = self._refused.get(key, (0, now))
        return (count, since) if now - since < _REFUSAL_SECONDS else (0, now)


async def _document(api: Api, served: ServedKind, ref: ObjectRef) -> Document | None:
    namespace = ref.namespace if served.namespaced else ""
    if kind_of(served.resource.api_version, ref.kind):
        # Watched kinds are granted list, and not get.
        return await api.list_one(served.resource, namespace, ref.name)
    return await api.read(served.resource.path(namespace, ref.name))


def forget_unused(world: World, candidates: list[tuple[str, ObjectRef]]) -> list[tuple[str, ObjectRef]]:
    """Removes the answers about objects that no app lists and that own nothing. Returns the candidates that stay."""
    apps = world.with_nested(world.apps.values()) if candidates else ()
    listed = {(app.cluster, r.kind, r.name) for app in apps for r in app.resources}
    owners: dict[tuple[str, str], set[tuple[str, str]]] = {}
    kept = []
    for cluster, ref in candidates:
        place = cluster, ref.namespace
        if place not in owners:
            records = [record for kind in TENANT_KINDS for record in world.records(cluster, kind, ref.namespace)]
            records += [known.object for known in world.objects(*place).lookups.values() if known.object]
            owners[place] = {(owner.kind, owner.name) for record in records for owner in record.owners}
        if (cluster, ref.kind, ref.name) in listed or (ref.kind, ref.name) in owners[place]:
            kept.append((cluster, ref))
        else:
            world.put_lookup(cluster, ref, None)
    return kept

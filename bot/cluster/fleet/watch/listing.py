"""One list of one kind, turned into records page by page."""

import asyncio
from collections.abc import AsyncGenerator, Set

from bot.cluster.client.api import Api, Page
from bot.cluster.client.event_loop import Flag
from bot.cluster.decode import Decoder
from bot.cluster.fleet.watch.limits import ObjectCounter
from bot.cluster.kinds import RESOURCES
from bot.model.base import Kind, Record
from bot.text import nesting

_MOST_EARLY_RECORDS = 10_000
_DECODED_AT_ONCE = 50  # The other watches wait meanwhile.


class Listing:
    """Its methods raise RequestError."""

    def __init__(self, api: Api, decoder: Decoder, kind: Kind, namespace: str) -> None:
        self.version = ""
        self.pruned: set[tuple[str, str]] = set()  # the namespace and name of each object that was nested too deeply
        self._decoder, self._kind = decoder, kind
        self._keep: Set[str] | None = None
        self._early: list[list[Record]] = []
        self._pages = api.pages(RESOURCES[kind], namespace, self._decode)

    async def read_until(self, tenants_known: Flag, counter: ObjectCounter) -> None:
        """Listing the Applications takes seconds, in which it is not known whose objects to keep.

        So a bounded number of anyone's are held meanwhile. Past that, the list waits.
        """
        while (
            sum(map(len, self._early)) < _MOST_EARLY_RECORDS
            and counter.has_memory_to_spare
            and not tenants_known.is_set
        ):
            if (records := await anext(self._pages, None)) is None:
                break
            self._early.append(records)
        await tenants_known.wait()

    async def pages(self, keep: Set[str] | None) -> AsyncGenerator[list[Record]]:
        """The records in these namespaces; None stands for all."""
        self._keep = keep
        # This object is part of a cycle, and must not hold on to the records of a list that is given up.
        early, self._early = self._early, []
        while early:
            yield [record for record in early.pop(0) if keep is None or record.namespace in keep]
        async for records in self._pages:
            yield records

    async def _decode(self, page: Page) -> list[Record]:
        decoder, kind, keep = self._decoder, self._kind, self._keep
        self.version = page.metadata.resource_version
        if page.pruned:
            deep = (decoder.read(kind, item).metadata for item in page.items or () if nesting.was_pruned(bytes(item)))
            self.pruned |= {(metadata.namespace, metadata.name) for metadata in deep}
        records, items = [], page.items or []
        for start in range(0, len(items), _DECODED_AT_ONCE):
            read = (decoder.read(kind, item) for item in items[start : start + _DECODED_AT_ONCE])
            records += [decoder.record(kind, one) for one in read if keep is None or one.metadata.namespace in keep]
            await asyncio.sleep(0)
        return records

"""One cluster's API server."""

import asyncio
import mmap
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import nullcontext
from functools import partial
from typing import TypeVar

import msgspec

from bot.cluster.client import http
from bot.cluster.client.credentials import Credentials
from bot.cluster.client.discovery import Discovery
from bot.cluster.client.http import HttpReply, Query, RequestError
from bot.cluster.client.kubeconfig import Kubeconfig
from bot.cluster.client.pacing import Pacer
from bot.cluster.kinds import ApiResource
from bot.model.base import HUB
from bot.text import nesting

T = TypeVar("T")

LARGEST_OBJECT = 32_000_000  # etcd takes 1.5 MB by default.
_LARGEST_PAGE = 256_000_000
_PAGE_SECONDS = 120
_PAGES_AT_ONCE = 3


class _ListMetadata(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    next_page: str = msgspec.field(default="", name="continue")


class Page(msgspec.Struct):
    metadata: _ListMetadata
    items: list[msgspec.Raw] | None = None
    pruned: bool = False  # Some item was nested too deeply, and has lost that part.


class Api:
    """Only ever sends GET. Its methods run on the event loop, and raise RequestError."""

    def __init__(self, kubeconfig: Kubeconfig, cluster: str, timeout: float) -> None:
        self.cluster = cluster
        self.name = kubeconfig.hub.name if cluster == HUB else cluster
        self.timeout = timeout
        self.answered = time.monotonic()
        self.discovery = Discovery(partial(self.read, paced=True))
        self._credentials = Credentials(kubeconfig, cluster, timeout)
        self._pacer = Pacer()
        self._paging = asyncio.Semaphore(_PAGES_AT_ONCE)

    async def get(
        self,
        path: str,
        query: Query | None = None,
        *,
        wait: float = 0,
        accept: str = "application/json",
        paced: bool = False,
    ) -> HttpReply:
        """`wait` is how long the server may stay silent, if not the usual time. A `paced` request waits its turn."""
        session, retried = await self._credentials.current(), False
        while True:
            url, headers = session.server + path, [*session.headers, ("Accept", accept)]
            try:
                async with self._pacer.turn() if paced and self.cluster != HUB else nullcontext():
                    reply = await http.get(session.transport, url, query or {}, headers, self.timeout, wait)
            except RequestError as error:
                # aiohttp itself tries again when a connection is cut.
                if retried or error.status != 401:
                    raise
                session, retried = await self._credentials.current(refused=session), True
            else:
                self.answered = time.monotonic()
                return reply

    async def read(self, path: str, *, paced: bool = False) -> bytes:
        with await self.get(path, paced=paced) as reply:
            return await reply.read(LARGEST_OBJECT, self.timeout)

    async def pages(
        self, resource: ApiResource, namespace: str, read: Callable[[Page], Awaitable[T]]
    ) -> AsyncGenerator[T]:
        """What `read` makes of each page. Only a few pages are held at once, however many kinds are listed."""
        query: dict[str, str | int] = {"limit": resource.page_size}
        while query.get("continue") != "":
            with await self.get(resource.path(namespace), query, paced="continue" not in query) as reply:
                async with self._paging:
                    page = await self._page(reply)
                    query["continue"], made = page.metadata.next_page, await read(page)
                    del page
            yield made

    async def can_list(self, resource: ApiResource, namespace: str) -> str:
        """Returns the version that a watch would start from."""
        with await self.get(resource.path(namespace), {"limit": 1}) as reply:
            return (await self._page(reply)).metadata.resource_version

    async def list_one(self, resource: ApiResource, namespace: str, name: str) -> bytes | None:
        """Reads one object with the right to list. Returns None if it does not exist."""
        with await self.get(resource.path(namespace), {"fieldSelector": f"metadata.name={name}"}) as reply:
            return next(map(bytes, (await self._page(reply)).items or ()), None)

    async def serves(self, resource: ApiResource) -> bool:
        """Asks discovery, which needs no rights, while a list is forbidden before it is found missing."""
        return await self.discovery.serves(resource)

    async def _page(self, reply: HttpReply) -> Page:
        # Mapped memory goes back to the system with the page, while malloc would keep megabytes.
        body = mmap.mmap(-1, _LARGEST_PAGE, flags=mmap.MAP_PRIVATE)
        async for chunk in reply.chunks(_PAGE_SECONDS):
            if body.tell() + len(chunk) > _LARGEST_PAGE:
                raise RequestError(f"one page of the list is larger than the limit of {_LARGEST_PAGE:,} bytes")
            body.write(chunk)
        self.answered = time.monotonic()
        try:
            return _decode_page(memoryview(body)[: body.tell()])
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise RequestError("it does not answer as Kubernetes does", lasting=True) from None


def _decode_page(body: memoryview) -> Page:
    try:
        return msgspec.json.decode(body, type=Page)
    except RecursionError:
        return msgspec.structs.replace(msgspec.json.decode(nesting.prune(bytes(body)), type=Page), pruned=True)

"""Hundreds of mock API servers, each with its own address and authority. Real ones would need a gigabyte each."""

import asyncio
import contextlib
import resource
import socket
import ssl
import threading
from collections import defaultdict
from collections.abc import Iterable
from typing import Self

import msgspec
import trustme
import uvloop
from aiohttp import web

from tests.bench.etcd import Write
from tests.lab.manifests import NOT_WRITABLE
from tests.lab.processes import LOOPBACK

_ROLLOUTS = {"resources": [{"name": "rollouts"}, {"name": "analysisruns"}]}


class Spoke:
    """It speaks HTTP/1.1, and has Argo Rollouts, so that all ten kinds are watched."""

    def __init__(self, name: str, *, tls: bool) -> None:
        self.name = name
        self.listener = socket.create_server((LOOPBACK, 0))
        self.url = f"{'https' if tls else 'http'}://{LOOPBACK}:{self.listener.getsockname()[1]}"
        self.authority = trustme.CA()
        self.watches: dict[str, list[asyncio.Queue[bytes]]] = defaultdict(list)  # by plural
        self._objects: dict[str, dict[str, dict]] = defaultdict(dict)
        self._events: list[tuple[str, bytes]] = []  # The resource version is the count of these.

    def apply(self, write: Write) -> None:
        plural = write.key.split("/")[2]
        old = self._objects[plural].pop(write.key, None)
        if write.value:
            self._objects[plural][write.key] = msgspec.json.decode(write.value)
        if obj := self._objects[plural].get(write.key, old):
            obj["metadata"]["resourceVersion"] = str(len(self._events) + 1)
            event = {"type": "DELETED" if not write.value else "MODIFIED" if old else "ADDED", "object": obj}
            self._events.append((plural, line := msgspec.json.encode(event) + b"\n"))
            for queue in self.watches[plural]:
                queue.put_nowait(line)

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        last = request.path.rpartition("/")[2]
        if last == "log":
            return web.Response(text=NOT_WRITABLE)
        if "watch" in request.query:
            return await self._watch(request, last)
        listed = {"metadata": {"resourceVersion": str(len(self._events))}, "items": list(self._objects[last].values())}
        return web.Response(body=msgspec.json.encode(_ROLLOUTS if last == "v1alpha1" else listed))

    async def _watch(self, request: web.BaseRequest, plural: str) -> web.StreamResponse:
        response, queue = web.StreamResponse(), asyncio.Queue()
        for kind, line in self._events[int(request.query["resourceVersion"]) :]:
            if kind == plural:
                queue.put_nowait(line)
        self.watches[plural].append(queue)
        try:
            with contextlib.suppress(TimeoutError, ConnectionError):
                await response.prepare(request)
                async with asyncio.timeout(int(request.query["timeoutSeconds"])):
                    while True:
                        await response.write(await queue.get())
        finally:
            self.watches[plural].remove(queue)
        return response


class Spokes:
    """Of the last `broken`, one half refuses connections, and the other accepts them and never answers."""

    def __init__(self, count: int, broken: int = 0, *, tls: bool) -> None:
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        self.all = [Spoke(f"spoke{number:03}", tls=tls) for number in range(count)]
        self.live, self.broken = self.all[: count - broken], self.all[count - broken :]
        self._tls = tls
        self._loop = uvloop.new_event_loop()
        self._servers: list[asyncio.Server] = []

    def __enter__(self) -> Self:
        threading.Thread(target=self._loop.run_forever, name="spokes", daemon=True).start()
        asyncio.run_coroutine_threadsafe(self._serve(), self._loop).result()
        return self

    def __exit__(self, *_: object) -> None:
        for server in self._servers:
            self._loop.call_soon_threadsafe(server.close)

    @property
    def watches(self) -> int:
        return sum(len(queues) for spoke in self.live for queues in list(spoke.watches.values()))

    def write(self, spoke: Spoke, writes: Iterable[Write]) -> None:
        for write in writes:
            self._loop.call_soon_threadsafe(spoke.apply, write)

    async def _serve(self) -> None:
        for spoke in self.live:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            spoke.authority.issue_cert(LOOPBACK).configure_cert(tls)
            server = web.Server(spoke.answer, access_log=None, handler_cancellation=True)
            self._servers.append(
                await self._loop.create_server(server, sock=spoke.listener, ssl=tls if self._tls else None)
            )
        for spoke in self.broken[::2]:
            self._servers.append(await self._loop.create_server(asyncio.Protocol, sock=spoke.listener))
        for spoke in self.broken[1::2]:
            spoke.listener.close()

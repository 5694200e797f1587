"""The one thread on which all requests to clusters wait, and the ways onto it and off it."""

import asyncio
import atexit
import threading
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager
from functools import cache
from typing import Any, TypeVar

import uvloop

T = TypeVar("T")

_SLOW = 0.25  # seconds
_STARTING = threading.Lock()
_EXITING = threading.Event()


class Throttle:
    """Limits how many things start at once. One that is slow stops counting, so a dead cluster holds up no other."""

    def __init__(self, most: int) -> None:
        self._free = asyncio.Semaphore(most)

    @asynccontextmanager
    async def slot(self) -> AsyncGenerator[None]:
        await self._free.acquire()
        slow = asyncio.Event()
        timer = asyncio.get_running_loop().call_later(_SLOW, self._give_up, slow)
        try:
            yield
        finally:
            timer.cancel()
            if not slow.is_set():
                self._free.release()

    def _give_up(self, slow: asyncio.Event) -> None:
        slow.set()
        self._free.release()


class Flag:
    """Any thread may set it, and coroutines wait for it."""

    def __init__(self) -> None:
        self.is_set = False
        self._event = asyncio.Event()

    def set(self) -> None:
        self.is_set = True
        call_soon(self._event.set)

    async def wait(self) -> None:
        await self._event.wait()


_THREADS = Throttle(8)


def start(coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(coroutine, _loop())


def run(coroutine: Coroutine[Any, Any, T]) -> T:
    """Waits for the result. Any thread but the loop's own may call."""
    try:
        return start(coroutine).result()
    finally:
        if _EXITING.is_set() and threading.current_thread().daemon:
            # The exit has cut this request. Reporting that would mislead, and RE2 aborts a process that is ending.
            threading.Event().wait()


def at_exit(close: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """Threads that wait in `run` by then do not wake again."""
    atexit.register(lambda: start(close()).result())
    atexit.register(_EXITING.set)


def iterate(generator: AsyncGenerator[T]) -> Iterator[T]:
    """As `run`, for each item in turn."""

    async def step() -> list[T]:
        async for item in generator:
            return [item]
        return []

    try:
        while items := run(step()):
            yield items[0]
    finally:
        start(generator.aclose())


def call_soon(callback: Callable[[], object]) -> None:
    _loop().call_soon_threadsafe(callback)


async def in_thread(call: Callable[[], T]) -> T:
    """For a call that may hang, such as a credential plugin. In an executor it would hold up others, and the exit."""
    result: Future[T] = Future()

    def work() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(call())
            except Exception as error:
                result.set_exception(error)

    async with _THREADS.slot():
        threading.Thread(target=work, name="blocking call", daemon=True).start()
        return await asyncio.wrap_future(result)


def _loop() -> asyncio.AbstractEventLoop:
    with _STARTING:
        return _started()


@cache
def _started() -> asyncio.AbstractEventLoop:
    # The standard loop fills a buffer of 256 kB for each TLS connection, which is a gigabyte for 500 clusters.
    loop = uvloop.new_event_loop()
    threading.Thread(target=loop.run_forever, name="clusters", daemon=True).start()
    return loop

"""Faults that a test plants in the path of a call."""

import asyncio
import enum
import threading
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase


class Fault(enum.Enum):
    DOWN = "the connection is cut and nothing is written"
    UNAVAILABLE = "HTTP 503 and nothing is written"
    RATE_LIMITED = "HTTP 429 with Retry-After and nothing is written"
    ERROR = "ok=false and nothing is written"
    SLOW = "the write comes late"
    SLOW_REPLY = "the write is done and the reply comes late"
    ERROR_AFTER_WRITE = "the write is done, yet the reply says ok=false"
    DROP_REPLY = "the write is done and the connection is cut"


@dataclass(eq=False)
class Trap:
    """Catches the next `times` matching calls (None: all) until it is cleared or its `with` block ends."""

    method: str
    times: int | None = 1
    when: Callable[[dict], bool] | None = None
    fault: Fault | None = None
    seconds: float = 1
    error: str = "internal_error"
    callback: Callable[[dict], object] | None = None
    after_write: bool = False
    hits: int = 0

    def catches(self, method, arguments) -> bool:
        armed = self.times is None or self.hits < self.times
        return armed and fnmatchcase(method, self.method) and (self.when is None or self.when(arguments))

    async def pause(self, arguments, *, written):
        if self.fault is (Fault.SLOW_REPLY if written else Fault.SLOW):
            await asyncio.sleep(self.seconds)
        if self.callback and written == self.after_write:
            await asyncio.to_thread(self.callback, arguments)

    def clear(self):
        self.times = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.clear()


class Gate(Trap):
    """Holds one call, before or after its write, until the test lets it go or drops it."""

    def __init__(self, method, when, after_write):
        super().__init__(method, when=when, after_write=after_write)
        self._arguments = None
        self._reached = threading.Event()
        self._opened = threading.Event()

    async def pause(self, arguments, *, written):
        if written == self.after_write:
            self._arguments = arguments
            self._reached.set()
            while not self._opened.is_set():
                await asyncio.sleep(0.005)

    def wait(self, timeout=30) -> dict:
        """Block until a call is held, and return its arguments."""
        if not self._reached.wait(timeout):
            raise TimeoutError(f"No call to {self.method} came within {timeout} s.")
        return self._arguments

    def release(self):
        self.clear()

    def drop(self):
        """Cut the connection. A call held before its write is never written."""
        self.fault = Fault.DROP_REPLY if self.after_write else Fault.DOWN
        self.clear()

    def clear(self):
        super().clear()
        self._opened.set()

"""Carries work from the watchers and fetchers to the thread that owns the world."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable

from bot.cluster.client import event_loop

Change = Callable[[], None]

_CAPACITY = 4_000


class Inbox:
    """Holds a bounded number of records. When it is full the readers wait, and the API server holds the rest."""

    def __init__(self) -> None:
        lock = threading.Lock()
        self._arrived = threading.Condition(lock)
        self._drained = threading.Condition(lock)
        self._emptied = asyncio.Event()
        self._changes: deque[Change] = deque()
        self._records = 0
        self._closed = False
        self.urgent = threading.Event()  # Set while something waits that may lead to a message.

    def post(self, change: Change, *, urgent: bool = False) -> None:
        """For a thread, which waits here for room."""
        with self._arrived:
            self._drained.wait_for(self._has_room)
        self.add(change, urgent=urgent)

    def add(self, change: Change, records: int = 1, *, urgent: bool = False) -> None:
        """For a coroutine, which awaits `room` before it reads more."""
        with self._arrived:
            if not self._closed:
                self._changes.append(change)
                self._records += records
                self._arrived.notify()
                if urgent:
                    self.urgent.set()

    async def room(self) -> None:
        while not self._has_room():
            self._emptied.clear()
            await self._emptied.wait()

    def apply(self, timeout: float) -> None:
        """Applies what is there now. What arrives meanwhile waits, so a flood cannot starve the caller."""
        with self._arrived:
            self._arrived.wait_for(lambda: self._changes or self._closed, max(timeout, 0))
            was_full, count, self._records = not self._has_room(), len(self._changes), 0
            self.urgent.clear()
            self._drained.notify_all()
        if was_full:
            event_loop.call_soon(self._emptied.set)
        for _ in range(count):
            self._changes.popleft()()

    def close(self) -> None:
        with self._arrived:
            self._closed = True
            self._arrived.notify_all()
            self._drained.notify_all()

    def _has_room(self) -> bool:
        return self._records < _CAPACITY or self._closed

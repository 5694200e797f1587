"""Carries work from the threads that read clusters to the one that owns the world."""

import threading
from collections import deque
from collections.abc import Callable

Change = Callable[[], None]

_CAPACITY = 4_000


class Inbox:
    """Holds a bounded number of records. When it is full the readers wait, and the API server holds the rest."""

    def __init__(self) -> None:
        lock = threading.Lock()
        self._arrived = threading.Condition(lock)
        self._drained = threading.Condition(lock)
        self._changes: deque[Change] = deque()
        self._records = 0
        self._closed = False
        self.urgent = threading.Event()  # Set while something waits that may lead to a message.

    def post(self, change: Change, records: int = 1, *, urgent: bool = False) -> None:
        with self._arrived:
            self._drained.wait_for(lambda: self._records < _CAPACITY or self._closed)
            if not self._closed:
                self._changes.append(change)
                self._records += records
                self._arrived.notify()
                if urgent:
                    self.urgent.set()

    def apply(self, timeout: float) -> None:
        """Applies what is there now. What arrives meanwhile waits, so a flood cannot starve the caller."""
        with self._arrived:
            self._arrived.wait_for(lambda: self._changes or self._closed, max(timeout, 0))
            count, self._records = len(self._changes), 0
            self.urgent.clear()
            self._drained.notify_all()
        for _ in range(count):
            self._changes.popleft()()

    def close(self) -> None:
        with self._arrived:
            self._closed = True
            self._arrived.notify_all()
            self._drained.notify_all()

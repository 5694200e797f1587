"""A few threads for one kind of slow request to one server."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable

import structlog

log = structlog.get_logger()

Job = Callable[[], None]

_LONGEST_QUEUE = 20_000


class PriorityPool:
    """Unlike an executor's, its threads end when idle, and a request that hangs does not hold up the exit."""

    def __init__(self, name: str, width: int) -> None:
        self._name, self._width = name, width
        self._lock = threading.Lock()
        self._urgent: OrderedDict[Hashable, Job] = OrderedDict()
        self._other: OrderedDict[Hashable, Job] = OrderedDict()
        self._threads = 0
        self._closed = False

    def submit(self, key: Hashable, job: Job, *, urgent: bool) -> bool:
        """False when too many wait already."""
        with self._lock:
            queue = self._urgent if urgent else self._other
            if self._closed or len(queue) >= _LONGEST_QUEUE:
                return False
            queue[key] = job
            if self._threads < self._width:
                self._threads += 1
                threading.Thread(target=self._work, name=self._name, daemon=True).start()
            return True

    def prioritize(self, key: Hashable) -> None:
        with self._lock:
            if key in self._other:
                self._urgent[key] = self._other.pop(key)

    def close(self) -> None:
        with self._lock:
            self._closed = True

    def _work(self) -> None:
        while job := self._next():
            try:
                job()
            except Exception:
                log.exception("fetch_failed", lane=self._name)

    def _next(self) -> Job | None:
        with self._lock:
            if self._closed or not (queue := self._urgent or self._other):
                self._threads -= 1
                return None
            return queue.popitem(last=False)[1]

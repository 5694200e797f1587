"""Stops the bot's parts under one deadline, so that none that hangs can keep the lease or the process."""

import os
import threading
import time
from collections.abc import Callable, Iterable

import structlog

# In seconds; the first two count from the start of the stop. That makes 10 in all, and
# Kubernetes kills a pod after 30 by default.
_WORKERS_END, _RESOURCES_END, _EXIT_WAIT = 4.0, 8.0, 2.0

log = structlog.get_logger()


class Shutdown:
    """Stops the `workers` side by side, and then the `resources` that they use, even if a worker has not stopped."""

    def __init__(self) -> None:
        self.workers: list[Callable[[], object]] = []
        self.resources: list[Callable[[], object]] = []

    def run(self) -> None:
        began = time.monotonic()
        _join([_start(stop) for stop in self.workers], began + _WORKERS_END)
        _join([_start(close) for close in self.resources], began + _RESOURCES_END)


def limit_exit(status: int) -> None:
    """For a process that is about to exit. Python waits for every thread of a pool, and one may hang in a call."""
    timer = threading.Timer(_EXIT_WAIT, os._exit, [status])
    timer.daemon = True
    timer.start()


def _start(stop: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=stop, name=stop.__qualname__, daemon=True)
    thread.start()
    return thread


def _join(threads: Iterable[threading.Thread], deadline: float) -> None:
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
        if thread.is_alive():
            log.warning("stop_timed_out", part=thread.name)

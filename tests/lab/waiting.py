"""Waiting on a condition instead of on the clock."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def wait_until(condition: Callable[[], T | None], what: str = "", *, timeout: float = 90, every: float = 0.1) -> T:
    """Returns the first true value of `condition`.

    A LookupError (an object or a field that is not there yet) counts as false.
    """
    deadline = time.monotonic() + timeout
    while True:
        try:
            if last := condition():
                return last
            seen = repr(last)
        except LookupError as error:
            seen = repr(error)
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout:g} s for {what or condition.__qualname__}; last saw {seen}")
        time.sleep(every)

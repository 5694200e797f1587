"""What the built-in rules share. Their patterns are compiled on first use, because most texts need only a few."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, AnyStr

import re2

Span = tuple[int, int]
MASK = b"[redacted]"


def options(megabytes: int = 32) -> Any:
    """The built-in patterns are ASCII, and reading bytes as they are keeps their automata small."""
    chosen = re2.Options()
    chosen.encoding = re2.Options.Encoding.LATIN1
    chosen.max_mem = megabytes << 20
    chosen.log_errors = False
    return chosen


@cache
def compiled(pattern: str) -> Any:
    return re2.compile(pattern.encode(), options())


def deferred(pattern: AnyStr, flags: int = 0) -> Callable[[], re.Pattern[AnyStr]]:
    """A pattern for Python's own engine, which is quicker to call than RE2 but may only see short texts."""
    return cache(lambda: re.compile(pattern, flags))

"""The kinds of keyword that one line can hold, whatever stands around it.

The keywords are those that programs share: severity labels, exception names, the wording of system errors, and the
ways in which English says that something is wrong, harmless or already over.
"""

from enum import Enum, auto
from functools import cache, lru_cache
from typing import Any

import re2

from bot.text import _keyword_patterns
from bot.text._patterns import compiled, options


class Keyword(Enum):
    """A kind of word or phrase. `_keyword_patterns` defines each."""

    # Evidence of a cause.
    LABEL = auto()
    EXCEPTION = auto()
    CAUSED_BY = auto()
    SYSTEM = auto()
    RESOURCE = auto()
    WRONG = auto()
    DOUBT = auto()
    FAILED = auto()
    CODE = auto()
    HTTP = auto()
    COMPARISON = auto()
    SOURCE = auto()
    PARTICULAR = auto()
    FATAL = auto()
    # Evidence against.
    RETRY = auto()
    TOLERATED = auto()
    NOTICE = auto()
    PASSED = auto()
    VERDICT = auto()
    ADVICE = auto()
    CONSEQUENCE = auto()
    FAILED_REMOVAL = auto()
    ALREADY_DONE = auto()
    MISSING_VALUE = auto()
    ZERO = auto()
    QUOTED_COMMAND = auto()
    # The line's part in a larger structure.
    FRAME = auto()
    LISTING = auto()
    TRACED = auto()
    USAGE = auto()
    DETAIL = auto()
    STEP = auto()
    CLEANUP = auto()
    UNREACHABLE = auto()
    RECOVERED = auto()
    GAVE_UP = auto()
    CHAINED = auto()
    ASIDE = auto()
    EXIT = auto()
    CHECK = auto()

    # Members are only ever equal to themselves, and Enum's own hash is a slow Python call.
    __hash__ = object.__hash__


_AUTOMATA, _MEGABYTES_EACH = 3, 16

_WEIGHTS = {
    Keyword.LABEL: 3.0,
    Keyword.EXCEPTION: 3.5,
    Keyword.CAUSED_BY: 2.0,
    Keyword.SYSTEM: 3.5,
    Keyword.RESOURCE: 7.0,
    Keyword.WRONG: 3.0,
    Keyword.DOUBT: 1.2,
    Keyword.FAILED: 1.5,
    Keyword.CODE: 2.0,
    Keyword.HTTP: 3.0,
    Keyword.COMPARISON: 2.5,
    Keyword.SOURCE: 1.0,
    Keyword.FATAL: 1.5,
}
# Within a group, the keywords say the same thing in other words, so only the strongest counts in full.
_THAT_IT_FAILED = (Keyword.LABEL, Keyword.EXCEPTION, Keyword.FAILED)
_WHAT_FAILED = (
    Keyword.RESOURCE,
    Keyword.SYSTEM,
    Keyword.WRONG,
    Keyword.HTTP,
    Keyword.COMPARISON,
    Keyword.CODE,
    Keyword.DOUBT,
)
SPECIFIC = frozenset(_WHAT_FAILED) - {Keyword.DOUBT}
NOISE = frozenset({Keyword.FRAME, Keyword.LISTING, Keyword.TRACED, Keyword.CHAINED})


def keywords_in(text: str) -> frozenset[Keyword]:
    """Every keyword that the text shows."""
    data = text.encode(errors="replace")
    found = _match(data)
    if Keyword.ZERO in found:
        data = compiled(_keyword_patterns.ZERO_COUNT).sub(b"", data)
        found = _match(data)
    if Keyword.QUOTED_COMMAND in found:
        found = _match(compiled(_keyword_patterns.QUOTED_COMMAND).sub(rb"command \1", data))
    return found


@lru_cache(maxsize=4_096)
def evidence(keywords: frozenset[Keyword]) -> float:
    """How strongly the keywords point at a cause: about 3 for saying that something failed, as much for saying what."""
    total = 0.0
    for group in (_THAT_IT_FAILED, _WHAT_FAILED, (Keyword.CAUSED_BY,), (Keyword.SOURCE,), (Keyword.FATAL,)):
        weights = [_WEIGHTS[keyword] for keyword in group if keyword in keywords]
        if weights:
            total += 0.8 * max(weights) + 0.2 * sum(weights)
    return total + 0.5 * (total > 1.5 and Keyword.PARTICULAR in keywords)


def is_bare_verdict(keywords: frozenset[Keyword]) -> bool:
    """Whether the text says that something failed, and not why."""
    return Keyword.VERDICT in keywords and SPECIFIC.isdisjoint(keywords)


def _match(data: bytes) -> frozenset[Keyword]:
    return frozenset([group[index] for group, matcher in _matchers() for index in matcher.Match(data) or ()])


@cache
def _matchers() -> list[tuple[tuple[Keyword, ...], Any]]:
    """One automaton for all patterns needs twice the states that three need together, and would outgrow its cache."""
    matchers = []
    for group in (tuple(Keyword)[start::_AUTOMATA] for start in range(_AUTOMATA)):
        matcher = re2.Set.SearchSet(options(megabytes=_MEGABYTES_EACH))
        for keyword in group:
            matcher.Add(getattr(_keyword_patterns, keyword.name).encode())
        matcher.Compile()
        matchers.append((group, matcher))
    return matchers

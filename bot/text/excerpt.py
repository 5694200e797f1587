"""The lines of a log that explain a failure, and the one line that states its cause."""

import textwrap
from collections.abc import Sequence, Set
from dataclasses import dataclass

from bot.text import _choice, _grouping, _headline, _lines, _passing, _ranking
from bot.text._lines import GAP, Line
from bot.text._shorten import shorten, tidy

MAX_LINES = 12
MAX_CHARACTERS = 1_500
MAX_HEADLINE = 200

# The room that a line gets before the spare room is shared out, for the best line and for the others.
_BEST_WIDTH, _WIDTH, _LEAST_WIDTH = 600, 200, 100


@dataclass(frozen=True, slots=True)
class Explanation:
    """What a message quotes of a log. Both parts are empty if the log says nothing."""

    excerpt: str = ""
    """At most 12 lines and 1,500 characters, in the log's order. `…` stands for what is left out."""
    headline: str = ""
    """The cause in one line of at most 200 characters."""


def explain(log: str, passing: str = "") -> Explanation:
    """Finds the cause in a cleaned log.

    `passing` is the cleaned log of a run of the same hook that passed. It changes which lines of `log` are chosen, and
    none of its own text is ever returned, so it may be another tenant's.
    """
    lines = _lines.read(log)
    entries = _grouping.group(lines)
    if not entries:
        return Explanation()
    comparison = _passing.Comparison(entries, log, passing) if passing.strip() else None
    scores = _ranking.scores(entries, comparison.measures() if comparison else ())
    best = entries[scores.index(max(scores))]
    chosen = _choice.choose(entries, scores, MAX_LINES)
    if comparison and comparison.shared.get(best, 0) < 1:
        harmless = comparison.harmless_lines()
        chosen = [line for line in chosen if line not in harmless]
    shown = _render(lines, chosen, {entry.cause for entry in entries})
    return Explanation(shown, _headline.headline(best, MAX_HEADLINE))


def excerpt(log: str) -> str:
    """The excerpt of a cleaned log that has no passing run to compare with."""
    return explain(log).excerpt


def headline(log: str) -> str:
    return explain(log).headline


def _render(lines: Sequence[Line], chosen: Sequence[Line], causes: Set[Line]) -> str:
    texts = {line: tidy(line.text) for line in chosen}
    counts = {line: _count(line, chosen) if line in causes else "" for line in chosen}
    widths: dict[Line, int] = {}
    room = MAX_CHARACTERS + 1
    for line, text in texts.items():
        overhead = len(GAP) + len(counts[line]) + 1
        width = min(len(text), _WIDTH if widths else _BEST_WIDTH, room - overhead)
        if width >= min(len(text), _LEAST_WIDTH):
            widths[line] = width
            room -= width + overhead
    for line in widths:
        extra = min(len(texts[line]) - widths[line], room)
        widths[line] += extra
        room -= extra
    places = [at for at, line in enumerate(lines) if line in widths]
    rows = (shorten(texts[lines[at]], widths[lines[at]], keep=lines[at].message) + counts[lines[at]] for at in places)
    shown = textwrap.dedent("\n".join(rows)).split("\n")
    gaps = [at != places[0] and (lines[at - 1] not in widths or lines[at].skipped) for at in places]
    return "\n".join(GAP + text.lstrip() if gap else text for gap, text in zip(gaps, shown, strict=True))


def _count(line: Line, chosen: Sequence[Line]) -> str:
    """Says how many lines of the log this one stands for, unless others of them are shown as well."""
    if line.folded < 2 or sum(other.fold == line.fold for other in chosen) > 1:
        return ""
    return f" [{line.folded} like this]"

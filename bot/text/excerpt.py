"""Chooses the lines of a log that explain a failure.

The likeliest cause comes with the lines that complete it. Rivals are added only while they are nearly as likely, so
a clear failure gives a short excerpt and a murky one uses all the room.
"""

import textwrap
from collections.abc import Iterator, Sequence

from bot.text import _lines, _ranking
from bot.text._lines import GAP, Level, Line
from bot.text._ranking import FAILURE, is_heading, is_noise, is_verdict
from bot.text._shorten import shorten, tidy
from bot.text._signs import Sign

MAX_LINES = 12
MAX_CHARACTERS = 1_500
MAX_HEADLINE = 200

# A line is shown when it is worth this share of the best one.
_SHARE = 0.4
# The room that a line gets before the spare room is shared out, for the best line and for the others.
_BEST_WIDTH, _WIDTH, _LEAST_WIDTH = 600, 260, 100


def excerpt(log: str) -> str:
    """At most 12 lines and 1,500 characters of a cleaned log, in its order. `…` stands for what is left out.

    A log with no sign of failure gives its end.
    """
    lines = _lines.read(log)
    scores = _ranking.scores(lines)
    return _render(lines, _choose(lines, scores) if max(scores, default=0) >= FAILURE else _ending(lines, scores))


def headline(log: str) -> str:
    """The line of a cleaned log or an excerpt that best states the cause, or else its last, in 200 characters."""
    lines = _lines.read(log)
    if not lines:
        return ""
    scores = _ranking.scores(lines)
    best = lines[scores.index(max(scores))] if max(scores) >= FAILURE else lines[-1]
    return shorten(" ".join(tidy(best.message).split()), MAX_HEADLINE)


def _ending(lines: Sequence[Line], scores: Sequence[float]) -> list[int]:
    """The last lines, with a run of repeats shown by its last one, and the few doubtful lines before them."""
    distinct = [at for at, line in enumerate(lines) if at + 3 >= len(lines) or line.shape != lines[at + 1].shape]
    doubtful = {lines[at].shape: at for at in distinct if scores[at] >= 1}
    doubts = sorted(doubtful.values(), key=lambda at: (-scores[at], -at))[:4]
    return list(dict.fromkeys([*distinct[:-5:-1], *doubts, *distinct[::-1]]))[:MAX_LINES]


def _choose(lines: Sequence[Line], scores: Sequence[float]) -> list[int]:
    """The lines to show, the most important first."""
    least = _SHARE * max(scores)
    worth: dict[int, float] = {}
    anchors: list[int] = []
    # Of the tries of a loop, the last says how it ended.
    for at in sorted(range(len(lines)), key=lambda at: (-scores[at], -at if Sign.RETRY in lines[at].signs else at)):
        if scores[at] < least or len(anchors) == 2 * MAX_LINES:
            break
        repeat = any(_repeats(lines[at], lines[other]) for other in anchors)
        if repeat and any(lines[at].shape == lines[other].shape for other in anchors):
            continue
        anchors.append(at)
        for near, share in ((at, 1.0), *_context(lines, at)):
            worth[near] = max(worth.get(near, 0), scores[at] * share * (0.8 if repeat else 1))
    chosen: list[int] = []
    for at in sorted(worth, key=lambda at: -worth[at]):
        if worth[at] >= least and not any(_says_nothing_new(lines[at], lines[other]) for other in chosen):
            chosen.append(at)
    return chosen[:MAX_LINES]


def _repeats(line: Line, other: Line) -> bool:
    return line.shape == other.shape or _says_nothing_new(line, other)


def _says_nothing_new(line: Line, shown: Line) -> bool:
    return line.message == shown.message or (20 <= len(line.message) <= 1_000 and line.message in shown.message)


def _context(lines: Sequence[Line], at: int) -> Iterator[tuple[int, float]]:
    """The lines that complete the one at `at`, each with the share of its worth that it inherits."""
    anchor = lines[at]
    if at and anchor.follows and (share := _introduces(lines[at - 1], anchor)):
        yield at - 1, share
    share = 1.0
    for after in range(at + 1, min(at + MAX_LINES, len(lines))):
        share *= _continues(anchor, lines[after - 1], lines[after])
        if share < _SHARE:
            return
        if not is_noise(lines[after]):
            yield after, share


def _introduces(line: Line, anchor: Line) -> float:
    if Sign.TRACED in line.signs:
        return 0.55
    if is_noise(line) or line.level is Level.WARNING or not line.signs.isdisjoint((Sign.PASSED, Sign.NOTICE)):
        return 0.0
    if line.message.endswith(":") or line.indent < anchor.indent:
        return 0.65
    return 0.5 if Sign.STEP in line.signs or not anchor.parted else 0.0


def _continues(anchor: Line, previous: Line, line: Line) -> float:
    """How surely `line` still belongs to the message that `anchor` began."""
    if not line.follows or not line.signs.isdisjoint((Sign.FRAME, Sign.TRACED, Sign.USAGE, Sign.CHAINED)):
        return 0.0
    if Sign.LISTING in line.signs:
        return 0.95
    if previous.message.endswith(":") or (previous is anchor and is_heading(anchor)) or Sign.DETAIL in line.signs:
        return 0.92
    if is_verdict(line) or Sign.CLEANUP in line.signs or line.level in (Level.INFO, Level.WARNING):
        return 0.0
    if line.indent > anchor.indent:
        return 0.7 if line.parted else 0.88
    if line.tagged:
        return 0.7 if line.level is Level.ERROR else 0.45
    if line.parted:
        return 0.55 if Sign.LABEL in anchor.signs else 0.0
    return 0.8 if anchor.tagged or anchor.indent else 0.65


def _render(lines: Sequence[Line], chosen: Sequence[int]) -> str:
    texts = {at: tidy(lines[at].text) for at in chosen}
    widths: dict[int, int] = {}
    room = MAX_CHARACTERS + 1
    for at, text in texts.items():
        width = min(len(text), _WIDTH if widths else _BEST_WIDTH, room - len(GAP) - 1)
        if width >= min(len(text), _LEAST_WIDTH):
            widths[at] = width
            room -= width + len(GAP) + 1
    for at in widths:
        extra = min(len(texts[at]) - widths[at], room)
        widths[at] += extra
        room -= extra
    order = sorted(widths)
    shown = textwrap.dedent("\n".join(shorten(texts[at], widths[at]) for at in order)).split("\n")
    gaps = [at != order[0] and not (at - 1 in widths and lines[at].follows) for at in order]
    return "\n".join(GAP + text.lstrip() if gap else text for gap, text in zip(gaps, shown, strict=False))

"""The lines of a log that explain a failure."""

import textwrap
from collections.abc import Sequence

from bot.text import _choice, _lines, _ranking
from bot.text._lines import GAP, Line
from bot.text._ranking import FAILURE, is_noise
from bot.text._shorten import gist, shorten, tidy

MAX_LINES = 12
MAX_CHARACTERS = 1_500
MAX_HEADLINE = 200

# The room that a line gets before the spare room is shared out, for the best line and for the others.
_BEST_WIDTH, _WIDTH, _LEAST_WIDTH = 600, 260, 100


def excerpt(log: str) -> str:
    """At most 12 lines and 1,500 characters of a cleaned log, in its order. `…` stands for what is left out.

    A log with no sign of failure gives its end.
    """
    lines = _lines.read(log)
    return _render(lines, _choice.choose(lines, _ranking.scores(lines), MAX_LINES))


def headline(log: str) -> str:
    """The line of a cleaned log or an excerpt that best states the cause, or else its last, in 200 characters."""
    lines = _lines.read(log)
    if not lines:
        return ""
    scores = _ranking.scores(lines)
    if max(scores) >= FAILURE:
        at = scores.index(max(scores))
        message = " ".join(gist(line.message) for line in lines[at : at + 1 + _choice.runs_on(lines, at)])
    else:
        message = gist(next((line for line in reversed(lines) if not is_noise(line)), lines[-1]).message)
    return shorten(" ".join(message.split()), MAX_HEADLINE)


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

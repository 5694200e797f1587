"""Chooses the lines to show from their scores.

The likeliest cause comes with the lines that complete it, and with rivals that are nearly as likely. When the run
ended right after it, that is all. Otherwise the scores may be wrong, and the room is spent on other suspects.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

from bot.text._lines import Level, Line
from bot.text._ranking import FAILURE, is_heading, is_noise, is_stop, is_verdict
from bot.text._shorten import gist
from bot.text._signs import SPECIFIC, Sign

# A line is shown when it is worth this share of the best one.
_SHARE = 0.4
# A line that scores less may be a symptom, even if the run ended right after it.
_CONVINCING = 4.5
# The lines that are kept for suspects, however many rivals there are.
_RESERVED = 4
_LEAD_UP = 6
_BLOCK = 6
_HARMLESS = frozenset({Sign.PASSED, Sign.NOTICE, Sign.HOUSEKEEPING})


def choose(lines: Sequence[Line], scores: Sequence[float], room: int) -> list[int]:
    """At most `room` places in `lines`, the most important first."""
    likely = _likely(lines, scores, room) if max(scores, default=0) >= FAILURE else []
    lead_ups, settled = _lead_ups(lines, scores, likely)
    suspects = _in_turn(lead_ups, 0, 2)
    if not settled:
        doubtful = (at for at, line in enumerate(lines) if scores[at] >= 1.2 and _is_remark(line))
        doubts = sorted(doubtful, key=lambda at: (Sign.ODD not in lines[at].signs, -scores[at], -at))
        suspects += _in_turn([doubts, _in_turn(lead_ups, 2, _LEAD_UP)], 0, room)
    if max(scores, default=0) < _CONVINCING:
        # A command that fails without a word leaves only its trace.
        suspects += (
            at for at, line in reversed(list(enumerate(lines))) if Sign.TRACED in line.signs or not is_noise(line)
        )
    ending = [] if likely else list(reversed(range(len(lines))))[:room]
    first = likely[: room - _RESERVED] or ending[:2]
    suspects = [at for at in _distinct(lines, [*first, *suspects]) if at not in first]
    return list(dict.fromkeys([*first, *suspects[:_RESERVED], *likely, *suspects, *ending]))[:room]


def runs_on(lines: Sequence[Line], at: int) -> bool:
    """Whether the line says too little without the next one."""
    line = lines[at]
    if at + 1 == len(lines) or is_noise(lines[at + 1]) or _continues(line, line, lines[at + 1]) < 0.6:
        return False
    return line.message.endswith(":") or (SPECIFIC.isdisjoint(line.signs) and ": " not in gist(line.message))


def _in_turn(queues: Sequence[Sequence[int]], start: int, end: int) -> list[int]:
    return [queue[depth] for depth in range(start, end) for queue in queues if depth < len(queue)]


def _likely(lines: Sequence[Line], scores: Sequence[float], room: int) -> list[int]:
    least = _SHARE * max(scores)
    worth: dict[int, float] = {}
    anchors: list[int] = []
    shapes = set()
    # Of the tries of a loop, the last says how it ended.
    for at in sorted(range(len(lines)), key=lambda at: (-scores[at], -at if Sign.RETRY in lines[at].signs else at)):
        if scores[at] < least or len(anchors) == 2 * room:
            break
        if lines[at].shape in shapes:
            continue
        weight = 0.8 if any(_says_nothing_new(lines[at], lines[other]) for other in anchors) else 1
        anchors.append(at)
        shapes.add(lines[at].shape)
        for near, share in ((at, 1.0), *_context(lines, at, room)):
            worth[near] = max(worth.get(near, 0), scores[at] * share * weight)
    return _distinct(lines, sorted((at for at in worth if worth[at] >= least), key=lambda at: -worth[at]))


def _lead_ups(lines: Sequence[Line], scores: Sequence[float], likely: Sequence[int]) -> tuple[list[list[int]], bool]:
    """What was said before each sign that the run is over, last first, and whether the best line accounts for one."""
    best = likely[0] if likely else -1
    convincing = bool(likely) and scores[best] >= _CONVINCING and not _is_vague(lines[best])
    stops = [at for at, line in enumerate(lines) if is_stop(line) or (at == best and not convincing)]
    resumed = max((at for at, line in enumerate(lines) if _resumes(line)), default=-1)
    lead_ups: list[list[int]] = []
    start = 0
    for stop in [*stops, len(lines)]:
        remarks = [at for at in range(stop - 1, start - 1, -1) if _is_remark(lines[at])]
        if convincing and start <= best <= stop:
            remarks = [at for at in remarks if at > best]
            if set(remarks) <= set(likely) and resumed <= stop:
                return lead_ups, True
        elif not lead_ups and 0 < stop < len(lines) and lines[stop - 1].routine and not is_noise(lines[stop - 1]):
            remarks.insert(1, stop - 1)
        lead_ups.append(remarks)
        start = stop + 1
    trailer = _trailer(lines)
    first = best + 1 if convincing and best <= trailer else 0
    return [*lead_ups, [at for at in reversed(range(first, trailer)) if _is_remark(lines[at])]], False


def _trailer(lines: Sequence[Line]) -> int:
    """Where the last long block of lines that begin alike starts, such as a report or a dump; 0 if there is none."""
    starts = map(_margin, reversed(lines))
    end = len(lines)
    for _, block in groupby(starts):
        size = len(list(block))
        end -= size
        if size >= _BLOCK:
            return end
    return 0


def _margin(line: Line) -> str:
    if "....." in line.message:
        return "....."
    return " " if line.indent else line.shape[0].partition(" ")[0]


def _is_vague(line: Line) -> bool:
    """Reports a failure in words that may only sum up an earlier line."""
    if Sign.VERDICT in line.signs:
        return True
    return Sign.LABEL in line.signs and SPECIFIC.isdisjoint(line.signs) and Sign.EXCEPTION not in line.signs


def _is_remark(line: Line) -> bool:
    return not (line.routine or is_noise(line) or Sign.ADVICE in line.signs) and _HARMLESS.isdisjoint(line.signs)


def _resumes(line: Line) -> bool:
    return Sign.STEP in line.signs and line.signs.isdisjoint((Sign.CLEANUP, Sign.TOLERATED))


def _distinct(lines: Sequence[Line], places: Sequence[int]) -> list[int]:
    """The places without those that repeat an earlier one. The items of an indented list may differ in numbers only."""
    kept: list[int] = []
    shapes = set()
    for at in places:
        line = lines[at]
        item = line.indent and line.follows and at - 1 in kept
        if (item or line.shape not in shapes) and not any(_says_nothing_new(line, lines[other]) for other in kept):
            kept.append(at)
            shapes.add(line.shape)
            if len(kept) == 40:
                break
    return kept


def _says_nothing_new(line: Line, shown: Line) -> bool:
    return line.message == shown.message or (20 <= len(line.message) <= 1_000 and line.message in shown.message)


def _context(lines: Sequence[Line], at: int, room: int) -> Iterator[tuple[int, float]]:
    """The lines that complete the one at `at`, each with the share of its worth that it inherits."""
    anchor = lines[at]
    if at and anchor.follows and (share := _introduces(lines[at - 1], anchor)):
        yield at - 1, share
    share = 1.0
    for after in range(at + 1, min(at + room, len(lines))):
        share *= _continues(anchor, lines[after - 1], lines[after])
        if share < _SHARE:
            return
        if not is_noise(lines[after]):
            yield after, share


def _introduces(line: Line, anchor: Line) -> float:
    if Sign.TRACED in line.signs:
        return 0.55
    if is_noise(line) or line.level is Level.WARNING or not _HARMLESS.isdisjoint(line.signs):
        return 0.0
    if line.message.endswith(":") or line.indent < anchor.indent:
        return 0.65
    return 0.5 if Sign.STEP in line.signs or not (anchor.parted or line.routine) else 0.0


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
    if Sign.ADVICE in line.signs or (line.routine and not anchor.indent):
        return 0.0
    if line.tagged:
        return 0.7 if line.level is Level.ERROR else 0.45
    if line.parted:
        return 0.55 if Sign.LABEL in anchor.signs else 0.0
    return 0.8 if anchor.tagged or anchor.indent else 0.65

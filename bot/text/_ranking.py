"""Scores each line as the cause of the failure, from what it says and from what happened around it."""

from bisect import bisect
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from bot.text._lines import Level, Line
from bot.text._signs import SPECIFIC, Sign, evidence

# The least score of a line that reports a failure.
FAILURE = 2.5

_NEVER_THE_CAUSE = frozenset({Sign.FRAME, Sign.LISTING, Sign.TRACED, Sign.CHAINED})
_LEVEL_FACTORS = {Level.INFO: 0.4, Level.WARNING: 0.4}
_FACTORS = {
    Sign.TOLERATED: 0.35,
    Sign.NOTICE: 0.4,
    Sign.PASSED: 0.3,
    Sign.ADVICE: 0.45,
    Sign.AFTERMATH: 0.4,
    Sign.RETRY: 0.6,
    Sign.HOUSEKEEPING: 0.6,
}
_SWALLOWED = ("+ true", "+ :", "++ true")


def scores(lines: Sequence[Line]) -> list[float]:
    """One score a line. About 3 is a line that reports a failure, and 6 or more one that also says what failed."""
    result = [_own_score(line) for line in lines]
    for adjust in (
        _mute_usage,
        _follow_records,
        _follow_headings,
        _excuse_tracebacks,
        _forgive,
        _fade_survived,
        _find_silent_cause,
        _follow_chains,
        _prefer_first,
        _reward_echoes,
    ):
        adjust(lines, result)
    return result


def is_noise(line: Line) -> bool:
    return not _NEVER_THE_CAUSE.isdisjoint(line.signs)


def is_verdict(line: Line) -> bool:
    """Says that the run failed, and not why."""
    return Sign.VERDICT in line.signs and SPECIFIC.isdisjoint(line.signs) and line.level is not Level.WARNING


def is_stop(line: Line) -> bool:
    """Shows that the run is over: a verdict, help text, or the start of cleaning up."""
    if Sign.TOLERATED in line.signs or Sign.RETRY in line.signs or Sign.FRAME in line.signs:
        return False
    return is_verdict(line) or Sign.USAGE in line.signs or (Sign.CLEANUP in line.signs and not line.routine)


def is_heading(line: Line) -> bool:
    """Announces a message that comes on the next lines."""
    return line.message.endswith((":", "{", "[", "!")) or (line.message.count(" ") < 2 and len(line.message) < 120)


def _own_score(line: Line) -> float:
    if is_noise(line):
        return 0.0
    score = evidence(line.signs) * _LEVEL_FACTORS.get(line.level, 1.0) + 1.5 * (Sign.ODD in line.signs)
    factor = min((factor for sign, factor in _FACTORS.items() if sign in line.signs), default=1.0)
    if Sign.GAVE_UP in line.signs:
        score, factor = score + 1.5, 1.0
    elif line.level is Level.ERROR or Sign.EXCEPTION in line.signs:
        # "ERROR: lock is held, skipping" is less sure to be harmless than the same words without the label.
        factor **= 0.6 if line.level is Level.ERROR or line.signs.isdisjoint((Sign.NOTICE, Sign.AFTERMATH)) else 1
    if is_verdict(line) and Sign.EXCEPTION in line.signs:
        return 4.0
    if is_verdict(line):
        return min(max(score, 3.0), 4.0) * factor * 0.85
    if Sign.STEP in line.signs and Sign.LABEL not in line.signs:
        factor *= 0.5
    return score * factor


def _mute_usage(lines: Sequence[Line], result: list[float]) -> None:
    """Help text is full of failure words. What provoked it stands just before it, or just after."""
    inside = False
    for at, line in enumerate(lines):
        if Sign.USAGE in line.signs:
            if not inside and at and not is_noise(lines[at - 1]) and not lines[at - 1].routine:
                result[at - 1] += 3.0 if result[at - 1] or Sign.VERDICT not in lines[at - 1].signs else 0
            inside, result[at] = True, min(result[at], 1.0)
        elif inside and (line.indent or line.message.endswith(":")) and Sign.LABEL not in line.signs:
            result[at], line.routine = 0.0, True
        elif Sign.LABEL in line.signs or line.tagged:
            inside = False


def _follow_records(lines: Sequence[Line], result: list[float]) -> None:
    """The rest of a record is as harmless, or as grave, as its first line."""
    first = 0
    for at, line in enumerate(lines):
        head = lines[first]
        trace = Sign.FRAME in line.signs or Sign.CAUSED_BY in line.signs or Sign.EXCEPTION in line.signs
        attached = line.indent > head.indent or (head.tagged and not line.tagged and trace)
        if at == first or not line.follows or not attached or (line.tagged and line.level is not head.level):
            first = at
        elif head.level is Level.WARNING or (result[first] < FAILURE and Sign.TOLERATED in head.signs):
            result[at] *= 0.5


def _follow_headings(lines: Sequence[Line], result: list[float]) -> None:
    """A line that only announces a failure passes its weight on to the message below it."""
    for at in range(len(lines) - 1):
        line, following = lines[at], lines[at + 1]
        announces = is_heading(line) and result[at] >= FAILURE and SPECIFIC.isdisjoint(line.signs)
        opens = line.message.endswith(":") or following.indent > line.indent or Sign.EXCEPTION in line.signs
        if announces and opens and following.follows and not is_noise(following) and not is_verdict(following):
            own = result[at + 1]
            result[at + 1] = own + 1 if own >= 6 else max(own, result[at] + 0.7 * own + 0.1)


def _excuse_tracebacks(lines: Sequence[Line], result: list[float]) -> None:
    """Of several Python tracebacks, one that was introduced as harmless is not the crash."""
    starts = [at for at, line in enumerate(lines) if at and line.message.startswith("Traceback (")]
    raised = [at for at, line in enumerate(lines) if Sign.EXCEPTION in line.signs and not is_noise(line)]
    for start in starts:
        end = bisect(raised, start)
        if Sign.TOLERATED in lines[start - 1].signs and len(raised) > max(end, 1):
            result[raised[end]] *= 0.5


def _forgive(lines: Sequence[Line], result: list[float]) -> None:
    """An error that the program ignored, or got past on a later try, did not end it."""
    recovered_at = None
    for at in reversed(range(len(lines))):
        line = lines[at]
        if (
            Sign.RECOVERED in line.signs
            and evidence(line.signs) < FAILURE
            and Sign.RETRY not in line.signs
            and Sign.DOUBT not in line.signs
        ):
            recovered_at = at
        elif result[at] >= 1:
            after = lines[at + 1 : at + 3]
            waited = Sign.RETRY in line.signs or any(Sign.RETRY in other.signs for other in after)
            near = recovered_at is not None and recovered_at - at <= (40 if waited else 4)
            if (near and Sign.GAVE_UP not in line.signs and (waited or Sign.UNREACHABLE in line.signs)) or (
                after and _dismisses(after[0])
            ):
                result[at] *= 0.3


def _dismisses(line: Line) -> bool:
    if line.message in _SWALLOWED:
        return True
    passing_over = Sign.TOLERATED in line.signs and "skip" not in line.message.lower()
    return passing_over and line.level is not Level.ERROR and Sign.VERDICT not in line.signs and len(line.message) < 90


def _fade_survived(lines: Sequence[Line], result: list[float]) -> None:
    """An error that came again and again, or after which further steps began or passed, hardly ended the run."""
    counts = Counter(line.shape for line in lines)
    steps = 0
    for at in reversed(range(len(lines))):
        line = lines[at]
        if is_stop(line):
            steps = 0
        elif result[at] < 1 and not line.signs.isdisjoint((Sign.STEP, Sign.PASSED)):
            steps += 1
        elif Sign.RESOURCE not in line.signs:
            result[at] *= 0.88 ** min(steps, 2) * (0.7 if counts[line.shape] >= 3 else 1)


def _find_silent_cause(lines: Sequence[Line], result: list[float]) -> None:
    """A cause may hold no failure word. It is then known by its place: the last thing said before the run gave up."""
    found, cleaning = 0, False
    for at, line in enumerate(lines):
        if not is_stop(line) or Sign.USAGE in line.signs:
            continue
        before = [i for i in range(at - 1, max(at - 9, -1), -1) if not is_noise(lines[i])][:4]
        loud = next((i for i in before if result[i] >= 5), None)
        if loud is not None:
            result[loud] *= 1.2 if found == 0 else 1
        elif found < 3:
            bonus = (3.0 if is_verdict(line) else 2.2) * (1, 0.8, 0.7)[found] * (0.5 if cleaning else 1)
            for i in takewhile(lambda i: not is_stop(lines[i]), before):
                if lines[i].signs.isdisjoint((Sign.PASSED, Sign.NOTICE, Sign.TOLERATED)):
                    result[i] += bonus * (0.4 if lines[i].routine or lines[i].level is Level.WARNING else 1)
                bonus *= 0.75
        found += is_verdict(line)
        cleaning |= Sign.CLEANUP in line.signs


def _follow_chains(lines: Sequence[Line], result: list[float]) -> None:
    """Of exceptions that wrap each other the innermost wins: the last "Caused by", and Python's first traceback."""
    outer = None
    for at, line in enumerate(lines):
        if Sign.CAUSED_BY in line.signs and outer is not None and line.message.count(" ") > 1:
            result[at] = max(result[at], result[outer] + 0.3)
            result[outer] *= 0.75
            outer = at
        elif Sign.EXCEPTION in line.signs and not is_noise(line) and not line.message.startswith("Suppressed"):
            outer = at
        elif line.tagged and not is_noise(line):
            outer = None
    for at in reversed(range(1, len(lines))):
        if Sign.CHAINED in lines[at].signs:
            wrapper = next(
                (i for i in range(at + 1, len(lines)) if Sign.EXCEPTION in lines[i].signs and not lines[i].indent), None
            )
            inner = next(
                (
                    i
                    for i in range(at - 1, max(at - 9, -1), -1)
                    if Sign.EXCEPTION in lines[i].signs and not lines[i].indent
                ),
                None,
            )
            if inner is not None and wrapper is not None:
                direct = "direct cause" in lines[at].message
                result[inner] = max(result[inner], result[wrapper] + 0.2 if direct else 0.85 * result[wrapper])


def _prefer_first(lines: Sequence[Line], result: list[float]) -> None:
    """Once a run has failed and begun to clean up, further errors are mostly consequences."""
    worst, factor, fatal_at = 0.0, 1.0, None
    for at, line in enumerate(lines):
        score = result[at]
        if (
            worst >= FAILURE
            and Sign.CLEANUP in line.signs
            and (score < 5 or Sign.LABEL not in line.signs or worst >= 5)
        ):
            factor = min(factor, 0.55 if worst >= 4.5 else 0.7)
        result[at] *= factor * (0.6 if Sign.HOUSEKEEPING in line.signs and worst >= FAILURE else 1)
        if Sign.FATAL in line.signs and score >= 4 and not is_verdict(line):
            if fatal_at is None:
                # The program lived through the errors that it logged before its fatal one.
                result[: max(at - 2, 0)] = [0.75 * earlier for earlier in result[: max(at - 2, 0)]]
            fatal_at = at
        elif fatal_at is not None and line.tagged and at > fatal_at + 2:
            factor = min(factor, 0.55)
        if worst >= 4.5 and is_verdict(line):
            factor = min(factor, 0.85)
        worst = max(worst, score)


def _reward_echoes(lines: Sequence[Line], result: list[float]) -> None:
    """Programs repeat the message that ended them. The shortest line that holds it is the one to show."""
    best = sorted((at for at in range(len(lines)) if result[at] >= FAILURE), key=lambda at: -result[at])[:20]
    for at in best:
        core = lines[at].message.rpartition(": ")[2][:200]
        if len(core) >= 20 and any(core in lines[i].message and lines[i].shape != lines[at].shape for i in best):
            result[at] += 1.0 - min(len(lines[at].message), 500) / 1000

"""Chooses the lines to show: the likeliest entry in some detail, and other entries only as far as doubt remains."""

from collections.abc import Iterator, Sequence
from itertools import islice

from bot.text._entries import Entry
from bot.text._keywords import Keyword, evidence
from bot.text._lines import Line, Role
from bot.text._templates import Fold

# An entry that scores this much less than the best one is too unlikely to be worth a line.
_MARGIN = 4.5
# An alternative loses this much for each chosen entry with its keywords, so that one burst cannot fill the excerpt.
_RESEMBLANCE = 1.5
_BEST_LINES, _ALTERNATIVES, _CANDIDATES, _LEAD_UP, _NEARBY = 5, 5, 60, 7, 12


def choose(entries: Sequence[Entry], scores: Sequence[float], room: int) -> list[Line]:
    """At most `room` lines, the most important first."""
    best, *others = _best_of_each_fold(entries, scores)
    shown = list(islice(_by_importance(entries[best]), _BEST_LINES))
    if scores[best] <= 0 and not entries[best].is_failure:
        return list(dict.fromkeys([*shown, *_ending(entries)]))[:room]
    alternatives = [entries[at].cause for at in _alternatives(entries, scores, best, others)]
    for line in (
        *alternatives[:2],
        *_surroundings(entries, best),
        *_before_earlier_stop(entries, best),
        *alternatives[2:],
        *_step_above(entries, best),
    ):
        if not any(line.fold == other.fold or _is_contained(line, other) for other in shown):
            shown.append(line)
    return shown[:room]


def _best_of_each_fold(entries: Sequence[Entry], scores: Sequence[float]) -> list[int]:
    best: dict[Fold, int] = {}
    for at in sorted(range(len(entries)), key=lambda at: -scores[at]):
        best.setdefault(entries[at].cause.fold, at)
    return list(best.values())


def _by_importance(entry: Entry) -> Iterator[Line]:
    """The lines of an entry that differ from each other, the most important first."""
    after, before = entry.after_cause(), entry.before_cause()
    seen = set()
    for line in (entry.cause, entry.first, *after[:2], *before[:1], *after[2:], *before[1:]):
        if line.message not in seen:
            seen.add(line.message)
            yield line


def _ending(entries: Sequence[Entry]) -> list[Line]:
    """Where nothing looks like a cause, the reader gets the last lines that differ in more than their numbers."""
    end = next((at for at, entry in enumerate(entries) if _is_exit(entry)), len(entries))
    last: dict[bytes, Line] = {}
    for entry in reversed(entries[: end + 1]):
        for line in reversed(entry.messages):
            last.setdefault(line.shape, line)
    return list(last.values())[:_LEAD_UP]


def _alternatives(entries: Sequence[Entry], scores: Sequence[float], best: int, others: Sequence[int]) -> list[int]:
    # A clear failure ends the run, so an earlier remark only competes with it if it raises a doubt.
    stopped_before = any(entry.is_stop for entry in entries[max(best - _NEARBY, 0) : best])
    start = best if _is_clear(entries[best]) and not stopped_before else 0
    doubts = {at for at in range(max(best - 3, 0), best) if entries[at].has(Keyword.DOUBT)}
    worth = {
        at: scores[at]
        for at in others[:_CANDIDATES]
        if entries[at].is_failure or (scores[at] > 0 and (at >= start or at in doubts))
    }
    chosen = [best]
    while worth and len(chosen) <= _ALTERNATIVES:
        for at in worth:
            worth[at] -= _RESEMBLANCE * (entries[at].keywords == entries[chosen[-1]].keywords)
        at = max(worth, key=worth.__getitem__)
        if worth.pop(at) < scores[best] - _MARGIN:
            break
        chosen.append(at)
    return chosen[1:]


def _is_clear(entry: Entry) -> bool:
    detailed = entry.is_specific or len(entry.lines) > 1
    return entry.is_failure and entry.is_labelled and detailed and not entry.is_stop


def _surroundings(entries: Sequence[Entry], best: int) -> list[Line]:
    """How the run went on and ended, unless the best entry is a clear failure that ended it."""
    stop = next((at for at in range(best + 1, len(entries)) if entries[at].is_stop), len(entries))
    between = [entry.cause for entry in entries[best + 1 : stop] if entry.is_remark and not entry.cause.is_heading]
    end = next((at for at in range(stop, len(entries)) if _is_exit(entries[at])), stop)
    verdict = [entry.cause for entry in entries[end : end + 1] if entry.is_verdict]
    if _is_clear(entries[best]):
        return [*verdict, *between[-1:]] if between or end - best > _NEARBY else []
    return [*verdict, *between[-2:], *_lead_up(entries, best)]


def _before_earlier_stop(entries: Sequence[Entry], best: int) -> list[Line]:
    """If the run had given up shortly before the best entry, its last remark until then."""
    nearby = entries[max(best - 3 * _NEARBY, 0) : best]
    stop = next((at for at, entry in enumerate(nearby) if entry.is_stop or entry.has(Keyword.FAILED_REMOVAL)), 0)
    return [entry.cause for entry in nearby[:stop] if entry.is_remark][-1:]


def _is_exit(entry: Entry) -> bool:
    return entry.is_stop and entry.has(Keyword.EXIT)


def _lead_up(entries: Sequence[Entry], best: int) -> list[Line]:
    """What was said just before an unclear entry, which may only sum it up. A failure needs one such line at most."""
    above = list(reversed(entries[max(best - _NEARBY, 0) : best]))
    if entries[best].is_failure and not entries[best].is_verdict:
        said = (entry for entry in above if entry.is_remark or (entry is above[0] and entry.is_specific))
        return [entry.cause for entry in islice(said, 1) if not entry.first.tagged or entry.is_specific]
    lines: list[Line] = []
    for entry in above:
        if entry.is_routine or entry.has(Keyword.STEP) or (entry.first.is_minor and evidence(entry.keywords) >= 3):
            break
        lines += reversed(entry.messages)
    return lines[: _LEAD_UP - 1]


def _step_above(entries: Sequence[Entry], at: int) -> list[Line]:
    """The step or command that the failure came from, if it stands right above."""
    above = entries[at - 1].lines[-1]
    if at == 0 or entries[at].lines[0].skipped or entries[at - 1].is_routine:
        return []
    return [above] if above.role is Role.COMMAND or (above.role is Role.MESSAGE and above.has(Keyword.STEP)) else []


def _is_contained(line: Line, shown: Line) -> bool:
    return line.message == shown.message or (20 <= len(line.message) <= 1_000 and line.message in shown.message)

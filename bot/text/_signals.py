"""Measures what speaks for and against each entry as the cause of a failure. `_ranking` weighs the measures."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from math import log2

from bot.text._entries import Entry
from bot.text._keywords import SPECIFIC, Keyword, evidence
from bot.text._lines import Level, Line, Role


class Signal(Enum):
    """A reason to believe, or to doubt, that an entry is the cause. `_ranking.WEIGHTS` describes each."""

    LABELLED = auto()
    SPECIFIC = auto()
    DOUBTFUL = auto()
    FIGURES = auto()
    COMPARISON = auto()
    LOCATED = auto()
    FATAL = auto()
    KILLED = auto()
    HAS_BODY = auto()
    DIFF = auto()
    CHECK = auto()
    NOT_A_MESSAGE = auto()
    TERSE = auto()
    VERDICT = auto()
    WARNING = auto()
    DEBUG = auto()
    HARMLESS = auto()
    PROGRESS = auto()
    LAST_REMARK = auto()
    LAST_BEFORE_VERDICT = auto()
    STEPS_AFTER = auto()
    OUTPUT_AFTER = auto()
    LOGGED_ON = auto()
    DID_NO_HARM = auto()
    ALREADY_DONE = auto()
    RETRIED_IN_VAIN = auto()
    CONSEQUENCE = auto()
    AFTER_FAILURE = auto()
    AFTER_VERDICT = auto()
    AFTER_CLEANUP = auto()
    ROUTINE = auto()
    COMMON_FAILURE = auto()
    ODD_ONE_OUT = auto()
    IN_PASSING_RUN = auto()
    RUNS_PART = auto()

    __hash__ = object.__hash__


Measure = tuple[int, Signal, float]
"""The place of an entry, a signal, and its strength there: 1 when it simply applies."""
Measures = Iterator[Measure]

_NEAR_THE_END = 60
_FEW_LINES = 20
_BY_REMARKS_AFTER = (1.0, 0.4, 0.2)
_OR_TRUE = ("+ true", "+ :", "++ true")


def wording(entries: Sequence[Entry]) -> Measures:
    """What the entry says, whatever stands around it."""
    for at, entry in enumerate(entries):
        first, cause = entry.first, entry.cause
        if cause.role is Role.NOISE or cause.role is Role.COMMAND:
            yield at, Signal.NOT_A_MESSAGE, not entry.has(Keyword.CHECK)
            continue
        labelled = entry.is_labelled
        if cause.role is Role.CHANGE:
            yield at, Signal.DIFF, 1
        elif entry.is_specific or (cause.has(Keyword.EXCEPTION) and ": " in cause.message and not entry.is_verdict):
            yield at, Signal.SPECIFIC, 1
        else:
            yield at, Signal.DOUBTFUL, entry.has(Keyword.DOUBT)
            yield at, Signal.TERSE, cause.message.count(" ") < 2 or cause.is_heading
        # A summary that cuts a message short must lose to the message itself.
        yield at, Signal.TERSE, 2 * (labelled and cause.message.endswith("..."))
        if entry.keywords and cause.role is Role.MESSAGE:
            yield at, Signal.LABELLED, 1 if labelled else 0.25 * entry.has(Keyword.FAILED)
            yield at, Signal.COMPARISON, entry.has(Keyword.COMPARISON)
            yield at, Signal.LOCATED, entry.has(Keyword.SOURCE) + 0.5 * entry.has(Keyword.PARTICULAR)
            yield at, Signal.FATAL, entry.has(Keyword.FATAL)
            yield at, Signal.KILLED, entry.has(Keyword.RESOURCE) and (labelled or not first.has(Keyword.STEP))
            yield at, Signal.VERDICT, entry.is_verdict
            yield at, Signal.CONSEQUENCE, first.has(Keyword.CONSEQUENCE, Keyword.FAILED_REMOVAL)
            harmless = first.has(Keyword.TOLERATED, Keyword.NOTICE, Keyword.PASSED)
            yield at, Signal.HARMLESS, harmless * (0.5 if labelled else 1)
            yield at, Signal.PROGRESS, first.has(Keyword.STEP, Keyword.ADVICE, Keyword.CLEANUP) and not labelled
        yield at, Signal.HAS_BODY, len(entry.lines) > 1 and entry.is_failure and not entry.is_verdict
        yield at, Signal.WARNING, first.level is Level.WARNING
        yield at, Signal.DEBUG, first.level is Level.DEBUG or first.has(Keyword.ASIDE)


def _holds_two_numbers(line: Line) -> bool:
    words = line.message[:200].split()
    numbers = sum(not word.isalpha() and any(map(str.isdigit, word)) for word in words)
    return numbers >= 2 and len(words) >= 5 and sum(map(str.isalpha, words)) >= 2


def distance_from_stop(entries: Sequence[Entry]) -> Measures:
    """A run stops soon after its cause. Each step that began or passed in between shows that it lived on."""
    remarks = steps = output = 0
    last_remark, logged_on = Signal.LAST_REMARK, False
    for at in reversed(range(len(entries))):
        entry = entries[at]
        if entry.is_stop:
            remarks = steps = output = 0
            logged_on = False
            last_remark = Signal.LAST_REMARK if entry.has(Keyword.CLEANUP) else Signal.LAST_BEFORE_VERDICT
        else:
            yield at, Signal.STEPS_AFTER, min(log2(1 + steps), 4)
            yield at, Signal.OUTPUT_AFTER, log2(1 + output)
            yield at, Signal.LOGGED_ON, logged_on and entry.is_failure and entry.first.tagged
            if remarks < len(_BY_REMARKS_AFTER) and entry.is_remark and not entry.is_failure:
                yield at, last_remark, _BY_REMARKS_AFTER[remarks]
            if entry.has(Keyword.CHECK):
                yield at, Signal.CHECK, remarks == 0
            elif output < _FEW_LINES and entry.is_remark and not entry.is_failure:
                yield at, Signal.FIGURES, _holds_two_numbers(entry.cause)
            remarks += entry.is_remark or entry.is_routine
            if entry.messages and not entry.is_failure and not entry.has(Keyword.ADVICE, Keyword.NOTICE):
                output += 1
                steps += entry.has(Keyword.STEP, Keyword.PASSED) or entry.first.role is Role.COMMAND
                logged_on |= entry.first.level is Level.INFO and entry.first.tagged
        output += entry.lines[0].skipped
        remarks += entry.lines[0].skipped


def consequences(entries: Sequence[Entry]) -> Measures:
    """What fails right after a failure, after the verdict or during clean-up mostly follows from the cause."""
    cleaning = ended = exited = looped = False
    failed_at = None
    for at, entry in enumerate(entries):
        yield at, Signal.AFTER_CLEANUP, cleaning and not entry.has(Keyword.FATAL)
        yield at, Signal.AFTER_VERDICT, ended + exited
        follows = failed_at is not None and at - failed_at <= 2 and not entry.lines[0].skipped
        yield at, Signal.AFTER_FAILURE, follows
        yield at, Signal.CONSEQUENCE, (looped or follows) and entry.has(Keyword.GAVE_UP)
        yield at, Signal.CONSEQUENCE, follows and entry.has(Keyword.MISSING_VALUE)
        if entry.is_stop:
            near_the_end = len(entries) - at < _NEAR_THE_END
            cleaning |= near_the_end and entry.has(Keyword.CLEANUP)
            ended |= near_the_end and entry.is_verdict and not entry.first.tagged
            exited |= entry.has(Keyword.EXIT)
        exited |= entry.is_failure and entry.has(Keyword.FATAL)
        if entry.is_remark and entry.cause.variants < 3 and entry.is_specific:
            failed_at = at
            looped |= entry.cause.repeats > 1
        elif entry.has(Keyword.STEP, Keyword.PASSED) or entry.first.role is Role.COMMAND:
            failed_at = None


def retries(entries: Sequence[Entry]) -> Measures:
    """An error that a later try got past did no harm. One that was tried until the run gave up is its cause."""
    recovered_at = None
    for at in reversed(range(len(entries))):
        entry, following = entries[at], entries[at + 1 : at + 4]
        if not entry.keywords:
            continue
        waited = any(other.has(Keyword.RETRY) for other in (entry, *following[:2]))
        if entry.has(Keyword.RECOVERED) and not entry.is_failure and not entry.has(Keyword.RETRY, Keyword.DOUBT):
            recovered_at = at
        elif recovered_at is not None and recovered_at - at <= (40 if waited else 4):
            yield at, Signal.DID_NO_HARM, (waited or entry.has(Keyword.UNREACHABLE)) and not entry.has(Keyword.GAVE_UP)
        elif entry.is_remark and entry.is_specific and entry.cause.repeats > 1:
            gave_up = any(other.has(Keyword.GAVE_UP) or (waited and other.is_verdict) for other in following)
            yield at, Signal.RETRIED_IN_VAIN, gave_up or (waited and len(following) < 2)


def dismissals(entries: Sequence[Entry]) -> Measures:
    """A line such as `...ignoring` dismisses the failures right above it."""
    dismissed = False
    for at in reversed(range(len(entries))):
        entry = entries[at]
        dismissed = dismissed or (len(entry.lines) > 1 and _dismisses(entry.lines[-1]))
        yield at, Signal.DID_NO_HARM, dismissed
        goes_on = entry.is_failure and entries[at - 1].is_failure and not entry.lines[0].skipped
        dismissed = _dismisses(entry.first) or (dismissed and goes_on)


def _dismisses(line: Line) -> bool:
    if line.role is not Role.MESSAGE:
        return line.message in _OR_TRUE
    if not line.has(Keyword.TOLERATED) or line.has(Keyword.ASIDE) or line.level is Level.ERROR:
        return False
    if line.has(*SPECIFIC) and not line.has(Keyword.PASSED):
        return False
    return len(line.message) < 90 and "skip" not in line.message.lower()


def reruns(entries: Sequence[Entry]) -> Measures:
    """A hook that runs again finds things that exist already. They are the cause only if nothing else follows."""
    done = [at for at, entry in enumerate(entries) if entry.has(Keyword.ALREADY_DONE)]
    for at in done:
        went_on = any(entry.has(Keyword.STEP) and not entry.is_stop for entry in entries[at + 1 : at + 3])
        others = any(entries[other].cause.shape != entries[at].cause.shape for other in (done[0], done[-1]))
        yield at, Signal.ALREADY_DONE, went_on or others


def repetition(entries: Sequence[Entry]) -> Measures:
    """What a log says again and again is its routine. The cause is the entry that breaks the routine."""
    templates = [entry.cause.template for entry in entries]
    endings = [entry.cause.message[-40:].rstrip(',."').expandtabs(1).rpartition(" ")[2] for entry in entries]
    odd = []
    for at, entry in enumerate(entries):
        line = entry.cause
        if (count := max(line.repeats, line.variants)) >= 3:
            common = Signal.COMMON_FAILURE if evidence(entry.keywords) >= 2.5 or entry.is_specific else Signal.ROUTINE
            yield at, common, min(log2(count), 2) / 2
        if line.repeats <= 2 and line.role is Role.MESSAGE and not entry.has(Keyword.TOLERATED):
            odd += [at] * (_is_odd(templates, at) or _is_odd(endings, at))
    for at in odd:
        yield at, Signal.ODD_ONE_OUT, 1 / len(odd)


def _is_odd(values: Sequence[object], at: int) -> bool:
    before, after = values[max(at - 4, 0) : at], values[at + 1 : at + 5]
    if values[at] in before or values[at] in after:
        return False
    return any(value in after[:2] and before.count(value) + after.count(value) >= 4 for value in before[-2:])


DETECTORS = (wording, distance_from_stop, consequences, retries, dismissals, reruns, repetition)

"""An entry is a line and the lines that continue it: a heading with its message, an exception with its trace.

Entries compete to be the cause, not lines. So the body of a warning cannot win, and a heading never hides its message.
"""

from itertools import pairwise

from bot.text._keywords import SPECIFIC, Keyword, evidence
from bot.text._lines import Line, Role


class Entry:
    """The lines of one entry, the one among them that states the cause, and what kind of entry it is."""

    def __init__(self, lines: list[Line]) -> None:
        self.lines = lines
        self.messages = [line for line in lines if line.role is not Role.NOISE]
        """The lines that say something of their own."""
        self.first = first = (self.messages or lines)[0]
        self.origin = [line for line in _innermost(lines) if line.role is not Role.NOISE] or [first]
        """The messages without those of exceptions that only wrap another."""
        self.cause = cause = _most_specific(self.origin)
        self.keywords = first.keywords | cause.keywords
        self.is_labelled = first.is_labelled or cause.is_labelled
        self.is_specific = self.has(*SPECIFIC)

        strength = evidence(self.keywords)
        harmless = first.is_minor or first.has(Keyword.TOLERATED, Keyword.PASSED, Keyword.NOTICE, Keyword.ASIDE)
        self.is_failure = cause.role is Role.CHANGE or (cause.role is Role.MESSAGE and strength >= 3 and not harmless)
        self.is_verdict = cause.is_verdict or (
            not self.is_specific and cause.is_heading and any(line.is_verdict for line in self.messages)
        )
        """The entry says that the run failed, and not why."""
        alike = (first.repeats >= 3 or first.variants >= 4) and strength < 2.5 and not self.is_specific
        self.is_routine = alike or ("....." in first.message and not self.is_labelled)
        """The entry is one of many that report no trouble: progress, a listing, a table."""
        aside = self.is_routine or harmless or first.has(Keyword.ADVICE, Keyword.FAILED_REMOVAL)
        self.is_remark = self.has(Keyword.CHECK) if cause.role in (Role.NOISE, Role.COMMAND) else not aside
        """The entry could be the cause, with or without a failure word."""
        self.is_stop = self._is_stop()
        """The entry shows that the run is over: a verdict, help text, or the start of cleaning up."""

    def has(self, *keywords: Keyword) -> bool:
        return not self.keywords.isdisjoint(keywords)

    def before_cause(self) -> list[Line]:
        """The few messages that lead up to the cause, the nearest first."""
        return self.origin[: self.origin.index(self.cause)][:-4:-1]

    def after_cause(self) -> list[Line]:
        """The messages that complete the cause. One that stands by itself is only completed by details."""
        cause = self.cause
        at = self.origin.index(cause) + 1
        complete = cause.has(*SPECIFIC) and (cause.has(Keyword.PARTICULAR) or len(cause.message) > 100)
        return [
            line
            for line in self.origin[at : at + 12]
            if not (line.has(Keyword.ADVICE) or line.is_verdict or line.message.startswith("Please "))
            and (not complete or cause.is_heading or _is_detail(line))
        ]

    def _is_stop(self) -> bool:
        gave_up = self.first.has(Keyword.GAVE_UP) and (self.is_failure or not self.has(Keyword.RECOVERED))
        if gave_up or self.lines[0].has(Keyword.USAGE):
            return True
        if self.has(Keyword.TOLERATED, Keyword.RETRY) or not self.messages:
            return False
        exits = self.first.role is Role.COMMAND and self.has(Keyword.EXIT)
        return self.is_verdict or exits or (self.first.has(Keyword.CLEANUP) and not self.has(Keyword.LABEL))


def _is_detail(line: Line) -> bool:
    return line.role is Role.CHANGE or line.has(Keyword.DETAIL, *SPECIFIC) or not line.indent


def _innermost(lines: list[Line]) -> list[Line]:
    """The part of a chain of exceptions that began it: the last `Caused by`, or Python's first traceback."""
    if len(lines) == 1:
        return lines
    wrapped = [at for at, line in enumerate(lines) if _is_inner_exception(line)]
    if wrapped:
        return lines[wrapped[-1] :]
    # An exception that was raised while another was handled is the one that the program did not expect.
    start = max((at for at, line in enumerate(lines) if line.message.startswith("During handling")), default=0)
    end = next((at for at in range(start + 1, len(lines)) if lines[at].has(Keyword.CHAINED)), len(lines))
    return lines[start:end]


def _is_inner_exception(line: Line) -> bool:
    """`Reason: ...` is only one more field of a message, unless it names an exception."""
    field = line.has(Keyword.DETAIL) and not line.has(Keyword.EXCEPTION)
    return line.has(Keyword.CAUSED_BY) and line.role is Role.MESSAGE and not field


def _most_specific(lines: list[Line]) -> Line:
    if len(lines) == 1:
        return lines[0]
    announced = {
        line for above, line in pairwise(lines) if above.is_heading and above.message[-1] == ":" and not line.is_heading
    }
    return max(lines, key=lambda line: _specificity(line) + 1.75 * (line in announced))


def _specificity(line: Line) -> float:
    if line.role is Role.CHANGE:
        return 3.25
    score = 2.0 * line.has(*SPECIFIC) + line.has(Keyword.EXCEPTION, Keyword.RESOURCE)
    score += 0.5 * line.has(Keyword.PARTICULAR, Keyword.COMPARISON) + 0.5 * (line.message.count(" ") >= 3)
    score -= 3.0 * (line.is_verdict or line.is_minor or (line.has(Keyword.ADVICE) and not line.is_labelled))
    return score - 2.5 * (line.is_heading and not line.has(Keyword.PARTICULAR))

"""Decides where one entry of a log ends and the next begins."""

from collections.abc import Sequence

from bot.text import _roles
from bot.text._entries import Entry
from bot.text._keywords import SPECIFIC, Keyword, evidence
from bot.text._lines import Level, Line, Role

# This many lines under a heading are taken for its message, unless a blank line comes first.
_PARAGRAPH = 3


def group(lines: Sequence[Line]) -> list[Entry]:
    _roles.assign(lines)
    groups: list[list[Line]] = []
    for line in lines:
        if groups and not line.skipped and _continues(groups[-1], line):
            groups[-1].append(line)
        else:
            groups.append([line])
    return list(map(Entry, groups))


def _continues(entry: list[Line], line: Line) -> bool:
    first, previous = entry[0], entry[-1]
    if Role.COMMAND in (first.role, line.role) or line.has(Keyword.ASIDE, Keyword.USAGE):
        return False
    if line.has(Keyword.CHAINED) or previous.has(Keyword.CHAINED):
        return True
    if first.has(Keyword.ASIDE):
        return _continues_section(first, previous, line)
    if line.role is Role.NOISE and "Traceback (most" in line.message:
        # A traceback belongs to the record above it only if that record speaks of a failure.
        return previous is first and first.has(Keyword.LABEL, Keyword.FAILED)
    if line.role is not Role.MESSAGE:
        return first.role is Role.NOISE or previous.role is not Role.MESSAGE or _can_have_body(first)
    if line.has(Keyword.EXCEPTION) and previous.role is Role.NOISE and _is_python_trace(entry):
        return True
    if first.role is Role.NOISE:
        first = next((other for other in entry[-50:] if other.role is Role.MESSAGE), first)
    return _can_have_body(first) and _is_body(first, entry, line)


def _continues_section(title: Line, previous: Line, line: Line) -> bool:
    """A section of warnings or of captured output runs to a blank line. A ruled one also ends at the next rule."""
    if line.after_blank and previous is not title and not line.has(Keyword.FRAME):
        return False
    if title.text.startswith("---"):
        return not line.text.startswith(("===", "___", "---"))
    named_error = line.level is Level.ERROR or line.message.partition(": ")[0].endswith(("Error", "Exception"))
    return previous.role is Role.NOISE or not (line.tagged or named_error)


def _is_python_trace(entry: list[Line]) -> bool:
    return any('File "' in line.message for line in entry[-3:])


def _can_have_body(first: Line) -> bool:
    """An ordinary line has no body: what is indented under it are further steps, of which any may fail."""
    if first.role is not Role.MESSAGE or (first.level is Level.INFO and not first.is_labelled):
        return False
    return first.is_minor or (evidence(first.keywords) >= 1.5 and not first.has(Keyword.PASSED))


def _is_body(first: Line, entry: list[Line], line: Line) -> bool:
    if first.is_minor and line.level is Level.ERROR:
        return False
    if line.tagged and line.level is not first.level and not line.has(Keyword.CAUSED_BY):
        return False
    if line.indent > first.indent or line.has(Keyword.CAUSED_BY, Keyword.DETAIL) or _explains_title(first, entry, line):
        return True
    if line.is_verdict or line.is_minor or line.has(Keyword.STEP, Keyword.CLEANUP, Keyword.PASSED):
        return False
    return _completes(first, entry[-1], line) or _is_under_heading(first, entry, line)


def _explains_title(first: Line, entry: list[Line], line: Line) -> bool:
    """Terraform and some compilers print a title, the source that it is about, and a paragraph, all set apart."""
    if not (line.after_blank and _is_title(first)) or _is_title(line):
        return False
    if entry[-1] is first:
        return line.level is Level.NONE and not (first.is_verdict or line.is_verdict or line.has(Keyword.STEP))
    labelled = line.level is not Level.NONE and line.message.partition(" ")[0].endswith(":")
    return not labelled and all(other.indent > first.indent for other in reversed(entry[1:][-30:]))


def _is_title(line: Line) -> bool:
    labelled = line.level in (Level.ERROR, Level.WARNING) and not line.tagged
    return labelled and line.after_blank and len(line.text) < 70 and not line.text.endswith((".", "{"))


def _completes(first: Line, previous: Line, line: Line) -> bool:
    """Whether a plain line gives the exception, the response or the values that the entry has spoken of."""
    if line.has(Keyword.EXCEPTION) and first.tagged and not line.tagged and previous is first:
        return True
    if line.level is not Level.NONE:
        return False
    if first.has(Keyword.HTTP) and line.text.startswith("{"):
        return True
    if line.has(Keyword.COMPARISON) and not first.is_verdict:
        return previous is first or previous.has(Keyword.COMPARISON) or previous.role is Role.NOISE
    return previous.has(Keyword.CAUSED_BY) and line.has(*SPECIFIC) and not (line.after_blank or line.tagged)


def _is_under_heading(first: Line, entry: list[Line], line: Line) -> bool:
    previous = entry[-1]
    if previous.message.endswith(":"):
        return True
    if _is_vague_exception(previous) and not (line.tagged or line.is_labelled or line.repeats > 1):
        return line.level is Level.NONE and not line.has(Keyword.ADVICE)
    if previous.is_heading and not previous.is_verdict:
        return line.level is Level.NONE or line.tagged
    if line.after_blank or line.level is not Level.NONE or first.tagged or line.has(Keyword.EXCEPTION):
        return False
    return any(other.is_heading and not other.is_verdict for other in entry[-_PARAGRAPH:])


def _is_vague_exception(line: Line) -> bool:
    """An exception that only says that something failed has the rest of its message on the next line."""
    return line.has(Keyword.EXCEPTION) and line.has(Keyword.FAILED) and not line.has(Keyword.EXIT, *SPECIFIC)

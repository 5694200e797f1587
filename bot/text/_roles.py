"""Tells messages apart from stack frames, quoted source, help text, echoed commands and diffs."""

import re
from collections.abc import Sequence
from itertools import pairwise

from bot.text._keywords import NOISE, Keyword
from bot.text._lines import Level, Line, Role

_DIFF_START = re.compile(
    r"@@ |--- [^\s:]+(?:\s|$)(?!.*---)|\+\+\+ \S+(?:\t|$)|diff --git |index \w+\.\.|\d+(?:,\d+)?[acd]\d+(?:,\d+)?$"
    r"|(?i:[+-] (?:expected|actual|received)(?: +[+-] +\w+)?$)"
)
_MESSAGE_PROPERTY = re.compile(r"(?:[Mm]essage|detail|reason|description|error|body|stderr|data): ['\"`]")
_LONGEST_WARNING = 10
_NUMBERED = re.compile(r" {0,5}\d{1,5}   ")


def assign(lines: Sequence[Line]) -> None:
    """Sets the `role` of each line."""
    for line in lines:
        if line.has(*NOISE):
            line.role = Role.COMMAND if line.has(Keyword.TRACED) else Role.NOISE
    _mark_quoted_source(lines)
    _mark_warning_text(lines)
    _mark_properties(lines)
    _mark_help_text(lines)
    _mark_diffs(lines)


def _mark_quoted_source(lines: Sequence[Line]) -> None:
    """Source code is full of failure words. Python quotes it under each frame, and others number its lines."""
    for above, line in pairwise(lines):
        under_frame = above.has(Keyword.FRAME) and 'File "' in above.message and _depth(line) > _depth(above)
        numbered = above.role is Role.NOISE and _NUMBERED.match(line.text)
        under_location = above.has(Keyword.LISTING) and line.message.partition(":")[0].isdigit()
        if under_frame or numbered or under_location:
            line.role = Role.NOISE


def _depth(line: Line) -> int:
    return len(line.text) - len(line.text.lstrip(" |"))


def _mark_warning_text(lines: Sequence[Line]) -> None:
    """Python prints the further lines of a warning as they are, and ends it with the call that raised it."""
    start = None
    for at, line in enumerate(lines):
        if line.level is Level.WARNING:
            start = at
        elif start is not None and at - start <= _LONGEST_WARNING and line.message.startswith("warnings.warn("):
            for inside in lines[start + 1 : at]:
                inside.role = Role.NOISE


def _mark_properties(lines: Sequence[Line]) -> None:
    """Node prints an error's properties after its last frame. Only those that hold a message say anything new."""
    inside = False
    for line in lines:
        inside = inside and line.indent > 0 and not line.skipped
        if inside and not (
            line.has(Keyword.EXCEPTION, Keyword.COMPARISON) or _MESSAGE_PROPERTY.search(line.text[:200])
        ):
            line.role = Role.NOISE
        inside = inside or (line.has(Keyword.FRAME) and line.text.endswith(" {"))


def _mark_help_text(lines: Sequence[Line]) -> None:
    inside = False
    for line in lines:
        if line.has(Keyword.USAGE):
            inside, line.role = True, Role.NOISE
        elif line.has(Keyword.LABEL) or line.tagged or line.skipped:
            inside = False
        elif inside and (line.indent or line.message.endswith(":")):
            line.role = Role.NOISE


def _mark_diffs(lines: Sequence[Line]) -> None:
    """Inside a diff only the changed lines matter, and a leading `+` is not a shell's trace."""
    inside = False
    for line in lines:
        if _DIFF_START.match(line.message[:200]):
            inside, line.role = True, Role.NOISE
        elif inside and line.message.startswith(("+", "-", "< ", "> ")):
            line.role = Role.CHANGE
        elif inside and line.indent and not line.after_blank and not line.has(Keyword.FRAME):
            line.role = Role.NOISE
        else:
            inside = False

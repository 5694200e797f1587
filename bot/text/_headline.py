"""Words the cause in one line."""

import re

from bot.text._entries import Entry
from bot.text._keywords import SPECIFIC, Keyword
from bot.text._lines import Line, Role
from bot.text._shorten import shorten

_MARKS = re.compile(r"^(?:[|│#>*]|E(?=  )) +")
_POINTER = re.compile(r"(?<=\.) (?:Read more|Learn more|See|For (?:more|further))\b[^.]{0,120} https?://\S+$")
# A line of this length that ends without punctuation was probably wrapped.
_FULL_LINE = 70


def headline(entry: Entry, width: int) -> str:
    """The entry's cause, with the lines that it needs to be understood as far as they fit."""
    cause = previous = entry.cause
    text = _text(cause)
    for line in entry.after_cause():
        if (more := _text(line)) not in text:
            text += _joint(previous, line)
            room = width - len(text)
            if len(more) > room and room < width / 2:
                text = text.rstrip(";: ")
                break
            text, previous = text + shorten(more, room), line
    following = cause
    for line in entry.before_cause():
        lead = _text(line) + _joint(line, following)
        if not _introduces(line, cause) or len(lead + text) > width:
            break
        if _text(line) not in text and _text(cause) not in lead:
            text, following = lead + text, line
    return shorten(text, width)


def _text(line: Line) -> str:
    text = " ".join((line.message if line.role is Role.CHANGE else _MARKS.sub("", line.message)).split())
    return _POINTER.sub("", text) if len(text) < 2_000 else text


def _joint(line: Line, following: Line) -> str:
    if not line.message[-1].isalnum() or line.role is Role.CHANGE:
        return " "
    if len(line.text) >= _FULL_LINE and not following.after_blank:
        return " "
    return ": " if line.is_labelled else "; "


def _introduces(line: Line, cause: Line) -> bool:
    """A wrapping exception and a bare heading would only push the cause off a phone's screen."""
    if cause.has(Keyword.CAUSED_BY, Keyword.EXCEPTION) or line.is_verdict:
        return False
    return not line.is_heading or line.has(Keyword.DOUBT, *SPECIFIC - {Keyword.CODE}) or cause.message.count(" ") < 2

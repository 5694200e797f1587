"""Draws a document as text for a terminal or a log."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import UTC, datetime

from bot.views.document import Buttons, Code, Document, Link, Mention, Moment, Paragraph, Part, Span, Strong, Table

# Controls, and the invisible characters that reorder or hide text. Tabs and newlines are allowed.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ufeff\ud800-\udfff"
    "\U000e0000-\U000e007f]"
)
_BOLD, _DIM, _CYAN = "1", "2", "36"


def render(document: Document, *, color: bool = False, buttons: bool = True) -> str:
    """The document's parts, without its attachment. With `buttons` off, only those that open a link are kept."""
    drawn = (_part(part, color, buttons) for part in document.parts)
    return "\n".join(text for text in drawn if text) or one_line(document.gist)


def harmless(text: str) -> str:
    """The text with nothing left in it that a terminal would obey."""
    return _UNSAFE.sub("\ufffd", text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return text if text.isprintable() else harmless(" ".join(text.split()))


def clock(at: float) -> str:
    """A time in the local zone, to the minute."""
    try:
        return datetime.fromtimestamp(at, UTC).astimezone().strftime("%Y-%m-%d %H:%M %Z")
    except (OverflowError, ValueError, OSError):
        return "an unknown time"


def _part(part: Part, color: bool, buttons: bool) -> str:
    if isinstance(part, Paragraph):
        text = "".join(_span(span, color and not part.aside) for span in part.spans)
        return _styled(text, _DIM, color and part.aside)
    if isinstance(part, Table):
        return _table(part, color)
    if isinstance(part, Buttons):
        labels = " ".join(f"[{one_line(b.label)}]" for b in part.buttons if buttons and not b.url)
        links = [one_line(f"{b.label}: {b.url}") for b in part.buttons if b.url]
        return _styled("\n".join(line for line in (labels, *links) if line), _DIM, color)
    lines = harmless(part.text).rstrip("\n").split("\n")
    return "\n".join(f"{_styled('│' if at else '┌', _DIM, color)} {line}" for at, line in enumerate(lines))


def _span(span: Span, color: bool) -> str:
    if isinstance(span, Strong):
        return _styled(harmless(span.text), _BOLD, color)
    if isinstance(span, Code):
        return _styled(harmless(span.text), _CYAN, color)
    if isinstance(span, Link):
        return one_line(f"{span.text} ({span.url})")
    if isinstance(span, Moment):
        return clock(span.at)
    if isinstance(span, Mention):
        return f"@{one_line(span.id)}"
    return harmless(span).replace("\N{NO-BREAK SPACE}", " ")  # A search for plain spaces should match.


def _table(table: Table, color: bool) -> str:
    rows = [[one_line(cell) for cell in row] for row in (table.header, *table.rows)]
    lines = aligned(rows)
    return "\n".join([_styled(lines[0], _BOLD, color), *lines[1:]])


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The rows as lines whose columns line up in a fixed-width font."""
    widths = [max(width(row[at]) for row in rows if at < len(row)) for at in range(max(map(len, rows), default=0))]
    return ["  ".join(c + " " * (w - width(c)) for c, w in zip(row, widths, strict=False)).rstrip() for row in rows]


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def _styled(text: str, style: str, color: bool) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if color and text else text

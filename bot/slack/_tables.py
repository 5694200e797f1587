"""Tables for a phone, where a code block wraps at about 40 columns and cannot be scrolled."""

import unicodedata

from bot.slack._literal import clip, printable
from bot.views.document import Paragraph, Span, Strong, Table, Verbatim

_PHONE_COLUMNS = 40
_GAP = "  "
_BLANK = ("", "-")
_LONGEST_CELL = 500


def lay_out(table: Table) -> Paragraph | Verbatim:
    """Aligned columns where they fit; else a line for each row, with each cell beside its heading."""
    count = max(map(len, (table.header, *table.rows)))
    header, *rows = ([*map(_cell, row), *[""] * (count - len(row))] for row in (table.header, *table.rows))
    filled = [column for column in range(count) if any(row[column] not in _BLANK for row in rows)]
    header, *rows = ([row[column] for column in filled] for row in (header, *rows))
    lines = [header, *rows] if any(header) else rows
    widths = [max(_width(cell) for cell in column) for column in zip(*lines, strict=True)]
    if sum(widths) + len(_GAP) * (len(widths) - 1) <= _PHONE_COLUMNS:
        return Verbatim("\n".join(_aligned(line, widths) for line in lines))
    spans: list[Span] = []
    for first, *rest in rows:
        # With one other column, the first says what it is.
        named = zip(header[1:] if len(rest) > 1 else [""] * len(rest), rest, strict=True)
        cells = " · ".join(f"{name.lower()}: {cell}" if name else cell for name, cell in named if cell not in _BLANK)
        spans += [Strong(first), f"{_GAP}{cells}\n"]
    return Paragraph(tuple(spans))


def _cell(text: str) -> str:
    return clip(" ".join(printable(text).split()), _LONGEST_CELL)


def _aligned(cells: list[str], widths: list[int]) -> str:
    return _GAP.join(cell + " " * (width - _width(cell)) for cell, width in zip(cells, widths, strict=True)).rstrip()


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)

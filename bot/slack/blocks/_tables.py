"""Tables for a phone, where a code block wraps at about 40 columns and cannot be scrolled."""

from collections.abc import Sequence

from bot.slack.blocks._escaping import clip, printable
from bot.views.document import Paragraph, Span, Strong, Table, Verbatim, say
from bot.views.terminal import aligned, width

Column = tuple[str, ...]  # the heading, then the cells

_PHONE_COLUMNS = 40
_GAP = 2
_BLANK = ("", "-")
_LONGEST_CELL = 500


def lay_out(table: Table) -> list[Paragraph | Verbatim]:
    """Aligns the columns if they fit, leaving out constant ones if it must. Otherwise each cell gets its heading."""
    count = max(map(len, (table.header, *table.rows)))
    lines = ([*map(_cell, row), *[""] * (count - len(row))] for row in (table.header, *table.rows))
    columns = [column for column in zip(*lines, strict=True) if any(cell not in _BLANK for cell in column[1:])]
    if _fits(columns):
        return [_aligned(columns)]
    varied, common = list(columns), []
    for column in sorted(columns[1:], key=_column_width, reverse=True):
        if len(column) > 2 and len(set(column[1:])) == 1:
            varied.remove(column)
            common.append(_named(column[0], column[1]))
            if _fits(varied):
                return [_aligned(varied), say(f"In every row, {' · '.join(common)}", aside=True)]
    header, *rows = zip(*columns, strict=True)
    spans: list[Span] = []
    for first, *rest in rows:
        cells = (_named(heading, cell) for heading, cell in zip(header[1:], rest, strict=True) if cell not in _BLANK)
        spans += [Strong(first), f"\n{' · '.join(cells)}".rstrip() + "\n"]
    return [Paragraph(tuple(spans))]


def _named(heading: str, cell: str) -> str:
    return f"{heading.lower()}: {cell}" if heading else cell


def _fits(columns: Sequence[Column]) -> bool:
    return sum(_column_width(column) + _GAP for column in columns) <= _PHONE_COLUMNS + _GAP


def _aligned(columns: Sequence[Column]) -> Verbatim:
    return Verbatim("\n".join(aligned(list(zip(*columns, strict=True)))))


def _column_width(column: Column) -> int:
    return max(map(width, column))


def _cell(text: str) -> str:
    return clip(" ".join(printable(text).split()), _LONGEST_CELL)

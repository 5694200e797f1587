"""Removes the borders that programs draw around messages, and joins the lines that they wrapped to fit a terminal."""

import re
from collections.abc import Iterable, Iterator, Sequence

# Without a terminal, programs wrap at 80 columns, less a margin.
_WIDTH = 74
_WIDEST = 200
_LONGEST_PARAGRAPH = 1_000
_BORDER = re.compile(r" ?[│┃](?: |$)")
_RIGHT_COLUMN = re.compile(r" [\w.-]{1,40}\.py:\d+$")
_PROSE = re.compile(r"(?:[A-Z][a-z]* )(?:\S+ ){5}")
_SENTENCE_GOES_ON = re.compile(r"""[a-z]+[ .,]|["'(`]""")
_LEVEL_COLUMN = re.compile(r"(?:\[[^\]]{8,30}\] | {9,32})?(?:DEBUG|INFO|WARNING|ERROR|CRITICAL) +")


def unwrapped(texts: Sequence[str], numbers: Iterable[int]) -> Iterator[tuple[range, str]]:
    """Each logical line among the given ones, with the numbers of the lines that it was made from."""
    end = 0
    for start in numbers:
        if start < end:
            continue
        text, end = _inside(texts[start]), start + 1
        while end < len(texts) and len(text) < _LONGEST_PARAGRAPH and (rest := _continuation(texts, start, end)):
            text, end = (text if start + 1 < end else _without_source_column(text)) + rest, end + 1
        yield range(start, end), text


def _inside(text: str) -> str:
    border = _BORDER.match(text)
    return text[border.end() :].rstrip().rstrip("│┃").rstrip() if border else text.rstrip()


def _without_source_column(text: str) -> str:
    return _RIGHT_COLUMN.sub("", text).rstrip() if _LEVEL_COLUMN.match(text) else text


def _continuation(texts: Sequence[str], start: int, at: int) -> str:
    """What line `at` adds to the paragraph that began at `start`, or nothing if it is a line of its own."""
    above, line = texts[at - 1], texts[at]
    if not 40 <= len(above) <= _WIDEST or not (inside := _inside(line)):
        return ""
    rest = inside.lstrip()
    indent = len(inside) - len(rest)
    if len(above) == len(line) and above.startswith("  ") and indent in (2, 3) and above.endswith("  "):
        # A block that is padded to one width is cut at that width, even inside a word.
        padding = len(above) - len(above.rstrip())
        return " " * (padding + indent > 4) + rest if padding <= 3 and len(above) >= _WIDTH else ""
    if (column := _LEVEL_COLUMN.match(texts[start])) and indent == column.end() > 8 and len(above) == len(line):
        return " " + rest
    before = _inside(above)
    full = len(before) <= _WIDTH + 6 and len(before) + 1 + len(rest.partition(" ")[0]) > _WIDTH
    if not full or before.endswith((".", ":", "!", "?")) or indent != len(before) - len(before.lstrip()):
        return ""
    if _BORDER.match(above) and _BORDER.match(line):
        return " " + rest if indent == 0 and "│" not in rest and (before.count(" ") >= 3 or at > start + 1) else ""
    opens_paragraph = start > 0 and not texts[start - 1].strip() and _PROSE.match(texts[start].lstrip())
    return " " + rest if opens_paragraph and _SENTENCE_GOES_ON.match(rest) else ""

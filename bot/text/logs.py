"""Reads a log of any size in bounded memory.

Only the part that is kept is ever decoded or redacted, so a gigabyte costs little more than reading it. More is kept
than is returned: every cut in the result is made in text that was redacted together with what surrounded it.
"""

import codecs
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from bot.text.redaction import Redactor

START_CUT = "[… earlier output cut …]\n"
_LINE_CUT = " [… long line cut …] "
# Of a longer line, this many bytes are held from each end, so that one huge line cannot push out all the others.
_LINE_END = 64_000
# What is redacted along with the kept text and then dropped: more than the longest secret, a large private key.
_MARGIN = 16_000
_UNBROKEN = re.compile(r"""[^\s"',;]*""")


@dataclass(frozen=True, slots=True)
class _LongLine:
    head: bytes
    tail: bytes

    def __len__(self) -> int:
        return 2 * (_LINE_END - _MARGIN)


def read_log(chunks: Iterable[bytes], redactor: Redactor, *, limit: int = 1_000_000) -> str:
    """The end of a log, cleaned and redacted: at most `limit` bytes, after a mark if its start is missing."""
    kept: deque[bytes | _LongLine] = deque()
    size, dropped = 0, False
    for block in _blocks(_as_utf8(iter(chunks))):
        kept.append(block)
        size += len(block)
        while size - len(kept[0]) >= max(limit, 0) + _MARGIN:
            size -= len(kept.popleft())
            dropped = True
    text = redactor.clean("".join(_text(block, redactor) for block in kept))
    data = text.encode()
    if len(data) <= limit:
        return START_CUT + text if dropped else text
    start = len(data) - limit
    line_start = data.find(b"\n", start - 1, -1) + 1
    return START_CUT + data[line_start or start :].decode(errors="ignore")


def _as_utf8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """A log that was saved by PowerShell is UTF-16, and says so in its first two bytes."""
    first = b""
    while len(first) < 2 and (chunk := next(chunks, None)) is not None:
        first += chunk
    whole = chain([first], chunks)
    if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return (text.encode() for text in codecs.iterdecode(whole, "utf-16", "replace"))
    return whole


def _blocks(chunks: Iterable[bytes]) -> Iterator[bytes | _LongLine]:
    """Runs of whole lines, and the two ends of each line that is too long."""
    line, shortened = bytearray(), False
    for piece in (chunk[at : at + _LINE_END] for chunk in chunks for at in range(0, len(chunk), _LINE_END)):
        first, last = piece.find(b"\n") + 1, piece.rfind(b"\n") + 1
        line += piece[:first] if first else piece
        if len(line) > 2 * _LINE_END:
            del line[_LINE_END:-_LINE_END]
            shortened = True
        if first:
            yield _block(line, shortened)
            if last > first:
                yield piece[first:last]
            line, shortened = bytearray(piece[last:]), False
    if line:
        yield _block(line, shortened)


def _block(line: bytearray, shortened: bool) -> bytes | _LongLine:
    return _LongLine(bytes(line[:_LINE_END]), bytes(line[_LINE_END:])) if shortened else bytes(line)


def _text(block: bytes | _LongLine, redactor: Redactor) -> str:
    if isinstance(block, bytes):
        return block.decode(errors="replace")
    head, tail = block.head.decode(errors="replace"), block.tail.decode(errors="replace")
    if "\r" in tail.strip():
        # A progress bar: its last state overwrites all that was cut.
        return tail.lstrip().partition("\r")[2]
    newline = "\n" if tail.endswith("\n") else ""
    head, tail = redactor.clean(head), redactor.clean(tail.removesuffix("\n"))
    # The word that the cut went through may be the rest of a secret of any length, so it goes too.
    word = _UNBROKEN.match(tail, _MARGIN)
    head = head[: _LINE_END - _MARGIN]
    return head + _LINE_CUT + (tail[word.end() :].lstrip() if word else "") + newline

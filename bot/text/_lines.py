"""Splits a log into lines with their severity, message and signs, leaving out most of a long one unread."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice, pairwise

from bot.text._patterns import compiled, deferred
from bot.text._signs import Sign, evidence, signs_of
from bot.text.logs import START_CUT

GAP = "… "


class Level(Enum):
    NONE = auto()
    INFO = auto()
    WARNING = auto()
    ERROR = auto()


@dataclass(slots=True)
class Line:
    """A line that says something: blank lines and rules only show in the `parted` of the next one."""

    text: str
    message: str
    """The text without its leading time, tags and severity."""
    indent: int
    level: Level
    signs: frozenset[Sign]
    tagged: bool
    """Starts a record of a logger, as opposed to being raw output or the rest of a record."""
    parted: bool
    follows: bool
    """Nothing that says something is missing between the previous line and this one."""
    shape: tuple[str, frozenset[Sign]]
    """Equal for lines that differ only in their numbers."""
    routine: bool = False
    """One of many alike that report no trouble: progress, a listing, a table."""


# Python's own patterns only read this much of a line; RE2 reads the rest.
_HEAD = 400
_NO_DIGITS = str.maketrans("", "", "0123456789")
_LEVELS = {
    **dict.fromkeys(("trace", "debug", "dbg", "dbug", "verbose", "info", "inf", "information", "notice"), Level.INFO),
    **dict.fromkeys(("note", "log", "i", "d", "10", "20", "30", "100", "200", "250"), Level.INFO),
    **dict.fromkeys(("warn", "warning", "wrn", "deprecated", "w", "40", "300"), Level.WARNING),
    **dict.fromkeys(
        ("error", "err", "erro", "fail", "fatal", "fata", "ftl", "crit", "critical", "severe"), Level.ERROR
    ),
    **dict.fromkeys(
        ("panic", "dpanic", "emerg", "emergency", "alert", "e", "f", "50", "60", "400", "500"), Level.ERROR
    ),
}
_NAMES = "|".join(sorted((name for name in _LEVELS if len(name) > 2 and name.isalpha()), key=len, reverse=True))
_TIME = (
    r"(?:(?:\d{4}[-/]\d\d[-/]\d\d|\d\d-\w{3}-\d{4}|[A-Z][a-z]{2} [ \d]\d)[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?"
    r"(?:Z| ?[+-]\d\d:?\d\d| UTC)?"
)
_PREFIX = deferred(
    rf"(?:{_TIME}:?\s|[IWEF]\d{{4}} [\d:.]+ +\d+ \S+\] |>? *\[[^\[\]]{{1,60}}\]:?(?: |$|(?=\[))|(?:│|╷|╵)(?: |$)"
    rf"|[\w.-]+ +\| (?!.*\|)"
    rf"|npm (?:ERR!|error|WARN|warn)(?: |$)|remote: | *(?:{_NAMES.upper()})(?:\[\w+\])?(?:\s+|$)(?![\d:]))++"
)
_LEVEL_FIELD = deferred(
    r"""(?:^|[\s{,"])(?:log\.)?(?:level(?:_?name)?|lvl|severity|@l(?:evel)?|loglevel|(?<=")s)"?[=:] ?"?(\w+)""", re.I
)
_LEVEL_WORD = deferred(
    rf"^([IWEF])\d{{4}} |(?<![\w/=-])({_NAMES.upper()})(?![\w/=.-])"
    rf"|(?i:[\[(<] ?({_NAMES}) ?[\])>]|^\W*(?:[\w./-]+(?::\d+)*:? ?)??\b({_NAMES})(?: \(\w+ \d+\))?:"
    rf"|^(?:npm|yarn|pnpm) ({_NAMES})\b"
    rf"|\t({_NAMES})\t|^(warning|error) )"
)
_FATAL_PREFIX = deferred(r"^F\d{4} |FATA|CRIT|PANIC|emerg")
_MESSAGE_START = deferred(r"""\b(?:msg|message|event)"?[=:] ?"?([^\s"]+)""")
_FIRST_WORD = deferred(r"\W*(?:[\w.-]+: +)?([^\s=_/]*)")
_SAYS_SOMETHING = deferred(r"[^\W_]")
_CUT_MARK = START_CUT.rstrip()

# A longer log is read at its end, and around the lines that a quick scan finds suspicious.
_READ_WHOLE = 600
_TAIL = 250
_BEFORE, _AFTER = 4, 8
_QUICK_SCANS = (
    r"(?m)(?:[a-z](?:Error|Exception)\b|ERROR|FATAL|FAIL|ERR\b|(?i:\b(?:error|fatal|panic|caused by)[\]:!])|Killed|✗|✖"
    r"""|(?i:level)"?[=:] ?"?(?i:error|fatal|crit)|"level": ?[56]0).*""",
    r"(?i)\b(?:cannot|can't|could not|unable|denied|refus|invalid|no such|no space|not found|does not"
    r"|failed(?m:$|:| [^0\n])|missing"
    r"|unknown|unexpected|unbound|timed out|exceed|must |out of memory|segmentation|exit(?:ed)? |abort|giving up).*",
)
_FIRST_HITS, _LAST_HITS, _MAX_HITS = 8, 22, 2_000
_LAST_DISTINCT = 20


def read(log: str) -> list[Line]:
    """The lines worth judging, in order."""
    texts = log.split("\n")
    lines: list[Line] = []
    previous, parted, follows = -1, False, True
    for number in _worth_reading(log, texts):
        text = texts[number].rstrip()
        follows &= number == previous + 1
        previous = number
        if text == _CUT_MARK:
            follows = False
        elif line := _parse(text, parted=parted, follows=follows):
            lines.append(line)
            parted, follows = False, True
        else:
            parted = True
    _mark_routine(lines)
    _mark_quoted_source(lines)
    return lines


def _mark_routine(lines: list[Line]) -> None:
    shapes = Counter(line.shape for line in lines)
    openings = [_opening(line) for line in lines]
    opened = Counter(openings)
    endings = [line.message[-_HEAD:].rpartition(" ")[2] for line in lines]
    for at, line in enumerate(lines):
        doubt = evidence(line.signs)
        around = endings[max(at - 3, 0) : at] + endings[at + 1 : at + 4]
        alike = opened[openings[at]] >= 5 or around.count(endings[at]) >= 3
        line.routine = (shapes[line.shape] >= 3 and doubt < 2.5) or (alike and doubt <= 1.5 * (Sign.STEP in line.signs))
        # A row that ends otherwise than the rows on both its sides: the one check that did not say "ok".
        if 0 < at < len(lines) - 1 and endings[at - 1] == endings[at + 1] != endings[at]:
            row = around.count(endings[at - 1]) >= 4 and shapes[line.shape] < 3
            if row and Sign.TOLERATED not in line.signs:
                line.routine, line.signs = False, line.signs | {Sign.ODD}


def _opening(line: Line) -> str:
    """The first word of what the line says, past a program's name or a record's other fields."""
    word = _MESSAGE_START().search(line.shape[0]) or _FIRST_WORD().match(line.shape[0])
    return word[1] if word else ""


def _mark_quoted_source(lines: list[Line]) -> None:
    """Python quotes the source under each frame, and source is full of failure words."""
    for frame, line in pairwise(lines):
        if Sign.FRAME in frame.signs and 'File "' in frame.message and _depth(line) > _depth(frame):
            line.signs |= {Sign.LISTING}


def _depth(line: Line) -> int:
    return len(line.text) - len(line.text.lstrip(" |"))


def _parse(text: str, *, parted: bool, follows: bool) -> Line | None:
    if text.startswith(GAP):
        text, follows = text.removeprefix(GAP), False
    head = text[:_HEAD]
    prefix = _PREFIX().match(head)
    rest = text[prefix.end() :] if prefix else text
    if not _SAYS_SOMETHING().search(rest) and not (prefix and "[" in head and rest == "" and len(head.strip()) > 24):
        return None
    rest = rest if rest.strip() else text
    level = _level(text)
    signs = signs_of(rest)
    if level is Level.ERROR:
        signs |= {Sign.LABEL, Sign.FATAL} if prefix and _FATAL_PREFIX().search(head, 0, 60) else {Sign.LABEL}
    message = rest.lstrip()
    tagged = bool(prefix) or (level is not Level.NONE and head.startswith(("{", "time=", "ts=", "level=")))
    shape = message[:_HEAD].translate(_NO_DIGITS), signs
    return Line(text, message, len(rest) - len(message), level, signs, tagged, parted, follows, shape)


def _level(text: str) -> Level:
    structured = text.startswith("{") or "level=" in text or "lvl=" in text
    if structured and (field := _LEVEL_FIELD().search(text[:_HEAD]) or _LEVEL_FIELD().search(text[-_HEAD:])):
        return _LEVELS.get(field[1].lower(), Level.NONE)
    word = _LEVEL_WORD().search(text, 0, 80)
    return _LEVELS[word[word.lastindex or 0].lower()] if word else Level.NONE


def _worth_reading(log: str, texts: list[str]) -> list[int]:
    if len(texts) <= _READ_WHOLE:
        return list(range(len(texts)))
    end = log.rstrip().count("\n") + 1
    numbers = set(range(max(0, end - _TAIL), end))
    for hit in _suspicious(log):
        numbers.update(range(max(0, hit - _BEFORE), min(end, hit + _AFTER + 1)))
    return sorted(numbers)


def _suspicious(log: str) -> Iterator[int]:
    """The last few lines, and the first and last that look suspicious; those that differ in numbers count once."""
    data = log.encode(errors="replace")
    shapes = data.translate(None, b"0123456789").split(b"\n")
    numbers = sorted(dict(zip(shapes, range(len(shapes)), strict=True)).values())
    yield from numbers[-_LAST_DISTINCT:]
    texts = data.split(b"\n")
    distinct = b"\n".join([texts[number] for number in numbers])
    for scan in _QUICK_SCANS:
        hits = [numbers[row] for row in islice(_matching_rows(scan, distinct), _MAX_HITS)]
        yield from hits[:_FIRST_HITS] + hits[-_LAST_HITS:]


def _matching_rows(pattern: str, data: bytes) -> Iterator[int]:
    row = position = 0
    for match in compiled(pattern).finditer(data):
        row += data.count(b"\n", position, match.start())
        position = match.start()
        yield row

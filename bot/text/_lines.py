"""Splits a log into lines with their severity, message and signs, leaving out most of a long one unread."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from bot.text._patterns import compiled
from bot.text._signs import Sign, signs_of

GAP = "… "


class Level(Enum):
    NONE = auto()
    INFO = auto()
    WARNING = auto()
    ERROR = auto()


@dataclass(frozen=True, slots=True)
class Line:
    """A line that says something: blank lines and rules only show in the `parted` of the next one."""

    number: int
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

    @property
    def shape(self) -> tuple[str, frozenset[Sign]]:
        """Equal for lines that differ only in their numbers."""
        return self.message[:_HEAD].translate(_NO_DIGITS), self.signs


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
_PREFIX = re.compile(
    rf"(?:{_TIME}:?\s|[IWEF]\d{{4}} [\d:.]+ +\d+ \S+\] |>? *\[[^\[\]]{{1,60}}\]:?(?: |$|(?=\[))|(?:│|╷|╵)(?: |$)|[\w.-]+ +\| (?!.*\|)"
    rf"|npm (?:ERR!|error|WARN|warn|notice)(?: |$)|remote: | *(?:{_NAMES.upper()})(?:\[\w+\])?(?:\s+|$)(?![\d:]))++"
)
_LEVEL_FIELD = re.compile(
    r"""(?:^|[\s{,"])(?:log\.)?(?:level(?:_?name)?|lvl|severity|@l(?:evel)?|loglevel|(?<=")s)"?[=:] ?"?(\w+)""", re.I
)
_LEVEL_WORD = re.compile(
    rf"^([IWEF])\d{{4}} |(?<![\w/=-])({_NAMES.upper()})(?![\w/=.-])"
    rf"|(?i:[\[(<] ?({_NAMES}) ?[\])>]|^\W*(?:[\w./-]+(?::\d+)*:? ?)??\b({_NAMES})(?: \(\w+ \d+\))?:|^(?:npm|yarn|pnpm) ({_NAMES})\b"
    rf"|\t({_NAMES})\t|^\W*(warning|error) )"
)
_SAYS_SOMETHING = re.compile(r"[^\W_]")
_CUT_MARK = "[… earlier output cut …]"

# A longer log is read at its end, and around the lines that a quick scan finds suspicious.
_READ_WHOLE = 600
_TAIL = 250
_BEFORE, _AFTER = 4, 8
_QUICK_SCANS = (
    r"(?m)(?:[a-z](?:Error|Exception)\b|ERROR|FATAL|FAIL|ERR\b|(?i:\b(?:error|fatal|panic|caused by)[\]:!])|Killed|✗|✖"
    r"""|(?i:level)"?[=:] ?"?(?i:error|fatal|crit)|"level": ?[56]0).*""",
    r"(?i)\b(?:cannot|can't|could not|unable|denied|refus|invalid|no such|no space|not found|does not|failed[ :][^0]|missing"
    r"|unknown|unexpected|unbound|timed out|exceed|must |out of memory|segmentation|exit(?:ed)? |aborting|giving up).*",
)
_FIRST_HITS, _LAST_HITS, _MAX_HITS = 8, 22, 2_000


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
        elif line := _parse(number, text, parted=parted, follows=follows):
            lines.append(line)
            parted, follows = False, True
        else:
            parted = True
    return lines


def _parse(number: int, text: str, *, parted: bool, follows: bool) -> Line | None:
    if text.startswith(GAP):
        text, follows = text.removeprefix(GAP), False
    head = text[:_HEAD]
    prefix = _PREFIX.match(head)
    rest = text[prefix.end() :] if prefix else text
    if not _SAYS_SOMETHING.search(rest) and not (prefix and "[" in head and rest == "" and len(head.strip()) > 24):
        return None
    rest = rest if rest.strip() else text
    level = _level(text)
    signs = signs_of(rest) | ({Sign.LABEL} if level is Level.ERROR else set())
    message = rest.lstrip()
    tagged = bool(prefix) or (level is not Level.NONE and head.startswith(("{", "time=", "ts=", "level=")))
    return Line(number, text, message, len(rest) - len(message), level, signs, tagged, parted, follows)


def _level(text: str) -> Level:
    structured = text.startswith("{") or "level=" in text or "lvl=" in text
    if structured and (field := _LEVEL_FIELD.search(text[:_HEAD]) or _LEVEL_FIELD.search(text[-_HEAD:])):
        return _LEVELS.get(field[1].lower(), Level.NONE)
    word = _LEVEL_WORD.search(text, 0, 80)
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
    """The first and the last few suspicious lines, counting lines that differ only in their numbers once."""
    shapes = log.encode(errors="replace").translate(None, b"012346789").split(b"\n")
    last_seen = dict(zip(shapes, range(len(shapes)), strict=True))
    distinct = b"\n".join(last_seen)
    for scan in _QUICK_SCANS:
        hits = sorted({last_seen[shape] for shape in _scan(scan, distinct)})
        yield from hits[:_FIRST_HITS] + hits[-_LAST_HITS:]


def _scan(pattern: str, data: bytes) -> Iterator[bytes]:
    for _, match in zip(range(_MAX_HITS), compiled(pattern).finditer(data), strict=False):
        yield data[data.rfind(b"\n", 0, match.start()) + 1 : match.end()]

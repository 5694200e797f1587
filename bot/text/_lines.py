"""Splits a log into lines, each with its severity, message and keywords."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from bot.text._keywords import SPECIFIC, Keyword, is_bare_verdict, keywords_in
from bot.text._patterns import deferred
from bot.text._records import gist
from bot.text._sampling import worth_reading
from bot.text._templates import Fold, Template, Templates
from bot.text._wrapping import unwrapped
from bot.text.logs import START_CUT

GAP = "… "


class Level(Enum):
    NONE = auto()
    DEBUG = auto()
    INFO = auto()
    WARNING = auto()
    ERROR = auto()


class Role(Enum):
    """What a line is, as opposed to what it says."""

    MESSAGE = auto()
    NOISE = auto()
    """A stack frame, quoted source or help text."""
    COMMAND = auto()
    """A command that a shell echoed."""
    CHANGE = auto()
    """A line that a diff adds or removes."""


@dataclass(slots=True, eq=False)
class Line:
    """A line that holds a letter or a digit. Blank lines and rules only show in `after_blank` of the next one."""

    text: str
    message: str
    """The text without its leading time, tags and severity. For a JSON or logfmt record, what the record says."""
    indent: int
    level: Level
    keywords: frozenset[Keyword]
    tagged: bool
    """The line starts a record of a logger. Raw output and the further lines of a record are not tagged."""
    after_blank: bool = False
    skipped: int = 0
    """How many unread lines lie between the previous line and this one."""
    source: str = ""
    """The line as the log has it. Of a wrapped line, its first part."""
    shape: bytes = b""
    template: Template = 0
    repeats: int = 1
    """How many lines of the whole log differ from this one in their numbers at most."""
    variants: int = 1
    """How many shapes in the whole log differ from this one in their names at most."""
    fold: Fold = 0
    """Equal for the lines that an excerpt shows as one."""
    folded: int = 1
    """How many lines of the whole log have this `fold`."""
    role: Role = Role.MESSAGE

    def has(self, *keywords: Keyword) -> bool:
        return not self.keywords.isdisjoint(keywords)

    @property
    def is_labelled(self) -> bool:
        return self.has(Keyword.LABEL, Keyword.EXCEPTION)

    @property
    def is_minor(self) -> bool:
        return self.level is Level.WARNING or self.level is Level.DEBUG

    @property
    def is_verdict(self) -> bool:
        """Whether the line says that the run failed, and not why."""
        return is_bare_verdict(self.keywords) and self.level is not Level.WARNING and self.role is Role.MESSAGE

    @property
    def is_heading(self) -> bool:
        """Whether the line announces a message instead of giving one."""
        if self.role is not Role.MESSAGE:
            return False
        if self.message.endswith((":", "{", "[", ": |", ": |-")):
            return not (self.has(*SPECIFIC) and ". " in self.message)
        if not self.is_labelled or (self.has(Keyword.EXCEPTION) and ": " in self.message):
            return False
        return self.message.count(" ") < 4 and not self.has(*SPECIFIC - {Keyword.CODE})


# Python's own patterns only read this much of a line; RE2 reads the rest.
_HEAD = 400
_LEVELS = {
    name: level
    for level, names in {
        Level.DEBUG: "trace debug dbg dbug verbose d 10 20 100",
        Level.INFO: "info inf information notice note log i 30 200 250",
        Level.WARNING: "warn warning wrn deprecated w 40 300",
        Level.ERROR: "error err erro fail fatal fata ftl crit critical severe panic dpanic emerg emergency alert"
        " e f 50 60 400 500",
    }.items()
    for name in names.split()
}
_NAMES = "|".join(sorted((name for name in _LEVELS if len(name) > 2 and name.isalpha()), key=len, reverse=True))
_TIME = (
    r"(?:(?:\d{4}[-/]\d\d[-/]\d\d|\d\d-\w{3}-\d{4}|[A-Z][a-z]{2} [ \d]\d)[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?"
    r"(?:Z| ?[+-]\d\d:?\d\d| UTC)?|\d\d?:\d\d[AP]M"
)
_PREFIX = deferred(
    rf"(?:(?:{_TIME}):?(?:\s|$)|[IWEF]\d{{4}} [\d:.]+ +\d+ \S+\] "
    rf"|>? *\[(?![45]\d\d\]|[ X]\])[^\[\]]{{1,60}}\]:?(?: |$|(?=\[))"
    rf"|[a-z][\w.-]* +\| (?!.*\|)"
    rf"|npm (?:ERR!|error|WARN|warn)(?: |$)|remote: | *(?:{_NAMES.upper()})(?:\[\w+\])?(?:\s+|$)(?![\d:]))++"
)
_LEVEL_FIELD = deferred(
    r"""(?:^|[\s{,"])(?:log\.)?(?:level(?:_?name)?|lvl|severity|@l(?:evel)?|loglevel|(?<=")s)"?[=:] ?"?(\w+)""", re.I
)
_LEVEL_WORD = deferred(
    rf"^([IWEF])(?:\d{{4}} |: )|(?<![\w/=-])({_NAMES.upper()})(?![\w/=.-])"
    rf"|(?i:[\[(<] ?({_NAMES}) *[\])>]|^\W*(?:[\w./-]+(?::\d+|\([\d,]+\))*:? ?)??\b({_NAMES})(?: \(\w+ \d+\)| \w+\d)?:"
    rf"|^(?:npm|yarn|pnpm) ({_NAMES})\b"
    rf"|(?:\t|  )({_NAMES})(?:\t|  )|^(warning|error|info) )|[a-z](Warning): "
)
_FATAL_PREFIX = deferred(r"^F\d{4} |FATA|CRIT|PANIC|emerg")
_FATAL_FIELD = deferred(r"fatal|crit|d?panic|60", re.I)
_SAYS_SOMETHING = deferred(r"[^\W_]")
_PARTS_OF_A_MESSAGE = ("|", "{", "}", "[", "]", "├", "^", "~")
_CUT_MARK = START_CUT.rstrip()


def read(log: str) -> list[Line]:
    """The lines that are worth ranking, in order."""
    log = log.rstrip("\n")
    texts, templates = log.split("\n"), Templates(log)
    lines: list[Line] = []
    end, after_blank, skipped = 0, False, 0
    for numbers, text in unwrapped(texts, worth_reading(texts, templates)):
        skipped += numbers.start - end + (text.startswith(GAP) or text == _CUT_MARK)
        end = numbers.stop
        if text != _CUT_MARK and (line := _parse(text.removeprefix(GAP))):
            line.after_blank, line.skipped, line.source = after_blank, skipped, texts[numbers.start]
            line.shape, line.template = templates.shapes[numbers.start], templates.of(numbers.start)
            line.repeats, line.variants = templates.repeats[line.shape], templates.variants[line.template]
            line.fold, line.folded = templates.fold(numbers.start)
            lines.append(line)
            after_blank, skipped = False, 0
        elif not text.lstrip().startswith(_PARTS_OF_A_MESSAGE):
            after_blank = True
    return lines


def _parse(text: str) -> Line | None:
    head = text[:_HEAD]
    prefix = _PREFIX().match(head)
    rest = text[prefix.end() :] if prefix else text
    if not _SAYS_SOMETHING().search(rest) and not (prefix and "[" in head and rest == "" and len(head.strip()) > 34):
        return None
    rest = rest if rest.strip() else text
    said = rest.lstrip()
    message = gist(said)
    name = _level_name(text)
    level = _LEVELS.get(name.lower(), Level.NONE)
    keywords = keywords_in(rest)
    if message is not said:
        keywords = keywords_in(message) | keywords & {Keyword.LABEL}
    if level is Level.ERROR:
        fatal = _FATAL_PREFIX().search(head, 0, 60) if prefix else "level" in head and _FATAL_FIELD().match(name)
        keywords |= {Keyword.LABEL, Keyword.FATAL} if fatal else {Keyword.LABEL}
    tagged = bool(prefix) or (level is not Level.NONE and head.startswith(("{", "time", "ts=", "level=")))
    # The test protocol TAP indents its diagnostics behind a `#`.
    indent = len(rest) - len(rest.lstrip("# ")) if rest.startswith("# ") else len(rest) - len(said)
    return Line(text, message, indent, level, keywords, tagged)


def _level_name(text: str) -> str:
    structured = text.startswith("{") or "level=" in text or "lvl=" in text
    if structured and (found := _LEVEL_FIELD().search(text[:_HEAD]) or _LEVEL_FIELD().search(text[-_HEAD:])):
        return found[1]
    word = _LEVEL_WORD().search(text, 0, 120)
    return word[word.lastindex or 0] if word else ""

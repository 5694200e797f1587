"""Secrets that a command takes by position or from its standard input, as a shell's trace prints them."""

import re
from collections.abc import Iterator
from itertools import pairwise

from bot.text import _pairs
from bot.text._patterns import Span, compiled, deferred

# The counts are bounded so that a line full of program names is still read only once.
_FLAGS = r"(?: +-[^\s|;&]+(?: +[^\s|;&-][^\s|;&]*)?){0,6}?"
_WORD = r"""(?:'[^'\n]*'|"(?:[^"\\\n]|\\.)*"|\\.|[^\s|;'"\\])+"""
_REST = rf"((?: +{_WORD}){{1,10}})"

# Each command, and how many of its positional arguments come before the secret.
_POSITIONS = {
    rf"\bmc(?:li)?{_FLAGS} +(?:alias +set|config +host +add)": 3,
    rf"\bmc(?:li)?{_FLAGS} +admin +user +add": 2,
    r"\bhtpasswd +-(?:[a-zA-Z]*b[a-zA-Z]*n|[a-zA-Z]*n[a-zA-Z]*b)[a-zA-Z]*": 1,
    r"\b(?:htpasswd|mosquitto_passwd)(?: +-[a-zA-Z]+){0,3} +-[a-mo-zA-Z]*b[a-mo-zA-Z]*": 2,
    rf"\b(?:mysqladmin|mariadb-admin){_FLAGS} +password": 0,
    r"\b(?:vault|bao) +(?:login|operator +unseal)": 0,
    r" (?:add|create|authenticate)[_-]user": 1,
    r"\bconfig(?: +-\S+){0,3} +http-basic\.\S+": 1,
}
# These take a secret last, with or without a user's name before it.
_ENDS_IN_SECRET = (
    r"(?: [a-z-]*(?:set|change|reset|update|user)[a-z-]*[:_-]pass(?:word|wd)"
    rf"|\b(?:redis|valkey)-cli{_FLAGS} +(?i:auth))"
)
_SETTING = (
    r"(?i:(?:\b(?:config\w*|settings?|secrets?|options?|kv|env|state|\w+ctl)(?::\w+)?[ :]+(?:set|put|update)"
    r"|[a-z] config(?: +set)?)\b)"
)
POSITIONAL = tuple(f"{command}{_REST}" for command in (*_POSITIONS, _ENDS_IN_SECRET, _SETTING))
READS_STDIN = (
    r"--(?:password|passwd|token|secret)-stdin|--with-token|\bchpasswd\b|\bpasswd --stdin|--passphrase-fd[ =]0"
)

_WORDS = deferred(_WORD.encode())
_TRACE = deferred(rb"(?:^|\s)(?:\++|\$) \S")
_PRINTED = (
    r"""\b(?:echo(?: +-[neE]+)?|printf(?: +(?:--|'%[sb](?:\\n)?'|"%[sb](?:\\n)?"|%[sb](?:\\+n)?))?) +"""
    rf"({_WORD}(?: +{_WORD}){{0,8}})"
)
_HERE_STRING = rf"<<< *({_WORD})"
_FLAGS_WITH_VALUE = (b"--api", b"--path", b"--profile", b"--node", b"--stack", b"--scope", b"--file", b"-C")
_NEAR, _LINES_AROUND = 200, 3


def find_positional(pattern: str, data: bytes) -> Iterator[Span]:
    """The secrets in the commands that match one of the `POSITIONAL` patterns."""
    command = pattern.removesuffix(_REST)
    for match in compiled(pattern).finditer(data):
        words = [word.span() for word in _WORDS().finditer(data, *match.span(1))]
        traced = bool(_TRACE().search(data[max(0, match.start() - _NEAR) : match.start() + 1].rpartition(b"\n")[2]))
        places = _positional(data, words)
        if command == _SETTING:
            secrets = _setting_values(data, words, places)
        elif command == _ENDS_IN_SECRET:
            secrets = places[1:2] or places[:1]
        else:
            secrets = places[_POSITIONS[command] :][:1]
        for secret in secrets:
            # Outside a trace, the same words may be a sentence, as in `vault login failed`.
            prose = any(_pairs.is_prose(data[start : start + _NEAR]) for start, _ in places if start <= secret[0])
            if (traced or not prose) and _is_value(data, secret):
                yield _pairs.inside_quotes(data, secret)


def _positional(data: bytes, words: list[Span]) -> list[Span]:
    flag_values = {value for (start, end), value in pairwise(words) if data[start:end] in _FLAGS_WITH_VALUE}
    return [span for span in words if not data.startswith(b"-", span[0]) and span not in flag_values]


def _setting_values(data: bytes, words: list[Span], places: list[Span]) -> list[Span]:
    """In `config set NAME VALUE`, the value if the name is telling. A group of settings may come before the name."""
    if any(data[start:end] == b"--secret" for start, end in words):
        return places[1:2]
    for at, (start, end) in enumerate(places[:3]):
        if _pairs.is_secret_name(data[start:end].strip(b"'\"")):
            given = [(start + 8, end) for start, end in words if data.startswith(b"--value=", start)]
            return given or places[at + 1 : at + 2]
    return []


def _is_value(data: bytes, span: Span) -> bool:
    value = data[span[0] : min(span[1], span[0] + _NEAR)]
    return not _pairs.is_placeholder(value) and not re.match(rb"[0-9]?>|&&|(?:role|username|path)=", value)


def find_piped(data: bytes) -> Iterator[Span]:
    """What is echoed into a command that reads a password.

    A shell traces the commands of a pipe on lines of their own, in either order. An `echo` whose text does not follow
    as output went into the pipe.
    """
    position = 0
    while reader := compiled(READS_STDIN).search(data, position):
        rows = _rows_around(data, reader.start())
        position = next(end for _, end in rows if end >= reader.end())
        for at, (start, end) in enumerate(rows):
            row = data[start:end]
            own = end == position
            if own or _TRACE().search(row, 0, _NEAR):
                later = [data[slice(*span)].rstrip() for span in rows[at + 1 :]]
                for left, right in _printed(row, own=own, later=later):
                    yield _pairs.inside_quotes(data, (start + left, start + right))


def _printed(row: bytes, *, own: bool, later: list[bytes]) -> Iterator[Span]:
    for pattern in (_PRINTED, _HERE_STRING) if own else (_PRINTED,):
        for match in compiled(pattern).finditer(row):
            text = match.group(1).strip(b"'\"")
            piped = pattern is _HERE_STRING or row[match.end() : match.end() + 9].lstrip().startswith(b"|")
            shown = any(line.endswith(text) and not _TRACE().search(line, 0, _NEAR) for line in later)
            if (piped or not (own or shown)) and not _pairs.is_placeholder(text[:_NEAR]):
                yield match.span(1)


def _rows_around(data: bytes, position: int) -> list[Span]:
    start = position + 1
    for _ in range(_LINES_AROUND + 1):
        start = data.rfind(b"\n", 0, max(start - 1, 0)) + 1
    rows: list[Span] = []
    while start <= len(data) and sum(begin > position for begin, _ in rows) <= _LINES_AROUND:
        end = data.find(b"\n", start)
        rows.append((start, len(data) if end < 0 else end))
        start = rows[-1][1] + 1
    return rows

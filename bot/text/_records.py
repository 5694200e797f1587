"""Reads what a JSON or logfmt record says, whichever field holds it."""

import json
import re
from collections.abc import Iterator
from itertools import islice

from bot.text._keywords import NOISE, SPECIFIC, Keyword, evidence, is_bare_verdict, keywords_in

_LONGEST, _MOST_FIELDS = 50_000, 200
_JSON_START = re.compile(r'\{ ?"')
_LOGFMT_START = re.compile(r"(?:time(?:stamp)?|ts|t|level|lvl|at)=")
_LOGFMT_PAIR = re.compile(r'(?<!\S)([\w.@-]++)=(?:"((?:[^"\\]|\\.)*+)"|(\S*+))')
_MESSAGE = re.compile(r"msg|message|event|@mt?", re.I)
_ERROR = re.compile(r"(?:.*[._])?(?:err|errors?|exc|exception|reason|cause|details?|std(?:err|out))|@x", re.I)
_STATUS = re.compile(r"(?:.*[._])?status(?:_?code)?", re.I)
# These fields hold what the program was asked to do, or repeat another field.
_IGNORED = re.compile(
    r"cmd|command|args|argv|invocation|sql|query|headers|user.?agent|.*_lines|date|.*time(?:stamp)?|repr|text|help|hint",
    re.I,
)
_WORDS = re.compile(r"[^\W\d_]{2,}\S* +\S+ +\S")


def gist(text: str) -> str:
    """The message of a record, then its errors and other sentences. Any other line is returned as it is."""
    lead, fields = _fields(text) if len(text) <= _LONGEST else ("", [])
    said, errors, others, status = [], [], [], ""
    for path, value in fields:
        if any(_IGNORED.fullmatch(key) for key in path):
            continue
        if _STATUS.fullmatch(path[-1]) and len(value) == 3 and value[0] in "45":
            status = f" (status {value})"
        elif len(path) == 1 and _MESSAGE.fullmatch(path[0]):
            said.append(_main_line(value))
        elif _ERROR.fullmatch(path[-1]) or _MESSAGE.fullmatch(path[-1]):
            errors.append(_main_line(value))
        elif _WORDS.search(value, 0, 200) or _is_code(value):
            others.append(_main_line(value))
    parts = _without_repeats([lead, *said, *errors, *others][:20])
    if not any((*said, *errors, *others)):
        return text
    parts = [
        part for part in parts if part != lead or not SPECIFIC.isdisjoint(keywords_in(lead)) or lead.count(" ") > 3
    ]
    telling = [part for part in parts if not is_bare_verdict(keywords_in(part))] or parts
    return ": ".join(part.rstrip(":") for part in telling) + status * (status[-4:-1] not in "".join(telling))


def _fields(text: str) -> tuple[str, list[tuple[tuple[str, ...], str]]]:
    """The text before the record, and each of its values with the keys that lead to it."""
    if _LOGFMT_START.match(text):
        pairs = _LOGFMT_PAIR.findall(text)
        return "", [((key,), quoted.replace('\\"', '"').replace("\\n", "\n") or bare) for key, quoted, bare in pairs]
    if text.endswith("}") and (start := _JSON_START.search(text, 0, 200)):
        try:
            record = json.loads(text[start.start() :])
            return text[: start.start()].rstrip(" =>:"), list(islice(_leaves(record, ()), _MOST_FIELDS))
        except (ValueError, RecursionError):
            pass
    return "", []


def _leaves(value: object, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, (*path, key))
    elif isinstance(value, list):
        for item in value[:5]:
            yield from _leaves(item, path)
    elif isinstance(value, str) or (type(value) is int and _STATUS.fullmatch(path[-1])):
        yield path, str(value)


def _is_code(value: str) -> bool:
    return len(value) <= 60 and not SPECIFIC.isdisjoint(keywords_in(value))


def _main_line(value: str) -> str:
    """A value of many lines is a stack trace or a program's output. Its strongest line stands for it, or its last."""
    if "\n" not in value:
        return value.strip()
    rows = value.split("\n")
    best, best_score = "", -1.0
    for above, row in list(zip(["", *rows], rows, strict=False))[-200:]:
        if row.lstrip().startswith(("at ", 'File "')) or above.lstrip().startswith('File "'):
            continue
        keywords = keywords_in(row)
        if any(map(str.isalnum, row)) and NOISE.isdisjoint(keywords):
            score = evidence(keywords) * (0.3 if is_bare_verdict(keywords) else 1) + 5 * (Keyword.CAUSED_BY in keywords)
            if score >= best_score:
                best, best_score = row.strip(), score
    return best


def _without_repeats(parts: list[str]) -> list[str]:
    distinct = [part for part in dict.fromkeys(parts) if part]
    return [part for part in distinct if not any(part in other and part != other for other in distinct)]

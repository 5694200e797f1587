"""Turns a setting's text into its value. Each parser raises ValueError with words that follow the setting's name."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from bot.model.durations import parse_duration

_MENTION = re.compile(r"(?:<@|<!subteam\^|@)?([UWS][A-Z0-9]{2,})(?:\|[^>]*)?>?")
_UNITS = {None: 1, "M": 10**6, "G": 10**9, "Mi": 2**20, "Gi": 2**30}


def positive_duration(text: str) -> float:
    if seconds := parse_duration(text):
        return seconds
    raise ValueError("it must be longer than zero")


def duration_or_off(text: str) -> float:
    return 0 if text.lower() in ("off", "never") else parse_duration(text)


def size(text: str) -> int:
    """Bytes, written as in a pod's resources."""
    if text.lower() == "off":
        return 0
    if not (found := re.fullmatch(r"([0-9]{1,18}(?:\.[0-9]{1,9})?) ?(?:([MG]i?)B?)?", text)):
        raise ValueError("write it as Kubernetes does, such as 512Mi or 1G")
    count = int(float(found[1]) * _UNITS[found[2]])
    if 0 < count < _UNITS["M"]:
        raise ValueError("a number without a unit means bytes; write it such as 512Mi")
    return count


def matching(pattern: str, advice: str) -> Callable[[str], str]:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(advice)
        return text

    return check


def list_of(parse: Callable[[str], str]) -> Callable[[str], tuple[str, ...]]:
    """A list has commas, spaces or newlines between its items, or is in JSON."""

    def read(text: str) -> tuple[str, ...]:
        words = re.split(r"[\s,;]+", text.strip().removeprefix("[").removesuffix("]"))
        if not (items := dict.fromkeys(filter(None, (word.strip("\"'“”‘’") for word in words)))):
            raise ValueError("the list is empty; leave it blank for the default")
        return tuple(map(parse, items))

    return read


def map_of(parse: Callable[[str], str]) -> Callable[[str], dict[str, str]]:
    """A map is written `web=S0123,data=U0456`, or as a JSON object."""

    def read(text: str) -> dict[str, str]:
        if text.lstrip().startswith("{"):
            return {str(name): parse(str(value)) for name, value in from_json(text).items()}
        pairs = [item.partition("=") for item in re.split(r"[,\n]", text) if item.strip()]
        if not all(name.strip() and value.strip() for name, _, value in pairs):
            raise ValueError("write it as name=value, with commas between the pairs")
        return {name.strip(): parse(value.strip()) for name, _, value in pairs}

    return read


def path(text: str) -> str:
    try:
        return str(Path(text).expanduser())
    except RuntimeError:
        raise ValueError("its ~ names no home folder") from None


def from_json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON ({error.msg} at character {error.pos + 1})") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def patterns(text: str) -> tuple[str, ...]:
    """A JSON list, or patterns with newlines or commas between them.

    A misread pattern leaves a secret unredacted, so a backslash always reaches the pattern: JSON and `.env`
    would turn the word boundary \\b into a backspace.
    """
    text = text.replace("\b", r"\b")
    if re.match(r'\[\s*["\]]', text):
        escaped = re.sub(r"\\(.)", lambda found: found[0] if found[1] in '"\\/u' else "\\" + found[0], text)
        try:
            return tuple(str(pattern) for pattern in from_json(escaped))
        except ValueError:
            if re.search(r'"\s*,?\s*\]$|"\s*,\s*"', text):  # Otherwise it opens with a class, such as ["'].
                raise
    return tuple(filter(None, (item.strip() for line in text.split("\n") for item in _between_commas(line))))


def _between_commas(line: str) -> Iterator[str]:
    """Splits at the commas that are not escaped, and not inside {2,4}, [a,b] or (a,b)."""
    start = depth = 0
    for token in re.finditer(r"\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*+\]|[(){},]", line):
        depth += (token[0] in "({") - (token[0] in ")}")
        if token[0] == "," and depth <= 0:
            yield line[start : token.start()]
            start = token.end()
    yield line[start:]


def channel(text: str) -> str:
    """An id as it is, and a name as `#name`."""
    text = unicodedata.normalize("NFC", text.strip())
    if link := re.fullmatch(r"(?:<#|https://[\w.-]+/archives/)([CG][A-Z0-9]{6,})(?:\|[^>]*)?[>/]?", text):
        return link[1]
    if re.fullmatch(r"[CG][A-Z0-9]{6,}", text):
        return text
    if not re.fullmatch(r"#?(?:[\w.-]|[^\x00-\x7f\s]){1,80}", text) or text.startswith(("xox", "xapp-")):
        raise ValueError("write a channel as #name, or as its id such as C0123ABCD")
    return "#" + text.removeprefix("#").lower()


def mention(text: str) -> str:
    if text.strip().removeprefix("@") == "here":
        return "here"
    if found := _MENTION.fullmatch(text.strip()):
        return found[1]
    raise ValueError("write the id of a Slack user (U…) or user group (S…), or `here`; Slack cannot mention by name")


def redis_url(text: str) -> str:
    """It may list several addresses, with commas between them."""
    schemes = ("redis", "rediss", "unix")
    if not (several := re.fullmatch(r"(\w+://(?:[^/?#]*@)?+)([^/?#,]*,[^/?#]*)(.*)", text)):
        return url(text, schemes)
    for address in several[2].split(","):
        url(several[1] + address + several[3], schemes)
    return text


def url(text: str, schemes: tuple[str, ...] = ("https", "http")) -> str:
    """The message leaves the value out, because a URL may hold a password."""
    try:
        parts = urlsplit(text)
        usable = parts.scheme in schemes and bool(parts.hostname or parts.scheme == "unix") and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not text.isprintable() or " " in text:
        raise ValueError(f"write a URL that starts with {' or '.join(f'{scheme}://' for scheme in schemes)}")
    return text

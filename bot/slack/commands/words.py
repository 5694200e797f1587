"""Splits a message into words. Slack delivers it with entities, auto-linked names and a phone's typography."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

_TYPOGRAPHY = str.maketrans("‘’“”„«»‐‑‒–−", "''" + '"' * 5 + "-" * 5) | {ord("—"): "--"}
_OPTION = re.compile(r"(?<!\S)--(\w+)=")
PERSON = re.compile(r"<@(\w+)(?:\|[^<>]*)?>")
_ANGLED = re.compile(r"<([^<>]*)>")
# A phone's keyboard often leaves out the space in "note:disk full" and "ack,looking".
_UNSPACED = re.compile(r"^(\s*[A-Za-z]+(?:[:,](?![\w+-]+:)|(?=:[\w+-]+:)))(?=[^\s/])")
_RELEASE = re.compile(
    r"(?:\S*/(?:commits?|tags?)/|[^\s:]*[a-z][\w.-]*:|#)?"
    r"(?P<release>v?\d+(?:\.\d+)+(?:[-+][\w.+-]+)?|(?=[a-f]*\d)[0-9a-f]{7,64})/?"
)
_LONGEST_LINK = 300
_PUNCTUATION = "\"'`*_~?!.,;:()[]{}<>…"


class Word(NamedTuple):
    typed: str  # empty for a person whom Slack names by id
    bare: str  # empty for punctuation and emoji
    person: str = ""  # that id

    @property
    def ends_clause(self) -> bool:
        return self.typed.endswith((",", ";", ":", ".", "!", "?")) or self.typed in ("-", "--")


def split(text: str) -> list[Word]:
    return list(_split(_UNSPACED.sub(r"\1 ", text)))


def bare(word: str) -> str:
    """In lower case, without quotes, pasted formatting, punctuation and an option's dashes. Emoji are no words."""
    if re.fullmatch(r"(?::[\w+-]+:)+", word):
        return ""
    word = word.strip(_PUNCTUATION).lstrip("-").lower()
    return word if word[:1].isalnum() or word[-1:].isalnum() else ""


def is_release(word: str) -> bool:
    return bool(word) and release_in(word) == word


def release_in(word: str) -> str:
    """The version or commit that a bare word looks like, also as the end of a link or an image. Else nothing."""
    found = _RELEASE.fullmatch(word) if len(word) < _LONGEST_LINK else None
    return found["release"] if found else ""


def _split(text: str) -> Iterator[Word]:
    for number, piece in enumerate(PERSON.split(text)):
        if number % 2:
            yield Word("", "@", piece)
        else:
            yield from (Word(typed, bare(typed)) for typed in _OPTION.sub(r"\1 ", _plain(piece)).split())


def _plain(text: str) -> str:
    # Entities come last, or a typed "<" would be taken for Slack's own.
    text = _ANGLED.sub(_unwrap, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    if text.isascii():
        return text
    text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    return "".join(char for char in text if unicodedata.category(char) != "Cf")


def _unwrap(match: re.Match[str]) -> str:
    target, _, label = match[1].partition("|")
    return " " if target.startswith(("@", "!")) else label or target

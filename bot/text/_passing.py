"""Compares a failed run with a run of the same hook that passed. No text of the passing run leaves this module.

Two lines match when they differ only in times, ids, numbers and names. A name is a word that only one of the two runs
uses, as a tenant's name is. Drain and similar miners match lines that share most of their words, which would also match
`500 /cart` with `200 /cart`: the very difference that is wanted here.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, groupby, pairwise

from bot.text._entries import Entry
from bot.text._keywords import evidence, keywords_in
from bot.text._lines import Line
from bot.text._signals import Measures, Signal
from bot.text._templates import without_numbers

_ID = re.compile(r"[0-9a-f]{7,}(?:-[0-9a-f]{4,12}){0,4}")
_PUNCTUATION = bytes(code for code in range(128) if not chr(code).isalpha())
_TO_SPACES = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))
_LINE_START = 1_000

_Words = tuple[bytes, ...]
_Key = tuple[bytes | None, ...]


class Comparison:
    """How surely the passing run has each entry of the failed run too, from 0 to 1."""

    def __init__(self, entries: Sequence[Entry], log: str, passing: str) -> None:
        self._entries = entries
        ours, theirs = _counted_words(log), _counted_words(passing)
        common = set(chain.from_iterable(ours)).intersection(chain.from_iterable(theirs))
        self._vocabulary = {word: word for word in common}
        self._ours, self._theirs = self._by_key(ours), self._by_key(theirs)
        keys = [self._key_of(entry.cause) for entry in entries]
        last = dict(zip(keys, entries, strict=True))
        self._matched = [
            bool(self._theirs[key] and self._theirs[self._key_of(entry.first)])
            for entry, key in zip(entries, keys, strict=True)
        ]
        self.shared = {
            entry: self._certainty(entry, key, passing, last=last[key] is entry)
            for entry, key, matched in zip(entries, keys, self._matched, strict=True)
            if matched
        }

    def measures(self) -> Measures:
        entries, matched = self._entries, self._matched
        for at, entry in enumerate(entries):
            yield at, Signal.IN_PASSING_RUN, self.shared.get(entry, 0)
        said = [at for at, entry in enumerate(entries) if matched[at] or (entry.is_remark and not entry.is_stop)]
        for above, at in pairwise(said):
            yield at, Signal.RUNS_PART, matched[above] and not matched[at]

    def harmless_lines(self) -> set[Line]:
        """The errors and warnings that the passing run lived through. Shared steps stay, as they give context."""
        shared = (entry for entry, certainty in self.shared.items() if certainty == 1)
        return {line for entry in shared if entry.is_failure or entry.first.is_minor for line in entry.lines}

    def _certainty(self, entry: Entry, key: _Key | None, passing: str, *, last: bool) -> float:
        if not entry.is_failure:
            # `disk is 96% full` has the words of `disk is 41% full`, and can be the cause all the same.
            return 0 if entry.is_remark and entry.cause.message not in passing else 1
        if last and self._ours[key] > self._theirs[key]:
            # A passing run may fail a few tries of what the failed run tried until it gave up.
            return 0 if self._ours[key] > 2 * self._theirs[key] else 0.5
        return 1

    def _by_key(self, lines: Counter[_Words]) -> Counter[_Key | None]:
        counts: Counter[_Key | None] = Counter()
        for words, count in lines.items():
            counts[self._key(words)] += count
        return counts

    def _key(self, words: _Words) -> _Key:
        key = tuple(map(self._vocabulary.get, words))
        # A name may have several parts in one run and a single one in the other.
        return tuple(word for word, _ in groupby(key)) if None in key else key

    def _key_of(self, line: Line) -> _Key | None:
        """None for a line that is mostly new words, or whose new words speak of a failure."""
        words = _split(without_numbers(_ID.sub("", line.source)))
        names = [word for word in words if word not in self._vocabulary]
        if 3 * len(names) > len(words) or (names and evidence(keywords_in(b" ".join(names).decode(errors="replace")))):
            return None
        return self._key(words)


def _counted_words(log: str) -> Counter[_Words]:
    counts: Counter[_Words] = Counter()
    for shape, count in Counter(without_numbers(_ID.sub("", log)).split(b"\n")).items():
        counts[_split(shape)] += count
    return counts


def _split(shape: bytes) -> _Words:
    return tuple(shape[:_LINE_START].translate(_TO_SPACES).split())

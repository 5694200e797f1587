"""Groups the lines of a log that one print statement wrote, such as `copied a.css` and `copied b.js`.

A line's shape is the line without its numbers. Its template is the shape without its names, and a name is a word that
is quoted, is a path, or occurs in few lines. Every line of a log passes through here, so the work is done on bytes.
"""

import re
from collections import Counter
from itertools import chain

Template = int
Fold = Template | bytes

# A failed HTTP status is the one number that changes what a line means, so it is spelled in letters and survives.
_STATUS = re.compile(rb"[45](?<![\w.,/#-].)[0-2]\d(?![\w.:%/-]| ?(?:ms|[kKMG]i?B|bytes|of)\b)")
_LETTERS = bytes.maketrans(b"0123456789", b"ABCDEFGHIJ")
_DIGITS = b"0123456789"
_NAME = re.compile(rb"""\W*["'`][^"':]*["'`]\W*$|[^/:]*/""")
_COMMON_WORD = 3
_SEVERAL, _MANY_SHAPES = 4, 8
_WORDS_READ = 40
_SAMPLE, _MOST_STATUSES = 3_000, 30_000


def without_numbers(text: str) -> bytes:
    """The text with its digits removed, except those of a failed HTTP status."""
    spelled = _STATUS.sub(lambda status: status[0].translate(_LETTERS), text.encode(errors="replace"), _MOST_STATUSES)
    return spelled.translate(None, _DIGITS)


class Templates:
    """The shape and template of every line of one log, by line number, and how often each occurs."""

    def __init__(self, log: str) -> None:
        self.shapes = without_numbers(log).split(b"\n")
        self.repeats = Counter(self.shapes)
        distinct = list(self.repeats)
        # A word that is common in the log is common in an even sample of it too.
        sample = distinct[:: 1 + len(distinct) // _SAMPLE]
        counts = Counter(chain.from_iterable(shape.split(None, _WORDS_READ)[:_WORDS_READ] for shape in sample))
        constant = _Constants({word: word for word, count in counts.items() if count >= _COMMON_WORD})
        for word in [word for word in constant if _NAME.match(word)]:
            del constant[word]
        numbers: dict[tuple[bytes | None, ...], Template] = {}
        self._of_shape: dict[bytes, Template] = {}
        self._loose: set[Template] = set()
        for place, shape in enumerate(distinct):
            words = tuple(map(constant.__getitem__, shape.split(None, _WORDS_READ)[:_WORDS_READ]))
            names = words.count(None)
            # Lines that are mostly rare words would be alike only in their length.
            template = self._of_shape[shape] = (
                numbers.setdefault(words, place) if 3 * names <= 2 * len(words) else place
            )
            if template == place and 3 * names > len(words):
                self._loose.add(place)
        self.variants = Counter(self._of_shape.values())
        """How many shapes each template has."""
        self._of_line = list(map(self._of_shape.__getitem__, self.shapes))
        self._sizes = Counter(self._of_line)

    def of(self, number: int) -> Template:
        return self._of_line[number]

    def fold(self, number: int) -> tuple[Fold, int]:
        """What the line has in common with those that it can stand for, and how many they are."""
        shape, template = self.shapes[number], self.of(number)
        if self.variants[template] >= _SEVERAL and template not in self._loose:
            return template, self._sizes[template]
        return shape, self.repeats[shape]

    def examples(self) -> list[int]:
        """The number of the last line of each shape, in order. One line stands for a template with many shapes."""
        common = {shape: each for shape, each in self._of_shape.items() if self.variants[each] >= _MANY_SHAPES}
        last = dict(zip(map(common.get, self.shapes, self.shapes), range(len(self.shapes)), strict=True))
        return sorted(last.values())


class _Constants(dict[bytes, bytes | None]):
    """Maps a common word to itself, a quoted word or a path to one placeholder, and any other word to None."""

    def __missing__(self, word: bytes) -> bytes | None:
        return None if word.isalpha() or not _NAME.match(word) else b"/"

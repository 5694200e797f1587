"""Groups the lines of a log that one print statement wrote, such as `copied a.css` and `copied b.js`.

A line's shape is the line without its numbers. Its template is the shape without its names, and a name is a word that
is quoted, is a path, or occurs in few lines. Every line of a log passes through here, so the work is done on bytes.
"""

import re
from collections import Counter
from itertools import chain

Template = tuple[bytes | None, ...]

# A failed HTTP status is the one number that changes what a line means, so it is spelled in letters and survives.
_STATUS = re.compile(rb"[45](?<![\w.,/#-].)[0-2]\d(?![\w.:%/-]| ?(?:ms|[kKMG]i?B|bytes|of)\b)")
_LETTERS = bytes.maketrans(b"0123456789", b"ABCDEFGHIJ")
_DIGITS = b"0123456789"
_NAME = re.compile(rb"""\W*["'`][^"':]*["'`]\W*$|[^/:]*/""")
_COMMON_WORD = 3
_SEVERAL, _MANY_SHAPES = 4, 8
_WORDS_READ = 40


def without_numbers(text: str) -> bytes:
    """The text with its digits removed, except those of a failed HTTP status."""
    return _STATUS.sub(lambda status: status[0].translate(_LETTERS), text.encode(errors="replace")).translate(
        None, _DIGITS
    )


class Templates:
    """The shape and template of every line of one log, by line number, and how often each occurs."""

    def __init__(self, log: str) -> None:
        self.shapes = without_numbers(log).split(b"\n")
        self.repeats = Counter(self.shapes)
        words = {shape: shape.split(None, _WORDS_READ)[:_WORDS_READ] for shape in self.repeats}
        counts = Counter(chain.from_iterable(words.values()))
        constant = {word: word for word, count in counts.items() if count >= _COMMON_WORD}
        constant |= dict.fromkeys(filter(_NAME.match, counts), b"/")
        self._of_shape: dict[bytes, Template] = {}
        for shape, parts in words.items():
            template = tuple(map(constant.get, parts))
            # Lines that are mostly rare words would be alike only in their length.
            self._of_shape[shape] = template if 3 * template.count(None) <= 2 * len(template) else (shape,)
        self.variants = Counter(self._of_shape.values())
        """How many shapes each template has."""
        self._sizes = Counter(map(self._of_shape.__getitem__, self.shapes))

    def of(self, number: int) -> Template:
        return self._of_shape[self.shapes[number]]

    def fold(self, number: int) -> tuple[Template, int]:
        """What the line has in common with those that it can stand for, and how many they are."""
        shape, template = self.shapes[number], self.of(number)
        return (
            (template, self._sizes[template])
            if self.variants[template] >= _SEVERAL and 3 * template.count(None) <= len(template)
            else ((shape,), self.repeats[shape])
        )

    def examples(self) -> list[int]:
        """The number of the last line of each shape, in order. One line stands for a template with many shapes."""
        common = {shape: each for shape, each in self._of_shape.items() if self.variants[each] >= _MANY_SHAPES}
        last = dict(zip(map(common.get, self.shapes, self.shapes), range(len(self.shapes)), strict=True))
        return sorted(last.values())

"""Picks the lines of a long log that are worth parsing. Every line competes, wherever it stands."""

import re
from collections.abc import Mapping, Sequence
from heapq import nlargest
from itertools import compress

from bot.text._keywords import NOISE, Keyword, evidence, keywords_in
from bot.text._templates import Templates

_READ_WHOLE = 600
_TAIL = 200
_CANDIDATES, _VERDICTS, _RARE = 40, 8, 12
_BEFORE, _AFTER = 3, 6
_LINE_START = 400
_MATCHED = 1_500
_FAILURE_STEM = re.compile(
    rb"err|fail|fatal|exce|panic|not|n't|no |unable|denied|refus|inval|miss|unk|unex|unb|time|must|kill|fault"
    rb"|exit|abort|memory|expect|\xe2\x9c|\xe2\x9d| [45]\d\d"
)


def worth_reading(texts: Sequence[str], templates: Templates) -> list[int]:
    """The numbers of the last lines, and of those around the strongest candidates, the verdicts and the odd lines."""
    if len(texts) <= _READ_WHOLE:
        return list(range(len(texts)))
    examples = templates.examples()
    alike: dict[frozenset[Keyword], list[int]] = {}
    for number in _worth_matching(texts, examples):
        alike.setdefault(keywords_in(texts[number][:_LINE_START]), []).append(number)
    verdicts = sorted(at for keywords, places in alike.items() if Keyword.VERDICT in keywords for at in places)
    candidates = _candidates(alike)
    numbers = set(range(len(texts) - _TAIL, len(texts)))
    for number in (*candidates, *_interruptions(examples, templates)[-_RARE:], *examples[-_RARE:]):
        numbers.update(range(number - _BEFORE, number + _AFTER + 1))
    for number in (*verdicts[: _VERDICTS // 2], *verdicts[-_VERDICTS:]):
        numbers.update(range(number - 3 * _AFTER, number + _BEFORE))
    return sorted(number for number in numbers if 0 <= number < len(texts))


def _worth_matching(texts: Sequence[str], examples: list[int]) -> list[int]:
    """Of very many different lines, those with a part of a failure word. Of a flood of those, the first and last."""
    if len(examples) <= _MATCHED:
        return examples
    data = "\n".join([texts[number][:_LINE_START] for number in examples]).encode(errors="replace").lower()
    found = list(compress(examples, map(_FAILURE_STEM.search, data.split(b"\n"))))
    return found if len(found) <= _MATCHED else found[: _MATCHED // 2] + found[-_MATCHED // 2 :]


def _candidates(alike: Mapping[frozenset[Keyword], list[int]]) -> list[int]:
    """Lines with the same keywords take turns, from both ends of the log, so that no flood hides a rare error."""
    strength = {
        number: evidence(keywords) - turn / 2 - 3 * (not keywords.isdisjoint((Keyword.PASSED, Keyword.NOTICE)))
        for keywords, numbers in alike.items()
        if evidence(keywords) >= 2.5 and NOISE.isdisjoint(keywords)
        for turn in reversed(range(min(len(numbers), _CANDIDATES // 2)))
        for number in (numbers[turn], numbers[-1 - turn])
    }
    return nlargest(_CANDIDATES, strength, key=strength.__getitem__)


def _interruptions(examples: Sequence[int], templates: Templates) -> list[int]:
    """The lines that stand alone between two lines of one template."""
    inner = (number for number in examples if 0 < number < len(templates.shapes) - 1)
    return [
        number
        for number in inner
        if templates.of(number - 1) == templates.of(number + 1)
        and templates.shapes[number - 1].strip()
        and templates.repeats[templates.shapes[number]] == 1
    ]

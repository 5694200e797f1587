"""One line of the table."""

import math
from collections.abc import Sequence
from typing import NamedTuple


class Result(NamedTuple):
    measure: str
    target: str
    figure: str
    holds: bool

    def __str__(self) -> str:
        return f"| {self.measure} | {self.target} | {self.figure} | {'holds' if self.holds else '**MISS**'} |"


def percentile(values: Sequence[float], percent: int) -> float:
    """By nearest rank, so it is one of the values."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]

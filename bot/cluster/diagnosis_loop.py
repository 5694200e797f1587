"""The loop that takes in changes and diagnoses them. The service and every terminal command share it."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, TypeVar

from bot.cluster.source import ClusterSource
from bot.model.evidence import FetchRequest
from bot.model.world import World

TICK = 0.5
"""The longest wait between two passes, in seconds."""


class _Result(Protocol):
    @property
    def wants(self) -> Sequence[FetchRequest]: ...
    @property
    def due(self) -> float | None: ...


R = TypeVar("R", bound=_Result)


def passes(
    source: ClusterSource, diagnose: Callable[[World, float], R], clock: Callable[[], float] = time.time
) -> Iterator[R | None]:
    """Diagnoses after every change, and fetches what each result asks for. Yields None until the source is listed."""
    while not source.ready:
        yield None
        source.pump(TICK)
    while True:
        result = diagnose(source.world, clock())
        source.want(result.wants)
        yield result
        source.pump(TICK if result.due is None else min(TICK, max(0.0, result.due - clock())))

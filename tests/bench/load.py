"""Keeps changes going at a steady rate, and says what rate it really reached."""

import itertools
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from typing import Self

from tests.bench.etcd import Etcd, Write
from tests.bench.sets import Set, interleave
from tests.lab.programs import LabError

RECONCILE_EVERY = 180
BUSY = 100  # changes a second

_SETS_AT_ONCE = 5
_FLAP_EVERY = 1.0

Stream = tuple[Iterator[Write], float]
"""Writes without end, and how many a second."""


def reconciling(sets: Sequence[Set]) -> list[Stream]:
    # Across sets first, since Argo CD's queue knows no order.
    tenants = [tenant for row in zip(*(each.tenants for each in sets), strict=True) for tenant in row]
    return [((tenant.reconcile(time.time()) for tenant in itertools.cycle(tenants)), len(tenants) / RECONCILE_EVERY)]


def busy(sets: Sequence[Set], rolling: Sequence[Set], flapping: Sequence[Set] = ()) -> list[Stream]:
    """All of `sets` are reconciled, and one release after another in `rolling` fills the rest of the rate."""
    streams = reconciling(sets) + [(each.flap(), 1 / _FLAP_EVERY) for each in flapping]
    lanes = [rolling[start::_SETS_AT_ONCE] for start in range(min(_SETS_AT_ONCE, len(rolling)))]
    releases = interleave(map(_releases, lanes), _SETS_AT_ONCE)
    return [*streams, (releases, BUSY - sum(rate for _, rate in streams))]


def _releases(sets: Sequence[Set]) -> Iterator[Write]:
    for each in itertools.cycle(sets):
        yield from each.roll_out()


class Load:
    """Each change is its own write, evenly spaced, so the bot gets no batches that a cluster would not give it."""

    def __init__(self, etcd: Etcd, streams: list[Stream]) -> None:
        self.rate = 0.0
        self._etcd, self._streams = etcd, streams
        self._stop = threading.Event()
        self._ended: Future[float] = Future()

    def __enter__(self) -> Self:
        threading.Thread(target=self._run, name="load", daemon=True).start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._stop.set()
        self.rate, wanted = self._ended.result(), sum(rate for _, rate in self._streams)
        if not failure and self.rate < 0.97 * wanted:
            raise LabError(
                f"The load reached only {self.rate:.1f} of {wanted:.1f} changes a second. Is the machine idle?"
            )

    def _run(self) -> None:
        try:
            began, count = time.monotonic(), 0
            due = [began] * len(self._streams)
            while not self._stop.wait(max(0.0, min(due) - time.monotonic())):
                turn = due.index(min(due))
                writes, rate = self._streams[turn]
                self._etcd.write([next(writes)])
                due[turn] += 1 / rate
                count += 1
            self._ended.set_result(count / (time.monotonic() - began))
        except Exception as error:
            self._ended.set_exception(error)

"""The one thread that owns the world: it takes in changes, judges them, and publishes the report."""

import time

from msgspec.structs import replace

from bot.cluster.fleet import Fleet
from bot.diagnosis.engine import Diagnoser
from bot.diagnosis.policy import Policy
from bot.model.report import Report
from bot.service.notifier import Notifier

_TICK = 0.5
# After each pass the loop rests, so that a busy fleet is judged in batches. The rest grows with the cost of the pass.
_LEAST_REST, _MOST_REST, _REST_PER_WORK = 0.1, 0.25, 15
_UNBROKEN_REST = 0.03  # A failure ends the rest, but hundreds of them are still judged in batches.


class Loop:
    def __init__(self, fleet: Fleet, policy: Policy, notifier: Notifier) -> None:
        self.report: Report | None = None  # None until every kind is listed
        self._fleet = fleet
        self._policy = policy
        self._notifier = notifier
        self._turned = time.monotonic()
        self._stopping = False

    @property
    def idle_for(self) -> float:
        """Seconds since the loop last turned. It does so twice a second unless it hangs."""
        return time.monotonic() - self._turned

    def run(self) -> None:
        """Returns after `stop`, or when the desk has failed."""
        judge: Diagnoser | None = None
        due: float | None = None
        told: Report | None = None
        while not self._stopping and self._notifier.failure is None:
            self._turned = time.monotonic()
            self._fleet.pump(_TICK if due is None else min(_TICK, max(0.0, due - time.time())))
            if judge is None and not self._fleet.ready:
                continue
            judge = judge or Diagnoser(self._policy, self._notifier.memory())
            began = time.thread_time()
            diagnosis = judge.judge(self._fleet.world, time.time())
            self._fleet.want(diagnosis.wants)
            self.report, due = diagnosis.report, diagnosis.due
            if diagnosis.remember or told is None or _is_news(self.report, told):
                told = self.report
                self._notifier.consider(told, diagnosis.remember)
            work = time.thread_time() - began
            rest = min(_MOST_REST, max(_LEAST_REST, work * _REST_PER_WORK))
            time.sleep(_UNBROKEN_REST)
            self._fleet.rest(rest - _UNBROKEN_REST)

    def stop(self) -> None:
        """Takes no lock, so a signal handler may call it. The loop ends within a second."""
        self._stopping = True


def _is_news(report: Report, told: Report) -> bool:
    """Most reports are only newer, which is worth waking the desk for twice a second."""
    return abs(report.at - told.at) >= _TICK or replace(told, at=report.at) != report

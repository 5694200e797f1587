"""The one thread that owns the world: it takes in changes, diagnoses them, and publishes the report."""

import time

from msgspec.structs import replace

from bot.cluster.diagnosis_loop import TICK, passes
from bot.cluster.fleet import Fleet
from bot.diagnosis.engine import Diagnoser, DiagnosisResult
from bot.diagnosis.policy import Policy
from bot.model.report import Report
from bot.model.world import World
from bot.service.notifier import Notifier

# The loop pauses after each pass, so that a busy fleet is diagnosed in batches.
# The more CPU time a pass took, the longer the pause.
_MIN_PAUSE, _MAX_PAUSE, _PAUSE_PER_WORK = 0.1, 0.25, 15
_FIXED_PAUSE = 0.03  # A failed hook ends the pause early, but hundreds of them still go in batches.


class Loop:
    """Keeps `report` current for the commands, and passes each changed report to the notifier."""

    def __init__(self, fleet: Fleet, policy: Policy, notifier: Notifier) -> None:
        self.report: Report | None = None  # None until every kind is listed
        self.diagnosis_seconds = 0.0  # of CPU
        self._fleet = fleet
        self._notifier = notifier
        self._policy = policy
        self._diagnoser: Diagnoser | None = None
        self._cpu_before_pass = 0.0
        self._last_pass = time.monotonic()
        self._stopping = False

    @property
    def idle_for(self) -> float:
        """Seconds since the last pass. There are two a second unless the loop hangs."""
        return time.monotonic() - self._last_pass

    def run(self) -> None:
        """Returns after `stop`, or when the notifier has failed."""
        notified: Report | None = None
        for result in passes(self._fleet, self._diagnose):
            if self._stopping or self._notifier.failure:
                return
            self._last_pass = time.monotonic()
            if result is None:
                continue
            self.report = result.report
            if result.remember or notified is None or _differs(self.report, notified):
                notified = self.report
                self._notifier.consider(notified, result.remember)
            pause = min(_MAX_PAUSE, max(_MIN_PAUSE, (time.thread_time() - self._cpu_before_pass) * _PAUSE_PER_WORK))
            time.sleep(_FIXED_PAUSE)
            self._fleet.rest(pause - _FIXED_PAUSE)

    def stop(self) -> None:
        """Takes no lock, so a signal handler may call it. The loop ends within a second."""
        self._stopping = True

    def _diagnose(self, world: World, now: float) -> DiagnosisResult:
        # The stored clocks are read only now, because another replica may have moved them during the listing.
        self._diagnoser = self._diagnoser or Diagnoser(self._policy, self._notifier.memory())
        self._cpu_before_pass = time.thread_time()
        result = self._diagnoser.diagnose(world, now)
        self.diagnosis_seconds += time.thread_time() - self._cpu_before_pass
        return result


def _differs(report: Report, notified: Report) -> bool:
    """Most reports differ only in their time. Those wake the notifier twice a second at most."""
    return abs(report.at - notified.at) >= TICK or replace(notified, at=report.at) != report

"""Reports for the terminal, where nothing is stored and the caller's thread diagnoses."""

import time
from collections.abc import Iterator

from bot.cluster.diagnosis_loop import passes
from bot.cluster.source import ClusterSource
from bot.diagnosis.engine import Diagnoser
from bot.diagnosis.policy import Policy
from bot.model.report import Report

_FETCH_TIMEOUT = 10.0
_DEBOUNCE = 0.1


def inquire(source: ClusterSource, policy: Policy, *, after: float = 0.0) -> Report:
    """One report with its logs and events in. `after` diagnoses as if nothing had moved for that much longer."""
    # A problem is dated from its objects only in the first pass, so that pass waits for slow namespaces too.
    deadline = time.monotonic() + _FETCH_TIMEOUT
    while not source.ready or (source.pending and time.monotonic() < deadline):
        source.pump(0.1)
    diagnoser, now = Diagnoser(policy), source.world.taken_at or time.time()
    report = _with_evidence(source, diagnoser, now)
    return _with_evidence(source, diagnoser, now + after) if after else report


def follow(source: ClusterSource, policy: Policy) -> Iterator[Report]:
    """A report for each change, and at least one a second."""
    for result in filter(None, passes(source, Diagnoser(policy).diagnose)):
        yield result.report
        time.sleep(_DEBOUNCE)


def _with_evidence(source: ClusterSource, diagnoser: Diagnoser, now: float) -> Report:
    """The first report that has seen everything which was fetched for it."""
    deadline = time.monotonic() + _FETCH_TIMEOUT
    results = filter(None, passes(source, diagnoser.diagnose, lambda: now))
    return next(
        r.report for r in results if not (source.pending or source.world.changes) or time.monotonic() > deadline
    )

"""Reports for the terminal, where nothing is stored and the caller's thread does the judging."""

import time
from collections.abc import Iterator

from bot.cluster.source import ClusterSource
from bot.diagnosis.engine import Diagnoser
from bot.diagnosis.policy import Policy
from bot.model.evidence import FetchRequest
from bot.model.report import Report

_FETCH_PATIENCE = 10.0
_DEBOUNCE = 0.1


def inquire(source: ClusterSource, policy: Policy, *, after: float = 0.0) -> Report:
    """One report with its logs and events in. `after` judges as if nothing had moved for that much longer."""
    _await_lists(source)
    _await_fetches(source, time.monotonic() + _FETCH_PATIENCE)
    judge = Diagnoser(policy)
    taken_at = source.world.taken_at
    now = time.time() if taken_at is None else taken_at
    report = _settle(source, judge, now)
    return _settle(source, judge, now + after) if after else report


def follow(source: ClusterSource, policy: Policy) -> Iterator[Report]:
    """A report for each change, and at least one a second."""
    _await_lists(source)
    judge = Diagnoser(policy)
    while True:
        diagnosis = judge.judge(source.world, time.time())
        source.want(diagnosis.wants)
        yield diagnosis.report
        time.sleep(_DEBOUNCE)
        source.pump(1 - _DEBOUNCE)


def _await_lists(source: ClusterSource) -> None:
    while not source.ready:
        source.pump(0.2)


def _await_fetches(source: ClusterSource, give_up: float) -> None:
    while source.pending and time.monotonic() < give_up:
        source.pump(0.1)


def _settle(source: ClusterSource, judge: Diagnoser, now: float) -> Report:
    """Judges again with each round of evidence, until that raises no new question."""
    asked: set[FetchRequest] = set()
    give_up = time.monotonic() + _FETCH_PATIENCE
    while True:
        diagnosis = judge.judge(source.world, now)
        new = [want for want in diagnosis.wants if want not in asked]
        if not new or time.monotonic() > give_up:
            return diagnosis.report
        asked.update(new)
        source.want(new)
        _await_fetches(source, give_up)

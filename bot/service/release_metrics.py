"""The durations of releases, kept as each one ends, because a release may leave memory between two scrapes."""

import threading
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from prometheus_client import Counter, Histogram
from prometheus_client.metrics_core import Metric

from bot.model.release import Release, ReleaseOutcome

_BUCKETS = (30, 60, 120, 300, 600, 900, 1200, 1800, 3600, 7200, 14400, 86400)
_NUMBERED_STEPS = 10
MOST_SETS = 200  # Each plain Application that is watched counts as a set, so there can be thousands.


class LastRelease(NamedTuple):
    outcome: ReleaseOutcome
    seconds: float
    steps: Mapping[str, float]  # by label


class ReleaseDurations:
    """The notifier's thread adds to it, and a scrape reads it. A time that was not seen is left out."""

    def __init__(self) -> None:
        self._ended = Counter("stepwatch_releases", "Releases that have ended.", ("outcome",), registry=None)
        self._releases = _histogram("release", "From a release's commit to its end.", "outcome")
        self._steps = _histogram("release_step", "From a step's first sync until all its tenants served.", "step")
        self._last: dict[str, LastRelease] = {}  # by Rollout.key, oldest first
        self._lock = threading.Lock()
        for outcome in ReleaseOutcome:  # Prometheus sees no increase in a series that begins at 1.
            self._ended.labels(outcome)
            self._releases.labels(outcome)

    def observe(self, changed: Mapping[str, Release], known: Mapping[str, Release]) -> None:
        """`known` are the releases as they were before this change."""
        for key, release in changed.items():
            if release.outcome and (key not in known or known[key].open):
                self._add(release, release.outcome)

    def totals(self) -> Iterator[Metric]:
        for metric in (self._ended, self._releases, self._steps):
            for family in metric.collect():
                family.samples = [sample for sample in family.samples if not sample.name.endswith("_created")]
                yield family

    def last(self) -> dict[str, LastRelease]:
        with self._lock:
            return dict(self._last)

    def _add(self, release: Release, outcome: ReleaseOutcome) -> None:
        self._ended.labels(outcome).inc()
        steps: dict[str, float] = {}
        for times in release.steps:
            if times.duration is not None and not times.estimated:
                label = _step_label(times.step)
                self._steps.labels(label).observe(times.duration)
                steps[label] = steps.get(label, 0) + times.duration
        with self._lock:
            self._last.pop(release.rollout, None)
            if not release.estimated:
                self._releases.labels(outcome).observe(release.duration(0))
                self._last[release.rollout] = LastRelease(outcome, release.duration(0), steps)
            if len(self._last) > MOST_SETS:
                del self._last[next(iter(self._last))]


def _histogram(name: str, meaning: str, label: str) -> Histogram:
    return Histogram(f"stepwatch_{name}_duration_seconds", meaning, (label,), buckets=_BUCKETS, registry=None)


def _step_label(step: int | None) -> str:
    return "none" if step is None else str(step) if step <= _NUMBERED_STEPS else "later"

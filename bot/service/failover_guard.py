"""Keeps a new leader from undoing, with an older view of the cluster, what the last one decided.

A watch that has gone silent is noticed only after a minute. Until then a standby goes by what it last saw, and on
taking over it would resolve a fault that it never saw begin, or reopen one that it never saw end.
"""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from bot.model.report import Progress, Report, Rollout, Severity, State, Verdict, Visibility
from bot.notify.records import Incident, TimelineKind, Topic

_NOTICED_WITHIN = 120.0  # by then a silent watch has been renewed, or its data is marked stale


class _View(NamedTuple):
    faulty: bool
    since: float


class FailoverGuard:
    """Compares which sets this replica sees at fault with the incidents that it inherits from the last leader."""

    def __init__(self) -> None:
        self._first: float | None = None
        self._own: dict[str, _View] = {}  # only the rollouts that were seen at fault
        self._inherited: dict[str, _View] = {}

    def observe(self, report: Report) -> None:
        """For every report, on a standby too."""
        self._first = report.at if self._first is None else self._first
        faulty = {r.key for r in report.rollouts if any(finding.severity is Severity.FAULT for finding in r.findings)}
        for key in faulty | self._own.keys():
            if (key in faulty) != self._view(key).faulty:
                self._own[key] = _View(key in faulty, report.at)

    def inherit(self, incidents: Iterable[Incident]) -> None:
        faults = sorted(
            (one for one in incidents if one.topic is Topic.FAULT), key=lambda one: (one.open, _changed_at(one))
        )
        self._inherited = {one.rollout: _View(one.open, _changed_at(one)) for one in faults}

    def hide_outdated(self, report: Report) -> Report:
        """The report, with the rollouts on which this replica may be behind shown as unknown."""
        if not self._inherited:
            return report
        rollouts = {rollout.key: rollout for rollout in report.rollouts}
        self._inherited = {
            key: theirs
            for key, theirs in self._inherited.items()
            if (own := self._view(key)).faulty != theirs.faulty and own.since < theirs.since
            if report.at < theirs.since + _NOTICED_WITHIN or _is_stale(report, rollouts.get(key))
        }
        if not self._inherited:
            return report
        rollouts |= {key: _unknown(key, rollouts.get(key)) for key in self._inherited}
        return replace(report, rollouts=tuple(rollouts.values()))

    def _view(self, key: str) -> _View:
        return self._own.get(key) or _View(False, self._first or 0.0)


def _changed_at(incident: Incident) -> float:
    """When it last opened or closed."""
    reopened = (news.at for news in incident.timeline if news.what is TimelineKind.REOPENED)
    return incident.closed or max(reopened, default=incident.opened)


def _is_stale(report: Report, rollout: Rollout | None) -> bool:
    return not report.sets_visible or any(
        tenant.sight is Visibility.STALE for tenant in (rollout.tenants if rollout else ())
    )


def _unknown(key: str, rollout: Rollout | None) -> Rollout:
    if rollout is None:
        _, namespace, name = key.split("/", 2)
        return Rollout(key, name, namespace)
    tenants = tuple(
        replace(tenant, progress=Progress.UNKNOWN, verdict=Verdict.UNKNOWN, sight=Visibility.STALE, findings=())
        for tenant in rollout.tenants
    )
    return replace(rollout, state=State.UNKNOWN, findings=(), tenants=tenants)

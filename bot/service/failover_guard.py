"""Keeps a new leader from undoing, with an older view of the cluster, what the last one decided.

A watch that has gone silent is noticed only after a minute. Until then a standby goes by what it last saw, and on
taking over it would resolve a fault that it never saw begin, or reopen one that it never saw end.
"""

from collections.abc import Iterable, Set
from typing import NamedTuple

from msgspec.structs import replace

from bot.model.report import Progress, Report, Rollout, Severity, State, Verdict, Visibility
from bot.notify.incidents.lifecycle import is_quiet
from bot.notify.records import Incident, TimelineKind, Topic

_NOTICED_WITHIN = 120.0  # by then a silent watch has been renewed, or its data is marked stale

_REMEMBERED = 86400.0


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
            elif key not in faulty and report.at > self._own[key].since + _REMEMBERED:
                del self._own[key]  # The set may be gone.

    def inherit(self, incidents: Iterable[Incident]) -> None:
        faults = sorted(
            (one for one in incidents if one.topic is Topic.FAULT), key=lambda one: (one.open, _changed_at(one))
        )
        # A fault that a person has closed is still there.
        self._inherited = {one.rollout: _View(one.open or is_quiet(one), _changed_at(one)) for one in faults}

    def hide_outdated(self, report: Report) -> Report:
        """The report, with the rollouts on which this replica may be behind shown as unknown."""
        if not self._inherited:
            return report
        rollouts = {rollout.key: rollout for rollout in report.rollouts}
        for key, theirs in list(self._inherited.items()):
            own, rollout = self._view(key), rollouts.get(key)
            behind = own.faulty != theirs.faulty and own.since < theirs.since
            if behind and (report.at < theirs.since + _NOTICED_WITHIN or not report.sets_visible):
                rollouts[key] = _unknown(key, rollout)
            elif behind and rollout and (apps := _stale_at_fault(rollout)):
                # A cluster may be away for weeks, and the set's other tenants must still be heard.
                rollouts[key] = _unknown(key, rollout, apps)
            else:
                del self._inherited[key]
        return replace(report, rollouts=tuple(rollouts.values()))

    def _view(self, key: str) -> _View:
        return self._own.get(key) or _View(False, self._first or 0.0)


def _changed_at(incident: Incident) -> float:
    """When it last opened or closed."""
    reopened = (news.at for news in incident.timeline if news.what is TimelineKind.REOPENED)
    return incident.closed or max(reopened, default=incident.opened)


def _stale_at_fault(rollout: Rollout) -> set[str]:
    """A stale tenant keeps the findings that it last had."""
    stale = {tenant.app for tenant in rollout.tenants if tenant.sight is Visibility.STALE}
    return {found.app for found in rollout.findings if found.severity is Severity.FAULT and found.app in stale}


def _unknown(key: str, rollout: Rollout | None, apps: Set[str] | None = None) -> Rollout:
    """The rollout without what it says of these apps, or of any."""
    if rollout is None:
        _, namespace, name = key.split("/", 2)
        return Rollout(key, name, namespace)
    tenants = tuple(
        replace(tenant, progress=Progress.UNKNOWN, verdict=Verdict.UNKNOWN, sight=Visibility.STALE, findings=())
        if apps is None or tenant.app in apps
        else tenant
        for tenant in rollout.tenants
    )
    findings = () if apps is None else tuple(found for found in rollout.findings if found.app not in apps)
    stalled = any(found.severity is Severity.FAULT for found in findings)
    return replace(rollout, state=rollout.state if stalled else State.UNKNOWN, findings=findings, tenants=tenants)

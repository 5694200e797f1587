"""When each version began to serve, and since when a tenant has not been current."""

from collections.abc import Sequence
from itertools import chain, repeat
from typing import NamedTuple

from msgspec.structs import replace

from bot.model.report import Progress, Role, Rollout, Severity, State, Tenant, Verdict, Visibility
from bot.notify.incidents import situation
from bot.notify.pending_changes import PendingChanges
from bot.notify.records import History, VersionPeriod

_VERSIONS = 30
_FLAP = 3600
_REWRITE_AFTER = 14 * 86400


class Recorded(NamedTuple):
    """The tenants that the stored histories are known to agree with, in their places in the rollout."""

    state: State
    tenants: Sequence[Tenant | None]


def follow(changes: PendingChanges, rollout: Rollout, recorded: Recorded | None) -> Recorded:
    same = recorded.tenants if recorded and recorded.state is rollout.state else ()
    agreeing: list[Tenant | None] = list(rollout.tenants)
    for place, (tenant, earlier) in enumerate(zip(rollout.tenants, chain(same, repeat(None)), strict=False)):
        if tenant is earlier:
            continue
        before = changes.state.histories.get(tenant.key) or History(tenant.key, changes.now)
        history = _with_lag_times(_versions(before, tenant, changes.now), rollout, tenant, changes.now)
        if history != before:
            changes.decision.histories[tenant.key] = replace(history, written=changes.now)
            agreeing[place] = None
    return Recorded(rollout.state, agreeing)


def prune(changes: PendingChanges) -> None:
    """Forgets the tenants that are gone, and keeps the others' records from expiring in the store."""
    present = {tenant.key for tenant in changes.report.tenants()}
    for key, history in changes.state.histories.items():
        if key not in present:
            changes.decision.histories[key] = None
        elif changes.now - history.written > _REWRITE_AFTER:
            changes.decision.histories.setdefault(key, replace(history, written=changes.now))


def _with_lag_times(history: History, rollout: Rollout, tenant: Tenant, now: float) -> History:
    if tenant.verdict is Verdict.UNKNOWN or tenant.sight is not Visibility.FULL:
        return replace(history, drifting_since=None)  # Blind time does not count.
    if not situation.is_lagging(tenant):
        return replace(history, lagging_since=None, drifting_since=None)
    drifting = None if _explained(rollout, tenant) else history.drifting_since or now
    return replace(history, lagging_since=history.lagging_since or now, drifting_since=drifting)


def _explained(rollout: Rollout, tenant: Tenant) -> bool:
    if tenant.verdict is Verdict.DOWN:
        return False
    # A tenant that moves too slowly becomes a stall, which is reported with its cause.
    if tenant.progress in (Progress.MOVING, Progress.HELD):
        return True
    if any(finding.severity is Severity.HELD for finding in tenant.findings):
        return True
    return tenant.progress is Progress.WAITING and rollout.state not in (State.COMPLETE, State.ATTENTION)


def _versions(history: History, tenant: Tenant, now: float) -> History:
    serving = tuple(sorted(version for version, _ in tenant.serving if version))
    if tenant.sight is not Visibility.FULL or not serving or serving == history.serving:
        return history
    served = list(history.served)
    floor = served[-1].since if served else 0.0
    for since, version in sorted((_began(tenant, v, now), v) for v in serving if v not in history.serving):
        if (
            len(served) > 2
            and served[-2].version == version
            and served[-3].version == served[-1].version
            and now - floor < _FLAP
        ):
            served.pop()  # A new pod that keeps losing its readiness must not push the real history out.
        else:
            served.append(VersionPeriod(version, max(since, floor), at_least=not history.served))
    if len(serving) == 1 and served[-1].version != serving[0]:
        served.append(VersionPeriod(serving[0], now))  # The newer version was taken back before it replaced this one.
    return replace(history, served=tuple(served[-_VERSIONS:]), serving=serving)


def _began(tenant: Tenant, version: str, now: float) -> float:
    pods = tenant.workloads[0].pods if tenant.workloads else ()
    return min([now, *(pod.since for pod in pods if pod.role is Role.SERVING and pod.version == version and pod.since)])

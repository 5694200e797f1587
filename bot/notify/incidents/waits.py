"""Records who waited behind a fault, and until when, for its timeline."""

from msgspec.structs import replace

from bot.model.report import Rollout, Tenant
from bot.notify.incidents import situation
from bot.notify.pending_changes import PendingChanges
from bot.notify.records import Incident, StepWait, Topic
from bot.views import phrases

_MOST_WAITS = 100  # Past this, the waits of deleted tenants go, since short-lived tenants would add one each.


def follow(changes: PendingChanges, rollout: Rollout) -> None:
    for incident in changes.of(rollout.key) if changes.report.sets_visible else ():
        if incident.closed == changes.now and incident.situation.reverted:  # Nobody waits for a withdrawn release.
            changes.put(
                replace(incident, waits=tuple(replace(w, until=w.until or changes.now) for w in incident.waits))
            )
        elif incident.topic is Topic.FAULT and (incident.open or incident.catching_up):
            waits = (*_with_ends(changes, rollout, incident), *_new(changes, rollout, incident))
            changes.put(replace(incident, waits=waits))


def _with_ends(changes: PendingChanges, rollout: Rollout, incident: Incident) -> list[StepWait]:
    """A wait ends when each of its tenants has the change or has failed itself. Deleted tenants end none."""
    present = {tenant.key for tenant in rollout.tenants}
    behind = {tenant.key for tenant in rollout.tenants if not situation.recovered(tenant)} - set(incident.unproven)
    return [
        replace(wait, until=changes.now)
        if wait.until is None and behind.isdisjoint(wait.apps) and not present.isdisjoint(wait.apps)
        else wait
        for wait in incident.waits
        if len(incident.waits) < _MOST_WAITS or not present.isdisjoint(wait.apps)
    ]


def _new(changes: PendingChanges, rollout: Rollout, incident: Incident) -> list[StepWait]:
    if not (incident.open and incident.situation.blocked.count):
        return []
    known = {app for wait in incident.waits for app in wait.apps}.union(incident.unproven)
    by_step: dict[int | None, list[Tenant]] = {}
    for tenant in phrases.blocked_tenants(rollout):
        if tenant.key not in known:
            by_step.setdefault(tenant.step, []).append(tenant)
    since = (incident.situation.since if changes.now == incident.opened else None) or changes.now
    return [
        StepWait(step, tuple(tenant.key for tenant in tenants), phrases.names(tenants), since)
        for step, tenants in by_step.items()
    ]

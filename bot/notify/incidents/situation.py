"""Fills an incident from a rollout: what its card shows, which tenants it involves, and who waits."""

from collections.abc import Sequence

from msgspec.structs import replace

from bot.model.causes import Cause
from bot.model.report import Finding, OtherApp, Progress, Rollout, State, Tenant, Verdict, Visibility
from bot.notify import routing
from bot.notify.options import Options
from bot.notify.records import Incident, Situation, Waiter
from bot.views import card, phrases

_APPS = 50
_LOGS = 20
_OTHER_APPS = 20


def pick(rollout: Rollout, keys: Sequence[str]) -> list[Tenant]:
    """Those of these tenants that still exist, in the order given."""
    by_key = {tenant.key: tenant for tenant in rollout.tenants} if keys else {}
    return [by_key[key] for key in keys if key in by_key]


def describe(
    rollout: Rollout, findings: Sequence[Finding], known: Incident | None, options: Options
) -> tuple[Situation, list[Tenant]]:
    """The situation that these findings make, and their tenants, starting with the one that the card shows."""
    lagging = list(filter(is_lagging, pick(rollout, known.strays if known else ())))
    before = known.situation if known else None
    situation, tenants = card.summarize(rollout, findings, options.argocd_url, before=before, lagging=lagging)
    lead = tenants[0] if tenants and situation.troubles[0].finding.app else None
    caveats = (*situation.caveats, *routing.refusals(rollout, lead, options))
    runbook = routing.runbook(rollout, lead, options)
    return replace(situation, caveats=caveats, runbook=runbook, other_apps=_other_apps(rollout, known)), tenants


def involve(incident: Incident, rollout: Rollout, tenants: Sequence[Tenant], options: Options) -> Incident:
    """The incident with these tenants, their recipients and the logs that it quotes added to those it had."""
    quoted = (trouble.finding.log for trouble in incident.situation.troubles if trouble.finding.log)
    return replace(
        incident,
        apps=tuple(dict.fromkeys((*(tenant.key for tenant in tenants[:_APPS]), *incident.apps)))[:_APPS],
        logs=tuple(dict.fromkeys((*incident.logs, *quoted)))[-_LOGS:],
        audiences=routing.merged((*incident.audiences, *routing.recipients_of(rollout, tenants, options)), options),
    )


def waiters(incident: Incident, rollout: Rollout, options: Options) -> tuple[Waiter, ...]:
    """The tenants with a team that waited behind the incident, as they are now."""
    if not options.tenant_channels and not any(route.tenant_team for route in options.routes):
        return ()
    channels = {waiter.app: waiter.channel for waiter in incident.waiters}
    if incident.open and incident.situation.blocked.count:
        for tenant in phrases.blocked_tenants(rollout):
            if tenant.key not in channels and (channel := routing.team_channel(rollout, tenant, options)):
                channels[tenant.key] = channel
    return tuple(
        Waiter(t.key, t.name, channels[t.key], phrases.still_serves(t), recovered(t))
        for t in pick(rollout, list(channels))
        if routing.may_hear_of_wait(channels[t.key], t, options)
    )


def recovered(tenant: Tenant) -> bool:
    return tenant.progress is Progress.DONE and tenant.sight is not Visibility.STALE


def is_diagnosed(rollout: Rollout) -> bool:
    """Whether an absent finding is really gone. That holds too for a set whose pods can never be seen or traced."""
    if rollout.state is not State.UNKNOWN:
        return True
    if any(found.cause is Cause.CONTROLLER_STALLED and not found.app for found in rollout.findings):
        return False
    traceable = [t for t in rollout.tenants if t.doubt is None or t.doubt.pending]
    lost = any(map(_is_lost, traceable))
    return not lost and any(t.sight is Visibility.HUB_ONLY or t.doubt for t in rollout.tenants)


def is_seen(rollout: Rollout, incident: Incident) -> bool:
    """Whether the absence of its findings proves something. If they were its tenants', no neighbour need be seen."""
    tenants = pick(rollout, incident.unproven) if all(t.finding.app for t in incident.situation.troubles) else []
    return (bool(tenants) and not any(map(_is_lost, tenants))) or is_diagnosed(rollout)


def _is_lost(tenant: Tenant) -> bool:
    return tenant.progress is Progress.UNKNOWN or tenant.sight is Visibility.STALE


def is_lagging(tenant: Tenant) -> bool:
    return tenant.verdict in (Verdict.BEHIND, Verdict.MIXED, Verdict.DOWN)


def _other_apps(rollout: Rollout, known: Incident | None) -> tuple[OtherApp, ...]:
    """Those of its own set need no record: a reader who may not see them gets none of the incident's sentences."""
    named = (other for finding in rollout.findings for other in finding.other_apps if other.rollout != rollout.key)
    return tuple(dict.fromkeys((*(known.situation.other_apps if known else ()), *named)))[:_OTHER_APPS]

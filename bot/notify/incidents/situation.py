"""Boils a rollout down to what its message shows, so that the message can be drawn with no report."""

from collections.abc import Sequence

from msgspec.structs import replace

from bot.model.report import Finding, OtherApp, Progress, Rollout, Severity, State, Tenant, Verdict, Visibility
from bot.notify import routing
from bot.notify.options import Options
from bot.notify.records import CauseGroup, Incident, Situation, Waiter
from bot.notify.wording import listed, names, spoke
from bot.views import hooks, phrases

_TROUBLES = 3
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
    """The situation that these findings make, and their tenants, the one that is shown first."""
    by_app = {tenant.app: tenant for tenant in rollout.tenants}
    groups = _by_cause(findings, known.situation if known else Situation(), by_app)
    apps = dict.fromkeys(finding.app for group in groups for finding in group)
    tenants = [by_app[app] for app in apps if app in by_app]
    lead = by_app.get(groups[0][0].app or "")
    strays = [t for t in pick(rollout, known.strays if known else ()) if t.app not in apps and astray(t)]
    severity = findings[0].severity
    holds_up = (severity, rollout.state) in ((Severity.FAULT, State.STALLED), (Severity.HELD, State.HELD))
    down = [tenant for tenant in tenants + strays if tenant.verdict is Verdict.DOWN and severity is Severity.FAULT]
    facts = (
        f"{_serving(lead)} {_contrast(rollout, lead, groups[0][0])}".strip() if lead else "",
        f"Down: {listed(names(down))}." if down and down != [lead] else "",
        phrases.waiting_sentence(rollout) if holds_up else "",
        also_astray(strays),
    )
    since = (rollout.since if holds_up else None) or min((f.since for f in findings if f.since), default=None)
    situation = Situation(
        title=_title(rollout, severity, holds_up),
        step=rollout.step if holds_up else None,
        since=known.situation.since if known else since,
        at_least=known.situation.at_least if known else holds_up and rollout.at_least,
        troubles=tuple(_trouble(group, by_app) for group in groups[:_TROUBLES]),
        unlisted=len(groups[_TROUBLES:]),
        at_fault=names(tenants),
        down=names(down),
        blocked=names(phrases.blocked_tenants(rollout) if holds_up else ()),
        facts=tuple(fact for fact in facts if fact),
        caveats=(*_sight(tenants), *routing.refusals(rollout, lead, options)),
        strip=phrases.step_strip(rollout) if severity is not Severity.NOTICE else "",
        url=phrases.argocd_link(options.argocd_url, lead.app_namespace, lead.app) if lead else "",
        other_apps=_other_apps(rollout, known),
    )
    return situation, tenants


def involve(incident: Incident, rollout: Rollout, tenants: Sequence[Tenant], options: Options) -> Incident:
    """The incident with these tenants, their audiences and the logs that it quotes added to those it had."""
    quoted = (trouble.finding.log for trouble in incident.situation.troubles if trouble.finding.log)
    return replace(
        incident,
        apps=tuple(dict.fromkeys((*(tenant.key for tenant in tenants[:_APPS]), *incident.apps)))[:_APPS],
        logs=tuple(dict.fromkeys((*incident.logs, *quoted)))[-_LOGS:],
        audiences=routing.merged((*incident.audiences, *routing.audiences(rollout, tenants, options)), options),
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


def judged(rollout: Rollout) -> bool:
    """A finding that is absent is really gone. A set that only the hub ever sees is unknown for good, yet judged."""
    if rollout.state is not State.UNKNOWN:
        return True
    lost = any(tenant.progress is Progress.UNKNOWN or tenant.sight is Visibility.STALE for tenant in rollout.tenants)
    return not lost and any(tenant.sight is Visibility.HUB_ONLY for tenant in rollout.tenants)


def astray(tenant: Tenant) -> bool:
    return tenant.verdict in (Verdict.BEHIND, Verdict.MIXED, Verdict.DOWN)


def _by_cause(findings: Sequence[Finding], before: Situation, by_app: dict[str, Tenant]) -> list[list[Finding]]:
    """The tenant that was shown stays in front of its step, so that the message does not change under its reader."""

    def step(finding: Finding) -> int | None:
        return by_app[finding.app].step if finding.app in by_app else None

    shown = {(trouble.finding.cause, trouble.finding.app): trouble.finding for trouble in before.troubles}
    groups: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        group = groups.setdefault((finding.cause, finding.shared), [])
        earlier = shown.pop((finding.cause, finding.app), None)
        if earlier and earlier.excerpt and finding.log_pending and not finding.excerpt:
            finding = replace(finding, excerpt=earlier.excerpt, headline=earlier.headline, log=earlier.log)
        group.insert(0 if earlier and group and step(group[0]) == step(finding) else len(group), finding)
    return list(groups.values())


def _other_apps(rollout: Rollout, known: Incident | None) -> tuple[OtherApp, ...]:
    """Those of its own set need no record: a reader who may not see them gets none of the incident's sentences."""
    named = (other for finding in rollout.findings for other in finding.other_apps if other.rollout != rollout.key)
    return tuple(dict.fromkeys((*(known.situation.other_apps if known else ()), *named)))[:_OTHER_APPS]


def _trouble(group: Sequence[Finding], by_app: dict[str, Tenant]) -> CauseGroup:
    first = group[0]
    tenants = [by_app[app] for app in dict.fromkeys(finding.app for finding in group) if app in by_app]
    alike = all((finding.summary, finding.headline) == (first.summary, first.headline) for finding in group)
    if not tenants:
        return CauseGroup(first)
    return CauseGroup(first, names(tenants), spoke(tenants[0]), tenants[0].sight, alike)


def _title(rollout: Rollout, severity: Severity, holds_up: bool) -> str:
    if holds_up:
        return phrases.headline(rollout)
    words = {Severity.FAULT: "needs attention", Severity.HELD: "waits on purpose"}
    return f"{rollout.name} {words.get(severity, 'is worth a look')}"


def _serving(tenant: Tenant) -> str:
    # Without its pods, the caveat says all that can be said.
    return phrases.still_serves(tenant) if tenant.sight is not Visibility.HUB_ONLY and tenant.workloads else ""


def _contrast(rollout: Rollout, lead: Tenant, finding: Finding) -> str:
    passed = hooks.passed_for(rollout, lead, finding)
    return f"The same hook passed for {listed(names(passed))}." if passed else ""


def also_astray(strays: Sequence[Tenant]) -> str:
    if not strays:
        return ""
    others = f" Also not current: {listed(names(strays[1:]))}." if len(strays) > 1 else ""
    return f"Apart from that, {strays[0].name} {phrases.serves(strays[0])} ({strays[0].verdict}).{others}"


def _sight(tenants: Sequence[Tenant]) -> list[str]:
    sentences = []
    if hidden := [tenant for tenant in tenants if tenant.sight is Visibility.HUB_ONLY]:
        sentences.append(
            f"Hub's view only: the pods of {listed(names(hidden))} cannot be seen, so this is Argo CD's word."
        )
    if stale := [tenant for tenant in tenants if tenant.sight is Visibility.STALE]:
        sentences.append(f"Stale: contact is lost, so this is the last that was seen of {listed(names(stale))}.")
    return sentences

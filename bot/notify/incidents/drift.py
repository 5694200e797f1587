"""Tenants that stay behind, mixed or down although nothing failed. The scheduled check finds them."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from bot.model.report import Progress, Rollout, Tenant, Verdict, Visibility
from bot.notify import routing, wording
from bot.notify.incidents import lifecycle, situation
from bot.notify.incidents.lifecycle import mark_unseen, note_down, transition
from bot.notify.pending_changes import PendingChanges
from bot.notify.records import History, Incident, Phase, Situation, Topic
from bot.views import card, impact, phrases

_LINES = 3
_WORST_FIRST = (Verdict.DOWN, Verdict.MIXED, Verdict.BEHIND)


def check(changes: PendingChanges, rollout: Rollout) -> None:
    """Adds the tenants that are past the grace time to the set's open incident, or opens one."""
    since = {t.key: at for t in rollout.tenants if situation.is_lagging(t) and (at := _overdue_since(changes, t))}
    if not since:
        return
    notice = changes.current(rollout.key, Topic.NOTICE)
    explained = set(notice.unproven) if notice and notice.tell_at is None else set()
    tenants = [t for t in situation.pick(rollout, list(since)) if t.key not in explained or _went_down(changes, t)]
    dismissed = {
        key for i in changes.of(rollout.key) if i.topic is Topic.FAULT and lifecycle.is_quiet(i) for key in i.unproven
    }
    tenants = [tenant for tenant in tenants if tenant.key not in dismissed]
    if not tenants:
        return
    if fault := changes.current(rollout.key, Topic.FAULT):
        at_fault = set(fault.unproven)
        changes.put(replace(fault, strays=tuple(tenant.key for tenant in tenants if tenant.key not in at_fault)))
        return
    incident = lifecycle.latest(changes, rollout.key, Topic.DRIFT)
    seen = _describe(changes, rollout, tenants, min(since[tenant.key] for tenant in tenants))
    if incident and lifecycle.stays_quiet(incident, seen, tenants, ()):
        return
    if incident is None:
        inherited = seen.since is not None and seen.since <= changes.started
        seen = replace(seen, at_least=inherited)
        incident = changes.create(Topic.DRIFT, rollout.key, rollout.name, seen, inherited=inherited)
        changes.capture(incident, tenants)
    if not (incident.open and incident.timeline):
        incident = transition(changes, incident, Phase.ACTIVE, seen.facts[0])
    unproven = tuple(dict.fromkeys((*incident.unproven, *(tenant.key for tenant in tenants))))
    _update(
        changes,
        rollout,
        replace(incident, unproven=unproven, failed=tuple(dict.fromkeys((*incident.failed, *unproven)))),
    )


def follow(changes: PendingChanges, rollout: Rollout) -> None:
    """Keeps an open drift incident up to date between checks."""
    incident = changes.current(rollout.key, Topic.DRIFT)
    if incident is None and changes.current(rollout.key, Topic.FAULT) is None:
        paused = next((i for i in changes.of(rollout.key) if i.phase is Phase.SUPERSEDED), None)
        incident = paused and transition(changes, paused, Phase.ACTIVE, "")
    if incident:
        _update(changes, rollout, incident)


def _history(changes: PendingChanges, tenant: Tenant) -> History | None:
    return changes.decision.histories.get(tenant.key) or changes.state.histories.get(tenant.key)


def _went_down(changes: PendingChanges, tenant: Tenant) -> bool:
    """A notice may explain a tenant that was never deployed, but not an outage."""
    history = _history(changes, tenant)
    return tenant.verdict is Verdict.DOWN and bool(history and history.served)


def _overdue_since(changes: PendingChanges, tenant: Tenant) -> float | None:
    history = _history(changes, tenant)
    since = history.drifting_since if history else None
    return since if since is not None and changes.now - since >= changes.options.drift_grace else None


def _update(changes: PendingChanges, rollout: Rollout, incident: Incident) -> None:
    tenants = situation.pick(rollout, incident.unproven)
    left = [t for t in tenants if t.verdict is not Verdict.CURRENT or t.sight is not Visibility.FULL]
    visible = [tenant for tenant in left if situation.is_lagging(tenant) and tenant.sight is Visibility.FULL]
    if not changes.report.sets_visible or (left and not visible):
        mark_unseen(changes, incident, phrases.listed(phrases.names(left)) or rollout.name)
    elif not tenants:
        text = f"{phrases.listed(incident.situation.at_fault)} left {rollout.name}, deleted or no longer watched."
        changes.put(transition(changes, incident, Phase.DELETED, text))
    elif not left:
        others = f" {len(tenants) - 1:,} more became current too." if len(tenants) > 1 else ""
        text = f"Over after {wording.took(incident, changes.now)}. {phrases.still_serves(tenants[0])}{others}"
        changes.put(transition(changes, incident, Phase.RESOLVED, text))
    else:
        seen = _describe(changes, rollout, visible, incident.situation.since)
        worse = incident.id in changes.state.incidents and lifecycle.more_are_down(incident, seen)
        seen = replace(seen, at_least=incident.situation.at_least)
        incident = replace(incident, situation=seen, unproven=tuple(tenant.key for tenant in left))
        incident = transition(changes, incident, Phase.ACTIVE, seen.facts[0])
        incident = note_down(changes, situation.involve(incident, rollout, visible, changes.options))
        inherited = incident.inherited and not worse
        urgent_since = (incident.urgent_since or changes.now) if seen.down.count and not inherited else None
        changes.put(replace(incident, inherited=inherited, urgent_since=urgent_since))


def _describe(changes: PendingChanges, rollout: Rollout, tenants: Sequence[Tenant], since: float | None) -> Situation:
    tenants = sorted(tenants, key=lambda tenant: _WORST_FIRST.index(tenant.verdict))
    lead, counts = tenants[0], Counter(tenant.verdict for tenant in tenants)
    down = list(filter(phrases.is_down, tenants))
    if all(tenant.never_deployed for tenant in tenants):
        what = f"{phrases.listed(phrases.names(tenants))} {'is' if len(tenants) == 1 else 'are'} not deployed yet"
    elif len(tenants) == 1:
        what = f"{lead.name} {'is' if lead.verdict is Verdict.DOWN else 'stays'} {lead.verdict}"
    elif len(counts) == 1:
        what = f"{len(tenants):,} tenants {'are' if lead.verdict is Verdict.DOWN else 'stay'} {lead.verdict}"
    else:
        what = f"{len(tenants):,} tenants are not current ({', '.join(f'{n:,} {v}' for v, n in counts.items())})"
    alike: dict[tuple[str, str], list[Tenant]] = {}
    for tenant in tenants:
        alike.setdefault((tenant.cluster, _state(tenant, rollout)), []).append(tenant)
    lines = [_line(group, state) for (_, state), group in list(alike.items())[:_LINES]]
    rest = [tenant for group in list(alike.values())[_LINES:] for tenant in group]
    facts = (*lines, f"Also {phrases.listed(phrases.names(rest))}." if rest else "", _the_rest(rollout))
    described = Situation(
        title=f"{rollout.name}: {what}",
        since=since,
        at_fault=phrases.names(tenants),
        down=phrases.names(down),
        facts=tuple(fact for fact in facts if fact),
        caveats=tuple(routing.refusals(rollout, lead, changes.options)),
        advice=_advice(lead),
        runbook=routing.runbook(rollout, lead, changes.options),
    )
    described = card.with_impact(described, rollout, lead, changes.options.argocd_url)
    # The facts say what each tenant serves, and the title says who is down.
    overall = impact.of(rollout)
    return replace(described, impact="" if down else overall.sentences, short_impact="" if down else overall.short)


def _line(alike: Sequence[Tenant], state: str) -> str:
    others = f" The same for {phrases.after_the_first(phrases.names(alike))}." if len(alike) > 1 else ""
    return f"{phrases.located(alike[0].name, phrases.spoke(alike[0]))} {state}.{others}"


def _state(tenant: Tenant, rollout: Rollout) -> str:
    if tenant.never_deployed:
        waits = tenant.progress is Progress.WAITING and rollout.step
        return phrases.serves(tenant) + (f"; waiting for step {rollout.step}" if waits else "")
    wanted = tenant.wanted_version or (tenant.workloads[0].wanted_version if tenant.workloads else "")
    source = "Git" if tenant.wanted_version else "its spec"
    if wanted and [wanted] != [version for version, _ in tenant.serving]:
        why = f"; {source} wants {wanted}"
    elif tenant.verdict is Verdict.MIXED and len(tenant.serving) == 1:
        why = ", but its pods do not all run the same images"
    else:
        why = " and is OutOfSync" if tenant.sync_status == "OutOfSync" else ""
    return phrases.serves(tenant) + why


def _the_rest(rollout: Rollout) -> str:
    current = [tenant for tenant in rollout.tenants if tenant.verdict is Verdict.CURRENT]
    if not current:
        return ""
    versions = {phrases.version_list(tenant.serving) for tenant in current}
    version = f", on {versions.pop()}" if len(versions) == 1 and "" not in versions else ""
    return f"{len(current):,} of {len(rollout.tenants):,} {'is' if len(current) == 1 else 'are'} current{version}."


def _advice(tenant: Tenant) -> str:
    if tenant.findings:
        return f"{tenant.findings[0].summary} {tenant.findings[0].next_step}"
    if tenant.progress is Progress.MOVING:
        return f"Wait; {tenant.name} is rolling out now."
    return "Nothing is seen to have failed. The Versions button shows what serves where."

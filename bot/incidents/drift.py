"""Tenants that stay behind, mixed or down although nothing failed. The scheduled check finds them."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from bot.incidents import faults, recovery, routing, situation, wording
from bot.incidents.draft import Draft
from bot.incidents.records import Happening, History, Incident, Phase, Situation, Topic
from bot.model.report import Progress, Rollout, Sight, Tenant, Verdict
from bot.views import phrases

_LINES = 3
_WORST_FIRST = (Verdict.DOWN, Verdict.MIXED, Verdict.BEHIND)


def check(draft: Draft, rollout: Rollout) -> None:
    """Adds the tenants that are past the grace time to the set's open incident, or opens one."""
    since = {t.key: at for t in rollout.tenants if situation.astray(t) and (at := _overdue_since(draft, t))}
    if not since:
        return
    noticed = draft.current(rollout.key, Topic.NOTICE)
    explained = set(noticed.unproven) if noticed and noticed.tell_at is None else set()
    tenants = [t for t in situation.pick(rollout, list(since)) if t.key not in explained or _went_down(draft, t)]
    if not tenants:
        return
    if fault := draft.current(rollout.key, Topic.FAULT):
        at_fault = set(fault.unproven)
        draft.put(replace(fault, strays=tuple(tenant.key for tenant in tenants if tenant.key not in at_fault)))
        return
    incident = draft.current(rollout.key, Topic.DRIFT) or draft.recent(rollout.key, Topic.DRIFT)
    seen = _describe(draft, rollout, tenants, min(since[tenant.key] for tenant in tenants))
    if incident is None:
        inherited = seen.since is not None and seen.since <= draft.started
        incident = draft.open(
            Topic.DRIFT, rollout.key, rollout.name, replace(seen, at_least=inherited), inherited=inherited
        )
        incident = draft.note(incident, Happening.OPENED, f"{seen.title}. {seen.facts[0]}")
        draft.capture(incident, tenants)
    elif not incident.open:
        incident = draft.note(draft.reopen(incident), Happening.REOPENED, f"It is back. {seen.facts[0]}")
    unproven = tuple(dict.fromkeys((*incident.unproven, *(tenant.key for tenant in tenants))))
    _update(draft, rollout, replace(incident, unproven=unproven))


def follow(draft: Draft, rollout: Rollout) -> None:
    """Keeps an open drift incident true between checks."""
    incident = draft.current(rollout.key, Topic.DRIFT)
    if incident is None and draft.current(rollout.key, Topic.FAULT) is None:
        paused = next((i for i in draft.of(rollout.key) if i.phase is Phase.SUPERSEDED), None)
        incident = paused and replace(paused, phase=Phase.ACTIVE, status="", closed=None)
    if incident:
        _update(draft, rollout, incident)


def _history(draft: Draft, tenant: Tenant) -> History | None:
    return draft.decision.histories.get(tenant.key) or draft.ledger.histories.get(tenant.key)


def _went_down(draft: Draft, tenant: Tenant) -> bool:
    """A calm notice may explain a tenant that was never deployed, but not an outage."""
    history = _history(draft, tenant)
    return tenant.verdict is Verdict.DOWN and bool(history and history.served)


def _overdue_since(draft: Draft, tenant: Tenant) -> float | None:
    history = _history(draft, tenant)
    since = history.drifting_since if history else None
    return since if since is not None and draft.now - since >= draft.options.drift_grace else None


def _update(draft: Draft, rollout: Rollout, incident: Incident) -> None:
    tenants = situation.pick(rollout, incident.unproven)
    left = [t for t in tenants if t.verdict is not Verdict.CURRENT or t.sight is not Sight.FULL]
    visible = [tenant for tenant in left if situation.astray(tenant) and tenant.sight is Sight.FULL]
    if not draft.report.sets_visible or (left and not visible):
        recovery.lose_sight(draft, incident, wording.listed(wording.names(left)) or rollout.name)
    elif not tenants:
        gone = wording.listed(incident.situation.at_fault)
        draft.close(incident, Phase.DELETED, f"{gone} left {rollout.name}, deleted or no longer watched.")
    elif not left:
        incident = replace(incident, told=())
        others = f" {len(tenants) - 1:,} more became current too." if len(tenants) > 1 else ""
        text = f"Over after {wording.took(incident, draft.now)}. {phrases.still_serves(tenants[0])}{others}"
        draft.close(incident, Phase.RESOLVED, text)
    else:
        seen = _describe(draft, rollout, visible, incident.situation.since)
        was_down = Happening.DOWN in incident.told or incident.id not in draft.ledger.incidents
        incident = replace(incident, phase=Phase.ACTIVE, status="", unproven=tuple(tenant.key for tenant in left),
                           situation=replace(seen, at_least=incident.situation.at_least))  # fmt: skip
        incident = faults.note_down(draft, situation.involve(incident, rollout, visible, draft.options))
        inherited = incident.inherited and (was_down or not seen.down.count)
        urgent_since = (incident.urgent_since or draft.now) if seen.down.count and not inherited else None
        draft.put(replace(incident, inherited=inherited, urgent_since=urgent_since))


def _describe(draft: Draft, rollout: Rollout, tenants: Sequence[Tenant], since: float | None) -> Situation:
    tenants = sorted(tenants, key=lambda tenant: _WORST_FIRST.index(tenant.verdict))
    lead, counts = tenants[0], Counter(tenant.verdict for tenant in tenants)
    if len(tenants) == 1:
        what = f"{lead.name} {'is' if lead.verdict is Verdict.DOWN else 'stays'} {lead.verdict}"
    elif len(counts) == 1:
        what = f"{len(tenants):,} tenants {'are' if lead.verdict is Verdict.DOWN else 'stay'} {lead.verdict}"
    else:
        what = f"{len(tenants):,} tenants are not current ({', '.join(f'{n:,} {v}' for v, n in counts.items())})"
    alike: dict[tuple[str, str], list[Tenant]] = {}
    for tenant in tenants:
        alike.setdefault((tenant.cluster, _state(tenant)), []).append(tenant)
    lines = [_line(group, state) for (_, state), group in list(alike.items())[:_LINES]]
    rest = [tenant for group in list(alike.values())[_LINES:] for tenant in group]
    facts = (*lines, f"Also {wording.listed(wording.names(rest))}." if rest else "", _the_rest(rollout))
    return Situation(
        title=f"{rollout.name}: {what}",
        since=since,
        at_fault=wording.names(tenants),
        down=wording.names(tenants[: counts[Verdict.DOWN]]),
        facts=tuple(fact for fact in facts if fact),
        caveats=tuple(routing.refusals(rollout, lead, draft.options)),
        advice=_advice(lead),
        url=phrases.argocd_link(draft.options.argocd_url, lead.app_namespace, lead.app),
    )


def _line(alike: Sequence[Tenant], state: str) -> str:
    others = f" The same for {wording.after_the_first(wording.names(alike))}." if len(alike) > 1 else ""
    return f"{wording.located(alike[0].name, wording.spoke(alike[0]))} {state}.{others}"


def _state(tenant: Tenant) -> str:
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

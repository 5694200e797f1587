"""Follows a fault from the moment its findings are gone until the tenants that waited have caught up."""

from collections.abc import Sequence

from msgspec.structs import replace

from bot.model.durations import format_duration
from bot.model.names import name_list
from bot.model.report import Progress, Rollout, Tenant, Visibility
from bot.model.revisions import short_revisions
from bot.model.situation import ReleaseSummary
from bot.notify import wording
from bot.notify.incidents import reported, situation
from bot.notify.incidents.lifecycle import mark_unseen, transition
from bot.notify.incidents.reported import Reported
from bot.notify.pending_changes import PendingChanges
from bot.notify.records import Incident, Phase, TimelineKind
from bot.views import card, phrases, release, steps

_ATTEMPTS = {TimelineKind.SYNCED_BY_HAND, TimelineKind.COMMIT, TimelineKind.FAILED_AGAIN, TimelineKind.REOPENED}


def step_done(rollout: Rollout, step: int) -> bool:
    tenants = [tenant for tenant in rollout.tenants if tenant.step == step]
    return bool(tenants) and all(map(situation.recovered, tenants))


def await_proof(changes: PendingChanges, rollout: Rollout, incident: Incident) -> None:
    tenants = situation.pick(rollout, incident.unproven)
    incident = note_hand_sync(changes, incident, tenants)
    left = [tenant for tenant in tenants if not situation.recovered(tenant)]
    hidden = [tenant for tenant in left if tenant.progress is Progress.UNKNOWN or tenant.sight is Visibility.STALE]
    # If no tenant is left to prove recovery, the fault is gone only when the whole rollout can be diagnosed.
    undiagnosed = not tenants and not situation.is_diagnosed(rollout)
    if not changes.report.sets_visible or hidden or undiagnosed:
        if hidden and changes.report.sets_visible:  # This may last for weeks, in which the others can fail anew.
            incident = replace(incident, unproven=tuple(tenant.key for tenant in left))
        mark_unseen(changes, incident, phrases.listed(phrases.names(hidden)) or rollout.name)
    elif left:
        _mark_recovering(changes, rollout, incident, left)
    elif incident.unproven and not tenants:
        gone = phrases.listed(incident.situation.at_fault) or "What was at fault"
        text = f"{gone} left {rollout.name}, deleted or no longer watched. No recovery was seen."
        changes.put(transition(changes, incident, Phase.DELETED, text))
    else:
        _resolve(changes, rollout, incident, tenants)


def note_hand_sync(changes: PendingChanges, incident: Incident, tenants: Sequence[Tenant]) -> Incident:
    last, began = Reported.of(incident).hand_sync, incident.situation.since or incident.opened
    synced = [
        t for t in tenants if t.synced_by and t.sync_started and t.sync_started > last and t.sync_started >= began
    ]
    if not synced:
        return incident
    people = name_list(list(dict.fromkeys(tenant.synced_by for tenant in synced)), 3)
    text = f"{people} synced {phrases.listed(phrases.names(synced))} by hand."
    newest = max(tenant.sync_started or 0.0 for tenant in synced)
    return changes.note(reported.update(incident, hand_sync=newest), TimelineKind.SYNCED_BY_HAND, text)


def follow_waiting(changes: PendingChanges, rollout: Rollout) -> None:
    for incident in changes.of(rollout.key):
        if incident.open or not (incident.catching_up or incident.waiters) or not changes.report.sets_visible:
            continue
        if not all(waiter.done for waiter in incident.waiters):
            incident = replace(incident, waiters=situation.waiters(incident, rollout, changes.options))
        first = incident.situation.step or 0
        if incident.catching_up and all(situation.recovered(t) for t in rollout.tenants if (t.step or 0) >= first):
            incident = _caught_up(changes, rollout, incident)
        changes.put(incident)


def _caught_up(changes: PendingChanges, rollout: Rollout, incident: Incident) -> Incident:
    incident = replace(incident, catching_up=False)
    if incident.calm or not (who := _still_there(rollout, incident)):
        return incident
    later = changes.now - (incident.closed or changes.now)
    when = (
        f" {format_duration(later)} later, {wording.took(incident, changes.now)} after it began"
        if later >= 1
        else " too"
    )
    text = f"{who} caught up{when}."
    return changes.note(replace(incident, status=f"{incident.status}\n{text}"), TimelineKind.CAUGHT_UP, text)


def _still_there(rollout: Rollout, incident: Incident) -> str:
    """Those that waited, without any that were deleted meanwhile. Of many, only the first few are known by name."""
    waited, step = incident.situation.blocked, incident.situation.step or 0
    names = {tenant.name for tenant in rollout.tenants}
    stayed = [name for name in waited.first if name in names]
    if waited.count <= len(waited.first):
        return ", ".join(stayed)
    behind = sum((tenant.step or 0) > step for tenant in rollout.tenants)
    if len(stayed) == len(waited.first) and behind >= waited.count:
        return phrases.listed(waited)
    # Some were deleted, or waited within the step for a slot of maxUpdate. The count cannot tell which.
    return f"The rest of {rollout.name}" if stayed or behind else ""


def _mark_recovering(changes: PendingChanges, rollout: Rollout, incident: Incident, left: Sequence[Tenant]) -> None:
    lead = next((tenant for tenant in left if tenant.key == incident.apps[0]), left[0]) if incident.apps else left[0]
    changed = bool(incident.revisions and lead.wanted_revisions and lead.wanted_revisions != incident.revisions)
    # In a set whose apps follow different revisions, only the tenant that was shown can be compared.
    commit = changed and lead.key in incident.apps[:1] and lead.progress in (Progress.MOVING, Progress.WAITING)
    by_hand = any(entry.what is TimelineKind.SYNCED_BY_HAND for entry in changes.entries.get(incident.id, ()))
    if commit:
        incident = changes.note(
            replace(incident, revisions=lead.wanted_revisions), TimelineKind.COMMIT, _commit_sentence(lead)
        )
    if commit or by_hand:
        incident = reported.update(incident, trying=True, retries_out=False)
    tried = (
        entry.text
        for entry in reversed(incident.timeline)
        if entry.what in (TimelineKind.COMMIT, TimelineKind.SYNCED_BY_HAND)
    )
    reason = next(tried, "") if Reported.of(incident).trying else "The failure no longer shows."
    at = lead.findings[0].summary if lead.findings else f"{lead.activity or 'not done yet'}."
    doing = f"{lead.name}: {at}"
    others = f" Not done either: {phrases.listed(phrases.names([t for t in left if t is not lead]))}." * (len(left) > 1)
    apart = card.also_lagging(situation.pick(rollout, incident.strays))
    shown = replace(incident.situation, strip=steps.strip(rollout))
    incident = replace(incident, situation=card.with_impact(shown, rollout, lead, changes.options.argocd_url))
    incident = replace(incident, waiters=situation.waiters(incident, rollout, changes.options))
    changes.put(transition(changes, incident, Phase.MENDING, f"{reason} {doing}{others}\n{apart}".strip()))


def _commit_sentence(tenant: Tenant) -> str:
    commit = ReleaseSummary(
        revisions=tenant.wanted_revisions, subject=tenant.commit_subject, author=tenant.commit_author
    )
    return f"A new commit is being tried: {release.commit_words(commit)}."


def _resolve(changes: PendingChanges, rollout: Rollout, incident: Incident, tenants: Sequence[Tenant]) -> None:
    step, lasted = incident.situation.step, wording.took(incident, changes.now)
    sentences = [
        f"Step {step} passed after {lasted}." if step and step_done(rollout, step) else f"Over after {lasted}."
    ]
    sentences.append(_proof(tenants) if tenants else "The fault no longer shows.")
    change = incident.situation.release
    lead = next(iter(situation.pick(rollout, incident.apps[:1])), None)
    if change and lead and release.is_reverted(change, lead):
        sentences = [_revert_sentence(change, lead, lasted)]
        incident = replace(incident, situation=replace(incident.situation, reverted=True))
    last = next((n for n in reversed(incident.timeline) if n.what in _ATTEMPTS), None)
    if last and last.what is TimelineKind.SYNCED_BY_HAND:
        sentences.append(last.text)
    revisions = tenants[0].wanted_revisions if tenants else incident.revisions
    incident = replace(
        incident,
        revisions=revisions,
        catching_up=incident.situation.blocked.count > 0 and not incident.situation.reverted,
    )
    changes.put(transition(changes, incident, Phase.RESOLVED, " ".join(sentences)))


def _revert_sentence(change: ReleaseSummary, tenant: Tenant, lasted: str) -> str:
    revision = short_revisions(tenant.wanted_revisions)
    if not change.old_version:
        return f"The release was reverted by {revision} after {lasted}. {_proof([tenant])}"
    got = "no longer serves" if change.served else "never got"
    back = f"Back on {change.old_version} after {lasted}; {tenant.name} {got} {change.new_version}."
    return f"{back} The release was reverted by {revision}."


def _proof(tenants: Sequence[Tenant]) -> str:
    first = tenants[0]
    others = f" {phrases.after_the_first(phrases.names(tenants))} recovered too." if len(tenants) > 1 else ""
    if first.sight is Visibility.HUB_ONLY:
        return f"Argo CD reports {first.name} as synced; its pods cannot be seen from here.{others}"
    return f"{first.name} {phrases.serves(first) if first.workloads else 'is synced'}.{others}"

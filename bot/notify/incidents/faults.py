"""Opens and updates the incident of a set that has a fault. `recovery` takes over when the findings are gone."""

from collections.abc import Sequence

from msgspec.structs import replace

from bot.model.causes import Trait
from bot.model.report import Finding, Rollout, Severity, Tenant
from bot.notify import wording
from bot.notify.incidents import recovery, reported, situation
from bot.notify.incidents.lifecycle import note_down, transition
from bot.notify.incidents.reported import Reported
from bot.notify.pending_changes import PendingChanges
from bot.notify.records import Incident, Phase, Situation, TimelineKind, Topic
from bot.views import phrases

_SETTLING = 60  # Tenants that fail together are seen one by one, which deserves no reply.
_LATE_LISTING = 60  # A slow cluster's old faults reach the first start this much later.
_CHANGES = {
    TimelineKind.CAUSE,
    TimelineKind.SPREAD,
    TimelineKind.FAILED_AGAIN,
    TimelineKind.STEP_PASSED,
    TimelineKind.RETRIES_OUT,
    TimelineKind.DOWN,
}


def follow(changes: PendingChanges, rollout: Rollout) -> None:
    findings = [finding for finding in rollout.findings if finding.severity is Severity.FAULT]
    incident = changes.current(rollout.key, Topic.FAULT)
    if incident and Reported.of(incident).unlisted and changes.report.sets_visible:
        unproven = (*incident.unproven, *(t.key for t in rollout.tenants if not situation.recovered(t)))
        incident = reported.update(replace(incident, unproven=tuple(dict.fromkeys(unproven))), unlisted=False)
    if incident and incident.strays:
        drifting = filter(situation.astray, situation.pick(rollout, incident.strays))
        incident = replace(incident, strays=tuple(tenant.key for tenant in drifting))
    if findings:
        _record_failure(changes, rollout, findings, incident or _returning(changes, rollout, findings))
    elif incident:
        recovery.await_proof(changes, rollout, incident)
    recovery.follow_waiting(changes, rollout)


def _returning(changes: PendingChanges, rollout: Rollout, findings: Sequence[Finding]) -> Incident | None:
    """The closed incident that these findings reopen. Another tenant with another cause is a new incident."""
    last = changes.latest(rollout.key, Topic.FAULT)
    if last is None:
        return None
    apps = {key.partition("/")[2] for key in last.apps}
    return last if any(f.app in apps or f.cause in Reported.of(last).causes for f in findings) else None


def _record_failure(
    changes: PendingChanges, rollout: Rollout, findings: Sequence[Finding], known: Incident | None
) -> None:
    seen, tenants = situation.describe(rollout, findings, known, changes.options)
    seen = _with_context(changes, rollout, seen)
    if known is None:
        incident = _open(changes, rollout, seen, tenants)
    else:
        incident = recovery.note_hand_sync(changes, known, situation.pick(rollout, known.unproven))
        incident = _note_change(changes, rollout, incident, seen, tenants) if incident.open else incident
        incident = replace(incident, situation=seen)
        incident = transition(changes, incident, Phase.ACTIVE, wording.cause_line(seen), wording.quote(seen))
    incident = reported.update(incident, causes=(*Reported.of(incident).causes, *(f.cause for f in findings)))
    incident = note_down(changes, _note_retries(changes, incident, findings))
    if known and any(entry.what in _CHANGES for entry in changes.entries.get(incident.id, ())):
        incident = replace(incident, inherited=False)
    earlier = (t.key for t in situation.pick(rollout, incident.unproven) if not situation.recovered(t))
    incident = replace(
        situation.involve(incident, rollout, tenants, changes.options),
        unproven=tuple(dict.fromkeys((*earlier, *(tenant.key for tenant in tenants)))),
        waiters=situation.waiters(incident, rollout, changes.options),
        urgent_since=incident.urgent_since or (None if incident.inherited else changes.now),
    )
    changes.put(incident)


def _with_context(changes: PendingChanges, rollout: Rollout, seen: Situation) -> Situation:
    notice = changes.current(rollout.key, Topic.NOTICE)
    minor = next((finding for finding in rollout.findings if finding.severity is Severity.NOTICE), None)
    if minor and (notice is None or notice.tell_at is not None):
        words = f"{minor.tenant}: {minor.summary}" if minor.tenant else minor.summary
        seen = replace(seen, facts=(*seen.facts, f"🟡 {phrases.shorten(words, 240)}"))
    if not changes.report.sets_visible:
        seen = replace(seen, caveats=("Stale: Argo CD's own objects cannot be read now.", *seen.caveats))
    return seen


def _open(changes: PendingChanges, rollout: Rollout, seen: Situation, tenants: Sequence[Tenant]) -> Incident:
    old = seen.since is not None and seen.since < changes.started - _LATE_LISTING
    inherited = changes.state.started is None or (old and changes.now < changes.started + _LATE_LISTING)
    incident = changes.create(Topic.FAULT, rollout.key, rollout.name, seen, inherited=inherited)
    for other in changes.of(rollout.key):
        # Drift may be days old, and a fault must not be buried in its thread.
        if other.topic is Topic.DRIFT and other.open:
            text = f"Incident {incident.id} covers {rollout.name} for now."
            changes.put(transition(changes, other, Phase.SUPERSEDED, text))
        elif other.catching_up:
            changes.put(replace(other, catching_up=False))
    changes.capture(incident, tenants or rollout.tenants)
    incident = replace(incident, revisions=tenants[0].wanted_revisions if tenants else ())
    incident = transition(changes, incident, Phase.ACTIVE, wording.cause_line(seen), wording.quote(seen))
    return recovery.note_hand_sync(changes, incident, tenants)


def _note_change(
    changes: PendingChanges, rollout: Rollout, incident: Incident, seen: Situation, tenants: Sequence[Tenant]
) -> Incident:
    line, quote, was = wording.cause_line(seen), wording.quote(seen), incident.situation
    told = Reported.of(incident)
    new_cause = next((group for group in seen.troubles if group.finding.cause not in told.causes), None)
    settled = changes.now - incident.opened > _SETTLING
    familiar = {*incident.unproven, *incident.apps}
    newcomers = [tenant for tenant in tenants if tenant.key not in familiar]
    older = bool(tenants) and _of_an_older_commit(seen.troubles[0].finding, tenants[0], incident)
    if seen.step and was.step and seen.step > was.step and recovery.step_done(rollout, was.step):
        text = f"Step {was.step} passed, but step {seen.step} is stuck. {line}"
        incident = changes.note(incident, TimelineKind.STEP_PASSED, text, quote=quote)
    elif new_cause and (new_cause is seen.troubles[0] or settled):
        words = "The cause changed." if new_cause is seen.troubles[0] else "There is another cause too."
        text = f"{words} {wording.trouble_line(new_cause)}"
        incident = changes.note(incident, TimelineKind.CAUSE, text, quote=new_cause.finding.headline)
    elif told.trying and not older:
        incident = changes.note(incident, TimelineKind.FAILED_AGAIN, f"That failed too. {line}", quote=quote)
    elif newcomers and settled:
        finding = next((f for f in newcomers[0].findings if f.severity is Severity.FAULT), seen.troubles[0].finding)
        text = f"Now also {wording.listed(wording.names(newcomers))}: {phrases.shorten(finding.summary, 240)}"
        incident = changes.note(incident, TimelineKind.SPREAD, text, quote=finding.headline)
    elif quote and len(incident.timeline) == 1 and not incident.timeline[0].quote:
        incident = replace(incident, timeline=(replace(incident.timeline[0], quote=quote),))  # The log came late.
    return reported.update(incident, trying=told.trying and older)


def _of_an_older_commit(finding: Finding, tenant: Tenant, incident: Incident) -> bool:
    """A sync that failed for the commit before the fix says nothing of the fix."""
    current = ((), tenant.wanted_revisions, incident.revisions)
    return Trait.BEFORE_SYNC not in finding.cause.traits and tenant.tried_revisions not in current


def _note_retries(changes: PendingChanges, incident: Incident, findings: Sequence[Finding]) -> Incident:
    shown = (group.finding for group in incident.situation.troubles)
    exhausted = [f for f in (*shown, *findings) if f.retry and not f.retry.will_retry]
    if not exhausted or Reported.of(incident).retries_out:
        return incident
    who = phrases.name_list(list(dict.fromkeys(finding.tenant or incident.name for finding in exhausted)), 1)
    text = f"{who}: {phrases.retry_sentence(exhausted[0].retry)}"
    return changes.note(reported.update(incident, retries_out=True), TimelineKind.RETRIES_OUT, text)

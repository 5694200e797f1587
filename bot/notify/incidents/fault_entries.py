"""Writes into the timeline how an open fault has changed since the last report."""

from collections.abc import Sequence

from msgspec.structs import replace

from bot.diagnosis.findings import retry_sentence
from bot.model.causes import Trait
from bot.model.names import name_list
from bot.model.report import Finding, Rollout, Severity, Tenant
from bot.model.revisions import short_revisions
from bot.notify import wording
from bot.notify.incidents import lifecycle, recovery, reported
from bot.notify.incidents.reported import Reported
from bot.notify.pending_changes import PendingChanges
from bot.notify.records import Incident, Phase, Situation, TimelineEntry, TimelineKind
from bot.views import phrases
from bot.views.findings import cause_line

_LATE_EVIDENCE = 10  # Kinds are watched apart, so a Job's event may come seconds after its Application's.
_LISTED_ATTEMPTS = 10
_DIAGNOSES = {
    TimelineKind.OPENED,
    TimelineKind.REOPENED,
    TimelineKind.CAUSE,
    TimelineKind.FAILED_AGAIN,
    TimelineKind.STEP_PASSED,
}


def note_change(
    changes: PendingChanges, rollout: Rollout, incident: Incident, seen: Situation, tenants: Sequence[Tenant]
) -> Incident:
    line, quote, was = wording.cause_line(seen), wording.quote(seen), incident.situation
    if incident.phase is Phase.ACTIVE and was.troubles and was.troubles[0].finding.app == seen.troubles[0].finding.app:
        incident = _note_attempts(changes, _correct(changes, incident, seen), seen)
    so_far = Reported.of(incident)
    new_cause = next((group for group in seen.troubles if group.finding.cause not in so_far.causes), None)
    settled = lifecycle.settled(changes, incident)
    familiar = {*incident.unproven, *incident.apps}
    newcomers = [tenant for tenant in tenants if tenant.key not in familiar]
    older = bool(tenants) and _of_an_older_commit(seen.troubles[0].finding, tenants[0], incident)
    if seen.step and was.step and seen.step > was.step and recovery.step_done(rollout, was.step):
        text = f"Step {was.step} passed, but step {seen.step} is stuck. {line}"
        incident = changes.note(incident, TimelineKind.STEP_PASSED, text, quote=quote)
    elif new_cause and (new_cause is seen.troubles[0] or settled):
        words = "The cause changed." if new_cause is seen.troubles[0] else "There is another cause too."
        text = f"{words} {cause_line(new_cause)}"
        incident = changes.note(incident, TimelineKind.CAUSE, text, quote=new_cause.finding.headline)
    elif so_far.trying and not older:
        incident = changes.note(incident, TimelineKind.FAILED_AGAIN, f"That failed too. {line}", quote=quote)
    elif newcomers and settled:
        finding = next((f for f in newcomers[0].findings if f.severity is Severity.FAULT), seen.troubles[0].finding)
        text = f"Now also {phrases.listed(phrases.names(newcomers))}: {phrases.shorten(finding.summary, 240)}"
        incident = changes.note(incident, TimelineKind.SPREAD, text, quote=finding.headline)
    elif settled:
        incident = _note_relapse(changes, incident, tenants)
    return reported.update(incident, trying=so_far.trying and older)


def _note_relapse(changes: PendingChanges, incident: Incident, tenants: Sequence[Tenant]) -> Incident:
    """A tenant that had recovered may only flap. It is news if it fails with another commit, once for each commit."""
    unproven = set(incident.unproven)
    relapsed = [t for t in tenants if t.key not in unproven and t.wanted_revisions not in ((), incident.revisions)]
    if not relapsed:
        return incident
    again = f" failed again, now with {short_revisions(relapsed[0].wanted_revisions)}"
    finding = next((found for found in relapsed[0].findings if found.severity is Severity.FAULT), None)
    if finding is None or any(again in entry.text for entry in incident.timeline):
        return incident
    text = f"{phrases.listed(phrases.names(relapsed))}{again}: {phrases.shorten(finding.summary, 240)}"
    return changes.note(incident, TimelineKind.SPREAD, text, quote=finding.headline)


def _correct(changes: PendingChanges, incident: Incident, seen: Situation) -> Incident:
    """Rewrites the last diagnosis in the timeline when its evidence was merely late."""
    was, found = incident.situation.troubles[0].finding, seen.troubles[0].finding
    guess, line = wording.cause_line(incident.situation), wording.cause_line(seen)
    entry = next((entry for entry in reversed(incident.timeline) if entry.what in _DIAGNOSES), None)
    if entry is None or not entry.text.endswith(guess) or (was.has_log and not found.has_log):
        return incident
    log_came = found.has_log and not was.has_log
    # A log for a failure whose log was read already belongs to a later attempt.
    just_said = changes.now - entry.at < _LATE_EVIDENCE and (not was.has_log or was.log == found.log)
    if not (just_said or (log_came and was.cause is found.cause and entry.quote == was.headline)):
        return incident
    corrected = replace(entry, text=entry.text.removesuffix(guess) + line, quote=found.headline)
    timeline = tuple(corrected if kept is entry else kept for kept in incident.timeline)
    causes = Reported.of(incident).causes
    if was.cause is not found.cause:
        causes = (
            *(cause for cause in causes if cause != was.cause or entry.what is not TimelineKind.OPENED),
            found.cause,
        )
    return reported.update(replace(incident, timeline=timeline), causes=causes)


def _note_attempts(changes: PendingChanges, incident: Incident, seen: Situation) -> Incident:
    """Argo CD counts the next attempt as soon as one has failed. Past the first few, one entry sums them up."""
    found = seen.troubles[0].finding
    before, retry = incident.situation.troubles[0].finding.retry, found.retry
    if not before or not retry or before.attempt == retry.attempt:
        return incident
    failed = retry.attempt - 1
    if retry.attempt < before.attempt:
        text = "another sync has begun, and fails too."
    elif failed == before.attempt:
        text = f"attempt {failed} failed."
    else:
        text = f"attempts {before.attempt} {'and' if failed == before.attempt + 1 else 'to'} {failed} failed."
    if sum(entry.what is TimelineKind.ATTEMPT for entry in incident.timeline) >= _LISTED_ATTEMPTS:
        text = f"the attempts in between failed too, and Argo CD is at attempt {retry.attempt}."
        incident = replace(incident, timeline=_without_last_summary(incident))
    quoted = found.headline in (entry.quote for entry in incident.timeline)
    who = found.tenant or incident.name
    return changes.note(incident, TimelineKind.ATTEMPT, f"{who}: {text}", quote="" if quoted else found.headline)


def _without_last_summary(incident: Incident) -> tuple[TimelineEntry, ...]:
    summaries = [entry for entry in incident.timeline if entry.what is TimelineKind.ATTEMPT][_LISTED_ATTEMPTS:]
    return tuple(entry for entry in incident.timeline if entry not in summaries)


def _of_an_older_commit(finding: Finding, tenant: Tenant, incident: Incident) -> bool:
    """A sync that failed for the commit before the fix says nothing of the fix."""
    current = ((), tenant.wanted_revisions, incident.revisions)
    return Trait.BEFORE_SYNC not in finding.cause.traits and tenant.tried_revisions not in current


def note_retries_out(changes: PendingChanges, incident: Incident, findings: Sequence[Finding]) -> Incident:
    shown = (group.finding for group in incident.situation.troubles)
    exhausted = [f for f in (*shown, *findings) if f.retry and not f.retry.will_retry]
    if not exhausted or Reported.of(incident).retries_out:
        return incident
    who = name_list(list(dict.fromkeys(finding.tenant or incident.name for finding in exhausted)), 1)
    text = f"{who}: {retry_sentence(exhausted[0].retry)}"
    return changes.note(reported.update(incident, retries_out=True), TimelineKind.RETRIES_OUT, text)

"""Opens and updates the incident of a set that has a fault. `recovery` takes over when the findings are gone."""

from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import asdict, replace

from bot.model.report import Finding, Rollout, Severity, Tenant
from bot.model.situation import ReleaseSummary
from bot.notify import wording
from bot.notify.incidents import fault_entries, lifecycle, recovery, reported, situation, step_order
from bot.notify.incidents.lifecycle import note_down, transition
from bot.notify.incidents.reported import Reported
from bot.notify.pending_changes import PendingChanges
from bot.notify.records import Incident, Phase, Situation, TimelineKind, Topic
from bot.views import phrases

_LATE_LISTING = 60  # A slow cluster's old faults reach the first start this much later.
_CHANGES = {
    TimelineKind.CAUSE,
    TimelineKind.SPREAD,
    TimelineKind.FAILED_AGAIN,
    TimelineKind.STEP_PASSED,
    TimelineKind.RETRIES_OUT,
    TimelineKind.DOWN,
    TimelineKind.OUT_OF_ORDER,
}


def follow(changes: PendingChanges, rollout: Rollout) -> None:
    findings = [finding for finding in rollout.findings if finding.severity is Severity.FAULT]
    incident = changes.current(rollout.key, Topic.FAULT)
    if incident and Reported.of(incident).unlisted and changes.report.sets_visible:
        unproven = (*incident.unproven, *(t.key for t in rollout.tenants if not situation.recovered(t)))
        incident = reported.update(replace(incident, unproven=tuple(dict.fromkeys(unproven))), unlisted=False)
    if incident and incident.strays:
        drifting = filter(situation.is_lagging, situation.pick(rollout, incident.strays))
        incident = replace(incident, strays=tuple(tenant.key for tenant in drifting))
    if findings:
        _record_failure(changes, rollout, findings, incident or _returning(changes, rollout, findings))
    elif incident:
        incident = _note_out_of_order(changes, incident, step_order.warning(rollout, incident))
        recovery.await_proof(changes, rollout, incident)


def _returning(changes: PendingChanges, rollout: Rollout, findings: Sequence[Finding]) -> Incident | None:
    """The closed incident that these findings would reopen. Another tenant with another cause is a new incident."""
    for closed in lifecycle.reopenable(changes, rollout.key, Topic.FAULT):
        soon = changes.now < (closed.closed or 0) + changes.options.reopen_within
        if _matches(closed, findings, any) and (soon or lifecycle.is_quiet(closed)):
            return closed
        if _matches(closed, findings, all) and lifecycle.occurrences(closed) > 1:
            return closed  # It flaps.
    return None


def _matches(incident: Incident, findings: Sequence[Finding], how: Callable[[Iterable[bool]], bool]) -> bool:
    """Whether a finding has `any` or `all` of the incident's tenant and cause. A fault of the set has no tenant."""
    apps = {key.partition("/")[2] for key in (*incident.apps, *incident.failed)} or {""}
    causes = Reported.of(incident).causes
    return any(how(((finding.app or "") in apps, finding.cause in causes)) for finding in findings)


def _record_failure(
    changes: PendingChanges, rollout: Rollout, findings: Sequence[Finding], known: Incident | None
) -> None:
    seen, tenants = situation.describe(rollout, findings, known, changes.options)
    quiet = known and lifecycle.stays_quiet(known, seen, tenants, findings)
    if known and quiet and (Reported.of(known).out_of_order or not step_order.warning(rollout, known)):
        return
    if known is None:
        incident = _open(changes, rollout, findings, seen, tenants)
    else:
        incident = recovery.note_hand_sync(changes, known, situation.pick(rollout, known.unproven))
        if incident.open:
            incident = fault_entries.note_change(changes, rollout, incident, seen, tenants)
        elif tenants:
            incident = replace(incident, revisions=tenants[0].wanted_revisions)
        incident = replace(incident, situation=seen)
        incident = transition(changes, incident, Phase.ACTIVE, wording.cause_line(seen), wording.quote(seen))
    # Drift may be days old, and a fault must not be buried in its thread.
    if drift := changes.current(rollout.key, Topic.DRIFT):
        text = f"Incident {incident.id} covers {rollout.name} for now."
        changes.put(transition(changes, drift, Phase.SUPERSEDED, text))
    incident = reported.update(incident, causes=(*Reported.of(incident).causes, *(f.cause for f in findings)))
    incident = note_down(changes, fault_entries.note_retries_out(changes, incident, findings))
    warning = step_order.warning(rollout, incident)
    incident = _note_out_of_order(changes, incident, warning)
    if known and any(entry.what in _CHANGES for entry in changes.entries.get(incident.id, ())):
        incident = replace(incident, inherited=False)
    if seen.release and (incident.release or seen.release).revisions == seen.release.revisions:
        incident = replace(incident, release=_completed(incident.release or seen.release, seen.release))
    keys = [tenant.key for tenant in tenants]
    earlier = (t.key for t in situation.pick(rollout, incident.unproven) if not situation.recovered(t))
    incident = replace(
        situation.involve(incident, rollout, tenants, changes.options),
        situation=_with_context(changes, rollout, incident, warning),
        unproven=tuple(dict.fromkeys((*earlier, *keys))),
        failed=tuple(dict.fromkeys((*incident.failed, *keys))),
        waiters=situation.waiters(incident, rollout, changes.options),
        urgent_since=incident.urgent_since or (None if incident.inherited else changes.now),
    )
    changes.put(incident)


def _completed(first: ReleaseSummary, later: ReleaseSummary) -> ReleaseSummary:
    """The subject or the new version may come late. The old version is right only at first."""
    return replace(first, **{name: value for name, value in asdict(later).items() if not getattr(first, name)})


def _note_out_of_order(changes: PendingChanges, incident: Incident, warning: str) -> Incident:
    if not warning or Reported.of(incident).out_of_order:
        return incident
    return changes.note(reported.update(incident, out_of_order=True), TimelineKind.OUT_OF_ORDER, warning)


def _with_context(changes: PendingChanges, rollout: Rollout, incident: Incident, warning: str) -> Situation:
    """Adds that it flaps, and the warning or else the set's first notice, unless that has a message of its own."""
    seen, notice = incident.situation, changes.current(rollout.key, Topic.NOTICE)
    notices = [finding for finding in rollout.findings if finding.severity is Severity.NOTICE]
    if warning:
        seen = replace(seen, urgent=f"🚨 {phrases.shorten(warning, 240)}")
    elif notices and (notice is None or notice.tell_at is not None):
        words = f"{notices[0].tenant}: {notices[0].summary}" if notices[0].tenant else notices[0].summary
        seen = replace(seen, facts=(*seen.facts, f"🟡 {phrases.shorten(words, 240)}"))
    if lifecycle.is_flapping(incident):
        flaps = f"🔁 It flaps: it has failed {lifecycle.occurrences(incident)} times."
        seen = replace(seen, facts=(*seen.facts, flaps))
    if not changes.report.sets_visible:
        seen = replace(seen, caveats=("Stale: Argo CD's own objects cannot be read now.", *seen.caveats))
    return seen


def _open(
    changes: PendingChanges, rollout: Rollout, findings: Sequence[Finding], seen: Situation, tenants: Sequence[Tenant]
) -> Incident:
    old = seen.since is not None and seen.since < changes.started - _LATE_LISTING
    inherited = changes.state.started is None or (old and changes.now < changes.started + _LATE_LISTING)
    incident = changes.create(Topic.FAULT, rollout.key, rollout.name, seen, inherited=inherited)
    closed = lifecycle.reopenable(changes, rollout.key, Topic.FAULT)
    incident = reported.update(incident, repeat=any(_matches(other, findings, all) for other in closed))
    for other in changes.of(rollout.key):
        if other.catching_up:
            changes.put(replace(other, catching_up=False))
    changes.capture(incident, tenants or rollout.tenants)
    incident = replace(incident, revisions=tenants[0].wanted_revisions if tenants else ())
    incident = transition(changes, incident, Phase.ACTIVE, wording.cause_line(seen), wording.quote(seen))
    return recovery.note_hand_sync(changes, incident, tenants)

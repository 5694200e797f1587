"""Intended waits and notices. Each is posted only if it outlasts its delay, and it mentions nobody."""

from msgspec.structs import replace

from bot.model.report import Finding, Rollout, Severity, Visibility
from bot.notify import wording
from bot.notify.incidents import lifecycle, reported, situation
from bot.notify.incidents.lifecycle import transition
from bot.notify.incidents.reported import Reported
from bot.notify.pending_changes import PendingChanges
from bot.notify.records import Incident, Phase, TimelineKind, Topic
from bot.views.findings import cause_line


def follow(changes: PendingChanges, rollout: Rollout) -> None:
    _follow(changes, rollout, Topic.HOLD, Severity.HELD, changes.options.held_after)
    _follow(changes, rollout, Topic.NOTICE, Severity.NOTICE, changes.options.notice_after)


def _follow(changes: PendingChanges, rollout: Rollout, topic: Topic, severity: Severity, delay: float) -> None:
    incident = changes.current(rollout.key, topic)
    findings = [finding for finding in rollout.findings if finding.severity is severity]
    if findings and (incident is None or incident.tell_at is not None):
        findings = _unexplained(changes, rollout, findings)
    if findings:
        _update(changes, rollout, topic, findings, delay)
    elif incident and _is_visible(changes, rollout, incident):
        words = "The wait ended" if topic is Topic.HOLD else "It no longer shows,"
        incident = replace(incident, catching_up=bool(incident.waiters))
        text = f"{words} after {wording.took(incident, changes.now)}."
        changes.put(transition(changes, incident, Phase.RESOLVED, text))
    elif incident and incident.tell_at is not None:
        lifecycle.mark_unseen(changes, incident, rollout.name)  # It may be over, and so must not be posted.


def _unexplained(changes: PendingChanges, rollout: Rollout, findings: list[Finding]) -> list[Finding]:
    """The findings that no open alert covers. A fault's message includes the notices of its set."""
    alarms = [
        incident
        for incident in changes.of(rollout.key)
        if (incident.open or lifecycle.is_quiet(incident)) and not incident.calm
    ]
    if findings[0].severity is Severity.NOTICE and any(alarm.topic is Topic.FAULT for alarm in alarms):
        return []
    apps = {key.partition("/")[2] for alarm in alarms for key in alarm.unproven}
    return [finding for finding in findings if finding.app not in apps]


def _is_visible(changes: PendingChanges, rollout: Rollout, incident: Incident) -> bool:
    tenants = situation.pick(rollout, incident.unproven)
    stale = any(tenant.sight is Visibility.STALE or tenant.doubt for tenant in tenants)
    return changes.report.sets_visible and situation.is_seen(rollout, incident) and not stale


def _update(changes: PendingChanges, rollout: Rollout, topic: Topic, findings: list[Finding], delay: float) -> None:
    incident = lifecycle.latest(changes, rollout.key, topic)
    if incident and not incident.open and findings[0].cause not in Reported.of(incident).causes:
        incident = None
    seen, tenants = situation.describe(rollout, findings, incident, changes.options)
    if incident and lifecycle.stays_quiet(incident, seen, tenants, findings):
        return
    causes = Reported.of(incident).causes if incident else ()
    if incident is None:
        incident = changes.create(topic, rollout.key, rollout.name, seen, inherited=changes.state.started is None)
        seen = incident.situation
        incident = replace(incident, tell_at=(seen.since or changes.now) + delay)
    elif incident.open and (fresh := next((t for t in seen.troubles if t.finding.cause not in causes), None)):
        incident = changes.note(incident, TimelineKind.CAUSE, f"Also: {cause_line(fresh)}")
    incident = transition(changes, replace(incident, situation=seen), Phase.ACTIVE, wording.cause_line(seen))
    incident = replace(
        situation.involve(incident, rollout, tenants, changes.options),
        unproven=tuple(tenant.key for tenant in tenants),
        waiters=situation.waiters(incident, rollout, changes.options),
    )
    changes.put(reported.update(incident, causes=(*causes, *(finding.cause for finding in findings))))

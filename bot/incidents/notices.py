"""Intended waits and oddities. Each gets one calm message if it lasts, and none if it does not."""

from msgspec.structs import replace

from bot.incidents import situation, wording
from bot.incidents.draft import Draft
from bot.incidents.records import Happening, Incident, Phase, Topic
from bot.model.report import Finding, Rollout, Severity, Sight


def follow(draft: Draft, rollout: Rollout) -> None:
    _follow(draft, rollout, Topic.HOLD, Severity.HELD, draft.options.held_after)
    _follow(draft, rollout, Topic.NOTICE, Severity.NOTICE, draft.options.notice_after)


def _follow(draft: Draft, rollout: Rollout, topic: Topic, severity: Severity, delay: float) -> None:
    incident = draft.current(rollout.key, topic)
    findings = [finding for finding in rollout.findings if finding.severity is severity]
    if findings and (incident is None or incident.tell_at is not None):
        findings = _unexplained(draft, rollout, findings)
    if findings:
        _last(draft, rollout, topic, findings, incident or draft.recent(rollout.key, topic), delay)
    elif incident and _in_sight(draft, rollout, incident):
        words = "The wait ended" if topic is Topic.HOLD else "It no longer shows,"
        incident = replace(incident, catching_up=bool(incident.waiters))
        draft.close(incident, Phase.RESOLVED, f"{words} after {wording.took(incident, draft.now)}.")


def _unexplained(draft: Draft, rollout: Rollout, findings: list[Finding]) -> list[Finding]:
    """What no open alarm covers. A fault's message mentions the oddities of its set."""
    alarms = [incident for incident in draft.of(rollout.key) if incident.open and not incident.calm]
    if findings[0].severity is Severity.NOTICE and any(alarm.topic is Topic.FAULT for alarm in alarms):
        return []
    apps = {key.partition("/")[2] for alarm in alarms for key in alarm.unproven}
    return [finding for finding in findings if finding.app not in apps]


def _in_sight(draft: Draft, rollout: Rollout, incident: Incident) -> bool:
    stale = any(tenant.sight is Sight.STALE for tenant in situation.pick(rollout, incident.unproven))
    return draft.report.sets_visible and situation.judged(rollout) and not stale


def _last(
    draft: Draft, rollout: Rollout, topic: Topic, findings: list[Finding], known: Incident | None, delay: float
) -> None:
    if known and not known.open and findings[0].cause not in known.told:
        known = None
    seen, tenants = situation.describe(rollout, findings, known, draft.options)
    line = wording.cause_line(seen)
    if known is None:
        incident = draft.open(topic, rollout.key, rollout.name, seen, inherited=draft.ledger.started is None)
        incident = draft.note(incident, Happening.OPENED, f"{seen.title}. {line}")
        incident = replace(incident, tell_at=(incident.situation.since or draft.now) + delay)
    elif not known.open:
        incident = draft.note(replace(draft.reopen(known), situation=seen), Happening.REOPENED, f"It is back. {line}")
    else:
        incident = replace(known, situation=seen)
        if fresh := next((t for t in seen.troubles if t.finding.cause not in known.told), None):
            incident = draft.note(incident, Happening.CAUSE, f"Also: {wording.trouble_line(fresh)}")
    incident = replace(
        situation.involve(incident, rollout, tenants, draft.options),
        unproven=tuple(tenant.key for tenant in tenants),
        told=tuple(dict.fromkeys((*incident.told, *(finding.cause for finding in findings)))),
        waiters=situation.waiters(incident, rollout, draft.options),
    )
    draft.put(incident)

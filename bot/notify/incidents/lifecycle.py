"""The life of an incident, whatever its topic. Every change of phase goes through `transition`."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from bot.model.report import Finding, Rollout, Severity, Tenant, Verdict
from bot.notify.incidents import reported, situation
from bot.notify.incidents.reported import Reported
from bot.notify.pending_changes import PendingChanges
from bot.notify.records import Incident, Phase, Situation, TimelineKind, Topic
from bot.views import phrases

_SETTLING = 60  # Tenants that fail together are seen one by one, which is not the incident spreading.
_NOTICE_RETURNS_WITHIN = 86400  # Some notices come back with every rollout.
_FLAPS_WITHIN = 3600
_FLAPPING = 3  # occurrences
_ENDINGS = {
    Phase.RESOLVED: TimelineKind.RESOLVED,
    Phase.DELETED: TimelineKind.CLOSED,
    Phase.DISMISSED: TimelineKind.CLOSED,
}
_SEVERITIES = {Topic.FAULT: Severity.FAULT, Topic.HOLD: Severity.HELD, Topic.NOTICE: Severity.NOTICE}


def transition(
    changes: PendingChanges, incident: Incident, phase: Phase, text: str, quote: str = "", user: str = ""
) -> Incident:
    """Returns the incident in this phase, with a timeline entry if the change deserves one. The caller saves it.

    For ACTIVE, `text` and `quote` say what is wrong. For the other phases, `user` and `text` become its status.
    """
    if phase is Phase.ACTIVE and not incident.timeline:
        incident = changes.note(incident, TimelineKind.OPENED, f"{incident.situation.title}. {text}", quote=quote)
    elif phase is Phase.ACTIVE and incident.phase in _ENDINGS:
        incident = _reopen(changes, incident, text, quote)
    elif phase is Phase.UNSEEN and incident.phase is not phase:
        incident = changes.note(incident, TimelineKind.SIGHT, text)
    elif phase in _ENDINGS:
        quiet = phase is Phase.DISMISSED
        incident = changes.note(incident, _ENDINGS[phase], text, user=user)
        incident = reported.update(incident, trying=False, retries_out=False, down=False, quiet=quiet)
        incident = incident if quiet else reported.update(incident, out_of_order=False)
        incident = replace(incident, unproven=incident.unproven if quiet else (), strays=(), mute=None)
    status = "" if phase is Phase.ACTIVE else f"{user} {text}".strip()
    closed = changes.now if phase in (*_ENDINGS, Phase.SUPERSEDED) else None
    return replace(incident, phase=phase, status=status, closed=closed)


def _reopen(changes: PendingChanges, incident: Incident, text: str, quote: str) -> Incident:
    words = "It has changed since it was closed."
    if not is_quiet(incident):
        incident = replace(incident, reopenings=incident.reopenings + 1)
        words = "It is back."
        if occurrences(incident) == _FLAPPING and not incident.calm:
            words += f" It flaps: this has happened {_FLAPPING} times. Further returns only update the alert."
    incident = changes.note(incident, TimelineKind.REOPENED, f"{words} {text}", quote=quote)
    return replace(reported.update(incident, quiet=False), catching_up=False, inherited=False, urgent_since=None)


def mark_unseen(changes: PendingChanges, incident: Incident, what: str) -> None:
    changes.put(transition(changes, incident, Phase.UNSEEN, f"{what} cannot be seen now, so this stays open."))


def note_down(changes: PendingChanges, incident: Incident) -> Incident:
    """Notes, once, that a tenant is down."""
    down, so_far = incident.situation.down, Reported.of(incident)
    if down.count and not so_far.down:
        text = f"{phrases.listed(down)} {'is' if down.count == 1 else 'are'} down: no pod serves."
        incident = changes.note(incident, TimelineKind.DOWN, text)
    return reported.update(incident, down=so_far.down or down.count > 0, most_down=max(so_far.most_down, down.count))


def more_are_down(incident: Incident, seen: Situation) -> bool:
    """It compares with the most so far, because a tenant in a crash loop is down, up and down again."""
    return seen.down.count > max(Reported.of(incident).most_down, incident.situation.down.count)


def settled(changes: PendingChanges, incident: Incident) -> bool:
    return changes.now - incident.opened > _SETTLING


def reopenable(changes: PendingChanges, rollout: str, topic: Topic) -> list[Incident]:
    """The closed incidents that are not final yet, the last to close first."""
    closed = (i for i in changes.of(rollout) if i.topic is topic and not i.open)
    return sorted(
        (i for i in closed if is_quiet(i) or changes.now < final_at(changes, i)), key=lambda i: -(i.closed or 0)
    )


def latest(changes: PendingChanges, rollout: str, topic: Topic) -> Incident | None:
    return changes.current(rollout, topic) or next(iter(reopenable(changes, rollout, topic)), None)


def final_at(changes: PendingChanges, incident: Incident) -> float:
    """When a closed incident can no longer reopen. A fault is remembered longer, to notice that it flaps."""
    window = changes.options.reopen_within
    if incident.topic is Topic.NOTICE:
        window = _NOTICE_RETURNS_WITHIN
    elif incident.topic is Topic.FAULT and window:
        window = max(4 * window, _FLAPS_WITHIN)
    return (incident.closed or changes.now) + window


def occurrences(incident: Incident) -> int:
    return 1 + Reported.of(incident).repeat + incident.reopenings


def is_flapping(incident: Incident) -> bool:
    return occurrences(incident) >= _FLAPPING


def starts_over(changes: PendingChanges, incident: Incident) -> bool:
    """Whether this decision reopened it as something that people must hear of and take again."""
    if not any(entry.what is TimelineKind.REOPENED for entry in changes.entries.get(incident.id, ())):
        return False
    before = changes.state.incidents[incident.id]
    return before.phase is Phase.DISMISSED or not is_flapping(before)


def is_quiet(incident: Incident) -> bool:
    """A person closed it, and its problem has not been seen to end. 0.1.0 reads that phase as DELETED."""
    return incident.phase in (Phase.DISMISSED, Phase.DELETED) and Reported.of(incident).quiet


def stays_quiet(incident: Incident, seen: Situation, tenants: Sequence[Tenant], findings: Iterable[Finding]) -> bool:
    """Whether a person closed this very problem: no cause, tenant, outage or failed commit has been added."""
    if not is_quiet(incident) or more_are_down(incident, seen):
        return False
    known, causes = {*incident.unproven, *incident.apps}, Reported.of(incident).causes
    synced_since = (t for t in tenants if t.key in incident.apps[:1] and (t.sync_started or 0) > (incident.closed or 0))
    return (
        all(finding.cause in causes for finding in findings)
        and all(tenant.key in known for tenant in tenants)
        and all(incident.revisions in ((), tenant.tried_revisions) for tenant in synced_since)
    )


def follow_quiet(changes: PendingChanges, rollout: Rollout) -> None:
    """Once the problem of a closed incident is seen to have ended, its return counts as a new problem."""
    for incident in filter(is_quiet, changes.of(rollout.key)):
        tenants = situation.pick(rollout, incident.unproven)
        if incident.topic is Topic.DRIFT:
            over = all(tenant.verdict is Verdict.CURRENT for tenant in tenants)
        else:
            found = any(finding.severity is _SEVERITIES[incident.topic] for finding in rollout.findings)
            over = not found and situation.is_seen(rollout, incident) and all(map(situation.recovered, tenants))
        if over and changes.report.sets_visible:
            end_quiet(changes, incident, "It no longer shows.")


def end_quiet(changes: PendingChanges, incident: Incident, text: str) -> None:
    """The incident stays closed rather than resolved, and its thread gets no reply."""
    incident = changes.note(reported.update(incident, quiet=False), TimelineKind.SIGHT, text)
    changes.put(replace(incident, unproven=(), status=f"{incident.status}\nSince then: {text}"))

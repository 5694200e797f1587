"""Applies what people asked for, on any replica, to the incidents. It also ends an ack that no longer covers one."""

from collections.abc import Iterable

from msgspec.structs import replace

from bot.notify.incidents import lifecycle, reported
from bot.notify.incidents.reported import Reported
from bot.notify.pending_changes import PendingChanges
from bot.notify.records import Ack, HandOver, Incident, Phase, TimelineEntry, TimelineKind

_WORSE = {TimelineKind.STEP_PASSED, TimelineKind.OUT_OF_ORDER}
_QUIET = "No recovery was seen. stepwatch stays quiet about it until it changes."


def follow(changes: PendingChanges) -> None:
    acks = (HandOver(a.incident, TimelineKind.ACKED, a.user, a.at, a.user_name) for a in changes.state.acks.values())
    by_incident: dict[str, list[HandOver]] = {}
    for request in (*acks, *changes.state.hand_overs.values()):
        by_incident.setdefault(request.incident, []).append(request)
    for incident in list(changes.incidents.values()):
        for request in _unapplied(incident, by_incident.get(incident.id, ())):
            incident = reported.update(incident, applied=(*Reported.of(incident).applied, request.id))
            if incident.open or request.what is TimelineKind.NOTE:
                incident = _apply(changes, incident, request)
        changes.put(_lapse(changes, incident))


def with_late_notes(incident: Incident, requests: Iterable[HandOver]) -> Incident:
    """Adds the notes that the engine has not applied, as it never does once the incident is archived."""
    own = (request for request in requests if request.incident == incident.id and request.what is TimelineKind.NOTE)
    notes = (
        TimelineEntry(note.at, note.what, _noted(note), incident.id, incident.name, user=note.user_name or note.user)
        for note in _unapplied(incident, own)
    )
    return replace(incident, timeline=(*incident.timeline, *notes))


def _unapplied(incident: Incident, requests: Iterable[HandOver]) -> list[HandOver]:
    ordered = sorted(requests, key=lambda request: request.at)
    applied = Reported.of(incident).applied if ordered else ()
    return [request for request in ordered if request.id not in applied]


def _apply(changes: PendingChanges, incident: Incident, request: HandOver) -> Incident:
    user, holder = request.user_name or request.user, incident.ack
    match request.what:
        case TimelineKind.ACKED if not holder or holder.user != request.user:
            text = f"took over from {holder.called}." if holder else "took it."
            incident = replace(incident, ack=Ack(incident.id, request.user, request.at, request.user_name))
        case TimelineKind.ASSIGNED:
            ack = Ack(incident.id, request.assignee, request.at, request.assignee_name)
            text, incident = f"assigned it to {ack.called}.", replace(incident, ack=ack)
        case TimelineKind.UNACKED if holder:
            whose = "gave it up" if holder.user == request.user else f"took it away from {holder.called}"
            text, incident = f"{whose}. Nobody has it now.", _untake(changes, incident)
        case TimelineKind.NOTE:
            text = _noted(request)
        case TimelineKind.ESCALATED:
            text = "escalated it."
        case TimelineKind.CLOSED:
            reason = f": “{request.text}”" if request.text else ""
            return lifecycle.transition(changes, incident, Phase.DISMISSED, f"closed it{reason}. {_QUIET}", user=user)
        case _:
            return incident
    return changes.note(incident, request.what, text, user=user, at=request.at)


def _noted(request: HandOver) -> str:
    return f"noted: {request.text}"


def _untake(changes: PendingChanges, incident: Incident) -> Incident:
    """Paging, reminders and escalation count from now."""
    return replace(incident, ack=None, urgent_since=incident.urgent_since and changes.now)


def _lapse(changes: PendingChanges, incident: Incident) -> Incident:
    before = changes.state.incidents.get(incident.id)
    if not (incident.ack and incident.open and before) or before is incident or incident.calm:
        return incident
    kinds = {entry.what for entry in changes.entries.get(incident.id, ())}
    known = {*before.unproven, *before.apps, *before.failed}
    more_failed = TimelineKind.SPREAD in kinds or not known.issuperset(incident.unproven)
    spread = more_failed and not Reported.of(before).unlisted
    if lifecycle.starts_over(changes, incident):
        event = "came back"
    elif (
        kinds & _WORSE
        or lifecycle.more_are_down(before, incident.situation)
        or (spread and lifecycle.settled(changes, incident))
    ):
        event = "got worse"
    else:
        return incident
    text = f"{incident.ack.called} took it before it {event}, so it needs taking again."
    return changes.note(_untake(changes, incident), TimelineKind.ACK_LAPSED, text)

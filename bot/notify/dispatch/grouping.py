"""Decides which message shows an incident. However many open at once, a channel gets only a few."""

from collections.abc import Sequence

from msgspec.structs import replace

from bot.notify import routing
from bot.notify.dispatch import mutes
from bot.notify.pending_changes import PendingChanges
from bot.notify.records import Form, Incident, Message, Phase, Topic, short_id

_WINDOW = 600
# At most this many separate messages within this many seconds, since a large fleet always has a notice somewhere.
_ALARMS = (4, _WINDOW)
_DRIFT = (2, _WINDOW)
_NOTICES = (2, 6 * 3600)
_SAME_BURST = 120  # Later than this, a failure gets its own message again if the window has room for one.
_SHARED_FOR = 6 * 3600  # Keeps a message from growing for ever, and a new failure from being buried in an old one.


def assign_messages(changes: PendingChanges) -> None:
    _split_changed(changes)
    if changes.options.rules:
        _withdraw_hidden(changes)
    shown = {(key, m.channel, m.form is Form.TEAM) for m in changes.messages.values() for key in m.incidents}
    unposted: dict[str, list[Incident]] = {}
    teams: dict[str, list[Incident]] = {}
    for incident in list(changes.incidents.values()):
        if incident.phase is not Phase.ACTIVE or incident.mute:
            continue
        if incident.tell_at is not None:
            if not changes.reached(incident.tell_at):
                continue
            changes.put(incident := replace(incident, tell_at=None))
        for recipients in incident.audiences:
            if (incident.id, recipients.channel, False) not in shown:
                unposted.setdefault(recipients.channel, []).append(incident)
        if incident.waiters and changes.reached(incident.opened + changes.options.tenant_notice_after):
            due = (w for w in incident.waiters if not w.done and not mutes.holds_back(changes, w))
            for channel in dict.fromkeys(waiter.channel for waiter in due):
                if (incident.id, channel, True) not in shown:
                    teams.setdefault(channel, []).append(incident)
    _fill_restored(changes, unposted)
    for channel, incidents in unposted.items():
        _summarise(changes, channel, [incident for incident in incidents if incident.inherited])
        new = [incident for incident in incidents if not incident.inherited]
        for limit in (_ALARMS, _DRIFT, _NOTICES):
            _post_new(changes, channel, [incident for incident in new if _rate_limit(incident) == limit])
    for channel, incidents in teams.items():
        recent = _recent(changes, channel, _WINDOW, Form.TEAM)
        _add_to_message(changes, channel, Form.TEAM, incidents, next(iter(recent), None))


def _rate_limit(incident: Incident) -> tuple[int, int]:
    """Each kind of incident has its own limit, so that notices cannot crowd out an alarm."""
    if incident.topic in (Topic.FAULT, Topic.BLIND) or incident.situation.down.count:
        return _ALARMS
    return _NOTICES if incident.calm else _DRIFT


def _split_changed(changes: PendingChanges) -> None:
    """Takes an incident out of a shared message once that message no longer describes it."""
    for message in list(changes.messages.values()):
        if len(message.incidents) < 2 or message.form not in (Form.SUMMARY, Form.ALERT):
            continue
        leaving = {
            incident.id
            for incident in changes.members(message)
            if incident.phase is Phase.ACTIVE
            and (
                not incident.inherited if message.form is Form.SUMMARY else incident.situation.shared != message.shared
            )
        }
        if len(leaving) == len(message.incidents):
            leaving.remove(message.incidents[0])
        _remove_from(changes, message, leaving)


def _withdraw_hidden(changes: PendingChanges) -> None:
    """A rule may be newer than a message. Its incidents then go on in the default channel."""
    options = changes.options
    for incident in list(changes.incidents.values()):
        if any(
            not routing.may_hear(recipients.channel, incident.rollout, options) for recipients in incident.audiences
        ):
            moved = (
                a if routing.may_hear(a.channel, incident.rollout, options) else replace(a, channel=options.channel)
                for a in incident.audiences
            )
            changes.put(replace(incident, audiences=routing.merged(moved, options)))
    for message in list(changes.messages.values()):
        if message.form is not Form.TEAM and options.rules_of(message.channel):
            members = changes.members(message)
            _remove_from(
                changes, message, {i.id for i in members if not routing.may_hear(message.channel, i.rollout, options)}
            )


def _remove_from(changes: PendingChanges, message: Message, leaving: set[str]) -> None:
    if leaving:
        incidents = tuple(key for key in message.incidents if key not in leaving)
        pending = tuple(entry for entry in message.pending if entry.incident not in leaving)
        changes.put_message(replace(message, incidents=incidents, pending=pending))


def _fill_restored(changes: PendingChanges, unposted: dict[str, list[Incident]]) -> None:
    """A restored message takes back the incidents that its metadata had no room for."""
    for message in list(changes.messages.values()):
        if message.vacancies and changes.report.sets_visible:
            waiting = unposted.get(message.channel, [])
            fitting = [i for i in waiting if i.inherited and message.shared in ("", i.situation.shared)]
            taken = dict.fromkeys(incident.id for incident in fitting[: message.vacancies])
            unposted[message.channel] = [incident for incident in waiting if incident.id not in taken]
            changes.put_message(replace(message, incidents=(*message.incidents, *taken), vacancies=0))


def _summarise(changes: PendingChanges, channel: str, incidents: Sequence[Incident]) -> None:
    """A lone fault keeps its message to itself, since a message for one incident shows all of it."""
    faults = [incident for incident in incidents if incident.topic is Topic.FAULT]
    others = [incident for incident in incidents if incident.topic is not Topic.FAULT]
    if faults:
        _add_to_message(changes, channel, Form.SUMMARY, faults, next(iter(_summaries(changes, channel)), None))
    if others:
        shareable = (m for m in _summaries(changes, channel) if [i.topic for i in changes.members(m)] != [Topic.FAULT])
        _add_to_message(changes, channel, Form.SUMMARY, others, next(shareable, None))


def _summaries(changes: PendingChanges, channel: str) -> list[Message]:
    summaries = _recent(changes, channel, _SHARED_FOR, Form.SUMMARY)
    return [message for message in summaries if any(i.inherited and i.open for i in changes.members(message))]


def _post_new(changes: PendingChanges, channel: str, incidents: Sequence[Incident]) -> None:
    if not incidents:
        return
    most, window = limit = _rate_limit(incidents[0])
    recent = [
        message
        for message in _recent(changes, channel, window, Form.ALERT, Form.BURST)
        if any(_rate_limit(member) == limit for member in changes.members(message)[:1])
    ]
    burst = next((message for message in recent if message.form is Form.BURST), None)
    room = most - sum(message.form is Form.ALERT for message in recent)
    if burst and changes.now - burst.created < _SAME_BURST:
        room = 0
    groups = _without_a_message(changes, channel, incidents)
    own = groups if len(groups) <= room else [group for group in groups if len(group) > 1][: max(room, 0)]
    for group in own:
        _add_to_message(changes, channel, Form.ALERT, group, None)
    if rest := [incident for group in groups[len(own) :] for incident in group]:
        _add_to_message(changes, channel, Form.BURST, rest, burst)


def _without_a_message(changes: PendingChanges, channel: str, incidents: Sequence[Incident]) -> list[list[Incident]]:
    """Adds incidents to the messages of their outside causes, and returns the others by cause, most first."""
    by_cause: dict[str, list[Incident]] = {}
    for incident in incidents:
        shared = incident.situation.shared if incident.topic is Topic.FAULT else ""
        by_cause.setdefault(shared or incident.id, []).append(incident)
    for message in _recent(changes, channel, _SHARED_FOR, Form.ALERT):
        causes = {member.situation.shared for member in changes.members(message) if member.phase is Phase.ACTIVE}
        if len(causes) == 1 and (joining := by_cause.pop(causes.pop(), None)):
            _add_to_message(changes, channel, Form.ALERT, joining, message)
    return sorted(by_cause.values(), key=len, reverse=True)


def _recent(changes: PendingChanges, channel: str, age: float, *forms: Form) -> list[Message]:
    found = (m for m in changes.messages.values() if m.channel == channel and m.form in forms)
    return sorted((m for m in found if changes.now - m.created < age), key=lambda message: -message.created)


def _add_to_message(
    changes: PendingChanges, channel: str, form: Form, incidents: Sequence[Incident], into: Message | None
) -> None:
    message = into or Message(short_id(channel, form, incidents[0].id, changes.now), channel, form, changes.now)
    members = (*message.incidents, *(incident.id for incident in incidents))
    shared = incidents[0].situation.shared if form is Form.ALERT else ""
    changes.put_message(replace(message, incidents=members, shared=shared))

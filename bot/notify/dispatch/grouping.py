"""Which message shows an incident. However many open at once, a channel gets only a few."""

from collections.abc import Sequence

from msgspec.structs import replace

from bot.notify import routing
from bot.notify.dispatch import mutes
from bot.notify.pending_changes import PendingChanges, short_id
from bot.notify.records import Form, Incident, Message, Phase, Topic

_WINDOW = 600
# So many messages of their own within so many seconds. A large fleet always has something odd somewhere.
_ALARMS = (4, _WINDOW)
_DRIFT = (2, _WINDOW)
_NOTICES = (2, 6 * 3600)
_SAME_BURST = 120  # Later than this, a failure gets its own message again if the window has room for one.
_SHARED_FOR = 6 * 3600  # Keeps a message from growing for ever, and a new failure from being buried in an old one.


def place(changes: PendingChanges) -> None:
    _release_misfits(changes)
    if changes.options.rules:
        _withdraw_hidden(changes)
    shown = {(key, m.channel, m.form is Form.TEAM) for m in changes.messages.values() for key in m.incidents}
    homeless: dict[str, list[Incident]] = {}
    teams: dict[str, list[Incident]] = {}
    for incident in list(changes.incidents.values()):
        if incident.phase is not Phase.ACTIVE or incident.mute:
            continue
        if incident.tell_at is not None:
            if not changes.reached(incident.tell_at):
                continue
            changes.put(incident := replace(incident, tell_at=None))
        for audience in incident.audiences:
            if (incident.id, audience.channel, False) not in shown:
                homeless.setdefault(audience.channel, []).append(incident)
        if incident.waiters and changes.reached(incident.opened + changes.options.tenant_notice_after):
            due = (w for w in incident.waiters if not w.done and not mutes.holds_back(changes, w))
            for channel in dict.fromkeys(waiter.channel for waiter in due):
                if (incident.id, channel, True) not in shown:
                    teams.setdefault(channel, []).append(incident)
    _refill(changes, homeless)
    for channel, incidents in homeless.items():
        _summarise(changes, channel, [incident for incident in incidents if incident.inherited])
        new = [incident for incident in incidents if not incident.inherited]
        for allowance in (_ALARMS, _DRIFT, _NOTICES):
            _announce(changes, channel, [incident for incident in new if _allowance(incident) == allowance])
    for channel, incidents in teams.items():
        _put(changes, channel, Form.TEAM, incidents, next(iter(_younger(changes, channel, _WINDOW, Form.TEAM)), None))


def _allowance(incident: Incident) -> tuple[int, int]:
    """Each kind has its own, so that notices cannot crowd out an alarm."""
    if incident.topic in (Topic.FAULT, Topic.BLIND) or incident.situation.down.count:
        return _ALARMS
    return _NOTICES if incident.calm else _DRIFT


def _release_misfits(changes: PendingChanges) -> None:
    """An incident leaves a message for several once that message no longer tells its story."""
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
        _release(changes, message, leaving)


def _withdraw_hidden(changes: PendingChanges) -> None:
    """A rule may be newer than a message. Its incidents then go on in the default channel."""
    options = changes.options
    for incident in list(changes.incidents.values()):
        if any(not routing.may_hear(audience.channel, incident.rollout, options) for audience in incident.audiences):
            moved = (
                a if routing.may_hear(a.channel, incident.rollout, options) else replace(a, channel=options.channel)
                for a in incident.audiences
            )
            changes.put(replace(incident, audiences=routing.merged(moved)))
    for message in list(changes.messages.values()):
        if message.form is not Form.TEAM and options.rules_of(message.channel):
            members = changes.members(message)
            _release(
                changes, message, {i.id for i in members if not routing.may_hear(message.channel, i.rollout, options)}
            )


def _release(changes: PendingChanges, message: Message, leaving: set[str]) -> None:
    if leaving:
        incidents = tuple(key for key in message.incidents if key not in leaving)
        pending = tuple(news for news in message.pending if news.incident not in leaving)
        changes.put_message(replace(message, incidents=incidents, pending=pending))


def _refill(changes: PendingChanges, homeless: dict[str, list[Incident]]) -> None:
    """A recalled message takes back the incidents that its metadata had no room for."""
    for message in list(changes.messages.values()):
        if message.vacancies and changes.report.sets_visible:
            waiting = homeless.get(message.channel, [])
            fitting = [i for i in waiting if i.inherited and message.shared in ("", i.situation.shared)]
            taken = dict.fromkeys(incident.id for incident in fitting[: message.vacancies])
            homeless[message.channel] = [incident for incident in waiting if incident.id not in taken]
            changes.put_message(replace(message, incidents=(*message.incidents, *taken), vacancies=0))


def _summarise(changes: PendingChanges, channel: str, incidents: Sequence[Incident]) -> None:
    """A lone fault keeps its message to itself, since a message for one incident shows all of it."""
    faults = [incident for incident in incidents if incident.topic is Topic.FAULT]
    others = [incident for incident in incidents if incident.topic is not Topic.FAULT]
    if faults:
        _put(changes, channel, Form.SUMMARY, faults, next(iter(_summaries(changes, channel)), None))
    if others:
        roomy = (m for m in _summaries(changes, channel) if [i.topic for i in changes.members(m)] != [Topic.FAULT])
        _put(changes, channel, Form.SUMMARY, others, next(roomy, None))


def _summaries(changes: PendingChanges, channel: str) -> list[Message]:
    summaries = _younger(changes, channel, _SHARED_FOR, Form.SUMMARY)
    return [message for message in summaries if any(i.inherited and i.open for i in changes.members(message))]


def _announce(changes: PendingChanges, channel: str, incidents: Sequence[Incident]) -> None:
    if not incidents:
        return
    most, window = allowance = _allowance(incidents[0])
    recent = [
        message
        for message in _younger(changes, channel, window, Form.ALERT, Form.BURST)
        if any(_allowance(member) == allowance for member in changes.members(message)[:1])
    ]
    burst = next((message for message in recent if message.form is Form.BURST), None)
    room = most - sum(message.form is Form.ALERT for message in recent)
    if burst and changes.now - burst.created < _SAME_BURST:
        room = 0
    groups = _without_a_message(changes, channel, incidents)
    own = groups if len(groups) <= room else [group for group in groups if len(group) > 1][: max(room, 0)]
    for group in own:
        _put(changes, channel, Form.ALERT, group, None)
    if rest := [incident for group in groups[len(own) :] for incident in group]:
        _put(changes, channel, Form.BURST, rest, burst)


def _without_a_message(changes: PendingChanges, channel: str, incidents: Sequence[Incident]) -> list[list[Incident]]:
    """Adds incidents to the messages of their outside causes, and returns the others by cause, most first."""
    by_cause: dict[str, list[Incident]] = {}
    for incident in incidents:
        shared = incident.situation.shared if incident.topic is Topic.FAULT else ""
        by_cause.setdefault(shared or incident.id, []).append(incident)
    for message in _younger(changes, channel, _SHARED_FOR, Form.ALERT):
        causes = {member.situation.shared for member in changes.members(message) if member.phase is Phase.ACTIVE}
        if len(causes) == 1 and (joining := by_cause.pop(causes.pop(), None)):
            _put(changes, channel, Form.ALERT, joining, message)
    return sorted(by_cause.values(), key=len, reverse=True)


def _younger(changes: PendingChanges, channel: str, age: float, *forms: Form) -> list[Message]:
    found = (m for m in changes.messages.values() if m.channel == channel and m.form in forms)
    return sorted((m for m in found if changes.now - m.created < age), key=lambda message: -message.created)


def _put(
    changes: PendingChanges, channel: str, form: Form, incidents: Sequence[Incident], into: Message | None
) -> None:
    message = into or Message(short_id(channel, form, incidents[0].id, changes.now), channel, form, changes.now)
    members = (*message.incidents, *(incident.id for incident in incidents))
    shared = incidents[0].situation.shared if form is Form.ALERT else ""
    changes.put_message(replace(message, incidents=members, shared=shared))

"""Which message shows an incident. However many open at once, a channel gets only a few."""

from collections.abc import Sequence

from msgspec.structs import replace

from bot.incidents import routing, silences
from bot.incidents.draft import Draft, short_id
from bot.incidents.records import Form, Incident, Message, Phase, Topic

_WINDOW = 600
# So many messages of their own within so many seconds. A large fleet always has something odd somewhere.
_ALARMS = (4, _WINDOW)
_DRIFT = (2, _WINDOW)
_NOTICES = (2, 6 * 3600)
_SAME_BURST = 120  # Later than this, a failure gets its own message again if the window has room for one.
_SHARED_FOR = 6 * 3600  # Keeps a message from growing for ever, and a new failure from being buried in an old one.


def place(draft: Draft) -> None:
    _release_misfits(draft)
    if draft.options.rules:
        _withdraw_hidden(draft)
    shown = {(key, m.channel, m.form is Form.TEAM) for m in draft.messages.values() for key in m.incidents}
    homeless: dict[str, list[Incident]] = {}
    teams: dict[str, list[Incident]] = {}
    for incident in list(draft.incidents.values()):
        if incident.phase is not Phase.ACTIVE or incident.mute:
            continue
        if incident.tell_at is not None:
            if not draft.reached(incident.tell_at):
                continue
            draft.put(incident := replace(incident, tell_at=None))
        for audience in incident.audiences:
            if (incident.id, audience.channel, False) not in shown:
                homeless.setdefault(audience.channel, []).append(incident)
        if incident.waiters and draft.reached(incident.opened + draft.options.tenant_notice_after):
            due = (w for w in incident.waiters if not w.done and not silences.holds_back(draft, w))
            for channel in dict.fromkeys(waiter.channel for waiter in due):
                if (incident.id, channel, True) not in shown:
                    teams.setdefault(channel, []).append(incident)
    _refill(draft, homeless)
    for channel, incidents in homeless.items():
        _summarise(draft, channel, [incident for incident in incidents if incident.inherited])
        new = [incident for incident in incidents if not incident.inherited]
        for allowance in (_ALARMS, _DRIFT, _NOTICES):
            _announce(draft, channel, [incident for incident in new if _allowance(incident) == allowance])
    for channel, incidents in teams.items():
        _put(draft, channel, Form.TEAM, incidents, next(iter(_younger(draft, channel, _WINDOW, Form.TEAM)), None))


def _allowance(incident: Incident) -> tuple[int, int]:
    """Each kind has its own, so that notices cannot crowd out an alarm."""
    if incident.topic in (Topic.FAULT, Topic.BLIND) or incident.situation.down.count:
        return _ALARMS
    return _NOTICES if incident.calm else _DRIFT


def _release_misfits(draft: Draft) -> None:
    """An incident leaves a message for several once that message no longer tells its story."""
    for message in list(draft.messages.values()):
        if len(message.incidents) < 2 or message.form not in (Form.SUMMARY, Form.ALERT):
            continue
        leaving = {
            incident.id
            for incident in draft.members(message)
            if incident.phase is Phase.ACTIVE
            and (
                not incident.inherited if message.form is Form.SUMMARY else incident.situation.shared != message.shared
            )
        }
        if len(leaving) == len(message.incidents):
            leaving.remove(message.incidents[0])
        _release(draft, message, leaving)


def _withdraw_hidden(draft: Draft) -> None:
    """A rule may be newer than a message. Its incidents then go on in the default channel."""
    options = draft.options
    for incident in list(draft.incidents.values()):
        if any(not routing.may_hear(audience.channel, incident.rollout, options) for audience in incident.audiences):
            moved = (
                a if routing.may_hear(a.channel, incident.rollout, options) else replace(a, channel=options.channel)
                for a in incident.audiences
            )
            draft.put(replace(incident, audiences=routing.merged(moved)))
    for message in list(draft.messages.values()):
        if message.form is not Form.TEAM and options.rules_of(message.channel):
            members = draft.members(message)
            _release(
                draft, message, {i.id for i in members if not routing.may_hear(message.channel, i.rollout, options)}
            )


def _release(draft: Draft, message: Message, leaving: set[str]) -> None:
    if leaving:
        incidents = tuple(key for key in message.incidents if key not in leaving)
        pending = tuple(news for news in message.pending if news.incident not in leaving)
        draft.put_message(replace(message, incidents=incidents, pending=pending))


def _refill(draft: Draft, homeless: dict[str, list[Incident]]) -> None:
    """A recalled message takes back the incidents that its metadata had no room for."""
    for message in list(draft.messages.values()):
        if message.vacancies and draft.report.sets_visible:
            waiting = homeless.get(message.channel, [])
            fitting = [i for i in waiting if i.inherited and message.shared in ("", i.situation.shared)]
            taken = dict.fromkeys(incident.id for incident in fitting[: message.vacancies])
            homeless[message.channel] = [incident for incident in waiting if incident.id not in taken]
            draft.put_message(replace(message, incidents=(*message.incidents, *taken), vacancies=0))


def _summarise(draft: Draft, channel: str, incidents: Sequence[Incident]) -> None:
    """A lone fault keeps its message to itself, since a message for one incident shows all of it."""
    faults = [incident for incident in incidents if incident.topic is Topic.FAULT]
    others = [incident for incident in incidents if incident.topic is not Topic.FAULT]
    if faults:
        _put(draft, channel, Form.SUMMARY, faults, next(iter(_summaries(draft, channel)), None))
    if others:
        roomy = (m for m in _summaries(draft, channel) if [i.topic for i in draft.members(m)] != [Topic.FAULT])
        _put(draft, channel, Form.SUMMARY, others, next(roomy, None))


def _summaries(draft: Draft, channel: str) -> list[Message]:
    summaries = _younger(draft, channel, _SHARED_FOR, Form.SUMMARY)
    return [message for message in summaries if any(i.inherited and i.open for i in draft.members(message))]


def _announce(draft: Draft, channel: str, incidents: Sequence[Incident]) -> None:
    if not incidents:
        return
    most, window = allowance = _allowance(incidents[0])
    recent = [
        message
        for message in _younger(draft, channel, window, Form.ALERT, Form.BURST)
        if any(_allowance(member) == allowance for member in draft.members(message)[:1])
    ]
    burst = next((message for message in recent if message.form is Form.BURST), None)
    room = most - sum(message.form is Form.ALERT for message in recent)
    if burst and draft.now - burst.created < _SAME_BURST:
        room = 0
    groups = _without_a_message(draft, channel, incidents)
    own = groups if len(groups) <= room else [group for group in groups if len(group) > 1][: max(room, 0)]
    for group in own:
        _put(draft, channel, Form.ALERT, group, None)
    if rest := [incident for group in groups[len(own) :] for incident in group]:
        _put(draft, channel, Form.BURST, rest, burst)


def _without_a_message(draft: Draft, channel: str, incidents: Sequence[Incident]) -> list[list[Incident]]:
    """Adds incidents to the messages of their outside causes, and returns the others by cause, most first."""
    by_cause: dict[str, list[Incident]] = {}
    for incident in incidents:
        shared = incident.situation.shared if incident.topic is Topic.FAULT else ""
        by_cause.setdefault(shared or incident.id, []).append(incident)
    for message in _younger(draft, channel, _SHARED_FOR, Form.ALERT):
        causes = {member.situation.shared for member in draft.members(message) if member.phase is Phase.ACTIVE}
        if len(causes) == 1 and (joining := by_cause.pop(causes.pop(), None)):
            _put(draft, channel, Form.ALERT, joining, message)
    return sorted(by_cause.values(), key=len, reverse=True)


def _younger(draft: Draft, channel: str, age: float, *forms: Form) -> list[Message]:
    found = (m for m in draft.messages.values() if m.channel == channel and m.form in forms)
    return sorted((m for m in found if draft.now - m.created < age), key=lambda message: -message.created)


def _put(draft: Draft, channel: str, form: Form, incidents: Sequence[Incident], into: Message | None) -> None:
    message = into or Message(short_id(channel, form, incidents[0].id, draft.now), channel, form, draft.now)
    members = (*message.incidents, *(incident.id for incident in incidents))
    shared = incidents[0].situation.shared if form is Form.ALERT else ""
    draft.put_message(replace(message, incidents=members, shared=shared))

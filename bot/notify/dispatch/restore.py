"""Rebuilds incidents and messages from the metadata of the bot's own messages, for a store that came back empty.

Members of the workspace can read metadata, so it holds names and no text from a log.
"""

from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from bot.model.base import Value
from bot.notify import codec
from bot.notify.incidents import reported
from bot.notify.incidents.reported import Reported
from bot.notify.records import (
    Ack,
    Form,
    Incident,
    Message,
    Phase,
    Recipients,
    Situation,
    TimelineEntry,
    TimelineKind,
    Topic,
)
from bot.notify.state import Decision

_FORMAT = 1
_LONGEST = 2500
_APPS = 5
_REPLIES_SINCE = 1000  # A reply leaves the marker as it was, and a new outbox entry must not take the id of one.


class _IncidentMarker(Value, frozen=True, array_like=True):
    id: str
    topic: Topic
    rollout: str
    opened: int
    apps: tuple[str, ...] = ()
    told: tuple[str, ...] = ()
    taken_by: str = ""


class _Marker(Value, frozen=True, array_like=True):
    format: int
    message: str
    channel: str
    form: Form
    created: int
    intents: int
    shared: str
    paged: tuple[str, ...]
    open: int
    entries: tuple[_IncidentMarker, ...]


def marker(message: Message, incidents: Sequence[Incident]) -> str:
    """The message and as many of its open incidents as fit."""
    incidents = [incident for incident in incidents if incident.open]
    head = _Marker(_FORMAT, message.id, message.channel, message.form, int(message.created), message.intents,
                   message.shared[:300], message.paged[:20], len(incidents), ())  # fmt: skip
    room = _LONGEST - len(codec.encode(head))
    entries = []
    for incident in incidents:
        entry = _IncidentMarker(incident.id, incident.topic, incident.rollout, int(incident.opened))
        if message.form is not Form.TEAM:
            taken_by = incident.ack.user if incident.ack else ""
            unlisted = len(incident.unproven) > _APPS or Reported.of(incident).unlisted
            told = reported.update(incident, unlisted=unlisted, applied=()).told
            entry = replace(entry, apps=incident.unproven[:_APPS], told=told, taken_by=taken_by)
        room -= len(codec.encode(entry)) + 1
        if room < 0:
            break
        entries.append(entry)
    return codec.encode(replace(head, entries=tuple(entries))).decode()


def rebuild(markers: Iterable[str], now: float) -> Decision:
    """Returns the records that these markers describe. The next report fills them in, and nothing is posted again."""
    decision = Decision()
    found = sorted(filter(None, map(_decode, markers)), key=lambda m: (m.form is Form.TEAM, -m.created))
    subjects: dict[tuple[Topic, str], str] = {}
    for one in found:
        # If an edit was lost, an older message may still claim a set. The newest one wins.
        entries = [t for t in one.entries if subjects.setdefault((t.topic, t.rollout), t.id) == t.id]
        if one.form is Form.TEAM:
            entries = [entry for entry in entries if entry.id in decision.incidents]
        else:
            decision.incidents.update({entry.id: _incident(entry, one, now) for entry in entries})
        if entries:
            decision.messages[one.message] = Message(
                one.message, one.channel, one.form, one.created, tuple(entry.id for entry in entries),
                shared=one.shared, paged=one.paged, intents=one.intents + _REPLIES_SINCE, last_reminder=now,
                vacancies=0 if one.form is Form.TEAM else one.open - len(one.entries),
            )  # fmt: skip
    return decision


def incident_ids(text: str) -> list[str]:
    """The incidents that were open when the message with this marker was last drawn."""
    return [entry.id for entry in found.entries] if (found := _decode(text)) else []


def _decode(text: str) -> _Marker | None:
    try:
        found = codec.decode(text.encode(), _Marker)
    except msgspec.DecodeError:
        return None
    return found if found.format == _FORMAT else None


def _incident(entry: _IncidentMarker, found: _Marker, now: float) -> Incident:
    name = entry.rollout.rpartition("/")[2]
    text = "The store was lost, so this incident was rebuilt from its message."
    return Incident(
        entry.id, entry.topic, entry.rollout, name, entry.opened,
        phase=Phase.UNSEEN, status=text, situation=Situation(title=f"{name} needed attention", since=entry.opened),
        inherited=found.form is Form.SUMMARY, apps=entry.apps, unproven=entry.apps, told=entry.told,
        timeline=(TimelineEntry(now, TimelineKind.SIGHT, text, entry.id, name),),
        audiences=(Recipients(found.channel),),
        ack=Ack(entry.id, entry.taken_by, now) if entry.taken_by else None,
    )  # fmt: skip

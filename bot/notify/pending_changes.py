"""A decision in the making."""

from collections.abc import Sequence

from msgspec.structs import replace

from bot.model.report import Report, Tenant
from bot.notify.options import Options
from bot.notify.records import (
    Action,
    Incident,
    Message,
    OutboxEntry,
    Situation,
    TimelineEntry,
    TimelineKind,
    Topic,
    short_id,
)
from bot.notify.state import Decision, NotifyState

_CAPTURED_APPS = 10
TIMELINE_HEAD = 15
_TIMELINE_LENGTH = 60


class PendingChanges:
    """The incidents and messages as they will be after this decision, and the timeline entries that it has added."""

    def __init__(self, state: NotifyState, report: Report, now: float, options: Options) -> None:
        self.state = state
        self.report = report
        self.now = now
        self.options = options
        self.decision = Decision()
        self.incidents = dict(state.incidents)
        self.messages = dict(state.messages)
        self.release_messages = dict(state.release_messages)
        self.entries: dict[str, list[TimelineEntry]] = {}
        self.started = now if state.started is None else state.started
        self._by_rollout: dict[str, list[str]] = {}
        for incident in self.incidents.values():
            self._by_rollout.setdefault(incident.rollout, []).append(incident.id)

    def of(self, rollout: str) -> list[Incident]:
        return [self.incidents[key] for key in self._by_rollout.get(rollout, ())]

    def current(self, rollout: str, topic: Topic) -> Incident | None:
        return next((i for i in self.of(rollout) if i.topic is topic and i.open), None)

    def members(self, message: Message) -> list[Incident]:
        return [self.incidents[key] for key in message.incidents if key in self.incidents]

    def create(self, topic: Topic, rollout: str, name: str, situation: Situation, *, inherited: bool) -> Incident:
        key = short_id(topic, rollout, self.now, len(self.of(rollout)))
        began = self.now if situation.since is None else min(situation.since, self.now)
        return Incident(key, topic, rollout, name, self.now, situation=replace(situation, since=began),
                        inherited=inherited)  # fmt: skip

    def capture(self, incident: Incident, tenants: Sequence[Tenant]) -> None:
        self.decision.captures[incident.id] = tuple(tenant.key for tenant in tenants[:_CAPTURED_APPS])

    def note(
        self, incident: Incident, what: TimelineKind, text: str, *, quote: str = "", user: str = "", at: float = 0
    ) -> Incident:
        """Returns the incident with one more timeline entry. `dispatch.threads` decides whether it gets a reply."""
        entry = TimelineEntry(at or self.now, what, text, incident.id, incident.name, quote, user)
        self.entries.setdefault(incident.id, []).append(entry)
        timeline = [*incident.timeline, entry]
        # A long timeline loses its middle, but never what people did.
        routine = [place for place, kept in enumerate(timeline) if not kept.user]
        if overflow := len(routine) > _TIMELINE_LENGTH:
            del timeline[routine[TIMELINE_HEAD]]
        return replace(incident, timeline=tuple(timeline), omitted=incident.omitted + overflow)

    def put(self, incident: Incident) -> None:
        """An incident that closes before it was ever posted leaves no trace."""
        known = self.incidents.get(incident.id)
        if known is None:
            self._by_rollout.setdefault(incident.rollout, []).append(incident.id)
        if not incident.open and incident.tell_at is not None:
            del self.incidents[incident.id]
            self._by_rollout[incident.rollout].remove(incident.id)
            self.decision.incidents[incident.id] = None
        elif known != incident:
            self.incidents[incident.id] = self.decision.incidents[incident.id] = incident

    def put_message(self, message: Message) -> None:
        if self.messages.get(message.id) != message:
            self.messages[message.id] = self.decision.messages[message.id] = message

    def put_release_message(self, message: Message) -> None:
        self.release_messages[message.id] = self.decision.release_messages[message.id] = message

    def send_release_message(self, message: Message, action: Action) -> None:
        self.decision.outbox.append(OutboxEntry(message.id, message.intents, action, message.channel, self.now))
        self.put_release_message(replace(message, intents=message.intents + 1))

    def reached(self, at: float) -> bool:
        """Whether the time has come. If not, the engine asks to be called again by then."""
        if at > self.now and (self.decision.due is None or at < self.decision.due):
            self.decision.due = at
        return at <= self.now

"""The engine's input and output. The engine reads the state and never changes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from bot.model.release import Baseline, Release
from bot.notify.records import Ack, Follow, HandOver, History, Incident, Message, Mute, OutboxEntry

T = TypeVar("T")


@dataclass(slots=True)
class Decision:
    """What to store, in one write. It is false when there is nothing to store."""

    incidents: dict[str, Incident | None] = field(default_factory=dict)  # None deletes one that was never posted
    messages: dict[str, Message] = field(default_factory=dict)
    outbox: list[OutboxEntry] = field(default_factory=list)
    histories: dict[str, History | None] = field(default_factory=dict)  # need not be in the same write
    started: float | None = None  # set once, at the first start
    captures: dict[str, tuple[str, ...]] = field(default_factory=dict)  # new incident → the apps to snapshot
    due: float | None = None  # decide again by then, even with no new report
    releases: dict[str, Release] = field(default_factory=dict)
    baselines: dict[str, Baseline | None] = field(default_factory=dict)  # by Rollout.key; like `histories`
    release_messages: dict[str, Message] = field(default_factory=dict)
    ended_follows: list[str] = field(default_factory=list)  # Follow.id

    def __bool__(self) -> bool:
        changed = self.incidents, self.messages, self.outbox, self.histories, self.releases, self.baselines
        return any((*changed, self.release_messages, self.ended_follows)) or self.started is not None


@dataclass(slots=True, eq=False)
class NotifyState:
    """All that is stored and not archived. Whoever owns it keeps acks, mutes, hand-overs and follows up to date."""

    incidents: dict[str, Incident] = field(default_factory=dict)
    messages: dict[str, Message] = field(default_factory=dict)
    histories: dict[str, History] = field(default_factory=dict)
    acks: dict[str, Ack] = field(default_factory=dict)  # by incident
    mutes: dict[str, Mute] = field(default_factory=dict)  # by Mute.key; expired ones are ignored
    started: float | None = None
    hand_overs: dict[str, HandOver] = field(default_factory=dict)  # by HandOver.id
    releases: dict[str, Release] = field(default_factory=dict)
    baselines: dict[str, Baseline] = field(default_factory=dict)
    release_messages: dict[str, Message] = field(default_factory=dict)  # cards and direct messages
    follows: dict[str, Follow] = field(default_factory=dict)  # by Follow.id

    def apply(self, decision: Decision) -> None:
        _apply(self.incidents, decision.incidents)
        _apply(self.messages, decision.messages)
        _apply(self.histories, decision.histories)
        _apply(self.releases, decision.releases)
        _apply(self.baselines, decision.baselines)
        _apply(self.release_messages, decision.release_messages)
        _apply(self.follows, dict.fromkeys(decision.ended_follows))
        if decision.started is not None:
            self.started = decision.started


def _apply(records: dict[str, T], changes: Mapping[str, T | None]) -> None:
    for key, record in changes.items():
        if record is None or getattr(record, "archived", False):
            records.pop(key, None)
        else:
            records[key] = record

"""What waits to be sent and where each message stands, as one term of leadership sees them."""

import time
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from bot.model.release import Release
from bot.notify.records import Action, Form, Incident, Message, OutboxEntry, Topic
from bot.store import keys
from bot.store.blobs import CLOSED, THREADS
from bot.store.keys import Posted
from bot.store.replication.cache import Change, drop, put
from bot.store.replication.lease import ReplicaRole
from bot.store.repository import Repository

_REDRAW = -1  # an entry's number that the engine never gives out


class LeaseLost(Exception):
    """The term is over, or its lease has run out."""


class Outgoing(NamedTuple):
    """A message with all that it is drawn from."""

    message: Message
    incidents: tuple[Incident, ...]
    posted: Posted | None

    @property
    def open(self) -> bool:
        if self.message.form is Form.RELEASE:
            return self.message.ended is None
        return any(incident.open for incident in self.incidents)


class Recovered(NamedTuple):
    """An open message in Slack that the store knows nothing of."""

    message: str
    marker: str
    posted: Posted


class Outbox:
    """The unsent posts, edits and replies, and where each message is in Slack. It works only during one term."""

    def __init__(self, archive: Repository, term: int) -> None:
        self.term = term
        self.retention = archive.retention
        self._replica = archive.replica
        self._blobs = archive.blobs

    @property
    def role(self) -> ReplicaRole:
        return self._replica.role

    @property
    def blank(self) -> bool:
        """This is the first start, or the store was lost."""
        return not self._replica.all(keys.STARTED)

    def check_term(self) -> None:
        if self._replica.term != self.term:
            raise LeaseLost

    def settle(self, timeout: float) -> None:
        """Waits until what was committed so far is stored."""
        self._replica.settle(timeout)

    def pending(self) -> dict[str, list[OutboxEntry]]:
        """What waits for each message, in the order of sending.

        Edits come last. One is drawn from the newest state whenever it is sent, and once it has marked the message as
        closed, nothing would rebuild an unsent reply from Slack if the store were lost.
        """
        pending = defaultdict(list)
        entries = self._replica.all(keys.OUTBOX).values()
        for entry in sorted(entries, key=lambda entry: (entry.action is Action.EDIT, entry.number)):
            pending[entry.message].append(entry)
        return dict(pending)

    def outgoing(self, message_id: str) -> Outgoing | None:
        if (message := self._replica.get(keys.MESSAGES, message_id)) is None:
            return None
        incidents = (self._replica.get(keys.INCIDENTS, key) for key in message.incidents)
        return Outgoing(message, tuple(filter(None, incidents)), self._replica.get(keys.POSTED, message_id))

    def all_outgoing(self) -> list[Outgoing]:
        return list(filter(None, map(self.outgoing, self._replica.all(keys.MESSAGES))))

    def releases(self, message: Message) -> list[Release]:
        return [release for key in message.releases if (release := self._replica.get(keys.RELEASES, key))]

    def alerts_about(self, rollout: str) -> list[Outgoing]:
        """The messages that show this set's open fault."""
        incidents = self._replica.all(keys.INCIDENTS).values()
        faults = {one.id for one in incidents if one.rollout == rollout and one.topic is Topic.FAULT and one.open}
        messages = self._replica.all(keys.MESSAGES).values() if faults else ()
        about = (one.id for one in messages if one.form is not Form.TEAM and not faults.isdisjoint(one.incidents))
        return list(filter(None, map(self.outgoing, about)))

    def knows(self, channel_id: str, ts: str) -> bool:
        """Whether a message in Slack is accounted for."""
        live = self._replica.all(keys.POSTED).values()
        current = any(posted.channel == channel_id and ts in (posted.ts, *posted.former) for posted in live)
        return current or self._blobs.info(THREADS, f"{channel_id}/{ts}") is not None

    def has_ended(self, incident_id: str) -> bool:
        live = self._replica.get(keys.INCIDENTS, incident_id)
        return not live.open if live else self._blobs.info(CLOSED, incident_id) is not None

    def record(self, message: Message, posted: Posted, *, redraw: bool = False) -> None:
        changes = [put(keys.POSTED, message.id, posted)]
        if redraw:
            entry = OutboxEntry(message.id, _REDRAW, Action.EDIT, message.channel, time.time())
            changes.append(put(keys.OUTBOX, entry.id, entry))
        self._commit(message.id, changes)

    def finish(self, done: list[OutboxEntry], posted: Posted | None = None) -> None:
        """Takes entries of one message out, in one write with where the message now stands."""
        message_id = done[0].message
        changes = [drop(keys.OUTBOX, entry.id) for entry in done]
        self._commit(message_id, [*changes, put(keys.POSTED, message_id, posted)] if posted else changes)

    def doubt(self, message_id: str) -> None:
        """Asks whoever leads to check this message for duplicates."""
        self._replica.ask([put(keys.DOUBTS, message_id, time.time())])

    def take_doubts(self) -> Iterable[str]:
        """Only the lease's holder takes them, since another would keep them from it."""
        doubts = self._replica.all(keys.DOUBTS) if self.role is ReplicaRole.LEADER else {}
        if doubts:
            self._replica.ask(drop(keys.DOUBTS, message_id) for message_id in doubts)
        return doubts

    def _commit(self, message_id: str, changes: list[Change]) -> None:
        if not self._replica.commit(self.term, changes):
            self.doubt(message_id)
            raise LeaseLost

    lanes, parcel, parcels = pending, outgoing, all_outgoing  # the names that were released first

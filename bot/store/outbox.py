"""What waits to be sent and where each message stands, as one term of leadership sees them."""

import time
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from bot.incidents.records import Action, Incident, Intent, Message
from bot.store import shelves
from bot.store.archive import Archive
from bot.store.cabinet import THREADS
from bot.store.lease import Role
from bot.store.mirror import Change, drop, put
from bot.store.shelves import Posted

_REDRAW = -1  # an intent's number that the engine never gives out


class Deposed(Exception):
    """The term is over, or its lease has run out."""


class Parcel(NamedTuple):
    """A message with all that it is drawn from."""

    message: Message
    incidents: tuple[Incident, ...]
    posted: Posted | None

    @property
    def open(self) -> bool:
        return any(incident.open for incident in self.incidents)


class Outbox:
    def __init__(self, archive: Archive, term: int) -> None:
        self.term = term
        self.retention = archive.retention
        self._replica = archive.replica
        self._cabinet = archive.cabinet

    @property
    def role(self) -> Role:
        return self._replica.role

    @property
    def blank(self) -> bool:
        """This is the first start, or the store was lost."""
        return not self._replica.all(shelves.STARTED)

    def check_term(self) -> None:
        if self._replica.term != self.term:
            raise Deposed

    def settle(self, timeout: float) -> None:
        self._replica.settle(timeout)

    def lanes(self) -> dict[str, list[Intent]]:
        """What waits for each message, in the order of sending.

        Edits come last. One is drawn from the newest state whenever it is sent, and once it has marked the message as
        closed, nothing would rebuild an unsent reply from Slack if the store were lost.
        """
        lanes = defaultdict(list)
        intents = self._replica.all(shelves.OUTBOX).values()
        for intent in sorted(intents, key=lambda intent: (intent.action is Action.EDIT, intent.number)):
            lanes[intent.message].append(intent)
        return dict(lanes)

    def parcel(self, message_id: str) -> Parcel | None:
        if (message := self._replica.get(shelves.MESSAGES, message_id)) is None:
            return None
        incidents = (self._replica.get(shelves.INCIDENTS, key) for key in message.incidents)
        return Parcel(message, tuple(filter(None, incidents)), self._replica.get(shelves.POSTED, message_id))

    def parcels(self) -> list[Parcel]:
        return list(filter(None, map(self.parcel, self._replica.all(shelves.MESSAGES))))

    def knows(self, channel_id: str, ts: str) -> bool:
        """Whether a message in Slack is accounted for."""
        live = self._replica.all(shelves.POSTED).values()
        current = any(posted.channel == channel_id and ts in (posted.ts, *posted.former) for posted in live)
        return current or self._cabinet.card(THREADS, f"{channel_id}/{ts}") is not None

    def record(self, message: Message, posted: Posted, *, redraw: bool = False) -> None:
        changes = [put(shelves.POSTED, message.id, posted)]
        if redraw:
            intent = Intent(message.id, _REDRAW, Action.EDIT, message.channel, time.time())
            changes.append(put(shelves.OUTBOX, intent.id, intent))
        self._commit(message.id, changes)

    def finish(self, done: list[Intent], posted: Posted | None = None) -> None:
        """Takes intents of one message out, in one write with where the message now stands."""
        message_id = done[0].message
        changes = [drop(shelves.OUTBOX, intent.id) for intent in done]
        self._commit(message_id, [*changes, put(shelves.POSTED, message_id, posted)] if posted else changes)

    def doubt(self, message_id: str) -> None:
        """Asks whoever leads to look this message over."""
        self._replica.ask([put(shelves.DOUBTS, message_id, time.time())])

    def take_doubts(self) -> Iterable[str]:
        """Only the lease's holder takes them, since another would keep them from it."""
        doubts = self._replica.all(shelves.DOUBTS) if self.role is Role.LEADER else {}
        if doubts:
            self._replica.ask(drop(shelves.DOUBTS, message_id) for message_id in doubts)
        return doubts

    def _commit(self, message_id: str, changes: list[Change]) -> None:
        if not self._replica.commit(self.term, changes):
            self.doubt(message_id)
            raise Deposed

"""The stored format: which record lies under which key, and for how long. docs/reference.md lists the same."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec
import structlog

from bot.model.base import Value
from bot.model.release import Baseline, Release
from bot.notify import codec
from bot.notify.records import Ack, Follow, HandOver, History, Incident, Message, Mute, OutboxEntry, is_about_releases
from bot.store.base import DAY

T = TypeVar("T")

log = structlog.get_logger()


class Posted(Value, frozen=True):
    """Where Slack shows a message."""

    channel: str  # Slack's id
    ts: str = ""  # empty while it has to be posted again
    drawn: str = ""  # a fingerprint of what was last sent; the message's metadata holds it too
    replied: str = ""  # the ts of the last reply that the outbox accounts for
    borrowed: tuple[str, ...] = ()  # news in later replies, by another replica, that was taken for our own
    moved: bool = False  # to the default channel, since its own refused it
    note: str = ""  # tells readers of a fallback
    former: tuple[str, ...] = ()  # the ts of earlier copies that were left standing


class Head(Value, frozen=True):
    """Marks each write of a leader, so that a replica can tell whether the store or its own memory is newer."""

    author: str = ""
    number: int = 0  # grows with each write, and is at least the time in milliseconds


@dataclass(frozen=True, eq=False)
class Collection(Generic[T]):
    """Records of one type, as JSON, which every replica also holds in memory."""

    prefix: str
    type: type[T]
    lifetime: float | None = None  # None: until the leader removes it
    release_prefix: str = ""  # for messages about releases, which 0.1.0 would send, edit or move as if they were alerts

    def name(self, key: str) -> str:
        """The record's key in the store."""
        return (self.release_prefix if self.release_prefix and is_about_releases(key) else self.prefix) + key

    def key(self, name: str) -> str | None:
        """None for a name of another collection."""
        for prefix in (self.prefix, self.release_prefix):
            if prefix and name.startswith(prefix):
                return name.removeprefix(prefix)
        return None

    def decode(self, key: str, value: bytes) -> T | None:
        return decode(self.name(key), value, self.type)


def decode(key: str, value: bytes, type_: type[T]) -> T | None:
    """One broken record must not hide the others."""
    try:
        return codec.decode(value, type_)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        log.warning("stored_record_unreadable", key=key, error=str(error))
        return None


LEASE_KEY = "lease"
CLAIMS = "claim/"  # requests that one replica has taken

# Only the leader writes these, under its lease.
LIVE = "live/"
HEAD_KEY = "live/head"
STARTED = Collection("live/started/", float)
DUE = Collection("live/due/", float)  # when the next digest is to be sent
INCIDENTS = Collection("live/incident/", Incident)
MESSAGES = Collection("live/message/", Message, release_prefix="live/release-message/")
POSTED = Collection("live/posted/", Posted, release_prefix="live/release-posted/")
OUTBOX = Collection("live/outbox/", OutboxEntry, release_prefix="live/release-outbox/")
RELEASES = Collection("live/release/", Release)
LIVE_COLLECTIONS: tuple[Collection[Any], ...] = (STARTED, DUE, INCIDENTS, MESSAGES, POSTED, OUTBOX, RELEASES)

# So are these, which grow with the fleet, and which a standby therefore reads less often.
FLEET = "fleet/"
HISTORIES = Collection("fleet/history/", History, 90 * DAY)
MEMORIES = Collection("fleet/memory/", msgspec.Raw, 30 * DAY)  # what diagnosis remembers of an app; only it reads that
BASELINES = Collection("fleet/baseline/", Baseline, 90 * DAY)  # by Rollout.key
FLEET_COLLECTIONS: tuple[Collection[Any], ...] = (HISTORIES, MEMORIES, BASELINES)

# Any replica writes these.
ASKED = "asked/"
EPOCH_KEY = "asked/epoch"  # changes when the store has been emptied
ACKS = Collection("asked/ack/", Ack, 30 * DAY)
HAND_OVERS = Collection("asked/hand-over/", HandOver, 30 * DAY)  # by HandOver.id
MUTES = Collection("asked/mute/", Mute, 30 * DAY)
DOUBTS = Collection("asked/doubt/", float, DAY)  # by message: when a replica that had lost the lease last touched it
FOLLOWS = Collection("asked/follow/", Follow, 30 * DAY)  # by Follow.id
ASKED_COLLECTIONS: tuple[Collection[Any], ...] = (ACKS, HAND_OVERS, MUTES, DOUBTS, FOLLOWS)

"""The metadata by which the bot knows its own messages. Every member of the channel can read it."""

import hashlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from bot.model.base import Value
from bot.notify.records import Form, OutboxEntry, TimelineEntry, is_about_releases
from bot.store.outbox import Outgoing

Json = dict[str, Any]


class MessageMetadata(Value, frozen=True, omit_defaults=True):
    format: int
    install: str
    id: str  # of the message, or of a reply's outbox entry
    about: str  # equal where two replicas, each with ids of its own, would say the same
    open: bool = False
    drawn: str = ""
    marker: str = ""  # enough to rebuild the incidents if the store is lost


class Seen(NamedTuple):
    """A message as Slack returns it."""

    channel: str
    ts: str
    label: MessageMetadata | None  # None unless this install sent it from the outbox
    replies: int


_FORMAT = 1
_MOST_KINDS = 200
_EVENT = "stepwatch_message"
_RELEASE_EVENT = "stepwatch_release"  # 0.1.0 takes a message with another event for a stranger's, and leaves it alone.
REMOVED: Json = {"event_type": "stepwatch_duplicate", "event_payload": {"format": _FORMAT}}


def parent_label(install: str, outgoing: Outgoing, content: Json, marker: str) -> MessageMetadata:
    return MessageMetadata(
        _FORMAT, install, outgoing.message.id, about(outgoing), outgoing.open, _fingerprint(content), marker
    )


def reply_label(install: str, entry: OutboxEntry) -> MessageMetadata:
    """The time is part of the id, because a message that was rebuilt may number its entries again."""
    kinds = sorted({kind_of(news) for news in entry.news})[:_MOST_KINDS]
    return MessageMetadata(_FORMAT, install, f"{entry.id}@{entry.at:.3f}", " ".join(kinds))


def kind_of(news: TimelineEntry) -> str:
    """Not its words, which hold durations that two replicas measure differently."""
    return _fingerprint((news.name, str(news.what)))[:8]


def about(outgoing: Outgoing) -> str:
    message = outgoing.message
    if is_about_releases(message.id):
        return message.id  # Every replica gives it the same id.
    if message.form is Form.DIGEST:
        return _fingerprint(str(Form.DIGEST))
    subjects = sorted({(incident.rollout, str(incident.topic)) for incident in outgoing.incidents})
    return _fingerprint((message.form is Form.TEAM, message.channel, subjects))


def metadata(label: MessageMetadata) -> Json:
    event = _RELEASE_EVENT if is_about_releases(label.id) else _EVENT
    return {"event_type": event, "event_payload": msgspec.to_builtins(label)}


def read(channel: str, message: Mapping[str, Any], bot_id: str, install: str) -> Seen:
    """Anyone's app can attach any metadata, so the author decides."""
    label, attached = None, message.get("metadata") or {}
    if message.get("bot_id") == bot_id and attached.get("event_type") in (_EVENT, _RELEASE_EVENT):
        try:
            label = msgspec.convert(attached.get("event_payload"), MessageMetadata, strict=False)
        except msgspec.ValidationError:
            label = None
    ours = label and label.format == _FORMAT and label.install == install
    return Seen(channel, str(message.get("ts", "0")), label if ours else None, int(message.get("reply_count", 0)))


def _fingerprint(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]

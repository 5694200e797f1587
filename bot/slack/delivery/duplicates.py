"""Messages of this install that are in Slack and not in the store.

Such a message comes from a send whose answer was lost, from a replica that acted without the lease, or from before the
store was lost.
"""

import contextlib
import time
from collections.abc import Callable
from functools import partial

import structlog
from msgspec.structs import replace

from bot.notify.dispatch.restore import incident_ids, rebuild
from bot.notify.records import OutboxEntry, TimelineEntry
from bot.slack.blocks import render
from bot.slack.delivery import metadata
from bot.slack.delivery.api import SlackApi
from bot.slack.delivery.metadata import MessageMetadata, Seen
from bot.slack.delivery.worker import RetryLater
from bot.slack.errors import Refused, SlackFailure
from bot.store.keys import Posted
from bot.store.outbox import Outbox, Outgoing, Recovered
from bot.store.replication.lease import ReplicaRole
from bot.views.document import Document, Link, say

_SKEW = 120.0  # between this clock and Slack's
_ALIKE = 300.0  # how much older than a message its closed copy can be
_SAME_NEWS = 180.0  # how much earlier another replica may have posted the same
_PAGES_AFTER_LOSS = 5

log = structlog.get_logger()


class Duplicates:
    """Finds them, and uses each in place of a post, removes it as a duplicate, or offers it for recovery."""

    def __init__(self, api: SlackApi, outbox: Outbox) -> None:
        self.read_at: dict[str, float] = {}  # when each channel was last read
        self._api = api
        self._outbox = outbox
        self._pages = _PAGES_AFTER_LOSS if outbox.blank else 1
        self._unknown: dict[tuple[str, str], MessageMetadata] = {}
        self._offered: set[tuple[str, str]] = set()
        self._unreadable: set[str] = set()

    def read_channel(self, channel: str) -> None:
        began, last = time.time(), self.read_at.get(channel)
        oldest = None if last is None else last - _SKEW
        try:
            seen = self._api.history(channel, oldest, self._pages)
        except Refused as refusal:
            if channel not in self._unreadable:
                log.warning("channel_unreadable", channel=channel, error=refusal.code, effect="duplicates go unnoticed")
            self._unreadable.add(channel)
            self.read_at[channel] = began
            return
        # Another replica may have removed one since.
        self._unknown = {
            place: label
            for place, label in self._unknown.items()
            if place[0] != channel or float(place[1]) < (oldest or 0)
        }
        self._offered = {place for place in self._offered if place[0] != channel}
        for message in seen:
            age = began - float(message.ts)
            if (label := message.label) and age < (self._outbox.retention if label.open else 2 * _ALIKE):
                self._unknown[channel, message.ts] = label
        self.read_at[channel] = began

    def copy_of(self, outgoing: Outgoing, channel: str) -> str | None:
        """The ts of the first unknown message that says what this message is about to."""
        copies = (
            ts for (place, ts), label in self._current().items() if place == channel and _same_as(label, ts, [outgoing])
        )
        return min(copies, key=float, default=None)

    def remove_misplaced_reply(self, channel: str, ts: str, label: MessageMetadata) -> None:
        """Removes a reply that landed in the channel, now or as soon as Slack allows."""
        self._unknown[channel, ts] = label
        with contextlib.suppress(SlackFailure, RetryLater):
            self._remove_reply(channel, ts)

    def forget(self, channel: str, ts: str) -> None:
        self._unknown.pop((channel, ts), None)

    def recoverable(self) -> list[Recovered]:
        """Hands each over once for every reading of a channel that finds it."""
        fresh = {place: label for place, label in self._current().items() if label.open and place not in self._offered}
        known = self._outbox.all_outgoing() if fresh else []
        self._offered.update(fresh)
        return [
            Recovered(label.id, label.marker, Posted(channel, ts, label.drawn))
            for (channel, ts), label in sorted(fresh.items(), key=lambda item: float(item[0][1]))
            if not _same_as(label, ts, known) and not _overlapping(label, known)
        ]

    def next_removal(self) -> Callable[[], None] | None:
        known = self._outbox.all_outgoing() if self._unknown else []
        for (channel, ts), label in self._current().items():
            if not label.drawn:  # Only a parent has a fingerprint, so this is a reply that landed in the channel.
                return partial(self._remove_reply, channel, ts)
            original = _same_as(label, ts, known)
            others = [original] if original else _overlapping(label, known) if label.open else []
            if not others or not all(p.posted and p.posted.ts and p.posted.channel == channel for p in others):
                continue
            if original or self._outbox.role is ReplicaRole.LEADER:
                return lambda: self._resolve(others[0], channel, ts, label, alike=original is not None)
        return None

    def _remove_reply(self, channel: str, ts: str) -> None:
        try:
            self._api.delete(channel, ts)
        except Refused as refusal:
            log.warning("duplicate_not_removed", channel=channel, ts=ts, error=refusal.code)
        self.forget(channel, ts)

    def _resolve(self, outgoing: Outgoing, channel: str, ts: str, label: MessageMetadata, *, alike: bool) -> None:
        """The first copy stays, unless the leader's own has replies. Only the leader removes another's thread."""
        posted, leader = outgoing.posted or Posted(channel), self._outbox.role is ReplicaRole.LEADER
        try:
            thread = self._api.thread(channel, ts)
            if thread is None:
                pass
            elif alike and (
                (float(ts) < float(posted.ts) and not (leader and posted.replied))
                or self._api.thread(channel, posted.ts) is None
            ):
                self._outbox.record(outgoing.message, replace(posted, ts=ts, replied=""), redraw=True)
                self._unknown[channel, posted.ts] = replace(label, id=outgoing.message.id)
            elif leader or len(thread) == 1 or label.id == outgoing.message.id:
                self._remove(thread, outgoing, posted)
        except Refused as refusal:
            log.warning("duplicate_not_removed", channel=channel, ts=ts, error=refusal.code)
        self.forget(channel, ts)

    def _remove(self, thread: list[Seen], outgoing: Outgoing, kept: Posted) -> None:
        """Replies go first, so that none is left under a deleted parent. What people wrote is never cut off."""
        parent, *replies = thread
        for reply in replies:
            if reply.label:
                self._api.delete(reply.channel, reply.ts)
        if all(reply.label for reply in replies):
            self._api.delete(parent.channel, parent.ts)
        else:
            link = Link("another message", self._api.permalink(kept.channel, kept.ts))
            what, subject = ("message", "release") if outgoing.message.releases else ("alert", "incident")
            text = say(f"Posted twice. The {subject} goes on in ", link, ".")
            pointer = Document(f"This {what} was posted twice.", (text,))
            self._api.update(parent.channel, parent.ts, render(pointer), metadata.REMOVED)
            self._outbox.record(outgoing.message, replace(kept, former=(*kept.former, parent.ts)))
        log.info("duplicate_removed", channel=parent.channel, ts=parent.ts, kept=kept.ts)

    def _current(self) -> dict[tuple[str, str], MessageMetadata]:
        self._unknown = {
            place: label
            for place, label in self._unknown.items()
            if not (self._outbox.knows(*place) or self._is_left_behind(place[0], label))
        }
        return self._unknown

    def _is_left_behind(self, channel: str, label: MessageMetadata) -> bool:
        """A message stays marked as open in a channel that it had to leave, although its incidents have ended."""
        own = self._outbox.outgoing(label.id)
        if own and not (own.posted and own.posted.ts and own.posted.channel != channel):
            return False
        incidents = incident_ids(label.marker)
        return bool(incidents) and all(map(self._outbox.has_ended, incidents))


def unsent_news(replies: list[Seen], posted: Posted, entry: OutboxEntry) -> tuple[tuple[TimelineEntry, ...], list[str]]:
    """The news that no other replica has posted, and what the rest was matched with.

    A replica whose replies the store never heard of may have grouped the same news another way.
    """
    ours = [(float(reply.ts), reply.label) for reply in replies if reply.label]
    counted = {label.id for ts, label in ours if ts <= float(posted.replied or 0)}
    foreign = [label for ts, label in ours if label.id not in counted and ts > entry.at - _SAME_NEWS]
    heard = [(kind, f"{label.id} {kind}") for label in foreign for kind in label.about.split()]
    unused = {kind: mention for kind, mention in reversed(heard) if mention not in posted.borrowed}
    kinds = [metadata.kind_of(news) for news in entry.news]
    unsent = tuple(news for news, kind in zip(entry.news, kinds, strict=True) if kind not in unused)
    return unsent, [unused[kind] for kind in kinds if kind in unused]


def _same_as(label: MessageMetadata, ts: str, known: list[Outgoing]) -> Outgoing | None:
    if same := next((outgoing for outgoing in known if outgoing.message.id == label.id), None):
        return same
    alike = (
        outgoing
        for outgoing in known
        if metadata.about(outgoing) == label.about and (label.open or float(ts) > outgoing.message.created - _ALIKE)
    )
    return max(alike, key=lambda outgoing: outgoing.message.created, default=None)


def _overlapping(label: MessageMetadata, known: list[Outgoing]) -> list[Outgoing]:
    """The messages for the label's channel that tell of the same sets, grouped another way."""
    rebuilt = rebuild([label.marker], time.time())
    channels = {message.channel for message in rebuilt.messages.values()}
    subjects = {(i.rollout, i.topic) for i in rebuilt.incidents.values() if i and i.open}
    return [
        outgoing
        for outgoing in known
        if outgoing.message.channel in channels
        and any(i.open and (i.rollout, i.topic) in subjects for i in outgoing.incidents)
    ]

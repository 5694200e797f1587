"""Messages of this install that are in Slack and not in the store.

A stray comes from a send whose answer was lost, from a replica that acted without the lease, or from before the store
was lost. It stands in for a post that was about to be sent, is removed as a duplicate, or has its incidents rebuilt.
"""

import time
from collections.abc import Callable

import structlog
from msgspec.structs import replace

from bot.notify.dispatch.restore import recall
from bot.slack.blocks import render
from bot.slack.client import TOKEN_ERRORS, Refused
from bot.slack.delivery import metadata
from bot.slack.delivery.api import SlackApi
from bot.slack.delivery.metadata import MessageMetadata, Seen
from bot.slack.delivery.worker import Recovered
from bot.store.keys import Posted
from bot.store.outbox import Outbox, Outgoing
from bot.store.replication.lease import ReplicaRole
from bot.views.document import Document, Link, say

_SKEW = 120.0  # between this clock and Slack's
_ALIKE = 300.0  # how much older than a message its closed twin can be
_PAGES_AFTER_LOSS = 5

log = structlog.get_logger()


class Duplicates:
    def __init__(self, calls: SlackApi, outbox: Outbox) -> None:
        self.surveyed: dict[str, float] = {}  # when each channel was last read
        self._calls = calls
        self._outbox = outbox
        self._pages = _PAGES_AFTER_LOSS if outbox.blank else 1
        self._duplicates: dict[tuple[str, str], MessageMetadata] = {}
        self._offered: set[tuple[str, str]] = set()
        self._unreadable: set[str] = set()

    def survey(self, channel: str) -> None:
        began, last = time.time(), self.surveyed.get(channel)
        oldest = None if last is None else last - _SKEW
        try:
            seen = self._calls.history(channel, oldest, self._pages)
        except Refused as refusal:
            if refusal.code in TOKEN_ERRORS:
                raise
            if channel not in self._unreadable:
                log.warning("channel_unreadable", channel=channel, error=refusal.code, effect="duplicates go unnoticed")
            self._unreadable.add(channel)
            self.surveyed[channel] = began
            return
        # Another replica may have removed one since.
        self._duplicates = {
            place: label
            for place, label in self._duplicates.items()
            if place[0] != channel or float(place[1]) < (oldest or 0)
        }
        self._offered = {place for place in self._offered if place[0] != channel}
        for message in seen:
            age = began - float(message.ts)
            if (label := message.label) and age < (self._outbox.retention if label.open else 2 * _ALIKE):
                self._duplicates[channel, message.ts] = label
        self.surveyed[channel] = began

    def twin_of(self, parcel: Outgoing, channel: str) -> str | None:
        """The ts of the first stray that says what this message is about to."""
        twins = (
            ts for (place, ts), label in self._current().items() if place == channel and _twin(label, ts, [parcel])
        )
        return min(twins, key=float, default=None)

    def forget(self, channel: str, ts: str) -> None:
        self._duplicates.pop((channel, ts), None)

    def recoverable(self) -> list[Recovered]:
        """Hands each over once for every survey that finds it."""
        fresh = {place: label for place, label in self._current().items() if label.open and place not in self._offered}
        parcels = self._outbox.parcels() if fresh else []
        self._offered.update(fresh)
        return [
            Recovered(label.id, label.marker, Posted(channel, ts, label.drawn))
            for (channel, ts), label in sorted(fresh.items(), key=lambda stray: float(stray[0][1]))
            if not _twin(label, ts, parcels) and not _overlapping(label, parcels)
        ]

    def next_removal(self) -> Callable[[], None] | None:
        parcels = self._outbox.parcels() if self._duplicates else []
        for (channel, ts), label in self._current().items():
            twin = _twin(label, ts, parcels)
            others = [twin] if twin else _overlapping(label, parcels) if label.open else []
            if not others or not all(p.posted and p.posted.ts and p.posted.channel == channel for p in others):
                continue
            if twin or self._outbox.role is ReplicaRole.LEADER:
                return lambda: self._settle(others[0], channel, ts, label, alike=twin is not None)
        return None

    def _settle(self, parcel: Outgoing, channel: str, ts: str, label: MessageMetadata, *, alike: bool) -> None:
        """The first copy stays, unless the leader's own has replies. Only the leader removes another's thread."""
        posted, leader = parcel.posted or Posted(channel), self._outbox.role is ReplicaRole.LEADER
        try:
            thread = self._calls.thread(channel, ts)
            if thread is None:
                pass
            elif alike and (
                (float(ts) < float(posted.ts) and not (leader and posted.replied))
                or self._calls.thread(channel, posted.ts) is None
            ):
                self._outbox.record(parcel.message, replace(posted, ts=ts, replied=""), redraw=True)
                self._duplicates[channel, posted.ts] = replace(label, id=parcel.message.id)
            elif leader or len(thread) == 1 or label.id == parcel.message.id:
                self._remove(thread, parcel, posted)
        except Refused as refusal:
            if refusal.code in TOKEN_ERRORS:
                raise
            log.warning("duplicate_not_removed", channel=channel, ts=ts, error=refusal.code)
        self.forget(channel, ts)

    def _remove(self, thread: list[Seen], parcel: Outgoing, kept: Posted) -> None:
        """Replies go first, so that none is left under a deleted parent. What people wrote is never cut off."""
        parent, *replies = thread
        for reply in replies:
            if reply.label:
                self._calls.delete(reply.channel, reply.ts)
        if all(reply.label for reply in replies):
            self._calls.delete(parent.channel, parent.ts)
        else:
            link = Link("another message", self._calls.permalink(kept.channel, kept.ts))
            pointer = Document(
                "This alert was posted twice.", (say("Posted twice. The incident goes on in ", link, "."),)
            )
            self._calls.update(parent.channel, parent.ts, render(pointer), metadata.REMOVED)
            self._outbox.record(parcel.message, replace(kept, former=(*kept.former, parent.ts)))
        log.info("duplicate_removed", channel=parent.channel, ts=parent.ts, kept=kept.ts)

    def _current(self) -> dict[tuple[str, str], MessageMetadata]:
        self._duplicates = {place: label for place, label in self._duplicates.items() if not self._outbox.knows(*place)}
        return self._duplicates


def _twin(label: MessageMetadata, ts: str, parcels: list[Outgoing]) -> Outgoing | None:
    if same := next((parcel for parcel in parcels if parcel.message.id == label.id), None):
        return same
    alike = (
        parcel
        for parcel in parcels
        if metadata.about(parcel) == label.about and (label.open or float(ts) > parcel.message.created - _ALIKE)
    )
    return max(alike, key=lambda parcel: parcel.message.created, default=None)


def _overlapping(label: MessageMetadata, parcels: list[Outgoing]) -> list[Outgoing]:
    """The messages for the stray's channel that tell of the same sets, grouped another way."""
    recalled = recall([label.marker], time.time())
    channels = {message.channel for message in recalled.messages.values()}
    subjects = {(i.rollout, i.topic) for i in recalled.incidents.values() if i and i.open}
    return [
        parcel
        for parcel in parcels
        if parcel.message.channel in channels
        and any(i.open and (i.rollout, i.topic) in subjects for i in parcel.incidents)
    ]

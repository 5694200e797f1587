"""Sends outbox entries to Slack."""

import dataclasses
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import structlog
from msgspec.structs import replace

from bot.notify.cards.release import NOT_SHOWN
from bot.notify.cards.render import draw
from bot.notify.channel_rules import plain_name
from bot.notify.dispatch.reminders import still_due
from bot.notify.dispatch.restore import marker
from bot.notify.options import Options
from bot.notify.records import Action, OutboxEntry
from bot.slack.blocks import render, render_plain
from bot.slack.channels import may_escape_a_rule
from bot.slack.client import START_WAIT, Client
from bot.slack.delivery import metadata
from bot.slack.delivery.api import REINSTALL, LeftItsThread, SlackApi
from bot.slack.delivery.duplicates import unsent_news
from bot.slack.delivery.metadata import Json
from bot.slack.delivery.read_back import ReadBack
from bot.slack.delivery.releases import Drawn, FollowerPermissions, ReleaseDrawer
from bot.slack.delivery.timing import DEFAULT_TIMING, DeliveryTiming
from bot.slack.delivery.worker import RetryLater
from bot.slack.errors import (
    CHANNEL_ERRORS,
    CONTENT_ERRORS,
    EDIT_ERRORS,
    LASTING_ERRORS,
    THREAD_ERRORS,
    Postponed,
    Refused,
    SlackFailure,
    SlackUnreachable,
    TimedOut,
    Unanswered,
)
from bot.store.keys import Posted
from bot.store.outbox import Outbox, Outgoing, Recovered
from bot.store.replication.lease import ReplicaRole
from bot.views.document import Document, say

T = TypeVar("T")

_RULE_UNKNOWN = "access_rule_not_looked_up"
_NO_ACCESS = "reader_has_no_access"
# The last two get here only after they have had time to pass.
_CHANNEL_ERRORS = CHANNEL_ERRORS | {_RULE_UNKNOWN, "ekm_access_denied", "no_permission"}
_NOT_THE_CONTENT = _CHANNEL_ERRORS | (LASTING_ERRORS - CONTENT_ERRORS)

log = structlog.get_logger()


class _Uncertain(NamedTuple):
    """A message's next post or reply may have been sent already."""

    since: float
    arrives_by: float


class SlackSender:
    """Reads Slack first where an entry may have been sent already, and falls back where Slack refuses it."""

    def __init__(
        self,
        client: Client,
        options: Options,
        install: str,
        timing: DeliveryTiming = DEFAULT_TIMING,
        follower: FollowerPermissions = lambda _: None,
    ) -> None:
        self._follower = follower
        self._api = SlackApi(client, install, timing)
        self._client = client
        self._options = options
        self._timing = timing
        named = (options.channel, *(route.channel for route in options.routes), *options.channels)
        self._channels = [channel for channel in dict.fromkeys((*named, *options.tenant_channels)) if channel]

    def check(self) -> None:
        """Only the default channel is worth refusing to start for: the others fall back on it."""
        options = self._options
        named = [*self._channels, *(rule.channel for rule in options.rules), *(options.log_channels or ())]
        try:
            self._client.identity()
            self._client.channel_ids(named, needed=[options.channel], wait=START_WAIT)
        except SlackUnreachable as error:
            log.error("slack_unreachable", error=str(error), effect="alerts are sent as soon as Slack takes them")

    def take_over(self, outbox: Outbox, recover: Callable[[list[Recovered]], None]) -> None:
        self._api.check_term = outbox.check_term
        self._outbox = outbox
        self._read_back = ReadBack(self._api, outbox, self._channels, recover)
        self._releases = ReleaseDrawer(self._api, outbox, self._options, self._follower)
        self._left_thread: dict[str, str] = {}  # by message: its last reply that landed in the channel
        self._uncertain: dict[str, _Uncertain] = {}
        for message_id in outbox.pending():  # The last leader may have sent anything that it left.
            self._mark_uncertain(message_id, self._timing.arrival)

    def tidy(self) -> bool:
        return self._read_back.work()

    def send(self, parcel: Outgoing, lane: list[OutboxEntry]) -> None:
        """Each step ends by changing the outbox or the message's place, and the next call goes on from there."""
        outgoing, entries = parcel, lane  # The parameters keep their released names.
        posted = outgoing.posted
        try:
            self._wait_for_rules(outgoing, entries[0])
            if not posted or not posted.ts:
                self._post(outgoing, entries)
            elif entries[0].action is Action.REPLY:
                self._reply(outgoing, posted, *entries)
            else:
                self._edit(outgoing, posted, entries)
        except Refused as refusal:
            self._fall_back(outgoing, entries[0], refusal)
        waiting = self._outbox.pending()
        self._uncertain = {key: uncertain for key, uncertain in self._uncertain.items() if key in waiting}

    def _wait_for_rules(self, outgoing: Outgoing, entry: OutboxEntry) -> None:
        """Sends nothing to a routed channel while it is unknown whether an access rule limits it."""
        channel, directory = self._channel_of(outgoing), self._client.channels
        unknown = partial(may_escape_a_rule, channel, self._options.rules, directory.ids)
        if channel == self._options.channel or outgoing.message.follow or not unknown():
            return
        named = [channel, *(rule.channel for rule in self._options.rules)]
        directory.find(named, wait=self._timing.lookup_wait)
        if not unknown():
            return
        if outgoing.posted or time.time() - entry.at < self._timing.rule_wait:
            raise RetryLater(2 * self._timing.idle)
        self._api.ping()  # While all of Slack is down, the default channel is no better.
        raise Refused(_RULE_UNKNOWN)

    def _channel_of(self, outgoing: Outgoing) -> str:
        """A message that was rebuilt from Slack does not say that it moved, so the place where it stands counts too."""
        default, posted = self._options.channel, outgoing.posted or Posted("")
        stands_there = posted.channel == self._client.channels.ids.get(plain_name(default), default)
        return default if posted.moved or (posted.ts and stands_there) else outgoing.message.channel

    def _address(self, outgoing: Outgoing) -> str:
        if follow := outgoing.message.follow:
            return self._api.direct_channel(follow.user)
        if channel := self._api.address(self._channel_of(outgoing), wait=self._timing.lookup_wait):
            return channel
        raise Refused("channel_not_found")

    def _post(self, outgoing: Outgoing, entries: list[OutboxEntry]) -> None:
        posted = outgoing.posted or Posted("")
        channel = self._address(outgoing)
        entry = replace(entries[0], action=Action.POST, news=(), mentions=())
        if outgoing.message.releases:
            self._api.leave_room_for_alerts(channel, edit=False)
            if outgoing.message.id not in self._uncertain:  # Its channel is not among those that are read regularly.
                self._mark_uncertain(outgoing.message.id, -1)
        self._api.check_rate_limit(channel, reply=False)
        duplicates, read_at = self._read_back.duplicates, time.monotonic()
        if (
            outgoing.message.id in self._uncertain
            or channel not in duplicates.read_at
            or self._outbox.role is not ReplicaRole.LEADER
        ):
            self._read_first(entries[0], partial(duplicates.read_channel, channel))
        posted = replace(posted, channel=channel, replied="", borrowed=())
        if ts := duplicates.copy_of(outgoing, channel):
            # The entry stays, and is sent as an edit: that copy may be older than what is known now.
            self._outbox.record(outgoing.message, replace(posted, ts=ts), redraw=entries[0].action is Action.REPLY)
            log.info("message_found", message=outgoing.message.id, channel=channel, ts=ts)
            return
        self._wait_for_late_arrival(entries[0], read_at)
        ts, drawn = self._write_parent(outgoing, posted, entry, partial(self._api.post, channel))
        channel = self._client.channels.ids[channel[1:]] if channel.startswith("#") else channel
        self._parent_written(outgoing, entries, replace(posted, channel=channel, ts=ts, drawn=drawn))
        log.info(
            "message_posted", message=outgoing.message.id, channel=channel, ts=ts, incidents=len(outgoing.incidents)
        )

    def _edit(self, outgoing: Outgoing, posted: Posted, entries: list[OutboxEntry]) -> None:
        entry = replace(entries[0], action=Action.EDIT)
        if outgoing.message.follow:  # A copy of it was found, and a direct message never changes.
            self._outbox.finish(entries, posted)
            return
        if outgoing.message.releases:
            self._api.leave_room_for_alerts(posted.channel, edit=True)
        _, drawn = self._write_parent(outgoing, posted, entry, partial(self._api.update, posted.channel, posted.ts))
        self._parent_written(outgoing, entries, replace(posted, drawn=drawn))

    def _parent_written(self, outgoing: Outgoing, entries: list[OutboxEntry], posted: Posted) -> None:
        """The parent was drawn from the newest state, so every edit that waited is done."""
        if done := [entry for entry in entries if entry.action is not Action.REPLY]:
            self._outbox.finish(done, posted)
        else:
            self._outbox.record(outgoing.message, posted)

    def _reply(self, outgoing: Outgoing, posted: Posted, entry: OutboxEntry, *later: OutboxEntry) -> None:
        """Always reads the thread first: the reply may be there already, or the parent gone."""
        self._api.check_rate_limit(posted.channel, reply=True)
        read_at = time.monotonic()
        thread = self._read_first(entry, lambda: self._api.thread(posted.channel, posted.ts) or [])
        if thread == []:
            raise Refused("message_not_found")
        replies, sent = (thread or [])[1:], metadata.reply_label(self._api.install, entry).id
        ts = next((reply.ts for reply in replies if reply.label and reply.label.id == sent), None)
        if ts is None:
            unsent, borrowed = unsent_news(replies, posted, entry)
            due = still_due(replace(entry, news=unsent), later, outgoing.incidents)
            if entry.news and not due.news:
                self._outbox.finish([entry], replace(posted, borrowed=(*posted.borrowed, *borrowed)))
                return
            self._wait_for_late_arrival(entry, read_at)
            ts = self._write_reply(outgoing, posted, due, parent_stands=bool(thread))
        self._outbox.finish([entry], replace(posted, replied=ts, borrowed=()))

    def _write_reply(self, outgoing: Outgoing, posted: Posted, entry: OutboxEntry, *, parent_stands: bool) -> str:
        document, post = self._draw(outgoing, entry), partial(self._api.post, posted.channel)
        place = {"thread_ts": posted.ts, "reply_broadcast": entry.broadcast}
        label = metadata.reply_label(self._api.install, entry)
        try:
            return self._write(entry, document, lambda content: post(content | place, metadata.metadata(label)))
        except LeftItsThread as misplaced:
            if entry.id == self._left_thread.get(entry.message):
                return misplaced.ts  # Twice in a row: it stays, or the parent could be posted again without end.
            self._left_thread[entry.message] = entry.id
            self._read_back.duplicates.remove_misplaced_reply(posted.channel, misplaced.ts, label)
            raise
        except Refused as refusal:
            # A parent that may have been deleted is posted again, but only once for this.
            if refusal.code not in THREAD_ERRORS or not (parent_stands or posted.note):
                raise
            return self._write(entry, _with_note(document, f"Slack refused this in the thread ({refusal.code})."), post)

    def _fall_back(self, outgoing: Outgoing, entry: OutboxEntry, refusal: Refused) -> None:
        code, posted, message = refusal.code, outgoing.posted or Posted(""), outgoing.message
        if message.follow or (message.releases and (code in _CHANNEL_ERRORS or not posted.ts)):
            # A direct message is private, and another channel has not asked for cards, so neither is ever moved.
            if not message.follow:
                self._client.forget(message.channel)
            self._outbox.finish(self._outbox.pending().get(message.id, [entry]))
        elif code in _CHANNEL_ERRORS:
            default = self._options.channel
            self._client.forget(self._channel_of(outgoing))
            if posted.moved or message.channel == default:
                raise Refused(f"{code}: unarchive the channel {default}, or /invite the bot to it")
            note = f"Meant for the channel {message.channel}, which the bot cannot post in ({code})."
            self._outbox.record(message, replace(posted, ts="", moved=True, note=note))
        elif code == "missing_scope":
            raise Refused(f"{code}: {REINSTALL}")
        elif not posted.ts:
            raise refusal
        elif code == "message_not_found" or code in THREAD_ERRORS:
            self._read_back.duplicates.forget(posted.channel, posted.ts)
            self._outbox.record(message, replace(posted, ts="", note="Posted again: the first message was deleted."))
            self._mark_uncertain(message.id, 0)  # A leader may have removed it for its own copy.
        elif code in EDIT_ERRORS and not outgoing.open:
            note = f"Posted again: the first message can no longer be edited ({code})."
            self._outbox.record(message, replace(posted, ts="", note=note, former=(*posted.former, posted.ts)))
        else:
            # The parent stands, and what follows must not wait for ever behind this.
            self._outbox.finish([entry])
        log.warning("slack_refused", message=message.id, action=str(entry.action), error=code)

    def _mark_uncertain(self, message_id: str, arrives_within: float) -> None:
        now = time.monotonic()
        self._uncertain[message_id] = _Uncertain(now, now + arrives_within)

    def _read_first(self, entry: OutboxEntry, read: Callable[[], T]) -> T | None:
        """None where Slack will not show it, and sending is still better than waiting."""
        if self._outbox.role is not ReplicaRole.LEADER and entry.message not in self._uncertain:
            self._mark_uncertain(entry.message, -1)
        uncertain = self._uncertain.get(entry.message)
        patient = uncertain is not None and time.monotonic() < uncertain.since + self._timing.read_patience
        if uncertain and not patient:
            self._api.ping()  # While all of Slack is down, a failed read is no reason to send blind.
        try:
            return read()
        except Refused:
            pass
        except RetryLater as later:
            if patient:
                raise RetryLater(min(later.seconds, 5)) from None
        except SlackFailure:
            if patient:
                raise
        return None

    def _wait_for_late_arrival(self, entry: OutboxEntry, read_at: float) -> None:
        if (uncertain := self._uncertain.get(entry.message)) and read_at < uncertain.arrives_by:
            raise RetryLater(min(uncertain.arrives_by - read_at, 2 * self._timing.arrival))

    def _write_parent(
        self, outgoing: Outgoing, posted: Posted, entry: OutboxEntry, call: Callable[[Json, Json], T]
    ) -> tuple[T, str]:
        document, restore_marker = self._draw_parent(outgoing, entry)

        def labelled(content: Json) -> tuple[T, str]:
            label = metadata.parent_label(self._api.install, outgoing, content, restore_marker)
            try:
                return call(content, metadata.metadata(label)), label.drawn
            except Refused as refusal:
                if "metadata" not in refusal.code:
                    raise
                return call(content, metadata.metadata(replace(label, marker=""))), label.drawn

        return self._write(entry, _with_note(document, posted.note), labelled)

    def _draw_parent(self, outgoing: Outgoing, entry: OutboxEntry) -> Drawn:
        if not outgoing.message.releases:
            return Drawn(self._draw(outgoing, entry), marker(outgoing.message, outgoing.incidents))
        drawn = self._releases.draw(outgoing.message, entry)
        if drawn is None and entry.action is Action.POST:
            raise Refused(_NO_ACCESS)
        return drawn or Drawn(NOT_SHOWN, "")

    def _draw(self, outgoing: Outgoing, entry: OutboxEntry) -> Document:
        """A message that moved is drawn for its new channel, which may not be allowed logs."""
        return draw(
            replace(entry, channel=self._channel_of(outgoing)), outgoing.message, outgoing.incidents, self._options
        )

    def _write(self, entry: OutboxEntry, document: Document, call: Callable[[Json], T]) -> T:
        try:
            try:
                return call(render(document))
            except Refused as refusal:
                if refusal.code in _NOT_THE_CONTENT:
                    raise
                log.warning("blocks_refused", message=entry.message, error=refusal.code, effect="sent as plain text")
                return call(
                    render_plain(_with_note(document, f"Plain text: Slack refused the layout ({refusal.code})."))
                )
        except (Unanswered, Postponed) as failure:
            if entry.action is not Action.EDIT:
                late = self._timing.arrival_after_timeout if isinstance(failure, TimedOut) else self._timing.arrival
                self._mark_uncertain(entry.message, late)
            self._read_back.recheck(entry.message)
            if self._outbox.role is not ReplicaRole.LEADER:
                self._outbox.doubt(entry.message)
            raise


def _with_note(document: Document, note: str) -> Document:
    return dataclasses.replace(document, parts=(*document.parts, say(note, aside=True))) if note else document

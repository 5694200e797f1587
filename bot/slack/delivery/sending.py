"""Sends one intent to Slack: it looks first where it may have been sent, and falls back where Slack refuses it."""

import dataclasses
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import structlog
from msgspec.structs import replace

from bot.notify.cards.render import draw
from bot.notify.dispatch.restore import marker
from bot.notify.options import Options
from bot.notify.records import Action, OutboxEntry, TimelineEntry
from bot.slack.blocks import render, render_plain
from bot.slack.client import TOKEN_ERRORS, Refused, SlackFailure, TimedOut, Unanswered
from bot.slack.delivery import metadata
from bot.slack.delivery.api import SlackApi
from bot.slack.delivery.metadata import Json, Seen
from bot.slack.delivery.read_back import ReadBack
from bot.slack.delivery.worker import RetryLater
from bot.store.keys import Posted
from bot.store.outbox import Outbox, Outgoing
from bot.store.replication.lease import ReplicaRole
from bot.views.document import Document, say

T = TypeVar("T")

_CHANNEL_ERRORS = frozenset(
    {"channel_not_found", "not_in_channel", "is_archived", "is_inactive", "restricted_action",
     "restricted_action_read_only_channel", "restricted_action_thread_only_channel", "team_access_not_granted"}
)  # fmt: skip
_THREAD_ERRORS = frozenset(
    {"cannot_reply_to_message", "thread_not_found", "restricted_action_thread_locked",
     "restricted_action_non_threadable_channel"}
)  # fmt: skip
_EDIT_ERRORS = frozenset({"cant_update_message", "edit_window_closed"})
_NOT_THE_CONTENT = (
    TOKEN_ERRORS | _CHANNEL_ERRORS | _THREAD_ERRORS | _EDIT_ERRORS | {"message_not_found", "missing_scope"}
)

# Seconds that a call may still take to show up: one whose connection broke, and one that Slack was still working on.
_LANDING, _LANDING_AFTER_TIMEOUT = 1.5, 15.0
_PATIENCE = 30.0  # with a look that keeps failing; after that a duplicate is better than silence
_SAME_NEWS = 180.0  # how much earlier another replica may have told the same

log = structlog.get_logger()


class _Doubt(NamedTuple):
    """A message's next post or reply may have been sent already."""

    since: float
    lands_by: float


class Sending:
    def __init__(self, calls: SlackApi, options: Options, outbox: Outbox, read_back: ReadBack) -> None:
        self._calls = calls
        self._options = options
        self._outbox = outbox
        self._read_back = read_back
        self._doubts: dict[str, _Doubt] = {}
        for message_id in outbox.lanes():  # The last leader may have sent anything that it left.
            self._doubt(message_id, _LANDING)

    def send(self, parcel: Outgoing, lane: list[OutboxEntry]) -> None:
        """Each step ends by changing the outbox or the message's place, and the next call goes on from there."""
        posted = parcel.posted
        try:
            if not posted or not posted.ts:
                self._post(parcel, lane)
            elif lane[0].action is Action.REPLY:
                self._reply(parcel, posted, lane[0])
            else:
                self._edit(parcel, posted, lane)
        except Refused as refusal:
            self._fall_back(parcel, lane[0], refusal)
        waiting = self._outbox.lanes()
        self._doubts = {key: doubt for key, doubt in self._doubts.items() if key in waiting}

    def _post(self, parcel: Outgoing, lane: list[OutboxEntry]) -> None:
        posted = parcel.posted or Posted("")
        channel = self._calls.channel_id(self._options.channel if posted.moved else parcel.message.channel)
        if channel is None:
            raise Refused("channel_not_found")
        self._calls.wait_for_turn(channel, reply=False)
        duplicates, looked = self._read_back.duplicates, time.monotonic()
        if (
            parcel.message.id in self._doubts
            or channel not in duplicates.surveyed
            or self._outbox.role is not ReplicaRole.LEADER
        ):
            self._look(lane[0], lambda: duplicates.survey(channel))
        posted = replace(posted, channel=channel, replied="", borrowed=())
        if ts := duplicates.twin_of(parcel, channel):
            # The intent stays, and is sent as an edit: that copy may be older than what is known now.
            self._outbox.record(parcel.message, replace(posted, ts=ts), redraw=lane[0].action is Action.REPLY)
            log.info("message_found", message=parcel.message.id, channel=channel, ts=ts)
            return
        self._let_it_land(lane[0], looked)
        intent = replace(lane[0], action=Action.POST, news=(), mentions=())
        ts, drawn = self._show(parcel, posted, intent, partial(self._calls.post, channel))
        self._shown(parcel, lane, replace(posted, ts=ts, drawn=drawn))
        log.info("message_posted", message=parcel.message.id, channel=channel, ts=ts, incidents=len(parcel.incidents))

    def _edit(self, parcel: Outgoing, posted: Posted, lane: list[OutboxEntry]) -> None:
        intent = replace(lane[0], action=Action.EDIT)
        _, drawn = self._show(parcel, posted, intent, partial(self._calls.update, posted.channel, posted.ts))
        self._shown(parcel, lane, replace(posted, drawn=drawn))

    def _shown(self, parcel: Outgoing, lane: list[OutboxEntry], posted: Posted) -> None:
        """The parent was drawn from the newest state, so every edit that waited is done."""
        if done := [intent for intent in lane if intent.action is not Action.REPLY]:
            self._outbox.finish(done, posted)
        else:
            self._outbox.record(parcel.message, posted)

    def _reply(self, parcel: Outgoing, posted: Posted, intent: OutboxEntry) -> None:
        """Always reads the thread first: Slack may take a reply to a deleted parent, and show it to nobody."""
        self._calls.wait_for_turn(posted.channel, reply=True)
        looked = time.monotonic()
        thread = self._look(intent, lambda: self._calls.thread(posted.channel, posted.ts) or [])
        if thread == []:
            raise Refused("message_not_found")
        replies, sent = (thread or [])[1:], metadata.reply_label(self._calls.install, intent).id
        ts = next((reply.ts for reply in replies if reply.label and reply.label.id == sent), None)
        if ts is None:
            untold, borrowed = _untold(replies, posted, intent)
            if borrowed and not untold:
                self._outbox.finish([intent], replace(posted, borrowed=(*posted.borrowed, *borrowed)))
                return
            self._let_it_land(intent, looked)
            ts = self._tell(parcel, posted, replace(intent, news=untold), parent_stands=bool(thread))
        self._outbox.finish([intent], replace(posted, replied=ts, borrowed=()))

    def _tell(self, parcel: Outgoing, posted: Posted, intent: OutboxEntry, *, parent_stands: bool) -> str:
        document, post = self._draw(parcel, posted, intent), partial(self._calls.post, posted.channel)
        place = {"thread_ts": posted.ts, "reply_broadcast": intent.broadcast}
        encoded = metadata.metadata(metadata.reply_label(self._calls.install, intent))
        try:
            return self._write(intent, document, lambda content: post(content | place, encoded))
        except Refused as refusal:
            # A parent that may have been deleted is posted again, but only once for this.
            if refusal.code not in _THREAD_ERRORS or not (parent_stands or posted.note):
                raise
            return self._write(intent, _noted(document, f"Slack refused this in the thread ({refusal.code})."), post)

    def _fall_back(self, parcel: Outgoing, intent: OutboxEntry, refusal: Refused) -> None:
        code, posted, message = refusal.code, parcel.posted or Posted(""), parcel.message
        if code in _CHANNEL_ERRORS:
            default = self._options.channel
            self._calls.forget(default if posted.moved else message.channel)
            if posted.moved or message.channel == default:
                raise Refused(f"{code}: unarchive the channel {default}, or /invite the bot to it")
            note = f"Meant for the channel {message.channel}, which the bot cannot post in ({code})."
            self._outbox.record(message, replace(posted, ts="", moved=True, note=note))
        elif code in TOKEN_ERRORS or code == "missing_scope":
            raise Refused(f"{code}: install the Slack app again, and set STEPWATCH_SLACK_BOT_TOKEN")
        elif not posted.ts:
            raise refusal
        elif code == "message_not_found" or code in _THREAD_ERRORS:
            self._read_back.duplicates.forget(posted.channel, posted.ts)
            self._outbox.record(message, replace(posted, ts="", note="Posted again: the first message was deleted."))
            self._doubt(message.id, 0)  # A leader may have removed it for its own copy.
        elif code in _EDIT_ERRORS and not parcel.open:
            note = f"Posted again: the first message can no longer be edited ({code})."
            self._outbox.record(message, replace(posted, ts="", note=note, former=(*posted.former, posted.ts)))
        else:
            # The parent stands, and what follows must not wait for ever behind this.
            self._outbox.finish([intent])
        log.warning("slack_refused", message=message.id, action=str(intent.action), error=code)

    def _doubt(self, message_id: str, landing: float) -> None:
        now = time.monotonic()
        self._doubts[message_id] = _Doubt(now, now + landing)

    def _look(self, intent: OutboxEntry, look: Callable[[], T]) -> T | None:
        """None where Slack will not show it, and sending is still better than waiting."""
        if self._outbox.role is not ReplicaRole.LEADER and intent.message not in self._doubts:
            self._doubt(intent.message, -1)
        doubt = self._doubts.get(intent.message)
        patient = doubt is not None and time.monotonic() < doubt.since + _PATIENCE
        if doubt and not patient:
            self._calls.answers()  # While all of Slack is down, a failed look is no reason to send blind.
        try:
            return look()
        except Refused as refusal:
            if refusal.code in TOKEN_ERRORS:
                raise
        except RetryLater as later:
            if patient:
                raise RetryLater(min(later.seconds, 5)) from None
        except SlackFailure:
            if patient:
                raise
        return None

    def _let_it_land(self, intent: OutboxEntry, looked: float) -> None:
        if (doubt := self._doubts.get(intent.message)) and looked < doubt.lands_by:
            raise RetryLater(min(doubt.lands_by - looked, 2 * _LANDING))

    def _show(
        self, parcel: Outgoing, posted: Posted, intent: OutboxEntry, call: Callable[[Json, Json], T]
    ) -> tuple[T, str]:
        memo = marker(parcel.message, parcel.incidents)

        def labelled(content: Json) -> tuple[T, str]:
            label = metadata.parent_label(self._calls.install, parcel, content, memo)
            try:
                return call(content, metadata.metadata(label)), label.drawn
            except Refused as refusal:
                if "metadata" not in refusal.code:
                    raise
                return call(content, metadata.metadata(replace(label, marker=""))), label.drawn

        document = self._draw(parcel, posted, intent)
        return self._write(intent, _noted(document, posted.note), labelled)

    def _draw(self, parcel: Outgoing, posted: Posted, intent: OutboxEntry) -> Document:
        """A message that moved is drawn for its new channel, which may not be allowed logs."""
        channel = self._options.channel if posted.moved else parcel.message.channel
        return draw(replace(intent, channel=channel), parcel.message, parcel.incidents, self._options)

    def _write(self, intent: OutboxEntry, document: Document, call: Callable[[Json], T]) -> T:
        try:
            try:
                return call(render(document))
            except Refused as refusal:
                if refusal.code in _NOT_THE_CONTENT:
                    raise
                log.warning("blocks_refused", message=intent.message, error=refusal.code, effect="sent as plain text")
                return call(render_plain(_noted(document, f"Plain text: Slack refused the layout ({refusal.code}).")))
        except Unanswered as failure:
            if intent.action is not Action.EDIT:
                self._doubt(intent.message, _LANDING_AFTER_TIMEOUT if isinstance(failure, TimedOut) else _LANDING)
            self._read_back.doubt(intent.message)
            if self._outbox.role is not ReplicaRole.LEADER:
                self._outbox.doubt(intent.message)
            raise


def _untold(replies: list[Seen], posted: Posted, intent: OutboxEntry) -> tuple[tuple[TimelineEntry, ...], list[str]]:
    """The news that no other replica has told, and what the rest was matched with.

    A replica whose replies the store never heard of may have grouped the same news another way.
    """
    ours = [(float(reply.ts), reply.label) for reply in replies if reply.label]
    counted = {label.id for ts, label in ours if ts <= float(posted.replied or 0)}
    foreign = [label for ts, label in ours if label.id not in counted and ts > intent.at - _SAME_NEWS]
    heard = [(kind, f"{label.id} {kind}") for label in foreign for kind in label.about.split()]
    unused = {kind: mention for kind, mention in reversed(heard) if mention not in posted.borrowed}
    kinds = [metadata.kind_of(news) for news in intent.news]
    untold = tuple(news for news, kind in zip(intent.news, kinds, strict=True) if kind not in unused)
    return untold, [unused[kind] for kind in kinds if kind in unused]


def _noted(document: Document, note: str) -> Document:
    return dataclasses.replace(document, parts=(*document.parts, say(note, aside=True))) if note else document

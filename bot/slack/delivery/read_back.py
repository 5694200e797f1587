"""What the sender does between sends: it reads back channels and threads, and mends what faults left there."""

import time
from collections.abc import Callable

import structlog

from bot.notify.records import Form
from bot.slack.client import TOKEN_ERRORS, Refused
from bot.slack.delivery.api import SlackApi
from bot.slack.delivery.duplicates import Duplicates
from bot.slack.delivery.worker import Recovered
from bot.store.outbox import Outbox

_SURVEY_EVERY = 15.0  # seconds; a duplicate must be gone within a minute
_SURVEY_GAP = 3.0  # with many channels, which share one rate limit
# A call that got no answer can still land. A thread in doubt is read again this many seconds later.
_AUDITS = (2.0, 15.0, 45.0)

log = structlog.get_logger()


class ReadBack:
    def __init__(
        self, calls: SlackApi, outbox: Outbox, channels: list[str], recover: Callable[[list[Recovered]], None]
    ) -> None:
        self.duplicates = Duplicates(calls, outbox)
        self._calls = calls
        self._outbox = outbox
        self._channels = channels
        self._recover = recover
        self._unread = list(channels)
        self._reported = False
        self._audits = {parcel.message.id: [time.monotonic() + _AUDITS[0]] for parcel in outbox.parcels()}
        for message_id in outbox.lanes():
            self.doubt(message_id)

    def doubt(self, message_id: str) -> None:
        self._audits[message_id] = [time.monotonic() + seconds for seconds in _AUDITS]

    def work(self) -> bool:
        for message_id in self._outbox.take_doubts():
            self.doubt(message_id)
            self._unread = list(self._channels)
        if self._unread:
            if channel := self._calls.channel_id(self._unread[0]):
                self.duplicates.survey(channel)
            del self._unread[0]
            return True
        if (found := self.duplicates.recoverable()) or not self._reported:
            self._reported = True
            self._recover(found)
        if removal := self.duplicates.next_removal():
            removal()
            return True
        return self._survey_one() or self._audit_one()

    def _survey_one(self) -> bool:
        used = {parcel.posted.channel for parcel in self._outbox.parcels() if parcel.posted}
        last = {channel: self.duplicates.surveyed.get(channel, 0) for channel in used}
        channel = min(last, key=last.__getitem__, default=None)
        if channel is None or time.time() - last[channel] < max(_SURVEY_EVERY, _SURVEY_GAP * len(used)):
            return False
        self.duplicates.survey(channel)
        return True

    def _audit_one(self) -> bool:
        now, busy = time.monotonic(), self._outbox.lanes()
        message_id = next((key for key, due in self._audits.items() if due[0] <= now and key not in busy), None)
        if message_id is None:
            return False
        try:
            self._audit(message_id)
        except Refused as refusal:
            if refusal.code in TOKEN_ERRORS:
                raise
        if later := [due for due in self._audits.pop(message_id) if due > now]:
            self._audits[message_id] = later
        return True

    def _audit(self, message_id: str) -> None:
        """Removes replies that came twice, and draws the parent again if a late edit has overwritten a newer one."""
        parcel = self._outbox.parcel(message_id)
        if not parcel or not (posted := parcel.posted) or not posted.ts or parcel.message.form is Form.DIGEST:
            return
        if time.time() - self.duplicates.surveyed.get(posted.channel, 0) > _SURVEY_GAP:
            self.duplicates.survey(posted.channel)  # With many channels, its turn may be minutes away.
        if (thread := self._calls.thread(posted.channel, posted.ts)) is None:
            return
        parent, *replies = thread
        sent = set()
        for reply in replies:
            if reply.label and reply.label.id in sent:
                self._calls.delete(reply.channel, reply.ts)
                log.info("duplicate_removed", channel=reply.channel, ts=reply.ts)
            elif reply.label:
                sent.add(reply.label.id)
        if parent.label and parent.label.drawn != posted.drawn:
            self._outbox.record(parcel.message, posted, redraw=True)

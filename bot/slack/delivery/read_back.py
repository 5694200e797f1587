"""What the sender does between sends: it reads back channels and threads, and mends what faults left there."""

import contextlib
import time
from collections.abc import Callable

import structlog

from bot.notify.records import Form, is_about_releases
from bot.slack.delivery.api import SlackApi
from bot.slack.delivery.duplicates import Duplicates
from bot.slack.errors import Postponed, Refused
from bot.store.outbox import Outbox, Outgoing, Recovered

log = structlog.get_logger()


class ReadBack:
    """Decides which channel or thread is read next. A thread is read again after a call that got no answer."""

    def __init__(
        self, api: SlackApi, outbox: Outbox, channels: list[str], recover: Callable[[list[Recovered]], None]
    ) -> None:
        self.duplicates = Duplicates(api, outbox)
        self._api = api
        self._timing = api.timing
        self._outbox = outbox
        self._channels = channels
        self._recover = recover
        self._unread = list(channels)
        self._put_off: dict[str, float] = {}  # channels that could not be read, and when to try each again
        self._reported = False
        self._checks_due = {
            outgoing.message.id: [time.monotonic() + self._timing.rechecks[0]] for outgoing in self._alerts()
        }
        for message_id in outbox.pending():
            self.recheck(message_id)

    def recheck(self, message_id: str) -> None:
        self._checks_due[message_id] = [time.monotonic() + seconds for seconds in self._timing.rechecks]

    def work(self) -> bool:
        """Does the most urgent check, and says whether any was due."""
        for message_id in self._outbox.take_doubts():
            self.recheck(message_id)
            self._unread = list(self._channels)
        if not self._unread:
            self._unread = [channel for channel, at in self._put_off.items() if at <= time.monotonic()]
        if self._unread:
            self._read(self._unread[0])
            del self._unread[0]
            return True
        if (found := self.duplicates.recoverable()) or not self._reported:
            self._reported = True
            self._recover(found)
        if removal := self.duplicates.next_removal():
            removal()
            return True
        return self._read_next_channel() or self._check_next_thread()

    def _alerts(self) -> list[Outgoing]:
        """Messages about releases are read only when in doubt, so that they do not use up the rate limit."""
        return [outgoing for outgoing in self._outbox.all_outgoing() if not is_about_releases(outgoing.message.id)]

    def _read(self, channel: str) -> None:
        """A channel that is still being looked up, or that Slack is migrating, must not keep the others unread."""
        self._put_off.pop(channel, None)
        wait = 0 if self._reported else self._timing.lookup_wait
        if (address := self._api.address(channel, wait=wait, max_age=self._timing.read_every)) is None:
            return
        with contextlib.suppress(Postponed):
            if not address.startswith("#"):
                self.duplicates.read_channel(address)
                return
        self._api.ping()  # If all of Slack is away, recovery has to wait for it.
        self._put_off[channel] = time.monotonic() + self._timing.read_every

    def _read_next_channel(self) -> bool:
        used = {outgoing.posted.channel for outgoing in self._alerts() if outgoing.posted}
        last = {channel: self.duplicates.read_at.get(channel, 0) for channel in used - self._put_off.keys()}
        channel = min(last, key=last.__getitem__, default=None)
        every = max(self._timing.read_every, self._timing.read_gap * len(used))
        if channel is None or time.time() - last[channel] < every:
            return False
        self._read(channel)
        return True

    def _check_next_thread(self) -> bool:
        now, busy = time.monotonic(), self._outbox.pending()
        message_id = next((key for key, due in self._checks_due.items() if due[0] <= now and key not in busy), None)
        if message_id is None:
            return False
        try:
            with contextlib.suppress(Refused):
                self._check_thread(message_id)
        except Postponed:
            self._checks_due[message_id] = [now + self._timing.read_every]
        if later := [due for due in self._checks_due.pop(message_id) if due > now]:
            self._checks_due[message_id] = later
        return True

    def _check_thread(self, message_id: str) -> None:
        """Removes replies that came twice, and draws the parent again if a late edit has overwritten a newer one."""
        outgoing = self._outbox.outgoing(message_id)
        if not outgoing or not (posted := outgoing.posted) or not posted.ts or outgoing.message.form is Form.DIGEST:
            return
        if time.time() - self.duplicates.read_at.get(posted.channel, 0) > self._timing.read_gap:
            self.duplicates.read_channel(posted.channel)  # With many channels, its next reading may be minutes away.
        if (thread := self._api.thread(posted.channel, posted.ts)) is None:
            return
        parent, *replies = thread
        sent = set()
        for reply in replies:
            if reply.label and reply.label.id in sent:
                self._api.delete(reply.channel, reply.ts)
                log.info("duplicate_removed", channel=reply.channel, ts=reply.ts)
            elif reply.label:
                sent.add(reply.label.id)
        if parent.label and parent.label.drawn != posted.drawn:
            self._outbox.record(outgoing.message, posted, redraw=True)

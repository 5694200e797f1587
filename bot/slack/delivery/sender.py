"""The sender that speaks to Slack."""

from collections.abc import Callable

import structlog

from bot.notify.options import Options
from bot.notify.records import OutboxEntry
from bot.slack.client import Client, SlackUnreachable
from bot.slack.delivery.api import SlackApi
from bot.slack.delivery.read_back import ReadBack
from bot.slack.delivery.sending import Sending
from bot.slack.delivery.worker import Recovered
from bot.store.outbox import Outbox, Outgoing

log = structlog.get_logger()


class SlackSender:
    def __init__(self, client: Client, options: Options, install: str) -> None:
        self._calls = SlackApi(client, install)
        self._options = options
        named = (options.channel, *(route.channel for route in options.routes), *options.channels)
        self._channels = [channel for channel in dict.fromkeys((*named, *options.tenant_channels)) if channel]

    def check(self) -> None:
        try:
            self._calls.check(self._options.channel, self._channels)
        except SlackUnreachable as error:
            log.error("slack_unreachable", error=str(error), effect="alerts wait in the outbox")

    def take_over(self, outbox: Outbox, recover: Callable[[list[Recovered]], None]) -> None:
        self._calls.check_term = outbox.check_term
        self._read_back = ReadBack(self._calls, outbox, self._channels, recover)
        self._sending = Sending(self._calls, self._options, outbox, self._read_back)

    def send(self, parcel: Outgoing, lane: list[OutboxEntry]) -> None:
        self._sending.send(parcel, lane)

    def tidy(self) -> bool:
        return self._read_back.work()

"""Starts answering in Slack: at once, or as soon as Slack can be reached."""

import contextlib

import structlog

from bot.background import BackgroundThread
from bot.errors import UserError
from bot.slack.client import START_WAIT, Client, check_app_token
from bot.slack.errors import SlackUnreachable
from bot.slack.listener import Listener, Sources
from bot.slack.options import ChatOptions

_RETRY, _RETRY_WRONG_SETTINGS = 3.0, 60.0

log = structlog.get_logger()


class ListenerStarter:
    """Checks the app token and the channels of the access rules, and then starts the listener."""

    def __init__(self, options: ChatOptions, sources: Sources, client: Client, app_token: str) -> None:
        self._options = options
        self._sources = sources
        self._client = client
        self._app_token = app_token
        self._listener: Listener | None = None
        self._thread = BackgroundThread("slack-start", self._try_again, gap=_RETRY)

    def connected(self) -> bool:
        return self._listener is not None and self._listener.connected

    def start(self) -> None:
        """Raises UserError for wrong settings. A Slack that is away is no reason not to watch."""
        try:
            self._open()
        except SlackUnreachable:
            self._thread.start()

    def stop(self) -> None:
        self._thread.stop(timeout=0)
        if self._listener:
            self._listener.stop()

    def _try_again(self) -> float:
        try:
            self._open()
        except SlackUnreachable:
            return 0.0
        except UserError as error:
            log.error("cannot_answer_in_slack", error=str(error))
            return _RETRY_WRONG_SETTINGS
        self._thread.stop()
        return 0.0

    def _open(self) -> None:
        options, client = self._options, self._client
        identity = client.identity()
        check_app_token(client.api, self._app_token)
        # A rule's channel must exist. While Slack has not yet said whether it does, requests there are denied.
        with contextlib.suppress(SlackUnreachable):
            client.channel_ids(options.named_channels, needed=[rule.channel for rule in options.rules], wait=START_WAIT)
        channels = client.channels
        self._listener = Listener(
            options, self._sources, client.api, self._app_token, identity, channels.ids, channels.identify
        )
        if not self._thread.stopping:
            self._listener.start()

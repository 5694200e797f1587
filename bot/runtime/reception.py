"""Starts answering in Slack: at once, or as soon as Slack can be reached."""

import threading

import structlog
from slack_sdk import WebClient

from bot.errors import UserError
from bot.slack.client import SlackUnreachable, check_app_token, check_bot_token, resolve_channels
from bot.slack.listener import Listener, Sources
from bot.slack.options import ChatOptions

_RETRY = 3.0

log = structlog.get_logger()


class Reception:
    def __init__(self, options: ChatOptions, sources: Sources, client: WebClient, app_token: str) -> None:
        self._options = options
        self._sources = sources
        self._client = client
        self._app_token = app_token
        self._listener: Listener | None = None
        self._stopping = threading.Event()

    def connected(self) -> bool:
        return self._listener is not None and self._listener.connected

    def start(self) -> None:
        """Raises UserError for wrong settings. A Slack that is away is no reason not to watch."""
        try:
            self._open()
        except SlackUnreachable:
            threading.Thread(target=self._keep_trying, name="reception", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        if self._listener:
            self._listener.stop()

    def _keep_trying(self) -> None:
        while self._listener is None and not self._stopping.wait(_RETRY):
            try:
                self._open()
            except SlackUnreachable:
                continue
            except UserError as error:
                log.error("cannot_answer_in_slack", error=str(error))
                self._stopping.wait(60)

    def _open(self) -> None:
        identity = check_bot_token(self._client)
        check_app_token(self._client, self._app_token)
        listener = Listener(self._options, self._sources, self._client, self._app_token, identity, self._channel_ids())
        listener.start()
        self._listener = listener

    def _channel_ids(self) -> dict[str, str]:
        named = self._options.named_channels
        try:
            return resolve_channels(self._client, named)
        except SlackUnreachable:
            raise
        except UserError:
            return {channel: self._channel_id(channel) for channel in named}

    def _channel_id(self, channel: str) -> str:
        try:
            return resolve_channels(self._client, [channel])[channel]
        except SlackUnreachable:
            raise
        except UserError as error:
            # A rule that binds to no channel would leave that channel open wherever all are.
            if any(rule.channel == channel for rule in self._options.rules):
                raise
            log.warning("channel_unusable", error=str(error))
            return channel

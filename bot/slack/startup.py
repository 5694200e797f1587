"""Starts answering in Slack: at once, or as soon as Slack can be reached."""

import threading

import structlog

from bot.errors import UserError
from bot.slack.client import Client, SlackUnreachable, check_app_token
from bot.slack.listener import Listener, Sources
from bot.slack.options import ChatOptions

_RETRY = 3.0

log = structlog.get_logger()


class ListenerStarter:
    def __init__(self, options: ChatOptions, sources: Sources, client: Client, app_token: str) -> None:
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
        options, client = self._options, self._client
        identity = client.identity()
        check_app_token(client.api, self._app_token)
        # A rule that binds to no channel would leave that channel open wherever all are.
        client.channel_ids(options.named_channels, needed=[rule.channel for rule in options.rules])
        listener = Listener(options, self._sources, client.api, self._app_token, identity, client.known_ids)
        listener.start()
        self._listener = listener

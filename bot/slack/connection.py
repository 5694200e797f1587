"""The Socket Mode connection: acks each envelope at once, hands its request on, and comes back when it is cut."""

import contextlib
import re
import socket
import threading
from collections.abc import Callable
from urllib.parse import urlsplit
from urllib.request import proxy_bypass

import structlog
from slack_bolt import Ack, App
from slack_bolt.adapter.socket_mode import SocketModeHandler
from slack_bolt.authorization import AuthorizeResult
from slack_sdk import WebClient

from bot.slack.client import Identity, SlackFailure, failures
from bot.slack.request import Payload, Request, from_click, from_command, from_mention

log = structlog.get_logger()

_ANY = re.compile("")
_PING_EVERY = 5.0  # a connection that misses four pings counts as dead
_CHECK_EVERY = 0.5
_LONGEST_PAUSE = 30.0


class Connection:
    def __init__(self, client: WebClient, app_token: str, bot: Identity, take: Callable[[Request], None]) -> None:
        """`take` runs before the ack, so it must not block."""
        self._handler = SocketModeHandler(
            _app(client, bot, take),
            app_token,
            logger=client.logger,
            auto_reconnect_enabled=False,  # the SDK would try for ever at one pace, and not at all before a success
            ping_interval=_PING_EVERY,
            receive_buffer_size=16_384,
        )
        self._socket = self._handler.client
        # The SDK's Web API calls honour NO_PROXY, but its websocket does not.
        if proxy_bypass(urlsplit(client.base_url).netloc):
            self._socket.proxy = None
        self._socket.on_error_listeners.append(self._note_error)
        self._last_error = ""
        self._stopping = threading.Event()

    @property
    def connected(self) -> bool:
        return self._socket.is_connected()

    def start(self) -> None:
        threading.Thread(target=self._keep_connected, name="slack-socket", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        # Each of the SDK's threads would otherwise first sit out a timeout of some seconds.
        self._socket.closed = True
        self._socket.enqueue_message("")
        if (session := self._socket.current_session) and (wire := session.sock):
            with contextlib.suppress(OSError):
                wire.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def _keep_connected(self) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            if self.connected:
                pause = _CHECK_EVERY
                continue
            try:
                with failures():
                    self._socket.connect_to_new_endpoint()
            except SlackFailure as failure:
                self._last_error = str(failure)
            except Exception as error:  # the top of a thread, without which no question is ever answered again
                self._note_error(error)
            if self.connected:
                log.info("connected to Slack")
                pause = _CHECK_EVERY
            elif not self._stopping.is_set():
                pause = min(max(2 * pause, 1.0), _LONGEST_PAUSE)
                log.warning("not connected to Slack", cause=self._last_error, next_try_in=pause)

    def _note_error(self, error: Exception) -> None:
        # The SDK quotes the proxy's URL, password and all.
        self._last_error = re.sub(r"://\S*@", "://", str(error)) or type(error).__name__


def _app(client: WebClient, bot: Identity, take: Callable[[Request], None]) -> App:
    """Slack sends an app only its own commands and buttons, so all are taken, whatever they are called."""
    known = AuthorizeResult(
        enterprise_id=None, team_id=bot.team_id, bot_user_id=bot.user_id, bot_id=bot.bot_id, bot_token=client.token
    )
    app = App(
        name="stepwatch",
        client=client,
        logger=client.logger,
        authorize=lambda: known,
        process_before_response=True,  # no need for Bolt's own pool, where five slow listeners starve the rest
        request_verification_enabled=False,  # signatures are for HTTP
    )

    @app.command(_ANY)
    def command(ack: Ack, body: Payload) -> None:
        ack()
        take(from_command(body))

    @app.event("app_mention")
    def mention(body: Payload) -> None:
        if request := from_mention(body, bot.user_id):
            take(request)

    @app.action(_ANY)
    def click(ack: Ack, body: Payload) -> None:
        ack()
        if request := from_click(body):
            take(request)

    @app.event(_ANY)
    def other_event() -> None:
        """Acked all the same: Slack switches off the events of an app that leaves most unacked."""

    @app.error
    def failed(error: Exception) -> None:
        log.error("a request from Slack could not be read", exc_info=error)

    return app

"""The Socket Mode connection: acks each envelope at once, hands its request on, and comes back when it is cut."""

import re
import threading
from collections.abc import Callable

import structlog
from slack_bolt import App, BoltRequest
from slack_bolt.authorization import AuthorizeResult
from slack_sdk import WebClient
from slack_sdk.socket_mode.client import BaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest

from bot.slack._socket import Socket
from bot.slack.client import Identity, failures
from bot.slack.commands.request import Payload, Request, from_click, from_command, from_mention

log = structlog.get_logger()

_ANY = re.compile("")
_CHECK_EVERY = 0.25
_LONGEST_PAUSE = 30.0


class Connection:
    def __init__(self, client: WebClient, app_token: str, bot: Identity, take: Callable[[Request], None]) -> None:
        """`take` runs in the thread that acks, so it must not block."""
        self._app = _app(client, bot, take)
        self._socket = Socket(client, app_token)
        self._socket.socket_mode_request_listeners.append(self._receive)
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
        self._socket.close()

    def _receive(self, socket: BaseSocketModeClient, envelope: SocketModeRequest) -> None:
        """Bolt would leave what no listener matches unacked, and Slack switches off an app that does that often."""
        try:
            socket.send_socket_mode_response({"envelope_id": envelope.envelope_id})
        finally:
            self._app.dispatch(BoltRequest(mode="socket_mode", body=envelope.payload))

    def _keep_connected(self) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            if self.connected:
                pause = _CHECK_EVERY
                continue
            try:
                with failures():
                    self._socket.connect_to_new_endpoint()
            except Exception as error:  # the top of a thread, without which no question is ever answered again
                self._note_error(error)
            if self.connected:
                log.info("slack_connected")
                pause = _CHECK_EVERY
            elif not self._stopping.is_set():
                pause = min(2 * max(pause, _CHECK_EVERY), _LONGEST_PAUSE)
                log.warning("slack_not_connected", cause=self._last_error, next_try_in=pause)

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
    def command(body: Payload) -> None:
        take(from_command(body))

    @app.event("app_mention")
    def mention(body: Payload) -> None:
        if request := from_mention(body, bot.user_id):
            take(request)

    @app.action(_ANY)
    def click(body: Payload) -> None:
        if request := from_click(body):
            take(request)

    @app.error
    def failed(error: Exception) -> None:
        log.error("request_unreadable", exc_info=error)

    return app

"""The Socket Mode connection: acks each envelope at once, hands its request on, and comes back when it is cut."""

import re
import threading
import time
from collections.abc import Callable, Generator
from functools import partial

import structlog
from slack_bolt import App, BoltRequest
from slack_bolt.authorization import AuthorizeResult
from slack_sdk import WebClient

from bot.background import BackgroundThread
from bot.slack._socket import Socket
from bot.slack.client import Identity
from bot.slack.commands.request import Payload, Request, from_click, from_command, from_mention
from bot.slack.errors import RateLimited

log = structlog.get_logger()

_ANY = re.compile("")
_PING_AFTER = 5.0  # seconds of silence
_FIRST_PAUSE, _LONGEST_PAUSE = 1.5, 15.0
_CUT = "the connection was cut"
_ROUTINE = frozenset({"refresh_requested", "warning", _CUT})
# Even routine endings are a failure when this many connections in a row each last less than a second.
_MOST_SHORT_LIVED = 3
_REMEDIES = {
    "link_disabled": "Switch Socket Mode on in the Slack app's settings.",
    "too_many_websockets": "An app may hold 10 connections. Stop other processes that use this app token.",
}


class Connection:
    """Keeps a socket open. A routine refresh reconnects at once, and any other ending waits longer each time."""

    def __init__(
        self,
        client: WebClient,
        app_token: str,
        bot: Identity,
        take: Callable[[Request], None],
        ping_after: float = _PING_AFTER,
    ) -> None:
        """`take` runs in the thread that acks, so it must not block."""
        self._app = _app(client, bot, take)
        self._open = partial(Socket, client, app_token, ping_after)
        self._live: set[Socket] = set()  # those that Slack has greeted: two for a moment, during a refresh
        self._failures = self._short_lived = 0
        self._thread = BackgroundThread("slack-socket", self._connect)

    @property
    def connected(self) -> bool:
        return bool(self._live)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Returns at once."""
        self._thread.stop(timeout=0)
        self._close_all()

    def _connect(self) -> float:
        """Serves one connection until Slack ends it, and returns the seconds to wait before the next."""
        retry_after = 0.0
        try:
            reasons, opened = self._serve(self._open()), time.monotonic()
            cause = next(reasons, _CUT)
        except Exception as error:  # the top of a thread, without which no question is ever answered again
            retry_after = error.seconds if isinstance(error, RateLimited) else 0.0
            # An error may quote the proxy's URL, password and all.
            cause = re.sub(r"://\S*@", "://", str(error))[:200] or type(error).__name__
        else:
            self._short_lived = self._short_lived + 1 if time.monotonic() - opened < 1 else 0
            if cause in _ROUTINE and self._short_lived <= _MOST_SHORT_LIVED:
                # Slack goes on sending to the old socket until the new one is open.
                threading.Thread(target=list, args=(reasons,), name="slack-old-socket", daemon=True).start()
                self._failures = 0
                return 0.0
            reasons.close()
        pause = max(retry_after, min(_FIRST_PAUSE * 2 ** min(self._failures, 10), _LONGEST_PAUSE))
        self._failures += 1
        if not self._thread.stopping:
            remedy = _REMEDIES.get(cause, "Check the app token, the network and the proxy settings.")
            log.warning("slack_not_connected", cause=cause, next_try_in=pause, remedy=remedy)
        return pause

    def _serve(self, socket: Socket) -> Generator[str, None, None]:
        """Handles the socket's messages, and yields the reason of each `disconnect`."""
        try:
            for message in socket.messages():
                if message.get("type") == "hello":
                    self._close_all()
                    self._live.add(socket)
                    if self._thread.stopping:
                        return
                    log.info("slack_connected")
                elif message.get("type") == "disconnect":
                    yield str(message.get("reason"))
                elif "envelope_id" in message:
                    # Bolt would not ack what no listener matches, and Slack switches off an app that often does not.
                    socket.ack(message["envelope_id"])
                    self._dispatch(message)
        finally:
            self._live.discard(socket)
            socket.close()

    def _dispatch(self, envelope: Payload) -> None:
        try:
            self._app.dispatch(BoltRequest(mode="socket_mode", body=envelope["payload"]))
        except Exception:  # One odd request must not cost the connection.
            log.exception("request_unreadable")

    def _close_all(self) -> None:
        for socket in list(self._live):
            socket.close()


def _app(client: WebClient, bot: Identity, take: Callable[[Request], None]) -> App:
    """Slack sends an app only its own commands and buttons, so all are taken, whatever they are called."""
    known = AuthorizeResult(
        enterprise_id=None, team_id=bot.team_id, bot_user_id=bot.user_id, bot_id=bot.bot_id, bot_token=client.token
    )
    app = App(
        name="slack_bolt",  # Bolt gives the logger of this name the level of the silent one below.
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
    @app.event("message")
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

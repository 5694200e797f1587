"""One Socket Mode connection (https://docs.slack.dev/apis/events-api/using-socket-mode).

The SDK's own client is not used. It reconnects at once after every `disconnect`, sleeps out rate limits in a thread
that closing waits for, and spins on a stream that has ended. None of that can be changed through its public parts.
"""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import proxy_bypass

import websocket
from slack_sdk import WebClient
from websocket import ABNF

from bot.slack.errors import failures

_MISSED_PINGS = 4  # after which a silent connection counts as dead


class Socket:
    """Opens as it is made. One thread reads `messages` and sends; any thread may close it."""

    def __init__(self, client: WebClient, app_token: str, ping_after: float) -> None:
        with failures():
            url = str(client.apps_connections_open(app_token=app_token)["url"])
        options: dict[str, Any] = {"http_no_proxy": ["*"]}
        if client.proxy and not proxy_bypass(urlsplit(client.base_url).netloc):
            proxy = urlsplit(client.proxy)
            url = url.replace("ws://", "wss://", 1)  # The URL holds a ticket, which the proxy must not see.
            options = {
                "http_proxy_host": proxy.hostname,
                "http_proxy_port": proxy.port or 80,
                "http_proxy_auth": (unquote(proxy.username or ""), unquote(proxy.password or "")),
            }
        # Decoding the JSON checks its UTF-8 too, and much faster.
        self._websocket = websocket.create_connection(
            url,
            client.timeout,
            sslopt={"context": client.ssl},
            suppress_origin=True,
            skip_utf8_validation=True,
            **options,
        )
        self._websocket.settimeout(ping_after)

    def messages(self) -> Iterator[dict[str, Any]]:
        """Ends when the connection does, whatever the cause."""
        try:
            while (frame := self._next_frame()) and frame[0] != ABNF.OPCODE_CLOSE:
                if frame[0] == ABNF.OPCODE_TEXT:
                    yield json.loads(frame[1])
        except (websocket.WebSocketException, OSError, ValueError):
            return
        finally:
            self._websocket.shutdown()  # type: ignore[no-untyped-call]

    def ack(self, envelope_id: str) -> None:
        try:
            self._websocket.send(json.dumps({"envelope_id": envelope_id}))
        except (websocket.WebSocketException, OSError):
            self.close()

    def close(self) -> None:
        """Never blocks, and wakes the thread that reads."""
        self._websocket.abort()  # type: ignore[no-untyped-call]

    def _next_frame(self) -> tuple[int, bytes] | None:
        for _ in range(_MISSED_PINGS):
            try:
                return self._websocket.recv_data(control_frame=True)
            except websocket.WebSocketTimeoutException:
                self._websocket.ping()
        return None

"""The SDK's Socket Mode client, mended where it would leave questions unanswered."""

import contextlib
import socket
from typing import Any
from urllib.parse import urlsplit
from urllib.request import proxy_bypass

from slack_sdk import WebClient
from slack_sdk.socket_mode.builtin import SocketModeClient

_PING_EVERY = 5.0  # a connection that misses four pings counts as dead


class Socket(SocketModeClient):
    def __init__(self, client: WebClient, app_token: str) -> None:
        super().__init__(
            app_token,
            logger=client.logger,
            web_client=client,
            proxy=client.proxy,
            auto_reconnect_enabled=False,  # it would try at one pace for ever, and not at all before a first success
            ping_interval=_PING_EVERY,
            receive_buffer_size=16_384,
            concurrency=1,  # Nothing there blocks, and more threads would only take requests out of their order.
        )
        # The SDK's Web API calls honour NO_PROXY, but its websocket does not.
        if proxy_bypass(urlsplit(client.base_url).netloc):
            self.proxy = None

    def connect(self) -> None:
        super().connect()
        session: Any = self.current_session
        if wire := session.sock:
            close = session.close

            def hang_up() -> None:
                # Closing waits out the reader's 3 s timeout, and on a refresh the new connection goes unread meanwhile.
                with contextlib.suppress(OSError):
                    socket.socket.shutdown(wire, socket.SHUT_RD)
                close()

            session.sock, session.close = _Wire(wire), hang_up

    def close(self) -> None:
        self.closed = True
        self.enqueue_message("")  # wakes the thread that waits for one
        super().close()


class _Wire:
    """The SDK takes the end of the stream for silence, and spins on it at full CPU until its pings run out."""

    def __init__(self, wire: socket.socket) -> None:
        self._wire = wire
        self.send = wire.sendall
        self.close = wire.close

    def recv(self, size: int) -> bytes:
        if received := self._wire.recv(size):
            return received
        raise ConnectionResetError("the connection was closed")

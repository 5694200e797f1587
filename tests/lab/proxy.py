"""A loopback TCP proxy whose behaviour can be switched, for tests of network faults."""

import contextlib
import enum
import socket
import struct
import threading
import time
from collections.abc import Iterator
from typing import Self

from tests.lab.processes import LOOPBACK, free_port


class Mode(enum.StrEnum):
    PASS = "pass"
    REFUSE = "refuse"  # Open connections are reset and new ones refused.
    SLOW = "slow"  # Every chunk of a reply is `delay` seconds late.
    SILENT = "silent"  # Connections stay open and nothing passes either way.
    DROP_REPLIES = "drop_replies"  # Requests take effect, and their answers are lost.


class Proxy:
    """Forwards `port` to another loopback port.

    A connection that lost bytes stays dead when the mode returns to PASS, as one does behind a gateway that forgot it.
    """

    def __init__(self, target_port: int) -> None:
        self.port = free_port()
        self.connections = 0
        self._target_port = target_port
        self._mode = Mode.REFUSE
        self._delay = 0.0
        self._listener: socket.socket | None = None
        self._open: set[socket.socket] = set()

    def __enter__(self) -> Self:
        self.switch(Mode.PASS)
        return self

    def __exit__(self, *_: object) -> None:
        self.switch(Mode.REFUSE)

    def switch(self, mode: Mode | str, *, delay: float = 1.0) -> None:
        self._mode, self._delay = Mode(mode), delay
        if self._mode is Mode.REFUSE:
            if self._listener:
                _close(self._listener)
                self._listener = None
            self.cut()
        elif self._listener is None:
            self._listener = socket.create_server((LOOPBACK, self.port), backlog=256)
            threading.Thread(target=self._accept, args=(self._listener,), daemon=True).start()

    @contextlib.contextmanager
    def diverted(self, port: int) -> Iterator[None]:
        """Forwards to another loopback port meanwhile. The open connections end at both changes."""
        usual, self._target_port = self._target_port, port
        self.cut()
        try:
            yield
        finally:
            self._target_port = usual
            self.cut()

    def cut(self) -> None:
        """Ends the open connections and leaves the mode as it is."""
        for connection in list(self._open):
            _close(connection)

    def _accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = listener.accept()
                self.connections += 1
                with contextlib.suppress(OSError):  # One connection's end must not end them all.
                    self._connect(client)

    def _connect(self, client: socket.socket) -> None:
        try:
            server = socket.create_connection((LOOPBACK, self._target_port))
        except OSError:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            client.close()
            return
        for end in (client, server):
            self._open.add(end)
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for source, sink in ((client, server), (server, client)):
            threading.Thread(target=self._pump, args=(source, sink, source is server), daemon=True).start()
        if self._mode is Mode.REFUSE:
            self.cut()

    def _pump(self, source: socket.socket, sink: socket.socket, replies: bool) -> None:
        dead = False
        with contextlib.suppress(OSError):
            while chunk := source.recv(65536):
                if replies and self._mode is Mode.SLOW:
                    time.sleep(self._delay)
                dead = dead or self._swallows(replies)
                if not dead:
                    sink.sendall(chunk)
        # A client must not learn from a close what the silence hides.
        hidden = replies and (dead or self._swallows(replies))
        for end in (source,) if hidden else (source, sink):
            self._open.discard(end)
            _close(end)

    def _swallows(self, replies: bool) -> bool:
        return self._mode is Mode.SILENT or (replies and self._mode is Mode.DROP_REPLIES)


def _close(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()

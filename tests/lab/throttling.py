"""An API server that is too busy for anyone, which a real one never is for the lab's administrator."""

import contextlib
import ssl
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.lab.processes import LOOPBACK
from tests.lab.proxy import Proxy

_BODY = b"Too many requests, please try again later.\n"


@contextlib.contextmanager
def throttled(proxy: Proxy, retry_after: int = 1, certificate: Path | None = None) -> Iterator[list[str]]:
    """Answers all that goes through the proxy with 429. Yields the paths that were asked for."""
    paths: list[str] = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            paths.append(self.path)
            self.send_response(429)
            self.send_header("Retry-After", str(retry_after))
            self.send_header("Content-Length", str(len(_BODY)))
            self.end_headers()
            self.wfile.write(_BODY)

        def log_message(self, *_: object) -> None:
            """Keeps requests out of the output."""

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        if certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificate)
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            with proxy.diverted(server.server_port):
                yield paths
        finally:
            server.shutdown()

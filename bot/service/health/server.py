"""`/healthz`, `/readyz` and `/metrics`. All three answer from memory, whatever is down."""

import socket
import socketserver
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler

import structlog
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from bot.errors import UserError
from bot.service.health import metrics
from bot.service.health.checks import Checks, liveness, readiness
from bot.service.health.components import Components

_TEXT = "text/plain; charset=utf-8"

log = structlog.get_logger()


class ProbeServer:
    def __init__(self, host: str, port: int, components: Components) -> None:
        """An empty host is every address, of IPv6 too."""
        self.port = port
        self._host = host
        self._components = components
        self._server: _Server | None = None

    def start(self) -> None:
        try:
            self._server = _Server(self._host, self.port, self._components)
        except (OSError, UnicodeError) as error:
            raise UserError(
                f"Cannot serve the probes on {self._host or 'all addresses'}, port {self.port}: "
                f"{getattr(error, 'strerror', None) or error}. Change STEPWATCH_HTTP_PORT or STEPWATCH_HTTP_HOST."
            ) from None
        self.port = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, name="probes", daemon=True).start()
        log.info("serving_probes", port=self.port)

    def stop(self) -> None:
        if server := self._server:
            self._server = None
            server.shutdown()
            server.server_close()


class _Server(socketserver.ThreadingTCPServer):
    """Not HTTPServer, which looks up its own name as it binds, and hangs there when DNS does."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 32

    def __init__(self, host: str, port: int, components: Components) -> None:
        self.components = components
        self.registry = metrics.registry(components)
        host = host.strip("[]") or ("::" if socket.has_dualstack_ipv6() else "0.0.0.0")
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Request)

    def server_bind(self) -> None:
        if self.address_family == socket.AF_INET6:
            self.socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        super().server_bind()

    def handle_error(self, request: object, client_address: object) -> None:
        log.exception("probe_failed")


class _Request(BaseHTTPRequestHandler):
    server: _Server
    timeout = 5

    def handle(self) -> None:
        try:
            super().handle()
        except ConnectionError:
            log.debug("probe_abandoned")

    def do_GET(self) -> None:
        status, content_type, body = self._answer(self.path.partition("?")[0].rstrip("/"))
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def _answer(self, path: str) -> tuple[HTTPStatus, str, bytes]:
        if path == "/metrics":
            return HTTPStatus.OK, CONTENT_TYPE_PLAIN_0_0_4, generate_latest(self.server.registry)
        if path == "/healthz":
            return _verdict(liveness(self.server.components))
        if path == "/readyz":
            return _verdict(readiness(self.server.components))
        return HTTPStatus.NOT_FOUND, _TEXT, b"Try /healthz, /readyz or /metrics.\n"

    def version_string(self) -> str:
        return "stepwatch"

    def log_message(self, format: str, *args: object) -> None:
        """The kubelet asks every few seconds."""


def _verdict(checks: Checks) -> tuple[HTTPStatus, str, bytes]:
    status = HTTPStatus.SERVICE_UNAVAILABLE if any(checks.values()) else HTTPStatus.OK
    return status, _TEXT, "".join(f"{name}: {problem or 'ok'}\n" for name, problem in checks.items()).encode()

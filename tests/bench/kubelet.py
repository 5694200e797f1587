"""The one part of a node that the benchmark needs: the endpoint behind `pods/log`."""

import random
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

from tests.lab.cluster import Cluster
from tests.lab.manifests import NOT_WRITABLE, SETUP_PASSES
from tests.lab.node.__main__ import register
from tests.lab.processes import LOOPBACK

ERROR = "config/system/settings.php is not writable."


class Kubelet:
    """Hooks in the namespaces of `failing` have a failure's log, after `noise` lines of ordinary output."""

    def __init__(self, cluster: Cluster) -> None:
        self.failing: set[str] = set()
        self.noise = 100
        self._cluster = cluster

    def __enter__(self) -> Self:
        log_of = self._log

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self) -> None:
                body = log_of(*self.path.split("/")[2:4]).encode()
                self.send_response(200)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_: object) -> None:
                pass

        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self._cluster.folder / "server.pem")
        self._server = server = ThreadingHTTPServer((LOOPBACK, 0), Handler)
        server.handle_error = lambda *_: None  # The API server is killed with its connections open.
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, name="kubelet", daemon=True).start()
        register(self._cluster, server.server_port)
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _log(self, namespace: str, pod: str) -> str:
        failed, chance = namespace in self.failing, random.Random(namespace + pod)
        lines = [
            f"Migrated record {chance.randbytes(16).hex()} of {namespace} in {chance.randrange(900)} ms\n"
            for _ in range(self.noise if failed else 20)
        ]
        return "".join(lines) + (NOT_WRITABLE if failed else SETUP_PASSES.log)

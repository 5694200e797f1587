"""Serves one Git repository over HTTP, and fails as a hosted one does."""

import gzip
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Self

from tests.lab.processes import LOOPBACK


class GitServer(ThreadingHTTPServer):
    """While `failure` is an HTTP status, every request gets it. With `authorization`, other requests get 401."""

    def __init__(self) -> None:
        super().__init__((LOOPBACK, 0), _Handler)
        self.url = f"http://{LOOPBACK}:{self.server_port}/sites.git"
        self.repository = Path()
        self.failure, self.authorization = 0, ""

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._answer("advertisement", b"001e# service=git-upload-pack\n0000", b"", "--advertise-refs")

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self._answer("result", b"", gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body)

    def log_message(self, *_):
        pass

    def _answer(self, kind, preamble, request, *flags):
        server = self.server
        refused = server.authorization and self.headers["Authorization"] != server.authorization
        self.send_response(status := server.failure or (401 if refused else 200))
        self.send_header("WWW-Authenticate", 'Basic realm="git"')
        self.send_header("Content-Type", f"application/x-git-upload-pack-{kind}")
        self.end_headers()
        if status == 200:
            argv = ["git", "upload-pack", "--stateless-rpc", *flags, server.repository]
            self.wfile.write(preamble + subprocess.run(argv, input=request, capture_output=True, check=True).stdout)

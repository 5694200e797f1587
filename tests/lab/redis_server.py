"""A lone Redis or Valkey server."""

import os
import signal
import tempfile
from pathlib import Path
from typing import Self
from urllib.parse import quote

import trustme

from tests.lab.processes import LOOPBACK, Process, free_port, listens
from tests.lab.programs import program


class RedisServer:
    """Keeps its port across `stop` and `start`, and with `persist` its data too."""

    def __init__(
        self,
        name: str = "redis-server",
        version: str | None = None,
        *,
        password: str | None = None,
        tls: bool = False,
        persist: bool = False,
    ) -> None:
        binary = program(name, version)
        self._scratch = tempfile.TemporaryDirectory(prefix="stepwatch-redis-")
        folder = Path(self._scratch.name)
        self.port = free_port()
        self.ca_file = folder / "ca.pem" if tls else None
        login = f":{quote(password, safe='')}@" if password else ""
        self.url = f"{'rediss' if tls else 'redis'}://{login}{LOOPBACK}:{self.port}/0"

        flags = ["--bind", LOOPBACK, "--save", "", "--dir", folder]
        if password:
            flags += ["--requirepass", password]
        if persist:
            flags += ["--appendonly", "yes", "--appendfsync", "always"]
        flags += self._tls_flags(folder) if tls else ["--port", self.port]
        self._process = Process([binary, *flags], folder / f"{name}.log", ready=self._ready)
        self._starts = 0

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._scratch.cleanup()

    def start(self) -> None:
        if not self._process.running:
            self._starts = self._times_ready()
            self._process.start()

    def stop(self) -> None:
        self._process.stop()

    def freeze(self) -> None:
        """Leaves connections open and unanswered until `thaw`."""
        os.kill(self._process.pid, signal.SIGSTOP)

    def thaw(self) -> None:
        os.kill(self._process.pid, signal.SIGCONT)

    def _times_ready(self) -> int:
        log = self._process.log
        return log.read_bytes().count(b"Ready to accept connections") if log.exists() else 0

    def _ready(self) -> bool:
        # The port opens before saved data is loaded, so the log decides.
        return self._times_ready() > self._starts and listens(self.port)

    def _tls_flags(self, folder: Path) -> list[object]:
        authority = trustme.CA()
        authority.cert_pem.write_to_path(folder / "ca.pem")
        pem = folder / "server.pem"
        authority.issue_cert(LOOPBACK, "localhost").private_key_and_cert_chain_pem.write_to_path(pem)
        certificate = ["--tls-cert-file", pem, "--tls-key-file", pem]
        return ["--port", 0, "--tls-port", self.port, "--tls-auth-clients", "no", *certificate]

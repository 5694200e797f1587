"""Child processes that cannot outlive their parent, and the loopback ports they listen on."""

import contextlib
import os
import random
import signal
import socket
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from tests.lab.programs import LabError
from tests.lab.waiting import wait_until

LOOPBACK = "127.0.0.1"

# Beside each program a subshell waits on a pipe that only the parent holds open. However the parent ends,
# kill -9 included, the pipe closes and the subshell ends the program's whole process group.
_TETHER = 'exec 3<&0; (read -r _ <&3; kill -s KILL 0) & exec "$@" </dev/null 3<&-'

_handed_out: set[int] = set()


def free_port() -> int:
    """Picks below the ephemeral range, so no outgoing connection takes the port while its server is down."""
    for port in random.SystemRandom().sample(range(12000, 32000), 200):
        if port in _handed_out:
            continue
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind((LOOPBACK, port))
            _handed_out.add(port)
            return port
    raise LabError("No free loopback port between 12000 and 32000.")


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


class Process:
    """A program that can be stopped and started again, with its output appended to a log file."""

    def __init__(
        self,
        argv: Sequence[object],
        log: Path,
        *,
        env: Mapping[str, str] | None = None,
        ready: Callable[[], object] = lambda: True,
        cwd: Path | None = None,
    ) -> None:
        self.argv = [str(word) for word in argv]
        self.log = log
        self._env = {"PATH": os.environ["PATH"], "HOME": str(log.parent), "TMPDIR": str(log.parent), **(env or {})}
        self._ready = ready
        self._cwd = cwd or log.parent
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    @property
    def crashed(self) -> bool:
        """It ended without being stopped."""
        return self._child is not None and not self.running

    @property
    def last_words(self) -> str:
        return self.log.read_text(errors="replace")[-2000:]

    @property
    def pid(self) -> int:
        if self._child is None:
            raise LabError(f"{self.log.stem} is not running.")
        return self._child.pid

    def launch(self) -> None:
        """Starts the program without waiting for it."""
        if self.running:
            return
        self.stop()
        with self.log.open("ab") as output:
            self._child = subprocess.Popen(
                ["sh", "-c", _TETHER, "sh", *self.argv],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=self._cwd,
                env=self._env,
                start_new_session=True,
            )

    def start(self) -> None:
        self.launch()
        wait_until(self._up, f"{self.log.stem} to start (its log is {self.log})", timeout=120, every=0.05)

    def wait(self, timeout: float = 60) -> int:
        """Returns the exit status once the program has ended by itself."""
        if self._child is None:
            raise LabError(f"{self.log.stem} is not running.")
        return self._child.wait(timeout)

    def terminate(self, timeout: float = 30) -> int:
        """Asks the program to stop, as Kubernetes would, and returns its exit status."""
        if self.running:
            os.kill(self.pid, signal.SIGTERM)
        return self.wait(timeout)

    def stop(self) -> None:
        """Kills the program as a crash would."""
        child, self._child = self._child, None
        if child is None:
            return
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.communicate()

    def _up(self) -> object:
        if not self.running:
            raise LabError(f"{self.log.stem} ended at once:\n{self.last_words}")
        return self._ready()

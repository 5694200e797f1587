"""The product as a process, with nothing in its environment but the settings given.

Settings are keyword arguments without the prefix: `stall_after="5s"` sets STEPWATCH_STALL_AFTER.
"""

import io
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import urllib3

from tests.lab.processes import LOOPBACK, Process, free_port
from tests.lab.programs import LabError
from tests.lab.slack import SlackStandIn

STEPWATCH = (sys.executable, "-m", "bot")


def environment(kubeconfig: Path, **settings: object) -> dict[str, str]:
    variables = {f"STEPWATCH_{name.upper()}": str(value) for name, value in settings.items()}
    return {"KUBECONFIG": str(kubeconfig), "PYTHONUNBUFFERED": "1", **variables}


def command_at(commit: str, folder: Path) -> tuple[str, ...]:
    """Exports the bot of that commit into the folder, and returns the command that runs it with this interpreter."""
    git = ["git", "-C", Path(__file__).parents[2], "archive", commit, "bot"]
    archive = subprocess.run(git, capture_output=True, check=False)
    if archive.returncode:
        raise LabError(f"This checkout lacks commit {commit}. Run git fetch --unshallow.")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="data")
    python = ("env", f"PYTHONPATH={folder}", sys.executable)
    imported = subprocess.check_output([*python, "-c", "import bot; print(bot.__file__)"], cwd=folder.parent, text=True)
    assert imported.startswith(str(folder))
    return (*python, "-m", "bot")


def only(*platforms) -> str:
    """A value for `include` that hides the sets of other tests."""
    return f"metadata.name in ({','.join(platform.name for platform in platforms)})"


def stepwatch(
    kubeconfig: Path, *words: str, timeout: float = 280, **settings: object
) -> subprocess.CompletedProcess[str]:
    """Runs one command to its end."""
    with tempfile.TemporaryDirectory() as empty:
        env = environment(kubeconfig, **settings) | {"HOME": empty}
        return subprocess.run(
            [*STEPWATCH, *words], cwd=empty, env=env, capture_output=True, text=True, timeout=timeout, check=False
        )


class Bot(Process):
    """`stepwatch run` against the Slack stand-in, or with `slack=None` a dry run.

    `start` returns when it is ready and connected, `launch` at once. `terminate` is SIGTERM, and `stop` is kill -9.
    Its SQLite file outlasts a restart. `command` may name an installed copy.
    """

    def __init__(
        self,
        kubeconfig: Path,
        slack: SlackStandIn | None,
        *,
        command: Sequence[object] = STEPWATCH,
        **settings: object,
    ) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="stepwatch-bot-")
        self.folder = Path(self._scratch.name)
        self._slack, self._sockets_opened = slack, 0
        port = free_port()
        self.url = f"http://{LOOPBACK}:{port}"
        given = {"store_path": self.folder / "state.db", "http_host": LOOPBACK, "http_port": port}
        if slack:
            given |= {"slack_api_url": slack.api_url, "slack_channel": f"#{slack.channel().name}"}
            given |= {"slack_bot_token": slack.bot_token, "slack_app_token": slack.app_token}
        argv = [*command, "run", *([] if slack else ["--dry-run"])]
        env = environment(kubeconfig, **given | settings)
        super().__init__(argv, self.folder / "stepwatch.log", env=env, ready=self._serving)

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, failure: object = None, *_: object) -> None:
        self.stop()
        if failure:
            print(f"The end of the bot's output:\n{self.output[-4000:]}", file=sys.stderr)
        self._scratch.cleanup()

    @property
    def output(self) -> str:
        """Standard output and error of all its runs."""
        return self.log.read_text(errors="replace") if self.log.exists() else ""

    def launch(self) -> None:
        if self._slack and not self.running:
            self._sockets_opened = len(self._slack.calls("apps.connections.open"))
        super().launch()

    def restart(self) -> None:
        self.terminate()
        self.start()

    def get(self, path: str) -> urllib3.BaseHTTPResponse:
        return urllib3.request("GET", self.url + path, retries=False, timeout=10)

    def _serving(self) -> bool:
        slack = self._slack
        if slack and not (len(slack.calls("apps.connections.open")) > self._sockets_opened and slack.connections):
            return False
        try:
            return self.get("/readyz").status == 200
        except urllib3.exceptions.HTTPError:
            return False

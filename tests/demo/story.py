"""What the demo does and says, in order."""

import contextlib
import time
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from tests.demo.scenes import LiveScene, RecordedScene
from tests.lab.argocd import UI_URL
from tests.lab.slack import Message, SlackStandIn, draw_channel
from tests.lab.stepwatch import Bot
from tests.releases.seen import wait_for_card

_PATIENCE = 240


class Story:
    def __init__(self, console: Console, scene: LiveScene | RecordedScene, *, interactive: bool, port: int) -> None:
        self._console, self._scene, self._interactive = console, scene, interactive
        self._slack = SlackStandIn(port=port)

    def play(self) -> None:
        self._console.print(Text.assemble(("stepwatch demo. ", "bold"), self._scene.about, "\n"))
        with self._slack as slack, self._scene as scene, contextlib.ExitStack() as stack:
            scene.set_up(self._progress)
            with self._progress("Starting `stepwatch run`"):
                settings = {"include": f"metadata.name={scene.name}", "argocd_url": UI_URL}
                stack.enter_context(Bot(scene.kubeconfig, slack, release_cards=True, **settings))
            self._console.print(Text.assemble("\nThe channel is live at ", (slack.page_url, "bold underline"), "\n"))

            with self._progress("Releasing 1.1.0, whose setup hook fails for tenant-b"):
                scene.push_bad_release()
                alert = slack.wait_for_message("is not writable", timeout=_PATIENCE)
                wait_for_card(slack, "see the incident", timeout=_PATIENCE)
            self._show_channel()
            if self._interactive:
                self._converse("push the fix")
            else:
                self._ask("versions")

            with self._progress("Releasing the fix, 1.1.1, and waiting until the pods serve it"):
                scene.push_fix()
                slack.wait_for(lambda: self._resolved(alert), _PATIENCE, "the incident to be resolved")
                wait_for_card(slack, "serves on all", timeout=_PATIENCE)
            self._show_channel()
            if self._interactive:
                self._converse("end the demo")
        self._console.print("Done. To try your own cluster without Slack: .venv/bin/stepwatch status")

    def _resolved(self, alert: Message) -> bool:
        told = any(reply.plain.startswith("✅") for reply in self._slack.replies(alert))
        return told and "Resolved" in self._slack.current(alert).plain

    @contextlib.contextmanager
    def _progress(self, doing: str) -> Iterator[None]:
        began = time.monotonic()
        if not self._console.is_terminal:
            self._console.print(f"{doing} ...")
            yield
            return
        with self._console.status(Text(doing)):
            yield
        self._console.print(Text.assemble(("✓ ", "green"), doing, (f"  {time.monotonic() - began:.0f} s", "dim")))

    def _show_channel(self) -> None:
        self._console.rule()
        self._console.print(draw_channel(self._slack))
        self._console.rule()

    def _converse(self, then: str) -> None:
        self._console.print(
            f"Click and ask at {self._slack.page_url}, or ask here: status, logs tenant-b, versions, follow, help."
        )
        with contextlib.suppress(EOFError):
            while words := self._console.input(f"Enter alone will {then} > ", markup=False).strip():
                self._ask(words.removeprefix(self._slack.command_name).strip())

    def _ask(self, words: str) -> None:
        self._console.print(Text(f"\n{self._slack.command_name} {words}", "bold"))
        try:
            self._console.print(self._slack.command(words).answer().plain + "\n")
        except TimeoutError:
            if not self._interactive:
                raise
            self._console.print("No answer came.\n")

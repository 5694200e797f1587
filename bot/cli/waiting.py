"""Runs the gate against a live cluster, and shows how far it is."""

import contextlib
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING

from bot.cli import gate, output
from bot.cli.gate import GateResult, Outcome, Wanted
from bot.cli.reports import follow
from bot.cli.sources import Origin, live
from bot.diagnosis.single_workload import judge_workload
from bot.errors import UserError
from bot.model.base import HUB, Kind
from bot.model.durations import format_duration
from bot.model.world import Coverage
from bot.views import findings, names, terminal
from bot.views.document import Document, Part, Strong, say

if TYPE_CHECKING:
    from bot.cluster.fleet import Fleet

# Applications and pods come by separate watches. For a moment an app may read Synced while its workload is still
# the old one, and settled; so a pass must last.
_STEADY = 2.0
_LOG_PATIENCE = 3.0
_REPEAT = 60.0  # CI systems end a job that prints nothing for long
_FIRST_LOOK = 5.0
_READING = "Reading the cluster."
_SHOWN_CAUSES = 3
_KINDS = {
    "Deployment": ("deployment", "deployments", "deploy"),
    "StatefulSet": ("statefulset", "statefulsets", "sts"),
    "DaemonSet": ("daemonset", "daemonsets", "ds"),
    "Rollout": ("rollout", "rollouts", "ro"),
}

Tick = tuple[float, GateResult]
"""The seconds since the wait began, and the decision then."""


def wait(origin: Origin, name: str, namespace: str, wanted: Wanted, timeout: float) -> Outcome:
    began = time.monotonic()
    if workload := _workload(name):
        if wanted.revision:
            raise UserError("Only Argo CD knows revisions. For a workload use --version, or name its app or set.")
        decisions = _of_workload(origin, workload, namespace, wanted)
    else:
        decisions = _of_rollout(origin, f"{namespace}/{name}" if namespace and "/" not in name else name, wanted)
    with contextlib.closing(decisions), _progress() as tell:
        elapsed, decision = conclude(((time.monotonic() - began, d) for d in decisions), timeout, tell)
    output.show(verdict(decision, elapsed))
    return decision.outcome


def conclude(ticks: Iterable[Tick], timeout: float, tell: Callable[[Tick], None]) -> Tick:
    """The first decision that stands, or the last one before the time was up."""
    since, outcome = 0.0, Outcome.WAITING
    for elapsed, decision in ticks:
        if decision.outcome is not outcome:
            since, outcome = elapsed, decision.outcome
        if outcome is Outcome.WAITING:
            if elapsed >= timeout:
                return elapsed, decision
            tell((elapsed, decision))
        elif outcome is Outcome.SERVED:
            if elapsed - since >= _STEADY:
                return elapsed, decision
        elif elapsed - since >= _LOG_PATIENCE or not any(finding.log_pending for finding in decision.findings):
            return elapsed, decision
    raise UserError("The watch on the cluster ended before there was an answer.")


def verdict(decision: GateResult, elapsed: float) -> Document:
    took = format_duration(elapsed)
    opening = {
        Outcome.SERVED: f"✅ Served after {took}.",
        Outcome.FAILED: f"🔴 Stopped after {took}.",
        Outcome.WAITING: f"⏱ Timed out after {took}.",
    }[decision.outcome]
    parts: list[Part] = [say(Strong(opening), " ", decision.line)]
    groups = findings.alike(decision.findings)
    for group in groups[:_SHOWN_CAUSES]:
        parts += findings.describe(group) + findings.next_step(group[0])
    return Document(opening, (*parts, *findings.left_out(groups[_SHOWN_CAUSES:])))


def _workload(name: str) -> str | None:
    """ "Deployment/web" for what kubectl would take as that, such as `deploy/web` or `deployment.apps/web`."""
    word, slash, rest = name.lower().partition("/")
    kind = next((kind for kind, words in _KINDS.items() if slash and word.partition(".")[0] in words), None)
    if kind and not rest:
        raise UserError(f"Name the {kind} after the slash, such as {word}/web.")
    return kind and f"{kind}/{rest}"


def _of_rollout(origin: Origin, name: str, wanted: Wanted) -> Generator[GateResult, None, None]:
    with live(origin, name) as (fleet, policy):
        yield from _while_listing(fleet)
        reports = follow(fleet, policy)
        first = next(reports)
        for problem in fleet.problems():
            output.warn(problem)
        target = names.find_exactly(first, name)
        for report in chain([first], reports):
            yield gate.decide(report, first, target, wanted)


def _of_workload(origin: Origin, name: str, namespace: str, wanted: Wanted) -> Generator[GateResult, None, None]:
    with live(origin, standalone=namespace) as (fleet, policy):
        yield from _while_listing(fleet)
        if blindness := _blindness(fleet, name):
            raise UserError(next(iter(fleet.problems()), blindness))
        known = fleet.world.space(HUB, fleet.namespace).workloads
        if name not in known:
            near = names.nearest(name, known)
            hint = f"Nearest: {', '.join(near)}." if near else "Check the name, and -n."
            raise UserError(f"There is no {name} in namespace {fleet.namespace}. {hint}")
        while True:
            workload, found, wants = judge_workload(fleet.world, HUB, fleet.namespace, name, policy, time.time())
            fleet.want(wants)
            blindness = _blindness(fleet, name)
            yield (
                GateResult(Outcome.WAITING, blindness)
                if blindness
                else gate.decide_workload(name, workload, found, wanted)
            )
            fleet.pump(0.5)


def _while_listing(fleet: "Fleet") -> Iterator[GateResult]:
    """A first look is always worth a few seconds, even with no time to wait. After them the timeout rules."""
    began = time.monotonic()
    while not fleet.ready:
        if time.monotonic() - began > _FIRST_LOOK:
            yield GateResult(Outcome.WAITING, _READING)
        fleet.pump(0.2)


def _blindness(fleet: "Fleet", name: str) -> str:
    """That no old pod is left can be said only of lists that are fresh."""
    kinds = (Kind(name.partition("/")[0]), Kind.REPLICA_SET, Kind.POD)
    clear = (Coverage.FRESH, Coverage.NOT_INSTALLED)
    unseen = [f"{kind}s" for kind in kinds if fleet.world.coverage(HUB, kind, fleet.namespace) not in clear]
    return f"{', '.join(unseen)} cannot be read in namespace {fleet.namespace}." if unseen else ""


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[Tick], None]]:
    if not output.interactive():
        yield _Lines()
        return
    from rich.console import Console
    from rich.text import Text

    with Console().status(_READING) as spinner:
        yield lambda tick: spinner.update(Text(_line(tick)))


class _Lines:
    """Prints a line when there is news, at most one a second."""

    def __init__(self) -> None:
        self._last: tuple[float, str] = (-_REPEAT, "")

    def __call__(self, tick: Tick) -> None:
        elapsed, decision = tick
        at, line = self._last
        if elapsed - at >= (_REPEAT if decision.line == line else 1):
            self._last = elapsed, decision.line
            output.write(_line(tick))


def _line(tick: Tick) -> str:
    minutes, seconds = divmod(int(tick[0]), 60)
    return terminal.one_line(f"[{minutes}:{seconds:02d}] {tick[1].line}")

"""Runs the gate against a live cluster, and shows how far it is."""

import contextlib
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING

from bot.cli import gate, output, step_progress
from bot.cli.gate import GateResult, Outcome, Wanted
from bot.cli.reports import follow
from bot.cli.revisions import STABLE_FOR, RevisionTracker
from bot.cli.sources import Origin, live
from bot.cluster.diagnosis_loop import passes
from bot.diagnosis.single_workload import diagnose_workload
from bot.errors import UserError
from bot.model.base import HUB, WORKLOAD_KINDS, Kind
from bot.model.durations import format_duration
from bot.model.report import Report
from bot.model.world import Coverage
from bot.views import findings, names, terminal
from bot.views.document import Document, Part, Strong, say

if TYPE_CHECKING:
    from bot.cluster.fleet import Fleet

_LOG_TIMEOUT = 3.0
_REPEAT = 60.0  # CI systems end a job that prints nothing for long
_LISTING_GRACE = 5.0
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
        decisions = _of_rollout(origin, names.in_namespace(name, namespace), wanted)
    with contextlib.closing(decisions), _progress() as show:
        elapsed, decision = conclude(((time.monotonic() - began, d) for d in decisions), timeout, show)
        if decision.steps:
            show((elapsed, decision))
    output.show(closing_message(decision, elapsed))
    return decision.outcome


def conclude(ticks: Iterable[Tick], timeout: float, show: Callable[[Tick], None]) -> Tick:
    """Returns the first final decision, or the last decision before the timeout."""
    since, previous = 0.0, (Outcome.WAITING, False)
    for elapsed, decision in ticks:
        if (decision.outcome, decision.overtaken) != previous:
            since, previous = elapsed, (decision.outcome, decision.overtaken)
        if decision.outcome is Outcome.WAITING and not decision.overtaken:
            if elapsed >= timeout:
                return elapsed, decision
            show((elapsed, decision))
        elif elapsed - since >= _must_last(decision):
            return elapsed, decision
        elif decision.steps:
            show((elapsed, decision))
    raise UserError("The watch on the cluster ended before there was an answer.")


def _must_last(decision: GateResult) -> float:
    if decision.outcome is not Outcome.FAILED:
        return STABLE_FOR
    if any(finding.log_pending for finding in decision.findings):
        return _LOG_TIMEOUT
    # Just after a revert is applied, a workload still shows the failure of the version that it replaces.
    kinds = {finding.object.partition("/")[0] for finding in decision.findings}
    return STABLE_FOR if kinds and kinds <= {*WORKLOAD_KINDS, Kind.ANALYSIS_RUN} else 0


def closing_message(decision: GateResult, elapsed: float) -> Document:
    took = format_duration(elapsed)
    opening = {
        Outcome.SERVED: f"✅ Served after {took}.",
        Outcome.FAILED: f"🔴 Stopped after {took}.",
        Outcome.WAITING: f"⏭ Gave up after {took}." if decision.overtaken else f"⏱ Timed out after {took}.",
    }[decision.outcome]
    parts: list[Part] = [say(Strong(opening), " ", decision.line)]
    return Document(opening, (*parts, *findings.explain(decision.findings, _SHOWN_CAUSES)))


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
        target, tracker = names.find_exactly(first, name), RevisionTracker(wanted.revision)
        for report in chain([first], reports):
            target = _with_new_apps(report, name, target)
            decision = gate.decide(report, first, target, wanted, tracker)
            steps = step_progress.count(report, target, wanted, tracker) if output.interactive() else ()
            yield replace(decision, steps=steps)


def _with_new_apps(report: Report, name: str, target: names.Target) -> names.Target:
    """The awaited commit may add an app to the tenant. One that is gone stays in, so that the gate tells of it."""
    with contextlib.suppress(names.UnclearName):
        if isinstance(target, names.TenantApps) and isinstance(
            now := names.find_exactly(report, name), names.TenantApps
        ):
            return replace(target, apps=tuple({app.key: app for app in (*target.apps, *now.apps)}.values()))
    return target


def _of_workload(origin: Origin, name: str, namespace: str, wanted: Wanted) -> Generator[GateResult, None, None]:
    with live(origin, standalone=namespace) as (fleet, policy):
        yield from _while_listing(fleet)
        if unreadable := _unreadable(fleet, name):
            raise UserError(next(iter(fleet.problems()), unreadable))
        known = fleet.world.objects(HUB, fleet.namespace).workloads
        if name not in known:
            near = names.nearest(name, known)
            hint = f"Nearest: {', '.join(near)}." if near else "Check the name, and -n."
            raise UserError(f"There is no {name} in namespace {fleet.namespace}. {hint}")
        results = passes(fleet, lambda world, now: diagnose_workload(world, HUB, fleet.namespace, name, policy, now))
        for result in filter(None, results):
            if unreadable := _unreadable(fleet, name):
                yield GateResult(Outcome.WAITING, unreadable)
            else:
                yield gate.decide_workload(name, result.view, result.findings, wanted)


def _while_listing(fleet: "Fleet") -> Iterator[GateResult]:
    """The first listing gets a few seconds even with `--timeout 0`. After those, the timeout applies."""
    began = time.monotonic()
    while not fleet.ready:
        if time.monotonic() - began > _LISTING_GRACE:
            yield GateResult(Outcome.WAITING, _READING)
        fleet.pump(0.2)


def _unreadable(fleet: "Fleet", name: str) -> str:
    """Names the kinds whose lists are not fresh. Without them the gate cannot know that no old pod is left."""
    kinds = (Kind(name.partition("/")[0]), Kind.REPLICA_SET, Kind.POD)
    clear = (Coverage.FRESH, Coverage.NOT_INSTALLED)
    unseen = [f"{kind}s" for kind in kinds if fleet.world.coverage(HUB, kind, fleet.namespace) not in clear]
    return f"{', '.join(unseen)} cannot be read in namespace {fleet.namespace}." if unseen else ""


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[Tick], None]]:
    if not output.interactive():
        yield _Lines()
        return
    with step_progress.Display(_READING) as display:
        yield lambda tick: display.update(tick[0], tick[1].steps, _line(tick))


class _Lines:
    """Prints the progress line when it changes, at most once a second."""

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

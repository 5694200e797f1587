"""The steps that `stepwatch wait` shows on a terminal. They count what the gate counts, not what Argo CD calls done."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Self

from bot.cli import gate, output
from bot.cli.gate import StepCount, Wanted
from bot.cli.revisions import RevisionTracker
from bot.model.durations import format_duration
from bot.model.names import name_list
from bot.model.report import Progress, Report, Rollout, Tenant
from bot.views import phrases, terminal
from bot.views.names import Target

_NAMED = 2
_OTHER_LINES = 4  # of the screen: the line of progress, which may wrap, and the prompt
# Terminals disagree on the width of "⏸", which would shift the columns.
_MARKS = phrases.PROGRESS_MARKS | {Progress.WAITING: "⚪"}


def count(report: Report, target: Target, wanted: Wanted, tracker: RevisionTracker) -> tuple[StepCount, ...]:
    """For a tenant, also the steps that it waits behind."""
    found = []
    for rollout, members in gate.scope_of(report, target) if report.sets_visible else ():
        lacking = {t.key for t in members if gate.still_lacks(t, rollout, wanted, tracker, report.at)}
        for step, group in groupby(_states(rollout, members, lacking), lambda state: state[0].step):
            states = list(group)
            pending = [tenant.name for tenant, progress in states if progress is not Progress.DONE]
            seen = {progress for _, progress in states}
            if seen == {Progress.DONE, Progress.WAITING}:
                seen.add(Progress.MOVING)
            progress = next(progress for progress in _MARKS if progress in seen)
            served = len(states) - len(pending)
            found.append(StepCount(rollout.name, step, served, len(states), progress, tuple(pending[:_NAMED])))
    return tuple(found)


def _states(rollout: Rollout, members: Sequence[Tenant], lacking: set[str]) -> Iterator[tuple[Tenant, Progress]]:
    keys, last = {tenant.key for tenant in members}, max((tenant.step or 0 for tenant in members), default=0)
    # Until Argo CD has seen the change, every tenant is done with the one before it.
    unseen = any(tenant.key in lacking and tenant.progress is Progress.DONE for tenant in members)
    for tenant in rollout.tenants:
        if tenant.key in keys and tenant.key not in lacking:
            yield tenant, Progress.DONE
        elif tenant.key in keys or (tenant.step and tenant.step < last):
            early = tenant.progress is Progress.DONE and (tenant.key in keys or unseen)
            yield tenant, Progress.WAITING if early else tenant.progress


class Display:
    """Redraws the steps in place above a spinner, and leaves them on the screen at the end."""

    def __init__(self, first_line: str) -> None:
        from rich.live import Live
        from rich.spinner import Spinner

        self._spinner = Spinner("dots", first_line)
        self._live = Live(self._spinner, transient=True, refresh_per_second=8)
        self._began: dict[tuple[str, int | None], float] = {}
        self._ended: dict[tuple[str, int | None], float] = {}
        self._waited: set[tuple[str, int | None]] = set()
        self._lines: list[str] = []

    def __enter__(self) -> Self:
        self._live.start(refresh=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()
        output.write("\n".join(self._lines))

    def update(self, elapsed: float, steps: Sequence[StepCount], line: str) -> None:
        from rich.console import Group
        from rich.text import Text

        several = len({step.rollout for step in steps}) > 1
        rows = [_row(step, self._duration(step, elapsed), several_sets=several) for step in steps]
        self._lines = terminal.aligned(rows)
        room = max(self._live.console.height - _OTHER_LINES, 1)
        current = next((at for at, step in enumerate(steps) if step.progress is not Progress.DONE), len(steps))
        first = max(0, min(current - 1, len(steps) - room))
        shown = (Text(text, no_wrap=True, overflow="ellipsis") for text in self._lines[first : first + room])
        self._spinner.update(text=Text(line))
        self._live.update(Group(*shown, self._spinner))

    def _duration(self, step: StepCount, elapsed: float) -> str:
        """Only of a step whose start this wait saw."""
        key = step.rollout, step.step
        if step.progress is not Progress.DONE:
            self._ended.pop(key, None)
        if step.progress is Progress.WAITING:
            self._waited.add(key)
            self._began.pop(key, None)
        elif key in self._waited:
            began = self._began.setdefault(key, elapsed)
            ended = self._ended.setdefault(key, elapsed) if step.progress is Progress.DONE else elapsed
            return format_duration(ended - began)
        return ""


def _row(step: StepCount, duration: str, *, several_sets: bool) -> list[str]:
    label = " ".join(
        filter(None, (step.rollout * (several_sets or not step.step), f"Step {step.step}" * bool(step.step)))
    )
    pending = name_list(step.pending, _NAMED, step.tenants - step.served)
    bar = phrases.bar(step.served, step.tenants)
    cells = f"{_MARKS[step.progress]} {label}", bar, f"{step.served:,} of {step.tenants:,}", duration, pending
    return list(map(terminal.one_line, cells))

"""Where each step of a rollout stands, in a few lines that fit a phone."""

from collections.abc import Sequence
from itertools import groupby

from bot.model.report import Progress, Rollout, Tenant
from bot.views import phrases

_LINES = 5
_NAMED = 2
_WORDS = {Progress.MOVING: "rolling out", Progress.HELD: "held on purpose"}


def strip(rollout: Rollout) -> str:
    """ "✅ Step 1: tenant-a", "🔴 Step 2: globex failed, acme done", "⏸ Waiting: …". Empty for a set without steps."""
    by_step: dict[int, list[Tenant]] = {}
    for tenant in rollout.tenants:
        if tenant.step is not None:
            by_step.setdefault(tenant.step, []).append(tenant)

    def likeness(step: int) -> object:
        """Neighbouring steps share a line if all their tenants are done, or all wait."""
        progress = {tenant.progress for tenant in by_step[step]}
        return progress if step != rollout.step and progress in ({Progress.DONE}, {Progress.WAITING}) else step

    runs = [list(steps) for _, steps in groupby(sorted(by_step), likeness)]
    holding = next((at for at, run in enumerate(runs) if rollout.step in run), 0)
    first = max(0, min(holding - 1, len(runs) - _LINES))
    lines = [
        _line(run, [t for step in run for t in by_step[step]], rollout.step) for run in runs[first : first + _LINES]
    ]
    return "\n".join(["…"] * (first > 0) + lines + ["…"] * (first + _LINES < len(runs)))


def _line(steps: Sequence[int], tenants: Sequence[Tenant], holding: int | None) -> str:
    order = list(phrases.PROGRESS_MARKS)
    groups: dict[str, list[Tenant]] = {}
    for tenant in sorted(tenants, key=lambda tenant: order.index(tenant.progress)):
        groups.setdefault(_word(tenant), []).append(tenant)
    mark = phrases.PROGRESS_MARKS[next(iter(groups.values()))[0].progress]
    if list(groups) == [Progress.WAITING] and holding and steps[0] > holding:
        return f"{mark} Waiting: {phrases.listed(phrases.names(tenants))}"
    label = f"Step {steps[0]}" if len(steps) == 1 else f"Steps {steps[0]}–{steps[-1]}"
    if len(groups) == 1:
        return f"{mark} {label}: {_who(tenants, ', ', ' tenants')}"
    return f"{mark} {label}: {', '.join(_who(group, ' and ', '') + ' ' + word for word, group in groups.items())}"


def _word(tenant: Tenant) -> str:
    if tenant.progress is Progress.STUCK and any(finding.definite for finding in tenant.findings):
        return "failed"
    return _WORDS.get(tenant.progress, tenant.progress)


def _who(tenants: Sequence[Tenant], separator: str, noun: str) -> str:
    return separator.join(tenant.name for tenant in tenants) if len(tenants) <= _NAMED else f"{len(tenants):,}{noun}"

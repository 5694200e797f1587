"""What counts as progress, and how a stall is dated when its start was not seen."""

from collections.abc import Sequence

from msgspec.structs import replace

from bot.diagnosis.argocd import operations, steps
from bot.diagnosis.context import RuleContext
from bot.diagnosis.kubernetes.serving import WorkloadPods
from bot.diagnosis.memory import StallClock
from bot.diagnosis.rules.hooks import Hook
from bot.model.argocd import App


def advance(
    context: RuleContext,
    app: App,
    workloads: Sequence[WorkloadPods],
    hooks: Sequence[Hook],
    step_began: float | None,
    *,
    aside: bool,
) -> StallClock:
    """Advances the clock of an app that should be moving. `step_began` is when an earlier step last did anything."""
    marks, before = _marks(app, workloads, hooks), context.memory.clock
    if before and (aside or not before.aside):
        return replace(before, aside=aside).run(context.now, marks)
    if before or not context.first_diagnosis:
        return StallClock(context.now, aside=aside, marks=marks)
    return StallClock(_last_sign(context, app, workloads, step_began), at_least=True, aside=aside, marks=marks)


def _marks(app: App, workloads: Sequence[WorkloadPods], hooks: Sequence[Hook]) -> dict[str, int]:
    """Counts progress: hooks that passed, resources applied, new templates, and updated pods that are ready."""
    marks = {}
    if operations.running(app) and (tasks := operations.tasks(app)):
        marks["applied"] = sum(task.status == "Synced" and not task.hook_type for task in tasks)
        marks |= {operations.stem(hook.job_run.title): 1 for hook in hooks if hook.outcome == "Succeeded"}
    for live in workloads:
        workload = live.workload
        name = f"{workload.title}@{workload.revision}"
        marks[name] = sum(pod.ready and view.updated for pod, view in live.pods_with_views)
        if workload.rollout:
            marks[f"{name} step"] = workload.rollout.step_index or 0
    return marks


def _last_sign(context: RuleContext, app: App, workloads: Sequence[WorkloadPods], step_began: float | None) -> float:
    """Returns the newest timestamp that may mean progress. The stall has lasted at least since then."""
    operation = app.operation
    if steps.idle(app):
        # Nothing records when the change came. An earlier step's sync of the new commit is the nearest thing.
        return min(step_began or context.now, context.now) if operations.superseded(app) else context.now
    signs = [operation.started, operation.finished] if operation else []
    for live in workloads:
        signs += [pod.ready_changed if pod.ready else pod.created for pod, view in live.pods_with_views if view.updated]
    if not operations.running(app):
        signs.append(app.health_changed)
    return min(max(filter(None, signs), default=context.now), context.now)

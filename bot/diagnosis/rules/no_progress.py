"""The last resort: an app should be moving, is not, and no other finding says why."""

from collections.abc import Sequence

from bot.diagnosis.argocd import operations
from bot.diagnosis.context import RuleContext
from bot.diagnosis.evidence import quoted
from bot.diagnosis.findings import finding
from bot.diagnosis.kubernetes import rollout_status
from bot.diagnosis.kubernetes.serving import WorkloadPods
from bot.diagnosis.rules import out_of_sync, resources
from bot.model.argocd import App, Operation
from bot.model.causes import Cause
from bot.model.durations import format_duration
from bot.model.report import Finding, Severity


def findings(context: RuleContext, app: App, workloads: Sequence[WorkloadPods], *, sees: bool) -> list[Finding]:
    if app.health == "Suspended":
        return [_suspended(context, app, sees=sees)]
    degraded = app.health == "Degraded" and context.has_lasted(
        context.first_seen("degraded", app.health_changed), context.policy.grace
    )
    if not (degraded or context.overdue()):
        return []
    return [_unknown(context, app, workloads, sees=sees)]


def _unknown(context: RuleContext, app: App, workloads: Sequence[WorkloadPods], *, sees: bool) -> Finding:
    """The cause is not known: say so, and show what Argo CD and the events say."""
    operation = app.operation or Operation()
    repeats = operations.running(app) and operation.message.startswith("successfully synced")
    if repeats and app.sync_status == "OutOfSync" and app.deployed_revisions == app.revisions:
        return out_of_sync.after_good_sync(context, app, context.last_progress, Severity.FAULT)
    said = [f"Argo CD: {operations.message(operation)}"] if operations.running(app) and operation.message else []
    said.append(f"Argo CD: {app.sync_status or 'no sync status'}, {app.health or 'no health'} {app.health_message}")
    sick = [r for r in app.resources if r.health not in ("", "Healthy") and not r.hook]
    said += [f"{r.ref.title}: {r.health} {r.health_message}" for r in sick[:3]]
    slow = [s for s in workloads if not s.view.rolled_out]
    said += [f"{s.title}: {_lacks(s)}" for s in slow[:3]]
    if sees:
        namespace = app.destination_namespace
        refs = (*(resource.ref for resource in app.resources), *(task.ref for task in operation.tasks))
        own = [ref.title for ref in refs if ref.namespace in ("", namespace)]
        own += [f"Pod/{pod.name}" for s in workloads if s.workload.namespace == namespace for pod in s.pods]
        recent = (e for e in context.warnings_of(namespace, own) if (e.last or 0) >= context.last_progress)
        said += [f"{event.title}: {event.message}" for event in recent][:4]
    subject = slow[0].title if slow else sick[0].ref.title if sick else operations.title(app)
    if app.health == "Degraded":
        cause, summary = Cause.RESOURCE_UNHEALTHY, f"Argo CD says that {subject} is Degraded."
    else:
        time = format_duration(context.stall_after)
        cause, summary = Cause.NO_PROGRESS, f"Nothing has moved for more than {time}, and the cause is not known."
        if slow:
            summary = f"{subject} has not moved for more than {time}, and its pods show no fault: {_lacks(slow[0])}."
    return finding(
        cause,
        subject,
        summary,
        "See what Argo CD waits for",
        command=operations.argocd(app, "get"),
        evidence=quoted(*said),
        since=context.last_progress,
    )


def _lacks(live: WorkloadPods) -> str:
    return (rollout_status.awaited(live.workload) or "old pods still serve").rstrip(".")


def _suspended(context: RuleContext, app: App, *, sees: bool) -> Finding:
    """Argo CD waits on something that is paused, and of which nothing more is seen."""
    paused = resources.paused(context, app, sees=sees)
    said = operations.message(app.operation) if app.operation and operations.running(app) else ""
    return finding(
        Cause.WORKLOAD_PAUSED,
        paused or operations.title(app),
        f"Argo CD says that {paused or 'one of its resources'} is paused (Suspended).",
        "Resume or promote it when it should go on. See which",
        command=operations.argocd(app, "get"),
        severity=Severity.HELD,
        evidence=quoted(said, app.health_message),
        since=app.health_changed,
    )

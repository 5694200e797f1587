"""The hooks of an app's last sync, matched with their Jobs and Pods."""

from collections.abc import Iterator
from typing import NamedTuple

from bot.diagnosis.argocd import operations
from bot.diagnosis.context import RuleContext
from bot.diagnosis.evidence import quoted, saved
from bot.diagnosis.findings import FIX, Result, finding
from bot.diagnosis.rules import jobs
from bot.diagnosis.rules.jobs import JobRun
from bot.model.argocd import App, Operation, Task
from bot.model.base import Kind, Record
from bot.model.causes import Cause
from bot.model.durations import format_duration
from bot.model.evidence import HookLogRef, Log, app_space
from bot.model.report import Finding, HookView
from bot.model.world import Coverage

_SKEW = 5.0
"""How far a tenant's cluster may lag the hub's clock before its Job looks older than the sync that made it."""


class Hook(NamedTuple):
    task: Task
    work: JobRun
    visible: bool  # a Job or Pod in a cluster that is seen now, so its absence means something

    @property
    def outcome(self) -> str:
        if self.task.hook_phase in ("Failed", "Error") or self.task.status == "SyncFailed":
            return "Failed"
        if self.task.hook_phase == "Succeeded":
            return "Succeeded"
        return "Failed" if self.work.failure else "Running"


def gather(context: RuleContext, app: App, *, sees: bool) -> list[Hook]:
    operation = app.operation or Operation()
    return [_hook(context, app, operation, task, sees) for task in operations.tasks(app) if task.hook_type]


def view(context: RuleContext, app: App, hook: Hook) -> HookView:
    task, work = hook.task, hook.work
    template = work.job.template if work.job else next((pod.spec for pod in work.pods), None)
    logs = (
        jobs.logs(context, work)
        if hook.visible
        else tuple(log.ref for log in _relayed(context, app, work) if log.excerpt)
    )
    return HookView(task.hook_type, task.kind, task.name, work.namespace, hook.outcome, template, logs)


def failures(context: RuleContext, app: App, hooks: list[Hook]) -> Iterator[Finding]:
    failed = [hook for hook in hooks if hook.outcome == "Failed"]
    # A SyncFail hook runs because something else failed, and that is the news.
    for task, work, visible in [hook for hook in failed if hook.task.hook_type != "SyncFail"][:3]:
        if task.status == "SyncFailed":
            yield finding(
                Cause.HOOK_NOT_CREATED,
                work.subject,
                f"{work.title} was refused, so it never ran.",
                "Correct the hook in Git, or clear what refuses it.",
                evidence=quoted(task.message),
                definite=True,
            )
        elif visible:
            yield jobs.failed(context, work, task.message)
        else:
            yield _failed_unseen(context, app, task, work)


def unfinished(context: RuleContext, app: App, hooks: list[Hook]) -> Iterator[Result]:
    operation = app.operation or Operation()
    for task, work, visible in [hook for hook in hooks if hook.outcome == "Running"][:10]:
        if visible and (work.gone or work.succeeded):
            yield _overlooked(context, app, work)
        elif visible:
            yield jobs.unfinished(context, work)
        elif context.overdue():
            yield finding(
                Cause.HOOK_RUNNING_LONG,
                work.subject,
                f"{work.title} has not finished after more than {format_duration(context.stall_after)}. "
                "Only Argo CD's word on it is known, and it may no longer exist.",
                "Look at it in Argo CD. To start over, end this sync",
                command=operations.argocd(app, "terminate-op"),
                since=context.silent_since,
                evidence=quoted(operations.message(operation), task.message),
            )


def _hook(context: RuleContext, app: App, operation: Operation, task: Task, sees: bool) -> Hook:
    namespace = task.namespace or app.destination_namespace
    not_before = operation.started - _SKEW if operation.started else None
    title = f"{task.hook_type} hook {task.kind}/{task.name}"
    work = JobRun(title, task.kind, task.name, namespace, None, [], not_before)
    is_job = task.kind == Kind.JOB and task.group in ("batch", "")
    if not (sees and (is_job or task.kind == Kind.POD)):
        return Hook(task, work, False)
    if context.world.coverage(context.cluster, Kind(task.kind), namespace) is not Coverage.FRESH:
        return Hook(task, work, False)
    owners = context.owners(namespace)
    if job := owners.space.jobs.get(task.name) if is_job else None:
        found = work._replace(job=job, pods=owners.job_pods(job))
        another = _left_over(job, found, task) or _successor(job, found, task, operation)
        return Hook(task, work if another else found, True)
    if pod := None if is_job else owners.space.pods.get(task.name):
        found = work._replace(pods=[pod])
        return Hook(task, work if _left_over(pod, found, task) else found, True)
    return Hook(task, work, True)


def _left_over(record: Record, work: JobRun, task: Task) -> bool:
    """Hooks keep their name, so the one that an earlier sync left can stand there while the next is announced."""
    if task.hook_phase in ("Failed", "Error", "Succeeded") or not (work.failure or work.succeeded):
        return False
    return record.created is not None and work.not_before is not None and record.created < work.not_before


def _successor(job: Record, work: JobRun, task: Task, operation: Operation) -> bool:
    """The next attempt's Job is there a moment before Argo CD stops listing the last one as failed."""
    if task.hook_phase != "Failed" or operation.phase != "Running" or work.failure:
        return False
    return operation.finished is None or (job.created or 0) > operation.finished


def _failed_unseen(context: RuleContext, app: App, task: Task, work: JobRun) -> Finding:
    operation = app.operation or Operation()
    evidence, note = quoted(task.message), ""
    if task.kind in (Kind.JOB, Kind.POD):
        note = " Its log cannot be read from here."
    if context.policy.ask_argocd:
        attempt = f"{operation.started}/{operation.retry_count}"
        context.wants.append(
            HookLogRef(app.namespace, app.name, task.group, task.kind, work.namespace, task.name, attempt)
        )
        ours = _relayed(context, app, work)
        if readable := [log for log in ours if log.excerpt]:
            evidence, note = saved(readable[-1]), ""
        elif not ours:
            evidence = evidence._replace(pending=True)
    cause = Cause.HOOK_DEADLINE_EXCEEDED if "specified deadline" in task.message else Cause.HOOK_FAILED
    return finding(
        cause,
        work.subject,
        f"{work.title} failed.{note}",
        FIX,
        evidence=evidence,
        since=operation.finished,
        definite=True,
    )


def _relayed(context: RuleContext, app: App, work: JobRun) -> list[Log]:
    """What Argo CD's API gave of this attempt, oldest first."""
    logs = context.world.space(app_space(app.key), work.namespace).logs.values()
    ours = (log for log in logs if log.ref.owner == work.name and log.fetched >= (work.not_before or 0))
    return sorted(ours, key=lambda log: log.fetched)


def _overlooked(context: RuleContext, app: App, work: JobRun) -> Result:
    """Argo CD waits for a hook that has ended or is not there. For a moment that is normal."""
    ended = [c.changed for c in work.job.conditions if c.changed] if work.job else []
    since = context.notice(f"overlooked {work.subject}", max(ended, default=context.silent_since))
    if wait := context.wait(since, context.policy.grace):
        return wait
    said = quoted(operations.message(app.operation or Operation()))
    command = operations.argocd(app, "terminate-op")
    if work.succeeded:
        return finding(
            Cause.HOOK_RESULT_UNSEEN,
            work.subject,
            f"{work.title} has finished and passed, yet Argo CD still waits for it.",
            "Check that the application controller runs. Then end this sync and start another",
            command=command,
            evidence=said,
            since=since,
        )
    return finding(
        Cause.HOOK_VANISHED,
        work.subject,
        f"Argo CD waits for {work.title}, which is gone: it was deleted before its result was read, or never created.",
        "Raise its ttlSecondsAfterFinished if it has one. Then end this sync and start another",
        command=command,
        evidence=said,
        since=since,
    )

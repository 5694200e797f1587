"""The hooks of an app's last sync, matched with their Jobs and Pods."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from bot.diagnosis.argocd import operations
from bot.diagnosis.context import RuleContext
from bot.diagnosis.evidence import quoted, saved
from bot.diagnosis.findings import FIX, Result, advice_of, finding, next_step
from bot.diagnosis.rules import jobs, refusals, unfinished_jobs
from bot.diagnosis.rules.jobs import JobRun
from bot.model.argocd import App, Operation, Task
from bot.model.base import Kind, Record
from bot.model.causes import Cause
from bot.model.durations import format_duration
from bot.model.evidence import HookLogRef, Log, relay_cluster
from bot.model.report import Finding, HookView
from bot.model.tracking import tracked_by_another
from bot.model.world import Coverage

_SKEW = 5.0
"""How far a tenant's cluster may lag the hub's clock before its Job looks older than the sync that made it."""


class Hook(NamedTuple):
    """A hook as Argo CD lists it in the sync's result, with its Job or Pod."""

    task: Task
    job_run: JobRun
    visible: bool  # a Job or Pod in a cluster that is seen now, so its absence means something

    @property
    def outcome(self) -> str:
        if self.task.failed or self.task.status == "SyncFailed":
            return "Failed"
        if self.task.hook_phase == "Succeeded":
            return "Succeeded"
        return "Failed" if self.job_run.failure else "Running"


def gather(context: RuleContext, app: App, *, sees: bool) -> list[Hook]:
    operation = app.operation or Operation()
    return [_hook(context, app, operation, task, sees) for task in operations.tasks(app) if task.hook_type]


def view(context: RuleContext, app: App, hook: Hook) -> HookView:
    task, job_run = hook.task, hook.job_run
    uid = next((record.uid for record in (job_run.job, *job_run.pods) if record), "")
    pods = tuple(pod.name for pod in job_run.pods)
    template = job_run.template or next((pod.spec for pod in job_run.pods), None)
    logs = (
        jobs.logs(context, job_run)
        if hook.visible
        else tuple(log.ref for log in _relayed(context, app, job_run) if log.excerpt)
    )
    return HookView(task.hook_type, task.kind, task.name, job_run.namespace, hook.outcome, template, logs, uid, pods)


def failures(context: RuleContext, app: App, hooks: list[Hook]) -> Iterator[Finding]:
    failed = [hook for hook in hooks if hook.outcome == "Failed"]
    # A SyncFail hook runs because something else failed, and that failure is the one to report.
    for task, job_run, visible in [hook for hook in failed if hook.task.hook_type != "SyncFail"][:3]:
        if task.status == "SyncFailed":
            yield refusals.of_hook(context, app, task, job_run.title)
        elif visible:
            yield _with_leftover_advice(context, job_run, jobs.failed(context, job_run, task.message))
        else:
            yield _failed_unseen(context, app, task, job_run)


def hidden_failures(context: RuleContext, app: App) -> Iterator[Finding]:
    """Finds the failed hooks of a sync whose record was replaced. Their Jobs are still among the app's resources."""
    for resource in app.resources:
        owners = context.owners(resource.namespace or app.destination_namespace)
        job = owners.objects.jobs.get(resource.name) if resource.kind == Kind.JOB else None
        pod = owners.objects.pods.get(resource.name) if resource.kind == Kind.POD else None
        hook = job or pod
        if not (resource.hook and hook) or (hook.created or 0) < (app.deployed or 0) or "SyncFail" in hook.hook:
            continue
        if tracked_by_another(context.world, app, hook.tracked_by):
            continue
        pods = owners.job_pods(job) if job else [pod] if pod else []
        job_run = JobRun(f"Hook {resource.ref.title}", resource.kind, hook.name, hook.namespace, job, pods)
        # Once the app is Synced, only a hook that tests what was applied still matters.
        if job_run.failure and (app.sync_status != "Synced" or "post" in hook.hook.lower()):
            yield _with_leftover_advice(context, job_run, jobs.failed(context, job_run, ""))


def at_work(hooks: list[Hook]) -> list[str]:
    """The titles of the hooks whose work runs now, or may run where their pods cannot be seen."""
    return [
        job_run.title
        for task, job_run, visible in hooks
        if task.hook_phase == "Running" and task.kind in (Kind.JOB, Kind.POD) and (not visible or jobs.at_work(job_run))
    ]


def unfinished(context: RuleContext, app: App, hooks: list[Hook]) -> Iterator[Result]:
    operation = app.operation or Operation()
    for task, job_run, visible in [hook for hook in hooks if hook.outcome == "Running"][:10]:
        if visible and (job_run.gone or job_run.succeeded):
            yield _result_unread(context, app, job_run)
        elif visible:
            yield unfinished_jobs.examine(context, job_run)
        elif context.overdue():
            yield finding(
                Cause.HOOK_RUNNING_LONG,
                job_run.subject,
                f"{job_run.title} has not finished after more than {format_duration(context.stall_after)}. "
                "Only Argo CD's word on it is known, and it may no longer exist.",
                "Look at it in Argo CD. To start over, end this sync",
                command=operations.argocd(app, "terminate-op"),
                since=context.last_progress,
                evidence=quoted(operations.message(operation), task.message),
            )


def _hook(context: RuleContext, app: App, operation: Operation, task: Task, sees: bool) -> Hook:
    namespace = task.namespace or app.destination_namespace
    not_before = operation.started - _SKEW if operation.started else None
    title = f"{task.hook_type} hook {task.ref.title}"
    job_run = JobRun(title, task.kind, task.name, namespace, None, [], not_before, app.key)
    is_job = task.kind == Kind.JOB and task.group in ("batch", "")
    if not (sees and (is_job or task.kind == Kind.POD)):
        return Hook(task, job_run, False)
    if context.world.coverage(context.cluster, Kind(task.kind), namespace) is not Coverage.FRESH:
        return Hook(task, job_run, False)
    owners = context.owners(namespace)
    if job := owners.objects.jobs.get(task.name) if is_job else None:
        found = job_run._replace(job=job, pods=owners.job_pods(job))
        another = _left_over(job, found, task) or _successor(job, found, task, operation)
        another = another or tracked_by_another(context.world, app, job.tracked_by)
        return Hook(task, job_run if another else found, True)
    if pod := None if is_job else owners.objects.pods.get(task.name):
        found = job_run._replace(pods=[pod])
        another = _left_over(pod, found, task) or tracked_by_another(context.world, app, pod.tracked_by)
        return Hook(task, job_run if another else found, True)
    return Hook(task, job_run, True)


def _with_leftover_advice(context: RuleContext, job_run: JobRun, found: Finding) -> Finding:
    """Unless its delete policy removes a failed Job, the next sync reads the old failure again and runs nothing."""
    policy = job_run.job.delete_policy.replace("-", "").lower() if job_run.job else ""
    if not policy or "beforehookcreation" in policy or "hookfailed" in policy:
        return found
    if operations.stem(job_run.name) != job_run.name:
        return found  # Each sync generates a new name.
    command = context.kubectl(job_run.namespace, "delete", "job", job_run.name)
    advice = (
        f"{advice_of(found)}. Its delete policy leaves the failed Job behind, and it runs again only if you delete it"
    )
    return replace(found, next_step=next_step(advice, command), command=command)


def _left_over(record: Record, job_run: JobRun, task: Task) -> bool:
    """Hooks keep their name, so an earlier sync's Job can still exist when Argo CD lists the next."""
    if task.hook_phase in ("Failed", "Error", "Succeeded") or not (job_run.failure or job_run.succeeded):
        return False
    return record.created is not None and job_run.not_before is not None and record.created < job_run.not_before


def _successor(job: Record, job_run: JobRun, task: Task, operation: Operation) -> bool:
    """The Job of the next attempt or sync is there a moment before Argo CD stops listing the last one as failed."""
    if task.hook_phase != "Failed" or job_run.failure:
        return False
    if job_run.succeeded:
        return True  # Times are whole seconds, so they may not tell the two Jobs apart.
    if operation.phase != "Running":
        return (job.created or 0) > (operation.finished or float("inf"))
    return operation.finished is None or (job.created or 0) > operation.finished


def _failed_unseen(context: RuleContext, app: App, task: Task, job_run: JobRun) -> Finding:
    operation = app.operation or Operation()
    evidence, note = quoted(task.message), ""
    if task.kind in (Kind.JOB, Kind.POD):
        note = " Its log cannot be read from here."
    if context.policy.ask_argocd:
        attempt = f"{operation.started}/{operation.retry_count}"
        context.wants.append(
            HookLogRef(app.namespace, app.name, task.group, task.kind, job_run.namespace, task.name, attempt)
        )
        ours = _relayed(context, app, job_run)
        if readable := [log for log in ours if log.excerpt]:
            evidence, note = saved(readable[-1]), ""
        elif not ours:
            evidence = evidence._replace(pending=True)
    cause = Cause.HOOK_DEADLINE_EXCEEDED if "specified deadline" in task.message else Cause.HOOK_FAILED
    return finding(
        cause,
        job_run.subject,
        f"{job_run.title} failed.{note}",
        FIX,
        evidence=evidence,
        since=operation.finished,
        definite=True,
    )


def _relayed(context: RuleContext, app: App, job_run: JobRun) -> list[Log]:
    """What Argo CD's API gave of this attempt, oldest first."""
    logs = context.world.objects(relay_cluster(app.key), job_run.namespace).logs.values()
    ours = (log for log in logs if log.ref.owner == job_run.name and log.fetched >= (job_run.not_before or 0))
    return sorted(ours, key=lambda log: log.fetched)


def _result_unread(context: RuleContext, app: App, job_run: JobRun) -> Result:
    """Argo CD waits for a hook that has ended or is not there. For a moment that is normal."""
    ended = [c.changed for c in job_run.job.conditions if c.changed] if job_run.job else []
    since = context.first_seen(f"overlooked {job_run.subject}", max(ended, default=context.last_progress))
    if wait := context.wait(since, context.policy.grace):
        return wait
    said = quoted(operations.message(app.operation or Operation()))
    command = operations.argocd(app, "terminate-op")
    if job_run.succeeded:
        return finding(
            Cause.HOOK_RESULT_UNSEEN,
            job_run.subject,
            f"{job_run.title} has finished and passed, yet Argo CD still waits for it.",
            "Check that the application controller runs. Then end this sync and start another",
            command=command,
            evidence=said,
            since=since,
        )
    return finding(
        Cause.HOOK_VANISHED,
        job_run.subject,
        f"Argo CD waits for {job_run.title}, which is gone: "
        "it was deleted before its result was read, or never created.",
        "Raise its ttlSecondsAfterFinished if it has one. Then end this sync and start another",
        command=command,
        evidence=said,
        since=since,
    )

"""Runs the rules on an app's workloads and Jobs. A problem is a fault if a rollout waits for it, else a notice."""

from collections.abc import Iterator

from msgspec.structs import replace

from bot.diagnosis import annotations
from bot.diagnosis.annotations import Overrides
from bot.diagnosis.argocd import operations, steps
from bot.diagnosis.argocd.steps import StepPosition, StepStatus
from bot.diagnosis.context import RuleContext
from bot.diagnosis.findings import Result, Wait, advice_of, next_step
from bot.diagnosis.kubernetes import serving
from bot.diagnosis.kubernetes.serving import WorkloadPods
from bot.diagnosis.rules import (
    empty_source,
    jobs,
    misleading_versions,
    operators,
    unfinished_jobs,
    version_mismatch,
    workloads,
)
from bot.diagnosis.tenant.inventory import Inventory
from bot.model.argocd import App
from bot.model.base import Kind
from bot.model.causes import Cause
from bot.model.report import Finding, Severity


def faults(context: RuleContext, app: App, position: StepPosition, owned: Inventory) -> Iterator[Result]:
    # Argo CD passes a crashing pod if it is ready for a moment. That must not turn the fault into a notice.
    changing = (
        context.memory.faulted
        or position.status is StepStatus.NOW
        or (position.status is StepStatus.FREE and not steps.argocd_done(app))
    )
    gave_up = {
        task.ref.title
        for task in operations.tasks(app)
        if task.failed and task.status != "SyncFailed" and not operations.superseded(app)
    }
    yield empty_source.examine(context, app, owned.pruned)
    explained = False
    for live in owned.workloads:
        # Argo CD passes a step without looking at an operator's pods, so their rollout goes on after that.
        unchecked = _is_operated(live) and not all(pod.updated for one in owned.workloads for pod in one.view.pods)
        for found in workloads.examine(context, live, failed=live.title in gave_up):
            explained = explained or (isinstance(found, Finding) and _is_operated(live))
            if isinstance(found, Wait) or live.down or found.severity is not Severity.FAULT:
                yield found
            elif not _about_to_be_replaced(app, live):
                # A problem between rollouts holds nobody up, so it is a fault only when nothing serves.
                unrelated = position.status is StepStatus.FREE and _long_after_sync(context, app, live, found)
                yield found if unchecked or (changing and not unrelated) else replace(found, severity=Severity.NOTICE)
    for resource in () if explained else owned.custom:
        yield (result := operators.examine(context, resource, argocd_healthy=app.health == "Healthy"))
        if result:
            break  # The resources below one that has not settled would only repeat it.
    for job_run in owned.jobs:
        if job_run.failure:
            failed = jobs.failed(context, job_run, "")
            advice = f"{advice_of(failed)}. A Job runs only once, so delete it before the next sync"
            command = context.kubectl(job_run.namespace, "delete", "job", job_run.name)
            severity = Severity.FAULT if changing else Severity.NOTICE
            yield replace(
                failed, cause=Cause.JOB_FAILED, severity=severity, next_step=next_step(advice, command), command=command
            )
        elif changing and not job_run.succeeded:
            yield unfinished_jobs.examine(context, job_run)


def notices(context: RuleContext, app: App, owned: Inventory, overrides: Overrides) -> Iterator[Finding]:
    subject = operations.title(app)
    # A bad annotation on the set is named once, there.
    yield from (annotations.invalid(subject, *problem) for problem in annotations.read(app.annotations).problems)
    if not owned.workloads:
        return
    main = owned.workloads[0]
    for live in owned.workloads:
        yield from (annotations.invalid(live.title, *p) for p in annotations.read(live.workload.annotations).problems)
        yield from filter(None, [version_mismatch.two_digests(context, live)])
        yield from filter(None, [misleading_versions.hidden_image(context, app, live)])
    yield from filter(None, [misleading_versions.old_digest(context, main)])
    if not operations.running(app) and (app.sync_status == "Synced" or app.deployed_revisions == app.revisions):
        yield from misleading_versions.left_over(context, app, serving.together(owned.workloads))
    if overrides.main_workload and not serving.is_named(main, overrides.main_workload) and not owned.missing:
        yield annotations.invalid(subject, "main-workload", f"the app has no workload {overrides.main_workload!r}")
    annotated = annotations.read(main.workload.annotations).version_from or overrides.version_from
    if annotated and not main.choice_found:
        yield annotations.invalid(subject, "version-from", f"{main.title} has no {annotated.replace(':', ' ', 1)}")
    if overrides.probe and (mismatch := version_mismatch.probe_versions(context, main, overrides.probe)):
        yield mismatch


def _is_operated(live: WorkloadPods) -> bool:
    return bool(live.workload.owner_name or live.part_of) or live.workload.kind is Kind.POD


def _about_to_be_replaced(app: App, live: WorkloadPods) -> bool:
    """A newer commit changes this workload and has not reached it yet, so the problem is the old version's."""
    if not any(r.status == "OutOfSync" and r.ref.title == live.title for r in app.resources):
        return False
    if not operations.running(app):
        return steps.idle(app) and operations.superseded(app)
    applied = any(task.ref.title == live.title for task in operations.tasks(app))
    return not (applied or operations.superseded(app))


def _long_after_sync(context: RuleContext, app: App, live: WorkloadPods, found: Finding) -> bool:
    """Without steps nothing records that a rollout ended, and scaling makes an app Progressing too."""
    operation = app.operation
    if operation is None or operation.phase != "Succeeded" or not all(pod.updated for pod in live.view.pods):
        return False
    return (found.since or 0) > (operation.finished or context.now) + context.stall_after

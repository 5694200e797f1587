"""A failed sync across Argo CD's retries: what failed, and whether it will be tried again."""

from typing import NamedTuple

from msgspec.structs import replace

from bot.diagnosis.argocd import operations
from bot.diagnosis.argocd.steps import StepPosition, StepStatus
from bot.diagnosis.context import RuleContext
from bot.diagnosis.findings import advice_of, next_step, retry_sentence
from bot.diagnosis.memory import AppState
from bot.diagnosis.rules import hooks, refusals, syncs
from bot.diagnosis.rules.hooks import Hook
from bot.model.argocd import App, Operation
from bot.model.causes import Cause
from bot.model.report import Finding, Retry
from bot.model.revisions import short_revisions

_RESTART = 5.0
"""A set that starts failed syncs again does so within a second or two. A restart cannot be ruled out sooner."""
_LATEST_RESTART = 30.0
_LOOP = 3
"""3.3 often starts one or two more syncs before it stops, so fewer restarts than this are no loop."""
_GENERAL_CAUSES = {
    Cause.HOOK_INTERRUPTED: Cause.HOOK_FAILED,
    Cause.HOOK_OUT_OF_MEMORY: Cause.HOOK_FAILED,
    Cause.HOOK_SIDECAR_RUNNING: Cause.HOOK_DEADLINE_EXCEEDED,
}


class Retries(NamedTuple):
    findings: list[Finding]
    memory: AppState  # only its fields about failures are filled


def examine(
    context: RuleContext, app: App, position: StepPosition, app_hooks: list[Hook], *, explained: bool
) -> Retries:
    """`explained` says that another finding accounts for a failure of which Argo CD gives no detail."""
    operation, before = app.operation, context.memory
    if operation is None:
        return Retries([], AppState())
    if not _still_counts(app, operation, position):
        return Retries([], _keep_failure(context, app, operation, app_hooks))
    current = _current_failures(context, app, operation, app_hooks, explained)
    if current and before.failure and before.failure.log and current[0].log == before.failure.log:
        # A retry can label the last attempt's result with a new commit and run nothing. The same log reveals that.
        operation = replace(operation, revisions=before.failed_revisions)
        app = replace(app, operation=operation)
    revisions = operation.revisions or app.revisions
    same = before.failed_revisions == revisions
    earlier = before.failure if same else None
    if current and earlier and _knew_more(earlier, current[0]):
        current[0] = earlier
    elif current and earlier and earlier.has_log and _same_object(earlier, current[0]):
        if not current[0].has_log:
            current[0] = earlier  # This attempt's log is not in yet, or was deleted first.
        elif earlier.definite and current[0].log == earlier.log:
            current[0] = replace(current[0], summary=earlier.summary)  # That summary was written while the pod existed.
    elif not current and earlier and not explained and not _is_resolved(earlier, app, app_hooks):
        current = [earlier]
    gave_up = operation.finished if operations.ended_badly(operation) else None
    again = same and before.gave_up not in (None, gave_up) and operation.username == operations.SET_CONTROLLER
    restarts = min(before.restarts + again, _LOOP) if same else 0
    if not current:
        return Retries([], AppState())
    # The first attempt dates the failure, however many follow.
    since = (earlier.since if earlier else None) or current[0].since or operation.finished or context.now
    current[0] = replace(current[0], since=since)
    memory = AppState(failure=current[0], failed_revisions=revisions, gave_up=gave_up, restarts=restarts)
    endless = (
        (restarts == _LOOP or position.restarts)
        and app.sync_status == "OutOfSync"
        and position.status is StepStatus.NOW
    )
    # If the sync has stayed failed for 30 s, assume Argo CD has stopped retrying.
    endless = endless and not (gave_up is not None and context.has_lasted(gave_up, _LATEST_RESTART))
    hook_failed = any(hook.outcome == "Failed" for hook in app_hooks)
    return Retries(
        [_with_retry_advice(context, app, operation, found, endless, hook_failed) for found in current], memory
    )


def _keep_failure(context: RuleContext, app: App, operation: Operation, app_hooks: list[Hook]) -> AppState:
    """Keeps the old failure until the newer commit has been tried, to recognise it if Argo CD shows it again."""
    before = context.memory
    if not (before.failure and operations.superseded(app)) or app.sync_status == "Synced":
        return AppState()
    # The old commit's attempts go on meanwhile, and it is the last one that would be shown.
    latest = next(hooks.failures(context, app, app_hooks), None) if operations.running(app) else None
    if latest and latest.log and latest.log != before.failure.log:
        return AppState(failure=replace(latest, since=before.failure.since), failed_revisions=operation.revisions)
    return AppState(failure=before.failure, failed_revisions=before.failed_revisions)


def _still_counts(app: App, operation: Operation, position: StepPosition) -> bool:
    """A failure of an older revision is no fault of an app that is about to try a newer one."""
    if operations.failed_now(app):
        return True
    if operations.hides_result(app):
        return position.status is not StepStatus.LATER
    if not operations.superseded(app):
        return operations.running(app) or app.sync_requested
    if operations.running(app):
        return position.status is not StepStatus.LATER
    # A new revision alone does not make the set sync again, so the old failure still holds the step.
    return position.entry_outdated and operations.ended_badly(operation) and not app.sync_requested


def _current_failures(
    context: RuleContext, app: App, operation: Operation, app_hooks: list[Hook], explained: bool
) -> list[Finding]:
    over = operations.ended_badly(operation) or operations.between_attempts(operation)
    if (over or operation.phase == "Terminating") and (stopped := syncs.terminated(app, operation)):
        return [stopped]
    if operation.phase == "Succeeded":
        return list(hooks.hidden_failures(context, app)) if operations.hides_result(app) else []
    found = [*hooks.failures(context, app, app_hooks), *filter(None, [refusals.of_resources(context, app, operation)])]
    if not found and over and not explained:
        found = [syncs.failed(context, app, operation)]
    # A brief failure that the next attempt gets past is not worth a message.
    lasting = operations.ended_badly(operation) or operation.retry_count > 1
    grace = context.policy.grace
    return [f for f in found if f.definite or lasting or context.has_lasted(f.since or operation.started, grace)]


def _same_object(one: Finding, other: Finding) -> bool:
    return one.cause == other.cause and operations.stem(one.object) == operations.stem(other.object)


def _knew_more(earlier: Finding, now: Finding) -> bool:
    """Once the Job is deleted, Argo CD's message is all that is left, and it gives only the general cause."""
    is_general = _GENERAL_CAUSES.get(earlier.cause) is now.cause
    return is_general and now.log is None and operations.stem(earlier.object) == operations.stem(now.object)


def _is_resolved(failure: Finding, app: App, app_hooks: list[Hook]) -> bool:
    if failure.cause is Cause.SYNC_TERMINATED:
        return True  # Whoever ended it has started another.
    if failure.cause is Cause.SYNC_TIMED_OUT:
        return False
    subject = operations.stem(failure.object)
    if failure.object == operations.title(app) or failure.cause is Cause.RESOURCE_IN_TWO_APPS:
        return any(task.status == "Synced" or task.hook_phase == "Running" for task in operations.tasks(app))
    if any(operations.stem(hook.job_run.subject) == subject and hook.outcome == "Succeeded" for hook in app_hooks):
        return True
    applied = (t for t in operations.tasks(app) if t.status == "Synced" and not t.hook_type)
    return failure.cause is Cause.APPLY_FAILED and any(t.ref.title == subject for t in applied)


def _with_retry_advice(
    context: RuleContext, app: App, operation: Operation, found: Finding, endless: bool, hook_failed: bool
) -> Finding:
    advice, command, summary = advice_of(found), found.command, found.summary
    attempt, limit = operation.retry_count + 1, operation.retry_limit
    retry: Retry | None = None
    left, under_way, sync = limit - operation.retry_count, operation.phase == "Running", operations.argocd(app, "sync")
    outlook = then_sync = ""
    if endless or (under_way and limit < 0):
        retry = Retry(attempt, None, True)
        outlook = retry_sentence(retry)
    elif under_way and left > 0:
        retry = Retry(attempt, limit + 1, True)
        outlook = f"Argo CD will retry {'once more' if left == 1 else f'{left} more times'}."
    elif operations.running(app) or app.sync_requested or not _stopped_retrying(context, operation):
        if under_way and operation.retry_count and (operations.between_attempts(operation) or not hook_failed):
            retry = Retry(attempt, attempt, True)
        then_sync = "Once Argo CD has stopped trying, and unless you push a commit, run"
    else:
        retry = Retry(attempt, attempt, False)
        then_sync = "Argo CD will not try again by itself; unless you push a commit, run"
    if then_sync:
        advice, command = f"{advice}. {then_sync}", f"{command} && {sync}" if command else sync
    else:
        advice = f"{outlook} {advice}" if command else f"{advice}. {outlook}"
    if operations.hides_result(app):
        later = "A dry run" if operation.dry_run else "A sync of some resources"
        summary += f" {later} has hidden that since: Argo CD shows Succeeded."
    if operations.superseded(app):
        summary += f" That was at {short_revisions(operation.revisions)}."
        if under_way and operation.username != operations.SET_CONTROLLER:
            advice = "The retries stay on the old commit. To let the new one through, end this sync"
            command = operations.argocd(app, "terminate-op")
        elif not under_way and app.sync_status == "OutOfSync" and not found.command:
            advice, command = "If the new commit mends it and Argo CD does not start by itself, run", sync
        advice = f"{short_revisions(app.revisions)} has not been tried. {advice}"
    return replace(found, summary=summary, next_step=next_step(advice, command), command=command, retry=retry)


def _stopped_retrying(context: RuleContext, operation: Operation) -> bool:
    by_set = operation.username == operations.SET_CONTROLLER
    return not by_set or operation.finished is None or context.has_lasted(operation.finished, _RESTART)

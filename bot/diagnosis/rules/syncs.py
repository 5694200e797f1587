"""Findings about an app's last sync as a whole: held, terminated, or failed for no reason that a task gives."""

from collections.abc import Sequence

from msgspec.structs import replace

from bot.diagnosis.argocd import operations, windows
from bot.diagnosis.argocd.operations import title
from bot.diagnosis.context import RuleContext
from bot.diagnosis.evidence import quoted
from bot.diagnosis.findings import FIX, UNRECOGNISED, advice_of, finding, listed, next_step
from bot.diagnosis.rules import app_errors, out_of_sync
from bot.model.argocd import App, Operation
from bot.model.causes import Cause
from bot.model.report import Finding, Severity


def on_hold(context: RuleContext, app: App, operation: Operation) -> Finding | None:
    """A running sync that waits on purpose."""
    if operations.blocked_by_window(operation):
        return window_hold(context, app, operation.started)
    if "waiting for pruning confirmation" in operation.message.lower():
        return finding(
            Cause.PRUNE_CONFIRMATION,
            title(app),
            "The sync waits for someone to confirm a prune.",
            "If those resources may go, confirm it",
            command=operations.argocd(app, "confirm-deletion"),
            severity=Severity.HELD,
            evidence=quoted(operation.message),
            since=operation.started,
        )
    return None


def window_hold(context: RuleContext, app: App, since: float | None) -> Finding:
    window = windows.closed_by(context.world, app, context.observed)
    detail = f" {windows.describe(window)}." if window else ""
    # The window is checked before a termination, so asking again would change nothing.
    ending = app.operation is not None and app.operation.phase == "Terminating"
    advice = "Nothing to do: the sync ends" if ending else "Nothing to do: the sync goes on"
    return finding(
        Cause.SYNC_WINDOW,
        f"AppProject/{app.project}",
        f"A sync window of project {app.project} holds the sync.{detail}",
        f"{advice} when the window allows it.",
        severity=Severity.HELD,
        since=since,
    )


def with_terminate_advice(app: App, found: Finding) -> Finding:
    """A sync that waits has no time limit, and keeps its commit. Pushing a fix alone would change nothing."""
    if found.command or found.severity is not Severity.FAULT:
        return found
    command = operations.argocd(app, "terminate-op")
    advice = f"{found.next_step} A change in Git is taken up only once this sync has ended"
    return replace(found, next_step=next_step(advice, command), command=command)


def with_terminate_warning(app: App, found: Finding, at_work: Sequence[str]) -> Finding:
    """Terminating a sync deletes its running hooks. `at_work` has the titles of those whose work is under way."""
    if not at_work or not found.command.startswith(operations.argocd(app, "terminate-op")):
        return found
    before, stop, last = advice_of(found).rpartition(". ")
    warning = f"Careful: ending the sync kills {listed(at_work)} while it runs, which can leave a migration half done."
    return replace(found, next_step=next_step(f"{before}{stop}{warning} {last}", found.command))


def terminated(app: App, operation: Operation) -> Finding | None:
    said = operations.message(operation)
    if not said.lower().startswith(("operation terminated", "operation is terminating", "operation termination")):
        return None
    cut = [t for t in operation.tasks if t.hook_type and (t.hook_phase != "Succeeded" or t.message == "Deleted")]
    during = f" during {cut[-1].hook_type} hook {cut[-1].ref.title}" if cut else ""
    if "timeout" in said:
        cause, summary = Cause.SYNC_TIMED_OUT, f"The sync timed out{during}, and Argo CD terminated it."
        advice = "Clear what it waited for, or raise controller.sync.timeout.seconds."
    else:
        cause, summary = Cause.SYNC_TERMINATED, f"The sync was terminated{during}."
        advice = "Find out who stopped it, and why."
    return finding(cause, title(app), summary, advice, evidence=quoted(said), since=operation.finished, definite=True)


def failed(context: RuleContext, app: App, operation: Operation) -> Finding:
    """A failed sync that no hook, workload or refusal explains."""
    broken = [t for t in operations.tasks(app) if t.failed and not t.hook_type]
    if broken:
        name, healed = broken[0].ref.title, app.health == "Healthy"
        return finding(
            Cause.RESOURCE_UNHEALTHY,
            name,
            f"The sync failed, because {name} was degraded.{' It is healthy now.' if healed else ''}",
            "The rest of that sync never ran." if healed else FIX,
            evidence=quoted(*(t.message for t in broken[:3])),
            since=operation.finished,
            definite=True,
        )
    if shared := out_of_sync.in_two_apps(context, app, operation.finished, Severity.FAULT):
        return replace(shared, definite=True)
    said = operations.message(operation)
    if why := app_errors.explain(app, said) or app_errors.of_cluster(app, said):
        # With no condition left on the app, Argo CD has compared it since, so this error is over.
        if "ComparisonError" in said and app.sync_status != "Unknown":
            why = why._replace(summary=f"The last sync failed: {why.summary}", advice="That error has cleared since.")
        return replace(why.finding(app, said, operation.finished), definite=False)
    return finding(
        Cause.SYNC_FAILED,
        title(app),
        "The sync failed.",
        UNRECOGNISED,
        evidence=quoted(app_errors.unwrapped(said)),
        since=operation.finished,
        definite=operations.ended_badly(operation),
    )

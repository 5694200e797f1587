"""Findings from what Argo CD says of one app: its conditions and its last sync."""

import re

from msgspec.structs import replace

from bot.diagnosis.argocd import operations, windows
from bot.diagnosis.context import RuleContext
from bot.diagnosis.evidence import quoted
from bot.diagnosis.findings import FIX, Result, finding, listed, next_step
from bot.model.argocd import App, Operation
from bot.model.base import active
from bot.model.causes import Cause
from bot.model.report import Finding, Severity

_CLUSTER = re.compile(r"live state|cluster cache|cluster info|failed to sync cluster|server version|openapi", re.I)
_NETWORK = re.compile(
    r"dial tcp|connection re|no such host|i/o timeout|deadline ?exceeded|code = Unavailable|TLS handshake|"
    r"could not resolve host|unexpected EOF|status code:? 5\d\d|failed to list refs|authentication required|"
    r"repository not (found|accessible)|unable to connect|handshake failed|failed to (get git client|fetch)",
    re.I,
)
_MISTAKE = re.compile(
    r"parse error|yaml: |unmarshal|execution error at|(version|tag|manifest) \S{0,80} ?(not found|unknown)|"
    r"unable to resolve '|path does not exist",
    re.I,
)
_WRAPPERS = re.compile(
    r"^ComparisonError: |Failed to load target state: |failed to generate manifest for source 1 of 1: |"
    r"rpc error: code = \w+ desc = |Manifest generation error \(cached\): "
)


def app_error(context: RuleContext, app: App) -> Result:
    """An error that keeps Argo CD from knowing what to sync, or where."""
    subject = title(app)
    if app.hydration_error:
        return finding(
            Cause.MANIFEST_ERROR,
            subject,
            "Its manifests cannot be hydrated, so no rollout starts.",
            "Push a fix.",
            evidence=quoted(app.hydration_error),
            definite=True,
        )
    error = active(app.conditions, "InvalidSpecError") or active(app.conditions, "ComparisonError", "UnknownError")
    if error is None:
        return None
    said, shared = _WRAPPERS.sub("", error.message), ""
    if _CLUSTER.search(said) and _NETWORK.search(said):
        since = context.first_seen(Cause.CLUSTER_UNREACHABLE, error.changed)
        return context.wait(since, context.policy.grace) or _cluster_unreachable(app, said, since)
    if _NETWORK.search(said) and not _MISTAKE.search(said):
        host = _host(app, said)
        cause, summary = Cause.REPOSITORY_UNREACHABLE, f"Argo CD cannot fetch its manifests from {host}."
        advice, shared = "Check the repository, its credentials and Argo CD's repo server.", f"repository {host}"
    elif error.type == "InvalidSpecError":
        cause, summary = Cause.APP_INVALID, "Argo CD refuses its spec."
        advice = "Correct the Application's source, destination or project."
    elif "target state" in error.message or "generate manifest" in error.message:
        return finding(
            Cause.MANIFEST_ERROR,
            subject,
            "Its manifests do not render.",
            "Push a fix.",
            evidence=quoted(said),
            since=error.changed,
            definite=True,
        )
    else:
        cause, summary = Cause.APP_INVALID, "Argo CD cannot compare it with Git."
        advice = "Clear what Argo CD reports; it then looks again."
    since = context.first_seen(cause, error.changed)
    if wait := context.wait(since, context.policy.grace):
        return wait
    return finding(cause, subject, summary, advice, evidence=quoted(said), since=since, shared=shared)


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


def terminated(app: App, operation: Operation) -> Finding | None:
    said = operations.message(operation)
    if not said.lower().startswith(("operation terminated", "operation is terminating", "operation termination")):
        return None
    cut = [t for t in operation.tasks if t.hook_type and (t.hook_phase != "Succeeded" or t.message == "Deleted")]
    during = f" during {cut[-1].hook_type} hook {cut[-1].kind}/{cut[-1].name}" if cut else ""
    if "timeout" in said:
        cause, summary = Cause.SYNC_TIMED_OUT, f"The sync timed out{during}, and Argo CD terminated it."
        advice = "Clear what it waited for, or raise controller.sync.timeout.seconds."
    else:
        cause, summary = Cause.SYNC_TERMINATED, f"The sync was terminated{during}."
        advice = "Find out who stopped it, and why."
    return finding(cause, title(app), summary, advice, evidence=quoted(said), since=operation.finished, definite=True)


def rejected(app: App, operation: Operation) -> Finding | None:
    refused = [task for task in operations.tasks(app) if task.status == "SyncFailed" and not task.hook_type]
    if not refused:
        return None
    if all(_NETWORK.search(task.message) and "webhook" not in task.message for task in refused):
        return _cluster_unreachable(app, refused[0].message, operation.finished)
    names = [f"{task.kind}/{task.name}" for task in refused]
    return finding(
        Cause.APPLY_FAILED,
        names[0],
        f"{listed(names)} could not be applied.",
        FIX,
        evidence=quoted(*(task.message for task in refused[:3])),
        since=operation.finished,
        definite=True,
    )


def failed(app: App, operation: Operation) -> Finding:
    """A failed sync that no hook, workload or refusal explains."""
    broken = [t for t in operations.tasks(app) if t.hook_phase in ("Failed", "Error") and not t.hook_type]
    if broken:
        name, healed = f"{broken[0].kind}/{broken[0].name}", app.health == "Healthy"
        return finding(
            Cause.RESOURCE_UNHEALTHY,
            name,
            f"The sync failed, because {name} was degraded.{' It is healthy now.' if healed else ''}",
            "The rest of that sync never ran." if healed else FIX,
            evidence=quoted(*(t.message for t in broken[:3])),
            since=operation.finished,
            definite=True,
        )
    return finding(
        Cause.SYNC_FAILED,
        title(app),
        "The sync failed.",
        FIX,
        evidence=quoted(_WRAPPERS.sub("", operations.message(operation))),
        since=operation.finished,
        definite=operations.ended_badly(operation),
    )


def still_out_of_sync(app: App, since: float | None, severity: Severity) -> Finding:
    differing = [r for r in app.resources if r.status == "OutOfSync" and not r.hook]
    extra = [f"{r.kind}/{r.name}" for r in differing if r.requires_pruning]
    names = extra or [f"{r.kind}/{r.name}" for r in differing]
    advice, command = "If it may go, prune it", operations.argocd(app, "sync", "--prune")
    if extra:
        skipped = any(task.status == "PruneSkipped" for task in operations.tasks(app))
        fate = "which is off" if skipped else "which that sync did not do"
        why = f"{listed(extra)} is no longer in Git and requires pruning, {fate}"
    else:
        # Argo CD can take an earlier sync's results for its own, and report success with nothing applied.
        why = f"{listed(names) or 'something'} differs from Git. Something changes it back, or the sync skipped it"
        advice = "If another sync does not help, match Git to it or add ignoreDifferences. See what differs"
        command = operations.argocd(app, "diff")
    return finding(
        Cause.STILL_OUT_OF_SYNC,
        names[0] if names else title(app),
        f"It stays OutOfSync after a good sync: {why}.",
        advice,
        command=command,
        severity=severity,
        since=since,
    )


def title(app: App) -> str:
    return f"Application/{app.name}"


def _cluster_unreachable(app: App, said: str, since: float | None) -> Finding:
    cluster = f"cluster {app.cluster or app.destination}"
    return finding(
        Cause.CLUSTER_UNREACHABLE,
        title(app),
        f"Argo CD cannot reach {cluster}.",
        "Check that cluster and Argo CD's credentials for it.",
        evidence=quoted(said),
        since=since,
        shared=cluster,
    )


def _host(app: App, said: str) -> str:
    if "code = Unavailable" in said or ":8081" in said:
        return "its repo server"
    hosts = [re.split(r"[/:]", re.sub(r"^(\w+://)?([^/@]*@)?", "", source.repo_url))[0] for source in app.sources]
    return next((host for host in hosts if host and host in said), next(filter(None, hosts), "its repository"))

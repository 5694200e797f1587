"""An app whose source has stopped rendering what it ran. Argo CD prunes that, and calls the rest Synced and Healthy."""

from collections.abc import Sequence

from bot.diagnosis.argocd import operations
from bot.diagnosis.context import RuleContext
from bot.diagnosis.findings import Result, finding, listed
from bot.model.argocd import App
from bot.model.causes import Cause
from bot.model.report import Severity

CHECK = "Check the source's path, values and plugin."


def is_emptied(app: App) -> bool:
    """An app that was always empty never had a change to sync. `allowEmpty` says that empty is meant."""
    if app.allow_empty or app.sync_status != "Synced" or any(not resource.hook for resource in app.resources):
        return False
    return bool(app.past_revisions) or any(task.status == "Pruned" for task in operations.tasks(app))


def would_be_emptied(app: App) -> bool:
    resources = [resource for resource in app.resources if not resource.hook]
    return bool(resources) and not app.allow_empty and all(resource.requires_pruning for resource in resources)


def examine(context: RuleContext, app: App, pruned_workloads: Sequence[str]) -> Result:
    emptied = is_emptied(app)
    if not (emptied or pruned_workloads):
        return None
    since = context.first_seen("emptied", app.first_deployed or app.deployed)
    if wait := context.wait(since, context.policy.grace):
        return wait._replace(pod_failing=True)
    what = "no resources" if emptied else "no workload"
    result = f"so Argo CD pruned {listed(pruned_workloads)}" if pruned_workloads else "so it deploys nothing"
    # A later sync forgets what was pruned, and that must not read as a recovery.
    down = bool(pruned_workloads) or context.memory.faulted
    return finding(
        Cause.SOURCE_EMPTY,
        pruned_workloads[0] if pruned_workloads else operations.title(app),
        f"Its source renders {what}, {result}. It still reads Synced and Healthy.",
        f"{CHECK} If that is meant, remove the app, or set allowEmpty in its sync policy.",
        severity=Severity.FAULT if down else Severity.NOTICE,
        since=since,
    )

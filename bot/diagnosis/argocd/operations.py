"""How to read an app's last sync. Argo CD merges each operation over the one before, so parts of it can be old."""

import re
import shlex

from bot.model.argocd import App, Operation, Task

SET_CONTROLLER = "applicationset-controller"

_RETRY_NOTE = re.compile(
    r"( due to application controller sync timeout)?\.? Retrying attempt #\d+ at \S+$| \(retried \d+ times\)\.?$"
)
_BEFORE_TASKS = re.compile(r"ComparisonError|^Shared resource found")
# Argo CD appends the short commit or chart version, the phase and the time to a hook's generateName.
_GENERATED = re.compile(r"[0-9a-z.]{0,7}-(presync|sync|postsync|syncfail)-\d{9,}$")


def title(app: App) -> str:
    return f"Application/{app.name}"


def running(app: App) -> bool:
    return app.operation is not None and app.operation.phase in ("Running", "Terminating")


def between_attempts(operation: Operation) -> bool:
    if operation.phase != "Running":
        return False
    return "Retrying attempt #" in operation.message or (
        operation.finished is not None and operation.retry_count > 0 and not operation.message
    )


def ended_badly(operation: Operation) -> bool:
    return operation.phase in ("Failed", "Error")


def superseded(app: App) -> bool:
    """Whether Git has moved on since the last sync read it."""
    synced = app.operation.revisions if app.operation else ()
    # Where Argo CD cannot compare, the wanted revision is only the branch's name.
    return bool(synced and app.revisions) and synced != app.revisions and app.sync_status != "Unknown"


def failed_now(app: App) -> bool:
    """Whether the last sync failed at what is still wanted."""
    operation = app.operation
    if operation is None or not ended_badly(operation):
        return False
    if not operation.revisions:
        # It failed before it read Git. A later comparison that finds nothing to do makes the failure obsolete.
        return app.sync_status != "Synced" or any(task.failed for task in tasks(app))
    # A PostSync hook tests what was applied. While nothing newer needs applying, its result still holds.
    return not superseded(app) or (
        app.sync_status == "Synced" and any(task.hook_type == "PostSync" and task.failed for task in operation.tasks)
    )


def tasks(app: App) -> tuple[Task, ...]:
    """A sync that stopped before its first task still lists those of the one before. A dry run passes its own."""
    operation = app.operation
    if operation is None or blocked_by_window(operation) or _BEFORE_TASKS.search(operation.message):
        return ()
    return () if operation.dry_run and not ended_badly(operation) else operation.tasks


def hides_result(app: App) -> bool:
    """A dry run, or a sync of some resources, reads Succeeded and replaces the record of the last whole sync."""
    operation = app.operation
    if operation is None or operation.phase != "Succeeded" or superseded(app):
        return False
    return operation.dry_run or (operation.partial and app.sync_status == "OutOfSync")


def blocked_by_window(operation: Operation) -> bool:
    return "blocked by sync window" in operation.message


def message(operation: Operation) -> str:
    """Strips the note on retries, which changes with each attempt and which 3.1 wrongly blames on a timeout."""
    return _RETRY_NOTE.sub("", operation.message)


def stem(hook_name: str) -> str:
    """A hook's name without what Argo CD adds to a generateName for each sync."""
    return _GENERATED.sub("", hook_name).rstrip("-")


def argocd(app: App, verb: str, *flags: str) -> str:
    elsewhere = app.controller_namespace and app.namespace != app.controller_namespace
    return shlex.join(("argocd", "app", verb, app.key if elsewhere else app.name, *flags))

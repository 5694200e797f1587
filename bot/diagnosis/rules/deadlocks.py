"""A sync that waits for something which the same sync would apply only later."""

import re

from msgspec.structs import replace

from bot.diagnosis.argocd import operations
from bot.diagnosis.context import RuleContext
from bot.diagnosis.evidence import quoted
from bot.diagnosis.findings import Result, finding, listed, next_step
from bot.model.argocd import App, Resource, Task
from bot.model.base import WORKLOAD_KINDS, Kind
from bot.model.causes import Cause
from bot.model.report import Finding, Severity

_MISSING = tuple(
    re.compile(pattern, re.I)
    for pattern in (
        r'\b(?P<kind>[a-z]{3,63})[\w./-]{0,100} \\?"(?:[\w-]{1,63}/)?(?P<name>[\w.:-]{1,253})\\?" '
        r"(?:not found|does not exist)",
        r"couldn't find key \S{1,253} in (?P<kind>Secret|ConfigMap) [\w-]{1,63}/(?P<name>[\w.-]{1,253})",
        r"no (?P<kind>PriorityClass) with name (?P<name>[\w.-]{1,253}) was found",
    )
)
_NO_HOST = re.compile(
    r"no such host|resolve|translate host|unknown (\w+ server )?host|UnknownHost|getaddrinfo|ENOTFOUND|bad address|"
    r"service not known",
    re.I,
)
_NO_RIGHT = re.compile(r'forbidden: User \\?"system:serviceaccount:')
_SCHEMA = re.compile(
    r"migrat|schema|no such (table|column)|unknown column|(relation|table|column) \S{1,200} (does not|doesn't) exist",
    re.I,
)
_RUNS_AFTERWARDS = re.compile(r"smoke|test|e2e|verif|check|notif|slack|announce|report|clean")
_WAITING_PODS = (Cause.INIT_CONTAINER_STUCK, Cause.CRASH_LOOP, Cause.PROBE_FAILING, Cause.CONFIG_MISSING)
# Kinds from which a controller makes a Secret, usually of the same name.
_MAKE_SECRETS = ("ExternalSecret", "SealedSecret", "Certificate", "VaultStaticSecret", "SopsSecret", "OnePasswordItem")


def explain(context: RuleContext, app: App, found: Finding) -> Finding:
    """Names the other side, if the finding's object waits for a later part of its own sync."""
    if found.severity is not Severity.FAULT or not app.operation or app.operation.phase == "Succeeded":
        return found
    task = next((task for task in operations.tasks(app) if task.ref.title == found.object), None)
    if task is None or (task.status == "SyncFailed" and not task.hook_type):
        return found
    later = _not_applied(app)
    if needed := _needed(context, found.excerpt, later):
        return _needs_later(app, found, task, needed)
    if not task.hook_type:
        return _waits_for_hook(context, app, found, later) if found.cause in _WAITING_PODS else found
    rights = [r.ref.title for r in later if r.group == "rbac.authorization.k8s.io"]
    if rights and _NO_RIGHT.search(found.excerpt):
        hint = f"If {listed(rights)} grants that right, it must be applied before the hook; now it comes after."
    elif found.cause in (Cause.HOOK_CANNOT_START, Cause.HOOK_NOT_CREATED) and _missing(found.excerpt):
        hint = "If that is a hook of this app too, give it an earlier sync wave (hook-weight) than this one."
    else:
        return found
    return replace(found, next_step=f"{hint} {found.next_step}")


def unused_claim(context: RuleContext, app: App) -> Result:
    """A claim that binds on first use stays Pending until a pod uses it, and the sync waits for it to bind."""
    for task in operations.tasks(app):
        if task.kind != "PersistentVolumeClaim" or task.hook_phase != "Running":
            continue
        namespace = task.namespace or app.destination_namespace
        if any(task.name in pod.claims for pod in context.owners(namespace).objects.pods.values()):
            continue
        since = context.first_seen(f"claim {task.name}", app.operation.started if app.operation else None)
        if not context.has_lasted(since, context.policy.grace):
            continue
        events = [e for e in context.events(namespace) if (e.kind, e.name) == (task.kind, task.name)]
        if not events or events[-1].reason != "WaitForFirstConsumer":
            continue
        users = [r for r in _not_applied(app) if r.kind in WORKLOAD_KINDS or r.kind in (Kind.JOB, Kind.POD)]
        who = f"{listed([r.ref.title for r in users])} comes" if users else "whatever uses it comes"
        return finding(
            Cause.ORDER_DEADLOCK,
            task.ref.title,
            f"The sync waits for {task.ref.title}, which binds only when a pod uses it. "
            f"No pod does, because {who} later in this sync.",
            "Put the claim in the same phase and sync wave as the first pod that uses it.",
            evidence=quoted(events[-1].message),
            since=since,
        )
    return None


def _not_applied(app: App) -> list[Resource]:
    reached = {task.ref for task in operations.tasks(app)}
    return [
        r for r in app.resources if r.status == "OutOfSync" and not (r.hook or r.requires_pruning or r.ref in reached)
    ]


def _missing(said: str) -> list[tuple[str, str]]:
    return [(match["kind"].lower(), match["name"]) for pattern in _MISSING for match in pattern.finditer(said)]


def _needed(context: RuleContext, said: str, later: list[Resource]) -> Resource | None:
    missing = _missing(said)
    lookups = {word for line in said.splitlines() if _NO_HOST.search(line) for word in re.findall(r"[\w-]+", line)}
    for resource in later:
        kind = "secret" if resource.kind in _MAKE_SECRETS else resource.kind.lower()
        if any((kind + ending, resource.name) in missing for ending in ("", "s", "es")):
            return resource
        # An OutOfSync Service may exist and merely differ.
        is_new_service = kind == "service" and resource.name not in context.owners(resource.namespace).objects.services
        if is_new_service and resource.name in lookups:
            return resource
    return None


def _needs_later(app: App, found: Finding, task: Task, needed: Resource) -> Finding:
    other = needed.ref.title
    if task.hook_type == "PreSync":
        when = "only after the hook has passed"
        way_out = (
            f"Make {other} a PreSync hook with an earlier sync wave (hook-weight) than {found.object}. "
            f"Or make {found.object} a Sync hook in a later wave than {other}."
        )
    else:
        when = f"only later, in wave {needed.wave}"
        way_out = f"Give {other} an earlier sync wave than {found.object}."
    summary = f"{found.summary} It needs {other}, which this sync applies {when}."
    return _with_way_out(app, replace(found, cause=Cause.ORDER_DEADLOCK, summary=summary), way_out)


def _waits_for_hook(context: RuleContext, app: App, found: Finding, later: list[Resource]) -> Finding:
    """What a process waits for cannot be proved, so this only says what would follow if it is the hook."""
    ran = {task.ref for task in operations.tasks(app)}
    names = [f"{r.ref.title} of wave {r.wave}" for r in later if r.kind == Kind.JOB]
    for resource in app.resources:
        job = context.owners(resource.namespace).objects.jobs.get(resource.name) if resource.hook else None
        if job and resource.ref not in ran and re.search(r"PostSync|post-(install|upgrade)|\bSync\b", job.hook):
            names.append(f"{'Sync' if job.hook == 'Sync' else 'PostSync'} hook {resource.ref.title}")
    likely = [name for name in names if not _RUNS_AFTERWARDS.search(name.rpartition("/")[2])]
    mentioned = [name for name in names if name.rpartition("/")[2].split()[0] in found.excerpt]
    about_schema = _SCHEMA.search(found.excerpt)
    # A hook that was never run, or is deleted when it passes, is not listed. Only for a hook does the last wave wait.
    unlisted = not later and app.operation and app.operation.message.startswith("waiting for healthy state")
    waits = found.cause in (Cause.INIT_CONTAINER_STUCK, Cause.CONFIG_MISSING) or "waiting" in found.excerpt.lower()
    if mentioned or (likely and (about_schema or waits)):
        hook = listed(mentioned or likely)
    elif about_schema and unlisted and not names:
        hook = "A PostSync hook of this sync"
    else:
        return found
    summary = (
        f"{found.summary} {hook} runs only once these pods are healthy, so if they wait for it, neither can go on."
    )
    way_out = f"If so, run that Job first: make it a PreSync hook, or a Sync hook in the wave of {found.object}."
    return _with_way_out(app, replace(found, summary=summary), way_out)


def _with_way_out(app: App, found: Finding, way_out: str) -> Finding:
    """Only a commit changes the order, and a sync that waits keeps its own commit."""
    if not (operations.running(app) and app.operation and not operations.between_attempts(app.operation)):
        return replace(found, next_step=way_out, command="")
    advice, command = "Push that, then end this sync", operations.argocd(app, "terminate-op")
    if app.sync_status == "Synced":
        # Argo CD does not compare hooks, so a commit that only moves one starts no sync.
        advice += " and start another"
        command += f" && {operations.argocd(app, 'wait', '--operation')} && {operations.argocd(app, 'sync')}"
    return replace(found, next_step=next_step(f"{way_out} {advice}", command), command=command)

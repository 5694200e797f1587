"""Names the resources that keep Argo CD from calling an app Healthy, other than its workloads and hooks."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from bot.diagnosis.argocd import awaited, operations
from bot.diagnosis.argocd.awaited import Candidate
from bot.diagnosis.context import RuleContext
from bot.diagnosis.evidence import quoted
from bot.diagnosis.findings import finding, listed, next_step
from bot.diagnosis.kubernetes import object_status
from bot.diagnosis.kubernetes.object_status import Readiness
from bot.diagnosis.rules import deletion, object_evidence, resource_kinds
from bot.model.argocd import App, Resource
from bot.model.base import WORKLOAD_KINDS, Kind, ObjectRef, active
from bot.model.causes import Cause
from bot.model.evidence import TreeRef
from bot.model.objects import Lookup, Presence, TreeNode
from bot.model.report import Finding

_MOST_FETCHED = 40
_MOST_DEPENDENTS = 8
_MOST_NAMED = 3
_OWN_RULES = {("batch", Kind.JOB), ("", Kind.POD), *((g, k) for g in ("apps", "argoproj.io") for k in WORKLOAD_KINDS)}
_WATCHED = {("", Kind.SERVICE), ("argoproj.io", Kind.APPLICATION)}
# Pods with these problems often wait for what a custom resource should provide, such as a Secret or a database.
_NEEDS_SOMETHING = (Cause.CONFIG_MISSING, Cause.HOOK_CANNOT_START, Cause.INIT_CONTAINER_STUCK, Cause.CRASH_LOOP)
_WITHOUT_DETAILS = (Cause.HOOK_FAILED, Cause.HOOK_RUNNING_LONG, Cause.RESOURCE_UNHEALTHY, Cause.OPERATOR_LAGS)


def is_fetched(ref: ObjectRef) -> bool:
    """Whether these rules read such a resource on demand."""
    return awaited.has_health(ref) and (ref.group, ref.kind) not in _OWN_RULES | _WATCHED


def blocking(context: RuleContext, app: App, *, sees: bool, workloads_done: bool) -> list[Finding]:
    """Examines an app that should be moving, and for which no other rule has an explanation."""
    if app.health not in ("Progressing", "Degraded", "Unknown") and not awaited.by_sync(app, "healthy state"):
        return []
    grace = context.policy.grace
    since = context.first_seen("degraded", app.health_changed) if app.health == "Degraded" else None
    due = context.overdue() or (since is not None and context.has_lasted(since, grace))
    # Fetching starts early, so that the answers are there when the finding is due.
    if not (
        due or _was_named(context) or context.has_lasted(min(since or context.now, context.last_progress), grace / 2)
    ):
        return []
    looked_up = _look_up(context, app, sees=sees)
    found = [f for pair in looked_up if (f := _explain(context, app, *pair))]
    if not found and (workloads_done or _was_named(context)):
        found = list(_by_elimination(context, app, looked_up))
    # A resource that was named stays named, though Argo CD may flap between Degraded and Progressing.
    found = [f for f in found if due or _was_named(context, f.object)][:_MOST_NAMED]
    began = min(since or context.now, context.last_progress)
    return [replace(f, since=min(began, context.first_seen(f"blocks {f.object}", began))) for f in found]


def dependencies(context: RuleContext, app: App, known: Sequence[Finding]) -> list[Finding]:
    """Names the custom resources that show a problem while the app's own pods lack something."""
    own = {item.ref.title for items in (app.resources, operations.tasks(app)) for item in items}
    since = next((f.since or context.now for f in known if f.cause in _NEEDS_SOMETHING and f.object in own), None)
    if since is None:
        return []
    found = []
    for candidate, lookup in _look_up(context, app, sees=True, beside_sync=True):
        ref, obj = candidate.ref, lookup.object
        # A resource with a target, such as a scaler or a canary, fails because of the pods and not the other way round.
        if obj and not resource_kinds.has_rule(ref) and not any("targetref" in path.lower() for path in obj.fields):
            found.append(resource_kinds.examine(context, app, candidate, obj))
    named = {f.object for f in known}
    return [replace(f, since=since) for f in found if f and f.object not in named][:_MOST_NAMED]


def with_details(context: RuleContext, app: App, found: Finding) -> Finding:
    """Adds a resource's own words to a finding of another rule, such as one about a Workflow that is a hook."""
    if found.cause not in _WITHOUT_DETAILS:
        return found
    task = next((task for task in operations.tasks(app) if task.ref.title == found.object), None)
    if task is None or task.status == "SyncFailed" or not is_fetched(ref := awaited.ref_of(app, task)):
        return found
    lookup = context.lookup(ref)
    detail = resource_kinds.examine(context, app, Candidate(ref, awaited=True), lookup.object)
    if detail and detail.log:
        excerpt, summary = detail.excerpt, f"{found.summary} {detail.summary}"
        if found.cause is Cause.OPERATOR_LAGS:  # The operator runs, and waits for its Job.
            found = replace(found, next_step=detail.next_step, command=detail.command, shared=detail.shared)
        return replace(found, summary=summary, excerpt=excerpt, headline=detail.headline, log=detail.log)
    if lookup.presence is Presence.FORBIDDEN:
        found = replace(found, summary=f"{found.summary} {object_evidence.unread(ref, lookup)}")
    evidence = quoted(found.excerpt, *object_evidence.lines(context, ref, lookup.object))
    return replace(found, excerpt=evidence.excerpt, headline=found.headline or evidence.headline)


def paused(context: RuleContext, app: App, *, sees: bool) -> str:
    """Returns the title of the resource that makes an app Suspended, or nothing if that is not known."""
    items: tuple[Resource | TreeNode, ...] = (*app.resources, *(_tree(context, app) or ()))
    if named := next((item.ref.title for item in items if item.health == "Suspended"), ""):
        return named
    for candidate, lookup in _look_up(context, app, sees=sees):
        if (obj := lookup.object) and (
            "true" in (obj.fields.get("spec.suspend"), obj.fields.get("spec.paused"))
            or active(obj.conditions, "Paused", "Suspended")
        ):
            return candidate.ref.title
    return ""


def _was_named(context: RuleContext, title: str = "") -> bool:
    noticed = context.memory.noticed
    return f"blocks {title}" in noticed if title else any(symptom.startswith("blocks ") for symptom in noticed)


def _tree(context: RuleContext, app: App) -> tuple[TreeNode, ...] | None:
    if context.policy.ask_argocd:
        context.keep_fresh(TreeRef(app.namespace, app.name))
    return context.world.trees.get(app.key)


def _look_up(
    context: RuleContext, app: App, *, sees: bool, beside_sync: bool = False
) -> list[tuple[Candidate, Lookup]]:
    tree = _tree(context, app)
    candidates = awaited.candidates(replace(app, operation=None) if beside_sync else app, tree)
    if not sees:
        # Argo CD's word on a workload is all that is known of it here, so workloads stay in.
        return [(c, object_evidence.NO_ACCESS) for c in candidates if c.health or (c.awaited and is_fetched(c.ref))]
    candidates = [c for c in candidates if (c.ref.group, c.ref.kind) not in _OWN_RULES]
    candidates.sort(key=lambda c: (not c.named, not _was_named(context, c.ref.title)))
    fetched = [c.ref for c in candidates if is_fetched(c.ref)][:_MOST_FETCHED]
    roots = {(ref.kind, ref.name) for ref in fetched}
    dependents = [
        n for n in tree or () if n.root != n.ref and (n.root.kind, n.root.name) in roots and is_fetched(n.ref)
    ]
    for node in dependents[:_MOST_DEPENDENTS]:
        context.lookup(awaited.ref_of(app, node))
    skipped = Lookup(Presence.UNREADABLE, problem=f"it reads at most {_MOST_FETCHED} resources of one app")
    # A watched kind needs no lookup.
    return [
        (c, context.lookup(c.ref) if c.ref in fetched else skipped if is_fetched(c.ref) else Lookup(Presence.FOUND))
        for c in candidates
    ]


def _explain(context: RuleContext, app: App, candidate: Candidate, lookup: Lookup) -> Finding | None:
    ref, sees = candidate.ref, lookup is not object_evidence.NO_ACCESS
    if lookup.object and lookup.object.deleted is not None:
        return deletion.held_by_finalizer(context, ref, lookup, " Git still has it.", lookup.object.deleted)
    found = resource_kinds.examine(context, app, candidate, lookup.object) if sees else None
    said = [f"Argo CD: {candidate.message}"] if candidate.message else []
    below = [n for n in context.world.trees.get(app.key, ()) if n.ref != n.root and n.root.title == ref.title]
    said += [f"{node.ref.title}: {node.health} {node.message}" for node in below if node.message][:3]
    if found:
        summary = f"{found.summary} The sync waits for it." if candidate.awaited else found.summary
        # A log's excerpt stays as it is, and Argo CD's health message mostly repeats a condition.
        new = [] if found.log else [line for line in said if line.removeprefix("Argo CD: ") not in found.excerpt]
        evidence = quoted(found.excerpt, *new) if new else None
        found = replace(found, excerpt=evidence.excerpt, headline=evidence.headline) if evidence else found
        return _with_command(context, app, ref, replace(found, summary=summary))
    if not (candidate.named or (lookup.presence is Presence.PENDING and _was_named(context, ref.title))):
        return None
    if candidate.awaited:
        summary = f"The sync waits for {ref.title} to become healthy."
    else:
        summary = (
            f"Argo CD says that {ref.title} is {candidate.health}."
            if candidate.health
            else f"{ref.title} is not ready."
        )
    own = object_evidence.lines(context, ref, lookup.object) if sees else []
    return _unclear(context, app, ref, lookup, summary, [*said, *own])


def _by_elimination(context: RuleContext, app: App, looked_up: list[tuple[Candidate, Lookup]]) -> Iterator[Finding]:
    """No resource shows a problem and the workloads are done, so this names those that are least known to be ready."""
    ranked: dict[Readiness, list[tuple[ObjectRef, Lookup]]] = {}
    for candidate, lookup in looked_up:
        if lookup.object:
            if not resource_kinds.has_rule(candidate.ref):
                # Many kinds never have a status, and a health check may want more than Ready, so those come last.
                rank = max(object_status.read(lookup.object).readiness, Readiness.UNCLEAR)
                ranked.setdefault(rank, []).append((candidate.ref, lookup))
        elif lookup.presence not in (Presence.FOUND, Presence.ABSENT):
            ranked.setdefault(Readiness.UNCLEAR, []).append((candidate.ref, lookup))
    if not ranked:
        return
    left = ranked[min(ranked)]
    titles = listed([ref.title for ref, _ in left])
    summary = f"Argo CD says that the app is {app.health}. Its workloads have rolled out, which leaves {titles}."
    said = [
        f"{ref.title}: {line}"
        for ref, lookup in left[:_MOST_NAMED]
        for line in object_evidence.lines(context, ref, lookup.object)[:4]
    ]
    unread = next((pair for pair in left if pair[1].presence is Presence.FORBIDDEN), left[0])
    found = _unclear(context, app, *unread, summary, said)
    if left[1:]:
        command = operations.argocd(app, "get")
        advice = f"{object_evidence.grant(*unread)} See which one Argo CD waits for".strip()
        found = replace(found, next_step=next_step(advice, command), command=command)
    yield replace(found, by_elimination=True)


def _unclear(context: RuleContext, app: App, ref: ObjectRef, lookup: Lookup, summary: str, said: list[str]) -> Finding:
    """Words a finding about a resource whose status does not show what is wrong, or cannot be read."""
    why, advice = object_evidence.unread(ref, lookup), "Find out what it waits for."
    if lookup.object and object_status.read(lookup.object).readiness is Readiness.NO_STATUS:
        why, advice = f"{ref.title} has no status.", "Check that its controller runs and watches this namespace."
    elif lookup.object and object_status.read(lookup.object).readiness is Readiness.READY:
        advice = "Its status shows no problem, so compare it with Argo CD's health check for its kind."
    advice = f"{object_evidence.grant(ref, lookup)} {advice}".strip()
    cause = resource_kinds.cause_of(app, ref)
    found = finding(cause, ref.title, f"{summary} {why}".strip(), advice, evidence=quoted(*said))
    return _with_command(context, app, ref, found)


def _with_command(context: RuleContext, app: App, ref: ObjectRef, found: Finding) -> Finding:
    """While a sync waits, the command that matters is the one that ends it, and the caller adds that."""
    if found.command or awaited.by_sync(app, "healthy state"):
        return found
    command = object_evidence.describe_command(context, ref) if app.cluster else operations.argocd(app, "get")
    return replace(found, next_step=next_step(f"{found.next_step} For details, run", command), command=command)

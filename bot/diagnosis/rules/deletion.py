"""Deletions that do not end: a pruned resource that a finalizer holds, and an app whose delete hooks fail."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from bot.diagnosis.argocd import awaited, operations
from bot.diagnosis.context import RuleContext
from bot.diagnosis.evidence import quoted, saved
from bot.diagnosis.findings import Result, finding, listed
from bot.diagnosis.rules import jobs, object_evidence, pods, unfinished_jobs
from bot.diagnosis.rules.jobs import JobRun
from bot.model.argocd import App
from bot.model.base import Condition, Kind, ObjectRef, active
from bot.model.causes import Cause
from bot.model.durations import format_duration
from bot.model.objects import ApiObject, Lookup, Presence
from bot.model.report import Finding, Severity
from bot.model.tracking import tracked_by_another
from bot.model.workloads import Job, Pod, Service, Workload

_MOST_FETCHED = 20
_FAILED_HOOKS = re.compile(r"(Pre|Post)-?Delete hook\(s\) failed: (.+)", re.I)
_DELETE_HOOK = re.compile(r"(pre|post)-?delete", re.I)
_RETRIED = "Argo CD deletes a failed delete hook and runs it again, and the app stays until it passes."


def pruned(context: RuleContext, app: App, *, sees: bool) -> Iterator[Result]:
    """Examines the resources that the last sync deleted and that are still there."""
    named = awaited.by_sync(app, "deletion")
    if named is None and not any(resource.requires_pruning for resource in app.resources):
        return
    left = {resource.ref for resource in app.resources}
    refs = [awaited.ref_of(app, t) for t in operations.tasks(app) if t.status == "Pruned" and t.ref in left]
    # A sync that waits may take as long as a cloud needs to delete something. After a sync, nothing else would wait.
    patience = context.stall_after if operations.running(app) else context.policy.grace
    for ref in list(dict.fromkeys(filter(None, (named, *refs))))[:_MOST_FETCHED]:
        lookup = _look_up(context, ref) if sees else object_evidence.NO_ACCESS
        deleted = lookup.object.deleted if lookup.object else None
        if deleted is not None or (ref == named and not lookup.object and lookup.presence is not Presence.ABSENT):
            since = min(deleted or context.now, context.last_progress)
            note = " The sync waits until it is gone." if named else ""
            hook = any(resource.hook and awaited.ref_of(app, resource) == ref for resource in app.resources)
            if hook:
                note = f" It is a hook, which Argo CD deletes and creates anew in each sync.{note}"
            yield context.wait(since, patience) or held_by_finalizer(context, ref, lookup, note, since, hook=hook)


def deleted_app(context: RuleContext, app: App, *, sees: bool) -> list[Finding]:
    """An app that is being deleted holds no step, so its findings are notices."""
    error = active(app.conditions, "DeletionError")
    found, waits = context.split(_delete_hooks(context, app, error, sees=sees))
    if not (found or waits) and context.has_lasted(app.deleted, context.policy.grace / 2):
        refs = [awaited.ref_of(app, resource) for resource in app.resources if sees]
        refs.sort(key=lambda ref: not awaited.has_health(ref))
        looked_up = [(ref, _look_up(context, ref)) for ref in refs[:_MOST_FETCHED]]
        if context.has_lasted(app.deleted, context.policy.grace if error else context.stall_after):
            note = " The app is being deleted, and stays until that is gone."
            held = [(ref, lookup) for ref, lookup in looked_up if lookup.object and lookup.object.deleted is not None]
            found = [held_by_finalizer(context, *pair, note, app.deleted) for pair in held[:3]]
            found = found or [_remains(context, app, error, looked_up)]
    return [replace(f, severity=Severity.NOTICE, definite=False) for f in found]


def _look_up(context: RuleContext, ref: ObjectRef) -> Lookup:
    """A watched kind needs no request."""
    objects = context.world.objects(context.cluster, ref.namespace)
    watched: dict[tuple[str, str], Service | Pod | Job | Workload | None] = {
        ("", Kind.SERVICE): objects.services.get(ref.name),
        ("", Kind.POD): objects.pods.get(ref.name),
        ("batch", Kind.JOB): objects.jobs.get(ref.name),
        ("apps", ref.kind): objects.workloads.get(ref.title),
        ("argoproj.io", Kind.ROLLOUT): objects.workloads.get(ref.title),
    }
    if record := watched.get((ref.group, ref.kind)):
        obj = ApiObject(ref.name, ref.namespace, record.uid, deleted=record.deleted, finalizers=record.finalizers)
        return Lookup(Presence.FOUND, obj)
    return context.lookup(ref)


def held_by_finalizer(
    context: RuleContext, ref: ObjectRef, lookup: Lookup, note: str, since: float | None, *, hook: bool = False
) -> Finding:
    finalizers = lookup.object.finalizers if lookup.object else ()
    if finalizers:
        noun, verb = ("finalizers", "hold") if finalizers[1:] else ("finalizer", "holds")
        summary = f"{ref.title} was deleted, but {noun} {listed(finalizers)} {verb} it.{note}"
    else:
        summary = f"{ref.title} was deleted, but is still there.{note} {object_evidence.unread(ref, lookup)}".strip()
    advice = "Check the controller that should remove its finalizer. Removing one by hand skips its clean-up."
    objects = context.world.objects(context.cluster, ref.namespace)
    if ref.kind == "PersistentVolumeClaim" and (
        users := [p.name for p in objects.pods.values() if ref.name in p.claims]
    ):
        summary += f" It is still used by pod {listed(sorted(users))}."
        lasting = (
            "Remove its hook annotation in Git, or each sync does this again."
            if hook
            else "With PruneLast=true, Argo CD would prune it after them."
        )
        advice = (
            "Careful: the claim goes as soon as no pod uses it, so save its data or set its volume to Retain first. "
            f"Then delete or replace those pods. {lasting}"
        )
    return finding(
        Cause.DELETION_BLOCKED,
        ref.title,
        summary,
        f"{object_evidence.grant(ref, lookup)} {advice} For details, run".strip(),
        command=object_evidence.describe_command(context, ref),
        evidence=quoted(
            *(() if lookup is object_evidence.NO_ACCESS else object_evidence.lines(context, ref, lookup.object))
        ),
        since=since,
    )


def _remains(
    context: RuleContext, app: App, error: Condition | None, looked_up: list[tuple[ObjectRef, Lookup]]
) -> Finding:
    summary = f"It was deleted more than {format_duration(context.policy.grace if error else context.stall_after)} ago"
    titles = [resource.ref.title for resource in app.resources]
    summary += f", and Argo CD still lists {listed(titles)}." if titles else ", and is still there."
    if refused := next((pair for pair in looked_up if pair[1].presence is Presence.FORBIDDEN), None):
        summary += f" {object_evidence.unread(*refused)}"
    return finding(
        Cause.DELETION_BLOCKED,
        operations.title(app),
        summary,
        "See what Argo CD still has to delete",
        command=operations.argocd(app, "get"),
        evidence=quoted(error.message if error else ""),
        since=app.deleted,
    )


def _delete_hooks(context: RuleContext, app: App, error: Condition | None, *, sees: bool) -> Iterator[Result]:
    """Delete hooks are in no sync's result. The app lists them as resources, and names failed ones in a condition."""
    said = error.message if error else ""
    failed: dict[tuple[str, str], str] = {}  # each hook's phase, by namespace and name
    if match := _FAILED_HOOKS.search(said):
        named = (item.strip().rpartition("/") for item in match[2].split(","))
        failed = {(ns or app.destination_namespace, name): match[1] for ns, _, name in named}
    runs = {(run.namespace, run.name): run for run in _hook_runs(context, app, set(failed))} if sees else {}
    for key, phase in failed.items():
        runs.setdefault(key, JobRun(f"{phase.title()}Delete hook {key[1]}", Kind.JOB, key[1], key[0], None, []))
    for key, run in list(runs.items())[:3]:
        if run.failure:
            yield _failed_hook(jobs.failed(context, run, said), app)
        elif key in failed and not run.succeeded:
            yield _failed_hook(_last_attempt(context, app, run, said), app)
        elif not run.succeeded:
            yield unfinished_jobs.examine(context, run)


def _hook_runs(context: RuleContext, app: App, named: set[tuple[str, str]]) -> Iterator[JobRun]:
    known = named | {(awaited.ref_of(app, r).namespace, r.name) for r in app.resources if r.hook}
    for namespace in sorted(app.namespaces):
        index = context.owners(namespace)
        hooks: list[Job | Pod] = [
            *index.objects.jobs.values(),
            *(p for p in index.objects.pods.values() if not p.owner_name),
        ]
        for hook in hooks:
            phase = _DELETE_HOOK.search(hook.hook)
            ours = hook.tracked_by == app.instance or (namespace, hook.name) in known
            if phase and ours and not tracked_by_another(context.world, app, hook.tracked_by):
                job = hook if isinstance(hook, Job) else None
                kind, own = (Kind.JOB, index.job_pods(hook)) if isinstance(hook, Job) else (Kind.POD, [hook])
                title = f"{phase[1].title()}Delete hook {kind}/{hook.name}"
                yield JobRun(title, kind, hook.name, namespace, job, own)


def _last_attempt(context: RuleContext, app: App, run: JobRun, said: str) -> Finding:
    """The attempt that failed has been deleted. Its log may have been saved; otherwise the next attempt's is shown."""
    logs = context.world.objects(context.cluster, run.namespace).logs.values()
    ours = [log for log in logs if log.app == app.key and log.ref.owner == run.name and log.exit_code and log.excerpt]
    summary, evidence = f"{run.title} failed.", quoted(said)
    if ours:
        evidence = saved(max(ours, key=lambda log: log.at))
    for pod in () if ours else run.pods[-1:]:
        for name in pod.running[:1]:
            if (so_far := pods.log_of(context, pod, name, ended=False)).excerpt:
                summary, evidence = f"{summary} The excerpt is from its next attempt, which still runs.", so_far
    return finding(Cause.HOOK_FAILED, run.subject, summary, "", evidence=evidence)


def _failed_hook(found: Finding, app: App) -> Finding:
    advice = f"{_RETRIED} Clear the cause, or fix or remove the hook in Git."
    return replace(found, next_step=advice, since=app.deleted)

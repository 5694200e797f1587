"""Reads an app's custom resources, and decides whether they prove that its pods are the wanted ones."""

import re
from collections.abc import Iterator, Sequence

from bot.diagnosis.argocd import operations
from bot.diagnosis.context import RuleContext
from bot.diagnosis.kubernetes import flagger, images
from bot.diagnosis.kubernetes.serving import WorkloadPods
from bot.diagnosis.rules.operators import CustomResource
from bot.diagnosis.tenant import tracing
from bot.model.argocd import App, Task
from bot.model.base import ObjectRef, Record
from bot.model.objects import ApiObject, Lookup, ObjectRequest, Presence
from bot.model.report import Doubt

_POLL = 20.0
_ENDED = re.compile(r"completed?|finished", re.IGNORECASE)


def first_requests(app: App) -> Iterator[ObjectRequest]:
    """What `read` will ask for, so that it can be fetched before the app's first diagnosis."""
    for resource in app.resources:
        if app.cluster and tracing.is_operated(resource) and resource.status and not resource.hook:
            yield ObjectRequest(app.cluster, resource.ref, _last_changed(app, resource.ref))


def read(
    context: RuleContext, app: App, below: dict[ObjectRef, list[Record]], workloads: Sequence[WorkloadPods]
) -> Iterator[CustomResource | Doubt]:
    """Each resource is read once after every sync. Only one that has not settled is read again and again."""
    own = {resource.ref: resource for resource in app.resources}
    pods_changed = max((pod.ready_changed or pod.created or 0 for s in workloads for pod in s.pods), default=0)
    settled = True
    for ref in sorted(below, key=lambda ref: ref not in own):
        owned = _owned(below[ref], workloads)
        if ref not in own and not owned:
            continue
        synced = _last_applied(app, ref)
        # An operator updates what it owns before it reports a generation, so those are read after it has.
        since = synced if ref in own or settled else 0.0
        lookup = context.lookup(ref, _last_changed(app, ref) if ref in own else since, poll=False)
        if lookup.since < since and context.world.taken_at is None:
            lookup = Lookup()
        resource = None
        if lookup.object:
            resource = CustomResource(lookup.object, owned, changed_at(app, _changed_with(lookup.object)))
        if resource is None:
            doubt = _unread(context, app, ref, lookup, owned, workloads) if ref in own or lookup == Lookup() else None
        else:
            doubt = _unproved(context, resource, workloads) if ref in own else None
            yield resource
        if doubt:
            yield doubt
        if resource and (resource.lag or resource.complaint or any(live.outdated for live in owned)):
            context.lookup(ref, max(synced, pods_changed), every=_POLL)
        elif doubt:
            context.lookup(ref, synced)
        settled = settled and (ref not in own or not (lookup == Lookup() or (resource and resource.lag)))


def _last_changed(app: App, ref: ObjectRef) -> float:
    return max(_last_applied(app, ref), app.health_changed or 0)


def _last_applied(app: App, ref: ObjectRef) -> float:
    """A time that rises when a sync applies the object, and when it ends. Both can be in the second that it began."""
    operation = app.operation
    if operation is None:
        return 0.0
    if not operations.running(app):
        return (operation.finished or operation.started or 0) + 0.5
    return max(operation.started or 0, operation.finished or 0) + (0.25 if _task(app, ref) else 0)


def changed_at(app: App, ref: ObjectRef) -> float | None:
    """When the last sync may have changed this object. None if it is known to have left it alone."""
    operation, task = app.operation, _task(app, ref)
    if operation is None:
        return app.first_deployed
    began = operation.started or 0
    if task and task.message.endswith((" configured", " created")):
        return began
    # A sync or an attempt that repeats the one before finds everything unchanged, and so says nothing.
    repeats = app.repeated or operation.retry_count > 0
    if task and task.message.endswith(" unchanged") and not repeats:
        return None
    return app.first_deployed or began


def _changed_with(found: ApiObject) -> ObjectRef:
    """A release changes a Canary's target, and not the Canary."""
    if found.ref.group != flagger.GROUP:
        return found.ref
    kind, name = (found.fields.get(f"spec.targetRef.{field}", "") for field in ("kind", "name"))
    return ObjectRef("apps", kind, found.namespace, name)


def _task(app: App, ref: ObjectRef) -> Task | None:
    """Argo CD gives a task the app's namespace even if its object has none."""
    tasks = (t for t in operations.tasks(app) if (t.group, t.kind, t.name) == (ref.group, ref.kind, ref.name))
    return next((task for task in tasks if ref.namespace in ("", task.namespace)), None)


def _owned(records: Sequence[Record], workloads: Sequence[WorkloadPods]) -> list[WorkloadPods]:
    ids = set(map(id, records))
    return [s for s in workloads if id(s.workload) in ids or any(id(pod) in ids for pod in s.pods)] if ids else []


def _unread(
    context: RuleContext,
    app: App,
    ref: ObjectRef,
    lookup: Lookup,
    owned: Sequence[WorkloadPods],
    workloads: Sequence[WorkloadPods],
) -> Doubt | None:
    """Without the resource, only Argo CD's record of the sync and the pods can show that its operator has acted."""
    doubt = tracing.unread(ref, lookup, "it is not known whether its operator has acted on the last sync")
    unanswered = _changed_by_failed_sync(context, app, ref, owned)
    if lookup.presence is Presence.PENDING:
        return doubt
    if lookup.presence is Presence.ABSENT:
        return doubt if any(r.ref == ref and r.status == "Synced" for r in app.resources) else None
    task, changed = _task(app, ref), changed_at(app, ref)
    if not owned:
        return doubt if task and task.images and _runs_pods(ref) else None
    if app.health != "Healthy":
        return doubt
    running = {image for live in owned for image in images.references(live.workload.template)}
    if ref.group == flagger.GROUP:
        return None  # A primary is compared with its target.
    if unanswered:
        return doubt
    if changed is None:
        return None
    if task and task.images and any(all(images.differ(one, wanted) for one in running) for wanted in task.images):
        return doubt
    # If the sync names what it changed, the change must show in that resource's own pods.
    candidates = owned if task and task.message.endswith(" configured") else workloads
    return None if any(_replaced_since(live, changed) for live in candidates) else doubt


def _changed_by_failed_sync(context: RuleContext, app: App, ref: ObjectRef, owned: Sequence[WorkloadPods]) -> bool:
    """Whether a failed sync changed the resource, and its pods have stayed the same since.

    Argo CD's history leaves failed syncs out, and the next one calls the resource unchanged, so this is remembered.
    """
    symptom, task = f"applied {ref.title}", _task(app, ref)
    applied = context.memory.noticed.get(symptom)
    if app.operation and operations.ended_badly(app.operation) and task and task.message.endswith(" configured"):
        applied = applied or app.operation.started
    if applied is None or not owned or any(_replaced_since(live, applied) for live in owned):
        return False
    context.first_seen(symptom, applied)
    return True


def _unproved(context: RuleContext, resource: CustomResource, workloads: Sequence[WorkloadPods]) -> Doubt | None:
    found, title = resource.object, resource.object.ref.title
    if not resource.workloads:
        wanted = images.named_by(found)
        if found.ref.group == flagger.GROUP and found.kind == "Canary" and "status.phase" in found.fields:
            target = found.fields.get("spec.targetRef.name")
            idle = any(live.workload.name == target and not live.workload.replicas for live in workloads)
            return Doubt(f"the primary of {title} cannot be found", "Check that Flagger runs.") if idle else None
        if not wanted:
            return None
        ended = any(_ENDED.fullmatch(value) for path, value in found.fields.items() if path.startswith("status."))
        batch = ended or not context.owners(found.namespace).batch_images.isdisjoint(wanted)
        if _runs_pods(found.ref) and not (batch or resource.switched_off or resource.lag):
            text = f"{title} names the image {wanted[0]}, and no owner reference leads from a pod to it"
            return Doubt(text, "Check that its operator runs, and where it puts the pods.")
        return None
    # An operator that reports no generation gets some time to replace the pods. Not every change needs new ones.
    silent = found.observed_generation is None and found.ref.group != flagger.GROUP
    may_act = silent and resource.changed and not (resource.lag or resource.pods_replaced)
    if may_act and not context.has_lasted(resource.changed, context.policy.grace):
        text = f"{title} was just synced, and does not say whether its operator has seen it"
        return Doubt(text, "Wait a little.", passing=True)
    return None


def _runs_pods(ref: ObjectRef) -> bool:
    """Templates and schedules name images too, and have pods only now and then."""
    return not ref.kind.endswith(("Template", "Job", "Workflow", "Task", "Run", "Schedule", "Backup", "Policy"))


def _replaced_since(live: WorkloadPods, time: float) -> bool:
    """One new pod among old ones may only have been evicted or scaled up."""
    created = [pod.created or 0 for pod in live.pods if pod.deleted is None]
    return min(created, default=live.workload.created or 0) >= time

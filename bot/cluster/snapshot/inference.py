"""What a snapshot made with kubectl does not say: what was asked for, and when."""

from collections.abc import Iterator

from bot.cluster.kinds import RESOURCES, TENANT_KINDS
from bot.model.argocd import Resource
from bot.model.base import Kind
from bot.model.world import Coverage, World


def infer_coverage(world: World, cluster: str, present: set[Kind]) -> None:
    """A missing kind was left out, and is not absent, if other objects show that there must be some."""
    anything = not present.isdisjoint(TENANT_KINDS)
    implied = set(_implied_kinds(world, cluster))
    for kind in TENANT_KINDS:
        # Whoever saved no pods and no workloads did not look at what runs.
        looked = Kind.POD in present or any(objects.workloads for objects in world.namespaces.values())
        if kind in present or (anything and looked and kind not in implied):
            world.cover(cluster, kind, Coverage.FRESH)
    for namespace in _occupied_namespaces(world, cluster):
        objects = world.objects(cluster, namespace)
        if not (objects.workloads or objects.pods or objects.jobs or objects.services or objects.replica_sets):
            for kind in TENANT_KINDS:
                world.cover(cluster, kind, Coverage.UNLISTED, namespace)


def apps_left_out(world: World) -> dict[str, list[str]]:
    """By set's key, the apps that it keeps a record of and that are not there."""
    saved = {(app.namespace, app.name) for app in world.apps.values()}
    return {
        key: missing
        for key, app_set in world.sets.items()
        if (missing := sorted(name for name in app_set.entries if (app_set.namespace, name) not in saved))
    }


def _implied_kinds(world: World, cluster: str) -> Iterator[str]:
    with_pods = {
        (namespace, pod.owner_name)
        for (place, namespace), objects in world.namespaces.items()
        for pod in objects.pods.values()
        if (place, pod.owner_kind, pod.deleted) == (cluster, Kind.JOB, None)
    }
    for app in world.with_nested(world.apps.values()):
        if app.cluster == cluster:
            synced = (r for r in app.resources if r.status == "Synced" and not r.hook)
            yield from (r.kind for r in synced if _is_watched(r))
            # A hook that Argo CD lists may be gone, and a hook's pod can outlive its Job. Both together show the Job.
            yield from (r.kind for r in app.resources if r.kind == Kind.JOB and (r.namespace, r.name) in with_pods)
    for (place, _), objects in world.namespaces.items():
        if place != cluster:
            continue
        for record in (*objects.pods.values(), *objects.replica_sets.values(), *objects.slices.values()):
            if record.deleted is None and record.owner_kind != Kind.JOB:
                yield record.owner_kind
        for workload in objects.workloads.values():
            if workload.total or workload.ready:
                yield Kind.POD
                if workload.kind in (Kind.DEPLOYMENT, Kind.ROLLOUT):
                    yield Kind.REPLICA_SET
        if any(job.active for job in objects.jobs.values()):
            yield Kind.POD
        if any(service.selector for service in objects.services.values()):
            yield Kind.ENDPOINT_SLICE


def _occupied_namespaces(world: World, cluster: str) -> set[str]:
    """Where Argo CD has seen objects of the kinds that are read."""
    return {
        resource.namespace
        for app in world.with_nested(world.apps.values())
        for resource in app.resources
        if app.cluster == cluster and resource.namespace and _is_watched(resource) and not resource.hook
        if resource.status == "Synced" or app.health != "Missing"
    }


def _is_watched(resource: Resource) -> bool:
    """A kind of another group can have the same name, as Knative's Service does."""
    return resource.kind in TENANT_KINDS and resource.group in ("", RESOURCES[Kind(resource.kind)].group)


def latest_time(world: World) -> float | None:
    """The newest moment that the objects speak of. Unlike a file's date, it survives copying."""
    times: list[float | None] = []
    for app in world.apps.values():
        times += app.created, app.reconciled, app.health_changed
        if app.operation:
            times += app.operation.started, app.operation.finished
    for app_set in world.sets.values():
        times += [app_set.created, *(entry.changed for entry in app_set.entries.values())]
    for objects in world.namespaces.values():
        times += [event.last for event in objects.events]
        times += [condition.changed for job in objects.jobs.values() for condition in job.conditions]
        for pod in objects.pods.values():
            times += pod.created, pod.ready_changed
            times += [run.finished for status in pod.statuses for run in (status.ended, status.previous) if run]
    return max(filter(None, times), default=None)

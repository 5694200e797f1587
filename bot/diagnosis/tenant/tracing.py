"""Follows an app's resources down to their pods, and says where that cannot be done."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bot.diagnosis.context import RuleContext
from bot.diagnosis.findings import listed
from bot.diagnosis.kubernetes import images
from bot.diagnosis.kubernetes.owners import Chain, is_custom, runs_on
from bot.diagnosis.kubernetes.serving import WorkloadPods
from bot.model.argocd import App, Resource
from bot.model.base import Kind, ObjectRef, Record
from bot.model.evidence import NamespaceRequest
from bot.model.objects import Lookup, ObjectRequest, Presence
from bot.model.report import Doubt
from bot.model.workloads import Pod, Service, Workload
from bot.model.world import Coverage

_ARGOCD_KINDS = (Kind.APPLICATION, Kind.APPLICATION_SET, Kind.APP_PROJECT, Kind.ROLLOUT)
_POD_KINDS = (Kind.DEPLOYMENT, Kind.STATEFUL_SET, Kind.DAEMON_SET, Kind.REPLICA_SET, Kind.POD)
_LOOK = "Look at the app's resource tree in Argo CD."


class Traced(NamedTuple):
    chains: list[Chain]  # of the workloads, bare pods and Services that the app's resources own
    below: dict[ObjectRef, list[Record]]  # by each custom resource, be it the app's own or one below it
    namespaces: set[str]


def is_operated(resource: Resource) -> bool:
    """Whether it is a custom resource that is not watched."""
    return is_custom(resource.group) and not (resource.group == "argoproj.io" and resource.kind in _ARGOCD_KINDS)


def trace(context: RuleContext, app: App) -> Traced:
    traced = Traced([], {}, set())
    for resource in app.resources:
        if resource.hook or resource.kind == Kind.JOB:
            continue
        ref, namespaces = resource.ref, {resource.namespace or app.destination_namespace}
        if is_operated(resource) and resource.status:
            traced.below.setdefault(ref, [])
            if not resource.namespace:
                others = context.namespaces_below(ref) | _likely_namespaces(context, ref)
                namespaces |= {namespace for namespace in others if _is_listed(context, namespace)}
            traced.namespaces.update(namespaces - {""})
        for namespace in namespaces - {""}:
            owners = context.owners(namespace)
            if ref[:2] == ("", Kind.POD) and (pod := owners.objects.pods.get(ref.name)) and runs_on(pod):
                traced.chains.append(owners.chain(pod))
            for chain in owners.below(ref):
                traced.chains.append(chain)
                top = [owner[1:3] for owner in chain.owners].index((ref.kind, ref.name))
                between = [owners.ref(owner) for owner in chain.owners[:top] if is_custom(owner.group)]
                for owner in (*between, ref) if ref in traced.below else between:
                    traced.below.setdefault(owner, []).append(chain.record)
    return traced


def _likely_namespaces(context: RuleContext, ref: ObjectRef) -> set[str]:
    """Where to look for the pods of a resource without a namespace. Only an owner reference makes them its own."""
    found = context.world.lookup(context.cluster, ref).object
    paths = ("spec.namespace", "spec.targetNamespace", "status.namespace")
    return {ref.name, *filter(None, map(found.fields.get, paths))} if found else set()


def _is_listed(context: RuleContext, namespace: str) -> bool:
    context.reads.add((context.cluster, namespace))
    seen = {context.world.coverage(context.cluster, kind, namespace) for kind in _POD_KINDS}
    return seen <= {Coverage.FRESH}


def unread(ref: ObjectRef, lookup: Lookup, consequence: str) -> Doubt:
    """Names an object that would settle a question, and the right that is missing."""
    if lookup.presence is Presence.FORBIDDEN:
        advice = f"Grant stepwatch get on {lookup.problem}; with the chart, add {ref.group} to rbac.readGroups."
        return Doubt(f"{ref.title} may not be read, so {consequence}", advice)
    if lookup.presence is Presence.UNREADABLE:
        return Doubt(f"{ref.title} cannot be read ({lookup.problem}), so {consequence}", "Look at it with kubectl.")
    if lookup.presence is Presence.ABSENT:
        return Doubt(f"{ref.title} is not in the cluster, although Argo CD lists it", _LOOK)
    return Doubt(f"{ref.title} is being read", "Ask again in a moment.", pending=True)


def doubts(context: RuleContext, app: App, traced: Traced, workloads: Sequence[WorkloadPods]) -> Iterator[Doubt]:
    """Signs that the app has pods beyond those that were traced."""
    if traced.namespaces:
        yield from _broken_chains(context, app, traced, workloads)
        yield from _untraced_images(context, app, traced, workloads)
    yield from _other_endpoints(context, app, traced, workloads)
    if context.world.taken_at is not None:
        # Live, a workload's counters and its pods arrive by two watches, and so differ for a moment at every change.
        for live in workloads:
            if live.workload.total > len(live.pods):
                seen = f"{live.title} counts {live.workload.total} pods, and {len(live.pods)} can be traced to it"
                yield Doubt(seen, "Save the snapshot with all pods and ReplicaSets.")


def _broken_chains(
    context: RuleContext, app: App, traced: Traced, workloads: Sequence[WorkloadPods]
) -> Iterator[Doubt]:
    """Owner references point upwards only. So each unread owner in the namespace is read, to learn whose it is."""
    own = {id(chain.record) for chain in traced.chains} | {id(live.workload) for live in workloads}
    kinds = {(resource.group, resource.kind) for resource in app.resources}
    groups = {ref.group for ref in traced.below}

    for namespace in sorted(traced.namespaces):
        owners = context.owners(namespace)
        context.wants += [ObjectRequest(context.cluster, ref) for ref in owners.take_pending()]
        for (group, kind), by_image in owners.unread.items():
            if (group, kind) in kinds:
                continue  # Another object of a kind that the app lists itself is a neighbour's.
            # Argo CD reads every kind, and lists the images of the pods that it traces to the app.
            likely: Sequence[str | None] = app.images or ((None,) if group in groups else ())
            # The last one is read last, so its answer is the time to look again.
            chains = (chain for image in likely for chain in reversed(by_image.get(image, ())))
            if chain := next((chain for chain in chains if id(chain.record) not in own), None):
                ref = owners.ref(next(owner for owner in chain.unread if owner.kind == kind))
                yield unread(ref, context.lookup(ref), f"it is not known whether {_title(chain)} belongs to the app")


def _untraced_images(
    context: RuleContext, app: App, traced: Traced, workloads: Sequence[WorkloadPods]
) -> Iterator[Doubt]:
    """Tags are not compared, because Argo CD's list follows the pods with a delay."""
    known = {image for live in workloads for pod in live.pods for image in images.references(pod.spec)}
    known.update(
        image for task in (app.operation.tasks if app.operation else ()) if task.hook_type for image in task.images
    )
    repositories = set(map(images.repository, known))
    untraced = [image for image in app.images if images.repository(image) not in repositories]
    for namespace in traced.namespaces | app.namespaces if untraced else ():
        untraced = [image for image in untraced if image not in context.owners(namespace).batch_images]
    if untraced:
        for ref in (ref for ref in traced.below if not ref.namespace):
            context.wants += [NamespaceRequest(context.cluster, name, ref) for name in _likely_namespaces(context, ref)]
        text = f"Argo CD sees pods with {listed(untraced)} that no owner reference leads to in the app's namespaces"
        yield Doubt(text, _LOOK)


def _other_endpoints(
    context: RuleContext, app: App, traced: Traced, workloads: Sequence[WorkloadPods]
) -> Iterator[Doubt]:
    """A Service of the app may also send traffic to a pod that was orphaned, or to one that a snapshot lacks."""
    services = [
        (r.namespace or app.destination_namespace, r.name) for r in app.resources if r.ref[:2] == ("", "Service")
    ]
    services += [(c.record.namespace, c.record.name) for c in traced.chains if isinstance(c.record, Service)]
    own = {pod.name: pod for live in workloads for pod in live.pods}
    for namespace, name in services:
        owners = context.owners(namespace)
        ready = [pod for endpoints in owners.slices(name) for pod in endpoints.ready]
        others = [pod for pod in ready if pod not in own]
        alike = ([own[pod] for pod in ready if pod in own] or list(own.values())) if others else ()
        for other in others:
            if _is_unexplained(context, owners.objects.pods.get(other), alike):
                text = f"Service/{name} sends traffic to pod {other}, which cannot be traced to the app"
                yield Doubt(text, "Find out what made that pod, or narrow the Service's selector.")


def _is_unexplained(context: RuleContext, pod: Pod | None, alike: Sequence[Pod]) -> bool:
    if pod is None:
        return context.world.taken_at is not None
    if not runs_on(pod) or pod.deleted is not None:
        return False
    theirs, own = images.main_image(pod), map(images.main_image, alike)
    return any(images.repository(theirs) == images.repository(ours) and images.differ(theirs, ours) for ours in own)


def _title(chain: Chain) -> str:
    return f"{chain.record.kind if isinstance(chain.record, Workload) else Kind.POD}/{chain.record.name}"

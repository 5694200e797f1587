"""Kubernetes' own workloads, their ReplicaSets, and the Services in front of them."""

from typing import Any

from msgspec import field

from bot.cluster.decode._templates import PodTemplate, Volume, template
from bot.cluster.decode._wire import Metadata, Object, Pool, Wire, WireCondition, identity, parse_time, pooled, whole
from bot.model.base import SYNC_OPTIONS, Kind
from bot.model.workloads import ROLLOUT_HASH, EndpointSlice, ReplicaSet, Service, Workload

_REVISION = "deployment.kubernetes.io/revision"


class Spec(Wire, frozen=True):
    replicas: int = 1
    template: PodTemplate = field(default_factory=PodTemplate)
    paused: bool = False
    min_ready_seconds: int = 0
    progress_deadline_seconds: int | None = None


class Status(Wire, frozen=True):
    replicas: int = 0
    updated_replicas: int = 0
    ready_replicas: int = 0
    available_replicas: int = 0
    conditions: tuple[WireCondition, ...] = ()


class _RollingUpdate(Wire, frozen=True):
    partition: int = 0


class _UpdateStrategy(Wire, frozen=True):
    type: str = "RollingUpdate"
    rolling_update: _RollingUpdate | None = None


class _WorkloadSpec(Spec, frozen=True):
    strategy: _UpdateStrategy = _UpdateStrategy()
    update_strategy: _UpdateStrategy = _UpdateStrategy()
    pod_management_policy: str = ""


class _WorkloadStatus(Status, frozen=True):
    observed_generation: int = 0
    update_revision: str = ""
    current_revision: str = ""
    desired_number_scheduled: int = 0
    current_number_scheduled: int = 0
    updated_number_scheduled: int = 0
    number_ready: int = 0
    number_available: int = 0


class WorkloadObject(Object, frozen=True):
    spec: _WorkloadSpec = field(default_factory=_WorkloadSpec)
    status: _WorkloadStatus = _WorkloadStatus()


def workload(metadata: Metadata, spec: Spec, status: Status, pool: Pool, **own: Any) -> Workload:
    """The fields that all workloads share, unless `own` has them."""
    shared: dict[str, Any] = {
        "labels": pool.labels(metadata.labels),
        "annotations": pool.own_annotations(metadata),
        "sync_options": pooled(metadata.annotations.get(SYNC_OPTIONS, "")),
        "finalizers": pool.share(metadata.finalizers),
        "generation": metadata.generation,
        "replicas": spec.replicas,
        "template": template(spec.template.spec, spec.template.metadata.annotations, pool),
        "template_labels": pool.labels(spec.template.metadata.labels),
        "paused": spec.paused,
        "min_ready_seconds": spec.min_ready_seconds,
        "progress_deadline": spec.progress_deadline_seconds,
        "total": status.replicas,
        "updated": status.updated_replicas,
        "ready": status.ready_replicas,
        "available": status.available_replicas,
        "conditions": pool.conditions(status.conditions),
    }
    return Workload(**identity(metadata), **(shared | own))


def deployment(read: WorkloadObject, pool: Pool) -> Workload:
    return workload(
        read.metadata,
        read.spec,
        read.status,
        pool,
        kind=Kind.DEPLOYMENT,
        observed_generation=read.status.observed_generation,
        strategy=pooled(read.spec.strategy.type),
        revision=pooled(read.metadata.annotations.get(_REVISION, "")),
    )


def stateful_set(read: WorkloadObject, pool: Pool) -> Workload:
    strategy = read.spec.update_strategy
    return workload(
        read.metadata,
        read.spec,
        read.status,
        pool,
        kind=Kind.STATEFUL_SET,
        observed_generation=read.status.observed_generation,
        strategy=pooled(strategy.type),
        pod_management=pooled(read.spec.pod_management_policy),
        partition=strategy.rolling_update.partition if strategy.rolling_update else None,
        revision=pooled(read.status.update_revision),
        current_revision=pooled(read.status.current_revision),
    )


def daemon_set(read: WorkloadObject, pool: Pool) -> Workload:
    status = read.status
    return workload(
        read.metadata,
        read.spec,
        status,
        pool,
        kind=Kind.DAEMON_SET,
        observed_generation=status.observed_generation,
        strategy=pooled(read.spec.update_strategy.type),
        revision=pooled(read.metadata.annotations.get("deprecated.daemonset.template.generation", "")),
        replicas=status.desired_number_scheduled,
        total=status.current_number_scheduled,
        updated=status.updated_number_scheduled,
        ready=status.number_ready,
        available=status.number_available,
    )


class _ContainerImage(Wire, frozen=True):
    image: str = ""


class _Images(Wire, frozen=True):
    containers: tuple[_ContainerImage, ...] = ()
    volumes: tuple[Volume, ...] = ()


class _ImagesTemplate(Wire, frozen=True):
    """Old ReplicaSets outnumber all other objects, so only the images of their templates are decoded."""

    spec: _Images = _Images()


class _ReplicaSetSpec(Wire, frozen=True):
    replicas: int = 1
    template: _ImagesTemplate = _ImagesTemplate()


class _ReplicaSetStatus(Wire, frozen=True):
    conditions: tuple[WireCondition, ...] = ()


class ReplicaSetObject(Object, frozen=True):
    spec: _ReplicaSetSpec = _ReplicaSetSpec()
    status: _ReplicaSetStatus = _ReplicaSetStatus()


def replica_set(read: ReplicaSetObject, pool: Pool) -> ReplicaSet:
    labels, annotations = read.metadata.labels, read.metadata.annotations
    failures = [c for c in read.status.conditions if c.type == "ReplicaFailure" and c.status == "True"]
    spec = read.spec.template.spec
    images = [c.image for c in spec.containers] + [volume.image.reference for volume in spec.volumes if volume.image]
    return ReplicaSet(
        **identity(read.metadata),
        revision=whole(annotations.get("rollout.argoproj.io/revision") or annotations.get(_REVISION, "")),
        pod_hash=pooled(labels.get(ROLLOUT_HASH) or labels.get("pod-template-hash", "")),
        replicas=read.spec.replicas,
        scale_down_deadline=parse_time(annotations.get("scale-down-deadline", "")),
        failure=pool.text(failures[0].message or failures[0].reason) if failures else "",
        images=pool.share(tuple(images)),
    )


class _ServiceSpec(Wire, frozen=True):
    selector: dict[str, str] = field(default_factory=dict)
    type: str = ""


class _LoadBalancer(Wire, frozen=True):
    ingress: tuple[Wire, ...] = ()


class _ServiceStatus(Wire, frozen=True):
    load_balancer: _LoadBalancer = _LoadBalancer()


class ServiceObject(Object, frozen=True):
    spec: _ServiceSpec = field(default_factory=_ServiceSpec)
    status: _ServiceStatus = _ServiceStatus()


def service(read: ServiceObject, pool: Pool) -> Service:
    options = pooled(read.metadata.annotations.get(SYNC_OPTIONS, ""))
    return Service(
        **identity(read.metadata),
        selector=pool.labels(read.spec.selector),
        sync_options=options,
        finalizers=pool.share(read.metadata.finalizers),
        awaits_address=read.spec.type == "LoadBalancer" and not read.status.load_balancer.ingress,
    )


class _Target(Wire, frozen=True):
    kind: str = "Pod"
    name: str = ""


class _EndpointConditions(Wire, frozen=True):
    ready: bool = True


class _Endpoint(Wire, frozen=True):
    conditions: _EndpointConditions = _EndpointConditions()
    target_ref: _Target = _Target()


class SliceObject(Object, frozen=True):
    endpoints: tuple[_Endpoint, ...] | None = None  # The API server sends null for none.


def endpoint_slice(read: SliceObject, _: Pool) -> EndpointSlice:
    pods = [e for e in read.endpoints or () if e.target_ref.kind == "Pod" and e.target_ref.name]
    return EndpointSlice(
        **identity(read.metadata),
        service=pooled(read.metadata.labels.get("kubernetes.io/service-name", "")),
        ready=tuple(pooled(e.target_ref.name) for e in pods if e.conditions.ready),
        unready=tuple(pooled(e.target_ref.name) for e in pods if not e.conditions.ready),
    )

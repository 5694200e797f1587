"""Pods and Jobs."""

from msgspec import field

from bot.cluster.decode._templates import PodSpec, PodTemplate, template
from bot.cluster.decode._wire import Metadata, Object, Pool, Time, Wire, WireCondition, identity, pooled, seconds
from bot.model.workloads import ContainerStatus, Job, Pod, Run


class _WaitingState(Wire, frozen=True):
    reason: str = ""
    message: str = ""


class _Running(Wire, frozen=True):
    started_at: Time = None


class _Terminated(Wire, frozen=True):
    exit_code: int = 0
    reason: str = ""
    message: str = ""
    started_at: Time = None
    finished_at: Time = None


class _State(Wire, frozen=True):
    waiting: _WaitingState = _WaitingState()
    running: _Running = _Running()
    terminated: _Terminated | None = None


class _MountedImage(Wire, frozen=True):
    image_ref: str = ""


class _VolumeStatus(Wire, frozen=True):
    image: _MountedImage = _MountedImage()


class _MountStatus(Wire, frozen=True):
    name: str = ""
    volume_status: _VolumeStatus | None = None


class _ContainerStatus(Wire, frozen=True):
    name: str = ""
    ready: bool = False
    restart_count: int = 0
    image_id: str = field(default="", name="imageID")
    state: _State = _State()
    last_state: _State = _State()
    volume_mounts: tuple[_MountStatus, ...] = ()


class _PodStatus(Wire, frozen=True):
    phase: str = ""
    reason: str = ""
    message: str = ""
    conditions: tuple[WireCondition, ...] = ()
    init_container_statuses: tuple[_ContainerStatus, ...] = ()
    container_statuses: tuple[_ContainerStatus, ...] = ()


class PodObject(Object, frozen=True):
    spec: PodSpec = PodSpec()
    status: _PodStatus = _PodStatus()


_UNSTATED = WireCondition(status="Unknown")


def pod(read: PodObject, pool: Pool) -> Pod:
    metadata, status = read.metadata, read.status
    conditions = {c.type: c for c in status.conditions}
    ready, scheduled = conditions.get("Ready", _UNSTATED), conditions.get("PodScheduled", _UNSTATED)
    disruption = conditions.get("DisruptionTarget", _UNSTATED)
    gates = [conditions.get(g.condition_type, WireCondition(g.condition_type, "")) for g in read.spec.readiness_gates]
    statuses = status.init_container_statuses + status.container_statuses
    of_job = any(owner.kind == "Job" for owner in metadata.owner_references)
    # Charts often copy a hook's annotations into its pod template.
    hook = "" if of_job else _annotation(metadata, "hook")
    mounts = (mount for container in statuses for mount in container.volume_mounts)
    digests = {m.name: d for m in mounts if m.volume_status and (d := _digest(m.volume_status.image.image_ref))}
    return Pod(
        **identity(metadata),
        labels=pool.labels(metadata.labels),
        spec=template(read.spec, metadata.annotations, pool, hook=of_job or bool(hook)),
        hook=hook,
        node=pooled(read.spec.node_name),
        phase=pooled(status.phase),
        reason=pooled(status.reason),
        message=pool.text(status.message),
        ready=ready.status == "True",
        ready_changed=seconds(ready.last_transition_time),
        scheduled=seconds(scheduled.last_transition_time) if scheduled.status == "True" else None,
        unschedulable=pool.text(scheduled.message or scheduled.reason) if scheduled.status == "False" else "",
        statuses=tuple(_container_status(container, pool) for container in statuses),
        volume_digests=pool.labels(digests),
        finalizers=pool.share(metadata.finalizers),
        deadline_seconds=read.spec.active_deadline_seconds,
        tracked_by=_tracked_by(metadata) if hook else "",
        claims=_claims(read),
        scheduling_gates=tuple(gate.name for gate in read.spec.scheduling_gates),
        readiness_gates=pool.conditions(tuple(gate for gate in gates if gate.status != "True")) if gates else (),
        disruption=pool.conditions((disruption,))[0] if disruption.status == "True" else None,
    )


def _claims(read: PodObject) -> tuple[str, ...]:
    named = (claim.claim_name for volume in read.spec.volumes if (claim := volume.persistent_volume_claim))
    return (*named, *(f"{read.metadata.name}-{volume.name}" for volume in read.spec.volumes if volume.ephemeral))


def _tracked_by(metadata: Metadata) -> str:
    """Argo CD 3 tracks by an annotation. Argo CD 2 uses a label, which its Helm chart renames."""
    labels = metadata.labels
    app = metadata.annotations.get("argocd.argoproj.io/tracking-id", "").partition(":")[0]
    return pooled(app or labels.get("argocd.argoproj.io/instance") or labels.get("app.kubernetes.io/instance", ""))


def _container_status(read: _ContainerStatus, pool: Pool) -> ContainerStatus:
    return ContainerStatus(
        name=pooled(read.name),
        ready=read.ready,
        restarts=read.restart_count,
        digest=_digest(read.image_id),
        waiting=pooled(read.state.waiting.reason),
        waiting_message=pool.text(read.state.waiting.message),
        running_since=seconds(read.state.running.started_at),
        ended=_run(read.state.terminated, pool),
        previous=_run(read.last_state.terminated, pool),
    )


def _run(end: _Terminated | None, pool: Pool) -> Run | None:
    if end is None:
        return None
    started, finished = seconds(end.started_at), seconds(end.finished_at)
    # A container that could not be started has the epoch as its start.
    return Run(end.exit_code, pooled(end.reason), pool.text(end.message), started or None, finished or None)


def _digest(image_id: str) -> str:
    start = image_id.rfind("sha256:")
    return pooled(image_id[start:]) if start >= 0 else ""


def _annotation(metadata: Metadata, name: str) -> str:
    annotations = metadata.annotations
    return pooled(annotations.get(f"argocd.argoproj.io/{name}") or annotations.get(f"helm.sh/{name}", ""))


class _JobSpec(Wire, frozen=True):
    template: PodTemplate = field(default_factory=PodTemplate)
    backoff_limit: int = 6
    active_deadline_seconds: int | None = None
    ttl_seconds_after_finished: int | None = None
    suspend: bool = False


class _JobStatus(Wire, frozen=True):
    start_time: Time = None
    active: int = 0
    failed: int = 0
    succeeded: int = 0
    conditions: tuple[WireCondition, ...] = ()


class JobObject(Object, frozen=True):
    spec: _JobSpec = field(default_factory=_JobSpec)
    status: _JobStatus = _JobStatus()


def job(read: JobObject, pool: Pool) -> Job:
    spec, status = read.spec, read.status
    return Job(
        **identity(read.metadata),
        template=template(spec.template.spec, spec.template.metadata.annotations, pool, hook=True),
        hook=_annotation(read.metadata, "hook"),
        delete_policy=_annotation(read.metadata, "hook-delete-policy"),
        finalizers=pool.share(read.metadata.finalizers),
        backoff_limit=spec.backoff_limit,
        deadline_seconds=spec.active_deadline_seconds,
        ttl_seconds=spec.ttl_seconds_after_finished,
        suspended=spec.suspend,
        started=seconds(status.start_time),
        active=status.active,
        failed=status.failed,
        succeeded=status.succeeded,
        conditions=pool.conditions(status.conditions),
        tracked_by=_tracked_by(read.metadata),
    )

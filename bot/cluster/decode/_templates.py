"""The part of a pod's spec that says what runs."""

import shlex

from msgspec import field

from bot.cluster.decode._wire import Named, Pool, Wire, pooled
from bot.model.workloads import Container, ImageVolume, Template

DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"


class _Limits(Wire, frozen=True):
    memory: str = ""


class _Resources(Wire, frozen=True):
    limits: _Limits = _Limits()


class _Probe(Wire, frozen=True):
    initial_delay_seconds: int = 0
    period_seconds: int = 10
    failure_threshold: int = 3


class _Mount(Wire, frozen=True):
    name: str = ""
    mount_path: str = ""
    read_only: bool = False


class _Container(Wire, frozen=True):
    name: str = ""
    image: str = ""
    restart_policy: str = ""
    resources: _Resources = _Resources()
    startup_probe: _Probe | None = None
    readiness_probe: _Probe | None = None
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    env: tuple[Named, ...] = ()  # Values are never read.
    volume_mounts: tuple[_Mount, ...] = ()


class _Image(Wire, frozen=True):
    reference: str = ""


class _Claim(Wire, frozen=True):
    claim_name: str = ""


class Volume(Wire, frozen=True):
    name: str = ""
    image: _Image | None = None
    persistent_volume_claim: _Claim | None = None
    ephemeral: Wire | None = None


class _ReadinessGate(Wire, frozen=True):
    condition_type: str = ""


class PodSpec(Wire, frozen=True):
    init_containers: tuple[_Container, ...] = ()
    containers: tuple[_Container, ...] = ()
    volumes: tuple[Volume, ...] = ()
    restart_policy: str = "Always"
    node_name: str = ""
    scheduling_gates: tuple[Named, ...] = ()
    readiness_gates: tuple[_ReadinessGate, ...] = ()
    active_deadline_seconds: int | None = None


class _TemplateMetadata(Wire, frozen=True):
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)


class PodTemplate(Wire, frozen=True):
    metadata: _TemplateMetadata = field(default_factory=_TemplateMetadata)
    spec: PodSpec = PodSpec()


def template(spec: PodSpec, annotations: dict[str, str], pool: Pool, *, hook: bool = False) -> Template:
    containers = [_container(c, pool, init=True, hook=hook) for c in spec.init_containers]
    containers += [_container(c, pool, init=False, hook=hook) for c in spec.containers]
    volumes = [
        ImageVolume(pooled(volume.name), pooled(volume.image.reference), _mounted_by(spec, volume.name))
        for volume in spec.volumes
        if volume.image
    ]
    default = annotations.get(DEFAULT_CONTAINER, "")
    return pool.share(Template(tuple(containers), tuple(volumes), default, pooled(spec.restart_policy)))


def _mounted_by(spec: PodSpec, volume: str) -> tuple[str, ...]:
    containers = spec.init_containers + spec.containers
    return tuple(c.name for c in containers if any(mount.name == volume for mount in c.volume_mounts))


def _container(read: _Container, pool: Pool, *, init: bool, hook: bool) -> Container:
    delay = read.readiness_probe.initial_delay_seconds if read.readiness_probe else 0
    if startup := read.startup_probe:
        # Both initial delays count from the container's start.
        delay = max(delay, startup.initial_delay_seconds + startup.period_seconds * startup.failure_threshold)
    return Container(
        name=pooled(read.name),
        image=pooled(read.image),
        init=init,
        sidecar=init and read.restart_policy == "Always",
        memory_limit=pooled(read.resources.limits.memory),
        readiness_delay=delay,
        command=_command(read.command + read.args, pool) if hook else "",
        env_names=pool.share(tuple(variable.name for variable in read.env)) if hook else (),
        mounts=pool.share(_mounts(read)) if hook else (),
    )


def _command(words: tuple[str, ...], pool: Pool) -> str:
    if len(words) == 1:
        return pool.text(words[0])
    # Each word is redacted before quoting could disguise a secret, and the line again for `--password secret`.
    return pool.text(shlex.join(pool.text(word) for word in words))


def _mounts(read: _Container) -> tuple[str, ...]:
    """Without the service account's token, whose volume has a random name in every pod."""
    return tuple(
        f"{mount.name}:{mount.mount_path}{':ro' if mount.read_only else ''}"
        for mount in read.volume_mounts
        if not mount.name.startswith("kube-api-access-")
    )

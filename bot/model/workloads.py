"""Records of what runs in a tenant's namespace."""

from bot.model.base import NO_LABELS, Condition, Kind, Labels, Record, Value

ROLLOUT_HASH = "rollouts-pod-template-hash"


class Run(Value, frozen=True):
    """One ended run of a container."""

    exit_code: int = 0
    reason: str = ""
    message: str = ""
    started: float | None = None
    finished: float | None = None


class Container(Value, frozen=True):
    """A container as its spec declares it."""

    name: str = ""
    image: str = ""
    init: bool = False
    sidecar: bool = False  # an init container with restartPolicy Always
    memory_limit: str = ""
    readiness_delay: int = 0  # seconds that its startup and readiness probes allow before it should be ready
    # Kept for hooks alone, which `compare` sets side by side.
    command: str = ""
    env_names: tuple[str, ...] = ()
    mounts: tuple[str, ...] = ()  # "volume:/path", then ":ro" when read-only


class ImageVolume(Value, frozen=True):
    name: str = ""
    image: str = ""
    mounted_by: tuple[str, ...] = ()  # container names


class Template(Value, frozen=True):
    """The part of a pod's spec that says what runs. Equal templates are one shared object."""

    containers: tuple[Container, ...] = ()  # init containers first
    image_volumes: tuple[ImageVolume, ...] = ()
    default_container: str = ""
    restart_policy: str = "Always"

    def container(self, name: str) -> Container:
        """A container that it does not declare has only its name."""
        return next((container for container in self.containers if container.name == name), Container(name))


class ContainerStatus(Value, frozen=True):
    name: str = ""
    ready: bool = False
    restarts: int = 0
    digest: str = ""  # "sha256:..." out of imageID
    waiting: str = ""  # the reason
    waiting_message: str = ""
    running_since: float | None = None
    ended: Run | None = None  # state.terminated
    previous: Run | None = None  # lastState.terminated


class Pod(Record, frozen=True):
    labels: Labels = NO_LABELS
    spec: Template = Template()
    hook: str = ""  # on a bare Pod: the value of Argo CD's hook annotation, else of Helm's
    node: str = ""
    phase: str = ""
    reason: str = ""
    message: str = ""
    ready: bool = False
    ready_changed: float | None = None
    scheduled: float | None = None
    unschedulable: str = ""  # the message, else the reason, of a false PodScheduled condition
    statuses: tuple[ContainerStatus, ...] = ()  # init containers too
    volume_digests: Labels = NO_LABELS  # by image volume, where the kubelet reports them
    finalizers: tuple[str, ...] = ()
    deadline_seconds: int | None = None
    tracked_by: str = ""  # on a hook, as for a Job
    claims: tuple[str, ...] = ()  # its PersistentVolumeClaims
    scheduling_gates: tuple[str, ...] = ()
    readiness_gates: tuple[Condition, ...] = ()  # those that are not met; the status is empty if nobody has set one
    disruption: Condition | None = None  # a true DisruptionTarget condition, which says who stops the pod

    @property
    def ended(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def running(self) -> list[str]:
        """The names of the containers that run now."""
        return [status.name for status in self.statuses if status.running_since is not None]


class Job(Record, frozen=True):
    template: Template = Template()
    hook: str = ""  # the value of Argo CD's hook annotation, else of Helm's
    delete_policy: str = ""  # likewise
    backoff_limit: int = 6
    deadline_seconds: int | None = None
    ttl_seconds: int | None = None
    suspended: bool = False
    started: float | None = None
    active: int = 0
    failed: int = 0
    succeeded: int = 0
    conditions: tuple[Condition, ...] = ()
    tracked_by: str = ""  # the app in Argo CD's tracking id, else in its instance label
    finalizers: tuple[str, ...] = ()


class ReplicaSet(Record, frozen=True):
    revision: int = 0  # Deployment's or Rollout's revision annotation
    pod_hash: str = ""  # label pod-template-hash or rollouts-pod-template-hash
    replicas: int = 0  # spec
    scale_down_deadline: float | None = None
    failure: str = ""  # the message of a true ReplicaFailure condition
    images: tuple[str, ...] = ()  # of its template's containers and image volumes


class Pause(Value, frozen=True):
    reason: str = ""
    started: float | None = None


class RolloutState(Value, frozen=True):
    """What only an Argo Rollout has."""

    phase: str = ""
    message: str = ""
    observed_generation: str = ""  # a string upstream, and a hash before v0.10
    workload_generation: str = ""  # annotation rollout.argoproj.io/workload-generation
    workload_observed_generation: str = ""
    workload_ref_kind: str = ""
    workload_ref_name: str = ""
    stable_hash: str = ""  # status.stableRS, else status.canary.stableRS
    aborted: bool = False
    controller_pause: bool = False
    pauses: tuple[Pause, ...] = ()
    step_index: int | None = None
    step_count: int = 0
    pause_duration: str = ""  # of the current canary step, or autoPromotionSeconds; empty waits for a person
    traffic_routing: bool = False
    canary_weight: int | None = None  # status.canary.weights.canary.weight
    active_service: str = ""
    preview_service: str = ""
    active_hash: str = ""  # status.blueGreen.activeSelector
    analysis_runs: tuple[str, ...] = ()  # names of the current ones
    experiment: str = ""  # status.canary.currentExperiment


class Workload(Record, frozen=True):
    """A Deployment, StatefulSet, DaemonSet or Rollout. A DaemonSet's counters use the Deployment's names."""

    kind: Kind = Kind.DEPLOYMENT
    labels: Labels = NO_LABELS
    annotations: Labels = NO_LABELS  # only stepwatch's own, without their prefix
    generation: int = 0
    observed_generation: int = 0
    replicas: int = 1  # spec.replicas, or desiredNumberScheduled
    template: Template = Template()
    template_labels: Labels = NO_LABELS
    strategy: str = ""  # RollingUpdate, Recreate, OnDelete, canary or blueGreen
    partition: int | None = None  # None without a StatefulSet's rollingUpdate block
    paused: bool = False
    min_ready_seconds: int = 0
    progress_deadline: int | None = None
    total: int = 0  # status.replicas, or currentNumberScheduled
    updated: int = 0
    ready: int = 0
    available: int = 0
    # What marks a pod as new: a Deployment's revision annotation, a StatefulSet's updateRevision, a Rollout's
    # currentPodHash, a DaemonSet's annotation deprecated.daemonset.template.generation.
    revision: str = ""
    current_revision: str = ""  # StatefulSet
    conditions: tuple[Condition, ...] = ()
    rollout: RolloutState | None = None
    pod_management: str = ""  # a StatefulSet's podManagementPolicy
    sync_options: str = ""  # Argo CD's annotation of that name
    finalizers: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return f"{self.kind}/{self.name}"


class Metric(Value, frozen=True):
    name: str = ""
    phase: str = ""
    message: str = ""  # its own, else its last measurement's
    value: str = ""  # of the last measurement that was not successful, else of the last
    condition: str = ""  # from the spec, such as "successCondition result[0] > 0.95"
    dry_run: bool = False
    count: str = ""  # this and the next two are from the spec, as written there
    interval: str = ""
    initial_delay: str = ""


class AnalysisRun(Record, frozen=True):
    pod_hash: str = ""  # label rollouts-pod-template-hash
    phase: str = ""
    message: str = ""
    metrics: tuple[Metric, ...] = ()


class Service(Record, frozen=True):
    selector: Labels = NO_LABELS
    sync_options: str = ""  # as for a workload
    finalizers: tuple[str, ...] = ()
    awaits_address: bool = False  # its type is LoadBalancer, and its status has no address


class EndpointSlice(Record, frozen=True):
    service: str = ""
    ready: tuple[str, ...] = ()  # names of the pods whose endpoint is ready
    unready: tuple[str, ...] = ()

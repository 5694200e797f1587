"""Records of Argo CD's objects: sets, apps and projects."""

from msgspec import field

from bot.model.base import HUB, NO_LABELS, Condition, Labels, ObjectRef, Record, Value


class Expression(Value, frozen=True):
    key: str = ""
    operator: str = ""
    values: frozenset[str] = frozenset()


class Step(Value, frozen=True):
    expressions: tuple[Expression, ...] = ()
    max_update: int | str | None = None


class Entry(Value, frozen=True):
    """An app's item in its set's `status.applicationStatus`."""

    status: str = ""
    message: str = ""
    changed: float | None = None
    revisions: tuple[str, ...] = ()

    @property
    def holds_slot(self) -> bool:
        """Whether the app counts against its step's maxUpdate."""
        return self.status in ("Pending", "Progressing")


class AppSet(Record, frozen=True):
    """An ApplicationSet."""

    labels: Labels = NO_LABELS
    annotations: Labels = NO_LABELS  # only stepwatch's own, without their prefix
    steps: tuple[Step, ...] = ()  # empty unless the strategy is RollingSync
    applications_sync: str = ""  # spec.syncPolicy.applicationsSync
    entries: dict[str, Entry] = field(default_factory=dict)
    conditions: tuple[Condition, ...] = ()


class Resource(Value, frozen=True):
    """An item of an app's `status.resources`."""

    kind: str = ""
    name: str = ""
    namespace: str = ""
    group: str = ""
    status: str = ""
    hook: bool = False
    requires_pruning: bool = False
    health: str = ""  # absent by default from Argo CD 3.0
    health_message: str = ""
    wave: int = 0

    @property
    def ref(self) -> ObjectRef:
        return ObjectRef(self.group, self.kind, self.namespace, self.name)


class Task(Value, frozen=True):
    """An item of an operation's `syncResult.resources`. Only hooks have a `hook_type`."""

    kind: str = ""
    name: str = ""
    namespace: str = ""
    group: str = ""
    status: str = ""
    message: str = ""
    hook_type: str = ""
    hook_phase: str = ""
    sync_phase: str = ""
    images: tuple[str, ...] = ()  # of the manifest that was applied, from Argo CD 3.1

    @property
    def failed(self) -> bool:
        """Whether it ran and failed. One that the API server refused has the status SyncFailed."""
        return self.hook_phase in ("Failed", "Error")

    @property
    def ref(self) -> ObjectRef:
        return ObjectRef(self.group, self.kind, self.namespace, self.name)


class Operation(Value, frozen=True):
    """The last sync, which Argo CD keeps until the next one."""

    phase: str = ""
    message: str = ""
    started: float | None = None
    finished: float | None = None
    retry_count: int = 0
    retry_limit: int = 0  # negative is endless
    revisions: tuple[str, ...] = ()  # of syncResult
    tasks: tuple[Task, ...] = ()
    username: str = ""
    automated: bool = False
    dry_run: bool = False
    partial: bool = False  # it was limited to some resources, and so ran no hooks


class Source(Value, frozen=True):
    repo_url: str = ""  # without credentials
    target_revision: str = ""
    chart: str = ""


class Hydration(Value, frozen=True):
    """The status of the source hydrator, which renders a dry commit into the hydrated commit that is synced."""

    phase: str = ""  # Hydrating, Hydrated or Failed
    started: float | None = None
    dry: str = ""  # the commit of the current operation, where Argo CD has resolved it
    last_dry: str = ""  # of the last operation that succeeded, like the next
    last_hydrated: str = ""


class App(Record, frozen=True):
    """An Application."""

    labels: Labels = NO_LABELS
    annotations: Labels = NO_LABELS  # only stepwatch's own, without their prefix
    project: str = ""
    sources: tuple[Source, ...] = ()
    destination: str = ""  # the server URL or the name, as the spec gives it
    destination_namespace: str = ""
    cluster: str | None = HUB  # the watched cluster that the destination matches; None without access
    controller_namespace: str = ""
    auto_sync: bool = False  # `automated` is present and not switched off
    self_heal: bool = False
    skip_reconcile: bool = False
    sync_requested: bool = False  # a top-level `operation` is present
    sync_status: str = ""
    revisions: tuple[str, ...] = ()  # wanted: status.sync.revisions, else [revision]
    health: str = ""
    health_message: str = ""
    health_changed: float | None = None
    reconciled: float | None = None
    conditions: tuple[Condition, ...] = ()
    resources: tuple[Resource, ...] = ()
    operation: Operation | None = None
    deployed_revisions: tuple[str, ...] = ()  # of the newest item of status.history
    deployed: float | None = None
    hydration_error: str = ""  # the message of a failed sourceHydrator.currentOperation
    images: tuple[str, ...] = ()  # status.summary.images: those of all pods that Argo CD traces to the app
    ignored_images: tuple[ObjectRef, ...] = ()  # ignoreDifferences that cover an image; an empty part matches any
    first_deployed: float | None = None  # when the last sync began, or the sync which it merely repeated
    repeated: bool = False  # the last successful sync repeated the one before it
    past_revisions: tuple[tuple[str, ...], ...] = ()  # those deployed before `deployed_revisions`, oldest first
    hydration: Hydration | None = None
    sync_options: str = ""  # spec.syncPolicy.syncOptions, joined by commas
    allow_empty: bool = False  # spec.syncPolicy.automated.allowEmpty

    @property
    def namespaces(self) -> frozenset[str]:
        """Every namespace of the destination cluster that this app deploys to."""
        tasks = self.operation.tasks if self.operation else ()
        named = {r.namespace for r in self.resources} | {t.namespace for t in tasks if t.hook_type}
        return frozenset(named | {self.destination_namespace}) - {""}

    @property
    def instance(self) -> str:
        """Its name in tracking ids, which has the namespace in front outside Argo CD's own."""
        elsewhere = self.controller_namespace and self.namespace != self.controller_namespace
        return f"{self.namespace}_{self.name}" if elsewhere else self.name

    @property
    def children(self) -> list[str]:
        """The keys of the Applications that this app deploys to Argo CD's own cluster."""
        nested = (r for r in self.resources if r.kind == "Application" and r.group == "argoproj.io")
        return [f"{r.namespace or self.destination_namespace}/{r.name}" for r in nested if self.cluster == HUB]

    @property
    def set_key(self) -> str | None:
        return f"{self.namespace}/{self.owner_name}" if self.owner_kind == "ApplicationSet" else None

    @property
    def rollout_key(self) -> str:
        """That of its set, or its own if it is a plain Application."""
        return f"ApplicationSet/{self.set_key}" if self.set_key else f"Application/{self.key}"


class SyncWindow(Value, frozen=True):
    kind: str = ""  # allow or deny
    schedule: str = ""
    duration: str = ""
    time_zone: str = ""
    applications: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    clusters: tuple[str, ...] = ()
    match_all: bool = False  # andOperator


class Project(Record, frozen=True):
    windows: tuple[SyncWindow, ...] = ()

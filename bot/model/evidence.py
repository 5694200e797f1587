"""What is fetched on demand and not watched: logs, events, version probes, and what Git wants."""

from collections.abc import Iterable

from bot.model.base import ObjectRef, Value
from bot.model.objects import ObjectRequest
from bot.model.workloads import Pod, Run, Template


class LogRef(Value, frozen=True):
    """One run of one container. It is also the request to fetch that run's log."""

    cluster: str
    namespace: str
    pod: str
    pod_uid: str
    container: str
    run: int = 0  # the container's restart count while this run was its current one
    owner: str = ""  # the name of the pod's Job or other owner; a bare pod's own name
    owner_uid: str = ""

    @property
    def key(self) -> str:
        return f"{self.pod_uid or self.pod}/{self.container}/{self.run}"


class Log(Value, frozen=True):
    """What diagnosis needs of a log. The whole text is in the store, or is fetched again."""

    ref: LogRef
    fetched: float
    excerpt: str = ""
    headline: str = ""
    error: str = ""  # why it could not be read
    exit_code: int | None = None  # None while the run had not ended
    reason: str = ""
    finished: float | None = None
    stopped: bool = False  # it ended while its pod was being deleted, so exit code 0 does not mean success
    app: str | None = None  # the key of the app whose hook this is; empty without proof, and None in a log of 0.1.0

    @property
    def at(self) -> float:
        """When the run ended, else when its log was fetched."""
        return self.finished or self.fetched

    @property
    def passed(self) -> bool:
        return self.exit_code == 0 and not self.stopped


class Event(Value, frozen=True):
    kind: str = ""
    name: str = ""
    uid: str = ""
    type: str = ""
    reason: str = ""
    message: str = ""
    count: int = 1
    first: float | None = None
    last: float | None = None

    @property
    def title(self) -> str:
        return f"{self.kind}/{self.name}"


class EventsRef(Value, frozen=True):
    """The events of one namespace."""

    cluster: str
    namespace: str


class NamespaceRequest(Value, frozen=True):
    """Asks to watch a namespace in which an app's resource without a namespace may have its pods."""

    cluster: str
    namespace: str
    owner: ObjectRef


class Probe(Value, frozen=True):
    """How to ask a pod for its version."""

    port: str
    path: str
    read: str = "body"  # body, json, header or pattern
    argument: str = ""  # the dotted field, the header's name or the pattern


class ProbeRef(Value, frozen=True):
    cluster: str
    namespace: str
    pod: str
    pod_uid: str
    probe: Probe


class ProbeResult(Value, frozen=True):
    fetched: float
    version: str = ""
    error: str = ""


class DesiredRef(Value, frozen=True):
    """What Git wants for an app at these revisions, which only Argo CD's API knows."""

    app_namespace: str
    app: str
    revisions: tuple[str, ...]


class TreeRef(Value, frozen=True):
    """Argo CD's resource tree of an app, which alone holds the health of each resource from Argo CD 3.0."""

    app_namespace: str
    app: str


class DesiredWorkload(Value, frozen=True):
    kind: str
    namespace: str
    name: str
    template: Template
    template_labels: dict[str, str]


class Desired(Value, frozen=True):
    revisions: tuple[str, ...]
    workloads: tuple[DesiredWorkload, ...] = ()
    subject: str = ""
    author: str = ""


class HookLogRef(Value, frozen=True):
    """A hook's log in a cluster without access, asked through Argo CD's API.

    It is kept under the cluster name `relay_cluster(app)`, with the hook's name as its owner.
    """

    app_namespace: str
    app: str
    group: str
    kind: str
    namespace: str
    name: str
    attempt: str  # changes with every attempt, so each is fetched once


def newest_first(events: Iterable[Event]) -> list[Event]:
    return sorted(events, key=lambda event: -(event.last or event.first or 0))


def relay_cluster(app_key: str) -> str:
    """The cluster name under which logs are kept when they come through Argo CD's API."""
    return f"argocd:{app_key}"


FetchRequest = LogRef | EventsRef | ProbeRef | DesiredRef | TreeRef | HookLogRef | ObjectRequest | NamespaceRequest


def runs(cluster: str, pod: Pod) -> list[tuple[LogRef, Run | None]]:
    """The runs whose logs the kubelet still has, each with its end; None while it runs."""
    owner, owner_uid = (pod.owner_name, pod.owner_uid) if pod.owner_name else (pod.name, pod.uid)
    found: list[tuple[LogRef, Run | None]] = []
    for status in pod.statuses:
        # A container that waits to restart has not counted that restart yet.
        started = status.ended is not None or status.running_since is not None
        known: list[tuple[int, Run | None]] = [(status.restarts - started, status.previous)] if status.previous else []
        if started:
            known.append((status.restarts, status.ended))
        for number, end in known:
            ref = LogRef(cluster, pod.namespace, pod.name, pod.uid, status.name, number, owner, owner_uid)
            found.append((ref, end))
    return found

"""Which version each pod of a workload runs, and whether it takes traffic."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from bot.diagnosis.kubernetes import images, rollout_status
from bot.diagnosis.kubernetes.owners import OwnerIndex
from bot.model.base import Kind, Labels
from bot.model.report import PodView, Role, Verdict, WorkloadView
from bot.model.workloads import ROLLOUT_HASH, ContainerStatus, Pod, Service, Template, Workload

_REVISION_HASH = "controller-revision-hash"


class WorkloadPods(NamedTuple):
    """A workload as it is live in the cluster, with its pods that have not ended. Variables of it are named `live`."""

    workload: Workload
    pods: list[Pod]
    view: WorkloadView
    exposed: bool  # behind a Service
    choice_found: bool
    services: frozenset[str] = frozenset()  # the names of those that select its pods
    part_of: str = ""  # the Canary or Knative Service whose workloads serve together
    outdated: bool = False  # another workload is meant to replace it
    standby: bool = False  # it is not meant to take traffic now
    to_prune: bool = False
    auxiliary: bool = False  # pods that an operator runs with an image of its own choice, such as a database's

    @property
    def title(self) -> str:
        return self.view.title

    @property
    def pods_with_views(self) -> Iterator[tuple[Pod, PodView]]:
        return zip(self.pods, self.view.pods, strict=True)

    @property
    def serving(self) -> list[PodView]:
        return [pod for pod in self.view.pods if pod.role is Role.SERVING]

    @property
    def down(self) -> bool:
        return self.workload.replicas > 0 and not self.serving and not self.standby

    def restated(
        self, part_of: str, *, outdated: bool = False, traffic: bool = True, standby: bool = False, wanted: str = ""
    ) -> "WorkloadPods":
        """The same pods as their operator sees them, which knows better than a Service what is new and what serves."""
        idle = Role.DRAINING if outdated else Role.PREVIEW
        pods = tuple(
            replace(
                pod,
                updated=pod.updated and not outdated,
                role=idle if pod.role is Role.SERVING and not traffic else pod.role,
            )
            for pod in self.view.pods
        )
        rolled_out = self.view.rolled_out and not (outdated and traffic)
        view = replace(
            self.view,
            pods=pods,
            wanted_version=wanted or self.view.wanted_version,
            rolled_out=rolled_out,
            settled=rolled_out and all(pod.updated for pod in pods),
        )
        return self._replace(view=view, part_of=part_of, outdated=outdated, standby=standby)


def workload_pods(
    owners: OwnerIndex,
    workload: Workload,
    choice: str,
    *,
    cut_off: bool = False,
    members: list[tuple[Pod, bool]] | None = None,
) -> WorkloadPods:
    """`cut_off` says that the Service that was meant for it selects nothing, so that its ready pods do not serve."""
    template, labels = _declared(owners, workload)
    members = sorted(members or _members(owners, workload), key=lambda member: member[0].name)
    pods = [pod for pod, _ in members]
    services = [s for s in owners.services(labels, *(pod.labels for pod in pods)) if _fronts(s, labels, pods)]
    wanted = images.version_of(template, labels, template, workload.name, choice)
    found = wanted is not None or not choice
    wanted = wanted or images.version_of(template, labels, template, workload.name, "")
    views = []
    for pod, updated in members:
        version = images.version_of(pod.spec, pod.labels, template, workload.name, choice)
        found = found or version is not None
        version = version or images.version_of(pod.spec, pod.labels, template, workload.name, "")
        role = _role(owners, workload, pod, services, updated)
        answer = owners.objects.answers.get(pod.name)
        views.append(
            PodView(
                pod.name,
                Role.PREVIEW if cut_off and role is Role.SERVING else role,
                version.name if version else "unknown",
                _digest(pod, version) if version else "",
                updated,
                pod.ready_changed,
                answer.version if answer else None,
                role is Role.STARTING and any(map(_crashing, pod.statuses)),
            )
        )
    serving = [view for view in views if view.role is Role.SERVING]
    rolled_out = (
        not rollout_status.awaited(workload)
        and all(view.updated for view in serving)
        and (bool(serving) or workload.replicas == 0)
    )
    view = WorkloadView(
        workload.kind,
        workload.name,
        workload.namespace,
        workload.replicas,
        wanted.name if wanted else "",
        tuple(views),
        rolled_out,
        rolled_out and all(view.updated for view in views),
        tuple(replica_set.name for replica_set in owners.replica_sets(workload) if replica_set.replicas),
        tuple(images.references(template)),
    )
    return WorkloadPods(workload, pods, view, bool(services) or cut_off, found, frozenset(s.name for s in services))


def _declared(owners: OwnerIndex, workload: Workload) -> tuple[Template, Labels]:
    """The pod template, which a Rollout may borrow from another workload."""
    state = workload.rollout
    lender = owners.objects.workloads.get(f"{state.workload_ref_kind}/{state.workload_ref_name}") if state else None
    source = lender or workload
    return source.template, source.template_labels


def selects(service: Service, labels: Labels) -> bool:
    return bool(service.selector) and all(labels.get(key) == value for key, value in service.selector.items())


def main_first(workloads: Sequence[WorkloadPods], chosen: str) -> list[WorkloadPods]:
    """The annotated workload, else the largest behind a Service, else the first by name."""
    return sorted(
        workloads,
        key=lambda s: (
            not is_named(s, chosen),
            not s.exposed,
            s.standby or s.to_prune or s.auxiliary,
            -s.workload.replicas if s.exposed else s.workload.replicas == 0,
            s.workload.name,
            s.workload.kind is not Kind.ROLLOUT,
        ),
    )


def is_named(live: WorkloadPods, name: str) -> bool:
    return bool(name) and name.lower() in (live.workload.name, live.title.lower(), live.part_of.partition("/")[2])


def together(workloads: Sequence[WorkloadPods]) -> list[WorkloadPods]:
    """The main workload, which is the first, and those that share its traffic."""
    return [live for at, live in enumerate(workloads) if not at or _shares_traffic(workloads[0], live)]


def _shares_traffic(main: WorkloadPods, other: WorkloadPods) -> bool:
    if main.workload.namespace != other.workload.namespace:
        return False
    if main.part_of or other.part_of:
        return main.part_of == other.part_of
    # A Service for metrics may select unlike programs, whose versions say nothing about each other.
    return not main.services.isdisjoint(other.services) and (other.to_prune or _program(main) == _program(other))


def _program(live: WorkloadPods) -> str:
    spec = live.pods[0].spec if live.pods else live.workload.template
    main = images.main_container(spec, None, live.workload.name, live.workload.template_labels)
    return images.repository(main.image) if main else ""


def is_superseded(workloads: Sequence[WorkloadPods]) -> bool:
    """Whether the main workload's owner has since made another for the same program, which does not serve yet."""
    main, *others = workloads
    return any(
        other.workload.owners[:1] == main.workload.owners[:1] != ()
        and (other.workload.created or 0) > (main.workload.created or 0)
        and (not other.view.rolled_out and other.view.wanted_version != main.view.wanted_version)
        and _program(other) == _program(main)
        for other in others
    )


def counts(serving: Sequence[PodView]) -> tuple[tuple[str, int], ...]:
    return tuple(sorted(Counter(pod.version for pod in serving).items(), key=lambda pair: (-pair[1], pair[0])))


def verdict(main: Sequence[WorkloadPods], sync_status: str) -> Verdict:
    """`main` are the workloads that serve together."""
    serving = [pod for live in main for pod in live.serving]
    if not serving and any(live.down for live in main):
        return Verdict.DOWN
    if len({pod.version for pod in serving}) > 1 or len({pod.digest for pod in serving} - {""}) > 1:
        return Verdict.MIXED
    outdated = any(live.outdated and not live.standby for live in main)
    if sync_status == "OutOfSync" or outdated or not all(pod.updated for pod in serving):
        return Verdict.BEHIND
    # Where Argo CD cannot compare, nobody knows whether Git wants something else.
    return Verdict.CURRENT if sync_status == "Synced" else Verdict.UNKNOWN


def _members(owners: OwnerIndex, workload: Workload) -> list[tuple[Pod, bool]]:
    """Its pods that have not ended, each with whether it is of the newest revision."""
    if workload.kind is Kind.DAEMON_SET:
        members = _daemons(workload, owners.pods(workload.kind, workload))
    elif workload.kind is Kind.STATEFUL_SET:
        newest, pods = workload.revision, owners.pods(workload.kind, workload)
        members = [(pod, not newest or pod.labels.get(_REVISION_HASH, newest) == newest) for pod in pods]
    else:
        replica_sets = owners.replica_sets(workload)
        highest = max((replica_set.revision for replica_set in replica_sets), default=0)
        # A paused Deployment makes no ReplicaSet for a new template, so even its newest is old.
        frozen = workload.paused and workload.kind is Kind.DEPLOYMENT and workload.updated == 0
        members = []
        for replica_set in replica_sets:
            if workload.rollout and workload.revision:
                updated = replica_set.pod_hash == workload.revision
            else:
                newer = (
                    workload.revision.isdecimal() and len(workload.revision) < 19 and int(workload.revision) > highest
                )
                updated = replica_set.revision == highest and not frozen and not newer
            members += [(pod, updated) for pod in owners.pods(Kind.REPLICA_SET, replica_set)]
    return [(pod, updated) for pod, updated in members if not pod.ended]


def _daemons(workload: Workload, pods: list[Pod]) -> list[tuple[Pod, bool]]:
    """A revert raises the template's generation, but keeps the pods with the hash of the earlier revision."""
    newest, sizes = workload.revision, Counter(pod.labels.get(_REVISION_HASH) for pod in pods if pod.deleted is None)
    new = {pod.name for pod in pods if not newest or pod.labels.get("pod-template-generation", newest) == newest}
    hashes = {pod.labels.get(_REVISION_HASH) for pod in pods if pod.name in new}
    if not new and rollout_status.observed(workload):
        wanted = set(images.references(workload.template))
        alike = [
            pod for pod in pods if workload.updated >= workload.total or wanted <= set(images.references(pod.spec))
        ]
        hashes = {one for pod in alike if sizes[one := pod.labels.get(_REVISION_HASH)] == workload.updated}
    return [(pod, pod.name in new or pod.labels.get(_REVISION_HASH, "") in hashes) for pod in pods]


def _fronts(service: Service, labels: Labels, pods: Sequence[Pod]) -> bool:
    if ROLLOUT_HASH in service.selector:
        labels = {**labels, ROLLOUT_HASH: service.selector[ROLLOUT_HASH]}
    return selects(service, labels) or any(selects(service, pod.labels) for pod in pods)


def _crashing(status: ContainerStatus) -> bool:
    last = status.ended or status.previous
    return status.waiting == "CrashLoopBackOff" or bool(last and last.exit_code and not status.ready)


def _role(owners: OwnerIndex, workload: Workload, pod: Pod, services: Sequence[Service], updated: bool) -> Role:
    if pod.deleted is not None:
        return Role.DRAINING
    if not pod.ready:
        return Role.STARTING
    aside = Role.PREVIEW if updated else Role.DRAINING
    if state := workload.rollout:
        pod_hash = pod.labels.get(ROLLOUT_HASH, "")
        if state.active_hash:
            return Role.SERVING if pod_hash == state.active_hash else aside
        if state.traffic_routing and state.stable_hash and pod_hash != state.stable_hash:
            return aside if not updated or state.canary_weight == 0 else Role.SERVING
        if state.traffic_routing and not updated and state.canary_weight == 100:
            return Role.DRAINING
    selecting = [service for service in services if selects(service, pod.labels)]
    if not selecting:
        return aside if services else Role.SERVING
    for service in selecting:
        slices = owners.slices(service.name)
        # Without slices (not saved, or not readable) the selector has to do.
        if not slices or any(pod.name in endpoints.ready for endpoints in slices):
            return Role.SERVING
    return Role.STARTING


def _digest(pod: Pod, version: images.Version) -> str:
    # A pinned digest wins: runtimes differ in whether they report the index's digest or the platform's.
    if version.pinned:
        return version.pinned
    if version.volume:
        return pod.volume_digests.get(version.volume, "")
    return next((status.digest for status in pod.statuses if status.name == version.container), "")

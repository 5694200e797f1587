"""Who owns what in a namespace. Pods are reached by owner, never by name or image, so tenants may share one."""

from collections.abc import Iterable
from typing import TypeVar

from bot.model.base import Kind, Labels, Record
from bot.model.workloads import EndpointSlice, Job, Pod, ReplicaSet, Service, Workload
from bot.model.world import NamespaceObjects, World

ROLLOUT_HASH = "rollouts-pod-template-hash"

R = TypeVar("R", bound=Record)
_Owner = tuple[str, str]


class OwnerIndex:
    """An index of one namespace, valid until the world next changes."""

    __slots__ = ("_pods", "_replica_sets", "_services", "_slices", "_workloads", "space")

    def __init__(self, space: NamespaceObjects) -> None:
        self.space = space
        self._pods = _by_owner(space.pods.values())
        self._replica_sets = _by_owner(space.replica_sets.values())
        self._workloads = _by_owner(space.workloads.values())
        self._slices: dict[str, list[EndpointSlice]] = {}
        for endpoints in space.slices.values():
            self._slices.setdefault(endpoints.service, []).append(endpoints)
        self._services: dict[tuple[str, ...], dict[tuple[str | None, ...], list[Service]]] = {}  # by keys, then values
        for service in space.services.values():
            keys = tuple([key for key in service.selector if key != ROLLOUT_HASH])
            self._services.setdefault(keys, {}).setdefault(tuple(map(service.selector.get, keys)), []).append(service)

    def replica_sets(self, workload: Workload) -> list[ReplicaSet]:
        return _owned(self._replica_sets, workload.kind, workload)

    def pods(self, kind: str, owner: Workload | ReplicaSet | Job) -> list[Pod]:
        return _owned(self._pods, kind, owner)

    def job_pods(self, job: Job) -> list[Pod]:
        """Oldest first."""
        return sorted(self.pods(Kind.JOB, job), key=lambda pod: (pod.created or 0, pod.name))

    def made_by(self, kind: str, name: str) -> list[Workload]:
        """The workloads that an operator made for this resource."""
        return self._workloads.get((kind, name), [])

    def services(self, *labels: Labels) -> list[Service]:
        """Those whose selector fits any of these, a Rollout's hash aside."""
        fitting = (known.get(tuple(map(one.get, keys)), ()) for keys, known in self._services.items() for one in labels)
        return list({service.name: service for services in fitting for service in services}.values())

    def slices(self, service: str) -> list[EndpointSlice]:
        return self._slices.get(service, [])


class OwnerIndexes:
    """Builds each index once, however many apps share its namespace."""

    def __init__(self, world: World) -> None:
        self.world = world
        self._built: dict[tuple[str, str], OwnerIndex] = {}

    def of(self, cluster: str, namespace: str) -> OwnerIndex:
        if (owners := self._built.get((cluster, namespace))) is None:
            if len(self._built) > 256:  # A pass over every tenant would otherwise hold an index of each.
                self._built.clear()
            owners = self._built[cluster, namespace] = OwnerIndex(self.world.space(cluster, namespace))
        return owners


def _by_owner(records: Iterable[R]) -> dict[_Owner, list[R]]:
    index: dict[_Owner, list[R]] = {}
    for record in records:
        if record.owner_name:
            index.setdefault((record.owner_kind, record.owner_name), []).append(record)
    return index


def _owned(index: dict[_Owner, list[R]], kind: str, owner: Record) -> list[R]:
    # Retries reuse a Job's name, so the UID decides where both sides have one.
    return [r for r in index.get((kind, owner.name), ()) if r.owner_uid == owner.uid or not (r.owner_uid and owner.uid)]

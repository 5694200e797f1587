"""The owner graph of a namespace. Pods are reached by owner reference, never by name, so tenants may share one."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from bot.diagnosis.kubernetes import images
from bot.diagnosis.kubernetes.labels import LabelIndex
from bot.model.base import WORKLOAD_KINDS, Kind, Labels, ObjectRef, Owner, Record
from bot.model.objects import ApiObject, Presence
from bot.model.workloads import ROLLOUT_HASH, EndpointSlice, Job, Pod, ReplicaSet, Service, Workload
from bot.model.world import Change, NamespaceObjects, Place, World

KNATIVE = "serving.knative.dev"
_DEEPEST = 20  # Kubernetes does not prevent a cycle of owners.

R = TypeVar("R", bound=Record)
_Name = tuple[str, str]  # a kind and a name


class Chain(NamedTuple):
    """A record with all that owns it, through any kind and at any depth."""

    record: Record
    owners: tuple[Owner, ...]  # the nearest first
    unread: tuple[Owner, ...]  # those whose own owners are not known, because they have not been read

    @property
    def images(self) -> list[str]:
        """Those that the record runs."""
        record = self.record
        if isinstance(record, Workload):
            return images.references(record.template) if record.replicas or record.total else []
        return images.references(record.spec) if isinstance(record, Pod) else []


class OwnerIndex:
    """The owner graph of one namespace. It is valid until the world next changes, unless it is told of that."""

    def __init__(self, world: World, cluster: str, namespace: str) -> None:
        self.objects = objects = world.objects(cluster, namespace)
        self._world, self._cluster, self._namespace = world, cluster, namespace
        self._pending_taken = False
        self._pods: dict[_Name, list[Pod]] = {}  # by owner, like the next
        self._replica_sets: dict[_Name, list[ReplicaSet]] = {}
        self._slices: dict[str, list[EndpointSlice]] = {}  # by Service
        self._services: dict[tuple[str, ...], dict[tuple[str | None, ...], list[Service]]] = {}  # by keys, then values
        for records in (objects.pods, objects.replica_sets, objects.slices, objects.services):
            for record in records.values():
                index, key = self._entry(record)
                index.setdefault(key, []).append(record)

    def apply(self, change: Change) -> None:
        """Follows a change that the world has made."""
        old, new = change
        before, after = self._entry(old), self._entry(new)
        if before[0] is after[0] and before[1] == after[1]:
            siblings = before[0][before[1]]
            siblings[_position(siblings, old)] = new
        else:
            if siblings := before[0].get(before[1], []):
                del siblings[_position(siblings, old)]
                if not siblings:
                    del before[0][before[1]]
            after[0].setdefault(after[1], []).append(new)
        if isinstance(old or new, Pod):
            self.__dict__.pop("batch_images", None)
        if "_labelled" in self.__dict__:
            self._labelled.replace(old, new)
        if self._moves_chains(change):
            self.forget_chains()

    def forget_chains(self) -> None:
        self._pending_taken = False
        for name in ("unread", "_chains", "_below"):
            self.__dict__.pop(name, None)

    def replica_sets(self, workload: Workload) -> list[ReplicaSet]:
        return _owned(self._replica_sets, workload.kind, workload)

    def pods(self, kind: str, owner: Workload | ReplicaSet | Job) -> list[Pod]:
        return _owned(self._pods, kind, owner)

    def job_pods(self, job: Job) -> list[Pod]:
        """Oldest first."""
        return sorted(self.pods(Kind.JOB, job), key=lambda pod: (pod.created or 0, pod.name))

    def services(self, *labels: Labels) -> list[Service]:
        """Those whose selector fits any of these, a Rollout's hash aside."""
        fitting = (known.get(tuple(map(one.get, keys)), ()) for keys, known in self._services.items() for one in labels)
        return list({service.name: service for services in fitting for service in services}.values())

    def selected(self, service: Service) -> list[Pod | Workload]:
        """The pods whose labels fit its selector, and the workloads whose templates do, a Rollout's hash aside."""
        return self._labelled.matching({key: value for key, value in service.selector.items() if key != ROLLOUT_HASH})

    def slices(self, service: str) -> list[EndpointSlice]:
        return self._slices.get(service, [])

    def chain(self, record: Record) -> Chain:
        return owner_chain(self._world, self._cluster, self._namespace, record)

    def below(self, ref: ObjectRef) -> list[Chain]:
        """The workloads, Services and bare pods that this object owns, at any depth."""
        return [chain for group, chain in self._below.get((ref.kind, ref.name), ()) if group in (ref.group, None)]

    def ref(self, owner: Owner) -> ObjectRef:
        return ObjectRef(owner.group or "", owner.kind, self._namespace, owner.name)

    def take_pending(self) -> list[ObjectRef]:
        """The owners that have yet to be fetched. Only the first caller gets them, since one request is enough."""
        if self._pending_taken:
            return []
        self._pending_taken = True
        refs = dict.fromkeys(
            self.ref(owner) for chain in self._chains for owner in chain.unread if owner.group is not None
        )
        return [ref for ref in refs if self._world.lookup(self._cluster, ref).presence is Presence.PENDING]

    @cached_property
    def unread(self) -> dict[tuple[str | None, str], dict[str | None, list[Chain]]]:
        """The workloads and bare pods with an owner that has not been read.

        They are indexed by that owner's group and kind, and then by each of their images. None stands for any image.
        """
        found: dict[tuple[str | None, str], dict[str | None, list[Chain]]] = {}
        for chain in self._chains:
            for owner in () if isinstance(chain.record, Service) else chain.unread:
                for image in (None, *chain.images):
                    found.setdefault((owner.group, owner.kind), {}).setdefault(image, []).append(chain)
        return found

    @cached_property
    def batch_images(self) -> set[str]:
        """The images of the pods that run to an end, or have ended."""
        pods = [pod for pod in self.objects.pods.values() if not runs_on(pod)]
        return {container.image for pod in pods for container in pod.spec.containers}

    @cached_property
    def _labelled(self) -> LabelIndex:
        return LabelIndex([*self.objects.pods.values(), *self.objects.workloads.values()])

    @cached_property
    def _chains(self) -> list[Chain]:
        records = (*self.objects.workloads.values(), *self.objects.services.values(), *self._bare_pods())
        return [self.chain(record) for record in records if record.owner_name]

    @cached_property
    def _below(self) -> dict[_Name, list[tuple[str | None, Chain]]]:
        index: dict[_Name, list[tuple[str | None, Chain]]] = {}
        for chain in self._chains:
            for owner in chain.owners:
                index.setdefault((owner.kind, owner.name), []).append((owner.group, chain))
        return index

    def _bare_pods(self) -> Iterator[Pod]:
        """The lasting pods that none of the four kinds of workload controls."""
        return (pod for pods in self._pods.values() if self._is_bare(pods[0]) for pod in pods if runs_on(pod))

    def _is_bare(self, pod: Pod) -> bool:
        owner = pod.owners[0]
        if owner.kind == Kind.REPLICA_SET and (replica_set := _watched(self.objects, owner)) and replica_set.owners:
            owner = replica_set.owners[0]
        if (owner.group, owner.kind) == ("argoproj.io", "Experiment"):
            return False  # Its pods are part of an analysis, and serve no release.
        return not _is_watched(owner) or (owner.kind == Kind.REPLICA_SET and bool(_watched(self.objects, owner)))

    def _moves_chains(self, change: Change) -> bool:
        for record in change:
            if isinstance(record, Pod):
                moves = bool(record.owner_name) and self._is_bare(record)
            elif isinstance(record, ReplicaSet):  # It decides whether its pods are bare.
                moves = not (record.owner_name and _is_watched(record.owners[0]))
            elif isinstance(record, Workload | Service):
                moves = bool(record.owner_name)
            else:
                moves = isinstance(record, ObjectRef | ApiObject)
            if moves:
                return True
        return False

    def _entry(self, record: object) -> tuple[dict[Any, list[Any]], object]:
        """The index that holds such a record, and its key there. For any other, the index is one that is not kept."""
        if isinstance(record, (Pod, ReplicaSet)) and record.owner_name:
            return self._pods if isinstance(record, Pod) else self._replica_sets, (record.owner_kind, record.owner_name)
        if isinstance(record, EndpointSlice):
            return self._slices, record.service
        if isinstance(record, Service):
            keys = tuple([key for key in record.selector if key != ROLLOUT_HASH])
            return self._services.setdefault(keys, {}), tuple(map(record.selector.get, keys))
        return {}, None


class OwnerIndexes:
    """Builds each index once for a pass of diagnosis, however many apps need it."""

    def __init__(self, world: World, kept: Callable[[Place], OwnerIndex | None] = lambda _: None) -> None:
        """`kept` gives the index of a namespace that is too large to be indexed anew for each pass."""
        self.world = world
        self._kept = kept
        self._built: dict[Place, OwnerIndex] = {}

    def of(self, cluster: str, namespace: str) -> OwnerIndex:
        if (owners := self._built.get((cluster, namespace)) or self._kept((cluster, namespace))) is None:
            if len(self._built) > 256:  # A pass over every tenant would otherwise hold an index of each.
                self._built.clear()
            owners = self._built[cluster, namespace] = OwnerIndex(self.world, cluster, namespace)
        return owners

    def namespaces_below(self, cluster: str, ref: ObjectRef) -> set[str]:
        """Where an object without a namespace has dependents. Only such an owner can be in another namespace."""
        found: set[str] = set()
        names = [(ref.kind, ref.name)]
        for name in names:
            for namespace, dependent in self._dependents.get((cluster, *name), ()):
                if namespace:
                    found.add(namespace)
                elif dependent not in names:
                    names.append(dependent)
        return found

    @cached_property
    def apps_by_set(self) -> dict[str | None, list[str]]:
        found: dict[str | None, list[str]] = {}
        for key, app in (self.world.apps | self.world.other_apps).items():
            found.setdefault(app.set_key, []).append(key)
        return found

    @cached_property
    def _dependents(self) -> dict[tuple[str, str, str], set[tuple[str, _Name]]]:
        found: dict[tuple[str, str, str], set[tuple[str, _Name]]] = {}
        for (cluster, namespace), objects in self.world.namespaces.items():
            records: list[tuple[str, Record]] = [(ref.kind, k.object) for ref, k in objects.lookups.items() if k.object]
            records += [("", pod) for pod in objects.pods.values() if pod.owner_kind != Kind.REPLICA_SET]
            records += [("", workload) for workload in objects.workloads.values() if workload.owner_name]
            for kind, record in records:
                for owner in record.owners:
                    found.setdefault((cluster, owner.kind, owner.name), set()).add((namespace, (kind, record.name)))
        return found


def owner_chain(world: World, cluster: str, namespace: str, record: Record) -> Chain:
    """This is the one place that follows owner references upwards."""
    owners, unread, service = list(record.owners), [], _knative_service(record)
    for owner in owners:
        found = _watched(world.objects(cluster, namespace), owner)
        if not _is_watched(owner):
            lookup = world.lookup(cluster, ObjectRef(owner.group or "", owner.kind, namespace, owner.name))
            found = lookup.object
            if found is None and lookup.presence is not Presence.ABSENT:
                unread.append(owner)
        if found and len(owners) < _DEEPEST:
            service = service or _knative_service(found)
            owners += [above for above in found.owners if all(above[:3] != known[:3] for known in owners)]
    if service and all(owner[:3] != service[:3] for owner in owners):
        return Chain(record, (*owners, service), ())
    return Chain(record, tuple(owners), tuple(unread))


def is_owner(ref: ObjectRef, uid: str, record: Record) -> bool:
    return any(
        (owner.kind, owner.name) == (ref.kind, ref.name)
        and owner.group in (None, ref.group)
        and (owner.uid == uid or not (owner.uid and uid))
        for owner in record.owners
    )


def is_custom(group: str | None) -> bool:
    """Whether an API group belongs to an operator, and not to Kubernetes itself."""
    return group is not None and "." in group and not group.endswith(".k8s.io")


def runs_on(pod: Pod) -> bool:
    """Whether the pod is meant to keep running, as one that serves is, and has not ended."""
    return pod.spec.restart_policy == "Always" and not pod.ended


def _watched(objects: NamespaceObjects, owner: Owner) -> Record | None:
    if not _is_watched(owner):
        return None
    if owner.kind in WORKLOAD_KINDS:
        return objects.workloads.get(f"{owner.kind}/{owner.name}")
    return (objects.jobs if owner.kind == Kind.JOB else objects.replica_sets).get(owner.name)


def _is_watched(owner: Owner) -> bool:
    """OpenKruise and Volcano have kinds with the names of Kubernetes' own."""
    known = owner.kind in WORKLOAD_KINDS or owner.kind in (Kind.REPLICA_SET, Kind.JOB)
    return known and (not is_custom(owner.group) or owner.group == "argoproj.io")


def _knative_service(record: Record) -> Owner | None:
    """Knative labels what a Revision owns with its Service, so the objects between them need not be read."""
    if not (isinstance(record, Workload) and (record.owner_group, record.owner_kind) == (KNATIVE, "Revision")):
        return None
    name = record.labels.get(f"{KNATIVE}/service")
    return Owner(KNATIVE, "Service", name, "") if name else None


def _position(records: list[Any], record: object) -> int:
    return next(position for position, known in enumerate(records) if known is record)


def _owned(index: dict[_Name, list[R]], kind: str, owner: Record) -> list[R]:
    # Retries reuse a Job's name, so the UID decides where both sides have one.
    return [r for r in index.get((kind, owner.name), ()) if r.owner_uid == owner.uid or not (r.owner_uid and owner.uid)]

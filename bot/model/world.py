"""Everything that is known about the watched clusters, indexed for diagnosis.

One thread owns a World. The World records what changed, so that only the affected apps are diagnosed again.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from bot.model.argocd import App, AppSet, Project
from bot.model.base import Kind, ObjectRef, Record
from bot.model.evidence import Desired, Event, EventsRef, Log, ProbeRef, ProbeResult
from bot.model.objects import Lookup, Presence, TreeNode
from bot.model.workloads import AnalysisRun, EndpointSlice, Job, Pod, ReplicaSet, Service, Workload

Place = tuple[str, str]
"""A cluster and a namespace."""


class Coverage(StrEnum):
    """How well a kind can be seen. Absence is evidence only where it is fresh, or the kind is not installed."""

    FRESH = "fresh"
    STALE = "stale"
    FORBIDDEN = "forbidden"
    NOT_INSTALLED = "not_installed"
    UNLISTED = "unlisted"


class NamespaceObjects:
    """One namespace of one cluster. Records are keyed by name, workloads by "Kind/name"."""

    __slots__ = ("analysis_runs", "answers", "events", "jobs", "logs", "lookups", "pods", "replica_sets", "services",
                 "slices", "workloads")  # fmt: skip

    def __init__(self) -> None:
        self.workloads: dict[str, Workload] = {}
        self.replica_sets: dict[str, ReplicaSet] = {}
        self.jobs: dict[str, Job] = {}
        self.pods: dict[str, Pod] = {}
        self.services: dict[str, Service] = {}
        self.slices: dict[str, EndpointSlice] = {}
        self.analysis_runs: dict[str, AnalysisRun] = {}
        self.lookups: dict[ObjectRef, Lookup] = {}  # fetched on demand
        self.logs: dict[str, Log] = {}  # by LogRef.key; they outlive their pods
        self.answers: dict[str, ProbeResult] = {}  # by pod name
        self.events: tuple[Event, ...] = ()


_COLLECTIONS = {
    Kind.REPLICA_SET: "replica_sets",
    Kind.JOB: "jobs",
    Kind.POD: "pods",
    Kind.SERVICE: "services",
    Kind.ENDPOINT_SLICE: "slices",
    Kind.ANALYSIS_RUN: "analysis_runs",
}
_HUB_COLLECTIONS = {Kind.APPLICATION_SET: "sets", Kind.APPLICATION: "apps", Kind.APP_PROJECT: "projects"}
_EMPTY = NamespaceObjects()
_PENDING = Lookup()
_NOT_SAVED = Lookup(Presence.UNREADABLE, problem="the snapshot does not hold it")


class Change(NamedTuple):
    """One thing in a namespace, as it was and as it is. With neither, anything there may have changed."""

    old: Record | Log | ObjectRef | None = None
    new: Record | Log | ObjectRef | None = None


@dataclass
class Changes:
    """What has changed since the last diagnosis."""

    sets: set[str] = field(default_factory=set)
    apps: set[str] = field(default_factory=set)
    places: set[Place] = field(default_factory=set)
    objects: set[tuple[str, ObjectRef]] = field(default_factory=set)  # by cluster; their places are listed too
    events: set[EventsRef] = field(default_factory=set)  # their places are listed too
    clusters: set[str] = field(default_factory=set)  # clusters whose coverage changed
    everything: bool = False
    within: dict[Place, list[Change]] = field(default_factory=dict)  # for the world's shared places, in order

    def __bool__(self) -> bool:
        return bool(self.sets or self.apps or self.places or self.clusters or self.everything)


class World:
    """The records of all clusters, and how well each kind is seen. Its source has already applied the selectors."""

    def __init__(self) -> None:
        self.sets: dict[str, AppSet] = {}  # by "namespace/name", as are the next four
        self.apps: dict[str, App] = {}
        self.other_apps: dict[str, App] = {}  # not watched, but a watched app may deploy them
        self.projects: dict[str, Project] = {}
        self.desired: dict[str, Desired] = {}
        self.trees: dict[str, tuple[TreeNode, ...]] = {}  # by app key, while a rule asks for them
        self.namespaces: dict[Place, NamespaceObjects] = {}
        self.coverages: dict[tuple[str, Kind, str], Coverage] = {}
        self.over_limit: dict[tuple[str, Kind, str], bool] = {}  # true if a kind is stale because it exceeds a limit
        self.unsaved: dict[str, list[str]] = {}  # by set's key: the apps that a snapshot leaves out
        self.taken_at: float | None = None  # set for a snapshot
        self.shared: set[Place] = set()  # where so many apps live that diagnosis asks for each change
        self.changes = Changes()
        self._app_namespaces: frozenset[str] = frozenset()

    def app(self, key: str) -> App | None:
        return self.apps.get(key) or self.other_apps.get(key)

    def apps_named(self, name: str) -> list[App]:
        """Watched or not, in any namespace."""
        return list(filter(None, (self.app(f"{namespace}/{name}") for namespace in self._app_namespaces)))

    def with_nested(self, apps: Iterable[App]) -> list[App]:
        """These apps, and the Applications that they deploy, at any depth."""
        found = list(apps)
        seen = {app.key for app in found}
        for app in found:
            for key in app.children:
                if key not in seen and (child := self.app(key)):
                    seen.add(key)
                    found.append(child)
        return found

    def objects(self, cluster: str, namespace: str) -> NamespaceObjects:
        """The objects of one namespace, which the caller must not change. An unknown namespace is empty."""
        return self.namespaces.get((cluster, namespace), _EMPTY)

    def records(self, cluster: str, kind: Kind, namespace: str) -> list[Record]:
        """The records of one kind in a tenant's namespace, or in all namespaces for Argo CD's own kinds."""
        if kind in _HUB_COLLECTIONS:
            return list(getattr(self, _HUB_COLLECTIONS[kind]).values())
        objects = self.objects(cluster, namespace)
        if kind in _COLLECTIONS:
            return list(getattr(objects, _COLLECTIONS[kind]).values())
        return [workload for workload in list(objects.workloads.values()) if workload.kind is kind]

    def lookup(self, cluster: str, ref: ObjectRef) -> Lookup:
        """What is known of an object that is fetched on demand."""
        # An owner reference does not say whether the owner has a namespace.
        known = self.objects(cluster, ref.namespace).lookups.get(ref)
        known = known or self.objects(cluster, "").lookups.get(ref._replace(namespace=""))
        return known or (_PENDING if self.taken_at is None else _NOT_SAVED)

    def coverage(self, cluster: str, kind: Kind, namespace: str = "") -> Coverage:
        known = self.coverages
        return known.get((cluster, kind, namespace)) or known.get((cluster, kind, ""), Coverage.UNLISTED)

    def cover(self, cluster: str, kind: Kind, coverage: Coverage | None, namespace: str = "") -> None:
        """Sets the coverage of a whole cluster, or of one namespace, which wins. None removes the entry."""
        key = (cluster, kind, namespace)
        if self.coverages.get(key) == coverage:
            return
        if coverage is None:
            del self.coverages[key]
            self.over_limit.pop(key, None)
        else:
            self.coverages[key] = coverage
        if kind in _HUB_COLLECTIONS:
            self.changes.everything = True
        elif namespace:
            self._note(cluster, namespace, Change())
        else:
            self.changes.clusters.add(cluster)

    def put(self, cluster: str, kind: Kind, record: Record) -> None:
        collection, key = self._collection(cluster, kind, record.namespace, record.name)
        if (old := collection.get(key)) != record:
            collection[key] = record
            self._mark_changed(cluster, kind, record.namespace, key, Change(old, record))

    def remove(self, cluster: str, kind: Kind, namespace: str, name: str) -> None:
        collection, key = self._collection(cluster, kind, namespace, name)
        if (old := collection.pop(key, None)) is not None:
            self._mark_changed(cluster, kind, namespace, key, Change(old))
        if kind is Kind.POD:
            self.objects(cluster, namespace).answers.pop(name, None)
        elif kind is Kind.APPLICATION:
            self.desired.pop(key, None)
            self.trees.pop(key, None)

    def put_other_app(self, key: str, app: App | None) -> None:
        """None removes the app."""
        if self.other_apps.get(key) != app:
            self.changes.apps.add(key)
            if app is None:
                del self.other_apps[key]
            else:
                self.other_apps[key] = app
                self._app_namespaces |= {app.namespace}

    def remove_namespace(self, cluster: str, namespace: str) -> None:
        if self.namespaces.pop((cluster, namespace), None) is not None:
            self._note(cluster, namespace, Change())

    def remove_log(self, log: Log) -> None:
        self._changed_objects(log.ref.cluster, log.ref.namespace, Change(log)).logs.pop(log.ref.key, None)

    def put_log(self, log: Log) -> None:
        self._changed_objects(log.ref.cluster, log.ref.namespace, Change(new=log)).logs[log.ref.key] = log

    def put_lookup(self, cluster: str, ref: ObjectRef, lookup: Lookup | None) -> None:
        """None forgets the object."""
        if (old := self.objects(cluster, ref.namespace).lookups.get(ref)) != lookup:
            change = Change((old and old.object) or ref, (lookup and lookup.object) or ref)
            lookups = self._changed_objects(cluster, ref.namespace, change).lookups
            self.changes.objects.add((cluster, ref))
            if lookup is None:
                del lookups[ref]
            else:
                lookups[ref] = lookup

    def put_events(self, cluster: str, namespace: str, events: tuple[Event, ...]) -> None:
        if self.objects(cluster, namespace).events != events:
            self._objects_or_new(cluster, namespace).events = events
            self.changes.places.add((cluster, namespace))
            self.changes.events.add(EventsRef(cluster, namespace))

    def put_answer(self, ref: ProbeRef, answer: ProbeResult) -> None:
        pod = self.objects(ref.cluster, ref.namespace).pods.get(ref.pod)
        if pod and pod.uid == ref.pod_uid:  # A StatefulSet reuses names.
            self._changed_objects(ref.cluster, ref.namespace, Change(pod, pod)).answers[ref.pod] = answer

    def put_desired(self, app_key: str, desired: Desired) -> None:
        if app_key in self.apps:
            self.desired[app_key] = desired
            self.changes.apps.add(app_key)

    def put_tree(self, app_key: str, tree: tuple[TreeNode, ...] | None) -> None:
        """None forgets the tree."""
        if app_key in self.apps and self.trees.get(app_key) != tree:
            self.changes.apps.add(app_key)
            if tree is None:
                del self.trees[app_key]
            else:
                self.trees[app_key] = tree

    def take_changes(self) -> Changes:
        changes, self.changes = self.changes, Changes()
        return changes

    def _objects_or_new(self, cluster: str, namespace: str) -> NamespaceObjects:
        if (objects := self.namespaces.get((cluster, namespace))) is None:
            objects = self.namespaces[cluster, namespace] = NamespaceObjects()
        return objects

    def _changed_objects(self, cluster: str, namespace: str, change: Change) -> NamespaceObjects:
        self._note(cluster, namespace, change)
        return self._objects_or_new(cluster, namespace)

    def _note(self, cluster: str, namespace: str, change: Change) -> None:
        self.changes.places.add(place := (cluster, namespace))
        if place in self.shared:
            self.changes.within.setdefault(place, []).append(change)

    def _collection(self, cluster: str, kind: Kind, namespace: str, name: str) -> tuple[dict[str, Any], str]:
        if kind in _HUB_COLLECTIONS:
            return getattr(self, _HUB_COLLECTIONS[kind]), f"{namespace}/{name}"
        objects = self._objects_or_new(cluster, namespace)
        if kind in _COLLECTIONS:
            return getattr(objects, _COLLECTIONS[kind]), name
        return objects.workloads, f"{kind}/{name}"

    def _mark_changed(self, cluster: str, kind: Kind, namespace: str, key: str, change: Change) -> None:
        if kind is Kind.APPLICATION:
            self.changes.apps.add(key)
            self._app_namespaces |= {namespace}
        elif kind is Kind.APPLICATION_SET:
            self.changes.sets.add(key)
        elif kind is Kind.APP_PROJECT:
            self.changes.everything = True
        else:
            self._note(cluster, namespace, change)

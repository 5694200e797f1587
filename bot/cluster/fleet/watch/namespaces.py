"""Keeps the tenants' namespaces of one cluster in the world."""

import re
import time
from collections.abc import Callable, Set

from bot.cluster.client.api import Api
from bot.cluster.fleet.watch.watcher import EMPTY, Names, WatchContext, Watcher
from bot.cluster.kinds import TENANT_KINDS
from bot.model.base import Kind, Record
from bot.model.names import name_list
from bot.model.workloads import Pod
from bot.model.world import Coverage, World

OnPod = Callable[[str, Pod | None, Pod, bool], None]
"""The cluster, the pod before and now, and whether the change was seen as it happened."""

# An app's resources vanish from its status while its manifests do not render, and its saved logs should not.
_WATCHES_UNNEEDED = 5
_NAMESPACE = re.compile(r"[a-z0-9-]{1,63}")


class TenantNamespaces:
    """Starts and stops the watchers of one cluster as apps come and go, and is their sink."""

    def __init__(self, world: World, context: WatchContext, api: Api, allowed: Set[str], on_pod: OnPod) -> None:
        """`allowed` lists the namespaces with Roles. Without any, the cluster is read as a whole."""
        self.api = api
        self.watchers: list[Watcher] = []
        self.namespaces: set[str] = set()
        self._world, self._context, self._allowed, self._on_pod = world, context, allowed, on_pod
        self._cluster = api.cluster
        self._awaited: dict[Kind, frozenset[str]] = dict.fromkeys(TENANT_KINDS, EMPTY)  # added, and not yet listed
        self._unneeded_since: dict[str, float] = {}

    @property
    def unlisted(self) -> int:
        return sum(watcher.coverage is Coverage.UNLISTED for watcher in self.watchers)

    @property
    def pending(self) -> int:
        """How many lists are under way, those of added namespaces included."""
        fresh = (watcher for watcher in self.watchers if watcher.coverage is Coverage.FRESH)
        return self.unlisted + sum(len(self._awaited[watcher.kind]) for watcher in fresh)

    @property
    def problems(self) -> list[str]:
        problems = [watcher.problem for watcher in self.watchers if watcher.problem]
        if self._allowed and (outside := sorted(self.namespaces - self._allowed)):
            names = name_list(outside, 3)
            problems.append(
                f"Apps deploy to {names} in cluster {self.api.name}, which STEPWATCH_NAMESPACES does not list. "
                "List them and grant a Role in each."
            )
        return problems

    def reads(self, namespace: str) -> bool:
        return namespace in self.namespaces and (not self._allowed or namespace in self._allowed)

    def add_namespaces(self, namespaces: Set[str]) -> None:
        # Any text can stand in an app's spec, and one list that is refused would stall the whole kind.
        if not (new := {name for name in namespaces - self.namespaces if _NAMESPACE.fullmatch(name)}):
            return
        self.namespaces |= new
        if self._allowed:
            for kind in TENANT_KINDS:
                self.watchers += [Watcher(self._context, self, self.api, kind, name) for name in new & self._allowed]
                for namespace in new - self._allowed:
                    self._world.cover(self._cluster, kind, Coverage.FORBIDDEN, namespace)
        elif not self.watchers:
            self.watchers = [
                Watcher(self._context, self, self.api, kind, keep=self.namespaces) for kind in TENANT_KINDS
            ]
        elif self._context.tenants_known.is_set:  # Until then the first list waits, and will take these along.
            for watcher in self.watchers:
                self._awaited[watcher.kind] |= new
                self._mark(watcher, new)
                watcher.add_namespaces(new)

    def release(self, needed: Set[str]) -> None:
        """Stops watching the namespaces that no app has needed for a while."""
        now, delay = time.monotonic(), _WATCHES_UNNEEDED * self._context.options.watch_seconds
        self._unneeded_since = {name: self._unneeded_since.get(name, now) for name in self.namespaces - needed}
        gone = {name for name, since in self._unneeded_since.items() if now - since >= delay}
        self.namespaces -= gone
        for watcher in self.watchers:
            if watcher.namespace in gone or not self.namespaces:
                watcher.close()
                self._world.cover(self._cluster, watcher.kind, None, watcher.namespace)
        self.watchers = [watcher for watcher in self.watchers if self.namespaces and watcher.namespace not in gone]
        self._awaited = {kind: awaited - gone or EMPTY for kind, awaited in self._awaited.items()}
        for namespace in gone:
            self._world.remove_namespace(self._cluster, namespace)
            for kind in TENANT_KINDS:
                self._world.cover(self._cluster, kind, None, namespace)

    def put(self, watcher: Watcher, records: list[Record]) -> None:
        for record in records:
            if record.namespace not in self.namespaces:
                continue
            before = self._world.objects(self._cluster, record.namespace).pods.get(record.name)
            self._world.put(self._cluster, watcher.kind, record)
            if isinstance(record, Pod) and record != before:
                live = self._world.coverage(self._cluster, watcher.kind, record.namespace) is Coverage.FRESH
                self._on_pod(self._cluster, before, record, live)

    def remove(self, watcher: Watcher, namespace: str, name: str) -> None:
        if namespace in self.namespaces:
            self._world.remove(self._cluster, watcher.kind, namespace, name)

    def listed(self, watcher: Watcher, namespaces: Set[str] | None, names: Names) -> None:
        if namespaces is None:
            namespaces = {watcher.namespace} if watcher.namespace else self.namespaces
            # An absent kind is reported again after each look, and its records went the first time.
            if watcher.coverage is Coverage.NOT_INSTALLED and not names:
                namespaces = self._awaited[watcher.kind] & namespaces
        for namespace in namespaces:
            present = names.get(namespace, ())
            for record in self._world.records(self._cluster, watcher.kind, namespace):
                if record.name not in present:
                    self._world.remove(self._cluster, watcher.kind, namespace, record.name)
            if namespace in self._awaited[watcher.kind]:
                self._world.cover(self._cluster, watcher.kind, None, namespace)
        self._awaited[watcher.kind] = self._awaited[watcher.kind].difference(namespaces) or EMPTY

    def covered(self, watcher: Watcher, coverage: Coverage, problem: str, over_limit: bool) -> None:
        watcher.coverage, watcher.problem = coverage, problem
        self._world.over_limit[self._cluster, watcher.kind, watcher.namespace] = over_limit
        self._world.cover(self._cluster, watcher.kind, coverage, watcher.namespace)
        self._mark(watcher, self._awaited[watcher.kind])

    def _mark(self, watcher: Watcher, awaited: Set[str]) -> None:
        """A fresh watcher says nothing about a namespace that it has yet to list."""
        coverage = Coverage.UNLISTED if watcher.coverage is Coverage.FRESH else None
        for namespace in awaited:
            self._world.cover(self._cluster, watcher.kind, coverage, namespace)

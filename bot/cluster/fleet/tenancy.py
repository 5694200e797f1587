"""Keeps the tenants' namespaces of one cluster in the world."""

import re
import time
from collections.abc import Callable, Set

from bot.cluster.access.api import Api
from bot.cluster.fleet.feed import Feed, Names, Wiring
from bot.cluster.kinds import TENANT_KINDS
from bot.model.base import Kind, Record
from bot.model.workloads import Pod
from bot.model.world import Coverage, World

OnPod = Callable[[str, Pod | None, Pod, bool], None]
"""The cluster, the pod before and now, and whether the change was seen as it happened."""

# An app's resources vanish from its status while its manifests do not render, and its saved logs should not.
_WATCHES_UNNEEDED = 5
_NAMESPACE = re.compile(r"[a-z0-9-]{1,63}")


class Tenancy:
    def __init__(self, world: World, wiring: Wiring, api: Api, allowed: Set[str], on_pod: OnPod) -> None:
        """`allowed` lists the namespaces with Roles. Without any, the cluster is read as a whole."""
        self.api = api
        self.feeds: list[Feed] = []
        self.namespaces: set[str] = set()
        self._world, self._wiring, self._allowed, self._on_pod = world, wiring, allowed, on_pod
        self._cluster = api.cluster
        self._awaited: dict[Kind, set[str]] = {kind: set() for kind in TENANT_KINDS}  # adopted, and not yet listed
        self._unneeded_since: dict[str, float] = {}

    @property
    def unlisted(self) -> int:
        return sum(feed.coverage is Coverage.UNLISTED for feed in self.feeds)

    @property
    def problems(self) -> list[str]:
        problems = [feed.problem for feed in self.feeds if feed.problem]
        if self._allowed and (outside := sorted(self.namespaces - self._allowed)):
            names = ", ".join(outside[:3]) + (f" and {len(outside) - 3} more" if len(outside) > 3 else "")
            problems.append(
                f"Apps deploy to {names} in cluster {self.api.name}, which STEPWATCH_NAMESPACES does not list. "
                "List them and grant a Role in each."
            )
        return problems

    def reads(self, namespace: str) -> bool:
        return namespace in self.namespaces and (not self._allowed or namespace in self._allowed)

    def adopt(self, namespaces: Set[str]) -> None:
        # Any text can stand in an app's spec, and one list that is refused would stall the whole kind.
        if not (new := {name for name in namespaces - self.namespaces if _NAMESPACE.fullmatch(name)}):
            return
        self.namespaces |= new
        if self._allowed:
            for kind in TENANT_KINDS:
                self.feeds += [Feed(self._wiring, self, self.api, kind, name) for name in new & self._allowed]
                for namespace in new - self._allowed:
                    self._world.cover(self._cluster, kind, Coverage.FORBIDDEN, namespace)
        elif not self.feeds:
            self.feeds = [Feed(self._wiring, self, self.api, kind, keep=self.namespaces) for kind in TENANT_KINDS]
        elif self._wiring.tenants_known.is_set():  # Until then the first list waits, and will take these along.
            for feed in self.feeds:
                self._awaited[feed.kind] |= new
                self._mark(feed, new)
                feed.adopt(new)

    def release(self, needed: Set[str]) -> None:
        """Lets go of the namespaces that no app has needed for a while."""
        now, patience = time.monotonic(), _WATCHES_UNNEEDED * self._wiring.options.watch_seconds
        self._unneeded_since = {name: self._unneeded_since.get(name, now) for name in self.namespaces - needed}
        gone = {name for name, since in self._unneeded_since.items() if now - since >= patience}
        self.namespaces -= gone
        for feed in self.feeds:
            if feed.namespace in gone or not self.namespaces:
                feed.close()
                self._world.cover(self._cluster, feed.kind, None, feed.namespace)
        self.feeds = [feed for feed in self.feeds if self.namespaces and feed.namespace not in gone]
        for namespace in gone:
            self._world.remove_space(self._cluster, namespace)
            for kind in TENANT_KINDS:
                self._awaited[kind].discard(namespace)
                self._world.cover(self._cluster, kind, None, namespace)

    def put(self, feed: Feed, records: list[Record]) -> None:
        for record in records:
            if record.namespace not in self.namespaces:
                continue
            before = self._world.space(self._cluster, record.namespace).pods.get(record.name)
            self._world.put(self._cluster, feed.kind, record)
            if isinstance(record, Pod) and record != before:
                live = self._world.coverage(self._cluster, feed.kind, record.namespace) is Coverage.FRESH
                self._on_pod(self._cluster, before, record, live)

    def remove(self, feed: Feed, namespace: str, name: str) -> None:
        if namespace in self.namespaces:
            self._world.remove(self._cluster, feed.kind, namespace, name)

    def listed(self, feed: Feed, namespaces: Set[str] | None, names: Names) -> None:
        if namespaces is None:
            namespaces = {feed.namespace} if feed.namespace else self.namespaces
        for namespace in namespaces:
            present = names.get(namespace, ())
            for record in self._world.records(self._cluster, feed.kind, namespace):
                if record.name not in present:
                    self._world.remove(self._cluster, feed.kind, namespace, record.name)
            if namespace in self._awaited[feed.kind]:
                self._awaited[feed.kind].remove(namespace)
                self._world.cover(self._cluster, feed.kind, None, namespace)

    def covered(self, feed: Feed, coverage: Coverage, problem: str, outgrown: bool) -> None:
        feed.coverage, feed.problem = coverage, problem
        self._world.outgrown[self._cluster, feed.kind, feed.namespace] = outgrown
        self._world.cover(self._cluster, feed.kind, coverage, feed.namespace)
        self._mark(feed, self._awaited[feed.kind])

    def _mark(self, feed: Feed, awaited: Set[str]) -> None:
        """A fresh feed says nothing about a namespace that it has yet to list."""
        coverage = Coverage.UNLISTED if feed.coverage is Coverage.FRESH else None
        for namespace in awaited:
            self._world.cover(self._cluster, feed.kind, coverage, namespace)

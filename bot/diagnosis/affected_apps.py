"""Finds the apps that a change affects: in a shared namespace, and outside an app's own namespaces.

The world notes only that a namespace changed. That is enough where each tenant has its own.
"""

from collections.abc import Hashable, Iterable, Mapping, Set
from typing import Any

from bot.diagnosis.kubernetes.owners import owner_chain
from bot.model.argocd import App
from bot.model.base import Kind, Record
from bot.model.world import Place, World

MANY_APPS = 8
"""With fewer apps than this, diagnosing all of them is cheaper than finding the affected ones."""

_OWNED = ("workloads", "replica_sets", "jobs", "pods")
_COLLECTIONS = (*_OWNED, "slices", "logs", "answers", "lookups", "services", "analysis_runs")


class AffectedApps:
    """Compares one namespace with its copy from the last call."""

    def __init__(self) -> None:
        self._copies: dict[str, dict[Any, Any]] = {collection: {} for collection in _COLLECTIONS}
        self._common: object = None

    def changed(self, world: World, place: Place) -> set[str] | None:
        """The names of what changed since the last call, and of all that owns it. None if any app may be concerned."""
        objects, (cluster, namespace) = world.objects(*place), place
        before, self._copies = (
            self._copies,
            {collection: getattr(objects, collection).copy() for collection in _COLLECTIONS},
        )
        common, self._common = self._common, (objects.events, [world.coverage(cluster, k, namespace) for k in Kind])
        if (
            common != self._common
            or before["services"] != objects.services
            or before["analysis_runs"] != objects.analysis_runs
            or before["slices"].keys() != objects.slices.keys()
        ):
            return None
        records = [
            record for collection in _OWNED for record in _differing(before[collection], self._copies[collection])
        ]
        logs = [log.ref for log in _differing(before["logs"], objects.logs)]
        pods = {ref.pod for ref in logs} | {name for name, _ in before["answers"].items() ^ objects.answers.items()}
        pods.update(name for one in _differing(before["slices"], objects.slices) for name in (*one.ready, *one.unready))
        records += [objects.pods[name] for name in pods if name in objects.pods]
        names = {ref.owner for ref in logs}
        names.update(ref.name for ref in before["lookups"].keys() ^ objects.lookups.keys())
        names.update(ref.name for ref, known in objects.lookups.items() if before["lookups"].get(ref) is not known)
        records += [known.object for known in _differing(before["lookups"], objects.lookups) if known.object]

        def with_owners(changed: list[Record]) -> set[str]:
            chains = [owner_chain(world, cluster, namespace, record) for record in changed]
            return {record.name for record in changed} | {owner.name for chain in chains for owner in chain.owners}

        names |= with_owners(records)
        names |= with_owners(
            [w for w in objects.workloads.values() if w.rollout and w.rollout.workload_ref_name in names]
        )
        # Flagger names a primary after its target, whose app need not hold the Canary.
        return names.union([name.removesuffix("-primary") for name in names]) - {""}


class Readers:
    """Which apps depend on something outside their own namespaces, such as a nested app or a cluster-wide object."""

    def __init__(self) -> None:
        self._read: dict[str, Set[Hashable]] = {}  # by app key
        self._readers: dict[Hashable, list[str]] = {}

    def __bool__(self) -> bool:
        return bool(self._read)

    def set(self, app_key: str, read: Set[Hashable]) -> None:
        before = self._read.pop(app_key, frozenset())
        if read:
            self._read[app_key] = frozenset(read)
        for key in before - read:
            self._readers[key].remove(app_key)
            if not self._readers[key]:
                del self._readers[key]
        for key in read - before:
            self._readers.setdefault(key, []).append(app_key)

    def of(self, changed: Iterable[Hashable]) -> list[str]:
        return [app_key for key in changed for app_key in self._readers.get(key, ())]


def concerns(app: App, names: set[str]) -> bool:
    tasks = app.operation.tasks if app.operation else ()
    return not names.isdisjoint([item.name for items in (app.resources, tasks) for item in items])


def _differing(old: Mapping[Any, Any], new: Mapping[Any, Any]) -> list[Any]:
    """Returns the old and the new version of each changed record, since an owner can change too."""
    if old == new:
        return []
    return [
        value for one, other in ((old, new), (new, old)) for key, value in one.items() if other.get(key) is not value
    ]

"""Finds the apps that a change in a shared namespace affects.

The world notes only that a namespace changed. That is enough where each tenant has its own.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from bot.model.argocd import App
from bot.model.base import Kind, Record
from bot.model.world import NamespaceObjects, Place, World

MANY_APPS = 8
"""With fewer apps than this, diagnosing all of them is cheaper than finding the affected ones."""

_OWNED = ("workloads", "replica_sets", "jobs", "pods")
_COLLECTIONS = (*_OWNED, "slices", "logs", "answers", "services", "analysis_runs")


class AffectedApps:
    """Compares one namespace with its copy from the last call."""

    def __init__(self) -> None:
        self._copies: dict[str, dict[str, Any]] = {collection: {} for collection in _COLLECTIONS}
        self._common: object = None

    def changed(self, world: World, place: Place) -> set[str] | None:
        """The names of what changed since the last call, and of all that owns it. None if any app may be concerned."""
        space, (cluster, namespace) = world.space(*place), place
        before, self._copies = (
            self._copies,
            {collection: getattr(space, collection).copy() for collection in _COLLECTIONS},
        )
        common, self._common = self._common, (space.events, [world.coverage(cluster, k, namespace) for k in Kind])
        if (
            common != self._common
            or before["services"] != space.services
            or before["analysis_runs"] != space.analysis_runs
            or before["slices"].keys() != space.slices.keys()
        ):
            return None
        records = [
            record for collection in _OWNED for record in _differing(before[collection], self._copies[collection])
        ]
        logs = [log.ref for log in _differing(before["logs"], space.logs)]
        pods = {ref.pod for ref in logs} | {name for name, _ in before["answers"].items() ^ space.answers.items()}
        pods.update(name for one in _differing(before["slices"], space.slices) for name in (*one.ready, *one.unready))
        records += [space.pods[name] for name in pods if name in space.pods]
        names = {ref.owner for ref in logs}
        for record in records:
            names.update(_owner_names(space, record))
        borrowers = [w for w in space.workloads.values() if w.rollout and w.rollout.workload_ref_name in names]
        return names.union(*(_owner_names(space, borrower) for borrower in borrowers)) - {""}


def concerns(app: App, names: set[str]) -> bool:
    tasks = app.operation.tasks if app.operation else ()
    return not names.isdisjoint([item.name for items in (app.resources, tasks) for item in items])


def _differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[Any]:
    """Returns the old and the new version of each changed record, since an owner can change too."""
    if old == new:
        return []
    return [
        value for one, other in ((old, new), (new, old)) for key, value in one.items() if other.get(key) is not value
    ]


def _owner_names(space: NamespaceObjects, record: Record | None) -> Iterator[str]:
    # From a pod to its ReplicaSet, its workload, and the resource that an operator made that for.
    for _ in range(3):
        if record is None:
            return
        yield record.name
        yield record.owner_name
        kind, name = record.owner_kind, record.owner_name
        record = space.replica_sets.get(name) if kind == Kind.REPLICA_SET else space.workloads.get(f"{kind}/{name}")

"""Finds the apps that a change affects: in a shared namespace, and outside an app's own namespaces.

Where each tenant has a namespace of its own, it is enough to know that the namespace changed.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence, Set

from bot.diagnosis.kubernetes.labels import labels_of
from bot.diagnosis.kubernetes.owners import OwnerIndex
from bot.model.argocd import App
from bot.model.base import Kind, ObjectRef, Record
from bot.model.evidence import Log
from bot.model.workloads import AnalysisRun, EndpointSlice, Pod, Service, Workload
from bot.model.world import Change, Place, World

MANY_APPS = 8
"""With fewer apps than this, diagnosing all of them is cheaper than finding the affected ones."""


class AffectedApps:
    """Follows one shared namespace change by change, so that the cost of a change does not grow with its tenants."""

    def __init__(self, world: World, place: Place, apps: Iterable[App]) -> None:
        self._world, self._place = world, place
        self._listing = Readers()  # which apps list a name among their resources or the tasks of their sync
        for app in apps:
            self.put_app(app.key, app)
        self._index()

    def put_app(self, key: str, app: App | None) -> None:
        lists = (app.resources, app.operation.tasks if app.operation else ()) if app else ()
        self._listing.set(key, {item.name for items in lists for item in items})

    def changed(self, changes: Sequence[Change]) -> list[str] | None:
        """The keys of the apps that list what changed, or something that owns it. None if any app may be concerned."""
        # Until its first object, a namespace has no collections of its own that the index could follow.
        if self.owners.objects is not self._world.objects(*self._place) or Change() in changes:
            self._index()
            return None
        for change in changes:
            self.owners.apply(change)
            self._note_lender(*change)
            self._note_endpoints(*change)
        if self._unclaimed_changed():
            return None
        things = [thing for change in changes for thing in change if thing is not None]
        if any(isinstance(thing, AnalysisRun) and thing.owner_kind != Kind.ROLLOUT for thing in things):
            return None  # The way from an Experiment to its Rollout may not have been read.
        records = [record for thing in things for record in self._touched(thing)]
        for old, new in changes:
            if isinstance(one := old or new, EndpointSlice) and not (old and new):
                # Its Service may have had no slice, or have none left, which tells on all that it selects.
                service = self.owners.objects.services.get(one.service)
                records += self.owners.selected(service) if service else ()
        names = self._with_owners(records)
        names.update(thing.name for thing in things if isinstance(thing, ObjectRef))
        names.update(thing.ref.owner for thing in things if isinstance(thing, Log))
        names.update(thing.service for thing in things if isinstance(thing, EndpointSlice))
        # A Service may be unreadable, or may no longer select a pod that its slices still list.
        listing = self._endpoints.of(thing.name for thing in things if isinstance(thing, Pod))
        names.update(self.owners.objects.slices[name].service for name in listing)
        runs = self.owners.objects.analysis_runs
        names |= self._with_owners([runs[name] for name in names if name in runs])
        names |= self._with_owners(self._lent_to(names))
        # Flagger names a primary after its target, whose app need not hold the Canary.
        return self._listing.of(names.union([name.removesuffix("-primary") for name in names]) - {""})

    def _index(self) -> None:
        self.owners = OwnerIndex(self._world, *self._place)
        self.owners.selected(Service("", ""))  # Built now, the index of labels does not delay the first change.
        self._borrowers: dict[str, set[str]] = {}  # the titles of Rollouts, by the workload that has their template
        for workload in self.owners.objects.workloads.values():
            self._note_lender(None, workload)
        self._endpoints = Readers()  # which EndpointSlices list a pod
        for one in self.owners.objects.slices.values():
            self._note_endpoints(None, one)
        self._unread: object = None
        self._unclaimed: set[Hashable] = set()
        self._unclaimed_changed()

    def _unclaimed_changed(self) -> bool:
        """What runs under an owner that is not read, and that no app lists, may belong to any app."""
        if (unread := self.owners.unread) is self._unread:
            return False
        before, self._unread = self._unclaimed, unread
        self._unclaimed = {
            (chain.unread, chain.record.name, *chain.images)
            for by_image in unread.values()
            for chain in by_image[None]
            if not self._listing.of(owner.name for owner in chain.unread)
        }
        return self._unclaimed != before

    def _note_lender(self, old: object, new: object) -> None:
        if isinstance(old, Workload) and old.rollout and (lender := old.rollout.workload_ref_name):
            self._borrowers[lender].discard(f"{old.kind}/{old.name}")
            if not self._borrowers[lender]:
                del self._borrowers[lender]
        if isinstance(new, Workload) and new.rollout and (lender := new.rollout.workload_ref_name):
            self._borrowers.setdefault(lender, set()).add(f"{new.kind}/{new.name}")

    def _note_endpoints(self, old: object, new: object) -> None:
        if isinstance(one := new or old, EndpointSlice):
            self._endpoints.set(one.name, {*one.ready, *one.unready} if new else frozenset())

    def _lent_to(self, names: Set[str]) -> list[Record]:
        return [self.owners.objects.workloads[title] for name in names for title in self._borrowers.get(name, ())]

    def _touched(self, thing: Record | Log | ObjectRef) -> Iterator[Record]:
        """The record itself, and those that it is tied to by name or by selector."""
        objects = self.owners.objects
        if isinstance(thing, Record):
            yield thing
        if isinstance(thing, Pod | Workload):
            yield from self.owners.services(labels_of(thing))
        elif isinstance(thing, Service):
            yield from self.owners.selected(thing)
        elif isinstance(thing, EndpointSlice):
            yield from (objects.pods[name] for name in (*thing.ready, *thing.unready) if name in objects.pods)
        elif isinstance(thing, Log) and (pod := objects.pods.get(thing.ref.pod)):
            yield pod

    def _with_owners(self, records: Sequence[Record]) -> set[str]:
        owners = (owner for record in records for owner in self.owners.chain(record).owners)
        return {record.name for record in records} | {owner.name for owner in owners}


class Readers:
    """Who depends on a thing, such as which apps read a nested app, a cluster-wide object or a name."""

    def __init__(self) -> None:
        self._read: dict[str, Set[Hashable]] = {}  # by the reader's key
        self._readers: dict[Hashable, list[str]] = {}

    def __bool__(self) -> bool:
        return bool(self._read)

    def set(self, reader: str, read: Set[Hashable]) -> None:
        before = self._read.pop(reader, frozenset())
        if read:
            self._read[reader] = frozenset(read)
        for key in before - read:
            self._readers[key].remove(reader)
            if not self._readers[key]:
                del self._readers[key]
        for key in read - before:
            self._readers.setdefault(key, []).append(reader)

    def of(self, changed: Iterable[Hashable]) -> list[str]:
        return [reader for key in changed for reader in self._readers.get(key, ())]

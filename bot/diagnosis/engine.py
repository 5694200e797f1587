"""Keeps the report up to date by diagnosing only the apps that changed or whose timers ran out."""

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from bot.diagnosis import affected_apps, sets
from bot.diagnosis.argocd import operations, steps
from bot.diagnosis.argocd.steps import Order, StepPosition
from bot.diagnosis.context import RuleContext
from bot.diagnosis.kubernetes.owners import OwnerIndex, OwnerIndexes
from bot.diagnosis.memory import NOTHING, AppState
from bot.diagnosis.policy import Policy
from bot.diagnosis.tenant import inventory, nested, summary
from bot.model.argocd import App, AppSet
from bot.model.base import HUB, Kind
from bot.model.causes import Cause
from bot.model.evidence import FetchRequest, relay_cluster
from bot.model.report import BlindSpot, Progress, Report, Rollout, Tenant, Visibility
from bot.model.world import Changes, Coverage, Place, World

_EARLY = 300


class DiagnosisResult(NamedTuple):
    report: Report
    wants: list[FetchRequest]
    remember: dict[str, AppState | None]  # the states that changed, by app or rollout key; None deletes one
    due: float | None  # when to diagnose again even if nothing changes


@dataclass(slots=True)
class _AppGroup:
    """An ApplicationSet, or a plain Application, with the results of its last diagnosis."""

    apps: dict[str, App] = field(default_factory=dict)  # by name, like the next three
    matches: dict[str, tuple[int, ...]] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    tenants: dict[str, Tenant] = field(default_factory=dict)
    sorted_names: list[str] = field(default_factory=list)  # by step, then name
    appset: AppSet | None = None
    order: Order = field(default_factory=lambda: Order({}))
    rollout: Rollout | None = None
    changed: set[str] = field(default_factory=set)
    guessed: set[str] = field(default_factory=set)  # apps whose problem began before stepwatch watched
    # These flags say what must be redone for the whole group. Each costs a pass over up to 2,500 apps.
    review: bool = True
    reorder: bool = True
    regroup: bool = True


class Diagnoser:
    """Turns the objects of a World into a Report. It does no I/O, and reuses the results for unchanged apps.

    `tenant/assess.py` diagnoses each app, `tenant/nested.py` adds the apps that it deploys, and `sets.py` then sums up
    the apps of each set.
    """

    def __init__(self, policy: Policy, memory: Mapping[str, AppState] | None = None) -> None:
        self._policy = policy
        self._memory = dict(memory or {})
        self._groups: dict[str, _AppGroup] = {}
        self._apps: dict[str, tuple[str, App]] = {}  # by app key: its group's key, and its record
        self._apps_in: dict[Place, list[str]] = {}
        self._shared_namespaces: dict[Place, affected_apps.AffectedApps] = {}
        self._newly_shared: set[Place] = set()
        self._awaiting_objects: set[str] = set()  # apps whose first diagnosis goes on until their resources are read
        self._readers = affected_apps.Readers()
        self._due: dict[str, float] = {}
        self._timers: list[tuple[float, str]] = []
        self._rollouts: tuple[Rollout, ...] = ()
        self._started = False

    def diagnose(self, world: World, now: float) -> DiagnosisResult:
        touched = self._take_changes(world) | self._take_due(now)
        diagnosis = DiagnosisResult(Report(now), [], {}, None)
        owner_indexes = OwnerIndexes(world, self._kept_index)
        updated = False
        for key in touched:
            group = self._groups[key]
            before = group.rollout
            if group.apps or (key.startswith(Kind.APPLICATION_SET) and key.partition("/")[2] in world.sets):
                self._diagnose_group(owner_indexes, key, group, now, diagnosis)
            else:
                group.rollout = None
                del self._groups[key]
            updated = updated or group.rollout is not before
        if updated:
            rollouts = (group.rollout for group in self._groups.values() if group.rollout)
            self._rollouts = tuple(sorted(rollouts, key=lambda rollout: (rollout.name, rollout.key)))
        blind_spots = tuple(
            BlindSpot(cluster, kind, coverage, namespace, world.over_limit.get((cluster, kind, namespace), False))
            for (cluster, kind, namespace), coverage in world.coverages.items()
            if coverage not in (Coverage.FRESH, Coverage.NOT_INSTALLED)
        )
        visible = not any(spot.kind in (Kind.APPLICATION, Kind.APPLICATION_SET) for spot in blind_spots) and any(
            kind is Kind.APPLICATION and coverage is Coverage.FRESH
            for (_, kind, _), coverage in world.coverages.items()
        )
        if visible:
            for key in [key for key in self._memory if key not in self._apps and key not in self._groups]:
                self._remember(key, NOTHING, diagnosis)
        self._started = True
        due = self._timers[0][0] if self._timers else None
        clusters = frozenset([cluster for cluster, _, _ in world.coverages])
        return diagnosis._replace(report=Report(now, self._rollouts, blind_spots, visible, clusters), due=due)

    def _take_changes(self, world: World) -> set[str]:
        changes = world.take_changes()
        everything = changes.everything or not self._started
        touched = set()
        for set_key in {*world.sets, *changes.sets} if everything else changes.sets:
            key = f"{Kind.APPLICATION_SET}/{set_key}"
            self._groups.setdefault(key, _AppGroup()).reorder = True
            touched.add(key)
        for app_key in {*world.apps, *self._apps} if everything else changes.apps:
            touched.update(self._index_app(app_key, world.apps.get(app_key)))
        if everything:
            touched.update(map(self._mark_changed, self._apps))
        touched.update(map(self._mark_changed, self._affected(world, changes)))
        if self._readers:
            readers = self._readers.of(
                chain(changes.apps, changes.places, changes.objects, changes.events, changes.clusters)
            )
            touched.update(self._mark_changed(app_key) for app_key in readers if app_key in self._apps)
        if changes.clusters:
            seen = (app for _, app in self._apps.values() if app.cluster in changes.clusters)
            touched.update(self._mark_changed(app.key) for app in seen if not self._stays_stale(world, app))
        return touched

    def _affected(self, world: World, changes: Changes) -> Iterator[str]:
        for place in changes.places:
            shared = self._shared_namespaces.get(place)
            app_keys = shared.changed(changes.within.get(place, ())) if shared else None
            yield from self._apps_in.get(place, ()) if app_keys is None else app_keys
        if any(not ref.namespace for _, ref in changes.objects):  # It may own something in any namespace.
            for shared in self._shared_namespaces.values():
                shared.owners.forget_chains()
        for place in self._newly_shared:
            if len(app_keys := self._apps_in.get(place, [])) >= affected_apps.MANY_APPS:
                apps = [self._apps[app_key][1] for app_key in app_keys]
                self._shared_namespaces[place] = affected_apps.AffectedApps(world, place, apps)
        self._newly_shared.clear()
        if world.shared != self._shared_namespaces.keys():
            world.shared = set(self._shared_namespaces)

    def _kept_index(self, place: Place) -> OwnerIndex | None:
        shared = self._shared_namespaces.get(place)
        return shared.owners if shared else None

    def _stays_stale(self, world: World, app: App) -> bool:
        """A cluster's watches fail and recover one by one. An app that is still stale needs no new diagnosis."""
        before = self._groups[app.rollout_key].tenants.get(app.name)
        return (
            before is not None
            and before.sight is Visibility.STALE
            and inventory.visibility(world, app) is Visibility.STALE
        )

    def _index_app(self, app_key: str, app: App | None) -> Iterable[str]:
        """Puts an app's new record in its group, or takes a deleted one out."""
        old_key, old = self._apps.pop(app_key, ("", None))
        key = app.rollout_key if app else ""
        if old and old_key != key:
            group = self._groups[old_key]
            del group.apps[old.name]
            group.tenants.pop(old.name, None)
            group.changed.discard(old.name)
            group.guessed.discard(old.name)
            group.regroup = group.reorder = True
            yield old_key
        if old and app and _only_reconciled(old, app):
            self._apps[app_key] = key, app
            group = self._groups[key]
            group.apps[app.name] = app
            group.review = group.review or _suspects_controller(group.rollout)
            if group.review or not _is_done(group.tenants.get(app.name)):
                yield self._mark_changed(app_key)
            return
        before, after = _places(old), _places(app)
        for place in before - after:
            self._apps_in[place].remove(app_key)
            if not self._apps_in[place]:
                del self._apps_in[place]
                self._shared_namespaces.pop(place, None)
        for place in after - before:
            self._apps_in.setdefault(place, []).append(app_key)
        for place in before | after:
            if shared := self._shared_namespaces.get(place):
                shared.put_app(app_key, app if place in after else None)
            elif len(self._apps_in.get(place, ())) >= affected_apps.MANY_APPS:
                self._newly_shared.add(place)
        if app is None:
            self._due.pop(app_key, None)
            self._awaiting_objects.discard(app_key)
            self._readers.set(app_key, frozenset())
            return
        self._apps[app_key] = key, app
        group = self._groups.setdefault(key, _AppGroup())
        group.apps[app.name] = app
        group.changed.add(app.name)
        group.review = True
        group.regroup = group.regroup or old is None or old_key != key or old.labels != app.labels
        group.reorder = group.reorder or old is None or _order_inputs(old) != _order_inputs(app)
        yield key

    def _mark_changed(self, app_key: str) -> str:
        key, app = self._apps[app_key]
        self._groups[key].changed.add(app.name)
        return key

    def _take_due(self, now: float) -> set[str]:
        touched = set()
        while self._timers and self._timers[0][0] <= now:
            at, key = heapq.heappop(self._timers)
            if self._due.get(key) == at:
                del self._due[key]
                if key in self._apps:
                    touched.add(self._mark_changed(key))
                elif key in self._groups:
                    self._groups[key].review = True
                    touched.add(key)
        return touched

    def _diagnose_group(
        self, owner_indexes: OwnerIndexes, key: str, group: _AppGroup, now: float, diagnosis: DiagnosisResult
    ) -> None:
        kind, namespace, name = key.split("/", 2)
        in_set = kind == Kind.APPLICATION_SET
        appset = owner_indexes.world.sets.get(f"{namespace}/{name}", AppSet(name, namespace)) if in_set else None
        if group.regroup or group.reorder:
            self._position(
                group, appset, name, owner_indexes.world.unsaved.get(f"{namespace}/{name}", ()) if in_set else ()
            )
        step_began = _step_began(group) if group.rollout is None else None
        updated = group.rollout is None
        for app_name in group.changed:
            updated |= self._diagnose_app(owner_indexes, key, group, group.apps[app_name], now, step_began, diagnosis)
        group.changed = set()
        if not (updated or group.review):
            return
        group.review = False
        apps, members = list(group.apps.values()), tuple(map(group.tenants.__getitem__, group.sorted_names))
        context = RuleContext(
            owner_indexes, HUB, self._policy, now, self._memory.get(key, NOTHING), first_diagnosis=group.rollout is None
        )
        rollout = sets.rollout(context, key, appset or apps[0], apps, group.order, members, group.guessed)
        if updated or rollout != group.rollout:
            group.rollout = rollout
        self._record(key, context, AppState(noticed=context.noticed), diagnosis)

    def _position(self, group: _AppGroup, appset: AppSet | None, name: str, unsaved: Sequence[str]) -> None:
        apps, old, group.appset = list(group.apps.values()), group.appset, appset
        if appset and (old is None or _step_inputs(old) != _step_inputs(appset)):
            group.regroup = True
            group.changed.update(group.apps)
        if group.regroup:
            group.matches = {app.name: steps.matching(appset.steps if appset else (), app.labels) for app in apps}
            names = summary.names(apps, name if appset else "", self._policy.tenant_label)
            group.changed.update(app for app, called in names.items() if group.names.get(app) != called)
            group.names = names
            group.sorted_names = sorted(names, key=lambda app: (group.matches[app][:1] or (1 << 30,), names[app]))
        positions, group.order = group.order.positions, steps.order(appset, apps, group.matches, unsaved)
        group.changed.update([app for app, position in group.order.positions.items() if positions.get(app) != position])
        group.review, group.reorder, group.regroup = True, False, False

    def _diagnose_app(
        self,
        owner_indexes: OwnerIndexes,
        key: str,
        group: _AppGroup,
        app: App,
        now: float,
        step_began: float | None,
        diagnosis: DiagnosisResult,
    ) -> bool:
        app_key, before, position = app.key, group.tenants.get(app.name), group.order.positions[app.name]
        memory = self._memory.get(app_key, NOTHING)
        first = before is None or app_key in self._awaiting_objects
        context = RuleContext(owner_indexes, app.cluster or "", self._policy, now, memory, first_diagnosis=first)
        known = before.findings if before else ()
        assessment = nested.assess_with_nested(context, app, group.appset, position, step_began, known)
        # In a shared namespace, only the changes to an app's own resources lead to it, and not those of nested apps.
        only_own = context.reads and not app.children
        self._readers.set(app_key, context.reads - _places(app) if only_own else context.reads)
        tenant = summary.tenant(context, app, position, group.names[app.name], key, assessment, before)
        if first and tenant.doubt and tenant.doubt.pending:
            self._awaiting_objects.add(app_key)
        else:
            self._awaiting_objects.discard(app_key)
        if bool(assessment.memory.clock and assessment.memory.clock.at_least) != (app.name in group.guessed):
            group.guessed ^= {app.name}
            group.review = True
        self._record(app_key, context, assessment.memory, diagnosis)
        if tenant == before:
            return False
        group.tenants[app.name] = tenant
        return True

    def _record(self, key: str, context: RuleContext, memory: AppState, diagnosis: DiagnosisResult) -> None:
        diagnosis.wants.extend(dict.fromkeys(context.wants))
        self._remember(key, memory, diagnosis)
        if context.due is None:
            self._due.pop(key, None)
        # A timer that is a little early is kept, because diagnosing too soon costs little and the heap stays small.
        elif not context.due - _EARLY < self._due.get(key, 0) <= context.due:
            self._due[key] = context.due
            heapq.heappush(self._timers, (context.due, key))

    def _remember(self, key: str, memory: AppState, diagnosis: DiagnosisResult) -> None:
        if memory == self._memory.get(key, NOTHING):
            return
        if memory == NOTHING:
            del self._memory[key]
            diagnosis.remember[key] = None
        else:
            self._memory[key] = diagnosis.remember[key] = memory


def _places(app: App | None) -> set[Place]:
    if app is None:
        return set()
    # Logs relayed by Argo CD's API are kept under a cluster name of their own, and matter only until the sync succeeds.
    unfinished = app.operation is not None and app.operation.phase != "Succeeded"
    clusters = (app.cluster, relay_cluster(app.key) if unfinished else None)
    return {(cluster, namespace) for cluster in clusters if cluster for namespace in app.namespaces}


def _only_reconciled(old: App, app: App) -> bool:
    """Most updates change only this time. The set then needs no new diagnosis, because its timer is still set."""
    return 0 < (old.reconciled or 0) < (app.reconciled or 0) and replace(old, reconciled=app.reconciled) == app


def _is_done(tenant: Tenant | None) -> bool:
    return tenant is not None and tenant.progress is Progress.DONE and not tenant.findings


def _suspects_controller(rollout: Rollout | None) -> bool:
    return rollout is not None and any(found.cause is Cause.CONTROLLER_STALLED for found in rollout.findings)


def _order_inputs(app: App) -> tuple[object, ...]:
    """Returns the fields that the order of steps depends on."""
    return app.sync_status, app.health, app.revisions, app.sync_requested, app.auto_sync, app.operation, app.deleted


def _step_inputs(appset: AppSet) -> tuple[object, ...]:
    return appset.steps, appset.annotations, appset.applications_sync


def _step_began(group: _AppGroup) -> float | None:
    """Returns when the steps before the holding step finished syncing the commit that it waits for."""
    holding = group.order.holding
    positions = group.order.positions
    earlier = [
        app
        for app in group.apps.values()
        if holding and () < positions.get(app.name, StepPosition()).steps < (holding,)
    ]
    synced = [app for app in earlier if app.operation and not operations.superseded(app)]
    signs = [time for app in synced for time in (app.operation and app.operation.finished, app.health_changed) if time]
    return max(signs, default=None)

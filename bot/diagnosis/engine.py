"""Keeps a report up to date. Only apps that changed, or whose patience ran out, are judged again."""

import heapq
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from bot.diagnosis import affected_apps, sets
from bot.diagnosis.argocd import operations, steps
from bot.diagnosis.argocd.steps import Order, StepPosition
from bot.diagnosis.context import RuleContext
from bot.diagnosis.kubernetes.owners import OwnerIndexes
from bot.diagnosis.memory import NOTHING, AppState
from bot.diagnosis.policy import Policy
from bot.diagnosis.tenant import assess, inventory, summary
from bot.model.argocd import App, AppSet
from bot.model.base import HUB, Kind
from bot.model.causes import Cause
from bot.model.evidence import FetchRequest, app_space
from bot.model.report import BlindSpot, Progress, Report, Rollout, Tenant, Visibility
from bot.model.world import Coverage, Place, World


class DiagnosisResult(NamedTuple):
    report: Report
    wants: list[FetchRequest]
    remember: dict[str, AppState | None]  # only what changed, by app or rollout key; None forgets
    due: float | None  # when to judge again even if nothing changes


@dataclass(slots=True)
class _Group:
    """A set, or a plain Application, as it was last judged."""

    apps: dict[str, App] = field(default_factory=dict)  # by name, like the next three
    matches: dict[str, tuple[int, ...]] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    tenants: dict[str, Tenant] = field(default_factory=dict)
    lineup: list[str] = field(default_factory=list)  # by step, then name
    appset: AppSet | None = None
    order: Order = field(default_factory=lambda: Order({}))
    rollout: Rollout | None = None
    changed: set[str] = field(default_factory=set)
    guessed: set[str] = field(default_factory=set)  # their trouble began before anyone watched
    # What is to be redone for the group as a whole. Each takes a pass over all its apps, of which there can be 2,500.
    review: bool = True
    reorder: bool = True
    regroup: bool = True


class Diagnoser:
    def __init__(self, policy: Policy, memory: Mapping[str, AppState] | None = None) -> None:
        self._policy = policy
        self._memory = dict(memory or {})
        self._groups: dict[str, _Group] = {}
        self._homes: dict[str, tuple[str, App]] = {}  # by app key: its group's key, and its record
        self._residents: dict[Place, list[str]] = {}
        self._crowds: dict[Place, affected_apps.AffectedApps] = {}
        self._due: dict[str, float] = {}
        self._agenda: list[tuple[float, str]] = []
        self._rollouts: tuple[Rollout, ...] = ()
        self._started = False

    def judge(self, world: World, now: float) -> DiagnosisResult:
        touched = self._take_changes(world) | self._take_due(now)
        diagnosis = DiagnosisResult(Report(now), [], {}, None)
        owner_indexes = OwnerIndexes(world)
        news = False
        for key in touched:
            group = self._groups[key]
            before = group.rollout
            if group.apps or (key.startswith(Kind.APPLICATION_SET) and key.partition("/")[2] in world.sets):
                self._judge_group(owner_indexes, key, group, now, diagnosis)
            else:
                group.rollout = None
                del self._groups[key]
            news = news or group.rollout is not before
        if news:
            rollouts = (group.rollout for group in self._groups.values() if group.rollout)
            self._rollouts = tuple(sorted(rollouts, key=lambda rollout: (rollout.name, rollout.key)))
        blind_spots = tuple(
            BlindSpot(cluster, kind, coverage, namespace, world.outgrown.get((cluster, kind, namespace), False))
            for (cluster, kind, namespace), coverage in world.coverages.items()
            if coverage not in (Coverage.FRESH, Coverage.NOT_INSTALLED)
        )
        visible = not any(spot.kind in (Kind.APPLICATION, Kind.APPLICATION_SET) for spot in blind_spots) and any(
            kind is Kind.APPLICATION and coverage is Coverage.FRESH
            for (_, kind, _), coverage in world.coverages.items()
        )
        if visible:
            for key in [key for key in self._memory if key not in self._homes and key not in self._groups]:
                self._remember(key, NOTHING, diagnosis)
        self._started = True
        return diagnosis._replace(report=Report(now, self._rollouts, blind_spots, visible), due=self._next_due())

    def _take_changes(self, world: World) -> set[str]:
        changes = world.take_changes()
        everything = changes.everything or not self._started
        touched = set()
        for set_key in {*world.sets, *changes.sets} if everything else changes.sets:
            key = f"{Kind.APPLICATION_SET}/{set_key}"
            self._groups.setdefault(key, _Group()).reorder = True
            touched.add(key)
        for app_key in {*world.apps, *self._homes} if everything else changes.apps:
            touched.update(self._file(app_key, world.apps.get(app_key)))
        for place in changes.places:
            touched.update(self._stir(app_key) for app_key in self._concerned(world, place))
        if changes.clusters:
            seen = (app for _, app in self._homes.values() if app.cluster in changes.clusters)
            touched.update(self._stir(app.key) for app in seen if not self._stays_stale(world, app))
        return touched

    def _concerned(self, world: World, place: Place) -> list[str]:
        residents = self._residents.get(place, [])
        if len(residents) < affected_apps.CROWD:
            self._crowds.pop(place, None)
            return residents
        names = self._crowds.setdefault(place, affected_apps.AffectedApps()).changed(world, place)
        return [key for key in residents if names is None or affected_apps.concerns(self._homes[key][1], names)]

    def _stays_stale(self, world: World, app: App) -> bool:
        """A cluster's ten watches fail one by one, and come back one by one."""
        before = self._groups[_group_key(app)].tenants.get(app.name)
        return (
            before is not None and before.sight is Visibility.STALE and inventory.sight(world, app) is Visibility.STALE
        )

    def _file(self, app_key: str, app: App | None) -> Iterable[str]:
        """Puts an app's new record in its group, or takes a deleted one out."""
        old_key, old = self._homes.pop(app_key, ("", None))
        key = _group_key(app) if app else ""
        if old and old_key != key:
            group = self._groups[old_key]
            del group.apps[old.name]
            group.tenants.pop(old.name, None)
            group.changed.discard(old.name)
            group.guessed.discard(old.name)
            group.regroup = group.reorder = True
            yield old_key
        if old and app and _only_reconciled(old, app):
            self._homes[app_key] = key, app
            group = self._groups[key]
            group.apps[app.name] = app
            group.review = group.review or _suspects_controller(group.rollout)
            if group.review or not _at_rest(group.tenants.get(app.name)):
                yield self._stir(app_key)
            return
        before, after = _places(old), _places(app)
        for place in before - after:
            self._residents[place].remove(app_key)
            if not self._residents[place]:
                del self._residents[place]
                self._crowds.pop(place, None)
        for place in after - before:
            self._residents.setdefault(place, []).append(app_key)
        if app is None:
            self._due.pop(app_key, None)
            return
        self._homes[app_key] = key, app
        group = self._groups.setdefault(key, _Group())
        group.apps[app.name] = app
        group.changed.add(app.name)
        group.review = True
        group.regroup = group.regroup or old is None or old_key != key or old.labels != app.labels
        group.reorder = group.reorder or old is None or _standing(old) != _standing(app)
        yield key

    def _stir(self, app_key: str) -> str:
        key, app = self._homes[app_key]
        self._groups[key].changed.add(app.name)
        return key

    def _take_due(self, now: float) -> set[str]:
        touched = set()
        while self._agenda and self._agenda[0][0] <= now:
            at, key = heapq.heappop(self._agenda)
            if self._due.get(key) == at:
                del self._due[key]
                if key in self._homes:
                    touched.add(self._stir(key))
                elif key in self._groups:
                    self._groups[key].review = True
                    touched.add(key)
        return touched

    def _next_due(self) -> float | None:
        return self._agenda[0][0] if self._agenda else None

    def _judge_group(
        self, owner_indexes: OwnerIndexes, key: str, group: _Group, now: float, diagnosis: DiagnosisResult
    ) -> None:
        kind, namespace, name = key.split("/", 2)
        in_set = kind == Kind.APPLICATION_SET
        appset = owner_indexes.world.sets.get(f"{namespace}/{name}", AppSet(name, namespace)) if in_set else None
        if group.regroup or group.reorder:
            self._position(
                group, appset, name, owner_indexes.world.unsaved.get(f"{namespace}/{name}", ()) if in_set else ()
            )
        turn_came = _turn_came(group) if group.rollout is None else None
        news = group.rollout is None
        for app_name in group.changed:
            news |= self._judge_app(owner_indexes, key, group, group.apps[app_name], now, turn_came, diagnosis)
        group.changed = set()
        if not (news or group.review):
            return
        group.review = False
        apps, members = list(group.apps.values()), tuple(map(group.tenants.__getitem__, group.lineup))
        context = RuleContext(
            owner_indexes, HUB, self._policy, now, self._memory.get(key, NOTHING), first_sight=group.rollout is None
        )
        rollout = sets.rollout(context, key, appset or apps[0], apps, group.order, members, group.guessed)
        if news or rollout != group.rollout:
            group.rollout = rollout
        self._close(key, context, AppState(noticed=context.noticed), diagnosis)

    def _position(self, group: _Group, appset: AppSet | None, name: str, unsaved: Sequence[str]) -> None:
        apps, old, group.appset = list(group.apps.values()), group.appset, appset
        if appset and (old is None or _rules(old) != _rules(appset)):
            group.regroup = True
            group.changed.update(group.apps)
        if group.regroup:
            group.matches = {app.name: steps.matching(appset.steps if appset else (), app.labels) for app in apps}
            names = summary.names(apps, name if appset else "", self._policy.tenant_label)
            group.changed.update(app for app, called in names.items() if group.names.get(app) != called)
            group.names = names
            group.lineup = sorted(names, key=lambda app: (group.matches[app][:1] or (1 << 30,), names[app]))
        positions, group.order = group.order.positions, steps.order(appset, apps, group.matches, unsaved)
        group.changed.update([app for app, position in group.order.positions.items() if positions.get(app) != position])
        group.review, group.reorder, group.regroup = True, False, False

    def _judge_app(
        self,
        owner_indexes: OwnerIndexes,
        key: str,
        group: _Group,
        app: App,
        now: float,
        came: float | None,
        out: DiagnosisResult,
    ) -> bool:
        app_key, before, position = app.key, group.tenants.get(app.name), group.order.positions[app.name]
        memory = self._memory.get(app_key, NOTHING)
        context = RuleContext(owner_indexes, app.cluster or "", self._policy, now, memory, first_sight=before is None)
        seen = assess.assess(context, app, group.appset, position, came, before.findings if before else ())
        tenant = summary.tenant(context, app, position, group.names[app.name], key, seen, before)
        if bool(seen.memory.clock and seen.memory.clock.at_least) != (app.name in group.guessed):
            group.guessed ^= {app.name}
            group.review = True
        self._close(app_key, context, seen.memory, out)
        if tenant == before:
            return False
        group.tenants[app.name] = tenant
        return True

    def _close(self, key: str, context: RuleContext, memory: AppState, diagnosis: DiagnosisResult) -> None:
        diagnosis.wants.extend(dict.fromkeys(context.wants))
        self._remember(key, memory, diagnosis)
        # An earlier appointment stands: judging too soon costs little, and the agenda stays one entry a key.
        if context.due is not None and context.due < self._due.get(key, float("inf")):
            self._due[key] = context.due
            heapq.heappush(self._agenda, (context.due, key))

    def _remember(self, key: str, memory: AppState, diagnosis: DiagnosisResult) -> None:
        if memory == self._memory.get(key, NOTHING):
            return
        if memory == NOTHING:
            del self._memory[key]
            diagnosis.remember[key] = None
        else:
            self._memory[key] = diagnosis.remember[key] = memory


def _group_key(app: App) -> str:
    return f"{Kind.APPLICATION_SET}/{app.set_key}" if app.set_key else f"{Kind.APPLICATION}/{app.key}"


def _places(app: App | None) -> set[Place]:
    if app is None:
        return set()
    # Logs relayed by Argo CD's API are filed apart, and are of interest only while a sync is in trouble.
    troubled = app.operation is not None and app.operation.phase != "Succeeded"
    clusters = (app.cluster, app_space(app.key) if troubled else None)
    return {(cluster, namespace) for cluster in clusters if cluster for namespace in app.namespaces}


def _only_reconciled(old: App, app: App) -> bool:
    """True of most rewrites. The set then needs no new look, since it has one booked for when the old time is up."""
    return 0 < (old.reconciled or 0) < (app.reconciled or 0) and replace(old, reconciled=app.reconciled) == app


def _at_rest(tenant: Tenant | None) -> bool:
    return tenant is not None and tenant.progress is Progress.DONE and not tenant.findings


def _suspects_controller(rollout: Rollout | None) -> bool:
    return rollout is not None and any(found.cause is Cause.CONTROLLER_STALLED for found in rollout.findings)


def _standing(app: App) -> tuple[object, ...]:
    """All that the order of steps depends on."""
    return app.sync_status, app.health, app.revisions, app.sync_requested, app.auto_sync, app.operation, app.deleted


def _rules(appset: AppSet) -> tuple[object, ...]:
    return appset.steps, appset.annotations, appset.applications_sync


def _turn_came(group: _Group) -> float | None:
    """When the steps before the holding one finished syncing the commit that it waits for."""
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

"""Chooses what goes into a snapshot of a live fleet, and fetches its logs and events."""

import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from msgspec.structs import replace

from bot.cluster.fleet.fetch.sources import EvidenceReader
from bot.cluster.kinds import TENANT_KINDS
from bot.cluster.snapshot.writing import snapshot_files
from bot.errors import UserError
from bot.model.argocd import App, AppSet
from bot.model.base import Kind
from bot.model.evidence import LogRef, relay_cluster, runs
from bot.model.workloads import Pod
from bot.model.world import Coverage, NamespaceObjects, Place, World

# A snapshot of some apps is stored with an incident, so it stays small however many tenants fail.
_MOST_APPS = 20
_MOST_SIBLINGS = 200
_SOME_LOGS, _SOME_LINES = 20, 500
_ALL_LOGS, _ALL_LINES = 500, 5_000
_MOST_EVENT_LISTS = 200
_FETCH_SECONDS = 60


def capture(evidence: EvidenceReader, app_keys: Iterable[str] | None, *, whole: bool) -> dict[str, bytes]:
    live = evidence.world
    world = _everything(live) if app_keys is None else _of_apps(live, list(app_keys), whole=whole)
    world.trees = {key: tree for key, tree in live.trees.copy().items() if key in world.apps}
    world.taken_at = time.time()
    texts = _fetch(evidence, world, *((_ALL_LOGS, _ALL_LINES) if whole else (_SOME_LOGS, _SOME_LINES)))
    return snapshot_files(world, texts, evidence.context.redactor)


# The world's own thread goes on changing it. Copying a dict is one step of the interpreter, and records are frozen.


def _everything(live: World) -> World:
    world = World()
    world.sets, world.apps, world.projects = live.sets.copy(), live.apps.copy(), live.projects.copy()
    world.other_apps = {app.key: app for app in live.with_nested(world.apps.values()) if app.key not in world.apps}
    world.desired, world.coverages = live.desired.copy(), live.coverages.copy()
    world.namespaces = {place: _copy(objects) for place, objects in live.namespaces.copy().items()}
    return world


def _of_apps(live: World, app_keys: list[str], *, whole: bool) -> World:
    """These apps in full. Of the other apps of their sets, only the hub's view."""
    apps, sets, world = live.apps.copy(), live.sets.copy(), World()
    chosen = [apps[key] for key in app_keys if key in apps][: None if whole else _MOST_APPS]
    set_keys = {app.set_key for app in chosen} - {None}
    siblings = [app for app in apps.values() if app.set_key in set_keys]
    siblings.sort(key=lambda app: _rank(app, sets.get(app.set_key or "")))
    world.apps = {app.key: app for app in chosen + siblings[: None if whole else _MOST_SIBLINGS]}
    for key, app_set in sets.items():
        if key in set_keys:
            left_out = {app.name for app in siblings if app.set_key == key and app.key not in world.apps}
            entries = {name: entry for name, entry in app_set.entries.items() if name not in left_out}
            world.sets[key] = replace(app_set, entries=entries)
            world.unsaved[key] = sorted(left_out)
    chosen = live.with_nested(chosen)
    world.other_apps = {app.key: app for app in chosen if app.key not in world.apps}
    projects = {app.project for app in world.with_nested(world.apps.values())}
    world.projects = {key: project for key, project in live.projects.copy().items() if project.name in projects}
    world.desired = {key: desired for key, desired in live.desired.copy().items() if key in world.apps}
    places = {place for app in chosen for place in _places(app)}
    unscoped = {(app.cluster, r.kind, r.name) for app in chosen for r in app.resources if not r.namespace}
    places |= {
        place for place in (live.namespaces.copy() if unscoped else ()) if _has_dependents(live, place, unscoped)
    }
    world.namespaces = {place: _copy(live.objects(*place)) for place in places}
    for cluster in {cluster for cluster, _ in places}:
        listed = {r.ref for app in chosen if app.cluster == cluster for r in app.resources if not r.namespace}
        for ref in listed.intersection(live.objects(cluster, "").lookups.copy()):
            world.put_lookup(cluster, ref, live.lookup(cluster, ref))
    world.coverages = {key: seen for key, seen in live.coverages.copy().items() if key[1] not in TENANT_KINDS}
    for cluster, namespace in places:
        for kind in TENANT_KINDS:
            world.cover(cluster, kind, live.coverage(cluster, kind, namespace), namespace)
    return world


def _has_dependents(live: World, place: Place, owners: set[tuple[str | None, str, str]]) -> bool:
    """A resource without a namespace may own objects in any."""
    objects = _copy(live.objects(*place))
    fetched = [known.object for known in objects.lookups.values() if known.object]
    records = (*objects.workloads.values(), *objects.pods.values(), *fetched)
    return any((place[0], record.owner_kind, record.owner_name) in owners for record in records)


def _rank(app: App, app_set: AppSet | None) -> tuple[bool, bool, bool]:
    """The apps that hold the rollout come first. Without them, a tenant that only waits would look stuck."""
    entry = app_set.entries.get(app.name) if app_set else None
    healthy = app.health in ("Healthy", "Missing") and (app.operation is None or app.operation.phase == "Succeeded")
    return not (entry and entry.holds_slot), healthy, app.sync_status == "Synced"


def _places(app: App) -> set[Place]:
    return {(app.cluster or relay_cluster(app.key), namespace) for namespace in app.namespaces}


def _copy(objects: NamespaceObjects) -> NamespaceObjects:
    copy = NamespaceObjects()
    for name in NamespaceObjects.__slots__:
        value = getattr(objects, name)
        setattr(copy, name, value.copy() if isinstance(value, dict) else value)
    return copy


def _fetch(evidence: EvidenceReader, world: World, most_logs: int, lines: int) -> dict[LogRef, str]:
    """Failing pods come first, since a large fleet has more logs than are worth the wait."""
    places = [place for place in world.namespaces if world.coverage(place[0], Kind.POD, place[1]) is Coverage.FRESH]
    pods = [(place, pod) for place in places for pod in world.namespaces[place].pods.values()]
    pods.sort(key=lambda found: (not _is_failing(found[1]), -(found[1].created or 0)))
    refs = [
        ref
        for (cluster, _), pod in pods
        if _is_failing(pod) or pod.hook or pod.owner_kind == Kind.JOB
        for ref, _ in runs(cluster, pod)
    ]
    failing = {place for place, pod in pods if _is_failing(pod)}
    failing |= {
        p for a in world.apps.values() if (a.sync_status, a.health) != ("Synced", "Healthy") for p in _places(a)
    }
    places.sort(key=lambda place: place not in failing)
    texts: dict[LogRef, str] = {}
    deadline = time.monotonic() + _FETCH_SECONDS

    def fetch_log(ref: LogRef) -> None:
        if time.monotonic() < deadline:
            log, text = evidence.log(ref, lines=lines)
            logs = world.namespaces[ref.cluster, ref.namespace].logs
            if not log.error:
                texts[ref] = text
            if ref.key not in logs or logs[ref.key].error:
                logs[ref.key] = log

    def fetch_events(place: Place) -> None:
        if time.monotonic() < deadline:
            with suppress(UserError):
                world.namespaces[place].events = evidence.events(*place)

    with ThreadPoolExecutor(4, "capture") as pool:
        list(pool.map(fetch_log, refs[:most_logs]))
        list(pool.map(fetch_events, places[:_MOST_EVENT_LISTS]))
    return texts


def _is_failing(pod: Pod) -> bool:
    return not pod.ready and pod.phase != "Succeeded"

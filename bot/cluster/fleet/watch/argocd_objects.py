"""Puts Argo CD's objects into the world, as far as they are in scope."""

from collections import defaultdict
from collections.abc import Callable, Set

from msgspec.structs import replace

from bot.cluster.client.api import Api
from bot.cluster.fleet.watch.watcher import Names, WatchContext, Watcher
from bot.cluster.kinds import ARGOCD_KINDS
from bot.model.argocd import App, AppSet
from bot.model.base import HUB, Kind, Record
from bot.model.world import Coverage, World

_WORST_FIRST = (Coverage.UNLISTED, Coverage.STALE, Coverage.FORBIDDEN, Coverage.NOT_INSTALLED, Coverage.FRESH)


class ArgoCDObjects:
    """An app can arrive before its set or its parent, and a set can come into scope, so other apps are kept too."""

    def __init__(
        self, world: World, context: WatchContext, match: Callable[[str], str | None], on_app: Callable[[App], None]
    ) -> None:
        self.watchers: list[Watcher] = []
        self._world, self._context, self._match, self._on_app = world, context, match, on_app
        self._scope = context.options.scope
        self._nested: set[str] = set()  # the keys of the apps that watched apps deploy
        self._members: dict[str, set[str]] = defaultdict(set)  # app keys by set key
        self._clusters: dict[str, str | None] = {}  # by destination

    def start(self, hub: Api) -> None:
        places = self._context.options.argocd_places
        self.watchers = [Watcher(self._context, self, hub, kind, place) for kind in ARGOCD_KINDS for place in places]

    def rematch(self) -> None:
        """Follows a kubeconfig that has gained or lost a cluster."""
        if any(self._match(destination) != cluster for destination, cluster in self._clusters.items()):
            self._clusters.clear()
            for app in list((self._world.apps | self._world.other_apps).values()):
                self._put_app(app)

    def needed(self) -> list[App]:
        """The watched apps, and those nested in them."""
        apps = self._world.with_nested(self._world.apps.values())
        self._nested = {key for app in apps for key in app.children}
        return apps

    def put(self, watcher: Watcher, records: list[Record]) -> None:
        for record in records:
            if isinstance(record, App):
                self._put_app(record)
            elif isinstance(record, AppSet):
                self._put_set(record)
            else:
                self._world.put(HUB, watcher.kind, record)

    def remove(self, watcher: Watcher, namespace: str, name: str) -> None:
        key = f"{namespace}/{name}"
        if watcher.kind is Kind.APPLICATION:
            self._leave_set(key)
            self._world.put_other_app(key, None)
        self._world.remove(HUB, watcher.kind, namespace, name)
        if watcher.kind is Kind.APPLICATION_SET:
            self._review(key)

    def listed(self, watcher: Watcher, namespaces: Set[str] | None, names: Names) -> None:
        unwatched = self._world.other_apps.values() if watcher.kind is Kind.APPLICATION else ()
        for record in (*self._world.records(HUB, watcher.kind, ""), *unwatched):
            if watcher.namespace in ("", record.namespace) and record.name not in names.get(record.namespace, ()):
                self.remove(watcher, record.namespace, record.name)

    def covered(self, watcher: Watcher, coverage: Coverage, problem: str, over_limit: bool) -> None:
        watcher.coverage, watcher.problem = coverage, problem
        self._world.over_limit[HUB, watcher.kind, watcher.namespace] = over_limit
        self._world.cover(HUB, watcher.kind, coverage, watcher.namespace)
        siblings = (other.coverage for other in self.watchers if other.kind is watcher.kind)
        self._world.cover(HUB, watcher.kind, min(siblings, key=_WORST_FIRST.index))

    def _put_set(self, app_set: AppSet) -> None:
        watched = self._scope.watches_set(app_set)
        changed = watched != (app_set.key in self._world.sets)
        if watched:
            self._world.put(HUB, Kind.APPLICATION_SET, app_set)
        else:
            self._world.remove(HUB, Kind.APPLICATION_SET, app_set.namespace, app_set.name)
        if changed:
            self._review(app_set.key)

    def _review(self, set_key: str) -> None:
        for key in list(self._members.get(set_key, ())):
            self._put_app(self._world.apps.get(key) or self._world.other_apps[key])

    def _put_app(self, app: App) -> None:
        key, set_key = app.key, app.set_key
        self._leave_set(key)
        if set_key:
            self._members[set_key].add(key)
        if app.destination not in self._clusters:
            self._clusters[app.destination] = self._match(app.destination)
        if (cluster := self._clusters[app.destination]) != app.cluster:
            app = replace(app, cluster=cluster)
        watched = set_key in self._world.sets if set_key else self._scope.watches_plain(app)
        self._world.put_other_app(key, None if watched else app)
        if watched:
            self._world.put(HUB, Kind.APPLICATION, app)
        else:
            self._world.remove(HUB, Kind.APPLICATION, app.namespace, app.name)
        if watched or key in self._nested:
            for needed in self._world.with_nested([app]):
                self._nested.update(needed.children)
                self._on_app(needed)

    def _leave_set(self, key: str) -> None:
        app = self._world.app(key)
        if app and (set_key := app.set_key):
            self._members[set_key].discard(key)
            if not self._members[set_key]:
                del self._members[set_key]

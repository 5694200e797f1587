"""Connects the watchers of all clusters and the fetcher to one world."""

import resource
import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

import structlog

from bot.cluster.client.api import Api
from bot.cluster.client.kubeconfig import Kubeconfig
from bot.cluster.client.problems import require, require_argocd
from bot.cluster.client.startup import wait_for_hub
from bot.cluster.decode import Decoder
from bot.cluster.fleet.capture import capture
from bot.cluster.fleet.fetch.argocd import ArgoCDApi
from bot.cluster.fleet.fetch.fetcher import Fetcher, OnLog
from bot.cluster.fleet.fetch.objects import ObjectReader
from bot.cluster.fleet.fetch.passing_logs import FindSaved, PassingLogs
from bot.cluster.fleet.fetch.sources import EvidenceReader
from bot.cluster.fleet.inbox import Inbox
from bot.cluster.fleet.watch.argocd_objects import ArgoCDObjects
from bot.cluster.fleet.watch.namespaces import TenantNamespaces
from bot.cluster.fleet.watch.watcher import WatchContext, Watcher
from bot.cluster.kinds import RESOURCES
from bot.cluster.options import FleetOptions
from bot.diagnosis.tenant.custom_resources import first_requests
from bot.model.argocd import App
from bot.model.base import HUB, Kind
from bot.model.evidence import Event, FetchRequest, HookLogRef, LogRef, NamespaceRequest
from bot.model.world import Coverage, World
from bot.text.redaction import Redactor

log = structlog.get_logger()

# The first report waits for another cluster only while that one keeps answering, and not for long.
_SPOKE_SILENCE = 3
_LONGEST_WAIT = 20


class Fleet:
    """Fills a World from live clusters. One thread calls `pump` and `want`, and only that thread changes the world."""

    def __init__(
        self,
        options: FleetOptions,
        redactor: Redactor,
        on_log: OnLog | None = None,
        find_saved: FindSaved | None = None,
    ) -> None:
        """`on_log` gets each ended run's log and its text, on a fetching thread. Raises UserError.

        `find_saved` gives such logs back, so that a failed hook can be compared with a run of an earlier release.
        """
        self.world = World()
        self.ready = False
        self.hub_away = False  # The start waits for the hub to answer.
        self._started = False
        self._options = options
        self._kubeconfig = Kubeconfig(options.kubeconfig, options.context)
        self._hub = Api(self._kubeconfig, HUB, options.timeout)
        self._context = context = WatchContext(options, redactor, Decoder(redactor), Inbox())
        argocd = ArgoCDApi(options.argocd, options.timeout, context.decoder, redactor) if options.argocd else None
        self._evidence = EvidenceReader(
            self.world,
            context,
            self._api_of,
            argocd,
            ObjectReader(context.decoder, redactor),
            PassingLogs(self.world, find_saved),
        )
        self._fetcher = Fetcher(self._evidence, on_log)
        self._argocd_objects = ArgoCDObjects(self.world, context, self._kubeconfig.match, self._need)
        self._clusters: dict[str, TenantNamespaces] = {}
        self._wanted: dict[str, set[str]] = defaultdict(set)  # namespaces not yet handed to their cluster
        self._requested: set[NamespaceRequest] = set()
        self._apps_listed_at: float | None = None
        self._logged: set[str] = set()
        self._reviewed_at = float("-inf")
        self._closed = threading.Event()

    @property
    def namespace(self) -> str:
        """The namespace that a standalone fleet watches."""
        return self._options.standalone or self._kubeconfig.hub.namespace

    @property
    def pending(self) -> int:
        return self._fetcher.pending + sum(cluster.pending for cluster in self._all_clusters)

    def start(self) -> None:
        """After ClusterAway it may be called again."""
        self._check_hub()
        self._start_watching()

    def start_when_reachable(self) -> None:
        """Returns at once, and waits for a hub that is away. `pump` raises what else `start` would have raised."""
        threading.Thread(target=self._wait_for_hub, name="fleet start", daemon=True).start()

    def pump(self, timeout: float) -> None:
        self._context.inbox.apply(timeout if self.ready else min(timeout, 0.25))
        if self._closed.is_set() or not self._started:
            return
        now = time.monotonic()
        while self._wanted:
            cluster, namespaces = self._wanted.popitem()
            self._namespaces_of(cluster).add_namespaces(namespaces)
        if self._apps_listed_at is None and not any(
            self._awaits_list(watcher, now) for watcher in self._argocd_objects.watchers
        ):
            self._apps_listed_at = now
            self._context.tenants_known.set()
            if not self._options.namespaces:  # Roles allow no list of a whole cluster.
                apps = self.world.with_nested(self.world.apps.values())
                self._fetcher.prefetch(request for app in apps for request in first_requests(app))
        if self._apps_listed_at is not None:
            self.ready = self.ready or not any(
                self._awaits_cluster(t, now - self._apps_listed_at) for t in self._clusters.values()
            )
        if self.ready and now - self._reviewed_at >= 1:
            self._reviewed_at = now
            self._fetcher.retry()
            self._log_problems()

    def rest(self, seconds: float) -> None:
        """Waits so that changes are handled in batches. A failed hook, or a failure's log, ends it early."""
        self._context.inbox.urgent.wait(seconds)

    def want(self, wants: Iterable[FetchRequest]) -> None:
        wants = list(wants)
        self._fetcher.want(wants)
        for want in wants:
            # With Roles, a namespace that is not listed could not be read, and would be reported as a missing right.
            if isinstance(want, NamespaceRequest) and want.namespace in (self._options.namespaces or [want.namespace]):
                self._requested.add(want)
                self._namespaces_of(want.cluster).add_namespaces({want.namespace})

    def read_log(self, ref: LogRef | HookLogRef) -> str:
        return self._evidence.text(ref)

    def read_events(self, cluster: str, namespace: str) -> tuple[Event, ...]:
        return self._evidence.events(cluster, namespace)

    def capture(self, app_keys: Iterable[str] | None = None, *, whole: bool = False) -> dict[str, bytes]:
        """The files of a redacted snapshot, by relative path: of everything, or of these apps and their sets.

        Unless `whole`, one of some apps is kept small enough to store. Fetching its logs and events takes time.
        """
        return capture(self._evidence, app_keys, whole=whole or app_keys is None)

    def ages(self) -> dict[tuple[str, Kind], float]:
        """Seconds since each watch last heard from its API server. A healthy one stays under `watch_seconds`."""
        now = time.monotonic()
        ages: dict[tuple[str, Kind], float] = {}
        for watcher in self._watchers():
            ages[watcher.cluster, watcher.kind] = max(ages.get((watcher.cluster, watcher.kind), 0), now - watcher.heard)
        return ages

    def problems(self) -> list[str]:
        """What cannot be seen, each as one line with its cause and remedy."""
        problems = [watcher.problem for watcher in self._argocd_objects.watchers]
        problems += [problem for cluster in self._all_clusters for problem in cluster.problems]
        problems += [warning for watcher in self._watchers() for warning in watcher.warnings]
        return [problem for problem in dict.fromkeys([*problems, self._fetcher.argocd_problem]) if problem]

    def close(self) -> None:
        self._closed.set()
        self._context.inbox.close()
        self._fetcher.close()
        for watcher in self._watchers():
            watcher.close()

    def _check_hub(self) -> None:
        if self._options.standalone is None:
            require_argocd(self._hub, self._options.argocd_places, self._context.redactor)
        else:
            require(self._hub, RESOURCES[Kind.POD], (self.namespace,), self._context.redactor)

    def _wait_for_hub(self) -> None:
        try:
            wait_for_hub(self._check_hub, self._closed, partial(setattr, self, "hub_away", True))
        except Exception as error:
            self._context.inbox.post(partial(_raise, error))
        else:
            self._context.inbox.post(self._start_watching)

    def _start_watching(self) -> None:
        self._started, self.hub_away = True, False
        _allow_connections()
        if self._options.standalone is None:
            self._argocd_objects.start(self._hub)
        else:
            self._namespaces_of(HUB).add_namespaces({self.namespace})
        threading.Thread(target=self._schedule_cleanup, name="fleet cleanup", daemon=True).start()

    @property
    def _all_clusters(self) -> list[TenantNamespaces]:
        """A copy, since any thread may ask."""
        return list(self._clusters.values())

    def _watchers(self) -> list[Watcher]:
        return self._argocd_objects.watchers + [watcher for one in self._all_clusters for watcher in one.watchers]

    def _need(self, app: App) -> None:
        if app.cluster is not None:
            watched = self._clusters.get(app.cluster)
            if new := app.namespaces - watched.namespaces if watched else app.namespaces:
                self._wanted[app.cluster] |= new

    def _namespaces_of(self, cluster: str) -> TenantNamespaces:
        if cluster not in self._clusters:
            options = self._options
            api = self._hub if cluster == HUB else Api(self._kubeconfig, cluster, options.timeout)
            allowed = set(options.namespaces) if options.standalone is None else {self.namespace}
            self._clusters[cluster] = TenantNamespaces(self.world, self._context, api, allowed, self._fetcher.save_logs)
        return self._clusters[cluster]

    def _api_of(self, cluster: str, namespace: str | None) -> Api | None:
        watched = self._clusters.get(cluster)
        return watched.api if watched and (namespace is None or watched.reads(namespace)) else None

    def _awaits_list(self, watcher: Watcher, now: float) -> bool:
        """The hub answered at the start, so a list that fails now gets a few more tries."""
        return watcher.coverage is Coverage.UNLISTED or (
            watcher.coverage is Coverage.STALE and now - watcher.heard < _LONGEST_WAIT
        )

    def _awaits_cluster(self, watched: TenantNamespaces, waited: float) -> bool:
        # Until the Applications were listed, it may have been silent because it was asked nothing.
        answers = min(time.monotonic() - watched.api.answered, waited) < _SPOKE_SILENCE and waited < _LONGEST_WAIT
        if watched.unlisted:
            return watched.api is self._hub or answers
        return answers and self._fetcher.prefetches(watched.api.cluster)

    def _log_problems(self) -> None:
        problems = self.problems()
        for problem in problems:
            if problem not in self._logged:
                log.warning("cannot_see", problem=problem)
        if self._logged and not problems:
            log.info("sees_again")
        self._logged = set(problems)

    def _schedule_cleanup(self) -> None:
        while not self._closed.wait(self._options.watch_seconds):
            self._kubeconfig.reload()
            self._context.inbox.post(self._clean_up)

    def _clean_up(self) -> None:
        self._fetcher.clean_up()
        self._argocd_objects.rematch()
        if self._options.standalone is None:
            needed: dict[str | None, set[str]] = defaultdict(set)
            for app in self._argocd_objects.needed():
                needed[app.cluster] |= app.namespaces
            self._requested = {r for r in self._requested if self.world.lookup(r.cluster, r.owner).object}
            for request in self._requested:
                needed[request.cluster].add(request.namespace)
            for cluster, watched in self._clusters.items():
                watched.release(needed[cluster])
            self._clusters = {cluster: watched for cluster, watched in self._clusters.items() if watched.namespaces}


def _allow_connections() -> None:
    """Each cluster takes a connection for each kind, and a shell's usual soft limit is 1,024 open files."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # macOS reports no hard limit, and refuses that as the soft one.
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def _raise(error: Exception) -> None:
    raise error

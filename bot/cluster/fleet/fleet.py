"""Wires the feeds of all clusters and the fetcher to one world."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterable

import structlog

from bot.cluster.access.api import Api
from bot.cluster.access.kubeconfig import Kubeconfig
from bot.cluster.access.problems import require, require_argocd
from bot.cluster.decode import Decoder
from bot.cluster.fleet.argocd import ArgoCDApi
from bot.cluster.fleet.capture import capture
from bot.cluster.fleet.evidence import Evidence
from bot.cluster.fleet.feed import Feed, Wiring
from bot.cluster.fleet.fetcher import Fetcher, OnLog
from bot.cluster.fleet.inbox import Inbox
from bot.cluster.fleet.roster import Roster
from bot.cluster.fleet.tenancy import Tenancy
from bot.cluster.kinds import RESOURCES
from bot.cluster.options import FleetOptions
from bot.errors import LogUnavailable
from bot.model.argocd import App
from bot.model.base import HUB, Kind
from bot.model.evidence import Event, HookLogRef, LogRef, Want
from bot.model.world import Coverage, World
from bot.text.redaction import Redactor

log = structlog.get_logger()

# The first report waits for another cluster only while that one keeps answering, and not for long.
_SPOKE_SILENCE = 3
_PATIENCE = 20


class Fleet:
    def __init__(self, options: FleetOptions, redactor: Redactor, on_log: OnLog | None = None) -> None:
        """`on_log` gets each ended run's log and its text, on a fetching thread. Raises UserError."""
        self.world = World()
        self.ready = False
        self._options = options
        self._kubeconfig = Kubeconfig(options.kubeconfig, options.context)
        self._hub = Api(self._kubeconfig, HUB, options.timeout)
        self._wiring = wiring = Wiring(options, redactor, Decoder(redactor), Inbox())
        argocd = ArgoCDApi(options.argocd, options.timeout, wiring.decoder, redactor) if options.argocd else None
        self._evidence = Evidence(self.world, wiring, self._api_of, argocd)
        self._fetcher = Fetcher(self._evidence, on_log)
        self._roster = Roster(self.world, wiring, self._kubeconfig.match, self._need)
        self._tenancies: dict[str, Tenancy] = {}
        self._wanted: dict[str, set[str]] = defaultdict(set)  # namespaces not yet handed to their cluster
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
        return self._fetcher.pending + sum(tenancy.unlisted for tenancy in list(self._tenancies.values()))

    def start(self) -> None:
        """After ClusterAway it may be called again."""
        if self._options.standalone is None:
            require_argocd(self._hub, self._options.argocd_places, self._wiring.redactor)
            self._roster.start(self._hub)
        else:
            require(self._hub, RESOURCES[Kind.POD], (self.namespace,), self._wiring.redactor)
            self._tenancy(HUB).adopt({self.namespace})
        threading.Thread(target=self._keep_house, name="fleet housekeeping", daemon=True).start()

    def pump(self, timeout: float) -> None:
        self._wiring.inbox.apply(timeout if self.ready else min(timeout, 0.25))
        if self._closed.is_set():
            return
        now = time.monotonic()
        while self._wanted:
            cluster, namespaces = self._wanted.popitem()
            self._tenancy(cluster).adopt(namespaces)
        if self._apps_listed_at is None and not any(self._lacks(feed, now) for feed in self._roster.feeds):
            self._apps_listed_at = now
            self._wiring.tenants_known.set()
        if self._apps_listed_at is not None:
            self.ready = self.ready or not any(
                self._awaits(t, now - self._apps_listed_at) for t in self._tenancies.values()
            )
        if self.ready and now - self._reviewed_at >= 1:
            self._reviewed_at = now
            self._fetcher.retry()
            self._log_problems()

    def rest(self, seconds: float) -> None:
        """Lets changes gather. A failed hook, or a failure's log, ends it early."""
        self._wiring.inbox.urgent.wait(seconds)

    def want(self, wants: Iterable[Want]) -> None:
        self._fetcher.want(wants)

    def read_log(self, ref: LogRef | HookLogRef) -> str:
        found, text = self._evidence.log(ref)
        if found.error:
            raise LogUnavailable(found.error)
        return text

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
        for feed in self._feeds():
            ages[feed.cluster, feed.kind] = max(ages.get((feed.cluster, feed.kind), 0), now - feed.heard)
        return ages

    def problems(self) -> list[str]:
        """What cannot be seen, each as one line with its cause and remedy."""
        problems = [feed.problem for feed in self._roster.feeds]
        problems += [problem for tenancy in list(self._tenancies.values()) for problem in tenancy.problems]
        return [problem for problem in dict.fromkeys([*problems, self._fetcher.argocd_problem]) if problem]

    def close(self) -> None:
        self._closed.set()
        self._wiring.inbox.close()
        self._fetcher.close()
        for feed in self._feeds():
            feed.close()
        self._wiring.tenants_known.set()
        for api in (self._hub, self._evidence.argocd, *(tenancy.api for tenancy in list(self._tenancies.values()))):
            if api:
                api.close()

    def _feeds(self) -> list[Feed]:
        return [*self._roster.feeds, *(feed for tenancy in list(self._tenancies.values()) for feed in tenancy.feeds)]

    def _need(self, app: App) -> None:
        if app.cluster is not None:
            tenancy = self._tenancies.get(app.cluster)
            if new := app.namespaces - tenancy.namespaces if tenancy else app.namespaces:
                self._wanted[app.cluster] |= new

    def _tenancy(self, cluster: str) -> Tenancy:
        if cluster not in self._tenancies:
            options = self._options
            api = self._hub if cluster == HUB else Api(self._kubeconfig, cluster, options.timeout)
            allowed = set(options.namespaces) if options.standalone is None else {self.namespace}
            self._tenancies[cluster] = Tenancy(self.world, self._wiring, api, allowed, self._fetcher.save_logs)
        return self._tenancies[cluster]

    def _api_of(self, cluster: str, namespace: str) -> Api | None:
        tenancy = self._tenancies.get(cluster)
        return tenancy.api if tenancy and tenancy.reads(namespace) else None

    def _lacks(self, feed: Feed, now: float) -> bool:
        """The hub answered at the start, so a list that fails now gets a few more tries."""
        return feed.coverage is Coverage.UNLISTED or (feed.coverage is Coverage.STALE and now - feed.heard < _PATIENCE)

    def _awaits(self, tenancy: Tenancy, waited: float) -> bool:
        # Until the Applications were listed, it may have been silent because it was asked nothing.
        answers = min(time.monotonic() - tenancy.api.answered, waited) < _SPOKE_SILENCE and waited < _PATIENCE
        return bool(tenancy.unlisted) and (tenancy.api is self._hub or answers)

    def _log_problems(self) -> None:
        problems = self.problems()
        for problem in problems:
            if problem not in self._logged:
                log.warning("cannot_see", problem=problem)
        if self._logged and not problems:
            log.info("sees_again")
        self._logged = set(problems)

    def _keep_house(self) -> None:
        while not self._closed.wait(self._options.watch_seconds):
            self._kubeconfig.reload()
            self._wiring.inbox.post(self._tidy)

    def _tidy(self) -> None:
        self._fetcher.tidy()
        self._roster.rematch()
        if self._options.standalone is None:
            needed: dict[str | None, set[str]] = defaultdict(set)
            for app in self.world.apps.values():
                needed[app.cluster] |= app.namespaces
            for cluster, tenancy in self._tenancies.items():
                tenancy.release(needed[cluster])

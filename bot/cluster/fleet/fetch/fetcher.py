"""Decides what to fetch and when, and puts the results into the world. It belongs to the world's thread."""

import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import partial

import structlog
from msgspec.structs import replace

from bot.cluster.client.http import RequestError
from bot.cluster.fleet.fetch import objects, retention
from bot.cluster.fleet.fetch.pool import PriorityPool
from bot.cluster.fleet.fetch.reader import WHOLE_LOG
from bot.cluster.fleet.fetch.sources import EvidenceReader
from bot.cluster.logs import compared
from bot.errors import UserError
from bot.model.base import ObjectRef
from bot.model.evidence import DesiredRef, EventsRef, FetchRequest, HookLogRef, Log, LogRef, ProbeRef, TreeRef, runs
from bot.model.objects import Lookup, ObjectRequest, Presence
from bot.model.workloads import Pod, Run

log = structlog.get_logger()

OnLog = Callable[[Log, str], None]
Outcome = Callable[[], float | None] | None
"""Applies a result on the world's thread. It may return the seconds until the next fetch, if not the usual ones."""

_REFRESH = 20.0  # Diagnosis asks every 30 s, counted from the start of the last fetch and not its end.
_RETRIES = (1.0, 5.0, 30.0, 120.0)  # for the log of an ended run, which nobody asks for twice
_FINAL_LOG_REFRESH = 3600.0
_EVENTS_KEPT = 900
_TREES_KEPT = 180
_OBJECTS_KEPT = 3600  # after the last request, and for longer while an app lists the object or it owns something
_PASSED_HOOK_LINES = 200
_ARGOCD = ""  # the cluster name of the pools for Argo CD's API
# Each has its own threads, so pods that do not answer a probe cannot delay a failed hook's log.
_THREADS = {"logs": 4, "events": 2, "objects": 4, "lists": 2, "probes": 4, "manifests": 2, "trees": 2, "passing": 1}
_LISTED_FROM = 50  # objects of one kind in one cluster
_MOST_COMPARISONS = 32  # Each holds its log in memory while it waits.


class Fetcher:
    """Runs each fetch request once at a time on a bounded pool, and delays its repetition."""

    def __init__(self, evidence: EvidenceReader, on_log: OnLog | None) -> None:
        self.argocd_problem = ""
        self._evidence, self._world, self._on_log = evidence, evidence.world, on_log
        self._pools: dict[tuple[str, str], PriorityPool] = {}
        self._running: set[Hashable] = set()
        self._not_before: dict[Hashable, float] = {}
        self._failed: dict[LogRef, tuple[int, float, Run]] = {}  # the tries so far, when the next is due, the end
        self._stopped: set[LogRef] = set()  # runs of hooks that were seen to end as their pod was deleted
        self._comparing: set[Hashable] = set()
        self._listed: dict[str, list[Hashable]] = {}  # the keys of the lists that `prefetch` began, by cluster
        self._events_asked: dict[EventsRef, float] = {}
        self._trees_asked: dict[str, float] = {}
        self._objects_asked: dict[tuple[str, ObjectRef], float] = {}

    @property
    def pending(self) -> int:
        return len(self._running)

    def want(self, wants: Iterable[FetchRequest]) -> None:
        for want in wants:
            match want:
                case LogRef():
                    pod = self._world.objects(want.cluster, want.namespace).pods.get(want.pod)
                    self._want_log(want, dict(runs(want.cluster, pod)).get(want) if pod else None)
                case HookLogRef():
                    self._start(want, _ARGOCD, "logs", partial(self._hook_log, want))
                case EventsRef():
                    self._events_asked[want] = time.monotonic()
                    self._start(want, want.cluster, "events", partial(self._events, want))
                case ObjectRequest():
                    self._objects_asked[want.cluster, want.ref] = time.monotonic()
                    since = max(want.since, self._world.lookup(want.cluster, want.ref).since)
                    # A request with a newer `since` is another key, so it does not wait for the last one's delay.
                    self._start(want, want.cluster, "objects", partial(self._lookup, want, since))
                case ProbeRef():
                    self._start(want, want.cluster, "probes", partial(self._answer, want))
                case TreeRef():
                    self._trees_asked[key := f"{want.app_namespace}/{want.app}"] = time.monotonic()
                    self._start(want, _ARGOCD, "trees", partial(self._tree, key))
                case DesiredRef():
                    known = self._world.desired.get(f"{want.app_namespace}/{want.app}")
                    if known is None or known.revisions != want.revisions:
                        self._start(want, _ARGOCD, "manifests", partial(self._desired, want))

    def prefetch(self, requests: Iterable[ObjectRequest]) -> None:
        """Lists each kind of which many objects are wanted. The others are fetched singly, when diagnosis asks."""
        kinds: dict[tuple[str, str, str], list[ObjectRequest]] = defaultdict(list)
        for request in requests:
            kinds[request.cluster, request.ref.group, request.ref.kind].append(request)
        for key, alike in kinds.items():
            if len(alike) >= _LISTED_FROM:
                self._listed.setdefault(cluster := alike[0].cluster, []).append(key)
                self._start(key, cluster, "lists", partial(self._lookups, cluster, alike))

    def prefetches(self, cluster: str) -> bool:
        return not self._running.isdisjoint(self._listed.get(cluster, ()))

    def save_logs(self, cluster: str, before: Pod | None, pod: Pod, live: bool) -> None:
        """Retries, delete policies and TTLs destroy logs within seconds, so this does not wait for a diagnosis."""
        job = self._world.objects(cluster, pod.namespace).jobs.get(pod.owner_name) if pod.owner_kind == "Job" else None
        # A pod can arrive before its Job, which may turn out to be a hook.
        hook = bool(pod.hook or (job.hook if job else pod.owner_kind == "Job"))
        if not hook and (job or not live):
            return
        known = dict(runs(cluster, before)) if before else {}
        for ref, end in runs(cluster, pod):
            if end is None:
                if hook and pod.deleted and not (before and before.deleted):  # as by its Job's deadline
                    fetch = partial(self._log, ref, None, WHOLE_LOG, keep=True, stopped=True)
                    self._start((ref, "deleted"), cluster, "logs", fetch)
            elif known.get(ref) is None:
                if hook and pod.deleted and ref in known:
                    self._stopped.add(ref)
                if end.exit_code and (hook or not pod.deleted):
                    self._want_log(ref, end, urgent=live and hook)
                elif hook and live:  # `compare` sets it beside a failed one.
                    self._want_log(ref, end, urgent=False)

    def retry(self) -> None:
        now = time.monotonic()
        for ref, (tries, due, end) in list(self._failed.items()):
            if due <= now:
                self._failed[ref] = tries, float("inf"), end
                self._want_log(ref, end, urgent=False)

    def clean_up(self) -> None:
        now = time.monotonic()
        self._not_before = {key: due for key, due in self._not_before.items() if due > now}
        self._failed = {ref: failure for ref, failure in self._failed.items() if self._has_pod(ref)}
        self._stopped = set(filter(self._has_pod, self._stopped))
        for ref in [ref for ref, asked in self._events_asked.items() if now - asked > _EVENTS_KEPT]:
            del self._events_asked[ref]
            self._world.put_events(ref.cluster, ref.namespace, ())
        for app_key in [app_key for app_key, asked in self._trees_asked.items() if now - asked > _TREES_KEPT]:
            del self._trees_asked[app_key]
            self._world.put_tree(app_key, None)
        old = [key for key, asked in self._objects_asked.items() if now - asked > _OBJECTS_KEPT]
        for key in old:
            del self._objects_asked[key]
        self._objects_asked |= dict.fromkeys(objects.forget_unused(self._world, old), now)
        retention.trim_world(self._world, time.time())

    def close(self) -> None:
        for pool in list(self._pools.values()):
            pool.close()

    def _has_pod(self, ref: LogRef) -> bool:
        return ref.pod in self._world.objects(ref.cluster, ref.namespace).pods

    def _want_log(self, ref: LogRef, end: Run | None, *, urgent: bool = True) -> None:
        present = self._world.objects(ref.cluster, ref.namespace)
        if known := present.logs.get(ref.key):
            pod = present.pods.get(ref.pod)
            if (known.exit_code is not None and not known.error) or pod is None or pod.uid != ref.pod_uid:
                return
        stopped = ref in self._stopped
        lines = _PASSED_HOOK_LINES if end and not end.exit_code and not stopped else WHOLE_LOG
        fetch = partial(self._log, ref, end, lines, keep=False, stopped=stopped)
        self._start((ref, end is None), ref.cluster, "logs", fetch, urgent=urgent)

    def _want_comparison(self, found: Log, text: str) -> None:
        """The post does not wait for a passing run's log. Its message is edited if that log changes the excerpt."""
        self._comparing &= self._running
        if len(self._comparing) < _MOST_COMPARISONS:
            self._comparing.add(key := (found.ref, "passing"))
            self._start(key, "", "passing", partial(self._compare, found, text))

    def _start(self, key: Hashable, cluster: str, kind: str, fetch: Callable[[], Outcome], urgent: bool = True) -> None:
        if key in self._running and urgent:
            self._pools[cluster, kind].prioritize(key)
        if key in self._running or time.monotonic() < self._not_before.get(key, float("-inf")):
            return
        if (cluster, kind) not in self._pools:
            self._pools[cluster, kind] = PriorityPool(f"fetch {kind} {cluster}".strip(), _THREADS[kind])
        if self._pools[cluster, kind].submit(key, partial(self._fetch, key, fetch), urgent=urgent):
            self._running.add(key)

    def _finish(self, key: Hashable, outcome: Outcome) -> None:
        self._running.discard(key)
        self._not_before[key] = time.monotonic() + ((outcome() if outcome else None) or _REFRESH)

    def _store_log(self, found: Log) -> None:
        ref = found.ref
        known = self._world.objects(ref.cluster, ref.namespace).logs.get(ref.key)
        if (
            known is None
            or known.error
            or not (found.error or (found.exit_code is None and known.exit_code is not None))
        ):
            self._world.put_log(found)
            retention.trim_namespace(self._world, found)

    def _store_lookup(self, request: ObjectRequest, found: Lookup) -> None:
        known = self._world.lookup(request.cluster, request.ref)
        # A request that failed, or that was overtaken by a later one, does not replace an answer.
        failed = found.presence is Presence.UNREADABLE and known.presence is Presence.FOUND
        if not failed and found.since >= known.since:
            self._world.put_lookup(request.cluster, request.ref, found)

    def _store_lookups(self, requests: list[ObjectRequest], found: dict[ObjectRef, Lookup]) -> None:
        for request in requests:
            # A slow list ends after diagnosis has begun, and what that has read singly is newer.
            if request.ref in found and self._world.lookup(request.cluster, request.ref).presence is Presence.PENDING:
                self._objects_asked[request.cluster, request.ref] = time.monotonic()
                self._store_lookup(request, replace(found[request.ref], since=request.since))

    def _tried(self, ref: LogRef, end: Run | None, *, failed: bool) -> float:
        tries = self._failed.pop(ref, (0,))[0]
        if not failed or end is None or tries == len(_RETRIES):
            return _REFRESH
        self._failed[ref] = tries + 1, time.monotonic() + _RETRIES[tries], end
        return _RETRIES[tries] / 2

    # The rest runs on the pools' threads.

    def _fetch(self, key: Hashable, fetch: Callable[[], Outcome]) -> None:
        outcome = None
        try:
            outcome = fetch()
        finally:
            self._evidence.context.inbox.post(partial(self._finish, key, outcome))

    def _log(self, ref: LogRef, end: Run | None, lines: int, *, keep: bool, stopped: bool = False) -> Outcome:
        found, text = self._evidence.log(ref, end, lines)
        self._deliver(replace(found, stopped=stopped), text, keep=keep)
        return partial(self._tried, ref, end, failed=bool(found.error))

    def _hook_log(self, ref: HookLogRef) -> Outcome:
        found, text = self._evidence.log(ref)
        self._deliver(found, text, keep=False)
        return lambda: _FINAL_LOG_REFRESH if found.exit_code and not found.error else _REFRESH

    def _deliver(self, found: Log, text: str, *, keep: bool) -> None:
        # A message waits for the excerpt, and must not wait for a slow store too.
        self._evidence.context.inbox.post(partial(self._store_log, found), urgent=bool(found.exit_code))
        self._evidence.passing.remember(found, text)
        if self._on_log and not found.error and (keep or found.exit_code is not None):
            self._on_log(found, text)
        if found.exit_code and text and self._evidence.passing.may_improve(found, text):
            self._evidence.context.inbox.post(partial(self._want_comparison, found, text))

    def _compare(self, found: Log, text: str) -> Outcome:
        passing = self._evidence.passing.load(found, self._evidence.text)
        if not passing or (better := compared(found, text, passing)) == found:
            return None
        if self._on_log:
            self._on_log(better, text)
        return partial(self._store_log, better)

    def _events(self, ref: EventsRef) -> Outcome:
        try:
            events = self._evidence.events(ref.cluster, ref.namespace)
        except UserError as error:
            log.debug("events_unread", problem=str(error))
            return None
        return partial(self._world.put_events, ref.cluster, ref.namespace, events)

    def _lookup(self, request: ObjectRequest, since: float) -> Outcome:
        return partial(self._store_lookup, request, replace(self._evidence.lookup(request), since=since))

    def _lookups(self, cluster: str, requests: list[ObjectRequest]) -> Outcome:
        found = self._evidence.lookups(cluster, [request.ref for request in requests])
        return partial(self._store_lookups, requests, found)

    def _answer(self, ref: ProbeRef) -> Outcome:
        return partial(self._world.put_answer, ref, self._evidence.answer(ref))

    def _desired(self, ref: DesiredRef) -> Outcome:
        try:
            desired = self._evidence.desired(ref)
        except RequestError as error:
            self._note_argocd_error(error)
            return None
        if desired is None:
            return None
        self.argocd_problem = ""
        return partial(self._world.put_desired, f"{ref.app_namespace}/{ref.app}", desired)

    def _tree(self, app_key: str) -> Outcome:
        try:
            tree, self.argocd_problem = self._evidence.tree(app_key), ""
        except RequestError as error:
            self._note_argocd_error(error)
            tree = None  # An old tree would clear a resource that has failed since.
        return partial(self._world.put_tree, app_key, tree)

    def _note_argocd_error(self, error: RequestError) -> None:
        if error.status in (0, 401, 403):  # Any other status is about one app, whose conditions say so.
            reason = error.redacted(self._evidence.context.redactor)
            self.argocd_problem = f"Cannot use Argo CD's API: {reason}. Check its URL and the token's rights."

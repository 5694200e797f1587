"""What every rule is given."""

import shlex
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager

from bot.diagnosis.evidence import Evidence, quoted, saved
from bot.diagnosis.findings import Result, Wait
from bot.diagnosis.kubernetes.owners import OwnerIndex, OwnerIndexes
from bot.diagnosis.memory import NOTHING, AppState
from bot.diagnosis.policy import Policy
from bot.model.argocd import App
from bot.model.base import HUB, ObjectRef
from bot.model.evidence import Event, EventsRef, FetchRequest, LogRef, newest_first, relay_cluster
from bot.model.objects import Lookup, ObjectRequest, Presence
from bot.model.report import Finding
from bot.model.tracking import events_of
from bot.model.workloads import Run

REFRESH = 60.0
"""How often events, a running container's log and the wanted manifests are fetched again while a rule needs them."""


class RuleContext:
    """The cluster's objects and the time, for one diagnosis of one app or set.

    It also collects what the rules ask for: evidence to fetch, and the time of the next diagnosis.
    """

    def __init__(
        self,
        owner_indexes: OwnerIndexes,
        cluster: str,
        policy: Policy,
        now: float,
        memory: AppState = NOTHING,
        *,
        first_diagnosis: bool = True,
    ) -> None:
        self.world = owner_indexes.world
        self.cluster = cluster
        self.policy = policy
        self.stall_after = policy.stall_after
        self.now = now
        # `--after` moves `now` forward. Rules that compare with recent timestamps need the time of observation.
        self.observed = now if self.world.taken_at is None else self.world.taken_at
        self.memory = memory
        self.first_diagnosis = first_diagnosis
        self.wants: list[FetchRequest] = []
        self.reads: set[Hashable] = set()  # the places, apps, objects and clusters whose changes matter to the result
        self.due: float | None = None
        self.noticed: dict[str, float] = {}
        self.last_progress = now
        self.stalled = False  # the stall time has run out, and nothing that the app waits for has a deadline of its own
        self._owner_indexes = owner_indexes

    def owners(self, namespace: str) -> OwnerIndex:
        self.reads.add((self.cluster, namespace))
        return self._owner_indexes.of(self.cluster, namespace)

    def namespaces_below(self, ref: ObjectRef) -> set[str]:
        return self._owner_indexes.namespaces_below(self.cluster, ref)

    def app(self, key: str) -> App | None:
        self.reads.add(key)
        return self.world.app(key)

    def apps_of_set(self, key: str) -> list[str]:
        return self._owner_indexes.apps_by_set.get(key, [])

    @contextmanager
    def nested(self, app: App) -> Iterator["RuleContext"]:
        """The context of an app that this one deploys. What its rules ask for is asked for by this one."""
        cluster, memory = app.cluster or "", self.memory.nested.get(app.key, NOTHING)
        inner = RuleContext(
            self._owner_indexes, cluster, self.policy, self.now, memory, first_diagnosis=self.first_diagnosis
        )
        inner.wants, inner.reads = self.wants, self.reads
        self.reads |= {cluster, *((app.cluster or relay_cluster(app.key), namespace) for namespace in app.namespaces)}
        yield inner
        self.recheck_at(inner.due or 0)

    def recheck_at(self, at: float) -> None:
        if at > self.now and (self.due is None or at < self.due):
            self.due = at

    def has_lasted(self, since: float | None, patience: float) -> bool:
        """Whether `patience` has run out. If not, the app is diagnosed again when it does."""
        if wait := self.wait(since, patience):
            self.recheck_at(wait.until)
        return wait is None

    def wait(self, since: float | None, patience: float) -> Wait | None:
        """Returns a Wait until `patience` has run out, and nothing after that."""
        at = (self.last_progress if since is None else since) + patience
        return Wait(at) if self.now < at else None

    def split(self, results: Iterable[Result]) -> tuple[list[Finding], list[Wait]]:
        """Separates the results of rules, and schedules another diagnosis for the end of each wait."""
        results = list(results)
        waits = [result for result in results if isinstance(result, Wait)]
        for wait in waits:
            self.recheck_at(wait.until)
        return [result for result in results if isinstance(result, Finding)], waits

    def overdue(self) -> bool:
        return self.has_lasted(self.last_progress, self.stall_after)

    def first_seen(self, symptom: str, began: float | None = None) -> float:
        """Returns when a symptom was first seen. `began` is a guess, used if stepwatch was not watching then."""
        guess = min(began, self.now) if began is not None and self.first_diagnosis else self.now
        return self.noticed.setdefault(symptom, self.memory.noticed.get(symptom, guess))

    def events_about(self, namespace: str, kind: str, name: str, uid: str = "") -> list[Event]:
        """An object's own events, newest first."""
        named = (event for event in self.events(namespace) if (event.kind, event.name) == (kind, name))
        return newest_first(event for event in named if event.uid == uid or not (event.uid and uid))

    def warnings(self, namespace: str, kind: str, name: str, uid: str = "") -> list[Event]:
        return [event for event in self.events_about(namespace, kind, name, uid) if event.type == "Warning"]

    def warnings_of(self, namespace: str, objects: Iterable[str]) -> list[Event]:
        """The warnings of these objects ("Kind/name") and of what they created, newest first."""
        return newest_first(event for event in events_of(objects, self.events(namespace)) if event.type == "Warning")

    def events(self, namespace: str) -> tuple[Event, ...]:
        self.keep_fresh(ref := EventsRef(self.cluster, namespace))
        self.reads.add(ref)
        return self.world.objects(self.cluster, namespace).events

    def lookup(self, ref: ObjectRef, since: float = 0.0, *, every: float = REFRESH, poll: bool = True) -> Lookup:
        """Returns what is known of an object of a kind that is not watched, and keeps that up to date.

        Without `poll`, it is fetched only until there is an answer from after its last change at `since`.
        """
        known = self.world.lookup(self.cluster, ref)
        if poll or known.presence in (Presence.PENDING, Presence.UNREADABLE) or known.since < since:
            self.keep_fresh(ObjectRequest(self.cluster, ref, since), every)
            self.reads.add((self.cluster, ref))
        return known

    def keep_fresh(self, want: FetchRequest, every: float = REFRESH) -> None:
        self.wants.append(want)
        self.recheck_at(self.now + every)

    def evidence(self, ref: LogRef, end: Run | None) -> Evidence:
        """Returns the excerpt of one run's log, and requests the log if it has not been fetched."""
        log = self.world.objects(ref.cluster, ref.namespace).logs.get(ref.key)
        if end is None:
            self.keep_fresh(ref)
        elif log is None or (log.exit_code is None and not log.error):
            self.wants.append(ref)
        if log and log.excerpt:
            return saved(log)
        # A termination message may be the log's own tail, and it outlives the log.
        if end and end.message and log:
            return quoted(end.message)._replace(log=ref)
        if log is None:
            return Evidence(log=ref, pending=True)
        missing = f"Its log is not available: {log.error.rstrip('.')}." if log.error else "Its log is empty."
        return Evidence(log=ref, missing=missing)

    def kubectl(self, namespace: str, *words: str) -> str:
        context = () if self.cluster == HUB else ("--context", self.cluster)
        return shlex.join(("kubectl", *words, *(("-n", namespace) if namespace else ()), *context))

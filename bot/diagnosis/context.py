"""One judging of an app or a set: its surroundings, the time, and what the judging asks for."""

import shlex
from collections.abc import Iterable

from bot.diagnosis.evidence import Evidence, quoted, saved
from bot.diagnosis.findings import Result, Wait
from bot.diagnosis.kubernetes.owners import OwnerIndex, OwnerIndexes
from bot.diagnosis.memory import NOTHING, AppState
from bot.diagnosis.policy import Policy
from bot.model.base import HUB
from bot.model.evidence import Event, EventsRef, FetchRequest, LogRef
from bot.model.report import Finding
from bot.model.workloads import Run

REFRESH = 60.0
"""How often events, a running container's log and what Git wants are asked for again while they matter."""


class RuleContext:
    def __init__(
        self,
        owner_indexes: OwnerIndexes,
        cluster: str,
        policy: Policy,
        now: float,
        memory: AppState = NOTHING,
        *,
        first_sight: bool = True,
    ) -> None:
        self.world = owner_indexes.world
        self.cluster = cluster
        self.policy = policy
        self.stall_after = policy.stall_after
        self.now = now
        # `--after` moves `now` on, while what the objects say of the recent past stays as it was observed.
        self.observed = now if self.world.taken_at is None else self.world.taken_at
        self.memory = memory
        self.first_sight = first_sight
        self.wants: list[FetchRequest] = []
        self.due: float | None = None
        self.noticed: dict[str, float] = {}
        self.silent_since = now
        self._owner_indexes = owner_indexes

    def owners(self, namespace: str) -> OwnerIndex:
        return self._owner_indexes.of(self.cluster, namespace)

    def judge_again(self, at: float) -> None:
        if at > self.now and (self.due is None or at < self.due):
            self.due = at

    def ripe(self, since: float | None, patience: float) -> bool:
        """Whether `patience` has run out. If not, the app is judged again when it does."""
        at = (self.silent_since if since is None else since) + patience
        self.judge_again(at)
        return self.now >= at

    def wait(self, since: float | None, patience: float) -> Wait | None:
        """Returns a Wait until `patience` has run out, and nothing after that."""
        at = (self.silent_since if since is None else since) + patience
        return Wait(at) if self.now < at else None

    def split(self, results: Iterable[Result]) -> tuple[list[Finding], list[Wait]]:
        """Separates the results of rules, and schedules another diagnosis for the end of each wait."""
        results = list(results)
        waits = [result for result in results if isinstance(result, Wait)]
        for wait in waits:
            self.judge_again(wait.until)
        return [result for result in results if isinstance(result, Finding)], waits

    def overdue(self) -> bool:
        return self.ripe(self.silent_since, self.stall_after)

    def notice(self, symptom: str, began: float | None = None) -> float:
        """When a symptom without a timestamp of its own began. `began` is a guess, used if nobody was watching."""
        guess = min(began, self.now) if began is not None and self.first_sight else self.now
        return self.noticed.setdefault(symptom, self.memory.noticed.get(symptom, guess))

    def warnings(self, namespace: str, kind: str, name: str, uid: str = "") -> list[Event]:
        """An object's warning events, newest first."""
        return [
            event
            for event in self.all_warnings(namespace)
            if (event.kind, event.name) == (kind, name) and (event.uid == uid or not (event.uid and uid))
        ]

    def all_warnings(self, namespace: str) -> list[Event]:
        return sorted(
            (e for e in self.events(namespace) if e.type == "Warning"), key=lambda e: -(e.last or e.first or 0)
        )

    def events(self, namespace: str) -> tuple[Event, ...]:
        self.keep_fresh(EventsRef(self.cluster, namespace))
        return self.world.space(self.cluster, namespace).events

    def keep_fresh(self, want: FetchRequest, every: float = REFRESH) -> None:
        self.wants.append(want)
        self.judge_again(self.now + every)

    def evidence(self, ref: LogRef, end: Run | None) -> Evidence:
        """The excerpt of one run's log, which is asked for if it is not here."""
        log = self.world.space(ref.cluster, ref.namespace).logs.get(ref.key)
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
        return shlex.join(("kubectl", *words, "-n", namespace, *context))

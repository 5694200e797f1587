"""The one writer: it puts reports before the incident engine, and stores what the engine decides.

Only a replica that leads does so. A standby just keeps the newest report, to begin with when its turn comes.
"""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import structlog

from bot.diagnosis.memory import AppState
from bot.model.report import Report
from bot.notify.engine import Engine
from bot.notify.options import Options
from bot.service.failover_guard import FailoverGuard
from bot.service.state_writer import StateWriter
from bot.slack.delivery import OutboxWorker, Recovered, Sender
from bot.store import keys
from bot.store.outbox import LeaseLost, Outbox
from bot.store.repository import Repository

Capture = Callable[[Sequence[str]], Mapping[str, bytes]]

# How long a new leader waits to learn what is in Slack already. With an empty store that is all it can know.
_SURVEY_WAIT, _SURVEY_WAIT_WHEN_BLANK = 2.0, 60.0
_STOP_WAIT = 3.0
_GIVE_UP_AFTER = 60.0
_IDLE = 1.0

log = structlog.get_logger()


class Notifier:
    def __init__(self, repository: Repository, options: Options, sender: Sender, capture: Capture) -> None:
        self._repository = repository
        self._engine = Engine(options)
        self._guard = FailoverGuard()
        self._sender = sender
        self._capture = capture
        self._worker = OutboxWorker(sender, self._recovered)
        self._snapshot_pool = ThreadPoolExecutor(1, "capture")
        self._inbox = threading.Lock()
        self._report: Report | None = None
        self._memory: dict[str, AppState] = {}
        self._changed_memory: set[str] = set()
        self._chores: set[str] = set()
        self._found: list[tuple[Outbox, list[Recovered]]] = []
        self._writer: StateWriter | None = None
        self._wait_until = 0.0
        self._turned: float | None = None
        self._failure: Exception | None = None
        self._wake = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="desk", daemon=True)

    def memory(self) -> dict[str, AppState]:
        """What diagnosis remembered, for a judge that starts. After that every replica's judge keeps its own."""
        stored = self._repository.replica.all(keys.MEMORIES)
        decoded = {key: keys.decode(key, bytes(raw), AppState) for key, raw in stored.items()}
        with self._inbox:
            self._memory = {key: memory for key, memory in decoded.items() if memory is not None}
            return dict(self._memory)

    def start(self) -> None:
        """Raises UserError for a wrong token or default channel."""
        self._sender.check()
        self._repository.replica.on_change = self._wake.set
        self._worker.start()
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()
        if self._thread.is_alive():
            self._thread.join()
        self._worker.stop(_STOP_WAIT)
        self._snapshot_pool.shutdown(wait=False, cancel_futures=True)

    def consider(self, report: Report, remember: Mapping[str, AppState | None]) -> None:
        """Never blocks. The newest report wins, and no change of memory is lost."""
        with self._inbox:
            self._report = report
            self._changed_memory.update(remember)
            for key, memory in remember.items():
                if memory is None:
                    self._memory.pop(key, None)
                else:
                    self._memory[key] = memory
        self._wake.set()

    def check_versions(self) -> None:
        self._enqueue("versions")

    def digest(self) -> None:
        self._enqueue("digest")

    @property
    def leader(self) -> bool:
        return self._repository.replica.term is not None

    @property
    def outbox_size(self) -> int:
        return len(self._repository.replica.all(keys.OUTBOX))

    @property
    def outbox_age(self) -> float:
        """Seconds that the oldest unsent intent has waited; 0 with none."""
        now = time.time()
        return max((now - intent.at for intent in self._repository.replica.all(keys.OUTBOX).values()), default=0.0)

    @property
    def delivery_problem(self) -> str:
        return self._worker.problem

    @property
    def idle_for(self) -> float:
        """Seconds since its loop last turned, which it does every second unless it hangs; 0 before the start."""
        return 0.0 if self._turned is None else time.monotonic() - self._turned

    @property
    def failure(self) -> Exception | None:
        """Why no more alerts will come from this process."""
        return self._failure or self._repository.replica.failure

    def _enqueue(self, chore: str) -> None:
        if self.leader:  # Every replica has a scheduler, and the leader's counts.
            with self._inbox:
                self._chores.add(chore)
            self._wake.set()

    def _recovered(self, outbox: Outbox, found: list[Recovered]) -> None:
        with self._inbox:
            self._found.append((outbox, found))
        self._wake.set()

    def _run(self) -> None:
        """The next report may not trip what this one did, so only a fault that lasts ends the process."""
        failing_since = None
        while not self._stopping and not self._failure:
            self._turned = time.monotonic()
            self._wake.clear()
            try:
                rest, failing_since = self._turn(), None
            except LeaseLost:
                rest = 0.0
            except Exception as error:
                if failing_since is None:
                    log.exception("desk_failed")
                    failing_since = time.monotonic()
                elif time.monotonic() - failing_since > _GIVE_UP_AFTER:
                    self._failure = error
                rest = _IDLE
            if not self._stopping:
                self._wake.wait(rest)

    def _turn(self) -> float:
        """Says how long to rest."""
        if report := self._report:
            self._guard.observe(report)
        if (writer := self._open_writer()) is None:
            return _IDLE
        with self._inbox:
            found, self._found = self._found, []
        for outbox, recovered in found:
            if outbox is writer.outbox:
                writer.recover(recovered, time.time())
                if recovered:
                    self._guard.inherit(writer.state.incidents.values())
                self._wait_until = 0.0
        if report is None or time.monotonic() < self._wait_until:
            return _IDLE
        return self._decide(writer, self._guard.screen(report))

    def _decide(self, writer: StateWriter, report: Report) -> float:
        with self._inbox:
            chores, self._chores = self._chores, set()
            remembered = {key: self._memory.get(key) for key in self._changed_memory}
            self._changed_memory = set()
        writer.remember(remembered)
        writer.state.acks, writer.state.mutes = self._repository.acks(), self._repository.mutes()
        steps = {"versions": self._engine.check_versions, "digest": self._engine.digest}
        rest = _IDLE
        for step in (self._engine.consider, *(step for chore, step in steps.items() if chore in chores)):
            decision = step(writer.state, report, time.time())
            if decision:
                writer.write(decision)
                self._worker.wake()
            for incident_id, apps in decision.captures.items():
                self._snapshot_pool.submit(self._save_snapshot, incident_id, apps)
            if decision.due is not None:
                rest = min(rest, max(decision.due - time.time(), 0.01))
        writer.file_away(time.time())
        return rest

    def _open_writer(self) -> StateWriter | None:
        term = self._repository.replica.term
        if term != (self._writer.outbox.term if self._writer else None):
            self._writer = None if term is None else StateWriter(self._repository, Outbox(self._repository, term))
            self._worker.assign(self._writer.outbox if self._writer else None)
            if self._writer:
                self._guard.inherit(self._writer.state.incidents.values())
                wait = _SURVEY_WAIT_WHEN_BLANK if self._writer.outbox.blank else _SURVEY_WAIT
                self._wait_until = time.monotonic() + wait
                with self._inbox:
                    self._changed_memory = {*self._memory, *self._repository.replica.all(keys.MEMORIES)}
        return self._writer

    def _save_snapshot(self, incident_id: str, apps: Sequence[str]) -> None:
        try:
            self._repository.save_snapshot(incident_id, self._capture(apps))
        except Exception:
            log.exception("snapshot_not_saved", incident=incident_id)

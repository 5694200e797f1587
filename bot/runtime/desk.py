"""The one writer: it puts reports before the incident engine, and stores what the engine decides.

Only a replica that leads does so. A standby just keeps the newest report, to begin with when its turn comes.
"""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import structlog

from bot.diagnosis.memory import Memory
from bot.incidents.engine import Engine
from bot.incidents.options import Options
from bot.model.report import Report
from bot.runtime.desk_books import Books
from bot.runtime.desk_lag import Lag
from bot.slack.delivery import Courier, Recovered, Sender
from bot.store import shelves
from bot.store.archive import Archive
from bot.store.outbox import Deposed, Outbox

Capture = Callable[[Sequence[str]], Mapping[str, bytes]]

# How long a new leader waits to learn what is in Slack already. With an empty store that is all it can know.
_SURVEY_WAIT, _SURVEY_WAIT_WHEN_BLANK = 2.0, 60.0
_STOP_WAIT = 3.0
_GIVE_UP_AFTER = 60.0
_IDLE = 1.0

log = structlog.get_logger()


class Desk:
    def __init__(self, archive: Archive, options: Options, sender: Sender, capture: Capture) -> None:
        self._archive = archive
        self._engine = Engine(options)
        self._lag = Lag()
        self._sender = sender
        self._capture = capture
        self._courier = Courier(sender, self._recovered)
        self._photographer = ThreadPoolExecutor(1, "capture")
        self._inbox = threading.Lock()
        self._report: Report | None = None
        self._memory: dict[str, Memory] = {}
        self._changed_memory: set[str] = set()
        self._chores: set[str] = set()
        self._found: list[tuple[Outbox, list[Recovered]]] = []
        self._books: Books | None = None
        self._wait_until = 0.0
        self._turned: float | None = None
        self._failure: Exception | None = None
        self._wake = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="desk", daemon=True)

    def memory(self) -> dict[str, Memory]:
        """What diagnosis remembered, for a judge that starts. After that every replica's judge keeps its own."""
        stored = self._archive.replica.all(shelves.MEMORIES)
        decoded = {key: shelves.decode(key, bytes(raw), Memory) for key, raw in stored.items()}
        with self._inbox:
            self._memory = {key: memory for key, memory in decoded.items() if memory is not None}
            return dict(self._memory)

    def start(self) -> None:
        """Raises UserError for a wrong token or default channel."""
        self._sender.check()
        self._archive.replica.on_change = self._wake.set
        self._courier.start()
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()
        if self._thread.is_alive():
            self._thread.join()
        self._courier.stop(_STOP_WAIT)
        self._photographer.shutdown(wait=False, cancel_futures=True)

    def consider(self, report: Report, remember: Mapping[str, Memory | None]) -> None:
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
        return self._archive.replica.term is not None

    @property
    def outbox_size(self) -> int:
        return len(self._archive.replica.all(shelves.OUTBOX))

    @property
    def outbox_age(self) -> float:
        """Seconds that the oldest unsent intent has waited; 0 with none."""
        now = time.time()
        return max((now - intent.at for intent in self._archive.replica.all(shelves.OUTBOX).values()), default=0.0)

    @property
    def delivery_problem(self) -> str:
        return self._courier.problem

    @property
    def idle_for(self) -> float:
        """Seconds since its loop last turned, which it does every second unless it hangs; 0 before the start."""
        return 0.0 if self._turned is None else time.monotonic() - self._turned

    @property
    def failure(self) -> Exception | None:
        """Why no more alerts will come from this process."""
        return self._failure or self._archive.replica.failure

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
            except Deposed:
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
            self._lag.observe(report)
        if (books := self._open_books()) is None:
            return _IDLE
        with self._inbox:
            found, self._found = self._found, []
        for outbox, recovered in found:
            if outbox is books.outbox:
                books.recover(recovered, time.time())
                if recovered:
                    self._lag.inherit(books.ledger.incidents.values())
                self._wait_until = 0.0
        if report is None or time.monotonic() < self._wait_until:
            return _IDLE
        return self._decide(books, self._lag.screen(report))

    def _decide(self, books: Books, report: Report) -> float:
        with self._inbox:
            chores, self._chores = self._chores, set()
            remembered = {key: self._memory.get(key) for key in self._changed_memory}
            self._changed_memory = set()
        books.remember(remembered)
        books.ledger.acks, books.ledger.mutes = self._archive.acks(), self._archive.mutes()
        steps = {"versions": self._engine.check_versions, "digest": self._engine.digest}
        rest = _IDLE
        for step in (self._engine.consider, *(step for chore, step in steps.items() if chore in chores)):
            decision = step(books.ledger, report, time.time())
            if decision:
                books.write(decision)
                self._courier.wake()
            for incident_id, apps in decision.captures.items():
                self._photographer.submit(self._save_snapshot, incident_id, apps)
            if decision.due is not None:
                rest = min(rest, max(decision.due - time.time(), 0.01))
        books.file_away(time.time())
        return rest

    def _open_books(self) -> Books | None:
        term = self._archive.replica.term
        if term != (self._books.outbox.term if self._books else None):
            self._books = None if term is None else Books(self._archive, Outbox(self._archive, term))
            self._courier.assign(self._books.outbox if self._books else None)
            if self._books:
                self._lag.inherit(self._books.ledger.incidents.values())
                wait = _SURVEY_WAIT_WHEN_BLANK if self._books.outbox.blank else _SURVEY_WAIT
                self._wait_until = time.monotonic() + wait
                with self._inbox:
                    self._changed_memory = {*self._memory, *self._archive.replica.all(shelves.MEMORIES)}
        return self._books

    def _save_snapshot(self, incident_id: str, apps: Sequence[str]) -> None:
        try:
            self._archive.save_snapshot(incident_id, self._capture(apps))
        except Exception:
            log.exception("snapshot_not_saved", incident=incident_id)

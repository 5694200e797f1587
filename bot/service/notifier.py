"""Passes each report to the incident engine, and stores what the engine decides."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue

import structlog

from bot.background import BackgroundThread
from bot.diagnosis.memory import AppState
from bot.model.report import Report
from bot.notify.engine import Engine
from bot.notify.options import Options
from bot.notify.records import is_about_releases
from bot.notify.state import Decision
from bot.service.failover_guard import FailoverGuard
from bot.service.release_metrics import ReleaseDurations
from bot.slack.delivery import OutboxWorker, Sender
from bot.slack.delivery.timing import DEFAULT_TIMING, DeliveryTiming
from bot.store.outbox import LeaseLost, Outbox, Recovered
from bot.store.repository import Repository
from bot.store.state_writer import StateWriter

Capture = Callable[[Sequence[str]], Mapping[str, bytes]]

# How long a new leader waits to learn what is in Slack already. With an empty store that is all it can know.
_RECOVERY_WAIT, _RECOVERY_WAIT_WHEN_BLANK = 2.0, 60.0

log = structlog.get_logger()


class Notifier:
    """The only writer of incidents. Other threads put work in its queue, and its own thread does all of it.

    Only a leader decides anything. A standby keeps the newest report, to start from when it takes over.
    """

    def __init__(
        self,
        repository: Repository,
        options: Options,
        sender: Sender,
        capture: Capture,
        timing: DeliveryTiming = DEFAULT_TIMING,
        next_digest: Callable[[float], float | None] = lambda _: None,
    ) -> None:
        """`next_digest` gives the first time after a given one at which a digest is due."""
        self.release_durations = ReleaseDurations()
        self._next_digest = next_digest
        self._repository = repository
        self._engine = Engine(options)
        self._guard = FailoverGuard()
        self._sender = sender
        self._capture = capture
        self._timing = timing
        self._worker = OutboxWorker(sender, partial(self._enqueue, self._recover), timing)
        self._snapshot_pool = ThreadPoolExecutor(1, "capture")
        self._queue: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._report: Report | None = None
        self._unsaved_memory: dict[str, AppState | None] = {}
        self._versions_due = False
        self._writer: StateWriter | None = None
        self._wait_until = 0.0
        self._failing_since: float | None = None
        self._failure: Exception | None = None
        self._thread = BackgroundThread("notifier", self._step)

    def memory(self) -> dict[str, AppState]:
        """What diagnosis starts from. After that every replica's diagnosis keeps its own memory."""
        return self._repository.memory()

    def start(self) -> None:
        """Raises UserError for a wrong token or default channel."""
        self._sender.check()
        self._repository.on_change(self._thread.wake)
        self._worker.start()
        self._thread.start()

    def stop(self) -> None:
        self._thread.stop()
        self._snapshot_pool.shutdown(wait=False, cancel_futures=True)
        self._worker.stop(self._timing.drain)

    def consider(self, report: Report, remember: Mapping[str, AppState | None]) -> None:
        """Never blocks. The newest report wins, and no change of memory is lost."""
        self._enqueue(self._take_report, report, remember)

    def check_versions(self) -> None:
        self._enqueue(self._schedule_version_check)

    @property
    def leader(self) -> bool:
        return self._repository.term is not None

    @property
    def outbox_size(self) -> int:
        return len(self._repository.unsent())

    @property
    def outbox_age(self) -> float:
        """Seconds that the oldest unsent entry has waited; 0 with none. Messages about releases wait on purpose."""
        alerts = (entry for entry in self._repository.unsent() if not is_about_releases(entry.message))
        return max((time.time() - entry.at for entry in alerts), default=0.0)

    @property
    def delivery_problem(self) -> str:
        return self._worker.problem

    @property
    def idle_for(self) -> float:
        """Seconds since its last step, which it takes every second unless it hangs; 0 before the start."""
        return 0.0 if self._thread.stepped is None else time.monotonic() - self._thread.stepped

    @property
    def failure(self) -> Exception | None:
        """Why no more alerts will come from this process."""
        return self._failure or self._repository.failure

    def _enqueue(self, work: Callable[..., None], *arguments: object) -> None:
        self._queue.put(partial(work, *arguments))
        self._thread.wake()

    def _take_report(self, report: Report, remember: Mapping[str, AppState | None]) -> None:
        self._report = report
        self._unsaved_memory.update(remember)

    def _schedule_version_check(self) -> None:
        self._versions_due = self.leader  # Every replica has a scheduler, and only the leader's counts.

    def _recover(self, outbox: Outbox, found: list[Recovered]) -> None:
        if (writer := self._writer) and outbox is writer.outbox:
            writer.recover(found, time.time())
            if found:
                self._guard.inherit(writer.state.incidents.values())
            self._wait_until = 0.0

    def _step(self) -> float:
        """The next report may not cause the error that this one did, so only an error that lasts ends the process."""
        try:
            delay, self._failing_since = self._work(), None
        except LeaseLost:
            return 0.0
        except Exception as error:
            if self._failing_since is None:
                log.exception("desk_failed")
                self._failing_since = time.monotonic()
            elif time.monotonic() - self._failing_since > self._timing.give_up_after:
                self._failure = error
                self._thread.stop()
            return self._timing.idle
        return delay

    def _work(self) -> float:
        self._follow_term()
        while not self._queue.empty():
            self._queue.get()()
        if self._report:
            self._guard.observe(self._report)
        if not self._writer or not self._report or time.monotonic() < self._wait_until:
            return self._timing.idle
        return self._decide(self._writer, self._guard.hide_outdated(self._report))

    def _decide(self, writer: StateWriter, report: Report) -> float:
        """Returns the seconds until the engine wants to decide again."""
        writer.remember(self._unsaved_memory)
        versions_due, self._versions_due, self._unsaved_memory = self._versions_due, False, {}
        writer.state.acks, writer.state.mutes = self._repository.acks(), self._repository.mutes()
        writer.state.hand_overs, writer.state.follows = self._repository.hand_overs(), self._repository.follows()
        decide = self._engine.check_versions if versions_due else self._engine.consider
        decision = decide(writer.state, report, time.time())
        if decision:
            known = dict(writer.state.releases)
            writer.write(decision)
            self.release_durations.observe(decision.releases, known)
            self._worker.wake()
        self._save_snapshots(decision)
        self._follow_digest(writer, report, time.time())
        writer.archive_closed(time.time())
        return min(self._timing.idle, math.inf if decision.due is None else max(decision.due - time.time(), 0.01))

    def _follow_digest(self, writer: StateWriter, report: Report, now: float) -> None:
        """The digest's time is stored, so one that fell into a restart or a failover is sent late, and only once."""
        due, following = writer.digest_due, self._next_digest(now)
        if due != following:
            send = due is not None and following is not None and due <= now
            decision = self._engine.digest(writer.state, report, now) if send else Decision()
            writer.schedule_digest(following, decision)
            self._worker.wake()
            self._save_snapshots(decision)

    def _follow_term(self) -> None:
        """Each term of leadership starts from what is stored, with a writer and an outbox of its own."""
        term = self._repository.term
        if term == (self._writer.outbox.term if self._writer else None):
            return
        self._writer = writer = None if term is None else StateWriter(self._repository, term)
        self._worker.assign(writer.outbox if writer else None)
        if writer:
            self._guard.inherit(writer.state.incidents.values())
            self._wait_until = time.monotonic() + (_RECOVERY_WAIT_WHEN_BLANK if writer.outbox.blank else _RECOVERY_WAIT)

    def _save_snapshots(self, decision: Decision) -> None:
        for incident_id, apps in decision.captures.items():
            self._snapshot_pool.submit(self._save_snapshot, incident_id, apps)

    def _save_snapshot(self, incident_id: str, apps: Sequence[str]) -> None:
        try:
            self._repository.save_snapshot(incident_id, self._capture(apps))
        except Exception:
            log.exception("snapshot_not_saved", incident=incident_id)

"""The thread that works through the outbox: in order within a message's thread, and no message holds up another."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import structlog

from bot.background import BackgroundThread
from bot.notify.records import Action, OutboxEntry, is_about_releases
from bot.slack.delivery.timing import DEFAULT_TIMING, DeliveryTiming
from bot.slack.errors import RateLimited, SlackFailure, Unanswered
from bot.store.outbox import LeaseLost, Outbox, Outgoing, Recovered
from bot.store.replication.lease import ReplicaRole

_LOG_WAIT = 0.5
_STORE_WAIT = 0.3  # for an entry to be stored; past that the alert matters more than the chance of a duplicate
_ALERT_FIRST = 2.0  # An alert that waits for its log or a rate limit holds back releases for this long.
_URGENCY = {Action.POST: 0, Action.REPLY: 1, Action.EDIT: 2}

log = structlog.get_logger()


class RetryLater(Exception):
    """Nothing went wrong, but the call has to wait for this many seconds."""

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds)
        self.seconds = seconds


class Sender(Protocol):
    """Where messages go. Only the worker's thread calls it, except for `check`."""

    def check(self) -> None:
        """Raises UserError if the settings are wrong."""

    def take_over(self, outbox: Outbox, recover: Callable[[list[Recovered]], None]) -> None:
        """A term begins. `recover` is called once the channels were read, and again whenever something turns up."""

    def send(self, parcel: Outgoing, lane: list[OutboxEntry]) -> None:
        """Sends the first of a message's entries, and removes those that this made needless. May raise RetryLater."""

    def tidy(self) -> bool:
        """Makes one check for duplicates, and says whether any was due. May raise RetryLater."""


@dataclass
class _Backoff:
    until: float = 0.0
    failures: int = 0
    problem: str = ""

    def fail(self, problem: str, longest: float) -> bool:
        """True if the problem is another than last time, and so worth logging."""
        self.until = time.monotonic() + min(0.5 * 2 ** min(self.failures, 10), longest)
        before, self.failures, self.problem = self.problem, self.failures + 1, problem
        return problem != before


class OutboxWorker:
    """Hands the sender one message at a time, most urgent first, and backs off from those that fail."""

    def __init__(
        self,
        sender: Sender,
        recover: Callable[[Outbox, list[Recovered]], None],
        timing: DeliveryTiming = DEFAULT_TIMING,
    ) -> None:
        self._timing = timing
        self._role_delay = {ReplicaRole.CUT_OFF: timing.cut_off_delay, ReplicaRole.DEPUTY: timing.deputy_delay}
        self._sender = sender
        self._recover = recover
        self._assigned: Outbox | None = None
        self._outbox: Outbox | None = None
        self._backoffs: dict[str, _Backoff] = {}
        self._slack_backoff = _Backoff()  # spares a Slack that is down a call for every waiting message
        self._read_backoff = _Backoff()
        self._stop_by: float | None = None
        self._thread = BackgroundThread("delivery", self._step, self._drain)

    @property
    def problem(self) -> str:
        """Why something that waits could not be sent."""
        return next((backoff.problem for backoff in list(self._backoffs.values()) if backoff.problem), "")

    def start(self) -> None:
        self._thread.start()

    def stop(self, timeout: float) -> None:
        """Sends what can be sent at once. The rest stays in the outbox for the next leader."""
        self._stop_by = time.monotonic() + timeout
        self._thread.stop(timeout)

    def assign(self, outbox: Outbox | None) -> None:
        self._assigned = outbox
        self._thread.wake()

    def wake(self) -> None:
        self._thread.wake()

    def _step(self) -> float:
        try:
            return self._work()
        except LeaseLost:
            pass
        except Exception:
            log.exception("delivery_failed")
        return self._timing.idle

    def _drain(self) -> None:
        while self._step() == 0 and time.monotonic() < (self._stop_by or 0):
            pass

    def _work(self) -> float:
        """Makes one try, and returns the seconds until the next."""
        if (outbox := self._assigned) is not self._outbox:
            self._outbox, self._backoffs = outbox, {}
            if outbox:
                self._sender.take_over(outbox, partial(self._recover, outbox))
        if outbox is None:
            return self._timing.idle
        outbox.check_term()
        pending, delay = outbox.pending(), self._timing.idle
        self._backoffs = {key: backoff for key, backoff in self._backoffs.items() if key in pending}
        alerts = [entries[0].at for key, entries in pending.items() if not is_about_releases(key)]
        hold = min(max(alerts, default=0) + _ALERT_FIRST - time.time(), _ALERT_FIRST)
        for entries in sorted(pending.values(), key=self._priority):
            if hold > 0 and is_about_releases(entries[0].message):
                delay = min(delay, hold)
                break
            if (outgoing := outbox.outgoing(entries[0].message)) is None:
                outbox.finish(entries)
                return 0
            if (wait := self._wait(outbox, outgoing, entries[0])) <= 0:
                self._send(outbox, outgoing, entries)
                return 0
            delay = min(delay, wait)
        return 0 if self._stop_by is None and self._tidy() else delay

    def _priority(self, entries: list[OutboxEntry]) -> tuple[bool, int, int, float]:
        """Releases go after alerts. Within each, what keeps failing goes last, so that it cannot use up every try."""
        first = entries[0]
        failures = self._backoffs.get(first.message, _Backoff()).failures
        return is_about_releases(first.message), failures, _URGENCY[first.action], first.at

    def _wait(self, outbox: Outbox, outgoing: Outgoing, entry: OutboxEntry) -> float:
        backoff, age = self._backoffs.get(entry.message), max(time.time() - entry.at, 0)
        waits = [backoff.until - time.monotonic() if backoff else 0.0]
        if (backoff and backoff.failures) or entry.action is not Action.POST or is_about_releases(entry.message):
            waits.append(self._slack_backoff.until - time.monotonic())
        if entry.action is not Action.EDIT:
            waits.append(self._role_delay.get(outbox.role, 0) - age)
        if entry.action is Action.POST and any(incident.log_pending for incident in outgoing.incidents):
            waits.append(_LOG_WAIT - age)
        return max(waits)

    def _send(self, outbox: Outbox, outgoing: Outgoing, entries: list[OutboxEntry]) -> None:
        entry = entries[0]
        backoff = self._backoffs.setdefault(entry.message, _Backoff())
        if entry.action is not Action.EDIT:
            outbox.settle(_STORE_WAIT)
        try:
            self._sender.send(outgoing, entries)
        except (RetryLater, RateLimited) as later:
            backoff.until = time.monotonic() + later.seconds
        except SlackFailure as failure:
            if backoff.fail(str(failure), self._timing.longest_backoff):
                log.error("not_delivered", message=entry.message, action=str(entry.action), error=str(failure))
            if isinstance(failure, Unanswered) and not is_about_releases(entry.message):
                self._slack_backoff.fail(str(failure), self._timing.longest_backoff)
        except LeaseLost:
            raise
        except Exception as error:  # A message that cannot be drawn must not stop the others.
            log.exception("not_delivered", message=entry.message, action=str(entry.action))
            backoff.fail(f"{type(error).__name__} in message {entry.message}", self._timing.longest_backoff)
        else:
            del self._backoffs[entry.message]
            self._slack_backoff = _Backoff()

    def _tidy(self) -> bool:
        if time.monotonic() < max(self._read_backoff.until, self._slack_backoff.until):
            return False
        try:
            if self._sender.tidy():
                self._read_backoff, self._slack_backoff = _Backoff(), _Backoff()
                return True
        except RetryLater as later:
            self._read_backoff.until = time.monotonic() + later.seconds
        except SlackFailure as failure:
            if self._read_backoff.fail(str(failure), self._timing.longest_backoff):
                log.warning("slack_not_read", error=str(failure))
        return False

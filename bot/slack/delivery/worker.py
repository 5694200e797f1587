"""The thread that works through the outbox: in order within a message's thread, and no message holds up another."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import structlog

from bot.notify.records import Action, OutboxEntry
from bot.slack.client import SlackFailure, Unanswered
from bot.store.keys import Posted
from bot.store.outbox import LeaseLost, Outbox, Outgoing
from bot.store.replication.lease import ReplicaRole

_LOG_WAIT = 0.5
_STORE_WAIT = 0.3  # for an intent to be stored; past that the alert matters more than the chance of a duplicate
_IDLE = 1.0
_LONGEST_PAUSE = 8.0
_URGENCY = {Action.POST: 0, Action.REPLY: 1, Action.EDIT: 2}
# Without the store several replicas may act. Each lets the better placed go first, and then finds its message.
_HEAD_START = {ReplicaRole.CUT_OFF: 2.0, ReplicaRole.DEPUTY: 6.0}

log = structlog.get_logger()


class RetryLater(Exception):
    """Nothing went wrong, but this is not the moment."""

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds)
        self.seconds = seconds


class Recovered(NamedTuple):
    """An open message in Slack that the store knows nothing of."""

    message: str
    marker: str
    posted: Posted


class Sender(Protocol):
    """Only the courier's thread calls it, `check` aside."""

    def check(self) -> None:
        """Raises UserError if the settings are wrong."""

    def take_over(self, outbox: Outbox, recover: Callable[[list[Recovered]], None]) -> None:
        """A term begins. `recover` is called once the channels were read, and again whenever something turns up."""

    def send(self, parcel: Outgoing, lane: list[OutboxEntry]) -> None:
        """Sends the first intent, and takes out of the outbox what that made needless. May raise Later."""

    def tidy(self) -> bool:
        """Does one piece of upkeep, and says whether there was any. May raise Later."""


@dataclass
class _Setback:
    until: float = 0.0
    failures: int = 0
    problem: str = ""

    def fail(self, problem: str) -> None:
        self.until = time.monotonic() + min(0.5 * 2 ** min(self.failures, 10), _LONGEST_PAUSE)
        self.failures, self.problem = self.failures + 1, problem


class OutboxWorker:
    def __init__(self, sender: Sender, recover: Callable[[Outbox, list[Recovered]], None]) -> None:
        self._sender = sender
        self._recover = recover
        self._assigned: Outbox | None = None
        self._outbox: Outbox | None = None
        self._lanes: dict[str, _Setback] = {}
        self._all = _Setback()  # spares a Slack that is down a call for every waiting message
        self._read_back = _Setback()
        self._wake = threading.Event()
        self._stop_by: float | None = None
        self._thread = threading.Thread(target=self._run, name="delivery", daemon=True)

    @property
    def problem(self) -> str:
        """Why something that waits could not be sent."""
        return next((setback.problem for setback in list(self._lanes.values()) if setback.problem), "")

    def start(self) -> None:
        self._thread.start()

    def stop(self, timeout: float) -> None:
        """Sends what can be sent at once. The rest stays in the outbox for the next leader."""
        self._stop_by = time.monotonic() + timeout
        self._wake.set()
        if self._thread.is_alive():
            self._thread.join(timeout)

    def assign(self, outbox: Outbox | None) -> None:
        self._assigned = outbox
        self._wake.set()

    def wake(self) -> None:
        self._wake.set()

    def _run(self) -> None:
        while True:
            self._wake.clear()
            try:
                rest = self._work()
            except LeaseLost:
                rest = _IDLE
            except Exception:
                log.exception("delivery_failed")
                rest = _IDLE
            if self._stop_by is not None and (rest or time.monotonic() > self._stop_by):
                return
            self._wake.wait(rest)

    def _work(self) -> float:
        """Makes one try, and says how long to rest."""
        if (outbox := self._assigned) is not self._outbox:
            self._outbox, self._lanes = outbox, {}
            if outbox:
                self._sender.take_over(outbox, lambda found: self._recover(outbox, found))
        if outbox is None:
            return _IDLE
        outbox.check_term()
        lanes, rest = outbox.lanes(), _IDLE
        self._lanes = {key: setback for key, setback in self._lanes.items() if key in lanes}
        for lane in sorted(lanes.values(), key=self._precedence):
            if (parcel := outbox.parcel(lane[0].message)) is None:
                outbox.finish(lane)
                return 0
            if (wait := self._wait(outbox, parcel, lane[0])) <= 0:
                self._send(outbox, parcel, lane)
                return 0
            rest = min(rest, wait)
        if self._stop_by is None and time.monotonic() >= max(self._read_back.until, self._all.until) and self._tidy():
            return 0
        return rest

    def _precedence(self, lane: list[OutboxEntry]) -> tuple[int, int, float]:
        """What keeps failing goes last, so that it cannot use up every try."""
        return self._lanes.get(lane[0].message, _Setback()).failures, _URGENCY[lane[0].action], lane[0].at

    def _wait(self, outbox: Outbox, parcel: Outgoing, intent: OutboxEntry) -> float:
        setback, age = self._lanes.get(intent.message), max(time.time() - intent.at, 0)
        waits = [setback.until - time.monotonic() if setback else 0.0]
        if (setback and setback.failures) or intent.action is not Action.POST:
            waits.append(self._all.until - time.monotonic())
        if intent.action is not Action.EDIT:
            waits.append(_HEAD_START.get(outbox.role, 0) - age)
        if intent.action is Action.POST and any(incident.log_pending for incident in parcel.incidents):
            waits.append(_LOG_WAIT - age)
        return max(waits)

    def _send(self, outbox: Outbox, parcel: Outgoing, lane: list[OutboxEntry]) -> None:
        intent = lane[0]
        setback = self._lanes.setdefault(intent.message, _Setback())
        if intent.action is not Action.EDIT:
            outbox.settle(_STORE_WAIT)
        try:
            self._sender.send(parcel, lane)
        except RetryLater as later:
            setback.until = time.monotonic() + later.seconds
        except SlackFailure as failure:
            if str(failure) != setback.problem:
                log.error("not_delivered", message=intent.message, action=str(intent.action), error=str(failure))
            setback.fail(str(failure))
            if isinstance(failure, Unanswered):
                self._all.fail(str(failure))
        except LeaseLost:
            raise
        except Exception as error:  # A message that cannot be drawn must not stop the others.
            log.exception("not_delivered", message=intent.message, action=str(intent.action))
            setback.fail(f"{type(error).__name__} in message {intent.message}")
        else:
            del self._lanes[intent.message]
            self._all = _Setback()

    def _tidy(self) -> bool:
        try:
            worked = self._sender.tidy()
        except RetryLater as later:
            self._read_back.until = time.monotonic() + later.seconds
            return False
        except SlackFailure as failure:
            if str(failure) != self._read_back.problem:
                log.warning("slack_not_read", error=str(failure))
            self._read_back.fail(str(failure))
            return False
        if worked:
            self._read_back, self._all = _Setback(), _Setback()
        return worked

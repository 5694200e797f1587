"""What diagnosis remembers of an app, because Argo CD's own timestamps reset with every retry."""

from msgspec import field
from msgspec.structs import replace

from bot.model.base import Value
from bot.model.report import Finding

_MOST_MARKS = 200


class StallClock(Value, frozen=True):
    """Measures the time since an app last made progress."""

    since: float
    at_least: bool = False  # its start was not seen
    uncounted: float = 0.0  # time when the app could not be seen, or waited on purpose
    paused: float | None = None
    aside: bool = False  # it ran while no step waited for the app, so it says nothing of the next rollout
    # The highest value of each measure of progress. A retry that only gets as far again is not progress.
    marks: dict[str, int] = field(default_factory=dict)

    @property
    def counted_from(self) -> float:
        return self.since + self.uncounted

    def pause(self, now: float) -> "StallClock":
        return self if self.paused is not None else replace(self, paused=now)

    def run(self, now: float, marks: dict[str, int]) -> "StallClock":
        further = {name: count for name, count in marks.items() if count > self.marks.get(name, -1)}
        if further:
            kept = self.marks if len(self.marks) < _MOST_MARKS else marks
            return StallClock(now, aside=self.aside, marks={**kept, **further})
        if self.paused is None:
            return self
        return replace(self, paused=None, uncounted=self.uncounted + now - self.paused)


class AppState(Value, frozen=True):
    """What one diagnosis of an app passes to the next. It is stored, so its fields keep their names."""

    clock: StallClock | None = None
    noticed: dict[str, float] = field(default_factory=dict)  # symptoms that last, and when each began
    faulted: bool = False  # a fault with a known cause was found last time
    failure: Finding | None = None  # of the last attempt; the next one destroys the evidence
    failed_revisions: tuple[str, ...] = ()
    gave_up: float | None = None  # when a sync of those revisions last ended in failure
    restarts: int = 0  # how often the set has started such a sync again
    nested: dict[str, "AppState"] = field(default_factory=dict)  # of the apps that it deploys, by key


NOTHING = AppState()

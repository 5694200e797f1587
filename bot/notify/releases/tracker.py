"""Keeps the stored releases in step with the report."""

from bot.model.release import Release
from bot.notify.pending_changes import PendingChanges
from bot.notify.releases.set_tracker import SILENT_WATCH, SetTracker


class ReleaseTracker:
    """Passes each set that changed, or has a running release, to its SetTracker. It lasts for one term."""

    def __init__(self) -> None:
        self._sets: dict[str, SetTracker] = {}
        self._started: float | None = None
        self._unstored: list[Release] = []
        self._checked_for_gone = False
        self._stored: dict[str, list[Release]] | None = None  # by set, made once for a decision that needs it

    def follow(self, changes: PendingChanges) -> None:
        self._started = started = changes.now if self._started is None else self._started
        self._stored = None
        self._drop_outdated(changes)
        for rollout in changes.report.rollouts:
            tracker = self._sets.get(rollout.key) or self._load(changes, rollout.key, started)
            if rollout is not tracker.rollout or not tracker.idle:
                tracker.follow(changes, rollout)
        if changes.report.sets_visible:
            self._close_deleted(changes, started)
        self._unstored = list(changes.decision.releases.values())

    def _drop_outdated(self, changes: PendingChanges) -> None:
        """A set starts again from the store if its last decision was lost, or if a release of it was restored."""
        stored = changes.state.releases
        for release in self._unstored:
            if stored.get(release.id) is not release:
                self._sets.pop(release.rollout, None)
        for release in stored.values():
            if release.open and (tracker := self._sets.get(release.rollout)) and tracker.idle:
                del self._sets[release.rollout]

    def _load(self, changes: PendingChanges, key: str, started: float) -> SetTracker:
        if self._stored is None:
            self._stored = {}
            for release in changes.state.releases.values():
                self._stored.setdefault(release.rollout, []).append(release)
        stored = self._stored.get(key, ())
        tracker = self._sets[key] = SetTracker(key, changes.state.baselines.get(key), stored, started)
        return tracker

    def _close_deleted(self, changes: PendingChanges, started: float) -> None:
        state = changes.state
        if not self._checked_for_gone and changes.now >= started + SILENT_WATCH:
            self._checked_for_gone = True
            running = (release.rollout for release in state.releases.values() if release.open)
            for key in {*state.baselines, *running} - self._sets.keys():
                self._load(changes, key, started)
        if len(self._sets) > len(changes.report.rollouts):
            for key in self._sets.keys() - {rollout.key for rollout in changes.report.rollouts}:
                self._sets.pop(key).close(changes)

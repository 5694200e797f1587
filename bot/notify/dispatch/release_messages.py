"""Decides on release cards and direct messages, and archives a release once neither needs it."""

from msgspec.structs import replace

from bot.notify.dispatch import followers, release_cards
from bot.notify.pending_changes import PendingChanges
from bot.notify.records import Follow, Form

_ARCHIVE_AFTER = 60.0
_AT_LEAST_EVERY = 5.0  # in case a decision was not stored


class ReleaseMessages:
    """Most reports change no stored release, so this works only when one did or when something is due."""

    def __init__(self) -> None:
        self._follows: dict[str, Follow] = {}
        self._routed: dict[str, int] = {}
        self._decided = 0.0
        self._due: float | None = None

    def follow(self, changes: PendingChanges) -> None:
        state, decision, now = changes.state, changes.decision, changes.now
        changed = decision.releases or decision.incidents or state.follows != self._follows
        due = self._due is not None and changes.reached(self._due)
        if changed or due or now >= self._decided + _AT_LEAST_EVERY:
            others_due, decision.due = decision.due, None
            _decide(changes, self._routed)
            self._follows, self._decided, self._due = dict(state.follows), now, decision.due
            decision.due = min(filter(None, (others_due, self._due)), default=None)


def _decide(changes: PendingChanges, routed: dict[str, int]) -> None:
    releases = changes.state.releases | changes.decision.releases
    release_cards.assign(changes, releases, routed)
    release_cards.send(changes, releases)
    needed = followers.send(changes, releases)
    for message in changes.release_messages.values():
        if message.form is Form.RELEASE and not message.archived:
            needed.update(message.releases)
    for release in releases.values():
        if not release.open and release.id not in needed and changes.reached(release.written + _ARCHIVE_AFTER):
            changes.decision.releases[release.id] = replace(release, archived=True)

"""Gives each release its card, and decides when a card is edited.

A card's id follows from its channel and its commit. Two replicas that act at once therefore choose the same id, and
delivery knows their messages for copies by that alone.
"""

from collections.abc import Iterable, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from bot.model.base import Value
from bot.model.release import Commit, Release
from bot.model.revisions import is_commit
from bot.notify import codec, routing
from bot.notify.pending_changes import PendingChanges
from bot.notify.records import Action, Form, Message, Topic, release_message_id, short_id
from bot.notify.state import Decision, NotifyState

KEEP_FOR = 900.0  # after its end, so that a late set can still join a card and a late copy can still be removed
_GATHER = 2.0  # A new release waits this long for its other tenants, and for the other sets of its commit.
_TOO_OLD = 60.0  # A release that ended longer ago gets no card.
_EDIT_GAP = 5.0
_GAP_PER_CARD = 2.0  # All cards together are then edited at most 30 times a minute.
_CLOCK_GAP = 60.0
_CARDS_A_MINUTE = 3  # in one channel; further releases join the last card
_LONGEST_BURST = 300.0
_LONGEST_MARKER = 2500


def assign(changes: PendingChanges, releases: Mapping[str, Release], routed: dict[str, int]) -> None:
    """`routed` remembers how many tenants each release had when its channels were last chosen."""
    options = changes.options
    if not (options.release_cards or any(route.release_cards for route in options.routes)):
        return
    for key in routed.keys() - releases.keys():
        del routed[key]
    changed = [release for release in releases.values() if len(release.tenants) not in (0, routed.get(release.id))]
    rollouts = {rollout.key: rollout for rollout in changes.report.rollouts if changed and rollout.tenants}
    channels: dict[str, _Channel] = {}
    for release in sorted(changed, key=lambda release: (release.began, release.rollout)):
        due = changes.reached(release.began + _GATHER) if release.open else changes.now < release.written + _TOO_OLD
        if due and (rollout := rollouts.get(release.rollout)):
            names = routing.card_channels(rollout, release, options)
            channels |= {name: _Channel(changes, name, releases) for name in names if name not in channels}
            added = [channels[name].add(release) for name in names]
            if not any(added):  # Only then is it known to be stored.
                routed[release.id] = len(release.tenants)
    for channel in channels.values():
        channel.store()


def send(changes: PendingChanges, releases: Mapping[str, Release]) -> None:
    cards = _cards(changes)
    gap = max(_EDIT_GAP, _GAP_PER_CARD * sum(card.ended is None for card in cards))
    for card in cards:
        members = [releases[key] for key in card.releases if key in releases]
        running = [release for release in members if release.open]
        faults = [fault.id for release in running if (fault := changes.current(release.rollout, Topic.FAULT))]
        shown = short_id([release.written for release in members], faults)
        if shown == card.shown and not running:
            if changes.reached(card.last_drawn + KEEP_FOR):
                changes.put_release_message(replace(card, archived=True))
            continue
        if shown != card.shown:
            due = card.last_drawn + gap * bool(running)
        elif any(not release.stuck_since for release in running):
            # Only the time so far has changed, which matters less the longer a release takes.
            due = card.last_drawn + max(_CLOCK_GAP, gap, (card.last_drawn - card.created) / 10)
        else:
            continue
        if changes.reached(due):
            updated = replace(card, shown=shown, last_drawn=changes.now, ended=None if running else changes.now)
            changes.send_release_message(updated, Action.EDIT if card.intents else Action.POST)
            changes.reached(changes.now + _CLOCK_GAP)  # Its clock goes on, or it is archived, without a new report.


def _cards(changes: PendingChanges) -> list[Message]:
    return [message for message in changes.release_messages.values() if message.form is Form.RELEASE]


class _Channel:
    """The cards of one channel while releases are added to them. One commit may move thousands of plain apps."""

    def __init__(self, changes: PendingChanges, name: str, releases: Mapping[str, Release]) -> None:
        self._changes, self._name = changes, name
        own = sorted((card for card in _cards(changes) if card.channel == name), key=lambda card: card.created)
        self._cards = {card.id: card for card in own}
        self._added: dict[str, list[str]] = {}  # by card
        self._shown: set[str] = set()  # releases
        self._sets: set[tuple[str, str]] = set()  # a card, and a set that it shows
        self._by_commit: dict[str, str] = {}
        for card in own:
            for release in filter(None, map(releases.get, card.releases)):
                self._note(card.id, release)

    def add(self, release: Release) -> bool:
        """False if it has its card already."""
        if release.id in self._shown:
            return False
        key = self._by_commit.get(commit) if (commit := _commit(release)) else None
        if key is None or (key, release.rollout) in self._sets:
            key = self._card_of_burst() or self._new_card(commit, release)
        self._added.setdefault(key, []).append(release.id)
        self._note(key, release)
        return True

    def store(self) -> None:
        for key, added in self._added.items():
            card = self._cards[key]
            self._changes.put_release_message(replace(card, releases=(*card.releases, *added)))

    def _note(self, key: str, release: Release) -> None:
        self._shown.add(release.id)
        self._sets.add((key, release.rollout))
        self._by_commit[_commit(release)] = key

    def _card_of_burst(self) -> str | None:
        now, cards = self._changes.now, list(self._cards.values())
        if not cards or now - (last := cards[-1]).created > _LONGEST_BURST:
            return None
        if sum(now - card.created < 60 for card in cards) < _CARDS_A_MINUTE and now - last.last_joined >= 60:
            return None
        self._cards[last.id] = replace(last, last_joined=now)
        return last.id

    def _new_card(self, commit: str, release: Release) -> str:
        key = release_message_id(self._name, commit or release.id)
        if key in self._cards:
            key = release_message_id(self._name, release.id)
        self._cards[key] = Message(key, self._name, Form.RELEASE, self._changes.now)
        return key


def _commit(release: Release) -> str:
    """Sets that happen to have the same chart version have nothing to do with each other."""
    return next((commit.dry or commit.revision for commit in release.commits if is_commit(commit.revision)), "")


class _ReleaseMarker(Value, frozen=True, array_like=True):
    id: str
    rollout: str
    began: int
    revisions: tuple[str, ...]


class _CardMarker(Value, frozen=True):
    card: str
    channel: str
    created: int
    releases: tuple[_ReleaseMarker, ...]


def marker(card: Message, releases: Sequence[Release]) -> str:
    """What a card's metadata holds, so that it can be finished after the store was lost. `releases` are as shown."""
    entries = [
        _ReleaseMarker(release.id, release.rollout, int(release.began), tuple(c.revision for c in release.commits[:4]))
        for release in releases
        if release.open
    ]
    found = _CardMarker(card.id, card.channel, int(card.created), ())
    room = _LONGEST_MARKER - len(codec.encode(found))
    fitting = tuple(entry for entry in entries if (room := room - len(codec.encode(entry)) - 1) >= 0)
    return codec.encode(replace(found, releases=fitting)).decode()


def rebuild(markers: Iterable[str], state: NotifyState) -> Decision:
    """Restores running cards that the state lacks. The next report gives their releases their tenants again."""
    decision = Decision()
    running = {release.rollout: release.id for release in state.releases.values() if release.open}
    for found in sorted(filter(None, map(_decode, markers)), key=lambda found: -found.created):
        if found.card in state.release_messages:
            continue
        keys = []
        for entry in found.releases:
            known = entry.id in state.releases or entry.id in decision.releases
            if not known and entry.rollout not in running:
                running[entry.rollout] = entry.id
                commits = tuple(Commit(revision, entry.began) for revision in entry.revisions)
                name = entry.rollout.rpartition("/")[2]
                release = Release(entry.id, entry.rollout, name, entry.began, commits, began_estimated=True)
                decision.releases[entry.id] = release
            keys.append(entry.id if known else running[entry.rollout])
        if keys:
            card = Message(found.card, found.channel, Form.RELEASE, found.created, intents=1, releases=tuple(keys))
            decision.release_messages[card.id] = card
    return decision


def _decode(text: str) -> _CardMarker | None:
    try:
        return codec.decode(text.encode(), _CardMarker)
    except msgspec.DecodeError:
        return None

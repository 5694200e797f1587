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
    for release in sorted(releases.values(), key=lambda release: (release.began, release.rollout)):
        if routed.get(release.id) == len(release.tenants) or not release.tenants:
            continue
        if changes.reached(release.began + _GATHER) if release.open else changes.now < release.written + _TOO_OLD:
            rollout = next((one for one in changes.report.rollouts if one.key == release.rollout), None)
            channels = routing.card_channels(rollout, release, options) if rollout else []
            added = [_add(changes, release, channel, releases) for channel in channels]
            if rollout and rollout.tenants and not any(added):  # Only then is it known to be stored.
                routed[release.id] = len(release.tenants)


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


def _add(changes: PendingChanges, release: Release, channel: str, releases: Mapping[str, Release]) -> bool:
    """False if the channel has its card already."""
    now, commit = changes.now, _commit(release)
    cards = sorted((card for card in _cards(changes) if card.channel == channel), key=lambda card: card.created)
    if any(release.id in card.releases for card in cards):
        return False
    card = _card_of_commit(cards, release, releases) if commit else None
    if card is None and (card := _card_of_burst(cards, now)):
        card = replace(card, last_joined=now)
    if card is None:
        key = release_message_id(channel, commit or release.id)
        key = release_message_id(channel, release.id) if key in changes.release_messages else key
        card = Message(key, channel, Form.RELEASE, now)
    changes.put_release_message(replace(card, releases=(*card.releases, release.id)))
    return True


def _commit(release: Release) -> str:
    """Sets that happen to have the same chart version have nothing to do with each other."""
    return next((commit.dry or commit.revision for commit in release.commits if is_commit(commit.revision)), "")


def _card_of_commit(cards: Sequence[Message], release: Release, releases: Mapping[str, Release]) -> Message | None:
    commit = _commit(release)
    for card in reversed(cards):
        others = [releases[key] for key in card.releases if key in releases]
        if any(_commit(other) == commit for other in others) and all(o.rollout != release.rollout for o in others):
            return card
    return None


def _card_of_burst(cards: Sequence[Message], now: float) -> Message | None:
    if not cards or now - cards[-1].created > _LONGEST_BURST:
        return None
    crowded = sum(now - card.created < 60 for card in cards) >= _CARDS_A_MINUTE
    return cards[-1] if crowded or now - cards[-1].last_joined < 60 else None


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

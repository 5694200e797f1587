"""Tells followers when their release gets stuck, and when it is through."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from bot.model.release import Release
from bot.model.revisions import is_commit, is_version
from bot.notify.cards.access_filter import visible_release
from bot.notify.channel_rules import Permissions
from bot.notify.dispatch.release_cards import KEEP_FOR
from bot.notify.pending_changes import PendingChanges
from bot.notify.records import Action, Follow, FollowKind, Form, Message, release_message_id

_STUCK_GAP = 60.0  # Sets that get stuck this soon after a message about another share the next one.


def send(changes: PendingChanges, releases: Mapping[str, Release]) -> set[str]:
    """Returns the ids of the releases that some follower still waits on."""
    sent: dict[str, list[Message]] = {}
    for message in changes.release_messages.values():
        if message.follow:
            sent.setdefault(message.follow.user, []).append(message)
    needed: set[str] = set()
    for follow in sorted(changes.state.follows.values(), key=lambda follow: (follow.at, follow.id)):
        permissions = changes.options.permissions(follow.channel)
        if not (followed := releases_of(follow, releases, permissions)):
            continue
        earlier = sent.setdefault(follow.user, [])
        if any(release.open for release in followed):
            needed.update(release.id for release in followed)
            if not permissions.versions_only:
                _notify_stuck(changes, follow, followed, earlier)
        else:
            _notify(changes, follow, Form.ENDED_RELEASE, {f"{one.id}:ended": one for one in followed}, earlier)
            changes.decision.ended_follows.append(follow.id)
    for message in list(changes.release_messages.values()):
        # A message is the only record that its news was sent.
        if message.follow and needed.isdisjoint(message.releases) and changes.reached(message.created + KEEP_FOR):
            changes.put_release_message(replace(message, archived=True))
    return needed


def releases_of(follow: Follow, releases: Mapping[str, Release], permissions: Permissions) -> list[Release]:
    """Those that were running when it was asked for or began since, with whatever superseded them."""
    found = {
        release.id: release
        for release in releases.values()
        if (release.open or release.written > follow.at) and matches(follow, release, permissions)
    }
    for release in list(found.values()):
        while release.successor in releases and release.successor not in found:
            release = found[release.successor] = releases[release.successor]
    return sorted(found.values(), key=lambda release: (release.began, release.id))


def matches(follow: Follow, release: Release, permissions: Permissions) -> bool:
    """A release that its follower may not see does not count, or its end would end the following."""
    if (follow.sets and release.rollout not in follow.sets) or not (shown := visible_release(release, permissions)):
        return False
    match follow.kind:
        case FollowKind.SET:
            return True
        case FollowKind.TENANT:
            return any(tenant.key in follow.targets for tenant in shown.tenants)
        case FollowKind.RELEASE:
            return release.id in follow.targets
        case FollowKind.REVISION:
            (word,) = follow.targets
            revisions = [revision for commit in shown.commits for revision in (commit.revision, commit.dry)]
            return any(is_named(name, word) for name in (*revisions, *shown.versions))


def is_named(name: str, word: str) -> bool:
    """Whether a word in lower case means this commit or version. A commit may be abbreviated to seven digits."""
    if is_commit(name):
        return len(word) >= 7 and name.startswith(word)
    return is_version(word, name)


def stuck_news(releases: Sequence[Release]) -> dict[str, Release]:
    """A follower hears once of each step at which a release gets stuck."""
    return {f"{release.id}:{release.stuck_step}": release for release in releases if release.stuck_since}


def _notify_stuck(changes: PendingChanges, follow: Follow, followed: Sequence[Release], earlier: list[Message]) -> None:
    sent = {*follow.known, *(news for message in earlier for news in message.paged)}
    news = {key: release for key, release in stuck_news(followed).items() if key not in sent}
    last = max((message.created for message in earlier if message.follow == follow), default=0)
    if news and changes.reached(last + _STUCK_GAP):
        _notify(changes, follow, Form.STUCK_RELEASE, news, earlier)


def _notify(
    changes: PendingChanges, follow: Follow, form: Form, news: Mapping[str, Release], earlier: list[Message]
) -> None:
    """Someone who follows one release in two ways gets one message."""
    if any(news.keys() <= set(message.paged) for message in earlier):
        return
    key, releases = release_message_id(follow.user, sorted(news)), tuple(release.id for release in news.values())
    message = Message(key, follow.user, form, changes.now, paged=tuple(news), releases=releases, follow=follow)
    earlier.append(message)
    changes.send_release_message(message, Action.POST)

"""The documents of release cards, and of the direct messages to followers."""

from collections.abc import Sequence

from bot.model.release import Release, ReleaseOutcome
from bot.notify.cards.access_filter import visible_release
from bot.notify.channel_rules import Permissions
from bot.notify.records import Follow, FollowKind, Form, Message
from bot.views import phrases, release_card
from bot.views.document import Code, Document, Moment, Part, Strong, remark, say
from bot.views.release_card import IncidentLinks

_TENANT_LINES = 5

NOT_SHOWN = remark("This release is no longer followed here.")


def draw(
    message: Message,
    releases: Sequence[Release],
    permissions: Permissions,
    links: IncidentLinks,
    command: str,
    now: float,
) -> Document | None:
    """None if its readers may see nothing that it would tell."""
    shown = visible(releases, permissions)
    if not shown or (message.form is Form.STUCK_RELEASE and permissions.versions_only):
        return None
    # An incident's message may name any tenant, so only those who could read it are led there.
    links = links if permissions.whole_sets and not permissions.versions_only else {}
    if message.follow is None:
        if len(shown) == 1:
            return release_card.card(shown[0], links, now)
        return release_card.card_of_many(shown, message.id, links, now)
    if message.form is Form.STUCK_RELEASE:
        return _stuck(message.follow, shown, links, command, now)
    return _through(message.follow, shown, now)


def visible(releases: Sequence[Release], permissions: Permissions) -> list[Release]:
    return [shown for release in releases if (shown := visible_release(release, permissions))]


def _stuck(follow: Follow, releases: Sequence[Release], links: IncidentLinks, command: str, now: float) -> Document:
    """It is drawn when it is sent, and the release may have gone on by then."""
    release = releases[0]
    parts: list[Part]
    if len(releases) > 1:
        title = f"{len(releases)} releases got stuck"
        parts = [release_card.set_lines(releases, links)]
    else:
        where = phrases.at_step(release.stuck_step, release.step_count)
        state = f"is stuck{where}" if release.stuck_since else "was stuck, and has gone on"
        title = f"{f'{release.name} {release_card.versions(release)}'.strip()} {state}"
        lines = (release_card.first_commits(release), release_card.progress(release, now) * release.open)
        parts = [say("\n".join(filter(None, lines)))]
        if release.stuck_since:
            parts.append(say("Since ", Moment(release.stuck_since), *release_card.incident_link(release, links)))
    stop = Code(f"{command} unfollow {follow.name}")
    note = say("I will write again when it is through. To stop that, type ", stop, " where you asked.", aside=True)
    return Document(f"🔴 {title}", (say("🔴 ", Strong(title)), *parts, note))


def _through(follow: Follow, releases: Sequence[Release], now: float) -> Document:
    last = [release for release in releases if release.outcome is not ReleaseOutcome.SUPERSEDED] or releases[-1:]
    release = last[0]
    parts: list[Part]
    if len(last) > 1:
        served = all(one.outcome is ReleaseOutcome.SERVED for one in last)
        sign, title = "✅" if served else "🏁", f"All {len(last)} releases {'serve' if served else 'have ended'}"
        parts = [release_card.set_lines(last, {})]
    else:
        sign = release_card.mark(release)
        title = f"{release_card.headline(release)} · {release_card.took(release, now)}"
        change = " · ".join(filter(None, (release_card.versions(release), release_card.first_commits(release))))
        earlier = [f"It superseded {_called(one)}." for one in releases if one is not release]
        parts = [say("\n".join((change, *release_card.later_commits(release), *earlier[-2:])).strip())]
    parts += [say("\n".join(_tenant_lines(follow, releases)))] * (follow.kind is FollowKind.TENANT)
    note = say(f"You followed {follow.name}. This is the last message about it.", aside=True)
    return Document(f"{sign} {title}", (say(f"{sign} ", Strong(title)), *parts, note))


def _called(release: Release) -> str:
    return release_card.first_commits(release) or release_card.versions(release) or "an earlier release"


def _tenant_lines(follow: Follow, releases: Sequence[Release]) -> list[str]:
    """What the followed tenant serves in the end, which may differ from what most do."""
    final = {
        tenant.key: f"{tenant.name} serves {version} of {release.name}."
        for release in sorted(releases, key=lambda release: release.began)
        for tenant in release.tenants
        if tenant.key in follow.targets and tenant.done and tenant.proved
        if (version := tenant.served_version or tenant.new_version)
    }
    return list(final.values())[:_TENANT_LINES]

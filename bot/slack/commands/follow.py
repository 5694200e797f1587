"""The verbs follow, unfollow and following. They change only which direct messages the asker gets."""

from collections.abc import Sequence

from msgspec.structs import replace

from bot.errors import UserError
from bot.model.names import name_list
from bot.model.release import Release
from bot.model.report import Rollout
from bot.model.revisions import is_commit, short_revisions
from bot.notify.cards.release import visible
from bot.notify.dispatch import followers
from bot.notify.records import Follow, FollowKind
from bot.slack.commands.context import CommandContext
from bot.slack.commands.words import is_release
from bot.views import names, phrases, release_card
from bot.views.document import Button, Buttons, Document, Moment, Span, Strong, remark, say

_MOST = 25  # for one person
_LONGEST_VERSION = 128  # as for an image's tag
_BUTTONS = 5


def follow(context: CommandContext) -> Document:
    wanted = _wanted(context)
    permissions = context.visible.permissions
    running = visible(followers.releases_of(wanted, _live(context), permissions), permissions)
    if not running and wanted.kind in (FollowKind.RELEASE, FollowKind.REVISION):
        past = _past(context, wanted)
        if past and (successor := _running_successor(context, past)):
            wanted, running = replace(wanted, kind=FollowKind.RELEASE, targets=(successor.id,)), [successor]
        elif answer := _already_through(context, wanted, past):
            return answer
    if len({*(one.id for one in _own(context)), wanted.id}) > _MOST:
        raise UserError(f"You follow {_MOST} releases, which is the limit. Ask for following, and unfollow some.")
    context.repository.follow(replace(wanted, known=tuple(followers.stuck_news(running))))
    when = "when it is through" if permissions.versions_only else "if it gets stuck, and when it is through"
    state = release_card.set_lines(running, {}) if running else say("None is under way, so you follow the next one.")
    heading = say("🔔 You follow ", Strong(wanted.name), f". I will send you a direct message {when}.")
    return Document(f"You follow {wanted.name}", (heading, state, Buttons((_unfollow_button(wanted, "Unfollow"),))))


def unfollow(context: CommandContext) -> Document:
    own, words = _own(context), context.question.words
    if not own:
        return remark("You follow nothing.")
    chosen = [one for one in own if one.id in words or one.name.lower() in (" ".join(words), *words)]
    if context.has("all", "everything") or (len(own) == 1 and not words and not _thread_releases(context)):
        chosen = own
    elif not chosen and (words or _thread_releases(context)):
        chosen = _covering(context, own, _wanted(context))
    if not chosen:
        text = f"{'You do not follow that' if words else 'Name what to unfollow'}. You follow {_names(context, own)}."
        return Document(text, (say(text), _unfollow_buttons(context, own)))
    for one in chosen:
        context.repository.unfollow(one)
    return remark(f"🔕 You no longer follow {_names(context, chosen)}.")


def following(context: CommandContext) -> Document:
    if not (own := _own(context)):
        return remark("You follow nothing. To get direct messages, ask: follow <set|tenant|commit|version>")
    spans: list[Span] = []
    live, permissions = _live(context), context.visible.permissions
    for one in own:
        spans += ["\n• ", Strong(_name(context, one)), ", since ", Moment(one.at)]
        if _is_shown(context, one):
            running = [release for release in followers.releases_of(one, live, permissions) if release.open]
            spans.append(f": {_state(visible(running, permissions))}")
    gist = f"You follow {phrases.counted(len(own), 'release')}"
    return Document(gist, (say(Strong(gist), *spans), _unfollow_buttons(context, own)))


def _wanted(context: CommandContext) -> Follow:
    """What the question names, else what its thread is about, else the one release that runs."""
    request, words = context.request, context.question.words
    asked = Follow(request.user, request.team, request.channel, context.now, FollowKind.RELEASE, "")
    running = visible([one for one in context.repository.releases() if one.open], context.visible.permissions)
    if named := _named_releases(context):
        return _of_releases(asked, named)
    versions = {version.lower() for release in running for version in release.versions}
    word = next((w for w in words if w not in context.visible.names and (is_release(w) or w in versions)), "")
    if len(word) > _LONGEST_VERSION:
        raise UserError(f"No version or commit is as long as '{phrases.shorten(word, 40)}'.")
    rest = context.without(word)
    if not word and not rest.name() and (releases := _thread_releases(context)):
        return _of_releases(asked, releases)
    target = rest.target() if not word or rest.name() else None
    sets = tuple(rollout.key for rollout in names.rollouts_of(context.report, target)) if target else ()
    if word:
        name = f"{target.name if target else ''} {short_revisions([word])}".strip()
        return replace(asked, kind=FollowKind.REVISION, name=name, sets=sets, targets=(word,))
    if isinstance(target, Rollout):
        return replace(asked, kind=FollowKind.SET, name=target.name, sets=sets)
    if target:
        apps = tuple(app.key for app in target.apps)
        return replace(asked, kind=FollowKind.TENANT, name=target.name, sets=sets, targets=apps)
    if len(running) == 1:
        return _of_releases(asked, running)
    choices = [release.name for release in running]
    raise names.UnclearName("Name a set, a tenant, a commit or a version to follow.", choices)


def _of_releases(asked: Follow, releases: Sequence[Release]) -> Follow:
    shared = {commit.revision for release in releases for commit in release.commits[:1]}
    name = releases[0].name
    if len(releases) > 1 and len(shared) == 1 and is_commit(commit := shared.pop()):
        # More sets may yet notice the commit.
        return replace(asked, kind=FollowKind.REVISION, name=short_revisions([commit]), targets=(commit,))
    if len(releases) > 1:
        name = name_list([release.name for release in releases], 2)
    return replace(asked, name=name, targets=tuple(release.id for release in releases))


def _named_releases(context: CommandContext) -> list[Release]:
    """A button names a release or a card by its id."""
    for word in context.question.words[:1]:
        card = context.repository.card(word)
        if found := _by_id(context, card.releases if card else [word]):
            return found
    return []


def _thread_releases(context: CommandContext) -> list[Release]:
    request = context.request
    thread = context.repository.thread(request.channel, request.parent) if request.parent else None
    return _by_id(context, thread.message.releases) if thread else []


def _by_id(context: CommandContext, ids: Sequence[str]) -> list[Release]:
    return visible(
        [release for key in ids if (release := context.repository.release(key))], context.visible.permissions
    )


def _live(context: CommandContext) -> dict[str, Release]:
    return {release.id: release for release in context.repository.releases()}


def _past(context: CommandContext, wanted: Follow) -> Release | None:
    permissions = context.visible.permissions
    if wanted.kind is FollowKind.RELEASE:
        return next(iter(_by_id(context, wanted.targets)), None)
    releases = visible(context.repository.past_releases(permissions.sees_set), permissions)
    return next((release for release in releases if followers.matches(wanted, release, permissions)), None)


def _running_successor(context: CommandContext, release: Release) -> Release | None:
    seen = {release.id}
    while release.successor not in ("", *seen) and (found := _by_id(context, [release.successor])):
        release = found[0]
        seen.add(release.id)
    return release if release.open else None


def _already_through(context: CommandContext, wanted: Follow, past: Release | None) -> Document | None:
    """A version may be released again, or by another set. A commit comes only once."""
    word = wanted.targets[0]
    commits = [revision for commit in (past.commits if past else ()) for revision in (commit.revision, commit.dry)]
    if past and (
        wanted.kind is FollowKind.RELEASE or any(is_commit(c) and followers.is_named(c, word) for c in commits)
    ):
        return remark(f"That is through already. {release_card.mark(past)} {release_card.headline(past)}.")
    if past or context.visible.permissions.versions_only:
        return None
    tenants = context.report.tenants()
    having = [t.name for t in tenants if any(is_commit(r) and followers.is_named(r, word) for r in t.synced_revisions)]
    if having and not wanted.sets:
        return remark(f"No release of {wanted.name} is under way. It is synced on {name_list(having)}.")
    return None


def _covering(context: CommandContext, own: Sequence[Follow], wanted: Follow) -> list[Follow]:
    """The follows that ask for the same, or that are about a release which it means."""
    live, permissions = _live(context), context.visible.permissions
    meant = {release.id for release in followers.releases_of(wanted, live, permissions)}
    return [
        one
        for one in own
        if one.id == wanted.id or any(r.id in meant for r in followers.releases_of(one, live, permissions))
    ]


def _own(context: CommandContext) -> list[Follow]:
    own = (one for one in context.repository.follows().values() if one.user == context.request.user)
    return sorted(own, key=lambda one: one.at)


def _is_shown(context: CommandContext, one: Follow) -> bool:
    return one.channel == context.request.channel or context.visible.permissions.whole_fleet


def _name(context: CommandContext, one: Follow) -> str:
    return one.name if _is_shown(context, one) else "a release from another channel"


def _names(context: CommandContext, several: Sequence[Follow]) -> str:
    return name_list([_name(context, one) for one in several])


def _state(running: Sequence[Release]) -> str:
    if len(running) != 1:
        return f"{len(running)} releases are under way" if running else "none is under way yet"
    (release,) = running
    serving = sum(tenant.serves for tenant in release.tenants)
    stuck = ", stuck" if release.stuck_since else ""
    return f"{release_card.headline(release)}, {serving:,} of {len(release.tenants):,}{stuck}"


def _unfollow_button(one: Follow, label: str) -> Button:
    return Button(label, f"unfollow {one.id}")


def _unfollow_buttons(context: CommandContext, own: Sequence[Follow]) -> Buttons:
    shown = [one for one in own if _is_shown(context, one)][:_BUTTONS]
    buttons = [_unfollow_button(one, f"Unfollow {phrases.shorten(one.name, 30)}") for one in shown]
    return Buttons((*buttons, *[Button("Unfollow all", "unfollow all")] * (len(own) > len(shown) or len(own) > 1)))

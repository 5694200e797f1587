"""The `releases` command, and the stored releases as a question's readers may see them."""

from collections.abc import Iterable

from bot.model.release import Release, TenantRelease
from bot.model.revisions import is_commit
from bot.notify.cards.release import visible
from bot.slack.commands.context import CommandContext
from bot.slack.commands.past_times import Period
from bot.store.base import StoreUnavailable
from bot.views import names, phrases, release_card
from bot.views.document import Button, Buttons, Document, Moment, Part, Span, Strong, say
from bot.views.names import Target, TenantApps

LISTED = 8
_BUTTONS = 3
_READ = 50  # archived releases that one answer reads
_NONE_ON_RECORD = "I record a release when a set's tenants want a new revision, and nothing from before my first start."


def releases(context: CommandContext) -> Document:
    context, period = context.with_period()
    target = context.target()
    found = [release for release in recorded(context, target) if members(release, target)]
    complete = len(found) < _READ
    if period:
        found = [one for one in found if one.began <= period.end and (one.ended or context.now) >= period.start]
    scope = f" of {target.name}" if target else ""
    notes = [*context.zone_note(period), *_reach(period, complete=complete)]
    if not found:
        text = f"No release{scope} is on record{' for that time' * bool(period)}."
        return Document(text, (say(text), say(_NONE_ON_RECORD, aside=True), *notes))
    found.sort(key=lambda release: (not release.stuck_since, not release.open))
    running = sum(release.open for release in found)
    gist = f"Releases{scope}: {running or 'none'} running"
    parts: list[Part] = [say(Strong(gist)), *(entry(release, context.now) for release in found[:LISTED])]
    if len(found) > LISTED:
        narrower = "Name a day" if target else "Name a set or a day"
        parts.append(say(f"{narrower} to see more. These are the first {LISTED}.", aside=True))
    first = found[0]
    if len({release.rollout for release in found}) == 1:
        steps = release_card.step_lines(first)
        parts[2:2] = [say("\n".join(steps), aside=True)] * bool(steps)
        buttons = [Button("What changed", f"changes {first.id}"), Button("Tenants", f"where {first.id}")]
    else:
        buttons = [
            Button(f"{one.name} {release_card.versions(one)}".strip(), f"where {one.id}") for one in found[:_BUTTONS]
        ]
    return Document(gist, (*parts, *notes, Buttons(tuple(buttons))))


def entry(release: Release, now: float) -> Part:
    """Its versions, duration and outcome."""
    title: list[Span] = ["🔴" if release.stuck_since else release_card.mark(release), " "]
    title.append(Strong(release_card.headline(release)))
    commits = release_card.first_commits(release)
    if release.open:
        lines: list[Span] = [commits and f" · {commits}", f"\n{release_card.progress(release, now)}"]
        if release.stuck_since:
            step = phrases.at_step(release.stuck_step, release.step_count)
            lines.append(f" · {release_card.took(release, now)} so far, stuck{step}")
        return say(*title, *lines)
    versions = release_card.versions(release)
    what = " · ".join(filter(None, (versions * (versions not in release_card.headline(release)), commits)))
    return say(*title, f" · {release_card.took(release, now)}\n", what and f"{what} · ", Moment(release.began))


def recorded(context: CommandContext, target: Target | None) -> list[Release]:
    """Those of the target's sets, newest first. While the store is away, only those in memory are known."""
    keys = {rollout.key for rollout in names.rollouts_of(context.report, target)}
    wanted = keys.__contains__ if target else context.visible.permissions.sees_set
    try:
        return _visible(context, context.repository.past_releases(wanted, _READ))
    except StoreUnavailable:
        if found := _visible(context, (one for one in context.repository.releases() if wanted(one.rollout))):
            return found
        raise


def recorded_if_any(context: CommandContext, target: Target | None) -> list[Release]:
    """For an answer that the report alone can give, with less detail, while the store is away."""
    try:
        return recorded(context, target)
    except StoreUnavailable:
        return []


def by_id(context: CommandContext) -> Release | None:
    words = (word for word in (*context.question.words[:5], context.question.release) if word)
    return next(iter(_visible(context, map(context.repository.release, words))), None)


def of_thread(context: CommandContext) -> list[Release]:
    """Those of the card in whose thread the question was asked."""
    request = context.request
    thread = context.repository.thread(request.channel, request.parent) if request.parent else None
    return _visible(context, map(context.repository.release, thread.message.releases[:_READ])) if thread else []


def members(release: Release, target: Target | None) -> list[TenantRelease]:
    if not isinstance(target, TenantApps):
        return list(release.tenants)
    keys = {app.key for app in target.apps}
    return [tenant for tenant in release.tenants if tenant.key in keys]


def latest(found: Iterable[Release]) -> list[Release]:
    """The running ones, or else the one that began last, with those that the same commits began in other sets."""
    found = list(found)
    newest = [release for release in found if release.open] or found[:1]
    by_set = {release.rollout: release for release in newest}
    commits = {commit.revision for release in newest for commit in release.commits[:1] if is_commit(commit.revision)}
    for release in found:
        if any(commit.revision in commits for commit in release.commits[:1]):
            by_set.setdefault(release.rollout, release)
    return list(by_set.values())


def _visible(context: CommandContext, found: Iterable[Release | None]) -> list[Release]:
    return visible(list(filter(None, found)), context.visible.permissions)


def _reach(period: Period | None, *, complete: bool) -> list[Part]:
    if not period:
        return []
    when: tuple[Span, ...] = ("At ", Moment(period.start))
    if period.end > period.start:
        when = "From ", Moment(period.start), " to ", Moment(period.end)
    return [say(*when, "." if complete else f", among the last {_READ} releases.", aside=True)]

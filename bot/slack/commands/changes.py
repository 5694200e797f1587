"""The `changes` command: a release's commits, images and resources."""

from collections.abc import Sequence
from dataclasses import replace

from bot.errors import UserError
from bot.model.names import name_list
from bot.model.release import Release, ReleaseOutcome
from bot.model.report import Progress, Tenant
from bot.model.revisions import has_revision, is_version, short_revisions
from bot.model.situation import ReleaseSummary
from bot.slack.commands import overview, releases
from bot.slack.commands.context import CommandContext
from bot.slack.commands.overview import SHOWN
from bot.views import impact, names, phrases, release, release_card, release_changes
from bot.views.document import Button, Buttons, Document, Part, Strong, remark, say
from bot.views.names import Target, TenantApps
from bot.views.status import NOTHING_WATCHED


def changes(context: CommandContext) -> Document:
    if named := releases.by_id(context):
        return _of_records(context, [named], None)
    if context.question.earlier:
        return _between(context.without("since", "between"))
    if context.with_period()[1] and not context.question.release:
        return releases.releases(context)
    if word := context.question.release:
        return _of_word(context, word)
    if answer := _of_incident(context):
        return answer
    target = context.target()
    if carded := [one for one in releases.of_thread(context) if releases.members(one, target)]:
        return _of_records(context, carded, target)
    stored = [one for one in releases.recorded_if_any(context, target) if releases.members(one, target)]
    if target is None and stored:
        return _of_records(context, releases.latest(stored), None)
    found = overview.subjects(context.report, target)
    parts: list[Part] = []
    for rollout, tenant in found[:SHOWN]:
        change = release.of(rollout, tenant)
        if record := next((one for one in stored if one.rollout == rollout.key), None):
            parts += _record(context, record, target)
        elif change:
            parts += _summary(rollout.name, change, tenant, None)
        else:
            parts.append(say(Strong(rollout.name), f": Argo CD names no commit for {tenant.name}."))
    if not parts:
        return remark(NOTHING_WATCHED)
    gist = f"What changed in {name_list([rollout.name for rollout, _ in found], SHOWN)}"
    return Document(gist, (*parts, *overview.others([rollout.name for rollout, _ in found])))


def _of_word(context: CommandContext, word: str) -> Document:
    context = replace(context, thread=())
    target = context.target()
    by_set: dict[str, Release] = {}
    for one in releases.recorded_if_any(context, target):
        if _brought(one, word) and releases.members(one, target):
            by_set.setdefault(one.rollout, one)
    if by_set:
        return _of_records(context, list(by_set.values()), target)
    for rollout in names.rollouts_of(context.report, target):
        for _, tenant in overview.subjects(context.report, target if isinstance(target, TenantApps) else rollout):
            change = release.of(names.rollout_of(context.report, tenant), tenant)
            if change and (has_revision(change.revisions, word) or is_version(word, change.new_version)):
                return Document(release.describe(change), tuple(_summary(rollout.name, change, tenant, None)))
    scope = f" of {target.name}" if target else ""
    raise UserError(f"I know no release{scope} that brought {phrases.shorten(word, 60)}. Ask for releases to see them.")


def _between(context: CommandContext) -> Document:
    """The releases of one set after the earlier version or commit, up to the later one or until now."""
    earlier, later = context.question.earlier, context.question.release
    target = replace(context, thread=()).target()
    stored = [one for one in releases.recorded(context, target) if releases.members(one, target)][::-1]
    first = next((one for one in stored if _began_with(one, earlier)), None)
    span = [one for one in stored if first and one.rollout == first.rollout and one.began >= first.began]
    if later:
        span = span[: next((place + 1 for place, one in enumerate(span) if _brought(one, later)), 0)]
    asked = f"from {phrases.shorten(earlier, 40)}" + f" to {phrases.shorten(later, 40)}" * bool(later)
    if not span:
        raise UserError(f"No releases that I have read lead {asked}. Ask for releases to see them.")
    if len(span) == 1:
        return _of_records(context, span, target)
    gist, newest = f"{len(span):,} releases of {span[0].name} lead {asked}", span[::-1][: releases.LISTED]
    buttons = (Button(release_card.versions(one) or one.id, f"changes {one.id}") for one in newest)
    entries = (releases.entry(one, context.now) for one in newest)
    return Document(gist, (say(Strong(gist)), *entries, Buttons(tuple(buttons))))


def _brought(record: Release, word: str) -> bool:
    commits = (revision for commit in record.commits for revision in (commit.revision, commit.dry))
    return has_revision(commits, word) or any(is_version(word, version) for version in record.versions)


def _began_with(record: Release, word: str) -> bool:
    revisions = (revision for change in record.changes for revision in change.old_revisions)
    return has_revision(revisions, word) or any(is_version(word, version) for version in record.old_versions)


def _of_incident(context: CommandContext) -> Document | None:
    """In an incident's thread it names the alert's release, which a later commit does not replace."""
    named = context.incident_by_id()
    for incident in [named] if named else () if context.name() else context.thread[:1]:
        if change := incident.situation.release:
            rollout = next((rollout for rollout in context.report.rollouts if rollout.key == incident.rollout), None)
            stored = releases.recorded_if_any(context, rollout) if rollout else []
            record = next((one for one in stored if any(c.revision in change.revisions for c in one.commits)), None)
            parts = _summary(incident.name, change, context.at_fault([incident]), record)
            return Document(release.describe(change), tuple(parts))
    return None


def _of_records(context: CommandContext, stored: Sequence[Release], target: Target | None) -> Document:
    stored = sorted(stored, key=lambda one: not one.stuck_since)
    sets = [one.name for one in stored]
    parts = [part for one in stored[:SHOWN] for part in _record(context, one, target, alone=len(stored) == 1)]
    return Document(f"What changed in {name_list(sets, SHOWN)}", (*parts, *overview.others(sets)))


def _record(context: CommandContext, record: Release, target: Target | None, *, alone: bool = True) -> list[Part]:
    members = releases.members(record, target)
    own = release_card.versions(release_changes.only(record, members))
    title = " · ".join(filter(None, (own, release_card.first_commits(record))))
    if isinstance(target, TenantApps) and (tenant := context.visible.tenants.get(members[0].key)) and record.open:
        state = _standing(tenant, Progress.DONE if members[0].serves else tenant.progress)
    elif record.open:
        serving = sum(one.serves for one in members)
        state = f"It has reached {serving:,} of {phrases.counted(len(members), 'tenant')} so far."
    elif isinstance(target, TenantApps) and members[0].serves and record.outcome is not ReleaseOutcome.REVERTED:
        state = f"{members[0].name} got this release."
    else:
        state = f"{release_card.headline(record)}."
    parts: list[Part] = [say(Strong(record.name), title and f": {title}", f"\n{state}")]
    parts += release_changes.details(record, members, "" if alone else f" {record.name}")
    return [*parts, *[Buttons((Button("Tenants", f"where {record.id}"),))] * alone]


def _summary(name: str, change: ReleaseSummary, tenant: Tenant | None, record: Release | None) -> list[Part]:
    lines = [f": {release.describe(change)}"]
    if change.old_revisions and not record:
        lines.append(f"The revision before it was {short_revisions(change.old_revisions)}.")
    if tenant:
        lines.append(_has_it(tenant, change))
    parts: list[Part] = [say(Strong(name), "\n".join(lines))]
    if record:
        return [*parts, *release_changes.details(record, record.tenants)]
    if tenant and tenant.wanted_revisions == change.revisions:
        differing = [one.ref.title for one in tenant.resources if one.status == "OutOfSync" and not one.hook]
        parts += release_changes.changed_resources(differing)
        parts += [Buttons((Button(f"Compare {name}", url=tenant.compare_url),))] * bool(tenant.compare_url)
    return parts


def _has_it(tenant: Tenant, change: ReleaseSummary) -> str:
    if change.revisions not in (tenant.wanted_revisions, *tenant.history[-1:]):
        return f"Git has moved on to {short_revisions(tenant.wanted_revisions)}. {phrases.still_serves(tenant)}"
    if tenant.progress in (Progress.DONE, Progress.WAITING):
        return _standing(tenant, tenant.progress)
    return impact.serving(tenant, change)


def _standing(tenant: Tenant, progress: Progress) -> str:
    if progress is Progress.DONE:
        return f"{tenant.name} has this release, and {phrases.serves(tenant)}."
    if progress is Progress.WAITING:
        return f"{tenant.name} has not got this release yet, and {phrases.serves(tenant, 'still')}."
    return f"{tenant.name} is not through with this release, and {phrases.serves(tenant)}."

"""The `where` command, which also answers "is my change live?" and "when does this tenant get it?"."""

import re
from collections.abc import Sequence
from dataclasses import replace

from bot.errors import UserError
from bot.model.names import name_list
from bot.model.release import Release
from bot.model.report import Rollout, Tenant
from bot.model.revisions import is_version, short_revisions
from bot.slack.commands import releases, status
from bot.slack.commands.access import Denied
from bot.slack.commands.context import CommandContext
from bot.views import findings, names, phrases, release_changes, whereabouts
from bot.views import where as view
from bot.views.document import Button, Buttons, Document, Part, Strong, say
from bot.views.names import Target, TenantApps, UnclearName
from bot.views.where import InSet
from bot.views.whereabouts import Standing

_ALL_NAMES = 30  # in a line, when the tenants are what was asked for
_HEX = re.compile(r"[0-9a-f]+")


def where(context: CommandContext) -> Document:
    if release := releases.by_id(context):
        return _of_releases(context, [release], None, named=True)
    context = with_any_version(context)
    if word := context.question.release:
        return _of_word(context, word, replace(context, thread=()).target())
    target = context.target()
    found = carded = releases.of_thread(context)
    if not carded:
        stored = releases.recorded(context, target)
        found = releases.latest(one for one in stored if one.open or releases.members(one, target))
    if not found:
        answer = status.versions(context)
        note = say("I have no release of that on record. This is what serves now.", aside=True)
        return replace(answer, parts=(note, *answer.parts))
    answer = _of_releases(context, found, target, named=bool(carded))
    note = say(context.question.caveat, aside=True)
    return replace(answer, parts=(*answer.parts, *[note] * bool(context.question.caveat and not carded)))


def with_any_version(context: CommandContext) -> CommandContext:
    """A version may be any word, such as "2024-w3" or "stable". It is one if it is no name, and pods serve it."""
    question = context.question
    others = [word for word in question.words[:20] if word not in context.visible.names]
    if question.release or not others:
        return context
    tenants = context.visible.tenants.values()
    versions = {v.lower() for t in tenants for v in (*dict(t.serving), t.wanted_version, t.hook_version)}
    word = next((word for word in others if word in versions), "")
    if not word and not question.sentence and not context.incident_by_id():
        try:
            names.find(context.report, others[0])
        except UnclearName as unclear:
            if re.search("[0-9]", others[0]) or _HEX.fullmatch(others[0]):
                word = others[0]
            else:
                raise UnclearName(f"{unclear} No pod serves such a version either.", unclear.choices) from None
    context = context.without(word)
    return replace(context, question=replace(context.question, release=word))


def _of_word(context: CommandContext, word: str, target: Target | None) -> Document:
    stored: dict[str, list[Release]] = {}
    for release in releases.recorded_if_any(context, target):
        stored.setdefault(release.rollout, []).append(release)
    found: list[InSet] = []
    unchanged: list[InSet] = []
    commit = ""
    for rollout in names.rollouts_of(context.report, target):
        tenants, known = _tenants(rollout, target), stored.get(rollout.key, [])
        if of_version := _version_in(word, rollout, tenants, known):
            found.append(of_version)
        elif not context.visible.permissions.versions_only and (
            revisions := whereabouts.revisions_called(word, rollout, known)
        ):
            brought = next((r for r in known if any(c.revision in revisions for c in r.commits)), None)
            one = InSet(rollout.name, whereabouts.of_commit(revisions, rollout, tenants, known), brought, rollout.key)
            synced = any(
                revisions.intersection(past) for t in rollout.tenants for past in (*t.history, t.tried_revisions)
            )
            at_rest = all(place.standing is Standing.SERVES for place in one.places)
            (unchanged if at_rest and not (brought or synced) else found).append(one)
            commit = min(revisions)
    what = short_revisions([word]) if len(word) >= 40 else phrases.shorten(word, 60)
    if not found and not unchanged:
        return _not_seen(context, word, what, target)
    notes = view.unproved_ancestry(commit, found)
    if unchanged:
        # In a repository that holds many sets, every one of them is at each commit.
        sets = name_list([one.name for one in unchanged])
        notes.append(say(f"{what} needed no sync in {sets}, whose pods already matched it.", aside=True))
    return _answer(context, view.headline(what, found or unchanged), found or unchanged, target, notes)


def _version_in(word: str, rollout: Rollout, tenants: Sequence[Tenant], known: Sequence[Release]) -> InSet | None:
    """None if the set knows no such version."""
    brought = next((r for r in known if any(is_version(word, version) for version in r.versions)), None)
    named = {v for t in rollout.tenants for v in (*dict(t.serving), t.wanted_version, t.hook_version)}
    named |= {workload.wanted_version for tenant in rollout.tenants for workload in tenant.workloads[:1]}
    named |= {version for release in known for version in release.old_versions}
    if not brought and not any(is_version(word, version) for version in named):
        return None
    return InSet(rollout.name, whereabouts.of_version(word, rollout, tenants, known), brought, rollout.key)


def _not_seen(context: CommandContext, word: str, what: str, target: Target | None) -> Document:
    scope = f" of {target.name}" if target else ""
    text = f"I see no pod{scope} that serves {what}."
    reason = "No release that I read brought it either. A waiting tenant's next version shows only once one gets it."
    if _HEX.fullmatch(word) and not (word.isdecimal() and len(word) < 7):
        if context.visible.permissions.versions_only:
            raise Denied("This channel is limited to versions, and no pod serves one of that name. Name a version.")
        if len(word) < 7:
            raise UserError("Give at least 7 digits of the commit's hash.")
        text = f"No app{scope} is at {what}."
        reason = (
            "Argo CD may not have seen it yet, or it may be in a repository that only builds images. "
            "A later commit may contain it, but I do not read Git and cannot prove that."
        )
    unseen = findings.visibility_notes(context.report, names.tenants_of(context.report, target))
    name = names.address(target)
    buttons = Button("Releases", f"releases {name}"), Button("Versions", f"versions {name}")
    return Document(text, (say(Strong(text)), say(reason), *unseen, Buttons(buttons)))


def _of_releases(context: CommandContext, stored: Sequence[Release], target: Target | None, *, named: bool) -> Document:
    """A release that was `named` may be an old one, and is then shown as it ended."""
    rollouts = {rollout.key: rollout for rollout in context.report.rollouts}
    changing = [(release, members) for release in stored if (members := releases.members(release, target))]
    if not changing:
        answer = status.versions(context)
        text = f"As far as Argo CD has seen, that release does not change {target.name if target else 'any tenant'}."
        return Document(text, (say(Strong(text)), *answer.parts))
    ended = named and not any(release.open for release, _ in changing)
    found = []
    for release, members in changing:
        places = whereabouts.of_release(release, rollouts.get(release.rollout), members, as_it_ended=ended)
        if release.open and release.rollout in rollouts and not isinstance(target, TenantApps):
            places += whereabouts.not_yet_compared(release, rollouts[release.rollout])
        found.append(InSet(release.name, places, release, release.rollout))
    what = _called([release_changes.only(release, members) for release, members in changing])
    return _answer(context, view.headline(what, found, ended=ended), found, target, [], _ALL_NAMES if named else 5)


def _called(stored: Sequence[Release]) -> str:
    """The version that they bring, else their one commit."""
    versions = {version for release in stored for version in release.versions[-1:] or ("",)}
    commits = {commit.dry or commit.revision for release in stored for commit in release.commits[-1:]}
    if len(versions) == 1 and "" not in versions and all(len(release.new_versions) < 2 for release in stored):
        return versions.pop()
    return short_revisions(commits) if len(commits) == 1 else view.THE_CHANGE


def _answer(
    context: CommandContext,
    headline: str,
    found: Sequence[InSet],
    target: Target | None,
    notes: Sequence[Part],
    names_in_a_line: int = 5,
) -> Document:
    brief = context.visible.permissions.versions_only
    if brief:
        found = [one._replace(places=list(map(whereabouts.without_reason, one.places))) for one in found]
    first = next((one for one in found if one.pending), found[0])
    if isinstance(target, TenantApps) and first.pending and not brief:
        # What one tenant waits for is told in full by `why`.
        keys = {one.key for one in found if one.pending}
        waiting = TenantApps(target.name, tuple(app for app in target.apps if app.rollout in keys))
        explained = status.explain(context, waiting).parts
        body = [*explained, *([view.about(first.release, context.now)] if first.release else [])]
        buttons = []
    else:
        body = view.body(found, context.now, names=names_in_a_line)
        if isinstance(target, TenantApps) and len(found) == 1 and first.release and not first.pending:
            body += view.since(releases.members(first.release, target))
        rollout = next((rollout for rollout in context.report.rollouts if rollout.key == first.key), None)
        name = names.address(target or rollout)
        buttons = [*[Button("Why", f"why {name}")] * first.pending, Button("Versions", f"versions {name}")]
    if release := first.release:
        buttons += [Button("What changed", f"changes {release.id}")]
        buttons += [Button("Follow", f"follow {release.id}")] * release.open
    return Document(headline, (say(Strong(headline)), *body, *notes, Buttons(tuple(buttons))))


def _tenants(rollout: Rollout, target: Target | None) -> Sequence[Tenant]:
    if isinstance(target, TenantApps):
        return [app for app in target.apps if app.rollout == rollout.key]
    return rollout.tenants

"""Where each tenant of a set stands with a commit, a version or a release.

The bot does not read Git, and the order of two syncs proves nothing after a revert or a forced push. So a tenant serves
an earlier commit only while Argo CD has applied nothing since, and one that went on is never said to have it.
"""

from collections.abc import Collection, Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from bot.model.release import CommitRole, Release, ReleaseOutcome, TenantRelease
from bot.model.report import Progress, Rollout, State, Tenant, Verdict, Visibility
from bot.model.revisions import has_revision, is_version, short_revisions
from bot.views import phrases, serving
from bot.views.release import own_new_version

_SHORTEST_HASH = 7


class Standing(Enum):
    SERVES = auto()
    PENDING = auto()  # it is to get it, and does not serve it on all its pods yet
    UNKNOWN = auto()
    PAST = auto()  # it had it, or was to get it, and has gone on to something else
    OTHER = auto()  # nothing ties it to what was asked for


class TenantPlace(NamedTuple):
    """Tenants with the same mark and label share a line."""

    name: str
    standing: Standing
    mark: str
    label: str  # "Waiting for step 2"
    detail: str = ""  # a sentence, which is shown if it holds for the whole line
    later: str = ""  # the commit that it went on to


def revisions_called(word: str, rollout: Rollout, releases: Sequence[Release]) -> set[str]:
    """The whole revisions that the set knows by this word. A dry commit stands for the one that was made of it."""
    if len(word) < _SHORTEST_HASH and word.isalnum():
        return set()
    lists = {one for t in rollout.tenants for one in (t.wanted_revisions, t.synced_revisions, t.tried_revisions)}
    lists |= {one for tenant in rollout.tenants for one in tenant.history}
    lists |= {one for r in releases for change in r.changes for one in (change.old_revisions, change.revisions)}
    known = {(revision, revision) for one in lists for revision in one}
    known |= {(t.hydration.last_dry, t.hydration.last_hydrated) for t in rollout.tenants if t.hydration}
    known |= {(name, c.revision) for r in releases for c in r.commits for name in (c.revision, c.dry)}
    # Where Argo CD cannot compare, it reports the branch's name in place of a revision.
    return {revision for name, revision in known if revision and has_revision([name], word) and not name.isalpha()}


def of_commit(
    revisions: Collection[str], rollout: Rollout, tenants: Iterable[Tenant], releases: Sequence[Release]
) -> list[TenantPlace]:
    """`releases` are the set's, newest first."""
    brought = next((r for r in releases if any(commit.revision in revisions for commit in r.commits)), None)
    members = {one.key: one for one in brought.tenants} if brought else {}
    replaced = {c.replaces for c in brought.commits if c.revision in revisions} if brought and brought.open else set()
    branches = {t.target_revisions for t in rollout.tenants if _any(t.wanted_revisions, revisions)}
    # A commit that needed no sync is in no history, but the next release knows that its tenants began with it.
    began_with = {
        one.key: release.open and not one.synced
        for release in reversed(releases)
        for one in release.tenants
        if _any(release.change_of(one).old_revisions, revisions)
    }
    reverted = brought is not None and brought.outcome is ReleaseOutcome.REVERTED

    def place(tenant: Tenant) -> TenantPlace:
        synced_last = _any(tenant.history[-1] if tenant.history else tenant.synced_revisions, revisions)
        had_it = synced_last or tenant.key in began_with or any(_any(past, revisions) for past in tenant.history)
        untouched = tenant.tried_revisions in ((), *tenant.history[-1:])
        if _any(tenant.wanted_revisions, revisions):
            return _serves(tenant) if serving.is_proved(tenant) else _not_yet(tenant, rollout)
        if synced_last or began_with.get(tenant.key):
            if untouched and serving.serves_last_sync(tenant, rollout):
                return _serves(tenant)
            if untouched and tenant.sync_status == "Synced":
                return _not_yet(tenant, rollout)
        later = short_revisions(tenant.wanted_revisions)
        if not had_it and _any(tenant.wanted_revisions, replaced) and tenant.target_revisions in branches:
            return _unnoticed(tenant)
        if not (had_it or tenant.key in members or _any(tenant.tried_revisions, revisions)):
            return TenantPlace(tenant.name, Standing.OTHER, "▫️", f"Not seen to have it, now at {later or 'no commit'}")
        if reverted:
            return TenantPlace(tenant.name, Standing.PAST, "↩️", "Reverted")
        if (synced_last or began_with.get(tenant.key)) and tenant.progress is not Progress.DONE:
            label = f"Had it last, and {_state(tenant)} {later}"
            return TenantPlace(tenant.name, Standing.UNKNOWN, "❔", label, f"It {phrases.serves(tenant)}.")
        now = "now at" if tenant.progress is Progress.DONE else f"and {_state(tenant)}"
        label = f"{'Had it' if had_it else 'Not seen to get it'}, {now} {later}"
        return TenantPlace(tenant.name, Standing.PAST, "⏭", label, later=next(iter(tenant.wanted_revisions), ""))

    return [place(tenant) for tenant in tenants]


def of_version(
    word: str, rollout: Rollout, tenants: Iterable[Tenant], releases: Sequence[Release]
) -> list[TenantPlace]:
    """No cluster object says what a waiting tenant will get, so it is taken to follow the others of its commit."""
    bringing = {
        tenant.wanted_revisions
        for tenant in rollout.tenants
        if tenant.wanted_version or tenant.tried_revisions == tenant.wanted_revisions
        if is_version(word, own_new_version(tenant, tenant.wanted_revisions))
    }
    had_it = {
        one.key
        for release in releases
        for one in release.tenants
        if is_version(word, one.old_version) or is_version(word, one.served_version)
    }

    def place(tenant: Tenant) -> TenantPlace:
        with_it = [version for version, _ in tenant.serving if is_version(word, version)]
        if tenant.pods_unseen:
            return _unknown(tenant)
        if with_it and len(tenant.serving) == 1:
            return _serves(tenant)
        if with_it:
            return TenantPlace(tenant.name, Standing.PENDING, "🟠", "On some pods", f"It {phrases.serves(tenant)}.")
        own = own_new_version(tenant, tenant.wanted_revisions)
        follows = not own and tenant.wanted_revisions in bringing and tenant.progress is not Progress.DONE
        if follows or is_version(word, own):
            return _not_yet(tenant, rollout)
        now = f"on {phrases.version_list(tenant.serving)}" if tenant.serving else "without a serving pod"
        if tenant.key in had_it:
            return TenantPlace(tenant.name, Standing.PAST, "⏭", f"Had it, now {now}")
        return TenantPlace(tenant.name, Standing.OTHER, "▫️", now[0].upper() + now[1:])

    return [place(tenant) for tenant in tenants]


def of_release(
    release: Release, rollout: Rollout | None, members: Iterable[TenantRelease], *, as_it_ended: bool
) -> list[TenantPlace]:
    """Unless it is shown as it ended, a tenant that got it must also serve it still."""
    live = {tenant.key: tenant for tenant in rollout.tenants} if rollout else {}
    is_revert = any(commit.role is CommitRole.REVERT for commit in release.commits)

    def place(one: TenantRelease) -> TenantPlace:
        tenant, version = live.get(one.key), one.served_version or one.new_version
        if one.done and (one.back or release.outcome is ReleaseOutcome.REVERTED):
            return TenantPlace(one.name, Standing.PAST, "↩️", f"Back on {one.old_version or 'what it had'}")
        if one.serves and as_it_ended:
            return TenantPlace(one.name, Standing.SERVES, "✅", f"Got {version or 'it'}")
        if one.serves and not tenant:
            return TenantPlace(one.name, Standing.PAST, "▫️", "No longer watched")
        if one.serves and tenant:
            if tenant.sight is not Visibility.FULL or tenant.verdict is Verdict.UNKNOWN:
                return _unknown(tenant)
            if phrases.is_down(tenant) or (tenant.serving and phrases.version_list(tenant.serving) != version):
                return TenantPlace(
                    one.name, Standing.UNKNOWN, "🟡", "Got it earlier", f"Now it {phrases.serves(tenant)}."
                )
            return TenantPlace(one.name, Standing.SERVES, "✅", f"Serving {version or 'it'}")
        if one.done:
            return TenantPlace(one.name, Standing.UNKNOWN, "❔", "Synced, but the pods cannot be seen")
        if not (release.open and rollout and tenant):
            return TenantPlace(one.name, Standing.PAST, "⏭", "Not through when it ended")
        found = _not_yet(tenant, rollout)
        return found._replace(label=f"{found.label}, for the revert") if one.back and is_revert else found

    return [place(one) for one in members]


def not_yet_compared(release: Release, rollout: Rollout) -> list[TenantPlace]:
    """Argo CD polls Git for each app by itself, so a young release may come to change more tenants than it holds."""
    members, first = {one.key for one in release.tenants}, [c for c in release.commits if c.role is CommitRole.FIRST]
    branches = {tenant.target_revisions for tenant in rollout.tenants if tenant.key in members}
    others = (t for t in rollout.tenants if t.key not in members and t.target_revisions in branches)
    return [_unnoticed(t) for t in others if any(commit.replaces in t.wanted_revisions for commit in first)]


def without_reason(place: TenantPlace) -> TenantPlace:
    """For readers who are limited to versions, and so learn nothing of faults and holds."""
    if place.standing is Standing.PENDING and place.mark != "🟠":
        return TenantPlace(place.name, place.standing, "⏸", "Not yet")
    return place


def _any(revisions: Iterable[str], among: Collection[str]) -> bool:
    return any(revision in among for revision in revisions)


def _serves(tenant: Tenant) -> TenantPlace:
    return TenantPlace(tenant.name, Standing.SERVES, "✅", "Serving")


def _unnoticed(tenant: Tenant) -> TenantPlace:
    return TenantPlace(tenant.name, Standing.PENDING, "⏸", "Argo CD has not seen it yet for")


def _unknown(tenant: Tenant) -> TenantPlace:
    return TenantPlace(tenant.name, Standing.UNKNOWN, "❔", "Not known", f"It {phrases.serves(tenant)}.")


def _state(tenant: Tenant) -> str:
    words = {Progress.STUCK: "stuck on", Progress.MOVING: "rolling out", Progress.UNKNOWN: "cannot be judged at"}
    return words.get(tenant.progress, "waiting for")


def _not_yet(tenant: Tenant, rollout: Rollout) -> TenantPlace:
    """What the tenant waits for."""
    if tenant.sight is not Visibility.FULL or tenant.progress is Progress.UNKNOWN:
        return _unknown(tenant)
    if tenant.progress is Progress.DONE:
        return TenantPlace(
            tenant.name, Standing.PENDING, "🟡", "Synced, but not serving it", f"It {phrases.serves(tenant)}."
        )
    progress = tenant.progress
    detail = phrases.shorten(tenant.findings[0].summary, 200) if tenant.findings else ""
    if progress is Progress.WAITING:
        label = "Waiting"
        if rollout.step and tenant.step and rollout.step <= tenant.step:
            condition = {State.STALLED: ", which is stuck", State.HELD: ", which is held"}.get(rollout.state, "")
            label = f"Waiting for {'a slot in ' * (rollout.step == tenant.step)}step {rollout.step}{condition}"
    else:
        label = {Progress.STUCK: "Stuck", Progress.HELD: "Held on purpose"}.get(progress, "Rolling out")
        detail = detail or (tenant.activity and f"Now: {tenant.activity}.")
    return TenantPlace(tenant.name, Standing.PENDING, phrases.PROGRESS_MARKS[progress], label, detail)

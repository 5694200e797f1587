"""A release while it runs: what each new revision means for it, and how it ends."""

from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest

from msgspec.structs import replace

from bot.model.release import Commit, CommitRole, Release, ReleaseOutcome, StepTimes, TenantChange, TenantRelease
from bot.model.report import Progress, Rollout, Severity, State, Tenant, Visibility
from bot.model.revisions import is_commit
from bot.notify.releases import tenants
from bot.notify.releases.tenants import Member
from bot.views.phrases import shorten

_COMMITS = 50
_VERSIONS = 50
_DETAILED_CHANGES = 200  # Tenants beyond these keep their revisions and versions, but not images and resources.
_TEXT = 200


class RunningRelease:
    """The working copy of a release. An update costs only as much as the tenants that changed."""

    def __init__(self, release: Release) -> None:
        self.release = release  # its commits, tenants and steps are those of the last `record`
        self.commits = {commit.revision: commit for commit in release.commits}
        self.members = {one.app: Member(one, release.change_of(one)) for one in release.tenants}
        self.lost_tenants = False  # some were deleted
        self.changed = False  # since the last `record`
        self.urgent = False  # something has changed that must not wait to be stored
        self._unfinished = {one.app for one in release.tenants if not one.done}

    @property
    def all_done(self) -> bool:
        return not self._unfinished

    def has(self, revisions: Sequence[str]) -> bool:
        return not self.commits.keys().isdisjoint(revisions)

    def is_behind(self, tenant: Tenant) -> bool:
        """Whether the tenant has yet to notice the release's first commit."""
        replaced = (commit.replaces for commit in self.commits.values())
        return not self.has(tenant.wanted_revisions) and any(old in tenant.wanted_revisions for old in replaced)

    def add_commits(self, tenant: Tenant, before: Sequence[str], after: Sequence[str], now: float) -> None:
        """Notes the revisions by which a tenant went from `before` to `after`."""
        member = self.members.get(tenant.app)
        began_with = member.change.old_revisions if member else ()
        lineage = {*self.commits, *(commit.replaces for commit in self.commits.values())} - {""}
        for old, new in zip_longest(before, after, fillvalue=""):
            if new in ("", old) or new in self.commits or new in began_with:
                continue
            role = CommitRole.FIRST
            if member or old in lineage:
                role = CommitRole.LATER if self.release.stuck_since is None else CommitRole.FIX
            self._make_room()
            self.commits[new] = Commit(new, now, role, old)
            self.changed, self.urgent = True, self.urgent or role is not CommitRole.LATER

    def superseding(self, tenant: Tenant, rollout: Rollout) -> list[Commit]:
        """The commits that this tenant shows to have taken over. Call it before `advance`.

        A commit that changes nothing must not supersede the release, and neither must a revert. Without Argo CD's API
        only the tenants' reactions tell these apart, so the answer may come some time after the commit.
        """
        later = [c for r in tenant.wanted_revisions if (c := self.commits.get(r)) and c.role is CommitRole.LATER]
        member = self.members.get(tenant.app)
        back = bool(later and member and tenants.is_back(member, tenant, self.commits))
        for commit in later:
            changes = commit.changes or _shows_change(commit, tenant, member)
            self._put(replace(commit, role=CommitRole.REVERT) if back else replace(commit, changes=changes))
        changing = [commit for one in later if (commit := self.commits[one.revision]).changes and not back]
        return changing if changing and self._rules_out_revert(tenant, rollout) else []

    def advance(self, tenant: Tenant, member: Member, now: float, *, watched: bool) -> None:
        self._describe_commits(tenant)
        updated = tenants.advance(member, tenant, self.commits, now, watched=watched)
        if updated == self.members.get(tenant.app):
            return
        self.members[tenant.app], self.changed = updated, True
        record, versions = updated.record, self.release.versions
        (self._unfinished.discard if record.done else self._unfinished.add)(tenant.app)
        if record.new_version not in ("", record.old_version, *versions) and len(versions) < _VERSIONS:
            self.release = replace(self.release, versions=(*versions, record.new_version))

    def remove(self, app: str) -> None:
        del self.members[app]
        self._unfinished.discard(app)
        self.changed = self.lost_tenants = True

    def follow_set(self, rollout: Rollout, now: float) -> None:
        release = replace(self.release, step_count=rollout.steps, set_size=len(rollout.tenants))
        # Argo CD may go on past a tenant that failed, but the release cannot end without it.
        faults = (found for found in rollout.findings if found.severity is Severity.FAULT)
        failed = {self.members[found.app].record.step for found in faults if found.app in self.members}
        if rollout.state is State.STALLED or failed:
            since = release.stuck_since or max(min(rollout.since or now, now), release.began)
            step = rollout.step if rollout.step in failed else min(filter(None, failed), default=rollout.step)
            release = replace(release, stuck_since=since, stuck_step=step)
        elif rollout.state is not State.UNKNOWN:
            release = replace(release, stuck_since=None, stuck_step=None)
        if release != self.release:
            self.release, self.changed, self.urgent = release, True, True

    def outcome(self) -> ReleaseOutcome:
        """How it ends, once every tenant is done."""
        records = [member.record for member in self.members.values()]
        if not records:  # A release that was restored from its card may never find its tenants.
            return ReleaseOutcome.DELETED if self.lost_tenants else ReleaseOutcome.UNPROVED
        if self.release.versions:
            known = [one for one in records if one.old_version]
            reverted = bool(known) and all(one.new_version == one.old_version for one in known)
        else:
            # Without a new version to go by, a tenant that synced the change and then its revert looks like any other.
            reverted = any(one.back for one in records) and all(one.back or one.resynced for one in records)
        if reverted:
            return ReleaseOutcome.REVERTED
        return ReleaseOutcome.SERVED if all(one.proved for one in records) else ReleaseOutcome.UNPROVED

    def add_unseen(self, rollout: Rollout) -> None:
        """Adds the tenants that it may change, and that could not join because their data was stale throughout."""
        for tenant in rollout.tenants:
            wants_it = self.has(tenant.wanted_revisions) and tenants.needs_sync(tenant)
            may_change = wants_it or self.has(tenant.tried_revisions) or not tenant.compared
            if tenant.sight is Visibility.STALE and tenant.app not in self.members and may_change:
                record = TenantRelease(tenant.key, tenant.name, tenant.step, progress=Progress.UNKNOWN)
                self.members[tenant.app] = Member(record, TenantChange(revisions=tenant.wanted_revisions))

    def end(self, outcome: ReleaseOutcome, at: float, now: float, *, estimated: bool) -> Release:
        if outcome is ReleaseOutcome.REVERTED:
            later = [commit for commit in self.commits.values() if commit.role is not CommitRole.FIRST]
            if later and not any(commit.role is CommitRole.REVERT for commit in later):
                self._put(replace(later[-1], role=CommitRole.REVERT))
        elif outcome in (ReleaseOutcome.SERVED, ReleaseOutcome.UNPROVED):
            for commit in [commit for commit in self.commits.values() if commit.role is CommitRole.REVERT]:
                self._put(replace(commit, role=CommitRole.FIX))  # It took the change back for only some tenants.
        release = self.record(now)
        ended = max(at, release.began)
        return replace(
            release, ended=ended, ended_estimated=estimated, outcome=outcome, stuck_since=None, stuck_step=None
        )

    def record(self, now: float) -> Release:
        places: dict[TenantChange, int] = {}
        records = []
        for record, change in sorted(self.members.values(), key=_by_step):
            if change not in places and len(places) >= _DETAILED_CHANGES:
                change = TenantChange(change.old_revisions, change.revisions)
            records.append(replace(record, change=places.setdefault(change, len(places))))
        release = self.release
        if release.began_estimated:
            release = replace(release, began=min([release.began, *(one.began for one in records if one.began)]))
        self.release = replace(
            release,
            commits=tuple(self.commits.values()),
            tenants=tuple(records),
            changes=tuple(places),
            steps=tuple(_steps(release, records, now)),
            written=now,
        )
        self.changed = self.urgent = False
        return self.release

    def _rules_out_revert(self, tenant: Tenant, rollout: Rollout) -> bool:
        member, wanted = self.members.get(tenant.app), tenant.wanted_revisions
        if member is None or (tenants.in_sync(tenant) and tenant.tried_revisions == wanted):
            return True
        if tenants.wanted_version(tenant) not in ("", member.record.old_version):
            return True
        # A revert would leave nothing to do for a tenant that has not begun.
        return any(
            other.wanted_revisions == wanted and tenants.needs_sync(other) and not known.record.synced
            for other in rollout.tenants
            if (known := self.members.get(other.app))
        )

    def _describe_commits(self, tenant: Tenant) -> None:
        commit = self.commits.get(next(filter(is_commit, tenant.wanted_revisions), ""))
        if commit and tenant.commit_subject and not commit.subject:
            subject, author = shorten(tenant.commit_subject, _TEXT), shorten(tenant.commit_author, _TEXT)
            self._put(replace(commit, subject=subject, author=author))
        if tenant.hydration and (commit := self.commits.get(tenant.hydration.last_hydrated)):
            self._put(replace(commit, dry=tenant.hydration.last_dry))

    def _put(self, commit: Commit) -> None:
        self.changed = self.changed or self.commits[commit.revision] != commit
        self.commits[commit.revision] = commit

    def _make_room(self) -> None:
        """A busy repository brings many commits to a release that stays stuck. The oldest of the later ones goes."""
        if len(self.commits) >= _COMMITS:
            later = (commit.revision for commit in self.commits.values() if commit.role is not CommitRole.FIRST)
            self.commits.pop(next(later, ""), None)


def _shows_change(commit: Commit, tenant: Tenant, member: Member | None) -> bool | None:
    """Whether the tenant shows that the commit changes something. If it shows nothing, the answer stays as it was."""
    if member is None:
        return True
    record, tried = member.record, commit.revision in tenant.tried_revisions
    wanted = tenants.wanted_version(tenant)
    if wanted and record.had_other_version and record.new_version not in ("", wanted):
        return True
    if tenants.in_sync(tenant):
        return commit.changes if tried else False
    had_release = record.done and commit.revision not in member.change.revisions
    syncs_again = tried and bool(record.synced) and commit.revision not in record.synced
    return True if had_release or syncs_again or (tried and commit.changes is None) else commit.changes


def _by_step(member: Member) -> tuple[float, str]:
    return member.record.step or float("inf"), member.record.name


def _steps(release: Release, records: Sequence[TenantRelease], now: float) -> Iterator[StepTimes]:
    known = {times.step: times for times in release.steps}
    for step, group in groupby(records, lambda record: record.step):
        members, times = list(group), known.get(step)
        # A tenant that notices the commit late opens its step again, and a fix does not.
        if times and times.ended and all(one.served or one.back for one in members):
            yield times
            continue
        began = min((max(one.began, release.began) for one in members if one.began), default=None)
        passed = all(one.done and not one.back for one in members)
        ended = max(one.served or now for one in members) if passed else None
        yield StepTimes(step, began, ended, estimated=passed and any(one.estimated for one in members))

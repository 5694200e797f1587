"""Follows one set from report to report, and begins and ends its releases."""

from collections.abc import Sequence

from msgspec.structs import replace

from bot.diagnosis.tenant import revert
from bot.model.release import Baseline, Commit, CommitRole, Deployed, Release, ReleaseOutcome
from bot.model.report import Rollout, State, Tenant, Visibility
from bot.notify.pending_changes import PendingChanges
from bot.notify.records import short_id
from bot.notify.releases import baselines, tenants
from bot.notify.releases.running import RunningRelease

SILENT_WATCH = 120.0  # for so long after it takes over, a leader's view may be older than what is stored
_STABLE_FOR = 2.0  # Applications and pods come by separate watches, so an end counts only once it has held.
_NOTICED_WITHIN = 300.0  # Argo CD polls Git for each app by itself, every three minutes or a little more.
_WRITE_EVERY = 5.0
_TENANTS_A_SECOND = 100  # A larger release is written less often.

_Update = tuple[Tenant, Tenant | None]  # a tenant, and what it was in the last report if that showed it


class SetTracker:
    """Holds the set's running release and what its tenants had before. It looks only at the tenants that changed."""

    def __init__(self, key: str, baseline: Baseline | None, stored: Sequence[Release], started: float) -> None:
        """`stored` are the set's releases that are not archived. `started` is when this leader began."""
        self.rollout: Rollout | None = None
        self._first_sight = baseline is None
        self._baseline = baseline or Baseline(key, 0)
        self._doubt_until = started + SILENT_WATCH
        self._set_aside = False  # some tenant looked older than the store, and has to be looked at again
        self._done_at: tuple[float, bool] | None = None  # when all tenants became done, and whether that was seen
        # A baseline is not stored in one write with its release, and a standby reads it less often.
        for release in sorted(stored, key=lambda release: release.began):
            if not release.open and release.previous == self._baseline.last_release:
                self._baseline = baselines.after(self._baseline, baselines.deployed_by_app(self._baseline), release)
        self._deployed = baselines.deployed_by_app(self._baseline)
        self._running = next((RunningRelease(release) for release in stored if release.open), None)

    @property
    def idle(self) -> bool:
        return self._running is None and not self._set_aside

    def follow(self, changes: PendingChanges, rollout: Rollout) -> None:
        if self._set_aside and changes.reached(self._doubt_until):
            self.rollout, self._set_aside = None, False
        watched = self.rollout is not None
        if rollout is not self.rollout:
            updates = self._updates(rollout)
            watched = all(before for _, before in updates)
            self._take(changes, rollout, updates)
            self.rollout = rollout
        if self._running:
            self._end_if_done(changes, rollout, self._running, watched=watched)
        if self._running:
            _store(changes, self._running)

    def close(self, changes: PendingChanges) -> None:
        """The set is gone."""
        if self._running:
            self._end(changes, self._running.end(ReleaseOutcome.DELETED, changes.now, changes.now, estimated=False))
        changes.decision.baselines[self._baseline.rollout] = None

    def _updates(self, rollout: Rollout) -> list[_Update]:
        earlier = self.rollout.tenants if self.rollout else ()
        pairs: list[_Update] = [(t, was) for t, was in zip(rollout.tenants, earlier, strict=False) if t is not was]
        if len(earlier) != len(rollout.tenants) or any(was and was.app != t.app for t, was in pairs):
            by_app = {tenant.app: tenant for tenant in earlier}
            pairs = [(tenant, was) for tenant in rollout.tenants if (was := by_app.get(tenant.app)) is not tenant]
            if rollout.tenants or rollout.state is not State.UNKNOWN:
                self._forget_others({tenant.app for tenant in rollout.tenants})
        stale = Visibility.STALE
        return [(t, None if was is None or was.sight is stale else was) for t, was in pairs if t.sight is not stale]

    def _forget_others(self, apps: set[str]) -> None:
        self._deployed = {app: deployed for app, deployed in self._deployed.items() if app in apps}
        if self._running:
            for app in self._running.members.keys() - apps:
                self._running.remove(app)

    def _take(self, changes: PendingChanges, rollout: Rollout, updates: list[_Update]) -> None:
        if self._first_sight and not updates:
            return
        if changes.now < self._doubt_until:
            current = [(tenant, before) for tenant, before in updates if not self._is_outdated(tenant, before)]
            self._set_aside, updates = self._set_aside or len(current) < len(updates), current
        for tenant, _ in updates:
            if tenant.app not in self._deployed and tenant.compared:
                self._deployed[tenant.app] = self._first_deployed(changes, rollout, tenant)
        running = self._running
        for tenant, before in updates:
            self._take_tenant(changes, rollout, tenant, before)
        if self._running and (self._running is not running or self._first_sight):
            self._gather(changes, rollout, self._running)
        if self._running:
            self._running.follow_set(rollout, changes.now)
        if self._first_sight:
            self._first_sight = False
            self._baseline = replace(self._baseline, at=changes.now, deployed=baselines.grouped(self._deployed))
            changes.decision.baselines[rollout.key] = self._baseline

    def _is_outdated(self, tenant: Tenant, before: Tenant | None) -> bool:
        """Whether it wants what the store says it has left behind, and was not seen to go back there."""
        if before and (before.wanted_revisions != tenant.wanted_revisions or not self._set_aside):
            return False
        running = self._running
        if running and (member := running.members.get(tenant.app)):
            known, past = member.change.revisions, [commit.replaces for commit in running.commits.values()]
        else:
            known = self._deployed[tenant.app].revisions if tenant.app in self._deployed else tenant.wanted_revisions
            past = list(self._baseline.past_revisions)
        return any(revision in past and revision not in known for revision in tenant.wanted_revisions)

    def _first_deployed(self, changes: PendingChanges, rollout: Rollout, tenant: Tenant) -> Deployed:
        deployed = tenants.first_deployed(tenant)
        moving = rollout.state in (State.PROGRESSING, State.STALLED) or (rollout.state is State.HELD and rollout.steps)
        found_at_rest = (
            self._first_sight and changes.state.started is None and not (moving or tenants.sync_failed(tenant))
        )
        # A new tenant of a set that is deployed gets what the others have, which is no release.
        added = not deployed.revisions and any(other.synced_revisions for other in rollout.tenants)
        return Deployed(tenant.wanted_revisions, deployed.version) if found_at_rest or added else deployed

    def _take_tenant(self, changes: PendingChanges, rollout: Rollout, tenant: Tenant, before: Tenant | None) -> None:
        running, now = self._running, changes.now
        member = running.members.get(tenant.app) if running else None
        if running and member:
            if tenant.compared and tenant.wanted_revisions != member.change.revisions:
                running.add_commits(tenant, member.change.revisions, tenant.wanted_revisions, now)
        elif self._joins(rollout, tenant):
            deployed = self._deployed[tenant.app]
            revisions = revert.revisions(tenant) if tenants.in_sync(tenant) else tenant.wanted_revisions
            running = running or self._begin(rollout, revisions, now, seen=before is not None)
            # A new version may come without a new revision, as when the set's template changes.
            same = revisions == deployed.revisions
            running.add_commits(tenant, () if same else deployed.revisions, revisions, now)
            member = tenants.join(tenant, deployed, before)
        else:
            return
        if tenant.compared and (commits := running.superseding(tenant, rollout)):
            self._supersede(changes, rollout, running, commits, (tenant, before))
        else:
            running.advance(tenant, member, now, watched=before is not None)

    def _joins(self, rollout: Rollout, tenant: Tenant) -> bool:
        """For a tenant that is in no release. If it needs none, what it has now becomes its baseline."""
        if not tenant.compared:
            return False
        running, deployed = self._running, self._deployed[tenant.app]
        if tenants.needs_sync(tenant):
            if rollout.steps and tenant.step is None and not tenant.syncing:
                return False  # No step will ever sync it, so the release must not wait for it.
            if running and running.has(tenant.wanted_revisions):
                return tenant.wanted_revisions != deployed.revisions or tenant.app in rollout.blocked
        elif running and running.has(tenant.tried_revisions) and tenants.has_other_version(tenant, deployed):
            return True
        if tenants.has_new_revision(tenant, deployed, self._baseline.at):
            return not (running and running.is_behind(tenant))
        # A new version alone leaves the baseline as it is, since a workload's event may come before its app's.
        if tenants.in_sync(tenant) and (tenant.wanted_revisions != deployed.revisions or not deployed.version):
            self._deployed[tenant.app] = Deployed(tenant.wanted_revisions, tenants.version(tenant) or deployed.version)
        return False

    def _begin(self, rollout: Rollout, revisions: Sequence[str], at: float, *, seen: bool) -> RunningRelease:
        previous = self._baseline.last_release
        key = short_id(rollout.key, previous, list(revisions))
        usual = baselines.usual(self._baseline)
        release = Release(key, rollout.key, rollout.name, at, began_estimated=not seen, previous=previous, usual=usual)
        self._running, self._done_at = RunningRelease(release), None
        return self._running

    def _gather(self, changes: PendingChanges, rollout: Rollout, running: RunningRelease) -> None:
        """Adds the tenants that wait for a new release, and those that got it before the set was first seen."""
        for tenant in rollout.tenants:
            if tenant.app in running.members or tenant.app not in self._deployed or tenant.sight is Visibility.STALE:
                continue
            if self._first_sight and tenants.in_sync(tenant) and running.has(tenant.tried_revisions):
                member = tenants.join(tenant, Deployed(revert.old_revisions(tenant), ""), None)
                running.advance(tenant, member, changes.now, watched=False)
            elif running.has(tenant.wanted_revisions) and self._joins(rollout, tenant):
                member = tenants.join(tenant, self._deployed[tenant.app], None)
                running.advance(tenant, member, changes.now, watched=self.rollout is not None)

    def _supersede(
        self, changes: PendingChanges, rollout: Rollout, old: RunningRelease, commits: list[Commit], update: _Update
    ) -> None:
        (tenant, before), now = update, changes.now
        at = min(commit.seen for commit in commits)
        for commit in commits:
            del old.commits[commit.revision]
        ended = old.end(ReleaseOutcome.SUPERSEDED, at, now, estimated=before is None)
        self._end(changes, ended)
        for app, (record, change) in old.members.items():
            revisions = (record.synced or change.revisions) if record.served else change.old_revisions
            self._deployed[app] = Deployed(revisions, record.served_version or record.old_version)
        running = self._begin(rollout, [commit.revision for commit in commits], at, seen=before is not None)
        running.commits = {c.revision: replace(c, role=CommitRole.FIRST, changes=None) for c in commits}
        changes.decision.releases[ended.id] = replace(ended, successor=running.release.id)
        member = tenants.join(tenant, self._deployed[tenant.app], before)
        running.advance(tenant, member, now, watched=before is not None)

    def _end_if_done(
        self, changes: PendingChanges, rollout: Rollout, running: RunningRelease, *, watched: bool
    ) -> None:
        if not running.all_done or self._first_sight or not changes.report.sets_visible:
            self._done_at = None
            return
        at, seen = self._done_at = self._done_at or (changes.now, watched)
        if self._set_aside or not changes.reached(at + _STABLE_FOR) or _awaits_others(changes, rollout, running):
            return
        if not seen:
            at = max((member.record.served or at for member in running.members.values()), default=at)
        if running.members and running.outcome() is not ReleaseOutcome.REVERTED:
            running.add_unseen(rollout)
        self._end(changes, running.end(running.outcome(), at, changes.now, estimated=not seen))

    def _end(self, changes: PendingChanges, release: Release) -> None:
        self._running, self._done_at = None, None
        self._baseline = baselines.after(self._baseline, self._deployed, release)
        self._deployed = baselines.deployed_by_app(self._baseline)
        changes.decision.releases[release.id] = release
        changes.decision.baselines[release.rollout] = self._baseline


def _awaits_others(changes: PendingChanges, rollout: Rollout, running: RunningRelease) -> bool:
    """Whether a tenant on the same branch has yet to notice the last commit, which may change it too."""
    for commit in list(running.commits.values())[-1:]:
        branches = {t.target_revisions for t in rollout.tenants if commit.revision in t.wanted_revisions}
        if any(commit.replaces in t.wanted_revisions and t.target_revisions in branches for t in rollout.tenants):
            return not changes.reached(commit.seen + _NOTICED_WITHIN)
    return False


def _store(changes: PendingChanges, running: RunningRelease) -> None:
    """Mere progress is written at growing intervals, because a young release is still gathering its tenants."""
    release = running.release
    longest = max(_WRITE_EVERY, len(running.members) / _TENANTS_A_SECOND)
    due = release.written + min(1 + (release.written - release.began) / 2, longest)
    if running.urgent or (running.changed and changes.reached(due)):
        changes.decision.releases[release.id] = running.record(changes.now)

"""What a set had when it last came to rest, and how long its releases usually take."""

from collections.abc import Mapping

from msgspec.structs import replace

from bot.model.release import Baseline, CommitRole, Deployed, Release, ReleaseOutcome
from bot.notify.pending_changes import PendingChanges

_DURATIONS = 12
_USUAL_FROM = 3
_RENEW_AFTER = 14 * 86400


def deployed_by_app(baseline: Baseline) -> dict[str, Deployed]:
    return {app: deployed for deployed, apps in baseline.deployed for app in apps}


def grouped(by_app: Mapping[str, Deployed]) -> tuple[tuple[Deployed, tuple[str, ...]], ...]:
    groups: dict[Deployed, list[str]] = {}
    for app, deployed in by_app.items():
        groups.setdefault(deployed, []).append(app)
    return tuple((deployed, tuple(apps)) for deployed, apps in groups.items())


def after(baseline: Baseline, by_app: Mapping[str, Deployed], release: Release) -> Baseline:
    """The baseline once this release has ended. `by_app` is what the set's other tenants have."""
    done = {one.app: Deployed(release.change_of(one).revisions, one.new_version) for one in release.tenants if one.done}
    replaced = [commit.replaces for commit in release.commits]
    if release.outcome is ReleaseOutcome.REVERTED:
        replaced += [commit.revision for commit in release.commits if commit.role is CommitRole.FIRST]
    durations = baseline.durations
    if release.outcome is ReleaseOutcome.SERVED and not release.estimated:
        durations = (*durations, release.duration(0))[-_DURATIONS:]
    at = release.ended or baseline.at
    return Baseline(baseline.rollout, at, grouped({**by_app, **done}), release.id, tuple(replaced), durations)


def usual(baseline: Baseline) -> tuple[float, float] | None:
    """The range of the last durations without their shortest and longest quarter, so that one incident is ignored."""
    if len(baseline.durations) < _USUAL_FROM:
        return None
    durations = sorted(baseline.durations)
    cut = len(durations) // 4
    return durations[cut], durations[-1 - cut]


def renew(changes: PendingChanges) -> None:
    """Keeps the baseline of a set that has no releases from expiring in the store."""
    for key, baseline in changes.state.baselines.items():
        if changes.now - max(baseline.at, baseline.renewed) > _RENEW_AFTER:
            changes.decision.baselines[key] = replace(baseline, renewed=changes.now)

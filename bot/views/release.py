"""Which release a tenant is getting: its versions and its commit, and whether a revert has undone it."""

from collections.abc import Iterable

from bot.diagnosis.tenant import revert
from bot.model.report import Finding, Progress, Rollout, Severity, Tenant, Verdict
from bot.model.revisions import short_revisions
from bot.model.situation import ReleaseSummary
from bot.views import phrases


def of(rollout: Rollout, tenant: Tenant, before: ReleaseSummary | None = None) -> ReleaseSummary | None:
    """The release that the tenant is getting, or got last. `before` fills in what can no longer be seen."""
    if not (revisions := revert.revisions(tenant)):
        return None
    known = before if before and before.revisions == revisions else ReleaseSummary()
    old_revisions = revert.old_revisions(tenant)
    new, source = own_new_version(tenant, revisions), ""
    if not new and known.new_version:
        new, source = known.new_version, known.source
    elif not new:
        passed = (t for t in rollout.tenants if t.progress is Progress.DONE and t.synced_revisions == revisions)
        new, source = _common_version(passed)
    pods = tenant.workloads[0].pods if tenant.workloads else ()
    running = (*(version for version, _ in tenant.serving), *(pod.version for pod in pods if not pod.updated))
    old = next((version for version in running if version != new), "") if new else ""
    if known.old_version:  # It comes first, because the pods of a fix may serve before Argo CD reports the new sync.
        old, source = known.old_version, known.source
    elif not old and new and not tenant.before_apply:
        waiting = (t for t in rollout.tenants if t.progress is Progress.WAITING and t.synced_revisions == old_revisions)
        old, old_source = _common_version(waiting, besides=new)
        source = ", ".join(filter(None, (old_source, source)))
    described = next(
        (t for t in (tenant, *rollout.tenants) if t.commit_subject and t.wanted_revisions == revisions), None
    )
    return ReleaseSummary(
        old,
        new,
        revisions,
        described.commit_subject if described else known.subject,
        described.commit_author if described else known.author,
        old_revisions,
        commit=revert.commit(tenant),
        source=source,
        served=known.served or any(version == new for version, _ in tenant.serving),
    )


def of_finding(
    rollout: Rollout, tenant: Tenant, finding: Finding, before: ReleaseSummary | None
) -> ReleaseSummary | None:
    """The release during or just after which this finding arose. An old one is not named, because it would mislead."""
    known = before is not None and before.revisions == revert.revisions(tenant)
    release = of(rollout, tenant, before) if known or revert.came_with_release(tenant, finding) else None
    # Most notices are about the set-up and not about a change.
    return release if release and (finding.severity is not Severity.NOTICE or release.old_version) else None


def describe(release: ReleaseSummary) -> str:
    """ "1.0.0 → 1.1.0 · 987aedc “Move settings” by Ann"."""
    versions = " → ".join(filter(None, (release.old_version, release.new_version)))
    words = " · ".join(filter(None, (versions, commit_words(release))))
    return f"{words} ({release.source})" if release.source else words


def commit_words(release: ReleaseSummary) -> str:
    subject = f" “{phrases.shorten(release.subject, 80)}”" if release.subject else ""
    author = phrases.shorten(release.author.partition(" <")[0], 60)
    revision = commit_to_revert(release) or short_revisions(release.revisions)
    return f"{revision}{subject} by {author}" if author else f"{revision}{subject}"


def commit_to_revert(release: ReleaseSummary) -> str:
    """The short commit, or nothing where the release is not one new Git commit."""
    return short_revisions([release.commit])


def is_reverted(release: ReleaseSummary, tenant: Tenant) -> bool:
    """Whether a tenant that has recovered did so because Git went back to what it had before."""
    if tenant.wanted_revisions == release.revisions or tenant.verdict is not Verdict.CURRENT:
        return False
    if release.old_version and release.new_version:
        return [version for version, _ in tenant.serving] == [release.old_version]
    # It matches Git again although no sync has passed since, so Git wants what was deployed before.
    unsynced = tenant.history[-1:] == (release.old_revisions,)
    return unsynced or tenant.wanted_revisions == release.old_revisions


def is_applied(release: ReleaseSummary, tenant: Tenant) -> bool:
    """Whether the version that the tenant serves came with this release, as far as can be told."""
    serves_new = [version for version, _ in tenant.serving] == [release.new_version]
    synced = tenant.tried_revisions == release.revisions and not tenant.before_apply
    replaced = (tenant.serving_since or 0) >= (tenant.sync_started or float("inf"))
    reached = replaced or tenant.verdict is Verdict.BEHIND or any(hook.phase == "PostSync" for hook in tenant.hooks)
    return serves_new and (bool(release.old_version) or (synced and reached))


def own_new_version(tenant: Tenant, revisions: tuple[str, ...]) -> str:
    """The version that these revisions bring, if the tenant itself shows it."""
    wanted, tried = revisions == tenant.wanted_revisions, revisions == tenant.tried_revisions
    if wanted and tenant.wanted_version:
        return tenant.wanted_version
    if main := next(iter(tenant.workloads), None):
        # A workload that an operator makes may still have the old spec after the sync, so it must show a change.
        changed = tenant.progress is Progress.DONE or main.wanted_version not in dict(tenant.serving)
        moving = changed or any(not pod.updated for pod in main.pods)
        deployed = revisions in tenant.history[-1:]
        if ((wanted or deployed) and _main_in_sync(tenant)) or (deployed and moving):
            return main.wanted_version
    return tenant.hook_version if tried else ""


def _main_in_sync(tenant: Tenant) -> bool:
    """Whether Git itself declares the main workload, and as it is in the cluster."""
    in_sync = {(resource.kind, resource.name) for resource in tenant.resources if resource.status == "Synced"}
    return any((main.kind, main.name) in in_sync for main in tenant.workloads[:1])


def _common_version(tenants: Iterable[Tenant], besides: str = "") -> tuple[str, str]:
    """The one version that they all serve, and words for where it was seen, since tenants may be pinned apart."""
    seen = {phrases.version_list(tenant.serving): tenant.name for tenant in reversed(list(tenants)) if tenant.serving}
    if len(seen) != 1 or besides in seen or " + " in (version := next(iter(seen))):
        return "", ""
    return version, f"{version} as seen on {seen[version]}"

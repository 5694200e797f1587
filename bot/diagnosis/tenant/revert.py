"""Which revisions a tenant's trouble came with, and the revert that its next step offers."""

from msgspec.structs import replace

from bot.diagnosis.findings import FIX, listed
from bot.model.causes import Trait
from bot.model.report import Finding, Progress, Severity, Tenant
from bot.model.revisions import is_commit, short_revisions

_SOON_AFTER = 3600  # A failure that begins later than this after a sync that passed is not put down to its release.
_ANY_REVERT = "revert the change"  # Rules word it so, because they do not know the commit.


def revisions(tenant: Tenant) -> tuple[str, ...]:
    """Those of the release that the tenant is getting, or got last."""
    if tenant.tried_revisions and (tenant.syncing or any(finding.retry for finding in tenant.findings)):
        return tenant.tried_revisions
    if tenant.sync_status == "Synced" and tenant.history:
        return tenant.history[-1]  # Later commits changed nothing for this app.
    # Where Argo CD cannot compare, it reports the name of the branch in place of a commit.
    resolved = tenant.sync_status != "Unknown" or all(map(is_commit, tenant.wanted_revisions))
    return tenant.wanted_revisions if resolved else ()


def old_revisions(tenant: Tenant) -> tuple[str, ...]:
    """Those that were deployed before that release."""
    new = revisions(tenant)
    return next((old for old in (*reversed(tenant.history), tenant.synced_revisions) if old and old != new), ())


def came_with_release(tenant: Tenant, finding: Finding) -> bool:
    """Whether the finding arose before the release was first deployed, or just after it replaced another."""
    new = revisions(tenant)
    if new not in (*tenant.history[-1:], tenant.synced_revisions) or (finding.retry and new not in tenant.history[-1:]):
        return bool(new)
    if tenant.sync_started is None or tenant.history[-2:] in ((new,), (new, new)):
        return False
    return (finding.since or 0) < tenant.sync_started + _SOON_AFTER


def commit(tenant: Tenant) -> str:
    """The one Git commit that is new in the release. It is empty if reverting a commit would not undo the release."""
    _, new = _changed_source(tenant)
    if not is_commit(new) or new in tenant.target_revisions:
        return ""
    if tenant.hydration:  # People revert the dry commit. The hydrator would overwrite a revert of its own commit.
        return tenant.hydration.last_dry if tenant.hydration.last_hydrated == new else ""
    return new


def offer(tenant: Tenant, before: Tenant | None) -> Tenant:
    """Adds the way back to the next step of each fault that the release may have caused."""
    if tenant.progress is Progress.DONE:
        return tenant
    # Reverting a fix that failed would only bring back the commit that failed before it.
    earlier = before.failed_commits if before else ()
    tenant = replace(tenant, failed_commits=earlier) if earlier else tenant
    blamed = [finding for finding in tenant.findings if _is_revertible(finding) and came_with_release(tenant, finding)]
    # Once a newer commit waits to be tried, somebody has acted already.
    if not blamed or (revisions(tenant) != tenant.wanted_revisions and tenant.sync_status != "Synced"):
        return tenant
    old, _ = _changed_source(tenant)
    if new := commit(tenant):
        tenant = replace(tenant, failed_commits=tuple(dict.fromkeys((new, *earlier))))
        way_back = f"revert {listed([short_revisions([failed]) for failed in tenant.failed_commits])}"
    elif old and not tenant.hydration:
        way_back = f"go back to {short_revisions([old])}"
    else:
        return tenant
    return replace(tenant, findings=tuple(_offering(f, way_back) if f in blamed else f for f in tenant.findings))


def _is_revertible(finding: Finding) -> bool:
    by_cause = Trait.REVERTIBLE in finding.cause.traits and not (finding.shared or finding.by_elimination)
    return finding.severity is Severity.FAULT and (by_cause or _ANY_REVERT in finding.next_step)


def _offering(finding: Finding, way_back: str) -> Finding:
    text = finding.next_step
    if way_back in text:  # The findings of a tenant that cannot be seen are kept as they were.
        return finding
    if _ANY_REVERT in text:
        text = text.replace(_ANY_REVERT, way_back)
    elif text.startswith(FIX):
        text = f"{FIX.removesuffix('.')}, or {way_back}.{text.removeprefix(FIX)}"
    elif finding.command:
        return replace(finding, alternative=f"Or {way_back}.")
    else:
        text = f"{text} Or {way_back}."
    return replace(finding, next_step=text)


def _changed_source(tenant: Tenant) -> tuple[str, str]:
    """The old and new revision of the one source that differs. Both are empty if there is not exactly one."""
    changed = {pair for pair in zip(old_revisions(tenant), revisions(tenant), strict=False) if pair[0] != pair[1]}
    return changed.pop() if len(changed) == 1 else ("", "")

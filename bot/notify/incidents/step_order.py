"""Notices that Argo CD let a later step run although an earlier one failed."""

from bot.model.causes import Cause
from bot.model.report import Finding, Rollout, Severity, Tenant
from bot.notify.records import Incident
from bot.views import phrases


def warning(rollout: Rollout, incident: Incident) -> str:
    """Says who got the release too early, or nothing.

    Diagnosis reports a step that was skipped while it was still OutOfSync. Argo CD also goes on past a tenant that is
    Synced and looks Healthy to it, although its PostSync hook has failed or its pods are failing.
    """
    if skipped := next((finding for finding in rollout.findings if finding.cause is Cause.STEP_OUT_OF_ORDER), None):
        return f"{skipped.summary} {skipped.next_step}"
    failing = (tenant for tenant in rollout.tenants if tenant.step and tenant.sync_started and _fault(tenant))
    if (first := next(failing, None)) is None or (fault := _fault(first)) is None:
        return ""
    if fault.retry:
        failed_at = min(first.sync_started or 0, fault.since or incident.opened)
    else:
        failed_at = max(incident.opened, fault.since or 0)  # Pods may begin to fail long after a good rollout.
    ahead = [
        tenant
        for tenant in rollout.tenants
        if (tenant.step or 0) > (first.step or 0) and (tenant.sync_started or 0) >= failed_at and not tenant.synced_by
        if tenant.tried_revisions == first.tried_revisions == first.wanted_revisions
    ]
    if not ahead:
        return ""
    who = phrases.listed(phrases.names(ahead))
    check = who if len(ahead) == 1 else "them"
    return f"Argo CD went on although step {first.step} failed: {who} got this release. Check {check}."


def _fault(tenant: Tenant) -> Finding | None:
    return next((finding for finding in tenant.findings if finding.severity is Severity.FAULT), None)

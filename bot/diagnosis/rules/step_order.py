"""Argo CD goes on past a tenant that is Synced and looks Healthy to it, although its PostSync hook or its pods fail."""

from collections.abc import Sequence

from bot.diagnosis.findings import finding, listed
from bot.model.causes import Cause
from bot.model.report import Finding, Severity, Tenant


def went_on(subject: str, tenants: Sequence[Tenant], noticed: float | None = None) -> Finding | None:
    """Names the tenants of later steps that got the release after an earlier one had failed.

    Pods may begin to fail long after a good rollout, so their fault counts only from when it was `noticed`.
    """
    failing = (tenant for tenant in tenants if tenant.findings and tenant.step and tenant.sync_started)
    if (first := next(filter(_fault, failing), None)) is None or (fault := _fault(first)) is None:
        return None
    if fault.retry:
        failed_at = min(time for time in (first.sync_started, fault.since or noticed) if time)
    elif noticed is not None:
        failed_at = max(noticed, fault.since or 0)
    else:
        return None
    ahead = [
        tenant
        for tenant in tenants
        if (tenant.step or 0) > (first.step or 0) and (tenant.sync_started or 0) >= failed_at and not tenant.synced_by
        if tenant.tried_revisions == first.tried_revisions == first.wanted_revisions
    ]
    if not ahead:
        return None
    who = listed([tenant.name for tenant in ahead])
    return finding(
        Cause.STEP_OUT_OF_ORDER,
        subject,
        f"Argo CD went on although step {first.step} failed: {who} got this release.",
        f"Check {who if len(ahead) == 1 else 'them'}.",
        severity=Severity.NOTICE,
        since=min(tenant.sync_started or 0 for tenant in ahead),
    )


def _fault(tenant: Tenant) -> Finding | None:
    return next((found for found in tenant.findings if found.severity is Severity.FAULT), None)

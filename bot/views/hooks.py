"""Tells which hooks are the same hook: from one sync to the next, and from one tenant to another."""

from bot.diagnosis.argocd.operations import stem
from bot.model.report import Finding, HookView, Report, Rollout, Tenant


def of_others(report: Report, tenant: Tenant) -> set[tuple[str, str]]:
    """The namespace and name of each hook of the other tenants in its cluster."""
    others = (other for other in report.tenants() if other.cluster == tenant.cluster and other.key != tenant.key)
    return {(hook.namespace, hook.name) for other in others for hook in other.hooks}


def is_about(finding: Finding, hook: HookView) -> bool:
    """The finding may name an earlier sync's run of the hook, whose generated name was different."""
    return stem(finding.object) == stem(hook.title)


def most_relevant(tenant: Tenant) -> HookView | None:
    """The hook that a finding names, else one that failed, else one that runs, else the last."""
    return max(
        reversed(tenant.hooks),
        key=lambda h: (
            any(is_about(finding, h) for finding in tenant.findings),
            h.outcome == "Failed",
            h.outcome == "Running",
            bool(h.logs),
            h.phase != "SyncFail",
        ),
        default=None,
    )


def passed_elsewhere(rollout: Rollout, tenant: Tenant, hook: HookView) -> list[tuple[Tenant, HookView]]:
    """The other tenants of the set whose last sync ran this hook with success."""
    names = _names(tenant, hook)
    passed = ("Succeeded", hook.phase, hook.kind)
    found = []
    for peer in rollout.tenants:
        theirs = [other for other in peer.hooks if (other.outcome, other.phase, other.kind) == passed]
        if theirs and peer.key != tenant.key:
            same = [other for other in theirs if other.name == hook.name]
            same = same or [other for other in theirs if not names.isdisjoint(_names(peer, other))]
            found += [(peer, other) for other in same[:1]]
    return found


def passed_for(rollout: Rollout, tenant: Tenant, finding: Finding) -> list[Tenant]:
    """Where the hook that this finding is about passed for the same revision, which suggests a fault of the tenant."""
    hook = next((h for h in tenant.hooks if is_about(finding, h)), None)
    if hook is None or hook.outcome == "Succeeded":
        return []
    return [peer for peer, _ in passed_elsewhere(rollout, tenant, hook) if same_change(tenant, peer)]


def same_change(tenant: Tenant, peer: Tenant) -> bool:
    """The last syncs of both were of one revision. A hook that passed on an older one proves little."""
    return bool(tenant.tried_revisions) and peer.tried_revisions == tenant.tried_revisions


def _names(tenant: Tenant, hook: HookView) -> set[str]:
    """Charts put the release's name, which is the app's or the tenant's, into the names of their hooks."""
    name = stem(hook.name)
    return {name, *(f"-{name}-".replace(f"-{own}-", "-*-", 1) for own in (tenant.app, tenant.name))}

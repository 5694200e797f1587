"""What customers notice: whether anyone is down, and which version a tenant still serves."""

from typing import NamedTuple

from bot.model.report import Role, Rollout, Tenant, Verdict, Visibility
from bot.model.situation import ReleaseSummary
from bot.views import phrases, release


class Impact(NamedTuple):
    sentences: str  # "Nobody is down. tenant-b still serves 1.0.0 on 2 of 2 pods."
    short: str  # for a notification: "nobody is down: tenant-b still serves 1.0.0"
    down: int | None  # None where nobody is seen to be down, but not everyone can be seen


def of(rollout: Rollout, lead: Tenant | None = None, change: ReleaseSummary | None = None) -> Impact:
    """It speaks for every tenant of the rollout, and adds what `lead` serves. `change` is the lead's release."""
    down = sorted(filter(phrases.is_down, rollout.tenants), key=lambda tenant: tenant is not lead)
    unseen = [tenant for tenant in rollout.tenants if tenant.pods_unseen]
    who = phrases.listed(phrases.names(down or unseen))
    if down:
        short = f"{who} {'is' if len(down) == 1 else 'are'} down"
        opening = f"{short}: no pod serves."
    elif unseen and (lead in unseen or len(unseen) == len(rollout.tenants)):
        short = f"impact unknown: the pods of {who} cannot be seen"
        opening = f"Impact unknown: the pods of {who} cannot be seen."
    elif unseen:
        short, opening = "nobody is known to be down", f"Nobody is known to be down; the pods of {who} cannot be seen."
    else:
        short, opening = "nobody is down", "Nobody is down."
    count = len(down) if down or not unseen else None
    if (
        lead is None
        or lead in down[:1]
        or lead.sight is Visibility.HUB_ONLY
        or not (lead.serving or lead.verdict is Verdict.DOWN)
    ):
        return Impact(opening, short, count)
    brief = phrases.serves(lead, _adverb(lead, change), pods=False)
    return Impact(
        f"{opening} {serving(lead, change)}", f"{short}{';' if down or unseen else ':'} {lead.name} {brief}", count
    )


def sentences(rollout: Rollout, tenant: Tenant | None = None) -> str:
    """The impact in the rollout, with what this tenant serves, or else the first tenant that has a finding."""
    lead = tenant or next(
        (t for finding in rollout.findings[:1] for t in rollout.tenants if t.app == finding.app), None
    )
    return of(rollout, lead, release.of(rollout, lead) if lead else None).sentences


def serving(tenant: Tenant, change: ReleaseSummary | None) -> str:
    """ "hooli already serves 4.13.0 on 2 of 2 pods. Its worker is crashing." """
    other = other_workload(tenant)
    return f"{tenant.name} {phrases.serves(tenant, _adverb(tenant, change))}.{f' Its {other}.' * bool(other)}"


def other_workload(tenant: Tenant) -> str:
    """ "worker is crashing", where the main workload is current but another crashes or has no ready pod."""
    for workload in tenant.workloads[1:] if tenant.findings and tenant.verdict is Verdict.CURRENT else ():
        if any(pod.crashing for pod in workload.pods):
            return f"{workload.name} is crashing"
        if workload.replicas and not any(pod.role is Role.SERVING for pod in workload.pods):
            return f"{workload.name} has no ready pod"
    return ""


def _adverb(tenant: Tenant, change: ReleaseSummary | None) -> str:
    if change and tenant.findings and release.is_applied(change, tenant):
        return "already"
    return "still" if tenant.verdict is Verdict.BEHIND else ""

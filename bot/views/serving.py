"""What a tenant or a workload still lacks before it counts as served. A lack is "" if there is none."""

from bot.diagnosis import annotations
from bot.model.names import name_list
from bot.model.report import Progress, Role, Rollout, Severity, Tenant, Verdict, Visibility, WorkloadView
from bot.views import phrases


def tenant_lacks(tenant: Tenant, rollout: Rollout, version: str) -> str:
    if tenant.sight is not Visibility.FULL:
        return f"it {phrases.serves(tenant)}."
    if tenant.progress is not Progress.DONE:
        if tenant.findings:
            return tenant.findings[0].summary
        return f"{tenant.activity or tenant.progress}; it {phrases.serves(tenant)}."
    if lack := _pods_lack(tenant, rollout, version):
        return lack
    return "" if tenant.verdict is Verdict.CURRENT else f"it is {tenant.verdict}, and {phrases.serves(tenant)}."


def is_proved(tenant: Tenant) -> bool:
    """Whether its pods are seen to serve what Git wants. Unlike the gate, this lets an old pod finish draining."""
    at_rest = tenant.progress is Progress.DONE or phrases.has_only_notices(tenant)
    seen = tenant.sight is Visibility.FULL and tenant.verdict is Verdict.CURRENT
    return at_rest and seen and not tenant.syncing and all(workload.rolled_out for workload in tenant.workloads)


def serves_last_sync(tenant: Tenant, rollout: Rollout) -> bool:
    """Whether its pods serve what the last sync applied, whatever Git has come to want since."""
    at_rest = tenant.sight is Visibility.FULL and tenant.progress is not Progress.UNKNOWN and not tenant.syncing
    sound = tenant.health == "Healthy" and all(found.severity is Severity.HELD for found in tenant.findings)
    seen = tenant.verdict in (Verdict.CURRENT, Verdict.BEHIND)
    return at_rest and sound and seen and not _pods_lack(tenant, rollout, "")


def _pods_lack(tenant: Tenant, rollout: Rollout, version: str) -> str:
    for at, workload in enumerate(tenant.workloads):
        own = "" if at else version  # Workloads beside the main one have versions of their own.
        if lack := spec_lacks(workload, own) or workload_lacks(workload, own):
            return lack
    if tenant.workloads and annotations.read(tenant.annotations, rollout.annotations).probe:
        silent = [pod.name for pod in tenant.workloads[0].pods if pod.role is Role.SERVING and not pod.answer]
        if silent:
            return f"no version has come from {name_list(silent, 3)}."
    return ""


def spec_lacks(workload: WorkloadView, version: str) -> str:
    if not version or workload.wanted_version == version:
        return ""
    return f"{workload.title} still wants {phrases.version_name(workload.wanted_version)}, not {version}."


def workload_lacks(workload: WorkloadView, version: str) -> str:
    name = workload.title
    serving = [pod for pod in workload.pods if pod.role is Role.SERVING]
    new = [pod for pod in serving if pod.updated and version in ("", pod.version)]
    old = [pod for pod in workload.pods if not pod.updated or version not in ("", pod.version)]
    if len(new) < workload.replicas or old:
        left = f", {phrases.counted(len(old), 'old pod')} left" if old else ""
        return f"{name} has {len(new):,} of {phrases.counted(workload.replicas, 'new pod')} serving{left}."
    if len({pod.version for pod in serving}) > 1 or len({pod.digest for pod in serving} - {""}) > 1:
        return f"{name} serves more than one image."
    return "" if workload.settled else f"{name} has not finished its rollout."

"""Diagnoses one workload where there is no Argo CD."""

from typing import NamedTuple

from bot.diagnosis import annotations
from bot.diagnosis.context import RuleContext
from bot.diagnosis.kubernetes import serving
from bot.diagnosis.kubernetes.owners import OwnerIndexes
from bot.diagnosis.policy import Policy
from bot.diagnosis.rules import version_mismatch, workloads
from bot.model.evidence import FetchRequest
from bot.model.report import Finding, WorkloadView
from bot.model.world import World


class WorkloadResult(NamedTuple):
    view: WorkloadView | None  # None while there is no such workload
    findings: tuple[Finding, ...]
    wants: list[FetchRequest]
    due: float | None


def diagnose_workload(
    world: World, cluster: str, namespace: str, name: str, policy: Policy, now: float
) -> WorkloadResult:
    """`name` is like "Deployment/web"."""
    context = RuleContext(OwnerIndexes(world), cluster, policy, now)
    owners = context.owners(namespace)
    workload = owners.objects.workloads.get(name)
    if workload is None:
        return WorkloadResult(None, (), [], None)
    choice = annotations.read(workload.annotations).version_from or policy.version_from
    live = serving.workload_pods(owners, workload, choice)
    found, _ = context.split((*workloads.examine(context, live), version_mismatch.two_digests(context, live)))
    return WorkloadResult(live.view, tuple(found), context.wants, context.due)

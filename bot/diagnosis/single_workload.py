"""Diagnoses one workload where there is no Argo CD."""

from bot.diagnosis import annotations
from bot.diagnosis.context import RuleContext
from bot.diagnosis.kubernetes import serving
from bot.diagnosis.kubernetes.owners import OwnerIndexes
from bot.diagnosis.policy import Policy
from bot.diagnosis.rules import version_mismatch, workloads
from bot.model.evidence import FetchRequest
from bot.model.report import Finding, WorkloadView
from bot.model.world import World


def judge_workload(
    world: World, cluster: str, namespace: str, name: str, policy: Policy, now: float
) -> tuple[WorkloadView | None, tuple[Finding, ...], list[FetchRequest]]:
    """`name` is like "Deployment/web". The view is None while there is no such workload."""
    context = RuleContext(OwnerIndexes(world), cluster, policy, now)
    owners = context.owners(namespace)
    workload = owners.space.workloads.get(name)
    if workload is None:
        return None, (), []
    choice = annotations.read(workload.annotations).version_from or policy.version_from
    served = serving.workload_pods(owners, workload, choice)
    found, _ = context.split((*workloads.examine(context, served), version_mismatch.two_digests(context, served)))
    return served.view, tuple(found), context.wants

"""Judges one workload where there is no Argo CD."""

from bot.diagnosis import annotations, answers, versions, workloads
from bot.diagnosis.case import Case
from bot.diagnosis.ownership import Families
from bot.diagnosis.policy import Policy
from bot.model.evidence import Want
from bot.model.report import Finding, WorkloadView
from bot.model.world import World


def judge_workload(
    world: World, cluster: str, namespace: str, name: str, policy: Policy, now: float
) -> tuple[WorkloadView | None, tuple[Finding, ...], list[Want]]:
    """`name` is like "Deployment/web". The view is None while there is no such workload."""
    case = Case(Families(world), cluster, policy, now)
    family = case.family(namespace)
    workload = family.space.workloads.get(name)
    if workload is None:
        return None, (), []
    choice = annotations.read(workload.annotations).version_from or policy.version_from
    served = versions.serve(family, workload, choice)
    found = (workloads.examine(case, served), answers.two_digests(case, served))
    return served.view, tuple(filter(None, found)), case.wants

"""A rolling update starts a new pod before it stops an old one, so it never ends if the old pod is in the way."""

import re

from bot.diagnosis.kubernetes.serving import WorkloadPods
from bot.diagnosis.rules.pod_start import PodProblem
from bot.model.base import Kind
from bot.model.causes import Cause
from bot.model.workloads import Pod

_TAKEN_NODES = re.compile(
    r"(\d{1,6}) node\(s\) didn't (?:(have free ports)|(?:match|satisfy existing) pods? \S*anti-affinity)"
)
_TAKEN_VOLUME = re.compile(r"Multi-Attach error|ReadWriteOncePod")


def explain(live: WorkloadPods, pod: Pod, problem: PodProblem) -> PodProblem:
    """Rewords the problem of a new pod if the workload's own old pods seem to cause it."""
    workload = live.workload
    old = [one for one, view in live.pods_with_views if not view.updated and one.node and one.deleted is None]
    if workload.kind is not Kind.DEPLOYMENT or workload.strategy == "Recreate" or not old:
        return problem
    waits = "Old pods stop only once a new one is ready"
    if problem.cause is Cause.UNSCHEDULABLE:
        nodes = len({one.node for one in old})
        # If more nodes are taken than have an old pod, then other pods take them. The scheduler does not name any.
        if taken := next((m for m in _TAKEN_NODES.finditer(pod.unschedulable) if int(m[1]) <= nodes), None):
            rule = "a host port" if taken[2] else "anti-affinity"
            gap = ", which interrupts its only pod" if workload.replicas == 1 else ""
            return problem._replace(
                what=f"has a new pod that {rule} keeps off the nodes, probably because its old pods are there. {waits}",
                advice=f"Add a node, or set maxUnavailable: 1 and maxSurge: 0 in Git{gap}.",
            )
    if problem.cause is Cause.VOLUME_UNAVAILABLE:
        shared = any(set(one.claims) & set(pod.claims) for one in old)
        if shared and _TAKEN_VOLUME.search(f"{pod.unschedulable} {problem.evidence().excerpt}"):
            return problem._replace(
                what=f"has a new pod that needs a volume which an old pod holds. {waits}",
                advice="Set its strategy to Recreate in Git, which interrupts it during each release.",
            )
    return problem

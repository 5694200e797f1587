"""Pods that were stopped from outside: evicted, preempted, or left on a node that was lost."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from msgspec.structs import replace

from bot.diagnosis.context import RuleContext
from bot.diagnosis.evidence import quoted
from bot.diagnosis.findings import Result, finding
from bot.diagnosis.kubernetes.serving import WorkloadPods
from bot.model.base import Kind, ObjectRef, condition
from bot.model.causes import Cause
from bot.model.evidence import Event
from bot.model.report import Finding
from bot.model.tracking import events_of
from bot.model.workloads import Pod

_PREEMPTED = ("was preempted by a pod of higher priority", "Add capacity, or give it a higher priority class.")
_DRAINED = ("was evicted while its node was drained", "Let the drain finish, or keep such pods off nodes that go away.")
_NODE_GONE = (
    "was stopped, because its node shut down or was lost",
    "Check the node, or keep such pods off spot nodes.",
)
_REJECTED = ("was rejected by its node", "Check that node's free resources and devices.")
# The keys are reasons: of a pod's status, of its DisruptionTarget condition, or of an event.
_REASONS = {
    **dict.fromkeys(("Preempted", "Preempting", "PreemptionByScheduler", "PreemptionByKubeScheduler"), _PREEMPTED),
    **dict.fromkeys(("EvictionByEvictionAPI", "ScaleDown"), _DRAINED),
    **dict.fromkeys(("DeletionByTaintManager", "TaintManagerEviction", "DeletionByPodGC", "NodeLost"), _NODE_GONE),
    **dict.fromkeys(("Shutdown", "NodeShutdown", "Terminated"), _NODE_GONE),
    **dict.fromkeys(("OutOfcpu", "OutOfmemory", "OutOfpods", "UnexpectedAdmissionError", "NodeAffinity"), _REJECTED),
}
_EVICTIONS = {
    r"EmptyDir volume": "Raise that volume's sizeLimit, or write less to it.",
    r"ephemeral (local )?storage (usage|limit)": "Raise its ephemeral-storage limit, or write less to disk.",
    r"low on resource|node had condition": "Free that resource on the node, or request as much as the pod uses.",
}
_SKEW = 5.0
_GENERATED_SUFFIX = r"[b-df-hj-np-tv-xz24-9]{5}"  # Kubernetes appends it to at most 58 characters of the owner's name.


class Disruption(NamedTuple):
    what: str  # follows "its pod": "was evicted"
    advice: str
    said: str
    at: float | None


DELETED = Disruption("was deleted while it ran", "A drain or a person did that. Check that no other will.", "", None)


def of_pod(pod: Pod) -> Disruption | None:
    """Reads a pod that has ended, or is ending."""
    marked = pod.disruption
    found = _read(pod.reason, pod.message, pod.created)
    return found or (_read(marked.reason, marked.message, marked.changed) if marked else None)


def of_deleted_pods(context: RuleContext, owner: ObjectRef, since: float) -> list[Disruption]:
    """Preemption deletes the pod, and only its events remain. The newest comes last."""
    events = pod_events(context, owner, since)
    return list({e.uid or e.name: found for e in events if (found := _read(e.reason, e.message, e.last))}.values())


def pod_events(context: RuleContext, owner: ObjectRef, since: float, harmless: Collection[str] = ()) -> list[Event]:
    """The events of the pods that this controller has made, oldest first.

    Where its record of creating them was dropped, a pod that is gone is known only by its generated name. That is no
    proof, so such an event keeps its reason and loses its message, unless the message is among `harmless`.
    """
    events, pods = context.events(owner.namespace), context.owners(owner.namespace).objects.pods
    existing = [
        f"Pod/{pod.name}" for pod in pods.values() if (pod.owner_kind, pod.owner_name) == (owner.kind, owner.name)
    ]
    found = events_of([owner.title, *existing], events)
    if not any(event.reason == "SuccessfulCreate" for event in found):
        claimed = {*pods, *(e.message.rpartition(" ")[2] for e in events if e.reason == "SuccessfulCreate")}
        generated = re.compile(re.escape(f"{owner.name}-"[:58]) + _GENERATED_SUFFIX)
        likely = (event for event in events if event.name not in claimed and generated.fullmatch(event.name))
        found += [event if event.message in harmless else replace(event, message="") for event in likely]
    ours = (event for event in found if event.kind == Kind.POD and (event.last or since) >= since)
    return sorted(ours, key=lambda event: event.last or 0)


def repeated(context: RuleContext, live: WorkloadPods) -> Result:
    """Reports a workload whose new pods are stopped before they can serve. Each replacement looks merely slow."""
    new = [pod for pod, view in live.pods_with_views if view.updated]
    starting = [pod for pod in new if not pod.ready]
    if live.view.rolled_out or (new and not starting) or not context.has_lasted(None, context.policy.grace):
        return None
    if any((pod.created or 0) < context.observed - context.stall_after for pod in starting):
        return None  # That one has been left alone for long enough, so it has a problem of its own.
    # A large rollout loses pods now and then. Only those lost since a new one last became ready hold it up.
    since = max(context.observed - 2 * context.stall_after, *(pod.ready_changed or 0 for pod in new if pod.ready), 0)
    found = sorted(_of_workload(context, live, since), key=lambda disruption: disruption.at or 0)
    if not found or not context.has_lasted(found[0].at, context.policy.grace if found[1:] else context.stall_after):
        return None
    last = found[-1]
    how_often = "keeps losing its new pods: the last" if found[1:] else "lost a new pod: it"
    return finding(
        Cause.PODS_EVICTED,
        live.title,
        f"{live.title} {how_often} {last.what}.",
        last.advice,
        evidence=quoted(last.said),
        since=found[0].at,
    )


def lost_node(context: RuleContext, live: WorkloadPods) -> Result:
    """A lost node's pods keep their last status, so they look like anything else that was under way."""
    # A Deployment replaces its old pods wherever they are. The others wait for each.
    waits_for_old = live.workload.kind in (Kind.STATEFUL_SET, Kind.DAEMON_SET) or live.workload.strategy == "Recreate"
    for pod, view in live.pods_with_views:
        matters = waits_for_old or (view.updated and pod.deleted is None)
        if matters and (found := on_lost_node(context, live.title, live.title, pod)):
            return found
    return None


def on_lost_node(context: RuleContext, subject: str, title: str, pod: Pod) -> Finding | None:
    since = pod.ready_changed or pod.created
    if pod.ready or not pod.node or pod.ended:
        return None
    if not (context.has_lasted(since, context.policy.grace) and (said := _node_evidence(context, pod))):
        return None
    return finding(
        Cause.NODE_LOST,
        subject,
        f"{title} has pod {pod.name} on node {pod.node}, which is not ready.",
        "Bring the node back. If it is off for good, delete the Node, and its pods are replaced elsewhere. Look at it",
        command=context.kubectl("", "describe", "node", pod.node),
        evidence=quoted(*said),
        since=since,
        shared=f"node {pod.node}",
    )


def _node_evidence(context: RuleContext, pod: Pod) -> list[str]:
    """Returns the evidence that the pod's node is not ready. It is empty if there is none."""
    if pod.reason == "NodeLost" or pod.phase == "Unknown":
        return [pod.message or f"Pod {pod.name} is in phase {pod.phase}."]
    runs = (run for status in pod.statuses for run in (status.ended, status.previous) if run)
    reported = max(filter(None, (*(s.running_since for s in pod.statuses), *(run.finished for run in runs))), default=0)
    events = context.warnings(pod.namespace, Kind.POD, pod.name, pod.uid)
    # If the kubelet has spoken since, the node is back.
    said = [e.message for e in events[:1] if e.reason == "NodeNotReady" and (e.last or 0) + _SKEW >= reported]
    # Only the node controller marks a pod unready while all its containers say that they are ready.
    overruled = bool(pod.statuses) and all(s.ready for s in pod.statuses) and not (pod.readiness_gates or pod.deleted)
    if not (said or overruled) and any(
        s.waiting not in ("", "ContainerCreating", "PodInitializing") for s in pod.statuses
    ):
        return []  # The kubelet has given a reason of its own, so the Node is not worth a request.
    node = context.lookup(ObjectRef("", "Node", "", pod.node)).object
    if ready := node and condition(node.conditions, "Ready"):
        return [] if ready.status == "True" else [f"Node/{pod.node}: {ready.message or ready.reason}", *said]
    return said or (["Kubernetes has marked the pod unready, though its containers last reported ready."] * overruled)


def _of_workload(context: RuleContext, live: WorkloadPods, since: float) -> Iterable[Disruption]:
    workload, owners = live.workload, context.owners(live.workload.namespace)
    newest = max(owners.replica_sets(workload), key=lambda replica_set: replica_set.revision, default=None)
    pods = owners.pods(Kind.REPLICA_SET, newest) if newest else owners.pods(workload.kind, workload)
    ended = [found for pod in pods if pod.phase == "Failed" and (pod.created or 0) >= since and (found := of_pod(pod))]
    kind, name = (Kind.REPLICA_SET, newest.name) if newest else (workload.kind, workload.name)
    return ended or of_deleted_pods(context, ObjectRef("apps", kind, workload.namespace, name), since)


def _read(reason: str, message: str, at: float | None) -> Disruption | None:
    if reason in ("Evicted", "TerminationByKubelet"):
        if "shutdown" in message:
            return Disruption(*_NODE_GONE, message, at)
        advice = next((advice for sign, advice in _EVICTIONS.items() if re.search(sign, message, re.I)), "")
        return Disruption("was evicted", advice or "Its events say why.", message, at)
    if reason not in _REASONS or message.startswith("Cancelling"):
        return None
    # Older schedulers name the pod that took the place, which may be another tenant's.
    return Disruption(*_REASONS[reason], re.sub(r"(?<=Preempted by )\S+/\S+", "another pod", message), at)

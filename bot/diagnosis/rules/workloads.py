"""Findings about a Deployment, StatefulSet, DaemonSet or Rollout, from its status and its pods."""

from collections.abc import Iterator

from bot.diagnosis.context import RuleContext
from bot.diagnosis.evidence import quoted
from bot.diagnosis.findings import Result, Wait, finding, listed
from bot.diagnosis.kubernetes import rollout_status
from bot.diagnosis.kubernetes.serving import WorkloadPods
from bot.diagnosis.rules import analysis, argo_rollouts, disruptions, pods, refusals, surge
from bot.model.base import Kind, active, condition
from bot.model.causes import Cause
from bot.model.durations import format_duration
from bot.model.report import Finding, Role, Severity

# A pod that replaces an evicted one shows these until it is evicted in its turn.
_MERELY_SLOW = (Cause.PROBE_FAILING, Cause.INIT_CONTAINER_STUCK, Cause.READINESS_GATE)


def examine(context: RuleContext, live: WorkloadPods, *, failed: bool = False) -> Iterator[Finding | Wait]:
    """Yields any waits, then the one finding that explains the workload best. `failed` says Argo CD gave up on it."""
    late = failed or rollout_status.deadline_passed(live.workload)
    for result in _results(context, live, late):
        if result:
            yield result
        if isinstance(result, Finding):
            return


def _results(context: RuleContext, live: WorkloadPods, late: bool) -> Iterator[Result]:
    """Runs the rules one at a time, the most specific first."""
    yield _min_ready(context, live)
    if live.workload.rollout:
        yield argo_rollouts.stopped(context, live)
    yield disruptions.lost_node(context, live)
    yield from _pods(context, live, late)
    yield disruptions.repeated(context, live)
    yield _refused(context, live, late)
    if live.workload.rollout:
        yield from analysis.under_way(context, live)
        yield argo_rollouts.waiting(context, live)
    for rule in (_paused, _terminating, _deadline, _manual, _nothing_serving):
        yield rule(context, live)


def _min_ready(context: RuleContext, live: WorkloadPods) -> Wait | None:
    """A new pod counts as available only after it has been ready for minReadySeconds."""
    seconds = live.workload.min_ready_seconds
    if not seconds or live.view.rolled_out:
        return None
    ready = [view.since for view in live.serving if view.updated and view.since]
    return context.wait(max(ready), seconds + context.policy.grace) if ready else None


def _pods(context: RuleContext, live: WorkloadPods, late: bool) -> Iterator[Result]:
    workload = live.workload
    # With podManagementPolicy Parallel, a StatefulSet does not wait for a broken pod before it replaces it.
    replaces_broken = workload.pod_management == "Parallel" and workload.strategy != "OnDelete"
    stateful = workload.kind is Kind.STATEFUL_SET and not replaces_broken
    for pod, view in sorted(live.pods_with_views, key=lambda pair: not pair[1].updated):
        # Broken old pods are on their way out, except that a StatefulSet waits for them.
        if pod.deleted is not None or not (view.updated or stateful or (live.outdated and not live.standby)):
            continue
        if pod.ready and not any(status.restarts for status in pod.statuses):
            continue
        problem = pods.not_ready(context, pod)
        if problem is None:
            continue
        wait = context.wait(problem.since, problem.patience)
        if wait and (pod.ready or not (late or context.stalled)):
            yield wait._replace(pod_failing=True)
            continue
        if problem.cause in _MERELY_SLOW and (evicted := disruptions.repeated(context, live)):
            yield evicted
        problem = surge.explain(live, pod, problem)
        evidence = problem.evidence()
        summary, advice, command = f"{live.title} {problem.what}.", problem.advice, ""
        if live.down and active(workload.conditions, "Available"):
            summary += " It says Available, yet no pod serves."
        if evidence.missing and not evidence.excerpt:
            summary += f" {evidence.missing}"
        if stateful and not view.updated:
            advice = "The spec has changed since, but a StatefulSet never replaces a broken pod. Delete it"
            command = context.kubectl(pod.namespace, "delete", "pod", pod.name)
        elif stateful:
            advice += f" After a change in Git, delete pod {pod.name}: a StatefulSet never replaces a broken one."
        yield finding(
            problem.cause,
            live.title,
            summary,
            advice,
            command=command,
            evidence=evidence,
            since=problem.since,
            definite=problem.definite,
            shared=problem.shared,
        )


def _refused(context: RuleContext, live: WorkloadPods, late: bool) -> Finding | None:
    workload = live.workload
    if sum(view.updated for view in live.view.pods) >= workload.replicas:
        return None
    failure = active(workload.conditions, "ReplicaFailure")
    said = failure.message if failure else ""
    for replica_set in context.owners(workload.namespace).replica_sets(workload):
        said = said or (replica_set.failure if replica_set.replicas else "")
    # StatefulSets and DaemonSets get no condition, only an event.
    by_event = workload.kind in (Kind.STATEFUL_SET, Kind.DAEMON_SET) and len(live.pods) < workload.replicas
    if not (said or (by_event and all(pod.ready for pod in live.pods))):
        return None
    since = context.first_seen(f"refused {live.title}", failure.changed if failure else context.last_progress)
    if not said and context.has_lasted(since, context.policy.grace / 2):
        events = context.warnings(workload.namespace, workload.kind, workload.name, workload.uid)
        said = next((event.message for event in events if event.reason == "FailedCreate"), "")
    if said and (late or context.has_lasted(since, context.policy.grace)):
        return refusals.of_pods(live.title, live.title, said, since)
    return None


def _paused(context: RuleContext, live: WorkloadPods) -> Finding | None:
    workload = live.workload
    if not workload.paused or workload.rollout:
        return None
    progressing = condition(workload.conditions, "Progressing")
    return finding(
        Cause.WORKLOAD_PAUSED,
        live.title,
        f"{live.title} is paused.",
        "If Git pauses it, change that; otherwise resume it",
        severity=Severity.HELD,
        command=context.kubectl(workload.namespace, "rollout", "resume", live.title.lower()),
        since=progressing.changed if progressing else None,
    )


def _terminating(context: RuleContext, live: WorkloadPods) -> Finding | None:
    leaving = [pod for pod in live.pods if pod.deleted is not None]
    if not leaving:
        return None
    # The deletion time already includes the pod's grace period.
    stuck = [pod for pod in leaving if context.has_lasted(pod.deleted, context.policy.grace)]
    starting = any(view.role is Role.STARTING for view in live.view.pods)
    if not stuck and (starting or not _lingers(context, live)):
        return None
    pod = (stuck or leaving)[0]
    owners = sorted({p.owner_name for p in stuck or leaving if p.owner_kind == Kind.REPLICA_SET})
    where = f" ReplicaSet {listed(owners)} has let them go, so the controller is not at fault." if owners else ""
    if pod.finalizers and stuck:
        why, advice = f"finalizer {listed(pod.finalizers)} holds it", "Find out why its owner does not release the pod"
    elif stuck:
        why, advice = "its grace period is over", f"Check node {pod.node} and the pod"
    else:
        why, advice = "it is using its grace period", "See why the process does not stop on SIGTERM"
    summary = f"{live.title} has pods that are slow to terminate: {pod.name} is still stopping, and {why}.{where}"
    return finding(
        Cause.SLOW_TERMINATION,
        live.title,
        summary,
        advice,
        command=context.kubectl(pod.namespace, "describe", "pod", pod.name),
        severity=Severity.NOTICE if live.view.rolled_out else Severity.FAULT,
        since=pod.deleted if stuck else context.last_progress,
    )


def _lingers(context: RuleContext, live: WorkloadPods) -> bool:
    """A long grace period is the owner's choice. It is reported if it holds a step or looks like a stuck canary."""
    if not live.view.rolled_out:
        return context.overdue()
    promoted = max((view.since for view in live.serving if view.since), default=None)
    return bool(live.workload.rollout) and context.has_lasted(
        context.first_seen(f"drains {live.title}", promoted), context.stall_after
    )


def _deadline(context: RuleContext, live: WorkloadPods) -> Finding | None:
    workload = live.workload
    if live.view.rolled_out or not rollout_status.deadline_passed(workload):
        return None
    progressing = condition(workload.conditions, "Progressing")
    limit = f" of {format_duration(workload.progress_deadline)}" if workload.progress_deadline else ""
    events = [event.message for event in context.warnings_of(workload.namespace, [f"Pod/{p.name}" for p in live.pods])]
    return finding(
        Cause.PROGRESS_DEADLINE_EXCEEDED,
        live.title,
        f"{live.title} passed its progress deadline{limit}, and its pods show no fault.",
        "It may still finish, and nothing is rolled back. Look at it",
        command=context.kubectl(workload.namespace, "describe", live.title.lower()),
        evidence=quoted(progressing.message if progressing else "", *events[:3]),
        since=progressing.changed if progressing else None,
    )


def _manual(context: RuleContext, live: WorkloadPods) -> Finding | None:
    workload = live.workload
    old = [view.name for view in live.view.pods if not view.updated and view.role is not Role.DRAINING]
    if workload.owner_name:
        return None  # Its operator replaces the pods.
    if not old or not (workload.strategy == "OnDelete" or workload.partition) or rollout_status.awaited(workload):
        return None
    if workload.strategy == "OnDelete":
        why, advice = "its update strategy is OnDelete", "Delete them one at a time"
        command = context.kubectl(workload.namespace, "delete", "pod", old[-1])
    else:
        why, advice, command = f"its partition is {workload.partition}", "Lower the partition in Git to go on.", ""
    return finding(
        Cause.MANUAL_POD_UPDATE,
        live.title,
        f"{live.title} keeps old pods ({listed(old)}), because {why}. Argo CD counts it as done.",
        advice,
        command=command,
        severity=Severity.NOTICE,
    )


def _nothing_serving(context: RuleContext, live: WorkloadPods) -> Finding | None:
    """Examines a workload that reports it is done. One that is still starting is left to the stall clock."""
    if not live.down or rollout_status.awaited(live.workload):
        return None
    ready = [pod.ready_changed for pod in live.pods if pod.ready and pod.ready_changed]
    since = context.first_seen(f"down {live.title}", max(ready, default=None))
    if not context.has_lasted(since, context.policy.grace):
        return None
    why = "its pods are ready, but no Service sends them traffic" if ready else "none of its pods is ready"
    advice = "Compare the Service's selector with the pods' labels" if ready else "Look at its pods"
    return finding(
        Cause.NOTHING_SERVING,
        live.title,
        f"{live.title} says it is available, yet nothing serves: {why}.",
        advice,
        command=context.kubectl(live.workload.namespace, "get", "pods,services", "-o", "wide"),
        since=since,
    )

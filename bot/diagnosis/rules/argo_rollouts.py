"""Findings that only an Argo Rollout has: pauses, aborts, analysis, and old replicas that linger."""

from bot.diagnosis.context import RuleContext
from bot.diagnosis.evidence import Evidence, quoted
from bot.diagnosis.findings import finding, listed
from bot.diagnosis.kubernetes import rollout_status
from bot.diagnosis.kubernetes.serving import WorkloadPods
from bot.diagnosis.rules import analysis
from bot.model.base import Kind, active, condition
from bot.model.causes import Cause
from bot.model.durations import format_duration
from bot.model.report import Finding, Severity
from bot.model.workloads import AnalysisRun, Metric, ReplicaSet, RolloutState, Workload


def stopped(context: RuleContext, live: WorkloadPods) -> Finding | None:
    """A Rollout that will not go on by itself."""
    workload, state, title = live.workload, _state(live.workload), live.title
    if not rollout_status.observed(workload):
        return None
    invalid = active(workload.conditions, "InvalidSpec")
    if invalid or state.message.startswith("InvalidSpec"):
        return finding(
            Cause.ROLLOUT_INVALID,
            title,
            f"{title} is invalid.",
            "Correct its spec in Git.",
            evidence=quoted(invalid.message if invalid else state.message),
            definite=True,
            since=invalid.changed if invalid else None,
        )
    progressing = condition(workload.conditions, "Progressing")
    aborted = progressing if progressing and progressing.reason == "RolloutAborted" else None
    if not (state.aborted or aborted or state.message.startswith("RolloutAborted")):
        return None
    said, since = state.message or (aborted.message if aborted else ""), aborted.changed if aborted else None
    advice, command = (
        "Fix or revert the change. To try the same version again",
        _plugin(context, workload, "retry", "rollout"),
    )
    run, metrics = _analysis(context, workload, "Failed", "Error")
    if run is None and 'metric "' not in said.lower():
        found = finding(
            Cause.ROLLOUT_ABORTED,
            title,
            f"{title} was aborted and went back to its stable version.",
            advice,
            command=command,
            evidence=quoted(said),
            since=since,
            definite=True,
        )
        return analysis.with_experiment_log(context, workload, found)
    named = f" on metric {listed([metric.name for metric in metrics])}" if metrics else ""
    found = finding(
        Cause.ANALYSIS_FAILED,
        f"AnalysisRun/{run.name}" if run else title,
        f"{title} was aborted, because its analysis failed{named}.",
        advice,
        command=command,
        evidence=_measured(metrics, run.message if run else "", said),
        since=since,
        definite=True,
    )
    return analysis.with_job_log(context, run, found) if run else found


def waiting(context: RuleContext, live: WorkloadPods) -> Finding | None:
    """A Rollout that waits: on purpose, or for old replicas."""
    workload, state = live.workload, _state(live.workload)
    if workload.paused or state.pauses or (state.phase == "Paused" and rollout_status.observed(workload)):
        return _pause(context, live)
    promoted = workload.revision and workload.revision == (state.stable_hash or state.active_hash)
    new_ready = sum(pod.ready for pod, view in live.pods_with_views if view.updated)
    return _old_replicas(context, live) if promoted and new_ready >= workload.replicas else None


def _state(workload: Workload) -> RolloutState:
    return workload.rollout or RolloutState()


def _plugin(context: RuleContext, workload: Workload, *words: str) -> str:
    return context.kubectl(workload.namespace, "argo", "rollouts", *words, workload.name)


def _analysis(context: RuleContext, workload: Workload, *phases: str) -> tuple[AnalysisRun | None, list[Metric]]:
    """The newest run of the current revision in one of these phases, with the metrics that put it there."""
    run = next(iter(analysis.runs(context, workload, *phases)), None)
    return run, [metric for metric in run.metrics if metric.phase in phases and not metric.dry_run] if run else []


def _measured(metrics: list[Metric], *said: str) -> Evidence:
    lines = [
        f"{m.name}: " + "; ".join(filter(None, (m.value and f"measured {m.value}", m.condition, m.message, m.phase)))
        for m in metrics
    ]
    return quoted(*lines, next(filter(None, said), ""))


def _pause(context: RuleContext, live: WorkloadPods) -> Finding:
    workload, state, title = live.workload, _state(live.workload), live.title
    # A timed pause does not end by itself while an inconclusive analysis holds another.
    pause = min(state.pauses, key=lambda pause: not pause.reason.startswith("Inconclusive"), default=None)
    reason, since = (pause.reason, pause.started) if pause else (state.message, None)
    promote = _plugin(context, workload, "promote")
    if reason.startswith("Inconclusive"):
        run, metrics = _analysis(context, workload, "Inconclusive")
        named = f" on metric {listed([metric.name for metric in metrics])}" if metrics else ""
        return finding(
            Cause.ANALYSIS_INCONCLUSIVE,
            f"AnalysisRun/{run.name}" if run else title,
            f"{title} is paused, because its {'experiment' if 'Experiment' in reason else 'analysis'} was "
            f"inconclusive{named}. It does not go on by itself.",
            f"Look at what was measured, then either abort it (`{_plugin(context, workload, 'abort')}`) or promote it",
            command=promote,
            severity=Severity.HELD,
            evidence=_measured(metrics, run.message if run else ""),
            since=since,
        )
    if workload.paused:
        where = "by hand"
    elif state.step_index is not None and state.step_count:
        where = f"at canary step {min(state.step_index + 1, state.step_count)} of {state.step_count}"
    else:
        where = "before its promotion"
    seconds = 0.0 if workload.paused else analysis.seconds(state.pause_duration)
    if not seconds:
        return finding(
            Cause.ROLLOUT_PAUSED,
            title,
            f"{title} is paused {where}, until someone promotes it.",
            "When it looks good, promote it",
            command=promote,
            severity=Severity.HELD,
            since=since,
        )
    # This uses the time of observation: with `--after`, a pause that would have ended by then is no fault.
    if since is not None and context.observed >= since + seconds + context.stall_after:
        return finding(
            Cause.CONTROLLER_STALLED,
            title,
            f"{title} is still paused {where}, long after its pause of {format_duration(seconds)} ended.",
            "Check that the Argo Rollouts controller runs, and read its log.",
            since=since + seconds,
        )
    if since is not None:
        context.recheck_at(since + seconds + context.stall_after)
    return finding(
        Cause.ROLLOUT_PAUSED,
        title,
        f"{title} is paused {where}, for {format_duration(seconds)}.",
        "Nothing to do: it goes on by itself.",
        severity=Severity.HELD,
        since=since,
    )


def _old_replicas(context: RuleContext, live: WorkloadPods) -> Finding | None:
    workload, title = live.workload, live.title
    owners = context.owners(workload.namespace)
    planned: ReplicaSet | None = None
    for old in sorted(owners.replica_sets(workload), key=lambda replica_set: replica_set.revision):
        undeleted = [pod for pod in owners.pods(Kind.REPLICA_SET, old) if pod.deleted is None and pod.ready]
        if old.pod_hash == workload.revision or not (old.replicas or undeleted):
            continue
        deadline = old.scale_down_deadline
        if old.replicas and deadline is not None and not context.has_lasted(deadline, context.policy.grace):
            planned = old
            continue
        since = deadline or context.first_seen(f"lingers {old.name}", context.last_progress)
        if not context.has_lasted(since, context.policy.grace):
            continue
        if old.replicas:
            summary = (
                f"{title} is fully promoted, yet its old ReplicaSet {old.name} is still scaled to {old.replicas}. "
                "The Argo Rollouts controller has not scaled it down; its pods were never asked to stop."
            )
            advice = "Read the Argo Rollouts controller's log, and restart it if it is stuck."
        else:
            summary = f"{title}'s old ReplicaSet {old.name} is scaled to 0, yet its pods were not deleted."
            advice = "Check kube-controller-manager, and any webhook that refuses to delete pods."
        return finding(
            Cause.OLD_REPLICAS_LINGER,
            f"ReplicaSet/{old.name}",
            summary,
            advice,
            since=since,
            evidence=quoted(_state(workload).message),
        )
    if planned is None or live.view.rolled_out:
        return None
    return finding(
        Cause.SCALE_DOWN_DELAY,
        f"ReplicaSet/{planned.name}",
        f"{title} keeps its old ReplicaSet {planned.name} for a planned scale-down delay.",
        "Nothing to do: it is scaled down when the delay ends.",
        severity=Severity.HELD,
    )

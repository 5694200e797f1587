"""What a Rollout waits for besides its own pods: the Jobs of its analyses, and the Experiment of its step."""

from collections.abc import Iterator

from msgspec.structs import replace

from bot.diagnosis.context import REFRESH, RuleContext
from bot.diagnosis.evidence import quoted
from bot.diagnosis.findings import Result, Wait, finding, next_step
from bot.diagnosis.kubernetes.owners import is_owner
from bot.diagnosis.kubernetes.serving import WorkloadPods
from bot.diagnosis.rules import jobs, object_evidence, owned_pods, unfinished_jobs
from bot.diagnosis.rules.jobs import JobRun
from bot.model.base import Kind, ObjectRef
from bot.model.causes import Cause
from bot.model.durations import format_duration, parse_duration
from bot.model.objects import Presence
from bot.model.report import Finding, Severity
from bot.model.workloads import AnalysisRun, Workload

_GROUP = "argoproj.io"


def runs(context: RuleContext, workload: Workload, *phases: str) -> list[AnalysisRun]:
    """Returns the runs of the current revision that are in one of these phases, the newest first."""
    state = workload.rollout
    found = [
        run
        for run in context.owners(workload.namespace).objects.analysis_runs.values()
        if state and run.phase in phases
        if run.name in state.analysis_runs
        or (run.owner_name == workload.name and run.pod_hash == workload.revision)
        or (run.owner_kind == "Experiment" and _is_current_experiment(context, workload, run.owner_name))
    ]
    return sorted(found, key=lambda run: -(run.created or 0))


def with_job_log(context: RuleContext, run: AnalysisRun, found: Finding) -> Finding:
    """A metric that is a Job measures nothing but success, so only the Job's log says why it failed."""
    metrics = {metric.name for metric in run.metrics if metric.phase != "Successful" and not metric.dry_run}
    failed = next((job for job in _job_runs(context, run, metrics) if job.failure), None)
    if failed is None:
        return found
    job = jobs.failed(context, failed, "")
    found = replace(found, summary=f"{found.summary} {job.summary}", log=job.log, log_pending=job.log_pending)
    return replace(found, excerpt=job.excerpt, headline=job.headline) if job.excerpt else found


def under_way(context: RuleContext, live: WorkloadPods) -> Iterator[Result]:
    workload = live.workload
    if live.view.rolled_out or workload.rollout is None:
        return
    paused = workload.paused or bool(workload.rollout.pauses)
    running = runs(context, workload, "Running", "Pending")
    for run in running:
        for job in _job_runs(context, run, {metric.name for metric in run.metrics}):
            result = None if job.failure or job.succeeded else unfinished_jobs.examine(context, job)
            if not isinstance(result, Finding):
                yield result
            # A background analysis may run a Job for as long as a pause lasts.
            elif not (paused and result.cause is Cause.HOOK_RUNNING_LONG):
                result = replace(result, object=f"{Kind.ANALYSIS_RUN}/{run.name}", definite=False)
                yield _holding(context, live, Cause.ANALYSIS_STUCK, "its analysis", result)
    if workload.rollout.experiment:
        yield from _experiment(context, live, _ref(workload, workload.rollout.experiment), analysing=bool(running))
    # An analysis may take as long as its metrics say, provided that the pods which it measures are ready.
    if running and all(pod.ready for pod in live.pods):
        overdue = [] if paused else list(filter(None, (_overdue(context, live, run) for run in running)))
        yield overdue[0] if overdue else Wait(context.now + REFRESH)


def _overdue(context: RuleContext, live: WorkloadPods, run: AnalysisRun) -> Finding | None:
    """A run with Jobs is judged by them, because they take a time of their own."""
    planned = _planned_seconds(run)
    if planned is None or run.created is None or not context.has_lasted(run.created + planned, context.stall_after):
        return None
    if any(_job_runs(context, run, {metric.name for metric in run.metrics})):
        return None
    title = f"{Kind.ANALYSIS_RUN}/{run.name}"
    unfinished = [metric for metric in run.metrics if metric.phase != "Successful"]
    found = finding(
        Cause.ANALYSIS_STUCK,
        title,
        f"{title} still runs, more than {format_duration(context.stall_after)} after its last measurement was due.",
        "Check the provider of its metrics, and that the Argo Rollouts controller runs.",
        evidence=quoted(run.message, *(f"{m.name}: {m.phase or 'not measured'} {m.message}" for m in unfinished[:3])),
        since=run.created + planned,
    )
    return _holding(context, live, Cause.ANALYSIS_STUCK, "its analysis", found)


def _planned_seconds(run: AnalysisRun) -> float | None:
    """None if a metric is measured without end, as in a background analysis, or if its schedule cannot be read."""
    ends = []
    for metric in run.metrics:
        count = int(metric.count) if metric.count.isdecimal() and len(metric.count) < 10 else 0
        try:
            delay, interval = (parse_duration(text or "0") for text in (metric.initial_delay, metric.interval))
        except ValueError:
            return None
        if interval and not count:
            return None
        ends.append(delay + count * interval)
    return max(ends, default=None)


def _job_runs(context: RuleContext, run: AnalysisRun, metrics: set[str]) -> Iterator[JobRun]:
    for job in owned_pods.job_runs(context, ObjectRef(_GROUP, Kind.ANALYSIS_RUN, run.namespace, run.name), run.uid):
        # The controller calls a Job "<the run's UID>.<metric>.<number>", which would mean nothing to a reader.
        metric = job.name.partition(".")[2].rpartition(".")[0]
        if metric in metrics:
            yield job._replace(title=f"The Job of metric {metric}")
        elif all(metric != known.name for known in run.metrics):
            yield job


def _ref(workload: Workload, experiment: str) -> ObjectRef:
    return ObjectRef(_GROUP, "Experiment", workload.namespace, experiment)


def _is_current_experiment(context: RuleContext, workload: Workload, name: str) -> bool:
    """An abort clears the Rollout's reference. The name then gives the revision, and the owner is the proof."""
    if workload.rollout and workload.rollout.experiment == name:
        return True
    if not name.startswith(f"{workload.name}-{workload.revision}-"):
        return False
    experiment = context.lookup(_ref(workload, name)).object
    rollout = ObjectRef(_GROUP, Kind.ROLLOUT, workload.namespace, workload.name)
    return experiment is not None and is_owner(rollout, workload.uid, experiment)


def with_experiment_log(context: RuleContext, workload: Workload, found: Finding) -> Finding:
    """An Experiment that fails aborts its Rollout and scales its pods down, so only a saved log is left of them."""
    objects = context.owners(workload.namespace).objects
    experiments = {
        replica_set.uid: replica_set.owner_name
        for replica_set in objects.replica_sets.values()
        if replica_set.owner_kind == "Experiment" and _is_current_experiment(context, workload, replica_set.owner_name)
    }
    for name in dict.fromkeys(experiments.values()):
        crashed, _ = context.split(owned_pods.replica_problems(context, _ref(workload, name), found.cause))
        for crash in crashed[:1]:
            summary = f"{found.summary} {crash.summary}"
            return replace(found, summary=summary, excerpt=crash.excerpt, headline=crash.headline, log=crash.log)
    logs = [log for log in objects.logs.values() if log.ref.owner_uid in experiments and log.exit_code and log.excerpt]
    if not logs:
        return found
    log = max(logs, key=lambda log: log.at)
    summary = f"{found.summary} A pod of Experiment/{experiments[log.ref.owner_uid]} failed (exit {log.exit_code})."
    return replace(found, summary=summary, excerpt=log.excerpt, headline=log.headline, log=log.ref)


def _experiment(context: RuleContext, live: WorkloadPods, ref: ObjectRef, *, analysing: bool) -> Iterator[Result]:
    for result in owned_pods.replica_problems(context, ref, Cause.EXPERIMENT_STUCK):
        if isinstance(result, Finding):
            result = _holding(context, live, Cause.EXPERIMENT_STUCK, "an experiment", result)
        yield result
    if analysing or not context.has_lasted(None, context.policy.grace / 2):
        return
    lookup = context.lookup(ref)
    if lookup.presence is Presence.PENDING and not context.memory.faulted:
        yield Wait(context.now + REFRESH)  # After a restart the clock is known before the duration is.
        return
    fields = lookup.object.fields if lookup.object else {}
    duration = seconds(fields.get("spec.duration", "")) if fields.get("status.phase") == "Running" else 0
    yield context.wait(None, duration + context.stall_after) or _holding(
        context,
        live,
        Cause.EXPERIMENT_STUCK,
        "an experiment",
        finding(
            Cause.EXPERIMENT_STUCK,
            ref.title,
            f"{ref.title} has not ended, and its pods show no fault. {object_evidence.unread(ref, lookup)}".strip(),
            "Without a duration or an analysis, an Experiment never ends."
            if lookup.object
            else "It may be meant to last this long, so look at its duration.",
            evidence=quoted(*object_evidence.lines(context, ref, lookup.object)),
            since=context.last_progress,
        ),
    )


def seconds(duration: str) -> float:
    """Returns 0 for a duration that is missing or invalid."""
    try:
        return parse_duration(duration)
    except ValueError:
        return 0.0


def _holding(context: RuleContext, live: WorkloadPods, cause: Cause, what: str, found: Finding) -> Finding:
    found = replace(found, cause=cause, summary=f"{live.title} waits for {what}. {found.summary}")
    if found.command or found.severity is not Severity.FAULT:
        return found
    command = context.kubectl(live.workload.namespace, "argo", "rollouts", "abort", live.workload.name)
    advice = f"{found.next_step} To go back to the stable version instead, run"
    return replace(found, next_step=next_step(advice, command), command=command)

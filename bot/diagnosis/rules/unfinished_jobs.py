"""Why a Job or a bare Pod does not end. Most of them are hooks."""

from bot.diagnosis.context import RuleContext
from bot.diagnosis.evidence import Evidence, quoted
from bot.diagnosis.findings import Result, finding, listed
from bot.diagnosis.kubernetes import images
from bot.diagnosis.rules import disruptions, pod_start, pods, refusals, sidecars
from bot.diagnosis.rules.jobs import Crash, JobRun, failed, first_crash, main_container, warnings
from bot.model.causes import Cause
from bot.model.durations import format_duration
from bot.model.report import Finding, Severity
from bot.model.workloads import Pod


def examine(context: RuleContext, job_run: JobRun) -> Result:
    """Examines a Job or Pod that has not ended."""
    if job_run.job and job_run.job.suspended:
        return finding(
            Cause.HOOK_SUSPENDED,
            job_run.subject,
            f"{job_run.title} is suspended.",
            "Resume it, or wait for the queue that admits it.",
            severity=Severity.HELD,
            since=job_run.job.created,
        )
    live_pods = [pod for pod in job_run.pods if not pod.ended and pod.deleted is None]
    return (
        _blocked(context, job_run, live_pods)
        or _failing(context, job_run)
        or _sidecar(context, job_run, live_pods)
        or _long(context, job_run, live_pods)
    )


def _blocked(context: RuleContext, job_run: JobRun, live_pods: list[Pod]) -> Finding | None:
    for pod in job_run.pods:
        if lost := disruptions.on_lost_node(context, job_run.subject, job_run.title, pod):
            return lost
    for pod in live_pods:
        if (problem := pod_start.cannot_start(context, pod)) and context.has_lasted(problem.since, problem.patience):
            return finding(
                Cause.HOOK_CANNOT_START,
                job_run.subject,
                f"{job_run.title} cannot start: it {problem.what}.",
                problem.advice,
                evidence=problem.evidence(),
                since=problem.since,
                shared=problem.shared,
                definite=problem.definite,
            )
    job = job_run.job
    if job is None or live_pods or not context.has_lasted(job_run.started, context.policy.grace / 2):
        return None
    # A refused pod leaves no condition on its Job, only this event.
    refused = [
        e for e in context.warnings(job_run.namespace, job_run.kind, job.name, job.uid) if e.reason == "FailedCreate"
    ]
    if refused and context.has_lasted(job_run.started, context.policy.grace):
        return refusals.of_pods(
            job_run.subject, job_run.title, refused[0].message, job_run.started, Cause.HOOK_NOT_CREATED
        )
    return None


def _failing(context: RuleContext, job_run: JobRun) -> Finding | None:
    """A container has failed, and the Job has not."""
    crash = first_crash(job_run)
    if crash is None or _was_rescheduled(job_run, crash):
        return None
    ends = [s.ended.finished for pod in job_run.pods for s in pod.statuses if s.ended and s.ended.exit_code]
    since = min(filter(None, (*ends, pods.first_failure(crash.pod, crash.status, crash.end))), default=None)
    if not context.has_lasted(since, context.policy.hook_grace):
        return None
    base = failed(context, job_run, "")
    running = crash.pod.running
    if crash.pod.spec.restart_policy == "Never" and running and not crash.container.sidecar:
        more = f"Container {listed(running)} still runs, so the {job_run.kind} never ends."
    else:
        more = f"The {job_run.kind} keeps trying."
    evidence = Evidence(base.excerpt, base.headline, base.log, base.log_pending)
    return finding(
        base.cause, job_run.subject, f"{base.summary} {more}", base.next_step, evidence=evidence, since=since
    )


def _was_rescheduled(job_run: JobRun, crash: Crash) -> bool:
    """One pod was stopped from outside, as by a drain, and the next one is running."""
    stopped = crash.end.exit_code in (137, 143) and crash.end.reason != "OOMKilled"
    return stopped and len(job_run.pods) == 2 and job_run.pods[0] is crash.pod and job_run.pods[1].phase != "Failed"


def _sidecar(context: RuleContext, job_run: JobRun, live_pods: list[Pod]) -> Finding | None:
    for pod in live_pods:
        main = main_container(job_run, pod)
        end = next((status.ended for status in pod.statuses if status.name == main), None)
        left = [c for c in pod.spec.containers if c.name in pod.running and not c.init]
        if end is None or end.exit_code or not left:
            continue
        # A second container that is no known sidecar may have work of its own.
        known = all(images.is_sidecar(c, job_run.template) for c in left)
        if context.has_lasted(end.finished, context.policy.grace if known else context.stall_after):
            return finding(
                Cause.HOOK_SIDECAR_RUNNING,
                job_run.subject,
                f"{job_run.title} has finished its work in container {main}, but sidecar "
                f"{listed([c.name for c in left])} still runs and keeps it open.",
                sidecars.ADVICE,
                since=end.finished,
            )
    return None


def _long(context: RuleContext, job_run: JobRun, live_pods: list[Pod]) -> Result:
    def evidence() -> Evidence:
        for pod in live_pods[-1:]:
            main = main_container(job_run, pod)
            for name in sorted(pod.running, key=lambda name: (name != main, pod.spec.container(name).sidecar)):
                return pods.log_of(context, pod, name, ended=False)
        return quoted(*warnings(context, job_run))

    if job_run.deadline and (wait := context.wait(job_run.started, job_run.deadline + context.policy.grace)):
        # The deadline will delete the pod, so its log is read while there is one.
        if context.has_lasted(job_run.started, max(job_run.deadline - 70, job_run.deadline / 2)):
            evidence()
        return wait
    if wait := context.wait(job_run.started, context.stall_after):
        return wait
    state = "is still running" if any(pod.running for pod in live_pods) else "has not started"
    return finding(
        Cause.HOOK_RUNNING_LONG,
        job_run.subject,
        f"{job_run.title} {state} after more than {format_duration(context.stall_after)}.",
        "Clear what it waits for. If it is only slow, give it an activeDeadlineSeconds.",
        evidence=evidence(),
        since=job_run.started,
    )

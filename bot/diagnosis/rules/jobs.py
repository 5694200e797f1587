"""Why a Job or a bare Pod failed. Most of them are hooks."""

from typing import NamedTuple

from bot.diagnosis.context import RuleContext
from bot.diagnosis.evidence import Evidence, quoted, saved
from bot.diagnosis.findings import FIX, finding, listed
from bot.diagnosis.kubernetes import images
from bot.diagnosis.rules import disruptions, pod_start, pods, sidecars
from bot.model.base import Condition, Kind, ObjectRef, active
from bot.model.causes import Cause
from bot.model.durations import format_duration
from bot.model.evidence import Log, LogRef, runs
from bot.model.report import Finding
from bot.model.workloads import Container, ContainerStatus, Job, Pod, Run, Template


class JobRun(NamedTuple):
    """A Job with its pods, or a bare Pod. Either may have been deleted."""

    title: str  # "PreSync hook Job/setup"
    kind: str
    name: str
    namespace: str
    job: Job | None
    pods: list[Pod]  # oldest first
    not_before: float | None = None  # logs saved earlier belong to another attempt
    app: str = ""  # of a hook: its app's key, since another app's hook may have had the same name

    @property
    def subject(self) -> str:
        return f"{self.kind}/{self.name}"

    @property
    def gone(self) -> bool:
        return self.job is None and not self.pods

    @property
    def started(self) -> float | None:
        return (self.job.started or self.job.created) if self.job else next((p.created for p in self.pods), None)

    @property
    def since(self) -> float:
        """Earlier events belong to another attempt."""
        return self.started or self.not_before or 0

    @property
    def template(self) -> Template | None:
        return self.job.template if self.job else None

    @property
    def deadline(self) -> int | None:
        own = self.job.deadline_seconds if self.job else None
        return own or next((pod.deadline_seconds for pod in self.pods), None)

    @property
    def failure(self) -> Condition | None:
        if self.job:
            # FailureTarget comes first and cannot be undone; Failed waits for the pods to end.
            return active(self.job.conditions, "Failed", "FailureTarget")
        pod = next((pod for pod in self.pods if pod.phase == "Failed"), None)
        return Condition("Failed", reason=pod.reason, message=pod.message) if pod else None

    @property
    def succeeded(self) -> bool:
        if self.job:
            return active(self.job.conditions, "Complete") is not None
        return any(pod.phase == "Succeeded" for pod in self.pods)


class Crash(NamedTuple):
    pod: Pod
    status: ContainerStatus
    container: Container
    end: Run


def failed(context: RuleContext, job_run: JobRun, said: str) -> Finding:
    """Explains a Job or Pod that has failed. `said` is Argo CD's message about it."""
    failure = job_run.failure
    crash = first_crash(job_run)
    log = None if crash else _saved_log(context, job_run)
    if crash:
        end, evidence = crash.end, pods.log_of(context, crash.pod, crash.container.name, ended=True)
    else:
        end = Run(log.exit_code, log.reason) if log and log.exit_code is not None else Run()
        evidence = saved(log) if log else Evidence()
    words = f"{failure.reason} {failure.message}" if failure else said
    cause, advice, where = Cause.HOOK_FAILED, FIX, _where(job_run, crash, log)
    if "DeadlineExceeded" in words or "specified deadline" in words:
        limit = f" of {format_duration(job_run.deadline)}" if job_run.deadline else ""
        cause, summary = Cause.HOOK_DEADLINE_EXCEEDED, f"{job_run.title} was stopped at its deadline{limit}."
        advice = "Clear what it waited for, or raise its activeDeadlineSeconds."
        if job_run.job and failure and failure.changed:
            done, left = sidecars.held_until(context, job_run.job, job_run.pods, failure.changed)
            if left and not (end.exit_code and (crash.container.name if crash else log and log.ref.container) in done):
                cause, advice = Cause.HOOK_SIDECAR_RUNNING, sidecars.ADVICE
                summary += f" Container {listed(done)} had ended, but sidecar {listed(left)} kept it open."
    elif end.reason == "OOMKilled":
        limit = f" at its limit of {crash.container.memory_limit}" if crash and crash.container.memory_limit else ""
        cause, summary = Cause.HOOK_OUT_OF_MEMORY, f"{job_run.title} ran out of memory{where}: OOMKilled{limit}."
        advice = "Raise its memory limit in Git."
    elif end.reason in pod_start.NEVER_RAN:
        cause, summary = Cause.HOOK_CANNOT_START, f"{job_run.title} could not start its command{where}."
        advice, evidence = "Correct its command or image in Git.", quoted(end.message) if end.message else evidence
    elif disruption := _disruption(context, job_run, end, log):
        summary = f"{job_run.title} did not finish: its pod {disruption.what}."
        evidence = quoted(disruption.said, evidence.excerpt)._replace(log=evidence.log)
        since = disruption.at if failure is None else failure.changed
        return finding(
            Cause.HOOK_INTERRUPTED, job_run.subject, summary, disruption.advice, evidence=evidence, since=since
        )
    elif evicted := next((pod for pod in job_run.pods[-1:] if pod.phase == "Failed" and pod.reason), None):
        summary = f"{job_run.title} failed: its pod was stopped by its node ({evicted.reason})."
        evidence = quoted(evicted.message, evidence.excerpt)._replace(log=evidence.log)
    else:
        summary = f"{job_run.title} failed{where}{f' (exit {end.exit_code})' if end.exit_code else ''}."
    if not evidence.excerpt and not evidence.pending:
        summary += _no_log(context, job_run, evidence, log is not None)
        message = failure.message if failure and failure.message else said
        evidence = quoted(*warnings(context, job_run), message)
    since = end.finished or (failure.changed if failure else None)
    return finding(cause, job_run.subject, summary, advice, evidence=evidence, since=since, definite=True)


def at_work(job_run: JobRun) -> bool:
    """Whether a container that is no sidecar is running."""
    return any(
        name == main_container(job_run, pod) or not images.is_sidecar(pod.spec.container(name), job_run.template)
        for pod in job_run.pods
        for name in pod.running
    )


def logs(context: RuleContext, job_run: JobRun) -> tuple[LogRef, ...]:
    """Returns the logs that are still in the cluster, the most relevant one last."""
    crash = first_crash(job_run)
    ranked = []
    for pod in job_run.pods:
        main = main_container(job_run, pod)
        for ref, end in runs(context.cluster, pod):
            is_crash = bool(crash and pod is crash.pod and ref.container == crash.container.name and end)
            ranked.append(((is_crash and not job_run.succeeded, pod.created or 0, ref.container == main), ref))
    return tuple(ref for _, ref in sorted(ranked, key=lambda pair: pair[0]))


def main_container(job_run: JobRun, pod: Pod) -> str:
    main = images.main_container(pod.spec, job_run.template, job_run.name, pod.labels)
    return main.name if main else ""


def first_crash(job_run: JobRun) -> Crash | None:
    """The container that failed first in the newest pod that has one. Sidecars are killed afterwards."""
    for pod in reversed(job_run.pods):
        crashes = [
            Crash(pod, status, pod.spec.container(status.name), end)
            for status in pod.statuses
            if (end := status.ended or status.previous) and end.exit_code and end.reason != "ContainerStatusUnknown"
        ]
        # A native sidecar cannot fail a pod, though it can keep the rest from starting.
        others_ran = any(s.ended or s.running_since for s in pod.statuses if not pod.spec.container(s.name).init)
        if crashes := [crash for crash in crashes if not (crash.container.sidecar and others_ran)]:
            return min(crashes, key=lambda c: (images.is_sidecar(c.container, job_run.template), c.end.finished or 0))
    return None


def _disruption(context: RuleContext, job_run: JobRun, end: Run, log: Log | None) -> disruptions.Disruption | None:
    """What stopped the last pod from outside. A container that failed by itself is the better explanation."""
    if job_run.pods and (found := disruptions.of_pod(job_run.pods[-1])):
        return found
    if end.exit_code not in (0, 137, 143):
        return None
    since = max(job_run.since, *(pod.created or 0 for pod in job_run.pods), 0)
    owner = ObjectRef("batch", job_run.kind, job_run.namespace, job_run.name)
    if not _namesake(context, job_run) and (by_event := disruptions.of_deleted_pods(context, owner, since)):
        return by_event[-1]
    # A drain leaves no event. A pod that has restarted is deleted by its own Job, which is giving up.
    going = [pod for pod in job_run.pods[-1:] if pod.deleted is not None and not any(s.restarts for s in pod.statuses)]
    seen_deleted = (going and not (job_run.job and job_run.job.deleted)) or (log and log.stopped and not log.ref.run)
    return disruptions.DELETED if seen_deleted else None


def _where(job_run: JobRun, crash: Crash | None, log: Log | None) -> str:
    """The container's name, where there is more than one."""
    name = crash.container.name if crash else log.ref.container if log else ""
    containers = crash.pod.spec.containers if crash else job_run.job.template.containers if job_run.job else ()
    if not name or len(containers) == 1 or (not containers and job_run.name.startswith(name)):
        return ""
    return f" in {'init ' if any(c.init and c.name == name for c in containers) else ''}container {name}"


def _saved_log(context: RuleContext, job_run: JobRun) -> Log | None:
    """What was saved of this attempt before its pods were deleted."""
    uid = job_run.job.uid if job_run.job else ""
    objects = context.owners(job_run.namespace).objects
    namesake = _namesake(context, job_run)
    ours = [
        log
        for log in objects.logs.values()
        if log.ref.owner == job_run.name
        and not (job_run.app and log.app and log.app != job_run.app)
        and not (namesake and namesake.uid and log.ref.owner_uid == namesake.uid)
        and (log.ref.owner_uid == uid if uid else log.at >= (job_run.not_before or 0))
    ]
    if not job_run.failure:
        # The next attempt has the same name. A pod in which nothing failed or was stopped says nothing of a failure.
        troubled = {log.ref.pod_uid for log in ours if not log.passed}
        ours = [log for log in ours if log.ref.pod_uid in troubled]
    return max(
        ours,
        key=lambda log: (
            bool(log.excerpt),
            log.exit_code != 0,
            not images.is_sidecar(Container(log.ref.container), job_run.template),
            log.at,
        ),
        default=None,
    )


def _namesake(context: RuleContext, job_run: JobRun) -> Job | Pod | None:
    """The object of another attempt or another app that has taken this one's name."""
    objects = context.owners(job_run.namespace).objects
    return (objects.jobs if job_run.kind == Kind.JOB else objects.pods).get(job_run.name) if job_run.gone else None


def _no_log(context: RuleContext, job_run: JobRun, evidence: Evidence, seen_running: bool) -> str:
    """Only what was seen to exist can be said to be deleted. A hook or its pod may never have been created."""
    if not job_run.pods and not seen_running:
        seen_running = not _namesake(context, job_run) and any(
            (event.kind, event.name) == (job_run.kind, job_run.name) and (event.last or 0) >= job_run.since
            for event in context.events(job_run.namespace)
            if job_run.gone or event.reason == "SuccessfulCreate"
        )
    if job_run.gone and seen_running:
        return f" The {job_run.kind} was deleted, and its log is gone with it."
    if job_run.gone:
        return f" The {job_run.kind} is not in the cluster, so its log is not available."
    if not job_run.pods and (seen_running or (job_run.job and job_run.job.failed)):
        return " Its pod was deleted, and the log is gone with it."
    if not job_run.pods:
        return " It has no pod, so its log is not available."
    return f" {evidence.missing}" if evidence.missing else ""


def warnings(context: RuleContext, job_run: JobRun) -> list[str]:
    """Events outlive pods, and say why one never ran."""
    own = [] if _namesake(context, job_run) else [job_run.subject, *(f"Pod/{pod.name}" for pod in job_run.pods)]
    return [
        event.message
        for event in context.warnings_of(job_run.namespace, own)
        if (event.last or job_run.since) >= job_run.since
        and event.reason not in ("BackOff", "BackoffLimitExceeded", "DeadlineExceeded")
    ][:4]

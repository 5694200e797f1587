"""Why a Job or a bare Pod failed, or does not end. Most of them are hooks."""

from typing import NamedTuple

from bot.diagnosis.context import RuleContext
from bot.diagnosis.evidence import Evidence, quoted, saved
from bot.diagnosis.findings import FIX, Result, finding, listed
from bot.diagnosis.kubernetes import images
from bot.diagnosis.rules import pods, workloads
from bot.model.base import Condition, active
from bot.model.causes import Cause
from bot.model.durations import format_duration
from bot.model.evidence import Log, LogRef, runs
from bot.model.report import Finding, Severity
from bot.model.workloads import Container, ContainerStatus, Job, Pod, Run


class JobRun(NamedTuple):
    """A Job with its pods, or a bare Pod. Either may be gone."""

    title: str  # "PreSync hook Job/setup"
    kind: str
    name: str
    namespace: str
    job: Job | None
    pods: list[Pod]  # oldest first
    not_before: float | None = None  # logs saved earlier belong to another attempt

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


class _Crash(NamedTuple):
    pod: Pod
    status: ContainerStatus
    container: Container
    end: Run


def failed(context: RuleContext, work: JobRun, said: str) -> Finding:
    """The finding for work that has failed. `said` is Argo CD's word on it."""
    failure = work.failure
    crash = _crash(work)
    log = None if crash else _saved_log(context, work)
    if crash:
        end, evidence = crash.end, pods.log_of(context, crash.pod, crash.container.name, ended=True)
    else:
        end = Run(log.exit_code, log.reason) if log and log.exit_code is not None else Run()
        evidence = saved(log) if log else Evidence()
    words = f"{failure.reason} {failure.message}" if failure else said
    cause, advice, where = Cause.HOOK_FAILED, FIX, _where(work, crash, log)
    if "DeadlineExceeded" in words or "specified deadline" in words:
        limit = f" of {format_duration(work.deadline)}" if work.deadline else ""
        cause, summary = Cause.HOOK_DEADLINE_EXCEEDED, f"{work.title} was stopped at its deadline{limit}."
        advice = "Clear what it waited for, or raise its activeDeadlineSeconds."
    elif end.reason == "OOMKilled":
        limit = f" at its limit of {crash.container.memory_limit}" if crash and crash.container.memory_limit else ""
        cause, summary = Cause.HOOK_OUT_OF_MEMORY, f"{work.title} ran out of memory{where}: OOMKilled{limit}."
        advice = "Raise its memory limit in Git."
    elif end.reason in pods.NEVER_RAN:
        cause, summary = Cause.HOOK_CANNOT_START, f"{work.title} could not start its command{where}."
        advice, evidence = "Correct its command or image in Git.", quoted(end.message) if end.message else evidence
    elif ousted := next((pod for pod in work.pods[-1:] if pod.phase == "Failed" and pod.reason), None):
        summary = f"{work.title} failed: its pod was stopped by its node ({ousted.reason})."
        evidence = quoted(ousted.message, evidence.excerpt)._replace(log=evidence.log)
    else:
        summary = f"{work.title} failed{where}{f' (exit {end.exit_code})' if end.exit_code else ''}."
    if not evidence.excerpt and not evidence.pending:
        summary += _no_log(work, evidence)
        told = failure.message if failure and failure.message else said
        evidence = quoted(*_pod_warnings(context, work), told)
    since = end.finished or (failure.changed if failure else None)
    return finding(cause, work.subject, summary, advice, evidence=evidence, since=since, definite=True)


def unfinished(context: RuleContext, work: JobRun) -> Result:
    """Examines a Job or Pod that has not ended."""
    if work.job and work.job.suspended:
        return finding(
            Cause.HOOK_SUSPENDED,
            work.subject,
            f"{work.title} is suspended.",
            "Resume it, or wait for the queue that admits it.",
            severity=Severity.HELD,
            since=work.job.created,
        )
    live = [pod for pod in work.pods if pod.phase not in ("Succeeded", "Failed") and pod.deleted is None]
    return (
        _blocked(context, work, live)
        or _failing(context, work)
        or _sidecar(context, work, live)
        or _long(context, work, live)
    )


def logs(context: RuleContext, work: JobRun) -> tuple[LogRef, ...]:
    """Every run that is still in the cluster, the most telling one last."""
    crash = _crash(work)
    ranked = []
    for pod in work.pods:
        main = _main(work, pod)
        for ref, end in runs(context.cluster, pod):
            guilty = bool(crash and pod is crash.pod and ref.container == crash.container.name and end)
            ranked.append(((guilty and not work.succeeded, pod.created or 0, ref.container == main), ref))
    return tuple(ref for _, ref in sorted(ranked, key=lambda pair: pair[0]))


def _main(work: JobRun, pod: Pod) -> str:
    main = images.main_container(pod.spec, work.job.template if work.job else None, work.name, pod.labels)
    return main.name if main else ""


def _crash(work: JobRun) -> _Crash | None:
    """The container that failed first in the newest pod that has one. Sidecars are killed after the fact."""
    declared = work.job.template if work.job else None
    for pod in reversed(work.pods):
        specs = {container.name: container for container in pod.spec.containers}
        crashes = [
            _Crash(pod, status, specs.get(status.name, Container(status.name)), end)
            for status in pod.statuses
            if (end := status.ended or status.previous) and end.exit_code and end.reason != "ContainerStatusUnknown"
        ]
        # A native sidecar cannot fail a pod, though it can keep the rest from starting.
        others_ran = any(s.ended or s.running_since for s in pod.statuses if not specs.get(s.name, Container()).init)
        if crashes := [crash for crash in crashes if not (crash.container.sidecar and others_ran)]:
            return min(crashes, key=lambda c: (images.is_sidecar(c.container, declared), c.end.finished or 0))
    return None


def _where(work: JobRun, crash: _Crash | None, log: Log | None) -> str:
    """The container's name, where there is more than one."""
    name = crash.container.name if crash else log.ref.container if log else ""
    containers = crash.pod.spec.containers if crash else work.job.template.containers if work.job else ()
    if not name or len(containers) == 1 or (not containers and work.name.startswith(name)):
        return ""
    return f" in {'init ' if any(c.init and c.name == name for c in containers) else ''}container {name}"


def _saved_log(context: RuleContext, work: JobRun) -> Log | None:
    """What was saved of this attempt before its pods were deleted."""
    uid = work.job.uid if work.job else ""
    space = context.owners(work.namespace).space
    namesake = None if work.job else space.jobs.get(work.name)  # of another attempt
    ours = [
        log
        for log in space.logs.values()
        if log.ref.owner == work.name
        and not (namesake and namesake.uid and log.ref.owner_uid == namesake.uid)
        and (log.ref.owner_uid == uid if uid else (log.finished or log.fetched) >= (work.not_before or 0))
    ]
    return max(
        ours,
        key=lambda log: (
            bool(log.excerpt),
            log.exit_code != 0,
            not images.is_sidecar(Container(log.ref.container), work.job.template if work.job else None),
            log.finished or log.fetched,
        ),
        default=None,
    )


def _no_log(work: JobRun, evidence: Evidence) -> str:
    if work.gone:
        return f" The {work.kind} was deleted, and its log is gone with it."
    if not work.pods:
        return " Its pod was deleted, and the log is gone with it."
    return f" {evidence.missing}" if evidence.missing else ""


def _pod_warnings(context: RuleContext, work: JobRun) -> list[str]:
    """Events outlive pods, and say why one never ran."""
    since = work.started or work.not_before or 0
    return [
        event.message
        for event in context.all_warnings(work.namespace)
        if (event.last or since) >= since
        and (event.name.rpartition("-")[0] if event.kind == "Pod" else event.name) == work.name
        and event.reason not in ("BackOff", "BackoffLimitExceeded", "DeadlineExceeded")
    ][:4]


def _blocked(context: RuleContext, work: JobRun, live: list[Pod]) -> Finding | None:
    for pod in live:
        if (trouble := pods.cannot_start(context, pod)) and context.ripe(trouble.since, trouble.patience):
            return finding(
                Cause.HOOK_CANNOT_START,
                work.subject,
                f"{work.title} cannot start: it {trouble.what}.",
                trouble.advice,
                evidence=trouble.evidence(),
                since=trouble.since,
                shared=trouble.shared,
                definite=trouble.definite,
            )
    job = work.job
    if job is None or live or not context.ripe(work.started, context.policy.grace / 2):
        return None
    # A refused pod leaves no condition on its Job, only this event.
    refusals = [e for e in context.warnings(work.namespace, work.kind, job.name, job.uid) if e.reason == "FailedCreate"]
    if refusals and context.ripe(work.started, context.policy.grace):
        return workloads.refusal(work.subject, work.title, refusals[0].message, work.started, Cause.HOOK_NOT_CREATED)
    return None


def _failing(context: RuleContext, work: JobRun) -> Finding | None:
    """A container has failed, and the Job has not."""
    crash = _crash(work)
    if crash is None or _merely_moved(work, crash):
        return None
    ends = [s.ended.finished for pod in work.pods for s in pod.statuses if s.ended and s.ended.exit_code]
    since = min(filter(None, (*ends, pods.first_failure(crash.pod, crash.status, crash.end))), default=None)
    if not context.ripe(since, context.policy.hook_grace):
        return None
    base = failed(context, work, "")
    running = [status.name for status in crash.pod.statuses if status.running_since is not None]
    if crash.pod.spec.restart_policy == "Never" and running and not crash.container.sidecar:
        more = f"Container {listed(running)} still runs, so the {work.kind} never ends."
    else:
        more = f"The {work.kind} keeps trying."
    evidence = Evidence(base.excerpt, base.headline, base.log, base.log_pending)
    return finding(base.cause, work.subject, f"{base.summary} {more}", base.next_step, evidence=evidence, since=since)


def _merely_moved(work: JobRun, crash: _Crash) -> bool:
    """One pod was stopped from outside, as by a drain, and the next is at work."""
    stopped = crash.end.exit_code in (137, 143) and crash.end.reason != "OOMKilled"
    return stopped and len(work.pods) == 2 and work.pods[0] is crash.pod and work.pods[1].phase != "Failed"


def _sidecar(context: RuleContext, work: JobRun, live: list[Pod]) -> Finding | None:
    for pod in live:
        main = _main(work, pod)
        end = next((status.ended for status in pod.statuses if status.name == main), None)
        running = {status.name for status in pod.statuses if status.running_since is not None}
        left = [c for c in pod.spec.containers if c.name in running and not c.init]
        if end is None or end.exit_code or not left:
            continue
        # A second container that is no known sidecar may have work of its own.
        known = all(images.is_sidecar(c, work.job.template if work.job else None) for c in left)
        if context.ripe(end.finished, context.policy.grace if known else context.stall_after):
            return finding(
                Cause.HOOK_SIDECAR_RUNNING,
                work.subject,
                f"{work.title} has finished its work in container {main}, but sidecar "
                f"{listed([c.name for c in left])} still runs and keeps it open.",
                "Make it a native sidecar (an init container with restartPolicy Always), or stop it.",
                since=end.finished,
            )
    return None


def _long(context: RuleContext, work: JobRun, live: list[Pod]) -> Result:
    def evidence() -> Evidence:
        for pod in live[-1:]:
            specs = {container.name: container for container in pod.spec.containers}
            main = _main(work, pod)
            running = [status.name for status in pod.statuses if status.running_since is not None]
            for name in sorted(running, key=lambda name: (name != main, specs.get(name, Container()).sidecar)):
                return pods.log_of(context, pod, name, ended=False)
        return quoted(*_pod_warnings(context, work))

    if work.deadline and (wait := context.wait(work.started, work.deadline + context.policy.grace)):
        # The deadline will delete the pod, so its log is read while there is one.
        if context.ripe(work.started, max(work.deadline - 70, work.deadline / 2)):
            evidence()
        return wait
    if wait := context.wait(work.started, context.stall_after):
        return wait
    begun = any(status.running_since is not None for pod in live for status in pod.statuses)
    state = "is still running" if begun else "has not started"
    return finding(
        Cause.HOOK_RUNNING_LONG,
        work.subject,
        f"{work.title} {state} after more than {format_duration(context.stall_after)}.",
        "Clear what it waits for. If it is only slow, give it an activeDeadlineSeconds.",
        evidence=evidence(),
        since=work.started,
    )

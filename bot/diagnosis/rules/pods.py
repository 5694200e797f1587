"""Why a pod does not serve: it cannot start, keeps exiting, or is never ready."""

from bot.diagnosis.context import RuleContext
from bot.diagnosis.evidence import Evidence, quoted
from bot.diagnosis.findings import listed
from bot.diagnosis.rules.pod_start import PodProblem, cannot_start, pod_warnings
from bot.model.causes import Cause
from bot.model.evidence import runs
from bot.model.workloads import Container, ContainerStatus, Pod, Run

_SHORT_RUN = 300


def not_ready(context: RuleContext, pod: Pod) -> PodProblem | None:
    """What keeps a long-running pod from serving."""
    if problem := cannot_start(context, pod):
        return problem
    pairs = [(status, pod.spec.container(status.name)) for status in pod.statuses]
    for status, container in pairs:
        if (end := _crash(context, status, container)) is not None:
            return _crashing(context, pod, status, container, end)
    for status, container in pairs:
        if status.running_since is not None and not status.ready:
            return _unready(context, pod, status, container)
    return _gated(context, pod) if pod.readiness_gates and pod.phase == "Running" and not pod.ready else None


def first_failure(pod: Pod, status: ContainerStatus, end: Run) -> float | None:
    """A status keeps only the last run, so the first is dated back by the kubelet's doubling back-off."""
    if end.finished is None:
        return pod.created
    if _lasted(end) > _SHORT_RUN:
        return end.finished
    earlier = max(0, status.restarts - (status.running_since is not None))
    waited = sum(min(10 * 2**n, 300) for n in range(min(earlier, 12) - 1)) + earlier * _lasted(end)
    return max(end.finished - float(waited), pod.created or 0)


def log_of(context: RuleContext, pod: Pod, container: str, *, ended: bool) -> Evidence:
    """The newest readable log of this container's runs that have, or have not, ended."""
    known = [(ref, end) for ref, end in runs(context.cluster, pod) if ref.container == container and bool(end) == ended]
    tried = []
    for ref, end in reversed(known):
        tried.append(context.evidence(ref, end))
        if tried[-1].excerpt or tried[-1].pending:
            return tried[-1]
    return tried[0] if tried else Evidence()


def _lasted(end: Run) -> float:
    return end.finished - end.started if end.finished and end.started else 0


def _gated(context: RuleContext, pod: Pod) -> PodProblem:
    gates = pod.readiness_gates
    said = [f"{gate.type}: {gate.message or gate.reason or gate.status or 'not set'}" for gate in gates]
    state = "is not met" if any(gate.status for gate in gates) else "has never been set"
    return PodProblem(
        Cause.READINESS_GATE,
        f"has a pod whose containers are ready, but whose readiness gate {listed([g.type for g in gates])} {state}",
        "Check the controller that sets that condition, often a load balancer's, and the health check behind it.",
        max(filter(None, (pod.created, *(status.running_since for status in pod.statuses))), default=None),
        max(context.policy.grace, context.stall_after / 2),
        lambda: quoted(*said),
    )


def _crash(context: RuleContext, status: ContainerStatus, container: Container) -> Run | None:
    end = status.ended or status.previous
    if end is None or (container.init and not container.sidecar and end.exit_code == 0):
        return None
    if status.running_since is None:
        return end
    if _lasted(end) > _SHORT_RUN:
        return None
    up = context.observed - status.running_since
    if not status.ready:
        return end if up < max(2 * _lasted(end), 30) else None
    # A crashing container may be ready for most of each try, so it counts as stable only once it outlasts its last run.
    trial = 1.5 * _lasted(end) + 10
    if status.restarts >= 3 and up < trial:
        context.recheck_at(status.running_since + trial)
        return end
    return None


def _crashing(context: RuleContext, pod: Pod, status: ContainerStatus, container: Container, end: Run) -> PodProblem:
    name = f"{'init ' if container.init and not container.sidecar else ''}container {status.name}"
    since, grace = first_failure(pod, status, end), context.policy.grace

    def log() -> Evidence:
        return log_of(context, pod, status.name, ended=True)

    if end.reason == "OOMKilled":
        limit = f" at its limit of {container.memory_limit}" if container.memory_limit else ""
        return PodProblem(
            Cause.OUT_OF_MEMORY,
            f"runs out of memory: {name} was OOMKilled{limit}",
            "Raise the memory limit, or revert the change.",
            since,
            grace,
            log,
        )
    if context.has_lasted(since, grace / 2) and _stopped_by_kubelet(context, pod, status, end):
        probes = [e.message for e in pod_warnings(context, pod, "Unhealthy") if not e.message.startswith("Readiness")]
        if probes:
            return PodProblem(
                Cause.PROBE_FAILING,
                f"keeps restarting: {name} fails its {_probe(probes[0])} probe",
                "Fix what the probe checks, or give it more time.",
                since,
                grace,
                lambda: _with_log(probes[0], log()),
            )
    return PodProblem(
        Cause.CRASH_LOOP,
        f"is in a crash loop: {name} keeps exiting (exit {end.exit_code})",
        "Fix the error above, or revert the change.",
        since,
        grace,
        log,
    )


def _stopped_by_kubelet(context: RuleContext, pod: Pod, status: ContainerStatus, end: Run) -> bool:
    """A probe also fails on a container that died by itself, so its failing alone proves nothing."""
    kills = (e for e in context.events(pod.namespace) if (e.name, e.reason) == (pod.name, "Killing"))
    return end.exit_code in (0, 137, 143) or any(f"Container {status.name} failed" in e.message for e in kills)


def _unready(context: RuleContext, pod: Pod, status: ContainerStatus, container: Container) -> PodProblem:
    def log() -> Evidence:
        return log_of(context, pod, status.name, ended=False)

    if container.init and not container.sidecar:
        return PodProblem(
            Cause.INIT_CONTAINER_STUCK,
            f"has a pod whose init container {status.name} does not finish",
            "Provide what it waits for; the pod then goes on by itself.",
            status.running_since,
            context.stall_after,
            log,
        )

    def probe_and_log() -> Evidence:
        events = pod_warnings(context, pod, "Unhealthy")
        return _with_log(events[0].message, log()) if events else log()

    # A slow start fails its probes too, so this waits longer than for a crash.
    patience = max(context.policy.grace + container.readiness_delay, context.stall_after / 2)
    since = max(status.running_since or 0, pod.ready_changed or 0)
    return PodProblem(
        Cause.PROBE_FAILING,
        f"is not ready: container {status.name} runs but fails its readiness probe",
        "Fix what the probe checks, or revert the change.",
        since,
        patience,
        probe_and_log,
    )


def _probe(message: str) -> str:
    return "startup" if message.startswith("Startup") else "liveness"


def _with_log(said: str, log: Evidence) -> Evidence:
    both = quoted(said, log.excerpt)
    return log._replace(excerpt=both.excerpt, headline=both.headline)

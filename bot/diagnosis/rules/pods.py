"""Why a pod does not run. Hooks and workloads share these rules."""

import re
from collections.abc import Callable
from typing import NamedTuple

from bot.diagnosis.context import RuleContext
from bot.diagnosis.evidence import Evidence, quoted
from bot.diagnosis.findings import UNRECOGNISED, listed
from bot.diagnosis.kubernetes import images
from bot.diagnosis.rules import outages
from bot.diagnosis.rules.outages import Outage
from bot.model.causes import Cause
from bot.model.evidence import Event, runs
from bot.model.workloads import Container, ContainerStatus, Pod, Run

_PULLS = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "RegistryUnavailable")
_NOT_STARTED = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError", "PostStartHookError")
NEVER_RAN = ("StartError", "ContainerCannotRun")
_MOUNTS = ("FailedMount", "FailedAttachVolume", "FailedMapVolume")
_ABSENT = re.compile(
    r'(secret|configmap)s? "([^"]{1,253})" not found|key (\S{1,253}) in (Secret|ConfigMap) (\S+)', re.I
)
_NO_IMAGE = re.compile(r"not found|manifest unknown|name unknown|does not exist|not present|\b404\b", re.I)
_SHORT_RUN = 300


class PodProblem(NamedTuple):
    """What is wrong with a pod. It becomes a finding about the pod's owner once `patience` has run out."""

    cause: Cause
    what: str  # follows the owner's name: "cannot pull image x"
    advice: str
    since: float | None
    patience: float
    evidence: Callable[[], Evidence]  # lazy, so that a rollout which heals fetches nothing
    shared: str = ""
    definite: bool = False


def cannot_start(context: RuleContext, pod: Pod) -> PodProblem | None:
    """What keeps a container from running at all."""
    grace = context.policy.grace
    if pod.scheduling_gates:
        return PodProblem(
            Cause.SCHEDULING_GATE,
            f"has a pod that scheduling gate {listed(pod.scheduling_gates)} holds back",
            "Check the controller that should lift that gate. If none does, take it out of the pod's template.",
            pod.created,
            max(grace, context.stall_after / 2),
            lambda: quoted(pod.unschedulable),
        )
    if pod.unschedulable and not pod.node:
        said = pod.unschedulable
        if re.search(r"persistentvolume|volume node affinity|volume count", said, re.I):
            return PodProblem(
                Cause.VOLUME_UNAVAILABLE,
                "has a pod that waits for a volume",
                "Check the claim and its storage class.",
                pod.created,
                grace,
                lambda: quoted(said, *_claim_warnings(context, pod)),
            )
        return PodProblem(
            Cause.UNSCHEDULABLE,
            "has a pod that cannot be scheduled on any node",
            "Add capacity, or lower the pod's requests or constraints.",
            pod.created,
            grace,
            lambda: quoted(said),
        )
    for status in pod.statuses:
        if status.waiting in _PULLS:
            return _pull(context, pod, status)
        last = status.ended or (status.previous if status.waiting else None)
        if status.waiting in _NOT_STARTED:
            return _not_started(context, pod, status, status.waiting_message or status.waiting)
        if last and last.reason in NEVER_RAN:
            return _not_started(context, pod, status, last.message or last.reason)
    started = any(s.running_since is not None or s.ended or s.previous for s in pod.statuses)
    if pod.phase == "Pending" and not started and context.has_lasted(pod.created, grace / 2):
        return _sandbox(context, pod)
    return None


def not_ready(context: RuleContext, pod: Pod) -> PodProblem | None:
    """What keeps a long-running pod from serving."""
    if problem := cannot_start(context, pod):
        return problem
    specs = {container.name: container for container in pod.spec.containers}
    pairs = [(status, specs.get(status.name, Container(status.name))) for status in pod.statuses]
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


def _events(context: RuleContext, pod: Pod, *reasons: str) -> list[Event]:
    return [e for e in context.warnings(pod.namespace, "Pod", pod.name, pod.uid) if e.reason in reasons]


def _claim_warnings(context: RuleContext, pod: Pod) -> list[str]:
    events = context.warnings_of(pod.namespace, [f"PersistentVolumeClaim/{name}" for name in pod.claims])
    return [f"PersistentVolumeClaim/{event.name}: {event.message}" for event in events][:3]


def _pull(context: RuleContext, pod: Pod, status: ContainerStatus) -> PodProblem:
    own = next((c.image for c in pod.spec.containers if c.name == status.name), "")
    volumes = (v.image for v in pod.spec.image_volumes if v.image and v.image in status.waiting_message)
    image = next(volumes, own)
    said = status.waiting_message or status.waiting
    # Older kubelets say only "Back-off pulling image" between tries; the reason is then in an event.
    if (
        said.startswith("Back-off")
        and "ErrImagePull" not in said
        and context.has_lasted(pod.created, context.policy.grace / 2)
    ):
        said = next((e.message for e in _events(context, pod, "Failed") if image in e.message), said)
    said = re.sub(r'^Back-off pulling image "[^"]*": ErrImagePull: |rpc error: code = \w+ desc = ', "", said)
    reason = said.replace(image, "") if image else said
    advice, shared = _pull_advice(images.parse(image).registry, reason)
    invalid = status.waiting == "InvalidImageName"
    return PodProblem(
        Cause.IMAGE_PULL_FAILED,
        f"cannot pull image {image}",
        "Correct the image's name in Git." if invalid else advice,
        pod.created,
        0 if invalid else context.policy.grace,
        lambda: quoted(said),
        shared,
        invalid,
    )


def _pull_advice(registry: str, reason: str) -> tuple[str, str]:
    """Returns the advice, and what the finding shares with other tenants'."""
    outage = outages.classify(reason)
    if outage is Outage.REFUSED:
        return "Check the image's name and the pod's pull secret; the pull is retried.", ""
    if outage:
        advice = {
            Outage.DOWN: f"Check {registry}, and that the nodes can reach it",
            Outage.THROTTLED: f"Wait out the rate limit of {registry}, or pull with an account or from a mirror",
            Outage.UNTRUSTED: f"Renew the certificate of {registry}, or make the nodes trust it",
        }[outage]
        return f"{advice}; the pull is retried.", f"registry {registry}"
    if "no match for platform" in reason:
        return "Push that image for the node's architecture; the pull is retried.", ""
    if _NO_IMAGE.search(reason):
        return "Push that image, or correct its name in Git; the pull is retried.", ""
    if reason.startswith("Back-off") or reason in _PULLS:
        return "Kubernetes no longer says why. Check that the image exists, and that the nodes may pull it.", ""
    return f"{UNRECOGNISED} The pull is retried.", ""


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


def _not_started(context: RuleContext, pod: Pod, status: ContainerStatus, said: str) -> PodProblem:
    return _config(context, pod, said) or PodProblem(
        Cause.CONTAINER_CANNOT_START,
        f"cannot start container {status.name}",
        "Correct the container's command, mounts or security context in Git.",
        pod.created,
        context.policy.grace,
        lambda: quoted(said),
    )


def _config(context: RuleContext, pod: Pod, said: str) -> PodProblem | None:
    if not (match := _ABSENT.search(said)):
        return None
    if match[2]:
        thing = f"{'Secret' if match[1].lower() == 'secret' else 'ConfigMap'} {match[2]}"
    else:
        thing = f"key {match[3]} in {match[4]} {match[5]}"
    advice = f"Create it in namespace {pod.namespace}; the pod then starts by itself."
    return PodProblem(
        Cause.CONFIG_MISSING,
        f"needs {thing}, which does not exist",
        advice,
        pod.created,
        context.policy.grace,
        lambda: quoted(said),
    )


def _sandbox(context: RuleContext, pod: Pod) -> PodProblem | None:
    """Mount and network faults show in events alone; the pod says only ContainerCreating."""
    grace = context.policy.grace
    if mounts := [event.message for event in _events(context, pod, *_MOUNTS)]:
        missing = (problem for said in mounts if (problem := _config(context, pod, said)))
        return next(missing, None) or PodProblem(
            Cause.VOLUME_UNAVAILABLE,
            "has a pod that cannot mount a volume",
            "Check the volume and its storage driver; the mount is retried.",
            pod.created,
            grace,
            lambda: quoted(*mounts[:3]),
        )
    if failures := _events(context, pod, "FailedCreatePodSandBox", "NetworkNotReady"):
        return PodProblem(
            Cause.CONTAINER_CANNOT_START,
            "has a pod that its node cannot set up",
            f"Check the runtime and network plugin of node {pod.node}.",
            pod.created,
            grace,
            lambda: quoted(failures[0].message),
        )
    return None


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
        probes = [e.message for e in _events(context, pod, "Unhealthy") if not e.message.startswith("Readiness")]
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
        events = _events(context, pod, "Unhealthy")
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

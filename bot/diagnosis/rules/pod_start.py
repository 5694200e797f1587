"""What keeps a pod's containers from starting at all. Hooks and workloads share these rules."""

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
from bot.model.evidence import Event
from bot.model.workloads import ContainerStatus, Pod

_PULLS = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "RegistryUnavailable")
_NOT_STARTED = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError", "PostStartHookError")
NEVER_RAN = ("StartError", "ContainerCannotRun")
_MOUNTS = ("FailedMount", "FailedAttachVolume", "FailedMapVolume")
_ABSENT = re.compile(
    r'(secret|configmap)s? "([^"]{1,253})" not found|key (\S{1,253}) in (Secret|ConfigMap) (\S+)', re.I
)
_NO_IMAGE = re.compile(r"not found|manifest unknown|name unknown|does not exist|not present|\b404\b", re.I)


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


def pod_warnings(context: RuleContext, pod: Pod, *reasons: str) -> list[Event]:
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
        said = next((e.message for e in pod_warnings(context, pod, "Failed") if image in e.message), said)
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
    if mounts := [event.message for event in pod_warnings(context, pod, *_MOUNTS)]:
        missing = (problem for said in mounts if (problem := _config(context, pod, said)))
        return next(missing, None) or PodProblem(
            Cause.VOLUME_UNAVAILABLE,
            "has a pod that cannot mount a volume",
            "Check the volume and its storage driver; the mount is retried.",
            pod.created,
            grace,
            lambda: quoted(*mounts[:3]),
        )
    if failures := pod_warnings(context, pod, "FailedCreatePodSandBox", "NetworkNotReady"):
        return PodProblem(
            Cause.CONTAINER_CANNOT_START,
            "has a pod that its node cannot set up",
            f"Check the runtime and network plugin of node {pod.node}.",
            pod.created,
            grace,
            lambda: quoted(failures[0].message),
        )
    return None

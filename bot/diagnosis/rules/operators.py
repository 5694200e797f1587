"""Findings about custom resources whose operator has not done what their spec wants. Argo CD often cannot tell."""

import re
from typing import NamedTuple

from bot.diagnosis.context import RuleContext
from bot.diagnosis.evidence import quoted
from bot.diagnosis.findings import Result, finding, listed
from bot.diagnosis.kubernetes import flagger, images, knative
from bot.diagnosis.kubernetes.owners import KNATIVE
from bot.diagnosis.kubernetes.serving import WorkloadPods
from bot.diagnosis.rules import analysis
from bot.diagnosis.rules.object_evidence import describe_command
from bot.model.base import Condition, Kind, active, condition
from bot.model.causes import Cause
from bot.model.objects import ApiObject
from bot.model.report import Severity

_FAILED = re.compile(r"fail|error|degraded", re.IGNORECASE)
_VERSION = re.compile(r"v?[0-9]+\.[0-9]+")


class CustomResource(NamedTuple):
    """One of an app's custom resources, or one below it, with the workloads that it owns."""

    object: ApiObject
    workloads: list[WorkloadPods]
    changed: float | None  # when the app's last sync may have changed it

    @property
    def lag(self) -> str:
        """What shows that its operator has not acted on its spec; empty if nothing does."""
        generation, observed = self.object.generation, self.object.observed_generation
        if observed is not None and observed < generation:
            return f"it is at generation {generation}, and its operator has observed only {observed}"
        running = _images(self.workloads)
        # An operator may start the new version beside the old one, and switch its Service only later.
        exposed = _images([live for live in self.workloads if live.exposed and not live.part_of])
        for wanted in images.named_by(self.object):
            alike = _of_repository(exposed, wanted) or _of_repository(running, wanted)
            if alike and all(images.differ(image, wanted) for image in alike):
                return f"it wants {wanted}, and its operator still runs {listed(alike)}"
        version = images.version_named_by(self.object)
        if observed is None and running and _VERSION.match(version) and not self.pods_replaced:
            tags = [images.parse(image).tag for image in running]
            if all(tags) and not any(version.removeprefix("v") in tag for tag in tags):
                return f"it wants version {version}, and its operator still runs {listed(running)}"
        return ""

    @property
    def pods_replaced(self) -> bool:
        return any((pod.created or 0) >= (self.changed or 0) for live in self.workloads for pod in live.pods)

    @property
    def complaint(self) -> Condition | None:
        """Its operator's statement that the pods, however healthy, are not yet what the spec wants."""
        fields, conditions = self.object.fields, self.object.conditions
        if not self.workloads or self.switched_off or self.object.ref.group == flagger.GROUP:
            return None
        ready = condition(conditions, "Ready")
        if found := active(conditions, "Stalled", "Failed") or (ready if ready and ready.status != "True" else None):
            return found
        phase = fields.get("status.phase") or fields.get("status.state", "")
        return Condition("Phase", phase, message=fields.get("status.message", "")) if _FAILED.match(phase) else None

    @property
    def refused(self) -> bool:
        """Whether its operator has seen this spec, and says why it does not run it."""
        return self.complaint is not None and self.object.observed_generation == self.object.generation

    @property
    def switched_off(self) -> bool:
        fields = self.object.fields
        return fields.get("spec.replicas") == "0" or fields.get("spec.suspend") == "true"


def _images(workloads: list[WorkloadPods]) -> list[str]:
    return sorted({image for live in workloads for image in images.references(live.workload.template)})


def _of_repository(candidates: list[str], image: str) -> list[str]:
    return [one for one in candidates if images.repository(one) == images.repository(image)]


def examine(context: RuleContext, resource: CustomResource, *, argocd_healthy: bool) -> Result:
    """Where Argo CD itself calls the app unhealthy, the general rule for resources quotes their conditions."""
    ref = resource.object.ref
    if resource.lag and not resource.refused and (resource.workloads or argocd_healthy):
        return _lagging(context, resource)
    if (ref.group, ref.kind) == (flagger.GROUP, "Canary"):
        return _canary(context, resource)
    if resource.complaint:
        return _not_ready(context, resource, resource.complaint) if argocd_healthy else None
    if (ref.group, ref.kind) == (KNATIVE, "Service"):
        return _pinned(context, resource)
    return _half_done(context, resource)


def _half_done(context: RuleContext, resource: CustomResource) -> Result:
    """Where an operator replaces the pods itself, no controller of Kubernetes will finish the rollout."""
    ref = resource.object.ref
    for live in resource.workloads:
        old = [pod.name for pod in live.serving if not pod.updated]
        by_operator = live.workload.kind is Kind.POD or live.workload.strategy == "OnDelete"
        if old and by_operator and context.overdue():
            return finding(
                Cause.OPERATOR_LAGS,
                ref.title,
                f"The operator of {ref.title} has stopped replacing its pods, and these are still old: {listed(old)}.",
                f"Check that the operator for {ref.group} runs, and read its log.",
                since=context.last_progress,
                shared=f"the operator for {ref.group}",
            )
    return None


def _lagging(context: RuleContext, resource: CustomResource) -> Result:
    ref = resource.object.ref
    since = context.first_seen(f"lags {ref.title}@{resource.object.generation}", resource.changed)
    paused = "true" in (resource.object.fields.get("spec.paused"), resource.object.fields.get("spec.suspend"))
    return context.wait(since, context.stall_after) or finding(
        Cause.OPERATOR_LAGS,
        ref.title,
        f"The operator of {ref.title} has not acted on its spec: {resource.lag}. Argo CD does not check that.",
        "Its spec pauses it, so change that in Git."
        if paused
        else f"Check that the operator for {ref.group} runs, and read its log. Another sync does not help.",
        severity=Severity.HELD if paused else Severity.FAULT if resource.workloads else Severity.NOTICE,
        since=since,
        shared=f"the operator for {ref.group}",
    )


def _not_ready(context: RuleContext, resource: CustomResource, said: Condition) -> Result:
    ref = resource.object.ref
    since = context.first_seen(f"unready {ref.title}", said.changed)
    return context.wait(since, context.stall_after) or finding(
        Cause.RESOURCE_UNHEALTHY,
        ref.title,
        f"{ref.title} says that it is not ready, although Argo CD calls the app Healthy.",
        "Its operator knows why. Look at it",
        command=describe_command(context, resource.object.ref),
        evidence=quoted(f"{said.type}={said.status} {said.reason}".rstrip(), said.message),
        since=since,
    )


def _canary(context: RuleContext, resource: CustomResource) -> Result:
    canary, title = resource.object, resource.object.ref.title
    if not any(live.outdated for live in resource.workloads):
        return None
    phase, last = canary.fields.get("status.phase", ""), condition(canary.conditions, "Promoted") or Condition()
    # After a fix is synced, the phase stays Failed until Flagger next looks.
    is_new = (last.changed or 0) >= (resource.changed or 0)
    if phase == "Failed" and (is_new or context.has_lasted(resource.changed, context.stall_after)):
        return finding(
            Cause.CANARY_FAILED,
            title,
            f"Flagger rolled back {title}, because its analysis failed. The primary still serves the old version.",
            "Another sync does not start it again, so push a fix. Its events name the check that failed",
            command=describe_command(context, canary.ref),
            evidence=quoted(
                last.message, *(e.message for e in context.warnings(canary.namespace, "Canary", canary.name))
            ),
            since=last.changed,
            definite=True,
        )
    if phase in ("Waiting", "WaitingPromotion") or canary.fields.get("spec.suspend") == "true":
        why = "waits for a webhook's approval" if phase.startswith("Waiting") else "is suspended"
        return finding(
            Cause.ROLLOUT_PAUSED,
            title,
            f"Flagger's {title} {why}.",
            "Let it go on when it should. See what it waits for",
            command=describe_command(context, canary.ref),
            severity=Severity.HELD,
            evidence=quoted(last.message),
            since=last.changed,
        )
    step = " ".join(canary.fields.get(f"status.{name}", "") for name in ("phase", "canaryWeight", "iterations"))
    since = context.first_seen(f"canary {title} {step}", max(last.changed or 0, resource.changed or 0) or None)
    what = f"has stayed in phase {phase}" if last.status == "Unknown" else "has not begun to roll out the change"
    interval = analysis.seconds(canary.fields.get("spec.analysis.interval", ""))
    return context.wait(since, interval + context.stall_after) or finding(
        Cause.OPERATOR_LAGS,
        title,
        f"Flagger's {title} {what}. The primary still serves the old version.",
        "Check that Flagger runs, and read the Canary's events",
        command=describe_command(context, canary.ref),
        evidence=quoted(last.message),
        since=since,
        shared="Flagger",
    )


def _pinned(context: RuleContext, resource: CustomResource) -> Result:
    service = resource.object
    latest = service.fields.get("status.latestCreatedRevisionName")
    older = {name: percent for name, percent in knative.traffic(service).items() if percent and name != latest}
    if not older or latest != service.fields.get("status.latestReadyRevisionName"):
        return None
    return finding(
        Cause.TRAFFIC_PINNED,
        service.ref.title,
        f"Knative's {service.ref.title} sends {sum(older.values())}% of its traffic to {listed(sorted(older))}, "
        f"and not to its latest Revision {latest}.",
        "When the latest Revision should serve, change spec.traffic in Git.",
        severity=Severity.HELD,
        since=context.first_seen(f"pinned {service.name}", resource.changed),
    )

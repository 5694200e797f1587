"""Says what is wrong with one resource. A few of Kubernetes' own kinds have a rule, and one serves all others."""

from collections.abc import Callable

from msgspec.structs import replace

from bot.diagnosis.argocd.awaited import Candidate
from bot.diagnosis.context import RuleContext
from bot.diagnosis.evidence import quoted
from bot.diagnosis.findings import finding, next_step
from bot.diagnosis.kubernetes import object_status
from bot.diagnosis.kubernetes.object_status import Readiness
from bot.diagnosis.rules import jobs, object_evidence, owned_pods
from bot.model.argocd import App
from bot.model.base import ObjectRef
from bot.model.causes import Cause
from bot.model.objects import ApiObject
from bot.model.report import Finding, Severity

_WORDING = {
    Readiness.FAILED: ("reports a failure", "Clear what it reports; its controller then goes on."),
    Readiness.NOT_READY: ("is not ready", "Clear what it waits for, or read the log of its controller."),
    Readiness.UNOBSERVED: ("has a change that its controller has not seen", "Check that its controller runs."),
}


def examine(context: RuleContext, app: App, candidate: Candidate, obj: ApiObject | None) -> Finding | None:
    """Returns a finding only if the resource, or what it runs, shows a problem. `obj` is None if it cannot be read."""
    ref = candidate.ref
    rule = _RULES.get((ref.group, ref.kind), _any_kind)
    found = rule(context, app, candidate, obj)
    return found and replace(found, cause=cause_of(app, ref), object=ref.title, definite=False)


def cause_of(app: App, ref: ObjectRef) -> Cause:
    """The cause does not depend on what could be read, so it stays the same while a fetch is under way."""
    other = Cause.RESOURCE_UNHEALTHY if app.health == "Degraded" else Cause.RESOURCE_NOT_READY
    return _CAUSES.get((ref.group, ref.kind), other)


def has_rule(ref: ObjectRef) -> bool:
    return (ref.group, ref.kind) in _RULES


def _problem(context: RuleContext, ref: ObjectRef, obj: ApiObject | None, what: str, advice: str) -> Finding:
    evidence = quoted(*object_evidence.lines(context, ref, obj))
    return finding(Cause.RESOURCE_NOT_READY, ref.title, f"{ref.title} {what}.", advice, evidence=evidence)


def _any_kind(context: RuleContext, app: App, candidate: Candidate, obj: ApiObject | None) -> Finding | None:
    ref, status = candidate.ref, object_status.read(obj) if obj else None
    if status and status.readiness is Readiness.READY:
        return None
    own = _problem(context, ref, obj, *_WORDING[status.readiness]) if status and status.shows_problem else None
    job = owned_pods.newest_job(context, ref, obj.uid if obj else "")
    if job is None or job.severity is not Severity.FAULT:
        return own
    if own is None:
        return job
    # An operator says only that it waits, while the Job that it started says why.
    excerpt = quoted(own.headline, job.excerpt).excerpt
    return replace(job, summary=f"{own.summary} {job.summary}", excerpt=excerpt)


def _ingress(context: RuleContext, app: App, candidate: Candidate, obj: ApiObject | None) -> Finding | None:
    if obj is None or obj.items("status.loadBalancer.ingress"):
        return None
    if class_name := obj.fields.get("spec.ingressClassName"):
        advice = f"Check that an ingress controller serves class {class_name} and publishes its address."
    else:
        advice = "It has no ingressClassName. Set one, or check the ingress controller that should serve it."
    return _problem(context, candidate.ref, obj, "has no address, and Argo CD waits until it has one", advice)


def _service(context: RuleContext, app: App, candidate: Candidate, obj: ApiObject | None) -> Finding | None:
    ref = candidate.ref
    service = context.world.objects(context.cluster, ref.namespace).services.get(ref.name)
    if service is None or not service.awaits_address:
        return None
    advice = "Check the controller that provides load balancers in this cluster, and its quota or address pool."
    return _problem(context, ref, None, "is of type LoadBalancer and has no address", advice)


def _claim(context: RuleContext, app: App, candidate: Candidate, obj: ApiObject | None) -> Finding | None:
    ref, phase = candidate.ref, obj.fields.get("status.phase", "Pending") if obj else ""
    if obj is None or phase == "Bound":
        return None
    if phase == "Lost":
        return _problem(context, ref, obj, "has lost its volume", "Restore the PersistentVolume that it was bound to.")
    storage_class = obj.fields.get("spec.storageClassName")
    which = (
        f"storage class {storage_class} and its provisioner" if storage_class else "that a default storage class exists"
    )
    what, advice = "is not bound to a volume", f"Check {which}."
    if not any(ref.name in pod.claims for pod in context.world.objects(context.cluster, ref.namespace).pods.values()):
        what += ", and no pod uses it"
        advice += " A class with WaitForFirstConsumer binds a claim only once a pod uses it."
    return _problem(context, ref, obj, what, advice)


def _autoscaler(context: RuleContext, app: App, candidate: Candidate, obj: ApiObject | None) -> Finding | None:
    if obj and not obj.conditions:
        return _problem(context, candidate.ref, obj, "has no status", "Check that kube-controller-manager runs.")
    # An autoscaler lacks metrics for a while after every rollout, and that makes an app Degraded, never Progressing.
    if obj is None or not (candidate.named or app.health == "Degraded"):
        return None
    failing = [c for c in obj.conditions if c.status == "False" and c.reason.startswith(("Failed", "Invalid"))]
    if not failing:
        return None
    target = f"{obj.fields.get('spec.scaleTargetRef.kind')}/{obj.fields.get('spec.scaleTargetRef.name')}"
    if failing[0].type == "AbleToScale":
        what, advice = f"cannot scale {target}", "Correct its scaleTargetRef in Git."
    elif "missing request" in failing[0].message:
        what, advice = f"cannot measure {target}", "Give every container of its pods that resource request in Git."
    else:
        what, advice = f"gets no metrics for {target}", "Check the metrics server, or the adapter of that metric."
    return _problem(context, candidate.ref, obj, what, advice)


def _cron_job(context: RuleContext, app: App, candidate: Candidate, obj: ApiObject | None) -> Finding | None:
    """From 3.2, Argo CD calls a CronJob Degraded until a run succeeds. Before that, a failed run holds nothing."""
    if not (candidate.named or app.health == "Degraded"):
        return None
    ref, fields = candidate.ref, obj.fields if obj else {}
    runs = owned_pods.job_runs(context, ref, obj.uid if obj else "")
    last = next((run for run in runs if run.failure or run.succeeded), None)
    if last and last.failure:
        found = jobs.failed(context, last, "")
    elif runs and runs[0] is not last:
        return owned_pods.newest_job(context, ref) if candidate.named else None
    elif "" < fields.get("status.lastSuccessfulTime", "") < fields.get("status.lastScheduleTime", ""):
        found = _problem(context, ref, obj, "did not complete its last run, and no Job of that run is left", "")
    else:
        return None
    advice = "Argo CD calls it Degraded until a run succeeds. Clear the cause, then wait for the next run or start one"
    # Job names end up in a label, which holds 63 characters.
    name = f"{ref.name[:44]}-manual-{int(found.since or 0) % 100_000}"
    command = context.kubectl(ref.namespace, "create", "job", name, f"--from=cronjob/{ref.name}")
    return replace(found, next_step=next_step(advice, command), command=command)


def _experiment(context: RuleContext, app: App, candidate: Candidate, obj: ApiObject | None) -> Finding | None:
    found, _ = context.split(owned_pods.replica_problems(context, candidate.ref, Cause.EXPERIMENT_STUCK))
    return found[0] if found else _any_kind(context, app, candidate, obj)


_Rule = Callable[[RuleContext, App, Candidate, ApiObject | None], Finding | None]
_KINDS: tuple[tuple[str, str, _Rule, Cause], ...] = (
    ("networking.k8s.io", "Ingress", _ingress, Cause.ADDRESS_PENDING),
    ("", "Service", _service, Cause.ADDRESS_PENDING),
    ("", "PersistentVolumeClaim", _claim, Cause.VOLUME_UNAVAILABLE),
    ("autoscaling", "HorizontalPodAutoscaler", _autoscaler, Cause.AUTOSCALER_FAILING),
    ("batch", "CronJob", _cron_job, Cause.JOB_FAILED),
    ("argoproj.io", "Experiment", _experiment, Cause.EXPERIMENT_STUCK),
)
_RULES = {(group, kind): rule for group, kind, rule, _ in _KINDS}
_CAUSES = {(group, kind): cause for group, kind, _, cause in _KINDS}

"""Why the API server refused a resource, a hook or a pod, and what gets it accepted."""

import re
from typing import NamedTuple

from bot.diagnosis.argocd import operations
from bot.diagnosis.context import RuleContext
from bot.diagnosis.evidence import Evidence, quoted
from bot.diagnosis.findings import FIX, UNRECOGNISED, finding, listed
from bot.diagnosis.rules import app_errors, data_loss, outages
from bot.model.argocd import App, Operation, Task
from bot.model.base import Kind
from bot.model.causes import Cause
from bot.model.report import Finding

_POLICY = re.compile(r"""(?:admission webhook|ValidatingAdmissionPolicy) \\?["']([^"'\\]{1,253}).{0,300}? denied""")
_IMMUTABLE = re.compile(
    r"is immutable|may not change|cannot change roleRef|updates to .{1,300} are forbidden|"
    r"can ?not be less than (previous value|status\.capacity)|pod updates may not"
)
_FIELD = re.compile(r"is invalid: \[?([\w.\[\]-]{1,100}): ")
_TEMPORARY_FILE = re.compile(r'error when \w+ "/[^"]{1,200}": ')
_LONG_VALUE = 120
_DEFINITION_MISSING = re.compile(r"no matches for kind|could not find (the requested resource|\S+ for requested)")
_NAMESPACE_ENDS = re.compile(r"in namespace (\S{1,63}) because it is being terminated")
_MISTAKE = re.compile(r"is invalid|error validating|unknown field|cannot unmarshal|not declared in schema|BadRequest")


class _Refusal(NamedTuple):
    why: str  # follows a colon
    advice: str
    command: str = ""
    shared: str = ""  # set when the cause lies outside the change


def of_resources(context: RuleContext, app: App, operation: Operation) -> Finding | None:
    refused = [task for task in operations.tasks(app) if task.status == "SyncFailed" and not task.hook_type]
    if not refused:
        return None
    names = [task.ref.title for task in refused]
    return _of_tasks(context, app, refused, Cause.APPLY_FAILED, f"{listed(names)} could not be applied")


def of_hook(context: RuleContext, app: App, task: Task, title: str) -> Finding:
    return _of_tasks(context, app, [task], Cause.HOOK_NOT_CREATED, f"{title} was refused, so it never ran")


def of_pods(subject: str, title: str, said: str, since: float | None, cause: Cause | None = None) -> Finding:
    """Explains why a workload or a Job cannot create its pods."""
    refusal = _admission(said) or _Refusal("the API server refuses them", "Clear what the error names.")
    return finding(
        cause or (Cause.QUOTA_EXCEEDED if "quota" in refusal.why else Cause.PODS_REFUSED),
        subject,
        f"{title} cannot create its pods: {refusal.why}.",
        f"{refusal.advice} Kubernetes keeps trying to create them.",
        evidence=quoted(said),
        since=since,
        shared=refusal.shared,
    )


def _of_tasks(context: RuleContext, app: App, tasks: list[Task], cause: Cause, opening: str) -> Finding:
    since = app.operation.finished if app.operation else None
    explained = [(task, _explain(context, app, task)) for task in tasks[:10]]
    # A mistake in the change outlasts an outage, so it is the one to name.
    task, refusal = min(explained, key=lambda pair: (pair[1] is None, bool(pair[1] and pair[1].shared)))
    if refusal is None and (cluster := app_errors.of_cluster(app, task.message)):
        return cluster.finding(app, _shortened(task.message), since)
    refusal = refusal or _Refusal("", UNRECOGNISED)
    which = f" (first {task.ref.title})" if refusal.why and len(tasks) > 1 and not refusal.shared else ""
    return finding(
        cause,
        task.ref.title,
        f"{opening}{which}{refusal.why and ': '}{refusal.why}.",
        refusal.advice,
        command=refusal.command,
        evidence=_evidence([task, *tasks]),
        since=since,
        definite=not refusal.shared,
        shared=refusal.shared,
    )


def _explain(context: RuleContext, app: App, task: Task) -> _Refusal | None:
    said = _shortened(task.message)
    # An operator's webhook guards its immutable fields, and no exception can be had from it.
    if not _IMMUTABLE.search(said) and (admission := _admission(said)):
        return admission
    if task.hook_type and "is being deleted" in said:
        advice = "See which finalizer holds it"
        return _Refusal(
            "that of an earlier sync is still being deleted", advice, _kubectl(context, app, task, "describe")
        )
    if task.hook_type and (_IMMUTABLE.search(said) or "already exists" in said):
        why = f"an earlier sync left its {task.kind} behind, which cannot be changed"
        if lost := data_loss.at_stake(task.ref):
            return _Refusal(why, f"Undo any change to it, or give it a new name. Deleting it can destroy {lost}.")
        advice = f"Add BeforeHookCreation to the hook's delete policy. For now, delete the old {task.kind}"
        return _Refusal(why, advice, _kubectl(context, app, task, "delete"))
    if _IMMUTABLE.search(said):
        return _immutable(context, app, task, said)
    if "pvc can be resized" in said:
        advice = "Undo that change, or set allowVolumeExpansion on its storage class if the driver supports it."
        return _Refusal("its storage class does not let it grow", advice)
    if re.search(r"Apply failed with \d+ conflict", said):
        return _Refusal(
            "another manager owns a field that it sets", "Take that field out of Git, or stop that manager."
        )
    if "not permitted in project" in said:
        return _Refusal(
            f"project {app.project} does not permit it", "Allow it in the AppProject, or take it out of Git."
        )
    if "metadata.annotations: Too long" in said:
        why = "its annotations are too long, and client-side apply copies the whole manifest into one"
        return _Refusal(why, "Give it the sync option ServerSideApply=true in Git, or make it smaller.")
    if match := _NAMESPACE_ENDS.search(said):
        advice = (
            "Its deletion cannot be undone: the namespace has to go, and then be created again. "
            "See which finalizer or resource holds it"
        )
        command = context.kubectl("", "describe", "namespace", match[1])
        return _Refusal(f"namespace {match[1]} is being deleted", advice, command, shared=f"namespace {match[1]}")
    if _DEFINITION_MISSING.search(said):
        return _Refusal("the cluster does not know its kind", "Install the CRD first, or correct the apiVersion.")
    if match := re.search(r'namespaces? "([^"]{1,63})" not found', said):
        return _Refusal(
            f"namespace {match[1]} does not exist", "Create it, or set the sync option CreateNamespace=true."
        )
    return _Refusal("", FIX) if _MISTAKE.search(said) else None


def _admission(said: str) -> _Refusal | None:
    if down := outages.webhook_down(said):
        webhook, advice = down
        return _Refusal(f"{webhook} cannot be called", advice, shared=webhook)
    if re.search(r"request did not complete within (the )?(requested|allowed|allotted)", said):
        advice = "Check the cluster's admission webhooks, since a slow one is the usual cause, and then its API server."
        return _Refusal("the API server ran out of time", advice, shared="the API server's timeouts")
    if match := _POLICY.search(said):
        return _Refusal(f"policy {match[1]} denies it", "Meet that policy in Git, or ask its owner for an exception.")
    if re.search(r"(exceeded|failed|insufficient) quota|status unknown for quota", said):
        return _Refusal("the namespace's quota does not allow it", "Raise the quota, or change what is requested.")
    return None


def _immutable(context: RuleContext, app: App, task: Task, said: str) -> _Refusal:
    field = _FIELD.search(said)
    what = field[1] if field and field[1] != "spec" else "a field of its spec"
    why, delete = f"{what} cannot be changed", _kubectl(context, app, task, "delete")
    if task.kind in (Kind.JOB, Kind.POD):
        advice = "Make it a hook, or give it the sync options Force=true,Replace=true. For now, if it may run again, "
        job = context.owners(task.namespace or app.destination_namespace).objects.jobs.get(task.name)
        return _Refusal(
            why, advice + ("wait until it ends, and delete it" if job and job.active else "delete it"), delete
        )
    if task.kind == Kind.STATEFUL_SET:
        advice = "Undo that change, or delete the StatefulSet without its pods, so that the next sync creates it anew"
        return _Refusal(why, advice, _kubectl(context, app, task, "delete", "--cascade=orphan"))
    if task.kind in ("ConfigMap", "Secret"):
        return _Refusal(why, f"Give the {task.kind} a new name in Git, or delete it and sync.")
    # Deleting any other kind can cost data or traffic, so no command is offered.
    if task.kind.startswith("PersistentVolume"):
        return _Refusal(why, "Undo that change, or move to a new claim. Deleting this one can destroy its data.")
    if lost := data_loss.at_stake(task.ref):
        return _Refusal(why, f"Undo that change. Deleting the {task.kind} can destroy {lost}.")
    return _Refusal(
        why, f"Undo that change. Or delete the {task.kind} and sync, which interrupts whatever depends on it."
    )


def _kubectl(context: RuleContext, app: App, task: Task, verb: str, *flags: str) -> str:
    return context.kubectl(task.namespace or app.destination_namespace, verb, task.kind.lower(), task.name, *flags)


def _evidence(tasks: list[Task]) -> Evidence:
    return quoted(*list(dict.fromkeys(_shortened(task.message) for task in tasks[:4]))[:3])


def _shortened(said: str) -> str:
    """Drops kubectl's temporary file, and a rejected value that is a whole page of JSON or Go."""
    said = _TEMPORARY_FILE.sub("", said)
    before, label, rest = said.partition("Invalid value: ")
    end = rest.rfind("}: ") + 1
    if label and end > _LONG_VALUE:
        return f"{before}{label}…{rest[end:]}"
    return said

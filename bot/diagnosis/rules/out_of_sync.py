"""Why an app stays OutOfSync although no sync has failed."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from bot.diagnosis.argocd import awaited, operations
from bot.diagnosis.context import RuleContext
from bot.diagnosis.findings import finding, listed
from bot.diagnosis.rules import data_loss, empty_source
from bot.model.argocd import App, Entry, Operation, Resource
from bot.model.base import SYNC_OPTIONS, WORKLOAD_KINDS, Kind
from bot.model.causes import Cause
from bot.model.report import Finding, OtherApp, Severity
from bot.model.revisions import short_revisions

_SHARED = re.compile(r"(\w+/\S+) is part of applications \S+ and ([\w./-]*\w)")
_AUTOSCALERS = ("HorizontalPodAutoscaler", "ScaledObject", "HTTPScaledObject")


def after_good_sync(context: RuleContext, app: App, since: float | None, severity: Severity) -> Finding:
    if shared := in_two_apps(context, app, since, severity):
        return shared
    differing = differences(app)
    extra = [resource for resource in differing if resource.requires_pruning]
    names = [resource.ref.title for resource in extra or differing]
    operation = app.operation or Operation()
    if operation.dry_run or operation.partial:
        what = "was a dry run, which applied nothing" if operation.dry_run else "covered only some resources"
        summary = f"It is OutOfSync. Its last sync {what}, and hides how the sync before it ended."
        advice, command = "Run a full sync", operations.argocd(app, "sync")
    elif extra:
        why, advice, command = prune_advice(context, app, extra)
        summary = f"It stays OutOfSync after a good sync: {why}."
    elif scaled := autoscaler_advice(context, app):
        why, advice, command = scaled
        summary = f"It stays OutOfSync after a good sync: {why}."
    else:
        # Argo CD can take an earlier sync's results for its own, and report success with nothing applied.
        summary = (
            f"It stays OutOfSync after a good sync: {listed(names) or 'something'} "
            f"{'differ' if len(names) > 1 else 'differs'} from Git. Something changes it back, or the sync skipped it."
        )
        advice = "If another sync does not help, match Git to it or add ignoreDifferences. See what differs"
        command = operations.argocd(app, "diff")
    subject = names[0] if names else operations.title(app)
    return finding(Cause.STILL_OUT_OF_SYNC, subject, summary, advice, command=command, severity=severity, since=since)


def differences(app: App) -> list[Resource]:
    return [resource for resource in app.resources if resource.status == "OutOfSync" and not resource.hook]


def prune_advice(context: RuleContext, app: App, extra: Sequence[Resource]) -> tuple[str, str, str]:
    """Says why resources that left Git are still there, and returns that with the advice and its command."""
    kept = [resource for resource in extra[:10] if _never_pruned(context, app, resource)]
    names = [resource.ref.title for resource in kept or extra]
    gone = f"{listed(names)} {'are' if len(names) > 1 else 'is'} no longer in Git"
    if not kept and empty_source.would_be_emptied(app):
        why = f"{gone}, and its source renders no resources at all"
        return why, f"{empty_source.CHECK} Pruning would delete everything that the app runs.", ""
    if not kept:
        skipped = any(task.status == "PruneSkipped" for task in operations.tasks(app))
        why = f"{gone}, and {'pruning is off' if skipped else 'no sync has done the pruning'}"
        return why, _prune_step(app, extra), operations.argocd(app, "sync", "--prune")
    # Someone protected it on purpose, so the command to paste is the one that deletes nothing.
    ref, mark = kept[0].ref, "argocd.argoproj.io/compare-options=IgnoreExtraneous"
    kind = f"{ref.kind.lower()}.{ref.group}".rstrip(".")
    command = context.kubectl(ref.namespace or app.destination_namespace, "annotate", kind, ref.name, mark)
    advice = "If it may go, delete it by hand with kubectl. To keep it, tell Argo CD to ignore it"
    return f"{gone}, and Prune=false keeps Argo CD from pruning it", advice, command


def _prune_step(app: App, named: Sequence[Resource]) -> str:
    """The command prunes the whole app, which may be more than the finding is about."""
    pruned = [resource for resource in app.resources if resource.requires_pruning and not resource.hook]
    if risky := [resource.ref.title for resource in pruned if data_loss.at_stake(resource.ref)]:
        return f"Pruning can destroy data, since it deletes {listed(risky)}. If that may go, prune"
    if others := [resource.ref.title for resource in pruned if resource not in named]:
        return f"Pruning deletes {listed(others)} as well. If all of it may go, prune"
    return "If it may go, prune it"


def autoscaler_advice(context: RuleContext, app: App) -> tuple[str, str, str] | None:
    """Like `prune_advice`, where an autoscaler of the app scales every resource that differs from Git."""
    differing = differences(app)
    if not differing or any(resource.kind not in WORKLOAD_KINDS for resource in differing):
        return None
    scalers = {}
    for scaler in [resource for resource in app.resources if resource.kind in _AUTOSCALERS][:10]:
        found = context.lookup(awaited.ref_of(app, scaler), poll=False).object
        # Where the autoscaler cannot be read, its name has to do. Charts give it that of its workload.
        scalers[found.fields.get("spec.scaleTargetRef.name") if found else scaler.name] = scaler.ref.title
    if any(resource.name not in scalers for resource in differing):
        return None
    first = differing[0]
    why = f"{first.ref.title} differs from Git, probably in the replicas that {scalers[first.name]} sets"
    advice = "If so, remove replicas from its manifest, or add /spec/replicas to ignoreDifferences. See what differs"
    return why, advice, operations.argocd(app, "diff")


def in_two_apps(context: RuleContext, app: App, since: float | None, severity: Severity) -> Finding | None:
    """Reads Argo CD's warning, or the failure that FailOnSharedResource makes of it. Neither is quoted."""
    said = [condition.message for condition in app.conditions if condition.type == "SharedResourceWarning"]
    if app.operation and app.operation.phase != "Succeeded" and "Shared resource found" in app.operation.message:
        said.append(operations.message(app.operation))
    differing = {resource.ref.title for resource in differences(app)}
    shared = [match.groups() for message in said if (match := _SHARED.search(message)) and match[1] in differing]
    if not shared:
        return None
    other = shared[0][1]
    names = list(dict.fromkeys(title for title, owner in shared if owner == other))
    namespace, _, name = other.replace("_", "/").rpartition("/")
    key = f"{namespace or app.controller_namespace or app.namespace}/{name}"
    context.reads.add(key)
    known = context.world.apps.get(key)
    mention = OtherApp(f"Application {name}", name, known.rollout_key if known else "", "another Application")
    found = finding(
        Cause.RESOURCE_IN_TWO_APPS,
        names[0],
        f"{listed(names)} also {'belong' if len(names) > 1 else 'belongs'} to {mention.text}. "
        "A sync of either app puts the other out of sync.",
        "Give each app its own name or namespace for it, or keep it in one app only. Another sync does not help.",
        severity=severity,
        since=since,
    )
    return replace(found, other_apps=(mention,))


def synced_to_older(app: App, entry: Entry | None, severity: Severity) -> Finding | None:
    """A person's sync of another commit counts only if the wanted commit was there first."""
    operation = app.operation or Operation()
    by_hand = not operation.automated and operation.username not in ("", operations.SET_CONTROLLER)
    if not (by_hand and operation.phase == "Succeeded" and operations.superseded(app)) or operation.dry_run:
        return None
    set_had_it = (
        entry is not None
        and entry.revisions == app.revisions
        and (entry.status == "Progressing" or (entry.changed or float("inf")) < (operation.started or 0))
    )
    if not (set_had_it or app.revisions in app.past_revisions):
        return None
    old, new = short_revisions(operation.revisions), short_revisions(app.revisions)
    return finding(
        Cause.SYNCED_TO_OLDER_REVISION,
        operations.title(app),
        f"{operation.username} synced it by hand to {old}, an older revision than {new}, which Git wants.",
        f"If that was a rollback, revert {new} in Git too, or the next release brings it back. Otherwise sync it",
        command=operations.argocd(app, "sync"),
        severity=severity,
        since=operation.finished,
    )


def _never_pruned(context: RuleContext, app: App, resource: Resource) -> bool:
    """Argo CD says so only in a sync that prunes. After any other, the option has to be read from the object."""
    if any(task.ref == resource.ref and "(no prune)" in task.message for task in operations.tasks(app)):
        return True
    objects = context.owners(resource.namespace or app.destination_namespace).objects
    if resource.kind in WORKLOAD_KINDS or resource.kind == Kind.SERVICE:
        own = (
            objects.services.get(resource.name)
            if resource.kind == Kind.SERVICE
            else objects.workloads.get(resource.ref.title)
        )
        options = own.sync_options if own else ""
    else:
        found = context.lookup(resource.ref).object
        options = found.argocd_annotations.get(SYNC_OPTIONS, "") if found else ""
    return "Prune=false" in (options if "Prune=" in options else app.sync_options)

"""Findings about an app's place in the steps, and about why no sync brings it the change."""

import shlex
from collections.abc import Iterator

from bot.diagnosis.argocd import operations, steps, windows
from bot.diagnosis.argocd.steps import StepPosition, StepStatus
from bot.diagnosis.context import REFRESH, RuleContext
from bot.diagnosis.evidence import quoted
from bot.diagnosis.findings import finding, listed
from bot.diagnosis.rules import out_of_sync, syncs
from bot.model.argocd import App, AppSet, Operation
from bot.model.causes import Cause
from bot.model.report import Finding, Severity
from bot.model.revisions import short_revisions

_SKIP = "argocd.argoproj.io/skip-reconcile"


def waits(app: App, position: StepPosition) -> bool:
    return position.status in (StepStatus.LATER, StepStatus.SLOT) and steps.idle(app)


def misplaced(context: RuleContext, app: App, appset: AppSet | None, position: StepPosition) -> Iterator[Finding]:
    """The grace covers the moment between a change of the steps and that of the apps' labels."""
    if appset is None or not (position.status is StepStatus.NEVER or len(position.steps) > 1):
        return
    # A last step without expressions is the usual way to say "all the rest".
    named = [str(number) for number in position.steps if appset.steps[number - 1].expressions]
    since = context.first_seen("misplaced", app.created)
    if not context.has_lasted(since, context.policy.grace / 2):
        return
    if position.status is StepStatus.NEVER:
        yield finding(
            Cause.APP_IN_NO_STEP,
            operations.title(app),
            "It matches no step, so RollingSync never syncs it.",
            "Give it a label that a step matches, or add a step for it.",
            severity=Severity.NOTICE,
            since=since,
        )
    elif len(named) > 1:
        yield finding(
            Cause.APP_IN_TWO_STEPS,
            operations.title(app),
            f"It matches steps {listed(named)}, and holds up each of them.",
            "Change the steps or its labels, so that it matches one.",
            severity=Severity.NOTICE,
            since=since,
        )


def not_syncing(context: RuleContext, app: App, appset: AppSet | None, position: StepPosition) -> Finding | None:
    """Why an app that does not simply wait its turn is not getting anywhere with Argo CD."""
    subject, sync, grace = operations.title(app), operations.argocd(app, "sync"), context.policy.grace
    operation = app.operation or Operation()
    if position.status is StepStatus.LAGS:
        since = context.first_seen("lags", operation.finished)
        if not context.has_lasted(since, max(grace, context.stall_after / 2)):
            return None
        return finding(
            Cause.SET_STATUS_LAGS,
            subject,
            "It is Synced and Healthy, yet the set does not count it as done, and holds back the rest.",
            "The tenant is fine. Check that the ApplicationSet controller runs; another sync usually wakes it",
            command=sync,
            since=since,
            evidence=quoted(f"Its entry in the set's status: {position.entry}" if position.entry else ""),
        )
    if app.sync_status != "OutOfSync" or position.status is StepStatus.NEVER or waits(app, position):
        return None
    if special := _explained_difference(context, app, appset, position):
        return special
    if position.status is StepStatus.GATE:
        return finding(
            Cause.MANUAL_GATE,
            subject,
            f"Step {position.steps[0]} is a manual gate: its maxUpdate is 0.",
            "When it should go, sync it",
            command=sync,
            severity=Severity.HELD,
            since=context.first_seen("gate", context.last_progress),
        )
    if position.status is StepStatus.PASSED:
        return _left_behind(context, app, operation)
    if position.status is StepStatus.FREE and steps.idle(app) and (held := _unordered_hold(context, app)):
        return held
    if (began := _out_of_sync_since(context, app, appset)) is not None:
        return out_of_sync.after_good_sync(
            context, app, began, Severity.NOTICE if position.status is StepStatus.FREE else Severity.FAULT
        )
    if operations.running(app) or operations.failed_now(app):
        return None
    return _not_started(context, app, appset)


def skipped(context: RuleContext, app: App, position: StepPosition) -> Finding | None:
    """With skip-reconcile, the app's status stays as it last was, and a set passes it by if that was Synced."""
    if not app.skip_reconcile:
        return None
    since = context.first_seen("skipped", app.reconciled)
    in_the_way = position.status in (StepStatus.NOW, StepStatus.LAGS) or (
        position.status is StepStatus.FREE and app.sync_status == "OutOfSync"
    )
    holds = in_the_way and context.has_lasted(since, context.policy.grace)
    return finding(
        Cause.SYNC_NOT_STARTED if holds and not operations.running(app) else Cause.RECONCILE_SKIPPED,
        operations.title(app),
        "The annotation skip-reconcile makes Argo CD ignore it, so it gets no new commit, and its status is old.",
        "When it should go on, remove that annotation, from the set's template if it is there. On the app itself",
        command=shlex.join(
            ("kubectl", "annotate", "applications.argoproj.io", app.name, f"{_SKIP}-", "-n", app.namespace)
        ),
        severity=Severity.FAULT if holds else Severity.NOTICE,
        since=since,
    )


def _explained_difference(
    context: RuleContext, app: App, appset: AppSet | None, position: StepPosition
) -> Finding | None:
    """Finds a reason for being OutOfSync that a plain sync would not mend, or would undo against someone's will."""
    severity = Severity.FAULT if position.status is StepStatus.NOW else Severity.NOTICE
    # Two apps that fight sync without a pause, so the sync that began the fight dates it.
    fought = app.deployed_revisions == app.revisions
    found = out_of_sync.in_two_apps(context, app, app.first_deployed or app.deployed, severity) if fought else None
    if found is None and steps.idle(app):
        on_purpose = position.status in (StepStatus.FREE, StepStatus.GATE) and not app.auto_sync
        entry = appset.entries.get(app.name) if appset else None
        found = out_of_sync.synced_to_older(app, entry, Severity.HELD if on_purpose else severity)
    if found and context.has_lasted(context.first_seen(found.cause, found.since), context.policy.grace):
        return found
    return None


def _out_of_sync_since(context: RuleContext, app: App, appset: AppSet | None) -> float | None:
    """Since when a good sync has not made it Synced, once that has lasted."""
    operation, noticed, grace = app.operation or Operation(), context.memory.noticed, context.policy.grace
    finished = operation.finished or 0
    synced = operation.phase == "Succeeded" and not operations.superseded(app)
    # Some releases sync such an app in a loop, so the symptom lasts through the syncs in between.
    looping = operations.running(app) and app.deployed_revisions == app.revisions
    if (synced and context.observed - finished < grace) or ((synced or looping) and "unsynced" in noticed):
        since = context.first_seen("unsynced", finished)
    elif synced:
        # A change of values keeps the revision, so that sync may be yesterday's. The set's entry dates the change.
        entry = appset.entries.get(app.name) if appset else None
        queued = entry.changed if entry and entry.status in ("Waiting", "Pending") else None
        since = context.first_seen("differs", max(finished, queued or 0) or None)
    else:
        return None
    # A busy controller compares late, and until it has, OutOfSync is from before the sync.
    compared = app.reconciled is None or app.reconciled >= min(since, finished) or context.now > context.observed
    compared = compared or operation.dry_run  # A dry run changes nothing, so no comparison follows it.
    if not (context.has_lasted(since, grace) and compared and (synced or "told unsynced" in noticed)):
        return None
    context.first_seen("told unsynced")
    return since


def _left_behind(context: RuleContext, app: App, operation: Operation) -> Finding | None:
    if not steps.idle(app):
        return None
    since = context.first_seen("left behind")
    if not context.has_lasted(since, context.policy.grace):
        return None
    if shared := out_of_sync.in_two_apps(context, app, since, Severity.NOTICE):
        return shared
    differing = out_of_sync.differences(app)
    names = listed([resource.ref.title for resource in differing])
    summary = f"The set counts it as completed, yet it is OutOfSync{names and f' ({names})'}, and nothing will sync it."
    advice, command = "Push a new commit, or sync it", operations.argocd(app, "sync")
    if operations.superseded(app):
        summary += f" It never synced {short_revisions(app.revisions)}."
    if extra := [resource for resource in differing if resource.requires_pruning]:
        why, advice, command = out_of_sync.prune_advice(context, app, extra)
        summary += f" {why}."
    elif app.deployed_revisions == app.revisions and (scaled := out_of_sync.autoscaler_advice(context, app)):
        why, advice, command = scaled
        summary += f" {why}."
    return finding(
        Cause.LEFT_BEHIND,
        operations.title(app),
        summary,
        advice,
        command=command,
        severity=Severity.NOTICE,
        since=since,
    )


def _unordered_hold(context: RuleContext, app: App) -> Finding | None:
    if not app.auto_sync:
        return finding(
            Cause.MANUAL_SYNC,
            operations.title(app),
            "It is OutOfSync and waits for a manual sync.",
            "When it should go, sync it",
            command=operations.argocd(app, "sync"),
            severity=Severity.HELD,
            since=context.first_seen("manual"),
        )
    # Auto-sync starts no operation in a closed window, so only the project tells.
    if windows.closed_by(context.world, app, context.observed):
        context.recheck_at(context.now + REFRESH)
        return syncs.window_hold(context, app, context.first_seen("window"))
    return None


def _not_started(context: RuleContext, app: App, appset: AppSet | None) -> Finding | None:
    policy = appset.applications_sync if appset and appset.steps else ""
    patience, command = context.policy.grace, operations.argocd(app, "sync")
    if policy in ("create-only", "create-delete"):
        why = f"with applicationsSync {policy} the set may not update its apps"
        advice = "Change that policy, or sync it by hand"
    elif app.sync_requested:
        why = "one was requested, and the application controller has not taken it up"
        advice, command, patience = "Check that the application controller runs.", "", context.stall_after
    else:
        controller = "ApplicationSet" if appset and appset.steps else "application"
        why, patience = "it is OutOfSync and waits for no other tenant", context.stall_after
        advice = f"Check that the {controller} controller runs, or sync it by hand"
    since = context.first_seen("idle", context.last_progress)
    if not context.has_lasted(since, patience):
        return None
    return finding(
        Cause.SYNC_NOT_STARTED,
        operations.title(app),
        f"No sync has started: {why}.",
        advice,
        command=command,
        since=since,
    )

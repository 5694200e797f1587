"""Findings about an app's place in the steps, and about why no sync brings it the change."""

from collections.abc import Iterator

from bot.diagnosis import operations, steps, syncs, windows
from bot.diagnosis.case import REFRESH, Case
from bot.diagnosis.findings import finding, listed
from bot.diagnosis.quotes import quoted
from bot.diagnosis.steps import Seat, Turn
from bot.model.argocd import App, AppSet, Operation
from bot.model.causes import Cause
from bot.model.report import Finding, Severity
from bot.model.revisions import short_revisions


def waits(app: App, seat: Seat) -> bool:
    return seat.turn in (Turn.LATER, Turn.SLOT) and steps.idle(app)


def misplaced(case: Case, app: App, appset: AppSet | None, seat: Seat) -> Iterator[Finding]:
    """The grace covers the moment between a change of the steps and that of the apps' labels."""
    if appset is None or not (seat.turn is Turn.NEVER or len(seat.steps) > 1):
        return
    # A last step without expressions is the usual way to say "all the rest".
    named = [str(number) for number in seat.steps if appset.steps[number - 1].expressions]
    since = case.notice("misplaced", app.created)
    if not case.ripe(since, case.policy.grace / 2):
        return
    if seat.turn is Turn.NEVER:
        yield finding(
            Cause.APP_IN_NO_STEP,
            syncs.title(app),
            "It matches no step, so RollingSync never syncs it.",
            "Give it a label that a step matches, or add a step for it.",
            severity=Severity.NOTICE,
            since=since,
        )
    elif len(named) > 1:
        yield finding(
            Cause.APP_IN_TWO_STEPS,
            syncs.title(app),
            f"It matches steps {listed(named)}, and holds up each of them.",
            "Change the steps or its labels, so that it matches one.",
            severity=Severity.NOTICE,
            since=since,
        )


def not_syncing(case: Case, app: App, appset: AppSet | None, seat: Seat) -> Finding | None:
    """Why an app that does not simply wait its turn is not getting anywhere with Argo CD."""
    subject, sync, grace = syncs.title(app), operations.argocd(app, "sync"), case.policy.grace
    operation = app.operation or Operation()
    if seat.turn is Turn.LAGS:
        since = case.notice("lags", operation.finished)
        if not case.ripe(since, max(grace, case.stall_after / 2)):
            return None
        return finding(
            Cause.SET_STATUS_LAGS,
            subject,
            "It is Synced and Healthy, yet the set does not count it as done, and holds back the rest.",
            "The tenant is fine. Check that the ApplicationSet controller runs; another sync usually wakes it",
            command=sync,
            since=since,
            evidence=quoted(f"Its entry in the set's status: {seat.entry}" if seat.entry else ""),
        )
    if app.sync_status != "OutOfSync" or seat.turn is Turn.NEVER or waits(app, seat):
        return None
    if seat.turn is Turn.GATE:
        return finding(
            Cause.MANUAL_GATE,
            subject,
            f"Step {seat.steps[0]} is a manual gate: its maxUpdate is 0.",
            "When it should go, sync it",
            command=sync,
            severity=Severity.HELD,
            since=case.notice("gate", case.silent_since),
        )
    if seat.turn is Turn.PASSED:
        return _left_behind(case, app, operation)
    if seat.turn is Turn.FREE and steps.idle(app) and (held := _unordered_hold(case, app)):
        return held
    if (began := _out_of_sync_since(case, app, appset)) is not None:
        return syncs.still_out_of_sync(app, began, Severity.NOTICE if seat.turn is Turn.FREE else Severity.FAULT)
    if operations.running(app) or operations.failed_now(app):
        return None
    return _not_started(case, app, appset)


def _out_of_sync_since(case: Case, app: App, appset: AppSet | None) -> float | None:
    """Since when a good sync has not made it Synced, once that has lasted."""
    operation, noticed, grace = app.operation or Operation(), case.memory.noticed, case.policy.grace
    finished = operation.finished or 0
    synced = operation.phase == "Succeeded" and not operations.superseded(app)
    # Some releases sync such an app in a loop, so the symptom lasts through the syncs in between.
    looping = operations.running(app) and app.deployed_revisions == app.revisions
    if (synced and case.observed - finished < grace) or ((synced or looping) and "unsynced" in noticed):
        since = case.notice("unsynced", finished)
    elif synced:
        # A change of values keeps the revision, so that sync may be yesterday's. The entry dates the change.
        entry = appset.entries.get(app.name) if appset else None
        queued = entry.changed if entry and entry.status in ("Waiting", "Pending") else None
        since = case.notice("differs", max(finished, queued or 0) or None)
    else:
        return None
    # A busy controller compares late, and until it has, OutOfSync is from before the sync.
    compared = app.reconciled is None or app.reconciled >= min(since, finished) or case.now > case.observed
    if not (case.ripe(since, grace) and compared and (synced or "told unsynced" in noticed)):
        return None
    case.notice("told unsynced")
    return since


def _left_behind(case: Case, app: App, operation: Operation) -> Finding | None:
    if not steps.idle(app):
        return None
    since = case.notice("left behind")
    if not case.ripe(since, case.policy.grace):
        return None
    differing = listed([f"{r.kind}/{r.name}" for r in app.resources if r.status == "OutOfSync" and not r.hook])
    missed = f" It never synced {short_revisions(app.revisions)}." if operations.superseded(app) else ""
    prune = ("--prune",) if any(r.requires_pruning for r in app.resources) else ()
    return finding(
        Cause.LEFT_BEHIND,
        syncs.title(app),
        f"The set counts it as completed, yet it is OutOfSync{f' ({differing})' if differing else ''}, "
        f"and nothing will sync it.{missed}",
        "Push a new commit, or sync it",
        command=operations.argocd(app, "sync", *prune),
        severity=Severity.NOTICE,
        since=since,
    )


def _unordered_hold(case: Case, app: App) -> Finding | None:
    if not app.auto_sync:
        return finding(
            Cause.MANUAL_SYNC,
            syncs.title(app),
            "It is OutOfSync and waits for a manual sync.",
            "When it should go, sync it",
            command=operations.argocd(app, "sync"),
            severity=Severity.HELD,
            since=case.notice("manual"),
        )
    # Auto-sync starts no operation in a closed window, so only the project tells.
    if windows.closed_by(case.world, app, case.observed):
        case.judge_again(case.now + REFRESH)
        return syncs.window_hold(case, app, case.notice("window"))
    return None


def _not_started(case: Case, app: App, appset: AppSet | None) -> Finding | None:
    policy = appset.applications_sync if appset and appset.steps else ""
    patience, command = case.policy.grace, operations.argocd(app, "sync")
    if app.skip_reconcile:
        why, advice, command = "the annotation skip-reconcile makes Argo CD ignore it", "Remove that annotation.", ""
    elif policy in ("create-only", "create-delete"):
        why = f"with applicationsSync {policy} the set may not update its apps"
        advice = "Change that policy, or sync it by hand"
    elif app.sync_requested:
        why = "one was requested, and the application controller has not taken it up"
        advice, command, patience = "Check that the application controller runs.", "", case.stall_after
    else:
        controller = "ApplicationSet" if appset and appset.steps else "application"
        why, patience = "it is OutOfSync and waits for no other tenant", case.stall_after
        advice = f"Check that the {controller} controller runs, or sync it by hand"
    since = case.notice("idle", case.silent_since)
    if not case.ripe(since, patience):
        return None
    return finding(
        Cause.SYNC_NOT_STARTED,
        syncs.title(app),
        f"No sync has started: {why}.",
        advice,
        command=command,
        since=since,
    )

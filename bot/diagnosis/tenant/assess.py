"""Diagnoses one app: advances its stall clock, runs the rules in order, and decides its progress and verdict."""

from typing import NamedTuple

from msgspec.structs import replace

from bot.diagnosis import annotations
from bot.diagnosis.annotations import Overrides
from bot.diagnosis.argocd import operations, steps
from bot.diagnosis.argocd.steps import StepPosition, StepStatus
from bot.diagnosis.context import RuleContext
from bot.diagnosis.findings import Wait, rank
from bot.diagnosis.memory import NOTHING, AppState, StallClock
from bot.diagnosis.rules import (
    app_errors,
    deadlocks,
    deletion,
    hooks,
    no_progress,
    resources,
    retries,
    sync_order,
    syncs,
)
from bot.diagnosis.rules.hooks import Hook
from bot.diagnosis.tenant import inventory, stall_clock, workload_rules
from bot.diagnosis.tenant.inventory import Inventory
from bot.model.argocd import App, AppSet
from bot.model.base import NO_LABELS
from bot.model.causes import Cause, Trait
from bot.model.report import Finding, HookView, Progress, Severity, Verdict, Visibility


class Assessment(NamedTuple):
    progress: Progress
    verdict: Verdict
    visibility: Visibility
    findings: list[Finding]
    inventory: Inventory
    hooks: list[Hook]
    overrides: Overrides
    memory: AppState
    nested_hooks: tuple[HookView, ...] = ()  # those of the nested app that has the main workload


def assess(
    context: RuleContext,
    app: App,
    appset: AppSet | None,
    position: StepPosition,
    step_began: float | None,
    known: tuple[Finding, ...],
) -> Assessment:
    """`known` are the app's previous findings, which are kept while its cluster cannot be seen."""
    overrides = annotations.read(app.annotations, appset.annotations if appset else NO_LABELS)
    context.stall_after = overrides.stall_after or context.policy.stall_after
    visibility = inventory.visibility(context.world, app)
    sees = visibility is Visibility.FULL
    owned = inventory.gather(context, app, overrides) if sees else Inventory([], [])
    app_hooks = hooks.gather(context, app, sees=sees)
    if visibility is Visibility.STALE:
        return _assess_stale(context, app, position, app_hooks, overrides, known)
    if app.deleted is not None:
        found = deletion.deleted_app(context, app, sees=sees)
        progress = Progress.STUCK if found else Progress.MOVING
        return Assessment(progress, Verdict.UNKNOWN, visibility, found, owned, app_hooks, overrides, NOTHING)
    settled = steps.argocd_done(app) and owned.rolled_out
    settled = settled and not app_errors.is_hydrating(app)
    waits = sync_order.waits(app, position)

    clock = context.memory.clock
    if not settled and not waits:
        aside = position.status in (StepStatus.PASSED, StepStatus.NEVER)
        clock = stall_clock.advance(context, app, owned.workloads, app_hooks, step_began, aside=aside)
        context.last_progress = clock.counted_from
    found, pending, memory = _run_rules(context, app, appset, position, owned, app_hooks, overrides, sees)
    if pending and not _has_deadline(pending) and context.overdue():
        # Pods that keep being replaced never use up their own grace.
        context.stalled = True
        found, pending, memory = _run_rules(context, app, appset, position, owned, app_hooks, overrides, sees)
    should_move = not (settled or waits or _has_deadline(pending) or position.status is StepStatus.NEVER)
    if should_move:
        found += _for_position(position, _other_resources(context, app, owned, found, sees))
    faulted = any(f.severity is Severity.FAULT and Trait.TIME_ONLY not in f.cause.traits for f in found)
    if clock and context.memory.faulted and not faulted:
        # The fault has cleared, so what follows gets the whole stall time.
        clock = StallClock(context.now, aside=clock.aside)
        context.last_progress = context.now
    if should_move and not _explained(app, found):
        last_resort = _for_position(position, no_progress.findings(context, app, owned.workloads, sees=sees))
        # A notice that a workload's pods show no fault would contradict the notice that names their fault.
        named = {f.object for f in found if Trait.REVERTIBLE in f.cause.traits}
        found += [f for f in last_resort if f.severity is not Severity.NOTICE or f.object not in named]
    at_work = hooks.at_work(app_hooks) if found else ()
    found = [syncs.with_terminate_warning(app, deadlocks.explain(context, app, f), at_work) for f in found]
    settled = settled and not any(wait.pod_failing for wait in pending)
    progress = _progress(found, settled=settled, waits=waits, syncing=operations.running(app))
    if progress is Progress.DONE:
        clock = None
    elif clock and (waits or progress is Progress.HELD):
        clock = clock.pause(context.now)
    if (owned.unseen or owned.doubt) and progress is Progress.DONE:
        progress = Progress.UNKNOWN

    verdict = owned.verdict(app) if sees else Verdict.UNKNOWN
    if verdict is Verdict.CURRENT and app_errors.hides_changes(context, app):
        verdict = Verdict.UNKNOWN
    if clock or context.noticed or faulted:
        memory = replace(memory, clock=clock, noticed=context.noticed, faulted=faulted)
    found.sort(key=rank)
    return Assessment(progress, verdict, visibility, found, owned, app_hooks, overrides, memory)


def _assess_stale(
    context: RuleContext,
    app: App,
    position: StepPosition,
    app_hooks: list[Hook],
    overrides: Overrides,
    known: tuple[Finding, ...],
) -> Assessment:
    """The Application may still show a failed sync. A lack of progress proves nothing while pods cannot be seen."""
    memory, found = context.memory, list(known)
    if not inventory.hub_is_stale(context.world, app):
        tried = retries.examine(context, app, position, app_hooks, explained=False)
        if tried.findings:
            memory, found = (
                replace(tried.memory, clock=memory.clock, noticed=memory.noticed, faulted=True),
                tried.findings,
            )
    if memory.clock:
        memory = replace(memory, clock=memory.clock.pause(context.now))
    stuck = any(f.severity is Severity.FAULT for f in found)
    progress = Progress.STUCK if stuck else Progress.WAITING if sync_order.waits(app, position) else Progress.UNKNOWN
    return Assessment(
        progress, Verdict.UNKNOWN, Visibility.STALE, found, Inventory([], []), app_hooks, overrides, memory
    )


def _run_rules(
    context: RuleContext,
    app: App,
    appset: AppSet | None,
    position: StepPosition,
    owned: Inventory,
    app_hooks: list[Hook],
    overrides: Overrides,
    sees: bool,
) -> tuple[list[Finding], list[Wait], AppState]:
    errors, pending = context.split([sync_order.skipped(context, app, position) or app_errors.examine(context, app)])
    running, workload_waits = context.split(workload_rules.faults(context, app, position, owned))
    pending += workload_waits
    syncing: list[Finding] = []
    memory = NOTHING
    if app.operation and (app.operation.phase != "Succeeded" or app.sync_requested or operations.hides_result(app)):
        explained = bool(errors) or _has_deadline(pending) or any(f.severity is Severity.FAULT for f in running)
        syncing, memory = retries.examine(context, app, position, app_hooks, explained=explained)
        if operations.running(app) and (hold := syncs.on_hold(context, app, app.operation)):
            syncing, memory = [hold], NOTHING
        elif operations.running(app) and not operations.between_attempts(app.operation):
            covered = {operations.stem(f.object) for f in syncing}
            claim = deadlocks.unused_claim(context, app)
            unfinished, hook_waits = context.split([claim] if claim else hooks.unfinished(context, app, app_hooks))
            pending += hook_waits
            syncing += [
                syncs.with_terminate_advice(app, f) for f in unfinished if operations.stem(f.object) not in covered
            ]
            if app.operation.message.startswith("waiting for healthy state"):
                running = [syncs.with_terminate_advice(app, found) for found in running]
    found = [resources.with_details(context, app, f) if sees else f for f in (*errors, *syncing, *running)]
    pruned, prune_waits = context.split(deletion.pruned(context, app, sees=sees))
    found += _for_position(position, pruned)
    pending += prune_waits
    if not (_explained(app, found) or prune_waits) and (idle := sync_order.not_syncing(context, app, appset, position)):
        found.append(idle)
    found += sync_order.misplaced(context, app, appset, position)
    found += workload_rules.notices(context, app, owned, overrides)
    return found, pending, memory


def _other_resources(
    context: RuleContext, app: App, owned: Inventory, known: list[Finding], sees: bool
) -> list[Finding]:
    if _explained(app, known):
        return resources.dependencies(context, app, known) if sees else []
    workloads_done = sees and all(live.view.rolled_out for live in owned.workloads)
    found = resources.blocking(context, app, sees=sees, workloads_done=workloads_done)
    return [syncs.with_terminate_advice(app, f) for f in found]


def _for_position(position: StepPosition, found: list[Finding]) -> list[Finding]:
    """Turns faults into notices for an app that no step waits for."""
    if position.status in (StepStatus.NOW, StepStatus.FREE):
        return found
    return [replace(f, severity=Severity.NOTICE) if f.severity is Severity.FAULT else f for f in found]


def _has_deadline(pending: list[Wait]) -> bool:
    return any(not wait.pod_failing for wait in pending)


def _explained(app: App, found: list[Finding]) -> bool:
    # Pods that wait to be deleted by hand explain only an app that Argo CD counts as done.
    if steps.argocd_done(app) and any(f.cause is Cause.MANUAL_POD_UPDATE for f in found):
        return True
    return any(f.severity is not Severity.NOTICE or Trait.STRANDED in f.cause.traits for f in found)


def _progress(found: list[Finding], *, settled: bool, waits: bool, syncing: bool) -> Progress:
    severities = {f.severity for f in found}
    if Severity.FAULT in severities:
        return Progress.STUCK
    if waits:
        return Progress.WAITING
    if Severity.HELD in severities:
        return Progress.HELD
    # A problem outside a sync is reported as a notice, and does not count as a rollout under way.
    causes = [f.cause for f in found if not (settled and f.cause is Cause.APP_IN_NO_STEP)]
    if not syncing and any(Trait.HARMLESS not in cause.traits for cause in causes):
        return Progress.STUCK
    return Progress.DONE if settled else Progress.MOVING

"""Judges one app: puts the families of findings in order, runs its stall clock, and says where it stands."""

from typing import NamedTuple

from msgspec.structs import replace

from bot.diagnosis import (
    annotations,
    attempts,
    clock,
    deployed,
    holdings,
    hooks,
    operations,
    silence,
    steps,
    syncs,
    turns,
    versions,
)
from bot.diagnosis.annotations import Choices
from bot.diagnosis.case import Case
from bot.diagnosis.findings import rank
from bot.diagnosis.holdings import Holdings
from bot.diagnosis.hooks import Hook
from bot.diagnosis.memory import NOTHING, Clock, Memory
from bot.diagnosis.steps import Seat, Turn
from bot.model.argocd import App, AppSet
from bot.model.base import NO_LABELS
from bot.model.causes import Cause
from bot.model.report import Finding, Progress, Severity, Sight, Verdict

# Notices that say the app will not get the change by itself.
_STRANDED = (Cause.APP_IN_NO_STEP, Cause.LEFT_BEHIND, Cause.STILL_OUT_OF_SYNC)
# Notices that leave a tenant's progress as it is.
_HARMLESS = (
    Cause.BAD_ANNOTATION,
    Cause.APP_IN_TWO_STEPS,
    Cause.MIXED_DIGESTS,
    Cause.VERSION_MISMATCH,
    Cause.SLOW_TERMINATION,
)
_SILENCES = (Cause.SYNC_NOT_STARTED, Cause.NO_PROGRESS)


class Assessment(NamedTuple):
    progress: Progress
    verdict: Verdict
    sight: Sight
    findings: list[Finding]
    holdings: Holdings
    hooks: list[Hook]
    choices: Choices
    memory: Memory


def assess(
    case: Case, app: App, appset: AppSet | None, seat: Seat, turn_came: float | None, known: tuple[Finding, ...]
) -> Assessment:
    """`known` are its findings of last time, which stand while it cannot be seen."""
    choices = annotations.read(app.annotations, appset.annotations if appset else NO_LABELS)
    case.stall_after = choices.stall_after or case.policy.stall_after
    sight = holdings.sight(case.world, app)
    held = holdings.gather(case, app, choices) if sight is Sight.FULL else Holdings([], [])
    gathered = hooks.gather(case, app, sees=sight is Sight.FULL)
    if sight is Sight.STALE:
        return _blind(case, app, seat, gathered, choices, known)
    if app.deleted is not None:
        return Assessment(Progress.MOVING, Verdict.UNKNOWN, sight, [], held, gathered, choices, NOTHING)
    main = held.served[0] if held.served else None
    settled = steps.fine(app) and not held.missing and all(s.view.rolled_out for s in held.served)
    waits = turns.waits(app, seat)

    ticking = case.memory.clock
    if not settled and not waits:
        aside = seat.turn in (Turn.PASSED, Turn.NEVER)
        ticking = clock.wind(case, app, held.served, gathered, turn_came, aside=aside)
        case.silent_since = ticking.counted_from
    found, memory = _findings(case, app, appset, seat, held, gathered, choices)
    faulted = any(f.severity is Severity.FAULT and f.cause not in _SILENCES for f in found)
    if ticking and case.memory.faulted and not faulted:
        # The fault has cleared, so what follows gets the whole stall time.
        ticking = Clock(case.now, aside=ticking.aside)
        case.silent_since = case.now
        found, memory = _findings(case, app, appset, seat, held, gathered, choices)
    if not (settled or waits or _explained(app, found) or case.excused or seat.turn is Turn.NEVER):
        found += silence.findings(case, app, seat, held.served, sees=sight is Sight.FULL)
    progress = _progress(found, settled=settled and not case.troubled, waits=waits, syncing=operations.running(app))
    if progress is Progress.DONE:
        ticking = None
    elif ticking and (waits or progress is Progress.HELD):
        ticking = ticking.pause(case.now)
    if held.unseen and progress is Progress.DONE:
        progress = Progress.UNKNOWN

    if sight is not Sight.FULL or (held.unseen and main is None):
        verdict = Verdict.UNKNOWN
    else:
        verdict = Verdict.DOWN if main is None and held.missing else versions.verdict(main, app.sync_status)
    if ticking or case.noticed or faulted:
        memory = replace(memory, clock=ticking, noticed=case.noticed, faulted=faulted)
    found.sort(key=rank)
    return Assessment(progress, verdict, sight, found, held, gathered, choices, memory)


def _blind(
    case: Case, app: App, seat: Seat, gathered: list[Hook], choices: Choices, known: tuple[Finding, ...]
) -> Assessment:
    """The hub may still tell of a failed sync. Nothing is concluded from silence."""
    memory, found = case.memory, list(known)
    if not holdings.hub_is_stale(case.world, app):
        tried = attempts.judge(case, app, seat, gathered, explained=False)
        if tried.findings:
            memory, found = (
                replace(tried.memory, clock=memory.clock, noticed=memory.noticed, faulted=True),
                tried.findings,
            )
    if memory.clock:
        memory = replace(memory, clock=memory.clock.pause(case.now))
    stuck = any(f.severity is Severity.FAULT for f in found)
    progress = Progress.STUCK if stuck else Progress.WAITING if turns.waits(app, seat) else Progress.UNKNOWN
    return Assessment(progress, Verdict.UNKNOWN, Sight.STALE, found, Holdings([], []), gathered, choices, memory)


def _findings(
    case: Case, app: App, appset: AppSet | None, seat: Seat, held: Holdings, gathered: list[Hook], choices: Choices
) -> tuple[list[Finding], Memory]:
    error = syncs.app_error(case, app) if app.conditions or app.hydration_error else None
    running = list(deployed.faults(case, app, seat, held))
    syncing: list[Finding] = []
    memory = NOTHING
    if app.operation and (app.operation.phase != "Succeeded" or app.sync_requested):
        explained = error is not None or case.excused or any(f.severity is Severity.FAULT for f in running)
        syncing, memory = attempts.judge(case, app, seat, gathered, explained=explained)
        if operations.running(app) and (hold := syncs.on_hold(case, app, app.operation)):
            syncing, memory = [hold], NOTHING
        elif operations.running(app) and not operations.between_attempts(app.operation):
            covered = {operations.stem(f.object) for f in syncing}
            unfinished = (f for f in hooks.unfinished(case, app, gathered) if operations.stem(f.object) not in covered)
            syncing += [syncs.held_open(app, found) for found in unfinished]
            if app.operation.message.startswith("waiting for healthy state"):
                running = [syncs.held_open(app, found) for found in running]
    found = [*filter(None, [error]), *syncing, *running]
    if not _explained(app, found) and (idle := turns.not_syncing(case, app, appset, seat)):
        found.append(idle)
    found += turns.misplaced(case, app, appset, seat)
    found += deployed.notices(case, app, held, choices)
    return found, memory


def _explained(app: App, found: list[Finding]) -> bool:
    # Pods that wait to be deleted by hand explain only an app that Argo CD counts as done.
    causes = (*_STRANDED, Cause.MANUAL_POD_UPDATE) if steps.fine(app) else _STRANDED
    return any(f.severity is not Severity.NOTICE or f.cause in causes for f in found)


def _progress(found: list[Finding], *, settled: bool, waits: bool, syncing: bool) -> Progress:
    severities = {f.severity for f in found}
    if Severity.FAULT in severities:
        return Progress.STUCK
    if waits:
        return Progress.WAITING
    if Severity.HELD in severities:
        return Progress.HELD
    # What is wrong outside any step is told by its notice, and is not a rollout under way.
    harmless = (*_HARMLESS, Cause.APP_IN_NO_STEP) if settled else _HARMLESS
    if not syncing and any(f.cause not in harmless for f in found):
        return Progress.STUCK
    return Progress.DONE if settled else Progress.MOVING

"""RollingSync's order: which step each app is in, which step holds the rollout, and whose turn it is.

A set's own entries are not reliable: an app that merely waits can read Pending, a failing one can stay
Pending, and some releases flap them on every pass. So steps come from labels, and turns mostly from the apps.
"""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from bot.diagnosis.argocd import operations
from bot.model.argocd import App, AppSet, Entry, Step
from bot.model.base import Condition, Labels, active


class StepStatus(Enum):
    """Where an app stands in its set's rollout."""

    NOW = auto()  # in the step that holds the rollout
    SLOT = auto()  # in that step, and its maxUpdate slots are taken
    GATE = auto()  # in that step, which has no slots
    LAGS = auto()  # done, and the set does not see it
    LATER = auto()  # behind an earlier step, or behind a fault of the set
    PASSED = auto()  # the set is done with it
    NEVER = auto()  # in no step
    FREE = auto()  # no order applies


class StepPosition(NamedTuple):
    status: StepStatus = StepStatus.FREE
    steps: tuple[int, ...] = ()  # every step that matches; the first is its own
    restarts: bool = False  # this release of the controller starts failed syncs again without end
    entry_outdated: bool = False  # it is its turn, and its entry is still that of an older revision
    entry: str = ""  # the entry's status, only where it is the reason


class Order(NamedTuple):
    positions: dict[str, StepPosition]  # by app name
    holding: int | None = None
    switched_off: bool = False


def matching(steps: Sequence[Step], labels: Labels) -> tuple[int, ...]:
    return tuple(number for number, step in enumerate(steps, 1) if _matches(step, labels))


def _slots(step: Step, size: int) -> int | None:
    """None is no limit. A string that is no percentage acts as 1."""
    limit = step.max_update
    if limit is None or isinstance(limit, int):
        return limit
    digits = limit.removesuffix("%")
    if not (limit.endswith("%") and digits.isdecimal() and len(digits) < 9):
        return 1
    return max(1, int(digits) * size // 100) if int(digits) else 0


def idle(app: App) -> bool:
    """Whether the app needs the change, and no sync of it is running or has failed."""
    if app.sync_status != "OutOfSync":
        return False
    return not (app.sync_requested or operations.running(app) or operations.failed_now(app))


def argocd_done(app: App) -> bool:
    """Whether Argo CD reports that nothing is left to do."""
    if app.sync_status != "Synced" or app.health != "Healthy":
        return False
    return (
        app.operation is None
        or app.operation.phase == "Succeeded"
        or not (operations.running(app) or operations.failed_now(app))
    )


def is_about_one_app(error: Condition) -> bool:
    """The controller leaves out a generated app that is invalid, and goes on with the others."""
    return "Validation" in error.reason


def order(
    appset: AppSet | None, apps: Sequence[App], matches: Mapping[str, tuple[int, ...]], unsaved: Sequence[str] = ()
) -> Order:
    """`unsaved` names the set's apps that are not given. An idle app may be waiting for one of them."""
    if appset is None or not appset.steps:
        return Order(dict.fromkeys((app.name for app in apps), StepPosition()))
    entries = appset.entries
    error = active(appset.conditions, "ErrorOccurred")
    set_failed = error is not None and not is_about_one_app(error)
    # A controller that follows the steps writes entries, and switches every app's auto-sync off.
    if apps and not set_failed and (not entries or all(app.auto_sync for app in apps)):
        statuses = {
            app.name: StepPosition(StepStatus.FREE if app.auto_sync else StepStatus.LATER, matches[app.name])
            for app in apps
        }
        return Order(statuses, switched_off=True)
    # Up to 3.2 these messages end in a full stop.
    old = next((entry.message for entry in entries.values() if entry.message), "").endswith(".")
    restarts = old or any("spec differ" in message for message in {entry.message for entry in entries.values()})
    open_: dict[int, list[App]] = {}
    for app in apps:
        if (steps := matches[app.name]) and not _cleared(app, entries.get(app.name)):
            open_.setdefault(steps[0], []).append(app)
    holding = min(open_, default=None)
    current: dict[str, StepPosition] = {}
    if holding is not None and all(_untouched(app, entries.get(app.name)) for app in open_[holding]):
        earlier = [app for app in apps if matches[app.name] and matches[app.name][0] < holding]
        previous = max((matches[app.name][0] for app in earlier), default=0)
        if lagging := [a for a in earlier if _lags(a, entries.get(a.name), old and matches[a.name][0] == previous)]:
            holding = min(matches[app.name][0] for app in lagging)
            for app in lagging:
                entry = entries.get(app.name, Entry()).status
                current[app.name] = StepPosition(
                    StepStatus.LAGS if argocd_done(app) else StepStatus.NOW, matches[app.name], restarts, entry=entry
                )
    if holding in open_:
        members = [app for app in apps if holding in matches[app.name]]
        entry_outdated = {app.name for app in open_[holding] if _entry_outdated(app, entries.get(app.name))}
        for name, status in _share_slots(appset.steps[holding - 1], members, open_[holding], entries).items():
            current[name] = StepPosition(status, matches[name], restarts, name in entry_outdated)
    # In a large set nearly all have passed or wait, and those of one step share one StepPosition.
    passed = {
        steps: StepPosition(StepStatus.PASSED if steps else StepStatus.NEVER, steps) for steps in set(matches.values())
    }
    later = {steps: StepPosition(StepStatus.LATER, steps) for steps in passed}
    positions = {name: passed[steps] for name, steps in matches.items()}
    positions |= {app.name: later[matches[app.name]] for waiting in open_.values() for app in waiting}
    partial = any(entries[name].status != "Healthy" for name in unsaved)
    idlers = {app.name for app in apps if idle(app)} if set_failed or partial else ()
    positions |= {name: position for name, position in current.items() if name not in idlers}
    return Order(positions, None if partial and all(name in idlers for name in current) else holding)


def _matches(step: Step, labels: Labels) -> bool:
    # Argo CD knows only In and NotIn. A missing label fails In and passes any other operator.
    for expression in step.expressions:
        value = labels.get(expression.key)
        if value is None:
            if expression.operator == "In":
                return False
        elif expression.operator not in ("In", "NotIn") or (value in expression.values) != (
            expression.operator == "In"
        ):
            return False
    return True


def _cleared(app: App, entry: Entry | None) -> bool:
    if app.deleted is not None:
        return True
    if entry is None or entry.status != "Healthy":
        return argocd_done(app)
    # Healthy at an older revision only means that the set has not looked yet.
    return app.sync_status != "OutOfSync" or not entry.revisions or entry.revisions == app.revisions


def _entry_outdated(app: App, entry: Entry | None) -> bool:
    return entry is not None and entry.status == "Progressing" and entry.revisions not in ((), app.revisions)


def _untouched(app: App, entry: Entry | None) -> bool:
    return idle(app) and (entry is None or entry.status != "Progressing")


def _lags(app: App, entry: Entry | None, old: bool) -> bool:
    if app.deleted is not None:
        return False
    # Up to 3.2 the gate looks at the previous step's live apps again, so one that degrades after it passed closes it.
    return entry is None or entry.status != "Healthy" or (old and not argocd_done(app) and app.sync_status != "Unknown")


def _share_slots(
    step: Step, members: list[App], open_: list[App], entries: Mapping[str, Entry]
) -> dict[str, StepStatus]:
    def in_slot(app: App) -> bool:
        return entries.get(app.name, Entry()).holds_slot

    limit = _slots(step, len(members))
    queue = {app.name for app in open_ if idle(app) and not (limit and in_slot(app))}
    statuses = dict.fromkeys((app.name for app in open_), StepStatus.NOW)
    if limit == 0:
        return statuses | dict.fromkeys(queue, StepStatus.GATE)
    busy = [app for app in members if app.name not in queue and (app.name in statuses or in_slot(app))]
    if limit is None or len(busy) < limit:
        return statuses
    # An app that is done and still holds its slot is why the others wait.
    return (
        statuses
        | dict.fromkeys(queue, StepStatus.SLOT)
        | {app.name: StepStatus.LAGS for app in busy if queue and argocd_done(app)}
    )

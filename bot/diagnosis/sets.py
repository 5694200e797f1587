"""Diagnoses a set from its tenants: its own faults, its state, and who waits."""

from collections.abc import Iterator, Sequence

from bot.diagnosis import annotations
from bot.diagnosis.argocd import operations, steps
from bot.diagnosis.argocd.steps import Order, StepStatus
from bot.diagnosis.context import RuleContext
from bot.diagnosis.evidence import quoted
from bot.diagnosis.findings import finding, listed, rank
from bot.diagnosis.rules import app_errors, misleading_versions, step_order, sync_order
from bot.diagnosis.tenant import inventory
from bot.model.argocd import App, AppSet
from bot.model.base import HUB, Kind, active
from bot.model.causes import Cause
from bot.model.durations import format_duration
from bot.model.report import Finding, Progress, Rollout, Severity, State, Tenant, Visibility
from bot.model.revisions import short_revisions
from bot.model.world import Coverage

_IN_THE_WAY = (StepStatus.NOW, StepStatus.GATE, StepStatus.LAGS, StepStatus.FREE)
_SAME_ROLLOUT = 3600
_REACHED = (StepStatus.NOW, StepStatus.GATE, StepStatus.PASSED)


def rollout(
    context: RuleContext,
    key: str,
    owner: AppSet | App,
    apps: Sequence[App],
    order: Order,
    tenants: tuple[Tenant, ...],
    guessed: set[str],
) -> Rollout:
    """`guessed` names the apps whose problem began before stepwatch watched."""
    appset = owner if isinstance(owner, AppSet) else None
    subject = f"{Kind.APPLICATION_SET if appset else Kind.APPLICATION}/{owner.name}"
    # Looking up an enum member costs more than comparing it, and a set can have thousands of tenants.
    done, waiting, full = Progress.DONE, Progress.WAITING, Visibility.FULL
    unsettled = [t for t in tenants if t.progress is not done or t.findings or t.sight is not full]
    # A tenant that waits may have a fault of its own as well.
    faulty = {t.app for t in unsettled if t.findings}
    queued = (
        {app.name for app in apps if app.name in faulty and sync_order.waits(app, order.positions[app.name])}
        if faulty
        else ()
    )
    blocked = tuple([t.app for t in unsettled if t.progress is waiting or t.app in queued])
    pending = bool(blocked) or order.holding is not None
    own = list(_of_set(context, subject, appset, order, pending)) if appset else []
    if apps and not inventory.hub_is_stale(context.world, apps[0]):
        own += _controller_stopped(context, subject, apps)
    with_findings = [t for t in unsettled if t.findings]
    holding = [f for t in with_findings if order.positions[t.app].status in _IN_THE_WAY for f in t.findings]
    decisive = [f for f in own if pending or f.severity is not Severity.FAULT] + holding
    rest = [f for t in with_findings if order.positions[t.app].status not in _IN_THE_WAY for f in t.findings]
    overtaken = list(_out_of_order(context, subject, apps, order, tenants, decisive))
    rest += overtaken or filter(None, [step_order.went_on(subject, tenants) if with_findings else None])
    rest += misleading_versions.among_tenants(apps, tenants)
    unseen = _unseen(subject, [t for t in unsettled if t.progress is not waiting or t.sight is not full])
    advised = {f.next_step for f in own}
    rest += [f for f in unseen if f.next_step not in advised]
    state = _state(decisive, [*own, *holding, *rest], unsettled, order)
    if not apps and state is State.COMPLETE:
        seen = context.world.coverage(HUB, Kind.APPLICATION, owner.namespace) is Coverage.FRESH
        state = state if seen else State.UNKNOWN
    if appset and (unsaved := context.world.unsaved.get(appset.key)):
        state = state if state is State.STALLED else State.UNKNOWN
        summary = f"The snapshot lacks {listed(unsaved)}, so the set is seen only in part."
        advice = "Save the set with all its Applications."
        rest.append(finding(Cause.CANNOT_SEE, subject, summary, advice, severity=Severity.UNKNOWN))
    wanted = {State.STALLED: Severity.FAULT, State.HELD: Severity.HELD}.get(state)
    reasons = [f for f in decisive if f.severity is wanted] or [f for f in own + rest if f.severity is Severity.FAULT]
    first = min((f for f in reasons if f.since is not None), key=lambda f: f.since or 0, default=None)
    return Rollout(
        key,
        owner.name,
        owner.namespace,
        Kind.APPLICATION_SET if appset else Kind.APPLICATION,
        state,
        order.holding,
        len(appset.steps) if appset else 0,
        blocked,
        tuple(sorted([*own, *holding, *rest], key=rank)),
        tenants,
        first.since if first else None,
        first is not None and first.app in guessed,
        owner.labels,
        owner.annotations,
    )


def _state(decisive: list[Finding], findings: list[Finding], unsettled: list[Tenant], order: Order) -> State:
    severities = {f.severity for f in decisive}
    progresses = {tenant.progress for tenant in unsettled}
    if Severity.FAULT in severities:
        return State.STALLED
    if Progress.UNKNOWN in progresses or any(f.cause is Cause.CONTROLLER_STALLED and not f.app for f in findings):
        return State.UNKNOWN
    if Severity.HELD in severities:
        return State.HELD
    if order.holding is not None or progresses & {Progress.MOVING, Progress.WAITING}:
        return State.PROGRESSING
    if any(f.severity is not Severity.UNKNOWN for f in findings):
        return State.ATTENTION
    # Argo CD's status is enough to follow a rollout, but not to prove that the pods serve it.
    return State.UNKNOWN if findings else State.COMPLETE


def _of_set(context: RuleContext, subject: str, appset: AppSet, order: Order, pending: bool) -> Iterator[Finding]:
    grace = context.policy.grace
    if error := active(appset.conditions, "ErrorOccurred"):
        since = context.first_seen("error", error.changed)
        if context.has_lasted(since, grace / 2):
            invalid = steps.is_about_one_app(error)
            yield finding(
                Cause.GENERATOR_ERROR,
                subject,
                "An app that it generates is invalid, so that app is neither created nor updated. The others go on."
                if invalid
                else "Its generator or template fails, so the set cannot go on.",
                "Correct the ApplicationSet, or restore what its generator reads.",
                severity=Severity.NOTICE if invalid else Severity.FAULT,
                evidence=quoted(error.message or error.reason),
                since=since,
            )
    if order.switched_off and context.has_lasted(since := context.first_seen("off", appset.created), grace / 2):
        effect = "nothing syncs its apps" if pending else "its apps do not go in order"
        yield finding(
            Cause.PROGRESSIVE_SYNCS_OFF,
            subject,
            f"It has RollingSync steps that nobody follows, so {effect}. Progressive syncs are off, "
            "or the ApplicationSet controller is down.",
            'Set applicationsetcontroller.enable.progressive.syncs to "true" in argocd-cmd-params-cm, '
            "and restart that controller.",
            severity=Severity.FAULT if pending else Severity.NOTICE,
            since=since,
        )
    yield from (annotations.invalid(subject, *problem) for problem in annotations.read(appset.annotations).problems)


def _controller_stopped(context: RuleContext, subject: str, apps: Sequence[App]) -> Iterator[Finding]:
    """One app can be stale for many reasons. If all are stale and none has an error, the controller has stopped."""
    within = context.policy.reconcile_within
    times = [time for app in apps if (time := app_errors.last_compared(app))]
    if not within or len(times) < 2:
        return
    last = max(times)
    if context.observed < last + within:
        context.recheck_at(last + within)
    else:
        yield finding(
            Cause.CONTROLLER_STALLED,
            subject,
            f"Argo CD has not reconciled any of its apps for more than {format_duration(within)}, "
            "so what it says of them is old.",
            app_errors.CHECK_CONTROLLER,
            severity=Severity.FAULT,
            since=last,
            shared="Argo CD's application controller",
        )


def _out_of_order(
    context: RuleContext,
    subject: str,
    apps: Sequence[App],
    order: Order,
    tenants: Sequence[Tenant],
    decisive: list[Finding],
) -> Iterator[Finding]:
    """Reports a later step that synced a commit first, once that has lasted or the earlier step is stuck."""
    skipped = [
        app
        for app in apps
        if app.deployed_revisions and app.deployed_revisions != app.revisions and app.sync_status == "OutOfSync"
        if order.positions[app.name].status in _REACHED
    ]
    if _all_matched(context, apps) or not skipped:
        return
    first = min(skipped, key=lambda app: order.positions[app.name].steps)
    step = order.positions[first.name].steps[0]
    # A sync long before belongs to a commit that changed nothing for the earlier step.
    tried = first.operation.started if first.operation and not operations.superseded(first) else None
    recent = (tried or context.observed) - _SAME_ROLLOUT
    ahead = {
        app.name: app.operation.started
        for app in apps
        if app.operation
        and app.operation.revisions == first.revisions
        and order.positions[app.name].steps[:1] > (step,)
        if app.operation.username == operations.SET_CONTROLLER and not steps.idle(app)
        if (app.operation.started or recent) >= recent
    }
    if not ahead:
        return
    since = min(filter(None, ahead.values()), default=None)
    if any(f.severity is not Severity.NOTICE for f in decisive) or context.has_lasted(since, context.policy.grace):
        names = listed([tenant.name for tenant in tenants if tenant.app in ahead])
        change = short_revisions(first.revisions)
        yield finding(
            Cause.STEP_OUT_OF_ORDER,
            subject,
            f"Argo CD ran steps out of order: {names} got {change} before step {step} passed.",
            f"Check {names}.",
            severity=Severity.NOTICE,
            since=since,
        )


def _all_matched(context: RuleContext, apps: Sequence[App]) -> bool:
    """Whether all apps have matched this commit, some without a sync. What differs later is not that commit's work."""
    if not apps or any(app.revisions != apps[0].revisions for app in apps):
        return False
    symptom = f"all matched {short_revisions(apps[0].revisions)}"
    matched = symptom in context.memory.noticed or all(app.sync_status == "Synced" for app in apps)
    if matched and any(app.deployed_revisions != app.revisions for app in apps):
        context.first_seen(symptom)
    return matched


def _unseen(subject: str, tenants: Sequence[Tenant]) -> Iterator[Finding]:
    groups = (
        (
            [t for t in tenants if t.sight is Visibility.STALE],
            "cannot be seen just now",
            "Check the connection to the cluster; stepwatch doctor tests it.",
        ),
        (
            [t for t in tenants if t.sight is Visibility.HUB_ONLY],
            "cannot be seen, so only Argo CD's word is known",
            "Give stepwatch a kubeconfig context that may read that cluster.",
        ),
        (
            [t for t in tenants if t.sight is Visibility.FULL and t.progress is Progress.UNKNOWN and not t.doubt],
            "are not where Argo CD says they are",
            "Check that the destination is matched to the right cluster.",
        ),
    )
    for unseen, what, advice in groups:
        if unseen:
            where = listed(sorted({tenant.cluster for tenant in unseen}))
            summary = f"The pods of {listed([tenant.name for tenant in unseen])} in {where} {what}."
            yield finding(Cause.CANNOT_SEE, subject, summary, advice, severity=Severity.UNKNOWN)
    by_advice: dict[str, list[tuple[str, str]]] = {}
    for tenant in tenants:
        if tenant.doubt and tenant.progress is Progress.UNKNOWN:
            by_advice.setdefault(tenant.doubt.advice, []).append((tenant.name, tenant.doubt.reason))
    for advice, ((name, reason), *others) in by_advice.items():
        alike = f" It is much the same for {listed([other for other, _ in others])}." if others else ""
        summary = f"It is not proved that {name} serves the change: {reason}.{alike}"
        yield finding(Cause.NOT_PROVED, subject, summary, advice, severity=Severity.UNKNOWN)

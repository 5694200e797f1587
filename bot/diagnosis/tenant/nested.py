"""Diagnoses an app together with the Applications that it deploys. Argo CD gives those no health by default."""

from collections.abc import Iterator

from msgspec.structs import replace

from bot.diagnosis.argocd.steps import StepPosition
from bot.diagnosis.context import RuleContext
from bot.diagnosis.findings import rank
from bot.diagnosis.kubernetes import serving
from bot.diagnosis.memory import NOTHING
from bot.diagnosis.rules import hooks
from bot.diagnosis.tenant import assess, custom_resources
from bot.diagnosis.tenant.assess import Assessment
from bot.diagnosis.tenant.inventory import leading_doubt
from bot.model.argocd import App, AppSet, Resource
from bot.model.base import HUB, Kind
from bot.model.causes import Cause
from bot.model.report import Doubt, Finding, Progress, Verdict, Visibility

_MOST_NESTED = 100
_REFRESH_DELAY = 10  # Argo CD compares an app again within moments of a change to its spec.
_PROGRESSES = (Progress.STUCK, Progress.WAITING, Progress.HELD, Progress.MOVING, Progress.UNKNOWN, Progress.DONE)
_VISIBILITIES = (Visibility.STALE, Visibility.HUB_ONLY, Visibility.FULL)
_INHERITED = ("stall-after", "version-from", "probe")
_VAGUE = (Cause.NO_PROGRESS, Cause.RESOURCE_NOT_READY, Cause.RESOURCE_UNHEALTHY, Cause.WORKLOAD_PAUSED)


def assess_with_nested(
    context: RuleContext,
    app: App,
    appset: AppSet | None,
    position: StepPosition,
    step_began: float | None,
    known: tuple[Finding, ...],
    visited: set[str] | None = None,
) -> Assessment:
    own = assess.assess(context, app, appset, position, step_began, known)
    holders = [
        r for r in app.resources if r.group == "argoproj.io" and r.kind in (Kind.APPLICATION, Kind.APPLICATION_SET)
    ]
    if not holders or own.visibility is Visibility.STALE or app.deleted is not None:
        return own
    visited = (visited or set()) | {app.key}
    annotations = {**(appset.annotations if appset else {}), **app.annotations}
    inherited = AppSet(annotations={name: annotations[name] for name in _INHERITED if name in annotations})
    parts: dict[str, Assessment] = {}
    doubts = []
    for child in _children(context, app, holders):
        if isinstance(child, Doubt):
            doubts.append(child)
        elif len(parts) + len(visited) > _MOST_NESTED:
            doubts.append(Doubt(f"it holds more than {_MOST_NESTED} Applications", "Watch those, and not this one."))
            break
        elif child.key not in visited:
            prefix = f"In Application/{child.name}: "
            earlier = tuple(replace(f, summary=f.summary[len(prefix) :]) for f in known if f.summary.startswith(prefix))
            with context.nested(child) as inner:
                part = assess_with_nested(inner, child, inherited, StepPosition(), None, earlier, visited)
                views = (*(hooks.view(inner, child, hook) for hook in part.hooks), *part.nested_hooks)
            # An app of apps would otherwise repeat the alert of each app that is watched itself.
            repeated = child.key in context.world.apps and not app.set_key and len(visited) == 1
            findings = [] if repeated else [replace(f, summary=prefix + f.summary) for f in part.findings]
            progress = Progress.MOVING if repeated and part.progress is Progress.STUCK else part.progress
            owned = part.inventory._replace(nested_app=part.inventory.nested_app or child)
            parts[child.key] = part._replace(findings=findings, progress=progress, inventory=owned, nested_hooks=views)
    return _merge(own, parts, doubts)


def _children(context: RuleContext, app: App, holders: list[Resource]) -> Iterator[App | Doubt]:
    for resource in holders:
        key = f"{resource.namespace or app.destination_namespace}/{resource.name}"
        keys = context.apps_of_set(key) if resource.kind == Kind.APPLICATION_SET else [key]
        children = [child for one in keys if app.cluster == HUB and (child := context.app(one))]
        if not children and resource.status == "Synced" and not (app.cluster == HUB and key in context.world.sets):
            advice = "Let stepwatch read the Applications of that namespace, or watch that Argo CD as well."
            yield Doubt(f"{resource.ref.title}, which it deploys, cannot be read", advice)
        for child in children:
            yield child
            if child.key != app.key and _outdated(context, app, resource, child):
                text = f"Argo CD has not compared Application/{child.name} since the sync"
                yield Doubt(text, "Wait a little.", passing=True)


def _outdated(context: RuleContext, app: App, resource: Resource, child: App) -> bool:
    """Until Argo CD compares the child again, its status describes the spec that it had before."""
    changed, finished = custom_resources.changed_at(app, resource.ref), app.operation and app.operation.finished
    if changed is None or child.reconciled is None:
        return child.reconciled is None and not child.sync_status
    if child.reconciled < changed:
        return True
    return bool(finished and child.reconciled < finished and not context.has_lasted(finished, _REFRESH_DELAY))


def _merge(own: Assessment, parts: dict[str, Assessment], doubts: list[Doubt]) -> Assessment:
    """The app that has the main workload gives the verdict, unless another is unknown or behind."""
    if any(part.progress not in (Progress.DONE, Progress.UNKNOWN) for part in parts.values()):
        # With a health check for Applications, the parent waits too. The nested app knows better what for.
        kept = [f for f in own.findings if not (f.cause in _VAGUE and f.object.startswith(Kind.APPLICATION))]
        own = own._replace(findings=kept, progress=own.progress if kept or not own.findings else Progress.MOVING)
    everyone = [own, *parts.values()]
    workloads = [live for part in everyone for live in part.inventory.workloads]
    workloads = serving.main_first(workloads, own.overrides.main_workload)
    leader = next((part for part in everyone if workloads and workloads[0] in part.inventory.workloads), own)
    if not workloads:
        leader = next((part for part in everyone if part.visibility is not Visibility.FULL), own)
    doubts += [part.inventory.doubt for part in everyone if part.inventory.doubt]
    verdicts = {part.verdict for part in everyone}
    verdict = leader.verdict
    if verdict is Verdict.CURRENT and (doubts or Verdict.UNKNOWN in verdicts):
        verdict = Verdict.BEHIND if own.verdict is Verdict.BEHIND and workloads else Verdict.UNKNOWN
    elif verdict is Verdict.CURRENT and verdicts != {Verdict.CURRENT}:
        verdict = Verdict.BEHIND
    progresses = [part.progress for part in everyone] + [Progress.UNKNOWN] * bool(doubts)
    findings = [found for part in everyone for found in part.findings]
    return own._replace(
        progress=min(progresses, key=_PROGRESSES.index),
        verdict=verdict,
        visibility=min((part.visibility for part in everyone), key=_VISIBILITIES.index),
        findings=sorted(findings, key=rank),
        inventory=leader.inventory._replace(workloads=workloads, doubt=leading_doubt(doubts)),
        nested_hooks=leader.nested_hooks,
        memory=replace(own.memory, nested={key: part.memory for key, part in parts.items() if part.memory != NOTHING}),
    )

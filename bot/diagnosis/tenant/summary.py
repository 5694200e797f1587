"""Turns an assessment into the report's tenant: its name, its revisions, and what it is doing."""

from collections import Counter

from msgspec.structs import replace

from bot.diagnosis.argocd import compare_links, operations
from bot.diagnosis.argocd.steps import StepPosition, StepStatus
from bot.diagnosis.context import RuleContext
from bot.diagnosis.kubernetes import images, rollout_status, serving
from bot.diagnosis.rules import hooks
from bot.diagnosis.tenant import inventory, revert
from bot.diagnosis.tenant.assess import Assessment
from bot.model.argocd import App
from bot.model.evidence import DesiredRef
from bot.model.report import HookView, Progress, Tenant


def names(apps: list[App], set_name: str, label: str) -> dict[str, str]:
    """What people call each app: its tenant label, else its name without the set's. No two apps get the same name."""
    chosen = {app.name: _labelled(app, label) or _trimmed(app.name, set_name) for app in apps}
    if len(set(chosen.values())) == len(chosen):
        return chosen
    taken = Counter(chosen.values())
    return {app: name if taken[name] == 1 else app for app, name in chosen.items()}


def tenant(
    context: RuleContext,
    app: App,
    position: StepPosition,
    name: str,
    key: str,
    assessment: Assessment,
    before: Tenant | None,
) -> Tenant:
    main = assessment.inventory.workloads[0] if assessment.inventory.workloads else None
    pods = [pod for live in serving.together(assessment.inventory.workloads) for pod in live.serving]
    operation, home = app.operation, assessment.inventory.nested_app or app
    synced = app.revisions if app.sync_status == "Synced" else app.deployed_revisions
    tried = operation.revisions if operation else ()
    if assessment.memory.failure and (tried or operations.running(app)):
        tried = assessment.memory.failed_revisions
    same_sync = before if before and tried and before.tried_revisions == tried else None
    by_hand = operation and not operation.automated and operation.username != operations.SET_CONTROLLER
    wanted_version, subject, author = _wanted(context, app, assessment)
    hook_version = _hook_version(main, assessment.hooks) if main and assessment.hooks else ""
    described = Tenant(
        app.name,
        app.namespace,
        name,
        key,
        step=position.steps[0] if position.steps else None,
        progress=assessment.progress,
        verdict=assessment.verdict,
        sight=assessment.visibility,
        serving=serving.counts(pods),
        serving_since=min((pod.since for pod in pods if pod.since), default=None),
        workloads=tuple(live.view for live in assessment.inventory.workloads),
        hooks=_hooks(context, app, assessment, same_sync),
        findings=tuple(replace(found, app=app.name, tenant=name) for found in assessment.findings),
        activity=_activity(app, position, assessment),
        cluster=home.cluster or home.destination,
        namespace=home.destination_namespace,
        project=app.project,
        labels=app.labels,
        annotations=app.annotations,
        sync_status=app.sync_status,
        health=app.health,
        auto_sync=app.auto_sync,
        wanted_revisions=app.revisions,
        synced_revisions=synced,
        tried_revisions=tried,
        compare_url=compare_links.url(app, synced),
        synced_by=operation.username if operation and by_hand else "",
        sync_started=operation.started if operation else None,
        wanted_version=wanted_version,
        commit_subject=subject,
        commit_author=author,
        hook_version=hook_version or (same_sync.hook_version if same_sync else ""),
        syncing=operations.running(app),
        resources=app.resources,
        history=(*app.past_revisions, app.deployed_revisions) if app.deployed_revisions else (),
        target_revisions=tuple(source.target_revision for source in app.sources),
        hydration=app.hydration,
        doubt=assessment.inventory.doubt,
    )
    return revert.offer(described, before)


def _hooks(context: RuleContext, app: App, assessment: Assessment, before: Tenant | None) -> tuple[HookView, ...]:
    """A retry removes the Job and lists only the hooks that it has reached, so `before` fills in the rest."""
    earlier = {hook.name: hook for hook in before.hooks} if before else {}
    views = list(assessment.nested_hooks)
    for hook in assessment.hooks:
        view = hooks.view(context, app, hook)
        known = earlier.get(view.name)
        views.append(replace(view, template=known.template) if known and not view.template else view)
    failed = {operations.stem(finding.object) for finding in assessment.findings if finding.retry}
    failed -= {operations.stem(view.title) for view in views}
    unlisted = (hook for hook in earlier.values() if operations.stem(hook.title) in failed)
    return (*views, *unlisted)


def _hook_version(main: serving.WorkloadPods, last_hooks: list[hooks.Hook]) -> str:
    """The tag at which the hooks run the image that carries the main workload's version. Other images say nothing."""
    own = images.references(main.workload.template)
    carriers = {images.repository(image) for image in own if images.parse(image).tag == main.view.wanted_version}
    ran = [image for hook in last_hooks for image in hook.task.images]
    ran += [image for hook in last_hooks if hook.job_run.job for image in images.references(hook.job_run.job.template)]
    tags = {images.parse(image).tag for image in ran if images.repository(image) in carriers}
    return tags.pop() if len(tags) == 1 else ""


def _labelled(app: App, label: str) -> str:
    if label:
        return app.labels.get(label, "")
    return next((value for key, value in app.labels.items() if key.rpartition("/")[2] in ("tenant", "customer")), "")


def _trimmed(name: str, set_name: str) -> str:
    return name.removeprefix(f"{set_name}-").removesuffix(f"-{set_name}") or name


def _activity(app: App, position: StepPosition, assessment: Assessment) -> str:
    if assessment.progress is Progress.WAITING:
        return "waiting for a slot in its step" if position.status is StepStatus.SLOT else "waiting for an earlier step"
    if assessment.progress is not Progress.MOVING:
        return (
            assessment.inventory.doubt.reason
            if assessment.inventory.doubt and assessment.progress is Progress.UNKNOWN
            else ""
        )
    if app.deleted is not None:
        return "being deleted"
    if app.operation and operations.between_attempts(app.operation):
        return "waiting for Argo CD's next attempt"
    if operations.running(app) and (hook := next((h for h in assessment.hooks if h.outcome == "Running"), None)):
        return f"running {hook.job_run.title}"
    for resource in assessment.inventory.custom:
        if resource.lag or (resource.complaint and all(live.view.rolled_out for live in resource.workloads)):
            return f"waiting for the operator of {resource.object.ref.title}"
    for live in assessment.inventory.workloads:
        if live.outdated and not live.view.rolled_out:
            return f"waiting for {live.part_of} to switch to the new pods"
        if not live.view.rolled_out:
            awaited = rollout_status.awaited(live.workload) or "its new pods do not serve yet"
            return f"rolling out {live.title}: {awaited}"
    if operations.running(app):
        return "syncing"
    return "about to sync" if app.sync_status == "OutOfSync" else f"waiting for Argo CD ({app.health or 'no status'})"


def _wanted(context: RuleContext, app: App, assessment: Assessment) -> tuple[str, str, str]:
    """The version that Git wants, with the commit's subject and author. Nothing is guessed without Argo CD's API."""
    if not context.policy.ask_argocd or app.sync_status != "OutOfSync" or not app.revisions:
        return "", "", ""
    desired = context.world.desired.get(app.key)
    if desired is None or desired.revisions != app.revisions:
        context.keep_fresh(DesiredRef(app.namespace, app.name, app.revisions))
        return "", "", ""
    main = assessment.inventory.workloads[0].workload if assessment.inventory.workloads else None
    lender = (main.rollout.workload_ref_kind, main.rollout.workload_ref_name) if main and main.rollout else None
    candidates = [
        w
        for w in desired.workloads
        if w.template.containers and (main is None or (w.kind, w.name) in ((main.kind, main.name), lender))
    ]
    version = None
    if len(candidates) == 1:
        (wanted,) = candidates
        choice = inventory.version_choice(context, main, assessment.overrides)
        version = images.version_of(wanted.template, wanted.template_labels, None, wanted.name, choice)
    return version.name if version else "", desired.subject, desired.author

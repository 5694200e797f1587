"""The decision behind `stepwatch wait`: served, failed, or not yet. It does no I/O.

If the gate opens early, a pipeline's next request reaches an old pod. If it fails on what an earlier commit left
behind, it fails the pipeline that brings the fix.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

from bot.cli.revisions import RevisionTracker
from bot.errors import UserError
from bot.model.causes import Cause, Trait
from bot.model.names import name_list
from bot.model.report import Finding, Progress, Report, Role, Rollout, Severity, Tenant, Visibility, WorkloadView
from bot.model.revisions import has_revision, short_revisions
from bot.views import findings, phrases, serving
from bot.views.names import Target, TenantApps


class Outcome(Enum):
    SERVED = 0
    FAILED = 1
    WAITING = 3  # The values are exit codes, and this one is given when the time is up or the gate gives up.


@dataclass(frozen=True)
class Wanted:
    """With neither field, whatever Argo CD or the workload's spec wants now."""

    version: str = ""
    revision: str = ""

    @classmethod
    def parse(cls, version: str | None, revision: str | None) -> "Wanted":
        """Refuses what could never be served, and what a pipeline's unset variable would turn into an open gate."""
        for option, value in (("--version", version), ("--revision", revision)):
            if value is not None and not value.strip():
                raise UserError(f"{option} is empty. Is the variable that should fill it set?")
        if version and revision:
            raise UserError("Choose one of --version and --revision.")
        wanted = cls((version or "").strip(), (revision or "").strip())
        if "/" in wanted.version:
            raise UserError("--version takes the version alone, such as 1.1.0, and not an image's name.")
        # A chart's version has dots. A branch name would never match, because Argo CD reports the hash behind it.
        if wanted.revision and not re.fullmatch(r"[0-9a-fA-F]{7,64}|[^/\s]*[.:][^/\s]*", wanted.revision):
            raise UserError("--revision takes at least 7 digits of a commit's hash, or a chart's version.")
        return wanted


@dataclass(frozen=True)
class StepCount:
    """How far one step is with what the gate waits for."""

    rollout: str  # its name
    step: int | None
    served: int
    tenants: int
    progress: Progress  # of the tenant that most needs a look
    pending: tuple[str, ...] = ()  # the first names


@dataclass(frozen=True)
class GateResult:
    outcome: Outcome
    line: str
    findings: tuple[Finding, ...] = ()  # what failed, or what may explain the wait
    overtaken: bool = False  # Argo CD has moved past the revision, so waiting longer would prove nothing
    steps: tuple[StepCount, ...] = ()  # only for a terminal


def decide(
    report: Report, first: Report, target: Target, wanted: Wanted, tracker: RevisionTracker | None = None
) -> GateResult:
    """`first` is the report that the wait began with, and `target` was found in it. One wait has one `tracker`."""
    tracker = tracker or RevisionTracker(wanted.revision)
    if not report.sets_visible:
        return GateResult(Outcome.WAITING, "Argo CD's objects cannot be read now.")
    scope = scope_of(report, target)
    tenants = [tenant for _, members in scope for tenant in members]
    if not scope or (isinstance(target, TenantApps) and len(tenants) < len(target.apps)):
        return GateResult(Outcome.FAILED, f"{target.name} was deleted, or is no longer watched.")
    for rollout, _ in scope if wanted.revision else ():
        tracker.observe(rollout)
    relevant = [pair for rollout, members in scope for pair in _relevant_findings(rollout, members)]
    definite = [(rollout, finding) for rollout, finding in relevant if finding.definite]
    if failures := tuple(f for rollout, f in definite if _is_of_the_change(f, rollout, first, wanted, tracker)):
        return GateResult(Outcome.FAILED, f"{target.name} failed.", failures)
    known = tuple(finding for _, finding in relevant)
    if not tenants:
        return GateResult(Outcome.WAITING, f"{target.name} has no apps yet.", known)
    urgency = list(phrases.PROGRESS_MARKS)
    lacks = ((t, still_lacks(t, rollout, wanted, tracker, report.at)) for rollout, members in scope for t in members)
    lacking = [(tenant, lack) for tenant, lack in lacks if lack]
    awaited = short_revisions([wanted.revision])
    if overtaken := [tenant for tenant, _ in lacking if wanted.revision and _is_overtaken(tenant, tracker)]:
        who = name_list([tenant.name for tenant in overtaken], 3)
        line = (
            f"Argo CD has moved past {awaited} to {short_revisions(overtaken[0].wanted_revisions)}, "
            f"and nothing proves that {who} served it. Wait for the later revision instead."
        )
        return GateResult(Outcome.WAITING, line, overtaken=True)
    if lacking:
        tenant, lack = min(lacking, key=lambda pair: urgency.index(pair[0].progress))
        count = f"{len(tenants) - len(lacking):,} of {len(tenants):,} served. " if len(tenants) > 1 else ""
        earlier = " That failure may be of an earlier change." if any(f.definite for f in tenant.findings) else ""
        return GateResult(Outcome.WAITING, f"{count}{tenant.name}: {lack}{earlier}", known)
    past = {tenant.app for tenant in tenants if wanted.revision and tracker.is_past(tenant)}
    # A notice about the set, such as one on an invalid app, says nothing about a tenant that is waited for alone.
    binding = [f for f in known if f.app or f.severity is not Severity.NOTICE or isinstance(target, Rollout)]
    seen = all(tenant.sight is Visibility.FULL and tenant.progress is not Progress.UNKNOWN for tenant in tenants)
    if seen and not isinstance(target, Rollout):
        # The set's findings on what cannot be seen or proved are then about its other tenants.
        binding = [f for f in binding if f.app or f.cause not in (Cause.CANNOT_SEE, Cause.NOT_PROVED)]
    if doubt := next((f for f in binding if Trait.SHUTS_GATE in f.cause.traits and f.app not in past), None):
        return GateResult(Outcome.WAITING, findings.in_brief(doubt), known)
    if past:
        return GateResult(Outcome.SERVED, f"{target.name} served {awaited}. Argo CD has moved on since.")
    if wanted.version and not any(tenant.workloads for tenant in tenants):
        return GateResult(Outcome.WAITING, f"{target.name} has no workload that could serve {wanted.version}.")
    return GateResult(Outcome.SERVED, _served(target.name, [w for t in tenants for w in t.workloads[:1]]))


def decide_workload(name: str, workload: WorkloadView | None, found: Sequence[Finding], wanted: Wanted) -> GateResult:
    """For a workload that no Argo CD manages, while it and its pods can be seen. It is None once it is gone."""
    if workload is None:
        return GateResult(Outcome.FAILED, f"{name} was deleted.")
    if wanted.version and (lack := serving.spec_lacks(workload, wanted.version)):
        return GateResult(Outcome.WAITING, lack)
    if failures := tuple(finding for finding in found if finding.definite):
        return GateResult(Outcome.FAILED, f"{name} failed.", failures)
    if lack := serving.workload_lacks(workload, wanted.version):
        return GateResult(Outcome.WAITING, f"{lack} {found[0].summary if found else ''}".rstrip(), tuple(found))
    return GateResult(Outcome.SERVED, _served(name, [workload]))


def scope_of(report: Report, target: Target) -> list[tuple[Rollout, Sequence[Tenant]]]:
    if isinstance(target, Rollout):
        return [(rollout, rollout.tenants) for rollout in report.rollouts if rollout.key == target.key]
    keys = {app.key for app in target.apps}
    members = ((rollout, [t for t in rollout.tenants if t.key in keys]) for rollout in report.rollouts)
    return [(rollout, tenants) for rollout, tenants in members if tenants]


def _relevant_findings(rollout: Rollout, members: Sequence[Tenant]) -> Iterator[tuple[Rollout, Finding]]:
    """The findings of these tenants and of their set, and those of the step that they wait behind."""
    apps: set[str | None] = {None, *(tenant.app for tenant in members)}
    if not apps.isdisjoint(rollout.blocked):
        apps |= {tenant.app for tenant in rollout.tenants if tenant.step == rollout.step}
    return ((rollout, finding) for finding in rollout.findings if finding.app in apps)


def _is_of_the_change(
    finding: Finding, rollout: Rollout, first: Report, wanted: Wanted, tracker: RevisionTracker
) -> bool:
    """Whether the failure belongs to the change that is waited for, and not to one before or after it."""
    tenant = next((tenant for tenant in rollout.tenants if tenant.app == finding.app), None)
    before = next((earlier for earlier in first.rollouts if earlier.key == rollout.key), None)
    inherited = before is not None and any(f.app == finding.app and f.definite for f in before.findings)
    if tenant is None:
        return not (inherited and (wanted.revision or wanted.version))  # A set's own fault has no revision.
    of_a_sync = Trait.BEFORE_SYNC not in finding.cause.traits
    if wanted.revision and of_a_sync and has_revision(tenant.tried_revisions, tracker.revision(tenant)):
        return True
    # Argo CD sees a new commit before it tries it, and meanwhile the old failure is still on show. After a revert the
    # app can be Synced again while the old commit's sync is still being retried.
    tried_another = tenant.tried_revisions not in ((), tenant.wanted_revisions)
    if of_a_sync and tried_another and (tenant.sync_status == "OutOfSync" or tenant.syncing):
        return False
    if wanted.version:
        then = next((t for t in before.tenants if t.key == tenant.key), None) if before else None
        tried_anew = then is not None and then.tried_revisions != tenant.tried_revisions
        if of_a_sync and (brought := tenant.wanted_version or _own_version(tenant)):
            return brought == wanted.version
        return not inherited or tried_anew or _is_after_version(tenant, rollout, wanted.version)
    if not wanted.revision:
        return True
    if tenant.hydration and tenant.hydration.phase == "Failed" and not of_a_sync:
        return has_revision([tenant.hydration.dry], wanted.revision) if tenant.hydration.dry else not inherited
    if tenant.sync_status in ("Synced", "OutOfSync") or tracker.is_past(tenant):
        return has_revision(tenant.wanted_revisions, tracker.revision(tenant))
    # Where manifests do not render, Argo CD reports the branch and no commit.
    return not inherited or any(has_revision(peer.tried_revisions, wanted.revision) for peer in rollout.tenants)


def _is_after_version(tenant: Tenant, rollout: Rollout, version: str) -> bool:
    """Signs that the tenant's commit brings this version: its hooks have it, or tenants on that commit do."""
    alike = [t for t in rollout.tenants if t.sync_status == "Synced" and t.wanted_revisions == tenant.wanted_revisions]
    if any(workload.wanted_version == version for t in alike for workload in t.workloads[:1]):
        return True
    templates = [hook.template for hook in tenant.hooks if hook.template]
    images = [c.image for t in templates for c in t.containers] + [v.image for t in templates for v in t.image_volumes]
    return any(image.partition("@")[0].endswith(f":{version}") for image in images)


def _own_version(tenant: Tenant) -> str:
    """The version that the tenant's commit brings, where its main workload or a hook shows that."""
    for workload in tenant.workloads[:1]:
        differs = any(
            r.status == "OutOfSync" and (r.kind, r.name) == (workload.kind, workload.name) for r in tenant.resources
        )
        if tenant.sync_status == "Synced" or (tenant.resources and not differs):
            return workload.wanted_version
        if tenant.hook_version != workload.wanted_version:
            return tenant.hook_version
    return ""


def still_lacks(tenant: Tenant, rollout: Rollout, wanted: Wanted, tracker: RevisionTracker, at: float) -> str:
    if not wanted.revision:
        return serving.tenant_lacks(tenant, rollout, wanted.version)
    revision, now = tracker.revision(tenant), short_revisions(tenant.wanted_revisions)
    if tracker.is_past(tenant):
        if tracker.has_served(tenant):
            return ""
        serves = tracker.synced_last(tenant) and serving.serves_last_sync(tenant, rollout)
        lack = "" if serves else f"Argo CD has moved on to {now}; it {phrases.serves(tenant)}."
    elif tenant.sight is Visibility.FULL and not has_revision(tenant.wanted_revisions, revision):
        lack = f"Argo CD is at {now or 'no revision'}, not at {short_revisions([revision])}."
    else:
        lack = serving.tenant_lacks(tenant, rollout, "")
    tracker.record(tenant, at, serves=not lack)
    return lack


def _is_overtaken(tenant: Tenant, tracker: RevisionTracker) -> bool:
    """A later commit that changes nothing for the tenant leaves the awaited revision's rollout under way."""
    goes_on = tenant.sync_status == "Synced" and tenant.progress is Progress.MOVING and tracker.synced_last(tenant)
    return tracker.is_past(tenant) and not goes_on and tenant.sight is not Visibility.STALE


def _served(name: str, workloads: Sequence[WorkloadView]) -> str:
    versions = [phrases.version_name(p.version) for w in workloads for p in w.pods if p.role is Role.SERVING]
    if not versions:
        return f"{name} is up to date, and runs no pods."
    what = name_list(sorted(set(versions)), 3)
    return f"{name} serves {what} on {phrases.counted(len(versions), 'pod')}, and no old pod is left."

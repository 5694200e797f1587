"""The decision behind `stepwatch wait`: served, failed, or not yet. It does no I/O.

If the gate opens early, a pipeline's next request reaches an old pod. If it fails on what an earlier commit left
behind, it fails the pipeline that brings the fix.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

from bot.diagnosis import annotations
from bot.errors import UserError
from bot.model.causes import Trait
from bot.model.report import Finding, Progress, Report, Role, Rollout, Tenant, Verdict, Visibility, WorkloadView
from bot.views import findings, phrases
from bot.views.names import Target, TenantApps

_HASH_LENGTH = 40


class Outcome(Enum):
    SERVED = 0
    FAILED = 1
    WAITING = 3  # The values are exit codes, and this one is given when the time is up.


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
class GateResult:
    outcome: Outcome
    line: str
    findings: tuple[Finding, ...] = ()  # what failed, or what may explain the wait


def decide(report: Report, first: Report, target: Target, wanted: Wanted) -> GateResult:
    """`first` is the report that the wait began with, and `target` was found in it."""
    if not report.sets_visible:
        return GateResult(Outcome.WAITING, "Argo CD's objects cannot be read now.")
    scope = _scope(report, target)
    tenants = [tenant for _, members in scope for tenant in members]
    if not scope or (isinstance(target, TenantApps) and len(tenants) < len(target.apps)):
        return GateResult(Outcome.FAILED, f"{target.name} was deleted, or is no longer watched.")
    relevant = [pair for rollout, members in scope for pair in _relevant_findings(rollout, members)]
    definite = [(rollout, finding) for rollout, finding in relevant if finding.definite]
    if failures := tuple(f for rollout, f in definite if _is_of_the_change(f, rollout, first, wanted)):
        return GateResult(Outcome.FAILED, f"{target.name} failed.", failures)
    known = tuple(finding for _, finding in relevant)
    if not tenants:
        return GateResult(Outcome.WAITING, f"{target.name} has no apps yet.", known)
    urgency = list(phrases.PROGRESS_MARKS)
    lacking = [(t, lack) for rollout, members in scope for t in members if (lack := _tenant_lacks(t, rollout, wanted))]
    if lacking:
        tenant, lack = min(lacking, key=lambda pair: urgency.index(pair[0].progress))
        count = f"{len(tenants) - len(lacking):,} of {len(tenants):,} served. " if len(tenants) > 1 else ""
        earlier = " That failure may be of an earlier change." if any(f.definite for f in tenant.findings) else ""
        return GateResult(Outcome.WAITING, f"{count}{tenant.name}: {lack}{earlier}", known)
    if doubt := next((finding for finding in known if Trait.SHUTS_GATE in finding.cause.traits), None):
        return GateResult(Outcome.WAITING, findings.in_brief(doubt), known)
    if wanted.version and not any(tenant.workloads for tenant in tenants):
        return GateResult(Outcome.WAITING, f"{target.name} has no workload that could serve {wanted.version}.")
    return GateResult(Outcome.SERVED, _served(target.name, [w for t in tenants for w in t.workloads[:1]]))


def decide_workload(name: str, workload: WorkloadView | None, found: Sequence[Finding], wanted: Wanted) -> GateResult:
    """For a workload that no Argo CD manages, while it and its pods can be seen. It is None once it is gone."""
    if workload is None:
        return GateResult(Outcome.FAILED, f"{name} was deleted.")
    if wanted.version and (lack := _spec_lacks(workload, wanted.version)):
        return GateResult(Outcome.WAITING, lack)
    if failures := tuple(finding for finding in found if finding.definite):
        return GateResult(Outcome.FAILED, f"{name} failed.", failures)
    if lack := _workload_lacks(workload, wanted.version):
        return GateResult(Outcome.WAITING, f"{lack} {found[0].summary if found else ''}".rstrip(), tuple(found))
    return GateResult(Outcome.SERVED, _served(name, [workload]))


def _scope(report: Report, target: Target) -> list[tuple[Rollout, Sequence[Tenant]]]:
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


def _is_of_the_change(finding: Finding, rollout: Rollout, first: Report, wanted: Wanted) -> bool:
    """Whether the failure belongs to the change that is waited for, and not to one before it."""
    tenant = next((tenant for tenant in rollout.tenants if tenant.app == finding.app), None)
    if tenant and wanted.revision and _has_revision(tenant.tried_revisions, wanted.revision):
        return True
    # Argo CD sees a new commit before it tries it, and meanwhile the old failure is still on show.
    if tenant and tenant.sync_status == "OutOfSync" and tenant.tried_revisions not in ((), tenant.wanted_revisions):
        return False
    if not (wanted.revision or wanted.version):
        return True
    before = next((earlier for earlier in first.rollouts if earlier.key == rollout.key), None)
    inherited = before is not None and any(f.app == finding.app and f.definite for f in before.findings)
    if tenant is None:
        return not inherited  # A set's own fault has no revision.
    then = next((t for t in before.tenants if t.key == tenant.key), None) if before else None
    if wanted.version:
        if tenant.wanted_version:
            return tenant.wanted_version == wanted.version
        tried_anew = then is not None and then.tried_revisions != tenant.tried_revisions
        return not inherited or tried_anew or _is_after_version(tenant, rollout, wanted.version)
    if tenant.sync_status in ("Synced", "OutOfSync"):
        return _has_revision(tenant.wanted_revisions, wanted.revision)
    # Where manifests do not render, Argo CD reports the branch and no commit.
    return not inherited or any(_has_revision(peer.tried_revisions, wanted.revision) for peer in rollout.tenants)


def _is_after_version(tenant: Tenant, rollout: Rollout, version: str) -> bool:
    """Signs that the tenant's commit brings this version: its spec or hooks have it, or tenants on that commit do."""
    alike = [t for t in rollout.tenants if t.sync_status == "Synced" and t.wanted_revisions == tenant.wanted_revisions]
    if any(workload.wanted_version == version for t in (tenant, *alike) for workload in t.workloads[:1]):
        return True
    templates = [hook.template for hook in tenant.hooks if hook.template]
    images = [c.image for t in templates for c in t.containers] + [v.image for t in templates for v in t.image_volumes]
    return any(image.partition("@")[0].endswith(f":{version}") for image in images)


def _has_revision(revisions: Sequence[str], wanted: str) -> bool:
    """A hash may be abbreviated. Anything else, such as a chart's version, must match whole."""
    return any(r == wanted or (len(r) >= _HASH_LENGTH and r.startswith(wanted.lower())) for r in revisions)


def _tenant_lacks(tenant: Tenant, rollout: Rollout, wanted: Wanted) -> str:
    """Why the tenant does not pass yet; empty if it does."""
    if tenant.sight is not Visibility.FULL:
        return f"it {phrases.serves(tenant)}."
    if wanted.revision and not _has_revision((*tenant.wanted_revisions, *tenant.synced_revisions), wanted.revision):
        seen = phrases.short_revisions(tenant.wanted_revisions) or "no revision"
        return f"Argo CD is at {seen}, not at {phrases.short_revisions([wanted.revision])}."
    if tenant.progress is not Progress.DONE:
        if tenant.findings:
            return tenant.findings[0].summary
        return f"{tenant.activity or tenant.progress}; it {phrases.serves(tenant)}."
    for at, workload in enumerate(tenant.workloads):
        version = "" if at else wanted.version  # Workloads beside the main one have versions of their own.
        if lack := _spec_lacks(workload, version) or _workload_lacks(workload, version):
            return lack
    if tenant.workloads and annotations.read(tenant.annotations, rollout.annotations).probe:
        silent = [pod.name for pod in tenant.workloads[0].pods if pod.role is Role.SERVING and not pod.answer]
        if silent:
            return f"no version has come from {phrases.name_list(silent, 3)}."
    return "" if tenant.verdict is Verdict.CURRENT else f"it is {tenant.verdict}, and {phrases.serves(tenant)}."


def _spec_lacks(workload: WorkloadView, version: str) -> str:
    if not version or workload.wanted_version == version:
        return ""
    return (
        f"{workload.kind}/{workload.name} still wants {phrases.version_name(workload.wanted_version)}, not {version}."
    )


def _workload_lacks(workload: WorkloadView, version: str) -> str:
    name = f"{workload.kind}/{workload.name}"
    serving = [pod for pod in workload.pods if pod.role is Role.SERVING]
    new = [pod for pod in serving if pod.updated and version in ("", pod.version)]
    old = [pod for pod in workload.pods if not pod.updated or version not in ("", pod.version)]
    if len(new) < workload.replicas or old:
        left = f", {phrases.counted(len(old), 'old pod')} left" if old else ""
        return f"{name} has {len(new):,} of {phrases.counted(workload.replicas, 'new pod')} serving{left}."
    if len({pod.version for pod in serving}) > 1 or len({pod.digest for pod in serving} - {""}) > 1:
        return f"{name} serves more than one image."
    return "" if workload.settled else f"{name} has not finished its rollout."


def _served(name: str, workloads: Sequence[WorkloadView]) -> str:
    versions = [phrases.version_name(p.version) for w in workloads for p in w.pods if p.role is Role.SERVING]
    if not versions:
        return f"{name} is up to date, and runs no pods."
    what = phrases.name_list(sorted(set(versions)), 3)
    return f"{name} serves {what} on {phrases.counted(len(versions), 'pod')}, and no old pod is left."

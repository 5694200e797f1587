"""What one tenant's state says of a release: whether it needs one, how far it is, and whether it is going back."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from bot.diagnosis.tenant import revert
from bot.model.release import Commit, CommitRole, Deployed, TenantChange, TenantRelease
from bot.model.report import Progress, Role, Severity, Tenant, Visibility
from bot.model.revisions import is_commit
from bot.views import phrases
from bot.views.release import own_new_version
from bot.views.serving import is_proved

Commits = Mapping[str, Commit]  # by revision

_RESOURCES = 20
_IMAGES = 12


class Member(NamedTuple):
    """A tenant of a running release."""

    record: TenantRelease
    change: TenantChange


def in_sync(tenant: Tenant) -> bool:
    return tenant.sync_status == "Synced"


def needs_sync(tenant: Tenant) -> bool:
    return tenant.sync_status == "OutOfSync"


def version(tenant: Tenant) -> str:
    """What its main workload's spec in the cluster wants."""
    return tenant.workloads[0].wanted_version if tenant.workloads else ""


def first_deployed(tenant: Tenant) -> Deployed:
    """What a tenant that was never seen before had, before whatever it is getting now."""
    if in_sync(tenant) and (_old_pod_version(tenant) or sync_failed(tenant)):
        return Deployed(revert.old_revisions(tenant), _old_pod_version(tenant))
    return Deployed(tenant.synced_revisions, _old_pod_version(tenant) or version(tenant))


def has_new_revision(tenant: Tenant, deployed: Deployed, since: float) -> bool:
    """Whether it is getting, or got after `since`, a change that `deployed` lacks. Drift is no such change."""
    if needs_sync(tenant):
        return tenant.wanted_revisions != deployed.revisions
    # Argo CD may sync a commit that changes nothing, so a sync that was not seen to be needed must show an effect.
    synced_new = tenant.tried_revisions == tenant.wanted_revisions != deployed.revisions
    if has_other_version(tenant, deployed):
        return synced_new or (tenant.sync_started or 0) > since
    return synced_new and bool(_old_pod_version(tenant) or sync_failed(tenant))


def has_other_version(tenant: Tenant, deployed: Deployed) -> bool:
    return bool(deployed.version) and version(tenant) not in ("", deployed.version)


def join(tenant: Tenant, deployed: Deployed, before: Tenant | None) -> Member:
    untouched = before or tenant
    old_images = _images(untouched) if version(untouched) == deployed.version and not _has_synced(untouched) else ()
    record = TenantRelease(tenant.key, tenant.name, tenant.step, old_version=deployed.version)
    return Member(record, TenantChange(deployed.revisions, deployed.revisions, old_images))


def advance(member: Member, tenant: Tenant, commits: Commits, now: float, *, watched: bool) -> Member:
    """`watched` says that the tenant's state just before this one was seen too."""
    record, change = member
    moved = tenant.compared and tenant.wanted_revisions != change.revisions
    progress, proved = _progress(record, tenant, moved=moved)
    new_version = version(tenant) if progress is Progress.DONE and in_sync(tenant) else wanted_version(tenant)
    new_version = new_version or ("" if moved and needs_sync(tenant) else record.new_version)
    record = replace(
        record,
        name=tenant.name,
        step=tenant.step,
        progress=progress,
        proved=proved,
        new_version=new_version,
        back=is_back(member, tenant, commits) if tenant.compared else record.back,
        had_other_version=record.had_other_version or new_version not in ("", record.old_version),
    )
    if tenant.tried_revisions != record.synced and not commits.keys().isdisjoint(tenant.tried_revisions):
        began = record.began or min(tenant.sync_started or now, now)
        record = replace(record, began=began, synced=tenant.tried_revisions, resynced=bool(record.synced))
    if record.done and (record.synced or not record.back):
        record = _with_serving_time(record, tenant, now, watched=watched, was_done=member.record.done)
    return Member(record, _change(change, tenant) if tenant.compared else change)


def wanted_version(tenant: Tenant) -> str:
    """The version of the revision that it wants, if anything shows it yet."""
    return own_new_version(tenant, tenant.wanted_revisions) if tenant.compared else ""


def is_back(member: Member, tenant: Tenant, commits: Commits) -> bool:
    """Whether Git wants for it again what it had before the release."""
    record, change = member
    roles = {commits[revision].role for revision in tenant.wanted_revisions if revision in commits}
    if not roles:
        return tenant.wanted_revisions == change.old_revisions
    if roles == {CommitRole.FIRST}:
        return False
    if record.had_other_version:
        return bool(record.old_version) and wanted_version(tenant) == record.old_version
    # It matches Git although nothing of the release was ever applied to it.
    applied = any(revision in commits for revision in (*tenant.tried_revisions, *record.synced))
    return in_sync(tenant) and (tenant.before_apply or not applied) and version(tenant) == record.old_version


def _progress(record: TenantRelease, tenant: Tenant, *, moved: bool) -> tuple[Progress, bool]:
    if in_sync(tenant) and not tenant.syncing:
        if is_proved(tenant):
            return Progress.DONE, True
        lasting = tenant.doubt is not None and not (tenant.doubt.pending or tenant.doubt.passing)
        untraced = tenant.progress is Progress.UNKNOWN and lasting
        if untraced or (tenant.progress is Progress.DONE and tenant.sight is Visibility.HUB_ONLY):
            return Progress.DONE, False
    # Scaling, a restart or drift does not take the release away from a tenant that has it.
    failing = phrases.is_down(tenant) or any(found.severity is Severity.FAULT for found in tenant.findings)
    same_pods = version(tenant) == record.new_version and len(tenant.serving) < 2
    if record.done and same_pods and not failing and not (moved and needs_sync(tenant)):
        return Progress.DONE, record.proved
    return Progress.MOVING if tenant.progress is Progress.DONE else tenant.progress, False


def _with_serving_time(
    record: TenantRelease, tenant: Tenant, now: float, *, watched: bool, was_done: bool
) -> TenantRelease:
    serving = (phrases.version_list(tenant.serving) if tenant.serving else record.new_version) * record.proved
    if record.served and serving == record.served_version and (was_done or (tenant.sync_started or 0) <= record.served):
        return record
    if watched:
        return replace(record, served=now, served_version=serving, estimated=False)
    pods = (pod for workload in tenant.workloads for pod in workload.pods if pod.role is Role.SERVING)
    last_sign = max(filter(None, (tenant.sync_started, *(pod.since for pod in pods))), default=now)
    return replace(record, served=min(last_sign, now), served_version=serving, estimated=True)


def _change(change: TenantChange, tenant: Tenant) -> TenantChange:
    if in_sync(tenant):
        return replace(change, revisions=tenant.wanted_revisions, new_images=_images(tenant))
    differing = (one.ref.title for one in tenant.resources if one.status == "OutOfSync" and not one.hook)
    resources = sorted({*change.resources, *differing})
    url = tenant.compare_url
    for synced, old in zip(tenant.synced_revisions, change.old_revisions, strict=False):
        if is_commit(synced):  # After a fix, the link still has to begin where the release did.
            url = url.replace(synced, old)
    return replace(
        change,
        revisions=tenant.wanted_revisions,
        resources=tuple(resources[:_RESOURCES]),
        more_resources=max(change.more_resources, len(resources) - _RESOURCES),
        compare_url=url or change.compare_url,
    )


def _images(tenant: Tenant) -> tuple[str, ...]:
    return tuple(dict.fromkeys(image for workload in tenant.workloads for image in workload.images))[:_IMAGES]


def _old_pod_version(tenant: Tenant) -> str:
    pods = tenant.workloads[0].pods if tenant.workloads else ()
    return next((pod.version for pod in pods if not pod.updated and pod.role is Role.SERVING), "")


def sync_failed(tenant: Tenant) -> bool:
    return any(found.retry for found in tenant.findings)


def _has_synced(tenant: Tenant) -> bool:
    """Whether a sync that is running, or has failed, may have changed its workloads already."""
    return (tenant.syncing or sync_failed(tenant)) and not tenant.before_apply

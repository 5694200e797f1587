"""Applications."""

import re
from itertools import groupby, pairwise

from msgspec import field

from bot.cluster.decode._wire import Named, Object, Pool, Time, Wire, WireCondition, identity, pooled, seconds
from bot.model.argocd import (
    App,
    Hydration,
    Operation,
    Resource,
    Source,
    Task,
)
from bot.model.base import ObjectRef

# A pointer or jq path to an image, or to anything that holds one.
_COVERS_IMAGE = re.compile(r"(?:image|spec|template|[cC]ontainers(?:/\d+|\[\d*\]\??)?|select\(.*\))\W*$")
_REPEATED_WITHIN = 300  # RollingSync often syncs an app twice in a row.


class _Source(Wire, frozen=True):
    repo_url: str = field(default="", name="repoURL")
    target_revision: str = ""
    chart: str = ""


class _SyncSource(Wire, frozen=True):
    target_branch: str = ""


class _Hydrator(Wire, frozen=True):
    dry_source: _Source = _Source()
    sync_source: _SyncSource = _SyncSource()


class _Destination(Wire, frozen=True):
    server: str = ""
    name: str = ""
    namespace: str = ""


class _Automated(Wire, frozen=True):
    enabled: bool = True
    self_heal: bool = False
    allow_empty: bool = False


class _AppPolicy(Wire, frozen=True):
    automated: _Automated | None = None
    sync_options: tuple[str, ...] = ()


class _Ignored(Wire, frozen=True):
    group: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""
    json_pointers: tuple[str, ...] = ()
    jq_path_expressions: tuple[str, ...] = ()


class _AppSpec(Wire, frozen=True):
    ignore_differences: tuple[_Ignored, ...] = ()
    project: str = ""
    source: _Source | None = None
    sources: tuple[_Source, ...] = ()
    source_hydrator: _Hydrator | None = None
    destination: _Destination = _Destination()
    sync_policy: _AppPolicy = _AppPolicy()


class _Revised(Wire, frozen=True):
    revision: str = ""
    revisions: tuple[str, ...] = ()


class _Sync(_Revised, frozen=True):
    status: str = ""


class _Deployed(_Revised, frozen=True):
    deployed_at: Time = None
    deploy_started_at: Time = None


class _Health(Wire, frozen=True):
    status: str = ""
    message: str = ""
    last_transition_time: Time = None


class _Item(Wire, frozen=True):
    kind: str = ""
    name: str = ""
    namespace: str = ""
    group: str = ""
    status: str = ""


class _Resource(_Item, frozen=True):
    hook: bool = False
    requires_pruning: bool = False
    sync_wave: int = 0
    health: _Health = _Health()


class _Task(_Item, frozen=True):
    message: str = ""
    hook_type: str = ""
    hook_phase: str = ""
    sync_phase: str = ""
    images: tuple[str, ...] = ()


class _SyncResult(_Revised, frozen=True):
    resources: tuple[_Task, ...] = ()


class _Initiator(Wire, frozen=True):
    username: str = ""
    automated: bool = False


class _Retry(Wire, frozen=True):
    limit: int = 0


class _SyncOptions(Wire, frozen=True):
    dry_run: bool = False
    resources: tuple[Named, ...] = ()


class _SyncRequest(Wire, frozen=True):
    sync: _SyncOptions = _SyncOptions()
    initiated_by: _Initiator = _Initiator()
    retry: _Retry = _Retry()


class _Phased(Wire, frozen=True):
    phase: str = ""
    message: str = ""


class _OperationState(_Phased, frozen=True):
    started_at: Time = None
    finished_at: Time = None
    retry_count: int = 0
    operation: _SyncRequest = _SyncRequest()
    sync_result: _SyncResult = _SyncResult()


class _HydrateOperation(_Phased, frozen=True):
    started_at: Time = None
    dry_sha: str = field(default="", name="drySHA")
    hydrated_sha: str = field(default="", name="hydratedSHA")


class _Hydration(Wire, frozen=True):
    current_operation: _HydrateOperation = _HydrateOperation()
    last_successful_operation: _HydrateOperation = _HydrateOperation()


class _Summary(Wire, frozen=True):
    images: tuple[str, ...] = ()


class _AppStatus(Wire, frozen=True):
    summary: _Summary = _Summary()
    controller_namespace: str = ""
    sync: _Sync = _Sync()
    health: _Health = _Health()
    reconciled_at: Time = None
    conditions: tuple[WireCondition, ...] = ()
    resources: tuple[_Resource, ...] = ()
    operation_state: _OperationState | None = None
    history: tuple[_Deployed, ...] = ()
    source_hydrator: _Hydration = _Hydration()


class AppObject(Object, frozen=True):
    spec: _AppSpec = _AppSpec()
    status: _AppStatus = _AppStatus()
    operation: _SyncRequest | None = None


def app(read: AppObject, pool: Pool) -> App:
    metadata, spec, status = read.metadata, read.spec, read.status
    automated = spec.sync_policy.automated
    deployed, *_ = repeats = _repeats(status.history or (_Deployed(),))
    hydration = status.source_hydrator.current_operation
    return App(
        **identity(metadata),
        labels=pool.labels(metadata.labels),
        annotations=pool.own_annotations(metadata),
        project=pooled(spec.project),
        sources=pool.share(_sources(spec, pool)),
        destination=pool.text(_without_credentials(spec.destination.server) or spec.destination.name),
        destination_namespace=pooled(spec.destination.namespace),
        controller_namespace=pooled(status.controller_namespace),
        auto_sync=automated is not None and automated.enabled,
        self_heal=automated is not None and automated.self_heal,
        allow_empty=automated is not None and automated.allow_empty,
        skip_reconcile=metadata.annotations.get("argocd.argoproj.io/skip-reconcile", "").lower() in ("true", "t", "1"),
        sync_requested=read.operation is not None,
        sync_status=pooled(status.sync.status),
        revisions=_revisions(status.sync, pool),
        health=pooled(status.health.status),
        health_message=pool.text(status.health.message),
        health_changed=seconds(status.health.last_transition_time),
        reconciled=seconds(status.reconciled_at),
        conditions=pool.conditions(status.conditions),
        resources=tuple(_resource(resource, pool) for resource in status.resources),
        operation=_operation(status.operation_state, pool) if status.operation_state else None,
        deployed_revisions=_revisions(deployed, pool),
        deployed=seconds(deployed.deployed_at),
        hydration_error=(pool.text(hydration.message) or "Failed") if hydration.phase == "Failed" else "",
        images=pool.share(status.summary.images),
        ignored_images=pool.share(tuple(map(_ignored, filter(_covers_image, spec.ignore_differences)))),
        first_deployed=seconds(repeats[-1].deploy_started_at),
        repeated=len(repeats) > 1,
        past_revisions=pool.share(tuple(past for past, _ in groupby(_revisions(d, pool) for d in status.history))[:-1]),
        hydration=_hydration(status.source_hydrator, pool),
        sync_options=pooled(",".join(spec.sync_policy.sync_options)),
    )


def _covers_image(ignored: _Ignored) -> bool:
    paths = ignored.json_pointers + ignored.jq_path_expressions
    return any(_COVERS_IMAGE.search(path[-200:]) and not re.search("env|olume|annotations", path) for path in paths)


def _ignored(ignored: _Ignored) -> ObjectRef:
    return ObjectRef(ignored.group.strip("*"), ignored.kind.strip("*"), ignored.namespace, ignored.name)


def _repeats(history: tuple[_Deployed, ...]) -> list[_Deployed]:
    """The last sync, followed by the earlier ones that it repeated."""
    found = [history[-1]]
    for later, earlier in pairwise(reversed(history)):
        same = (later.revision, later.revisions) == (earlier.revision, earlier.revisions)
        if not same or (seconds(later.deploy_started_at) or 0) - (seconds(earlier.deployed_at) or 0) > _REPEATED_WITHIN:
            break
        found.append(earlier)
    return found


def _sources(spec: _AppSpec, pool: Pool) -> tuple[Source, ...]:
    if hydrator := spec.source_hydrator:
        sources: tuple[_Source, ...] = (_Source(hydrator.dry_source.repo_url, hydrator.sync_source.target_branch),)
    else:
        sources = spec.sources or ((spec.source,) if spec.source else ())
    return tuple(Source(pool.text(_without_credentials(s.repo_url)), s.target_revision, s.chart) for s in sources)


def _without_credentials(url: str) -> str:
    scheme, separator, rest = url.partition("://")
    authority, slash, path = rest.partition("/")
    user, _, host = authority.rpartition("@")
    if not user or (scheme == "ssh" and ":" not in user):
        return url
    return scheme + separator + host + slash + path


def _revisions(revised: _Revised, pool: Pool) -> tuple[str, ...]:
    return pool.share(revised.revisions or ((revised.revision,) if revised.revision else ()))


def _item(item: _Item) -> tuple[str, str, str, str, str]:
    return pooled(item.kind), pooled(item.name), pooled(item.namespace), pooled(item.group), pooled(item.status)


def _hydration(read: _Hydration, pool: Pool) -> Hydration | None:
    now, last = read.current_operation, read.last_successful_operation
    if not (now.phase or last.dry_sha):
        return None
    return pool.share(Hydration(now.phase, seconds(now.started_at), now.dry_sha, last.dry_sha, last.hydrated_sha))


def _resource(read: _Resource, pool: Pool) -> Resource:
    health = pooled(read.health.status), pool.text(read.health.message)
    return Resource(*_item(read), read.hook, read.requires_pruning, *health, wave=read.sync_wave)


def _task(task: _Task, pool: Pool) -> Task:
    phases = pooled(task.hook_type), pooled(task.hook_phase), pooled(task.sync_phase)
    return Task(*_item(task), pool.text(task.message), *phases, images=pool.share(task.images))


def _operation(state: _OperationState, pool: Pool) -> Operation:
    return Operation(
        phase=pooled(state.phase),
        message=pool.text(state.message),
        started=seconds(state.started_at),
        finished=seconds(state.finished_at),
        retry_count=state.retry_count,
        retry_limit=state.operation.retry.limit,
        revisions=_revisions(state.sync_result, pool),
        tasks=tuple(_task(task, pool) for task in state.sync_result.resources),
        username=pool.text(state.operation.initiated_by.username),
        automated=state.operation.initiated_by.automated,
        dry_run=state.operation.sync.dry_run,
        partial=bool(state.operation.sync.resources),
    )

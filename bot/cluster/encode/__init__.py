"""Turns records back into Kubernetes objects, which decode to the same records.

A snapshot made this way holds no field that diagnosis does not use: no Secret, env value, Helm value or manifest.
"""

from collections.abc import Callable
from typing import Any

from bot.cluster.encode import _argocd, _objects, _pods, _workloads
from bot.cluster.encode._fields import Fields, compact, timestamp
from bot.cluster.kinds import RESOURCES
from bot.model.base import ANNOTATION_PREFIX, Kind, Owner, Record
from bot.model.evidence import Event
from bot.model.objects import ApiObject
from bot.text.redaction import Redactor

__all__ = ["document", "event", "timestamp"]

_KINDS: dict[Kind, Callable[[Any], Fields]] = {
    Kind.APPLICATION_SET: _argocd.app_set,
    Kind.APPLICATION: _argocd.app,
    Kind.APP_PROJECT: _argocd.project,
    Kind.DEPLOYMENT: _workloads.deployment,
    Kind.STATEFUL_SET: _workloads.stateful_set,
    Kind.DAEMON_SET: _workloads.daemon_set,
    Kind.ROLLOUT: _workloads.rollout,
    Kind.ANALYSIS_RUN: _workloads.analysis_run,
    Kind.REPLICA_SET: _workloads.replica_set,
    Kind.JOB: _pods.job,
    Kind.POD: _pods.pod,
    Kind.SERVICE: _workloads.service,
    Kind.ENDPOINT_SLICE: _workloads.endpoint_slice,
}


def document(kind: Kind, record: Record, redactor: Redactor) -> Fields:
    return _document(RESOURCES[kind].api_version, kind.value, record, _KINDS[kind](record), redactor)


def api_object(record: ApiObject, redactor: Redactor) -> Fields:
    return _document(record.api_version, record.kind, record, _objects.api_object(record), redactor)


def _document(api_version: str, kind: str, record: Record, fields: Fields, redactor: Redactor) -> Fields:
    own = fields.pop("metadata", {})
    # Records keep stepwatch's annotations as they are, since a probe's URL has to work.
    annotations = {ANNOTATION_PREFIX + k: redactor.clean(v) for k, v in getattr(record, "annotations", {}).items()}
    metadata = compact(
        name=record.name,
        namespace=record.namespace,
        uid=record.uid,
        creationTimestamp=timestamp(record.created),
        deletionTimestamp=timestamp(record.deleted),
        ownerReferences=[_owner(owner, controller=not index) for index, owner in enumerate(record.owners)],
        **own | {"annotations": annotations | own.get("annotations", {})},
    )
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def _owner(owner: Owner, *, controller: bool) -> Fields:
    # Records keep only the owner's group. Any version names the same object.
    api_version = None if owner.group is None else f"{owner.group}/v1".lstrip("/")
    return compact(apiVersion=api_version, kind=owner.kind, name=owner.name, uid=owner.uid, controller=controller)


def event(namespace: str, number: int, event: Event) -> Fields:
    return compact(
        apiVersion="v1",
        kind="Event",
        metadata={"name": f"{event.name}.{number}", "namespace": namespace},
        involvedObject=compact(kind=event.kind, name=event.name, uid=event.uid),
        type=event.type,
        reason=event.reason,
        message=event.message,
        count=event.count,
        firstTimestamp=timestamp(event.first),
        lastTimestamp=timestamp(event.last),
    )

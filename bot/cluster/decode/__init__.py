"""Turns Kubernetes objects into the model's records.

Each kind has a wire type that names the few fields in use, so the parser skips the rest without building it.
An object that does not fit its wire type is converted field by field, and an invalid field takes its default.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from bot.cluster.decode import _app_sets, _apps, _events, _objects, _pods, _projects, _rollouts, _workloads
from bot.cluster.decode._lenient import parse_leniently
from bot.cluster.decode._wire import Object, Pool, Wire
from bot.cluster.kinds import kind_of
from bot.model.base import Kind, Record
from bot.model.evidence import Event
from bot.model.objects import ApiObject
from bot.text.redaction import Redactor

__all__ = ["Decoder", "Document", "Header", "Object", "Wire", "parse"]

Document = bytes | msgspec.Raw | dict[str, Any]
"""One object, as JSON or already parsed."""

W = TypeVar("W", bound=Wire)

_KINDS: dict[Kind, tuple[type[Object], Callable[[Any, Pool], Record]]] = {
    Kind.APPLICATION_SET: (_app_sets.SetObject, _app_sets.app_set),
    Kind.APPLICATION: (_apps.AppObject, _apps.app),
    Kind.APP_PROJECT: (_projects.ProjectObject, _projects.project),
    Kind.DEPLOYMENT: (_workloads.WorkloadObject, _workloads.deployment),
    Kind.STATEFUL_SET: (_workloads.WorkloadObject, _workloads.stateful_set),
    Kind.DAEMON_SET: (_workloads.WorkloadObject, _workloads.daemon_set),
    Kind.ROLLOUT: (_rollouts.RolloutObject, _rollouts.rollout),
    Kind.ANALYSIS_RUN: (_rollouts.AnalysisRunObject, _rollouts.analysis_run),
    Kind.REPLICA_SET: (_workloads.ReplicaSetObject, _workloads.replica_set),
    Kind.JOB: (_pods.JobObject, _pods.job),
    Kind.POD: (_pods.PodObject, _pods.pod),
    Kind.SERVICE: (_workloads.ServiceObject, _workloads.service),
    Kind.ENDPOINT_SLICE: (_workloads.SliceObject, _workloads.endpoint_slice),
}


class Header(Wire, frozen=True):
    api_version: str = ""
    kind: str = ""


def parse(document: Document, shape: type[W]) -> W:
    """Never raises: a document that is no object at all gives the shape's defaults."""
    try:
        if isinstance(document, dict):
            return msgspec.convert(document, shape)
        return msgspec.json.decode(document, type=shape)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return parse_leniently(document, shape)


class Decoder:
    """Records from one decoder share their equal parts. It may serve any number of threads."""

    def __init__(self, redactor: Redactor) -> None:
        self._pool = Pool(redactor)

    def decode(self, document: Document) -> tuple[Kind, Record] | None:
        """None for a kind that is not read, and for an object without a name."""
        header = parse(document, Header)
        kind = kind_of(header.api_version, header.kind)
        if kind is None:
            return None
        record = self.record(kind, self.read(kind, document))
        return (kind, record) if record.name else None

    def read(self, kind: Kind, document: Document) -> Object:
        """The cheap half of decoding, after which an object of no interest can be dropped by its metadata."""
        return parse(document, _KINDS[kind][0])

    def record(self, kind: Kind, read: Object) -> Record:
        return _KINDS[kind][1](read, self._pool)

    def api_object(self, document: Document) -> ApiObject:
        """An object of any kind, also of one that has a record of its own."""
        read, contents = parse(document, _objects.TypedObject), parse(document, _objects.Contents)
        return _objects.api_object(read, contents, self._pool)

    def event(self, document: Document) -> tuple[str, Event]:
        """An event of either API group, and its namespace."""
        return _events.event(parse(document, _events.EventObject), self._pool)

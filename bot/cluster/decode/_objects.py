"""Objects of any kind. Only the listed fields are kept, because a custom resource may hold credentials anywhere."""

from collections.abc import Iterator, Sequence
from sys import intern
from typing import Any

from bot.cluster.decode._wire import Object, Pool, Wire, WireCondition, identity
from bot.model.objects import ApiObject

# A star stands for each item of a list.
_FIELDS = """
    status.observedGeneration status.phase status.state status.message status.reason status.phaseReason
    spec.image spec.replicas spec.suspend spec.paused spec.template.spec.containers.*.image
    spec.targetRef.kind spec.targetRef.name status.canaryWeight status.lastAppliedSpec status.lastPromotedSpec
    status.latestCreatedRevisionName status.latestReadyRevisionName
    status.traffic.*.revisionName status.traffic.*.percent status.traffic.*.latestRevision
"""
_PATHS = [path.split(".") for path in _FIELDS.split()]
_MOST_ITEMS = 20
_ARGOCD_ANNOTATIONS = ("argocd.argoproj.io/", "helm.sh/")


class _Conditions(Wire, frozen=True):
    conditions: tuple[WireCondition, ...] = ()


class TypedObject(Object, frozen=True):
    api_version: str = ""
    kind: str = ""
    status: _Conditions = _Conditions()


class Contents(Wire, frozen=True):
    spec: Any = None
    status: Any = None


def api_object(read: TypedObject, contents: Contents, pool: Pool) -> ApiObject:
    metadata, parts = read.metadata, {"spec": contents.spec, "status": contents.status}
    annotations = {k: pool.text(v) for k, v in metadata.annotations.items() if k.startswith(_ARGOCD_ANNOTATIONS)}
    return ApiObject(
        **identity(metadata),
        api_version=intern(read.api_version),
        kind=intern(read.kind),
        labels=pool.labels(metadata.labels),
        annotations=pool.own_annotations(metadata),
        argocd_annotations=pool.labels(annotations),
        finalizers=pool.share(metadata.finalizers),
        generation=metadata.generation,
        conditions=pool.conditions(read.status.conditions),
        fields=pool.labels({key: pool.text(text) for path in _PATHS for key, text in _values(parts, path, ())}),
    )


def _values(value: Any, path: Sequence[str], taken: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    if not path:
        if isinstance(value, str | int | float):
            yield ".".join(taken), str(value).lower() if isinstance(value, bool) else str(value)
    elif path[0] == "*" and isinstance(value, list):
        for index, item in enumerate(value[:_MOST_ITEMS]):
            yield from _values(item, path[1:], (*taken, str(index)))
    elif isinstance(value, dict) and path[0] in value:
        yield from _values(value[path[0]], path[1:], (*taken, path[0]))

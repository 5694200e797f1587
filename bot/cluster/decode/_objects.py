"""Objects of any kind. Only the listed fields are kept, because a custom resource may hold credentials anywhere."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from bot.cluster.decode._wire import Object, Pool, Wire, WireCondition, identity, pooled
from bot.model.objects import ApiObject

# A star stands for each item of a list.
_FIELDS = """
    status.observedGeneration
    spec.image spec.replicas spec.suspend spec.paused spec.template.spec.containers.*.image
    spec.containers.*.image spec.imageName spec.image.repository spec.image.tag spec.imageTag spec.tag spec.version
    spec.namespace spec.targetNamespace status.namespace
    status.iterations spec.targetRef.kind spec.targetRef.name status.canaryWeight spec.analysis.interval
    status.latestCreatedRevisionName status.latestReadyRevisionName
    status.traffic.*.revisionName status.traffic.*.percent status.traffic.*.latestRevision
    status.loadBalancer.ingress.*.ip status.loadBalancer.ingress.*.hostname spec.ingressClassName spec.storageClassName
    spec.scaleTargetRef.kind spec.scaleTargetRef.name spec.duration status.lastScheduleTime status.lastSuccessfulTime
"""
# Operators without conditions name their state as they like: status.phase, status.applicationState.errorMessage.
_STATE_FIELD = re.compile(r"[a-z]{0,30}(phase|state|status|health|ready|message|reason|error)", re.I)
_SECTION = re.compile(r"[a-z]{1,40}", re.I)

_PATHS = [tuple(path.split(".")) for path in _FIELDS.split()]
_MOST_ITEMS = 20
_ARGOCD_ANNOTATIONS = ("argocd.argoproj.io/", "helm.sh/")


class _Conditions(Wire, frozen=True):
    conditions: tuple[WireCondition, ...] = ()


class _Status(_Conditions, frozen=True):
    # Gateway API keeps conditions for each listener, each parent of a route and each ancestor of a policy.
    listeners: tuple[_Conditions, ...] = ()
    parents: tuple[_Conditions, ...] = ()
    ancestors: tuple[_Conditions, ...] = ()

    @property
    def all(self) -> tuple[WireCondition, ...]:
        parts = (self, *self.listeners, *self.parents, *self.ancestors)
        return tuple(condition for part in parts[:_MOST_ITEMS] for condition in part.conditions)


class TypedObject(Object, frozen=True):
    api_version: str = ""
    kind: str = ""
    status: _Status = _Status()


class Contents(Wire, frozen=True):
    spec: Any = None
    status: Any = None


def api_object(read: TypedObject, contents: Contents, pool: Pool) -> ApiObject:
    metadata, parts = read.metadata, {"spec": contents.spec, "status": contents.status}
    annotations = {k: pool.text(v) for k, v in metadata.annotations.items() if k.startswith(_ARGOCD_ANNOTATIONS)}
    present = {(part, name) for part, fields in parts.items() if isinstance(fields, dict) for name in fields}
    paths = (*(path for path in _PATHS if path[:2] in present), *islice(_state_paths(contents.status), _MOST_ITEMS))
    return ApiObject(
        **identity(metadata),
        api_version=pooled(read.api_version),
        kind=pooled(read.kind),
        labels=pool.labels(metadata.labels),
        annotations=pool.own_annotations(metadata),
        argocd_annotations=pool.labels(annotations),
        finalizers=pool.share(metadata.finalizers),
        generation=metadata.generation,
        conditions=pool.conditions(read.status.all),
        fields=pool.labels({key: pool.text(text) for path in paths for key, text in _values(parts, path, ())}),
    )


def _state_paths(status: Any) -> Iterator[tuple[str, ...]]:
    """Yields the fields of a status, and of its sections, whose names say that they hold a state or explain one."""
    sections = status.items() if isinstance(status, dict) else ()
    yield from (("status", name) for name, _ in sections if _STATE_FIELD.fullmatch(str(name)))
    for name, section in sections:
        if isinstance(section, dict) and _SECTION.fullmatch(str(name)):
            yield from (("status", name, inner) for inner in section if _STATE_FIELD.fullmatch(str(inner)))


def _values(value: Any, path: Sequence[str], taken: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    if not path:
        if isinstance(value, str | int | float):
            yield ".".join(taken), str(value).lower() if isinstance(value, bool) else str(value)
    elif path[0] == "*" and isinstance(value, list):
        for index, item in enumerate(value[:_MOST_ITEMS]):
            yield from _values(item, path[1:], (*taken, str(index)))
    elif isinstance(value, dict) and path[0] in value:
        yield from _values(value[path[0]], path[1:], (*taken, path[0]))

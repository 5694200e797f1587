"""What all wire types share, and the pool that lets equal values be one object."""

from collections.abc import Hashable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, TypeVar, cast

from msgspec import Struct, field

from bot.model.base import ANNOTATION_PREFIX, NO_LABELS, Condition, Labels, Owner, group_of
from bot.text.redaction import Redactor

Time = datetime | None
H = TypeVar("H", bound=Hashable)

_LONGEST_TEXT = 8_000
_CUT = " [… cut …] "
_KEPT_END = 1_000
# Lists arrive sorted by namespace, so equal values are near each other and a small pool finds most of them.
_POOL_SIZE = 4_096
_LONGEST_POOLED_TEXT = 500

pooled = lru_cache(_POOL_SIZE)(str)
"""Returns an equal name that was seen lately, so that records share one string."""


class Wire(Struct, frozen=True, gc=False, rename="camel"):
    """A part of an object as the API server sends it."""


class Named(Wire, frozen=True):
    name: str = ""


class _Owner(Wire, frozen=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False


class Metadata(Wire, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: Time = None
    deletion_timestamp: Time = None
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    owner_references: tuple[_Owner, ...] = ()
    finalizers: tuple[str, ...] = ()


class Object(Wire, frozen=True):
    metadata: Metadata = field(default_factory=Metadata)


class WireCondition(Wire, frozen=True):
    type: str = ""
    status: str = "True"
    reason: str = ""
    message: str = ""
    last_transition_time: Time = None
    last_update_time: Time = None
    observed_generation: int = 0


_NO_OWNER = Owner(None, "", "", "")


def identity(metadata: Metadata) -> dict[str, Any]:
    """The fields of Record."""
    references = metadata.owner_references
    if len(references) > 1:
        references = tuple(sorted(references, key=lambda reference: not reference.controller))
    owner, *others = map(_owner, references) if references else (_NO_OWNER,)
    return {
        "name": pooled(metadata.name),
        "namespace": pooled(metadata.namespace),
        "uid": metadata.uid,
        "created": seconds(metadata.creation_timestamp),
        "deleted": seconds(metadata.deletion_timestamp),
        "owner_group": owner.group,
        "owner_kind": owner.kind,
        "owner_name": owner.name,
        "owner_uid": owner.uid,
        "other_owners": tuple(others),
    }


def _owner(read: _Owner) -> Owner:
    group = pooled(group_of(read.api_version)) if read.api_version else None
    return Owner(group, pooled(read.kind), pooled(read.name), pooled(read.uid))


def seconds(time: Time) -> float | None:
    if time is None or not 1970 <= time.year < 9999:  # Go writes an unset time as the year 1.
        return None
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()


def parse_time(text: str) -> float | None:
    try:
        return seconds(datetime.fromisoformat(text)) if text else None
    except ValueError:
        return None


def whole(text: str) -> int:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 19 else 0


class Pool:
    """Redacts free text, and hands out one object for values that are equal."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._short_text = lru_cache(_POOL_SIZE)(self._clean)
        self._values: dict[Hashable, Any] = {}

    def text(self, text: str) -> str:
        if not text:
            return ""
        return self._short_text(text) if len(text) <= _LONGEST_POOLED_TEXT else self._clean(text)

    def share(self, value: H) -> H:
        return cast(H, self._values.get(value) or self._keep(value, value))

    def labels(self, labels: dict[str, str]) -> Labels:
        if not labels:
            return NO_LABELS
        key = (dict, *labels, *labels.values())
        if (known := self._values.get(key)) is None:
            known = {pooled(name): pooled(value) for name, value in labels.items()}
            self._keep((dict, *known, *known.values()), known)
        return known

    def own_annotations(self, metadata: Metadata) -> Labels:
        annotations = metadata.annotations.items()
        return self.labels({k[len(ANNOTATION_PREFIX) :]: v for k, v in annotations if k.startswith(ANNOTATION_PREFIX)})

    def conditions(self, conditions: tuple[WireCondition, ...]) -> tuple[Condition, ...]:
        return tuple(
            Condition(
                pooled(c.type),
                pooled(c.status),
                pooled(c.reason),
                self.text(c.message),
                seconds(c.last_transition_time),
                seconds(c.last_update_time),
                c.observed_generation,
            )
            for c in conditions
        )

    def _keep(self, key: Hashable, value: Any) -> Any:
        if len(self._values) >= _POOL_SIZE:
            self._values = {}
        self._values[key] = value
        return value

    def _clean(self, text: str) -> str:
        # A parsed document may hold half a surrogate pair, which nothing downstream could encode.
        clean = self._redactor.clean(text.encode(errors="replace").decode())
        if len(clean) <= _LONGEST_TEXT:
            return clean
        # A wrapped error ends with its cause, so the middle is cut.
        return clean[: _LONGEST_TEXT - len(_CUT) - _KEPT_END] + _CUT + clean[-_KEPT_END:]

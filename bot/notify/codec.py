"""Encodes and decodes every stored record, so that an earlier release can read what a later one wrote.

Release 0.1.0 ignores a field that it does not know, but skips a whole record for an enum value that it does not know.
So a newer value is written as its fallback, and the true value is listed with its path in one extra field:

    {"finding": {"cause": "sync_failed"}, "+values": [[["finding", "cause"], "Cause", "a_newer_cause"]]}

When 0.1.0 writes the record again, it drops that field along with all other new fields, and the fallback stays for
good. So choose a fallback that is still true. State that must outlast a rollback belongs in `Incident.told`, whose
strings 0.1.0 keeps, or in a record of its own.
"""

from collections.abc import Iterator, Mapping
from enum import Enum
from functools import reduce
from operator import getitem
from typing import Any, TypeVar

import msgspec

from bot.model.causes import Cause
from bot.notify.records import Form, Phase, TimelineKind

T = TypeVar("T")

# fmt: off
FALLBACKS: dict[type[Enum], dict[Any, Enum]] = {
    # Each value that was added after 0.1.0 has a line here: the new value, then the nearest value of 0.1.0.
    Cause: {
        # Hooks
        Cause.HOOK_INTERRUPTED: Cause.HOOK_FAILED,

        # Workloads
        Cause.SCHEDULING_GATE: Cause.UNSCHEDULABLE,
        Cause.READINESS_GATE: Cause.PROBE_FAILING,
        Cause.PODS_EVICTED: Cause.NO_PROGRESS,
        Cause.NODE_LOST: Cause.NO_PROGRESS,

        # Versions and operators
        Cause.OLD_DIGEST: Cause.VERSION_MISMATCH,
        Cause.IMAGE_IGNORED: Cause.VERSION_MISMATCH,
        Cause.DEFINED_TWICE: Cause.VERSION_MISMATCH,
        Cause.OLD_WORKLOAD_SERVES: Cause.VERSION_MISMATCH,
        Cause.NOT_PROVED: Cause.CANNOT_SEE,
        Cause.OPERATOR_LAGS: Cause.NO_PROGRESS,
        Cause.CANARY_FAILED: Cause.ANALYSIS_FAILED,
        Cause.TRAFFIC_PINNED: Cause.ROLLOUT_PAUSED,

        # Other kinds of resource
        Cause.RESOURCE_NOT_READY: Cause.NO_PROGRESS,
        Cause.ADDRESS_PENDING: Cause.NO_PROGRESS,
        Cause.AUTOSCALER_FAILING: Cause.RESOURCE_UNHEALTHY,
        Cause.DELETION_BLOCKED: Cause.NO_PROGRESS,
        Cause.ANALYSIS_STUCK: Cause.NO_PROGRESS,
        Cause.EXPERIMENT_STUCK: Cause.NO_PROGRESS,

        # Argo CD: one app
        Cause.SOURCE_EMPTY: Cause.NOTHING_SERVING,
        Cause.COMPARISON_FAILED: Cause.APP_INVALID,
        Cause.HYDRATION_STALLED: Cause.NO_PROGRESS,
        Cause.RECONCILE_SKIPPED: Cause.SYNC_NOT_STARTED,
        Cause.RESOURCE_IN_TWO_APPS: Cause.STILL_OUT_OF_SYNC,
        Cause.SYNCED_TO_OLDER_REVISION: Cause.LEFT_BEHIND,
        Cause.ORDER_DEADLOCK: Cause.NO_PROGRESS,

        # Argo CD: the set

    },
    Form: {
        # 0.1.0 finds these only as archived threads, of which it reads nothing but the incidents.
        Form.RELEASE: Form.DIGEST,
        Form.STUCK_RELEASE: Form.DIGEST,
        Form.ENDED_RELEASE: Form.DIGEST,
    },
    Phase: {
        Phase.DISMISSED: Phase.DELETED,
    },
    TimelineKind: {
        TimelineKind.ATTEMPT: TimelineKind.FAILED_AGAIN,
        TimelineKind.OUT_OF_ORDER: TimelineKind.SPREAD,
        TimelineKind.PAGED: TimelineKind.REMINDER,
        TimelineKind.ASSIGNED: TimelineKind.ACKED,
        TimelineKind.UNACKED: TimelineKind.REMINDER,
        TimelineKind.ACK_LAPSED: TimelineKind.REMINDER,
        TimelineKind.NOTE: TimelineKind.SIGHT,
    },
}
# fmt: on

_VALUES = "+values"
_Path = tuple[str | int, ...]


def encode(record: object) -> bytes:
    newer = list(_newer_values(record, ()))
    if not newer:
        return msgspec.json.encode(record)
    tree = msgspec.json.decode(msgspec.json.encode(record))
    for path, value in newer:
        _assign(tree, path, FALLBACKS[type(value)][value])
    extra = {_VALUES: [(path, type(value).__name__, value) for path, value in newer]}
    return msgspec.json.encode([*tree, extra] if isinstance(tree, list) else tree | extra)


def decode(data: bytes, type_: type[T]) -> T:
    """Raises msgspec.DecodeError. A value from a still later release is read as its fallback."""
    if f'"{_VALUES}":'.encode() not in data or type_ is msgspec.Raw:
        return msgspec.json.decode(data, type=type_)
    tree = msgspec.json.decode(data)
    known = [(enum.__name__, value) for enum, values in FALLBACKS.items() for value in values]
    try:
        for path, enum, value in (tree.pop() if isinstance(tree, list) else tree).get(_VALUES, ()):
            if (enum, value) in known:
                _assign(tree, path, value)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise msgspec.DecodeError(f"`{_VALUES}` does not fit its record: {error!r}") from None
    return msgspec.convert(tree, type_)


def _newer_values(node: object, path: _Path) -> Iterator[tuple[_Path, Enum]]:
    children: Any = ()
    if isinstance(node, Enum):
        if node in FALLBACKS.get(type(node), ()):
            yield path, node
    elif isinstance(node, msgspec.Struct):
        values = msgspec.structs.astuple(node)
        names = range(len(values)) if node.__struct_config__.array_like else node.__struct_encode_fields__
        children = zip(names, values, strict=True)
    elif isinstance(node, tuple | list):
        children = enumerate(node)
    elif isinstance(node, Mapping):
        children = node.items()
    for name, child in children:
        if type(child) not in (str, float, int, bool, type(None)):
            yield from _newer_values(child, (*path, name))


def _assign(tree: Any, path: _Path, value: object) -> None:
    reduce(getitem, path[:-1], tree)[path[-1]] = value

"""Events, in the shapes of both the core group and events.k8s.io."""

from bot.cluster.decode._wire import Object, Pool, Time, Wire, pooled, seconds
from bot.model.evidence import Event


class _InvolvedObject(Wire, frozen=True):
    kind: str = ""
    name: str = ""
    uid: str = ""


class _Series(Wire, frozen=True):
    count: int = 0
    last_observed_time: Time = None


class EventObject(Object, frozen=True):
    involved_object: _InvolvedObject | None = None
    regarding: _InvolvedObject = _InvolvedObject()
    type: str = ""
    reason: str = ""
    message: str = ""
    note: str = ""
    count: int = 0
    deprecated_count: int = 0
    series: _Series = _Series()
    event_time: Time = None
    first_timestamp: Time = None
    last_timestamp: Time = None
    deprecated_first_timestamp: Time = None
    deprecated_last_timestamp: Time = None


def event(read: EventObject, pool: Pool) -> tuple[str, Event]:
    subject = read.involved_object or read.regarding
    first = read.first_timestamp or read.deprecated_first_timestamp or read.event_time
    first = first or read.metadata.creation_timestamp
    last = read.series.last_observed_time or read.last_timestamp or read.deprecated_last_timestamp or first
    return read.metadata.namespace, Event(
        kind=pooled(subject.kind),
        name=pooled(subject.name),
        uid=pooled(subject.uid),
        type=pooled(read.type),
        reason=pooled(read.reason),
        message=pool.text(read.message or read.note),
        count=read.series.count or read.count or read.deprecated_count or 1,
        first=seconds(first),
        last=seconds(last),
    )

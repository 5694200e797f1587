"""What Kubernetes says about a tenant's objects."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec.structs import replace

from bot.model.durations import format_duration
from bot.model.evidence import Event, Log, newest_first
from bot.model.names import name_list
from bot.model.report import Report, Tenant, Visibility
from bot.model.tracking import events_of
from bot.views import hooks, phrases
from bot.views.document import Document, Paragraph, Part, Strong, remark, say

Reader = Callable[[str, str], Sequence[Event]]
"""Reads the events of a cluster's namespace."""

_MESSAGE = 240


def gather(report: Report, tenant: Tenant, saved: Iterable[Log], read: Reader) -> list[Event]:
    """The events that are proved to be the tenant's. `report` must hold every tenant, hidden ones too."""
    if tenant.sight is Visibility.HUB_ONLY:
        return []
    own: dict[str, set[str]] = {}
    for namespace, name in _objects(report, tenant, saved):
        if name and (namespace := namespace or tenant.namespace):
            own.setdefault(namespace, set()).add(name)
    return [event for namespace in own for event in events_of(own[namespace], read(tenant.cluster, namespace))]


def _objects(report: Report, tenant: Tenant, saved: Iterable[Log]) -> Iterator[tuple[str, str]]:
    """The namespace of each of the tenant's objects, and its "Kind/name" or its UID."""
    yield from ((resource.namespace, resource.ref.title) for resource in tenant.resources if not resource.hook)
    for workload in tenant.workloads:
        yield workload.namespace, workload.title
        yield from ((workload.namespace, f"ReplicaSet/{name}") for name in workload.replica_sets)
        yield from ((workload.namespace, f"Pod/{pod.name}") for pod in workload.pods)
    contested = hooks.of_others(report, tenant)
    for hook in tenant.hooks:
        yield hook.namespace, hook.uid if (hook.namespace, hook.name) in contested else hook.title
        yield from ((hook.namespace, f"Pod/{name}") for name in hook.pods)
    quoted = (finding.log for finding in tenant.findings if finding.log)
    for ref in (*quoted, *(log.ref for log in saved if log.app == tenant.key)):
        yield from ((ref.namespace, uid) for uid in (ref.pod_uid, ref.owner_uid))


def events(tenant: Tenant, found: Sequence[Event], now: float, *, limit: int = 10) -> Document:
    """The warnings, newest first, and a count of the routine events. `found` comes from `gather`."""
    if tenant.sight is Visibility.HUB_ONLY:
        return remark(f"The events of {tenant.name} cannot be read: there is no access to {tenant.cluster}.")
    if not found and tenant.sight is Visibility.STALE:
        return remark(f"No events of {tenant.name} are known, but its pods cannot be seen just now.")
    if not found:
        return remark(f"No events for {tenant.name}. Kubernetes keeps them for about an hour, so that proves nothing.")
    warnings = _merged(event for event in found if event.type == "Warning")
    gist = f"{tenant.name}: {phrases.counted(len(warnings), 'warning') if warnings else 'no warnings'}"
    parts: list[Part] = [say(Strong(gist)), *(_entry(event, now) for event in warnings[:limit])]
    if len(warnings) > limit:
        parts.append(say(f"{phrases.counted(len(warnings) - limit, 'older warning')} left out.", aside=True))
    if routine := Counter(event.reason for event in found if event.type != "Warning"):
        reasons = name_list([f"{count:,} {reason}" for reason, count in routine.most_common()], 4)
        parts.append(say(f"{phrases.counted(routine.total(), 'routine event')}: {reasons}.", aside=True))
    return Document(gist, tuple(parts))


def _merged(warnings: Iterable[Event]) -> list[Event]:
    """Each retry and each replica repeats the same warning, so the newest stands for all, with their total count."""
    merged: dict[tuple[str, str, str], Event] = {}
    for event in newest_first(warnings):
        key = event.kind, event.reason, event.message.replace(event.name, "").replace(event.uid, "")
        newest = merged.get(key)
        merged[key] = replace(newest, count=newest.count + event.count) if newest else event
    return list(merged.values())


def _entry(event: Event, now: float) -> Paragraph:
    at = event.last or event.first
    facts = (
        event.title,
        f"{format_duration(now - at)} ago" if at else "",
        f"{event.count:,} times" * (event.count > 1),
    )
    message = phrases.shorten(" ".join(event.message.split()), _MESSAGE)
    return say(Strong(event.reason), "".join(f" · {fact}" for fact in facts if fact), f"\n{message}")

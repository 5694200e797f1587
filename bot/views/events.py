"""What Kubernetes says about a tenant's objects."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from bot.model.durations import format_duration
from bot.model.evidence import Event, Log
from bot.model.report import Report, Tenant, Visibility
from bot.model.tracking import events_of
from bot.views import hooks, phrases
from bot.views.document import Document, Part, Strong, Verbatim, remark, say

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
        yield workload.namespace, f"{workload.kind}/{workload.name}"
        yield from ((workload.namespace, f"ReplicaSet/{name}") for name in workload.replica_sets)
        yield from ((workload.namespace, f"Pod/{pod.name}") for pod in workload.pods)
    contested = hooks.of_others(report, tenant)
    for hook in tenant.hooks:
        yield hook.namespace, hook.uid if (hook.namespace, hook.name) in contested else f"{hook.kind}/{hook.name}"
        yield from ((hook.namespace, f"Pod/{name}") for name in hook.pods)
    quoted = (finding.log for finding in tenant.findings if finding.log)
    for ref in (*quoted, *(log.ref for log in saved if log.app == tenant.key)):
        yield from ((ref.namespace, uid) for uid in (ref.pod_uid, ref.owner_uid))


def events(tenant: Tenant, found: Iterable[Event], now: float, *, limit: int = 10) -> Document:
    """Warnings first, then the newest. `found` comes from `gather`."""
    if tenant.sight is Visibility.HUB_ONLY:
        return remark(f"The events of {tenant.name} cannot be read: there is no access to {tenant.cluster}.")
    own = sorted(found, key=lambda event: (event.type != "Warning", -(event.last or event.first or 0)))
    if not own:
        return remark(f"No events for {tenant.name}. Kubernetes keeps them for about an hour, so that proves nothing.")
    warnings = sum(event.type == "Warning" for event in own)
    gist = f"{tenant.name}: {phrases.counted(len(own), 'event')}, {phrases.counted(warnings, 'warning')}"
    parts: list[Part] = [say(Strong(gist)), Verbatim("\n".join(_line(event, now) for event in own[:limit]))]
    if len(own) > limit:
        parts.append(say(f"{len(own) - limit:,} older or normal ones are left out.", aside=True))
    return Document(gist, tuple(parts))


def _line(event: Event, now: float) -> str:
    at = event.last or event.first
    age = f"{format_duration(now - at)} ago " if at else ""
    times = f" (×{event.count})" if event.count > 1 else ""
    message = phrases.shorten(" ".join(event.message.split()), _MESSAGE)
    return f"{'!' if event.type == 'Warning' else ' '} {age}{event.kind}/{event.name} {event.reason}{times}: {message}"

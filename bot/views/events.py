"""What Kubernetes says about a tenant's hooks and workloads."""

from collections.abc import Iterable

from bot.model.durations import format_duration
from bot.model.evidence import Event
from bot.model.report import HookView, Report, Tenant, Visibility, WorkloadView
from bot.views import phrases
from bot.views.document import Document, Part, Strong, Verbatim, remark, say

_MESSAGE = 240
# How many "-part" endings a controller adds to the name of an owner of one kind, for an object of another.
_GENERATED_PARTS = {
    ("Deployment", "ReplicaSet"): 1,
    ("Deployment", "Pod"): 2,
    ("Rollout", "ReplicaSet"): 1,
    ("Rollout", "Pod"): 2,
    ("StatefulSet", "Pod"): 1,
    ("DaemonSet", "Pod"): 1,
    ("Job", "Pod"): 1,
}


def namespaces(tenant: Tenant) -> list[str]:
    """Where this tenant's events are to be read: nowhere without access to its cluster."""
    if tenant.sight is Visibility.HUB_ONLY:
        return []
    named = (tenant.namespace, *(w.namespace for w in tenant.workloads), *(hook.namespace for hook in tenant.hooks))
    return [namespace for namespace in dict.fromkeys(named) if namespace]


def is_alone(report: Report, tenant: Tenant) -> bool:
    """No other tenant in the report uses any of its namespaces. A report narrowed to an audience cannot tell."""
    own = set(namespaces(tenant))
    others = (other for other in report.tenants() if other.cluster == tenant.cluster and other.key != tenant.key)
    return all(own.isdisjoint(namespaces(other)) for other in others)


def events(tenant: Tenant, found: Iterable[Event], now: float, *, alone: bool = False, limit: int = 10) -> Document:
    """Warnings first, then the newest.

    Tenants may share a namespace, so only events of this one's own objects are shown, unless it is `alone` there.
    """
    if tenant.sight is Visibility.HUB_ONLY:
        return remark(f"The events of {tenant.name} cannot be read: there is no access to {tenant.cluster}.")
    own = [event for event in found if alone or _belongs(tenant, event)]
    if not own:
        return remark(f"No events for {tenant.name}. Kubernetes keeps them for about an hour, so that proves nothing.")
    own.sort(key=lambda event: (event.type != "Warning", -(event.last or event.first or 0)))
    warnings = sum(event.type == "Warning" for event in own)
    gist = f"{tenant.name}: {phrases.counted(len(own), 'event')}, {phrases.counted(warnings, 'warning')}"
    parts: list[Part] = [say(Strong(gist)), Verbatim("\n".join(_line(event, now) for event in own[:limit]))]
    if len(own) > limit:
        parts.append(say(f"{len(own) - limit:,} older or normal ones are left out.", aside=True))
    return Document(gist, tuple(parts))


def _belongs(tenant: Tenant, event: Event) -> bool:
    """It is about one of the tenant's objects, or about a ReplicaSet or pod whose name was generated from one's."""
    if any(finding.object == f"{event.kind}/{event.name}" for finding in tenant.findings):
        return True
    owners: list[HookView | WorkloadView] = [*tenant.hooks, *tenant.workloads]
    for owner in owners:
        if (event.kind, event.name) == (owner.kind, owner.name):
            return True
        depth = _GENERATED_PARTS.get((owner.kind, event.kind))
        if depth and event.name.count("-") >= depth and event.name.rsplit("-", depth)[0] == owner.name:
            return True
    pods = {pod.name for w in tenant.workloads for pod in w.pods} | {r.pod for h in tenant.hooks for r in h.logs}
    return event.kind == "Pod" and event.name in pods


def _line(event: Event, now: float) -> str:
    at = event.last or event.first
    age = f"{format_duration(now - at)} ago " if at else ""
    times = f" (×{event.count})" if event.count > 1 else ""
    message = phrases.shorten(" ".join(event.message.split()), _MESSAGE)
    return f"{'!' if event.type == 'Warning' else ' '} {age}{event.kind}/{event.name} {event.reason}{times}: {message}"

"""Which of an app's resources Argo CD may be waiting for.

A running sync names one in its message. Argo CD 2 records each resource's health in the Application, while Argo CD 3
gives it only through its API. Without either, every resource that can have a health is a candidate.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from bot.diagnosis.argocd import operations
from bot.model.argocd import App, Resource, Task
from bot.model.base import ObjectRef
from bot.model.objects import TreeNode

_WAITING = re.compile(r"waiting for (healthy state|deletion) of (?:hook )?([^/\s]*)/([^/\s]+)/(\S+)( and \d+ more)?")
_UNHEALTHY = ("Progressing", "Degraded", "Unknown")
_PASSIVE_GROUPS = {
    f"{name}.k8s.io" for name in ("rbac.authorization", "admissionregistration", "scheduling", "storage", "discovery")
}
_PASSIVE_KINDS = {"NetworkPolicy", "IngressClass", "ServiceMonitor", "PodMonitor", "PrometheusRule"}
_CORE_WITH_HEALTH = ("Service", "PersistentVolumeClaim")


class Candidate(NamedTuple):
    """A resource that may hold its app up, with what Argo CD says of it."""

    ref: ObjectRef
    health: str = ""
    message: str = ""
    awaited: bool = False  # the running sync names it

    @property
    def named(self) -> bool:
        """Whether Argo CD itself points at it."""
        return self.awaited or self.health in _UNHEALTHY


def has_health(ref: ObjectRef) -> bool:
    """False for configuration, which has no status that could hold anything up."""
    if not ref.group:
        return ref.kind in _CORE_WITH_HEALTH
    return ref.group not in _PASSIVE_GROUPS and ref.kind not in _PASSIVE_KINDS


def ref_of(app: App, item: Resource | Task | TreeNode) -> ObjectRef:
    """An object without a namespace is looked up under the app's, so that a change to it is the app's change."""
    return item.ref if item.ref.namespace else item.ref._replace(namespace=app.destination_namespace)


def by_sync(app: App, what: str) -> ObjectRef | None:
    """Returns the resource whose "healthy state" or "deletion" the running sync waits for."""
    match = _waiting(app)
    if match is None or match[1] != what:
        return None
    named = ObjectRef(match[2], match[3], app.destination_namespace, match[4])
    items: tuple[Resource | Task, ...] = (*operations.tasks(app), *app.resources)
    return next((ref_of(app, i) for i in items if i.ref._replace(namespace=named.namespace) == named), named)


def candidates(app: App, tree: Sequence[TreeNode] | None) -> list[Candidate]:
    """Those that Argo CD names come first. `tree` is None unless Argo CD's API has answered."""
    health = {ref_of(app, r): (r.health, r.health_message) for r in app.resources if r.health and not r.hook}
    complete = bool(health) or tree is not None
    health |= {ref_of(app, node): (node.health, node.message) for node in tree or () if node.root == node.ref}
    awaited, match = by_sync(app, "healthy state"), _waiting(app)
    if awaited:
        others = operations.tasks(app) if match and match[5] else ()
        refs = [awaited, *(ref_of(app, t) for t in others if t.hook_phase == "Running" and not t.hook_type)]
    else:
        refs = [ref_of(app, r) for r in app.resources if not r.hook and not r.requires_pruning]
    found = [Candidate(ref, *health.get(ref, ("", "")), awaited=ref == awaited) for ref in dict.fromkeys(refs)]
    return sorted((c for c in found if c.named or (has_health(c.ref) and not complete)), key=lambda c: not c.named)


def _waiting(app: App) -> re.Match[str] | None:
    return _WAITING.match(app.operation.message) if app.operation and operations.running(app) else None

"""Flagger keeps the workload that Git declares at zero, and serves from a copy of it that is called the primary."""

from bot.diagnosis.kubernetes import images
from bot.diagnosis.kubernetes.owners import OwnerIndex
from bot.diagnosis.kubernetes.serving import WorkloadPods
from bot.model.base import condition
from bot.model.objects import ApiObject
from bot.model.workloads import Workload

GROUP = "flagger.app"
_AT_REST = ("", "Initialized", "Succeeded", "Failed")


def primary_of(owners: OwnerIndex, target: Workload) -> Workload | None:
    """The Canary that owns it may belong to another app, and need not be readable."""
    primary = owners.objects.workloads.get(f"{target.title}-primary")
    owned = primary and primary.owner_kind == "Canary" and primary.owner_group in (GROUP, None)
    return primary if owned else None


def combine(
    owners: OwnerIndex, primary: WorkloadPods, target: WorkloadPods, canary: ApiObject | None
) -> list[WorkloadPods]:
    """The primary, and the target while it has pods. Its pods take traffic only once the Canary gives them weight."""
    promoted = _promoted(owners, primary.workload, target.workload, canary)
    weight = canary.fields.get("status.canaryWeight", "0") if canary else "0"
    together = f"Canary/{primary.workload.owner_name}"
    found = [primary.restated(together, outdated=not promoted, wanted=target.view.wanted_version)]
    if target.pods or target.workload.replicas:
        found.append(target.restated(together, traffic=weight != "0", standby=True))
    return found


def _promoted(owners: OwnerIndex, primary: Workload, target: Workload, canary: ApiObject | None) -> bool:
    if images.references(primary.template) != images.references(target.template):
        return False
    changed = _template_created(owners, target)
    phase = canary.fields.get("status.phase", "") if canary else ""
    if phase not in _AT_REST:
        return phase in ("Initializing", "Promoting", "Finalising")
    last = condition(canary.conditions, "Promoted") if canary else None
    if last and last.status == "True" and (last.changed or 0) >= changed:
        return True
    # Flagger looks about once a minute. Until then, only the target's newer ReplicaSet shows a change of its settings.
    return changed <= _template_created(owners, primary)


def _template_created(owners: OwnerIndex, workload: Workload) -> float:
    newest = max(owners.replica_sets(workload), key=lambda replica_set: replica_set.revision, default=None)
    return (newest.created or 0) if newest else 0

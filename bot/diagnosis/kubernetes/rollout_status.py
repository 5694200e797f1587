"""Whether a workload has rolled out, by the rules of `kubectl rollout status` and of Argo Rollouts."""

from bot.model.base import Kind, active, condition
from bot.model.workloads import RolloutState, Workload


def observed(workload: Workload) -> bool:
    """Whether its controller has seen the newest spec. Until then its status describes an older one."""
    state = workload.rollout
    if state is None:
        unseen = workload.kind is Kind.STATEFUL_SET and workload.observed_generation == 0
        return not unseen and workload.generation <= workload.observed_generation
    if state.workload_generation != state.workload_observed_generation and state.workload_generation:
        return False
    seen = state.observed_generation
    # Before v0.10 this field held a hash, which says nothing about the generation.
    return bool(seen) and (not seen.isdecimal() or len(seen) > 18 or int(seen) >= workload.generation)


def deadline_passed(workload: Workload) -> bool:
    progressing = condition(workload.conditions, "Progressing")
    if progressing and progressing.reason == "ProgressDeadlineExceeded":
        return observed(workload)
    state = workload.rollout
    return bool(state and state.phase == "Degraded" and state.message.startswith("ProgressDeadlineExceeded"))


def awaited(workload: Workload) -> str:
    """What the workload still waits for; empty once it has rolled out."""
    if not observed(workload):
        return "its controller has not seen the change"
    wanted = workload.replicas
    if workload.kind is Kind.STATEFUL_SET:
        return _stateful_set(workload)
    if workload.rollout and (reason := _rollout(workload, workload.rollout)) is not None:
        return reason
    if workload.updated < wanted and workload.strategy != "OnDelete":
        return f"{workload.updated} of {wanted} pods are updated"
    if workload.kind is Kind.DEPLOYMENT and workload.total > workload.updated:
        return "old pods are still there"
    if workload.available < (workload.updated if workload.kind is Kind.DEPLOYMENT else wanted):
        return f"{workload.available} of {wanted} pods are available"
    return ""


def _stateful_set(workload: Workload) -> str:
    wanted = workload.replicas
    if workload.ready < wanted:
        return f"{workload.ready} of {wanted} pods are ready"
    if workload.strategy == "OnDelete":
        return ""
    if workload.partition is None:
        done = workload.revision == workload.current_revision
    else:
        done = workload.updated >= wanted - workload.partition
    return "" if done else f"{workload.updated} of {wanted} pods are updated"


def _rollout(workload: Workload, state: RolloutState) -> str | None:
    """None leaves it to the counters: before v1.0 a Rollout has no phase."""
    if workload.paused or state.pauses or state.controller_pause:
        return "it is paused"
    if active(workload.conditions, "InvalidSpec"):
        return "its spec is invalid"
    if state.aborted:
        return "it was aborted"
    if state.phase:
        return "" if state.phase == "Healthy" else state.message or state.phase
    if workload.strategy == "blueGreen":
        return None if state.active_hash == workload.revision else "its active Service has not switched"
    if state.stable_hash != workload.revision:
        return "its steps are not complete"
    return "old pods are still there" if workload.total > workload.updated and not state.traffic_routing else None

"""What an app has in its cluster, and how well that can be seen."""

from typing import NamedTuple

from bot.diagnosis.annotations import Overrides, read
from bot.diagnosis.context import RuleContext
from bot.diagnosis.kubernetes import serving
from bot.diagnosis.kubernetes.serving import WorkloadPods
from bot.diagnosis.rules.jobs import JobRun
from bot.model.argocd import App, Resource
from bot.model.base import HUB, WORKLOAD_KINDS, Kind
from bot.model.report import Visibility
from bot.model.workloads import Workload
from bot.model.world import Coverage, World

_GROUPS = ("apps", "argoproj.io", "extensions", "")
# Any app can have these without naming them: hooks come and go, operators make workloads, others' Services front them.
_UNNAMED = (
    Kind.DEPLOYMENT,
    Kind.STATEFUL_SET,
    Kind.DAEMON_SET,
    Kind.REPLICA_SET,
    Kind.JOB,
    Kind.SERVICE,
    Kind.ENDPOINT_SLICE,
)


class Inventory(NamedTuple):
    """The workloads and Jobs of one app."""

    workloads: list[WorkloadPods]  # the main workload first
    jobs: list[JobRun]  # those that are not hooks
    missing: bool = False  # Argo CD has yet to create a workload
    unseen: bool = False  # Argo CD lists a workload that the cluster does not show


def hub_is_stale(world: World, app: App) -> bool:
    return any(
        world.coverage(HUB, kind, app.namespace) is Coverage.STALE for kind in (Kind.APPLICATION, Kind.APPLICATION_SET)
    )


def visibility(world: World, app: App) -> Visibility:
    if hub_is_stale(world, app):
        return Visibility.STALE
    if app.cluster is None:
        return Visibility.HUB_ONLY
    needed = {(Kind.POD, app.destination_namespace)} if app.destination_namespace else set()
    for resource in app.resources:
        if _is_workload(resource):
            namespace = resource.namespace or app.destination_namespace
            needed |= {(Kind(resource.kind), namespace), (Kind.POD, namespace)}
            if resource.kind in (Kind.DEPLOYMENT, Kind.ROLLOUT):
                needed.add((Kind.REPLICA_SET, namespace))
    seen = {world.coverage(app.cluster, kind, namespace) for kind, namespace in needed}
    # A live cluster that was never listed may come back, so Argo CD's status must not replace its pods.
    if Coverage.STALE in seen or (Coverage.UNLISTED in seen and world.taken_at is None):
        return Visibility.STALE
    # Diagnosis works without a kind that was never readable. Losing a kind would make its findings look resolved.
    helpful = [(kind, namespace) for namespace in {namespace for _, namespace in needed} for kind in _UNNAMED]
    helpful += [(Kind.ANALYSIS_RUN, namespace) for kind, namespace in needed if kind is Kind.ROLLOUT]
    if any(world.coverage(app.cluster, kind, namespace) is Coverage.STALE for kind, namespace in helpful):
        return Visibility.STALE
    return Visibility.HUB_ONLY if seen & {Coverage.FORBIDDEN, Coverage.UNLISTED} else Visibility.FULL


def gather(context: RuleContext, app: App, overrides: Overrides) -> Inventory:
    found: dict[tuple[str, str, str], Workload] = {}
    jobs, missing, unseen = [], False, False
    for resource in app.resources:
        if resource.hook:
            continue
        namespace = resource.namespace or app.destination_namespace
        owners = context.owners(namespace)
        if _is_workload(resource):
            if workload := owners.space.workloads.get(f"{resource.kind}/{resource.name}"):
                found[namespace, workload.kind, workload.name] = workload
            elif resource.status == "Synced" and app.health != "Missing":
                unseen = True
            else:
                missing = True
        elif resource.kind == Kind.JOB:
            if job := owners.space.jobs.get(resource.name):
                jobs.append(JobRun(f"Job/{job.name}", Kind.JOB, job.name, namespace, job, owners.job_pods(job)))
        else:
            found |= {(namespace, w.kind, w.name): w for w in owners.made_by(resource.kind, resource.name)}
    lent = {
        (ns, w.rollout.workload_ref_kind, w.rollout.workload_ref_name) for (ns, *_), w in found.items() if w.rollout
    }
    # A Deployment that only lends its template to a Rollout is rightly at zero.
    workloads = [w for key, w in found.items() if key not in lent or w.replicas or w.total]
    served = serving.main_first(
        [_with_pods(context, workload, overrides) for workload in workloads], overrides.main_workload
    )
    if not missing and not all(s.exposed for s in served) and (idle := _idle_services(context, app)):
        # A Service that selects nothing was meant for the workload of its name, or for the only one that could have it.
        meant = [s for s in served if not s.exposed and s.workload.name in idle]
        meant = meant or ([] if any(s.exposed for s in served) else served[:1])
        served = [_with_pods(context, s.workload, overrides, cut_off=True) if s in meant else s for s in served]
        served = serving.main_first(served, overrides.main_workload)
    return Inventory(served, jobs, missing, unseen)


def version_choice(context: RuleContext, workload: Workload | None, overrides: Overrides) -> str:
    """The most specific choice wins: the workload's annotation, the app's or the set's, then the setting."""
    own = read(workload.annotations).version_from if workload else ""
    return own or overrides.version_from or context.policy.version_from


def _with_pods(
    context: RuleContext, workload: Workload, overrides: Overrides, *, cut_off: bool = False
) -> WorkloadPods:
    choice = version_choice(context, workload, overrides)
    return serving.workload_pods(context.owners(workload.namespace), workload, choice, cut_off=cut_off)


def _is_workload(resource: Resource) -> bool:
    return resource.kind in WORKLOAD_KINDS and resource.group in _GROUPS and not resource.hook


def _idle_services(context: RuleContext, app: App) -> set[str]:
    idle = set()
    for resource in app.resources:
        if resource.kind == Kind.SERVICE:
            space = context.owners(resource.namespace or app.destination_namespace).space
            service = space.services.get(resource.name)
            if (
                service
                and service.selector
                and not any(serving.selects(service, p.labels) for p in space.pods.values())
            ):
                idle.add(service.name)
    return idle

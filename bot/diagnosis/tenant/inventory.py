"""What an app has in its cluster, and how well that can be seen."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from bot.diagnosis.annotations import Overrides, read
from bot.diagnosis.argocd import awaited, operations
from bot.diagnosis.context import RuleContext
from bot.diagnosis.kubernetes import bare_pods, flagger, knative, serving
from bot.diagnosis.kubernetes.bare_pods import PodGroup
from bot.diagnosis.kubernetes.owners import KNATIVE, is_custom
from bot.diagnosis.kubernetes.serving import WorkloadPods
from bot.diagnosis.rules import app_errors, empty_source
from bot.diagnosis.rules.jobs import JobRun
from bot.diagnosis.rules.operators import CustomResource
from bot.diagnosis.tenant import custom_resources, tracing
from bot.model.argocd import App, Resource
from bot.model.base import HUB, WORKLOAD_KINDS, Kind, ObjectRef
from bot.model.durations import format_duration
from bot.model.objects import ApiObject
from bot.model.report import Doubt, Verdict, Visibility
from bot.model.workloads import Pod, Workload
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
    custom: tuple[CustomResource, ...] = ()
    doubt: Doubt | None = None
    nested_app: App | None = None  # the one that has the main workload, if the app itself does not
    pruned: tuple[str, ...] = ()  # the titles of workloads that the last sync pruned, if nothing took their place

    @property
    def rolled_out(self) -> bool:
        if self.missing or any(resource.lag or resource.complaint for resource in self.custom):
            return False
        return all(live.view.rolled_out for live in self.workloads)

    def verdict(self, app: App) -> Verdict:
        main = serving.together(self.workloads)
        if not main and self.pruned:
            return Verdict.DOWN
        if not main and (self.unseen or self.doubt or empty_source.is_emptied(app)):
            return Verdict.UNKNOWN
        verdict = Verdict.DOWN if self.missing and not main else serving.verdict(main, app.sync_status)
        if verdict is not Verdict.CURRENT:
            return verdict
        if any(resource.lag for resource in self.custom) or (main and serving.is_superseded(self.workloads)):
            return Verdict.BEHIND
        unproved = self.unseen or self.doubt or any(resource.complaint for resource in self.custom)
        return Verdict.UNKNOWN if unproved else verdict


def hub_is_stale(world: World, app: App) -> bool:
    """A right that is taken away leaves the last records in the world, and they age like those of a lost watch."""
    apps, sets = (world.coverage(HUB, kind, app.namespace) for kind in (Kind.APPLICATION, Kind.APPLICATION_SET))
    if Coverage.STALE in (apps, sets) or apps is Coverage.FORBIDDEN:
        return True
    return sets is Coverage.FORBIDDEN and app.set_key in world.sets


def visibility(world: World, app: App) -> Visibility:
    if hub_is_stale(world, app):
        return Visibility.STALE
    if app.cluster is None:
        return Visibility.HUB_ONLY
    needed = {(Kind.POD, app.destination_namespace)} if app.destination_namespace else set()
    if app.resources and all(r.group == "argoproj.io" and r.kind.startswith("App") for r in app.resources):
        needed = set()  # Its pods are those of the apps that it deploys.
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
    if seen & {Coverage.FORBIDDEN, Coverage.UNLISTED}:
        return Visibility.HUB_ONLY
    return Visibility.STALE if any(_right_was_lost(world, app.cluster, *pair) for pair in helpful) else Visibility.FULL


def _right_was_lost(world: World, cluster: str, kind: Kind, namespace: str) -> bool:
    """The records from before a kind was forbidden stay in the world, and no longer change."""
    forbidden = world.coverage(cluster, kind, namespace) is Coverage.FORBIDDEN
    return forbidden and bool(world.records(cluster, kind, namespace))


def gather(context: RuleContext, app: App, overrides: Overrides) -> Inventory:
    found: dict[tuple[str, str, str], Workload] = {}
    jobs, to_prune, missing, unseen = [], set(), False, False
    traced = tracing.trace(context, app)
    for resource in app.resources:
        namespace = resource.namespace or app.destination_namespace
        if _is_workload(resource):
            if workload := context.owners(namespace).objects.workloads.get(resource.ref.title):
                found[namespace, workload.kind, workload.name] = workload
                to_prune |= {(namespace, workload.kind, workload.name)} if resource.requires_pruning else set()
            elif resource.status == "Synced" and app.health != "Missing":
                unseen = True
            else:
                missing = True
        elif resource.kind == Kind.JOB and not resource.hook and not is_custom(resource.group):
            owners = context.owners(namespace)
            if job := owners.objects.jobs.get(resource.name):
                jobs.append(JobRun(f"Job/{job.name}", Kind.JOB, job.name, namespace, job, owners.job_pods(job)))
    found |= {(w.namespace, w.kind, w.name): w for w, *_ in traced.chains if isinstance(w, Workload)}
    lent = {
        (ns, w.rollout.workload_ref_kind, w.rollout.workload_ref_name) for (ns, *_), w in found.items() if w.rollout
    }
    # A Deployment that only lends its template to a Rollout is rightly at zero.
    workloads = [
        _with_pods(context, w, overrides)._replace(to_prune=key in to_prune)
        for key, w in found.items()
        if key not in lent or w.replicas or w.total
    ]
    workloads += [_bare(context, group, overrides) for group in bare_pods.groups(traced.chains)]
    everything = workloads
    workloads = serving.main_first(_as_operators_see(context, workloads, overrides), overrides.main_workload)
    if not missing and not all(s.exposed for s in workloads) and (idle := _idle_services(context, app)):
        # A Service that selects nothing was meant for the workload of its name, or for the only one that could have it.
        meant = [s for s in workloads if not s.exposed and s.workload.name in idle]
        meant = meant or ([] if any(s.exposed for s in workloads) else workloads[:1])
        meant = [s for s in meant if s.workload.kind is not Kind.POD and not s.part_of]
        workloads = [_with_pods(context, s.workload, overrides, cut_off=True) if s in meant else s for s in workloads]
        workloads = serving.main_first(workloads, overrides.main_workload)
    read_ones = list(custom_resources.read(context, app, traced.below, workloads)) if traced.below else []
    doubts = [one for one in read_ones if isinstance(one, Doubt)]
    doubts += tracing.doubts(context, app, traced, everything + workloads)
    doubts += _bypassed(context, app, workloads)
    custom = tuple(one for one in read_ones if isinstance(one, CustomResource))
    doubt = leading_doubt(doubts)
    if doubt and doubt.pending:
        context.noticed |= context.memory.noticed  # A symptom has not ended just because it cannot be seen yet.
    pruned = () if workloads or missing or unseen or doubt else _pruned_workloads(context, app)
    return Inventory(workloads, jobs, missing, unseen, custom, doubt or _not_compared(context, app), pruned=pruned)


def leading_doubt(doubts: list[Doubt]) -> Doubt | None:
    """One that will soon be settled comes first, since a lasting one would be taken as final."""
    return max(doubts, key=lambda one: (one.pending, one.passing), default=None)


def _bypassed(context: RuleContext, app: App, workloads: list[WorkloadPods]) -> Iterator[Doubt]:
    """A second Service, such as one for metrics, hides that the one with the workload's own name selects nothing."""
    suspects = [live for live in workloads if live.services and live.workload.name not in live.services]
    idle = _idle_services(context, app) if suspects else ()
    for live in suspects:
        if live.serving and not live.part_of and live.workload.name in idle:
            reason = f"Service/{live.workload.name} selects no pod, and only Service/{min(live.services)} leads to them"
            yield Doubt(reason, "Compare the Service's selector with the pods' labels.")


def _not_compared(context: RuleContext, app: App) -> Doubt | None:
    """A controller's shard can stop alone. Its apps then stay Synced, whatever Git wants."""
    within, last = context.policy.reconcile_within, app_errors.last_compared(app)
    if not (within and last):
        return None
    if context.observed < last + within:
        context.recheck_at(last + within)
        return None
    reason = f"Argo CD has not compared it with Git for more than {format_duration(within)}"
    return Doubt(reason, app_errors.CHECK_CONTROLLER, passing=True)


def _pruned_workloads(context: RuleContext, app: App) -> tuple[str, ...]:
    """A workload may move to an operator or another app. So nothing may be left, or a Service that selects no pod."""
    pruned = [task for task in operations.tasks(app) if task.status == "Pruned" and task.kind in WORKLOAD_KINDS]
    if not pruned or app.allow_empty or app.sync_status != "Synced":
        return ()
    operated = any(is_custom(resource.group) and awaited.has_health(resource.ref) for resource in app.resources)
    lost = empty_source.is_emptied(app) or (not operated and _idle_services(context, app))
    return tuple(task.ref.title for task in pruned) if lost else ()


def _bare(context: RuleContext, group: PodGroup, overrides: Overrides) -> WorkloadPods:
    owners = context.owners(group.pods[0].namespace)
    owner = context.world.lookup(context.cluster, owners.ref(group.owner)).object
    workload, members = bare_pods.as_workload(group, owner)
    live = serving.workload_pods(owners, workload, version_choice(context, workload, overrides), members=members)
    auxiliary = is_custom(group.owner.group) and not (owner and "spec.image" in owner.fields)
    return live._replace(view=replace(live.view, kind=group.owner.kind), auxiliary=auxiliary)


def _as_operators_see(context: RuleContext, workloads: list[WorkloadPods], overrides: Overrides) -> list[WorkloadPods]:
    """Flagger and Knative each spread one service over several workloads."""

    def known(group: str, kind: str, namespace: str, name: str) -> ApiObject | None:
        return context.lookup(ObjectRef(group, kind, namespace, name), poll=False).object

    found: list[WorkloadPods] = []
    primaries = []
    revisions: dict[tuple[str, str], list[WorkloadPods]] = {}
    for live in workloads:
        workload, namespace = live.workload, live.workload.namespace
        if name := knative.service_of(workload):
            revision = known(KNATIVE, "Revision", namespace, workload.owner_name) if live.pods else None
            revisions.setdefault((namespace, name), []).append(knative.with_tag(live, revision))
        elif primary := flagger.primary_of(owners := context.owners(namespace), workload):
            canary = known(flagger.GROUP, "Canary", namespace, primary.owner_name)
            found += flagger.combine(owners, _with_pods(context, primary, overrides), live, canary)
            primaries.append(primary)
        else:
            found.append(live)
    for (namespace, name), alike in revisions.items():
        found += knative.combine(alike, known(KNATIVE, "Service", namespace, name))
    return [live for live in found if live.part_of or live.workload not in primaries]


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
    idle, unread = set(), {}
    for resource in app.resources:
        if resource.kind == Kind.SERVICE and not resource.group:
            owners = context.owners(resource.namespace or app.destination_namespace)
            if (service := owners.objects.services.get(resource.name)) is None:
                unread[resource.name] = owners.slices(resource.name)
            elif service.selector and not any(
                isinstance(pod, Pod) and serving.selects(service, pod.labels) for pod in owners.selected(service)
            ):
                idle.add(service.name)
    # A Service that cannot be read still shows in its EndpointSlices. Only if none lists a pod is that a sign.
    if all(slices and not any(one.ready or one.unready for one in slices) for slices in unread.values()):
        idle |= unread.keys()
    return idle

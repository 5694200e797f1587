"""A Knative Service has one Deployment for each Revision, and its route decides which of them take traffic."""

from collections.abc import Sequence

from msgspec.structs import replace

from bot.diagnosis.kubernetes import images
from bot.diagnosis.kubernetes.owners import KNATIVE
from bot.diagnosis.kubernetes.serving import WorkloadPods
from bot.model.objects import ApiObject
from bot.model.workloads import Workload


def service_of(workload: Workload) -> str:
    owned = workload.owner_kind == "Revision" and workload.owner_group in (KNATIVE, None)
    return workload.labels.get(f"{KNATIVE}/service", "") if owned else ""


def traffic(service: ApiObject | None) -> dict[str, int]:
    """The percent of requests that each Revision gets. A Revision that only has a tag gets none."""
    shares: dict[str, int] = {}
    for target in service.items("status.traffic") if service else ():
        name, percent = target.get("revisionName", ""), target.get("percent", "")
        shares[name] = shares.get(name, 0) + (int(percent) if percent.isdecimal() and len(percent) < 4 else 0)
    return shares


def with_tag(live: WorkloadPods, revision: ApiObject | None) -> WorkloadPods:
    """Knative resolves an image's tag to its digest, so only the Revision still has the tag."""
    tag = next((images.parse(image).tag for image in images.named_by(revision)), "")
    pods = tuple(
        replace(pod, version=tag) if tag and pod.version.startswith("sha256:") else pod for pod in live.view.pods
    )
    return live._replace(view=replace(live.view, pods=pods))


def combine(revisions: Sequence[WorkloadPods], service: ApiObject | None) -> list[WorkloadPods]:
    """The Revisions that matter, the one with most traffic first. Without the Service, each ready pod counts."""
    newest = max(revisions, key=lambda live: _order(live.workload))
    latest = service.fields.get("status.latestCreatedRevisionName", "") if service else ""
    latest = latest or newest.workload.owner_name
    shares = traffic(service) or {live.workload.owner_name: 1 for live in revisions if live.serving}
    shares = shares or {latest: 1}
    wanted = newest.view.wanted_version
    if wanted.startswith("sha256:"):
        wanted = next((images.parse(image).tag for image in images.named_by(service)), "") or wanted
    together = f"Service/{service_of(newest.workload)}"
    found = []
    for live in sorted(revisions, key=lambda live: -shares.get(live.workload.owner_name, 0)):
        name = live.workload.owner_name
        routed = bool(shares.get(name))
        if routed or name == latest or (live.pods and name not in shares):
            found.append(
                live.restated(together, outdated=name != latest, traffic=routed, standby=not routed, wanted=wanted)
            )
    return found


def _order(workload: Workload) -> tuple[int, str]:
    generation = workload.labels.get(f"{KNATIVE}/configurationGeneration", "")
    return len(generation), generation

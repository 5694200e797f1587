"""Pods that no Deployment, StatefulSet, DaemonSet or Rollout controls, presented as workloads of the kind Pod."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from bot.diagnosis.kubernetes import images
from bot.diagnosis.kubernetes.owners import Chain
from bot.model.base import Kind, Owner
from bot.model.objects import ApiObject
from bot.model.workloads import Pod, Workload


class PodGroup(NamedTuple):
    owner: Owner  # a pod without an owner stands for itself
    pods: list[Pod]


def groups(chains: Iterable[Chain]) -> Iterator[PodGroup]:
    """One group for each owner and image repository, since one resource may run a server beside its database."""
    found: dict[tuple[Owner, str], dict[str, Pod]] = {}
    for pod, owners, _ in chains:
        if isinstance(pod, Pod):
            named = [owner for owner in owners if owner.kind != Kind.REPLICA_SET] or owners
            owner = named[0] if named else Owner("", Kind.POD, pod.name, pod.uid)
            found.setdefault((owner, images.repository(images.main_image(pod))), {})[pod.name] = pod
    return (PodGroup(owner, list(pods.values())) for (owner, _), pods in found.items())


def as_workload(group: PodGroup, owner: ApiObject | None) -> tuple[Workload, list[tuple[Pod, bool]]]:
    """Returns the workload, and each pod with whether it is up to date.

    The wanted image is the one that the owner's spec names, else that of the newest pod.
    """
    newest = max(group.pods, key=lambda pod: (pod.created or 0, pod.name))
    named = [i for i in images.named_by(owner) if images.repository(i) == images.repository(images.main_image(newest))]
    wanted = named[0] if named else images.main_image(newest)
    members = [(pod, not images.differ(images.main_image(pod), wanted)) for pod in group.pods]
    live = [(pod, updated) for pod, updated in members if pod.deleted is None]
    stated = owner.fields.get("spec.replicas", "") if owner and named else ""
    model = next((pod for pod, updated in members if updated), newest)
    ready = sum(pod.ready for pod, _ in live)
    workload = Workload(
        group.owner.name,
        newest.namespace,
        group.owner.uid,
        kind=Kind.POD,
        annotations=owner.annotations if owner else {},
        replicas=int(stated) if stated.isdecimal() and len(stated) < 9 else len(live),
        template=model.spec,
        template_labels=model.labels,
        total=len(live),
        updated=sum(updated for _, updated in live),
        ready=ready,
        available=ready,
        revision=wanted,
    )
    return workload, members

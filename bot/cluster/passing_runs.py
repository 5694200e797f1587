"""Finds a passing run of the hook that failed: for another tenant of the set, or in this tenant's earlier release."""

from collections.abc import Iterator
from typing import NamedTuple

from bot.diagnosis.argocd.operations import stem
from bot.model.argocd import App
from bot.model.evidence import LogRef, runs
from bot.model.tracking import app_of_hook
from bot.model.world import World


class HookKey(NamedTuple):
    """Equal for the runs of one container of one hook, in every release and for every tenant of a set."""

    group: str  # the set's key, or the app's if it has no set
    hook: str
    container: str


def hook_key(world: World, app_key: str | None, ref: LogRef) -> HookKey | None:
    """None unless the run is proved to be that of a watched app's hook."""
    if (app := world.app(app_key) if app_key else None) is None:
        return None
    return HookKey(app.set_key or app.key, _without_tenant(stem(ref.owner), app), _without_tenant(ref.container, app))


def in_cluster(world: World, app_key: str, key: HookKey) -> Iterator[LogRef]:
    """The passing runs whose pods still exist, those of the same revision first. Any thread may call."""
    failed = world.app(app_key)
    peers = [app for app in list(world.apps.values()) if (app.set_key or app.key) == key.group and app.cluster]
    peers.sort(key=lambda app: failed is None or app.deployed_revisions != failed.revisions)
    for cluster, namespace in dict.fromkeys((app.cluster or "", name) for app in peers for name in app.namespaces):
        passed = [pod for pod in list(world.objects(cluster, namespace).pods.values()) if pod.phase == "Succeeded"]
        for pod in sorted(passed, key=lambda pod: -(pod.created or 0)):
            for ref, end in runs(cluster, pod):
                # The proof of ownership is costly, so the names are compared first.
                alike = end and end.exit_code == 0 and not pod.deleted and _holds(ref.owner, key.hook)
                if alike and hook_key(world, app_of_hook(world, ref), ref) == key:
                    yield ref


def _without_tenant(name: str, app: App) -> str:
    """Charts put the release's name, which is the app's or the tenant's, into the names of their hooks."""
    own = {*app.name.split("-"), *app.destination_namespace.split("-")}
    return "-".join(part for part in name.split("-") if part not in own)


def _holds(name: str, hook: str) -> bool:
    return set(name.split("-")) >= set(hook.split("-")) - {""} or hook in name

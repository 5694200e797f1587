"""Bounds the logs in the world, which outlive their pods. The store keeps them for longer."""

from bot.model.evidence import Log, relay_cluster
from bot.model.world import World

_PER_OWNER = 20
_IN_ALL = 10_000
_PASSED = 500  # Every release adds one for each tenant, and diagnosis hardly ever quotes one.
_LONGEST = 7 * 86_400


def trim_namespace(world: World, added: Log) -> None:
    logs = world.objects(added.ref.cluster, added.ref.namespace).logs.values()
    siblings = [log for log in logs if log.ref.owner == added.ref.owner]
    if not added.error:
        # A real log replaces the placeholder that says why no pod of the hook was found.
        for log in siblings:
            if log.error and not log.ref.container:
                world.remove_log(log)
    # The logs of pods that still exist would only be fetched again.
    for log in _oldest_first(world, [log for log in siblings if not _still_on_node(world, log)])[:-_PER_OWNER]:
        world.remove_log(log)


def trim_world(world: World, now: float) -> None:
    for cluster, namespace in list(world.namespaces):
        if cluster.startswith(relay_cluster("")) and not world.app(cluster.removeprefix(relay_cluster(""))):
            world.remove_namespace(cluster, namespace)
    for log in sorted((log for log in _all(world) if log.passed), key=lambda log: log.fetched)[:-_PASSED]:
        world.remove_log(log)
    logs = _all(world)
    for position, log in enumerate(_oldest_first(world, logs)):
        if len(logs) - position > _IN_ALL or (now - log.fetched > _LONGEST and not _still_on_node(world, log)):
            world.remove_log(log)


def _all(world: World) -> list[Log]:
    return [log for objects in world.namespaces.values() for log in objects.logs.values()]


def _oldest_first(world: World, logs: list[Log]) -> list[Log]:
    return sorted(logs, key=lambda log: (_still_on_node(world, log), log.at))


def _still_on_node(world: World, log: Log) -> bool:
    ref = log.ref
    pod = world.objects(ref.cluster, ref.namespace).pods.get(ref.pod)
    if pod is None or pod.uid != ref.pod_uid:
        return False
    return any(status.name == ref.container and ref.run >= status.restarts - 1 for status in pod.statuses)

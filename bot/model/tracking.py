"""Which app a hook or an event belongs to. A shared namespace or a similar name is no proof."""

import re
from collections.abc import Iterable, Sequence

from bot.model.argocd import App
from bot.model.evidence import Event, LogRef
from bot.model.world import World

_CREATING = frozenset({"SuccessfulCreate", "ScalingReplicaSet", "NewReplicaSetCreated"})
_CREATED = re.compile(
    r"\b(?:created?(?: new)?|scaled (?:up|down)) (pod|job|claim|replica ?set):? \"?([a-z0-9.-]+)", re.I
)
_KINDS = {"pod": "Pod", "job": "Job", "claim": "PersistentVolumeClaim", "replicaset": "ReplicaSet"}


def events_of(objects: Iterable[str], events: Sequence[Event]) -> list[Event]:
    """The events of these objects, and of what their controllers report to have created, which may be gone by now.

    Each object is given as "Kind/name" or by its UID.
    """
    own, size = set(objects), -1
    while size < len(own):
        size = len(own)
        found = [event for event in events if event.uid in own or event.title in own]
        created = (_CREATED.search(event.message) for event in found if event.reason in _CREATING)
        own.update(f"{_KINDS[match[1].lower().replace(' ', '')]}/{match[2]}" for match in created if match)
    return found


def tracked_by_another(world: World, app: App, tracked_by: str) -> bool:
    """Whether a tracking id names another app. Helm writes its release's name into the same label."""
    namespace, _, name = tracked_by.rpartition("_")
    key = f"{namespace or app.controller_namespace or app.namespace}/{name}"
    return key != app.key and world.app(key) is not None


def app_of_hook(world: World, ref: LogRef) -> str:
    """The key of the watched app whose hook made this run, or nothing without proof. Any thread may call."""
    objects = world.objects(ref.cluster, ref.namespace)
    hook = objects.pods.get(ref.pod) if ref.owner == ref.pod else objects.jobs.get(ref.owner)
    tracked_by = hook.tracked_by if hook and hook.uid == ref.owner_uid else ""
    named = world.apps_named(tracked_by.rpartition("_")[2])
    found = [app for app in named if app.instance == tracked_by and app.cluster == ref.cluster]
    # Nearly every app of a large fleet rests after a good sync to some other namespace, and is passed over quickly.
    near = (
        a
        for a in (() if found else (world.apps | world.other_apps).values())
        if a.destination_namespace == ref.namespace or (a.operation and a.operation.phase != "Succeeded")
    )
    found = found or [app for app in near if app.cluster == ref.cluster and _lists_hook(app, ref)]
    return found[0].key if len(found) == 1 and found[0].key in world.apps else ""


def _lists_hook(app: App, ref: LogRef) -> bool:
    return any(
        task.name == ref.owner and task.hook_type and (task.namespace or app.destination_namespace) == ref.namespace
        for task in (app.operation.tasks if app.operation else ())
    )

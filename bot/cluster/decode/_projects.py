"""AppProjects, of which only the sync windows are read."""

from bot.cluster.decode._wire import Object, Pool, Wire, identity
from bot.model.argocd import (
    Project,
    SyncWindow,
)


class _Window(Wire, frozen=True):
    kind: str = ""
    schedule: str = ""
    duration: str = ""
    time_zone: str = ""
    applications: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    clusters: tuple[str, ...] = ()
    and_operator: bool = False


class _ProjectSpec(Wire, frozen=True):
    sync_windows: tuple[_Window, ...] = ()


class ProjectObject(Object, frozen=True):
    spec: _ProjectSpec = _ProjectSpec()


def project(read: ProjectObject, _: Pool) -> Project:
    windows = (
        SyncWindow(
            w.kind, w.schedule, w.duration, w.time_zone, w.applications, w.namespaces, w.clusters, w.and_operator
        )
        for w in read.spec.sync_windows
    )
    return Project(**identity(read.metadata), windows=tuple(windows))

"""Whether a project's sync windows let an app sync by itself."""

from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from zoneinfo import ZoneInfo

from bot.model.argocd import App, SyncWindow
from bot.model.durations import parse_duration
from bot.model.world import World


def closed_by(world: World, app: App, now: float) -> SyncWindow | None:
    """An active deny window, or an allow window when none of those is active."""
    project = world.projects.get(f"{app.controller_namespace or app.namespace}/{app.project}")
    ours = [window for window in project.windows if _applies(window, app)] if project else []
    denying = next((window for window in ours if window.kind == "deny" and _active(window, now)), None)
    allowing = [window for window in ours if window.kind == "allow"]
    if denying or not allowing or any(_active(window, now) for window in allowing):
        return denying
    return allowing[0]


def describe(window: SyncWindow) -> str:
    how = "denies syncs" if window.kind == "deny" else "allows syncs only"
    return f"It {how} for {window.duration} from “{window.schedule}” ({window.time_zone or 'UTC'})"


def _applies(window: SyncWindow, app: App) -> bool:
    pairs = (
        (window.applications, app.name),
        (window.namespaces, app.destination_namespace),
        (window.clusters, app.destination),
    )
    matches = [any(fnmatchcase(value, pattern) for pattern in patterns) for patterns, value in pairs if patterns]
    return bool(matches) and all(matches) if window.match_all else any(matches)


def _active(window: SyncWindow, now: float) -> bool:
    from cronsim import CronSim, CronSimError  # Few apps have windows.

    try:
        zone = ZoneInfo(window.time_zone) if window.time_zone else UTC
        moment = datetime.fromtimestamp(now, UTC)
        earliest = (moment - timedelta(seconds=parse_duration(window.duration))).astimezone(zone)
        return next(CronSim(window.schedule, earliest)) <= moment
    except (CronSimError, ValueError, KeyError, OSError, OverflowError, StopIteration):
        return False  # Argo CD refuses such a window too.

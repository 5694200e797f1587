"""The scheduler. Its jobs only enqueue, or make one bounded call, so none can hold up another."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.interval import IntervalTrigger
from cronsim import CronSim

from bot.settings.schedules import Crontab, Interval, Schedule


class CrontabTrigger(BaseTrigger):  # type: ignore[misc]
    """APScheduler's own reading of a crontab counts weekdays from Monday, and fires twice when the clocks go back."""

    def __init__(self, crontab: Crontab) -> None:
        self._crontab = crontab

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime | None:
        after = (previous_fire_time or now).astimezone(UTC)
        times = CronSim(self._crontab.line, (after - timedelta(seconds=1)).astimezone(self._crontab.zone))
        # Compared in UTC, because times of one zone compare by the wall clock, which repeats an hour each autumn.
        return next((at for time in times if (at := time.astimezone(UTC)) > after), None)


def next_time(crontab: Crontab | None, now: float) -> float | None:
    at = crontab and CrontabTrigger(crontab).get_next_fire_time(None, datetime.fromtimestamp(now, UTC))
    return at.timestamp() if at else None


class Scheduler:
    """Runs jobs at intervals or by a crontab, on every replica."""

    def __init__(self) -> None:
        # The default grace of one second would let a busy process skip a run.
        self._scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})

    def add(self, job: Callable[[], object], schedule: Schedule | None) -> None:
        if isinstance(schedule, Interval):
            self._scheduler.add_job(job, IntervalTrigger(seconds=schedule.seconds, timezone=UTC))
        elif schedule:
            self._scheduler.add_job(job, CrontabTrigger(schedule))

    def start(self) -> None:
        self._scheduler.start()

    def stop(self) -> None:
        self._scheduler.shutdown(wait=False)

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from bot.service.scheduler import CrontabTrigger
from bot.settings.schedules import Crontab

BERLIN = ZoneInfo("Europe/Berlin")


@pytest.mark.parametrize(
    ("line", "start", "expected"),
    [
        pytest.param("0 9 * * 1-5", "2026-10-16", ["Fri 07:00", "Mon 07:00", "Tue 07:00"], id="weekdays as in cron"),
        pytest.param(
            "30 2 * * *", "2026-10-24", ["Sat 00:30", "Sun 00:30", "Mon 01:30"], id="once when clocks go back"
        ),
        pytest.param("0 * * * *", "2026-10-24T23:30", ["Sun 00:00", "Sun 01:00", "Sun 02:00"], id="hourly through it"),
    ],
)
def test_fire_times(line, start, expected):
    trigger, now = CrontabTrigger(Crontab(line, BERLIN)), datetime.fromisoformat(start).replace(tzinfo=UTC)
    times = [trigger.get_next_fire_time(None, now)]
    for _ in range(2):
        times.append(trigger.get_next_fire_time(times[-1], times[-1]))
    assert [time.strftime("%a %H:%M") for time in times] == expected

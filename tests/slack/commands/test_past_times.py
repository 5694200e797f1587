"""The past times that a question may name."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from bot.errors import UserError
from bot.slack.commands.past_times import find_period, needs_zone

BERLIN = ZoneInfo("Europe/Berlin")
NOW = datetime(2026, 3, 30, 10, 30, tzinfo=BERLIN).timestamp()  # a Monday, one day after the clocks went forward


def read(text, names=()):
    period = find_period(f"what did acme run {text}?", NOW, BERLIN, frozenset({"acme", *names}))
    moments = dict.fromkeys(period[:2]) if period else ()
    return " to ".join(f"{datetime.fromtimestamp(at, BERLIN):%m-%d %H:%M}" for at in moments)


@pytest.mark.parametrize(
    ("text", "means"),
    [
        ("yesterday at 15:00", "03-29 15:00"),
        ("at 3pm yesterday", "03-29 15:00"),
        ("yesterday at 3", "03-29 15:00"),
        ("yesterday 3:00", "03-29 03:00"),
        ("yesterday at 15.30", "03-29 15:30"),
        ("at 9", "03-30 09:00"),
        ("at 11:00", "03-29 11:00"),
        ("at noon on Friday", "03-27 12:00"),
        ("on saturday at 15:00 UTC", "03-28 16:00"),
        ("last night at 2", "03-30 02:00"),
        ("yesterday evening at 8", "03-29 20:00"),
        ("2026-03-01 9:30", "03-01 09:30"),
        ("at 2026-03-01T09:30:00Z", "03-01 10:30"),
        ("on Dec 24 at 6 pm", "12-24 18:00"),
        ("2 hours ago", "03-30 08:30"),
        ("half an hour ago", "03-30 10:00"),
        ("2d ago", "03-28 09:30"),
        ("yesterday", "03-29 00:00 to 03-30 00:00"),
        ("the day before yesterday", "03-28 00:00 to 03-29 00:00"),
        ("today", "03-30 00:00 to 03-30 10:30"),
        ("this morning", "03-30 05:00 to 03-30 10:30"),
        ("last monday", "03-23 00:00 to 03-24 00:00"),
        ("on the 3rd of March", "03-03 00:00 to 03-04 00:00"),
        ("since friday", "03-27 00:00 to 03-30 10:30"),
        ("last week", "03-23 00:00 to 03-30 00:00"),
        ("last month", "02-01 00:00 to 03-01 00:00"),
        ("in the last 3 hours", "03-30 07:30 to 03-30 10:30"),
        ("before 4.12.0", ""),
        ("last", ""),
    ],
)
def test_a_past_time_is_read_in_the_askers_zone(text, means):
    assert read(text) == means
    assert needs_zone(text) or "ago" in text or not means


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("yesterday at 25:00", "no such date or time"),
        ("on feb 30", "no such date or time"),
        ("on 0000-01-01", "no such date or time"),
        ("today at 23:00", "still to come"),
        ("on 2027-01-01", "still to come"),
        ("on 3/4", "cannot read that time"),
        ("a while ago", "how long ago"),
        ("yesterday at 3pm PST", "your own time zone"),
    ],
)
def test_a_time_that_cannot_be_used_is_refused(text, cause):
    with pytest.raises(UserError, match=cause):
        read(text)


def test_a_tenant_may_be_called_like_a_day():
    assert read("sun", names=["sun"]) == ""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.errors import UserError
from bot.slack.commands.times import find_span

BERLIN = ZoneInfo("Europe/Berlin")
NIGHT, AFTERNOON = "2026-10-21 02:30", "2026-10-21 14:00"  # a Wednesday


def span(text, now=AFTERNOON):
    return find_span(tuple(text.split()), at(now), BERLIN, {"acme", "1und1"}.__contains__)


def at(local):
    return datetime.fromisoformat(local).replace(tzinfo=BERLIN).timestamp()


@pytest.mark.parametrize(
    ("text", "minutes"),
    [
        ("30", 30),
        ("for half an hour", 30),
        ("a half hour", 30),
        ("a quarter of an hour", 15),
        ("an hour and a half", 90),
        ("two and a half hours", 150),
        ("1 hour and 15 minutes", 75),
        ("a couple of hours", 120),
        ("another 20 mins", 20),
        ("ten more minutes", 10),
        ("1h 30m", 90),
        ("half a day", 720),
    ],
)
def test_a_duration_may_be_in_words(text, minutes):
    found = span(text)
    assert (found.seconds, found.after, found.by_clock) == (minutes * 60, (), False)


@pytest.mark.parametrize(
    ("now", "text", "end"),
    [
        (NIGHT, "till 9am", "2026-10-21 09:00"),
        (AFTERNOON, "till 9am", "2026-10-22 09:00"),
        (NIGHT, "until tomorrow", "2026-10-21 09:00"),
        (AFTERNOON, "until tomorrow", "2026-10-22 09:00"),
        (AFTERNOON, "until tomorrow at 7:30", "2026-10-22 07:30"),
        (AFTERNOON, "till 3 pm tomorrow", "2026-10-22 15:00"),
        (AFTERNOON, "until tomorrow 3", "2026-10-22 15:00"),
        (AFTERNOON, "until tomorrow morning", "2026-10-22 09:00"),
        (NIGHT, "until the morning", "2026-10-21 09:00"),
        (AFTERNOON, "til 8 in the morning", "2026-10-22 08:00"),
        (AFTERNOON, "till 5", "2026-10-21 17:00"),
        (AFTERNOON, "till 05:00", "2026-10-22 05:00"),
        (NIGHT, "until noon", "2026-10-21 12:00"),
        (AFTERNOON, "until midnight", "2026-10-22 00:00"),
        (AFTERNOON, "till 9 a.m.", "2026-10-22 09:00"),
        (AFTERNOON, "9am", "2026-10-22 09:00"),
        (AFTERNOON, "until 16:00 UTC", "2026-10-21 18:00"),
        (AFTERNOON, "until Wednesday", "2026-10-28 09:00"),
        ("2026-10-24 23:00", "until Monday", "2026-10-26 09:00"),  # the clocks go back in between
    ],
)
def test_an_end_is_the_next_such_time_in_the_askers_zone(now, text, end):
    found = span(text, now)
    assert (found.seconds, found.after) == (at(end) - at(now), ())


def test_names_and_reasons_stay_apart_from_the_time():
    assert span("1und1 till 5pm DB move at the host")[::2] == (("1und1",), ("DB", "move", "at", "the", "host"))
    assert span("acme looking at it").seconds is None


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("24", "not a duration"),
        ("till 25:00", "Say for how long"),
        ("until it is fixed", "Say for how long"),
        ("forever", "Say for how long"),
        ("for a while", "Say for how long"),
        ("till 9am PST", "your own time zone"),
        ("till 9am Europe/London", "your own time zone"),
        ("5 weeks", "from 1m to 30d"),
    ],
)
def test_a_time_that_could_be_misread_is_refused(text, advice):
    with pytest.raises(UserError, match=advice):
        span(text)


WORDS = "until till at tomorrow monday morning utc half a an hour and 9 9am 00 12:61 ² ٣ 0 ... -1h overnight the"


@given(st.lists(st.sampled_from(WORDS.split()), max_size=6))
def test_any_words_give_a_time_in_range_or_advice(words):
    try:
        seconds = span(" ".join(words)).seconds
    except UserError:
        return
    assert seconds is None or 60 <= seconds <= 30 * 86400

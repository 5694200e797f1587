"""Reads how long a mute or snooze is to last: "2h", "half an hour", "till 9am" or "until tomorrow"."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from bot.errors import UserError
from bot.model.durations import parse_duration
from bot.slack.commands.words import bare
from bot.views.phrases import shorten

_SHORTEST, _LONGEST = 60.0, 30 * 86400.0
_MORNING = time(9)
_NIGHT_ENDS = 5  # Before this hour, "tomorrow" is the morning that is about to come.
DAY_BEGINS = 6
_MOST_WORDS = 6  # in one duration or time
_UNTIL = frozenset({"until", "untill", "till", "til", "tomorrow", "overnight"})
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
DAYS = {name[:length]: number for number, name in enumerate(_WEEKDAYS) for length in (3, 4, 5, None)}
_TIMES_OF_DAY = {"morning": "9am", "overnight": "9am", "noon": "12pm", "evening": "6pm", "midnight": "12am"}
_NUMBERS = {"one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "eight": 8, "ten": 10, "twelve": 12,
            "fifteen": 15, "twenty": 20, "thirty": 30, "forty": 40, "a couple of": 2, "a couple": 2, "a few": 3,
            "another": 1, "an": 1, "a": 1}  # fmt: skip
_FRACTIONS = (
    (r"(\d+) (hours?|days?) and 1 half", r"\1.5 \2"),
    (r"(\d+) and 1 half", r"\1.5"),
    (r"(?:a |1 )?half (?:an? |1 )?(?=hour|day)", "0.5 "),
    (r"(?:a |1 )?quarter (?:of )?(?:an |1 )?(?=hour)", "0.25 "),
    (r"(?<=[a-z]) and (?=\d)| more\b", " "),
)
_NUMBER_WORD = re.compile(rf"\b(?:{'|'.join(_NUMBERS)})\b(?= [a-z])")
_CLOCK = re.compile(r"(?P<hour>\d{1,2})(?:[:.h](?P<minute>\d\d))? ?(?:(?P<half>[ap])\.?m|o'?clock)?")
OTHER_ZONE = re.compile(r"[ecmp][sd]?t|cest?|cet|eest?|eet|bst|ist|jst|ae[sd]t|(?:utc|gmt)[+-].*|\w+/\w+")
ONLY_OWN_ZONE = "I read a time in your own time zone, or in UTC. Leave the zone out, or say UTC."
_ADVICE = "Say for how long, like this: 2h, half an hour, till 9am or until tomorrow."


class TimeSpan(NamedTuple):
    """The words before the time and after it, as they were typed."""

    before: tuple[str, ...]
    seconds: float | None = None  # None if no time is given
    after: tuple[str, ...] = ()
    by_clock: bool = False  # the asker's time zone decided it


def needs_zone(typed: Sequence[str]) -> bool:
    return any(_starts_a_time(bare(word)) for word in typed)


def find_span(typed: tuple[str, ...], now: float, zone: tzinfo, is_name: Callable[[str], bool]) -> TimeSpan:
    """The first duration or end among these words. Raises UserError for one that cannot be read or used."""
    words = [bare(word) for word in typed]
    for start, word in enumerate(words):
        if not word or is_name(word):
            continue
        by_clock = _starts_a_time(word)
        for end in range(min(start + _MOST_WORDS, len(words)), start, -1):
            part = words[start:end]
            seconds = _until(part, now, zone) if by_clock else duration(part)
            if seconds is None:
                continue
            if by_clock and words[end:] and OTHER_ZONE.fullmatch(words[end]):
                raise UserError(ONLY_OWN_ZONE)
            if typed[start].startswith("-") or not _SHORTEST <= seconds <= _LONGEST:
                raise UserError("A mute or snooze lasts from 1m to 30d.")
            return TimeSpan(typed[:start], seconds, typed[end:], by_clock and part[-1] not in ("utc", "gmt"))
        if word[0].isdigit():
            raise UserError(f"'{shorten(word, 40)}' is not a duration. Write it like 30m, 2h or 1d.")
        if word in _UNTIL or word in ("forever", "indefinitely", "while"):
            raise UserError(_ADVICE)
    return TimeSpan(typed)


def _starts_a_time(word: str) -> bool:
    return word in _UNTIL or word == "at" or bool(re.fullmatch(r"\d\d?(?::\d\d)?[ap]m", word))


def duration(words: list[str]) -> float | None:
    text = " ".join(words)
    if text.isdecimal():
        # `snooze 30` means minutes, but `snooze 2` or `snooze 24` may well mean hours.
        return int(text) * 60.0 if len(text) < 4 and int(text) % 5 == 0 else None
    text = _NUMBER_WORD.sub(lambda number: str(_NUMBERS[number[0]]), text)
    for pattern, replacement in _FRACTIONS:
        text = re.sub(pattern, replacement, text)
    try:
        return parse_duration(" ".join(text.split())) if all(words) and text[-1].isalpha() else None
    except ValueError:
        return None


def _until(words: list[str], now: float, zone: tzinfo) -> float | None:
    """Seconds until the next time that fits all of the words: a day, a time of day, or both."""
    if words[-1] in ("utc", "gmt"):
        words, zone = words[:-1], UTC
    if not words or words[-1] in ("at", "the", "in", "on", "next", "this", ""):
        return None
    local = datetime.fromtimestamp(now, zone)
    said = [
        word
        for word in words
        if word not in {"at", "the", "in", "on", "next", "this", "until", "untill", "till", "til"}
    ]
    days = [word for word in said if word in DAYS or word == "tomorrow"]
    clock = [word for word in said if word not in days]
    if len(clock) > 1 and clock[-1] == "morning":  # "8 in the morning"
        clock[-1] = "" if clock[-2].endswith("am") else "am"
    times = times_of_day(" ".join(clock).strip()) if clock else [_MORNING] * len(days)
    if not times or len(days) > 1:
        return None
    if days:  # On a named day, a bare hour is the one in the daytime.
        times = [next((at for at in times if at.hour >= DAY_BEGINS), times[0])]
    dates = _dates(days[0] if days else "", local)
    # Timestamps are compared, because times of one zone compare by the wall clock, which a change of clocks shifts.
    ends = (datetime.combine(day, at, zone).timestamp() for day in dates for at in times)
    return min(end for end in ends if end > now) - now


def times_of_day(text: str) -> list[time]:
    """A bare "5" is five in the morning or in the afternoon, whichever comes first."""
    if not (found := _CLOCK.fullmatch(_TIMES_OF_DAY.get(text, text))):
        return []
    hour, minute = int(found["hour"]), int(found["minute"] or 0)
    if minute > 59 or hour > (12 if found["half"] else 23):
        return []
    if found["half"]:
        return [time(hour % 12 + 12 * (found["half"] == "p"), minute)]
    either = 1 <= hour <= 12 and not found["hour"].startswith("0")
    return [time(hour, minute), *[time((hour + 12) % 24, minute)] * either]


def _dates(day: str, local: datetime) -> list[date]:
    if day in DAYS:
        first = (DAYS[day] - local.weekday()) % 7
        return [local.date() + timedelta(days) for days in (first, first + 7)]
    first = int(day == "tomorrow" and local.hour >= _NIGHT_ENDS)
    return [local.date() + timedelta(days) for days in (first, first + 1)]

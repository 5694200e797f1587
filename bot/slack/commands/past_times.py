"""Reads the past time that a question names: "yesterday at 15:00", "on Monday", "2 hours ago" or "Dec 24"."""

import calendar
import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from bot.errors import UserError
from bot.slack.commands import times
from bot.slack.commands.words import split

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, None)}
_MONTH, _NUMBER = f"(?:{'|'.join(_MONTHS)})", r"\d\d?(?:st|nd|rd|th)?"
_HOURS = {"morning": (5, 12), "afternoon": (12, 18), "evening": (18, 24), "night": (18, 30)}  # from the day's start


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\S)(?:{pattern})(?!\S)")


_DAY = _words(
    rf"(?:the )?day before yesterday|yesterday|today|last night|(?:last )?(?:{'|'.join(times.DAYS)})"
    rf"|\d{{4}}-\d\d?-\d\d?"
    rf"|(?:{_MONTH} {_NUMBER}|{_NUMBER} (?:of )?{_MONTH})(?: \d{{4}})?|this(?= (?:morning|afternoon|evening))"
)
_CLOCK = _words(
    r"(?:(?:at|around) )?(?P<full>\d\d?(?::\d\d)?(?::\d\d)? ?(?:[ap]\.?m|o'?clock)|\d\d?:\d\d(?::\d\d)?|noon|midnight)"
    r"|(?:at|around) (?P<short>\d\d?(?:[.h]\d\d)?)"
)
_PART_OF_DAY = _words("|".join(_HOURS))
_AGO = _words(r"(?:\S+ ){1,5}ago")
_LAST = _words(r"(?P<which>last|past|this) (?P<length>(?:\d+ ?)?(?:[mhdw]|(?:min|minute|hour|day|week)s?)|month)")
_SINCE = _words("since")
_UTC = _words("utc|gmt")
_STAMP = re.compile(r"(\d{4}-\d\d-\d\d)t(\d\d:\d\d)(?::\d\d(?:\.\d+)?)?(z?)(?!\S)")
_UNREAD = _words(r"\d\d?/\d\d?(?:/\d+)?|\d{4}-\d\d-\d\dt\S+|tomorrow")
_ADVICE = "Give a past time like this: yesterday at 15:00, on Monday, 2 hours ago or 2026-03-01 9:30."


class Period(NamedTuple):
    start: float
    end: float  # the same as `start` for one moment
    words: frozenset[str] = frozenset()  # those of the question that gave it
    by_clock: bool = False  # the asker's time zone decided it


def needs_zone(text: str) -> bool:
    said = _said(text, frozenset())
    return any(pattern.search(said) for pattern in (_DAY, _CLOCK, _LAST))


def find_period(text: str, now: float, zone: tzinfo, names: frozenset[str]) -> Period | None:
    """None if the text names no time. Raises UserError for one that cannot be read, or that is still to come."""
    said = _said(text, names)
    if _UNREAD.search(said):
        raise UserError(f"I cannot read that time. {_ADVICE}")
    in_utc = _UTC.search(said)
    local = datetime.fromtimestamp(now, UTC if in_utc else zone)
    try:
        period = _by_calendar(said, local) or _ago(said, now) or _last(said, local)
    except (ValueError, OverflowError):
        raise UserError(f"There is no such date or time. {_ADVICE}") from None
    if period is None:
        return None
    if period.start > now:
        raise UserError(f"That time is still to come. {_ADVICE}")
    end = now if _SINCE.search(said) else min(period.end, now)
    stamps = (word.bare for word in split(text) if _STAMP.fullmatch(word.bare))
    return Period(
        period.start, end, period.words.union(("utc", "gmt", "since"), stamps), period.by_clock and not in_utc
    )


def _said(text: str, names: frozenset[str]) -> str:
    """A tenant may be called "sun" or "monday", and then that word is no day."""
    said = " ".join("_" if word.bare in names else word.bare.removesuffix("'s") for word in split(text) if word.bare)
    return _STAMP.sub(lambda stamp: f"{stamp[1]} {stamp[2]}{' utc' * bool(stamp[3])}", said)


def _by_calendar(said: str, local: datetime) -> Period | None:
    day, part = _DAY.search(said), _PART_OF_DAY.search(said)
    clock = _CLOCK.search(_DAY.sub("_", said))
    if not (day or clock):
        return None
    words = frozenset(word for found in (day, clock, part) if found for word in found[0].split())
    after_clock = clock.string[clock.end() :].split()[:1] if clock else []
    if any(map(times.OTHER_ZONE.fullmatch, after_clock)):
        raise UserError(times.ONLY_OWN_ZONE)
    days = [_date(day[0], local.date())] if day else [local.date(), local.date() - timedelta(1)]
    first, last = _HOURS[part[0]] if part else (0, 24)
    midnight = datetime.combine(days[0], time(), local.tzinfo)
    start, end = ((midnight + timedelta(hours=hours)).timestamp() for hours in (first, last))
    if not clock:
        return Period(start, end, words, by_clock=True)
    hours = times.times_of_day(re.sub(r"(?<=:\d\d):\d\d", "", clock["full"] or clock["short"]))
    if not hours:
        raise ValueError(clock[0])
    if day and part:  # "Last night at 2" is on the day after the evening.
        moments = [datetime.combine(days[0] + timedelta(n), at, local.tzinfo) for n in (0, 1) for at in hours]
        moments = [moment for moment in moments if start <= moment.timestamp() <= end] or moments[:1]
    elif day:  # As on a 24-hour clock, "9:30" is in the morning. A bare "3" is the one in the daytime.
        as_written = ":" in clock[0] or hours[0].hour >= times.DAY_BEGINS
        moments = [datetime.combine(days[0], hours[0 if as_written else -1], local.tzinfo)]
    else:
        hours = hours[:1] if ":" in clock[0] else hours
        moments = [datetime.combine(one, at, local.tzinfo) for one in days for at in hours]
    stamps = [moment.timestamp() for moment in moments]
    moment = max((stamp for stamp in stamps if stamp <= local.timestamp()), default=stamps[0])
    return Period(moment, moment, words, by_clock=True)


def _date(said: str, today: date) -> date:
    """The latest day that fits."""
    back = {"today": 0, "this": 0, "yesterday": 1, "last night": 1, "day before yesterday": 2}
    if (days := back.get(said.removeprefix("the "))) is not None:
        return today - timedelta(days)
    if (weekday := times.DAYS.get(said.removeprefix("last "))) is not None:
        return today - timedelta((today.weekday() - weekday) % 7 or 7 * said.startswith("last "))
    numbers = [int(number) for number in re.findall(r"\d+", said)]
    month = next((_MONTHS[word] for word in said.split() if word in _MONTHS), None)
    if month is None:
        return date(*numbers)
    day, *year = numbers
    return date(year[0] if year else today.year - ((month, day) > (today.month, today.day)), month, day)


def _ago(said: str, now: float) -> Period | None:
    if not (found := _AGO.search(said)):
        return None
    *before, _ = found[0].split()
    for start in range(len(before)):
        if not before[-1].isdecimal() and (seconds := times.duration(before[start:])) is not None:
            return Period(now - seconds, now - seconds, frozenset((*before[start:], "ago")))
    raise UserError(f"I cannot read how long ago. {_ADVICE}")


def _last(said: str, local: datetime) -> Period | None:
    """ "Last week" and "this month" are those of the calendar, and "the last 3 days" end now."""
    if not (found := _LAST.search(said)):
        return None
    words, length, now = frozenset(found[0].split()), found["length"], local.timestamp()
    if found["which"] == "past" or length not in ("week", "month"):
        seconds = times.duration(
            ("30d" if length == "month" else length if length[0].isdigit() else f"1 {length}").split()
        )
        return None if seconds is None else Period(now - seconds, now, words)
    midnight = datetime.combine(local.date(), time(), local.tzinfo)
    start = midnight - timedelta(local.weekday() if length == "week" else local.day - 1)
    if found["which"] == "this":
        return Period(start.timestamp(), now, words, by_clock=True)
    last_day = start - timedelta(1)
    days = 7 if length == "week" else calendar.monthrange(last_day.year, last_day.month)[1]
    return Period((start - timedelta(days)).timestamp(), start.timestamp(), words, by_clock=True)

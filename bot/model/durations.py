"""Durations as people type and read them."""

import re

_UNITS = {"ms": 0.001, "s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60, "h": 3600, "hr": 3600,
          "hour": 3600, "d": 86400, "day": 86400, "w": 604800, "week": 604800}  # fmt: skip
_NUMBER = r"[0-9]{1,9}(?:\.[0-9]{1,9})?"
_PART = re.compile(rf"({_NUMBER}) ?([a-z]+) ?")
_LONGEST_TEXT = 40
_LONGEST = 10 * 365 * 86400


def parse_duration(text: str) -> float:
    """Seconds for "600", "10m", "1h30m" or "2 hours"."""
    words = text.strip().lower()
    refusal = ValueError(f"{text[:_LONGEST_TEXT]!r} is not a duration; write it like 90s, 10m, 2h or 1d")
    if not words or len(words) > _LONGEST_TEXT:
        raise refusal
    if re.fullmatch(_NUMBER, words):
        words += "s"
    if _PART.sub("", words):
        raise refusal
    seconds = 0.0
    for number, unit in _PART.findall(words):
        size = _UNITS.get(unit) or _UNITS.get(unit.removesuffix("s"))
        if size is None:
            raise refusal
        seconds += float(number) * size
    if seconds > _LONGEST:
        raise ValueError(f"{text!r} is longer than the limit of ten years")
    return seconds


def format_duration(seconds: float) -> str:
    """The two largest units: "45 s", "12 min", "3 h 5 min", "2 d 4 h"."""
    whole = max(0, int(seconds))
    if whole < 60:
        return f"{whole} s"
    days, hours, minutes = whole // 86400, whole % 86400 // 3600, whole % 3600 // 60
    parts = [(days, "d"), (hours, "h")] if days else [(hours, "h"), (minutes, "min")]
    return " ".join(f"{count} {unit}" for count, unit in parts if count)

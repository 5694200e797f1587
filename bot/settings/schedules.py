"""When the version check and the digest run."""

from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from bot.model.durations import parse_duration

_SHORTEST = 1.0
_ALIASES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@weekly": "0 0 * * 0",
            "@monthly": "0 0 1 * *"}  # fmt: skip


@dataclass(frozen=True, slots=True)
class Interval:
    seconds: float


@dataclass(frozen=True, slots=True)
class Crontab:
    line: str  # five fields that cronsim accepts; 0 and 7 are Sunday
    zone: ZoneInfo


Schedule = Interval | Crontab


def parse_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo("UTC" if name.upper() == "UTC" else name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name[:60]!r} is not a time zone; write it like Europe/Berlin") from None


def parse_schedule(text: str, zone: ZoneInfo) -> Schedule | None:
    """An interval or a crontab line. None for `off`."""
    if text.lower() == "off" or text.startswith(("@", "TZ=", "CRON_TZ=")) or "*" in text or len(text.split()) >= 5:
        return parse_crontab(text, zone)
    if (seconds := parse_duration(text)) < _SHORTEST:
        raise ValueError(f"{text!r} is shorter than a second; write `off` to turn it off")
    return Interval(seconds)


def parse_crontab(text: str, zone: ZoneInfo) -> Crontab | None:
    """A crontab line, which may open with `CRON_TZ=Zone`. None for `off`."""
    if text.lower() == "off":
        return None
    fields = text.split()
    if fields and fields[0].startswith(("TZ=", "CRON_TZ=")):
        zone = parse_zone(fields.pop(0).partition("=")[2])
    line = " ".join(fields)
    line = _ALIASES.get(line.lower(), line)
    refusal = f"{text[:60]!r} is not a crontab line"
    # cronsim would take a sixth field as seconds, and so shift what the others mean.
    if len(line.split()) != 5:
        raise ValueError(f"{refusal}; write five fields, such as 0 9 * * 1-5")
    try:
        next(CronSim(line, datetime.now(UTC).astimezone(zone)))
    except CronSimError as error:
        raise ValueError(f"{refusal} ({str(error).lower()})") from None
    except (StopIteration, ValueError):
        raise ValueError(f"{refusal} that ever comes due") from None
    return Crontab(line, zone)

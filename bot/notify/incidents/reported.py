"""The one reader and writer of `Incident.told`, whose strings say what has been reported already."""

from typing import Any, NamedTuple, Self

from msgspec.structs import replace

from bot.notify.records import Incident

_FLAGS = ("retries_out", "down", "trying", "unlisted", "out_of_order", "repeat", "quiet")
_NUMBERS = {"hand": ("hand_sync", float), "most_down": ("most_down", int)}


class Reported(NamedTuple):
    """What need not be said again about an incident."""

    causes: tuple[str, ...] = ()  # Only the codes, because the object and the log line may differ with every attempt.
    retries_out: bool = False
    down: bool = False
    trying: bool = False  # A new commit or a sync by hand is under way, so its failure is worth a reply.
    unlisted: bool = False  # It was restored from Slack without all its tenants, so any may still be at fault.
    hand_sync: float = 0.0  # When the last reported sync by hand started.
    out_of_order: bool = False
    most_down: int = 0  # The most tenants that were down at once.
    repeat: bool = False  # An earlier incident had the same fault shortly before.
    quiet: bool = False  # A person closed it while its problem was still there.
    applied: tuple[str, ...] = ()  # HandOver.id of each request that it has taken in.

    @classmethod
    def of(cls, incident: Incident) -> Self:
        found: dict[str, Any] = {"causes": (), "applied": ()}
        for text in incident.told:
            name, _, value = text.partition(":")
            if name in _FLAGS:
                found[name] = True
            elif name in _NUMBERS:
                field, number = _NUMBERS[name]
                found[field] = number(value)
            elif name == "applied":
                found[name] += (value,)
            elif name == "cause" or (incident.calm and not value):
                found["causes"] += (value or name,)
        return cls(**found)


def update(incident: Incident, **fields: Any) -> Incident:
    """Writes the strings as 0.1.0 did: the causes of a notice have no prefix."""
    reported = Reported.of(incident)._replace(**fields)
    told = [cause if incident.calm else f"cause:{cause}" for cause in dict.fromkeys(map(str, reported.causes))]
    told += [flag for flag in _FLAGS if getattr(reported, flag)]
    told += [f"{name}:{value}" for name, (field, _) in _NUMBERS.items() if (value := getattr(reported, field))]
    told += [f"applied:{key}" for key in reported.applied]
    return replace(incident, told=tuple(told))

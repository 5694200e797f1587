"""What the encoders share."""

from datetime import UTC, datetime
from typing import Any

from bot.model.base import Condition

Fields = dict[str, Any]


def compact(**fields: Any) -> Fields:
    """Without what is unset, false or empty. A zero stays, since few numbers default to it."""
    return {name: value for name, value in fields.items() if value or type(value) is int}


def timestamp(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def conditions(found: tuple[Condition, ...]) -> list[Fields]:
    return [
        {"status": c.status}
        | compact(
            type=c.type,
            reason=c.reason,
            message=c.message,
            lastTransitionTime=timestamp(c.changed),
            lastUpdateTime=timestamp(c.updated),
            observedGeneration=c.observed_generation or None,
        )
        for c in found
    ]

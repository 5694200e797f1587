"""What an incident meant for one tenant."""

from collections.abc import Collection
from enum import StrEnum

from bot.notify.records import Incident, Topic


class Involvement(StrEnum):
    """Each value ends a sentence that begins with the tenant's name."""

    FAILED = "failed"
    DRIFTED = "was not current"
    NAMED = "was its subject"
    WAITED = "waited"
    UNRECORDED = "may have waited"


def involved_apps(incident: Incident) -> set[str]:
    """The key of every tenant that the incident records."""
    return {*at_fault(incident), *incident.strays, *_waiting(incident)}


def at_fault(incident: Incident) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*incident.failed, *incident.apps, *incident.unproven)))


def involvement(incident: Incident, apps: Collection[str], name: str, step: int | None = None) -> Involvement | None:
    """`apps` are the tenant's keys in the incident's set. Where it has no `waits`, its name and step must decide."""
    if not set(apps).isdisjoint(at_fault(incident)):
        return {Topic.FAULT: Involvement.FAILED, Topic.DRIFT: Involvement.DRIFTED}.get(
            incident.topic, Involvement.NAMED
        )
    if not set(apps).isdisjoint(incident.strays):
        return Involvement.DRIFTED
    seen = incident.situation
    if not _waiting(incident).isdisjoint(apps) or name in seen.blocked.first:
        return Involvement.WAITED
    unlisted = not incident.waits and seen.blocked.count > len(seen.blocked.first)
    return Involvement.UNRECORDED if unlisted and step and step >= (seen.step or 0) else None


def _waiting(incident: Incident) -> set[str]:
    return {*(app for wait in incident.waits for app in wait.apps), *(waiter.app for waiter in incident.waiters)}

"""The words that an incident's messages, timeline and listings share."""

from bot.notify.records import Incident, Situation
from bot.views import findings, phrases

_GIST = 400


def cause_line(situation: Situation) -> str:
    if not situation.troubles:
        return situation.facts[0] if situation.facts else ""
    return findings.cause_line(situation.troubles[0])


def quote(situation: Situation) -> str:
    return situation.troubles[0].finding.headline if situation.troubles else ""


def took(incident: Incident, until: float) -> str:
    situation = incident.situation
    return phrases.lasted(incident.opened if situation.since is None else situation.since, until, situation.at_least)


def also_down(situation: Situation) -> str:
    """ " Down: tenant-b.", with its leading space. Drift has no troubles, and says so in its title."""
    return f" Down: {phrases.listed(situation.down)}." if situation.down.count and situation.troubles else ""


def gist(text: str) -> str:
    return phrases.shorten(text, _GIST)

"""The answer to `stats`: how many incidents there were, how fast they were taken and ended, and what comes back."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import median

from bot.model.durations import format_duration
from bot.notify.cards.timeline import outcome
from bot.notify.incidents.involvement import at_fault
from bot.notify.incidents.reported import Reported
from bot.notify.records import Incident, Phase, TimelineKind, Topic
from bot.views import phrases
from bot.views.document import Button, Buttons, Document, Part, Strong, remark, say

_MOST_FREQUENT = 5
_CAUSES_OF_TOPICS = {Topic.DRIFT: "version drift", Topic.BLIND: "a cluster could not be seen"}


def stats(incidents: Iterable[Incident], scope: str, names: Mapping[str, str], closed_command: str) -> Document:
    """`scope` reads "in sites in the last 30 d". `names` has the tenants' names by key. Notices do not count."""
    counted = [incident for incident in incidents if not incident.calm and incident.phase is not Phase.SUPERSEDED]
    if not counted:
        return remark(f"No incident {scope}.")
    title = f"{phrases.counted(len(counted), 'incident')} {scope}"
    outcomes = Counter(map(outcome, counted))
    words = {"open": "still open", "resolved": "resolved", "closed": "closed with no recovery seen"}
    split = ", ".join(f"{outcomes[key]:,} {text}" for key, text in words.items() if outcomes[key])
    acks = [seconds for incident in counted if (seconds := time_to_ack(incident)) is not None]
    recoveries = [seconds for incident in counted if (seconds := time_to_recovery(incident)) is not None]
    tenants = (dict.fromkeys(names.get(key) or key.partition("/")[2] for key in at_fault(i)) for i in counted)
    parts: list[Part] = [
        say(Strong(title), f"\n{split}."),
        say(
            Strong("Time to ack:"),
            f" {_spread(acks) or 'none was taken'}{f' ({len(acks):,} of {len(counted):,} taken)' if acks else ''}.\n",
            Strong("Time to recovery:"),
            f" {_spread(recoveries) or 'none has recovered'}.",
        ),
        *_ranking("Most frequent tenants", Counter(name for each in tenants for name in each)),
        *_ranking("Most frequent causes", Counter(cause for incident in counted for cause in causes(incident))),
        Buttons((Button("List the closed ones", closed_command),)),
    ]
    return Document(title, tuple(parts))


def time_to_ack(incident: Incident) -> float | None:
    """From when the bot opened it until someone first took it or was given it."""
    taken = (entry.at for entry in incident.timeline if entry.what in (TimelineKind.ACKED, TimelineKind.ASSIGNED))
    return next((max(at - incident.opened, 0) for at in taken), None)


def time_to_recovery(incident: Incident) -> float | None:
    """From when it began until its last recovery. An incident that was only closed has none."""
    if incident.closed is None or incident.phase is not Phase.RESOLVED:
        return None
    return incident.closed - (incident.situation.since or incident.opened)


def causes(incident: Incident) -> Sequence[str]:
    return Reported.of(incident).causes or [_CAUSES_OF_TOPICS.get(incident.topic, "unknown")]


def _spread(seconds: Sequence[float]) -> str:
    if len(seconds) < 2:
        return "".join(map(format_duration, seconds))
    return f"median {format_duration(median(seconds))}, longest {format_duration(max(seconds))}"


def _ranking(heading: str, counts: Counter[str]) -> list[Part]:
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    rows = [f"\n• {name}: {count:,}" for name, count in ranked[:_MOST_FREQUENT]]
    rest = f"\n• and {len(ranked) - _MOST_FREQUENT:,} more" if len(ranked) > _MOST_FREQUENT else ""
    return [say(Strong(heading), *rows, rest)] if rows else []

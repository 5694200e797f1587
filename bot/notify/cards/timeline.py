"""An incident's timeline, as plain lines in UTC that can be pasted into a post-mortem."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from bot.model.durations import format_duration
from bot.model.revisions import short_revisions
from bot.notify import wording
from bot.notify.pending_changes import TIMELINE_HEAD
from bot.notify.records import Incident, Phase, StepWait, Topic
from bot.views import phrases, release
from bot.views.document import Attachment, Document, Strong, Verbatim, say

_INLINE = 2800


class TimelineLine(NamedTuple):
    at: float
    kind: str  # a TimelineKind, `began`, `waited` or `omitted`
    text: str
    user: str = ""
    quote: str = ""


def timeline(incident: Incident, remark: str = "") -> Document:
    """`remark` goes under the title. A timeline that is too long for Slack keeps both ends, and is attached whole."""
    heading, rows = title(incident), as_text(incident)
    opening, text = say(Strong(heading), f"\n{remark}" if remark else ""), "\n".join(rows)
    if len(text) <= _INLINE:
        return Document(heading, (opening, Verbatim(text)))
    head, tail = _fitting(rows, _INLINE // 2), _fitting(rows[::-1], _INLINE // 2)[::-1]
    shown = "\n".join([*head, "… the whole timeline is in the file …", *tail])
    file = Attachment(f"timeline-{incident.id}.txt", f"{heading}\n{text}\n")
    return Document(heading, (opening, Verbatim(shown)), file)


def title(incident: Incident) -> str:
    lasted = "" if incident.closed is None else f" after {wording.took(incident, incident.closed)}"
    return f"Timeline of incident {incident.id}: {incident.name}, {outcome(incident)}{lasted}"


def outcome(incident: Incident) -> str:
    return "open" if incident.open else "resolved" if incident.phase is Phase.RESOLVED else "closed"


def as_text(incident: Incident) -> list[str]:
    rows = ["Times are UTC."]
    if incident.release:
        rows.append(f"Release: {release.describe(incident.release)}")
    for line in lines(incident):
        quote = f" Log: {line.quote}" if line.quote else ""
        rows.append(line.text if line.kind == "omitted" else f"{stamp(line.at)}  {line.text}{quote}")
    for wait in (wait for wait in incident.waits if wait.until is None):
        followed = incident.open or incident.catching_up
        end = "" if followed else ", and the end of that wait was not seen"
        rows.append(f"{'Still waiting' if followed else 'Waited'}: {_who(wait)}, since {stamp(wait.since)}{end}.")
    if fixed := fix(incident):
        rows.append(f"Recovered on commit {short_revisions(fixed)}.")
    return rows


def lines(incident: Incident) -> list[TimelineLine]:
    return sorted(_lines(incident), key=lambda line: line.at)


def fix(incident: Incident) -> tuple[str, ...]:
    """The revisions on which a fault recovered, unless they are those that failed."""
    recovered = incident.topic is Topic.FAULT and incident.phase is Phase.RESOLVED
    return (
        incident.revisions
        if recovered and incident.release and incident.release.revisions != incident.revisions
        else ()
    )


def stamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M:%S")


def _lines(incident: Incident) -> Iterator[TimelineLine]:
    seen = incident.situation
    if seen.since is not None and incident.opened - seen.since >= 1:
        yield TimelineLine(seen.since, "began", f"It began{', or had already begun' if seen.at_least else ''}.")
    routine = 0
    for entry in incident.timeline:
        yield TimelineLine(entry.at, entry.what.value, f"{entry.user} {entry.text}".strip(), entry.user, entry.quote)
        routine += not entry.user
        if incident.omitted and routine == TIMELINE_HEAD and not entry.user:
            yield TimelineLine(entry.at, "omitted", f"… {phrases.counted(incident.omitted, 'line')} not kept …")
    for wait in incident.waits:
        if wait.until is not None:
            yield TimelineLine(
                wait.until, "waited", f"{_who(wait)} had waited {format_duration(wait.until - wait.since)}."
            )


def _who(wait: StepWait) -> str:
    return phrases.listed(wait.tenants) + (f" in step {wait.step}" if wait.step else "")


def _fitting(rows: list[str], room: int) -> list[str]:
    kept = []
    for row in rows:
        room -= len(row) + 1
        if room < 0:
            break
        kept.append(row)
    return kept

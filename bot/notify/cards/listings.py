"""The answers to `incidents` and `mutes`. They name people as text, since a mention would call them."""

from collections.abc import Iterable, Mapping

from bot.notify import wording
from bot.notify.cards import alert
from bot.notify.cards.timeline import outcome, stamp
from bot.notify.records import Incident, Mute, Phase, TimelineKind, Topic
from bot.views import phrases
from bot.views.document import Attachment, Code, Document, Moment, Paragraph, Part, Span, Strong, remark, say

_LISTED = 12


def incident_list(
    incidents: Iterable[Incident], now: float, *, closed: bool = False, remarks: Mapping[str, str] = {}
) -> Document:
    """The open incidents, alarms first; or the closed ones, newest first. `remarks` has a sentence for some, by id."""
    posted = [incident for incident in incidents if incident.open != closed and incident.tell_at is None]
    if closed:
        chosen = sorted((i for i in posted if not i.calm), key=lambda incident: -(incident.closed or now))
    else:
        chosen = sorted(posted, key=lambda i: (list(Topic).index(i.topic), not i.situation.down.count, i.opened))
    if not chosen:
        return remark("No closed incident is on record." if closed else "No incident is open.")
    alarms = sum(not incident.calm for incident in chosen)
    notices = f" and {phrases.counted(len(chosen) - alarms, 'notice')}" if alarms < len(chosen) else ""
    title = phrases.counted(alarms, "closed incident" if closed else "open incident") + notices
    parts: list[Part] = [
        say(Strong(title)),
        *(_entry(incident, now, remarks.get(incident.id, "")) for incident in chosen[:_LISTED]),
    ]
    attachment = None
    if len(chosen) > _LISTED:
        parts.append(say(f"And {len(chosen) - _LISTED:,} more, all in the file.", aside=True))
        attachment = Attachment(
            "incidents.txt", "".join(f"{_plain_entry(i, now)} {remarks.get(i.id, '')}".rstrip() + "\n" for i in chosen)
        )
    return Document(title, tuple(parts), attachment)


def mute_list(mutes: Iterable[Mute], now: float) -> Document:
    live = sorted((mute for mute in mutes if mute.until > now), key=lambda mute: mute.until)
    if not live:
        return remark("Nothing is muted.")
    title = phrases.counted(len(live), "mute")
    parts: list[Part] = [say(Strong(title))]
    for mute in live[: 2 * _LISTED]:
        by = mute.user_name or mute.user
        reason = f": {phrases.shorten(mute.reason, 200)}" if mute.reason else ""
        parts.append(
            say("🔕 ", Strong(mute.called), f" ({mute.scope}) until ", Moment(mute.until), f", by {by}{reason}")
        )
    if len(live) > 2 * _LISTED:
        parts.append(say(f"And {len(live) - 2 * _LISTED:,} more that end later.", aside=True))
    return Document(title, tuple(parts))


def _by_hand(incident: Incident) -> str:
    return next((f" {n.text}" for n in reversed(incident.timeline) if n.what is TimelineKind.SYNCED_BY_HAND), "")


def _entry(incident: Incident, now: float, remark: str) -> Paragraph:
    seen = incident.situation
    spans: list[Span] = [f"{alert.mark(incident)} ", Strong(alert.title(incident)), " · "]
    if incident.closed is None:
        spans += [f"for {wording.took(incident, now)}"]
    else:
        spans += [Moment(incident.closed), f", after {wording.took(incident, incident.closed)}"]
    spans += [" · ", Code(incident.id), "\n"]
    if remark:
        spans += [Strong(remark), " "]
    spans += ["" if incident.phase is Phase.ACTIVE else "Cause: "]
    spans += [wording.cause_line(seen), _by_hand(incident)]
    if incident.ack:
        spans += [f" Taken by {incident.ack.called}."]
    elif incident.open and not incident.calm:
        spans += [" Nobody has taken it."]
    if incident.mute:
        spans += [" Muted until ", Moment(incident.mute.until), "."]
    return say(*spans)


def _plain_entry(incident: Incident, now: float) -> str:
    seen = incident.situation
    lasted = wording.took(incident, incident.closed or now)
    line = f"{seen.title}. {wording.cause_line(seen)}{_by_hand(incident)}"
    return f"{incident.id}  {stamp(incident.opened)} UTC  {outcome(incident)}, {lasted}  {line}"

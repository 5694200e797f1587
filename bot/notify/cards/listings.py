"""The answers to `timeline`, `incidents` and `mutes`. They name people as text, since a mention would call them."""

from collections.abc import Iterable
from datetime import UTC, datetime

from bot.notify import wording
from bot.notify.cards import alert
from bot.notify.pending_changes import TIMELINE_HEAD
from bot.notify.records import Incident, Mute, Phase, TimelineKind, Topic
from bot.views import phrases
from bot.views.document import Attachment, Code, Document, Moment, Paragraph, Part, Span, Strong, Verbatim, remark, say

_LISTED = 12
_INLINE = 2800


def timeline(incident: Incident) -> Document:
    """Plain lines in UTC, to be pasted into a post-mortem."""
    lines = _timeline_lines(incident)
    state = "open" if incident.closed is None else f"{incident.phase} after {wording.took(incident, incident.closed)}"
    title = f"Timeline of incident {incident.id}: {incident.name}, {state}"
    text = "\n".join(lines)
    if len(text) <= _INLINE:
        return Document(title, (say(Strong(title)), Verbatim(text)))
    head, tail = _fitting(lines, _INLINE // 2), _fitting(lines[::-1], _INLINE // 2)[::-1]
    shown = "\n".join([*head, "… the whole timeline is in the file …", *tail])
    return Document(
        title, (say(Strong(title)), Verbatim(shown)), Attachment(f"timeline-{incident.id}.txt", f"{title}\n{text}\n")
    )


def incident_list(incidents: Iterable[Incident], now: float, *, closed: bool = False) -> Document:
    """The open incidents, alarms first; or the closed ones, newest first."""
    told = [incident for incident in incidents if incident.open != closed and incident.tell_at is None]
    if closed:
        chosen = sorted((i for i in told if not i.calm), key=lambda incident: -(incident.closed or now))
    else:
        chosen = sorted(told, key=lambda i: (list(Topic).index(i.topic), not i.situation.down.count, i.opened))
    if not chosen:
        return remark("No closed incident is on record." if closed else "No incident is open.")
    alarms = sum(not incident.calm for incident in chosen)
    notices = f" and {phrases.counted(len(chosen) - alarms, 'notice')}" if alarms < len(chosen) else ""
    title = phrases.counted(alarms, "closed incident" if closed else "open incident") + notices
    parts: list[Part] = [say(Strong(title)), *(_entry(incident, now) for incident in chosen[:_LISTED])]
    attachment = None
    if len(chosen) > _LISTED:
        parts.append(say(f"And {len(chosen) - _LISTED:,} more, all in the file.", aside=True))
        attachment = Attachment("incidents.txt", "".join(f"{_plain_entry(incident, now)}\n" for incident in chosen))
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


def _stamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M:%S")


def _timeline_lines(incident: Incident) -> list[str]:
    seen = incident.situation
    lines = ["Times are UTC."]
    if seen.since is not None and incident.opened - seen.since >= 1:
        lines.append(f"{_stamp(seen.since)}  It began{', or had already begun' if seen.at_least else ''}.")
    for news in incident.timeline:
        quote = f" Log: {news.quote}" if news.quote else ""
        lines.append(f"{_stamp(news.at)}  {f'{news.user} {news.text}'.strip()}{quote}")
    if incident.omitted:
        lines.insert(
            len(lines) - len(incident.timeline) + TIMELINE_HEAD,
            f"… {phrases.counted(incident.omitted, 'line')} not kept …",
        )
    return lines


def _fitting(lines: list[str], room: int) -> list[str]:
    kept = []
    for line in lines:
        room -= len(line) + 1
        if room < 0:
            break
        kept.append(line)
    return kept


def _by_hand(incident: Incident) -> str:
    return next((f" {n.text}" for n in reversed(incident.timeline) if n.what is TimelineKind.SYNCED_BY_HAND), "")


def _entry(incident: Incident, now: float) -> Paragraph:
    seen = incident.situation
    spans: list[Span] = [f"{alert.mark(incident)} ", Strong(alert.title(incident)), " · "]
    if incident.closed is None:
        spans += [f"for {wording.took(incident, now)}"]
    else:
        spans += [Moment(incident.closed), f", after {wording.took(incident, incident.closed)}"]
    spans += [" · ", Code(incident.id), "\n" if incident.phase is Phase.ACTIVE else "\nWas: "]
    spans += [wording.cause_line(seen), _by_hand(incident)]
    if incident.ack:
        spans += [f" Taken by {incident.ack.user_name or incident.ack.user}."]
    if incident.mute:
        spans += [" Muted until ", Moment(incident.mute.until), "."]
    return say(*spans)


def _plain_entry(incident: Incident, now: float) -> str:
    seen = incident.situation
    lasted = wording.took(incident, incident.closed or now)
    line = f"{seen.title}. {wording.cause_line(seen)}{_by_hand(incident)}"
    return f"{incident.id}  {_stamp(incident.opened)} UTC  {incident.phase}, {lasted}  {line}"

"""The replies in a message's thread."""

from collections.abc import Sequence

from bot.model.names import name_list
from bot.notify import wording
from bot.notify.cards import alert
from bot.notify.cards.group import impact_of
from bot.notify.records import Incident, Message, OutboxEntry, Phase, TimelineEntry, TimelineKind
from bot.views import card, findings
from bot.views.document import Buttons, Code, Document, Mention, Moment, Paragraph, Part, Span, say

_MARKS = {
    TimelineKind.COMMIT: "🔄",
    TimelineKind.RETRIES_OUT: "🛑",
    TimelineKind.RESOLVED: "✅",
    TimelineKind.CAUGHT_UP: "🏁",
    TimelineKind.CLOSED: "⚪",
    TimelineKind.REMINDER: "⏰",
    TimelineKind.ESCALATED: "📣",
    TimelineKind.PAGED: "⏰",
    TimelineKind.OUT_OF_ORDER: "🚨",
    TimelineKind.ASSIGNED: "👀",
    TimelineKind.UNACKED: "🙋",
    TimelineKind.ACK_LAPSED: "🙋",
    TimelineKind.NOTE: "📝",
}
_OF_MANY = {
    TimelineKind.JOINED: "Also affected",
    TimelineKind.CAUSE: "The cause changed",
    TimelineKind.SPREAD: "More tenants fail",
    TimelineKind.COMMIT: "A new commit is being tried",
    TimelineKind.FAILED_AGAIN: "Failed again",
    TimelineKind.RETRIES_OUT: "Argo CD gave up",
    TimelineKind.DOWN: "A tenant is down",
    TimelineKind.STEP_PASSED: "Stuck at a later step",
    TimelineKind.RESOLVED: "Resolved",
    TimelineKind.CAUGHT_UP: "The waiting tenants caught up",
    TimelineKind.CLOSED: "Closed with no recovery seen",
    TimelineKind.REOPENED: "Back again",
    TimelineKind.OUT_OF_ORDER: "A later step ran before an earlier one passed",
    TimelineKind.ACK_LAPSED: "To be taken again",
}
_ASK_FOR_AN_ACK = {
    TimelineKind.PAGED,
    TimelineKind.REMINDER,
    TimelineKind.ESCALATED,
    TimelineKind.UNACKED,
    TimelineKind.ACK_LAPSED,
}
_LATE = 120


def reply(queued: OutboxEntry, message: Message, incidents: Sequence[Incident]) -> Document:
    groups: dict[object, list[TimelineEntry]] = {}
    for entry in queued.news:
        groups.setdefault((entry.what, entry.user and (entry.user, entry.text)), []).append(entry)
    kinds = {entry.what for entry in queued.news}
    calm = bool(incidents) and all(incident.calm for incident in incidents)
    sentences = [_sentence(alike, named=len(message.incidents) > 1) for alike in groups.values()]
    parts: list[Part] = []
    for sentence, (first, *others) in zip(sentences, groups.values(), strict=True):
        text = f"{_MARKS.get(first.what, '🟡' if calm else '🔴')} {sentence}"
        parts.append(say(text) if others else _line(text, first, queued.at))
    if TimelineKind.RETRIES_OUT in kinds and len(incidents) == 1 and incidents[0].phase is Phase.ACTIVE:
        for group in incidents[0].situation.troubles[:1]:
            parts += findings.next_step(group.finding)
    if queued.mentions:
        parts.append(say(*(span for who in queued.mentions for span in (Mention(who), " ")), "please take a look."))
    # A reply that wakes somebody is all that their lock screen shows, so it repeats the impact and the links.
    wakes = (queued.mentions or queued.broadcast) and len(incidents) == 1 and incidents[0].phase is Phase.ACTIVE
    untaken = any(incident.open and incident.ack is None for incident in incidents)
    buttons = [alert.ACK, alert.SNOOZE] if kinds & _ASK_FOR_AN_ACK or (queued.mentions and untaken) else []
    buttons += card.link_buttons(incidents[0].situation) if wakes else []
    parts += [Buttons(tuple(buttons))] * bool(buttons)
    gist = " ".join(sentences)
    if wakes:
        situation = incidents[0].situation
        cause = wording.cause_line(situation)
        gist = gist.replace(f"{situation.title}, for ", "Open for ") + f" {cause}" * (cause not in gist)
        gist = f"{card.title_and_impact(situation)} {gist}"
    elif queued.mentions and (impact := impact_of(incidents)):
        gist = f"{impact.capitalize()}. {gist}"
    elif len(incidents) == 1 and incidents[0].name not in gist:
        gist = f"{incidents[0].name}: {gist}"
    return Document(wording.gist(gist), tuple(parts))


def _sentence(alike: Sequence[TimelineEntry], *, named: bool) -> str:
    first, names = alike[0], name_list(list(dict.fromkeys(entry.name for entry in alike)))
    if len(alike) > 1 and not first.user:
        return f"{_OF_MANY.get(first.what, 'News')}: {names}."
    if first.what is TimelineKind.JOINED:
        return f"{_OF_MANY[first.what]}: {names}. {first.text}"
    return f"{names}: " * bool(named and names) + f"{first.user} {first.text}".strip()


def _line(text: str, entry: TimelineEntry, sent: float) -> Paragraph:
    spans: list[Span] = [text]
    if sent - entry.at > _LATE:
        spans += [" (", Moment(entry.at), ")"]
    if entry.quote:
        spans += ["\n", Code(entry.quote)]
    return say(*spans)

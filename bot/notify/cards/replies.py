"""The replies in a message's thread."""

from collections.abc import Sequence

from bot.notify import wording
from bot.notify.cards import alert
from bot.notify.records import Incident, Message, OutboxEntry, Phase, TimelineEntry, TimelineKind
from bot.views import findings, phrases
from bot.views.document import Buttons, Code, Document, Mention, Moment, Paragraph, Part, Span, say

_MARKS = {
    TimelineKind.COMMIT: "🔄",
    TimelineKind.RETRIES_OUT: "🛑",
    TimelineKind.RESOLVED: "✅",
    TimelineKind.CAUGHT_UP: "🏁",
    TimelineKind.CLOSED: "⚪",
    TimelineKind.REMINDER: "⏰",
    TimelineKind.ESCALATED: "📣",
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
}
_LATE = 120


def reply(intent: OutboxEntry, message: Message, incidents: Sequence[Incident]) -> Document:
    by_kind: dict[TimelineKind, list[TimelineEntry]] = {}
    for news in intent.news:
        by_kind.setdefault(news.what, []).append(news)
    calm = bool(incidents) and all(incident.calm for incident in incidents)
    named = len(message.incidents) > 1
    sentences = []
    parts: list[Part] = []
    for what, alike in by_kind.items():
        first, mark = alike[0], _MARKS.get(what, "🟡" if calm else "🔴")
        if len(alike) > 1:
            sentences.append(f"{_OF_MANY.get(what, 'News')}: {phrases.name_list([news.name for news in alike])}.")
            parts.append(say(f"{mark} {sentences[-1]}"))
        else:
            where = (
                f"{_OF_MANY[what]}: {first.name}. "
                if what is TimelineKind.JOINED
                else f"{first.name}: " * (named and bool(first.name))
            )
            sentences.append(where + first.text)
            parts.append(_line(f"{mark} {sentences[-1]}", first, intent.at))
    if TimelineKind.RETRIES_OUT in by_kind and len(incidents) == 1 and incidents[0].phase is Phase.ACTIVE:
        for trouble in incidents[0].situation.troubles[:1]:
            parts += findings.next_step(trouble.finding)
    if intent.mentions:
        parts.append(say(*(span for who in intent.mentions for span in (Mention(who), " ")), "please take a look."))
    if by_kind.keys() & {TimelineKind.REMINDER, TimelineKind.ESCALATED}:
        parts.append(Buttons((alert.ACK, alert.SNOOZE)))
    gist = " ".join(sentences)
    if len(incidents) == 1 and incidents[0].name not in gist:
        gist = f"{incidents[0].name}: {gist}"
    return Document(wording.gist(gist), tuple(parts))


def _line(text: str, news: TimelineEntry, sent: float) -> Paragraph:
    spans: list[Span] = [text]
    if sent - news.at > _LATE:
        spans += [" (", Moment(news.at), ")"]
    if news.quote:
        spans += ["\n", Code(news.quote)]
    return say(*spans)

"""The replies in a message's thread."""

from collections.abc import Sequence

from bot.incidents import alert, wording
from bot.incidents.records import Happening, Incident, Intent, Message, News, Phase
from bot.views import findings, phrases
from bot.views.document import Buttons, Code, Document, Mention, Moment, Paragraph, Part, Span, say

_MARKS = {
    Happening.COMMIT: "🔄",
    Happening.RETRIES_OUT: "🛑",
    Happening.RESOLVED: "✅",
    Happening.CAUGHT_UP: "🏁",
    Happening.CLOSED: "⚪",
    Happening.REMINDER: "⏰",
    Happening.ESCALATED: "📣",
}
_OF_MANY = {
    Happening.JOINED: "Also affected",
    Happening.CAUSE: "The cause changed",
    Happening.SPREAD: "More tenants fail",
    Happening.COMMIT: "A new commit is being tried",
    Happening.FAILED_AGAIN: "Failed again",
    Happening.RETRIES_OUT: "Argo CD gave up",
    Happening.DOWN: "A tenant is down",
    Happening.STEP_PASSED: "Stuck at a later step",
    Happening.RESOLVED: "Resolved",
    Happening.CAUGHT_UP: "The waiting tenants caught up",
    Happening.CLOSED: "Closed with no recovery seen",
    Happening.REOPENED: "Back again",
}
_LATE = 120


def reply(intent: Intent, message: Message, incidents: Sequence[Incident], *, logs: bool) -> Document:
    by_kind: dict[Happening, list[News]] = {}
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
                if what is Happening.JOINED
                else f"{first.name}: " * (named and bool(first.name))
            )
            sentences.append(where + first.text)
            parts.append(_line(f"{mark} {sentences[-1]}", first, intent.at, logs=logs))
    if Happening.RETRIES_OUT in by_kind and len(incidents) == 1 and incidents[0].phase is Phase.ACTIVE:
        for trouble in incidents[0].situation.troubles[:1]:
            parts += findings.next_step(trouble.finding)
    if intent.mentions:
        parts.append(say(*(span for who in intent.mentions for span in (Mention(who), " ")), "please take a look."))
    if by_kind.keys() & {Happening.REMINDER, Happening.ESCALATED}:
        parts.append(Buttons((alert.ACK, alert.SNOOZE)))
    gist = " ".join(sentences)
    if len(incidents) == 1 and incidents[0].name not in gist:
        gist = f"{incidents[0].name}: {gist}"
    return Document(wording.gist(gist), tuple(parts))


def _line(text: str, news: News, sent: float, *, logs: bool) -> Paragraph:
    spans: list[Span] = [text]
    if sent - news.at > _LATE:
        spans += [" (", Moment(news.at), ")"]
    if logs and news.quote:
        spans += ["\n", Code(news.quote)]
    return say(*spans)

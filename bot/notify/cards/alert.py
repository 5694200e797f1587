"""The message of one incident."""

import re

from msgspec.structs import replace

from bot.model.revisions import short_revisions
from bot.notify import wording
from bot.notify.incidents.reported import Reported
from bot.notify.records import Incident, Message, MuteScope, Phase, Situation, Topic
from bot.views import card, release
from bot.views.document import (
    Button,
    Buttons,
    Code,
    Document,
    Mention,
    Moment,
    Paragraph,
    Span,
    Strong,
    say,
)

_TOPIC_MARKS = {Topic.FAULT: "🔴", Topic.DRIFT: "🟠", Topic.BLIND: "❔", Topic.HOLD: "✋", Topic.NOTICE: "🟡"}
_PHASE_MARKS = {
    Phase.MENDING: "🔄",
    Phase.UNSEEN: "❔",
    Phase.RESOLVED: "✅",
    Phase.DELETED: "⚪",
    Phase.DISMISSED: "⚪",
    Phase.SUPERSEDED: "⚪",
}

ACK, SNOOZE = Button("I'm on it", "ack"), Button("Snooze 2 h", "snooze 2h")
TIMELINE = Button("Timeline", "timeline")
_OLDER_COMMIT = re.compile(r" That was at [^ ]+(, [^ ]+)*\.$")  # The release names that commit.


def mark(incident: Incident) -> str:
    if incident.phase is not Phase.ACTIVE:
        return _PHASE_MARKS[incident.phase]
    return "🔴" if incident.situation.down.count else _TOPIC_MARKS[incident.topic]


def title(incident: Incident) -> str:
    match incident.phase:
        case Phase.ACTIVE:
            return incident.situation.title
        case Phase.MENDING:
            return f"{incident.name} {'is trying again' if Reported.of(incident).trying else 'may be recovering'}"
        case Phase.UNSEEN:
            return f"{incident.name} is out of sight"
        case Phase.RESOLVED:
            return f"Resolved: {incident.name}"
        case Phase.DELETED | Phase.DISMISSED | Phase.SUPERSEDED:
            return f"Closed: {incident.name}"


def alert(incident: Incident, message: Message) -> Document:
    situation = incident.situation
    if incident.phase is Phase.ACTIVE:
        gist, body = card.notification(situation), card.body(situation)
    elif incident.phase is Phase.MENDING:
        gist = f"{card.title_and_impact(replace(situation, title=title(incident)))} {incident.status}"
        body = [
            *card.body(Situation(impact=situation.impact, facts=(incident.status,), strip=situation.strip)),
            _earlier(incident),
        ]
    else:
        gist, body = f"{title(incident)}. {incident.status}", [say(incident.status), _earlier(incident)]
    parts = (_heading(incident), *body, _footer(incident, message), _buttons(incident))
    return Document(wording.gist(" ".join(f"{mark(incident)} {gist}".split())), parts)


def _footer(incident: Incident, message: Message) -> Paragraph:
    return say(*attention(incident, message), f"Incident {incident.id}", aside=True)


def attention(incident: Incident, message: Message) -> list[Span]:
    """Who was mentioned, who acked it and who muted it, each followed by a separator."""
    spans: list[Span] = []
    if incident.ack:
        spans += ["👀 ", Mention(incident.ack.user), " is on it · " if incident.open else " took it · "]
    elif message.mentions and incident.open:
        spans += ["Owner:", *(span for who in message.mentions for span in (" ", Mention(who))), " · "]
    if mute := incident.mute:
        verb = "Snoozed" if mute.scope is MuteScope.INCIDENT else "Muted"
        spans += [f"🔕 {verb} by ", Mention(mute.user), " until ", Moment(mute.until), " · "]
    return spans


def began(incident: Incident) -> tuple[Span, ...]:
    situation = incident.situation
    words = " · since " if incident.phase is Phase.ACTIVE else " · began "
    return words, Moment(situation.since or incident.opened), " or earlier" if situation.at_least else ""


def _heading(incident: Incident) -> Paragraph:
    when = began(incident) if incident.closed is None else (" · ", Moment(incident.closed))
    return say(f"{mark(incident)} ", Strong(title(incident)), *when)


def _earlier(incident: Incident) -> Paragraph:
    situation = incident.situation
    cause, quote = wording.cause_line(situation), wording.quote(situation)
    if incident.phase is Phase.UNSEEN or not situation.troubles:
        text = f"{'Last seen' if incident.phase is Phase.UNSEEN else 'Was'}: {situation.title}. {cause}"
    elif situation.release:
        commit = release.commit_to_revert(situation.release)
        revision = f"commit {commit}" if commit else f"revision {short_revisions(situation.release.revisions)}"
        text = f"Cause: {_OLDER_COMMIT.sub('', cause)} ({revision})"
    else:
        text = f"Cause: {cause}"
    return say(text, "\n" if quote else "", Code(quote) if quote else "", aside=True)


def _buttons(incident: Incident) -> Buttons:
    """The most useful first, because Slack folds a long row on a phone."""
    buttons = [Button("Full log", "logs")] * bool(incident.logs)
    if not incident.open:
        return Buttons((*buttons, TIMELINE))
    if not incident.calm:
        buttons += [ACK] * (incident.ack is None)
        buttons += [SNOOZE] * (incident.mute is None)
    buttons += card.link_buttons(incident.situation)
    buttons += [Button("Versions", "versions")] * (incident.topic is not Topic.BLIND)
    return Buttons(tuple(buttons or [TIMELINE]))

"""The message of one incident."""

from bot.notify import wording
from bot.notify.incidents.reported import Reported
from bot.notify.records import Incident, Message, MuteScope, Phase, Topic
from bot.views import card, phrases
from bot.views.document import (
    Button,
    Buttons,
    Code,
    Document,
    Mention,
    Moment,
    Paragraph,
    Part,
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
        quote = phrases.shorten(wording.quote(situation), 140)
        gist = f"{situation.title}.{wording.also_down(situation)} {wording.cause_line(situation)} {quote}"
        body = card.body(situation)
    else:
        gist = f"{title(incident)}. {incident.status}"
        body = [say(incident.status), *_earlier(incident)]
        if incident.phase is Phase.MENDING and situation.strip:
            body.insert(1, say(situation.strip, aside=True))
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
    situation = incident.situation
    when = began(incident) if incident.closed is None else (" · ", Moment(incident.closed))
    many = incident.phase is Phase.ACTIVE and incident.topic is Topic.FAULT and situation.at_fault.count > 1
    return say(f"{mark(incident)} ", Strong(title(incident)), *when, f"\n{wording.scale([situation])}" if many else "")


def _earlier(incident: Incident) -> list[Part]:
    situation = incident.situation
    quote = wording.quote(situation)
    label = "Last seen" if incident.phase is Phase.UNSEEN else "Was"
    text = f"{label}: {situation.title}. {wording.cause_line(situation)}"
    return [say(text, " " if quote else "", Code(quote) if quote else "", aside=True)]


def _buttons(incident: Incident) -> Buttons:
    buttons = []
    if incident.logs:
        buttons.append(Button("Full log", "logs"))
    if incident.open and incident.topic is not Topic.BLIND:
        buttons.append(Button("Versions", "versions"))
    if incident.open and not incident.calm:
        buttons += [ACK] * (incident.ack is None)
        buttons += [SNOOZE] * (incident.mute is None)
    if not incident.open or not buttons:
        buttons.append(Button("Timeline", "timeline"))
    if incident.open:
        buttons += card.links(incident.situation)
    return Buttons(tuple(buttons))

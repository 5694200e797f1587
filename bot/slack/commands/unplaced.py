"""Answers to what is no command: a guess to confirm, or the short state of what the asker probably means."""

from collections.abc import Sequence
from dataclasses import replace

from bot.model.names import name_list
from bot.notify.cards import alert
from bot.notify.records import Incident, Phase
from bot.slack.commands import help
from bot.slack.commands.access import refusal
from bot.slack.commands.context import CommandContext
from bot.slack.commands.parsing import Question, Verb, is_thanks
from bot.views import findings, phrases
from bot.views.document import Button, Buttons, Document, Mention, Part, Span, Strong, remark, say

_SHOWN = 3  # incidents
_HELP = Button("Help", "help")


def answer(context: CommandContext) -> Document:
    question = context.question
    if question.guess:
        return _confirm(context, question.guess)
    if is_thanks(context.request.text):
        return remark("You are welcome.")
    opening = "I changed nothing." if question.declined else "I am not sure what you mean."
    alarms = (incident for incident in context.repository.incidents() if incident.open and not incident.calm)
    incidents = context.thread or context.visible.incidents(alarms)
    if not incidents:
        return Document(opening, (say(opening), *help.help_(replace(context, question=Question(None))).parts))
    parts: list[Part] = [say(f"{opening} This is how it stands:", aside=True)]
    parts += [short_state(incident) for incident in incidents[:_SHOWN]]
    if len(incidents) > _SHOWN:
        parts.append(say(f"And {phrases.counted(len(incidents) - _SHOWN, 'more incident')}."))
    return Document(alert.title(incidents[0]), (*parts, _buttons(incidents)))


def _confirm(context: CommandContext, verb: Verb) -> Document:
    """The button names the incident, because Slack does not say in which thread a private message was clicked."""
    if reason := refusal(context.visible.permissions, verb):
        return remark(reason)
    question = context.question
    people = [f"<@{person}>" for person in question.people[:1]] if verb is Verb.ASSIGN else []
    arguments = question.rest if verb not in (Verb.ACK, Verb.UNACK, Verb.ESCALATE) and not people else ()
    named = [word for word in question.words if word in context.visible.names][:1]
    if verb is not Verb.NOTE and named:
        targets = [("", "" if arguments else named[0])]
    else:
        targets = [(incident.name, incident.id) for incident in context.thread[:_SHOWN]] or [("", "")]
    # A reason is free text, and the button's words are read as Slack delivers them.
    typed = " ".join(arguments).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    buttons = [
        Button(f"Yes, {verb} {name}".strip(), " ".join(filter(None, (verb, target, *people, typed))))
        for name, target in targets
    ]
    meant = phrases.shorten(" ".join((verb, *(arguments or named))), 80)
    to: tuple[Span, ...] = (" to ", Mention(question.people[0])) if people else ()
    text = say("Did you mean ", Strong(meant), *to, "? I have changed nothing yet.")
    return Document(f"Did you mean {meant}?", (text, Buttons((*buttons, _HELP))))


def short_state(incident: Incident) -> Part:
    """Its step, its impact, its cause and who waits."""
    seen = incident.situation
    cause = findings.in_brief(seen.troubles[0].finding) if seen.troubles else seen.advice
    lines = [incident.status, cause and f"Cause: {cause}"]
    if incident.phase is Phase.ACTIVE:
        waiting = name_list(seen.blocked.first, total=seen.blocked.count)
        lines = [seen.impact or " ".join(seen.facts[:1]), cause, waiting and f"Waiting: {waiting}."]
    return say(f"{alert.mark(incident)} ", Strong(alert.title(incident)), *(f"\n{line}" for line in lines if line))


def _buttons(incidents: Sequence[Incident]) -> Buttons:
    if len(incidents) > 1:
        return Buttons((*(Button(incident.name, f"why {incident.id}") for incident in incidents[:_SHOWN]), _HELP))
    (incident,) = incidents
    offers = (
        ("Why", Verb.WHY, incident.open),
        ("Full log", Verb.LOGS, incident.logs),
        ("I'm on it", Verb.ACK, incident.open and not incident.calm and not incident.ack),
        ("Timeline", Verb.TIMELINE, not incident.open),
    )
    return Buttons((*(Button(label, f"{verb} {incident.id}") for label, verb, fits in offers if fits), _HELP))

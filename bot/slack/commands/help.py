"""Help, and what to say to words that hold no verb."""

from bot.slack.commands.access import refusal
from bot.slack.commands.context import CommandContext
from bot.slack.commands.parsing import Verb
from bot.views import names, phrases
from bot.views.document import Button, Buttons, Code, Document, Paragraph, Span, Strong, say

_TOPICS = {
    "Now": {
        Verb.STATUS: ("[set]", "where rollouts stand"),
        Verb.WHY: ("<tenant>", "the cause, and what to do"),
        Verb.BLOCKED: ("[set]", "who waits"),
        Verb.VERSIONS: ("[set|tenant] [csv]", "what serves"),
        Verb.HISTORY: ("<tenant>", "since when"),
    },
    "Evidence": {
        Verb.LOGS: ("<tenant> [hook] [attempt N]", ""),
        Verb.EVENTS: ("<tenant>", "what Kubernetes says"),
        Verb.COMPARE: ("<tenant>", "beside a hook that passed"),
    },
    "Incidents": {
        Verb.INCIDENTS: ("[closed]", "with their ids"),
        Verb.TIMELINE: ("<id>", "for a post-mortem"),
        Verb.SNAPSHOT: ("<id>", "the cluster as it opened"),
        Verb.ACK: ("[id]", "I'm on it"),
        Verb.SNOOZE: ("[id] 2h", "quiet one incident"),
        Verb.MUTE: ("<set|tenant> 2h [reason]", ""),
        Verb.UNMUTE: ("<set|tenant>", ""),
        Verb.MUTES: ("", "what is muted"),
    },
}


def help_(context: CommandContext) -> Document:
    """Only the verbs that would be answered here."""
    command = context.request.command or context.options.command
    opening = say("Type ", Code(command), " and one of these, or mention me with it.")
    if context.thread:
        opening = say("Mention me with one of these. In this thread I know the incident, so names can be left out.")
    topics = [paragraph for title in _TOPICS if (paragraph := _topic(context, title))]
    note = say("A tenant goes by its name, its app, its namespace or a unique part of one.", aside=True)
    return Document(f"How to use {command}", (opening, *topics, note))


def not_understood(context: CommandContext) -> Document:
    """Offers what the first word may have meant: a misspelt verb, or a name with no verb."""
    word, *rest = context.question.words or ("",)
    allowed = [verb.value for verb in Verb if not refusal(context.visible.permissions, verb)]
    if word in context.visible.names:
        offers = [f"{verb} {word}" for verb in (Verb.WHY, Verb.VERSIONS) if verb in allowed]
    else:
        offers = [" ".join([verb, *rest[:3]]) for verb in names.nearest(word[:40], allowed)[:2]]
    problem = f"I do not know '{phrases.shorten(word, 40)}' as a command." if word else "I did not understand that."
    if not offers:
        return Document(problem, (say(problem), *help_(context).parts))
    buttons = Buttons((*(Button(offer, offer) for offer in offers), Button("Help", "help")))
    return Document(problem, (say(problem, " Did you mean:"), buttons))


def _topic(context: CommandContext, title: str) -> Paragraph | None:
    lines: list[Span] = []
    for verb, (arguments, meaning) in _TOPICS[title].items():
        if not refusal(context.visible.permissions, verb):
            lines += "\n", Code(f"{verb} {arguments}".strip()), f"  {meaning}".rstrip()
    return say(Strong(title), *lines) if lines else None

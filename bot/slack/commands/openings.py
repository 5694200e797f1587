"""What an answer says first, when the question asked for more than its verb gives."""

from dataclasses import replace

from bot.slack.commands import overview, unplaced
from bot.slack.commands.context import CommandContext
from bot.slack.commands.parsing import CHANGING, Verb
from bot.slack.commands.vocabulary import FOLLOWING
from bot.slack.commands.words import release_in
from bot.views.document import Part, Strong, say

_ASK_WHERE = (Verb.STATUS, Verb.VERSIONS, Verb.BLOCKED, Verb.RELEASES)


def with_release(context: CommandContext) -> CommandContext:
    """Takes a version or a commit out of the question's words, where it would be mistaken for a name."""
    if context.question.verb in (None, *CHANGING, *FOLLOWING):
        return context
    unknown = (word for word in context.question.words[:20] if release_in(word) and word not in context.visible.names)
    words = [word for word in unknown if not context.repository.incident(word)]
    if not words:
        return context
    context, named = context.without(*words), list(map(release_in, words))
    # Of "does 1.1.0 contain 7edd635", the commit is what is looked for.
    question = replace(context.question, release=next((word for word in named if "." not in word), named[0]))
    if question.verb is Verb.CHANGES and (len(named) > 1 or context.has("since")):
        question = replace(question, earlier=named[0], release=named[-1] if len(named) > 1 else "")
    # "status 7edd635", "who has 1.1.0" and "when did 1.1.0 go live" ask where it is.
    of_no_tenant = question.verb is Verb.HISTORY and not (context.name() and "." in question.release)
    if of_no_tenant or (question.verb in _ASK_WHERE and not context.has("csv") and not question.impact_first):
        question = replace(question, verb=Verb.WHERE)
    return replace(context, question=question)


def opening(context: CommandContext) -> list[Part]:
    question = context.question
    parts: list[Part] = [say(question.remark, aside=True)] if question.remark else []
    if question.impact_first and (impact := overview.impact_sentences(context.report, context.target())):
        parts.append(say(Strong(impact)))
    if question.verb is Verb.WHY and not context.name() and not any(incident.open for incident in context.thread):
        # In the thread of a closed incident, "what happened?" asks about that, and today's state is only the sequel.
        parts += [unplaced.short_state(incident) for incident in context.thread[:1]]
    return parts

"""Help: the five commands that people need most, with this install's own names, and then the others."""

from bot.model.report import Tenant
from bot.slack.commands.access import refusal
from bot.slack.commands.context import CommandContext
from bot.slack.commands.parsing import Verb, parse
from bot.views import names
from bot.views.document import Code, Document, Paragraph, Span, Strong, say

_FIRST = 5
# In the order of need. The first five that a channel may use open its help.
_EXAMPLES = {
    Verb.WHY: ("{tenant}", "what is wrong, and the fix"),
    Verb.IMPACT: ("", "is anyone down?"),
    Verb.LOGS: ("{tenant}", "the failed log"),
    Verb.ACK: ("{set}", "say that you are on it"),
    Verb.VERSIONS: ("{set}", "who serves what"),
    Verb.STATUS: ("{set}", "where it stands"),
    Verb.HISTORY: ("{tenant}", "since when"),
    Verb.RELEASES: ("{set}", "the running and recent ones"),
}
_TOPICS = {
    "Now": {
        Verb.STATUS: ("[set]", "where rollouts stand"),
        Verb.WHY: ("[tenant]", "the cause, and what to do"),
        Verb.IMPACT: ("[set]", "who is down, and who waits"),
        Verb.BLOCKED: ("[set]", "who waits, by step"),
        Verb.VERSIONS: ("[set|tenant] [csv]", "what each tenant serves"),
        Verb.DIGEST: ("", "open incidents, and who lags"),
    },
    "Releases": {
        Verb.RELEASES: ("[set]", "the running and recent ones"),
        Verb.WHERE: ("<commit|version>", "who serves it, who does not yet, and what they wait for"),
        Verb.CHANGES: ("[set|tenant]", "the commits, images and resources"),
        Verb.HISTORY: ("<tenant> [time]", "when it got each version, or what it served yesterday at 15:00"),
        Verb.FOLLOW: ("<name|commit|version>", "get a direct message when that release is stuck or through"),
        Verb.UNFOLLOW: ("[name]", "stop those messages"),
        Verb.FOLLOWING: ("", "what you follow"),
    },
    "Evidence": {
        Verb.LOGS: ("<tenant> [attempt N]", "a hook's or a pod's log; add a hook's name, or full for a file"),
        Verb.EVENTS: ("<tenant>", "what Kubernetes says"),
        Verb.COMPARE: ("<tenant>", "its hook, beside one that passed"),
    },
    "How to fix it": {
        Verb.RETRY: ("", "the command that syncs a failed tenant again"),
        Verb.ROLLBACK: ("", "the commit to revert"),
        Verb.SKIP: ("", "how to let the others go on"),
        Verb.RUNBOOK: ("", "the link to an incident's runbook"),
    },
    "Hand over": {
        Verb.ACK: ("[id]", "say that you are on it"),
        Verb.UNACK: ("", "give it back"),
        Verb.ASSIGN: ("@user", "hand it to someone"),
        Verb.NOTE: ("<text>", "add to the timeline"),
        Verb.ESCALATE: ("", "call for more help now"),
        Verb.CLOSE: ("[reason]", "end it by hand"),
    },
    "Quiet": {
        Verb.SNOOZE: ("till 9am", "quiet one incident, until a time or for one such as 2h"),
        Verb.MUTE: ("<name> 2h [reason]", "quiet a set or a tenant"),
        Verb.UNMUTE: ("<name>", "end a mute or a snooze"),
        Verb.MUTES: ("", "what is muted"),
    },
    "Review": {
        Verb.INCIDENTS: ("[closed]", "incidents, with their ids"),
        Verb.TIMELINE: ("[id]", "what happened, for a post-mortem"),
        Verb.STATS: ("[set] [30d]", "how many incidents, and how long they took"),
        Verb.SNAPSHOT: ("[id]", "the cluster as an incident opened"),
    },
}
_USAGE = {verb: usage for topic in _TOPICS.values() for verb, usage in topic.items()}


def help_(context: CommandContext) -> Document:
    """Only the verbs that would be answered here. `help logs` explains that one."""
    command = context.request.command or context.options.command
    gist = f"How to use {command}"
    allowed = [verb for verb in _USAGE if not refusal(context.visible.permissions, verb)]
    if (asked := parse(" ".join(context.question.words[:1])).verb) in allowed:
        return Document(gist, (say(_usage(asked), f"  {_USAGE[asked][1]}"),))
    opening = say("Type ", Code(command), " and one of these, or mention me with it. Plain sentences work too.")
    if context.thread:
        opening = say("Mention me with one of these, or a plain sentence. In this thread, names can be left out.")
    first = [verb for verb in _EXAMPLES if verb in allowed][:_FIRST]
    others = [verb for verb in allowed if verb not in first]
    topics = [_topic(title, verbs) for title, topic in _TOPICS.items() if (verbs := [v for v in topic if v in others])]
    note = say("For what one of them does, ask like this: ", Code(f"help {(others or first)[0]}"), aside=True)
    return Document(gist, (opening, _examples(context, first), *topics, note))


def _examples(context: CommandContext, verbs: list[Verb]) -> Paragraph:
    own = {"tenant": "<tenant>", "set": "<set>"}
    if tenant := _example_tenant(context):
        own = {"tenant": tenant.name, "set": names.rollout_of(context.report, tenant).name}
    lines: list[Span] = []
    for verb in verbs:
        arguments, meaning = _EXAMPLES[verb]
        lines += "\n", Code(f"{verb} {arguments.format(**own)}".strip()), f"  {meaning}"
    return say(*lines[1:])


def _example_tenant(context: CommandContext) -> Tenant | None:
    """One in trouble, if there is one, so that the examples are worth typing as they stand."""
    tenants = context.visible.tenants.values()
    return context.at_fault(context.thread) or max(tenants, key=lambda tenant: bool(tenant.findings), default=None)


def _topic(title: str, verbs: list[Verb]) -> Paragraph:
    spans = [span for verb in verbs for span in (" · ", _usage(verb))]
    return say(Strong(title), "\n", *spans[1:])


def _usage(verb: Verb) -> Code:
    # A phone then wraps the line between two commands, and not inside one.
    return Code(f"{verb} {_USAGE[verb][0]}".strip().replace(" ", "\N{NO-BREAK SPACE}"))

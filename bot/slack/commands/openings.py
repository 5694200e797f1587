"""What an answer says first, when the question asked for more than its verb gives."""

from dataclasses import replace

from bot.model.report import Progress, Tenant
from bot.slack.commands import overview, unplaced
from bot.slack.commands.context import CommandContext
from bot.slack.commands.parsing import CHANGING, Verb
from bot.slack.commands.vocabulary import FOLLOWING
from bot.slack.commands.words import is_release
from bot.views import names, phrases
from bot.views.document import Part, Strong, say


def without_release(context: CommandContext) -> tuple[CommandContext, str]:
    """Takes a version or a commit out of the question, where it would be mistaken for a name."""
    if context.question.verb in (None, *CHANGING, *FOLLOWING):
        return context, ""
    unknown = (word for word in context.question.words if is_release(word) and word not in context.visible.names)
    word = next((word for word in unknown if not context.repository.incident(word)), "")
    return context.without(word), word


def opening(context: CommandContext, release: str) -> list[Part]:
    question = context.question
    parts: list[Part] = [say(question.remark, aside=True)] if question.remark else []
    if question.impact_first and (impact := overview.impact_sentences(context.report, context.target())):
        parts.append(say(Strong(impact)))
    if release and question.verb in (Verb.STATUS, Verb.VERSIONS, Verb.CHANGES):
        parts.append(say(Strong(_where(release, context))))
    if question.verb is Verb.WHY and not context.name() and not any(incident.open for incident in context.thread):
        # In the thread of a closed incident, "what happened?" asks about that, and today's state is only the sequel.
        parts += [unplaced.short_state(incident) for incident in context.thread[:1]]
    return parts


def _where(release: str, context: CommandContext) -> str:
    target = replace(context, thread=()).target()
    tenants = names.tenants_of(context.report, target)
    scope = f" of {target.name}" if target else ""
    if "." in release:
        serving = [t for t in tenants if any(v.removeprefix("v") == release.removeprefix("v") for v, _ in t.serving)]
        return f"{release} serves on {_listed(serving)}." if serving else f"I see no pod{scope} that serves {release}."
    meant = [t for t in tenants if any(r.startswith(release) for r in (*t.wanted_revisions, *t.synced_revisions))]
    if not meant:
        return f"No app{scope} is at {release[:12]}. A later commit may include it; I cannot read Git's history."
    # A tenant that waits for a later commit still runs the one that it synced last.
    live = [
        t for t in meant if t.progress is Progress.DONE or (t.progress is Progress.WAITING and not _wants(t, release))
    ]
    keys = {tenant.key for tenant in live}
    pending = [tenant for tenant in meant if tenant.key not in keys and _wants(tenant, release)]
    sentences = [f"{release[:12]} is live on {_listed(live)}." if live else f"{release[:12]} is not known to be live."]
    return " ".join([*sentences, *[f"The rollout is not complete on {_listed(pending)}."] * bool(pending)])


def _wants(tenant: Tenant, commit: str) -> bool:
    return any(revision.startswith(commit) for revision in tenant.wanted_revisions)


def _listed(tenants: list[Tenant]) -> str:
    return phrases.name_list(list(dict.fromkeys(tenant.name for tenant in tenants)))

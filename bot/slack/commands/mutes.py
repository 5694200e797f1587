"""The verbs that change something: ack, snooze, mute and unmute. They change only what the bot says."""

import re
from dataclasses import replace

from bot.errors import UserError
from bot.model.durations import format_duration, parse_duration
from bot.model.report import Rollout
from bot.notify.cards import listings
from bot.notify.records import Ack, Incident, Mute, MuteScope, mute_key
from bot.slack.commands.context import CommandContext
from bot.slack.commands.parsing import bare, is_small_talk
from bot.views import names, phrases
from bot.views.document import Button, Buttons, Document, Mention, Moment, Span, Strong, remark, say
from bot.views.names import Target

_USUAL_SNOOZE = 2 * 3600.0
_SHORTEST, _LONGEST = 60.0, 30 * 86400.0
_LONGEST_REASON = 300
_AMOUNT = re.compile(r"[0-9][0-9a-z.]*|an?")


def ack(context: CommandContext) -> Document:
    request, incidents = context.request, _open_incidents(context)
    before = {incident.ack.user for incident in incidents if incident.ack} - {request.user}
    for incident in incidents:
        context.repository.ack(Ack(incident.id, request.user, context.now, request.user_name))
    # As text: a mention would page the one who was relieved.
    note = " Someone else had it before." if before else ""
    what = _titles(incidents)
    return Document(f"Acked: {what}", (say("👀 ", Mention(request.user), " is on ", Strong(what), f".{note}"),))


def snooze(context: CommandContext) -> Document:
    before, seconds, after = _around_duration(context)
    if seconds is None and re.search(r"\b(?:until|till|tomorrow|forever)\b", " ".join(before).lower()):
        raise UserError("Say for how long, like this: snooze 2h")
    incidents = _open_incidents(_with_names_from(context, before))
    until = context.now + (seconds or _USUAL_SNOOZE)
    for incident in incidents:
        context.repository.mute(_mute(context, MuteScope.INCIDENT, incident.id, incident.name, until, after))
    undo = f"unmute {incidents[0].id}" if len(incidents) == 1 else ""
    return _confirmation(context, "snoozed", _titles(incidents), until, after, undo)


def mute(context: CommandContext) -> Document:
    before, seconds, after = _around_duration(context)
    named = _with_names_from(context, before)
    if not named.question.words and after:
        named, after = _with_names_from(context, after[:1]), after[1:]
        if context.thread and not context.visible.names.issuperset(named.question.words):
            return snooze(context)
    if not named.question.words:
        if context.thread:
            return snooze(context)
        raise UserError("Name a set or a tenant, and a time: mute tenant-b 2h database move")
    target = names.find(context.report, named.name() or named.question.words[0])
    scope, keys = _mute_targets(target)
    if seconds is None:
        times = tuple(Button(time, f"mute {names.address(target)} {time}") for time in ("1h", "4h", "1d", "1w"))
        text = f"For how long? Choose, or say it like this: mute {target.name} 2h [reason]"
        return Document(text, (say(text), Buttons(times)))
    for key in keys:
        context.repository.mute(_mute(context, scope, key, target.name, context.now + seconds, after))
    return _confirmation(context, "muted", target.name, context.now + seconds, after, f"unmute {names.address(target)}")


def unmute(context: CommandContext) -> Document:
    muted, name = _mutes(context), context.name()
    incidents = [found] if (found := context.incident_by_id()) else [] if name else list(context.thread)
    if incidents:
        keys = {mute_key(MuteScope.INCIDENT, incident.id) for incident in incidents}
        if keys.isdisjoint(entry.key for entry in muted):
            keys = {incident.mute.key for incident in incidents if incident.mute}
    elif name:
        # The name that it was muted under is tried first, because the set or tenant may have been deleted.
        keys = {entry.key for entry in muted if entry.name.lower() == name}
        if not keys:
            scope, targets = _mute_targets(names.find(context.report, name))
            keys = {mute_key(scope, target) for target in targets}
    elif muted:
        choices = list(dict.fromkeys(entry.name for entry in muted))
        raise names.UnclearName(f"Name what to unmute. Muted now: {phrases.name_list(choices)}.", choices)
    else:
        return remark("Nothing is muted.")
    lifted = [entry for entry in muted if entry.key in keys]
    if not lifted:
        raise UserError(f"{_titles(incidents) or name} has no mute of its own. Ask for mutes to see all.")
    for entry in lifted:
        context.repository.unmute(entry.key)
    what = phrases.name_list(list(dict.fromkeys(entry.name for entry in lifted)))
    return Document(f"Unmuted: {what}", (say("🔔 ", Mention(context.request.user), " unmuted ", Strong(what), "."),))


def mutes(context: CommandContext) -> Document:
    return listings.mute_list(_mutes(context), context.now)


def _mutes(context: CommandContext) -> list[Mute]:
    return context.visible.mutes(context.repository.mutes().values(), context.repository.incidents())


def _open_incidents(context: CommandContext) -> list[Incident]:
    incidents = [incident for incident in context.incidents(closed_too=False) if incident.open]
    if not incidents:
        raise UserError("That incident is closed already.")
    return incidents


def _titles(incidents: list[Incident]) -> str:
    return phrases.name_list(list(dict.fromkeys(incident.name for incident in incidents)))


def _mute_targets(target: Target) -> tuple[MuteScope, list[str]]:
    if isinstance(target, Rollout):
        return MuteScope.SET, [target.key]
    return MuteScope.TENANT, [app.key for app in target.apps]


def _around_duration(context: CommandContext) -> tuple[tuple[str, ...], float | None, tuple[str, ...]]:
    """The typed words before the first duration, its seconds, and the words after it."""
    typed = context.question.rest
    words = [bare(word) for word in typed]
    for start, word in enumerate(words):
        if not _AMOUNT.fullmatch(word) or word in context.visible.names or context.repository.incident(word):
            continue
        for end in range(min(start + 4, len(words)), start, -1):
            if (seconds := _seconds(words[start:end])) is not None:
                if typed[start].startswith("-") or not _SHORTEST <= seconds <= _LONGEST:
                    raise UserError("A mute or snooze lasts from 1m to 30d.")
                return typed[:start], seconds, typed[end:]
        if word[0].isdigit():
            raise UserError(f"'{phrases.shorten(word, 40)}' is not a duration. Write it like 30m, 2h or 1d.")
    return typed, None, ()


def _seconds(words: list[str]) -> float | None:
    """A bare number does not count: nobody who types `snooze 2` means two seconds."""
    if not words[-1][-1:].isalpha():
        return None
    try:
        return parse_duration(" ".join(["1" if words[0] in ("a", "an") else words[0], *words[1:]]))
    except ValueError:
        return None


def _with_names_from(context: CommandContext, typed: tuple[str, ...]) -> CommandContext:
    """The question with only these words as its names, so that no word of a reason is taken for one."""
    words = [word for word in map(bare, typed) if word]
    if len(words) != 1 or (context.thread and is_small_talk(words[0])) or words[0] not in context.visible.names:
        words = [word for word in words if not is_small_talk(word)]
    return replace(context, question=replace(context.question, words=tuple(words), sentence=False))


def _reason(typed: tuple[str, ...]) -> str:
    if all(is_small_talk(bare(word)) for word in typed):
        return ""
    return phrases.shorten(re.sub(r'^"([^"]*)"$', r"\1", " ".join(typed)), _LONGEST_REASON)


def _mute(
    context: CommandContext, scope: MuteScope, target: str, name: str, until: float, reason: tuple[str, ...]
) -> Mute:
    return Mute(
        scope, target, until, context.request.user, context.now, _reason(reason), name, context.request.user_name
    )


def _confirmation(
    context: CommandContext, did: str, what: str, until: float, reason: tuple[str, ...], undo: str
) -> Document:
    lasting = format_duration(round(until - context.now))
    spans: list[Span] = ["🔕 ", Mention(context.request.user), f" {did} ", Strong(what), f" for {lasting}, until "]
    spans += Moment(until), f": {_reason(reason)}" if _reason(reason) else "."
    return Document(
        f"{did.capitalize()} for {lasting}: {what}", (say(*spans), Buttons((Button("Undo", undo),) if undo else ()))
    )

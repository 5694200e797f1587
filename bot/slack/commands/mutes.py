"""The verbs that quiet the bot: snooze, mute and unmute. They change only what the bot says."""

import re
from dataclasses import replace

from bot.errors import UserError
from bot.model.durations import format_duration
from bot.model.names import name_list
from bot.model.report import Rollout
from bot.notify.cards import listings
from bot.notify.records import Incident, Mute, MuteScope, mute_key
from bot.slack.commands import times
from bot.slack.commands.context import CommandContext
from bot.slack.commands.parsing import bare, is_small_talk
from bot.slack.commands.vocabulary import FILLER
from bot.views import names, phrases
from bot.views.document import Button, Buttons, Document, Mention, Moment, Span, Strong, remark, say
from bot.views.names import Target

_USUAL_SNOOZE = 2 * 3600.0
_LONGEST_REASON = 300


def snooze(context: CommandContext) -> Document:
    span = _span(context)
    incidents = open_incidents(_with_names_from(context, span.before))
    span = span._replace(seconds=span.seconds or _USUAL_SNOOZE)
    for incident in incidents:
        context.repository.mute(_mute(context, MuteScope.INCIDENT, incident.id, incident.name, span))
    undo = f"unmute {incidents[0].id}" if len(incidents) == 1 else ""
    return _confirmation(context, "snoozed", titles(incidents), span, undo)


def mute(context: CommandContext) -> Document:
    span = _span(context)
    named = _with_names_from(context, span.before)
    if named.incident_by_id():
        return snooze(context)
    if not named.question.words and span.after:
        named, span = _with_names_from(context, span.after[:1]), span._replace(after=span.after[1:])
        if context.thread and not context.visible.names.issuperset(named.question.words):
            return snooze(context)
    if not named.question.words:
        if context.thread or span.seconds:
            return snooze(context)
        raise UserError("Name a set or a tenant, and a time: mute tenant-b 2h database move")
    target = names.find(context.report, named.name() or named.question.words[0])
    scope, keys = _mute_targets(target)
    if span.seconds is None:
        choices = tuple(Button(time, f"mute {names.address(target)} {time}") for time in ("1h", "4h", "1d", "1w"))
        text = f"For how long? Choose, or say it like this: mute {target.name} 2h [reason]"
        return Document(text, (say(text), Buttons(choices)))
    for key in keys:
        context.repository.mute(_mute(context, scope, key, target.name, span))
    return _confirmation(context, "muted", target.name, span, f"unmute {names.address(target)}")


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
        sets = sorted(e.target.partition("/")[2] for e in muted if e.key in keys and e.scope is MuteScope.SET)
        if len(sets) > 1:
            raise names.UnclearName(f"'{name}' is ambiguous. Name one of: {name_list(sets)}.", sets)
        if not keys:
            scope, targets = _mute_targets(names.find(context.report, name))
            keys = {mute_key(scope, target) for target in targets}
    elif muted:
        choices = list(dict.fromkeys(entry.name for entry in muted))
        raise names.UnclearName(f"Name what to unmute. Muted now: {name_list(choices)}.", choices)
    else:
        return remark("Nothing is muted.")
    lifted = [entry for entry in muted if entry.key in keys]
    if not lifted:
        raise UserError(f"{titles(incidents) or name} has no mute of its own. Ask for mutes to see all.")
    for entry in lifted:
        context.repository.unmute(entry.key)
    what = name_list(list(dict.fromkeys(entry.name for entry in lifted)))
    return Document(f"Unmuted: {what}", (say("🔔 ", Mention(context.request.user), " unmuted ", Strong(what), "."),))


def mutes(context: CommandContext) -> Document:
    return listings.mute_list(_mutes(context), context.now)


def _mutes(context: CommandContext) -> list[Mute]:
    return context.visible.mutes(context.repository.mutes().values(), context.repository.incidents())


def open_incidents(context: CommandContext) -> list[Incident]:
    incidents = [incident for incident in context.incidents(closed_too=False) if incident.open]
    if not incidents:
        raise UserError("That incident is closed already.")
    return incidents


def titles(incidents: list[Incident]) -> str:
    return name_list(list(dict.fromkeys(incident.name for incident in incidents)))


def _mute_targets(target: Target) -> tuple[MuteScope, list[str]]:
    if isinstance(target, Rollout):
        return MuteScope.SET, [target.key]
    return MuteScope.TENANT, [app.key for app in target.apps]


def _span(context: CommandContext) -> times.TimeSpan:
    def is_name(word: str) -> bool:
        return word in context.visible.names or (len(word) > 3 and bool(context.repository.incident(word)))

    return times.find_span(context.question.rest, context.now, context.zone, is_name)


def _with_names_from(context: CommandContext, typed: tuple[str, ...]) -> CommandContext:
    """The question with only these words as its names, so that no word of a reason is taken for one."""
    words = [word for word in map(bare, typed) if word]
    if len(words) != 1 or (context.thread and is_small_talk(words[0])) or words[0] not in context.visible.names:
        words = [word for word in words if not is_small_talk(word)]
    return replace(context, question=replace(context.question, words=tuple(words), sentence=False))


def _reason(typed: tuple[str, ...]) -> str:
    if FILLER.issuperset(map(bare, typed)):
        return ""
    return phrases.shorten(re.sub(r'^"([^"]*)"$', r"\1", " ".join(typed)), _LONGEST_REASON)


def _mute(context: CommandContext, scope: MuteScope, target: str, name: str, span: times.TimeSpan) -> Mute:
    request, until = context.request, context.now + (span.seconds or 0)
    return Mute(scope, target, until, request.user, context.now, _reason(span.after), name, request.user_name)


def _confirmation(context: CommandContext, did: str, what: str, span: times.TimeSpan, undo: str) -> Document:
    seconds, reason = span.seconds or 0, _reason(span.after)
    lasting = format_duration(round(seconds))
    spans: list[Span] = ["🔕 ", Mention(context.request.user), f" {did} ", Strong(what), f" for {lasting}, until "]
    parts = [say(*spans, Moment(context.now + seconds), f": {reason}" if reason else ".")]
    buttons = Buttons((Button("Undo", undo),) if undo else ())
    return Document(f"{did.capitalize()} for {lasting}: {what}", (*parts, *context.zone_note(span), buttons))

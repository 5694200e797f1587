"""Calls people: the owner when it is urgent, then reminders that back off and one escalation until someone acks."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from bot.incidents import wording
from bot.incidents.draft import Draft
from bot.incidents.records import Audience, Happening, Incident, Message, News, Phase, Topic
from bot.model.report import Sight
from bot.views import phrases

PAGING = (Happening.RETRIES_OUT, Happening.DOWN)
_LONGEST_GAP = 86400


def calls_of(incident: Incident) -> list[Happening]:
    """What it would call its owner for now. `told` also holds what was once so."""
    holds = {Happening.RETRIES_OUT: True, Happening.DOWN: incident.situation.down.count > 0}
    return [what for what in PAGING if what in incident.told and holds[what] and incident.phase is Phase.ACTIVE]


def page(message: Message, calls: Iterable[tuple[Incident, Happening]]) -> tuple[Message, tuple[str, ...] | None]:
    """Counts these calls for help, and gives the owners to mention; None if the message has made them all before."""
    new = {
        f"{what}:{owner}": owner
        for incident, what in calls
        if what in PAGING
        for audience in _audiences(message, [incident])
        for owner in audience.owners or ("",)
        if f"{what}:{owner}" not in message.paged
    }
    if not new:
        return message, None
    return replace(message, paged=(*message.paged, *new)), tuple(dict.fromkeys(filter(None, new.values())))


def due(draft: Draft, message: Message, members: Sequence[Incident]) -> Happening | None:
    waiting = _untaken(draft, members)
    if not waiting:
        return None
    options = draft.options
    began = max(message.created, min(member.urgent_since or draft.now for member in waiting))
    # Whoever snoozed it gets a reminder first.
    unheeded = max(began, min(member.unmuted for member in waiting))
    if options.escalate_after and not message.escalated and draft.reached(unheeded + options.escalate_after):
        return Happening.ESCALATED
    gap = min(options.remind_after * 2 ** min(message.reminders, 20), max(_LONGEST_GAP, options.remind_after))
    if options.remind_after and draft.reached(max(began, message.last_reminder) + gap):
        return Happening.REMINDER
    return None


def send(
    draft: Draft, message: Message, members: Sequence[Incident], what: Happening
) -> tuple[Message, News, tuple[str, ...]]:
    """The message with this reminder counted, the reminder, and whom it mentions."""
    waiting = _untaken(draft, members)
    lasted = wording.took(waiting[0], draft.now)
    if len(members) == 1:
        text = f"{waiting[0].situation.title}, for {lasted} now. Nobody has taken it."
    else:
        text = f"Still open after {lasted}, and taken by nobody: {phrases.counted(len(waiting), 'incident')}."
    above: tuple[str, ...] = ()
    if what is Happening.ESCALATED:
        above = tuple(dict.fromkeys(a for audience in _audiences(message, waiting) for a in audience.escalate_to))
        for member in waiting if above else ():
            draft.put(draft.note(member, what, f"Nobody had taken it, so it was escalated in {message.channel}."))
    message = replace(message, reminders=message.reminders + 1, last_reminder=draft.now,
                      escalated=message.escalated or what is Happening.ESCALATED)  # fmt: skip
    due(draft, message, members)
    return message, News(draft.now, what, text), above


def _untaken(draft: Draft, members: Sequence[Incident]) -> list[Incident]:
    """A reminder claims that the trouble is still there, which needs a fresh view."""
    return [
        member
        for member in members
        if member.urgent_since is not None
        and member.phase is Phase.ACTIVE
        and not any(trouble.sight is Sight.STALE for trouble in member.situation.troubles[:1])
        and not (member.ack or member.mute)
        and (draft.report.sets_visible or member.topic is Topic.BLIND)
    ]


def _audiences(message: Message, incidents: Sequence[Incident]) -> list[Audience]:
    return [a for incident in incidents for a in incident.audiences if a.channel == message.channel]

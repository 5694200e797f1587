"""Mentions the owner when an incident is urgent. Until someone acks it, sends reminders and escalates once."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from bot.model.report import Visibility
from bot.notify import wording
from bot.notify.incidents.reported import Reported
from bot.notify.pending_changes import PendingChanges
from bot.notify.records import Incident, Message, Phase, Recipients, TimelineEntry, TimelineKind, Topic
from bot.views import phrases

PAGING = (TimelineKind.RETRIES_OUT, TimelineKind.DOWN)
_LONGEST_GAP = 86400


def reasons_to_page(incident: Incident) -> list[TimelineKind]:
    """What it would mention its owner for now."""
    told = Reported.of(incident)
    holds = {TimelineKind.RETRIES_OUT: told.retries_out, TimelineKind.DOWN: told.down and incident.situation.down.count}
    return [what for what in PAGING if holds[what] and incident.phase is Phase.ACTIVE]


def page(message: Message, reasons: Iterable[tuple[Incident, TimelineKind]]) -> tuple[Message, tuple[str, ...] | None]:
    """Records these reasons to page. Returns the owners to mention, or None if all were mentioned for them before."""
    new = {
        f"{what}:{owner}": owner
        for incident, what in reasons
        if what in PAGING
        for recipients in _recipients(message, [incident])
        for owner in recipients.owners or ("",)
        if f"{what}:{owner}" not in message.paged
    }
    if not new:
        return message, None
    return replace(message, paged=(*message.paged, *new)), tuple(dict.fromkeys(filter(None, new.values())))


def due(changes: PendingChanges, message: Message, members: Sequence[Incident]) -> TimelineKind | None:
    waiting = _untaken(changes, members)
    if not waiting:
        return None
    options = changes.options
    began = max(message.created, min(member.urgent_since or changes.now for member in waiting))
    # Whoever snoozed it gets a reminder first.
    ignored_since = max(began, min(member.unmuted for member in waiting))
    if options.escalate_after and not message.escalated and changes.reached(ignored_since + options.escalate_after):
        return TimelineKind.ESCALATED
    gap = min(options.remind_after * 2 ** min(message.reminders, 20), max(_LONGEST_GAP, options.remind_after))
    if options.remind_after and changes.reached(max(began, message.last_reminder) + gap):
        return TimelineKind.REMINDER
    return None


def send(
    changes: PendingChanges, message: Message, members: Sequence[Incident], what: TimelineKind
) -> tuple[Message, TimelineEntry, tuple[str, ...]]:
    """The message with this reminder counted, the reminder, and whom it mentions."""
    waiting = _untaken(changes, members)
    lasted = wording.took(waiting[0], changes.now)
    if len(members) == 1:
        text = f"{waiting[0].situation.title}, for {lasted} now. Nobody has taken it."
    else:
        text = f"Still open after {lasted}, and taken by nobody: {phrases.counted(len(waiting), 'incident')}."
    mentions: tuple[str, ...] = ()
    if what is TimelineKind.ESCALATED:
        mentions = tuple(
            dict.fromkeys(a for recipients in _recipients(message, waiting) for a in recipients.escalate_to)
        )
        for member in waiting if mentions else ():
            changes.put(changes.note(member, what, f"Nobody had taken it, so it was escalated in {message.channel}."))
    message = replace(message, reminders=message.reminders + 1, last_reminder=changes.now,
                      escalated=message.escalated or what is TimelineKind.ESCALATED)  # fmt: skip
    due(changes, message, members)
    return message, TimelineEntry(changes.now, what, text), mentions


def _untaken(changes: PendingChanges, members: Sequence[Incident]) -> list[Incident]:
    """A reminder claims that the problem is still there, which needs a fresh view."""
    return [
        member
        for member in members
        if member.urgent_since is not None
        and member.phase is Phase.ACTIVE
        and not any(group.sight is Visibility.STALE for group in member.situation.troubles[:1])
        and not (member.ack or member.mute)
        and (changes.report.sets_visible or member.topic is Topic.BLIND)
    ]


def _recipients(message: Message, incidents: Sequence[Incident]) -> list[Recipients]:
    return [a for incident in incidents for a in incident.audiences if a.channel == message.channel]

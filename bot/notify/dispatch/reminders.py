"""Mentions the owner when an incident is urgent. Until someone acks it, sends reminders and escalates once."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from bot.model.durations import format_duration
from bot.model.report import Visibility
from bot.notify import wording
from bot.notify.incidents.reported import Reported
from bot.notify.pending_changes import PendingChanges
from bot.notify.records import Incident, Message, OutboxEntry, Phase, Recipients, TimelineEntry, TimelineKind, Topic
from bot.views import phrases

PAGING = (TimelineKind.DOWN, TimelineKind.OUT_OF_ORDER, TimelineKind.RETRIES_OUT)
_REMINDERS = (TimelineKind.REMINDER, TimelineKind.PAGED, TimelineKind.ESCALATED)
_LONGEST_GAP = 86400


def reasons_to_page(incident: Incident) -> list[TimelineKind]:
    """What it would mention its owner for now."""
    so_far = Reported.of(incident)
    holds = {
        TimelineKind.RETRIES_OUT: so_far.retries_out,
        TimelineKind.DOWN: so_far.down and incident.situation.down.count > 0,
        TimelineKind.OUT_OF_ORDER: so_far.out_of_order,
    }
    return [what for what in PAGING if holds[what] and incident.phase is Phase.ACTIVE]


def page(message: Message, reasons: Iterable[tuple[Incident, TimelineKind]]) -> tuple[Message, tuple[str, ...] | None]:
    """Records these reasons to page, and returns the owners to mention. It returns None if no reason is new.

    An owner who was mentioned before is mentioned again only for an outage or for steps that ran out of order.
    """
    new = {
        f"{what}:{owner}": (what, owner)
        for incident, what in reasons
        if what in (*PAGING, TimelineKind.PAGED)
        for owner in _owners(message, [incident]) or ("",)
        if f"{what}:{owner}" not in message.paged
    }
    if not new:
        return message, None
    dire = (TimelineKind.DOWN, TimelineKind.OUT_OF_ORDER)
    owners = (owner for what, owner in new.values() if owner and (what in dire or not _was_paged(message, owner)))
    return replace(message, paged=(*message.paged, *new)), tuple(dict.fromkeys(owners))


def start_over(message: Message) -> Message:
    """Lets the message page, remind and escalate again, for an incident that needs taking again."""
    return replace(message, paged=(), reminders=0, escalated=False)


def due(changes: PendingChanges, message: Message, members: Sequence[Incident]) -> TimelineKind | None:
    options, waiting = changes.options, _untaken(changes, members)
    urgent = [member for member in waiting if member.urgent_since is not None]
    began = max(message.created, min((member.urgent_since or 0 for member in urgent), default=0))
    # Whoever snoozed it gets a reminder first.
    ignored_since = max(began, min((member.unmuted for member in urgent), default=0))
    if (
        urgent
        and options.escalate_after
        and not message.escalated
        and changes.reached(ignored_since + options.escalate_after)
    ):
        return TimelineKind.ESCALATED
    if _due_for_page(changes, message, members):
        return TimelineKind.PAGED
    gap = min(options.remind_after * 2 ** min(message.reminders, 20), max(_LONGEST_GAP, options.remind_after))
    if urgent and options.remind_after and changes.reached(max(began, message.last_reminder) + gap):
        return TimelineKind.REMINDER
    return None


def send(
    changes: PendingChanges, message: Message, members: Sequence[Incident], what: TimelineKind
) -> tuple[Message, TimelineEntry, tuple[str, ...]]:
    """Returns the message with this reminder counted, the reminder, and whom it mentions."""
    mentions: tuple[str, ...] = ()
    if what is TimelineKind.PAGED:
        waiting = _due_for_page(changes, message, members)
        message, owners = page(message, ((member, what) for member in waiting))
        mentions, outcome = owners or (), "its owner was mentioned"
    else:
        waiting = [member for member in _untaken(changes, members) if member.urgent_since is not None]
        message, outcome = (
            replace(message, reminders=message.reminders + 1, last_reminder=changes.now),
            "it was escalated",
        )
        if what is TimelineKind.ESCALATED:
            message, mentions = escalate(message, waiting)
    for member in waiting if mentions else ():
        changes.put(changes.note(member, what, f"Nobody had taken it, so {outcome} in {message.channel}."))
    returns = [entry.at for entry in waiting[0].timeline if entry.what is TimelineKind.REOPENED]
    lasted = format_duration(changes.now - returns[-1]) if returns else wording.took(waiting[0], changes.now)
    if len(members) == 1:
        text = f"{waiting[0].situation.title}, for {lasted} now. Nobody has taken it."
    else:
        text = f"Still open after {lasted}, and taken by nobody: {phrases.counted(len(waiting), 'incident')}."
    due(changes, message, members)
    return message, TimelineEntry(changes.now, what, text), mentions


def still_due(reply: OutboxEntry, later: Sequence[OutboxEntry], members: Sequence[Incident]) -> OutboxEntry:
    """What is left of a reply that waited for Slack. Nobody is woken for what has ended or been taken since."""
    stale = set() if any(member.open and member.ack is None for member in members) else set(_REMINDERS)
    if any(entry.what is TimelineKind.REMINDER for other in later for entry in other.news):
        stale.add(TimelineKind.REMINDER)
    news = tuple(entry for entry in reply.news if entry.user or entry.what not in stale)
    return replace(reply, news=news, mentions=reply.mentions if any(member.open for member in members) else ())


def escalate(message: Message, incidents: Sequence[Incident]) -> tuple[Message, tuple[str, ...]]:
    """Returns the message, which will not escalate by itself again, and whom to mention."""
    mentions = tuple(
        dict.fromkeys(who for recipients in _recipients(message, incidents) for who in recipients.escalate_to)
    )
    paged = dict.fromkeys((*message.paged, *(f"{TimelineKind.ESCALATED}:{who}" for who in mentions)))
    return replace(message, escalated=True, paged=tuple(paged)), mentions


def _due_for_page(changes: PendingChanges, message: Message, members: Sequence[Incident]) -> list[Incident]:
    """A fault from before the first start counts from its post, unless it is only a line in a summary."""
    after = changes.options.page_after
    return [
        member
        for member in (_untaken(changes, members) if after else ())
        if member.topic is Topic.FAULT and (member.urgent_since is not None or len(members) == 1)
        if not all(_was_paged(message, owner) for owner in _owners(message, [member]))
        if changes.reached(max(message.created, member.urgent_since or 0) + after)
    ]


def _was_paged(message: Message, owner: str) -> bool:
    return any(key.partition(":")[2] == owner for key in message.paged)


def _owners(message: Message, incidents: Sequence[Incident]) -> list[str]:
    return [owner for recipients in _recipients(message, incidents) for owner in recipients.owners]


def _untaken(changes: PendingChanges, members: Sequence[Incident]) -> list[Incident]:
    """A reminder claims that the problem is still there, which needs a fresh view."""
    return [
        member
        for member in members
        if member.phase is Phase.ACTIVE
        and not any(group.sight is Visibility.STALE for group in member.situation.troubles[:1])
        and not (member.ack or member.mute)
        and (changes.report.sets_visible or member.topic is Topic.BLIND)
    ]


def _recipients(message: Message, incidents: Sequence[Incident]) -> list[Recipients]:
    return [a for incident in incidents for a in incident.audiences if a.channel == message.channel]

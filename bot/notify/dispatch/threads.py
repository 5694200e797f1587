"""Turns changes into posts, edits and replies. A message is edited freely; its thread gets only what matters."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b
from typing import Any

from msgspec.structs import replace

from bot.notify import wording
from bot.notify.cards import render
from bot.notify.dispatch import reminders
from bot.notify.dispatch.reminders import PAGING
from bot.notify.incidents import lifecycle
from bot.notify.pending_changes import PendingChanges
from bot.notify.records import Action, Form, Incident, Message, OutboxEntry, TimelineEntry, TimelineKind

_ENDINGS = {TimelineKind.RESOLVED, TimelineKind.CLOSED, TimelineKind.CAUGHT_UP}
_TRIES = {TimelineKind.COMMIT, TimelineKind.FAILED_AGAIN}
_WORSE = {TimelineKind.CAUSE, TimelineKind.SPREAD, TimelineKind.STEP_PASSED, TimelineKind.DOWN}
_REPLIED = {*PAGING, *_ENDINGS, *_TRIES, *_WORSE, TimelineKind.REOPENED, TimelineKind.ACK_LAPSED}
_UNTAKEN = {TimelineKind.ACK_LAPSED, TimelineKind.UNACKED}

_PROMPT_REPLIES = 4  # Two tries and their outcomes. After that, routine entries are sent in batches.
_BATCH = 2 * 3600
_FIRST_BATCH_OF_MANY = 300
_SCROLLED_AWAY = 6 * 3600


def send(changes: PendingChanges) -> None:
    for message in list(changes.messages.values()):
        members = changes.members(message)
        stored = changes.state.messages.get(message.id)
        if stored is None:
            _post(changes, message, members)
            continue
        changed = stored is not message or any(key in changes.decision.incidents for key in message.incidents)
        if changed:
            message = _edit(changes, message, members)
        if message.form is not Form.TEAM:
            message = _reply(changes, _collect(changes, message, stored, members) if changed else message, members)
        changes.put_message(message)


def _enqueue(changes: PendingChanges, message: Message, action: Action, **reply: Any) -> Message:
    changes.decision.outbox.append(
        OutboxEntry(message.id, message.intents, action, message.channel, changes.now, **reply)
    )
    return replace(message, intents=message.intents + 1)


def _fingerprint(changes: PendingChanges, message: Message, members: Sequence[Incident]) -> str:
    document = render.parent(message, members, changes.options, message.channel)
    return blake2b(repr(document).encode(), digest_size=12).hexdigest()


def _post(changes: PendingChanges, message: Message, members: Sequence[Incident]) -> None:
    old_problems = message.form is Form.SUMMARY and len(members) > 1
    if message.form is not Form.TEAM and not old_problems:
        reasons = ((member, what) for member in members for what in reminders.reasons_to_page(member))
        message, mentions = reminders.page(message, reasons)
        message = replace(message, mentions=mentions or ())
    message = replace(message, shown=_fingerprint(changes, message, members))
    if message.form is not Form.TEAM:
        reminders.due(changes, message, members)
    changes.put_message(_enqueue(changes, message, Action.POST))


def _edit(changes: PendingChanges, message: Message, members: Sequence[Incident]) -> Message:
    shown = _fingerprint(changes, message, members)
    return message if shown == message.shown else _enqueue(changes, replace(message, shown=shown), Action.EDIT)


def _collect(changes: PendingChanges, message: Message, stored: Message, members: Sequence[Incident]) -> Message:
    before = set(stored.incidents)
    pending: dict[str, list[TimelineEntry]] = {}
    for entry in message.pending:
        pending.setdefault(entry.incident, []).append(entry)
    if _needs_taking_again(changes, members):
        message = reminders.start_over(message)
    for member in members:
        new = [entry for entry in changes.entries.get(member.id, ()) if _worth_a_reply(message, member, entry)]
        if member.id not in before:
            line = wording.cause_line(member.situation)
            joined = TimelineEntry(changes.now, TimelineKind.JOINED, line, member.id, member.name)
            new = [] if member.inherited else [joined, *(entry for entry in new if entry.what in PAGING)]
        else:
            new = [*_missed_pages(changes, message, member), *new]
        if member.open and member.id in pending and member.mute:
            # A muted incident's return is not posted, but it must still cancel an ending that was about to be.
            pending[member.id] = [entry for entry in pending[member.id] if entry.what not in _ENDINGS]
        for entry in new:
            pending[member.id] = _superseding(pending.get(member.id, []), entry)
    return replace(message, pending=tuple(entry for lines in pending.values() for entry in lines))


def _needs_taking_again(changes: PendingChanges, members: Sequence[Incident]) -> bool:
    """Whether an ack has ended, or the message as a whole has come back."""
    still_open = [member for member in members if member.open]
    untaken = any(entry.what in _UNTAKEN for member in still_open for entry in changes.entries.get(member.id, ()))
    return untaken or (bool(still_open) and all(lifecycle.starts_over(changes, member) for member in still_open))


def _missed_pages(changes: PendingChanges, message: Message, incident: Incident) -> list[TimelineEntry]:
    """The reasons to page that a mute held back until just now, if they still hold."""
    before = changes.state.incidents.get(incident.id)
    if before is None or before.mute is None or incident.mute or incident.inherited:
        return []
    last = {entry.what: entry for entry in incident.timeline}
    missed = (
        what
        for what in reminders.reasons_to_page(incident)
        if reminders.page(message, [(incident, what)])[1] is not None
    )
    return [last[what] for what in missed if what in last]


def _worth_a_reply(message: Message, incident: Incident, entry: TimelineEntry) -> bool:
    if entry.user:
        return entry.what not in (TimelineKind.ACKED, TimelineKind.MUTED)  # Those commands answer for themselves.
    if (
        entry.what in PAGING
        and lifecycle.is_flapping(incident)
        and reminders.page(message, [(incident, entry.what)])[1] is None
    ):
        return False
    if incident.calm:
        return entry.what is TimelineKind.CAUSE and not incident.mute
    return entry.what in _ENDINGS or (entry.what in _REPLIED and not incident.mute)


def _superseding(earlier: Iterable[TimelineEntry], entry: TimelineEntry) -> list[TimelineEntry]:
    """The pending entries of one incident, with this one added and without those that it makes out of date."""
    earlier = list(earlier)
    if entry.user and entry.what not in _ENDINGS:
        return [*earlier, entry]
    if entry.what is TimelineKind.REOPENED and any(old.what is TimelineKind.RESOLVED for old in earlier):
        return []  # Its end was never posted, so neither is its return.
    if entry.what in _ENDINGS:
        return [*(old for old in earlier if old.what in _ENDINGS or old.user), entry]
    outdated = {*_TRIES, TimelineKind.RETRIES_OUT} if entry.what in _TRIES else {entry.what}
    return [*(old for old in earlier if old.what not in outdated), entry]


def _reply(changes: PendingChanges, message: Message, members: Sequence[Incident]) -> Message:
    kinds = {entry.what for entry in message.pending}
    by_id = {member.id: member for member in members}
    message, paged = reminders.page(
        message, ((by_id[n.incident], n.what) for n in message.pending if n.incident in by_id)
    )
    reminder_kind = reminders.due(changes, message, members)
    if not message.pending and reminder_kind is None:
        return message
    by_people = [entry for entry in message.pending if entry.user]
    urgent = reminder_kind or paged is not None or by_people or kinds & _UNTAKEN
    prompt_at = changes.now if urgent else _prompt_at(changes, message, members, kinds)
    if prompt_at is None and all(member.mute for member in members if member.open) and not kinds & _ENDINGS:
        return replace(message, pending=())
    if not changes.reached(_routine_at(message) if prompt_at is None else prompt_at):
        return message
    entries, mentions = message.pending, paged or ()
    for entry in by_people:
        member = by_id[entry.incident]
        if entry.what is TimelineKind.ESCALATED:
            message, called = reminders.escalate(message, [member])
            mentions += called
        elif entry.what is TimelineKind.ASSIGNED and member.ack:
            mentions += (member.ack.user,)
    if reminder_kind:
        message, reminder, called = reminders.send(changes, message, members, reminder_kind)
        entries, mentions = (*entries, reminder), (*mentions, *called)
    worse = bool(kinds & {*_WORSE, TimelineKind.REOPENED}) and not all(member.calm for member in members)
    broadcast = TimelineKind.OUT_OF_ORDER in kinds or (worse and changes.now - message.created > _SCROLLED_AWAY)
    routine = message.routine_replies + (prompt_at is None)
    message = replace(message, pending=(), last_reply=changes.now, routine_replies=routine)
    return _enqueue(
        changes, message, Action.REPLY, news=entries, mentions=tuple(dict.fromkeys(mentions)), broadcast=broadcast
    )


def _prompt_at(
    changes: PendingChanges, message: Message, members: Sequence[Incident], kinds: set[TimelineKind]
) -> float | None:
    """When to report that the message as a whole has ended or come back. None for routine entries."""
    still_open = [member for member in members if member.open]
    if still_open:
        back = {entry.incident for entry in message.pending if entry.what is TimelineKind.REOPENED}
        return changes.now if all(member.id in back for member in still_open) else None
    if kinds == {TimelineKind.CAUGHT_UP} and any(member.catching_up for member in members):
        return None
    # The end of something that keeps coming back is reported only once it has lasted.
    flapping = filter(lifecycle.is_flapping, members)
    return max((lifecycle.final_at(changes, member) for member in flapping), default=changes.now)


def _routine_at(message: Message) -> float:
    last = max(message.created, message.last_reply)
    if len(message.incidents) > 1:
        return last + min(_FIRST_BATCH_OF_MANY << min(message.routine_replies, 10), _BATCH)
    return last if message.routine_replies < _PROMPT_REPLIES else last + _BATCH

"""Turns changes into posts, edits and replies. A message is edited freely; its thread hears only news."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b

from msgspec.structs import replace

from bot.notify import wording
from bot.notify.cards import render
from bot.notify.dispatch import reminders
from bot.notify.dispatch.reminders import PAGING
from bot.notify.pending_changes import PendingChanges
from bot.notify.records import Action, Form, Incident, Message, OutboxEntry, TimelineEntry, TimelineKind

_ENDINGS = {TimelineKind.RESOLVED, TimelineKind.CLOSED, TimelineKind.CAUGHT_UP}
_TRIES = {TimelineKind.COMMIT, TimelineKind.FAILED_AGAIN}
_WORSE = {TimelineKind.CAUSE, TimelineKind.SPREAD, TimelineKind.STEP_PASSED, TimelineKind.DOWN}
_REPEATED = {*PAGING, *_ENDINGS, *_TRIES, *_WORSE, TimelineKind.REOPENED}

_PROMPT_REPLIES = 4  # Two tries and their outcomes. After that, routine news is gathered.
_GATHER = 2 * 3600
_FIRST_GATHER_OF_MANY = 300
_FLAPPING = 2
_SCROLLED_AWAY = 6 * 3600


def speak(changes: PendingChanges) -> None:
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
            message = _reply(changes, _gather(changes, message, stored, members) if changed else message, members)
        changes.put_message(message)


def _send(changes: PendingChanges, message: Message, intent: OutboxEntry) -> Message:
    changes.decision.intents.append(intent)
    return replace(message, intents=message.intents + 1)


def _intent(changes: PendingChanges, message: Message, action: Action) -> OutboxEntry:
    return OutboxEntry(message.id, message.intents, action, message.channel, changes.now)


def _fingerprint(changes: PendingChanges, message: Message, members: Sequence[Incident]) -> str:
    document = render.parent(message, members, changes.options, message.channel)
    return blake2b(repr(document).encode(), digest_size=12).hexdigest()


def _post(changes: PendingChanges, message: Message, members: Sequence[Incident]) -> None:
    old_news = message.form is Form.SUMMARY and len(members) > 1
    if message.form is not Form.TEAM and not old_news:
        calls = ((member, what) for member in members for what in reminders.calls_of(member))
        message, mentions = reminders.page(message, calls)
        message = replace(message, mentions=mentions or ())
    message = replace(message, shown=_fingerprint(changes, message, members))
    reminders.due(changes, message, members)
    changes.put_message(_send(changes, message, _intent(changes, message, Action.POST)))


def _edit(changes: PendingChanges, message: Message, members: Sequence[Incident]) -> Message:
    shown = _fingerprint(changes, message, members)
    if shown == message.shown:
        return message
    return _send(changes, replace(message, shown=shown), _intent(changes, message, Action.EDIT))


def _gather(changes: PendingChanges, message: Message, stored: Message, members: Sequence[Incident]) -> Message:
    before = set(stored.incidents)
    pending: dict[str, list[TimelineEntry]] = {}
    for news in message.pending:
        pending.setdefault(news.incident, []).append(news)
    for member in members:
        fresh = [news for news in changes.news.get(member.id, ()) if _worth_a_reply(member, news)]
        if member.id not in before:
            line = wording.cause_line(member.situation)
            joined = TimelineEntry(changes.now, TimelineKind.JOINED, line, member.id, member.name)
            fresh = [] if member.inherited else [joined, *(news for news in fresh if news.what in PAGING)]
        else:
            fresh = [*_missed_calls(changes, message, member), *fresh]
        if member.open and member.id in pending and member.mute:
            # Its return goes untold, but must still take back an ending that was about to be told.
            pending[member.id] = [news for news in pending[member.id] if news.what not in _ENDINGS]
        for news in fresh:
            pending[member.id] = _superseding(pending.get(member.id, []), news)
    return replace(message, pending=tuple(news for lines in pending.values() for news in lines))


def _missed_calls(changes: PendingChanges, message: Message, incident: Incident) -> list[TimelineEntry]:
    """What a mute that has just ended kept from the owner, if it is still so."""
    before = changes.state.incidents.get(incident.id)
    if before is None or before.mute is None or incident.mute or incident.inherited:
        return []
    last = {news.what: news for news in incident.timeline}
    missed = (
        what for what in reminders.calls_of(incident) if reminders.page(message, [(incident, what)])[1] is not None
    )
    return [last[what] for what in missed if what in last]


def _worth_a_reply(incident: Incident, news: TimelineEntry) -> bool:
    if incident.calm:
        return news.what is TimelineKind.CAUSE and not incident.mute
    return news.what in _ENDINGS or (news.what in _REPEATED and not incident.mute)


def _superseding(earlier: Iterable[TimelineEntry], news: TimelineEntry) -> list[TimelineEntry]:
    """The pending news of one incident, without what this makes out of date."""
    earlier = list(earlier)
    if news.what is TimelineKind.REOPENED and any(old.what is TimelineKind.RESOLVED for old in earlier):
        return []  # The thread never heard that it had ended.
    if news.what in _ENDINGS:
        return [*(old for old in earlier if old.what in _ENDINGS), news]
    outdated = {*_TRIES, TimelineKind.RETRIES_OUT} if news.what in _TRIES else {news.what}
    return [*(old for old in earlier if old.what not in outdated), news]


def _reply(changes: PendingChanges, message: Message, members: Sequence[Incident]) -> Message:
    nudge = reminders.due(changes, message, members)
    if not message.pending and nudge is None:
        return message
    kinds = {news.what for news in message.pending}
    by_id = {member.id: member for member in members}
    message, paged = reminders.page(
        message, ((by_id[n.incident], n.what) for n in message.pending if n.incident in by_id)
    )
    prompt_at = changes.now if nudge or paged is not None else _prompt_at(changes, message, members, kinds)
    if prompt_at is None and all(member.mute for member in members if member.open) and not kinds & _ENDINGS:
        return replace(message, pending=())
    if not changes.reached(_routine_at(message) if prompt_at is None else prompt_at):
        return message
    news, mentions = message.pending, paged or ()
    if nudge:
        message, reminder, above = reminders.send(changes, message, members, nudge)
        news, mentions = (*news, reminder), tuple(dict.fromkeys((*mentions, *above)))
    worse = bool(kinds & _WORSE) and not all(member.calm for member in members)
    intent = replace(_intent(changes, message, Action.REPLY), news=news, mentions=mentions,
                     broadcast=worse and changes.now - message.created > _SCROLLED_AWAY)  # fmt: skip
    message = replace(
        message, pending=(), last_reply=changes.now, routine_replies=message.routine_replies + (prompt_at is None)
    )
    return _send(changes, message, intent)


def _prompt_at(
    changes: PendingChanges, message: Message, members: Sequence[Incident], kinds: set[TimelineKind]
) -> float | None:
    """When to tell that the message as a whole has ended or come back. None for routine news."""
    still_open = [member for member in members if member.open]
    if still_open:
        back = {news.incident for news in message.pending if news.what is TimelineKind.REOPENED}
        return changes.now if all(member.id in back for member in still_open) else None
    if kinds == {TimelineKind.CAUGHT_UP} and any(member.catching_up for member in members):
        return None
    # The end of something that keeps coming back is told only once it has lasted.
    return max((changes.final_at(member) for member in members if member.reopenings >= _FLAPPING), default=changes.now)


def _routine_at(message: Message) -> float:
    last = max(message.created, message.last_reply)
    if len(message.incidents) > 1:
        return last + min(_FIRST_GATHER_OF_MANY << min(message.routine_replies, 10), _GATHER)
    return last if message.routine_replies < _PROMPT_REPLIES else last + _GATHER

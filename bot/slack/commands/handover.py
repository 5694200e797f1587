"""The verbs that say who has an incident: ack, unack, assign, note, escalate and close.

But for `ack`, each only stores a request and confirms it privately. The leader then posts it in the incident's thread.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches

from bot.errors import UserError
from bot.notify.records import Ack, HandOver, Incident, TimelineKind
from bot.slack.commands.context import CommandContext, which_incident
from bot.slack.commands.mutes import open_incidents, titles
from bot.slack.commands.parsing import bare, parse
from bot.slack.commands.request import Trigger
from bot.slack.commands.words import PERSON
from bot.views.document import Document, Mention, Strong, remark, say

_LONGEST_TEXT = 500
_NO_USER_ID = (
    "Slack sent me that name without its id, because this app's slash command does not escape users. Mention me in "
    "the incident's thread instead. To mend it, tick “Escape channels, users, and links” in the command's settings, "
    "which is should_escape: true in the manifest."
)


def ack(context: CommandContext) -> Document:
    request, incidents = context.request, open_incidents(context)
    # They are named as text, because a mention would notify the one who was relieved.
    relieved = dict.fromkeys(i.ack.called for i in incidents if i.ack and i.ack.user != request.user)
    for incident in incidents:
        context.repository.ack(Ack(incident.id, request.user, context.now, request.user_name))
    did = f" took over from {', '.join(relieved)} on " if relieved else " is on "
    return Document(
        f"Acked: {titles(incidents)}", (say("👀 ", Mention(request.user), did, Strong(titles(incidents)), "."),)
    )


def unack(context: CommandContext) -> Document:
    incidents = open_incidents(context)
    # An ack of a moment ago may not have reached its incident yet.
    taken = [incident for incident in incidents if incident.ack or incident.id in context.repository.acks()]
    if not taken:
        raise UserError(f"Nobody has taken {titles(incidents)}.")
    _store(context, taken, TimelineKind.UNACKED)
    return remark(f"Nobody has {titles(taken)} now.")


def assign(context: CommandContext) -> Document:
    request, people = context.request, list(dict.fromkeys(context.question.people))
    if not people and request.trigger is Trigger.COMMAND and re.search(r"(?<![\w<|])@\w", request.text):
        raise UserError(_NO_USER_ID)
    if not people and "me" in map(bare, request.text.split()):
        return ack(context.without("me"))
    if len(people) != 1:
        raise UserError("Name one person, and pick them from Slack's list: assign @name. A group cannot be assigned.")
    incidents = _posted(open_incidents(context))
    _store(context, incidents, TimelineKind.ASSIGNED, assignee=people[0])
    name = request.names.get(people[0]) or people[0]
    return remark(f"Assigned {titles(incidents)} to {name}, who is mentioned in its thread.")


def note(context: CommandContext) -> Document:
    # The parser drops the people whom Slack names by id, and a note needs their names.
    spelt = PERSON.sub(lambda person: f"@{context.request.names.get(person[1], person[1])}", context.request.text)
    named, text = _target_and_text(context, parse(spelt, clicked=True).rest)
    if not text:
        raise UserError("Say what to note, like this: note: the DBA is cleaning up")
    incidents = named.incidents(closed_too=True)
    _store(context, incidents, TimelineKind.NOTE, text)
    return remark(f"Noted in the timeline of {titles(incidents)}: {text}")


def escalate(context: CommandContext) -> Document:
    incidents = _posted(open_incidents(context))
    if not any(recipients.escalate_to for incident in incidents for recipients in incident.audiences):
        raise UserError(
            "Nobody is set to escalate to. Use assign @name now, and set STEPWATCH_ESCALATE_TO or STEPWATCH_OWNER."
        )
    _store(context, incidents, TimelineKind.ESCALATED)
    return remark(f"Escalated {titles(incidents)} in its thread.")


def close(context: CommandContext) -> Document:
    typed = context.question.rest
    named, reason = _target_and_text(context, typed)
    incidents = open_incidents(named)
    # What was taken for a reason may be a misspelt name, and then another incident was meant.
    unnamed = reason and not (named.question.words or context.thread)
    if unnamed and (len(typed) == 1 or get_close_matches(bare(typed[0]), context.visible.names, 1, 0.8)):
        raise which_incident(incidents)
    _store(context, incidents, TimelineKind.CLOSED, reason)
    what = f"{titles(incidents)}: “{reason}”" if reason else titles(incidents)
    return remark(f"Closed {what}. If the problem is still there, I stay quiet until it changes.")


def _target_and_text(context: CommandContext, typed: Sequence[str]) -> tuple[CommandContext, str]:
    """Only the first word may name the incident, so that no name in the free text redirects the request."""
    first = bare(typed[0]) if typed else ""
    by_id = bool(first and context.repository.incident(first))
    # In a thread, and after "note:", a name is part of the text.
    free = context.thread or re.search(r"\bnote\s*:", context.request.text, re.IGNORECASE)
    named = by_id or (first in context.visible.names and (not free or len(typed) == 1))
    text = " ".join(typed[named:]).lstrip(":-– ")
    if len(text) > _LONGEST_TEXT:
        raise UserError(f"That is longer than the {_LONGEST_TEXT} characters that I keep. Nothing was changed.")
    question = replace(context.question, words=(first,) if named else (), sentence=False)
    return replace(context, question=question), text


def _posted(incidents: list[Incident]) -> list[Incident]:
    """An incident that was muted before it opened has no thread in which to mention anyone."""
    if unposted := [incident for incident in incidents if incident.mute and incident.mute.at <= incident.opened]:
        raise UserError(f"{titles(unposted)} is muted and has no message yet. Unmute it first.")
    return incidents


def _store(
    context: CommandContext, incidents: Sequence[Incident], what: TimelineKind, text: str = "", assignee: str = ""
) -> None:
    request = context.request
    for incident in incidents:
        name = request.names.get(assignee, "")
        context.repository.hand_over(
            HandOver(incident.id, what, request.user, context.now, request.user_name, text, assignee, name)
        )

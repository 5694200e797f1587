"""The documents of posts, edits and replies. They hold no running clock, so time alone causes no edit."""

from collections.abc import Sequence

from msgspec.structs import replace

from bot.notify.cards import alert, group, replies
from bot.notify.cards.access_filter import visible_entries, visible_incident
from bot.notify.channel_rules import Permissions
from bot.notify.options import Options
from bot.notify.records import Action, Digest, Form, Incident, Message, OutboxEntry
from bot.views.document import Button, Buttons, Document, Strong, remark, say

_NOT_FOLLOWED = remark("This incident is no longer followed here.")


def draw(queued: OutboxEntry, message: Message, incidents: Sequence[Incident], options: Options) -> Document:
    """What to send for an outbox entry, from its message and that message's incidents as they are now.

    The entry's channel is where it will be read, which is not the message's if that one cannot be posted in.
    """
    permissions = options.permissions(queued.channel)
    if queued.digest is not None:
        return digest_document(queued.digest) if permissions.whole_fleet else remark("The digest is not shown here.")
    if queued.action is not Action.REPLY:
        return parent(message, incidents, options, queued.channel)
    visible = _visible(incidents, permissions)
    hidden = {incident.id for incident in incidents} - {incident.id for incident in visible}
    entries = visible_entries((entry for entry in queued.news if entry.incident not in hidden), permissions, incidents)
    if hidden and not entries:
        return _NOT_FOLLOWED
    return replies.reply(replace(queued, news=entries), message, visible)


def parent(message: Message, incidents: Sequence[Incident], options: Options, channel: str) -> Document:
    """The message as this channel is shown it."""
    if incidents and message.form is Form.TEAM:
        return group.for_team(message, incidents)
    visible = _visible(incidents, options.permissions(channel))
    if len(visible) > 1:
        return group.of_many(message, visible, options.command)
    return alert.alert(visible[0], message) if visible else _NOT_FOLLOWED


def _visible(incidents: Sequence[Incident], permissions: Permissions) -> list[Incident]:
    return [visible for incident in incidents if (visible := visible_incident(incident, permissions, {}))]


def digest_document(digest: Digest) -> Document:
    sections = (say(Strong(heading), "".join(f"\n• {line}" for line in lines)) for heading, lines in digest.sections)
    buttons = Buttons((Button("Versions", "versions"), Button("Incidents", "incidents")))
    return Document(digest.headline, (say("📋 ", Strong(digest.headline)), *sections, buttons))

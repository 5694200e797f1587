"""The documents of posts, edits and replies. They hold no running clock, so time alone causes no edit."""

from collections.abc import Sequence

from bot.notify.cards import alert, group, replies
from bot.notify.channel_rules import same_name
from bot.notify.options import Options
from bot.notify.records import Action, Digest, Form, Incident, Message, OutboxEntry
from bot.views.document import Button, Buttons, Document, Strong, remark, say


def draw(intent: OutboxEntry, message: Message, incidents: Sequence[Incident], options: Options) -> Document:
    """What to send for an intent, from its message and that message's incidents as they are now.

    The intent's channel is where it will be read, which is not the message's if that one cannot be posted in.
    """
    if intent.digest is not None:
        return _digest(intent.digest)
    if intent.action is Action.REPLY:
        return replies.reply(intent, message, incidents, logs=_may_quote(intent.channel, options))
    return parent(message, incidents, options, intent.channel)


def parent(message: Message, incidents: Sequence[Incident], options: Options, channel: str) -> Document:
    """The message as this channel is shown it."""
    if not incidents:
        return remark("This incident is no longer followed here.")
    if message.form is Form.TEAM:
        return group.for_team(message, incidents)
    if len(incidents) == 1:
        return alert.alert(incidents[0], message, logs=_may_quote(channel, options))
    return group.of_many(message, incidents, options.command, logs=_may_quote(channel, options))


def _may_quote(channel: str, options: Options) -> bool:
    return options.log_channels is None or any(same_name(channel, name) for name in options.log_channels)


def _digest(digest: Digest) -> Document:
    sections = (say(Strong(heading), "".join(f"\n• {line}" for line in lines)) for heading, lines in digest.sections)
    buttons = Buttons((Button("Versions", "versions"), Button("Incidents", "incidents")))
    return Document(digest.headline, (say("📋 ", Strong(digest.headline)), *sections, buttons))

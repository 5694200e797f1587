"""Slash commands, mentions and clicks, each read into one kind of request."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from bot.slack.commands.parsing import is_addressed, said_to

Payload = Mapping[str, Any]


class Trigger(StrEnum):
    COMMAND = "command"
    MENTION = "mention"
    BUTTON = "button"


@dataclass(frozen=True, slots=True)
class Request:
    """Who asked what and where, however they asked."""

    trigger: Trigger
    user: str
    team: str  # a workspace of the user, or their organisation; empty if Slack did not say
    channel: str
    text: str
    user_name: str = ""  # a mention does not carry it
    in_public: bool = False  # everyone saw the question, or the message whose button asked it
    parent: str = ""  # the ts of the message that was clicked or that heads the thread, if Slack says
    message: str = ""  # the ts of the mention or the clicked message; an edit or a redelivery has the same
    command: str = ""  # the name that was typed
    response_url: str = field(default="", repr=False)
    time_zone: str = ""  # the user's, such as Europe/Berlin; looked up only for a time of day
    names: Mapping[str, str] = field(default_factory=dict)  # of the people whom a hand-over mentions, by id

    @property
    def in_thread(self) -> bool:
        return self.parent not in ("", self.message)


def from_command(body: Payload) -> Request:
    return Request(
        Trigger.COMMAND,
        body["user_id"],
        body.get("team_id") or "",
        body["channel_id"],
        body.get("text") or "",
        user_name=body.get("user_name") or "",
        command=body["command"],
        response_url=body["response_url"],
    )


def from_mention(body: Payload, bot: str) -> Request | None:
    """None for other bots, which could talk to this one for ever, and for talk that is only about it."""
    event = body["event"]
    text = event.get("text") or ""
    if event.get("channel_type") == "im" and f"<@{bot}" not in text:
        text = f"<@{bot}> {text}"  # All that is said in a direct message is said to the bot.
    if event.get("bot_id") or event.get("bot_profile") or not event.get("user") or not is_addressed(text, bot):
        return None
    # The envelope names the workspace that installed the app, which in a shared channel need not be the speaker's.
    installed_in = "" if body.get("is_ext_shared_channel") else body.get("team_id")
    team = event.get("user_team") or event.get("team") or installed_in or ""
    return Request(
        Trigger.MENTION,
        event["user"],
        team,
        event["channel"],
        said_to(text, bot),
        in_public=True,
        parent=event.get("thread_ts") or event["ts"],
        message=event["ts"],
    )


def from_click(body: Payload) -> Request | None:
    """None for a button that only opens a link."""
    words, container, user = body["actions"][0].get("value"), body["container"], body["user"]
    if not words or "channel_id" not in container:
        return None
    thread = container.get("thread_ts") or body.get("message", {}).get("thread_ts")
    in_public = not container.get("is_ephemeral")
    return Request(
        Trigger.BUTTON,
        user["id"],
        user.get("team_id") or "",
        container["channel_id"],
        words,
        user_name=user.get("username") or "",
        in_public=in_public,
        parent=thread or (container["message_ts"] if in_public else ""),
        message=container["message_ts"],
        response_url=body.get("response_url") or "",
    )

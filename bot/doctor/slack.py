"""The checks of Slack: the tokens, the scopes, and the bot's membership of every channel that the settings name."""

from collections.abc import Iterator
from dataclasses import replace

from slack_sdk import WebClient

from bot.doctor.check import Check
from bot.errors import UserError
from bot.settings.model import Settings
from bot.slack.channels import ChannelDirectory
from bot.slack.client import Identity, build_client, check_app_token, check_bot_token
from bot.slack.errors import SlackUnreachable

# Each scope of deploy/slack-app-manifest.yaml, and what goes wrong without it.
NEEDED_SCOPES = {
    "chat:write": "nothing can be posted",
    "commands": "the slash command does not work",
    "app_mentions:read": "mentions go unanswered",
    "channels:history": "a send that got no answer may be posted twice",
    "files:write": "whole logs and tables cannot be attached",
    "im:write": "followers get no direct messages, and files cannot be sent privately",
}
OPTIONAL_SCOPES = {
    "channels:read": "channels must be given by id",
    "groups:read": "channels must be given by id, and a follower who left a private channel still gets messages",
    "groups:history": "in a private channel, a send that got no answer may be posted twice",
    "im:history": "a follower may get a message twice, and what people type in a direct message goes unanswered",
    "users:read": "timelines show ids in place of names, a follower's workspace is not checked again, "
    "and on Enterprise Grid some members are turned away",
}
_LOOKUP_WAIT = 60.0


def check_slack(settings: Settings) -> Iterator[Check]:
    try:
        options = settings.slack_options()
    except UserError as error:
        yield Check.failed("Slack", error)
        return
    client = build_client(options)
    try:
        yield from _bot(client, settings)
        yield _app_token(client, options.app_token)
    except SlackUnreachable as error:
        yield Check.failed("Slack", error)


def _bot(client: WebClient, settings: Settings) -> Iterator[Check]:
    try:
        bot = check_bot_token(client)
    except SlackUnreachable:
        raise
    except UserError as error:
        yield Check.failed("Slack bot token", error)
        return
    yield Check("Slack bot token", True, f"workspace {bot.team}")
    yield from _scopes(bot.scopes)
    yield from _grid(bot, settings.chat_options().other_workspaces)
    yield from _membership(client, settings, can_look=bot.scopes >= {"channels:read", "groups:read"})


def _grid(bot: Identity, admitted: tuple[str, ...]) -> Iterator[Check]:
    if bot.enterprise_id in admitted:
        yield Check("Enterprise Grid", True, f"all members of the organisation {bot.enterprise_id} may ask")
    elif bot.enterprise_id:
        remedy = f"To admit the whole organisation, add {bot.enterprise_id} to STEPWATCH_OTHER_WORKSPACES."
        yield Check("Enterprise Grid", None, "People from the organisation's other workspaces get no answer.", remedy)


def _app_token(client: WebClient, token: str) -> Check:
    try:
        check_app_token(client, token)
    except SlackUnreachable:
        raise
    except UserError as error:
        return Check.failed("Slack app token", error)
    return Check("Slack app token", True, "may open a Socket Mode connection")


def _scopes(granted: frozenset[str]) -> Iterator[Check]:
    missing = {scope: loss for scope, loss in (NEEDED_SCOPES | OPTIONAL_SCOPES).items() if scope not in granted}
    for scope, loss in missing.items():
        remedy = f"Add {scope} under the app's OAuth & Permissions, and reinstall the app."
        yield Check("Slack scopes", False if scope in NEEDED_SCOPES else None, f"Without {scope}, {loss}.", remedy)
    if not missing:
        yield Check("Slack scopes", True, "all are granted")


def _channels(settings: Settings) -> list[str]:
    routed = (route.channel for route in settings.routes)
    named = (*settings.chat_options().named_channels, *routed, *settings.tenant_channels)
    return [channel for channel in dict.fromkeys(named) if channel]


def _membership(client: WebClient, settings: Settings, *, can_look: bool) -> Iterator[Check]:
    directory, channels = ChannelDirectory(client), _channels(settings)
    answers = directory.find(channels, wait=_LOOKUP_WAIT)
    for channel in channels:
        found = answers.get(channel) or UserError(directory.failure or "Slack did not answer in time. Try again.")
        if isinstance(found, UserError):
            yield Check.failed(f"channel {channel}", found)
        elif can_look:
            yield Check(f"channel {channel}", True, "the bot is a member")
        else:
            detail = "Whether the bot is a member cannot be checked."
            yield Check(f"channel {channel}", None, detail, "Add the scopes channels:read and groups:read.")
    try:
        replace(settings.incident_options(), channel_ids=directory.ids).check_default_channel()
    except UserError as error:
        yield Check.failed("channel rules", error)

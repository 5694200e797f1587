"""The Slack Web API client, and the checks of its tokens."""

import logging
import ssl
from collections.abc import Collection
from dataclasses import dataclass, field

import structlog
from slack_sdk import WebClient

from bot.errors import UserError
from bot.slack.channels import ChannelDirectory
from bot.slack.errors import SlackUnreachable, checking, header

START_WAIT = 3.0  # seconds that a start waits for its channels, to refuse a wrong one
_PROBLEM_MAX_AGE = 10.0  # seconds, so that delivery and the listener share one lookup at the start

# The SDK logs each failure with the whole request. Callers log the cause once, in their own words.
_SILENT = logging.Logger("slack_sdk", logging.CRITICAL)

log = structlog.get_logger()


@dataclass(frozen=True)
class SlackOptions:
    bot_token: str = field(repr=False)
    app_token: str = field(repr=False)
    api_url: str = WebClient.BASE_URL
    proxy: str | None = field(default=None, repr=False)  # None follows HTTPS_PROXY
    timeout: float = 5.0  # seconds; a call that hangs holds up the outbox for this long


@dataclass(frozen=True)
class Identity:
    team_id: str
    team: str
    user_id: str
    bot_id: str
    scopes: frozenset[str]
    enterprise_id: str = ""  # the organisation, on Enterprise Grid


class Client:
    """The Web API, and what was looked up through it. Delivery and the listener share one, so each is asked once."""

    def __init__(self, options: SlackOptions) -> None:
        self.api = build_client(options)
        self._identity: Identity | None = None
        self.channels = ChannelDirectory(self.api)

    def identity(self) -> Identity:
        self._identity = self._identity or check_bot_token(self.api)
        return self._identity

    def channel_ids(self, channels: Collection[str], *, needed: Collection[str], wait: float = 60.0) -> dict[str, str]:
        """A channel that cannot be used raises UserError if it is needed, and is otherwise logged and left out.

        Raises SlackUnreachable if a needed one is still being looked up after `wait` seconds.
        """
        found = self.channels.find(channels, wait=wait, max_age=_PROBLEM_MAX_AGE)
        for channel, problem in found.items():
            if isinstance(problem, UserError):
                if channel in needed:
                    raise problem
                log.warning("channel_unusable", error=str(problem))
        if any(channel in needed and channel not in found for channel in channels):
            raise SlackUnreachable(
                self.channels.failure or "Slack is slow to list the bot's channels. Try again later."
            )
        return {channel: found_id for channel, found_id in found.items() if isinstance(found_id, str)}

    def forget(self, channel: str) -> None:
        self.channels.forget(channel)


def build_client(options: SlackOptions) -> WebClient:
    # Without a context of its own, every call would load the system's certificates again.
    tls = ssl.create_default_context() if options.api_url.startswith("https") else None
    # The SDK's default retry handler resends after a dropped connection, which posts twice.
    client = WebClient(
        options.bot_token, options.api_url, ssl=tls, proxy=options.proxy, retry_handlers=[], logger=_SILENT
    )
    client.timeout = options.timeout  # type: ignore[assignment]  # typed as int, and passed to the socket
    return client


def check_bot_token(client: WebClient) -> Identity:
    remedy = "Set STEPWATCH_SLACK_BOT_TOKEN to the Bot User OAuth Token (xoxb-…) from the app's OAuth & Permissions."
    with checking("the bot token", remedy):
        answer = client.auth_test()
    if not answer.get("bot_id"):
        raise UserError(f"The bot token is not a bot's token. {remedy}")
    scopes = frozenset(scope.strip() for scope in header(answer, "x-oauth-scopes").split(",")) - {""}
    organisation = answer["enterprise_id"] or ""
    return Identity(answer["team_id"], answer["team"] or "", answer["user_id"], answer["bot_id"], scopes, organisation)


def check_app_token(client: WebClient, app_token: str) -> None:
    remedy = (
        "Set STEPWATCH_SLACK_APP_TOKEN to an app-level token (xapp-…) with the scope connections:write, "
        "from the app's Basic Information."
    )
    with checking("the app token", remedy):
        client.apps_connections_open(app_token=app_token)

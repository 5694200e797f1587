"""The Slack Web API client, its failures, and the checks of tokens and channels."""

import contextlib
import logging
import re
import ssl
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from http.client import HTTPException
from typing import Any, TypeVar

import structlog
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.web import SlackResponse

from bot.errors import UserError

A = TypeVar("A")
T = TypeVar("T")
_Description = dict[str, Any] | UserError | None  # None for a channel that Slack does not know

TOKEN_ERRORS = frozenset(
    {"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive", "not_allowed_token_type"}
)
_SERVER_ERRORS = frozenset({"internal_error", "fatal_error", "service_unavailable", "request_timeout"})
_CHANNEL_ID = re.compile(r"[CG][A-Z0-9]{6,}")
_CHANNEL_PAGES = 100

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


class SlackFailure(Exception):
    """A call did not succeed. The message is Slack's error code or the network's error, and holds no secret."""


class Refused(SlackFailure):
    """Slack said no, and wrote nothing."""

    def __init__(self, code: str) -> None:
        super().__init__(code)
        self.code = code


class RateLimited(SlackFailure):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"rate limited for {seconds:g} s")
        self.seconds = seconds


class Unanswered(SlackFailure):
    """No usable answer came, so the call may or may not have taken effect."""


class TimedOut(Unanswered):
    """Slack may still be working on it."""


class SlackUnreachable(UserError):
    """A check could not be made. Nothing is known to be wrong with the settings."""


class Client:
    """The Web API, and what was looked up through it. Delivery and the listener share one, so each is asked once."""

    def __init__(self, options: SlackOptions) -> None:
        self.api = build_client(options)
        self._identity: Identity | None = None
        self.known_ids: dict[str, str] = {}  # by a channel's name, and by each way in which it was asked for
        self._ids: dict[str, str] = {}  # of those that the bot can use

    def identity(self) -> Identity:
        self._identity = self._identity or check_bot_token(self.api)
        return self._identity

    def channel_ids(self, channels: Collection[str], *, needed: Collection[str]) -> dict[str, str]:
        """A channel that cannot be used raises UserError if it is needed, and is otherwise logged and left out."""
        ids = dict(self._ids)
        for channel, described in _describe_all(self.api, [one for one in channels if one not in ids]).items():
            if isinstance(described, dict):
                self.known_ids[channel] = self.known_ids[described.get("name", channel)] = described["id"]
            if isinstance(found := _id_of(channel, described), str):
                ids[channel] = self._ids[channel] = found
            elif channel in needed:
                raise found
            else:
                log.warning("channel_unusable", error=str(found))
        return {channel: ids[channel] for channel in channels if channel in ids}

    def forget(self, channel: str) -> None:
        """The name may lead to another channel by now."""
        self._ids.pop(channel, None)


def build_client(options: SlackOptions) -> WebClient:
    # Without a context of its own, every call would load the system's certificates again.
    tls = ssl.create_default_context() if options.api_url.startswith("https") else None
    # The SDK's default retry handler resends after a dropped connection, which posts twice.
    client = WebClient(
        options.bot_token, options.api_url, ssl=tls, proxy=options.proxy, retry_handlers=[], logger=_SILENT
    )
    client.timeout = options.timeout  # type: ignore[assignment]  # typed as int, and passed to the socket
    return client


@contextlib.contextmanager
def failures() -> Iterator[None]:
    """Turns whatever the SDK raises into a SlackFailure."""
    try:
        yield
    except SlackApiError as error:
        raise _failure(error.response) from None
    except TimeoutError:  # A connection that could not even be made comes wrapped in a URLError.
        raise TimedOut("timed out") from None
    except (OSError, HTTPException, SlackClientError, UnicodeDecodeError) as error:
        raise Unanswered(str(getattr(error, "reason", None) or error) or type(error).__name__) from None


def _failure(response: Any) -> SlackFailure:
    if not isinstance(response, SlackResponse):
        return Unanswered("the answer is not Slack's")
    code = str(response.data.get("error", "")) if isinstance(response.data, dict) else ""
    if response.status_code == 429 or code in ("ratelimited", "rate_limited"):
        seconds = _header(response, "retry-after")
        return RateLimited(float(seconds) if seconds.isdecimal() else 10.0)
    if response.status_code != 200 or not re.fullmatch(r"\w+", code):
        return Unanswered(f"HTTP {response.status_code}")
    return Unanswered(code) if code in _SERVER_ERRORS else Refused(code)


def _header(response: SlackResponse, name: str) -> str:
    return next((str(value).strip() for key, value in response.headers.items() if key.lower() == name), "")


def check_bot_token(client: WebClient) -> Identity:
    remedy = "Set STEPWATCH_SLACK_BOT_TOKEN to the Bot User OAuth Token (xoxb-…) from the app's OAuth & Permissions."
    with _checking("the bot token", remedy):
        answer = client.auth_test()
    if not answer.get("bot_id"):
        raise UserError(f"The bot token is not a bot's token. {remedy}")
    scopes = frozenset(scope.strip() for scope in _header(answer, "x-oauth-scopes").split(",")) - {""}
    return Identity(answer["team_id"], answer["team"] or "", answer["user_id"], answer["bot_id"], scopes)


def check_app_token(client: WebClient, app_token: str) -> None:
    remedy = (
        "Set STEPWATCH_SLACK_APP_TOKEN to an app-level token (xapp-…) with the scope connections:write, "
        "from the app's Basic Information."
    )
    with _checking("the app token", remedy):
        client.apps_connections_open(app_token=app_token)


def look_up_channels(client: WebClient, channels: Iterable[str]) -> dict[str, str | UserError]:
    """The id of each channel, given as `name`, `#name` or an id, or why the bot cannot use it."""
    return {channel: _id_of(channel, described) for channel, described in _describe_all(client, channels).items()}


def _describe_all(client: WebClient, channels: Iterable[str]) -> dict[str, _Description]:
    """Slack allows few listings a minute, so one serves all the names."""
    wanted = list(dict.fromkeys(channels))
    names = {channel: channel.removeprefix("#").lower() for channel in wanted if not _CHANNEL_ID.fullmatch(channel)}
    listed = _or_problem(_list_channels, client, set(names.values())) if names else {}
    found: dict[str, _Description] = {}
    for channel in wanted:
        if channel in names:
            found[channel] = listed if isinstance(listed, UserError) else listed.get(names[channel])
        else:
            found[channel] = _or_problem(_describe, client, channel)
    return found


def _or_problem(ask: Callable[[WebClient, A], T], client: WebClient, about: A) -> T | UserError:
    try:
        return ask(client, about)
    except SlackUnreachable:
        raise
    except UserError as error:
        return error


def _id_of(channel: str, described: _Description) -> str | UserError:
    if isinstance(described, UserError):
        return described
    if described is None:
        return UserError(
            f"Slack has no channel {channel!r} that the bot can see. Check the name, and if the channel is "
            "private, /invite the bot to it."
        )
    if described.get("is_archived"):
        return UserError(f"The Slack channel {channel!r} is archived. Unarchive it, or choose another channel.")
    if described.get("is_member") is False:
        return UserError(f"The bot is not in the Slack channel {channel!r}. Type /invite there and choose the bot.")
    return str(described["id"])


def _describe(client: WebClient, channel_id: str) -> dict[str, Any] | None:
    with _checking("the channel", "Check the channel's id."):
        try:
            with failures():
                return dict(client.conversations_info(channel=channel_id)["channel"])
        except Refused as refusal:
            if refusal.code == "missing_scope":  # An id needs no look-up: the first post will tell.
                return {"id": channel_id}
            if refusal.code == "channel_not_found":
                return None
            raise


def _list_channels(client: WebClient, names: set[str]) -> dict[str, dict[str, Any]]:
    """Stops at the page that completes `names`, because a large workspace has more pages than Slack allows a minute."""
    remedy = "Give the app the scopes channels:read and groups:read, or set the channel's id (C…) in place of its name."
    found: dict[str, dict[str, Any]] = {}
    cursor = None
    with _checking("to list channels", remedy):
        for _ in range(_CHANNEL_PAGES):
            page = client.conversations_list(types="public_channel,private_channel", limit=999, cursor=cursor)
            found |= {channel["name"]: channel for channel in page["channels"] if channel.get("name") in names}
            cursor = (page["response_metadata"] or {}).get("next_cursor")
            if not cursor or len(found) == len(names):
                break
    return found


@contextlib.contextmanager
def _checking(what: str, remedy: str) -> Iterator[None]:
    try:
        with failures():
            yield
    except Refused as refusal:
        raise UserError(f"Slack refused {what} ({refusal.code}). {remedy}") from None
    except SlackFailure as failure:
        raise SlackUnreachable(f"Cannot reach Slack ({failure}). Check the network and the proxy settings.") from None
    except ValueError:  # The error would quote the header, token and all.
        raise UserError(f"A Slack token or the API's URL has characters that do not belong there. {remedy}") from None

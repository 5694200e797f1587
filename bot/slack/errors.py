"""How a call to Slack fails, and what Slack's error codes mean."""

import contextlib
import re
from collections.abc import Iterator
from http.client import HTTPException
from typing import Any

from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.web import SlackResponse

from bot.errors import UserError

TOKEN_ERRORS = frozenset(
    {"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive", "not_allowed_token_type"}
)
CHANNEL_ERRORS = frozenset(
    {"channel_not_found", "not_in_channel", "is_archived", "is_inactive", "restricted_action",
     "restricted_action_read_only_channel", "restricted_action_thread_only_channel", "team_access_not_granted"}
)  # fmt: skip
THREAD_ERRORS = frozenset(
    {"cannot_reply_to_message", "thread_not_found", "restricted_action_thread_locked",
     "restricted_action_non_threadable_channel"}
)  # fmt: skip
DIRECT_ERRORS = frozenset(
    {"cannot_dm_bot", "messages_tab_disabled", "user_disabled", "user_not_found", "user_not_visible"}
)
EDIT_ERRORS = frozenset({"cant_update_message", "edit_window_closed"})
CONTENT_ERRORS = frozenset(
    {"invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long", "block_mismatch", "no_text",
     "invalid_arguments", "metadata_too_large", "invalid_metadata_format", "invalid_metadata_schema",
     "metadata_must_be_sent_from_app"}
)  # fmt: skip
# Trying again does not change these. A code that is in no list may pass, and is given some time to.
LASTING_ERRORS = (
    TOKEN_ERRORS | CHANNEL_ERRORS | THREAD_ERRORS | EDIT_ERRORS | CONTENT_ERRORS | DIRECT_ERRORS
    | {"message_not_found", "missing_scope", "cant_delete_message", "compliance_exports_prevent_deletion"}
)  # fmt: skip
# These say nothing about the call, so no fallback would help, however long they last.
PASSING_ERRORS = frozenset(
    {"update_failed", "external_channel_migrating", "team_added_to_org", "org_login_required", "accesslimited",
     "message_limit_exceeded"}
)  # fmt: skip
_SERVER_ERRORS = frozenset({"internal_error", "fatal_error", "service_unavailable", "request_timeout"})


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


class Postponed(SlackFailure):
    """Slack refused the call for a reason that may pass, so it is tried again unchanged."""


class SlackUnreachable(UserError):
    """A check could not be made. Nothing is known to be wrong with the settings."""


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
        seconds = header(response, "retry-after")
        return RateLimited(float(seconds) if seconds.isdecimal() else 10.0)
    if response.status_code != 200 or not re.fullmatch(r"\w+", code):
        return Unanswered(f"HTTP {response.status_code}")
    return Unanswered(code) if code in _SERVER_ERRORS else Refused(code)


def left_its_thread(answer: SlackResponse) -> bool:
    """For the answer to a reply. Slack shows one to a deleted parent in the channel, and reports no error."""
    return bool(answer["message"]) and not answer["message"].get("thread_ts")


def header(response: SlackResponse, name: str) -> str:
    return next((str(value).strip() for key, value in response.headers.items() if key.lower() == name), "")


@contextlib.contextmanager
def checking(what: str, remedy: str) -> Iterator[None]:
    """Turns a failure into UserError if the settings are wrong, and otherwise into SlackUnreachable."""
    try:
        with failures():
            yield
    except Refused as refusal:
        if refusal.code not in LASTING_ERRORS:
            remedy = "If that lasts, ask an admin about a migration, or about the app's allowed IP addresses."
            raise SlackUnreachable(f"Slack refused {what} for now ({refusal.code}). {remedy}") from None
        raise UserError(f"Slack refused {what} ({refusal.code}). {remedy}") from None
    except SlackFailure as failure:
        raise SlackUnreachable(f"Cannot reach Slack ({failure}). Check the network and the proxy settings.") from None
    except ValueError:  # The error would quote the header, token and all.
        raise UserError(f"A Slack token or the API's URL has characters that do not belong there. {remedy}") from None

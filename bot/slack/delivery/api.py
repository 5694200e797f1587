"""The Web API calls that delivery makes, each within its rate limit and only while the term lasts."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import structlog
from slack_sdk.web import SlackResponse

from bot.errors import UserError
from bot.notify.channel_rules import plain_name
from bot.slack.channels import is_id
from bot.slack.client import Client
from bot.slack.delivery import metadata
from bot.slack.delivery.metadata import Json, Seen
from bot.slack.delivery.timing import DeliveryTiming
from bot.slack.delivery.worker import RetryLater
from bot.slack.errors import (
    LASTING_ERRORS,
    PASSING_ERRORS,
    TOKEN_ERRORS,
    Postponed,
    RateLimited,
    Refused,
    SlackFailure,
    Unanswered,
    failures,
    left_its_thread,
)

_POST = "chat.postMessage"
_PAGE = 200
_THREAD_PAGES = 5
_REMEMBERED = 500  # links, and channels of direct messages

REINSTALL = "install the Slack app again, and set STEPWATCH_SLACK_BOT_TOKEN"

log = structlog.get_logger()


class LeftItsThread(Refused):
    """Slack takes a reply to a deleted parent, and shows it in the channel under this ts."""

    def __init__(self, ts: str) -> None:
        super().__init__("message_not_found")
        self.ts = ts


@dataclass
class _RateLimit:
    per_second: float
    burst: float
    full_at: float = 0.0
    blocked_until: float = 0.0

    def wait(self, spare: int) -> float:
        return (
            max(self.blocked_until, self.full_at - max(self.burst - 1 - spare, 0) / self.per_second) - time.monotonic()
        )

    def spend(self) -> None:
        self.full_at = max(self.full_at, time.monotonic()) + 1 / self.per_second


class SlackApi:
    """Raises RetryLater rather than wait for a rate limit, and LeaseLost rather than call after its term."""

    def __init__(self, client: Client, install: str, timing: DeliveryTiming) -> None:
        self.install = install
        self.timing = timing
        self.check_term: Callable[[], None] = lambda: None
        self._client = client
        self._web = client.api
        self._limits: dict[tuple[str, str], _RateLimit] = {}
        self._refused_since: dict[tuple[str, str], float] = {}  # with an unknown code, by method and subject
        self.permalink = lru_cache(_REMEMBERED)(self._permalink)
        self.direct_channel = lru_cache(_REMEMBERED)(self._direct_channel)

    def address(self, channel: str, *, wait: float, max_age: float = 0.0) -> str | None:
        """The channel's id, or its `#name` while that is being looked up. None if it cannot be used."""
        found = self._client.channels.find([channel], wait=wait, max_age=max_age).get(channel)
        if isinstance(found, UserError):
            self.ping()  # A revoked token is not the channel's fault.
            log.warning("channel_unusable", error=str(found))
            return None
        return found or (channel if is_id(channel) else f"#{plain_name(channel)}")

    def ping(self) -> None:
        self._call("auth.test", "", self._web.auth_test)

    def check_rate_limit(self, channel: str, *, reply: bool) -> None:
        """A reply leaves one post of the channel's burst to the next alert."""
        if (wait := self._limit(_POST, channel).wait(spare=int(reply))) > 0:
            raise RetryLater(wait)

    def leave_room_for_alerts(self, channel: str, *, edit: bool) -> None:
        """Raises RetryLater unless an alert could still be sent at once after this. A post reads its channel first."""
        calls = self._limit("chat.update" if edit else "history", "").wait(self.timing.spare_calls)
        posts = 0 if edit else self._limit(_POST, channel).wait(self.timing.spare_posts)
        if (wait := max(calls, posts)) > 0:
            raise RetryLater(wait)

    def post(self, channel: str, content: Json, label: Json | None = None) -> str:
        arguments: Json = content | {"channel": channel, "metadata": label}
        subject = label["event_payload"]["id"] if label else channel
        answer = self._call(_POST, subject, lambda: self._web.chat_postMessage(**arguments), channel)
        if not answer["ts"]:
            raise Unanswered("the answer has no ts")
        if channel.startswith("#"):
            self._client.channels.add({"id": answer["channel"], "name": channel})
        if "thread_ts" in content and left_its_thread(answer):
            raise LeftItsThread(answer["ts"])
        return str(answer["ts"])

    def update(self, channel: str, ts: str, content: Json, label: Json) -> None:
        self._call("chat.update", ts, lambda: self._web.chat_update(channel=channel, ts=ts, metadata=label, **content))

    def delete(self, channel: str, ts: str) -> None:
        try:
            self._call("chat.delete", ts, lambda: self._web.chat_delete(channel=channel, ts=ts))
        except Refused as refusal:
            if refusal.code != "message_not_found":
                raise

    def _direct_channel(self, user: str) -> str:
        answer = self._call("open", user, lambda: self._web.conversations_open(users=user))
        return str(answer["channel"]["id"])

    def _permalink(self, channel: str, ts: str) -> str:
        answer = self._call("permalink", ts, lambda: self._web.chat_getPermalink(channel=channel, message_ts=ts))
        return str(answer["permalink"])

    def history(self, channel: str, oldest: float | None, pages: int) -> list[Seen]:
        if channel.startswith("#"):
            raise RetryLater(self.timing.idle)  # Only posting takes a name.
        since = None if oldest is None else f"{oldest:.6f}"
        messages = self._pages("history", self._web.conversations_history, pages, channel=channel, oldest=since)
        tops = (message for message in messages if message.get("thread_ts") in (None, message.get("ts")))
        return [metadata.read(channel, message, self._bot_id, self.install) for message in tops]

    def thread(self, channel: str, ts: str) -> list[Seen] | None:
        """The parent and then its replies, or None if the parent was deleted."""
        try:
            messages = list(
                self._pages("replies", self._web.conversations_replies, _THREAD_PAGES, channel=channel, ts=ts)
            )
        except Refused as refusal:
            if refusal.code == "thread_not_found":
                return None
            raise
        # A deleted parent that has replies stays as a tombstone.
        if not messages or messages[0].get("subtype") == "tombstone":
            return None
        once = {message.get("ts"): message for message in messages}  # The parent may head every page.
        return [metadata.read(channel, message, self._bot_id, self.install) for message in once.values()]

    @property
    def _bot_id(self) -> str:
        try:
            return self._client.identity().bot_id
        except UserError as error:  # Slack was away at the start, and is again.
            raise Unanswered(str(error)) from None

    def _pages(self, name: str, method: Callable[..., SlackResponse], pages: int, **asked: Any) -> Iterator[Json]:
        for _ in range(pages):
            call = partial(method, limit=_PAGE, include_all_metadata=True, **asked)
            try:
                page = self._call(name, asked["channel"], call)
            except RetryLater:
                # The next try starts at the first page again, so one free call would never get it further.
                raise RetryLater(self._limit(name, "").wait(spare=pages - 1 if "cursor" in asked else 0)) from None
            yield from page["messages"] or ()
            asked["cursor"] = (page["response_metadata"] or {}).get("next_cursor")
            if not asked["cursor"]:
                return

    def _limit(self, method: str, channel: str) -> _RateLimit:
        rate = self.timing.post_rate if method == _POST else self.timing.other_rate
        return self._limits.setdefault((method, channel), _RateLimit(*rate))

    def _call(self, method: str, subject: str, call: Callable[[], SlackResponse], channel: str = "") -> SlackResponse:
        """`subject` is the message or channel that the call is about, and `channel` the one whose rate limit counts."""
        limit = self._limit(method, channel)
        if (wait := limit.wait(spare=0)) > 0:
            raise RetryLater(wait)
        self.check_term()
        try:
            with failures():
                answer = call()
        except RateLimited as limited:
            log.warning("slack_rate_limited", method=method, seconds=limited.seconds)
            limit.blocked_until = time.monotonic() + limited.seconds
            raise RetryLater(limited.seconds) from None
        except Refused as refusal:
            if refusal.code in TOKEN_ERRORS:  # No fallback helps, so callers must not take it for a refusal.
                raise SlackFailure(f"{refusal.code}: {REINSTALL}") from None
            if refusal.code in PASSING_ERRORS or self._may_pass(refusal.code, (method, subject)):
                raise Postponed(refusal.code) from None
            raise
        finally:
            limit.spend()  # Slack counts a call as it arrives, which is later than it left.
        self._refused_since.pop((method, subject), None)
        return answer

    def _may_pass(self, code: str, call: tuple[str, str]) -> bool:
        if code in LASTING_ERRORS:
            return False
        return time.monotonic() - self._refused_since.setdefault(call, time.monotonic()) < self.timing.unknown_error

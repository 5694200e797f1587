"""The Web API calls that delivery makes, each within its rate limit and only while the term lasts."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import structlog
from slack_sdk.web import SlackResponse

from bot.errors import UserError
from bot.slack.client import Client, RateLimited, Refused, SlackUnreachable, Unanswered, failures
from bot.slack.delivery import metadata
from bot.slack.delivery.metadata import Json, Seen
from bot.slack.delivery.worker import RetryLater

_POST = "chat.postMessage"
# Calls a second, and the burst. Slack allows about a post a second in each channel, and 50 a minute of the others.
_POSTS, _OTHERS = (1.0, 3), (0.8, 25)
_PAGE = 200
_THREAD_PAGES = 5

log = structlog.get_logger()


@dataclass
class _Allowance:
    per_second: float
    burst: float
    full_at: float = 0.0
    blocked_until: float = 0.0

    def wait(self, spare: int) -> float:
        return max(self.blocked_until, self.full_at - (self.burst - 1 - spare) / self.per_second) - time.monotonic()

    def spend(self) -> None:
        self.full_at = max(self.full_at, time.monotonic()) + 1 / self.per_second


class SlackApi:
    def __init__(self, client: Client, install: str) -> None:
        self.install = install
        self.check_term: Callable[[], None] = lambda: None
        self._client = client
        self._api = client.api
        self._known_bot_id = ""
        self._allowances: dict[tuple[str, str], _Allowance] = {}

    def check(self, default: str, channels: list[str]) -> None:
        """Only the default channel is worth refusing to start for: the others fall back on it."""
        self._known_bot_id = self._client.identity().bot_id
        self._client.channel_ids(channels, needed=[default])

    def channel_id(self, channel: str) -> str | None:
        """None for a channel that cannot be used now."""
        try:
            return self._client.channel_ids([channel], needed=[channel])[channel]
        except SlackUnreachable as error:
            raise Unanswered(str(error)) from None
        except UserError as error:
            self.answers()  # A revoked token is not the channel's fault.
            log.warning("channel_unusable", error=str(error))
            return None

    def forget(self, channel: str) -> None:
        self._client.forget(channel)

    def answers(self) -> None:
        self._call("auth.test", "", self._api.auth_test)

    def wait_for_turn(self, channel: str, *, reply: bool) -> None:
        """A reply leaves one post of the channel's burst to the next alert."""
        if (wait := self._allowance(_POST, channel).wait(spare=int(reply))) > 0:
            raise RetryLater(wait)

    def post(self, channel: str, content: Json, label: Json | None = None) -> str:
        arguments: Json = content | {"channel": channel, "metadata": label}
        answer = self._call(_POST, channel, lambda: self._api.chat_postMessage(**arguments))
        if not answer["ts"]:
            raise Unanswered("the answer has no ts")
        return str(answer["ts"])

    def update(self, channel: str, ts: str, content: Json, label: Json) -> None:
        self._call("chat.update", "", lambda: self._api.chat_update(channel=channel, ts=ts, metadata=label, **content))

    def delete(self, channel: str, ts: str) -> None:
        try:
            self._call("chat.delete", "", lambda: self._api.chat_delete(channel=channel, ts=ts))
        except Refused as refusal:
            if refusal.code != "message_not_found":
                raise

    def permalink(self, channel: str, ts: str) -> str:
        answer = self._call("permalink", "", lambda: self._api.chat_getPermalink(channel=channel, message_ts=ts))
        return str(answer["permalink"])

    def history(self, channel: str, oldest: float | None, pages: int) -> list[Seen]:
        since = None if oldest is None else f"{oldest:.6f}"
        messages = self._pages("history", self._api.conversations_history, pages, channel=channel, oldest=since)
        tops = (message for message in messages if message.get("thread_ts") in (None, message.get("ts")))
        return [metadata.read(channel, message, self._bot_id, self.install) for message in tops]

    def thread(self, channel: str, ts: str) -> list[Seen] | None:
        """The parent and then its replies, or None if the parent was deleted."""
        try:
            messages = list(
                self._pages("replies", self._api.conversations_replies, _THREAD_PAGES, channel=channel, ts=ts)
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
        if not self._known_bot_id:  # Slack was away at the start.
            self._known_bot_id = str(self._call("auth.test", "", self._api.auth_test)["bot_id"])
        return self._known_bot_id

    def _pages(self, name: str, method: Callable[..., SlackResponse], pages: int, **asked: Any) -> Iterator[Json]:
        for _ in range(pages):
            page = self._call(name, "", lambda: method(limit=_PAGE, include_all_metadata=True, **asked))
            yield from page["messages"] or ()
            asked["cursor"] = (page["response_metadata"] or {}).get("next_cursor")
            if not asked["cursor"]:
                return

    def _allowance(self, method: str, channel: str) -> _Allowance:
        return self._allowances.setdefault((method, channel), _Allowance(*(_POSTS if method == _POST else _OTHERS)))

    def _call(self, method: str, channel: str, call: Callable[[], SlackResponse]) -> SlackResponse:
        allowance = self._allowance(method, channel)
        if (wait := allowance.wait(spare=0)) > 0:
            raise RetryLater(wait)
        self.check_term()
        try:
            with failures():
                return call()
        except RateLimited as limited:
            log.warning("slack_rate_limited", method=method, seconds=limited.seconds)
            allowance.blocked_until = time.monotonic() + limited.seconds
            raise RetryLater(limited.seconds) from None
        finally:
            allowance.spend()  # Slack counts a call as it arrives, which is later than it left.

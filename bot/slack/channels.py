"""Finds the id and the name of the channels that the settings give."""

import contextlib
import re
import threading
import time
from collections.abc import Callable, Collection, Iterable
from typing import Any

from slack_sdk import WebClient
from slack_sdk.web import SlackResponse

from bot.errors import UserError
from bot.notify.channel_rules import ChannelIds, ChannelRule, plain_name
from bot.slack.errors import RateLimited, Refused, SlackFailure, SlackUnreachable, checking, failures

_ID = re.compile(r"[CG][A-Z0-9]{6,}")
_DIRECT_MESSAGE_ID = re.compile(r"D[A-Z0-9]{6,}")
_LIST_REMEDY = (
    "Give the app the scopes channels:read and groups:read, or set the channel's id (C…) in place of its name."
)


class ChannelDirectory:
    """Asks Slack in a thread of its own, so that each caller chooses how long to wait. It is thread-safe.

    Names are sought among the bot's own channels. Listing a whole large workspace takes longer than any alert can wait.
    """

    def __init__(self, api: WebClient) -> None:
        self.ids: dict[str, str] = {}  # of each channel whose name and id are both known, by either
        self.failure = ""  # why the last lookup got no answer
        self._api = api
        self._changed = threading.Condition()
        self._usable: dict[str, str] = {}  # the ids of those that the bot can post in
        self._problems: dict[str, tuple[float, UserError]] = {}  # with the time of each
        self._wanted: set[str] = set()
        self._began: float | None = None  # None while no lookup runs
        self._paused_until = 0.0

    def find(self, channels: Collection[str], *, wait: float, max_age: float = 0.0) -> dict[str, str | UserError]:
        """The id of each channel, or why the bot cannot use it. One that Slack has not answered for is left out.

        A problem older than `max_age` is looked up again. `wait` counts from the start of the running lookup, so a slow
        one delays its callers only once.
        """
        with self._changed:
            now = time.monotonic()
            recent = {channel for channel, (at, _) in self._problems.items() if now - at < max_age}
            missing = {channel for channel in channels if _key(channel) not in self._usable} - recent
            self._wanted |= missing
            if missing and self._began is None:
                self._began = now
                threading.Thread(target=self._run, name="slack-channels", daemon=True).start()
            for channel in missing:
                self._problems.pop(channel, None)
            deadline = (self._began or now) + wait
            self._changed.wait_for(lambda: not missing & self._wanted or self._paused_until > deadline, deadline - now)
            found: dict[str, str | UserError] = {c: self._problems[c][1] for c in channels if c in self._problems}
            return found | {c: self._usable[_key(c)] for c in channels if _key(c) in self._usable}

    def identify(self, channel_id: str) -> None:
        """Learns the name of a channel that a request came from, if Slack tells it at once."""
        if is_id(channel_id) and channel_id not in self.ids:
            with contextlib.suppress(SlackFailure), failures():
                self.add(self._api.conversations_info(channel=channel_id)["channel"])

    def add(self, channel: dict[str, Any]) -> None:
        """Takes Slack's description of a channel. A name stays with its channel through a rename, until `forget`."""
        with self._changed:
            keys = [channel["id"], plain_name(channel["name"])] if channel.get("name") else [channel["id"]]
            for key in keys:
                if channel.get("name") and key not in self._usable:
                    self.ids[key] = channel["id"]
                if not channel.get("is_archived") and channel.get("is_member", True):
                    self._usable.setdefault(key, channel["id"])
            self._wanted = {wanted for wanted in self._wanted if _key(wanted) not in self._usable}
            self._changed.notify_all()

    def forget(self, channel: str) -> None:
        """After Slack has refused it. The name may lead to another channel by now."""
        with self._changed:
            self._usable.pop(_key(channel), None)

    def _run(self) -> None:
        try:
            while wanted := self._next_wanted():
                for channel in filter(is_id, wanted):
                    self._settle([channel], self._describe)
                self._settle([channel for channel in wanted if not is_id(channel)], self._list)
        except Exception as error:  # the top of a thread: the next miss starts another
            with self._changed:
                self.failure, self._wanted, self._began = str(error), set(), None
                self._changed.notify_all()

    def _next_wanted(self) -> list[str]:
        with self._changed:
            if not self._wanted:
                self._began = None
            return sorted(self._wanted)

    def _settle(self, channels: list[str], ask: Callable[[list[str]], dict[str, Any]]) -> None:
        """Asks Slack, and records a problem for each of the channels that is still not usable."""
        try:
            described = ask(channels) if self._wanted.intersection(channels) else {}
            problems = {channel: _problem(channel, described.get(_key(channel))) for channel in channels}
        except SlackUnreachable:
            raise
        except UserError as error:
            problems = dict.fromkeys(channels, error)
        with self._changed:
            self._problems |= {c: (time.monotonic(), problems[c]) for c in self._wanted.intersection(channels)}
            self._wanted.difference_update(channels)
            self._changed.notify_all()

    def _describe(self, ids: list[str]) -> dict[str, Any]:
        (channel_id,) = ids
        with checking("the channel", "Check the channel's id."):
            try:
                channel = self._call(self._api.conversations_info, channel=channel_id)["channel"]
            except Refused as refusal:
                if refusal.code == "channel_not_found":
                    return {}
                if refusal.code != "missing_scope":
                    raise
                channel = {"id": channel_id}  # An id needs no lookup: the first post will tell.
        self.add(channel)
        return {channel_id: channel}

    def _list(self, names: list[str]) -> dict[str, Any]:
        """Pages may be short or empty, so only an empty cursor shows that a name is not there."""
        listed, cursor = {}, None
        with checking("to list channels", _LIST_REMEDY):
            while self._wanted.intersection(names):
                types = "public_channel,private_channel"
                page = self._call(self._api.users_conversations, types=types, limit=999, cursor=cursor)
                for channel in page["channels"]:
                    listed[plain_name(channel.get("name", ""))] = channel
                    self.add(channel)
                if not (cursor := (page["response_metadata"] or {}).get("next_cursor")):
                    break
        return listed

    def _call(self, method: Callable[..., SlackResponse], **arguments: Any) -> SlackResponse:
        while True:
            try:
                with failures():
                    return method(**arguments)
            except RateLimited as limit:
                with self._changed:
                    self.failure = f"Slack limits the lookup of channels ({limit}). Try again later."
                    self._paused_until = time.monotonic() + limit.seconds
                    self._changed.notify_all()
                time.sleep(max(limit.seconds, 1))


def is_id(channel: str) -> bool:
    return bool(_ID.fullmatch(channel))


def may_escape_a_rule(channel: str, rules: Iterable[ChannelRule], ids: ChannelIds) -> bool:
    """True while a rule may be about this channel, because one is a name, the other an id, and neither was found."""

    def known(one: str) -> bool:
        return one in ids or plain_name(one) in ids

    if known(channel) or _DIRECT_MESSAGE_ID.fullmatch(channel):
        return False
    return any(is_id(rule.channel) != is_id(channel) and not known(rule.channel) for rule in rules)


def _key(channel: str) -> str:
    return channel if is_id(channel) else plain_name(channel)


def _problem(channel: str, described: dict[str, Any] | None) -> UserError:
    if described is None:
        return UserError(
            f"The bot is in no channel {channel!r}. Type /invite there and choose the bot, "
            "whether the channel is public or private. Check the name if it is there already."
        )
    if described.get("is_archived"):
        return UserError(f"The Slack channel {channel!r} is archived. Unarchive it, or choose another channel.")
    return UserError(f"The bot is not in the Slack channel {channel!r}. Type /invite there and choose the bot.")

"""The workspace's people, channels and messages, shared between the server's thread and the test's."""

import itertools
import secrets
import threading
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import yaml

from tests.lab.slack import markup
from tests.lab.slack.records import Call, Channel, File, Message, SlackError, Token, User

MANIFEST = Path(__file__).parents[3] / "deploy" / "slack-app-manifest.yaml"
TEAM, GUEST_TEAM, APP_ID = "T0HOME", "T0GUEST", "A0STEPWATCH"
BOT, SLACKBOT = "U0STEPWATCH", "USLACKBOT"
ONCALL, SUPPORT, OUTSIDER, OTHER_BOT = "U0ONCALL", "U0SUPPORT", "U0OUTSIDER", "U0OTHERBOT"
# On Enterprise Grid: a second workspace of the organisation, someone who is only there, and someone who is in both.
ORG, GUEST_ORG, SISTER_TEAM = "E0HOME", "E0GUEST", "T0SISTER"
COLLEAGUE, IN_BOTH = "U0COLLEAGUE", "U0INBOTH"


class Workspace:
    def __init__(self, *, grid=False):
        self.grid = grid
        self.manifest = yaml.safe_load(MANIFEST.read_text(encoding="utf-8"))
        self.changed = threading.Condition()
        self.revision = 0
        people = (
            User(BOT, self.manifest["features"]["bot_user"]["display_name"], TEAM, "B0STEPWATCH"),
            User(SLACKBOT, "Slackbot", TEAM),
            User(ONCALL, "on-call", TEAM),
            User(SUPPORT, "support", TEAM),
            User(OUTSIDER, "outsider", GUEST_TEAM),
            User(COLLEAGUE, "colleague", SISTER_TEAM),
            User(IN_BOTH, "in-both", SISTER_TEAM, also_in=(TEAM,)),
            User(OTHER_BOT, "other-bot", TEAM, "B0OTHERBOT"),
        )
        self.users = {user.id: user for user in people}
        self.tokens: dict[str, Token] = {}
        self.channels: dict[str, Channel] = {}
        self.files: dict[str, File] = {}
        self.calls: list[Call] = []
        self.refused_blocks: tuple[str, ...] | None = None
        self.empty_pages = 0  # that a listing of channels begins with
        self.socket_url: str | None = None  # leads new Socket Mode connections through a proxy
        self.pings = 0  # that apps sent on their sockets
        self._messages: dict[str, dict[str, Message]] = defaultdict(dict)
        self._numbers = itertools.count(1)
        self._last_microsecond = 0

    def touch(self):
        with self.changed:
            self.revision += 1
            self.changed.notify_all()

    def wait_for(self, condition, timeout):
        """The condition's first true value, or None. It runs unlocked, and may also watch things outside Slack."""
        deadline = time.monotonic() + timeout
        while True:
            seen = self.revision
            if value := condition():
                return value
            if time.monotonic() >= deadline:
                return None
            with self.changed:
                if seen == self.revision:
                    self.changed.wait(0.05)

    def org_of(self, user) -> str | None:
        return (GUEST_ORG if self.users[user].team == GUEST_TEAM else ORG) if self.grid else None

    def new_id(self, prefix) -> str:
        return f"{prefix}{next(self._numbers):09d}"

    def new_ts(self) -> str:
        with self.changed:
            self._last_microsecond = max(self._last_microsecond + 1, time.time_ns() // 1000)
            return "{}.{:06d}".format(*divmod(self._last_microsecond, 1_000_000))

    def issue_token(self, prefix, user, scopes) -> str:
        token = f"{prefix}-standin-{secrets.token_hex(12)}"
        self.tokens[token] = Token(self.users[user], frozenset(scopes))
        return token

    def save_channel(self, channel: Channel) -> Channel:
        with self.changed:
            self.channels[channel.id] = channel
            self.touch()
        return channel

    def all_channels(self) -> list[Channel]:
        with self.changed:
            return list(self.channels.values())

    def find_channel(self, name_or_id) -> Channel | None:
        named = (c for c in self.all_channels() if c.name == name_or_id.removeprefix("#") and not c.direct_with)
        return self.channels.get(name_or_id) or next(named, None)

    def direct_channel(self, user, app=BOT) -> Channel:
        if user not in self.users:
            raise SlackError("user_not_found")
        with self.changed:
            for channel in self.channels.values():
                if channel.direct_with == user and app in channel.members:
                    return channel
            name = self.users[user].name
            return self.save_channel(Channel(self.new_id("D"), name, frozenset({app}), True, direct_with=user))

    def post(self, channel, user, **content) -> Message:
        with self.changed:
            return self._save(Message(channel, self.new_ts(), user, time.time(), **content))

    def edit(self, message: Message, **content) -> Message:
        earlier = (*message.earlier, replace(message, earlier=()))
        return self._save(replace(message, edited_at=time.time(), earlier=earlier, **content))

    def delete(self, message: Message):
        self._save(replace(message, deleted=True))

    def _save(self, message):
        with self.changed:
            self._messages[message.channel][message.ts] = message
            self.touch()
        return message

    def message(self, channel, ts) -> Message | None:
        with self.changed:
            return self._messages[channel].get(ts)

    def everything(self, channel) -> list[Message]:
        """Oldest first, with replies, ephemerals and deleted messages."""
        with self.changed:
            return list(self._messages[channel].values())

    def public(self, channel) -> list[Message]:
        return [message for message in self.everything(channel) if not message.deleted and not message.only_for]

    def threads(self, channel, reader) -> list[tuple[Message, list[Message]]]:
        """What one reader sees: each parent with its replies. A deleted parent stays while it has replies."""
        visible = [m for m in self.everything(channel) if m.only_for in (None, reader)]
        replies = defaultdict(list)
        for message in visible:
            if message.thread_ts and not message.deleted:
                replies[message.thread_ts].append(message)
        return [(m, replies[m.ts]) for m in visible if not m.thread_ts and (not m.deleted or replies[m.ts])]

    def label(self, span: markup.Span) -> str:
        """A span's text with ids turned into names."""
        if span.kind == "ping" and span.target in self.users:
            return f"@{self.users[span.target].name}"
        if span.kind == "channel" and span.target in self.channels:
            return f"#{self.channels[span.target].name}"
        return span.text

    def as_json(self, message: Message, *, metadata=False) -> dict:
        """A message as the Web API and events carry it."""
        author = self.users[message.user]
        text = markup.link_addresses(message.text) if message.auto_links else message.text
        for name, symbol in markup.EMOJI.items():
            text = text.replace(symbol, f":{name}:")
        optional = {
            "bot_id": author.bot_id,
            "app_id": author.bot_id and f"A{author.bot_id[1:]}",
            "blocks": message.blocks,
            "attachments": message.attachments,
            "thread_ts": message.thread_ts,
            "subtype": message.broadcast and "thread_broadcast",
            "metadata": metadata and message.metadata,
            "edited": message.edited_at and {"user": message.user, "ts": f"{message.edited_at:.6f}"},
            "files": [{"id": file.id, "name": file.name, "title": file.title} for file in message.files],
        }
        always = {"type": "message", "ts": message.ts, "user": message.user, "team": author.team, "text": text}
        return always | {name: value for name, value in optional.items() if value}

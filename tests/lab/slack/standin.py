"""The stand-in as tests and the demo use it: plain blocking calls, from any thread."""

import contextlib
from dataclasses import replace

from slack_sdk import WebClient

from tests.lab.slack import page
from tests.lab.slack.faults import Fault, Gate, Trap
from tests.lab.slack.people import People
from tests.lab.slack.records import Call, Channel, File, Message, User
from tests.lab.slack.server import Server
from tests.lab.slack.sockets import MAX_CONNECTIONS, Request
from tests.lab.slack.workspace import BOT, ONCALL, TEAM, Workspace


class SlackStandIn:
    """One workspace with the app of `deploy/slack-app-manifest.yaml` installed and invited to `channels`.

    A `channel` argument is a name or an id, and defaults to the first of `channels`. With `grid`, the workspace
    is one of two in an Enterprise Grid organisation.
    """

    team_id = TEAM
    bot_user_id = BOT

    def __init__(
        self,
        channels=("rollouts",),
        *,
        scopes=None,
        rate_limits=False,
        ack_seconds=3.0,
        host="127.0.0.1",
        port=0,
        grid=False,
    ):
        self.workspace = workspace = Workspace(grid=grid)
        self._server = Server(workspace, host, port, rate_limits, ack_seconds)
        self._people = People(workspace, self._server.url)
        self.page_url = self._server.url
        self.api_url = f"{self._server.url}api/"
        granted = workspace.manifest["oauth_config"]["scopes"]["bot"] if scopes is None else scopes
        self.bot_token = workspace.issue_token("xoxb", BOT, granted)
        self.app_token = workspace.issue_token("xapp", BOT, ["connections:write"])
        self.command_name = workspace.manifest["features"]["slash_commands"][0]["command"]
        self.channel_id, *_ = [self.add_channel(name) for name in channels]

    def __enter__(self):
        self._server.start(page.routes(self))
        return self

    def __exit__(self, *_):
        self._server.stop()

    def client(self, token=None) -> WebClient:
        """The real SDK's client, aimed here, with no retries of its own."""
        return WebClient(token or self.bot_token, base_url=self.api_url, retry_handlers=[])

    def channel(self, channel=None) -> Channel:
        if found := self.workspace.find_channel(channel or self.channel_id):
            return found
        raise LookupError(f"The stand-in has no channel {channel}; add_channel() makes one.")

    # Acting as a person

    def command(self, text="", *, user=ONCALL, channel=None, name=None, raw=False) -> Request:
        """Send `/rollout TEXT`. With `raw`, the text is delivered exactly as given."""
        text = text if raw else self._people.typed_in_command(text)
        return self._send(self._people.command(name or self.command_name, text, user, self.channel(channel)))

    def mention(self, text="", *, thread: Message | None = None, user=ONCALL, channel=None, raw=False) -> Request:
        """Say `@stepwatch TEXT`, or TEXT alone when it already names the bot."""
        text = text if raw else self._people.typed(text)
        text = text if f"<@{BOT}" in text else f"<@{BOT}> {text}".rstrip()
        message = self._post(text, thread, user, channel)
        return self._send(self._people.mention(message))

    def say(self, text, *, thread: Message | None = None, user=ONCALL, channel=None) -> Message:
        """Talk in a channel or thread. The app hears of it only if it is mentioned."""
        message = self._post(self._people.typed(text), thread, user, channel)
        if request := self._people.mention(message):
            self._send(request)
        return message

    def direct_channel(self, user=ONCALL) -> str:
        """The id of the app's Messages tab, for someone who wants to type there."""
        if self.workspace.manifest["features"]["app_home"]["messages_tab_read_only_enabled"]:
            raise PermissionError("Sending messages to this app has been turned off.")
        return self.workspace.direct_channel(user).id

    def write_directly(self, text, *, user=ONCALL) -> Request:
        message = self._post(self._people.typed(text), None, user, self.direct_channel(user))
        return self._send(self._people.mention(message))

    def edit_mention(self, request: Request, text) -> Request:
        """Slack sends an edited mention again, as a new event for the same message."""
        edited = self.workspace.edit(self.current(request.message), text=f"<@{BOT}> {self._people.typed(text)}")
        return self._send(self._people.mention(edited))

    def redeliver(self, request: Request) -> bool:
        """Send an event once more, as Slack does when it missed the ack. True when this delivery was acked."""
        return self._server.spawn(self._server.sockets.attempt(request)).result() is None

    def click(self, message: Message, button: str, *, user=ONCALL) -> Request:
        """Click the button with this label or action_id, in the message as it is now."""
        message = self.current(message)
        for found in (b for paragraph in message.paragraphs for b in paragraph.buttons):
            if button in (found["text"]["text"], found.get("action_id")):
                return self._send(self._people.click(message, found, user))
        raise LookupError(f"No button {button!r} among {list(message.buttons)}.")

    def _post(self, text, thread, user, channel):
        place = thread.channel if thread else self.channel(channel).id
        return self.workspace.post(place, user, text=text, thread_ts=thread and (thread.thread_ts or thread.ts))

    def _send(self, request):
        if request is None:
            raise LookupError("Slack sends no event from a channel that the app is not in, or did not subscribe to.")
        self._server.spawn(self._server.sockets.deliver(request))
        return request

    # Reading

    def messages(self, channel=None) -> list[Message]:
        """A channel's top-level messages, oldest first."""
        return [m for m in self.workspace.public(self.channel(channel).id) if not m.thread_ts]

    def replies(self, parent: Message) -> list[Message]:
        return [m for m in self.workspace.public(parent.channel) if m.thread_ts == parent.ts]

    def direct_messages(self, user=ONCALL) -> list[Message]:
        return [m for c in self.workspace.all_channels() if c.direct_with == user for m in self.workspace.public(c.id)]

    def everything(self) -> list[Message]:
        """All that was ever posted, anywhere: replies, ephemerals and deleted messages too."""
        messages = (m for channel in self.workspace.all_channels() for m in self.workspace.everything(channel.id))
        return sorted(messages, key=lambda message: message.ts)

    def current(self, message: Message) -> Message:
        return self.workspace.message(message.channel, message.ts)

    def files(self) -> list[File]:
        return [file for file in list(self.workspace.files.values()) if file.shared_at]

    def calls(self, method=None) -> list[Call]:
        """Finished calls. Besides Web API methods there are "response_url" and "upload_url"."""
        return [call for call in list(self.workspace.calls) if method in (None, call.method)]

    @property
    def connections(self) -> int:
        return len(self._server.sockets.usable)

    def wait_for(self, condition, timeout=30, what="the condition"):
        """Return the first true value of `condition()`. The error on a timeout shows what Slack saw instead."""
        if value := self.workspace.wait_for(condition, timeout):
            return value
        said = "\n---\n".join(message.plain for message in self.everything()[-5:]) or "(none)"
        refused = [(call.method, call.error) for call in self.calls() if call.error][-5:]
        raise TimeoutError(f"Waited {timeout} s for {what}. Calls last refused: {refused}. Last messages:\n{said}")

    def wait_for_message(self, text="", *, thread: Message | None = None, channel=None, timeout=30) -> Message:
        """Wait until a bot's message in the channel, or its reply in `thread`, shows this text."""

        def found():
            messages = self.replies(thread) if thread else self.messages(channel)
            return next((m for m in messages if self.workspace.users[m.user].bot_id and text in m.plain), None)

        return self.wait_for(found, timeout, f"a message with {text!r}")

    def wait_for_connections(self, count=1, timeout=30):
        self.wait_for(lambda: self.connections >= count, timeout, f"{count} Socket Mode connection(s)")

    # Administering

    def add_channel(self, name, *, invited=True, private=False, shared=False) -> str:
        members = frozenset({BOT} if invited else ())
        return self.workspace.save_channel(
            Channel(self.workspace.new_id("C"), name, members, private, False, shared)
        ).id

    def invite(self, channel):
        """The app is not told: its manifest subscribes to no event for that."""
        self.workspace.save_channel(replace(self.channel(channel), members=frozenset({BOT})))

    def install_app(self, name) -> str:
        """Install another app that may post in any public channel, and return its token."""
        user = User(self.workspace.new_id("U"), name, TEAM, self.workspace.new_id("B"))
        self.workspace.users[user.id] = user
        return self.workspace.issue_token("xoxb", user.id, ["chat:write", "chat:write.public"])

    def delete(self, message: Message):
        self.workspace.delete(self.current(message))

    def archive(self, channel=None, *, archived=True):
        self.workspace.save_channel(replace(self.channel(channel), archived=archived))

    def revoke(self, token=None, *, error="token_revoked"):
        """Make a token (the bot's by default) fail with this error; `error=None` restores it."""
        token = token or self.bot_token
        self.workspace.tokens[token] = replace(self.workspace.tokens[token], error=error)

    def refuse_blocks(self, *types):
        """Answer invalid_blocks to blocks of these types, or to all blocks."""
        self.workspace.refused_blocks = types

    def enforce_rate_limits(self, enforced=True):
        self._server.limits.enforced = enforced

    # Faults. `method` may be a pattern such as "chat.*"; `when` picks calls by their arguments.

    def inject(self, method, fault: Fault, *, times=1, seconds=1, error="internal_error", when=None) -> Trap:
        """`seconds` is the delay or the Retry-After; `times=None` lasts until the trap is cleared."""
        return self._plant(Trap(method, times, when, fault, seconds, error))

    def on_call(self, method, callback, *, after_write=False, times=1, when=None) -> Trap:
        """Run `callback(arguments)` just before or after the write. The call waits for it, then goes on."""
        return self._plant(Trap(method, times, when, callback=callback, after_write=after_write))

    def gate(self, method, *, after_write=False, when=None) -> Gate:
        return self._plant(Gate(method, when, after_write))

    def _plant(self, trap):
        self._server.traps.append(trap)
        return trap

    def clear_faults(self):
        while self._server.traps:
            self._server.traps.pop().clear()

    def disconnect(self, reason="refresh_requested"):
        """Tell every connection to go (warning, refresh_requested, link_disabled), or with None just cut them."""
        self._server.spawn(self._server.sockets.disconnect(reason)).result()

    @contextlib.contextmanager
    def socket_mode_off(self):
        """An admin has switched it off. New connections open all the same, and are then told to go."""
        self._server.sockets.switched_off = True
        self.disconnect("link_disabled")
        try:
            yield
        finally:
            self._server.sockets.switched_off = False

    @contextlib.contextmanager
    def sockets_used_up(self):
        """Other processes hold all the connections that the app may have, and take those that are refreshed."""
        self._server.sockets.held_elsewhere = MAX_CONNECTIONS
        self.disconnect()
        try:
            yield
        finally:
            self._server.sockets.held_elsewhere = 0

    @contextlib.contextmanager
    def outage(self):
        """Slack is away: sockets are cut, and every call is too."""
        with self.inject("*", Fault.DOWN, times=None):
            self.disconnect(None)
            yield

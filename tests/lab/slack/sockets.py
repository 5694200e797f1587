"""Socket Mode (https://docs.slack.dev/apis/events-api/using-socket-mode): envelopes out, acks in."""

import asyncio
import contextlib
import random
import time
import uuid
from dataclasses import dataclass, field

from aiohttp import WSMsgType, web

from tests.lab.slack.content import flag, read_content
from tests.lab.slack.records import Message, SlackError
from tests.lab.slack.workspace import APP_ID, BOT, SLACKBOT, Workspace

MAX_CONNECTIONS = 10
RESPONSE_USES, RESPONSE_SECONDS = 5, 1800


@dataclass(eq=False)
class Request:
    """A command, a mention or a click, and what came of it."""

    workspace: Workspace = field(repr=False)
    kind: str  # slash_commands, events_api or interactive
    user: str
    channel: str
    message: Message | None = field(default=None, repr=False)  # the mention itself, or the message clicked
    payload: dict = field(default_factory=dict, repr=False)
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    sent_at: float = field(default_factory=time.time)
    deliveries: int = 0
    ack_seconds: float | None = None  # None while no ack has come in time
    failure: str | None = None  # what Slack tells the user: dispatch_failed or operation_timeout
    responses: list[Message] = field(default_factory=list, repr=False)
    response_uses: int = 0

    @property
    def answers(self) -> list[Message]:
        """What came by ack or response_url and, for a mention or a click, what the bot has since said in that thread.

        Slack does not tie thread replies to a question, so ask one at a time in a thread. Files are left out:
        they come after their answer, and would pass for that of the next question.
        """
        found = {(message.ts, message.edited_at): message for message in list(self.responses)}
        if self.message:
            thread_ts = self.message.thread_ts or self.message.ts
            for message in self.workspace.everything(self.channel):
                ours = message.only_for == self.user or (message.thread_ts == thread_ts and not message.only_for)
                if ours and message.user == BOT and message.posted_at >= self.sent_at and not message.files:
                    found[message.ts, message.edited_at] = message
        return sorted(found.values(), key=_arrival)

    @property
    def answer_seconds(self) -> float | None:
        answers = self.answers
        return _arrival(answers[0]) - self.sent_at if answers else None

    def answer(self, timeout=15) -> Message:
        """Wait for the first answer."""
        if not (answers := self.workspace.wait_for(lambda: self.answers, timeout)):
            refused = [(call.method, call.error) for call in self.workspace.calls if call.error][-5:]
            raise TimeoutError(f"No answer within {timeout} s to {self}. Calls last refused: {refused}")
        return answers[0]

    def acked(self, timeout=15) -> bool:
        """Wait until the request is acked or Slack gives up on it, and say which."""
        self.workspace.wait_for(lambda: self.ack_seconds is not None or self.failure, timeout)
        return self.ack_seconds is not None


def _arrival(message):
    return message.edited_at or message.posted_at


async def _turn_away(socket, reason):
    await socket.send_json({"type": "disconnect", "reason": reason})
    await socket.close()
    return socket


class Sockets:
    def __init__(self, workspace: Workspace, tickets: set[str], ack_seconds: float):
        self._workspace = workspace
        self._tickets = tickets
        self._ack_seconds = ack_seconds
        self._waiting: dict[str, asyncio.Future] = {}
        self._chance = random.Random(0)
        self._leaving: set[web.WebSocketResponse] = set()
        self.connections: dict[web.WebSocketResponse, asyncio.Transport] = {}
        self.requests: dict[str, Request] = {}
        self.switched_off = False
        self.held_elsewhere = 0  # connections of the same app that other processes hold
        self.retry_delays = (0.0, 60.0, 300.0)

    async def connect(self, request: web.Request):
        ticket = request.query.get("ticket")
        if ticket not in self._tickets:
            raise web.HTTPForbidden
        self._tickets.remove(ticket)
        socket = web.WebSocketResponse(heartbeat=30, timeout=1, autoping=False)
        await socket.prepare(request)
        count = len(self.connections) + self.held_elsewhere + 1
        if count > MAX_CONNECTIONS:
            return await _turn_away(socket, "too_many_websockets")
        await socket.send_json({"type": "hello", "num_connections": count, "connection_info": {"app_id": APP_ID}})
        if self.switched_off:
            return await _turn_away(socket, "link_disabled")
        self.connections[socket] = request.transport
        self._workspace.touch()
        try:
            async for frame in socket:
                if frame.type is WSMsgType.PING:
                    self._workspace.pings += 1
                    await socket.pong(frame.data)
                elif frame.type is WSMsgType.TEXT:
                    ack = frame.json()
                    if (waiting := self._waiting.pop(ack.get("envelope_id"), None)) and not waiting.done():
                        waiting.set_result(ack)
        finally:
            self.connections.pop(socket, None)
            self._leaving.discard(socket)
            self._workspace.touch()
        return socket

    @property
    def usable(self) -> list[web.WebSocketResponse]:
        return [socket for socket in list(self.connections) if socket not in self._leaving]

    async def disconnect(self, reason):
        """Without a reason the connections are cut. A warning leaves them in use; other reasons retire them."""
        for socket, transport in list(self.connections.items()):
            if reason != "warning":
                self._leaving.add(socket)
            if reason is None:
                transport.abort()
                continue
            asyncio.get_running_loop().call_later(10, transport.abort)
            with contextlib.suppress(ConnectionError):
                await socket.send_json({"type": "disconnect", "reason": reason})

    async def deliver(self, request: Request):
        """Events are tried four times. Commands and clicks once, and the user is told when that fails."""
        self.requests[request.id] = request
        delays = (0, *self.retry_delays) if request.kind == "events_api" else (0,)
        for delay in delays:
            await asyncio.sleep(delay)
            request.failure = await self.attempt(request)
            self._workspace.touch()
            if request.failure is None:
                return
        if request.kind != "events_api":
            text = f'That failed with the error "{request.failure}".'
            self._workspace.post(request.channel, SLACKBOT, text=text, only_for=request.user)

    async def attempt(self, request: Request) -> str | None:
        envelope = {"envelope_id": str(uuid.uuid4()), "type": request.kind, "payload": request.payload}
        envelope["accepts_response_payload"] = request.kind == "slash_commands"
        if request.kind == "events_api":
            envelope |= {"retry_attempt": request.deliveries, "retry_reason": "timeout" if request.deliveries else ""}
        request.deliveries += 1
        if not self.usable:
            return "dispatch_failed"
        waiting = self._waiting[envelope["envelope_id"]] = asyncio.get_running_loop().create_future()
        started = time.monotonic()
        try:
            await self._chance.choice(self.usable).send_json(envelope)
            ack = await asyncio.wait_for(waiting, self._ack_seconds)
            if ack.get("payload") and envelope["accepts_response_payload"]:
                self._respond(request, ack["payload"])
        except (ConnectionError, TimeoutError):
            return "operation_timeout"
        except SlackError as refusal:
            return refusal.body["error"]
        finally:
            self._waiting.pop(envelope["envelope_id"], None)
        request.ack_seconds = time.monotonic() - started
        return None

    def use_response_url(self, request_id, body) -> dict:
        request = self.requests.get(request_id)
        if request is None or time.time() - request.sent_at > RESPONSE_SECONDS:
            raise SlackError("expired_url")
        if request.response_uses >= RESPONSE_USES:
            raise SlackError("used_url")
        request.response_uses += 1
        self._respond(request, body)
        return {"ok": True}

    def _respond(self, request, body):
        workspace = self._workspace
        source = request.message or (request.responses[0] if request.responses else None)
        original = source and workspace.message(source.channel, source.ts)
        if original and flag(body.get("delete_original")):
            workspace.delete(original)
            if not (body.get("text") or body.get("blocks")):
                return
            original = None
        content, _ = read_content(body, workspace.refused_blocks)
        # After a click, a response overwrites the clicked message unless it says otherwise.
        if original and flag(body.get("replace_original", request.kind == "interactive")):
            message = workspace.edit(original, **content)
        else:
            reader = None if body.get("response_type") == "in_channel" else request.user
            message = workspace.post(request.channel, BOT, only_for=reader, thread_ts=body.get("thread_ts"), **content)
        request.responses.append(message)
        workspace.touch()

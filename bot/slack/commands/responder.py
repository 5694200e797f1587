"""Sends an answer and its file: to the one who asked, or into the thread or channel."""

import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import structlog
from slack_sdk import WebClient
from slack_sdk.webhook import WebhookClient

from bot.slack.blocks import render, render_plain
from bot.slack.commands.request import Request, Trigger
from bot.slack.errors import PASSING_ERRORS, RateLimited, Refused, SlackFailure, Unanswered, failures, left_its_thread
from bot.views.document import Attachment, Buttons, Code, Document, Paragraph, say

log = structlog.get_logger()

_BAD_BLOCKS = frozenset({"invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long"})
_LONGEST_WAIT = 60.0  # seconds of rate limit that an answer waits out; by then the question has been asked again


@dataclass(frozen=True, slots=True)
class BinaryAttachment(Attachment):
    data: bytes


class Responder:
    """Sends answers through the Web API or a response URL, and falls back on plain text or a private answer."""

    def __init__(self, client: WebClient, stopping: threading.Event) -> None:
        self._client = client
        self._stopping = stopping

    def privately(self, request: Request, document: Document) -> None:
        if document.attachment:
            document = _with_note(document, self._send_directly(request, document.attachment))
        # An ephemeral reply shows only in a thread that is open, so it starts none.
        thread = request.parent if request.in_thread else None
        if request.response_url:
            self._show(document, partial(self._respond, request, **({"thread_ts": thread} if thread else {})))
            return
        post = partial(self._client.chat_postEphemeral, channel=request.channel, user=request.user, thread_ts=thread)
        self._show(document, post)

    def openly(self, request: Request, document: Document) -> None:
        try:
            if request.parent:
                self._show(document, partial(self._reply, request))
            else:
                # A shared answer takes the place of the private one, so its button cannot be clicked twice.
                how = {"response_type": "in_channel", "delete_original": request.trigger is Trigger.BUTTON}
                self._show(document, partial(self._respond, request, **how))
        except Refused as refusal:
            note = say(f"Slack refused to post this for everyone ({refusal.code}).", aside=True)
            self.privately(request, _with_note(document, note))
            return
        if document.attachment:
            try:
                self._upload(document.attachment, request.channel, request.parent or None)
            except SlackFailure as failure:
                self.privately(request, Document("The file was not sent.", (_not_sent(document.attachment, failure),)))

    def _reply(self, request: Request, **content: Any) -> None:
        answer = self._client.chat_postMessage(channel=request.channel, thread_ts=request.parent, **content)
        if left_its_thread(answer):
            self._retrying(lambda: self._client.chat_delete(channel=request.channel, ts=answer["ts"]))
            raise Refused("cannot_reply_to_message")

    def _send_directly(self, request: Request, attachment: Attachment) -> Paragraph:
        try:
            opened = self._retrying(lambda: self._client.conversations_open(users=request.user))
            self._upload(attachment, opened["channel"]["id"], None)
        except SlackFailure as failure:
            return _not_sent(attachment, failure)
        return say("📎 ", Code(_filename(attachment)), " is in your direct messages.")

    def _upload(self, attachment: Attachment, channel: str, thread: str | None) -> None:
        name = _filename(attachment)
        content = (
            attachment.data if isinstance(attachment, BinaryAttachment) else attachment.text.encode(errors="replace")
        )
        content = content or b"\n"  # Slack takes no empty file
        upload = self._client.files_upload_v2
        self._retrying(lambda: upload(channel=channel, thread_ts=thread, filename=name, title=name, content=content))

    def _show(self, document: Document, send: Callable[..., object]) -> None:
        try:
            self._retrying(lambda: send(**render(document)))
        except Refused as refusal:
            if refusal.code not in _BAD_BLOCKS:
                raise
            log.warning("answer_blocks_refused", code=refusal.code, effect="sent as plain text")
            self._retrying(lambda: send(**render_plain(document)))

    def _retrying(self, call: Callable[[], Any]) -> Any:
        """Waits out rate limits and passing errors. A call with no answer is not repeated: it may have posted."""
        waited = 0.0
        while True:
            try:
                with failures():
                    return call()
            except (RateLimited, Refused) as failure:
                if isinstance(failure, Refused) and failure.code not in PASSING_ERRORS:
                    raise
                pause = failure.seconds if isinstance(failure, RateLimited) else max(waited, 1.0)
                waited += max(pause, 1.0)
                if waited > _LONGEST_WAIT or self._stopping.wait(pause):
                    raise

    def _respond(self, request: Request, **body: object) -> None:
        client = self._client
        hook = WebhookClient(
            request.response_url, client.timeout, client.ssl, client.proxy, logger=client.logger, retry_handlers=[]
        )
        response = hook.send_dict(body | {"replace_original": False})  # Slack would overwrite the clicked message.
        if response.status_code == 429:
            seconds = str(response.headers.get("Retry-After", ""))
            raise RateLimited(float(seconds) if seconds.isdecimal() else 1.0)
        if response.status_code != 200:
            code = re.fullmatch(r'(\w+)|\{.*"error": ?"(\w+)".*', response.body.strip()[:200], re.DOTALL)
            raise Refused(code[1] or code[2]) if code else Unanswered(f"HTTP {response.status_code}")


def _filename(attachment: Attachment) -> str:
    return re.sub(r"[^A-Za-z0-9._-]+", "-", attachment.filename)[-120:].strip(".-") or "file.txt"


def _not_sent(attachment: Attachment, failure: SlackFailure) -> Paragraph:
    log.warning("file_not_sent", cause=str(failure))
    remedy = "Give the app the scopes files:write and im:write." if str(failure) == "missing_scope" else "Ask again."
    return say(Code(_filename(attachment)), f" could not be sent ({failure}). {remedy}")


def _with_note(document: Document, note: Paragraph) -> Document:
    """The note goes last, but above the buttons."""
    at = len(document.parts) - (bool(document.parts) and isinstance(document.parts[-1], Buttons))
    return replace(document, parts=(*document.parts[:at], note, *document.parts[at:]))

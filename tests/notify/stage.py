"""Runs the engine on an injected clock, and keeps what a channel would show."""

from dataclasses import dataclass, field

import msgspec

from bot.model.report import Report
from bot.notify.cards.render import draw
from bot.notify.engine import Engine
from bot.notify.options import Options
from bot.notify.records import Ack, Action, HandOver, Incident, Mute, MuteScope
from bot.notify.state import NotifyState
from bot.views.document import Buttons, Document, Mention, Paragraph
from bot.views.terminal import render
from tests.notify.reports import START

MINUTE, HOUR, DAY = 60, 3600, 86400


@dataclass
class SentMessage:
    document: Document
    at: float
    channel: str
    broadcast: bool = False
    replies: list = field(default_factory=list)
    edits: int = 0

    @property
    def text(self):
        return render(self.document)

    @property
    def mentions(self):
        paragraphs = (part for part in self.document.parts if isinstance(part, Paragraph))
        return [span.id for paragraph in paragraphs for span in paragraph.spans if isinstance(span, Mention)]

    @property
    def buttons(self):
        rows = (part for part in self.document.parts if isinstance(part, Buttons))
        return [button.words or button.url for row in rows for button in row.buttons]

    @property
    def thread(self):
        return [reply.text for reply in self.replies]


class Stage:
    def __init__(self, *, first_start=False, on_send=None, **options):
        self.options = Options(**{"channel": "#rollouts"} | options)
        self.engine = Engine(self.options)
        self.state = NotifyState(started=None if first_start else START - DAY)
        self.now = START
        self.report = Report(START)
        self.due = None
        self.sent = {}
        self.incidents = {}  # as the store has them, archived ones too
        self.decisions = []
        self._sent_ids = set()
        self._on_send = on_send

    @property
    def posts(self):
        return list(self.sent.values())

    @property
    def post(self):
        (only,) = self.posts
        return only

    @property
    def incident(self) -> Incident:
        (only,) = self.incidents.values()
        return only

    def see(self, *rollouts, after=0, **report):
        self.wait(after)
        self.report = Report(self.now, rollouts, **report)
        return self.consider()

    def consider(self):
        return self.apply(self.engine.consider(self.state, self.report, self.now))

    def check(self, after=0):
        self.wait(after)
        return self.apply(self.engine.check_versions(self.state, self.report, self.now))

    def digest(self):
        self.apply(self.engine.digest(self.state, self.report, self.now))
        return self.posts[-1]

    def wait(self, seconds):
        """Calls the engine only when it asked to be called, so a deadline that it forgets fails the test."""
        end = self.now + seconds
        while self.due is not None and self.due <= end:
            assert self.due > self.now
            self.now = self.due
            self.consider()
        self.now = end

    def restart(self):
        self.restart_blind()
        return self.consider()

    def restart_blind(self):
        """The next report is the first that the new process sees."""
        self.state = msgspec.json.decode(msgspec.json.encode(self.state), type=NotifyState)
        self.engine, self.due = Engine(self.options), None

    def ack(self):
        for key in self.state.incidents:
            self.state.acks[key] = Ack(key, "U0ALICE", self.now, "alice")
        self.consider()

    def hand_over(self, what, text="", *, user="alice", to=""):
        for key in self.state.incidents:
            request = HandOver(key, what, f"U0{user.upper()}", self.now, user, text, to and f"U0{to.upper()}", to)
            self.state.hand_overs[request.id] = request
        self.consider()

    def mute(self, scope, target, seconds, reason=""):
        mute = Mute(scope, target, self.now + seconds, "U0BOB", self.now, reason, user_name="bob")
        self.state.mutes[mute.key] = mute
        self.consider()

    def snooze(self, seconds):
        self.mute(MuteScope.INCIDENT, self.incident.id, seconds)

    def apply(self, decision):
        self.state.apply(decision)
        self.due = decision.due
        self.decisions.append(decision)
        self.incidents = {key: one for key, one in (self.incidents | decision.incidents).items() if one}
        for entry in decision.outbox:
            assert entry.id not in self._sent_ids
            self._sent_ids.add(entry.id)
            message = decision.messages[entry.message]
            document = draw(entry, message, [self.incidents[key] for key in message.incidents], self.options)
            self._show(entry, SentMessage(document, self.now, entry.channel, entry.broadcast))
            if self._on_send:
                self._on_send(entry, document)
        return decision

    def _show(self, entry, sent):
        if entry.action is Action.POST:
            assert entry.message not in self.sent
            self.sent[entry.message] = sent
        elif entry.action is Action.REPLY:
            self.sent[entry.message].replies.append(sent)
        else:
            parent = self.sent[entry.message]
            assert parent.document != sent.document, "an edit that changes nothing"
            parent.document, parent.edits = sent.document, parent.edits + 1

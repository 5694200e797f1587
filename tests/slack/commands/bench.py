"""The listener on a real socket, with a real archive and real incidents. Only the report and the logs are made up."""

import contextlib
import time

from bot.errors import LogUnavailable
from bot.model.evidence import Event, Log
from bot.model.report import Report
from bot.notify.cards.render import draw
from bot.notify.engine import Engine
from bot.notify.options import Options
from bot.notify.records import Action
from bot.notify.state import NotifyState
from bot.slack import listener
from bot.slack.blocks import render
from bot.slack.client import Client, SlackOptions
from bot.slack.listener import Listener, Sources
from bot.slack.options import ChatOptions
from bot.store import keys
from bot.store.opening import memory_store
from bot.store.replication.cache import put
from bot.store.repository import Repository
from tests.lab.waiting import wait_until
from tests.slack.commands import fleet


class Bench(contextlib.ExitStack):
    def __init__(self, slack, options=None, *, store=None, proxy=None):
        super().__init__()
        self.slack = slack
        self.report = None
        self.read_log = self._read_log
        self.logs_read = []
        self.archive = Repository(store or memory_store())
        self.archive.start()
        self.callback(self.archive.close)
        self._options = Options(channel="rollouts")
        self._state = NotifyState(started=0.0)
        self._posted = {}
        options = options or ChatOptions(("#rollouts",))
        client = Client(SlackOptions(slack.bot_token, slack.app_token, slack.api_url, proxy))
        sources = Sources(lambda: self.report, self.archive, lambda ref: self.read_log(ref), _read_events)
        channels = client.channel_ids(options.named_channels, needed=options.named_channels)
        self.listener = Listener(options, sources, client.api, slack.app_token, client.identity(), channels)
        self.callback(self.listener.stop)

    def __enter__(self):
        self.listener.start()
        wait_until(lambda: self.listener.connected, "the listener to connect", timeout=15, every=0.005)
        self.slack.wait_for_connections()
        return self

    def show(self, *rollouts, later=0.0):
        """Publishes a report, and posts the alerts that come of it."""
        self.report = Report(time.time() + later, rollouts)
        self._state.acks, self._state.mutes = self.archive.acks(), self.archive.mutes()
        self._state.hand_overs = self.archive.hand_overs()
        decision = Engine(self._options).consider(self._state, self.report, self.report.at)
        self._state.apply(decision)
        changes = [put(keys.INCIDENTS, key, found) for key, found in decision.incidents.items() if found]
        changes += [put(keys.HISTORIES, key, found) for key, found in decision.histories.items() if found]
        changes += [put(keys.MESSAGES, key, message) for key, message in decision.messages.items()]
        self._commit(changes)
        for intent in (intent for intent in decision.outbox if intent.action is Action.POST):
            message = decision.messages[intent.message]
            incidents = [self._state.incidents[key] for key in message.incidents]
            document = draw(intent, message, incidents, self._options)
            self._post(message, document, self.slack.channel_id)
            self._posted[incidents[0].name] = message, document

    def alert(self, name="sites", channel=None):
        """The set's alert. In another channel it is posted anew, as one from before a rule was set would be there."""
        message, document = self._posted[name]
        return self._post(message, document, self.slack.channel(channel).id)

    def incident(self, name="sites"):
        return next(incident for incident in self.archive.incidents() if incident.name == name)

    def wait_idle(self):
        """Until every request that was taken is done with, its file too. Silence cannot be waited for from outside."""
        lanes = [lane for lane in vars(self.listener).values() if hasattr(lane, "room")]
        wait_until(
            lambda: all(lane.room._value == listener._WAITING for lane in lanes), "the listener to idle", every=0.005
        )

    def save_run(self, ref, finished):
        log = Log(ref, finished, fleet.CAUSE, fleet.CAUSE, exit_code=1, finished=finished)
        self.archive.save_log(log, fleet.failed_log(ref))

    def _post(self, message, document, channel):
        content = render(document)
        ts = self.slack.workspace.post(
            channel, self.slack.bot_user_id, text=content["text"], blocks=content["blocks"]
        ).ts
        key = f"{message.id}/{ts}"
        self._commit([put(keys.MESSAGES, key, message), put(keys.POSTED, key, keys.Posted(channel, ts))])
        return self.slack.workspace.message(channel, ts)

    def _commit(self, changes):
        assert self.archive.replica.commit(self.archive.replica.term, changes)

    def _read_log(self, ref):
        self.logs_read.append(ref)
        failing = {f.log for rollout in self.report.rollouts for f in rollout.findings}
        if ref.pod == "setup-1":
            raise LogUnavailable("its pod is gone")
        return fleet.failed_log(ref) if ref in failing else f"{ref.owner} finished\n"


def _read_events(_cluster, namespace):
    text = f"Job of {namespace} has reached the specified backoff limit"
    return [Event("Job", "setup", "", "Warning", "BackoffLimitExceeded", text, last=time.time() - 60)]

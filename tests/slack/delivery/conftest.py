"""A real desk on a real store, speaking to the Slack stand-in, with the waits of production shortened."""

import contextlib
import time

import pytest

from bot.model.report import Report
from bot.notify.options import Options
from bot.service.notifier import Notifier
from bot.slack.client import Client, SlackOptions
from bot.slack.delivery import SlackSender
from bot.store.replication.lease import ReplicaRole
from tests.lab.slack import SlackStandIn
from tests.lab.waiting import wait_until
from tests.slack.commands.fleet import SITES, rollout
from tests.store.conftest import (  # noqa: F401 - fixtures
    log_to_pytest,
    on_redis,
    on_sqlite,
    options,
    redis_server,
    start,
)

HEALTHY, STUCK = rollout("sites", SITES), rollout("sites", SITES, "tenant-b")

_SHORTENED = {
    "bot.slack.delivery.worker._IDLE": 0.02,
    "bot.slack.delivery.worker._LONGEST_PAUSE": 0.1,
    "bot.slack.delivery.worker._HEAD_START": {ReplicaRole.CUT_OFF: 0.1, ReplicaRole.DEPUTY: 0.5},
    "bot.slack.delivery.api._POSTS": (100, 100),
    "bot.slack.delivery.api._OTHERS": (1000, 1000),
    "bot.slack.delivery.sending._LANDING": 0.05,
    "bot.slack.delivery.sending._LANDING_AFTER_TIMEOUT": 0.1,
    "bot.slack.delivery.read_back._SURVEY_EVERY": 0.2,
    "bot.slack.delivery.read_back._SURVEY_GAP": 0.0,
    "bot.slack.delivery.read_back._AUDITS": (0.1, 0.5, 1.5, 4, 10),
    "bot.service.notifier._IDLE": 0.05,
    "bot.service.notifier._STOP_WAIT": 0.2,
    "bot.service.state_writer._FILE_EVERY": 0.05,
}


def soon(condition):
    return wait_until(condition, timeout=20, every=0.01)


@pytest.fixture
def slack():
    with SlackStandIn(("rollouts", "payments")) as slack:
        yield slack


class Replica:
    def __init__(self, archive, notifier):
        self.archive, self.notifier = archive, notifier

    def show(self, *rollouts, remember=None):
        self.notifier.consider(Report(time.time(), rollouts), remember or {})

    def lead(self):
        """Gets past the first start, whose problems would be summed up as old."""
        self.show(HEALTHY)
        soon(lambda: self.archive.history("argocd/sites-tenant-b"))
        return self

    def open_incident(self):
        return soon(lambda: [incident for incident in self.archive.incidents() if incident.open])[0]

    def drained(self):
        soon(lambda: not self.notifier.outbox_size)

    def stop(self):
        self.notifier.stop()
        self.archive.close()


@pytest.fixture
def replica(slack, start, on_sqlite, monkeypatch):  # noqa: F811
    for name, value in _SHORTENED.items():
        monkeypatch.setattr(name, value)
    with contextlib.ExitStack() as started:

        def replica(store=on_sqlite, *, token=None, timeout=5.0, sender=None, **settings):
            chosen = Options(**{"channel": "#rollouts"} | settings)
            client = Client(SlackOptions(token or slack.bot_token, "", slack.api_url, timeout=timeout))
            archive = start(store)
            sender = sender(chosen) if sender else SlackSender(client, chosen, store.prefix)
            notifier = Notifier(archive, chosen, sender, lambda apps: {"apps": " ".join(apps).encode()})
            started.callback(notifier.stop)
            notifier.start()
            return Replica(archive, notifier)

        yield replica
        slack.clear_faults()


def told_once(slack, channel=None):
    """The channel's one message, once it is resolved and its thread has said so exactly once."""

    def settled():
        messages = slack.messages(channel)
        resolved = len(messages) == 1 and "resolved" in messages[0].notification.lower()
        return resolved and [r.plain[0] for r in slack.replies(messages[0])].count("✅") == 1 and messages[0]

    return slack.wait_for(settled, 20, "one resolved message with one reply that says so")

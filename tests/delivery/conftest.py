"""A real desk on a real store, speaking to the Slack stand-in, with the waits of production shortened."""

import contextlib
import time

import pytest

from bot.incidents.options import Options
from bot.model.report import Report
from bot.runtime.desk import Desk
from bot.slack.client import Client, SlackOptions
from bot.slack.delivery import SlackSender
from bot.store.lease import Role
from tests.chat.fleet import SITES, rollout
from tests.lab.slack import SlackStandIn
from tests.lab.waiting import wait_until
from tests.store.conftest import log_to_pytest, on_redis, on_sqlite, options, redis_server, start  # noqa: F401 - fixtures

HEALTHY, STUCK = rollout("sites", SITES), rollout("sites", SITES, "tenant-b")

_SHORTENED = {
    "bot.slack.delivery.courier._IDLE": 0.02,
    "bot.slack.delivery.courier._LONGEST_PAUSE": 0.1,
    "bot.slack.delivery.courier._HEAD_START": {Role.CUT_OFF: 0.1, Role.DEPUTY: 0.5},
    "bot.slack.delivery.calls._POSTS": (100, 100),
    "bot.slack.delivery.calls._OTHERS": (1000, 1000),
    "bot.slack.delivery.sending._LANDING": 0.05,
    "bot.slack.delivery.sending._LANDING_AFTER_TIMEOUT": 0.1,
    "bot.slack.delivery.upkeep._SURVEY_EVERY": 0.2,
    "bot.slack.delivery.upkeep._SURVEY_GAP": 0.0,
    "bot.slack.delivery.upkeep._AUDITS": (0.1, 0.5, 1.5, 4, 10),
    "bot.runtime.desk._IDLE": 0.05,
    "bot.runtime.desk._STOP_WAIT": 0.2,
    "bot.runtime.desk_books._FILE_EVERY": 0.05,
}


def soon(condition):
    return wait_until(condition, timeout=20, every=0.01)


@pytest.fixture
def slack():
    with SlackStandIn(("rollouts", "payments")) as slack:
        yield slack


class Replica:
    def __init__(self, archive, desk):
        self.archive, self.desk = archive, desk

    def show(self, *rollouts, remember=None):
        self.desk.consider(Report(time.time(), rollouts), remember or {})

    def lead(self):
        """Gets past the first start, whose problems would be summed up as old."""
        self.show(HEALTHY)
        soon(lambda: self.archive.history("argocd/sites-tenant-b"))
        return self

    def open_incident(self):
        return soon(lambda: [incident for incident in self.archive.incidents() if incident.open])[0]

    def drained(self):
        soon(lambda: not self.desk.outbox_size)

    def stop(self):
        self.desk.stop()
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
            desk = Desk(archive, chosen, sender, lambda apps: {"apps": " ".join(apps).encode()})
            started.callback(desk.stop)
            desk.start()
            return Replica(archive, desk)

        yield replica
        slack.clear_faults()


def told_once(slack, channel=None):
    """The channel's one message, once it is resolved and its thread has said so exactly once."""

    def settled():
        messages = slack.messages(channel)
        resolved = len(messages) == 1 and "resolved" in messages[0].notification.lower()
        return resolved and [r.plain[0] for r in slack.replies(messages[0])].count("✅") == 1 and messages[0]

    return slack.wait_for(settled, 20, "one resolved message with one reply that says so")

"""A real notifier on a real store, speaking to the Slack stand-in, with the waits of production shortened."""

import contextlib
import time
from dataclasses import replace

import pytest

from bot.model.report import Report
from bot.notify.options import Options
from bot.service.notifier import Notifier
from bot.slack.client import Client, SlackOptions
from bot.slack.delivery import SlackSender
from bot.slack.delivery.timing import DeliveryTiming
from bot.store.base import DAY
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

QUICK = DeliveryTiming(
    idle=0.03,
    longest_backoff=0.1,
    drain=0.2,
    cut_off_delay=0.1,
    deputy_delay=0.5,
    post_rate=(100, 100),
    other_rate=(1000, 1000),
    arrival=0.05,
    arrival_after_timeout=0.1,
    rule_wait=0.2,
    read_every=0.2,
    read_gap=0.0,
    rechecks=(0.1, 0.5, 1.5, 4, 10),
)


def soon(condition):
    return wait_until(condition, timeout=20, every=0.01)


@pytest.fixture
def slack():
    with SlackStandIn(("rollouts", "payments")) as slack:
        yield slack


class Replica:
    def __init__(self, repository, notifier):
        self.repository, self.notifier = repository, notifier

    def show(self, *rollouts, remember=None):
        self.notifier.consider(Report(time.time(), rollouts), remember or {})

    def lead(self):
        """Gets past the first start, whose problems would be summed up as old."""
        self.show(HEALTHY)
        soon(lambda: self.repository.history("argocd/sites-tenant-b"))
        return self

    def open_incident(self):
        return soon(lambda: [incident for incident in self.repository.incidents() if incident.open])[0]

    def drained(self):
        soon(lambda: not self.notifier.outbox_size)

    def stop(self):
        self.notifier.stop()
        self.repository.close()


@pytest.fixture
def replica(slack, start, on_sqlite):  # noqa: F811
    with contextlib.ExitStack() as started:

        def replica(store=on_sqlite, *, token=None, timeout=5.0, sender=None, timing=(), digest_at=None, **settings):
            timing = replace(QUICK, **dict(timing))
            chosen = Options(**{"channel": "#rollouts"} | settings)
            client = Client(SlackOptions(token or slack.bot_token, "", slack.api_url, timeout=timeout))
            next_digest = lambda now: digest_at and (digest_at if now < digest_at else digest_at + DAY)  # noqa: E731
            repository = start(store)
            sender = sender(chosen) if sender else SlackSender(client, chosen, store.prefix, timing)
            notifier = Notifier(
                repository, chosen, sender, lambda apps: {"apps": " ".join(apps).encode()}, timing, next_digest
            )
            started.callback(notifier.stop)
            notifier.start()
            return Replica(repository, notifier)

        yield replica
        slack.clear_faults()


def told_once(slack, channel=None):
    """The channel's one message, once it is resolved and its thread has said so exactly once."""

    def settled():
        messages = slack.messages(channel)
        resolved = len(messages) == 1 and "resolved" in messages[0].notification.lower()
        return resolved and [r.plain[0] for r in slack.replies(messages[0])].count("✅") == 1 and messages[0]

    return slack.wait_for(settled, 20, "one resolved message with one reply that says so")

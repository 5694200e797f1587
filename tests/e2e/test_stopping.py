"""SIGTERM ends the process and frees the lease, whatever hangs."""

import os
import signal
import sys

import pytest
from redis import Redis

from tests.e2e.harness import Recording, running
from tests.lab.slack import Fault
from tests.lab.waiting import wait_until
from tests.store.conftest import redis_server  # noqa: F401 - a fixture

pytestmark = pytest.mark.io

GRACE_PERIOD = 30
HANGING_PARTS = """
import threading
from bot.cli import main
from bot.service.loop import Loop
from bot.slack.listener import Listener

Loop.stop = Listener.stop = lambda _: threading.Event().wait()
main()
"""


@pytest.fixture
def store(redis_server):  # noqa: F811
    with Redis.from_url(redis_server.url) as client:
        client.flushall()
        client.url = redis_server.url
        yield client


def stops_and_frees_the_lease(bot, store):
    """A lease that runs out leaves its name in the index, so a missing name proves that it was given up."""
    wait_until(lambda: store.get("stepwatch:lease"), "the lease to be taken")
    os.kill(bot.pid, signal.SIGTERM)
    assert bot.wait(GRACE_PERIOD / 2) == 0
    assert (store.get("stepwatch:lease"), store.zscore("stepwatch:keys", "stepwatch:lease")) == (None, None)
    assert '"stopped"' in bot.output.splitlines()[-1]


def test_while_slack_rate_limits_a_socket_refresh(store):
    with running("hook-failed-1-before", redis_url=store.url) as (_, slack, bot):
        limit = slack.inject("apps.connections.open", Fault.RATE_LIMITED, seconds=600, times=None)
        slack.disconnect()
        slack.wait_for(lambda: limit.hits)
        stops_and_frees_the_lease(bot, store)
        assert "stop_timed_out" not in bot.output


def test_while_a_post_an_answer_the_listener_and_the_loop_all_hang(store):
    command = (sys.executable, "-c", HANGING_PARTS)
    with running("hook-failed-1-before", redis_url=store.url, slack_timeout="5m", command=command) as started:
        cluster, slack, bot = started
        gates = [slack.gate("chat.postMessage"), slack.gate("response_url")]
        cluster.show(Recording("hook-failed-3-failed"))
        slack.command("help")
        for gate in gates:
            gate.wait()
        stops_and_frees_the_lease(bot, store)
        assert "stop_timed_out" in bot.output
        assert store.keys("stepwatch:live/outbox/*")

"""The real 0.1.0, taken from Git, takes turns with this code on one Redis and one Slack."""

import contextlib
import re

import pytest
from redis import Redis

from tests.demo.recording import Recording
from tests.demo.replay import Replay
from tests.lab.programs import LabError
from tests.lab.slack import ONCALL, SUPPORT, Fault, SlackStandIn
from tests.lab.stepwatch import STEPWATCH, Bot, command_at
from tests.lab.waiting import wait_until
from tests.releases.seen import alerts, wait_for_card
from tests.service.scraping import metric
from tests.store.conftest import on_redis, redis_server  # noqa: F401 - fixtures

pytestmark = pytest.mark.io

RELEASE = "12c8a63"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    try:
        return command_at(RELEASE, tmp_path_factory.mktemp("released"))
    except LabError as error:
        pytest.skip(str(error))


class Install(contextlib.ExitStack):
    """One replica at a time, but for the overlap of a rolling update."""

    def __init__(self, recording, store):
        super().__init__()
        self.cluster = self.enter_context(Replay(Recording(recording), gap=0.15))
        self.slack = self.enter_context(SlackStandIn())
        self._store, self._bot = store, None

    def roll_to(self, command, **more):
        settings = {"redis_url": self._store.redis_url, "store_prefix": self._store.prefix, "owner": ONCALL}
        bot = self.enter_context(Bot(self.cluster.kubeconfig, self.slack, command=command, **settings, **more))
        if self._bot:
            self.slack.wait_for_connections(2)
            assert metric(bot, "leader") == [0]
            self.stop()
        self._bot = bot
        wait_until(lambda: metric(bot, "leader") == [1], "the new replica to lead")

    def stop(self):
        assert self._bot.terminate() == 0
        # A record that was skipped could be rebuilt from Slack, which would hide the loss.
        assert not re.search("Traceback|stored_record_unreadable|message_recovered", self._bot.output)

    def stored_incident(self):
        with Redis.from_url(self._store.redis_url) as redis:
            (key,) = redis.keys(f"{self._store.prefix}:live/incident/*")
            return redis.get(key).decode()

    def take(self, alert, user):
        self.slack.mention("ack", thread=alert, user=user)
        self.slack.wait_for(lambda: user in self.slack.current(alert).mentions)

    def posts(self):
        """Deleted ones too, since a duplicate that was removed has still notified everyone."""
        return [message.ts for message in self.slack.everything() if not message.thread_ts and not message.only_for]


def test_an_incident_keeps_its_one_message_through_an_upgrade_and_a_rollback(released, on_redis):  # noqa: F811
    with Install("hook-failed-1-before", on_redis) as install:
        cluster, slack = install.cluster, install.slack
        install.roll_to(released)
        cluster.show(Recording("hook-failed-2-retrying"))
        alert = slack.wait_for_message("is not writable")
        install.take(alert, SUPPORT)

        install.roll_to(STEPWATCH)
        cluster.show(Recording("hook-failed-3-failed"))
        slack.wait_for_message("gave up", thread=alert)
        assert SUPPORT in slack.current(alert).mentions
        assert '"attempt"' in install.stored_incident().partition("+values")[2]

        install.roll_to(released)
        cluster.show(Recording("hook-failed-4-recovered"))
        slack.wait_for_message("Step 2 passed", thread=alert)
        slack.wait_for(lambda: "Resolved" in slack.current(alert).plain)
        install.stop()
        assert install.posts() == [alert.ts]
        assert [reply.plain[0] for reply in slack.replies(alert) if reply.user != SUPPORT] == ["👀", "🛑", "✅"]


def test_a_cause_that_the_release_does_not_know_survives_a_rollback_and_the_next_upgrade(released, on_redis):  # noqa: F811
    with Install("hook-pod-preempted", on_redis) as install:
        slack = install.slack
        install.roll_to(STEPWATCH)
        alert = slack.wait_for_message("smelters")
        wait_until(lambda: '"Cause","hook_interrupted"' in install.stored_incident(), timeout=10)

        install.roll_to(released)
        install.take(alert, SUPPORT)
        wait_until(lambda: "+values" not in install.stored_incident(), "the release to write the incident again")

        install.roll_to(STEPWATCH)
        install.take(alert, ONCALL)
        wait_until(lambda: '"Cause","hook_interrupted"' in install.stored_incident())
        install.stop()
        assert install.posts() == [alert.ts]
        assert sum("cause changed" in reply.plain for reply in slack.replies(alert)) <= 1


def test_a_card_and_its_follower_outlast_a_rollback_which_leaves_them_alone(released, on_redis):  # noqa: F811
    with Install("hook-failed-1-before", on_redis) as install:
        cluster, slack = install.cluster, install.slack
        install.roll_to(STEPWATCH, release_cards=True)
        slack.command("follow sites").answer()
        # The direct message stays in the outbox, where the release could take it for an alert.
        unsendable = slack.inject("conversations.open", Fault.UNAVAILABLE, times=None)
        cluster.show(Recording("hook-failed-2-retrying"))
        card = wait_for_card(slack, "see the incident")
        slack.wait_for(lambda: unsendable.hits)
        (alert,) = alerts(slack)

        install.roll_to(released)
        card = slack.current(card)
        unsendable.clear()
        cluster.show(Recording("hook-failed-4-recovered"))
        slack.wait_for(lambda: "Resolved" in slack.current(alert).plain)
        assert (slack.current(card), sorted(install.posts())) == (card, sorted([alert.ts, card.ts]))

        install.roll_to(STEPWATCH, release_cards=True)
        assert wait_for_card(slack, "1.1.1 serves on all 4 tenants").ts == card.ts
        slack.wait_for(lambda: [message.plain[0] for message in slack.direct_messages()] == ["🔴", "✅"])
        install.stop()
        assert (len(install.posts()), slack.calls("chat.delete")) == (4, [])

"""A digest whose time falls while no replica leads."""

import json
import time
from datetime import UTC, datetime

import pytest

from bot.store.backends.sqlite import SqliteStore
from bot.store.base import Put
from tests.e2e.harness import Recording, running
from tests.lab.waiting import wait_until

pytestmark = pytest.mark.io

DUE = "live/due/digest"


def test_it_is_sent_once_after_the_restart():
    later = datetime.fromtimestamp(time.time() + 12 * 3600, UTC).replace(minute=0, second=0, microsecond=0)
    with running("hook-failed-1-before", digest_schedule=f"0 {later.hour} * * *") as (cluster, slack, bot):
        cluster.show(Recording("hook-failed-2-retrying"))
        alert = slack.wait_for_message("is not writable")
        bot.terminate()
        assert len(slack.messages()) == 1

        # Rather than wait for that hour, the test moves the stored time into the pause.
        store = SqliteStore(bot.folder / "state.db", "stepwatch")
        assert json.loads(store.get(DUE)[0]) == later.timestamp()
        store.write({DUE: Put(str(time.time()).encode())})
        store.close()
        bot.start()
        slack.wait_for_message("📋")

        bot.restart()
        cluster.show(Recording("hook-failed-3-failed"))
        slack.wait_for_message("gave up", thread=alert)
        wait_until(lambda: "stepwatch_outbox_size 0.0" in bot.get("/metrics").data.decode())
        assert len(slack.messages()) == 2

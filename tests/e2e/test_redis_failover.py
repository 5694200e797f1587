"""Two replicas on Redis Sentinel or Redis Cluster, whose primary dies with the last writes during an incident."""

import pytest

from tests.e2e.harness import Recording, running
from tests.lab.redis_groups import ClusterGroup, SentinelGroup
from tests.lab.stepwatch import Bot
from tests.lab.waiting import wait_until

pytestmark = [pytest.mark.io, pytest.mark.lab]

ERROR = "config/system/settings.php is not writable."


@pytest.mark.parametrize("mode", ["sentinel", "cluster"])
def test_an_incident_keeps_its_one_message_through_a_failover(mode):
    def stored(kind):
        return group.client().keys(f"{group.key_prefix}live/{kind}/*")

    if mode == "sentinel":
        group = SentinelGroup(password="open sesame", sentinel_password="sesame too")
        store = {"redis_sentinel_master": "argocd", "redis_sentinel_password": "sesame too"}
    else:
        group, store = ClusterGroup(password="open sesame"), {"redis_cluster": "true"}
    store |= {"redis_url": group.settings["redis_url"], "redis_password": "open sesame"}
    with (
        group,
        running("hook-failed-1-before", **store) as (cluster, slack, leader),
        Bot(cluster.kubeconfig, slack, **store) as standby,
    ):
        group.pause_replication()
        cluster.show(Recording("hook-failed-3-failed"))
        alert = slack.wait_for_message(ERROR)
        wait_until(lambda: stored("posted"), "the message's place to be stored")
        group.kill_primary()
        assert group.client(group.replica).keys("*live/incident/*") == []
        group.await_promotion()
        wait_until(lambda: stored("incident") and stored("posted"), "the lost writes to be made again")

        assert leader.terminate() == 0
        cluster.show(Recording("hook-failed-4-recovered"))
        slack.wait_for(lambda: "✅" in slack.current(alert).notification, 60, "the standby to resolve the message")
        assert [message.ts for message in slack.messages()] == [alert.ts]
        assert "Traceback" not in standby.output
        assert "sesame" not in leader.output + standby.output

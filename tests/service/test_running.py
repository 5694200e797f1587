"""The real process, as its operator sees it: probes, metrics, the heartbeat, the log, and signals."""

import json
import os
import signal

from redis import Redis

from bot.store.keys import LEASE_KEY
from tests.lab.api import write_kubeconfig
from tests.lab.processes import LOOPBACK
from tests.lab.proxy import Mode, Proxy
from tests.lab.redis_server import RedisServer
from tests.lab.slack import SlackStandIn
from tests.lab.stepwatch import Bot
from tests.lab.waiting import wait_until
from tests.service.scraping import heartbeat_receiver, metric

NO_SETS = "metadata.name=none"


def unready_for(bot, part):
    """Waits for /readyz to name this part alone. No outage is a reason to restart the pod."""

    def named():
        answer = bot.get("/readyz")
        lines = answer.data.decode().splitlines()
        return answer.status == 503 and [line.split(":")[0] for line in lines if not line.endswith(": ok")] == [part]

    wait_until(named, f"/readyz to name {part}")
    assert bot.get("/healthz").status == 200
    assert metric(bot, "ready") == [0]


def test_each_outage_shows_in_the_probes_and_passes_and_sigterm_hands_the_lease_back(lab, tmp_path):
    with (
        SlackStandIn() as slack,
        RedisServer(password="open sesame") as redis,
        Proxy(lab.cluster.port) as hub,
        heartbeat_receiver() as (receiver, beats),
    ):
        kubeconfig = write_kubeconfig(tmp_path / "config", lab.cluster.context(url=f"https://{LOOPBACK}:{hub.port}"))
        heartbeat = {"heartbeat_url": f"http://{receiver}/ping/0b5c-check", "heartbeat_interval": "1s"}
        with Bot(kubeconfig, slack, redis_url=redis.url, include=NO_SETS, log_level="debug", **heartbeat) as bot:
            wait_until(lambda: beats, "a heartbeat")
            assert metric(bot, "leader") == metric(bot, "store_up") == metric(bot, "slack_connected") == [1]
            assert metric(bot, "outbox_age_seconds") == [0]
            assert len(metric(bot, "watch_age_seconds", cluster="in-cluster", kind="Application")) == 1

            with slack.outage():
                unready_for(bot, "slack")
            redis.stop()
            unready_for(bot, "store")
            wait_until(lambda: "heartbeat_withheld" in bot.output, "the heartbeat to be withheld")
            redis.start()
            hub.switch(Mode.REFUSE)
            unready_for(bot, "hub")
            assert metric(bot, "blind_spots", cluster="in-cluster", coverage="stale")
            beats.clear()
            hub.switch(Mode.PASS)
            wait_until(lambda: beats and bot.get("/readyz").status == 200, "the bot to be well again")

            with Redis.from_url(redis.url) as store:
                wait_until(lambda: store.keys(f"*{LEASE_KEY}"), "the lease to be taken again")
                assert bot.terminate() == 0
                assert not store.keys(f"*{LEASE_KEY}")  # So a standby need not wait for it to run out.
            events = [json.loads(line)["event"] for line in bot.output.splitlines()]
            assert events[-1] == "stopped"
            secrets = (slack.bot_token, slack.app_token, lab.cluster.token, "sesame", "0b5c-check")
            assert not [secret for secret in secrets if secret in bot.output]


def test_sigterm_ends_a_start_that_hangs_on_slack(lab):
    with SlackStandIn() as slack, slack.gate("auth.test") as gate:
        bot = Bot(lab.kubeconfig, slack, include=NO_SETS, slack_timeout="5m")
        try:
            bot.launch()
            gate.wait()
            # Python notices a signal that comes just before a blocking call only when that call ends, or is cut.
            wait_until(lambda: not bot.running or os.kill(bot.pid, signal.SIGTERM), "the exit", timeout=60, every=1)
            assert bot.wait() == 0
            assert "Traceback" not in bot.output
        finally:
            bot.__exit__()

"""Requests are acked and answered under load, across replicas, through a proxy, and after the socket is lost."""

import contextlib
import threading
from urllib.parse import urlsplit

import pytest
from structlog.testing import capture_logs

from bot.slack.client import Client, SlackOptions
from bot.slack.connection import Connection
from bot.store.base import StoreOptions
from bot.store.opening import open_store
from tests.lab.processes import LOOPBACK
from tests.lab.proxy import Mode, Proxy
from tests.lab.redis_server import RedisServer
from tests.lab.slack import Fault, SlackStandIn
from tests.slack.commands import fleet
from tests.slack.commands.bench import Bench
from tests.slack.commands.web_proxy import WebProxy

pytestmark = pytest.mark.io


@pytest.fixture
def hanging_cluster(bench):
    released = threading.Event()
    bench.read_log = lambda ref: released.wait(60) and "at last"
    yield released
    released.set()


def test_fifty_requests_are_acked_and_others_answered_while_a_cluster_hangs(bench, slack, hanging_cluster):
    alert = bench.alert()
    waiting = [slack.command("logs tenant-b") for _ in range(50)]
    assert all(request.acked() for request in waiting)
    assert "stuck" in slack.command("status").answer().plain
    assert "stuck" in slack.mention("why", thread=alert).answer().plain
    assert not any(request.answers for request in waiting)

    hanging_cluster.set()
    assert all("at last" in request.answer().plain for request in waiting)


def test_past_the_limit_of_waiting_requests_people_are_told_at_once(bench, slack, hanging_cluster):
    for _ in range(4):
        assert all(request.acked() for request in [slack.command("logs tenant-b") for _ in range(50)])
    assert "Too many questions" in slack.command("logs tenant-b").answer().plain


def test_a_link_button_is_acked_and_nothing_more(bench, slack):
    link = {"type": "button", "url": "https://argo.example/", "text": {"type": "plain_text", "text": "Open"}}
    slack.client().chat_postMessage(channel="rollouts", text="t", blocks=[{"type": "actions", "elements": [link]}])
    click = slack.click(slack.messages()[-1], "Open")
    assert click.acked()
    bench.wait_idle()
    assert click.answers == []


@pytest.mark.lab
def test_two_replicas_answer_each_mention_once_however_often_it_is_delivered(slack):
    with RedisServer() as redis:
        first, second = (Bench(slack, store=open_store(StoreOptions(redis.url))) for _ in range(2))
        with first, second:
            first.show(*fleet.both_stuck())
            second.report, alert = first.report, first.alert()
            slack.wait_for(lambda: second.archive.thread(alert.channel, alert.ts), what="the standby to catch up")
            for _ in range(8):
                mention = slack.mention("logs backup", thread=alert)
                assert "tenant-b: PreSync hook Job/backup" in mention.answer().plain
                assert all(slack.redeliver(mention) for _ in range(3))
                assert slack.edit_mention(mention, "status").acked()
            first.wait_idle()
            second.wait_idle()
            assert sum(reply.user == slack.bot_user_id for reply in slack.replies(alert)) == 8
            assert first.logs_read and second.logs_read


@pytest.mark.parametrize("reason", ["refresh_requested", None])
def test_a_request_right_after_a_new_connection_is_acked_in_time(reason):
    with SlackStandIn(ack_seconds=2.5) as slack, Bench(slack):
        slack.command("help").answer()
        slack.disconnect(reason)
        slack.wait_for(lambda: len(slack.calls("apps.connections.open")) == 2 and slack.connections == 1, 15)
        request = slack.command("help")
        assert request.acked()
        assert "Type /rollout" in request.answer().plain


def test_routine_refreshes_reconnect_without_a_pause(slack):
    with Bench(slack), capture_logs() as logged:
        for opened, reason in enumerate(["warning", "refresh_requested"], 2):
            slack.disconnect(reason)
            slack.wait_for(lambda: sum(line["event"] == "slack_connected" for line in logged) == opened - 1)  # noqa: B023
            slack.wait_for(lambda: slack.connections == 1)
    assert "slack_not_connected" not in [line["event"] for line in logged]


def test_a_quiet_socket_stays_and_one_that_answers_no_ping_is_replaced(slack):
    client = Client(SlackOptions(slack.bot_token, slack.app_token, slack.api_url))
    with Proxy(urlsplit(slack.api_url).port) as wire, contextlib.ExitStack() as stack:
        slack.workspace.socket_url = f"ws://{LOOPBACK}:{wire.port}/"
        connection = Connection(client.api, slack.app_token, client.identity(), lambda _: None, ping_after=0.2)
        stack.callback(connection.stop)
        connection.start()
        slack.wait_for(lambda: slack.workspace.pings > 6)
        assert len(slack.calls("apps.connections.open")) == 1
        wire.switch(Mode.SILENT)
        slack.wait_for(lambda: len(slack.calls("apps.connections.open")) == 2)


def test_it_connects_later_when_slack_is_away_at_the_start(slack):
    slack.inject("apps.connections.open", Fault.DOWN)
    with Bench(slack):
        assert "Type /rollout" in slack.command("help").answer().plain


@pytest.fixture
def proxy(slack, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    for name in "NO_PROXY", "no_proxy":
        monkeypatch.setenv(name, "nothing.invalid")
    with WebProxy(slack, tmp_path / "ca.pem") as started:
        yield started


def test_the_socket_calls_answers_and_files_all_go_through_a_proxy(slack, proxy):
    with Bench(slack, proxy=proxy.url) as bench:
        bench.show(*fleet.both_stuck())
        assert "is in your direct messages" in slack.command("logs tenant-b").answer().plain
    assert set(proxy.passed) == {"CONNECT", "api", "respond", "upload"}


def test_no_proxy_holds_for_the_socket_too(slack, proxy, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Bench(slack, proxy=proxy.url):
        slack.command("help").answer()
    assert proxy.passed == []


def test_a_proxy_that_refuses_is_logged_without_its_password(slack, proxy):
    proxy.tunnels_allowed = False
    bench = Bench(slack, proxy=proxy.url)
    with capture_logs() as logged:
        bench.listener.start()
        cause = slack.wait_for(lambda: [line["cause"] for line in logged if "cause" in line])[0]
    bench.close()
    assert "407" in cause
    assert "hunter2" not in str(logged)

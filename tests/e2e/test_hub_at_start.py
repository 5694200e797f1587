"""A hub that is away or busy when `stepwatch run` starts is waited for. A wrong setting is not."""

import contextlib
import json
from urllib.parse import urlsplit

import pytest

from tests.cluster.support import MockServer, write_config
from tests.demo.replay import Replay
from tests.e2e.harness import Recording
from tests.lab.processes import LOOPBACK, listens
from tests.lab.proxy import Mode, Proxy
from tests.lab.slack import SlackStandIn
from tests.lab.stepwatch import Bot, stepwatch
from tests.lab.throttling import throttled
from tests.lab.waiting import wait_until

pytestmark = pytest.mark.io


@pytest.fixture
def install(tmp_path):
    """A bot that is not yet started, with a proxy on its way to the hub."""
    with Replay(Recording("hook-failed-3-failed")) as cluster, SlackStandIn() as slack:
        server = json.loads(cluster.kubeconfig.read_text())["clusters"][0]["cluster"]["server"]
        with Proxy(urlsplit(server).port) as hub, contextlib.ExitStack() as stack:
            bot = Bot(write_config(tmp_path / "config", {"hub": f"http://{LOOPBACK}:{hub.port}"}), slack)
            stack.push(bot)
            yield cluster, hub, slack, bot


def launch(bot):
    bot.launch()
    wait_until(lambda: listens(urlsplit(bot.url).port) or not bot.running, "the probes")
    assert bot.running, bot.output


def test_a_hub_that_is_away_and_then_busy_is_waited_for(install):
    _, hub, slack, bot = install
    hub.switch(Mode.REFUSE)
    launch(bot)
    wait_until(lambda: "connection refused" in bot.output, "the reason in the log")
    with throttled(hub) as asked:
        hub.switch(Mode.PASS)
        wait_until(lambda: "HTTP 429" in bot.output, "the new reason in the log")
        ready = bot.get("/readyz")
        assert (ready.status, bot.get("/healthz").status, bot.get("/metrics").status) == (503, 200, 200)
        assert "hub: does not answer" in ready.data.decode()
        assert len(asked) <= 3
    slack.wait_for_message("is not writable", timeout=30)
    wait_until(lambda: bot.get("/readyz").status == 200, "readiness")
    assert len(slack.messages()) == 1
    assert "Traceback" not in bot.output


def test_a_silent_hub_holds_up_neither_the_probes_nor_a_stop(install):
    _, hub, _, bot = install
    hub.switch(Mode.SILENT)
    launch(bot)
    assert bot.get("/readyz").status == 503
    assert bot.terminate() == 0
    assert "stop_timed_out" not in bot.output


def test_a_missing_right_ends_it_with_the_remedy(install):
    cluster, _, _, bot = install
    cluster.forbidden.add("applications")
    bot.launch()
    assert bot.wait() == 2
    assert "Grant list and watch" in bot.output


def test_an_address_that_is_not_an_api_servers_ends_it_with_the_remedy(tmp_path):
    with MockServer(lambda request: request.reply("<html>Sign in</html>")) as server:
        done = stepwatch(server.kubeconfig(tmp_path), "run", "--dry-run")
    assert done.returncode == 2
    assert "does not answer as Kubernetes does. Check that context's server address" in done.stderr

"""The settings that say how to reach the cluster, Argo CD, Slack and the store, given to the real process."""

import contextlib
import json
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import trustme
import urllib3
from redis import Redis

from tests.demo.replay import Replay
from tests.e2e.harness import Recording, running
from tests.lab.processes import LOOPBACK, free_port, listens
from tests.lab.proxy import Mode, Proxy
from tests.lab.redis_server import RedisServer
from tests.lab.slack import SlackStandIn
from tests.lab.stepwatch import Bot, stepwatch
from tests.lab.waiting import wait_until
from tests.slack.commands.web_proxy import WebProxy

pytestmark = pytest.mark.io

ERROR = "config/system/settings.php is not writable."


@pytest.fixture(scope="module")
def cluster():
    with Replay(Recording("hook-failed-3-failed")) as replay:
        yield replay


@contextlib.contextmanager
def argocd_api(ca_file):
    """Yields its URL, and the first part of each request's path with its credentials."""
    calls = set()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            calls.add((self.path.split("/")[1], self.headers["Authorization"]))
            self.send_response(200)
            self.send_header("Content-Length", "2")
            self.end_headers()
            self.wfile.write(b"{}")

        def log_message(self, *_):
            pass

    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.cert_pem.write_to_path(ca_file)
    authority.issue_cert(LOOPBACK).configure_cert(tls)
    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"https://{LOOPBACK}:{server.server_port}", calls
        finally:
            server.shutdown()


def test_argocd_is_asked_with_the_token_once_its_certificate_is_trusted(cluster, tmp_path):
    with argocd_api(tmp_path / "ca.pem") as (url, calls):

        def asks(trust):
            calls.clear()
            addresses = {"argocd_url": f"{url}/people", "argocd_api_url": f"{url}/bots"}
            assert ERROR in stepwatch(cluster.kubeconfig, "status", argocd_token="t0ken", **addresses, **trust).stdout
            return calls

        assert asks({}) == set()
        assert asks({"argocd_ca_file": tmp_path / "ca.pem"}) == {("bots", "Bearer t0ken")}
        assert asks({"argocd_insecure": "true"}) == {("bots", "Bearer t0ken")}


def test_the_kubeconfig_and_the_context_choose_the_cluster(cluster, tmp_path):
    config = json.loads(cluster.kubeconfig.read_text()) | {"current-context": "no-such-context"}
    (tmp_path / "chosen").write_text(json.dumps(config))
    # In capitals, because the helper has a parameter of that name for the variable KUBECONFIG.
    done = stepwatch(tmp_path / "missing", "status", KUBECONFIG=tmp_path / "chosen", context="replay")
    assert "sites is stuck" in done.stdout


def test_a_kind_past_a_limit_is_given_up():
    recording = Recording("hook-failed-3-failed")
    for number in range(600):  # Memory is checked once in 500 objects.
        recording.add_copy(recording.all("Service")[0], name=f"copy-{number}")
    with Replay(recording) as cluster:
        assert "the limit of 100." in stepwatch(cluster.kubeconfig, "status", most_objects=100).stderr
        if sys.platform == "linux":
            assert "fit into 2 MiB of memory" in stepwatch(cluster.kubeconfig, "status", memory_limit="2Mi").stderr


def test_a_cluster_that_stops_answering_is_reported_within_the_timeouts(cluster, tmp_path):
    config = json.loads(cluster.kubeconfig.read_text())
    server = config["clusters"][0]["cluster"]
    with Proxy(urlsplit(server["server"]).port) as hub, SlackStandIn() as slack:
        server["server"] = f"http://{LOOPBACK}:{hub.port}"
        (tmp_path / "config").write_text(json.dumps(config))
        with Bot(tmp_path / "config", slack, cluster_timeout="1s", watch_seconds="1s", blind_after="0s"):
            hub.switch(Mode.SILENT)
            # With the default timeout of 15 s, or the default delay of 5 min, this would come too late.
            slack.wait_for_message("is blind to the hub cluster", timeout=14)


def test_slack_is_reached_through_its_proxy_with_both_tokens(cluster, tmp_path):
    with SlackStandIn() as slack, WebProxy(slack, tmp_path / "ca.pem") as proxy:
        done = stepwatch(
            cluster.kubeconfig,
            "doctor",
            slack_api_url=slack.api_url,
            slack_channel="#rollouts",
            slack_bot_token=slack.bot_token,
            slack_app_token=slack.app_token,
            slack_proxy=proxy.url,
        )
        answered = [call.method for call in slack.calls() if not call.error]
        assert {"auth.test", "apps.connections.open"} <= set(answered), done.stdout
        assert proxy.passed.count("api") == len(slack.calls())


def test_the_probes_are_served_at_the_address_given(cluster):
    port = free_port()
    with contextlib.ExitStack() as stack:
        bot = Bot(cluster.kubeconfig, None, http_host=LOOPBACK, http_port=port)
        stack.push(bot)
        bot.launch()
        wait_until(lambda: listens(port), "the port to open")
        assert urllib3.request("GET", f"http://{LOOPBACK}:{port}/healthz").status == 200
        if sys.platform == "linux":
            assert f"0100007F:{port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text()


@pytest.mark.lab
def test_redis_is_reached_with_its_ca_and_password_and_keeps_keys_by_prefix_and_retention():
    with RedisServer(password="open sesame", tls=True) as redis:
        with running(
            "hook-failed-3-failed",
            redis_url=f"rediss://:wrong@{LOOPBACK}:{redis.port}/0",
            redis_password="open sesame",
            redis_ca_file=redis.ca_file,
            store_prefix="eu",
            retention="2h",
        ) as (_, slack, bot):
            slack.wait_for_message(ERROR)
            assert bot.terminate() == 0
        with Redis.from_url(redis.url, ssl_ca_certs=str(redis.ca_file), decode_responses=True) as store:
            lives = {key: store.ttl(key) for key in store.scan_iter()}
    assert [key for key in lives if not key.lstrip("{").startswith("eu")] == []
    assert 3600 < max(life for key, life in lives.items() if "log" in key) <= 7200

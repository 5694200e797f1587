import socket

import pytest
import urllib3
from prometheus_client import generate_latest
from structlog.testing import capture_logs

from bot.errors import UserError
from bot.model.causes import Cause
from bot.model.report import Finding, Report, Rollout, Severity, State, Tenant, Verdict
from bot.notify.records import Ack, Incident, Topic
from bot.service.health import metrics
from bot.service.health.heartbeat import beat
from bot.service.health.server import ProbeServer
from tests.lab.processes import LOOPBACK, free_port
from tests.service.scraping import heartbeat_receiver, samples, serving, values, well

pytestmark = pytest.mark.io


def scrape(components):
    return generate_latest(metrics.registry(components)).decode()


def rollout(name, state, tenants=1, kind="ApplicationSet"):
    key = f"{kind}/argocd/{name}"
    members = tuple(Tenant(f"{name}-{n}", "argocd", str(n), key, verdict=Verdict.BEHIND) for n in range(tenants))
    findings = tuple(Finding(Cause.HOOK_FAILED, Severity.FAULT, "Job/setup", "", "", app=t.app) for t in members)
    return Rollout(key, name, "argocd", state=state, step=2, tenants=members, findings=findings)


def alarm(name, **fields):
    return Incident(name, Topic.FAULT, f"Application/argocd/{name}", name, 100, **fields)


@pytest.mark.parametrize(
    ("spoil", "alive", "ready", "beats"),
    [
        pytest.param(lambda bot: None, 200, 200, True, id="well"),
        pytest.param(lambda bot: setattr(bot.loop, "idle_for", 500), 503, 503, False, id="loop hangs"),
        pytest.param(lambda bot: setattr(bot.notifier, "idle_for", 500), 503, 503, False, id="notifier hangs"),
        pytest.param(lambda bot: setattr(bot.notifier, "failure", KeyError()), 503, 503, False, id="notifier died"),
        pytest.param(lambda bot: setattr(bot.loop, "report", None), 200, 503, False, id="still listing"),
        pytest.param(lambda bot: setattr(bot.notifier, "outbox_age", 400), 200, 200, False, id="outbox stuck"),
        pytest.param(lambda bot: setattr(bot.notifier, "leader", False), 200, 200, False, id="standby"),
    ],
)
def test_each_signal_answers_its_own_question(spoil, alive, ready, beats):
    spoil(bot := well())
    with serving(bot) as address, heartbeat_receiver() as (receiver, calls):
        assert urllib3.request("GET", f"http://{address}/healthz").status == alive
        assert urllib3.request("HEAD", f"http://{address}/readyz?verbose").status == ready
        beat(f"http://{receiver}/ping", bot)
    assert bool(calls) == beats


def test_a_silent_client_holds_up_no_probe():
    with serving(well()) as address, socket.create_connection((LOOPBACK, int(address.split(":")[1]))):
        assert urllib3.request("GET", f"http://{address}/healthz", timeout=4, retries=False).status == 200
        assert urllib3.request("GET", f"http://{address}/other").status == 404


def test_with_no_host_as_in_the_chart_ipv4_is_served():
    server = ProbeServer("", 0, well())
    server.start()
    try:
        assert urllib3.request("GET", f"http://{LOOPBACK}:{server.port}/healthz").status == 200
    finally:
        server.stop()


def test_a_port_in_use_is_named_with_its_setting():
    with socket.create_server((LOOPBACK, 0)) as taken, pytest.raises(UserError, match=r"in use.*STEPWATCH_HTTP_PORT"):
        ProbeServer(LOOPBACK, taken.getsockname()[1], well()).start()


def test_the_heartbeat_signs_in_with_the_urls_login():
    with heartbeat_receiver() as (receiver, calls):
        beat(f"http://bot:p%40ss@{receiver}/ping?check=1", well())
    assert calls == [("/ping?check=1", "Basic Ym90OnBAc3M=")]


def test_a_failed_heartbeat_is_logged_without_its_url():
    with heartbeat_receiver(status=500) as (receiver, _), capture_logs() as logged:
        for url in (f"{receiver}/s3cret", f"{LOOPBACK}:{free_port()}/s3cret", f"{receiver}/s3cret-ü"):
            beat(f"http://{url}", well())
    assert [line["event"] for line in logged] == ["heartbeat_failed"] * 3
    assert logged[0]["error"] == "HTTP 500"
    assert "s3cret" not in str(logged)


def test_a_set_has_as_many_series_with_2500_failing_tenants_as_with_one():
    small, large = well(), well()
    small.loop.report = Report(0, (rollout("sites", State.STALLED),))
    large.loop.report = Report(0, (rollout("sites", State.STALLED, 2500),))
    assert len(samples(scrape(large))) == len(samples(scrape(small)))
    assert values(scrape(large), "set_faults", set="sites", cause="hook_failed") == [2500]


def test_of_5000_plain_apps_those_in_trouble_keep_their_series():
    ack = Ack("", "U1", 0)
    bot = well([*(alarm(f"app-{n}", ack=ack) for n in range(4999)), alarm("last")])
    calm = (rollout(f"app-{n}", State.COMPLETE, kind="Application") for n in range(4999))
    bot.loop.report = Report(0, (*calm, rollout("last", State.STALLED, kind="Application")))
    text = scrape(bot)
    assert len(samples(text)) < 3000
    assert values(text, "set_stuck_step", set="last") == [2]
    assert values(text, "incident_acked", set="last") == [0]
    assert values(text, "sets_omitted") == [4800]
    assert values(text, "tenants", verdict="behind") == values(text, "incidents", topic="fault") == [5000]


def test_a_step_that_is_merely_running_is_not_stuck():
    bot = well()
    bot.loop.report = Report(0, (rollout("sites", State.PROGRESSING),))
    assert values(scrape(bot), "set_stuck_step") == [0]


def test_what_a_replica_cannot_know_is_absent_rather_than_zero():
    bot = well([alarm("sites")])
    bot.loop.report, bot.repository.away = None, "refused"
    assert values(scrape(bot), "incident_acked") == [0]
    bot.notifier.leader = False
    assert values(scrape(bot), "incident_acked") == values(scrape(bot), "sets") == []

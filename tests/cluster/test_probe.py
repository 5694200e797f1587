"""The pod proxy, on a mock: the lab's pods have made-up addresses, which nothing may dial."""

import pytest

from bot.cluster.fleet.fetch import probe as probing
from bot.model.base import HUB
from bot.model.evidence import Probe, ProbeRef
from tests.cluster.support import MockServer, pod, quiet_cluster, running, until

pytestmark = pytest.mark.io

WEB = pod("web", namespace="shop", uid="u1")


@pytest.fixture
def ask(tmp_path):
    def answer(request):
        if "/proxy/" in request.route:
            request.server.pod(request)
        else:
            quiet_cluster(request, [WEB])

    with MockServer(answer) as server, running(server.kubeconfig(tmp_path), standalone="shop") as fleet:

        def asked(probe, pod_answer, name="web", namespace="shop"):
            server.pod = pod_answer
            fleet.want([ProbeRef(HUB, namespace, name, "u1", probe)])
            until(fleet, lambda: not fleet.pending)
            return fleet.world.objects(HUB, namespace).answers.get(name), [p for p in server.paths if "prox" in p]

        yield asked


@pytest.mark.parametrize(
    ("read", "argument", "body", "version"),
    [
        ("body", "", "1.1.0\r\n", "1.1.0"),
        ("json", "build.version", '\ufeff{"build": {"version": "1.1.0"}}', "1.1.0"),
        ("json", "app.version", '{"app.version": 1.10}', "1.10"),
        ("json", "parts.1.tag", '{"parts": [{}, {"tag": "v2"}]}', "v2"),
        ("header", "x-version", "x" * 100_000, "3.0"),
        ("pattern", r'content="([\d.]+)"', '<meta content="1.1.0">', "1.1.0"),
        ("pattern", r"\d+\.\d+", "site 4.2 ready", "4.2"),
    ],
    ids=range(7),
)
def test_the_version_is_read_from_where_the_probe_says(read, argument, body, version, ask):
    answer, paths = ask(Probe("8080", "/about?full=1", read, argument), lambda r: r.reply(body, X_Version="3.0"))
    assert (answer.version, answer.error) == (version, "")
    assert paths == ["/api/v1/namespaces/shop/pods/web:8080/proxy/about?full=1"]


@pytest.mark.parametrize(
    ("read", "argument", "reply", "says"),
    [
        ("body", "", ("<html>\n</html>",), "not a version"),
        ("body", "", ("x" * 100_000,), "larger than the limit"),
        ("body", "", ({"message": "password=hunter2"}, 500), "answered HTTP 500"),
        ("body", "", ({"message": 'cannot get resource "pods/proxy"'}, 403), "pods/proxy is forbidden"),
        ("json", "version", ("[" * 50_000,), "not JSON"),
        ("json", "version", ({"version": {"major": 1}},), "no text or number at version"),
        ("header", "X-Build", ("",), "no header X-Build"),
        ("pattern", "(a+)+$", ("a" * 50_000 + "!",), "does not match"),
        ("pattern", "(?<=v)1", ("v1",), "not valid RE2"),
    ],
    ids=range(9),
)
def test_an_answer_that_is_no_version_is_an_error(read, argument, reply, says, ask):
    answer, _ = ask(Probe("80", "/", read, argument), lambda request: request.reply(*reply))
    assert not answer.version and says in answer.error and "hunter2" not in answer.error


def test_a_redirect_is_not_followed(ask):
    answer, paths = ask(Probe("80", "/"), lambda request: request.reply("", 302, Location="/proxy/elsewhere"))
    assert (answer.error, len(paths)) == ("it answered HTTP 302", 1)


def test_an_answer_that_drips_is_given_up(ask, monkeypatch):
    def drops(server):
        while not server.ended.wait(0.02):
            yield b"1"

    monkeypatch.setattr(probing, "_SECONDS", 0.3)
    answer, _ = ask(Probe("80", "/"), lambda request: request.stream(drops(request.server)))
    assert not answer.version and answer.error in ("the answer took more than 0.3 s", "it did not answer in time")


@pytest.mark.parametrize(
    "probe",
    [
        Probe("80", "/../../other"),
        Probe("80", "/%2e%2e/other"),
        Probe("80", "/%252e"),
        Probe("80/log?", "/"),
        Probe("0", "/"),
    ],
)
def test_a_probe_cannot_leave_its_pod(probe, ask):
    answer, paths = ask(probe, lambda request: request.reply("1.0.0"))
    assert "the probe's" in answer.error and paths == []


@pytest.mark.parametrize("target", [{"name": "other"}, {"namespace": "other"}])
def test_only_watched_pods_are_asked(target, ask):
    assert ask(Probe("80", "/"), lambda request: request.reply("1.0.0"), **target) == (None, [])

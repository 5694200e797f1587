"""Logs and events through the real API server, and what is kept of them."""

import json

import pytest
from msgspec.structs import replace

from bot.cluster.fleet.fetch import retention
from bot.cluster.fleet.fetch.sources import EvidenceReader
from bot.cluster.snapshot.writing import write_snapshot
from bot.errors import LogUnavailable, UserError
from bot.model.base import HUB
from bot.model.evidence import EventsRef, Log, LogRef, runs
from bot.model.world import World
from tests.cluster.support import MockServer, opened, pod, quiet_cluster, running, until
from tests.lab.manifests import SETUP_FAILS, hook
from tests.lab.node.script import Script
from tests.lab.platform import unique
from tests.lab.waiting import wait_until

pytestmark = pytest.mark.io


@pytest.fixture
def shop(lab):
    lab.cluster.create_namespace(name := unique("logs"))
    yield name
    lab.cluster.delete("Namespace", name)


@pytest.fixture
def saved():
    return []


@pytest.fixture
def fleet(lab, shop, saved):
    with running(lab.kubeconfig, standalone=shop, on_log=lambda log, text: saved.append((log, text))) as found:
        yield found


def test_a_failed_hooks_log_is_saved_unasked_and_outlives_its_pod(lab, shop, fleet, saved, tmp_path):
    script = Script(log=f"url postgres://app:s3cretpw@db/app\n{SETUP_FAILS.log}", exit=1)
    lab.cluster.apply(hook("1.1.0", script), namespace=shop)
    (log,) = until(fleet, lambda: list(fleet.world.objects(HUB, shop).logs.values()))
    assert (log.exit_code, log.ref.owner) == (1, "setup") and "is not writable" in log.headline
    until(fleet, lambda: not fleet.pending)
    assert saved == [(log, fleet.read_log(log.ref))] and "s3cretpw" not in saved[0][1]
    write_snapshot(tmp_path / "snapshot", fleet.capture())
    snapshot = opened(tmp_path / "snapshot")
    assert snapshot.read_log(log.ref) == saved[0][1] and snapshot.read_events(HUB, shop)

    lab.cluster.delete("Job", "setup", shop)
    until(fleet, lambda: not fleet.world.objects(HUB, shop).pods)
    fleet.want([log.ref])
    assert not fleet.pending and fleet.world.objects(HUB, shop).logs == {log.ref.key: log}
    with pytest.raises(LogUnavailable, match="pod is gone"):
        fleet.read_log(log.ref)


def test_each_run_of_a_restarting_hook_is_saved_under_its_own_number(lab, shop, fleet, saved):
    script = Script(log="run {run} failed", exit=1)
    lab.cluster.apply(hook("1.1.0", script, kind="Pod", pod={"restartPolicy": "OnFailure"}), namespace=shop)
    until(fleet, lambda: len(saved) >= 2)
    assert sorted((log.ref.run, text.strip()) for log, text in saved)[:2] == [(0, "run 1 failed"), (1, "run 2 failed")]


def test_a_hook_that_its_deadline_removes_leaves_its_log(lab, shop, fleet, saved):
    script = Script(log="waiting for the lock", hangs=True, stops_after=2)
    lab.cluster.apply(hook("1.1.0", script), namespace=shop)
    until(fleet, lambda: any(pod.phase == "Running" for pod in fleet.world.objects(HUB, shop).pods.values()))
    lab.cluster.patch("Job", "setup", shop, {"spec": {"activeDeadlineSeconds": 1}})
    log, text = until(fleet, lambda: saved[0])
    assert log.exit_code is None and "waiting for the lock" in text


def test_a_long_log_keeps_its_end_and_marks_the_cut(lab, shop, fleet, saved):
    lab.cluster.apply(hook("1.1.0", Script(log="the end", noise=3_000_000, exit=1)), namespace=shop)
    _, text = until(fleet, lambda: saved[0])
    assert text.startswith("[… earlier output cut …]") and text.endswith("the end\n") and len(text) < 1_000_100


def test_events_are_fetched_once_however_often_they_are_wanted(lab, shop, fleet):
    lab.cluster.apply(hook("1.1.0", Script(pull="not_found")), namespace=shop)
    until(fleet, lambda: any(event.type == "Warning" for event in fleet.read_events(HUB, shop)))
    fleet.want([EventsRef(HUB, shop)] * 3)
    assert fleet.pending == 1
    until(fleet, lambda: fleet.world.objects(HUB, shop).events)
    fleet.want([EventsRef(HUB, shop)])
    assert fleet.pending == 0


def test_nothing_is_read_outside_the_watched_namespaces(fleet):
    with pytest.raises(UserError, match="not watched"):
        fleet.read_events(HUB, "argocd")
    with pytest.raises(LogUnavailable, match="no watched app"):
        fleet.read_log(LogRef(HUB, "argocd", "some-pod", "uid", "main"))


def _restarted(restarts):
    status = {"name": "web", "restartCount": restarts, "state": {"terminated": {"exitCode": 1}}}
    status["lastState"] = status["state"] if restarts else {}
    return pod("web", namespace="shop", uid="u1") | {"status": {"containerStatuses": [status]}}


def test_a_restart_during_the_request_does_not_swap_two_runs(tmp_path):
    def answer(request):
        if request.route.endswith("/log"):
            request.reply("first run" if request.query["previous"] == "true" else "second run")
        elif request.route.endswith("/pods/web"):
            request.reply(json.dumps(_restarted(1)))
        else:
            quiet_cluster(request, [_restarted(0)])

    with MockServer(answer) as server, running(server.kubeconfig(tmp_path), standalone="shop") as fleet:
        ((ref, _),) = runs(HUB, fleet.world.objects(HUB, "shop").pods["web"])
        assert fleet.read_log(ref) == "first run"


def _of_a_hook(state, **metadata):
    document = pod("setup", namespace="shop", uid="u1", annotations={"argocd.argoproj.io/hook": "PreSync"}, **metadata)
    return document | {"status": {"containerStatuses": [{"name": "web", "state": state}]}}


RUNNING, EXITED = {"running": {"startedAt": "2026-01-01T00:00:00Z"}}, {"terminated": {"exitCode": 0}}
DELETED = {"deletionTimestamp": "2026-01-01T00:05:00Z"}


@pytest.mark.parametrize(
    ("metadata", "states", "passed"),
    [({}, [EXITED], True), (DELETED, [EXITED], False), (DELETED, [RUNNING, EXITED], False)],
)
def test_a_hook_that_exits_with_0_because_it_is_stopped_has_not_passed(metadata, states, passed, tmp_path, monkeypatch):
    began, ended = _of_a_hook(RUNNING), _of_a_hook(EXITED, **metadata)
    saved, read = [], EvidenceReader.log

    def read_after_the_end(evidence, *arguments):
        wait_until(lambda: dict(runs(HUB, evidence.world.objects(HUB, "shop").pods["setup"]))[arguments[0]], "the end")
        return read(evidence, *arguments)

    monkeypatch.setattr(EvidenceReader, "log", read_after_the_end)

    def events(over):
        for state in states:
            yield json.dumps({"type": "MODIFIED", "object": _of_a_hook(state, **metadata)}).encode() + b"\n"
        over.wait(60)

    def answer(request):
        if request.route.endswith("/log"):
            request.reply("waiting for the lock")
        elif request.route.endswith("/pods/setup"):
            request.reply(ended)
        elif request.route.endswith("/pods") and "watch" in request.query:
            request.stream(events(request.server.ended))
        else:
            quiet_cluster(request, [began])

    with (
        MockServer(answer) as server,
        running(server.kubeconfig(tmp_path), standalone="shop", on_log=lambda log, _: saved.append(log)) as fleet,
    ):
        until(fleet, lambda: len(saved) == len(states))
    assert {(log.exit_code, log.passed) for log in saved} == {(0, passed)}


def test_a_log_that_could_not_be_read_is_tried_again_unasked(tmp_path):
    replies = [("the cause",), ({"message": "error dialing backend"}, 500)]

    def answer(request):
        if request.route.endswith("/log"):
            request.reply(*replies.pop())
        elif request.route.endswith("/pods/web"):
            request.reply(_restarted(0))
        else:
            quiet_cluster(request, [_restarted(0)])

    with MockServer(answer) as server, running(server.kubeconfig(tmp_path), standalone="shop") as fleet:
        objects = fleet.world.objects(HUB, "shop")
        ((ref, _),) = runs(HUB, objects.pods["web"])
        fleet.want([ref])
        assert until(fleet, lambda: objects.logs[ref.key]).error == "error dialing backend"
        until(fleet, lambda: objects.logs[ref.key].excerpt == "the cause")


def test_of_endless_retries_the_newest_logs_are_kept_for_a_week():
    world, ref = World(), LogRef(HUB, "shop", "setup", "", "main", owner="setup")
    for attempt in range(200):
        world.put_log(log := Log(replace(ref, pod_uid=str(attempt)), fetched=attempt))
        retention.trim_namespace(world, log)
    assert [log.fetched for log in world.objects(HUB, "shop").logs.values()] == list(range(180, 200))
    retention.trim_world(world, now=7 * 86_400 + 199)
    assert [log.fetched for log in world.objects(HUB, "shop").logs.values()] == [199]


def test_logs_of_runs_that_passed_neither_pile_up_nor_push_out_a_failure():
    world, ref = World(), LogRef(HUB, "shop", "setup", "", "main", owner="setup")
    world.put_log(Log(ref, fetched=0, exit_code=1))
    for tenant in range(1, 12_000):
        world.put_log(Log(replace(ref, namespace=f"tenant-{tenant}"), fetched=tenant, exit_code=0))
    retention.trim_world(world, now=12_000)
    kept = [log.fetched for objects in world.namespaces.values() for log in objects.logs.values()]
    assert kept == [0, *range(11_500, 12_000)]

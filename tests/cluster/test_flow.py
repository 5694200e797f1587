"""Queues stay bounded, and a watch survives what only a proxy or a broken server sends."""

import json
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest

from bot.cluster.client.event_loop import iterate
from bot.cluster.fleet.fetch.pool import PriorityPool
from bot.cluster.fleet.inbox import Inbox
from bot.cluster.fleet.watch import watcher
from bot.model.base import HUB, Kind
from bot.model.world import Coverage, World
from tests.cluster.support import MockServer, pod, quiet_cluster, running, until
from tests.lab.waiting import wait_until

pytestmark = pytest.mark.io


def test_a_full_inbox_holds_the_reader_back_and_loses_nothing():
    inbox, applied = Inbox(), []
    inbox.add(lambda: applied.append("page"), records=1_000_000)
    reader = threading.Thread(target=inbox.post, args=(lambda: applied.append("event"),))
    reader.start()
    inbox.apply(0)
    assert applied == ["page"]
    reader.join()
    inbox.apply(0)
    assert applied == ["page", "event"]


def test_a_log_that_a_message_waits_for_goes_before_those_merely_saved():
    pool, gate, done = PriorityPool("test", width=1), threading.Event(), []
    pool.submit("busy", gate.wait, urgent=True)
    for name in ("saved", "hurried", "urgent"):
        pool.submit(name, lambda name=name: done.append(name), urgent=name == "urgent")
    pool.prioritize("hurried")
    gate.set()
    wait_until(lambda: len(done) == 3, every=0.01)
    pool.close()
    assert done == ["urgent", "hurried", "saved"]


def test_a_pool_refuses_work_past_its_limit():
    pool, gate = PriorityPool("test", width=1), threading.Event()
    accepted = sum(pool.submit(number, gate.wait, urgent=True) for number in range(25_000))
    pool.close()
    gate.set()
    assert accepted in (20_000, 20_001)


def _line(kind, document):
    return json.dumps({"type": kind, "object": document}).encode() + b"\n"


@pytest.mark.parametrize(
    ("trouble", "lists", "version"),
    [
        (lambda r: r.stream([_line("BOOKMARK", {"metadata": {"resourceVersion": "7"}})]), 0, "7"),
        (lambda r: r.stream([_line("ERROR", {"code": 410, "message": "too old resource version"})]), 1, "1"),
        (lambda r: r.stream([b"<html>Bad gateway</html>\n"]), 1, "1"),
        (lambda r: r.stream([b'{"type": "ADDED", "obj']), 0, "1"),
        (lambda r: r.reply({"message": "Too many requests"}, 429, Retry_After=0), 0, "1"),
        (lambda r: r.reply({"message": "Too large resource version: 9, current: 1"}, 504), 1, "1"),
    ],
    ids=["bookmark", "expired", "garbage", "cut short", "throttled", "restored etcd"],
)
def test_a_watch_resumes_where_it_can_and_lists_again_where_it_must(trouble, lists, version, tmp_path):
    troubles, added = [trouble], _line("ADDED", pod("new", namespace="shop"))

    def answer(request):
        if not (request.route.endswith("/pods") and "watch" in request.query):
            quiet_cluster(request)
        elif troubles:
            troubles.pop()(request)
        else:
            request.stream(added[at : at + 7] for at in range(0, len(added), 7))

    with MockServer(answer) as server, running(server.kubeconfig(tmp_path), standalone="shop") as fleet:
        until(fleet, lambda: "new" in fleet.world.objects(HUB, "shop").pods)
        asked = [request.query for request in server.requests if request.route.endswith("/pods")]
        assert sum(query.get("limit") == "500" for query in asked) == 1 + lists
        assert [query["resourceVersion"] for query in asked if "watch" in query][1] == version
        # This server ends every watch at once, which must not pass for a quiet cluster.
        until(fleet, lambda: fleet.world.coverage(HUB, Kind.POD, "shop") is Coverage.STALE)


@pytest.mark.parametrize(
    ("expiries", "slow_list", "stale"), [(1, 30, False), (3, 30, True), (1, 0, True)], ids=["quick", "again", "slow"]
)
def test_only_a_relist_that_lasts_makes_data_stale(expiries, slow_list, stale, tmp_path, monkeypatch):
    monkeypatch.setattr(watcher, "_SLOW_LIST", slow_list)
    reported, cover, watches = [], World.cover, []
    monkeypatch.setattr(World, "cover", lambda *words: reported.append(words[2:4]) or cover(*words))

    def answer(request):
        if request.route.endswith("/pods") and "watch" in request.query:
            watches.append(request)
            if len(watches) <= expiries:
                return request.stream([_line("ERROR", {"code": 410, "message": "too old resource version"})])
        return quiet_cluster(request)

    with MockServer(answer) as server, running(server.kubeconfig(tmp_path), standalone="shop") as fleet:
        until(fleet, lambda: len(watches) > expiries)
        fleet.pump(0)
    assert ((Kind.POD, Coverage.STALE) in reported) is stale


def test_renewed_watches_keep_their_connections(tmp_path):
    with MockServer(quiet_cluster) as server, running(server.kubeconfig(tmp_path), standalone="shop", watch_seconds=1):
        wait_until(lambda: sum("watch" in request.query for request in server.requests) >= 24)
        watches = [request for request in server.requests if "watch" in request.query]
        assert len({watch.client_address for watch in watches}) <= len({watch.route for watch in watches})


def test_a_backlog_of_apps_is_not_held_back_and_a_trickle_is_batched(monkeypatch):
    clock, naps = [0.0], []

    async def nap(seconds):
        naps.append(seconds)

    async def arriving(apart):
        for _ in range(3):
            clock[0] += apart
            yield [b"event"]

    monkeypatch.setattr(watcher, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(watcher, "asyncio", SimpleNamespace(sleep=nap))
    assert (len(list(iterate(watcher._in_batches(arriving(0.001))))), naps) == (3, [0])
    naps.clear()
    assert (len(list(iterate(watcher._in_batches(arriving(0.05))))), naps) == (3, pytest.approx([0, 0.2, 0.2]))


def _of_a_job(phase):
    owner = {"kind": "Job", "name": "setup", "controller": True}
    return pod("new", namespace="shop", ownerReferences=[owner]) | {"status": {"phase": phase}}


def _hook(**status):
    metadata = {"name": "new", "namespace": "shop", "annotations": {"argocd.argoproj.io/hook": "PreSync"}}
    return {"metadata": metadata, "status": status}


@pytest.mark.parametrize(
    ("plural", "changed", "urgent"),
    [
        ("pods", _of_a_job("Failed"), True),
        ("pods", _of_a_job("Succeeded"), False),
        ("jobs", _hook(failed=1), True),
        ("jobs", _hook(succeeded=1), False),
    ],
)
def test_only_a_failure_ends_the_rest_between_passes(plural, changed, urgent, tmp_path):
    go = threading.Event()

    def lines(ended):
        go.wait(60)
        yield _line("ADDED", changed)
        ended.wait(60)

    def answer(request):
        if request.route.endswith(plural) and "watch" in request.query:
            return request.stream(lines(request.server.ended))
        return quiet_cluster(request)

    with MockServer(answer) as server, running(server.kubeconfig(tmp_path), standalone="shop") as fleet:
        inbox = fleet._context.inbox
        go.set()
        wait_until(lambda: inbox._changes, every=0.01)
        if urgent:
            fleet.rest(3600)
        assert inbox.urgent.is_set() is urgent
        until(fleet, lambda: "new" in getattr(fleet.world.objects(HUB, "shop"), plural))
        assert not inbox.urgent.is_set()


def test_a_request_that_the_exit_cuts_is_not_reported(tmp_path):
    program = """if True:
        import atexit, sys, threading
        from bot.cluster.client.api import Api
        from bot.cluster.client.event_loop import run
        from bot.cluster.client.kubeconfig import Kubeconfig
        from bot.model.base import HUB
        api = Api(Kubeconfig(sys.argv[1], ""), HUB, 60)
        asking = threading.Thread(target=lambda: run(api.read("/silent")), daemon=True)
        atexit.register(asking.join, 0.5)
        asking.start()
        sys.stdin.read()
    """
    with MockServer(lambda request: request.server.ended.wait()) as server:
        command = [sys.executable, "-c", program, server.kubeconfig(tmp_path)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            wait_until(lambda: server.requests)
            assert (process.communicate("")[1], process.returncode) == ("", 0)

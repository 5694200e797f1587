"""A fleet that outgrows its memory loses sight of a kind, and keeps its process."""

import json
import sys
import threading

import pytest

from bot.cluster.fleet.watch import limits, namespaces, watcher
from bot.diagnosis.engine import Diagnoser
from bot.diagnosis.policy import Policy
from bot.model.base import HUB, Kind
from bot.model.report import BlindSpot
from bot.model.world import Coverage
from tests.cluster.support import MockServer, pod, quiet_cluster, running, until, watched_app
from tests.demo.recording import Recording
from tests.demo.replay import Replay

pytestmark = pytest.mark.io

GIB = 2**30
PODS = [pod(f"web-{number}", namespace="shop") for number in range(60)]


def _events(kind, documents):
    return [json.dumps({"type": kind, "object": document}).encode() + b"\n" for document in documents]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells a process's memory.")
@pytest.mark.parametrize("by_watch", [False, True], ids=["listed", "added"])
@pytest.mark.parametrize(("limit", "fits"), [(10 * 2**20, False), (1000 * GIB, True), (0, True)])
def test_a_kind_that_grows_past_the_memory_is_given_up_and_the_others_stay(limit, fits, by_watch, tmp_path):
    def added(ended):
        yield from _events("ADDED", PODS)
        ended.wait(60)

    def answer(request):
        if by_watch and request.route.endswith("/pods") and "watch" in request.query:
            return request.stream(added(request.server.ended))
        return quiet_cluster(request, () if by_watch else PODS)

    with (
        MockServer(answer) as server,
        running(server.kubeconfig(tmp_path), standalone="shop", memory_limit=limit) as fleet,
    ):
        until(fleet, lambda: fleet.problems() or len(fleet.world.objects(HUB, "shop").pods) == len(PODS))
        spots = Diagnoser(Policy()).diagnose(fleet.world, 0).report.blind_spots
        assert spots == (() if fits else (BlindSpot(HUB, Kind.POD, Coverage.STALE, "shop", outgrown=True),))
        assert fits or "more pods to watch than fit into 10 MiB" in fleet.problems()[0]
        until(fleet, lambda: len(fleet.world.objects(HUB, "shop").pods) == fits * len(PODS))


def test_what_has_fitted_once_is_listed_again_however_full_the_memory(tmp_path, monkeypatch):
    full, watches = threading.Event(), []
    monkeypatch.setattr(limits, "_used_memory", lambda: GIB * full.is_set())

    def answer(request):
        if request.route.endswith("/pods") and "watch" in request.query:
            watches.append(request)
            if not full.is_set():
                full.set()
                return request.stream(_events("ERROR", [{"code": 410}]))
        return quiet_cluster(request, PODS)

    with (
        MockServer(answer) as server,
        running(server.kubeconfig(tmp_path), standalone="shop", memory_limit=GIB) as fleet,
    ):
        until(fleet, lambda: len(watches) > 1 or fleet.problems())
        assert not fleet.problems()
        assert sum(request.query.get("limit") == "500" for request in server.requests if "pods" in request.route) == 2


def test_a_kind_that_was_dropped_does_not_grow_back_into_a_full_memory(tmp_path, monkeypatch):
    full, lists = threading.Event(), []
    monkeypatch.setattr(limits, "_used_memory", lambda: GIB * full.is_set())
    monkeypatch.setattr(watcher, "_PAUSE_WHEN_OVER_LIMIT", 0.01)

    def answer(request):
        if request.route.endswith("/pods") and "watch" not in request.query:
            lists.append(request)
        elif request.route.endswith("/pods") and not full.is_set():
            full.set()
            return request.stream(_events("ADDED", [pod(f"new-{n}", namespace="shop") for n in range(20)]))
        return quiet_cluster(request, PODS)

    with (
        MockServer(answer) as server,
        running(server.kubeconfig(tmp_path), standalone="shop", memory_limit=GIB) as fleet,
    ):
        until(fleet, lambda: len(lists) > 4, timeout=10)
        until(fleet, fleet.problems)
        assert not fleet.world.objects(HUB, "shop").pods


def test_the_objects_of_tenants_that_left_do_not_count_against_the_limit(monkeypatch):
    def with_tenants(*names):
        recording = Recording("crash-loop")
        recording.objects = [watched_app(name, name) for name in names]
        for app in recording.objects:
            app["metadata"] |= {"namespace": "argocd", "uid": app["metadata"]["name"]}
        recording.objects += [pod(f"web-{n}", namespace=name, uid=f"{name}{n}") for name in everyone for n in range(10)]
        return recording

    everyone = ["stays", "first", "second", "third"]
    monkeypatch.setattr(namespaces, "_WATCHES_UNNEEDED", 0)
    with (
        Replay(with_tenants("stays"), gap=0) as cluster,
        running(cluster.kubeconfig, most_objects=25, watch_seconds=2) as fleet,
    ):
        for name in everyone[1:]:
            cluster.show(with_tenants("stays", name))
            until(fleet, lambda name=name: fleet.problems() or len(fleet.world.objects(HUB, name).pods) == 10)
            assert fleet.problems() == []
            cluster.show(with_tenants("stays"))
            until(fleet, lambda name=name: not fleet.world.objects(HUB, name).pods)

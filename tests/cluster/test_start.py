"""Tenants' objects are listed while the Applications are, although only those say which namespaces matter."""

import threading

import pytest

from bot.cluster.fleet import Fleet, fleet
from bot.cluster.fleet.watch import listing, watcher
from bot.cluster.options import FleetOptions
from bot.model.base import HUB, Kind
from bot.model.world import Coverage
from bot.text.redaction import Redactor
from tests.cluster.support import MockServer, pod, quiet_cluster, until, watched_app, write_config

pytestmark = pytest.mark.io

NAMESPACES = ("alien", "early", "late", "other")


class SlowApps:
    """A cluster with a page of pods for each namespace. Its second page of Applications comes on `release`."""

    def __init__(self, destination=None):
        self.release = threading.Event()
        self.pod_pages = []
        self._destination = destination

    def __call__(self, request):
        page = int(request.query.get("continue", 0))
        if request.route == "/apis/argoproj.io/v1alpha1":
            request.reply({"resources": [{"name": "applications"}, {"name": "applicationsets"}]})
        elif "watch" in request.query or request.query.get("limit") == "1":
            request.route = request.route.replace("argoproj.io", "")
            quiet_cluster(request)
        elif request.route.endswith("/applications"):
            if page:
                self.release.wait(60)
            name = ("early", "late")[page]
            app = watched_app(name, name, self._destination)
            app["metadata"]["namespace"] = "argocd"
            self._reply(request, [app], page, 2)
        elif request.route.endswith("/pods"):
            self.pod_pages.append(page)
            self._reply(request, [pod("web", namespace=NAMESPACES[page])], page, len(NAMESPACES))
        else:
            self._reply(request, [], 0, 1)

    def _reply(self, request, items, page, pages):
        following = str(page + 1) if page + 1 < pages else ""
        request.reply({"metadata": {"resourceVersion": "1", "continue": following}, "items": items})


@pytest.fixture
def started():
    fleets = []

    def start(kubeconfig):
        fleets.append(Fleet(FleetOptions(kubeconfig=str(kubeconfig)), Redactor()))
        fleets[-1].start()
        return fleets[-1]

    yield start
    for each in fleets:
        each.close()


@pytest.mark.parametrize(("head_start", "read_early"), [(1, [0]), (3, [0, 1, 2]), (100, [0, 1, 2, 3])])
def test_pods_read_early_are_kept_only_for_tenants_and_no_page_is_read_twice(
    head_start, read_early, started, tmp_path, monkeypatch
):
    monkeypatch.setattr(listing, "_MOST_EARLY_RECORDS", head_start)
    cluster = SlowApps()
    with MockServer(cluster) as server:
        watching = started(server.kubeconfig(tmp_path))
        until(watching, lambda: cluster.pod_pages == read_early)
        assert not watching.ready
        assert not watching.world.namespaces
        cluster.release.set()
        until(watching, lambda: watching.ready)
        world = watching.world
        assert {place: list(objects.pods) for place, objects in world.namespaces.items()} == {
            (HUB, "early"): ["web"],
            (HUB, "late"): ["web"],
        }
        assert world.coverage(HUB, Kind.POD, "late") is Coverage.FRESH
        assert cluster.pod_pages == [0, 1, 2, 3]


def test_a_spoke_that_was_left_waiting_does_not_count_as_silent(started, tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "_MOST_EARLY_RECORDS", 1)
    monkeypatch.setattr(fleet, "_SPOKE_SILENCE", 600)
    hub, spoke = SlowApps({"name": "eu"}), SlowApps()
    with MockServer(hub) as near, MockServer(spoke) as far:
        watching = started(write_config(tmp_path / "kubeconfig", {"hub": near.url, "eu": far.url}))
        until(watching, lambda: spoke.pod_pages and len(far.requests) >= 10)
        watching._clusters["eu"].api.answered -= 3600
        hub.release.set()
        until(watching, lambda: watching.ready)
        assert list(watching.world.objects("eu", "late").pods) == ["web"]


def test_slow_lists_of_new_namespaces_take_turns_with_the_watch(started, tmp_path, monkeypatch):
    monkeypatch.setattr(watcher, "_LISTS_BETWEEN_WATCHES", 0)
    cluster, new = SlowApps(), {"one", "two", "three"}
    cluster.release.set()

    def answer(request):
        return quiet_cluster(request) if "/namespaces/" in request.route else cluster(request)

    with MockServer(answer) as server:
        watching = started(server.kubeconfig(tmp_path))
        until(watching, lambda: watching.ready)
        before = len(server.requests)
        watching._clusters[HUB].add_namespaces(new)
        until(watching, lambda: {watching.world.coverage(HUB, Kind.POD, name) for name in new} == {Coverage.FRESH})
        asked = ["watch" in request.query for request in server.requests[before:] if request.route.endswith("/pods")]
        assert asked[:5] == [False, True, False, True, False]

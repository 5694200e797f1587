"""What a cluster for each tenant costs, on mocks. The benchmark has the figures."""

import contextlib
import gc
import resource
import threading
import weakref

import pytest

from bot.cluster.fleet.watch import namespaces
from bot.model.base import HUB, Kind
from bot.model.world import Coverage
from tests.cluster.support import MockServer, quiet_cluster, running, until, watched_app, write_config
from tests.lab.proxy import Mode, Proxy

pytestmark = pytest.mark.io


@contextlib.contextmanager
def watching(folder, spokes, **options):
    """Each of the named addresses has one app."""
    apps = [watched_app(name, "shop", {"name": name}) for name in spokes]
    for app in apps:
        app["metadata"]["namespace"] = "argocd"

    def hub(request):
        if "watch" in request.query:
            request.stream(iter(lambda: request.server.ended.wait() and b"", b""))
        elif request.route.endswith("/v1alpha1"):
            request.reply({"resources": [{"name": "applications"}, {"name": "applicationsets"}]})
        else:
            items = apps if request.route.endswith("/applications") else []
            request.reply({"metadata": {"resourceVersion": "1"}, "items": items})

    with MockServer(hub) as server:
        config = write_config(folder / "kubeconfig", {"hub": server.url, **spokes})
        with running(config, **options) as fleet:
            yield fleet


def own_threads():
    return sum("process_request" not in thread.name for thread in threading.enumerate())


def test_a_watch_takes_no_thread(tmp_path):
    before = own_threads()
    with MockServer(quiet_cluster) as spoke:
        spokes = {f"spoke{number}": f"{spoke.url}/{number}" for number in range(30)}
        with watching(tmp_path, spokes) as fleet:
            until(fleet, lambda: all(fleet.world.coverage(name, Kind.POD, "shop") is Coverage.FRESH for name in spokes))
            until(fleet, lambda: sum("watch" in request.query for request in spoke.requests) >= 8 * len(spokes))
            assert own_threads() - before < len(spokes)


def test_the_kinds_of_a_silent_cluster_share_one_attempt_to_connect(tmp_path):
    kinds = (Kind.POD, Kind.JOB, Kind.SERVICE, Kind.DEPLOYMENT)
    with MockServer(quiet_cluster) as spoke, Proxy(spoke.server_port) as proxy:
        proxy.switch(Mode.SILENT)
        with watching(tmp_path, {"eu": f"https://127.0.0.1:{proxy.port}"}, timeout=2) as fleet:
            until(fleet, lambda: all(fleet.world.coverage("eu", kind, "shop") is Coverage.STALE for kind in kinds))
            assert proxy.connections < len(kinds)


def test_a_low_soft_limit_on_open_files_is_raised(tmp_path):
    _, hard = before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard - 1, hard))
    try:
        with watching(tmp_path, {}):
            assert resource.getrlimit(resource.RLIMIT_NOFILE) == (hard, hard)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


def test_a_cluster_whose_last_app_left_is_forgotten(tmp_path, monkeypatch):
    monkeypatch.setattr(namespaces, "_WATCHES_UNNEEDED", 0)
    with MockServer(quiet_cluster) as spoke, watching(tmp_path, {"eu": spoke.url}, watch_seconds=2) as fleet:
        client = weakref.ref(fleet._api_of("eu", None))
        fleet.world.remove(HUB, Kind.APPLICATION, "argocd", "eu")
        until(fleet, lambda: gc.collect() >= 0 and client() is None)
        assert {cluster for cluster, *_ in (*fleet.world.coverages, *fleet.world.over_limit)} == {HUB}

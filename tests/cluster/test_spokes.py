"""Two real API servers: the bare one as the hub, and the lab's as a spoke."""

import pytest

from bot.cluster.snapshot.writing import write_snapshot
from bot.model.base import HUB, Kind
from bot.model.world import Coverage
from tests.cluster.support import contents, opened, pod, running, until, watched_app
from tests.lab.api import write_kubeconfig
from tests.lab.manifests import service
from tests.lab.proxy import Mode, Proxy


@pytest.fixture
def shop(lab, bare, namespace):
    """A namespace of the same name in both clusters."""
    name = namespace("shop")
    lab.cluster.create_namespace(name)
    bare.apply(service("at-home"), namespace=name)
    lab.cluster.apply(service("abroad"), namespace=name)
    yield name
    lab.cluster.delete("Namespace", name)


def test_each_app_is_seen_in_its_own_cluster(lab, bare, home, shop, tmp_path):
    destinations = {"local": None, "by-url": {"server": lab.cluster.url + "/"}, "by-name": {"name": "eu"}}
    destinations["nowhere"] = {"server": "https://elsewhere.example.org"}
    bare.apply(*(watched_app(name, shop, where) for name, where in destinations.items()), namespace=home)
    with Proxy(bare.port) as unneeded:
        idle = bare.context(name="idle", url=f"https://127.0.0.1:{unneeded.port}")
        config = write_kubeconfig(tmp_path / "config", bare.context(), lab.cluster.context(name="eu"), idle)
        with running(config, argocd_namespaces=(home,)) as fleet:
            until(fleet, lambda: not fleet.pending and fleet.world.objects("eu", shop).slices)
            world = fleet.world
            clusters = {app.name: app.cluster for app in world.apps.values()}
            assert clusters == {"local": HUB, "by-url": "eu", "by-name": "eu", "nowhere": None}
            assert [list(world.objects(cluster, shop).services) for cluster in (HUB, "eu")] == [["at-home"], ["abroad"]]
            write_snapshot(tmp_path / "snapshot", fleet.capture())
            assert contents(opened(tmp_path / "snapshot").world) == contents(world)
        assert unneeded.connections == 0


def test_a_silent_spoke_holds_up_neither_the_start_nor_the_hub(lab, bare, home, shop, tmp_path):
    bare.apply(watched_app("local", shop), watched_app("remote", shop, {"name": "eu"}), namespace=home)
    with Proxy(lab.cluster.port) as proxy:
        proxy.switch(Mode.SILENT)
        spoke = lab.cluster.context(name="eu", url=f"https://127.0.0.1:{proxy.port}")
        config = write_kubeconfig(tmp_path / "config", bare.context(), spoke)
        with running(config, argocd_namespaces=(home,), timeout=600) as fleet:
            bare.apply(pod("new"), namespace=shop)
            until(fleet, lambda: "new" in fleet.world.objects(HUB, shop).pods)
            assert fleet.world.coverage("eu", Kind.SERVICE, shop) is Coverage.UNLISTED
            proxy.switch(Mode.PASS)
            proxy.cut()
            until(fleet, lambda: fleet.world.coverage("eu", Kind.SERVICE, shop) is Coverage.FRESH)


def test_a_cluster_added_to_the_kubeconfig_is_taken_up(lab, bare, home, shop, tmp_path):
    bare.apply(watched_app("remote", shop, {"name": "eu"}), namespace=home)
    config = write_kubeconfig(tmp_path / "config", bare.context())
    with running(config, argocd_namespaces=(home,), watch_seconds=1) as fleet:
        assert fleet.world.apps[f"{home}/remote"].cluster is None
        write_kubeconfig(config, bare.context(), lab.cluster.context(name="eu"))
        until(fleet, lambda: "abroad" in fleet.world.objects("eu", shop).services)

"""The fleet against a real API server."""

import re

import pytest

from bot.cluster.kinds import RESOURCES, TENANT_KINDS
from bot.cluster.scope import Scope, Selector
from bot.cluster.snapshot.writing import write_snapshot
from bot.model.base import HUB, Kind
from bot.model.world import Coverage
from tests.cluster import samples
from tests.cluster.support import app, app_set, opened, pod, running, until, watched_app
from tests.lab.api import write_kubeconfig
from tests.lab.manifests import argo_definition
from tests.lab.proxy import Mode, Proxy
from tests.lab.waiting import wait_until

pytestmark = pytest.mark.lab


def pods(fleet, namespace):
    return set(fleet.world.objects(HUB, namespace).pods)


def seen(fleet, namespace):
    return {fleet.world.coverage(HUB, kind, namespace) for kind in TENANT_KINDS} - {Coverage.NOT_INSTALLED}


def requests(cluster, verb, resource):
    lines = cluster.request("GET", "/metrics").decode().splitlines()
    counted = re.compile(rf'apiserver_request_total{{.*resource="{resource}".*verb="{verb}".*}} (\d+)')
    return sum(int(match[1]) for line in lines if (match := counted.fullmatch(line)))


@pytest.fixture
def tenant(bare, home, namespace):
    name = namespace()
    bare.apply(watched_app("shop", name), namespace=home)
    bare.apply(pod("old"), namespace=name)
    return name


def test_changes_arrive_and_other_namespaces_are_not_kept(bare, home, tenant, namespace, monkeypatch):
    monkeypatch.setitem(RESOURCES, Kind.POD, RESOURCES[Kind.POD]._replace(page_size=2))
    foreign = namespace("foreign")
    bare.apply(pod("a"), pod("b"), pod("c"), namespace=tenant)
    bare.apply(pod("before"), namespace=foreign)
    with running(bare.kubeconfig, argocd_namespaces=(home,)) as fleet:
        assert pods(fleet, tenant) == {"old", "a", "b", "c"} and seen(fleet, tenant) == {Coverage.FRESH}
        bare.apply(pod("after"), namespace=foreign)
        bare.delete("Pod", "old", tenant)
        bare.patch("Pod", "a", tenant, {"status": {"phase": "Failed"}}, "status")
        until(fleet, lambda: fleet.world.objects(HUB, tenant).pods["a"].phase == "Failed")
        assert pods(fleet, tenant) == {"a", "b", "c"} and list(fleet.world.namespaces) == [(HUB, tenant)]
        assert fleet.problems() == [] and (HUB, Kind.POD) in fleet.ages()


def test_renewing_watches_takes_no_list(bare, home, tenant):
    with running(bare.kubeconfig, argocd_namespaces=(home,), watch_seconds=1) as fleet:
        kinds = ("jobs", "applications", "rollouts")
        lists, watches = [requests(bare, "LIST", kind) for kind in kinds], requests(bare, "WATCH", "jobs")
        fleet.world.take_changes()
        wait_until(lambda: requests(bare, "WATCH", "jobs") >= watches + 2, every=0.5)
        fleet.pump(0)
        assert lists[0] and [requests(bare, "LIST", kind) for kind in kinds] == lists
        assert not fleet.world.take_changes()


@pytest.mark.parametrize("count", [1, 45])
def test_a_new_namespace_is_unknown_until_it_is_listed_once(count, bare, home, tenant, namespace):
    added = [namespace() for _ in range(count)]
    for name in added:
        bare.apply(pod("there"), namespace=name)
    with running(bare.kubeconfig, argocd_namespaces=(home,)) as fleet:
        lists = requests(bare, "LIST", "pods")
        bare.apply(*(watched_app(name, name) for name in added), namespace=home)

        def listed():
            known = [name for name in added if f"{home}/{name}" in fleet.world.apps]
            fresh = [name for name in known if fleet.world.coverage(HUB, Kind.POD, name) is Coverage.FRESH]
            assert all(pods(fleet, name) == {"there"} for name in fresh)
            return fresh == added

        until(fleet, listed)
        bare.apply(pod("later"), namespace=added[-1])
        until(fleet, lambda: "later" in pods(fleet, added[-1]) and seen(fleet, added[-1]) == {Coverage.FRESH})
        assert 1 <= requests(bare, "LIST", "pods") - lists <= count


def test_a_namespace_that_no_app_needs_is_let_go_and_can_return(bare, home, tenant):
    with running(bare.kubeconfig, argocd_namespaces=(home,), watch_seconds=1) as fleet:
        bare.delete("Application", "shop", home)
        until(fleet, lambda: not fleet.world.namespaces)
        assert (HUB, Kind.POD) not in fleet.ages()
        bare.apply(watched_app("shop", tenant), namespace=home)
        until(fleet, lambda: pods(fleet, tenant) == {"old"})


def test_apps_follow_their_set_in_and_out_of_scope_in_any_namespace(bare, home, namespace):
    tenant = namespace()
    bare.apply(app("member", tenant, owner="sites"), app("plain", tenant, labels={"team": home}), namespace=home)
    with running(bare.kubeconfig, scope=Scope(include=Selector.parse(f"team={home}"))) as fleet:
        assert not fleet.world.apps
        bare.apply(app_set("sites", labels={"team": home}), namespace=home)
        until(fleet, lambda: list(fleet.world.apps) == [f"{home}/member"])
        bare.apply(app_set("sites", labels={"team": "other"}), namespace=home)
        until(fleet, lambda: not fleet.world.apps and not fleet.world.sets)
        bare.patch("Application", "plain", home, {"metadata": {"annotations": {"stepwatch.io/watch": "true"}}})
        until(fleet, lambda: list(fleet.world.apps) == [f"{home}/plain"])


def test_an_odd_app_hides_no_other(bare, home, tenant):
    odd = watched_app("odd", tenant) | {"status": {"resources": "none", "sync": {"status": "Synced", "revision": 7}}}
    bare.apply(odd, namespace=home)
    with running(bare.kubeconfig, argocd_namespaces=(home,)) as fleet:
        assert {app.name: app.revisions for app in fleet.world.apps.values()} == {"odd": ("7",), "shop": ()}


@pytest.mark.parametrize("name", ["..", "a/b", "{{tenant}}%"])
def test_a_namespace_that_cannot_exist_blinds_no_other(name, bare, home, tenant, namespace):
    with running(bare.kubeconfig, argocd_namespaces=(home,)) as fleet:
        bare.apply(watched_app("odd", name), watched_app("next", other := namespace()), namespace=home)
        until(fleet, lambda: f"{home}/next" in fleet.world.apps and seen(fleet, other) == {Coverage.FRESH})
        assert seen(fleet, tenant) == {Coverage.FRESH} and not fleet.problems()


def test_a_large_set_ends_at_its_last_version(bare, home):
    def write(status):
        entries = [{"application": f"tenant-{n}", "status": status, "message": "x" * 100} for n in range(2_500)]
        bare.patch("ApplicationSet", "sites", home, {"status": {"applicationStatus": entries}}, "status")

    def statuses():
        return [entry.status for entry in fleet.world.sets[f"{home}/sites"].entries.values()]

    with running(bare.kubeconfig, argocd_namespaces=(home,)) as fleet:
        bare.apply(app_set("sites"), namespace=home)
        write("Waiting")
        bare.delete("ApplicationSet", "sites", home)
        bare.apply(app_set("sites"), namespace=home)
        write("Pending")
        write("Healthy")
        until(fleet, lambda: statuses() == ["Healthy"] * 2_500)


def test_a_crd_may_come_and_go(bare, home, tenant):
    with running(bare.kubeconfig, argocd_namespaces=(home,), watch_seconds=1) as fleet:
        assert fleet.world.coverage(HUB, Kind.ROLLOUT, tenant) is Coverage.NOT_INSTALLED
        bare.apply(argo_definition("Rollout"))
        until(fleet, lambda: fleet.world.coverage(HUB, Kind.ROLLOUT, tenant) is Coverage.FRESH)
        bare.apply(samples.CANARY | {"metadata": {"name": "web"}}, namespace=tenant)
        until(fleet, lambda: "Rollout/web" in fleet.world.objects(HUB, tenant).workloads)
        bare.delete("CustomResourceDefinition", "rollouts.argoproj.io")
        until(fleet, lambda: fleet.world.coverage(HUB, Kind.ROLLOUT, tenant) is Coverage.NOT_INSTALLED)
        assert not fleet.world.objects(HUB, tenant).workloads


@pytest.mark.parametrize("fault", [Mode.SILENT, Mode.REFUSE])
def test_an_outage_makes_data_stale_until_it_has_caught_up(fault, bare, home, tenant, tmp_path):
    with Proxy(bare.port) as proxy:
        config = write_kubeconfig(tmp_path / "config", bare.context(url=f"https://127.0.0.1:{proxy.port}"))
        with running(config, argocd_namespaces=(home,), watch_seconds=1, timeout=2) as fleet:
            proxy.switch(fault)
            bare.delete("Pod", "old", tenant)
            bare.apply(pod("new"), namespace=tenant)
            until(fleet, lambda: fleet.world.coverage(HUB, Kind.POD, tenant) is Coverage.STALE)
            assert pods(fleet, tenant) == {"old"} and "Cannot reach cluster bare" in fleet.problems()[0]
            proxy.switch(Mode.PASS)
            until(fleet, lambda: fleet.world.coverage(HUB, Kind.POD, tenant) is Coverage.FRESH)
            assert pods(fleet, tenant) == {"new"}
            until(fleet, lambda: not fleet.problems())


def test_after_a_restart_that_forgot_its_history_deletions_are_found_by_a_list(bare, home, tenant, tmp_path):
    bare.apply(watched_app("doomed", tenant), namespace=home)
    with Proxy(bare.port) as proxy:
        config = write_kubeconfig(tmp_path / "config", bare.context(url=f"https://127.0.0.1:{proxy.port}"))
        with running(config, argocd_namespaces=(home,), watch_seconds=2) as fleet:
            proxy.switch(Mode.REFUSE)
            bare.delete("Pod", "old", tenant)
            bare.delete("Application", "doomed", home)
            bare.apply(pod("new"), namespace=tenant)
            bare.apiserver.stop()
            bare.apiserver.start()
            fleet.pump(0)
            lists = requests(bare, "LIST", "pods")
            proxy.switch(Mode.PASS)
            until(
                fleet, lambda: seen(fleet, tenant) == {fleet.world.coverage(HUB, Kind.APPLICATION)} == {Coverage.FRESH}
            )
            assert (pods(fleet, tenant), list(fleet.world.apps)) == ({"new"}, [f"{home}/shop"])
            assert requests(bare, "LIST", "pods") > lists


def test_past_the_limit_it_says_so(bare, home, tenant):
    with running(bare.kubeconfig, argocd_namespaces=(home,), most_objects=2) as fleet:
        bare.apply(pod("a"), pod("b"), namespace=tenant)
        assert "more pods to watch than the limit of 2" in until(fleet, fleet.problems)[0]
        assert fleet.world.coverage(HUB, Kind.POD, tenant) is Coverage.STALE
        until(fleet, lambda: not pods(fleet, tenant))


def test_only_an_incidents_snapshot_leaves_tenants_out(bare, home, tmp_path):
    bare.apply(*(watched_app(f"app-{n}", f"{home}-{n}") for n in range(21)), namespace=home)
    with running(bare.kubeconfig, argocd_namespaces=(home,)) as fleet:
        for whole, count in ((False, 20), (True, 21)):
            write_snapshot(tmp_path / str(whole), fleet.capture(fleet.world.apps, whole=whole))
            assert len(opened(tmp_path / str(whole)).world.apps) == count


def test_an_incidents_snapshot_says_how_many_apps_it_lacks(bare, home, tmp_path):
    apps = [app(f"app-{n}", f"{home}-a", owner="sites") for n in range(230)]
    bare.apply(app_set("sites", strategy={"type": "RollingSync"}), *apps, namespace=home)
    with running(bare.kubeconfig, argocd_namespaces=(home,)) as fleet:
        for whole in (False, True):
            write_snapshot(tmp_path / str(whole), fleet.capture([f"{home}/app-0"], whole=whole))
    part = opened(tmp_path / "False")
    assert f"no room for {230 - len(part.world.apps)} of the apps of set {home}/sites" in part.problems[0]
    assert not opened(tmp_path / "True").problems


def test_an_incidents_snapshot_keeps_the_apps_that_hold_the_rollout(bare, home, tmp_path):
    def having(name, sync, health):
        return app(name, f"{home}-a", owner="sites") | {
            "status": {"sync": {"status": sync}, "health": {"status": health}}
        }

    waiting = [having(f"app-{n}", "OutOfSync", "Healthy") for n in range(230)]
    holding = [having("z-degraded", "Synced", "Degraded"), having("z-syncing", "OutOfSync", "Healthy")]
    holding[1]["status"]["operationState"] = {
        "phase": "Running",
        "operation": {},
        "startedAt": "2026-01-01T00:00:00Z",
    }
    bare.apply(app_set("sites", strategy={"type": "RollingSync"}), *waiting, *holding, namespace=home)
    with running(bare.kubeconfig, argocd_namespaces=(home,)) as fleet:
        write_snapshot(tmp_path / "part", fleet.capture([f"{home}/app-0"], whole=False))
    assert {f"{home}/z-degraded", f"{home}/z-syncing"} <= set(opened(tmp_path / "part").world.apps)


def test_one_namespace_can_be_watched_without_argocd(bare, tenant, tmp_path):
    with running(write_kubeconfig(tmp_path / "config", bare.context(), namespace=tenant), standalone="") as fleet:
        assert (fleet.namespace, pods(fleet, tenant), fleet.world.apps) == (tenant, {"old"}, {})

"""Against the real argocd-server, as for a tenant in a cluster without access."""

import time

import pytest

from bot.cluster.options import ArgoCDAccess, FleetOptions
from bot.cluster.scope import Scope, Selector
from bot.cluster.snapshot.writing import write_snapshot
from bot.diagnosis.engine import Diagnoser
from bot.diagnosis.policy import Policy
from bot.doctor.clusters import check_clusters
from bot.errors import LogUnavailable
from bot.model.base import HUB, Kind
from bot.model.evidence import DesiredRef, HookLogRef, relay_cluster
from bot.model.world import Coverage
from bot.text.redaction import Redactor
from tests.cluster.support import MockServer, opened, running, until, watched_app
from tests.lab.argocd_server import ArgoCDServer
from tests.lab.manifests import SETUP_FAILS, image, service, site, workload
from tests.lab.node.script import Script
from tests.lab.platform import PLATFORM_LABEL, Platform, unique
from tests.lab.processes import free_port

LONG_WAIT = {"limit": 1, "backoff": {"duration": "1h", "maxDuration": "1h"}}


@pytest.fixture(scope="module")
def server(lab):
    with ArgoCDServer(lab.argocd) as started:
        yield started


@pytest.fixture(scope="module")
def platform(lab):
    """tenant-a's hook has failed, and tenant-b waits behind it."""
    with Platform(lab.argocd, unique("api"), retry=LONG_WAIT) as sites:
        sites.commit(site("1.1.0", SETUP_FAILS), subject="Release 1.1.0\n\nWith a body.")
        sites.create()
        sites.wait("tenant-a", lambda status: status["operationState"]["retryCount"])
        sites.wait("tenant-b", lambda status: status["sync"]["revision"])
        yield sites


def options(platform, url, token):
    return {
        "scope": Scope(include=Selector.parse(f"{PLATFORM_LABEL}={platform.name}")),
        "argocd": ArgoCDAccess(url=url, token=token),
    }


def desired(fleet, platform):
    fleet.want([DesiredRef("argocd", platform.app("tenant-b"), (platform.revision,))])
    until(fleet, lambda: not fleet.pending)
    return fleet.world.desired.get(f"argocd/{platform.app('tenant-b')}")


def test_a_waiting_tenants_wanted_image_and_commit_are_known(lab, server, platform):
    with running(lab.kubeconfig, **options(platform, server.url, server.token)) as fleet:
        found = desired(fleet, platform)
    (web,) = found.workloads
    assert (found.subject, found.author) == ("Release 1.1.0", "Release pipeline")
    assert (web.kind, web.namespace) == ("Deployment", platform.app("tenant-b"))
    assert web.template.containers[0].image.endswith(":1.1.0")


def test_an_app_with_several_sources_is_rendered_at_the_revisions_asked_for(lab, server, platform):
    name, source = platform.app("several"), platform.application_set["spec"]["template"]["spec"]["source"]
    with Platform(lab.argocd, unique("other"), ["part"]) as other:
        first = other.commit([workload("2.0.0", name="worker")])
        other.commit([workload("3.0.0", name="worker")])
        several = watched_app(name, platform.app("tenant-b"))
        sources = [source | {"path": "tenant-b"}, source | {"repoURL": other.repository.as_uri(), "path": "part"}]
        several["spec"]["sources"] = sources
        lab.cluster.apply(several, namespace="argocd")
        try:
            scope, access = (
                Scope(include=Selector.parse(f"metadata.name={name}")),
                ArgoCDAccess(url=server.url, token=server.token),
            )
            with running(lab.kubeconfig, scope=scope, argocd=access) as fleet:
                fleet.want([DesiredRef("argocd", name, (platform.revision, first))])
                found = until(fleet, lambda: fleet.world.desired[f"argocd/{name}"])
        finally:
            lab.cluster.delete("Application", name, "argocd")
    images = {workload.name: workload.template.containers[0].image for workload in found.workloads}
    assert (images, found.subject) == ({"web": image("1.1.0"), "worker": image("2.0.0")}, "Release 1.1.0")


def test_a_hooks_log_comes_through_argocd(lab, server, platform):
    name, saved = platform.app("tenant-a"), []
    ref = HookLogRef("argocd", name, "batch", "Job", name, "setup", "1")
    with running(
        lab.kubeconfig, on_log=lambda *pair: saved.append(pair), **options(platform, server.url, server.token)
    ) as fleet:
        fleet.want([ref])
        (log,) = until(fleet, lambda: list(fleet.world.objects(relay_cluster(f"argocd/{name}"), name).logs.values()))
        assert (log.error, log.exit_code, log.ref.owner) == ("", 1, "setup") and "is not writable" in log.headline
        until(fleet, lambda: not fleet.pending)
        assert fleet.read_log(log.ref) == fleet.read_log(ref) == saved[0][1] == SETUP_FAILS.log
        with pytest.raises(LogUnavailable, match="no pod of this hook"):
            fleet.read_log(HookLogRef("argocd", name, "batch", "Job", name, "other", "1"))


def test_without_a_working_api_nothing_is_guessed(lab, server, platform):
    with MockServer(lambda request: request.reply("<html>Sign in</html>")) as portal:
        for url in (server.url, f"http://127.0.0.1:{free_port()}", portal.url):
            with running(lab.kubeconfig, **options(platform, url, "a-wrong-token")) as fleet:
                assert desired(fleet, platform) is None
                (problem,) = fleet.problems()
                assert "Argo CD's API" in problem and "a-wrong-token" not in problem


@pytest.mark.parametrize("valid", [True, False])
def test_the_doctor_tries_the_token(valid, lab, server, platform):
    settings = options(platform, server.url, server.token if valid else "wrong")
    *others, check = check_clusters(FleetOptions(kubeconfig=str(lab.kubeconfig), **settings), Redactor())
    assert check.ok is valid and ("stepwatch" in check.detail if valid else "generate-token" in check.remedy)
    assert all(other.ok for other in others)


def test_an_incidents_snapshot_holds_the_tenant_at_fault_and_the_hubs_view_of_the_rest(lab, server, platform, tmp_path):
    failing, waiting = platform.app("tenant-a"), platform.app("tenant-b")
    with running(lab.kubeconfig, **options(platform, server.url, server.token)) as fleet:
        write_snapshot(tmp_path / "snapshot", fleet.capture([f"argocd/{failing}"]))
    world = opened(tmp_path / "snapshot").world
    assert {app.name for app in world.apps.values()} == {failing, waiting} and list(world.namespaces) == [
        (HUB, failing)
    ]
    assert [world.coverage(HUB, Kind.POD, name) for name in (failing, waiting)] == [Coverage.FRESH, Coverage.UNLISTED]
    assert "is not writable" in next(tmp_path.rglob("setup.log")).read_text()


def test_the_resource_tree_names_what_holds_up_a_tenant_whose_cluster_cannot_be_read(lab, server, tmp_path):
    front = service("front")
    front["spec"]["type"] = "LoadBalancer"
    with Platform(lab.argocd, unique("tree"), ["a"], annotations={"stepwatch.io/stall-after": "1s"}) as sites:
        sites.commit([workload("1.0.0", Script(pull="not_found")), service(), front])
        sites.create()
        # The tenant's namespace is not among those listed, so none of its objects is read.
        with running(lab.kubeconfig, namespaces=("default",), **options(sites, server.url, server.token)) as fleet:
            diagnoser = Diagnoser(Policy(ask_argocd=True))

            def named():
                result = diagnoser.diagnose(fleet.world, time.time())
                fleet.want(result.wants)
                found = {f.object: f for rollout in result.report.rollouts for f in rollout.findings if f.app}
                return "site:1.0.0" in found["Deployment/web"].excerpt and found

            sites.wait("a", lambda _: "ImagePull" in str(sites.objects("Pod", "a")))
            found = until(fleet, named, timeout=150)
            write_snapshot(tmp_path / "snapshot", fleet.capture())
            assert opened(tmp_path / "snapshot").world.trees == fleet.world.trees
    assert set(found) == {"Deployment/web", "Service/front"}
    assert found["Service/front"].summary.startswith("Argo CD says that Service/front is Progressing.")

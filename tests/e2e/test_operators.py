"""Tenants behind operators and nested apps, from a cluster that changes to Slack and the gate."""

import json
import threading

import pytest

from bot.cluster.encode import timestamp
from bot.diagnosis.tenant.custom_resources import first_requests
from bot.model.base import HUB
from tests.cluster.support import running as running_fleet
from tests.cluster.support import until
from tests.demo.replay import Replay
from tests.diagnosis.edited import rewritten
from tests.diagnosis.test_operators import moved_elsewhere
from tests.diagnosis.test_recorded import report
from tests.e2e.harness import Recording, running
from tests.lab.stepwatch import stepwatch

pytestmark = pytest.mark.io


def verdicts(cluster):
    tenants = json.loads(stepwatch(cluster.kubeconfig, "versions", "--json").stdout)["tenants"]
    return {tenant["app"][-1]: tenant["verdict"] for tenant in tenants}


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("operator-statefulset-crashes", "SESSION_STORE is not set"),
        ("nested-application-image-missing", "site:1.1.9"),
        ("flagger-rolled-back", "Flagger rolled back"),
    ],
)
def test_a_failure_that_argocd_lets_pass_is_posted(name, says):
    with running(Recording(name).aged(700)) as (_, slack, _):
        alert = slack.wait_for_message(says)
    assert "tenant-b" in alert.plain


def test_an_operator_that_catches_up_is_noticed_and_a_restart_ends_nothing():
    recording = Recording("operator-has-not-acted").aged(700)
    with running(recording) as (cluster, slack, bot):
        slack.wait_for_message("has not acted on its spec")
        bot.restart()
        caught_up = Recording("operator-has-not-acted").aged(700)
        for kind in ("Deployment", "ReplicaSet", "Pod"):
            rewritten(caught_up.one(kind, namespace="florists-tenant-b"), "site:1.0.0", "site:1.1.0")
        caught_up.one("Site", namespace="florists-tenant-b")["status"]["observedGeneration"] = 2
        caught_up.one("Pod", namespace="florists-tenant-b")["status"]["conditions"] = [
            {"type": "Ready", "status": "True", "lastTransitionTime": timestamp(caught_up.taken)}
        ]
        assert not [message for message in slack.messages() if "Resolved" in message.plain]
        cluster.show(caught_up)
        assert "1.1.0" in slack.wait_for_message("Resolved").plain


def test_pods_in_the_namespace_that_a_cluster_wide_resource_names_are_found():
    recording = moved_elsewhere(cluster_scoped=True)
    for site in recording.all("Site"):
        site["spec"]["targetNamespace"] = f"runtime-{site['metadata']['name'][-1]}"
    with Replay(recording) as cluster:
        assert verdicts(cluster) == {"a": "current", "b": "behind"}


@pytest.mark.parametrize("name", ["operator-statefulset-crashes", "nested-application-image-missing"])
def test_a_snapshot_of_a_live_cluster_holds_all_that_tracing_needs(name, tmp_path):
    with Replay(Recording(name)) as cluster:
        assert stepwatch(cluster.kubeconfig, "snapshot", str(tmp_path / "saved")).returncode == 0
    tenants = report(tmp_path / "saved").tenants()
    assert {tenant.name: tenant.verdict for tenant in tenants} == {"tenant-a": "current", "tenant-b": "behind"}


def with_spare_sites(own, strangers=0):
    """tenant-a's app gets `own` more Sites, which run nothing. The strangers belong to no app, and are listed first."""
    recording = Recording("operator-has-not-acted").aged(700)
    site = recording.one("Site", namespace="florists-tenant-a")
    resources = recording.one("Application", "florists-tenant-a")["status"]["resources"]
    entry = next(resource for resource in resources if resource["kind"] == "Site")
    for number in range(own):
        recording.add_copy(site, name=f"spare-{number}")["spec"] = {}
        resources.append(entry | {"name": f"spare-{number}"})
    for number in range(strangers):
        recording.add_copy(site, name=f"site-{number}", namespace="strangers")
    recording.objects.sort(key=lambda obj: obj["metadata"].get("namespace") != "strangers")
    return recording


def site_requests(cluster):
    """How many pages of Sites were listed, and the names of those that were read singly."""
    paths = [path for path in cluster.requests if "/sites" in path]
    return sum("?" in path for path in paths), {path.rpartition("/")[2] for path in paths if "?" not in path}


def test_many_custom_resources_are_listed_at_the_start_and_give_the_same_alert():
    with running(with_spare_sites(60)) as (cluster, slack, _):
        assert "tenant-b" in slack.wait_for_message("has not acted on its spec").plain
        pages, singly = site_requests(cluster)
    assert pages == 1 and singly <= {"web"}  # The Site that lags is read again.


@pytest.mark.parametrize(
    ("own", "strangers", "unlistable", "pages"),
    [(10, 0, set(), 0), (60, 0, {"sites"}, 1), (60, 2000, set(), 3)],
    ids=["few", "no right to list", "far more of others"],
)
def test_custom_resources_are_read_singly_where_a_list_does_not_serve(own, strangers, unlistable, pages):
    with Replay(with_spare_sites(own, strangers)) as cluster:
        cluster.unlistable, cluster.page_size = unlistable, 250
        assert verdicts(cluster) == {"a": "current", "b": "behind"}
        assert site_requests(cluster) == (pages, {"web", *(f"spare-{number}" for number in range(own))})


def test_a_slow_list_does_not_replace_what_was_read_after_it():
    recording, finish = with_spare_sites(60), threading.Event()
    with Replay(recording, gap=0) as cluster:
        cluster.page_size = 40
        cluster.token_expired = lambda plural: plural == "sites" and not finish.wait(60)  # Holds the second page.
        with running_fleet(cluster.kubeconfig) as fleet:
            recording.one("Site", "web", "florists-tenant-a")["status"]["phase"] = "Failed"
            cluster.show(recording)
            request = next(
                r for r in first_requests(fleet.world.apps["argocd/florists-tenant-a"]) if r.ref.name == "web"
            )
            fleet.want([request])
            until(fleet, lambda: fleet.world.lookup(HUB, request.ref).object)
            finish.set()
            until(fleet, lambda: not fleet.pending)
    assert fleet.world.lookup(HUB, request.ref._replace(name="spare-59")).object
    assert fleet.world.lookup(HUB, request.ref).object.fields["status.phase"] == "Failed"


def test_a_missing_right_is_named_and_keeps_the_gate_shut():
    with Replay(Recording("operator-has-not-acted")) as cluster:
        cluster.forbidden = {"sites"}
        assert verdicts(cluster) == {"a": "current", "b": "unknown"}
        done = stepwatch(cluster.kubeconfig, "wait", "florists", "--timeout", "4s")
    assert done.returncode == 3
    assert "Site/web may not be read" in done.stdout and "sites.hosting.example.org" in done.stdout

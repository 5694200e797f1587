"""Objects of any kind, fetched on demand: from a real API server under real RBAC, and from servers that misbehave."""

import json
import threading

import pytest

from bot.cluster.fleet.fetch import objects
from bot.model.argocd import App, Resource
from bot.model.base import HUB, Kind, ObjectRef
from bot.model.evidence import EventsRef
from bot.model.objects import ApiObject, Lookup, ObjectRequest, Presence
from bot.model.workloads import Pod
from bot.model.world import World
from tests.cluster.support import MockServer, pod, quiet_cluster, running, until
from tests.deploy.chart import of_kind, render
from tests.lab.api import write_kubeconfig
from tests.lab.manifests import definition
from tests.lab.waiting import wait_until

pytestmark = pytest.mark.io

WIDGET = ObjectRef("example.org", "Widget", "shop", "one")


def fetch(fleet, *refs, since=0.0):
    fleet.want([ObjectRequest(HUB, ref, since) for ref in refs])
    until(fleet, lambda: not fleet.pending)
    return [fleet.world.lookup(HUB, ref) for ref in refs]


def create(cluster, path, api_version, kind, **fields):
    body = {"apiVersion": api_version, "kind": kind, "metadata": {"name": "one"}, **fields}
    wait_until(lambda: cluster.request("POST", f"/apis/{api_version}/{path}", body))


@pytest.mark.lab
def test_the_charts_rights_read_the_listed_groups_and_name_the_others(bare, home, namespace, tmp_path):
    tenant = namespace()

    bare.apply(
        definition("mesh.example.org", "Proxy", "proxies", "v1beta1"),
        definition("mesh.example.org", "Policy", "policies", "v1", scope="Cluster"),
        definition("closed.example.org", "Vault", "vaults", "v1"),
    )
    waiting = {"conditions": [{"type": "Ready", "status": "False", "message": "password=hunter2hunter2 is refused"}]}
    create(bare, f"namespaces/{tenant}/proxies", "mesh.example.org/v1beta1", "Proxy", status=waiting)
    create(bare, "policies", "mesh.example.org/v1", "Policy", status={"phase": "Pending"})
    create(bare, f"namespaces/{tenant}/vaults", "closed.example.org/v1", "Vault")
    bare.apply(pod("one"), {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "one"}}, namespace=tenant)
    chart = render("single", "rbac: {readGroups: [mesh.example.org]}", namespace=home)
    bare.apply(*of_kind(chart, "ClusterRole"), *of_kind(chart, "ClusterRoleBinding"))
    bare.apply(*of_kind(chart, "ServiceAccount"), namespace=home)
    config = write_kubeconfig(tmp_path / "config", bare.context(token=bare.token_of("stepwatch", home)))
    review = {"user": f"system:serviceaccount:{home}:stepwatch"}
    review["resourceAttributes"] = {"verb": "list", "resource": "pods"}
    reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    wait_until(lambda: b'"allowed":true' in bare.request("POST", reviews, {"spec": review}))
    wait_until(lambda: json.loads(bare.request("GET", "/apis/closed.example.org/v1"))["resources"])

    def ref(group, kind, name="one"):
        return ObjectRef(group, kind, tenant, name)

    with running(config, standalone=tenant) as fleet:
        proxy, policy, watched, vault, secret, *absent = fetch(
            fleet,
            ref("mesh.example.org", "Proxy"),  # The group's preferred version lacks it, and its plural is irregular.
            ref("mesh.example.org", "Policy"),
            ref("", "Pod"),
            ref("closed.example.org", "Vault"),
            ref("", "Secret"),
            ref("mesh.example.org", "Proxy", "other"),
            ref("mesh.example.org", "Widget"),
            ref("nobody.example.org", "Widget"),
            ref("networking.k8s.io", "Ingress"),
            ref("", "PersistentVolumeClaim"),
            ref("autoscaling", "HorizontalPodAutoscaler"),
            ref("batch", "CronJob"),
            ref("apps", "Deployment"),
        )
    (ready,) = proxy.object.conditions
    assert ready.message.endswith("is refused") and "hunter2" not in ready.message
    assert (policy.object.namespace, policy.object.fields) == ("", {"status.phase": "Pending"})
    assert watched.object.ref == ref("", "Pod")
    assert vault == Lookup(Presence.FORBIDDEN, problem="vaults.closed.example.org")
    assert secret == Lookup(Presence.UNREADABLE, problem="stepwatch never reads Secrets")
    assert absent == [Lookup(Presence.ABSENT)] * 8


def widgets(answer):
    def serve(request):
        if request.route == "/apis/example.org":
            request.reply({"versions": [{"version": "v1"}]})
        elif request.route == "/apis/example.org/v1":
            request.reply(
                {"resources": [{"name": "widgets/status", "kind": "Widget"}, {"name": "widgets", "kind": "Widget"}]}
            )
        elif "/widgets/" in request.route:
            answer(request)
        else:
            quiet_cluster(request)

    return MockServer(serve)


def widget(phase):
    return {"metadata": {"name": "one", "namespace": "shop"}, "status": {"phase": phase}}


def test_an_answer_is_kept_until_a_newer_one_arrives(tmp_path):
    answers = iter(
        [(widget("Old"), 200), ({}, 500), ("404 page not found", 404), ("<html>", 200), (widget("New"), 200)]
    )
    with (
        widgets(lambda request: request.reply(*next(answers))) as server,
        running(server.kubeconfig(tmp_path), standalone="shop") as fleet,
    ):
        seen = [fetch(fleet, WIDGET, since=since)[0] for since in (1, 1, 2, 3, 4, 5)]
    assert [(found.object.fields["status.phase"], found.since) for found in seen] == [("Old", 1)] * 5 + [("New", 5)]
    assert server.paths.count("/apis/example.org") == 2  # Only the path that was gone is discovered again.


def test_a_forbidden_kind_costs_few_requests_however_many_tenants_have_it(tmp_path):
    with (
        widgets(lambda request: request.reply({}, 403)) as server,
        running(server.kubeconfig(tmp_path), standalone="shop") as fleet,
    ):
        found = fetch(fleet, *(WIDGET._replace(name=f"w{number}") for number in range(500)))
    assert set(found) == {Lookup(Presence.FORBIDDEN, problem="widgets.example.org")}
    assert sum("example.org" in path for path in server.paths) < 30


def test_no_reference_leads_to_another_path_or_namespace(tmp_path):
    refs = [WIDGET._replace(group="../api/v1"), WIDGET._replace(name=".."), WIDGET._replace(namespace="other")]
    with widgets(None) as server, running(server.kubeconfig(tmp_path), standalone="shop") as fleet:
        before = len(server.paths)
        found = fetch(fleet, *refs, ObjectRef("", "Secret", "shop", "one"))
        assert [path for path in server.paths[before:] if "watch" not in path and "argoproj" not in path] == []
    assert [lookup.presence for lookup in found] == ["absent", "absent", "unreadable", "unreadable"]


def test_objects_that_hang_take_a_few_threads_and_delay_no_events(tmp_path):
    release = threading.Event()
    with (
        widgets(lambda request: release.wait(30)) as server,
        running(server.kubeconfig(tmp_path), standalone="shop") as fleet,
    ):
        fleet.want([ObjectRequest(HUB, WIDGET._replace(name=f"w{number}")) for number in range(50)])
        until(fleet, lambda: sum("/widgets/" in path for path in server.paths) == 4)
        fleet.want([EventsRef(HUB, "shop")])
        until(fleet, lambda: fleet.pending == 50)
        assert sum("/widgets/" in path for path in server.paths) == 4
        release.set()


def test_only_objects_that_nothing_refers_to_are_forgotten():
    world, refs = World(), [WIDGET._replace(name=name) for name in ("listed", "owner", "gone")]
    for ref in refs:
        world.put_lookup(HUB, ref, Lookup(Presence.FOUND, ApiObject(ref.name, "shop")))
    world.put(HUB, Kind.APPLICATION, App("shop", "argocd", resources=(Resource("Widget", "listed", "shop"),)))
    world.put(HUB, Kind.POD, Pod("web", "shop", owner_kind="Widget", owner_name="owner"))
    objects.forget_unused(world, [(HUB, ref) for ref in refs])
    assert list(world.objects(HUB, "shop").lookups) == refs[:2]

import contextlib

import pytest

from bot.cluster.options import ArgoCDAccess, FleetOptions
from bot.doctor.clusters import check_clusters
from bot.text.redaction import Redactor
from tests.cluster.support import MockServer, app, watched_app, write_config

pytestmark = pytest.mark.io


def test_an_argo_cd_without_application_sets_is_no_failure(tmp_path):
    def answer(request):
        if request.route.endswith("/v1alpha1"):
            request.reply({"resources": [{"name": "applications"}, {"name": "appprojects"}]})
        else:
            request.reply({"metadata": {}, "items": []}, 404 if "applicationsets" in request.route else 200)

    with MockServer(answer) as server:
        checks = list(check_clusters(FleetOptions(kubeconfig=str(server.kubeconfig(tmp_path))), Redactor()))
    assert [check for check in checks if check.ok is False] == []
    assert checks[-1].subject == "scope"


def cluster(*apps, refusing=None):
    """`refusing` gives the status for each path that ends with one of its keys."""

    def answer(request):
        refusals = {"no-such-pod": 404, "no-such-pod/log": 404} | (refusing or {})
        if status := next((status for end, status in refusals.items() if request.route.endswith(end)), None):
            request.reply({"message": "refused"}, status)
        elif request.route.endswith("/v1alpha1"):
            request.reply({"resources": [{"name": "applications"}, {"name": "appprojects"}]})
        elif request.route == "/apis/example.org":
            request.reply({"versions": [{"version": "v1"}]})
        elif request.route == "/apis/example.org/v1":
            request.reply({"resources": [{"name": "issuers", "kind": "Issuer", "namespaced": False}]})
        else:
            items = list(apps) if request.route.endswith("/applications") else []
            request.reply({"metadata": {"resourceVersion": "1"}, "items": items})

    return MockServer(answer)


def with_status(application, **status):
    application["metadata"]["namespace"] = "argocd"
    return application | {"status": status}


def checked(tmp_path, servers, **options):
    with contextlib.ExitStack() as started:
        urls = {name: started.enter_context(server).url for name, server in servers.items()}
        kubeconfig = str(write_config(tmp_path / "kubeconfig", urls))
        return {c.subject: c for c in check_clusters(FleetOptions(kubeconfig=kubeconfig, **options), Redactor())}


def test_the_cluster_of_a_nested_app_is_tried(tmp_path):
    nested = {"group": "argoproj.io", "kind": "Application", "name": "child", "namespace": "argocd"}
    parent = with_status(watched_app("parent", "argocd"), resources=[nested])
    child = with_status(app("child", "shop", destination={"name": "eu"}))
    checks = checked(tmp_path, {"hub": cluster(parent, child), "eu": cluster(refusing={"": 401})})
    assert "Cannot sign in" in checks["cluster eu"].detail


def test_a_failure_names_the_resource_that_failed(tmp_path):
    hub = cluster(with_status(watched_app("a", "shop")), refusing={"endpointslices": 500})
    assert "fails to give endpointslices" in checked(tmp_path, {"hub": hub})["cluster hub"].detail


def test_among_many_clusters_only_those_that_fail_get_a_line(tmp_path):
    names = [f"c{number}" for number in range(7)]
    apps = [with_status(watched_app(name, "shop", destination={"name": name})) for name in names]
    spokes = {name: cluster(refusing={"/jobs": 403} if name == "c3" else None) for name in names}
    checks = checked(tmp_path, {"hub": cluster(*apps)} | spokes)
    assert [subject for subject in checks if subject.startswith("cluster")] == ["clusters", "cluster c3"]
    assert checks["clusters"].detail == "all can be read in 6 of 7"


def test_a_role_is_not_advised_for_a_kind_without_a_namespace(tmp_path):
    issuer = {"group": "example.org", "kind": "Issuer", "name": "public", "status": "Synced"}
    hub = cluster(with_status(watched_app("a", "shop"), resources=[issuer]), refusing={"issuers/public": 403})
    assert (
        "needs a ClusterRole" in checked(tmp_path, {"hub": hub}, namespaces=("shop",))["other resources in hub"].remedy
    )


@pytest.mark.parametrize(
    ("logs", "manifests", "ok", "says"),
    [("yes", 200, True, "signed in"), ("no", 200, None, "may not read logs"), ("yes", 500, None, "about a failed")],
)
def test_argo_cds_token_is_tried_for_manifests_and_logs(logs, manifests, ok, says, tmp_path):
    def answer(request):
        body = {"loggedIn": True, "username": "stepwatch", "value": logs}
        request.reply(body, manifests if request.route.endswith("/manifests") else 200)

    hub = cluster(with_status(watched_app("a", "shop"), sync={"revision": "a" * 40, "status": "Synced"}))
    with MockServer(answer) as api:
        check = checked(tmp_path, {"hub": hub}, argocd=ArgoCDAccess(url=api.url, token="token"))["Argo CD's API"]
    assert check.ok is ok and says in check.detail

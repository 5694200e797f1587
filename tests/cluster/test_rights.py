"""Start-up errors, Roles and the doctor's checks, under real RBAC."""

import pytest
import trustme

from bot.cluster.client.problems import ClusterAway
from bot.cluster.kinds import ARGOCD_KINDS, RESOURCES, TENANT_KINDS
from bot.cluster.options import FleetOptions
from bot.doctor.clusters import check_clusters
from bot.errors import UserError
from bot.model.base import HUB, Kind
from bot.model.world import Coverage
from bot.text.redaction import Redactor
from tests.cluster.support import MockServer, app, app_set, pod, quiet_cluster, running, until, watched_app
from tests.lab.api import write_kubeconfig
from tests.lab.manifests import definition
from tests.lab.processes import free_port
from tests.lab.waiting import wait_until

pytestmark = pytest.mark.io

RBAC = "rbac.authorization.k8s.io"
real = pytest.mark.lab


@pytest.fixture
def config(bare, home, tmp_path):
    """Of an account that has no rights yet."""
    return write_kubeconfig(tmp_path / "config", bare.context(token=bare.token_of("default", home)))


@pytest.fixture
def grant(bare, home):
    def granted(namespace, kinds, extras=()):
        resources = [(RESOURCES[kind].group, RESOURCES[kind].plural) for kind in kinds] + [("", e) for e in extras]
        rules = [{"apiGroups": [g], "resources": [r], "verbs": ["list", "watch"]} for g, r in resources]
        head = {"apiVersion": f"{RBAC}/v1", "metadata": {"name": "stepwatch"}}
        binding = {"roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "stepwatch"}}
        binding["subjects"] = [{"kind": "ServiceAccount", "name": "default", "namespace": home}]
        bare.apply(
            head | {"kind": "Role", "rules": rules}, head | {"kind": "RoleBinding"} | binding, namespace=namespace
        )
        group, plural = resources[0]
        question = {"user": f"system:serviceaccount:{home}:default"}
        question["resourceAttributes"] = {"namespace": namespace, "verb": "list", "group": group, "resource": plural}
        reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        wait_until(lambda: b'"allowed":true' in bare.request("POST", reviews, {"spec": question}))

    return granted


def refusal(config, **options):
    with pytest.raises(UserError) as raised, running(config, **options):
        pass
    assert "\n" not in str(raised.value)
    return raised.value


def test_a_cluster_without_argocd_is_named(tmp_path):
    with MockServer(quiet_cluster) as server:
        assert "Argo CD is not installed in cluster mock" in str(refusal(server.kubeconfig(tmp_path)))


def test_a_server_that_is_not_kubernetes_is_named(tmp_path):
    with MockServer(lambda request: request.reply("<html>Sign in</html>")) as server:
        assert "does not answer as Kubernetes does" in str(refusal(server.kubeconfig(tmp_path)))


@real
def test_each_failure_to_connect_names_its_cause(bare, tmp_path):
    def failure(**changes):
        return refusal(write_kubeconfig(tmp_path / "config", bare.context() | changes))

    away, refused = failure(url=f"https://127.0.0.1:{free_port()}"), failure(token="a-wrong-token")
    assert isinstance(away, ClusterAway) and "Cannot reach cluster bare: connection refused" in str(away)
    assert "refuses the token" in str(refused) and "a-wrong-token" not in str(refused)
    assert "TLS failed" in str(failure(ca_pem=trustme.CA().cert_pem.bytes().decode()))


@real
def test_forbidden_applications_stop_the_start(config):
    said = str(refusal(config))
    assert "applications.argoproj.io is forbidden" in said and "STEPWATCH_ARGOCD_NAMESPACES" in said


@real
def test_roles_in_listed_namespaces_are_enough(bare, home, namespace, config, grant):
    open_one, closed, unlisted = namespace(), namespace(), namespace()
    for name in (open_one, closed, unlisted):
        bare.apply(watched_app(name, name), namespace=home)
        bare.apply(pod("web"), namespace=name)
    grant(home, ARGOCD_KINDS)
    grant(open_one, TENANT_KINDS)
    with running(config, argocd_namespaces=(home,), namespaces=(open_one, closed), watch_seconds=2) as fleet:
        world = fleet.world
        coverage = [world.coverage(HUB, Kind.POD, name) for name in (open_one, closed, unlisted)]
        assert coverage == [Coverage.FRESH, Coverage.FORBIDDEN, Coverage.FORBIDDEN]
        assert world.coverage(HUB, Kind.ROLLOUT, closed) is Coverage.NOT_INSTALLED
        assert world.coverage(HUB, Kind.APPLICATION) is Coverage.FRESH
        assert any(f"pods is forbidden in cluster bare, namespace {closed}" in line for line in fleet.problems())
        assert any(unlisted in line and "STEPWATCH_NAMESPACES" in line for line in fleet.problems())
        with pytest.raises(UserError, match="events is forbidden"):
            fleet.read_events(HUB, open_one)
        grant(closed, TENANT_KINDS)
        until(fleet, lambda: world.coverage(HUB, Kind.POD, closed) is Coverage.FRESH)
        assert "web" in world.objects(HUB, closed).pods


def checks(config, **options):
    return {c.subject: c for c in check_clusters(FleetOptions(kubeconfig=str(config), **options), Redactor())}


@real
def test_the_doctor_names_each_missing_right(bare, home, namespace, config, grant):
    tenant = namespace()
    bare.apply(app_set("sites", annotations={"stepwatch.io/probe": "80/"}), namespace=home)
    bare.apply(app("shop", tenant, owner="sites"), namespace=home)
    grant(home, ARGOCD_KINDS)
    grant(tenant, [kind for kind in TENANT_KINDS if kind is not Kind.JOB], ["events"])
    found = checks(config, argocd_namespaces=(home,), namespaces=(tenant,))["cluster bare"]
    assert (found.ok, found.detail) == (
        False,
        "Forbidden: list and watch jobs.batch, get pods, get pods/log, get pods/proxy.",
    )
    assert found.remedy == f"Grant these with a Role in {tenant}."


@real
def test_the_doctor_sees_progressive_syncs_off_and_clusters_out_of_reach(bare, home, tmp_path):
    rolling = app_set("sites", strategy={"type": "RollingSync", "rollingSync": {"steps": [{}]}})
    apps = [app(name, "shop", owner="sites", destination={"name": name}) for name in ("bare", "dead", "unknown")]
    bare.apply(rolling, *apps, namespace=home)
    dead = bare.context(name="dead", url=f"https://127.0.0.1:{free_port()}")
    found = checks(write_kubeconfig(tmp_path / "config", bare.context(), dead), argocd_namespaces=(home,))
    assert {subject: check.ok for subject, check in found.items()} == {
        "kubeconfig": True,
        "Argo CD's objects": True,
        "scope": True,
        "progressive syncs": False,
        "cluster bare": True,
        "cluster dead": False,
        "cluster unknown": None,
    }
    assert all(check.remedy for check in found.values() if not check.ok)


@real
def test_one_set_without_progress_is_no_sign_that_progressive_syncs_are_off(bare, home):
    for name in ("moving", "new"):
        rolling = app_set(name, strategy={"type": "RollingSync", "rollingSync": {"steps": [{}]}})
        bare.apply(rolling, app(name, "shop", owner=name), namespace=home)
    bare.patch(
        "ApplicationSet", "moving", home, {"status": {"applicationStatus": [{"application": "moving"}]}}, "status"
    )
    found = checks(bare.kubeconfig, argocd_namespaces=(home,))["progressive syncs"]
    assert found.ok is None and "for new yet" in found.detail


@real
def test_the_doctor_names_the_groups_whose_resources_cannot_be_read(bare, home, namespace, config, grant):
    tenant = namespace()
    bare.apply(definition("doctor.example.org", "Site", "sites", "v1"))
    wait_until(lambda: bare.request("GET", "/apis/doctor.example.org/v1/sites"))
    listed = [{"group": "doctor.example.org", "kind": "Site"}, {"kind": "Secret"}, {"kind": "ConfigMap"}]
    status = {"resources": [item | {"name": "one", "namespace": tenant} for item in listed]}
    bare.apply(watched_app("shop", tenant) | {"status": status}, namespace=home)
    grant(home, ARGOCD_KINDS)
    grant(tenant, TENANT_KINDS, ["events"])
    options = {"argocd_namespaces": (home,), "namespaces": (tenant,)}
    found = checks(config, **options)["other resources in bare"]
    assert found.ok is None and found.detail.startswith("Forbidden: get sites.doctor.example.org.")
    assert "Add doctor.example.org to the chart's rbac.readGroups" in found.remedy
    assert checks(bare.kubeconfig, **options)["other resources in bare"].detail == "Site can be read"

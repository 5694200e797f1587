"""An operator that the test plays, with real Argo CD, controllers and RBAC."""

import json
import tempfile
from pathlib import Path

from bot.model.causes import Cause
from bot.model.report import State, Verdict
from tests.causes.stage import NEW, OLD, A, side_by_side, web
from tests.deploy.chart import of_kind, render
from tests.lab.api import write_kubeconfig
from tests.lab.manifests import definition, image, service, workload
from tests.lab.node.script import Script
from tests.lab.platform import Platform, unique
from tests.lab.stepwatch import only, stepwatch
from tests.lab.waiting import wait_until

GROUP = "hosting.example.org"
CRASHES = Script(log="SESSION_STORE is not set", exit=1)


def site(version):
    return {"apiVersion": f"{GROUP}/v1", "kind": "Site", "metadata": {"name": "web"}, "spec": {"image": image(version)}}


def operated(stage):
    """A tenant whose Site has not been acted on yet."""
    kinds = (("Site", "sites"), ("Component", "components"))
    stage.lab.cluster.apply(*(definition(GROUP, kind, plural, "v1", status=True) for kind, plural in kinds))
    wait_until(lambda: len(json.loads(stage.lab.cluster.request("GET", f"/apis/{GROUP}/v1"))["resources"]) == 4)
    platform = stage.platform([A])
    platform.start([site(OLD)])
    return platform


def reconcile(platform, version, script=None, *, through_component):
    """Waits for the Site to want this version, and then does what its operator would."""
    cluster, namespace = platform.cluster, platform.app(A)
    root = f"/apis/{GROUP}/v1/namespaces/{namespace}"

    def read():
        found = json.loads(cluster.request("GET", f"{root}/sites/web"))
        return found if found["spec"]["image"] == image(version) else None

    def owned_by(owner, obj):
        named = {key: owner["metadata"][key] for key in ("name", "uid")}
        obj["metadata"]["ownerReferences"] = [
            named | {"apiVersion": f"{GROUP}/v1", "kind": owner["kind"], "controller": True}
        ]
        return obj

    owner = wanted = wait_until(read, timeout=120)
    if through_component:
        component = owned_by(wanted, site(version) | {"kind": "Component"})
        path = f"{root}/components/web?fieldManager=lab"
        owner = json.loads(cluster.request("PATCH", path, component, "application/apply-patch+yaml"))
    cluster.apply(owned_by(owner, workload(version, script)), owned_by(owner, service()), namespace=namespace)
    for done in {obj["kind"]: obj for obj in (owner, wanted)}.values():
        status = {"status": {"observedGeneration": done["metadata"]["generation"]}}
        cluster.request("PATCH", f"{root}/{done['kind'].lower()}s/web/status", status, "application/merge-patch+json")


def serves(stage, platform, verdict, *versions):
    def check(rollout):
        assert (rollout.tenants[0].verdict, [name for name, _ in rollout.tenants[0].serving]) == (
            verdict,
            list(versions),
        )
        assert (rollout.state is State.COMPLETE) == (verdict is Verdict.CURRENT)

    stage.holds(platform.name, check)


@side_by_side
def test_operator_lags_crashes_and_recovers(stage):
    platform = operated(stage)
    serves(stage, platform, Verdict.UNKNOWN)
    reconcile(platform, OLD, through_component=True)
    serves(stage, platform, Verdict.CURRENT, OLD)

    platform.release([site(NEW)])
    platform.wait_complete()
    serves(stage, platform, Verdict.BEHIND, OLD)
    assert "operator of Site/web" in stage.tenant(platform, A).activity

    reconcile(platform, NEW, CRASHES, through_component=True)
    stage.expect(platform, Cause.CRASH_LOOP, state=State.ATTENTION, step=None, blocked=(), quotes="SESSION_STORE")
    reconcile(platform, NEW, through_component=True)
    serves(stage, platform, Verdict.CURRENT, NEW)


@side_by_side
def test_operator_without_rights_on_its_kinds(stage):
    platform, home = operated(stage), unique("stepwatch")
    cluster = platform.cluster
    cluster.create_namespace(home)
    chart = render("single", f"fullnameOverride: {home}", namespace=home)
    cluster.apply(*of_kind(chart, "ClusterRole"), *of_kind(chart, "ClusterRoleBinding"))
    cluster.apply(*(accounts := of_kind(chart, "ServiceAccount")), namespace=home)
    token = cluster.token_of(accounts[0]["metadata"]["name"], home)
    config = write_kubeconfig(
        Path(stage.enter_context(tempfile.TemporaryDirectory())) / "config", cluster.context(token=token)
    )

    def gate(timeout):
        return stepwatch(config, "wait", platform.name, "--timeout", timeout, include=only(platform))

    reconcile(platform, OLD, through_component=False)
    serves(stage, platform, Verdict.CURRENT, OLD)
    platform.release([site(NEW)])
    platform.wait_complete()

    def shut():
        """On a busy machine the time can be up before the Site has been asked for."""
        answer = gate("8s")
        assert answer.returncode == 3, answer.stdout + answer.stderr + json.dumps(platform.status(A))
        closing = answer.stdout.partition("Timed out")[2]
        return "is being read" not in closing and closing

    assert f"get on sites.{GROUP}" in wait_until(shut)
    reconcile(platform, NEW, through_component=False)
    opened = gate("2m")
    assert opened.returncode == 0 and NEW in opened.stdout, opened.stdout + opened.stderr


@side_by_side
def test_nested_application(stage):
    platform = stage.platform([A])
    inner = stage.enter_context(Platform(platform.argocd, unique("inner"), [A]))
    inner.wake = lambda: None  # Only its repository and its namespace are used, so it has no set.
    inner.commit(web(OLD))
    template = json.dumps(inner.application_set["spec"]["template"]).replace("{{.tenant}}", A)
    child = json.loads(template) | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application"}
    child["metadata"]["namespace"] = platform.argocd.namespace
    platform.start([child])
    serves(stage, platform, Verdict.CURRENT, OLD)

    inner.release(web(NEW, script=Script(pull="not_found")))
    stage.expect(platform, Cause.IMAGE_PULL_FAILED, state=State.ATTENTION, step=None, blocked=(), says=inner.app(A))
    inner.release(web(NEW))
    serves(stage, platform, Verdict.CURRENT, NEW)

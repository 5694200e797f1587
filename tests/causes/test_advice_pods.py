"""Pods are held back or stopped from outside. Each scenario does what the finding says, and sees the recovery."""

import pytest

from bot.model.causes import Cause
from tests.causes.stage import NEW, OLD, A, side_by_side, web
from tests.lab.api import path_of
from tests.lab.manifests import hook
from tests.lab.node.script import Script
from tests.lab.platform import unique
from tests.lab.waiting import wait_until

pytestmark = pytest.mark.advice


def pod_where(platform, condition):
    found = wait_until(lambda: list(filter(condition, platform.objects("Pod", A))), "a pod", timeout=240, every=0.5)
    return found[0]["metadata"]["name"]


@side_by_side
def test_scheduling_gate(stage):
    platform = stage.break_first_tenant(web(NEW, pod={"schedulingGates": [{"name": "example.org/review"}]}))
    pod = pod_where(platform, lambda pod: pod["spec"].get("schedulingGates"))
    stage.lose_patience(platform)
    stage.expect(platform, Cause.SCHEDULING_GATE, says="example.org/review")
    stage.regain_patience(platform)
    platform.cluster.patch("Pod", pod, platform.app(A), {"spec": {"schedulingGates": None}})
    stage.expect_recovery(platform)


@side_by_side
def test_readiness_gate(stage):
    gate = "example.org/in-load-balancer"
    platform = stage.break_first_tenant(web(NEW, pod={"readinessGates": [{"conditionType": gate}]}))
    pod = pod_where(platform, lambda pod: pod["spec"].get("readinessGates"))
    stage.lose_patience(platform)
    stage.expect(platform, Cause.READINESS_GATE, says=gate)
    stage.regain_patience(platform)
    change = {"status": {"conditions": [{"type": gate, "status": "True"}]}}
    path = f"{path_of('Pod', pod, platform.app(A))}/status"
    platform.cluster.request("PATCH", path, change, "application/strategic-merge-patch+json")
    stage.expect_recovery(platform)


@side_by_side
def test_pods_that_outgrow_their_volume(stage):
    script = Script(evicted='Usage of EmptyDir volume "cache" exceeds the limit "1Mi". ', ready_after=600)
    platform = stage.break_first_tenant(web(NEW, script=script))
    assert "sizeLimit" in stage.expect(platform, Cause.PODS_EVICTED, quotes='"cache"').next_step
    platform.release(web(NEW))
    stage.expect_recovery(platform)


@side_by_side
def test_hook_whose_node_is_drained(stage):
    platform = stage.break_first_tenant(web(NEW, hook(NEW, Script(log="migrating", hangs=True, until="mended"))))
    name = pod_where(platform, lambda pod: "setup" in pod["metadata"]["name"] and pod["status"]["phase"] == "Running")

    def stays_failed(_):
        """Argo CD 3.3 may start a second sync, whose pod is drained too."""
        for pod in platform.objects("Pod", A):
            name = pod["metadata"]["name"]
            if "setup" in name and pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]:
                platform.cluster.kubectl("delete", "pod", name, "-n", platform.app(A), "--wait=false")
        assert platform.status(A)["operationState"]["phase"] == "Failed"

    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    platform.cluster.request("POST", f"{path_of('Pod', name, platform.app(A))}/eviction", eviction)
    stage.holds(platform.name, stays_failed)
    found = stage.expect_last_word(platform, Cause.HOOK_INTERRUPTED, about="Job/setup")
    platform.mend(A)
    stage.run(found.command)
    stage.expect_recovery(platform)


@side_by_side
def test_node_that_is_lost(stage):
    """The new pod waits for its claim, which gives the test the time to put it on a node that never reports."""
    cluster, node = stage.lab.cluster, unique("node")
    cluster.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": node}})
    stage.callback(cluster.delete, "Node", node)
    silent = {"type": "Ready", "status": "Unknown", "message": "Kubelet stopped posting node status."}
    cluster.patch("Node", node, "", {"status": {"conditions": [silent]}}, "status")
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    platform = stage.break_first_tenant(web(NEW, pod={"volumes": [volume]}))
    pod = pod_where(platform, lambda pod: pod["status"].get("conditions") and not pod["spec"].get("nodeName"))
    binding = {"metadata": {"name": pod}, "target": {"kind": "Node", "name": node}}
    cluster.request("POST", f"{path_of('Pod', pod, platform.app(A))}/binding", binding)
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec}
    cluster.apply(claim, namespace=platform.app(A))

    found = stage.expect(platform, Cause.NODE_LOST, says=node, quotes="stopped posting")
    assert "stopped posting" in stage.run(found.command)
    cluster.delete("Node", node)
    stage.expect_recovery(platform)


@side_by_side
def test_parallel_stateful_set_needs_only_the_fix(stage):
    shape = {"kind": "StatefulSet", "replicas": 2, "podManagementPolicy": "Parallel"}
    broken = web("1.1.9", script=Script(pull="not_found"), **shape)
    platform = stage.break_first_tenant(broken, before=web(OLD, **shape))
    assert "delete" not in stage.expect(platform, Cause.IMAGE_PULL_FAILED).next_step
    platform.release(web(NEW), {A: web(NEW, **shape)})
    stage.expect_recovery(platform)

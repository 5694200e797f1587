"""Variants of the faults from public reports: others of the same kind, and look-alikes that are no such fault."""

import pytest

from tests.demo.recording import Recording
from tests.diagnosis.edited import Diagnosed, rewritten

KENNEL, CINEMA, PRINTER = "kennels-tenant-b", "cinemas-tenant-b", "printers-tenant-b"


def emptied():
    recording = Recording("chart-renders-nothing")
    return recording, recording.one("Application", KENNEL)


def test_an_emptied_app_shuts_the_gate_and_offers_the_revert():
    seen = Diagnosed(emptied()[0])
    assert (seen.causes("b"), seen.gate("b"), seen.gate(), seen.gate("a")) == (["source_empty"], 3, 3, 0)
    assert "revert 473fc99" in seen.text


def test_an_emptied_app_is_no_success_after_a_sync_that_had_nothing_left_to_prune():
    recording, app = emptied()
    del app["status"]["operationState"]["syncResult"]["resources"]
    seen = Diagnosed(recording)
    assert (seen.state, seen.serves("b"), seen.causes("b")) == ("attention", ("unknown", {}), ["source_empty"])
    assert "pruned" not in seen.text


@pytest.mark.parametrize("why", ["allowed", "always empty"])
def test_an_app_that_is_meant_to_be_empty_completes(why):
    recording, app = emptied()
    if why == "allowed":
        app["spec"]["syncPolicy"]["automated"]["allowEmpty"] = True
    else:
        del app["status"]["operationState"], app["status"]["history"]
    seen = Diagnosed(recording)
    assert (seen.state, seen.gate()) == ("complete", 0)


@pytest.mark.parametrize(("moved", "causes"), [(False, ["source_empty"]), (True, [])])
def test_a_pruned_workload_is_a_loss_unless_its_service_has_other_pods(moved, causes):
    recording, app = emptied()
    for kind in ("Service", "Pod")[: 1 + moved]:
        recording.add_copy(recording.one(kind, namespace="kennels-tenant-a"), namespace=KENNEL, ownerReferences=[])
    app["status"]["resources"] = [{"kind": "Service", "name": "web", "namespace": KENNEL, "status": "Synced"}]
    assert [cause for cause in Diagnosed(recording).causes("b") if cause == "source_empty"] == causes


def test_pruning_is_not_advised_where_it_would_delete_the_whole_app():
    recording = Recording("renamed-and-not-pruned")
    assert "--prune" in Diagnosed(recording).text
    for resource in recording.one("Application", "rp-museums-tenant-b")["status"]["resources"]:
        resource |= {"status": "OutOfSync", "requiresPruning": True}
    text = Diagnosed(recording).text
    assert "--prune" not in text and "renders no resources" in text


def unscheduled(message, claim=""):
    recording = Recording("old-pod-repels-new-pod")
    for pod in recording.all("Pod", namespace=CINEMA):
        pod["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}] * bool(claim)
        if pod["status"]["phase"] == "Pending":
            pod["status"]["conditions"][0]["message"] = message
    return Diagnosed(recording).text


@pytest.mark.parametrize(
    ("reason", "blames_old_pods"),
    [
        ("1 node(s) didn't have free ports for the requested pod ports", True),
        ("1 node(s) didn't satisfy existing pods anti-affinity rules, 2 node(s) had untolerated taint", True),
        ("3 node(s) didn't match pod anti-affinity rules", False),
        ("1 node(s) didn't match pod affinity rules", False),
        ("3 Insufficient cpu", False),
    ],
)
def test_old_pods_are_blamed_only_for_as_many_nodes_as_they_can_hold(reason, blames_old_pods):
    assert ("maxUnavailable" in unscheduled(f"0/3 nodes are available: {reason}.")) == blames_old_pods


def test_a_volume_that_an_old_pod_holds_needs_recreate():
    said = "1 node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode."
    assert "Recreate" in unscheduled(said, claim="data") and "Recreate" not in unscheduled(said)


def test_an_autoscaler_is_named_only_for_the_workload_that_it_scales():
    recording = Recording("autoscaler-against-replicas")
    recording.one("HorizontalPodAutoscaler")["spec"]["scaleTargetRef"]["name"] = "worker"
    assert "replicas" not in Diagnosed(recording).text
    assert "HorizontalPodAutoscaler/web" in Diagnosed(recording.remove("HorizontalPodAutoscaler")).text


def test_an_autoscaler_is_named_after_the_set_has_completed():
    recording = Recording("autoscaler-against-replicas")
    for entry in recording.one("ApplicationSet")["status"]["applicationStatus"]:
        entry["status"] = "Healthy"
    recording.one("Application", "couriers-tenant-b").pop("operation")  # The set had asked for yet another sync.
    seen = Diagnosed(recording)
    assert seen.causes("b") == ["left_behind"] and "remove replicas" in seen.text


def test_a_workload_defined_twice_is_a_fault_only_if_an_older_copy_won():
    seen = Diagnosed(Recording("manifest-defined-twice"))
    assert (seen.causes("b"), seen.gate("b"), seen.gate("a")) == (["defined_twice"], 3, 0)
    recording = Recording("manifest-defined-twice")
    for obj in recording.objects:
        rewritten(obj, "site:1.0.0", "site:1.1.0")
    assert Diagnosed(recording).state == "complete"


def test_a_repeated_config_map_says_nothing_about_the_version():
    recording = Recording("manifest-defined-twice")
    rewritten(recording.one("Application", PRINTER), "Resource apps/Deployment/", "Resource /ConfigMap/")
    assert Diagnosed(recording).state == "complete"


def test_a_revert_is_not_offered_for_a_namespace_that_is_being_deleted():
    text = Diagnosed(Recording("namespace-terminating")).text
    assert "kubectl describe namespace florists-tenant-b" in text and "revert" not in text

"""Pods behind operators: variants of the recordings, each from its objects to the verdict and the gate."""

import pytest

from tests.demo.recording import Recording
from tests.diagnosis.edited import Diagnosed, reference, rewritten, without_custom_resources

OLD, NEW = "registry.example.org/site:1.0.0", "registry.example.org/site:1.1.0"
CRASHES = ("behind", {"1.0.0": 1})


def test_a_healthy_tenant_behind_two_operators_passes_and_a_crashing_one_does_not():
    seen = Diagnosed(Recording("operator-statefulset-crashes"))
    assert (seen.gate("a"), seen.causes("b")) == (0, ["crash_loop"]) and seen.gate("b") and seen.gate()


def test_a_chain_of_any_depth_and_of_several_groups_is_followed():
    recording = Recording("operator-statefulset-crashes")
    for component in recording.all("Component"):
        for depth in range(6):
            between = recording.add_copy(component, name=f"layer-{depth}")
            between |= {"apiVersion": f"layer{depth}.example.org/v1", "kind": f"Layer{depth}"}
            component["metadata"]["ownerReferences"] = [reference(between)]
    seen = Diagnosed(recording)
    assert (seen.serves("a"), seen.serves("b")) == (("current", {"1.1.0": 2}), CRASHES)


def test_an_owner_that_is_not_the_controller_counts_too():
    recording = Recording("operator-statefulset-crashes")
    for workload in recording.all("StatefulSet"):
        (owner,) = workload["metadata"]["ownerReferences"]
        other = {"apiVersion": "v1", "kind": "ConfigMap", "name": "lock", "uid": "1", "controller": True}
        workload["metadata"]["ownerReferences"] = [owner | {"controller": False}, other]
    assert Diagnosed(recording).serves("b") == CRASHES


def test_a_cycle_of_owners_ends():
    recording = Recording("operator-statefulset-crashes")
    site = recording.one("Site", namespace="bakeries-tenant-b")
    site["metadata"]["ownerReferences"] = [reference(recording.one("Component", namespace="bakeries-tenant-b"))]
    assert Diagnosed(recording).serves("b") == CRASHES


def test_an_operators_own_kind_named_statefulset_is_no_kubernetes_one():
    recording = Recording("operator-bare-pods-mixed")
    for obj in recording.objects:
        rewritten(obj, '"Site"', '"StatefulSet"')
    seen = Diagnosed(recording)
    assert (seen.serves("a"), seen.serves("b")) == (("current", {"1.1.0": 2}), ("mixed", {"1.0.0": 1, "1.1.0": 1}))


def moved_elsewhere(*, cluster_scoped):
    """Each Site stays the app's, and all that it runs moves to another namespace."""
    recording = Recording("operator-statefulset-crashes")
    for obj in recording.objects:
        metadata = obj["metadata"]
        letter = (metadata["name"] if obj["kind"] == "Application" else metadata["namespace"])[-1]
        if cluster_scoped and obj["kind"] == "Application":
            obj["status"]["resources"][0] |= {"namespace": "", "name": f"site-{letter}"}
        elif cluster_scoped and obj["kind"] == "Site":
            metadata |= {"namespace": "", "name": f"site-{letter}"}
        elif metadata["namespace"] != "argocd" and obj["kind"] != "Site":
            metadata["namespace"] = f"runtime-{letter}"
            if obj["kind"] == "Component":
                (owner,) = metadata.pop("ownerReferences")
                metadata["ownerReferences"] = [owner | {"name": f"site-{letter}"}] if cluster_scoped else []
    return recording


def test_a_resource_without_a_namespace_owns_pods_in_any():
    seen = Diagnosed(moved_elsewhere(cluster_scoped=True))
    assert (seen.serves("a"), seen.serves("b"), seen.gate("a")) == (("current", {"1.1.0": 2}), CRASHES, 0)


@pytest.mark.parametrize("argocd_sees_them", [True, False])
def test_pods_that_no_owner_reference_leads_to_are_unknown(argocd_sees_them):
    recording = moved_elsewhere(cluster_scoped=False)
    for app in () if argocd_sees_them else recording.all("Application"):
        app["status"]["summary"] = {}
    for namespace in ("bakeries-tenant-a", "bakeries-tenant-b"):
        recording.add_copy(recording.all("Service")[0], name="unrelated", namespace=namespace, ownerReferences=[])
    seen = Diagnosed(recording)
    assert (seen.serves("b"), seen.state, seen.gate("b")) == (("unknown", {}), "unknown", 3)
    assert "no owner reference leads" in seen.text


def lagging(change):
    recording = Recording("operator-has-not-acted")
    for site in recording.all("Site"):
        change(site)
    return recording


def only_in_conditions(site):
    del site["status"]["observedGeneration"], site["spec"]["image"]


def only_the_image(site):
    del site["status"]


def only_a_version(site):
    site |= {"status": {"phase": "Running"}, "spec": {"version": "1.1.0"}}


def only_a_tag(site):
    site |= {"status": {}, "spec": {"image": {"repository": "registry.example.org/site", "tag": "1.1.0"}}}


def says_it_has(site):
    site["status"] = {"observedGeneration": 2}


@pytest.mark.parametrize("change", [only_in_conditions, only_the_image, only_a_version, only_a_tag, says_it_has])
def test_an_operator_that_has_not_acted_is_noticed_however_it_reports(change):
    soon, later = Diagnosed(lagging(change), "0"), Diagnosed(lagging(change))
    assert (soon.state, soon.causes("b"), soon.serves("b"), soon.gate("b")) == ("progressing", [], CRASHES, 3)
    assert (later.state, later.causes("b"), later.gate("a")) == ("attention", ["operator_lags"], 0)


def test_an_operator_that_reports_nothing_gets_time_to_replace_the_pods():
    recording = lagging(lambda site: site.update(status={}, spec={"hostname": "shop.example.org"}))
    assert (Diagnosed(recording, "0").serves("b")[0], Diagnosed(recording).state) == ("unknown", "complete")


def test_a_resource_that_says_it_failed_is_quoted_although_its_old_pods_are_fine():
    failed = {"type": "Ready", "status": "False", "reason": "MigrationFailed", "message": "column is missing"}
    recording = Recording("operator-has-not-acted")
    site = recording.one("Site", namespace="florists-tenant-b")
    site |= {"spec": {}, "status": {"observedGeneration": 2, "conditions": [failed]}}
    seen = Diagnosed(recording)
    assert (seen.serves("b")[0], seen.state, seen.gate("b")) == ("unknown", "attention", 3)
    assert "MigrationFailed" in seen.text and "column is missing" in seen.text


def test_a_new_resource_whose_operator_has_made_nothing_is_not_current():
    recording = lagging(only_the_image)
    for kind in ("Deployment", "ReplicaSet", "Pod", "EndpointSlice"):
        recording.remove(kind, namespace="florists-tenant-b")
    recording.one("Application", "florists-tenant-b")["status"]["summary"] = {}
    seen = Diagnosed(recording)
    assert (seen.serves("b")[0], seen.gate("b")) == ("unknown", 3)


def test_a_resource_that_is_scaled_to_zero_completes():
    recording = Recording("operator-bare-pods-mixed").remove("Pod", namespace="tailors-tenant-b")
    recording.one("Site", namespace="tailors-tenant-b")["spec"]["replicas"] = 0
    recording.one("EndpointSlice", namespace="tailors-tenant-b")["endpoints"] = None
    recording.one("Application", "tailors-tenant-b")["status"]["summary"] = {}
    seen = Diagnosed(recording)
    assert (seen.serves("b"), seen.state, seen.gate()) == (("current", {}), "complete", 0)


def test_an_operator_that_stops_halfway_is_named_and_argocd_is_not():
    seen = Diagnosed(Recording("operator-bare-pods-mixed"))
    assert seen.causes("b") == ["operator_lags"] and "still old: web-0" in seen.text and "argocd app" not in seen.text


def test_a_crashing_bare_pod_is_named_by_its_owner():
    recording = Recording("operator-statefulset-crashes").remove("StatefulSet")
    for pod in recording.all("Pod"):
        pod["metadata"]["ownerReferences"] = [reference(recording.one("Component", "", pod["metadata"]["namespace"]))]
    seen = Diagnosed(recording)
    assert (seen.serves("b"), seen.gate("a")) == (CRASHES, 0)
    assert "Component/web-app" in seen.text and "SESSION_STORE is not set" in seen.text


def test_bare_pods_that_git_declares_serve_together():
    recording = Recording("operator-bare-pods-mixed").remove("Site")
    for obj in (*recording.all("Pod"), *recording.all("Service")):
        del obj["metadata"]["ownerReferences"]
    for app in recording.all("Application"):
        listed = {"namespace": app["metadata"]["name"], "status": "Synced"}
        named = (("Pod", "web-0"), ("Pod", "web-1"), ("Service", "web"))
        app["status"]["resources"] = [listed | {"kind": kind, "name": name} for kind, name in named]
    seen = Diagnosed(recording)
    assert (seen.serves("a"), seen.serves("b")) == (("current", {"1.1.0": 2}), ("mixed", {"1.0.0": 1, "1.1.0": 1}))
    assert (seen.gate("a"), seen.gate("b")) == (0, 3)


def test_a_databases_pods_do_not_become_the_tenants_version():
    recording, namespace = Recording("new-tag-old-digest"), "rp-pharmacies-tenant-a"
    database = {"group": "db.example.org", "kind": "Cluster", "name": "db", "namespace": namespace, "status": "Synced"}
    recording.one("Application", namespace)["status"]["resources"].append(database)
    owner = {"apiVersion": "db.example.org/v1", "kind": "Cluster", "name": "db", "controller": True}
    pod = recording.one("Pod", namespace=namespace)
    for name in ("db-1", "db-2", "db-3"):
        added = recording.add_copy(pod, name=name, ownerReferences=[owner], labels={"role": "db"})
        added["spec"]["containers"][0]["image"] = "postgres:16.4"
    recording.add_copy(recording.one("Service", "web", namespace), name="db")["spec"]["selector"] = {"role": "db"}
    seen = Diagnosed(recording)
    assert (seen.serves("a"), [w.name for w in seen.tenants["a"].workloads]) == (
        ("current", {"1.1.0": 1}),
        ["web", "db"],
    )


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("operator-bare-pods-mixed", "current", "mixed"),
        ("operator-has-not-acted", "current", "unknown"),
        ("operator-statefulset-crashes", "unknown", "unknown"),
        ("knative-revision-failed", "current", "behind"),
        ("flagger-rolled-back", "current", "behind"),
    ],
)
def test_without_custom_resources_owner_references_still_tell_what_they_can(name, first, second):
    seen = Diagnosed(without_custom_resources(Recording(name)))
    assert (seen.serves("a")[0], seen.serves("b")[0], seen.gate("a") == 0) == (first, second, first == "current")
    assert seen.state != "complete" and seen.gate("b")


@pytest.mark.parametrize("readable", [True, False])
@pytest.mark.parametrize("with_workload", [True, False])
def test_resources_that_own_no_pods_complete_beside_a_strangers_operator(readable, with_workload):
    recording, namespace = Recording("daemonset-reverted"), "sensors-tenant-b"
    status = recording.one("Application", namespace)["status"]
    listed = {"namespace": namespace, "name": "tls", "status": "Synced"}
    resources = [listed | {"group": "cert-manager.io", "kind": "Certificate"}, listed | {"kind": "ConfigMap"}]
    status |= (
        {"resources": status["resources"] + resources} if with_workload else {"resources": resources, "summary": {}}
    )
    owner = {"apiVersion": "monitoring.example.org/v1", "kind": "Prometheus", "name": "main"}
    stranger = recording.add_copy(recording.one("Pod", namespace=namespace), name="other", ownerReferences=[owner])
    rewritten(stranger, OLD, "prometheus:3.0.0")
    ready = {"type": "Ready", "status": "True", "observedGeneration": 2}
    metadata = {"name": "tls", "namespace": namespace, "generation": 2}
    certificate = {"apiVersion": "cert-manager.io/v1", "kind": "Certificate", "metadata": metadata}
    recording.objects += [certificate | {"status": {"conditions": [ready]}}] if readable else []
    seen = Diagnosed(recording)
    assert (seen.state, seen.serves("b")[0], seen.gate()) == ("complete", "current", 0)


def test_tenants_that_share_a_namespace_keep_their_own_operators_pods():
    recording = Recording("operator-statefulset-crashes")
    for obj in recording.objects:
        if letter := next(
            (x for x in "ab" if f"tenant-{x}" in obj["metadata"]["name"] + obj["metadata"]["namespace"]), ""
        ):
            rewritten(
                rewritten(obj, '"web', f'"{letter}-web'),
                f'"namespace": "bakeries-tenant-{letter}"',
                '"namespace": "shops"',
            )
    seen = Diagnosed(recording)
    assert (seen.serves("a"), seen.serves("b")) == (("current", {"1.1.0": 2}), CRASHES)


@pytest.mark.parametrize("names_image", [True, False])
def test_an_operator_that_starts_a_failing_version_beside_the_old_one_is_behind(names_image):
    recording, namespace = Recording("knative-revision-failed"), "kiosks-tenant-b"
    for obj in recording.objects:
        rewritten(obj, "serving.knative.dev", "paas.example.org")
    recording.remove("Service", "web-00002-private", namespace)
    service = recording.one("Service", "web", namespace)
    service |= {"status": {"observedGeneration": 2}, "spec": service["spec"] if names_image else {}}
    for deployment in recording.all("Deployment", namespace=namespace):
        deployment["metadata"]["ownerReferences"] = [reference(service)]
    recording.one("Application", namespace)["status"]["health"]["status"] = "Healthy"
    seen = Diagnosed(recording)
    assert (seen.serves("b"), seen.causes("b")[0]) == (CRASHES, "crash_loop")


def test_nobody_is_told_to_delete_the_pods_that_an_operator_replaces_itself():
    recording, namespace = Recording("operator-statefulset-crashes"), "bakeries-tenant-b"
    workload = recording.one("StatefulSet", namespace=namespace)
    workload["spec"]["updateStrategy"] = {"type": "OnDelete"}
    workload["status"]["readyReplicas"] = 2
    recording.one("Pod", "web-1", namespace)["status"] = recording.one("Pod", "web-0", namespace)["status"]
    seen = Diagnosed(recording, "0")
    assert (seen.state, seen.causes("b"), seen.gate("b")) == ("progressing", [], 3)


def test_a_resource_that_ran_an_image_to_its_end_completes():
    recording = lagging(lambda site: site.update(status={"applicationState": {"state": "COMPLETED"}}))
    for kind in ("Deployment", "ReplicaSet", "Pod"):
        recording.remove(kind, namespace="florists-tenant-b")
    recording.one("EndpointSlice", namespace="florists-tenant-b")["endpoints"] = None
    recording.one("Application", "florists-tenant-b")["status"]["summary"] = {}
    assert Diagnosed(recording).state == "complete"


@pytest.mark.parametrize(("syncs", "verdict"), [(1, "current"), (2, "unknown")])
def test_without_rights_only_a_first_sync_proves_that_it_left_a_resource_unchanged(syncs, verdict):
    recording = without_custom_resources(Recording("operator-has-not-acted"))
    history = recording.one("Application", "florists-tenant-b")["status"]["history"]
    history[1:] = [history[-1]] * syncs  # Two syncs can begin in the same second.
    assert Diagnosed(recording).serves("b")[0] == verdict


def test_an_operator_that_has_seen_the_spec_and_refuses_it_is_not_said_to_lag():
    refusal = {"type": "Ready", "status": "False", "reason": "InvalidSpec", "message": "1.1.0 needs a licence"}
    seen = Diagnosed(lagging(lambda site: site.update(status={"observedGeneration": 2, "conditions": [refusal]})))
    assert "operator_lags" not in seen.causes("b") and "needs a licence" in seen.text and seen.gate("b")


def test_without_rights_a_change_by_a_failed_sync_is_not_taken_for_served():
    recording = without_custom_resources(Recording("operator-has-not-acted"))
    app = recording.one("Application", "florists-tenant-b")
    operation = app["status"]["operationState"]
    operation["phase"] = "Failed"
    for task in operation["syncResult"]["resources"]:
        task["message"] = task["message"].replace("unchanged", "configured")
    app["status"]["history"] = app["status"]["history"][:1]
    assert Diagnosed(recording).serves("b")[0] == "unknown"

"""Resources of any kind that hold an app up. Each test edits a recorded cluster into another operator's case."""

import copy
import json

import pytest

from bot.model.causes import Cause
from bot.model.report import Severity
from tests.demo.recording import FIXTURES, Recording
from tests.diagnosis.edited import Diagnosed, reference

B = "orchards-tenant-b"


def findings(recording, after="30m"):
    return list(Diagnosed(recording, after).rollout.findings)


def platform(name):
    return Recording(FIXTURES / "platforms" / name)


def holding(kind="Widget", status=None, *, api="example.org/v1", health="Progressing", spec=None, **metadata):
    """tenant-b has a Certificate that is ready, and one object called `main` that holds it up."""
    recording = platform("certificate-not-issued")
    obj, app = recording.one("Certificate", "checkout-tls"), recording.one("Application", B)["status"]
    obj |= {"apiVersion": api, "kind": kind, "spec": spec or {}, "status": status}
    obj["metadata"] |= {"name": "main", **metadata}
    app["health"]["status"] = health
    for item in (*app["resources"], *app["operationState"]["syncResult"]["resources"]):
        if item["name"] == "checkout-tls":
            item |= {"group": api.rpartition("/")[0], "kind": kind, "name": "main"}
            item["namespace"] = obj["metadata"]["namespace"]
    return recording


def conditions(*items):
    keys = ("type", "status", "reason", "message")
    return {"conditions": [dict(zip(keys, item, strict=False)) for item in items]}


def add_event(recording, obj, type_, reason, message):
    subject = {"kind": obj["kind"], "name": obj["metadata"]["name"], "uid": obj["metadata"]["uid"]}
    event = {"apiVersion": "v1", "kind": "Event", "involvedObject": subject, "type": type_, "metadata": {}}
    recording.add_copy(event | {"reason": reason, "message": message}, name=reason, namespace=B)


@pytest.mark.parametrize(
    ("status", "what", "headline"),
    [
        (conditions(("Ready", "Unknown", "Creating", "soon")), "is not ready", "Ready=Unknown (Creating): soon"),
        (
            conditions(("Paused", "False"), ("NotReady", "True", "", "no quorum")),
            "is not ready",
            "NotReady=True: no quorum",
        ),
        (conditions(("Degraded", "True", "Disk", "full")), "reports a failure", "Degraded=True (Disk): full"),
        (
            conditions(("Ready", "True"), ("Synced", "False", "ReconcileError", "403")),
            "reports a failure",
            "Synced=False (ReconcileError): 403",
        ),
        (conditions(("ACK.Terminal", "True", "", "bad size")), "is not ready", "ACK.Terminal=True: bad size"),
        (conditions(("Frobbed", "False", "FrobFailed")), "reports a failure", "Frobbed=False (FrobFailed)"),
        (conditions(("Initialized", "True"), ("Reconciling", "True")), "is not ready", "Reconciling=True"),
        (
            {"parents": [conditions(("ResolvedRefs", "False", "BackendNotFound"))]},
            "is not ready",
            "ResolvedRefs=False (BackendNotFound)",
        ),
        ({"phase": "Provisioning"}, "is not ready", "phase: Provisioning"),
        ({"PostgresClusterStatus": "CreateFailed"}, "reports a failure", "PostgresClusterStatus: CreateFailed"),
        ({"health": "red", "phase": "Ready"}, "reports a failure", "health: red"),
        ({"ready": False, "message": "no peer"}, "is not ready", "ready: false"),
        ({"job": {"errorMessage": "no jar"}}, "reports a failure", "job.errorMessage: no jar"),
    ],
)
def test_any_kind_is_named_in_its_own_words(status, what, headline):
    (found,) = findings(holding(status=status))
    assert (found.cause, found.app, found.summary) == (Cause.RESOURCE_NOT_READY, B, f"Widget/main {what}.")
    assert found.headline == headline
    assert found.command == f"kubectl describe widget.example.org/main -n {B}"


@pytest.mark.parametrize(
    "status",
    [
        conditions(("Ready", "True"), ("Active", "False"), ("Fallback", "False"), ("Stalled", "False")),
        conditions(("Ready", "True"), ("Warning", "True", "Deprecated")) | {"lastError": "it once failed"},
        conditions(("Available", "True"), ("Progressing", "True")),
        conditions(("Ready", "True"), ("BackupRunning", "False"), ("NoErrors", "True"), ("FailoverReady", "True")),
        conditions(("NotificationsConfigured", "True")),
        {"phase": "Cluster in healthy state"},
        {"phase": "Dormant"},
        None,
    ],
)
def test_a_resource_without_a_problem_is_not_named_beside_one_that_has_one(status):
    recording = holding(status={"phase": "Pending"})
    recording.one("Certificate", "admin-tls")["status"] = status
    assert [found.object for found in findings(recording)] == ["Widget/main"]


def test_a_status_of_an_older_generation_is_not_believed():
    (found,) = findings(holding(status=conditions(("Ready", "True")) | {"observedGeneration": 3}, generation=4))
    assert "its controller has not seen" in found.summary and "generation 3" in found.headline


def test_unknown_words_and_a_missing_status_are_named_by_elimination():
    (odd,) = findings(holding(status={"phase": "Waxing", "message": "moon is new"}))
    assert "which leaves Widget/main." in odd.summary and "message: moon is new" in odd.excerpt
    (bare,) = findings(holding())
    assert bare.summary.endswith("Widget/main has no status.") and "controller runs" in bare.next_step


def test_where_every_resource_looks_ready_they_are_listed_without_a_claim():
    (partly,) = findings(holding(status=conditions(("Ready", "True"), ("ShardsReady", "False"))))
    assert "which leaves Widget/main." in partly.summary and partly.headline == "Widget/main: ShardsReady=False"
    (found,) = findings(holding(status=conditions(("Ready", "True"))))
    assert (
        "which leaves Certificate/admin-tls and Widget/main." in found.summary
        and found.command == f"argocd app get {B}"
    )


def test_a_slow_workload_is_not_blamed_on_a_resource_by_elimination():
    recording = holding()
    recording.one("Deployment", "web", B)["status"]["updatedReplicas"] = 0
    (found,) = findings(recording)
    assert (found.cause, found.object) == (Cause.NO_PROGRESS, "Deployment/web")


def test_an_object_without_a_namespace_is_found():
    (found,) = findings(holding("Bucket", conditions(("Ready", "False", "", "name taken")), namespace=""))
    assert (found.object, found.headline) == ("Bucket/main", "Ready=False: name taken")


def test_an_object_that_the_snapshot_lacks_is_named_with_its_events():
    recording = holding()
    add_event(recording, recording.one("Widget"), "Warning", "Refused", "quota is used up")
    (found,) = findings(recording.remove("Widget"))
    assert found.summary.endswith("stepwatch cannot read Widget/main: the snapshot does not hold it.")
    assert "quota is used up" in found.excerpt


def test_the_health_that_argo_cd_records_decides_which_resource_is_named():
    recording = holding(status=conditions(("Ready", "True")))
    recording.one("Certificate", "admin-tls")["status"] = conditions(("Ready", "False"))
    for item in recording.one("Application", B)["status"]["resources"]:
        sick = item["name"] == "main"
        item["health"] = {"status": "Progressing", "message": "2 of 3 shards"} if sick else {"status": "Healthy"}
    (found,) = findings(recording)
    assert "health check" in found.next_step
    assert (found.summary, found.headline) == (
        "Argo CD says that Widget/main is Progressing.",
        "Argo CD: 2 of 3 shards",
    )


def test_progressing_gets_the_stall_time_and_degraded_only_the_grace():
    waiting = conditions(("Ready", "False"))
    assert findings(holding(status=waiting), "5m") == []
    assert findings(holding(status=waiting, health="Degraded"), "0") == []
    assert [found.cause for found in findings(holding(status=waiting, health="Degraded"), "2m")] == [
        "resource_unhealthy"
    ]


def test_the_resource_that_suspends_an_app_is_named():
    (found,) = findings(holding(spec={"suspend": True}, health="Suspended"))
    assert (found.cause, found.object, found.severity) == (Cause.WORKLOAD_PAUSED, "Widget/main", Severity.HELD)


def test_the_objects_that_a_resource_owns_are_quoted():
    recording = platform("certificate-not-issued")
    owner = recording.one("Certificate", "checkout-tls")
    for kind, status in ("Order", {"state": "pending"}), ("Challenge", {"state": "pending", "reason": "got 404"}):
        owner = recording.add_copy(owner | {"kind": kind, "status": status}, ownerReferences=[reference(owner)])
    (found,) = findings(recording)
    assert "Challenge/checkout-tls: state: pending; reason: got 404" in found.excerpt


def move(recording, source, kind, name, namespace, **metadata):
    """Copies an object of another recording, with the pods that it owns and their logs, into a namespace."""
    obj = source.one(kind, name)
    pods = [pod for pod in source.all("Pod") if pod["metadata"]["ownerReferences"][0]["uid"] == obj["metadata"]["uid"]]
    for item, more in ((obj, metadata), *((pod, {}) for pod in pods)):
        recording.objects.append(item | {"metadata": item["metadata"] | {"namespace": namespace, **more}})
    recording.logs |= {f"{namespace}/{key.partition('/')[2]}": text for key, text in source.logs.items()}


def test_the_failed_job_of_an_operator_is_quoted():
    recording = holding(status={"phase": "Setting up"})
    references = [reference(recording.one("Widget"))]
    move(recording, platform("cronjob-run-failed"), "Job", "invoice-export-29972523", B, ownerReferences=references)
    (found,) = findings(recording)
    assert found.object == "Widget/main" and "Permission denied (publickey)" in found.excerpt


def test_the_resource_that_should_provide_a_missing_secret_is_named_too():
    recording = holding("SealedSecret", conditions(("Synced", "False", "", "no key could decrypt secret")))
    pod = recording.one("Pod", namespace=B)["status"]
    waiting = {"reason": "CreateContainerConfigError", "message": 'secret "main" not found'}
    pod |= {"phase": "Pending", "conditions": [], "containerStatuses": [{"name": "web", "state": {"waiting": waiting}}]}
    assert [found.object for found in findings(recording, "3m")] == ["Deployment/web", "SealedSecret/main"]


@pytest.mark.parametrize("address", [{"ip": "192.0.2.1"}, {"hostname": "lb.example.org"}])
def test_an_address_clears_an_ingress_and_a_load_balancer(address):
    for name, kind, called in (("ingress", "Ingress", "storefront"), ("load-balancer", "Service", "edge")):
        recording = platform(f"{name}-without-address")
        assert [(f.cause, f.object) for f in findings(recording)] == [(Cause.ADDRESS_PENDING, f"{kind}/{called}")]
        recording.one(kind, called)["status"] = {"loadBalancer": {"ingress": [address]}}
        assert [found.cause for found in findings(recording)] == [Cause.NO_PROGRESS]


def test_a_claim_is_explained_by_its_events():
    recording = holding("PersistentVolumeClaim", {"phase": "Pending"}, api="v1", spec={"storageClassName": "fast"})
    add_event(recording, recording.one("PersistentVolumeClaim"), "Normal", "ExternalProvisioning", "Waiting for ebs")
    (found,) = findings(recording)
    assert (found.cause, found.object) == (Cause.VOLUME_UNAVAILABLE, "PersistentVolumeClaim/main")
    assert "Waiting for ebs" in found.excerpt and "storage class fast" in found.next_step


@pytest.mark.parametrize(
    ("failing", "advice"),
    [
        (("AbleToScale", "False", "FailedGetScale", 'deployments "api" not found'), "scaleTargetRef"),
        (("ScalingActive", "False", "FailedGetResourceMetric", "missing request for cpu"), "resource request"),
        (("ScalingActive", "False", "FailedGetExternalMetric", "no adapter answers"), "metrics server"),
    ],
)
def test_an_autoscaler_that_fails_is_named_with_advice_for_its_reason(failing, advice):
    fields = {"api": "autoscaling/v2", "spec": {"scaleTargetRef": {"kind": "Deployment", "name": "api"}}}
    (found,) = findings(holding("HorizontalPodAutoscaler", conditions(failing), health="Degraded", **fields))
    assert found.cause is Cause.AUTOSCALER_FAILING and "Deployment/api" in found.summary
    assert failing[3] in found.excerpt and advice in found.next_step


def test_a_sync_that_a_degraded_resource_failed_quotes_that_resource():
    recording = holding(status=conditions(("Ready", "False", "Refused", "license expired")), health="Degraded")
    operation = recording.one("Application", B)["status"]["operationState"]
    operation |= {"phase": "Failed", "message": "one or more synchronization tasks completed unsuccessfully"}
    operation["syncResult"]["resources"][-1] |= {"hookPhase": "Failed", "message": "Degraded"}
    (found,) = findings(recording, "0")
    assert "Widget/main was degraded" in found.summary and "license expired" in found.excerpt


def test_a_wave_that_waits_says_that_a_fix_needs_the_sync_ended():
    (found,) = findings(platform("wave-waits-for-database"))
    assert found.summary == "Cluster/orders-db is not ready. The sync waits for it."
    assert "phase: Setting up primary" in found.excerpt
    assert found.command == "argocd app terminate-op breweries-tenant-b"


def test_without_access_to_the_cluster_the_awaited_resource_is_still_named():
    recording = platform("wave-waits-for-database")
    recording.one("Application", "breweries-tenant-b")["spec"]["destination"]["server"] = "https://eu.example.org"
    recording.objects = [o for o in recording.objects if o["metadata"].get("namespace") != "breweries-tenant-b"]
    assert findings(recording)[0].summary.startswith("The sync waits for Cluster/orders-db to become healthy.")


def pruned(kind, api, *finalizers):
    recording = platform("prune-held-by-finalizer")
    obj, app = recording.one("KafkaTopic"), recording.one("Application", "auctions-tenant-b")["status"]
    obj |= {"kind": kind, "apiVersion": api}
    obj["metadata"]["finalizers"] = finalizers
    group = api.rpartition("/")[0]
    app["operationState"]["message"] = f"waiting for deletion of {group}/{kind}/legacy-orders"
    for item in (app["resources"][-1], app["operationState"]["syncResult"]["resources"][0]):
        item |= {"kind": kind, "group": group}
    return recording


@pytest.mark.parametrize(("kind", "api"), [("Service", "v1"), ("Deployment", "apps/v1"), ("ConfigMap", "v1")])
def test_a_finalizer_is_named_on_any_kind(kind, api):
    (found,) = findings(pruned(kind, api, "example.org/keep"))
    assert found.cause is Cause.DELETION_BLOCKED
    assert found.summary.startswith(f"{kind}/legacy-orders was deleted, but finalizer example.org/keep holds it.")


def test_a_resource_that_git_still_has_and_that_is_stuck_in_deletion_names_its_finalizer():
    deleted = {"deletionTimestamp": "2026-12-27T06:17:40Z", "finalizers": ["example.org/keep"]}
    (found,) = findings(holding(status=conditions(("Ready", "True")), **deleted))
    assert found.cause is Cause.DELETION_BLOCKED and "finalizer example.org/keep holds it" in found.summary


def test_a_workflow_that_fails_as_a_hook_is_quoted():
    recording = holding("Workflow", {"phase": "Failed", "message": "step seed failed"}, api="argoproj.io/v1alpha1")
    operation = recording.one("Application", B)["status"]["operationState"]
    operation |= {"phase": "Failed", "message": "one or more synchronization tasks completed unsuccessfully"}
    operation["syncResult"]["resources"][-1] |= {"hookType": "PostSync", "hookPhase": "Failed"}
    (found,) = findings(recording, "0")
    assert found.cause is Cause.HOOK_FAILED and "message: step seed failed" in found.excerpt


def test_an_autoscaler_without_a_status_is_named():
    (found,) = findings(holding("HorizontalPodAutoscaler", api="autoscaling/v2"))
    assert found.summary == "HorizontalPodAutoscaler/main has no status."


def test_a_pruned_claim_names_the_pod_that_uses_it():
    recording = pruned("PersistentVolumeClaim", "v1", "kubernetes.io/pvc-protection")
    pod = recording.one("Pod", namespace="auctions-tenant-b")
    pod["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": "legacy-orders"}}]
    (found,) = findings(recording)
    assert pod["metadata"]["name"] in found.summary and "PruneLast" in found.next_step


def test_what_is_already_being_deleted_is_not_said_to_need_pruning():
    recording = platform("prune-held-by-finalizer")
    app = recording.one("Application", "auctions-tenant-b")
    operation = app["status"]["operationState"]
    app.pop("operation")
    operation |= {"phase": "Succeeded", "message": "successfully synced", "finishedAt": operation["startedAt"]}
    assert [found.cause for found in findings(recording, "3m")] == [Cause.DELETION_BLOCKED]


def test_a_cron_jobs_failed_run_is_quoted_without_the_right_to_read_the_cron_job():
    (found,) = findings(platform("cronjob-run-failed").remove("CronJob"))
    assert (found.cause, found.object) == (Cause.JOB_FAILED, "CronJob/invoice-export")
    assert "Permission denied (publickey)" in found.excerpt and "--from=cronjob/invoice-export" in found.command


def test_a_cron_job_whose_failed_run_is_gone_is_still_named():
    (found,) = findings(platform("cronjob-run-failed").remove("Job", "invoice-export-29972523"))
    assert "CronJob/invoice-export did not complete its last run" in found.summary


def test_a_run_under_way_is_not_blamed_however_long_it_takes():
    recording = platform("cronjob-run-failed")
    recording.one("Job", "invoice-export-29972523")["status"]["conditions"] = []
    assert [found.object for found in findings(recording)] == ["Application/gyms-tenant-b"]


def test_a_failed_run_that_argo_cd_does_not_count_is_no_finding():
    recording = platform("cronjob-run-failed")
    recording.one("Application", "gyms-tenant-b")["status"]["health"]["status"] = "Healthy"
    assert [found for found in findings(recording, "0") if found.app == "gyms-tenant-b"] == []


def deleting(tracked_by="campsites-tenant-a", **annotations):
    """tenant-a is being deleted, and its delete hook has just failed."""
    recording = platform("predelete-hook-failed")
    hook = recording.one("Job")["metadata"]
    recording.remove("Job").remove("Pod", "final-backup-86n75")
    source = platform("cronjob-run-failed")
    tracking = f"{tracked_by}:batch/Job:{hook['namespace']}/invoice-export-29972523"
    own = {"argocd.argoproj.io/tracking-id": tracking, **annotations}
    move(recording, source, "Job", "invoice-export-29972523", hook["namespace"], annotations=own, ownerReferences=[])
    del recording.one("Application", "campsites-tenant-a")["status"]["conditions"]
    return recording


@pytest.mark.parametrize(
    ("annotation", "phase"),
    [({"argocd.argoproj.io/hook": "PostDelete"}, "PostDelete"), ({"helm.sh/hook": "pre-delete"}, "PreDelete")],
)
def test_a_failed_delete_hook_is_quoted_as_a_notice(annotation, phase):
    recording = deleting(**annotation)
    (found,) = findings(recording, "0")
    assert found.summary.startswith(f"{phase} hook Job/invoice-export-29972523 failed")
    assert found.severity is Severity.NOTICE and "Permission denied (publickey)" in found.excerpt


def test_another_apps_delete_hook_is_not_quoted():
    recording = deleting("campsites-tenant-b", **{"argocd.argoproj.io/hook": "PreDelete"})
    assert findings(recording, "0") == []
    (found,) = findings(recording)
    assert found.cause is Cause.DELETION_BLOCKED and "publickey" not in found.excerpt


def test_a_deleted_app_names_the_finalizer_that_keeps_it():
    recording = deleting()
    service = recording.one("Service", "web", "campsites-tenant-a")["metadata"]
    service |= {"deletionTimestamp": service["creationTimestamp"], "finalizers": ["example.org/balancer"]}
    (found,) = findings(recording)
    assert found.object == "Service/web" and "example.org/balancer" in found.summary


def test_an_analysis_job_that_hangs_is_quoted_only_after_the_stall_time():
    recording = platform("analysis-never-ends")
    (pod,) = (pod for pod in recording.all("Pod") if "smoke" in pod["metadata"]["name"])
    running = {"running": {"startedAt": pod["metadata"]["creationTimestamp"]}}
    pod["status"] |= {"phase": "Running", "containerStatuses": [{"name": "smoke", "state": running}]}
    recording.logs[f"theatres-tenant-a/{pod['metadata']['name']}/smoke.log"] = b"waiting for https://canary/healthz\n"
    assert findings(recording, "5m") == []
    (found,) = findings(recording)
    assert found.cause is Cause.ANALYSIS_STUCK and "waiting for https://canary/healthz" in found.excerpt
    assert "The Job of metric smoke is still running" in found.summary


@pytest.mark.parametrize(
    ("schedule", "causes"),
    [
        ({"count": 3, "interval": "1m"}, [Cause.ANALYSIS_STUCK]),
        ({"count": 60, "interval": "1m"}, []),
        ({"initialDelay": "2h"}, []),
        ({"interval": "1m"}, []),
    ],
)
def test_an_analysis_without_jobs_is_stuck_only_once_its_schedule_has_run_out(schedule, causes):
    recording = platform("analysis-never-ends")
    recording.objects = [obj for obj in recording.objects if ".smoke." not in obj["metadata"]["name"]]
    run = recording.one("AnalysisRun")
    run["spec"]["metrics"] = [{"name": "smoke", "provider": {"prometheus": {}}, **schedule}]
    run["status"]["metricResults"][0]["measurements"] = []
    assert [found.cause for found in findings(recording)] == causes


def test_the_job_of_a_dry_run_metric_does_not_explain_a_failed_analysis():
    recording = platform("analysis-job-failed")
    results = recording.one("AnalysisRun")["status"]["metricResults"]
    results[0]["dryRun"] = True
    results.append({"name": "errors", "phase": "Failed", "measurements": [{"phase": "Failed", "value": "0.4"}]})
    (found,) = findings(recording, "0")
    assert "measured 0.4" in found.excerpt and "502" not in found.excerpt


def healthy_experiment(**spec):
    recording = platform("experiment-pod-crashes")
    ready = copy.deepcopy(recording.one("Pod", "web-6d4f8b7c9-7ls65")["status"])
    recording.one("Pod", "web-79c5f6d8b-2-0-canary-w8n9f")["status"] = ready
    experiment = recording.one("Experiment")
    experiment["status"]["phase"] = "Running"
    experiment["spec"].pop("duration", None)
    experiment["spec"] |= spec
    return recording


def test_an_experiment_may_take_its_duration_and_is_named_if_it_has_none():
    assert findings(healthy_experiment(duration="1h")) == []
    (found,) = findings(healthy_experiment())
    assert (found.cause, found.object) == (Cause.EXPERIMENT_STUCK, "Experiment/web-79c5f6d8b-2-0")


def test_an_experiment_that_aborted_its_rollout_is_quoted():
    recording = platform("experiment-pod-crashes")
    recording.one("Rollout")["status"] |= {"abort": True, "canary": {}, "phase": "Degraded"}
    (found,) = findings(recording, "3m")
    assert found.cause is Cause.ROLLOUT_ABORTED and "SESSION_STORE is not set" in found.excerpt


def test_a_secrets_values_never_reach_a_finding():
    status = conditions(("Ready", "False", "", "login failed: password=hunter2hunter2")) | {"token": "s3cr3tvalue"}
    said = json.dumps([str(found) for found in findings(holding(status=status))])
    assert "login failed" in said and "hunter2" not in said and "s3cr3t" not in said

"""Versions that lie, and alarms that would be false: variants of the recordings."""

import pytest

from bot.model.base import Condition, Kind
from bot.model.workloads import Service
from tests.demo.recording import Recording
from tests.diagnosis.edited import Diagnosed, rewritten
from tests.diagnosis.scenes import NEW, Scene

PHARMACY, OPTICIAN, MUSEUM = "rp-pharmacies-tenant-b", "rp-opticians-tenant-b", "rp-museums-tenant-b"


def alone(recording, app):
    """Without the other tenants, so that only the app's own objects can give it away."""
    for other in recording.all("Application"):
        if other["metadata"]["name"] != app:
            recording.objects.remove(other)
    status = recording.one("ApplicationSet")["status"]
    status["applicationStatus"] = [entry for entry in status["applicationStatus"] if entry["application"] == app]
    return recording


def test_an_old_digest_shows_in_the_last_replica_set_or_beside_the_other_tenants():
    by_history = Diagnosed(alone(Recording("new-tag-old-digest"), PHARMACY))
    by_others = Diagnosed(Recording("new-tag-old-digest").remove("ReplicaSet", "web-7458fdc455"))
    assert [(seen.causes("b"), seen.gate("b")) for seen in (by_history, by_others)] == [(["old_digest"], 3)] * 2
    assert "already ran as 1.0.0" in by_history.text and by_others.gate("a") == 0


@pytest.mark.parametrize("earlier", ["1.1.0-rc1", "1.1", "3f9c2ab", "1.2.0"])
def test_one_image_that_was_promoted_under_another_tag_is_fine(earlier):
    recording = alone(Recording("new-tag-old-digest"), PHARMACY)
    rewritten(recording.one("ReplicaSet", "web-7458fdc455", PHARMACY), "site:1.0.0", f"site:{earlier}")
    assert Diagnosed(recording).state == "complete"


def ignoring(*, label=False, hook=False, others=False):
    recording = Recording("image-in-ignore-differences")
    if not label:
        del recording.one("Deployment", "web", OPTICIAN)["metadata"]["labels"]
    if not hook:
        recording.one("Application", OPTICIAN)["status"]["operationState"]["syncResult"]["resources"].pop(0)
    return recording if others else alone(recording, OPTICIAN)


@pytest.mark.parametrize("sign", ["label", "hook", "others"])
def test_any_one_sign_gives_an_ignored_image_away(sign):
    seen = Diagnosed(ignoring(**{sign: True}))
    assert (seen.state, seen.causes("b"), seen.gate("b")) == ("attention", ["image_ignored"], 3)


def test_an_image_that_something_else_keeps_ahead_of_git_is_no_alarm():
    recording = ignoring(label=True, hook=True, others=True)
    for kind in ("Deployment", "ReplicaSet", "Pod"):
        for obj in recording.all(kind, namespace=OPTICIAN):
            rewritten(obj, "site:1.0.0", "site:1.2.0")
    assert (Diagnosed(recording).state, Diagnosed(ignoring()).state) == ("complete", "complete")


@pytest.mark.parametrize(
    ("rule", "hides"),
    [
        ({"jsonPointers": ["/spec/template/spec/containers/0/image"]}, True),
        ({"jsonPointers": ["/spec/template"]}, True),
        ({"jqPathExpressions": ['.spec.template.spec.containers[] | select(.name == "web") | .image']}, True),
        ({"jqPathExpressions": ['.spec.template.spec.containers[] | select(.name == "web")']}, True),
        ({"jsonPointers": ["/spec/replicas"]}, False),
        ({"jqPathExpressions": [".spec.template.spec.containers[].resources"]}, False),
        ({"jqPathExpressions": ['.spec.template.spec.containers[].env[] | select(.name == "X")']}, False),
        ({"name": "worker", "jsonPointers": ["/spec/template"]}, False),
    ],
)
def test_only_a_rule_that_covers_the_image_is_blamed(rule, hides):
    recording = ignoring(label=True)
    recording.one("Application", OPTICIAN)["spec"]["ignoreDifferences"] = [{"group": "*", "kind": "*"} | rule]
    assert (Diagnosed(recording).causes("b") == ["image_ignored"]) == hides


def test_a_renamed_deployment_that_argocd_is_told_to_ignore_still_counts():
    recording = Recording("renamed-and-not-pruned")
    recording.one("Application", MUSEUM)["status"]["sync"]["status"] = "Synced"
    recording.one("ApplicationSet")["status"]["applicationStatus"][1]["status"] = "Healthy"
    seen = Diagnosed(recording)
    assert (seen.serves("b")[0], seen.state, seen.causes("b")) == ("mixed", "attention", ["old_workload_serves"])
    assert (seen.gate("b"), seen.tenants["b"].workloads[0].name) == (3, "web-app")


def test_a_renamed_deployment_that_argocd_no_longer_tracks_is_no_success():
    recording = Recording("renamed-and-not-pruned")
    status = recording.one("Application", MUSEUM)["status"]
    status["sync"]["status"] = "Synced"
    del status["resources"][1]
    seen = Diagnosed(recording)
    assert (seen.serves("b")[0], seen.gate("b")) == ("unknown", 3)
    assert "sends traffic to pod web-6d57d5649c-wxmkg" in seen.text


def test_another_program_behind_the_same_service_does_not_make_it_mixed():
    recording = Recording("renamed-and-not-pruned")
    status = recording.one("Application", MUSEUM)["status"]
    status["sync"]["status"] = "Synced"
    status["resources"][1] |= {"status": "Synced", "requiresPruning": False}
    for kind in ("Deployment", "ReplicaSet", "Pod"):
        for obj in recording.all(kind, namespace=MUSEUM):
            rewritten(obj, "registry.example.org/site:1.0.0", "redis:7.4")
    assert Diagnosed(recording).serves("b")[0] == "current"


def test_a_daemon_set_that_is_reverted_on_some_nodes_is_not_done():
    recording, namespace = Recording("daemonset-reverted"), "sensors-tenant-b"
    pod = recording.add_copy(recording.one("Pod", namespace=namespace), name="agent-2")
    rewritten(rewritten(pod, "7dd644dbc7", "6cd46d6977"), "site:1.0.0", "site:1.1.9")
    counters = ("currentNumberScheduled", "desiredNumberScheduled", "numberAvailable", "numberReady")
    recording.one("DaemonSet", namespace=namespace)["status"] |= dict.fromkeys(counters, 2)
    seen = Diagnosed(recording, "0")
    assert [(pod.version, pod.updated) for pod in seen.tenants["b"].workloads[0].pods] == [
        ("1.1.9", False),
        ("1.0.0", True),
    ]
    assert (seen.gate("b"), Diagnosed(Recording("daemonset-reverted")).gate()) == (3, 0)


def test_an_invalid_newcomer_shuts_the_gate_for_the_set_but_not_for_another_tenant():
    recording = Recording("daemonset-reverted")
    invalid = Recording("one-app-invalid").one("ApplicationSet")["status"]["conditions"]
    recording.one("ApplicationSet")["status"]["conditions"] = invalid
    seen = Diagnosed(recording)
    assert (seen.state, seen.gate("a"), seen.gate()) == ("attention", 0, 3)


@pytest.mark.parametrize(("with_events", "says"), [(True, "The Job was deleted"), (False, "is not in the cluster")])
def test_a_job_is_said_to_be_deleted_only_if_it_was_seen(with_events, says):
    recording = Recording("hook-job-deleted")
    seen = Diagnosed(recording if with_events else recording.remove("Event"))
    assert says in seen.text and ("was deleted" in seen.text) == with_events


def test_a_job_that_never_had_a_pod_has_lost_none():
    recording = Recording("hook-pod-deleted").remove("Event")
    del recording.one("Job", namespace="wikis-tenant-b")["status"]["failed"]
    assert "It has no pod" in Diagnosed(recording).text


def test_a_service_that_leads_only_to_other_pods_is_no_success():
    recording = Recording("renamed-and-not-pruned")
    status = recording.one("Application", MUSEUM)["status"]
    status["sync"]["status"] = "Synced"
    del status["resources"][1]
    old = next(pod for pod in recording.all("Pod") if pod["metadata"]["name"] == "web-6d57d5649c-wxmkg")
    old["metadata"]["labels"]["track"] = "old"
    namespace = old["metadata"]["namespace"]
    recording.one("Service", "web", namespace)["spec"]["selector"] = {"track": "old"}
    for one in recording.all("EndpointSlice"):
        if one["metadata"]["namespace"] == namespace:
            one["endpoints"] = [e for e in one["endpoints"] if e["targetRef"]["name"] == old["metadata"]["name"]]
    seen = Diagnosed(recording)
    assert (seen.serves("b")[0], seen.gate("b")) == ("unknown", 3)


def test_a_second_service_does_not_hide_that_the_main_one_selects_nothing():
    scene = Scene()
    scene.put(Kind.SERVICE, Service("web-metrics", "b", selector={"app": "web"}))
    assert scene.look().state == "complete"
    scene.put(Kind.SERVICE, Service("web", "b", selector={"app": "wbe"}))
    rollout = scene.look()
    assert (rollout.state, rollout.tenants[1].verdict) == ("unknown", "unknown")
    assert "Service/web selects no pod" in rollout.findings[0].summary


def test_an_app_that_argocd_has_stopped_comparing_is_not_current():
    recording = Recording("hook-failed-1-before")
    assert Diagnosed(recording).state == "complete"
    recording.all("Application")[1]["status"]["reconciledAt"] = "2020-01-01T00:00:00Z"
    seen = Diagnosed(recording)
    assert (seen.state, seen.serves("a")[0], seen.serves("b")[0]) == ("unknown", "current", "unknown")
    assert "has not compared it with Git for more than 20 min" in " ".join(seen.text.split())


def test_a_shard_that_stops_and_comes_back_is_noticed_without_any_change_to_its_app():
    scene = Scene()
    scene.look()
    scene.reconciles = False
    scene.now += 1201
    scene.app("a", reconciled=scene.now)
    assert [tenant.verdict for tenant in scene.look().tenants] == ["current", "unknown", "unknown"]
    scene.reconciles = True
    assert scene.look().state == "complete"


def test_a_warning_on_every_app_does_not_hide_a_stopped_controller():
    scene = Scene()
    for name in "abc":
        scene.app(name, conditions=(Condition("OrphanedResourceWarning"),))
    scene.look()
    scene.reconciles = False
    assert [found.cause for found in scene.look(after=1201).findings] == ["controller_stalled"]


def test_drift_after_a_commit_that_passed_a_step_by_is_not_out_of_order():
    scene = Scene()
    scene.look(after=7200)
    for name in "abc":
        scene.app(name, revisions=NEW)
        scene.entry(name, "Healthy")
    scene.commit(tenants="b")
    scene.look()
    scene.finish("b")
    assert scene.look(after=1200).state == "complete"
    scene.app("a", sync_status="OutOfSync")
    scene.entry("a", "Waiting")
    assert scene.look(after=1).findings == ()

"""Flagger and Knative in the phases that the recordings do not hold."""

import pytest

from bot.cluster.encode import timestamp
from tests.demo.recording import Recording
from tests.diagnosis.edited import Diagnosed, reference, rewritten, without_custom_resources

CINEMA, KIOSK = "cinemas-tenant-b", "kiosks-tenant-b"


def analysing(phase, weight):
    """Flagger has scaled the target up, and its pod is ready."""
    recording = Recording("flagger-just-synced")
    target, replica_set = (
        recording.one("Deployment", "web", CINEMA),
        recording.one("ReplicaSet", "web-78fdf7d474", CINEMA),
    )
    target["spec"]["replicas"] = replica_set["spec"]["replicas"] = 1
    target["status"] |= {"replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1}
    pod = recording.add_copy(
        recording.one("Pod", namespace=CINEMA), name="web-1", ownerReferences=[reference(replica_set)]
    )
    rewritten(rewritten(pod, "web-primary", "web"), "site:1.0.0", "site:1.1.0")
    recording.one("EndpointSlice", "web-canary-kh56w")["endpoints"] = [{"targetRef": {"kind": "Pod", "name": "web-1"}}]
    began = {"type": "Promoted", "status": "Unknown", "lastTransitionTime": timestamp(recording.taken)}
    recording.one("Canary", "web", CINEMA)["status"] |= {"phase": phase, "canaryWeight": weight, "conditions": [began]}
    return recording


@pytest.mark.parametrize(
    ("phase", "weight", "serves", "causes"),
    [
        ("Progressing", 0, ("behind", {"1.0.0": 1}), []),
        ("Progressing", 25, ("mixed", {"1.0.0": 1, "1.1.0": 1}), []),
        ("Promoting", 50, ("mixed", {"1.0.0": 1, "1.1.0": 1}), []),
        ("WaitingPromotion", 50, ("mixed", {"1.0.0": 1, "1.1.0": 1}), ["rollout_paused"]),
    ],
)
def test_a_canary_takes_traffic_only_with_a_weight(phase, weight, serves, causes):
    seen = Diagnosed(analysing(phase, weight), "5m")
    assert (seen.serves("b"), seen.causes("b"), seen.gate("b")) == (serves, causes, 3)
    assert seen.tenants["b"].workloads[0].wanted_version == "1.1.0"


def test_flagger_that_stands_still_is_named():
    assert "has stayed in phase Progressing" in Diagnosed(analysing("Progressing", 25)).text
    assert "has not begun" in Diagnosed(Recording("flagger-just-synced")).text


def test_a_rollback_fails_the_gate_and_a_promotion_opens_it():
    seen = Diagnosed(Recording("flagger-rolled-back"))
    assert (seen.gate("a"), seen.gate("b"), seen.causes("b")) == (0, 1, ["canary_failed"])


def test_a_fix_after_a_rollback_does_not_inherit_the_failure():
    recording = Recording("flagger-rolled-back")
    rewritten(recording.one("Deployment", "web", CINEMA), "site:1.1.0", "site:1.1.1")
    status = recording.one("Application", CINEMA)["status"]
    status["operationState"] |= {"startedAt": timestamp(recording.taken), "finishedAt": timestamp(recording.taken)}
    status["operationState"]["syncResult"]["resources"][0]["message"] = "deployment.apps/web configured"
    recording.one("ReplicaSet", "web-78fdf7d474", CINEMA)["metadata"]["creationTimestamp"] = timestamp(recording.taken)
    assert Diagnosed(recording, "0").gate("b") == 3


@pytest.mark.parametrize("readable", [True, False])
def test_a_change_of_settings_alone_is_behind_until_flagger_promotes_it(readable):
    recording = Recording("flagger-just-synced")
    for obj in recording.objects:
        rewritten(obj, "site:1.1.0", "site:1.0.0")
    seen = Diagnosed(recording if readable else without_custom_resources(recording), "0")
    assert (seen.serves("b"), seen.gate("b")) == (("behind", {"1.0.0": 1}), 3)


def test_a_canary_in_another_app_is_followed_too():
    recording = Recording("flagger-rolled-back")
    for app in recording.all("Application"):
        app["status"]["resources"].pop()
    seen = Diagnosed(recording)
    assert (seen.serves("a"), seen.serves("b")) == (("current", {"1.1.0": 1}), ("behind", {"1.0.0": 1}))


def scaled_to_zero(recording, namespace, revision):
    for kind in ("Deployment", "ReplicaSet", "Pod", "EndpointSlice"):
        for obj in recording.all(kind, namespace=namespace):
            if obj["metadata"]["name"].startswith(revision):
                recording.objects.remove(obj)
                if kind == "Deployment":
                    obj["spec"]["replicas"], obj["status"] = 0, {"observedGeneration": obj["metadata"]["generation"]}
                    recording.objects.append(obj)
    recording.one("Application", namespace)["status"]["summary"] = {}
    return recording


def test_a_knative_service_at_zero_is_current_and_not_down():
    seen = Diagnosed(scaled_to_zero(Recording("knative-revision-failed"), "kiosks-tenant-a", "web-00002"))
    assert (seen.serves("a"), seen.causes("a"), seen.gate("a")) == (("current", {}), [], 0)


@pytest.mark.parametrize(("readable", "verdict"), [(True, "behind"), (False, "unknown")])
def test_a_failed_revision_is_no_success_after_knative_scaled_everything_to_zero(readable, verdict):
    recording = scaled_to_zero(Recording("knative-revision-failed"), KIOSK, "web-0000")
    seen = Diagnosed(recording if readable else without_custom_resources(recording))
    assert (seen.serves("b")[0], seen.state) == (verdict, "stalled")
    assert ("SESSION_STORE is not set" in seen.text) == readable


def routed(**shares):
    """The new Revision is ready too."""
    recording = Recording("knative-revision-failed")
    old_pod, new_pod = recording.all("Pod", namespace=KIOSK)
    new_pod["status"] = rewritten(dict(old_pod["status"]), "049dfd11", "cddb87be")
    recording.one("Deployment", "web-00002-deployment", KIOSK)["status"] |= {"readyReplicas": 1, "availableReplicas": 1}
    recording.one("EndpointSlice", "web-00002-private-svr4l")["endpoints"][0]["conditions"]["ready"] = True
    recording.one("Application", KIOSK)["status"]["health"]["status"] = "Healthy"
    for kind in ("Service", "Configuration", "Revision"):
        for obj in recording.all(kind, namespace=KIOSK):
            obj["status"]["conditions"] = [{"type": "Ready", "status": "True"}]
    traffic = [{"revisionName": name.replace("_", "-"), "percent": percent} for name, percent in shares.items()]
    recording.one("Service", "web", KIOSK)["status"] |= {"latestReadyRevisionName": "web-00002", "traffic": traffic}
    return recording


@pytest.mark.parametrize(
    ("shares", "serves", "causes", "gate"),
    [
        ({"web_00001": 90, "web_00002": 10}, ("mixed", {"1.0.0": 1, "1.1.0": 1}), ["traffic_pinned"], 3),
        ({"web_00001": 100, "web_00002": 0}, ("behind", {"1.0.0": 1}), ["traffic_pinned"], 3),
        ({"web_00002": 100}, ("current", {"1.1.0": 1}), [], 3),  # The old pod has yet to go.
        ({"web_00001": 0, "web_00002": 100}, ("current", {"1.1.0": 1}), [], 0),  # A tag keeps it for good.
    ],
)
def test_knatives_route_decides_what_serves(shares, serves, causes, gate):
    seen = Diagnosed(routed(**shares), "0")
    assert (seen.serves("b"), seen.causes("b"), seen.gate("b")) == (serves, causes, gate)


def test_the_version_is_the_revisions_tag_where_knative_resolved_it_to_a_digest():
    recording = Recording("knative-revision-failed")
    for kind in ("Deployment", "ReplicaSet", "Pod"):
        for obj in recording.all(kind):
            rewritten(rewritten(obj, "site:1.0.0", f"site@sha256:{'a' * 64}"), "site:1.1.0", f"site@sha256:{'b' * 64}")
    seen = Diagnosed(recording)
    assert (seen.serves("a"), seen.serves("b")) == (("current", {"1.1.0": 1}), ("behind", {"1.0.0": 1}))
    assert (seen.tenants["b"].workloads[0].wanted_version, seen.gate("a")) == ("1.1.0", 0)


def test_a_primary_that_crashes_during_an_analysis_is_reported():
    recording = analysing("Progressing", 0)
    crashing = Recording("operator-statefulset-crashes").one("Pod", "web-1", "bakeries-tenant-b")
    recording.one("Pod", "web-primary-cdc8f4b74-52mcr")["status"] = crashing["status"]
    seen = Diagnosed(recording, "5m")
    assert (seen.serves("b"), seen.causes("b")) == (("down", {}), ["crash_loop"])


@pytest.mark.parametrize(("after", "causes"), [("24m", []), ("26m", ["operator_lags"])])
def test_a_canary_may_rest_for_its_analysis_interval(after, causes):
    recording = analysing("Progressing", 10)
    for canary in recording.all("Canary"):
        canary["spec"]["analysis"]["interval"] = "15m"
    assert Diagnosed(recording, after).causes("b") == causes

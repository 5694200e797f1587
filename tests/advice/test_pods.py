"""Pods that something outside them stops or holds back."""

import pytest

from bot.model.causes import Cause
from tests.demo.recording import Recording


def events(recording, reason):
    return [event for event in recording.all("Event") if event["reason"] == reason]


def created(recording, event, kind, owner):
    """Adds the owner's record of having created the pod of this event."""
    pod = event["involvedObject"]
    recording.add_copy(event).update(
        involvedObject={"kind": kind, "name": owner, "namespace": pod["namespace"]},
        reason="SuccessfulCreate",
        message=f"Created pod: {pod['name']}",
    )


@pytest.mark.parametrize(
    ("reason", "message", "advice"),
    [
        ("Evicted", "The node was low on resource: memory. Container web was using 2Gi.", "Free that resource"),
        ("Evicted", "Pod was rejected: The node had condition: [DiskPressure]. ", "Free that resource"),
        (
            "Evicted",
            "Pod ephemeral local storage usage exceeds the total limit of containers 1Mi. ",
            "ephemeral-storage",
        ),
        ("Terminated", "Pod was terminated in response to imminent node shutdown.", "spot nodes"),
        ("OutOfcpu", "Pod was rejected: Node didn't have enough resource: cpu", "free resources"),
    ],
)
def test_an_eviction_gets_the_advice_for_its_reason(diagnose, reason, message, advice):
    recording = Recording("pods-evicted")
    for pod in recording.all("Pod"):
        if pod["status"].get("reason"):
            pod["status"] |= {"reason": reason, "message": message}
    found = diagnose(recording).findings[0]
    assert (found.cause, found.excerpt) == (Cause.PODS_EVICTED, message.strip())
    assert advice in found.next_step


def test_preempted_pods_are_gone_and_their_events_do_not_name_a_stranger(diagnose):
    recording = Recording("pods-evicted")
    for event in events(recording, "Evicted"):
        recording.remove("Pod", event["involvedObject"]["name"])
        event |= {"type": "Normal", "reason": "Preempted", "message": "Preempted by globex/batch-1 on node node-1"}
        created(recording, event, "ReplicaSet", "web-cf747d577")
    found = diagnose(recording).findings[0]
    assert "preempted" in found.summary
    assert found.excerpt == "Preempted by another pod on node node-1"


def test_an_earlier_eviction_does_not_hide_why_the_replacement_fails(diagnose):
    recording = Recording("pods-evicted")
    status = recording.one("Pod", "web-cf747d577-tsz7j")["status"]["containerStatuses"][0]
    status["state"] = {"waiting": {"reason": "ErrImagePull", "message": "not found"}}
    assert diagnose(recording).findings[0].cause is Cause.IMAGE_PULL_FAILED


def test_evictions_are_history_once_a_new_pod_is_ready(diagnose):
    recording = Recording("pods-evicted")
    status = recording.one("Pod", "web-cf747d577-tsz7j")["status"]
    status["containerStatuses"][0]["ready"] = True
    for condition in status["conditions"]:
        condition["status"] = "True"
    assert Cause.PODS_EVICTED not in [found.cause for found in diagnose(recording).findings]


def test_a_replacement_that_has_outlived_the_evictions_has_a_problem_of_its_own(diagnose):
    assert diagnose(Recording("pods-evicted").aged(900)).findings[0].cause is Cause.PROBE_FAILING


@pytest.mark.parametrize(
    ("reason", "message", "says"),
    [
        ("TaintManagerEviction", "Marking for deletion Pod smelters-tenant-a/setup-2dwmk", "was lost"),
        ("ScaleDown", "deleting pod for node scale down", "drained"),
        ("Evicted", "Evicted pod: Underutilized", "evicted"),
    ],
)
def test_a_hook_that_was_stopped_from_outside_is_no_definite_failure(diagnose, reason, message, says):
    recording = Recording("hook-pod-preempted")
    (event,) = events(recording, "Preempted")
    event.update(reason=reason, message=message)
    created(recording, event, "Job", "setup")
    found = diagnose(recording, after=0).findings[0]
    assert (found.cause, found.definite, found.excerpt) == (Cause.HOOK_INTERRUPTED, False, message)
    assert says in found.summary


@pytest.mark.parametrize(
    ("pod", "owner"), [("setup-cache-2dwmk", ""), ("setup-other", ""), ("setup-2dwmk", "DaemonSet")]
)
def test_the_preemption_of_anothers_pod_does_not_excuse_the_hook(diagnose, pod, owner):
    recording = Recording("hook-pod-preempted")
    (event,) = events(recording, "Preempted")
    event["involvedObject"]["name"] = pod
    if owner:
        created(recording, event, owner, "setup")
    assert diagnose(recording).findings[0].cause is Cause.HOOK_FAILED


def test_an_event_is_not_quoted_without_proof_of_whose_pod_it_was(diagnose):
    found = diagnose(Recording("hook-pod-preempted")).findings[0]
    assert (found.cause, found.excerpt) == (Cause.HOOK_INTERRUPTED, "")


def test_a_hooks_pod_says_itself_that_it_was_drained(diagnose):
    recording = Recording("hook-failed-3-failed")
    for pod in recording.all("Pod", namespace="sites-tenant-b"):
        if pod["status"]["phase"] == "Failed":
            marked = {"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"}
            pod["status"]["conditions"].append(marked)
    assert "drained" in diagnose(recording).findings[0].summary


@pytest.mark.parametrize("missing", [["Node"], ["Event"], ["Node", "Event"]])
def test_a_lost_node_is_found_without_the_right_to_read_nodes_or_after_its_events_expire(diagnose, missing):
    recording = Recording("node-lost")
    for kind in missing:
        recording.remove(kind)
    found = diagnose(recording).findings[0]
    assert (found.cause, found.shared) == (Cause.NODE_LOST, "node node-2")


def test_a_pod_that_was_not_yet_ready_when_its_node_was_lost_has_no_event(diagnose):
    recording = Recording("node-lost").remove("Event")
    recording.one("Pod", "web-5cfd6567c9-xlf95")["status"]["containerStatuses"][0]["ready"] = False
    assert diagnose(recording).findings[0].cause is Cause.NODE_LOST


def test_a_node_that_is_back_is_not_blamed(diagnose):
    recording = Recording("node-lost")
    recording.one("Node")["status"]["conditions"] = [{"type": "Ready", "status": "True"}]
    assert diagnose(recording).findings[0].cause is not Cause.NODE_LOST


def test_a_readiness_gate_that_is_false_is_quoted(diagnose):
    recording = Recording("readiness-gate")
    pod = recording.one("Pod", "web-769ddb8f6b-gl7kh")
    gate = pod["spec"]["readinessGates"][0]["conditionType"]
    pod["status"]["conditions"].append({"type": gate, "status": "False", "message": "Health checks failed: [404]"})
    found = diagnose(recording).findings[0]
    assert (found.cause, found.excerpt) == (Cause.READINESS_GATE, f"{gate}: Health checks failed: [404]")


@pytest.mark.parametrize("case", ["readiness-gate", "scheduling-gate"])
def test_a_gate_gets_its_time(diagnose, case):
    rollout = diagnose(Recording(case), after=0)
    assert (rollout.state, rollout.findings) == ("progressing", ())


@pytest.mark.parametrize(
    ("spec", "deletes"),
    [({}, False), ({"podManagementPolicy": "OrderedReady"}, True), ({"updateStrategy": {"type": "OnDelete"}}, True)],
)
def test_a_stateful_sets_pod_needs_deleting_only_where_its_controller_waits(diagnose, spec, deletes):
    recording = Recording("parallel-statefulset")
    recording.one("StatefulSet", "web", "depots-tenant-a")["spec"] |= spec
    assert ("delete pod" in diagnose(recording).findings[0].next_step) is deletes


def test_an_injected_sidecar_of_any_name_is_found_by_the_events(diagnose):
    recording = Recording("sidecar-until-deadline")
    recording.one("Job", "migrate", "rp-libraries-tenant-b")["spec"]["template"]["spec"]["containers"].pop()
    for event in recording.all("Event"):
        event["message"] = event["message"].replace("istio-proxy", "tunnel")
    found = diagnose(recording).findings[0]
    assert found.cause is Cause.HOOK_SIDECAR_RUNNING
    assert "sidecar tunnel kept it open" in found.summary


def test_a_declared_sidecar_is_found_by_the_one_event_of_its_end(diagnose):
    recording = Recording("sidecar-until-deadline")
    recording.objects = [obj for obj in recording.objects if obj.get("reason") != "Started"]
    assert diagnose(recording).findings[0].cause is Cause.HOOK_SIDECAR_RUNNING


def test_a_sidecar_is_not_blamed_while_the_work_still_ran(diagnose):
    recording = Recording("sidecar-until-deadline")
    for event in events(recording, "Killing"):
        recording.add_copy(event)["message"] = "Stopping container migrate"
    assert diagnose(recording).findings[0].cause is Cause.HOOK_DEADLINE_EXCEEDED


def test_ending_a_sync_comes_with_a_warning_while_its_hook_works(diagnose):
    step = diagnose(Recording("hook-hanging")).findings[0].next_step
    assert step.index("migration half done") < step.index("terminate-op")


def test_ending_a_sync_needs_no_warning_when_nothing_runs(diagnose):
    step = diagnose(Recording("hook-needs-later-account")).findings[0].next_step
    assert "terminate-op" in step
    assert "half done" not in step

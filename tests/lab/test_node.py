"""The stand-in node reports what the recorded kubelet reported."""

import json
import re
from pathlib import Path

import pytest

from tests.lab.api import ApiError, path_of
from tests.lab.manifests import container
from tests.lab.node.script import Script
from tests.lab.platform import unique
from tests.lab.waiting import wait_until

SNAPSHOTS = Path(__file__).parents[1] / "fixtures" / "snapshots"

PODS = {
    "serves": ("Always", container("web", "1.0.0")),
    "fails": ("Never", container("setup", "1.1.0", Script(log="one\ntwo\nthree", exit=1))),
    "crashes": ("Always", container("web", "1.1.0", Script(log="run {run}", exit=255, ready_after=5))),
    "no-image": ("Always", container("web", "1.1.9", Script(pull="not_found"))),
    "stops-late": ("Always", container("web", "1.0.0", Script(stops_after=2))),
}


@pytest.fixture(scope="module")
def namespace(lab):
    name = unique("node")
    lab.cluster.create_namespace(name)
    for pod, (policy, spec) in PODS.items():
        spec = {"restartPolicy": policy, "containers": [spec]}
        lab.cluster.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": pod}, "spec": spec}, name)
    yield name
    lab.cluster.delete("Namespace", name)


def outline(status):
    """A pod's status without its times, addresses and ids."""
    (main,) = status["containerStatuses"]
    varying = {"startedAt", "finishedAt", "containerID"}
    states = [
        {name: {key: key in varying or value for key, value in state.items()} for name, state in main[field].items()}
        for field in ("state", "lastState")
    ]
    conditions = [(c["type"], c["status"], c.get("reason"), c.get("message")) for c in status["conditions"]]
    image = (main["image"], re.sub("[0-9a-f]{64}", "", main["imageID"]))
    return status["phase"], conditions, states, image, main["ready"], main["started"], "podIP" in status


def recorded(snapshot, version):
    items = json.loads((SNAPSHOTS / snapshot / "objects.json").read_text())["items"]
    return next(
        item["status"]
        for item in items
        if item["kind"] == "Pod"
        and item["metadata"]["namespace"].endswith("tenant-b")
        and item["spec"]["containers"][0]["image"].endswith(version)
    )


def wait_for_state(lab, namespace, pod, test):
    wait_until(lambda: test(lab.cluster.get("Pod", pod, namespace)["status"]["containerStatuses"][0]), timeout=40)


def log_of(lab, namespace, pod, query=""):
    return lab.cluster.request("GET", f"{path_of('Pod', pod, namespace)}/log?{query}").decode()


@pytest.mark.parametrize(
    ("pod", "snapshot", "version"),
    [
        ("crashes", "crash-loop", "1.1.0"),
        ("serves", "crash-loop", "1.0.0"),
        ("fails", "hook-failed-2-retrying", "1.1.0"),
        ("no-image", "image-missing", "1.1.9"),
    ],
)
def test_a_pod_reaches_the_status_that_a_real_kubelet_gave(lab, namespace, pod, snapshot, version):
    wanted, seen = outline(recorded(snapshot, version)), []
    for event in lab.cluster.watch("Pod", namespace, seconds=40):
        if event["object"]["metadata"]["name"] == pod and "containerStatuses" in event["object"]["status"]:
            seen = outline(event["object"]["status"])
            if seen == wanted:
                break
    assert seen == wanted


def test_logs_come_through_the_api_server_with_its_limits(lab, namespace):
    wait_for_state(lab, namespace, "fails", lambda status: status["state"]["terminated"])
    assert lab.cluster.kubectl("logs", "fails", "-n", namespace).stdout == "one\ntwo\nthree\n"
    assert log_of(lab, namespace, "fails", "tailLines=2&limitBytes=6") == "two\nth"
    assert re.fullmatch(
        r"[\d-]+T[\d:]+\.\d{9}Z three\n", log_of(lab, namespace, "fails", "tailLines=1&timestamps=true")
    )
    with pytest.raises(ApiError, match="previous terminated container"):
        log_of(lab, namespace, "fails", "previous=true")


def test_a_crashed_run_is_the_previous_log(lab, namespace):
    wait_until(lambda: re.fullmatch(r"run \d+\n", log_of(lab, namespace, "crashes", "previous=true")), timeout=40)


def test_a_container_that_never_started_has_events_and_no_log(lab, namespace):
    wait_for_state(
        lab, namespace, "no-image", lambda status: status["state"]["waiting"]["reason"] == "ImagePullBackOff"
    )
    with pytest.raises(ApiError, match="is waiting to start"):
        log_of(lab, namespace, "no-image")
    events = [event for event in lab.cluster.items("Event", namespace) if event["involvedObject"]["name"] == "no-image"]
    assert {event["reason"] for event in events} == {"Scheduled", "Pulling", "Failed", "BackOff"}


def test_a_pod_stays_ready_while_it_stops_and_then_goes(lab, namespace):
    wait_for_state(lab, namespace, "stops-late", lambda status: status["ready"])
    stopping = json.loads(lab.cluster.request("DELETE", path_of("Pod", "stops-late", namespace)))
    assert "deletionTimestamp" in stopping["metadata"]
    assert stopping["status"]["containerStatuses"][0]["ready"]
    wait_until(lambda: "stops-late" not in {pod["metadata"]["name"] for pod in lab.cluster.items("Pod", namespace)})

"""Tenants whose pods belong to an Application that their own app deploys."""

from bot.cli.reports import inquire
from bot.cluster.encode import timestamp
from bot.cluster.snapshot.writing import snapshot_files, write_snapshot
from bot.diagnosis.policy import Policy
from bot.text.redaction import Redactor
from tests.cluster.support import opened
from tests.demo.recording import FIXTURES, Recording
from tests.diagnosis.edited import Diagnosed, reference, rewritten

NAME = "nested-application-image-missing"
BEHIND = ("behind", {"1.0.0": 1})


def test_the_finding_names_the_nested_app_and_belongs_to_the_tenant():
    seen = Diagnosed(Recording(NAME))
    assert (seen.causes("b"), seen.gate("a"), len(seen.report.rollouts)) == (["image_pull_failed"], 0, 1)
    assert "In Application/marinas-tenant-b-web: Deployment/web" in seen.text and seen.gate("b")


def test_apps_nested_twice_and_in_a_circle_are_followed():
    recording = Recording(NAME)
    for letter in "ab":
        parent = recording.one("Application", f"marinas-tenant-{letter}")
        middle = recording.add_copy(parent, name=f"middle-{letter}", ownerReferences=[])
        (listed,) = parent["status"]["resources"]
        middle["status"]["resources"].append(listed | {"name": f"marinas-tenant-{letter}"})
        listed["name"] = f"middle-{letter}"
    seen = Diagnosed(recording)
    assert (seen.serves("a"), seen.serves("b"), seen.gate("a")) == (("current", {"1.1.0": 1}), BEHIND, 0)


def test_the_apps_of_a_nested_set_are_followed():
    recording = Recording(NAME)
    inner = recording.add_copy(recording.one("ApplicationSet"), name="parts")
    inner |= {"spec": {}, "status": {}}
    recording.one("Application", "marinas-tenant-b-web")["metadata"]["ownerReferences"] = [reference(inner)]
    recording.one("Application", "marinas-tenant-b")["status"]["resources"][0] |= {
        "kind": "ApplicationSet",
        "name": "parts",
    }
    assert Diagnosed(recording).serves("b") == BEHIND


def test_a_nested_app_in_a_cluster_without_access_is_unknown():
    recording = Recording(NAME)
    recording.one("Application", "marinas-tenant-a-web")["spec"]["destination"]["server"] = "https://eu.example.org"
    seen = Diagnosed(recording)
    assert (seen.serves("a"), seen.gate("a")) == (("unknown", {}), 3)
    assert "tenant-a in https://eu.example.org cannot be seen" in seen.text


def test_a_nested_app_that_is_not_there_is_named():
    seen = Diagnosed(Recording(NAME).remove("Application", "marinas-tenant-b-web"))
    assert (seen.serves("b"), seen.state) == (("unknown", {}), "unknown")
    assert "Application/marinas-tenant-b-web, which it deploys, cannot be read" in seen.text


def test_a_nested_app_that_waits_for_a_manual_sync_keeps_its_tenant_behind():
    recording = Recording(NAME)
    child = recording.one("Application", "marinas-tenant-a-web")
    child["spec"]["syncPolicy"] = {}
    child["status"]["sync"] |= {"status": "OutOfSync", "revision": "f" * 40}
    seen = Diagnosed(recording)
    assert (seen.serves("a")[0], seen.causes("a"), seen.gate("a")) == ("behind", ["manual_sync"], 3)


def test_a_nested_apps_status_from_before_the_sync_proves_nothing():
    recording = Recording(NAME)
    recording.one("Application", "marinas-tenant-a-web")["status"]["reconciledAt"] = timestamp(recording.taken - 400)
    seen = Diagnosed(recording, "0")
    assert (seen.serves("a")[0], seen.gate("a")) == ("unknown", 3)
    assert seen.tenants["a"].doubt.passing  # A release would otherwise end here, with the tenant as untraceable.


def test_a_written_snapshot_keeps_nested_apps_as_parts_of_their_tenants(tmp_path):
    original = opened(FIXTURES / "platforms" / NAME)
    report = inquire(original, Policy(), after=1800)
    write_snapshot(tmp_path, snapshot_files(original.world, {}, Redactor()))
    assert inquire(opened(tmp_path), Policy(), after=1800) == report


def test_a_parent_that_waits_for_its_nested_app_gives_only_that_apps_cause():
    recording = Recording(NAME)
    recording.one("Application", "marinas-tenant-b")["status"]["health"]["status"] = "Progressing"
    recording.one("ApplicationSet")["status"]["applicationStatus"][1]["status"] = "Progressing"
    seen = Diagnosed(recording)
    assert (seen.state, seen.rollout.step, seen.causes("b")) == ("stalled", 2, ["image_pull_failed"])


def test_the_log_of_a_nested_apps_failed_hook_is_quoted():
    recording = Recording("hook-failed-3-failed")
    parent = recording.one("Application", "sites-tenant-b")
    child = recording.add_copy(parent, name="sites-b-parts", ownerReferences=[], labels={})
    child["spec"]["syncPolicy"] = {"automated": {}}
    for obj in (*recording.all("Job"), *recording.all("Pod")):
        rewritten(obj, '"sites-tenant-b:', '"sites-b-parts:')
    listed = {"group": "argoproj.io", "kind": "Application", "namespace": "argocd", "name": "sites-b-parts"}
    parent["status"] |= {"resources": [listed | {"status": "Synced"}], "operationState": None, "history": []}
    parent["status"]["sync"]["status"] = "Synced"
    recording.one("ApplicationSet")["status"]["applicationStatus"][1]["status"] = "Healthy"
    seen = Diagnosed(recording)
    assert (seen.causes("b")[0], seen.serves("b")[0]) == ("hook_failed", "behind") and "is not writable" in seen.text
    assert [(hook.title, hook.outcome) for hook in seen.tenants["b"].hooks] == [("Job/setup", "Failed")]

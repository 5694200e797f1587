"""Apps that stay OutOfSync, or only look Synced, although no sync shows as failed."""

import pytest

from bot.model.causes import Cause
from tests.demo.recording import Recording

KEEP = {"argocd.argoproj.io/sync-options": "Prune=false"}
SHARED = "ConfigMap/gateway-routes is part of applications argocd/canteens-tenant-b and canteens-tenant-a"


def out_of_sync():
    """tenant-b is OutOfSync after a good sync, and the set is done with it."""
    recording = Recording("resource-in-two-apps")
    app = recording.one("Application", "canteens-tenant-b")
    del app["status"]["conditions"]
    return recording, app


def left_over(kind="ConfigMap", name="gateway-routes", message="ignored (requires pruning)"):
    recording, app = out_of_sync()
    ref = {"kind": kind, "name": name, "namespace": "canteens-tenant-b"}
    app["status"]["resources"][0] = ref | {"status": "OutOfSync", "requiresPruning": True}
    app["status"]["operationState"]["syncResult"]["resources"][0] = ref | {"status": "PruneSkipped", "message": message}
    return recording, app


def test_what_a_prune_would_remove_is_pruned(diagnose):
    assert diagnose(left_over()[0]).findings[0].command == "argocd app sync canteens-tenant-b --prune"


@pytest.mark.parametrize("sign", ["the sync's result", "the object", "a watched object", "the app's options"])
def test_prune_false_is_never_answered_with_a_prune(diagnose, sign):
    if sign == "a watched object":
        recording, app = left_over("Service", "old")
        recording.add_copy(recording.one("Service", "web", "canteens-tenant-b"), name="old", annotations=KEEP)
    elif sign == "the sync's result":
        recording, app = left_over(message="ignored (no prune)")
    else:
        recording, app = left_over()
    if sign == "the object":
        metadata = {"name": "gateway-routes", "namespace": "canteens-tenant-b", "annotations": KEEP}
        recording.objects.append({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
    if sign == "the app's options":
        app["spec"]["syncPolicy"]["syncOptions"] = ["Prune=false"]
    found = diagnose(recording).findings[0]
    assert "Prune=false" in found.summary
    assert "--prune" not in found.next_step
    assert "IgnoreExtraneous" in found.command


def synced_by_hand(history):
    recording, app = out_of_sync()
    status = app["status"]
    revisions = {"old": status["history"][0]["revision"], "new": status["sync"]["revision"]}
    status["history"] = [status["history"][-1] | {"revision": revisions[which]} for which in history]
    status["operationState"]["syncResult"]["revision"] = revisions["old"]
    status["operationState"]["operation"]["initiatedBy"] = {"username": "admin"}
    return recording


def test_a_rollback_by_hand_is_named_and_git_must_follow(diagnose):
    found = diagnose(synced_by_hand(["old", "new", "old"])).findings[0]
    assert found.cause is Cause.SYNCED_TO_OLDER_REVISION
    assert found.summary.startswith("admin synced it by hand to 27a9a32")
    assert "revert 5136a6f in Git" in found.next_step


def test_a_sync_by_hand_from_before_the_commit_is_no_rollback(diagnose):
    assert diagnose(synced_by_hand(["old"])).findings[0].cause is Cause.LEFT_BEHIND


def test_the_other_app_is_marked_for_the_access_filter(diagnose):
    (other,) = diagnose(Recording("resource-in-two-apps")).findings[0].other_apps
    assert (other.app, other.rollout) == ("canteens-tenant-a", "ApplicationSet/argocd/canteens")


def test_a_sync_that_fails_on_a_shared_resource_does_not_quote_the_other_app(diagnose):
    recording, app = out_of_sync()
    app["status"]["operationState"] |= {"phase": "Failed", "message": f"Shared resource found: {SHARED}"}
    found = diagnose(recording).findings[0]
    assert (found.cause, found.excerpt, len(found.other_apps)) == (Cause.RESOURCE_IN_TWO_APPS, "", 1)


def test_a_resource_on_its_way_to_another_app_is_no_alarm(diagnose):
    recording = Recording("hook-failed-3-failed")
    message = "Deployment/web is part of applications argocd/sites-tenant-c and other"
    conditions = [{"type": "SharedResourceWarning", "message": message}]
    recording.one("Application", "sites-tenant-c")["status"]["conditions"] = conditions
    assert [found.app for found in diagnose(recording).findings] == ["sites-tenant-b"]


def test_a_dry_run_is_no_good_sync_even_where_the_failed_hook_is_gone(diagnose):
    found = diagnose(Recording("dry-run-after-failed-hook").remove("Job")).findings[0]
    assert "dry run" in found.summary
    assert found.command == "argocd app sync studios-tenant-a"


def test_a_dry_run_does_not_make_another_apps_job_of_the_same_name_its_own(diagnose):
    recording = Recording("dry-run-after-failed-hook")
    annotations = recording.one("Job", "setup")["metadata"]["annotations"]
    annotations["argocd.argoproj.io/tracking-id"] = "studios-tenant-b:batch/Job:studios-tenant-a/setup"
    (found,) = diagnose(recording).findings
    assert (found.cause, found.excerpt, found.log) == (Cause.STILL_OUT_OF_SYNC, "", None)


def test_a_sync_of_some_resources_hides_a_failed_hook_too(diagnose):
    recording = Recording("dry-run-after-failed-hook")
    operation = recording.one("Application", "studios-tenant-a")["status"]["operationState"]
    operation["operation"]["sync"] = {"resources": [{"kind": "Service", "name": "web"}]}
    operation["syncResult"]["resources"] = operation["syncResult"]["resources"][1:2]
    assert "consent_id" in diagnose(recording).findings[0].excerpt


def test_a_dry_run_does_not_turn_a_failed_smoke_test_into_success(diagnose):
    recording = Recording("postsync-hook-failed")
    (app,) = [app for app in recording.all("Application") if app["status"]["operationState"]["phase"] != "Succeeded"]
    app["status"]["operationState"] |= {"phase": "Succeeded", "operation": {"sync": {"dryRun": True}}}
    app.pop("operation", None)
    rollout = diagnose(recording)
    assert (rollout.state, rollout.findings[0].cause) == ("attention", Cause.HOOK_FAILED)


def test_a_skipped_app_that_holds_its_step_is_a_fault_and_no_sync_is_advised(diagnose):
    recording = Recording("admission-webhook-down")
    app = recording.one("Application", "laundries-tenant-a")
    app["metadata"]["annotations"] = {"argocd.argoproj.io/skip-reconcile": "true"}
    rollout = diagnose(recording)
    assert rollout.state == "stalled"
    assert rollout.findings[0].command.startswith("kubectl annotate")


@pytest.mark.parametrize(("kind", "says"), [("PersistentVolumeClaim", "can destroy data"), ("ConfigMap", "as well")])
def test_advice_to_prune_a_workload_names_what_goes_with_it(diagnose, kind, says):
    recording = Recording("renamed-and-not-pruned")
    resources = recording.one("Application", "rp-museums-tenant-b")["status"]["resources"]
    resources.append({"kind": kind, "name": "old", "status": "OutOfSync", "requiresPruning": True})
    (found,) = [f for f in diagnose(recording).findings if f.cause is Cause.OLD_WORKLOAD_SERVES]
    assert says in found.next_step and f"{kind}/old" in found.next_step

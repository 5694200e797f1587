"""Deadlocks of order. Both sides are named only where the app's own list shows the second one."""

import pytest

from bot.model.causes import Cause
from tests.demo.recording import Recording


def hook_lacks(message, kind, name, status="OutOfSync"):
    recording = Recording("hook-needs-later-account")
    (event,) = [event for event in recording.all("Event") if event["reason"] == "FailedCreate"]
    event["message"] = message
    resources = recording.one("Application", "rp-bistros-tenant-b")["status"]["resources"]
    next(r for r in resources if r["kind"] == "ServiceAccount").update(kind=kind, name=name, status=status)
    return recording


@pytest.mark.parametrize(
    ("message", "kind", "name"),
    [
        ('secret "database" not found', "Secret", "database"),
        ('secret "database" not found', "ExternalSecret", "database"),
        ('MountVolume.SetUp failed for volume "v" : configmap "settings-5f2" not found', "ConfigMap", "settings-5f2"),
        ("couldn't find key DSN in Secret rp-bistros-tenant-b/database", "Secret", "database"),
        ('0/3 nodes are available: persistentvolumeclaim "backups" not found.', "PersistentVolumeClaim", "backups"),
        ("pods is forbidden: no PriorityClass with name urgent was found", "PriorityClass", "urgent"),
        ('pod rejected: RuntimeClass "gvisor" not found', "RuntimeClass", "gvisor"),
        ('could not translate host name "db" to address: Name or service not known', "Service", "db"),
    ],
)
def test_a_hook_that_needs_what_comes_after_it(diagnose, message, kind, name):
    found = diagnose(hook_lacks(message, kind, name)).findings[0]
    assert found.cause is Cause.ORDER_DEADLOCK
    assert f"It needs {kind}/{name}" in found.summary
    assert f"Make {kind}/{name} a PreSync hook" in found.next_step


@pytest.mark.parametrize(
    ("message", "kind", "name", "status"),
    [
        ('secret "database" not found', "Secret", "other", "OutOfSync"),
        ('secret "database" not found', "ConfigMap", "database", "OutOfSync"),
        ('secret "database" not found', "ExternalSecret", "database", "Synced"),
        ("dial tcp: lookup web: no such host", "Secret", "other", "OutOfSync"),
    ],
)
def test_what_this_sync_would_not_bring_is_no_deadlock(diagnose, message, kind, name, status):
    assert diagnose(hook_lacks(message, kind, name, status)).findings[0].cause is Cause.HOOK_NOT_CREATED


def test_a_claim_that_waits_for_something_else_is_no_deadlock(diagnose):
    recording = Recording("claim-a-wave-ahead")
    (event,) = [event for event in recording.all("Event") if event["reason"] == "WaitForFirstConsumer"]
    event |= {"reason": "ProvisioningFailed", "type": "Warning", "message": "storageclass not found"}
    assert diagnose(recording).findings[0].cause is not Cause.ORDER_DEADLOCK


def pods_wait(log, hook):
    recording = Recording("pods-wait-for-postsync-hook")
    recording.logs["rp-clinics-tenant-b/web-85fd7d487f-skstt/await-schema.log"] = log.encode()
    resources = recording.one("Application", "rp-clinics-tenant-b")["status"]["resources"]
    if hook:
        resources[-1]["name"] = recording.one("Job", "db-upgrade", "rp-clinics-tenant-b")["metadata"]["name"] = hook
    else:
        resources.pop()
        recording.remove("Job", namespace="rp-clinics-tenant-b")
    return recording


@pytest.mark.parametrize(
    ("log", "hook", "names"),
    [
        ("waiting for job warm-up to complete", "warm-up", "PostSync hook Job/warm-up"),
        ('relation "orders" does not exist', "deploy-tasks", "PostSync hook Job/deploy-tasks"),
        ("no tenant row yet", "provision", "PostSync hook Job/provision"),
        ("not yet", "run-migrations", "PostSync hook Job/run-migrations"),
        ("waiting for migrations", "", "A PostSync hook of this sync"),
    ],
)
def test_pods_that_may_wait_for_their_own_hook(diagnose, log, hook, names):
    assert f"{names} runs only once these pods are healthy" in diagnose(pods_wait(log, hook)).findings[0].summary


@pytest.mark.parametrize("hook", ["smoke-test", ""])
def test_a_hook_that_nothing_points_to_is_left_out(diagnose, hook):
    assert "hook" not in diagnose(pods_wait("waiting for redis:6379", hook)).findings[0].summary

"""As a retry begins, Argo CD no longer lists the hook that failed. The answers still agree with the alert."""

import pytest

from tests.e2e.harness import Recording, running

pytestmark = pytest.mark.io

ERROR = "config/system/settings.php is not writable."
EARLIER_HOOK = {"kind": "Job", "group": "batch", "name": "backup", "hookType": "PreSync", "hookPhase": "Running"}


@pytest.mark.parametrize("listed", [None, [], [EARLIER_HOOK]], ids=["no result", "no task", "an earlier hook"])
def test_the_failed_hook_is_still_known(listed):
    begun = Recording("hook-failed-2-retrying")
    begun.remove("Job", "setup", "sites-tenant-b")
    begun.objects = [obj for obj in begun.objects if not obj["metadata"]["name"].startswith("setup-")]
    operation = begun.one("Application", "sites-tenant-b")["status"]["operationState"]
    operation |= {"message": "Retrying operation. Attempt #2", "retryCount": 2, "finishedAt": None}
    operation["syncResult"] = None if listed is None else operation["syncResult"] | {"resources": listed}
    with running("hook-failed-2-retrying") as (cluster, slack, _):
        slack.wait_for_message(ERROR)
        cluster.show(begun)
        alert = slack.wait_for_message("attempt 3 of 6")
        for text in (alert.plain, slack.command("why tenant-b").answer().plain):
            assert "It passed for tenant-a." in text
            assert "Release: 1.0.0 → 1.1.0 · 987aedc\n" in text
        assert ERROR in slack.command("logs tenant-b setup").answer().plain
        assert "Job/setup failed for tenant-b and passed for tenant-a" in slack.command("compare").answer().plain

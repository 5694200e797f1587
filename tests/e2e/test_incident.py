"""One tenant's hook stops a rollout: the real bot, as a process, on real Argo CD."""

import json

from tests.lab.manifests import SETUP_FAILS, site
from tests.lab.platform import Platform, unique
from tests.lab.slack import SlackStandIn
from tests.lab.stepwatch import Bot, only, stepwatch
from tests.lab.waiting import wait_until

TENANTS = ["tenant-a", "tenant-b", "tenant-c", "tenant-d"]
ERROR = "config/system/settings.php is not writable."
QUICK_RETRIES = {"limit": 5, "backoff": {"duration": "3s", "factor": 2}}


def test_a_failed_hook_is_told_answered_for_and_resolved_in_one_message(lab):
    with (
        Platform(lab.argocd, unique("sites"), TENANTS, retry=QUICK_RETRIES) as platform,
        SlackStandIn() as slack,
        Bot(lab.kubeconfig, slack, include=only(platform), version_schedule="1s") as bot,
        Bot(lab.kubeconfig, None, include=only(platform)) as dry_run,
    ):
        platform.start(site("1.0.0", replicas=2))
        assert slack.everything() == []

        platform.release(site("1.1.0", replicas=2), {"tenant-b": site("1.1.0", SETUP_FAILS, replicas=2)})
        alert = slack.wait_for_message(ERROR, timeout=200)
        for fact in (platform.name, "step 2", "tenant-b", "setup"):
            assert fact in alert.notification
        assert "tenant-b still serves 1.0.0 on 2 of 2 pods" in alert.plain
        assert "tenant-c, tenant-d" in alert.plain
        slack.wait_for_message("attempt 2 of 6", timeout=120)
        wait_until(lambda: ERROR in dry_run.output, "the dry run to print the alert")

        assert "stuck at step 2 of 4" in slack.command("status").answer().plain
        assert ERROR in slack.command("logs tenant-b setup").answer().plain
        assert "1.1.0" in slack.command("versions").answer().plain
        assert "versions" in slack.command("help").answer().plain
        assert "tenant-b" in slack.command("logs tenant-bb").answer().plain
        answer = slack.mention("show me the logs", thread=alert).answer()
        assert (answer.thread_ts, ERROR in answer.plain) == (alert.ts, True)

        def ask(*words):
            return stepwatch(lab.kubeconfig, *words, include=only(platform)).stdout

        serving = {tenant["app"]: tenant["serving"] for tenant in json.loads(ask("versions", "--json"))["tenants"]}
        assert serving == {platform.app(t): {"1.1.0" if t == "tenant-a" else "1.0.0": 2} for t in TENANTS}
        wait_until(lambda: ERROR in ask("status"), "the terminal to show the error")
        wait_until(lambda: ERROR in ask("logs", "tenant-b"), "the terminal to show the log")

        bot.restart()
        assert "tenant-b" in slack.mention("why", thread=alert).answer().plain

        platform.release(site("1.1.1", replicas=2))
        platform.wait_complete()
        slack.wait_for(lambda: "✅" in slack.current(alert).notification, 120, "the message to turn resolved")
        slack.wait_for_message("caught up", thread=alert, timeout=120)
        assert [message.ts for message in slack.messages()] == [alert.ts]
        assert bot.terminate() == 0
        assert "Traceback" not in bot.output

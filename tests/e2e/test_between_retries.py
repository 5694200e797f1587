"""Every answer agrees with the alert while real Argo CD waits between two retries, and as the next one begins."""

import dataclasses
import re

from tests.lab.argocd_server import ArgoCDServer
from tests.lab.manifests import SETUP_FAILS, site
from tests.lab.platform import Platform, unique
from tests.lab.slack import SlackStandIn
from tests.lab.stepwatch import Bot, only
from tests.lab.waiting import wait_until

ERROR = "config/system/settings.php is not writable."
STUCK, SERVES = "stuck at step 2 of 3", "tenant-b still serves 1.0.0"
RETRIES = {"limit": 5, "backoff": {"duration": "4s", "factor": 1}}
EXPECTED = {
    "status": (STUCK, SERVES, "Nobody is down", ERROR, "1.0.0 → 1.1.0", "Waiting: tenant-c"),
    "why": (STUCK, SERVES, ERROR),
    "why tenant-b": (STUCK, SERVES, ERROR, "or revert"),
    "why tenant-c": ("waits for step 2, which is stuck", "Job/setup failed"),
    "impact": ("Nobody is down", SERVES),
    "what changed": ("1.0.0", "1.1.0"),
    "roll back": ("revert",),
    "retry": ("only read",),
    "blocked": (STUCK, "tenant-c"),
    "versions": ("1 current", "2 behind"),
    "versions tenant-b": ("tenant-b serves 1.0.0", "is stuck at step 2"),
    "history tenant-b": ("serves 1.0.0",),
    "logs tenant-b": (ERROR,),
    "logs tenant-b setup": (ERROR,),
    "compare tenant-b": ("failed for tenant-b and passed for tenant-a", ERROR),
    "events tenant-b": ("BackoffLimitExceeded",),
    "skip": ("move tenant-b from step 2",),
    "digest": ("1 open incident",),
    "stats": ("1 incident",),
    "mutes": ("Nothing is muted",),
    "incidents": ("1 open incident", STUCK),
    "timeline": (STUCK, "Job/setup failed"),
}
CONTRADICTIONS = re.compile(
    r"gave up|will not (re)?try|is rolling out|recovering|ran no hook|was deleted|attempt \d of 1\b"
)


def disagreements(slack, moment):
    """All are asked at once, because the moment is short."""
    asked = {words: slack.command(words) for words in EXPECTED}
    answers = {words: request.answer().plain for words, request in asked.items()}
    return [
        f"{moment}, `{words}`: {answer}"
        for words, answer in answers.items()
        if CONTRADICTIONS.search(answer) or not all(fact in answer for fact in EXPECTED[words])
    ]


def test_answers_agree_with_the_alert_across_a_retry_and_a_revert_ends_it(lab):
    slow_failure = dataclasses.replace(SETUP_FAILS, after=3)
    with (
        ArgoCDServer(lab.argocd) as server,
        Platform(lab.argocd, unique("sites"), ["tenant-a", "tenant-b", "tenant-c"], retry=RETRIES) as platform,
        SlackStandIn() as slack,
    ):
        platform.start(site("1.0.0"))
        with Bot(lab.kubeconfig, slack, include=only(platform), argocd_url=server.url, argocd_token=server.token):
            commit = platform.release(site("1.1.0"), {"tenant-b": site("1.1.0", slow_failure)}, "Move the settings")
            alert = slack.wait_for_message(ERROR, timeout=200)
            slack.wait_for_message(f"1.0.0 → 1.1.0 · {commit[:7]} “Move the settings” by Release pipeline")

            def operation():
                return platform.status("tenant-b")["operationState"]

            wait_until(lambda: "Retrying attempt" in operation()["message"], "the wait before a retry", timeout=120)
            wrong, moments = [], set()

            def ask_until_two_more_attempts_failed():
                now = operation()
                moments.add(now["message"].partition(" at ")[0])
                wrong.extend(disagreements(slack, now["message"]))
                return now["retryCount"] >= 3

            wait_until(ask_until_two_more_attempts_failed, "two more retries", timeout=120, every=0.05)
            assert any("waiting for completion of hook" in moment for moment in moments), moments
            assert not wrong, "\n\n".join(dict.fromkeys(wrong))
            assert slack.current(alert).buttons["Open in Argo CD"]["url"].endswith("?operation=true")

            platform.terminate("tenant-b")
            revert = platform.release(site("1.0.0"))
            resolved = slack.wait_for_message("tenant-b never got 1.1.0", timeout=120)
            assert resolved.plain.startswith(f"✅ Resolved: {platform.name}")
            assert f"reverted by {revert[:7]}" in resolved.plain
            assert f"(commit {commit[:7]})" in resolved.plain

"""What each setting changes in the real process. Settings that do not get in each other's way share a run."""

import re

import pytest

from tests.demo.recording import FIXTURES
from tests.e2e.harness import Recording, running
from tests.lab.slack import GUEST_TEAM, ONCALL, OUTSIDER, SUPPORT
from tests.lab.stepwatch import stepwatch

pytestmark = pytest.mark.io

ERROR = "config/system/settings.php is not writable."


def test_names_versions_secrets_and_links_follow_the_settings():
    recording = Recording("hook-failed-3-failed")
    recording.one("Application", "sites-tenant-b")["metadata"]["labels"]["brand"] = "bakery"
    for pod in recording.all("Pod", namespace="sites-tenant-b"):
        pod["metadata"]["labels"]["build"] = "build-77"
    with running(
        recording,
        tenant_label="brand",
        version_from="label:build",
        redact_patterns=r"system/\w+",
        argocd_url="https://argocd.example.org/cd/",
        slack_command="eu",
    ) as (_, slack, _):
        alert = slack.wait_for_message("config/[redacted].php is not writable.")
        assert "bakery still serves build-77" in alert.plain
        links = [button["url"] for button in alert.buttons.values() if "url" in button]
        assert any(url.startswith("https://argocd.example.org/cd/applications/argocd/sites-tenant-b") for url in links)
        assert "Type /eu and" in slack.mention("help").answer().plain


@pytest.mark.parametrize(("age", "state"), [(3700, "is rolling out"), (4000, "is stuck")])
def test_a_step_is_stalled_after_a_time_with_a_fraction(age, state):
    with running(Recording("hook-hanging").aged(age), stall_after="1.1h", reconcile_within="off") as (_, slack, _):
        assert f"forums {state} at step 2" in slack.command("status").answer().plain
        if state == "is stuck":
            assert "Job/setup" in slack.wait_for_message("forums is stuck").plain


def test_the_snapshot_commands_go_by_the_same_settings(tmp_path):
    keeps_trying = str(FIXTURES / "faults" / "hook-job-keeps-trying")
    words = (tmp_path / "no-cluster", "status", "--snapshot", keeps_trying)
    assert "htry is stuck" in stepwatch(*words).stdout
    assert "htry is rolling out" in stepwatch(*words, hook_grace="1h").stdout
    assert "has not reconciled" in stepwatch(*words, reconcile_within="1s").stdout
    assert "No ApplicationSet is being watched" in stepwatch(*words, exclude="metadata.name=htry").stdout


def test_an_untaken_fault_pages_then_reminds_then_escalates():
    with running(
        "hook-failed-1-before",
        owner=ONCALL,
        escalate_to=SUPPORT,
        page_after="1s",
        remind_after="2s",
        escalate_after="3s",
    ) as (cluster, slack, _):
        cluster.show(Recording("hook-failed-2-retrying"))
        alert = slack.wait_for_message(ERROR)
        slack.wait_for(lambda: any(SUPPORT in reply.pings for reply in slack.replies(alert)), what="the escalation")
        untaken = [reply.pings for reply in slack.replies(alert) if "Nobody has taken it" in reply.plain]
        assert (alert.pings, untaken[:3]) == (set(), [{ONCALL}, set(), {SUPPORT}])


def test_trouble_that_returns_after_the_time_for_reopening_is_a_new_message():
    with running("hook-failed-3-failed", reopen_within="0s") as (cluster, slack, _):
        first = slack.wait_for_message(ERROR)
        cluster.show(Recording("hook-failed-4-recovered"))
        slack.wait_for_message("caught up", thread=first)
        cluster.show(Recording("hook-failed-3-failed"))
        slack.wait_for(lambda: len(slack.messages()) == 2, what="a second alert")
        assert "Resolved" in slack.current(first).plain


def test_something_odd_is_posted_once_its_delay_has_passed():
    with running("app-in-no-step", notice_after="0s") as (_, slack, _):
        assert "tenant-c" in slack.wait_for_message("It matches no step").plain


def test_an_intended_wait_is_posted_once_its_delay_has_passed():
    with running("manual-gate", held_after="0s") as (_, slack, _):
        assert "manual gate" in slack.wait_for_message("waits on purpose").plain


def test_who_may_ask_where_and_who_is_shown_logs():
    with running(
        "hook-failed-3-failed",
        slack_channels=["rollouts", "lounge", "elsewhere"],
        answer_channels="#lounge",
        log_users=SUPPORT,
        other_workspaces=GUEST_TEAM,
    ) as (_, slack, _):
        assert ERROR not in slack.wait_for_message("sites is stuck").plain
        assert "sites is stuck" in slack.command("status", channel="lounge", user=OUTSIDER).answer().plain
        assert "I do not answer in this channel" in slack.command("status", channel="elsewhere").answer().plain
        assert "Logs are limited" in slack.command("logs tenant-b").answer().plain
        assert ERROR in slack.command("logs tenant-b", user=SUPPORT).answer().plain


def test_only_the_listed_namespaces_are_read_and_watches_are_renewed_in_time():
    with running(
        "hook-failed-3-failed",
        namespaces="sites-tenant-a,sites-tenant-b",
        argocd_namespaces="argocd,team-argocd",
        watch_seconds="7s",
        log_format="text",
    ) as (cluster, slack, bot):
        slack.wait_for_message(ERROR)
        watches = [path for path in cluster.requests if "watch=" in path]
        read = {re.search(r"/namespaces/([\w-]+)|$", path)[1] for path in watches}
        assert read == {"argocd", "team-argocd", "sites-tenant-a", "sites-tenant-b"}
        assert max(int(re.search(r"timeoutSeconds=(\d+)", path)[1]) for path in watches) <= 7
        assert re.search(r"^\S+Z info +started ", bot.output, re.M)

"""What people type, from Kubernetes objects to the answer in Slack."""

from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tests.e2e.harness import Recording, running
from tests.lab.slack import ONCALL, SUPPORT

pytestmark = pytest.mark.io

ERROR = "config/system/settings.php is not writable."
NOBODY_IS_DOWN = "Nobody is down. tenant-b still serves 1.0.0 on 2 of 2 pods."


@pytest.fixture(scope="module")
def stuck():
    """One run for the tests that change nothing."""
    rules = '{"channel": "#support", "versions_only": true}'
    with running(
        "hook-failed-3-failed",
        slack_channels=["rollouts", "support"],
        runbook_url="https://wiki.example.org/sites",
        channel_rules=rules,
    ) as (_, slack, _):
        yield slack, slack.wait_for_message(ERROR)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("impact", (NOBODY_IS_DOWN, "stuck at step 2 of 4", "tenant-c, tenant-d")),
        ("which customers are impacted?", (NOBODY_IS_DOWN, "Step 3: tenant-c")),
        ("is tenant-c down?", ("Nobody is down. tenant-c still serves 1.0.0",)),
        ("what changed?", ("1.0.0 → 1.1.0 · 987aedc", "before it was 7a06917")),
        ("does tenant-c have the checkout fix", ("987aedc", "tenant-c has not got this release yet")),
        ("what changed for tenant-a", ("tenant-a has this release",)),
        ("can you rerun the migration", ("I only read", "argocd app sync sites-tenant-b")),
        ("roll back", ("I only read", "git revert 987aedc")),
        (
            "skip tenant-b and continue",
            ("I only read", "kubectl -n argocd edit applicationset sites", "revert 987aedc"),
        ),
        ("lgos", (ERROR,)),
        ("logs since noon", (ERROR,)),
        ("k8s events", ("tenant-b: 1 warning",)),
        ("why did it work for tenant-a but not tenant-b", ("failed for tenant-b and passed for tenant-a",)),
        ("did the migration pass on tenant-a?", ("Job/setup of tenant-a passed",)),
        ("who is on this?", ("Nobody has taken it",)),
        ("tenant-a", ("tenant-a serves 1.1.0",)),
        ("where is v1.1.0", ("v1.1.0 serves on 1 of 4 tenants", "Serving: tenant-a")),
        ("versions 9.9.9", ("I see no pod that serves 9.9.9.",)),
        ("status 987aedc", ("Serving: tenant-a", "Stuck: tenant-b", "which is stuck: tenant-c, tenant-d")),
        ("is 7a06917 live?", ("Serving: tenant-c, tenant-d",)),
        ("is my commit 7edd635 live?", ("No app is at 7edd635.",)),
        ("digest", ("1 of 4 tenants current, 1 open incident",)),
    ],
)
def test_a_sentence_in_the_thread_is_answered(stuck, text, said):
    slack, alert = stuck
    answer = slack.mention(text, thread=alert).answer().plain
    assert [words for words in said if words not in answer] == [], answer


def test_a_tenant_that_only_waits_is_never_offered_a_sync(stuck):
    answer = stuck[0].command("retry tenant-c").answer().plain
    assert "do not sync it by hand" in answer
    assert ("sync sites-tenant-b" in answer, "sync sites-tenant-c" in answer) == (True, False)


def test_the_runbook_is_a_link(stuck):
    assert stuck[0].command("runbook?").answer().buttons["Runbook"]["url"] == "https://wiki.example.org/sites"


def test_a_support_channel_hears_the_impact_and_nothing_of_the_fault(stuck):
    answer = stuck[0].command("is anyone down?", channel="support").answer()
    assert answer.plain.startswith("Nobody is down.")
    assert ("stuck" in answer.plain, "Why" in answer.buttons) == (False, False)


def test_what_cannot_be_placed_gets_the_short_state_with_buttons_that_work(stuck):
    slack, alert = stuck
    answer = slack.mention("is the moon involved", thread=alert).answer()
    for fact in (NOBODY_IS_DOWN, "stuck at step 2 of 4", ERROR, "Waiting: tenant-c, tenant-d"):
        assert fact in answer.plain
    assert (answer.only_for, list(answer.buttons)) == (ONCALL, ["Why", "Full log", "I'm on it", "Help"])
    assert "sites is stuck" in slack.click(answer, "Why").answer().plain


def test_help_opens_with_five_examples_that_work_as_they_stand(stuck):
    slack, _ = stuck
    examples = [line.partition("  ")[0] for line in slack.command("help").answer().plain.splitlines()[1:6]]
    assert examples == ["why tenant-b", "impact", "logs tenant-b", "ack sites", "versions sites"]
    assert ERROR in slack.command(examples[0]).answer().plain
    assert "add to the timeline" in slack.command("help note").answer().plain


def test_a_tenant_that_is_down_comes_first_in_the_impact():
    with running("available-but-dead", grace="0s") as (_, slack, _):
        for text in ("impact", "who is affected", "is the site up"):
            assert slack.command(text).answer().plain.startswith("tenant-b is down")
        assert "argocd app sync" not in slack.command("retry").answer().plain  # The sync passed; the image is missing.


def test_pods_that_cannot_be_read_are_not_called_up():
    with running("hook-failed-3-failed", forbidden=["pods"]) as (_, slack, _):
        assert slack.command("are customers affected?").answer().plain.startswith("Impact unknown")


def test_a_guess_changes_nothing_until_its_button_is_clicked():
    with running("hook-failed-2-retrying") as (_, slack, _):
        alert = slack.wait_for_message(ERROR)
        assert "Once it has stopped, run: argocd app sync sites-tenant-b" in slack.command("retry").answer().plain
        assert "I changed nothing" in slack.mention("don't close this", thread=alert).answer().plain
        guesses = {
            "Yes, ack sites": ("akc", f"{ONCALL} is on it"),
            "Yes, assign sites": ("@support can you take this?", f"{SUPPORT} is on it"),
            "Yes, snooze sites": ("snoze half an hour", "Snoozed by"),
            "Yes, close sites": ("clsoe <b> & c if fine", "<b> & c if fine"),
        }
        asked = {button: slack.mention(text, thread=alert).answer() for button, (text, _) in guesses.items()}
        assert "Nobody has taken it" in slack.command("incidents").answer().plain
        assert "Nothing is muted" in slack.command("mutes").answer().plain
        assert slack.replies(alert) == [reply for reply in slack.replies(alert) if reply.user == ONCALL]

        for button, (_, shown) in guesses.items():
            slack.click(asked[button], button)
            slack.wait_for(lambda shown=shown: shown in slack.current(alert).plain, what=f"the alert to show {shown}")


def test_a_time_of_day_is_the_askers_own_or_else_in_the_configured_zone():
    with running("hook-failed-3-failed", time_zone="Asia/Kathmandu") as (_, slack, _):
        alert, users = slack.wait_for_message(ERROR), slack.workspace.users
        users[ONCALL] = replace(users[ONCALL], time_zone="America/St_Johns")
        users[SUPPORT] = replace(users[SUPPORT], time_zone=None)
        asked = {
            "America/St_Johns": slack.command("snooze till 9am").answer(),
            "Asia/Kathmandu": slack.mention("snooze until tomorrow", thread=alert, user=SUPPORT).answer(),
        }
        for zone, answer in asked.items():
            elements = (element for section in answer.blocks[0]["elements"] for element in section["elements"])
            (until,) = (element["timestamp"] for element in elements if element["type"] == "date")
            assert f"{datetime.fromtimestamp(until, ZoneInfo(zone)):%H:%M}" == "09:00"
            assert ("I used Asia/Kathmandu" in answer.plain) == (zone == "Asia/Kathmandu")


def test_after_the_fix_the_thread_still_tells_what_happened_and_what_had_changed():
    with running("hook-failed-3-failed") as (cluster, slack, _):
        alert = slack.wait_for_message(ERROR)
        cluster.show(Recording("hook-failed-4-recovered"))
        slack.wait_for_message("caught up", thread=alert)
        assert ERROR in slack.mention("what happened?", thread=alert).answer().plain
        changed = slack.mention("what changed?", thread=alert).answer().plain
        assert ("1.0.0 → 1.1.0 · 987aedc" in changed, "Git has moved on" in changed) == (True, True)
        assert "I see no failed sync" in slack.command("retry").answer().plain
        assert "nothing to skip" in slack.command("skip tenant-b").answer().plain


def test_manifests_that_do_not_render_name_no_commit_so_the_last_one_deployed_is_given():
    recording = Recording("manifest-error")
    deployed = recording.one("Application", "landing-tenant-b")["status"]["history"][-1]["revision"][:7]
    with running(recording.aged(700)) as (_, slack, _):
        assert f"tenant-b last deployed {deployed}" in slack.command("roll back").answer().plain
        assert "mapping values are not allowed" in slack.command("retry").answer().plain


def test_a_fault_of_the_set_is_not_put_down_to_a_tenant():
    with running(Recording("generator-error").aged(700)) as (_, slack, _):
        answer = slack.command("retry").answer().plain
        assert ("gen: Its generator" in answer, "tenant-a" in answer) == (True, False)

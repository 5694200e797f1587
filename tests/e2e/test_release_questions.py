"""Questions about releases, from Kubernetes objects to the answer in Slack and on the terminal."""

import json
from dataclasses import replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.e2e.harness import Recording, running
from tests.e2e.pushed import pushed
from tests.lab.slack import ONCALL, SUPPORT
from tests.lab.stepwatch import stepwatch
from tests.lab.waiting import wait_until

pytestmark = pytest.mark.io

CHANNELS = ["rollouts", "support", "tenant-c", "shops"]
RULES = [
    {"channel": "#support", "versions_only": True},
    {"channel": "#tenant-c", "tenants": ["tenant-c"]},
    {"channel": "#shops", "sets": ["shops"]},
]
PASSWORD = "c3dvcmRmaXNo"


def on_github(recording):
    """With a Secret that the release changes, and a Git host that has compare pages."""
    for app in recording.all("Application"):
        app["spec"]["source"]["repoURL"] = "https://github.com/example/sites.git"
        namespace, status = app["spec"]["destination"]["namespace"], app["status"]["sync"]["status"]
        secret = {"version": "v1", "kind": "Secret", "namespace": namespace, "name": "db", "status": status}
        app["status"]["resources"].append(secret)
        metadata = {"name": "db", "namespace": namespace, "uid": f"secret-{namespace}"}
        recording.objects.append({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"p": PASSWORD}})
    return recording


def until(slack, text, said):
    """A release's progress is stored a moment after it is seen."""
    return wait_until(lambda: said in (answer := slack.command(text).answer()).plain and answer, said, timeout=30)


def get_stuck(cluster, slack):
    cluster.show(on_github(pushed()))
    cluster.show(on_github(Recording("hook-failed-2-retrying")))
    until(slack, "releases", "1 of 4 tenants serves it")
    until(slack, "releases", "stuck at step 2")


def cli(cluster, bot, *words):
    ran = stepwatch(cluster.kubeconfig, "releases", *words, store_path=bot.folder / "state.db")
    return ran.stdout or (ran.returncode, ran.stderr)


@pytest.fixture(scope="module")
def stuck():
    first = on_github(Recording("hook-failed-1-before"))
    with running(first, slack_channels=CHANNELS, channel_rules=json.dumps(RULES)) as (cluster, slack, bot):
        assert "No release is on record" in slack.command("releases").answer().plain
        assert "This is what serves now" in slack.command("is my change live?").answer().plain
        get_stuck(cluster, slack)
        yield cluster, slack, bot


@pytest.fixture(scope="module")
def fixed():
    with running(on_github(Recording("hook-failed-1-before"))) as run:
        get_stuck(run.cluster, run.slack)
        run.cluster.show(on_github(Recording("hook-failed-4-recovered")))
        until(run.slack, "releases", "none running")
        yield run


@pytest.fixture
def at_rest():
    """Its pods have served for three days."""
    with running(Recording("hook-failed-1-before").aged(3 * 86400), time_zone="Asia/Kathmandu") as (_, slack, _):
        until(slack, "history tenant-d", "1.0.0 from")
        yield slack


WAITING = "Waiting for step 2, which is stuck: tenant-c, tenant-d"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("releases sites", ("1 running", "sites 1.0.0 → 1.1.0 · 987aedc", "so far", "Step 1: tenant-a")),
        ("where 987aedc", ("serves on 1 of 4", "Serving: tenant-a", "Stuck: tenant-b. PreSync hook", WAITING)),
        ("is https://github.com/example/sites/commit/987aedc live?", ("987aedc serves on 1 of 4",)),
        ("who doesn't have registry.example.org/site:1.1.0 yet", ("1.1.0 serves on 1 of 4", WAITING)),
        ("who is still on 1.0.0?", ("Serving: tenant-b, tenant-c, tenant-d", "Had it, now on 1.1.0: tenant-a")),
        ("is my change live?", ("1.1.0 serves on 1 of 4", WAITING, "I do not know which change is yours")),
        ("when will tenant-d get 1.1.0?", ("tenant-d does not serve 1.1.0 yet", "waits for step 2", "not writable")),
        ("when does tenant-a get it", ("tenant-a serves 1.1.0", "reached tenant-a")),
        ("what changed?", ("987aedc", "before it was 7a06917", "site: 1.0.0 → 1.1.0", "Deployment/web, Secret/db")),
        ("what's in 1.1.0", ("site: 1.0.0 → 1.1.0",)),
        ("what changed between 1.0.0 and 1.1.0", ("site: 1.0.0 → 1.1.0",)),
        ("what changed since 7a06917?", ("site: 1.0.0 → 1.1.0",)),
        ("what changed since 1.1.0", ("No releases that I have read lead from 1.1.0",)),
        ("when was 987aedc deployed", ("987aedc serves on 1 of 4",)),
        ("changes tenant-c", ("tenant-c has not got this release yet", "new images of tenant-c show only after")),
        ("what shipped in the last 2 hours", ("sites 1.0.0 → 1.1.0",)),
        ("what shipped last month", ("No release is on record for that time",)),
        ("where 987a", ("at least 7 digits",)),
        ("where 7edd635", ("No app is at 7edd635", "cannot prove")),
        ("changes 9.9.9", ("no release that brought 9.9.9",)),
        ("logs -f", ("is not writable",)),
        ("logs --tail=20 -f tenant-b", ("is not writable",)),
    ],
)
def test_a_question_about_a_stuck_release_is_answered(stuck, text, said):
    slack = stuck[1]
    for answer in (slack.command(text).answer(), slack.mention(text).answer()):
        assert [words for words in said if words not in answer.plain] == [], answer.plain
        assert PASSWORD not in json.dumps(answer.blocks)


def test_the_buttons_of_a_release_lead_to_its_changes_and_its_tenants(stuck):
    slack = stuck[1]
    changes = slack.click(slack.command("releases").answer(), "What changed").answer()
    url = changes.buttons["Compare"]["url"]
    assert url.startswith("https://github.com/example/sites/compare/7a06917")
    assert "...987aedc" in url
    assert WAITING in slack.click(changes, "Tenants").answer().plain


@pytest.mark.parametrize(
    ("channel", "shown", "hidden"),
    [
        ("support", "1.1.0 serves on 1 of 4", ("987aedc", "7a06917", "tuck", "🔴", "Job/", "Secret/", "github")),
        ("tenant-c", "tenant-c", ("tenant-a", "tenant-b", "tenant-d", "1.1.0", "of 4 tenants", "Job/")),
        ("shops", "No release is on record", ("tenant-", "1.1.0", "987aedc", "sites")),
    ],
)
def test_a_limited_channel_learns_nothing_else_through_a_release(stuck, channel, shown, hidden):
    slack = stuck[1]
    by_id = slack.command("releases").answer().buttons["Tenants"]["value"].split()[1]
    questions = ("releases", "where", f"where {by_id}", f"changes {by_id}", "changes", "where 1.0.0", "status 987aedc")
    questions += ("where 1.1.0", "changes 1.1.0", "what shipped today", "history 1 second ago", "is my change live?")
    everything = ""
    for text in questions:
        answer = slack.command(text, channel=channel).answer()
        everything += answer.plain
        content = (answer.plain + json.dumps(answer.blocks, ensure_ascii=False)).replace(text.split()[-1], "")
        assert [words for words in hidden if words in content] == [], (text, answer.plain)
    assert shown in everything


def test_a_card_leads_to_the_answers_and_its_thread_needs_no_names():
    with running(on_github(Recording("hook-failed-1-before")), release_cards=True) as (cluster, slack, _):
        get_stuck(cluster, slack)
        card = slack.wait_for_message("1 of 4 tenants serves it")
        assert WAITING in slack.click(card, "Tenants").answer().plain
        assert "Deployment/web, Secret/db" in slack.click(card, "What changed").answer().plain
        assert (
            "tenant-d does not serve 1.1.0 yet"
            in slack.mention("when does tenant-d get it?", thread=card).answer().plain
        )


def test_a_later_commit_is_not_said_to_contain_an_earlier_one(fixed):
    answer = fixed.slack.command("is my commit 987aedc live?").answer().plain
    assert answer.startswith("sites has moved on from 987aedc.")
    assert "Had it, now at 4343c20: tenant-a" in answer
    assert "cannot prove that 4343c20 contains 987aedc" in answer
    assert "Serving" not in answer
    assert "4343c20 serves on all 4 tenants" in fixed.slack.command("where 4343c20").answer().plain


def test_a_finished_release_has_its_duration_its_fix_and_a_link_that_spans_both(fixed):
    assert (
        "sites 1.1.1 serves on all 4 tenants · "
        in fixed.slack.command("how long did the last rollout take").answer().plain
    )
    assert "1.1.1 serves on all 4 tenants" in fixed.slack.command("is it live yet?").answer().plain
    changes = fixed.slack.command("changes sites").answer()
    assert ("4343c20 (fix)" in changes.plain, "site: 1.0.0 → 1.1.1" in changes.plain) == (True, True)
    old, new = changes.buttons["Compare"]["url"].rpartition("/")[2].split("...")
    assert (old[:7], new[:7]) == ("7a06917", "4343c20")


def test_history_at_a_time_goes_by_the_askers_zone_or_else_the_configured_one(at_rest):
    slack, users = at_rest, at_rest.workspace.users
    users[ONCALL] = replace(users[ONCALL], time_zone="America/St_Johns")
    users[SUPPORT] = replace(users[SUPPORT], time_zone=None)
    for user, zone in ((ONCALL, "America/St_Johns"), (SUPPORT, "Asia/Kathmandu")):
        answer = slack.mention("what was tenant-a running yesterday at 15:00", user=user).answer()
        assert answer.plain.startswith("tenant-a served 1.0.0 as of")
        asked = next(e["timestamp"] for e in answer.blocks[0]["elements"][0]["elements"] if e["type"] == "date")
        yesterday = datetime.now(ZoneInfo(zone)) - timedelta(1)
        assert f"{datetime.fromtimestamp(asked, ZoneInfo(zone)):%d %H:%M}" == f"{yesterday:%d} 15:00"
        assert ("I used Asia/Kathmandu" in answer.plain) == (user == SUPPORT)
    assert "I do not know what tenant-a served" in slack.command("history tenant-a 2 weeks ago").answer().plain
    assert "1.0.0: tenant-a, tenant-b, tenant-c, tenant-d" in slack.command("history sites 1d ago").answer().plain


def test_history_says_when_one_version_served(fixed):
    assert "tenant-a served 1.1.0 from" in fixed.slack.command("since when is tenant-a on 1.1.0?").answer().plain


def test_the_terminal_lists_a_running_release(stuck):
    cluster, _, bot = stuck
    header, row = cli(cluster, bot).splitlines()
    assert header.split()[:2] == ["ID", "SET"]
    assert [words for words in ("1.0.0 → 1.1.0", "987aedc", "1 of 4", "stuck at step 2 of 4") if words not in row] == []
    code, error = cli(cluster, bot, "shops")
    assert (code, "Nothing on record is called 'shops'" in error) == (2, True)


def test_a_pipeline_reads_a_finished_release_as_json(fixed):
    (release,) = json.loads(cli(fixed.cluster, fixed.bot, "tenant-c", "--json"))["releases"]
    assert (release["state"], release["old_versions"], release["estimated"]) == ("served", ["1.0.0"], False)
    assert release["new_versions"] == ["1.1.0", "1.1.1"]
    assert [(c["revision"][:7], c["role"]) for c in release["commits"]] == [("987aedc", "first"), ("4343c20", "fix")]
    assert [step["step"] for step in release["steps"] if step["seconds"] is not None] == [1, 2, 3, 4]
    assert all(t["serves"] and release["began"] <= t["served"] <= release["ended"] for t in release["tenants"])

"""What an alert tells somebody who has ten seconds: impact, cause, release, next step and where to click."""

import json

import pytest

from tests.e2e.harness import Recording, running
from tests.lab.slack import ONCALL

pytestmark = pytest.mark.io

ERROR = "config/system/settings.php is not writable."
RETRYING, FAILED = "hook-failed-2-retrying", "hook-failed-3-failed"
APP = "https://cd.example.org/applications/argocd/sites-tenant-b"
WIKI = "https://wiki.example.org"


def commit_of(recording):
    return recording.one("Application", "sites-tenant-b")["status"]["sync"]["revision"][:7]


def links(message):
    return {label: button["url"] for label, button in message.buttons.items() if "url" in button}


def test_the_alert_goes_from_impact_to_next_step_and_its_links_follow_argo_cd():
    commit = commit_of(Recording(RETRYING))
    with running(RETRYING, argocd_url="https://cd.example.org", owner=ONCALL) as (cluster, slack, _):
        alert = slack.wait_for_message(ERROR)
        assert alert.notification == (
            "🔴 sites is stuck at step 2 of 4, nobody is down: tenant-b still serves 1.0.0. "
            f"PreSync hook Job/setup failed (exit 1). {ERROR}"
        )
        lines = alert.plain.splitlines()
        assert lines[1] == "Nobody is down. tenant-b still serves 1.0.0 on 2 of 2 pods."
        assert lines[2].startswith("tenant-b: PreSync hook Job/setup failed (exit 1). It passed for tenant-a.")
        assert lines[-7:-2] == [
            f"Release: 1.0.0 → 1.1.0 · {commit}",
            "✅ Step 1: tenant-a",
            "🔴 Step 2: tenant-b",
            "⏸ Waiting: tenant-c, tenant-d",
            f"Next: Fix the error above, or revert {commit}. Argo CD will retry 4 more times.",
        ]
        diff = f"{APP}?node=argoproj.io%2FApplication%2Fargocd%2Fsites-tenant-b%2F0&tab=diff"
        assert links(alert) == {"Open in Argo CD": f"{APP}?operation=true", "Diff": diff}
        assert not any("deploy" in url for url in links(slack.command("why tenant-c").answer()).values())

        cluster.show(Recording(FAILED))
        page = slack.wait_for_message("gave up", thread=alert)
        assert page.pings == {ONCALL}
        assert "nobody is down: tenant-b still serves 1.0.0" in page.notification
        assert links(page) == {"Sync in Argo CD": f"{APP}?deploy=all", "Diff": diff}
        slack.wait_for(lambda: links(slack.current(alert)) == links(page))

        cluster.show(Recording("hook-failed-4-recovered"))
        resolved = slack.wait_for_message("Resolved")
        assert f"Cause: tenant-b: PreSync hook Job/setup failed (exit 1). (commit {commit})" in resolved.plain
        assert "revert" not in resolved.plain


def test_a_hook_of_another_image_says_nothing_of_the_version_so_it_comes_from_a_tenant_that_passed():
    recording = Recording(FAILED)
    app = recording.one("Application", "sites-tenant-b")
    for task in app["status"]["operationState"]["syncResult"]["resources"]:
        task.pop("images", None)
    hook = recording.one("Job", "setup", "sites-tenant-b")
    hook["spec"]["template"]["spec"]["containers"][0]["image"] = "registry.example.org/tools:9"
    with running(recording) as (_, slack, _):
        alert = slack.wait_for_message(ERROR)
        assert f"Release: 1.0.0 → 1.1.0 · {commit_of(recording)} (1.1.0 as seen on tenant-a)" in alert.plain


def test_a_tenant_that_is_down_is_the_first_thing_said():
    with running(Recording("available-but-dead").aged(600)) as (_, slack, _):
        alert = slack.wait_for_message("is down")
        assert ", tenant-b is down." in alert.notification
        assert alert.plain.splitlines()[1] == "tenant-b is down: no pod serves."


def test_an_incident_that_a_revert_ended_says_so():
    reverted = Recording("hook-failed-1-before")
    for app in reverted.all("Application"):
        app["status"]["sync"]["revision"] = "e" * 40
    with running(FAILED) as (cluster, slack, _):
        alert = slack.wait_for_message(ERROR)
        cluster.show(reverted)
        resolved = slack.wait_for_message("Resolved: sites")
        assert resolved.ts == alert.ts
        assert "Back on 1.0.0 after" in resolved.plain
        assert "tenant-b never got 1.1.0. The release was reverted by eeeeeee." in resolved.plain
        assert "caught up" not in slack.wait_for_message("never got", thread=alert).plain


@pytest.mark.parametrize(
    ("route", "annotation", "expected"),
    [
        ("shops", "", "/all"),
        ("sites", "", "/route"),
        ("sites", "db", "/db"),
        ("sites", f"{WIKI}/all", "/all"),
        ("sites", "https://elsewhere.example.org/", "/route"),
    ],
)
def test_the_runbook_comes_from_the_annotation_the_route_or_the_setting(route, annotation, expected):
    recording = Recording(FAILED).annotate("ApplicationSet", runbook=annotation)
    routes = json.dumps([{"sets": [route], "runbook_url": f"{WIKI}/route"}])
    with running(recording, runbook_url=f"{WIKI}/all", runbooks=f"db={WIKI}/db", routes=routes) as (_, slack, _):
        alert = slack.wait_for_message(ERROR)
        assert links(alert) == {"Runbook": WIKI + expected}
        assert ("Ignored stepwatch.io/runbook" in alert.plain) == ("elsewhere" in annotation)


def test_a_support_channel_gets_the_sentence_without_pods_digests_and_commits():
    rules = json.dumps([{"channel": "#support", "versions_only": True}])
    with running(FAILED, slack_channels=["rollouts", "support"], channel_rules=rules) as (_, slack, _):
        slack.wait_for_message(ERROR)
        commit = commit_of(Recording(FAILED))
        for words in ("versions tenant-b", "versions"):
            assert commit in slack.command(words).answer().plain
            answer = slack.command(words, channel="support").answer().plain
            assert "1.0.0" in answer
            assert commit not in answer
            assert "web-" not in answer


def test_a_pod_in_a_crash_loop_is_not_called_starting():
    with running(Recording("crash-loop").aged(600)) as (_, slack, _):
        slack.wait_for_message("Release:")
        answer = slack.command("versions tenant-b").answer().plain
        assert "crashing" in answer
        assert "starting" not in answer

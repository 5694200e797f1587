"""A passing run of the same hook decides which line of a failed run is the cause, and none of its own is shown."""

import json

import pytest

from tests.demo.replay import Replay
from tests.diagnosis.edited import Diagnosed, rewritten
from tests.e2e.harness import Recording, running
from tests.lab.stepwatch import stepwatch

pytestmark = pytest.mark.io

HARMLESS = "Error: cannot open the plugin folder of {}: permission denied\n    at load (plugins.js:7:1)\n"
CAUSE = "the search index is on another generation"
PRIVATE = "ERROR: invoice 77 of a private customer is overdue"


def with_logs(name):
    """tenant-b fails and tenant-d passes. Both print the same loud error, and tenant-d another of its own."""
    recording = Recording(name)
    for path in recording.logs:
        failed = path.startswith("sites-tenant-b") and "recovered" not in name
        recording.logs[path] = (HARMLESS.format(path.partition("/")[0]) + (CAUSE if failed else PRIVATE)).encode()
    return recording


def said(slack):
    return " ".join(f"{message.plain} {message.notification}" for message in slack.everything())


def test_a_run_that_passed_before_the_bot_started_corrects_the_alert():
    with running(with_logs("hook-failed-3-failed").aged(60)) as (_, slack, _):
        alert = slack.wait_for_message("PreSync hook")
        slack.wait_for(lambda: CAUSE in slack.current(alert).notification)
        assert "permission denied" not in slack.current(alert).plain
        assert "permission denied" not in slack.command("logs tenant-b").answer().plain
        assert "private customer" not in said(slack)
        assert [reply.plain for reply in slack.replies(alert)] == []
        assert len(slack.messages()) == 1


def test_a_run_that_was_seen_to_pass_is_in_the_first_notification_although_its_pod_is_gone():
    passed = with_logs("hook-failed-1-before")
    with running(Recording("hook-failed-1-before").remove("Pod", "setup-5clzt")) as (cluster, slack, _):
        cluster.show(passed)
        slack.wait_for(lambda: "private customer" in slack.command("logs tenant-d").answer().plain)
        cluster.show(with_logs("hook-failed-3-failed").remove("Pod", "setup-5clzt"))
        alert = slack.wait_for_message("PreSync hook")
        assert CAUSE in alert.notification
        assert "private customer" not in slack.current(alert).plain


def test_the_store_gives_the_run_of_an_earlier_release_after_a_restart():
    with running(Recording("hook-failed-1-before").remove("Pod", "setup-5clzt")) as (cluster, slack, bot):
        cluster.show(with_logs("hook-failed-1-before"))
        slack.wait_for(lambda: "private customer" in slack.command("logs tenant-d").answer().plain)
        cluster.show(Recording("hook-failed-1-before").remove("Pod", "setup-5clzt"))
        bot.restart()
        cluster.show(with_logs("hook-failed-3-failed").remove("Pod", "setup-5clzt"))
        alert = slack.wait_for_message("PreSync hook")
        slack.wait_for(lambda: CAUSE in slack.current(alert).notification)
        bot.restart()
        assert "permission denied" not in slack.command("why tenant-b").answer().plain


def headline(recording):
    diagnosed = Diagnosed(recording)
    assert "private customer" not in diagnosed.text
    return next(found.headline for found in diagnosed.rollout.findings if found.app == "sites-tenant-b")


def test_a_snapshot_uses_the_passing_run_that_it_holds():
    assert headline(with_logs("hook-failed-3-failed")) == CAUSE
    assert "permission denied" in headline(with_logs("hook-failed-3-failed").remove("Pod", "setup-5clzt"))


@pytest.mark.parametrize(("name", "same"), [("tenant-d-setup", True), ("backup", False)])
def test_hooks_are_the_same_when_their_names_differ_only_in_the_tenant(name, same):
    recording = with_logs("hook-failed-3-failed")
    recording.one("Job", "setup", "sites-tenant-d")["metadata"]["name"] = name
    recording.one("Pod", "setup-5clzt")["metadata"]["ownerReferences"][0]["name"] = name
    rewritten(recording.one("Application", "sites-tenant-d"), '"name": "setup"', f'"name": "{name}"')
    assert (headline(recording) == CAUSE) is same


def test_a_hook_of_the_same_name_in_another_set_is_not_compared():
    recording = with_logs("hook-failed-3-failed")
    recording.one("Application", "sites-tenant-d")["metadata"]["ownerReferences"] = []
    assert "permission denied" in headline(recording)


def test_a_snapshot_that_stepwatch_saved_uses_the_passing_run(tmp_path):
    with Replay(with_logs("hook-failed-3-failed").aged(60)) as cluster:
        live = stepwatch(cluster.kubeconfig, "status", "--json")
        stepwatch(cluster.kubeconfig, "snapshot", str(tmp_path / "saved"))
        saved = stepwatch(cluster.kubeconfig, "status", "--json", "--snapshot", str(tmp_path / "saved"))
        quoted = stepwatch(cluster.kubeconfig, "logs", "tenant-b", "--excerpt", "--snapshot", str(tmp_path / "saved"))
    assert quoted.stdout.strip() == CAUSE
    for answer in live, saved:
        (finding,) = json.loads(answer.stdout)["rollouts"][0]["findings"]
        assert finding["excerpt"] == CAUSE

"""A whole night on call, from Kubernetes objects to Slack, and the morning after."""

import json

import pytest

from tests.e2e.harness import Recording, running
from tests.lab.slack import ONCALL, SUPPORT
from tests.lab.stepwatch import stepwatch
from tests.lab.waiting import wait_until
from tests.service.scraping import metric

pytestmark = pytest.mark.io

TEAM, LEAD = "S0123TEAM", "U0123LEAD"


def in_order(text, *phrases):
    rest = text
    for phrase in phrases:
        _, found, rest = rest.partition(phrase)
        assert found, f"{phrase!r} is missing or out of order in:\n{text}"


def posted(slack, alert):
    """What the bot said in the thread for everyone."""
    return [reply for reply in slack.replies(alert) if reply.user == slack.bot_user_id and not reply.only_for]


def test_a_night_from_the_page_to_the_post_mortem():
    with running("hook-failed-1-before", owner=TEAM, escalate_to=LEAD, page_after="2s") as (cluster, slack, bot):
        cluster.show(Recording("hook-failed-2-retrying"))
        alert = slack.wait_for_message("is not writable")
        assert not alert.pings

        page = slack.wait_for_message("Nobody has taken it", thread=alert)
        assert page.pings == {TEAM}
        slack.click(page, "I'm on it").answer()
        slack.mention("note: the volume is read-only, asking @support", thread=alert).answer()
        slack.wait_for_message("on-call noted: the volume is read-only, asking @support", thread=alert)
        slack.command("assign @support").answer()
        assert slack.wait_for_message("on-call assigned it to support", thread=alert).pings == {SUPPORT}

        bot.restart()
        cluster.show(Recording("hook-failed-3-failed"))
        assert not slack.wait_for_message("gave up", thread=alert).pings
        assert SUPPORT in slack.current(alert).mentions
        slack.mention("escalate", thread=alert, user=SUPPORT).answer()
        assert slack.wait_for_message("support escalated it", thread=alert).pings == {LEAD}
        slack.mention("unack", thread=alert, user=SUPPORT).answer()
        slack.wait_for(lambda: sum(TEAM in reply.pings for reply in posted(slack, alert)) == 2)
        slack.click(alert, "I'm on it").answer()
        slack.wait_for(lambda: ONCALL in slack.current(alert).mentions)

        cluster.show(Recording("hook-failed-4-recovered"))
        slack.wait_for_message("caught up", thread=alert)
        slack.wait_for(lambda: "Resolved" in slack.current(alert).plain)
        assert [message.ts for message in slack.messages() if not message.only_for] == [alert.ts]
        marks = [reply.plain[0] for reply in posted(slack, alert)]
        assert [mark for mark in marks if mark not in "🔄🏁"] == list("⏰📝👀🛑📣🙋⏰✅")

        timeline = slack.command("timeline tenant-d").answer().plain
        in_order(
            timeline,
            *("tenant-d waited.", "Release: 1.0.0 → 1.1.0", "Job/setup failed", "is not writable"),
            *("its owner was mentioned", "on-call took it.", "on-call noted:", "on-call assigned it to support."),
            *("attempts 2 to 5 failed", "gave up", "support escalated it.", "support gave it up.", "on-call took it."),
            *("Step 2 passed", "tenant-d in step 4 had waited", "Recovered on commit"),
        )
        stats = slack.command("stats sites 30d").answer().plain
        in_order(stats, "1 incident in sites", "1 resolved", "(1 of 1 taken)", "tenant-b: 1", "hook_failed: 1")

        def from_the_terminal(*words):
            ran = stepwatch(cluster.kubeconfig, *words, "--json", store_path=bot.folder / "state.db")
            assert ran.returncode == 0, ran.stderr
            return json.loads(ran.stdout)

        review = from_the_terminal("timeline", "sites")
        assert (review["incident"]["state"], review["incident"]["taken_by"]["id"]) == ("resolved", ONCALL)
        assert all(entry["text"] in timeline for entry in review["timeline"])
        (history,) = from_the_terminal("history", "tenant-b")["tenants"]
        assert [period["version"] for period in history["versions"]] == ["1.0.0", "1.1.1"]

        logged = [json.loads(line) for line in bot.output.splitlines()]
        audited = [(line["verb"], line["user_name"]) for line in logged if line["event"] == "audit"]
        assert audited == [
            *(("ack", "on-call"), ("note", "on-call"), ("assign", "on-call")),
            *(("escalate", "support"), ("unack", "support"), ("ack", "on-call")),
        ]


def test_a_closed_incident_stays_quiet_through_a_crash_and_reopens_when_a_later_step_runs():
    overtaken, before = Recording("step-overtaken"), Recording("step-overtaken")
    waiting = before.one("Application", "blogs-tenant-c")["status"]
    del waiting["operationState"]
    with running(before, owner=TEAM) as (cluster, slack, bot):
        alert = slack.wait_for_message("blogs is stuck")
        slack.mention("close known, fix tomorrow", thread=alert).answer()
        slack.wait_for_message("on-call closed it: “known, fix tomorrow”", thread=alert)
        slack.wait_for(lambda: "Closed: blogs" in slack.current(alert).plain)
        wait_until(lambda: metric(bot, "outbox_size") == [0])
        bot.stop()
        bot.start()
        assert "No incident is open" in slack.command("incidents").answer().plain
        assert len(posted(slack, alert)) == 1

        cluster.show(overtaken)
        warning = slack.wait_for_message("before step 2 passed", thread=alert)
        assert (warning.pings, warning.broadcast) == ({TEAM}, True)
        assert not any("esolved" in message.plain for message in slack.everything())

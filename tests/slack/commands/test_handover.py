"""From the words of a hand-over to the stored request. tests/e2e/test_night.py follows them into the thread."""

import pytest
from structlog.testing import capture_logs

from bot.notify.channel_rules import ChannelRule
from bot.slack.options import ChatOptions
from tests.lab.slack import ONCALL, SUPPORT
from tests.slack.commands import fleet
from tests.slack.commands.bench import Bench

pytestmark = pytest.mark.io


def stored(bench):
    requests = sorted(bench.archive.hand_overs().values(), key=lambda request: request.at)
    return [(bench.archive.incident(r.incident).name, r.what, r.text or r.assignee_name) for r in requests]


@pytest.mark.parametrize(
    ("text", "what", "detail"),
    [
        ("assign to @support", "assigned", "support"),
        ("@support is taking over", "assigned", "support"),
        ("ack @support", "assigned", "support"),
        ("note: shops is fine, @support checks <b> & more", "note", "shops is fine, @support checks <b> & more"),
        ("false alarm, close this", "closed", "false alarm"),
        ("close shops had the same", "closed", "shops had the same"),
        ("resolve", "closed", ""),
    ],
)
def test_in_a_thread_it_is_stored_for_that_incident_audited_and_confirmed_privately(bench, slack, text, what, detail):
    with capture_logs() as logged:
        answer = slack.mention(text, thread=bench.alert()).answer()
    assert stored(bench) == [("sites", what, detail)]
    (audit,) = (entry for entry in logged if entry["event"] == "audit")
    assert (answer.only_for, audit["user_name"], detail in audit["detail"]) == (ONCALL, "on-call", True)


@pytest.mark.parametrize(
    ("text", "what", "detail"),
    [
        (f"assign <@{SUPPORT}|support>", "assigned", "support"),
        ("note: sites is fine", "note", "sites is fine"),
        ("close false alarm", "closed", "false alarm"),
    ],
)
def test_with_several_incidents_a_button_chooses_one_and_keeps_the_rest(bench, slack, text, what, detail):
    asked = slack.command(text, raw=True).answer()
    assert stored(bench) == []
    slack.click(asked, "shops").answer()
    assert stored(bench) == [("shops", what, detail)]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("assign sites @support", "should_escape: true"),
        ("assign sites", "Name one person"),
        ("assign sites <!subteam^S0123|@web>", "A group cannot be assigned"),
        (f"assign sites <@{SUPPORT}> <@{ONCALL}>", "Name one person"),
        ("unack sites", "Nobody has taken sites"),
        ("note sites", "Say what to note"),
        (f"note sites {'long ' * 120}", "500 characters"),
        ("escalate sites", "STEPWATCH_ESCALATE_TO"),
        ("close shops", "no open incident"),
        ("close shosp", "Name an incident"),
        ("close shopss was a false alarm", "Name an incident"),
    ],
)
def test_what_cannot_be_done_says_why_and_changes_nothing(slack, text, said):
    with Bench(slack) as bench:
        bench.show(fleet.rollout("sites", fleet.SITES, "tenant-b"), fleet.rollout("shops", fleet.SHOPS))
        assert said in slack.command(text, raw=True).answer().plain
        assert stored(bench) == []


def test_an_ack_names_whom_it_relieves_and_an_unack_removes_it(bench, slack):
    slack.command("assign sites me").answer()
    bench.show(*fleet.both_stuck())
    answer = slack.command("ack sites", user=SUPPORT).answer()
    assert ("took over from on-call" in answer.plain, answer.mentions) == (True, {SUPPORT})
    slack.command("unack sites").answer()
    bench.show(*fleet.both_stuck())
    assert (bench.incident().ack, bench.archive.acks()) == (None, {})


@pytest.mark.parametrize("rule", [{"tenants": ("tenant-b",)}, {"sets": ("shops",)}, {"versions_only": True}])
def test_a_limited_channel_hands_over_nothing_that_it_cannot_see_whole(slack, rule):
    slack.add_channel("limited")
    with Bench(slack, ChatOptions(("#rollouts",), rules=(ChannelRule("#limited", **rule),))) as bench:
        bench.show(*fleet.both_stuck())
        slack.command("ack sites").answer()
        for words in (f"assign {{}} <@{SUPPORT}>", "unack {}", "note {} seen", "escalate {}", "close {}"):
            slack.command(words.format(bench.incident().id), channel="limited", raw=True).answer()
        assert stored(bench) == []
        assert "sites" not in slack.command("stats", channel="limited").answer().plain


def test_a_tenant_has_only_the_incidents_in_which_it_failed_or_waited(bench, slack):
    def ask(text):
        return slack.command(text).answer().plain

    for verb in ("incidents", "timeline"):
        assert "tenant-b failed." in ask(f"{verb} tenant-b")
        assert "tenant-c waited." in ask(f"{verb} tenant-c")
        assert "tenant-a failed or waited in no incident" in ask(f"{verb} tenant-a")
    bench.show(fleet.rollout("sites", fleet.SITES), fleet.rollout("shops", fleet.SHOPS))
    assert "tenant-d waited." in slack.click(slack.command("incidents tenant-d").answer(), "Closed ones").answer().plain
    assert "tenant-b failed." in ask("timeline tenant-b")
    assert "in no closed incident" in ask("incidents closed tenant-a")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("stats", "2 incidents in the last 30 d"),
        ("stats sites 7d", "1 incident in sites in the last 7 d"),
        ("stats 2 weeks shops", "• globex: 1"),
        ("stats for the last 7 days", "2 incidents in the last 7 d"),
        ("stats tenant-c", "1 incident that involved tenant-c"),
        ("stats tenant-a", "No incident that involved tenant-a"),
        ("stats 90d", "kept for only 30 d"),
        ("stats 7", "'7' is not a period"),
        ("stats 0d", "'0d' is not a period"),
        ("stats wayne", "'wayne'"),
    ],
)
def test_stats_take_a_name_and_a_period(shared, text, said):
    assert said in shared.slack.command(text).answer().plain

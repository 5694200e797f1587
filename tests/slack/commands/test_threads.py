"""In an incident's thread the bot knows what is meant, answers once, and keeps out of other talk."""

import pytest

from bot.notify.records import MuteScope
from tests.lab.slack import ONCALL, OTHER_BOT, SUPPORT
from tests.slack.commands import fleet

pytestmark = pytest.mark.io


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("why", "sites is stuck at step 2"),
        ("why is it hanging again?", "sites is stuck at step 2"),
        ("why is step 2 stuck?", "sites is stuck at step 2"),
        ("why is tenant-c stuck?", "tenant-c waits"),
        ("status shops", "shops is stuck"),
        ("show me the logs", "Error in setup-2 of tenant-b"),
        ("logs backup", "backup finished"),
        ("can I see the logs of the first attempt?", "Error in setup-1"),
        ("versions", "sites: 3 behind"),
        ("events", "Job of tenant-b"),
        ("who is waiting?", "2 tenants waiting in sites"),
        ("compare", "passed for tenant-a"),
        ("history", "history of tenant-b"),
        ("timeline", ": sites, open"),
    ],
)
def test_a_mention_needs_no_arguments(shared, text, said):
    alert = shared.alert()
    answer = shared.slack.mention(text, thread=alert).answer()
    assert said in answer.plain
    assert (answer.thread_ts, answer.only_for) == (alert.ts, None)


@pytest.mark.parametrize("text", ["", "help", "why tenant-x", "frobnicate"])
def test_help_and_mistakes_make_no_noise(shared, text):
    alert = shared.alert()
    answer = shared.slack.mention(text, thread=alert).answer()
    assert (answer.thread_ts, answer.only_for) == (alert.ts, ONCALL)


def test_a_mention_in_the_channel_is_answered_in_a_thread_of_its_own(shared):
    mention = shared.slack.mention("why acme.org?")
    assert (mention.answer().thread_ts, "acme.org waits" in mention.answer().plain) == (mention.message.ts, True)


def test_a_button_answers_in_the_thread_once_and_to_later_clicks_privately(shared):
    slack, alert = shared.slack, shared.alert()
    slack.click(alert, "Full log")
    file = slack.wait_for(lambda: [file for reply in slack.replies(alert) for file in reply.files])[0]
    assert file.text == fleet.failed_log(fleet.run("tenant-b"))

    again = slack.click(alert, "Full log", user=SUPPORT).answer()
    assert (again.only_for, "Error in setup-2 of tenant-b" in again.plain) == (SUPPORT, True)
    assert (len(slack.replies(alert)), slack.current(alert)) == (2, alert)


def test_ack_and_snooze_hold_for_the_threads_incident_alone(bench, slack):
    alert, incident = bench.alert(), bench.incident().id
    assert slack.click(alert, "I'm on it").answer().only_for == ONCALL
    assert slack.click(alert, "Snooze 2 h").answer().only_for == ONCALL
    assert {key: ack.user for key, ack in bench.archive.acks().items()} == {incident: ONCALL}
    assert slack.replies(alert) == []

    assert slack.mention("I’m on it", thread=alert, user=SUPPORT).answer().pings == {SUPPORT}
    assert bench.archive.acks()[incident].user_name == "support"
    for text, seconds, reason in (
        ("please snooze for an hour", 3600, ""),
        ("mute 45 min lunch break", 2700, "lunch break"),
    ):
        slack.mention(text, thread=alert).answer()
        [snooze] = bench.archive.mutes().values()
        assert (snooze.scope, snooze.target, snooze.reason) == (MuteScope.INCIDENT, incident, reason)
        assert snooze.until - snooze.at == pytest.approx(seconds)
    slack.mention("unmute", thread=alert).answer()
    assert not bench.archive.mutes()


def test_a_closed_incident_keeps_its_failed_log_and_its_timeline_even_when_the_set_is_gone(bench, slack):
    alert, incident = bench.alert(), bench.incident().id
    bench.save_run(fleet.run("tenant-b"), finished=1_700_000_000)
    bench.show(later=60)

    assert "closed already" in slack.mention("ack", thread=alert).answer().plain
    assert "not among the sets" in slack.mention("status", thread=alert).answer().plain
    assert fleet.CAUSE in slack.mention("logs", thread=alert).answer().plain
    assert incident in slack.command("incidents closed").answer().plain
    for text in f"timeline {incident}", "timeline sites", f"logs {incident}":
        assert fleet.CAUSE in slack.command(text).answer().plain
    assert bench.logs_read == []


def test_edits_redeliveries_other_bots_and_other_talk_get_no_answer(bench, slack):
    alert = bench.alert()
    asked = slack.mention("status", thread=alert)
    asked.answer()

    assert slack.redeliver(asked)
    ignored = [
        slack.edit_mention(asked, "versions"),
        slack.mention("status", thread=alert, user=OTHER_BOT),
        slack.mention("thanks!", thread=alert),
        slack.mention("as @stepwatch said, the logs are clear", thread=alert),
    ]
    assert all(request.acked() for request in ignored)
    bench.wait_idle()
    assert [m for m in slack.everything() if m.user == slack.bot_user_id and m.ts > alert.ts] == [asked.answer()]


def test_an_edit_that_first_asks_something_is_answered(shared):
    talk = shared.slack.mention("thanks", thread=shared.alert())
    assert talk.acked()
    assert "sites: 3 behind" in shared.slack.edit_mention(talk, "versions").answer().plain


def test_when_the_thread_is_gone_a_click_is_answered_privately(shared):
    slack, alert = shared.slack, shared.alert()
    with slack.on_call("chat.postMessage", lambda _: slack.delete(alert)):
        answer = slack.click(alert, "Versions").answer()
    assert (answer.only_for, "cannot_reply_to_message" in answer.plain) == (ONCALL, True)


def test_an_ack_under_an_unknown_message_does_not_take_some_other_incident(bench, slack):
    bench.show(fleet.rollout("sites", fleet.SITES, "tenant-b"))
    talk = slack.say("the database is slow")
    assert "Name an incident" in slack.mention("ack", thread=talk).answer().plain
    assert not bench.archive.acks()
    slack.command("ack").answer()
    assert list(bench.archive.acks()) == [bench.incident().id]

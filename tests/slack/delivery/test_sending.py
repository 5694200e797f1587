"""Whatever Slack does with a call, the incident is told, and told once."""

import dataclasses

import pytest
from msgspec.structs import replace

from bot.model.report import Retry
from bot.notify.incidents import lifecycle
from bot.notify.options import Route
from bot.notify.records import TimelineKind
from bot.slack.errors import PASSING_ERRORS
from tests.lab.slack import Fault
from tests.slack.commands.fleet import CAUSE, SHOPS, rollout
from tests.slack.delivery.conftest import HEALTHY, STUCK, soon, told_once

pytestmark = pytest.mark.io

TO_PAYMENTS = (Route(channel="payments", sets=("sites",)),)


def is_reply(arguments):
    return "thread_ts" in arguments


def attempt(number):
    return replace(STUCK, findings=(replace(STUCK.findings[0], retry=Retry(number, None, True)),))


def posted(bot, slack, channel=None):
    bot.show(STUCK)
    message = slack.wait_for_message(CAUSE, channel=channel)
    bot.drained()
    return message


@pytest.mark.parametrize("fault", [Fault.DOWN, Fault.UNAVAILABLE, Fault.ERROR_AFTER_WRITE, Fault.DROP_REPLY])
def test_a_failed_post_edit_and_reply_each_arrive_once(fault, replica, slack):
    bot = replica().lead()
    traps = [
        slack.inject("chat.postMessage", fault, when=is_reply),
        slack.inject("chat.postMessage", fault, when=lambda arguments: not is_reply(arguments)),
    ]
    posted(bot, slack)
    traps.append(slack.inject("chat.update", fault))
    bot.show(HEALTHY)
    told_once(slack)
    bot.drained()
    assert [trap.hits for trap in traps] == [1, 1, 1]
    assert len(slack.everything()) == 2


def test_nothing_is_sent_again_while_the_look_fails_too(replica, slack):
    bot = replica().lead()
    slack.inject("chat.postMessage", Fault.DROP_REPLY)
    looks = slack.inject("conversations.history", Fault.UNAVAILABLE, times=4)
    posted(bot, slack)
    assert (looks.hits, len(slack.everything())) == (4, 1)


def test_a_look_that_never_works_ends_in_a_duplicate_rather_than_in_silence(replica, slack):
    bot = replica(timing={"read_patience": 0.3}).lead()
    slack.inject("chat.postMessage", Fault.DOWN)
    slack.inject("conversations.history", Fault.UNAVAILABLE, times=None)
    posted(bot, slack)


def test_without_a_history_scope_everything_is_still_sent(replica, slack):
    token = slack.workspace.issue_token("xoxb", slack.bot_user_id, ["chat:write"])
    bot = replica(token=token, channel=slack.channel_id).lead()
    slack.inject("chat.postMessage", Fault.DOWN)
    posted(bot, slack)
    bot.show(HEALTHY)
    told_once(slack)


def test_a_post_and_a_reply_that_land_after_they_were_sent_again_are_removed(replica, slack):
    bot = replica(timeout=0.4).lead()
    late_post = slack.gate("chat.postMessage")
    posted(bot, slack)
    late_reply = slack.gate("chat.postMessage", when=is_reply)
    bot.show(HEALTHY)
    kept = told_once(slack)
    late_post.release()
    late_reply.release()
    slack.wait_for(lambda: sum(message.deleted for message in slack.everything()) >= 2)
    assert told_once(slack).ts == kept.ts


def test_a_post_that_timed_out_is_given_time_to_land(replica, slack):
    bot = replica(timeout=0.3, timing={"arrival_after_timeout": 15}).lead()
    slack.inject("chat.postMessage", Fault.SLOW, seconds=1)
    posted(bot, slack)
    soon(lambda: slack.calls("chat.postMessage"))
    assert len(slack.everything()) == 1


def test_a_message_that_always_fails_holds_up_no_other(replica, slack):
    bot, shops = replica().lead(), rollout("shops", SHOPS, "globex")
    poison = slack.inject("chat.postMessage", Fault.ERROR, times=None, when=lambda sent: "shops" in sent["text"])
    bot.show(shops, STUCK)
    soon(lambda: poison.hits > 2 and slack.messages())
    bot.show(shops, HEALTHY)
    told_once(slack)


def test_an_edit_that_lands_after_a_newer_one_is_drawn_over(replica, slack):
    bot = replica(timeout=0.4).lead()
    posted(bot, slack)
    late = slack.gate("chat.update")
    bot.show(attempt(3))
    late.wait()
    bot.show(HEALTHY)
    told_once(slack)
    late.release()
    slack.wait_for(lambda: "Retry 3" in slack.messages()[0].earlier[-1].plain)
    told_once(slack)


def test_retry_after_is_honoured_and_the_edits_that_waited_become_one(replica, slack):
    bot = replica().lead()
    posted(bot, slack)
    slack.inject("chat.update", Fault.RATE_LIMITED, seconds=1)
    for number in range(3, 9):
        bot.show(attempt(number))
        soon(lambda: bot.open_incident().situation.troubles[0].finding.retry.attempt == number)  # noqa: B023
        assert bot.notifier.outbox_size <= 1
    slack.wait_for_message("Retry 8")
    bot.drained()
    limited, merged = soon(lambda: len(calls := slack.calls("chat.update")) > 1 and calls)[:2]
    assert merged.at - limited.at >= 1
    assert len(slack.messages()[0].earlier) < 6


def test_a_burst_stays_within_the_channels_rate_limit(replica, slack):
    slack.enforce_rate_limits()
    bot = replica(timing={"post_rate": (1, 3)}).lead()
    bot.show(*(rollout(f"shop-{number}", SHOPS, "globex") for number in range(4)))
    slack.wait_for(lambda: len(slack.messages()) == 4)
    assert [call.error for call in slack.calls() if call.error] == []


def test_a_thread_keeps_its_order_through_an_outage(replica, slack):
    bot = replica().lead()
    with slack.outage():
        for state, waiting in ((STUCK, 1), (HEALTHY, 3), (STUCK, 4)):
            bot.show(state)
            soon(lambda: bot.notifier.outbox_size == waiting)  # noqa: B023
    bot.drained()
    (message,) = slack.messages()
    resolved, back = slack.replies(message)
    assert ("passed after" in resolved.plain, "It is back" in back.plain) == (True, True)


def test_a_deleted_parent_is_posted_again_and_gets_the_thread(replica, slack):
    bot = replica().lead()
    slack.delete(posted(bot, slack))
    bot.show(HEALTHY)
    message = told_once(slack)
    assert "the first message was deleted" in message.plain
    assert bot.repository.thread(message.channel, message.ts)


@pytest.mark.parametrize("before_the_post", [True, False])
def test_an_archived_channel_falls_back_on_the_default_which_may_not_be_allowed_logs(before_the_post, replica, slack):
    bot = replica(routes=TO_PAYMENTS, log_channels=("payments",)).lead()
    if not before_the_post:
        posted(bot, slack, "payments")
    slack.archive("payments")
    bot.show(attempt(3))
    moved = slack.wait_for_message("Meant for the channel payments")
    assert "tenant-b" in moved.plain
    assert CAUSE not in moved.plain + moved.notification
    bot.show(HEALTHY)
    told_once(slack)


def test_a_route_to_an_unknown_channel_stops_nothing(replica, slack):
    replica(routes=(Route(channel="#paymnets"),)).lead().show(STUCK)
    slack.wait_for_message("Meant for the channel #paymnets")


def test_an_archived_default_channel_holds_up_no_other_and_loses_nothing(replica, slack):
    bot = replica(routes=TO_PAYMENTS).lead()
    slack.archive()
    bot.show(rollout("shops", SHOPS, "globex"), STUCK)
    slack.wait_for_message("sites", channel="payments")
    assert "unarchive the channel #rollouts" in soon(lambda: bot.notifier.delivery_problem)
    slack.archive(archived=False)
    slack.wait_for_message("shops")
    soon(lambda: not bot.notifier.delivery_problem)


def test_a_revoked_token_is_named_and_loses_nothing(replica, slack):
    bot = replica().lead()
    slack.revoke()
    bot.show(STUCK)
    assert soon(lambda: bot.notifier.delivery_problem).startswith("token_revoked: install the Slack app again")
    slack.revoke(error=None)
    assert "Meant for" not in slack.wait_for_message(CAUSE).plain


def test_refused_blocks_go_as_plain_text(replica, slack):
    bot = replica().lead()
    slack.refuse_blocks()
    assert "Slack refused the layout (invalid_blocks)" in posted(bot, slack).plain
    bot.show(HEALTHY)
    told_once(slack)


def test_a_locked_thread_gets_its_news_in_the_channel(replica, slack):
    bot = replica().lead()
    posted(bot, slack)
    slack.inject("chat.postMessage", Fault.ERROR, times=None, error="restricted_action_thread_locked", when=is_reply)
    bot.show(HEALTHY)
    assert "passed after" in slack.wait_for_message("Slack refused this in the thread").plain
    bot.drained()
    assert len(slack.messages()) == 2


def test_a_message_that_cannot_be_edited_is_posted_again_only_to_end_it(replica, slack):
    bot = replica().lead()
    first = posted(bot, slack)
    refusals = slack.inject("chat.update", Fault.ERROR, times=None, error="edit_window_closed")
    bot.show(attempt(3))
    soon(lambda: refusals.hits)
    bot.drained()
    bot.show(HEALTHY)
    last = slack.wait_for_message("can no longer be edited")
    bot.drained()
    assert [message.ts for message in slack.messages()] == [first.ts, last.ts]
    assert bot.repository.thread(first.channel, first.ts) == bot.repository.thread(last.channel, last.ts)


@pytest.mark.parametrize("error", [*sorted(PASSING_ERRORS), "ekm_access_denied", "no_permission", "never_heard_of"])
def test_an_error_that_passes_changes_neither_the_layout_nor_the_channel(error, replica, slack):
    bot = replica(routes=TO_PAYMENTS, timing={"unknown_error": 0 if error in PASSING_ERRORS else 60}).lead()
    traps = [slack.inject("chat.postMessage", Fault.ERROR, times=3, error=error)]
    posted(bot, slack, "payments")
    traps += [slack.inject(method, Fault.ERROR, times=3, error=error) for method in ("chat.update", "chat.postMessage")]
    bot.show(HEALTHY)
    told_once(slack, "payments")
    assert ([trap.hits for trap in traps], len(slack.everything())) == ([3, 3, 3], 2)
    assert all(version.blocks for message in slack.everything() for version in (*message.earlier, message))


def test_an_unknown_error_that_lasts_is_taken_for_a_refusal_of_the_layout(replica, slack):
    bot = replica(timing={"unknown_error": 0.3}).lead()
    slack.inject("chat.postMessage", Fault.ERROR, times=None, error="never_heard_of", when=lambda sent: sent["blocks"])
    assert "Slack refused the layout (never_heard_of)" in posted(bot, slack).plain


def test_a_channel_that_is_migrating_keeps_no_duplicate_standing_in_another(replica, slack):
    payments = slack.channel("payments").id
    migrating = {"error": "external_channel_migrating", "when": lambda sent: sent.get("channel") == payments}
    slack.inject("conversations.history", Fault.ERROR, times=None, **migrating)
    bot = replica(timeout=0.4, channels=("payments",)).lead()
    late = slack.gate("chat.postMessage")
    posted(bot, slack)
    late.release()
    slack.wait_for(lambda: any(message.deleted for message in slack.everything()), 10)


def test_a_stray_reply_that_cannot_be_removed_at_once_is_removed_later(replica, slack):
    bot = replica().lead()
    alert = posted(bot, slack)
    slack.on_call("chat.postMessage", lambda _: slack.delete(alert), when=is_reply)
    outage = slack.inject("chat.delete", Fault.UNAVAILABLE, times=2)
    bot.show(HEALTHY)
    assert (told_once(slack).ts != alert.ts, outage.hits) == (True, 2)


def test_a_stray_reply_whose_answer_was_lost_is_found_in_the_channel_and_removed(replica, slack):
    bot = replica().lead()
    alert = posted(bot, slack)
    lost = slack.on_call("chat.postMessage", lambda _: slack.delete(alert), when=is_reply)
    lost.fault = Fault.DROP_REPLY
    bot.show(HEALTHY)
    assert told_once(slack).ts != alert.ts


def test_a_post_by_name_whose_answer_was_lost_is_found_when_the_lookup_ends(replica, slack):
    lookup = slack.inject("users.conversations", Fault.UNAVAILABLE, times=None)
    bot = replica().lead()
    slack.inject("chat.postMessage", Fault.DROP_REPLY)
    bot.show(STUCK)
    slack.wait_for_message(CAUSE)
    lookup.clear()
    bot.show(HEALTHY)
    told_once(slack)
    assert len(slack.everything()) == 2


def test_a_moved_message_that_is_rebuilt_still_shows_no_log(replica, slack, on_sqlite, tmp_path):
    settings = {"routes": TO_PAYMENTS, "log_channels": ("payments",)}
    bot = replica(**settings).lead()
    slack.archive("payments")
    bot.show(STUCK)
    moved = slack.wait_for_message("Meant for the channel payments")
    bot.drained()
    bot.stop()
    edits = len(slack.calls("chat.update"))
    bot = replica(dataclasses.replace(on_sqlite, path=tmp_path / "empty.db"), **settings)
    bot.show(STUCK)
    soon(lambda: len(slack.calls("chat.update")) > edits and "tenant-b" in slack.current(moved).plain)
    bot.drained()
    assert CAUSE not in slack.current(moved).plain


def test_a_message_left_in_an_archived_channel_does_not_swallow_a_later_alert(replica, slack, monkeypatch):
    monkeypatch.setattr(lifecycle, "final_at", lambda changes, incident: (incident.closed or changes.now) + 0.1)
    bot = replica(routes=TO_PAYMENTS).lead()
    posted(bot, slack, "payments")
    first = bot.open_incident().id
    slack.archive("payments")
    bot.show(attempt(3))
    slack.wait_for_message("Meant for the channel payments")
    bot.show(HEALTHY)
    soon(lambda: not bot.repository.incidents())
    bot.stop()
    slack.archive("payments", archived=False)
    bot = replica(routes=TO_PAYMENTS)
    bot.show(STUCK)
    soon(lambda: len(slack.messages("payments")) == 2)
    assert bot.open_incident().id != first


def test_nobody_is_woken_after_an_outage_for_what_has_ended(replica, slack):
    bot = replica(remind_after=0.1, escalate_after=0.3, escalate_to="U0BOSS123").lead()
    bot.show(replace(STUCK, findings=(replace(STUCK.findings[0], retry=Retry(5, 5, False)),)))
    message = slack.wait_for_message(CAUSE)
    with slack.outage():
        soon(lambda: TimelineKind.ESCALATED in [news.what for one in bot.repository.unsent() for news in one.news])
        before = len(slack.replies(message))
        bot.show(HEALTHY)
        soon(lambda: not any(incident.open for incident in bot.repository.incidents()))
    told_once(slack)
    assert [(reply.plain[0], bool(reply.pings)) for reply in slack.replies(message)[before:]] == [("✅", False)]


def test_long_channels_are_all_read_although_one_reading_nearly_spends_the_rate_limit(replica, slack):
    for channel in ("rollouts", "payments"):
        for _ in range(410):
            slack.say("hello", channel=channel)
    replica(channels=("payments",), timing={"other_rate": (20, 4)})
    asked = lambda: [call.arguments for call in slack.calls("conversations.history")]  # noqa: E731
    payments = slack.channel("payments").id
    soon(lambda: len({one.get("cursor") for one in asked() if one["channel"] == payments}) == 3)

"""From a report to the channel, and what is kept afterwards."""

import threading
import time
from dataclasses import replace as changed

import pytest
import redis
from msgspec.structs import replace
from structlog.testing import capture_logs

from bot.diagnosis.memory import AppState, StallClock
from bot.errors import UserError
from bot.model.evidence import Log
from bot.notify.records import Ack, HandOver, TimelineKind
from bot.slack.delivery.dry_run import DryRunSender
from bot.store import keys
from bot.store.base import DAY
from bot.store.blobs import LOGS, Priority
from bot.store.repository import log_key
from tests.lab.slack import ONCALL
from tests.slack.commands.fleet import CAUSE, run
from tests.slack.delivery.conftest import HEALTHY, STUCK, soon, told_once

pytestmark = pytest.mark.io


def with_finding(**changes):
    return replace(STUCK, findings=(replace(STUCK.findings[0], **changes),))


def test_a_restart_neither_repeats_a_post_nor_loses_its_thread(options, replica, slack):
    first = replica(options).lead()
    first.show(STUCK)
    posted = slack.wait_for_message(CAUSE)
    first.stop()
    again = replica(options)
    assert again.repository.thread(slack.channel_id, posted.ts).incidents[0].name == "sites"
    again.show(STUCK)
    again.show(HEALTHY)
    assert told_once(slack).ts == posted.ts
    assert len([message for message in slack.everything() if not message.thread_ts]) == 1


def test_what_was_unsent_at_a_stop_is_sent_after_the_restart(options, replica, slack):
    first = replica(options).lead()
    with slack.outage():
        first.show(STUCK)
        soon(lambda: first.notifier.delivery_problem and first.notifier.outbox_age > 0)
        first.stop()
    replica(options)
    assert CAUSE in slack.wait_for_message().plain


def test_a_post_waits_briefly_for_its_log_and_is_edited_when_the_log_is_late(replica, slack):
    bot = replica().lead()
    asked = time.time()
    bot.show(with_finding(excerpt="", headline="", log_pending=True))
    assert slack.wait_for_message().posted_at >= asked + 0.5
    bot.show(STUCK)
    assert len(slack.wait_for_message(CAUSE).earlier) == 1


def test_an_ack_on_the_standby_shows_in_the_message(on_redis, replica, slack):
    leader, standby = replica(on_redis).lead(), replica(on_redis)
    for bot in (leader, standby):
        bot.show(STUCK)
    slack.wait_for_message(CAUSE)
    standby.repository.ack(Ack(standby.open_incident().id, ONCALL, time.time()))
    slack.wait_for(lambda: ONCALL in slack.messages()[0].mentions)
    assert (leader.notifier.leader, standby.notifier.leader, len(slack.messages())) == (True, False, 1)


def test_hand_overs_on_the_standby_are_applied_once_though_the_leader_changes(on_redis, replica, slack):
    leader, standby = replica(on_redis).lead(), replica(on_redis)
    for bot in (leader, standby):
        bot.show(STUCK)
    alert, incident = slack.wait_for_message(CAUSE), standby.open_incident().id
    standby.repository.hand_over(HandOver(incident, TimelineKind.NOTE, ONCALL, time.time(), text="first"))
    slack.wait_for_message("noted: first", thread=alert)
    leader.stop()
    standby.repository.hand_over(HandOver(incident, TimelineKind.NOTE, ONCALL, time.time(), text="second"))
    slack.wait_for_message("noted: second", thread=alert)
    assert [entry.text for entry in standby.open_incident().timeline if entry.user] == ["noted: first", "noted: second"]
    assert len(slack.replies(alert)) == 2


def test_a_closed_incident_keeps_its_thread_log_and_snapshot_and_leaves_the_live_state(options, replica, slack):
    bot = replica(options, reopen_within=0).lead()
    bot.repository.save_log(Log(ref := run("tenant-b"), 1.0, exit_code=1), "the whole log")
    bot.show(STUCK)
    incident = bot.open_incident()
    bot.repository.ack(Ack(incident.id, ONCALL, time.time()))
    bot.show(HEALTHY)
    message = told_once(slack)
    soon(lambda: not any(map(bot.repository.replica.all, (keys.INCIDENTS, keys.MESSAGES, keys.POSTED))))
    bot.stop()
    repository = replica(options).repository
    assert [closed.id for closed in repository.closed_incidents()] == [incident.id]
    assert repository.thread(slack.channel_id, message.ts).incidents == (repository.incident(incident.id),)
    assert repository.snapshot(incident.id) == {"apps": b"argocd/sites-tenant-b"}
    assert (repository.log_text(ref), repository.blobs.info(LOGS, log_key(ref)).worth) == (
        "the whole log",
        Priority.EVIDENCE,
    )
    assert not repository.acks()


def test_once_incidents_have_closed_only_a_few_marks_never_expire(on_redis, redis_server, replica, slack):
    bot = replica(changed(on_redis, retention=2 * DAY), reopen_within=0).lead()
    bot.show(STUCK, remember={"argocd/a": AppState(StallClock(5.0))})
    bot.open_incident()
    bot.show(HEALTHY)
    told_once(slack)
    soon(lambda: not bot.repository.incidents())
    bot.stop()
    with redis.Redis.from_url(redis_server.url, decode_responses=True) as server:
        lifetimes = {key.partition(":")[2]: server.ttl(key) for key in server.keys(f"{on_redis.prefix}:*")}
    lasting = {key for key, seconds in lifetimes.items() if seconds < 0}
    assert lasting == {"format", "keys", "live/head", "live/started/at", "asked/epoch"}
    assert {round(seconds / DAY) for key, seconds in lifetimes.items() if key.startswith(("card/", "item/"))} == {2}


def test_the_stall_clock_survives_a_restart_and_a_failover(on_redis, replica):
    memory = AppState(StallClock(5.0, marks={"wave": 2}))
    first = replica(on_redis).lead()
    first.show(HEALTHY, remember={"argocd/a": memory, "argocd/b": memory})
    soon(lambda: len(first.repository.replica.all(keys.MEMORIES)) == 2)
    first.stop()
    leader, standby = replica(on_redis), replica(on_redis)
    soon(lambda: leader.notifier.leader)
    assert leader.notifier.memory() == standby.notifier.memory() == {"argocd/a": memory, "argocd/b": memory}
    standby.show(HEALTHY, remember={"argocd/a": None, "argocd/c": memory})
    leader.stop()
    soon(lambda: "argocd/c" in standby.repository.replica.all(keys.MEMORIES))
    standby.stop()
    assert replica(on_redis).notifier.memory().keys() == {"argocd/b", "argocd/c"}


def test_only_the_leader_posts_the_digest(on_redis, replica, slack):
    at = time.time() + 1.5
    leader, standby = replica(on_redis, digest_at=at).lead(), replica(on_redis, digest_at=at)
    standby.show(HEALTHY)
    slack.wait_for_message("📋")
    leader.drained()
    leader.stop()
    soon(lambda: standby.notifier.leader)
    standby.show(STUCK)
    slack.wait_for_message(CAUSE)
    assert len(slack.messages()) == 2


def test_a_digest_whose_time_fell_into_a_failover_is_sent_once_by_the_next_leader(on_redis, replica, slack):
    at = time.time() + 1.5
    replica(on_redis, digest_at=at).lead().stop()
    soon(lambda: time.time() > at)
    assert slack.messages() == []
    for shown, words in ((HEALTHY, "📋"), (STUCK, CAUSE)):
        bot = replica(on_redis, digest_at=at)
        bot.show(shown)
        slack.wait_for_message(words)
        bot.drained()
        bot.stop()
    assert len(slack.messages()) == 2


def test_a_first_start_owes_no_digest(replica, slack):
    bot = replica(digest_at=time.time() - 60).lead()
    bot.show(STUCK)
    slack.wait_for_message(CAUSE)
    bot.drained()
    assert len(slack.messages()) == 1


def test_a_dry_run_prints_and_calls_nobody(replica, slack, capsys):
    bot = replica(sender=DryRunSender).lead()
    bot.show(STUCK)
    bot.open_incident()
    bot.drained()
    bot.show(HEALTHY)
    soon(lambda: not bot.repository.incidents()[0].open)
    bot.drained()
    printed = capsys.readouterr().out
    for expected in ("would post message 1 in #rollouts", CAUSE, "would edit message 1", "would reply to message 1"):
        assert expected in printed
    assert not slack.calls()


def test_a_wrong_token_or_default_channel_stops_the_start(replica, on_redis):
    with pytest.raises(UserError, match=r"refused the bot token \(invalid_auth\)"):
        replica(on_redis, token="xoxb-wrong")
    with pytest.raises(UserError, match="no channel '#rollout'"):
        replica(on_redis, channel="#rollout")


def test_a_slack_that_is_away_does_not_stop_the_start(replica, slack):
    with slack.outage():
        bot = replica()
        bot.show(STUCK)
    slack.wait_for_message(CAUSE)


def test_a_notifier_that_hangs_shows_as_idle(replica, monkeypatch):
    bot, go_on = replica().lead(), threading.Event()
    monkeypatch.setattr(bot.repository, "acks", lambda: go_on.wait(20) and {})
    soon(lambda: bot.notifier.idle_for > 0.3)
    go_on.set()
    soon(lambda: bot.notifier.idle_for < 0.3)


def test_a_lasting_fault_in_the_engine_is_reported_as_a_failure(replica):
    bot = replica(timing={"give_up_after": 0.3}).lead()
    with capture_logs() as logged:
        bot.show(replace(STUCK, findings=(None,)))
        assert isinstance(soon(lambda: bot.notifier.failure), AttributeError)
    assert [entry["event"] for entry in logged] == ["desk_failed"]

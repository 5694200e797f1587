"""Two replicas, and stores that go away or come back empty."""

import time
from dataclasses import replace

import pytest
from msgspec import structs

from bot.model.report import State
from bot.store.base import StoreOptions
from bot.store.replication.lease import ReplicaRole
from tests.lab.processes import LOOPBACK
from tests.lab.proxy import Mode, Proxy
from tests.lab.slack import Fault
from tests.slack.commands.fleet import CAUSE, SHOPS, rollout
from tests.slack.delivery.conftest import HEALTHY, STUCK, soon, told_once

pytestmark = pytest.mark.io


@pytest.fixture
def pair(on_redis, redis_server, replica):
    """The leader and the standby, each with its own way to Redis."""
    with Proxy(redis_server.port) as one, Proxy(redis_server.port) as other:
        bots = []
        for proxy in (one, other):
            bot = replica(replace(on_redis, redis_url=f"redis://{LOOPBACK}:{proxy.port}/0"))
            bot.proxy = proxy
            bots.append(bot if bots else bot.lead())
            bot.repository.replica.settle(5)
        bots[1].show(HEALTHY)
        yield bots


def show(bots, *rollouts):
    for bot in bots:
        bot.show(*rollouts)


def witness(standby, *rollouts):
    """Returns once the notifier has taken a step with this report, so that the next cannot replace it unseen."""
    standby.show(*rollouts)
    for _ in range(2):
        shown = time.monotonic()
        soon(lambda: time.monotonic() - standby.notifier.idle_for > shown + 0.001)  # noqa: B023


@pytest.mark.parametrize("old_view", [(HEALTHY,), ()], ids=["healthy", "no such set"])
def test_a_standby_that_never_saw_the_fault_does_not_end_it(old_view, pair, slack):
    leader, standby = pair
    witness(standby, *old_view)
    leader.show(STUCK)
    message = slack.wait_for_message(CAUSE)
    leader.stop()
    slack.wait_for_message("out of sight")
    standby.show(STUCK)
    slack.wait_for_message("🔴 sites")
    assert slack.replies(message) == []
    standby.show(HEALTHY)
    told_once(slack)


def test_a_standby_that_never_saw_the_recovery_does_not_reopen(pair, slack):
    leader, standby = pair
    witness(standby, STUCK)
    leader.show(STUCK)
    slack.wait_for_message(CAUSE)
    leader.show(HEALTHY)
    message = told_once(slack)
    leader.stop()
    standby.show(STUCK, rollout("shops", SHOPS, "globex"))
    slack.wait_for_message("shops")
    assert [incident.name for incident in standby.repository.incidents() if incident.open] == ["shops"]
    witness(standby, HEALTHY)
    standby.show(STUCK)
    slack.wait_for_message("It is back", thread=message)


def test_without_redis_both_replicas_act_and_the_channel_hears_one(pair, slack):
    for bot in pair:
        bot.proxy.switch(Mode.REFUSE)
    soon(lambda: [bot.repository.replica.role for bot in pair] == [ReplicaRole.CUT_OFF, ReplicaRole.DEPUTY])
    show(pair, STUCK)
    for bot in pair:
        bot.open_incident()
        bot.drained()
    show(pair, HEALTHY)
    told_once(slack)
    for bot in pair:
        soon(lambda: not bot.repository.incidents()[0].open)  # noqa: B023
        bot.drained()
        bot.proxy.switch(Mode.PASS)
    soon(lambda: {bot.repository.replica.role for bot in pair} == {ReplicaRole.LEADER, ReplicaRole.STANDBY})
    message = told_once(slack)
    soon(lambda: all(bot.repository.thread(message.channel, message.ts) for bot in pair))


def test_the_standby_takes_up_what_the_leader_posted_and_could_not_store(pair, slack):
    leader, standby = pair
    for bot in pair:
        bot.proxy.switch(Mode.REFUSE)
    leader.show(STUCK)
    first = slack.wait_for_message(CAUSE)
    witness(standby, STUCK)
    leader.stop()
    standby.show(HEALTHY)
    standby.proxy.switch(Mode.PASS)
    assert told_once(slack).ts == first.ts


def test_news_that_a_lost_leader_told_is_not_told_again_in_other_company(pair, slack):
    leader, standby = pair
    show(pair, STUCK)
    message = slack.wait_for_message(CAUSE)
    leader.drained()
    leader.repository.replica.settle(5)
    for bot in pair:
        bot.proxy.switch(Mode.REFUSE)
    waiting = (*HEALTHY.tenants[:2], *STUCK.tenants[2:])
    leader.show(structs.replace(HEALTHY, state=State.PROGRESSING, tenants=waiting))
    slack.wait_for_message("✅", thread=message)
    leader.stop()
    standby.show(HEALTHY)
    standby.proxy.switch(Mode.PASS)
    slack.wait_for_message("caught up", thread=message)
    assert [reply.plain.count("✅") for reply in slack.replies(message)] == [1, 0]


def test_two_leaders_that_both_posted_end_with_one_message(pair, slack):
    pair[0].proxy.switch(Mode.REFUSE)
    soon(lambda: pair[1].repository.replica.role is ReplicaRole.LEADER)
    gates = [slack.gate("chat.postMessage") for _ in pair]
    for bot, gate in zip(pair, gates, strict=True):
        bot.show(STUCK)
        gate.wait()
    for gate in gates:
        gate.release()
    slack.wait_for(lambda: len(slack.everything()) == 2 and len(slack.messages()) == 1)
    pair[0].proxy.switch(Mode.PASS)
    soon(lambda: not pair[0].notifier.leader)
    show(pair, HEALTHY)
    told_once(slack)


def test_a_duplicate_that_people_wrote_under_becomes_a_pointer(replica, slack):
    bot = replica(timeout=0.4).lead()
    late = slack.gate("chat.postMessage")
    bot.show(STUCK)
    kept = slack.wait_for_message(CAUSE)
    bot.drained()
    with slack.inject("conversations.*", Fault.DOWN, times=None):
        late.release()
        duplicate = slack.wait_for(lambda: slack.messages()[1:])[0]
        slack.say("looking", thread=duplicate)
    pointer = slack.wait_for_message("Posted twice")
    assert pointer.ts == duplicate.ts
    assert [link.rpartition("/p")[2] for link in pointer.links] == [kept.ts.replace(".", "")]
    assert soon(lambda: bot.repository.thread(duplicate.channel, duplicate.ts)).incidents[0].name == "sites"


@pytest.mark.parametrize("meanwhile", [STUCK, HEALTHY], ids=["still stuck", "recovered"])
def test_a_lost_store_is_rebuilt_from_the_messages(meanwhile, replica, slack, tmp_path):
    first = replica().lead()
    first.show(STUCK)
    message = slack.wait_for_message(CAUSE)
    incident = first.open_incident()
    first.stop()
    again = replica(StoreOptions(path=tmp_path / "empty.db"))
    again.show(meanwhile)
    assert soon(lambda: again.repository.thread(message.channel, message.ts)).incidents[0].id == incident.id
    again.show(HEALTHY)
    slack.wait_for(lambda: slack.replies(message) and "resolved" in slack.current(message).notification.lower())
    again.drained()
    assert len(slack.everything()) == 2


@pytest.mark.parametrize("lost_after", ["chat.update", "chat.postMessage"])
def test_a_store_lost_halfway_through_an_ending_still_tells_it_once(lost_after, replica, slack, tmp_path):
    first = replica().lead()
    first.show(STUCK)
    slack.wait_for_message(CAUSE)
    first.drained()
    last_call = slack.gate(lost_after, after_write=True)
    first.show(HEALTHY)
    last_call.wait()
    first.stop()
    last_call.release()
    replica(StoreOptions(path=tmp_path / "empty.db")).show(HEALTHY)
    told_once(slack)


def test_messages_of_another_install_or_app_are_left_alone(replica, slack, tmp_path):
    other = replica(StoreOptions(path=tmp_path / "other.db", prefix="staging")).lead()
    other.show(STUCK)
    theirs = slack.wait_for_message(CAUSE)
    forged = theirs.metadata | {"event_payload": theirs.metadata["event_payload"] | {"install": "stepwatch"}}
    slack.client(slack.install_app("mimic")).chat_postMessage(channel="rollouts", text="copy", metadata=forged)
    bot = replica().lead()
    bot.show(HEALTHY, rollout("shops", SHOPS, "globex"))
    slack.wait_for_message("shops")
    assert [incident.name for incident in bot.repository.incidents()] == ["shops"]
    assert len(slack.messages()) == 3

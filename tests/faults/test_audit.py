"""Each count of `make faults` can rise: the audit is shown channels that are known to be wrong."""

import time
from dataclasses import replace

import pytest

from bot.slack.blocks import render
from bot.views.document import Button, Buttons, Document, say
from tests.faults.audit import Trial, Verdict, audit, audit_release
from tests.faults.campaign import deal
from tests.faults.catalogue import KINDS
from tests.lab.slack import ONCALL, SlackStandIn

pytestmark = pytest.mark.io

KILLED = next(kind for kind in KINDS if kind.name == "kill -9 after a send")
FROZEN = next(kind for kind in KINDS if kind.name == "leader frozen during a send")


class Channel:
    def __init__(self, slack):
        self.slack, self.client, self.trial = slack, slack.client(), Trial("sites", faults=[(0, KILLED)])
        self.parent = self.post("🔴 stuck")

    def post(self, text, thread=None):
        return self.client.chat_postMessage(channel="sites", text=text, thread_ts=thread)["ts"]

    def edit(self, text):
        self.client.chat_update(channel=self.slack.channel_id, ts=self.parent, text=text)

    def delete(self, ts):
        self.client.chat_delete(channel=self.slack.channel_id, ts=ts)

    def resolve(self):
        self.trial.mended_at = time.time()
        self.edit("✅ Resolved")
        self.post("✅ passed", self.parent)

    def counts(self):
        audit(self.slack, self.trial, verdict := Verdict())
        return {name: len(cases) for name, cases in verdict.failures.items() if cases}


@pytest.fixture
def channel():
    with SlackStandIn(("sites",)) as slack:
        yield Channel(slack)


def test_an_incident_is_lost_until_its_end_is_shown_and_if_any_stage_was_not(channel):
    assert channel.counts() == {"lost incidents": 1}
    channel.resolve()
    assert channel.counts() == {}
    channel.trial.unshown.append("fail")
    assert channel.counts() == {"lost incidents": 1}


def test_a_second_parent_is_excused_only_for_an_unfenced_fault_and_only_for_a_minute(channel):
    channel.resolve()
    copy = channel.post("🔴 stuck")
    channel.trial.faults = [(0, FROZEN)]
    assert channel.counts() == {"duplicate parents": 1}
    channel.delete(copy)
    assert channel.counts() == {}
    channel.trial.faults = [(0, KILLED)]
    assert channel.counts() == {"duplicate parents": 1}
    channel.trial.faults = [(0, FROZEN)]
    calls = channel.slack.workspace.calls
    calls[-1] = replace(calls[-1], at=calls[-1].at + 61)
    assert channel.counts() == {"duplicate parents": 1}


def test_a_reply_under_a_removed_copy_is_an_orphan(channel):
    channel.trial.faults = [(0, FROZEN)]
    channel.post("news", copy := channel.post("🔴 stuck"))
    channel.delete(copy)
    channel.resolve()
    assert channel.counts() == {"orphaned replies": 1}


def test_an_ending_that_is_told_twice_counts_whatever_its_words(channel):
    channel.resolve()
    channel.post("✅ passed after 3 s\n🏁 caught up", channel.parent)
    assert channel.counts() == {"duplicate replies": 1}


@pytest.mark.parametrize("ending", ["✅ Resolved", "⚪ Closed"])
def test_an_ending_before_the_fix_is_false_even_if_it_was_taken_back(channel, ending):
    channel.edit(ending)
    channel.edit("🔴 stuck")
    channel.resolve()
    assert channel.counts() == {"false resolves": 1}


def test_a_seed_deals_the_same_200_faults_with_every_kind_among_them():
    lanes = deal(KINDS, 200, 12, seed=1)
    dealt = [kind for lane in lanes for kind in lane.faults]
    assert (len(dealt) >= 200, set(dealt)) == (True, set(KINDS))
    assert lanes == deal(KINDS, 200, 12, seed=1) != deal(KINDS, 200, 12, seed=2)


def test_cards_and_direct_messages_are_counted_when_lost_and_when_doubled(channel):
    channel.trial.follower, channel.trial.mended_at = ONCALL, time.time()

    def post_all_and_count(times):
        card = Document("✅", (say("✅ sites serves"), Buttons((Button("What changed", "changes"),))))
        for _ in range(times):
            channel.client.chat_postMessage(channel="sites", **render(card))
            for text in ("🔴 stuck", "✅ through"):
                channel.client.chat_postMessage(channel=ONCALL, text=text)
        audit_release(channel.slack, channel.trial, verdict := Verdict())
        return {name: len(cases) for name, cases in verdict.failures.items() if cases}

    assert post_all_and_count(0) == {"lost cards": 1, "lost direct messages": 2}
    assert post_all_and_count(1) == {}
    assert post_all_and_count(1) == {"duplicate cards": 1, "duplicate direct messages": 2}

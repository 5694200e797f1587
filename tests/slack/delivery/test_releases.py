"""Cards beside alerts, and through a failover."""

import time

import pytest

from tests.lab.slack import Fault
from tests.releases.seen import alerts, cards, wait_for_card
from tests.releases.sets import NEW, Set
from tests.releases.stage import ReleaseStage

pytestmark = pytest.mark.io


def fleet(count):
    """Sets that a test changes, and shows to the real notifier itself."""
    stage = ReleaseStage()
    stage.now, stage.showing = time.time(), False
    return [Set(stage, "a", name=f"set{number:03}") for number in range(count)]


def test_the_cards_of_100_sets_leave_alerts_their_share_of_the_rate_limits(replica, slack):
    # Nothing refills, so whatever the cards have spent is gone for good.
    bot, sets = replica(release_cards=True, timing={"post_rate": (1e-6, 3)}).lead(), fleet(100)
    bot.show(*(one.rollout for one in sets))
    bot.show(*(one.commit(f"2.{n}.0", "1.1.0", after=0).begin("a", after=0).rollout for n, one in enumerate(sets)))
    slack.wait_for(lambda: cards(slack) and bot.notifier.outbox_size == 2)
    for failed in (1, 2):
        sets[failed].fail("a", after=0)
        bot.show(*(one.rollout for one in sets))
        slack.wait_for(lambda failed=failed: len(alerts(slack)) == failed)
    assert len(cards(slack)) == 1


def test_a_card_whose_post_got_no_answer_is_found_by_the_next_leader(replica, slack, on_redis):
    (one,) = fleet(1)
    first = replica(on_redis, release_cards=True).lead()
    slack.inject("chat.postMessage", Fault.DROP_REPLY)
    first.show(one.commit(NEW, "1.1.0", after=0).begin("a", after=0).rollout)
    with slack.inject("conversations.history", Fault.DOWN, times=None, when=lambda _: bool(cards(slack))):
        card = wait_for_card(slack, "0 of 1")
        first.stop()
    second = replica(on_redis, release_cards=True)
    second.show(one.finish("a", after=0).rollout)
    assert wait_for_card(slack, "1.1.0 serves on a").ts == card.ts
    assert len(slack.everything()) == 1

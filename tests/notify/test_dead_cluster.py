"""One tenant's cluster is away for weeks. That must not silence its neighbours, or make news of what is over."""

import pytest
from msgspec.structs import replace

from bot.model.base import HUB, Kind
from bot.model.report import BlindSpot, Report, Visibility
from bot.model.world import Coverage
from bot.notify.records import TimelineKind
from bot.service.failover_guard import FailoverGuard
from tests.notify.reports import FIX, done, down, healthy, held, hook_failure, odd, rollout, stuck, unseen
from tests.notify.stage import DAY, HOUR, Stage


def news_since(stage, count):
    return [(news.what, news.text) for made in stage.decisions[count:] for entry in made.outbox for news in entry.news]


def test_an_outage_is_posted_weeks_after_a_person_closed_the_last_one():
    stage = Stage()
    stage.see(rollout(down(), unseen()))
    stage.hand_over(TimelineKind.CLOSED)
    stage.see(rollout(done(), unseen()), after=600)
    stage.see(rollout(down(), unseen()), after=21 * DAY)
    assert len(stage.posts) == 2


@pytest.mark.parametrize("trouble", [held, odd])
@pytest.mark.parametrize("later", [done, unseen])
def test_a_brief_wait_or_notice_is_not_posted_later(trouble, later):
    stage = Stage()
    stage.see(rollout(trouble(), unseen()))
    stage.see(rollout(later(), unseen()), after=30)
    stage.wait(DAY)
    assert stage.posts == []
    assert bool(stage.state.incidents) is (later is unseen)


@pytest.mark.parametrize("neighbour", [unseen, stuck])
def test_a_recovered_tenant_that_fails_with_a_new_commit_is_news_once_and_ends_the_ack(neighbour):
    stage = Stage()
    stage.see(rollout([stuck(), stuck()]))
    stage.ack()
    stage.see(rollout([done(), neighbour()]), after=600)
    stage.wait(21 * DAY)
    before = len(stage.decisions)
    for _ in range(3):
        stage.see(rollout([stuck(hook_failure(), wanted_revisions=(FIX,)), neighbour()]), after=60)
        stage.see(rollout([done(), neighbour()]), after=60)
    spread = [text for what, text in news_since(stage, before) if what is TimelineKind.SPREAD]
    assert len(spread) == 1 and spread[0].startswith(f"tenant-a failed again, now with {FIX[:7]}: PreSync hook")
    assert stage.incident.ack is None


def test_a_dead_cluster_that_is_no_longer_watched_has_not_recovered():
    stage = Stage()
    stage.see(healthy(), blind_spots=(BlindSpot("edge", Kind.POD, Coverage.STALE),), clusters={HUB, "edge"})
    stage.wait(HOUR)
    stage.see(healthy(), clusters={HUB})
    assert "no longer watches cluster edge. No recovery was seen." in stage.post.text
    assert "Resolved" not in stage.post.text


def test_a_cluster_that_is_not_listed_yet_proves_no_right():
    stage = Stage()
    stage.see(healthy(), blind_spots=(BlindSpot("edge", Kind.POD, Coverage.FORBIDDEN),))
    stage.wait(HOUR)
    stage.see(healthy(), blind_spots=(BlindSpot("edge", Kind.POD, Coverage.UNLISTED),))
    assert "Resolved" not in stage.post.text


class Standby:
    """A replica that takes over the stage's incidents."""

    def __init__(self, stage):
        self.stage, self.guard = stage, FailoverGuard()

    def take_over(self):
        self.guard.inherit(self.stage.state.incidents.values())

    def see(self, seen, after=0):
        self.stage.wait(after)
        self.guard.observe(report := Report(self.stage.now, (seen,)))
        return self.guard.hide_outdated(report).rollouts[0]


def test_after_a_failover_a_fault_that_a_person_closed_does_not_hide_its_set():
    standby = Standby(stage := Stage())
    stage.see(standby.see(failing := rollout([stuck(), done(), unseen()])))
    stage.wait(60)
    stage.hand_over(TimelineKind.CLOSED)
    standby.take_over()
    assert standby.see(failing) is failing


def test_after_a_failover_only_the_stale_tenants_old_fault_stays_hidden():
    standby = Standby(stage := Stage())
    stage.see(standby.see(rollout([stuck(), done()])))
    stage.see(rollout([done(), done()]), after=60)
    standby.take_over()
    stale = replace(stuck(), sight=Visibility.STALE)
    assert standby.see(rollout([stale, done()]), after=DAY).findings == ()
    assert [found.app for found in standby.see(rollout([stale, down()])).findings] == ["sites-tenant-b"]

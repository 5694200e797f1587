"""Which direct messages a follower gets. Cards are off."""

import pytest
from msgspec.structs import replace

from bot.model.report import State
from bot.notify.channel_rules import ChannelRule
from bot.notify.records import FollowKind
from tests.releases.sets import FIX, LAST, NEW, Set
from tests.releases.stage import ReleaseStage

WAYS = [(FollowKind.SET,), (FollowKind.TENANT, "argocd/sites-a"), (FollowKind.REVISION, NEW[:7]),
        (FollowKind.REVISION, "v1.1.0")]  # fmt: skip


@pytest.fixture
def stage():
    return ReleaseStage()


def gists(stage):
    return [message.document.gist.partition(" · ")[0] for message in stage.direct]


@pytest.mark.parametrize("ways", [*([way] for way in WAYS), WAYS], ids=["set", "tenant", "commit", "version", "all"])
def test_a_follower_hears_once_that_it_is_stuck_and_once_what_serves_in_the_end(stage, ways):
    sites = Set(stage).show()
    for way in ways:
        stage.follow(*way)
    sites.commit(NEW, "1.1.0").roll("a").begin("b").fail("b").begin("b").fail("b", after=3600)
    stage.restart()
    sites.commit(FIX, "1.1.1").roll().commit(LAST, "1.2.0").roll()
    assert gists(stage) == ["🔴 sites 1.0.0 → 1.1.0 is stuck at step 2 of 3", "✅ sites 1.1.1 serves on all 3 tenants"]
    assert ({message.channel for message in stage.direct}, stage.cards) == ({"U0ALICE"}, [])
    stage.wait(3600)
    assert (stage.state.follows, stage.state.release_messages, stage.state.releases) == ({}, {}, {})


def test_a_release_that_ended_before_the_request_does_not_count(stage):
    sites = Set(stage).show().commit(NEW, "1.1.0").roll()
    stage.follow()
    assert gists(stage) == []
    sites.commit(FIX, "1.2.0").roll()
    assert gists(stage) == ["✅ sites 1.2.0 serves on all 3 tenants"]


def test_following_goes_on_with_the_release_that_supersedes(stage):
    sites = Set(stage).show().commit(NEW, "1.1.0").roll("a")
    stage.follow(FollowKind.REVISION, NEW[:7])
    sites.commit(FIX, "1.2.0").roll(after=3600)
    assert gists(stage) == ["✅ sites 1.2.0 serves on all 3 tenants"]
    assert "It superseded bbbbbbb." in stage.direct[0].text


def test_a_tenants_follower_hears_what_that_tenant_serves(stage):
    sites = Set(stage).show()
    stage.follow(FollowKind.TENANT, "argocd/sites-b", name="b")
    sites.commit(NEW, "1.1.0", changes="a").roll("a").commit(FIX, {"b": "7.0", "c": "1.1.0"}, changes="bc").roll(
        "b", "c"
    )
    (message,) = stage.direct
    assert "b serves 7.0 of sites." in message.text


def test_a_commit_of_many_sets_makes_few_messages(stage):
    sets = [Set(stage, "a", name=f"set{number:02}") for number in range(20)]
    sets[0].show()
    stage.follow(FollowKind.REVISION, NEW[:7])
    with stage.unseen():
        for one in sets:
            one.commit(NEW, "1.1.0", after=0).begin("a", after=0)
    for one in sets[:10]:
        one.fail("a", after=1)
    stage.wait(100)
    for one in sets:
        one.roll(after=1)
    assert gists(stage)[1:] == ["🔴 9 releases got stuck", "✅ All 20 releases serve"]


def test_a_release_that_the_followers_channel_may_not_see_does_not_count():
    stage = ReleaseStage(rules=(ChannelRule("#support", sets=("sites",), versions_only=True),))
    shops, sites = Set(stage, name="shops"), Set(stage).show()
    stage.follow(FollowKind.REVISION, "1.1.0", channel="#support")
    shops.commit(NEW, "1.1.0").roll()
    sites.commit(NEW, "1.1.0").roll("a").begin("b").fail("b").roll("b", "c")
    assert (gists(stage), "bbbbbbb" in stage.direct[0].text) == (["✅ sites 1.1.0 serves on all 3 tenants"], False)


@pytest.mark.parametrize("step", [None, 3])
def test_a_set_whose_status_runs_ahead_of_the_failed_tenant_is_not_stuck_a_second_time(stage, step):
    """After an outage the watches return one by one, and the set's can be the first."""
    sites = Set(stage).show()
    stage.follow()
    sites.commit(NEW, "1.1.0").roll("a").begin("b").fail("b")
    stage.see(replace(sites.rollout, state=State.ATTENTION, step=step), after=120)
    assert gists(stage) == ["🔴 sites 1.0.0 → 1.1.0 is stuck at step 2 of 3"]

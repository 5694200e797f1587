"""Intended waits, oddities and blindness."""

import pytest

from bot.model.base import HUB, Kind
from bot.model.causes import Cause
from bot.model.report import BlindSpot, State
from bot.model.world import Coverage
from tests.notify.reports import START, done, healthy, held, odd, rollout, sites, stuck, unseen
from tests.notify.stage import DAY, HOUR, MINUTE, Stage

SPOKE_LOST = (BlindSpot("prod-eu", Kind.POD, Coverage.STALE), BlindSpot("prod-eu", Kind.JOB, Coverage.STALE))


@pytest.mark.parametrize(("second", "lasts"), [(held(), 3 * HOUR), (odd(), 4 * MINUTE)])
def test_a_short_wait_or_oddity_leaves_no_trace(second, lasts):
    stage = Stage()
    stage.see(sites(second))
    stage.see(healthy(), after=lasts)
    stage.wait(DAY)
    assert (stage.posts, stage.incidents) == ([], {})


def test_a_long_intended_wait_gets_one_calm_notice():
    stage = Stage(owner="S0ONCALL")
    stage.see(sites(held()))
    stage.check(after=5 * DAY)
    assert stage.post.at == START + 4 * HOUR
    assert stage.post.text.startswith("✋ sites waits on purpose at step 2 of 4")
    assert "A sync window is closed." in stage.post.text
    assert "ack" not in stage.post.buttons
    stage.see(sites(unseen(), state=State.UNKNOWN))
    assert stage.incident.open
    stage.see(healthy())
    assert "The wait ended after 5 d." in stage.post.text
    assert (stage.post.replies, stage.post.mentions) == ([], [])


def test_an_oddity_is_told_once_though_it_comes_back_with_every_rollout():
    stage = Stage()
    for _ in range(20):
        stage.see(sites(odd()), after=3 * HOUR)
        stage.see(healthy(), after=20 * MINUTE)
    assert not stage.post.replies


def test_another_oddity_goes_in_the_thread_of_the_first():
    stage = Stage()
    stage.see(rollout(odd(), done()))
    stage.see(rollout(odd(), odd(cause=Cause.BAD_ANNOTATION)), after=HOUR)
    assert stage.post.thread[0].startswith("🟡 Also: tenant-b")


def test_a_fault_gets_its_own_message_beside_a_notice_which_is_not_told_again():
    stage = Stage()
    stage.see(rollout(odd(), done()))
    stage.see(rollout(odd(), stuck()), after=HOUR)
    stage.see(rollout(odd(), done()), after=HOUR)
    stage.wait(2 * DAY)
    assert [post.text[0] for post in stage.posts] == ["🟡", "✅"]


def test_an_oddity_that_comes_with_a_fault_goes_in_its_message():
    stage = Stage()
    stage.see(rollout(stuck(), odd(cause=Cause.LEFT_BEHIND)))
    stage.wait(HOUR)
    assert "🟡 tenant-b: It is odd (left_behind)." in stage.post.text


def test_a_short_loss_of_sight_is_not_told():
    stage = Stage()
    stage.see(healthy(), blind_spots=SPOKE_LOST)
    stage.see(healthy(), after=4 * MINUTE)
    stage.wait(HOUR)
    assert (stage.posts, stage.incidents) == ([], {})


def test_a_kind_that_was_given_up_is_not_blamed_on_the_api_server():
    stage = Stage()
    spots = (BlindSpot(HUB, Kind.POD, Coverage.STALE, outgrown=True),)
    stage.see(healthy(), blind_spots=spots)
    stage.see(healthy(), blind_spots=spots, after=10 * MINUTE)
    assert "stepwatch cannot hold all of the hub cluster" in stage.post.text
    assert "Raise the limit" in stage.post.text
    assert "API server" not in stage.post.text


@pytest.mark.parametrize(
    "lasting",
    [BlindSpot("prod-eu", Kind.POD, Coverage.STALE, outgrown=True), BlindSpot("prod-eu", Kind.POD, Coverage.FORBIDDEN)],
    ids=["outgrown", "forbidden"],
)
@pytest.mark.parametrize("overlaid", [False, True], ids=["beside", "overlaid"])
def test_an_outage_is_told_apart_from_a_lasting_blind_spot_and_does_not_end_it(lasting, overlaid):
    stage = Stage()
    stage.see(healthy(), blind_spots=(lasting,))
    stage.see(healthy(), blind_spots=SPOKE_LOST if overlaid else (lasting, SPOKE_LOST[1]), after=DAY)
    stage.wait(6 * MINUTE)
    old, outage = stage.posts
    assert "Check that the API server answers" in outage.text
    stage.see(healthy(), blind_spots=(lasting,))
    assert "no longer blind" in outage.thread[-1]
    assert not any("no longer blind" in reply for reply in old.thread)
    stage.see(healthy(), after=HOUR)
    assert "no longer blind" in old.text


def test_lasting_blindness_is_told_reminded_of_and_resolved():
    stage = Stage()
    stage.see(healthy(), blind_spots=SPOKE_LOST)
    stage.wait(40 * MINUTE)
    assert stage.post.at == START + 5 * MINUTE
    assert "stepwatch is blind to cluster prod-eu" in stage.post.document.gist
    assert "Jobs, Pods" in stage.post.text
    assert not stage.see(sets_visible=False)
    stage.see(healthy())
    reminder, resolved = stage.post.thread
    assert "Nobody has taken it" in reminder
    assert "no longer blind to cluster prod-eu" in resolved


def test_a_lost_hub_is_told_and_open_incidents_get_no_reminders_meanwhile():
    stage = Stage()
    stage.see(sites(stuck()))
    stage.see(blind_spots=(BlindSpot(HUB, Kind.APPLICATION, Coverage.STALE),), sets_visible=False)
    stage.wait(2 * HOUR)
    fault, blind = stage.posts
    assert "No rollout can be judged" in blind.text
    assert blind.replies
    assert not fault.replies
    assert all(incident.open for incident in stage.incidents.values())


def test_a_missing_permission_is_told_once_and_hides_no_outage():
    stage = Stage()
    spots = (
        BlindSpot("prod-eu", Kind.ROLLOUT, Coverage.FORBIDDEN),
        BlindSpot(HUB, Kind.ROLLOUT, Coverage.NOT_INSTALLED),
    )
    stage.see(healthy(), blind_spots=spots)
    stage.see(healthy(), blind_spots=spots + SPOKE_LOST, after=DAY)
    stage.wait(6 * MINUTE)
    forbidden, blind = stage.posts
    assert "forbidden to read Rollouts" in forbidden.text
    assert not forbidden.replies
    assert "is blind" in blind.text

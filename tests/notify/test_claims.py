"""What a message must not go on saying, and what must not get lost, when several things happen together."""

import pytest
from msgspec.structs import replace

from bot.model.base import HUB, Kind
from bot.model.report import BlindSpot, Visibility
from bot.model.world import Coverage
from bot.notify.cards.listings import incident_list, mute_list
from bot.notify.cards.render import draw
from bot.notify.records import Action, MuteScope, OutboxEntry
from bot.slack.blocks import render
from tests.notify.reports import (
    FIX,
    done,
    down,
    healthy,
    hook_failure,
    mixed,
    moving,
    odd,
    rollout,
    sites,
    stuck,
    unseen,
    waiting,
)
from tests.notify.stage import DAY, HOUR, MINUTE, Stage

LOST = (BlindSpot(HUB, Kind.POD, Coverage.STALE),)
ACME = {"annotations": {"tenant-channel": "#acme"}}


def plain(state, name):
    return replace(rollout(state, name=name), key=f"Application/argocd/{name}", kind=Kind.APPLICATION)


@pytest.mark.parametrize(
    ("second", "visible"), [(unseen(), True), (stuck(sight=Visibility.STALE), True), (stuck(), False)]
)
def test_a_few_blind_seconds_edit_nothing_but_a_minute_does(second, visible):
    stage, blind = Stage(), {"blind_spots": LOST, "sets_visible": visible}
    stage.see(sites(stuck()))
    stage.see(sites(second), after=MINUTE, **blind)
    stage.see(sites(stuck()), after=10)
    assert (stage.post.edits, len(stage.incident.timeline)) == (0, 1)
    stage.see(sites(second), after=MINUTE, **blind)
    stage.wait(MINUTE)
    assert stage.post.edits == 1


def test_a_new_failure_does_not_wait_for_a_blind_neighbour():
    stage = Stage()
    stage.see(rollout([stuck(), done()]))
    stage.see(rollout([unseen(), down()]), after=5 * MINUTE, blind_spots=LOST)
    assert "tenant-b is down" in stage.post.thread[0]


def test_a_recovery_that_did_not_last_is_not_told_during_a_mute():
    stage = Stage()
    for _ in range(3):
        stage.see(sites(stuck()), after=MINUTE)
        stage.see(healthy(), after=MINUTE)
    expected = stage.post.thread
    stage.mute(MuteScope.SET, healthy().key, DAY)
    stage.see(sites(stuck()), after=MINUTE)
    stage.wait(5 * HOUR)
    assert stage.post.thread == expected


def test_the_owner_hears_after_a_snooze_of_a_tenant_that_went_down_during_it():
    stage = Stage(owner="S0ONCALL")
    stage.see(sites(stuck()))
    stage.ack()
    stage.snooze(2 * HOUR)
    stage.see(sites(down()), after=HOUR)
    assert not stage.post.replies
    stage.wait(HOUR + MINUTE)
    (reply,) = stage.post.replies
    assert "tenant-b is down" in reply.text
    assert reply.mentions == ["S0ONCALL"]


def test_the_end_of_a_snooze_repeats_no_call():
    stage = Stage(owner="S0ONCALL")
    stage.see(sites(stuck(hook_failure(6))))
    stage.ack()
    stage.snooze(2 * HOUR)
    stage.wait(DAY)
    assert not stage.post.replies


def test_the_end_of_a_snooze_makes_no_call_that_is_out_of_date():
    stage = Stage(owner="S0ONCALL")
    stage.see(sites(stuck(hook_failure(6))))
    stage.ack()
    stage.snooze(2 * HOUR)
    stage.see(sites(down(hook_failure(6))), after=MINUTE)
    stage.see(sites(stuck(hook_failure(6))), after=MINUTE)
    stage.wait(2 * HOUR)
    assert not any("is down" in reply for reply in stage.post.thread)
    assert [reply.mentions for reply in stage.post.replies] == [["S0ONCALL"]], "the outage ended the ack"


def test_a_tenant_that_is_up_again_when_a_mute_ends_calls_nobody():
    stage = Stage(owner="S0ONCALL")
    stage.mute(MuteScope.SET, healthy().key, HOUR)
    stage.see(sites(down()))
    stage.see(sites(stuck()), after=MINUTE)
    stage.wait(HOUR)
    assert stage.post.mentions == []


def test_a_team_whose_own_tenant_sticks_is_not_told_that_there_is_nothing_to_do():
    stage = Stage(tenant_channels=("#acme",))
    stage.see(rollout(stuck(), waiting(**ACME)))
    stage.see(rollout(done(), stuck(**ACME)), after=HOUR)
    team = stage.posts[1].text
    assert "has reached tenant-b and is held up there" in team
    assert "nothing to do" not in team


def test_a_teams_message_does_not_say_for_ever_that_its_tenant_waits():
    stage = Stage(tenant_channels=("#acme",))
    stage.see(rollout(stuck(), waiting(**ACME)))
    stage.see(rollout(done(), waiting(**ACME)), after=HOUR)
    assert "is waiting" in stage.posts[1].text
    stage.wait(2 * DAY)
    assert "no longer followed" in stage.posts[1].text
    assert not stage.state.messages


def test_a_teams_message_that_is_moved_to_another_channel_still_says_who_waits():
    stage = Stage(tenant_channels=("#acme",))
    stage.see(rollout(stuck(), waiting(**ACME)))
    stage.wait(HOUR)
    (team,) = (message for message in stage.state.messages.values() if message.channel == "#acme")
    moved = OutboxEntry(team.id, 0, Action.POST, "#rollouts", stage.now)
    assert "tenant-b is waiting" in draw(moved, team, [stage.incident], stage.options).gist


def test_drift_beside_a_fault_that_is_mending_is_not_hidden():
    stage = Stage()
    stage.see(rollout(mixed(), stuck()))
    stage.see(rollout(mixed(), moving(FIX)), after=MINUTE)
    stage.check(after=HOUR)
    assert "Apart from that, tenant-a serves 1.1.0 on 1 pod and 1.0.0 on 1 pod (mixed)" in stage.post.text


def test_a_tenant_that_drifted_once_does_not_keep_a_mute_from_working():
    stage = Stage()
    stage.see(rollout(mixed(), stuck()))
    stage.check(after=HOUR)
    stage.see(rollout(done(), stuck()))
    stage.mute(MuteScope.TENANT, "argocd/sites-tenant-b", HOUR)
    assert stage.incident.mute


def test_the_digest_does_not_call_stuck_what_is_trying_again():
    stage = Stage()
    stage.see(sites(stuck()))
    stage.see(sites(moving(FIX)), after=MINUTE)
    assert "sites is trying again" in stage.digest().text


def test_lists_name_people_without_calling_them():
    stage = Stage()
    stage.see(sites(stuck()))
    stage.ack()
    stage.snooze(HOUR)
    lists = incident_list(stage.incidents.values(), stage.now), mute_list(stage.state.mutes.values(), stage.now)
    drawn = repr([render(document) for document in lists])
    assert ("Taken by alice" in drawn, "bob" in drawn, "U0" in drawn) == (True, True, False)


def test_oddities_that_trickle_in_all_day_do_not_fill_the_channel():
    stage, apps = Stage(), []
    for n in range(96):
        apps.append(plain(odd(), f"app-{n}"))
        stage.see(*apps, after=15 * MINUTE)
    assert len(stage.posts) <= 12
    assert sum(len(post.replies) for post in stage.posts) <= 32


def test_a_first_start_with_old_oddities_in_a_fleet_of_plain_apps_is_one_message():
    stage = Stage(first_start=True)
    stage.see(*(plain(odd() if n % 2 else mixed(), f"app-{n}") for n in range(200)))
    for _ in range(12):
        stage.check(after=10 * MINUTE)
    assert "200 problems" in stage.post.text
    assert not stage.post.replies


def test_plain_apps_are_not_called_sets():
    stage = Stage()
    stage.see(*(plain(stuck(), f"app-{n}") for n in range(9)))
    assert "9 apps need attention" in stage.post.text
    assert "set" not in stage.post.text.replace("setup", "").replace("settings", "")


@pytest.mark.parametrize(
    ("waited", "left", "expected"),
    [
        (2, 2, "tenant-c, tenant-d caught up"),
        (2, 1, "tenant-c caught up"),
        (2, 0, None),
        (12, 12, "12 tenants (tenant-c, tenant-d, …) caught up"),
        (12, 11, "The rest of sites caught up"),
        (12, 0, None),
    ],
)
def test_a_waiting_tenant_that_was_deleted_did_not_catch_up(waited, left, expected):
    stage = Stage()
    stage.see(rollout([stuck(), done()], [waiting()] * waited))
    stage.see(rollout([done(), done()], [waiting()] * waited), after=MINUTE)
    stage.see(rollout([done(), done()], [done()] * left), after=20 * MINUTE)
    said = [reply for reply in stage.post.thread if "caught up" in reply]
    assert [expected in reply for reply in said] == ([True] if expected else [])
    assert ("caught up" in stage.post.text) is bool(expected)


def test_tenants_that_waited_for_a_slot_are_not_said_to_have_left():
    stage = Stage()
    stage.see(rollout([stuck(), *[waiting()] * 12]))
    stage.see(rollout([done(), *[waiting()] * 12]), after=MINUTE)
    stage.see(rollout([done()] * 13), after=20 * MINUTE)
    assert "The rest of sites caught up 20 min later" in stage.post.text

"""Channel rules hold for what the bot posts by itself."""

import pytest

from bot.errors import UserError
from bot.model.causes import Cause
from bot.model.report import OtherApp
from bot.notify.cards.access_filter import visible_rollout
from bot.notify.channel_rules import ChannelRule, Permissions
from bot.notify.options import Options, Route
from tests.notify.reports import done, down, fault, healthy, held, mixed, odd, rollout, sites, stuck, waiting
from tests.notify.stage import DAY, HOUR, Stage

ROUTES = (Route(channel="#team", owner="S0TEAM"),)
HIDING = [
    ChannelRule("team", sets=("shops",)),
    ChannelRule("#Team", tenants=("tenant-b",)),
    ChannelRule("#team", versions_only=True),
]


@pytest.mark.parametrize("rule", HIDING)
@pytest.mark.parametrize("second", [stuck(), down(), held(), odd(), mixed()])
@pytest.mark.parametrize("first_start", [False, True])
def test_what_a_channel_may_not_see_in_full_goes_to_the_default_channel(rule, second, first_start):
    stage = Stage(routes=ROUTES, rules=(rule,), first_start=first_start)
    stage.see(rollout(done(), second))
    stage.check(after=DAY)
    assert stage.post.channel == "#rollouts"
    assert "Not sent to #team" in stage.post.text


def test_a_burst_in_a_limited_channel_holds_only_its_sets():
    stage = Stage(routes=ROUTES, rules=(ChannelRule("#team", sets=("shops-*",)),))
    stage.see(*(sites(stuck(), name=f"{kind}-{n}") for kind in ("shops", "blogs") for n in range(9)))
    stage.wait(DAY)
    (team,) = (post for post in stage.posts if post.channel == "#team")
    assert "9 sets" in team.text
    assert "blogs" not in repr(team)


def test_an_annotation_gets_past_no_rule():
    stage = Stage(channels=("#team",), tenant_channels=("#acme",),
                  rules=(HIDING[0], ChannelRule("#acme", tenants=("tenant-c",))))  # fmt: skip
    marks = {"channel": "team", "tenant-channel": "acme"}
    stage.see(rollout(done(), stuck(), waiting(), waiting(), annotations=marks))
    stage.wait(HOUR)
    assert [post.channel for post in stage.posts] == ["#rollouts", "#acme"]
    assert "tenant-c" in stage.posts[1].text
    assert "tenant-d" not in stage.posts[1].text


def test_a_rule_that_is_newer_than_a_message_takes_the_incident_away_from_it():
    stage = Stage(routes=ROUTES)
    stage.see(sites(stuck()))
    stage.options = Options(channel="#rollouts", routes=ROUTES, rules=(HIDING[0],))
    stage.restart()
    stage.see(healthy(), after=HOUR)
    old, new = stage.posts
    assert (old.text, old.replies) == ("This incident is no longer followed here.", [])
    assert (new.channel, new.text[0]) == ("#rollouts", "✅")


@pytest.mark.parametrize("rule", HIDING)
def test_the_default_channel_cannot_be_limited(rule):
    with pytest.raises(UserError, match="Remove that rule"):
        Options(channel="#team", rules=(rule,))


def shared_with(rollout_key):
    said = "shops-globex deploys it too."
    other = OtherApp(said, "shops-globex", rollout_key, "Another app deploys it too.")
    command = "argocd app get shops-globex"
    return fault(Cause.SYNC_FAILED, f"It is contested. {said}", next_step=f"Look: {command}", command=command,
                 other_apps=(other,))  # fmt: skip


@pytest.mark.parametrize(("sets", "named"), [(("sites",), False), (("sites", "shops"), True)])
def test_an_app_of_another_set_is_named_only_where_that_set_is_seen(sets, named):
    stage = Stage(routes=ROUTES, rules=(ChannelRule("#team", sets=sets),))
    stage.see(sites(stuck()))
    stage.see(sites(stuck(shared_with("ApplicationSet/argocd/shops"))), after=HOUR)
    assert stage.post.channel == "#team"
    assert "It is contested." in stage.post.text
    assert ("globex" in repr(stage.post.document)) is named
    stage.see(healthy(), after=HOUR)
    assert any("It is contested." in reply for reply in stage.post.thread)
    assert ("globex" in repr(stage.post)) is named


def test_a_channel_for_one_tenant_is_not_told_of_another_app_in_its_own_finding():
    whole = sites(stuck(shared_with("ApplicationSet/argocd/sites")))
    visible = visible_rollout(whole, Permissions((HIDING[1],)))
    assert visible.findings[0].summary == "It is contested. Another app deploys it too."
    assert "globex" not in repr(visible)

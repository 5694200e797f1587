"""Routes, mentions, reminders, acks and mutes."""

import pytest

from bot.model.causes import Cause
from bot.model.report import Visibility
from bot.notify.options import Route
from bot.notify.records import MuteScope
from tests.notify.reports import (
    FIX,
    HEADLINE,
    START,
    done,
    down,
    fault,
    healthy,
    held,
    hook_failure,
    moving,
    rollout,
    sites,
    stuck,
    unseen,
    waiting,
)
from tests.notify.stage import DAY, HOUR, MINUTE, Stage

SITES, TENANT_B = "ApplicationSet/argocd/sites", "argocd/sites-tenant-b"
ROUTES = (
    Route(channel="#gold", owner="S0GOLD", labels={"tier": "gold*"}),
    Route(channel="#shops", sets=("shop-*",)),
    Route(channel="#payments", projects=("pay",)),
)


def minutes(post):
    return [(reply.at - START) / MINUTE for reply in post.replies]


@pytest.mark.parametrize(
    ("state", "channels"),
    [
        (sites(stuck()), ["#rollouts"]),
        (sites(stuck(), name="shop-eu"), ["#shops"]),
        (sites(stuck(project="pay")), ["#payments"]),
        (sites(stuck(labels={"tier": "golden"}), name="shop-eu"), ["#gold"]),
        (sites(stuck(), labels={"tier": "gold"}), ["#gold"]),
        (sites(stuck(labels={"tier": "tin"}), labels={"tier": "gold"}), ["#rollouts"]),
        (rollout([stuck(project="pay"), stuck(), stuck()]), ["#payments", "#rollouts"]),
        (rollout(done(project="pay"), findings=(fault(Cause.GENERATOR_ERROR),)), ["#payments"]),
        (sites(stuck(), annotations={"channel": "Shops"}), ["#shops"]),
        (sites(stuck(annotations={"channel": "#extra"}), name="shop-eu"), ["#extra"]),
    ],
)
def test_an_incident_goes_where_its_tenants_are_routed(state, channels):
    stage = Stage(routes=ROUTES, channels=("#extra",))
    stage.see(state)
    assert [post.channel for post in stage.posts] == channels
    stage.see(healthy(name=state.name))
    assert all(post.replies for post in stage.posts)


def test_an_annotation_chooses_only_among_the_settings_and_a_refusal_is_shown():
    stage = Stage(owner="S0ONCALL", tenant_channels=("#acme",))
    stage.see(sites(down(), annotations={"channel": "#acme", "owner": "here"}))
    assert (stage.post.channel, stage.post.mentions) == ("#rollouts", ["S0ONCALL"])
    assert "Ignored stepwatch.io/channel: “#acme”" in stage.post.text
    assert "Ignored stepwatch.io/owner: “here”" in stage.post.text


def test_an_annotation_names_a_configured_owner():
    stage = Stage(owner="S0ONCALL", owners={"web": "S0WEB"})
    stage.see(sites(down(), annotations={"owner": "@Web"}))
    assert stage.post.mentions == ["S0WEB"]


def test_a_channel_without_logs_gets_no_line_of_one():
    documents = []
    stage = Stage(log_channels=("elsewhere",), on_send=lambda entry, document: documents.append(document))
    for state in (sites(stuck()), sites(moving(FIX)), sites(stuck()), healthy()):
        stage.see(state, after=MINUTE)
    stage.see(*(sites(stuck(), name=f"set-{n}") for n in range(9)), healthy())
    assert len(documents) > 6
    assert HEADLINE not in repr(documents)
    assert "Full log" not in repr(documents)


def test_the_owner_is_mentioned_when_retries_run_out_and_not_before():
    stage = Stage(owner="S0ONCALL")
    stage.see(sites(stuck()))
    assert not stage.post.mentions
    stage.see(sites(stuck(hook_failure(6))), after=5 * MINUTE)
    (reply,) = stage.post.replies
    assert reply.mentions == ["S0ONCALL"]
    assert "Argo CD gave up after 6 attempts." in reply.text
    assert "argocd app sync sites-tenant-b" in reply.text


def test_the_owner_is_mentioned_once_when_a_tenant_goes_down():
    stage = Stage(owner="S0ONCALL")
    for second in (stuck(fault()), down(), stuck(fault()), down()):
        stage.see(sites(second), after=MINUTE)
    (reply,) = stage.post.replies
    assert "tenant-b is down" in reply.text
    assert reply.mentions == ["S0ONCALL"]


@pytest.mark.parametrize("second", [down(), stuck(hook_failure(1, 1))])
def test_what_is_urgent_from_the_start_mentions_the_owner_in_the_post(second):
    stage = Stage(owner="S0ONCALL")
    stage.see(sites(second))
    stage.wait(10 * MINUTE)
    assert (stage.post.mentions, stage.post.replies) == (["S0ONCALL"], [])


def test_reminders_back_off_to_one_a_day():
    stage = Stage(escalate_after=0)
    stage.see(sites(stuck()))
    stage.wait(4 * DAY)
    assert minutes(stage.post) == [30, 90, 210, 450, 930, 1890, 3330, 4770]
    assert "for 1 h 30 min now" in stage.post.thread[1]


@pytest.mark.parametrize(("options", "mentioned"), [({"escalate_to": "U0LEAD"}, "U0LEAD"), ({}, "S0ONCALL")])
def test_an_incident_that_nobody_takes_is_escalated_once(options, mentioned):
    stage = Stage(owner="S0ONCALL", page_after=0, **options)
    stage.see(sites(stuck()))
    stage.wait(8 * HOUR)
    assert minutes(stage.post) == [30, 60, 180, 420]
    assert [reply.mentions for reply in stage.post.replies] == [[], [mentioned], [], []]


def test_reminders_can_be_turned_off():
    stage = Stage(remind_after=0, escalate_after=0)
    stage.see(sites(stuck()))
    stage.wait(DAY)
    assert not stage.post.replies


@pytest.mark.parametrize("second", [unseen(), stuck(sight=Visibility.STALE)])
def test_no_reminder_claims_what_cannot_be_seen(second):
    stage = Stage()
    stage.see(sites(stuck()))
    stage.see(sites(second))
    stage.wait(DAY)
    assert not stage.post.replies


def test_an_ack_shows_who_took_it_and_ends_reminders_but_not_news():
    stage = Stage(owner="S0ONCALL")
    stage.see(sites(stuck()))
    stage.ack()
    assert stage.post.mentions == ["U0ALICE"]
    assert "ack" not in stage.post.buttons
    stage.wait(DAY)
    assert not stage.post.replies
    stage.see(sites(moving(FIX)))
    assert len(stage.post.replies) == 1


def test_a_snooze_silences_the_thread_until_it_ends_while_the_message_stays_true():
    stage = Stage(owner="S0ONCALL")
    stage.see(sites(stuck()))
    stage.snooze(2 * HOUR)
    stage.see(sites(stuck(hook_failure(6))), after=MINUTE)
    assert "Snoozed by" in stage.post.text
    assert "gave up" in stage.post.text
    stage.wait(3 * HOUR)
    assert minutes(stage.post) == [120, 180]
    assert "gave up" in stage.post.thread[0]
    assert [reply.mentions for reply in stage.post.replies] == [["S0ONCALL"], ["S0ONCALL"]]
    assert "Snoozed" not in stage.post.text


def test_a_resolution_is_told_during_a_snooze():
    stage = Stage()
    stage.see(sites(stuck()))
    stage.snooze(2 * HOUR)
    stage.see(healthy(), after=MINUTE)
    assert "Step 2 passed" in stage.post.thread[0]


@pytest.mark.parametrize(("scope", "target"), [(MuteScope.SET, SITES), (MuteScope.TENANT, TENANT_B)])
def test_a_muted_fault_is_kept_and_is_posted_when_the_mute_ends(scope, target):
    stage = Stage()
    stage.mute(scope, target, HOUR)
    stage.see(sites(stuck()))
    assert stage.incident.mute
    assert not stage.posts
    stage.wait(HOUR + MINUTE)
    assert (stage.post.at, stage.post.replies) == (START + HOUR, [])


def test_a_fault_that_ends_while_muted_is_never_posted():
    stage = Stage()
    stage.mute(MuteScope.SET, SITES, HOUR)
    stage.see(sites(stuck()))
    stage.see(healthy(), after=MINUTE)
    stage.wait(DAY)
    assert not stage.posts
    assert stage.incident.archived


def test_unmuting_posts_at_once():
    stage = Stage()
    stage.mute(MuteScope.SET, SITES, HOUR)
    stage.see(sites(stuck()))
    stage.state.mutes.clear()
    assert stage.consider().outbox


def test_a_muted_tenant_does_not_silence_its_neighbour():
    stage = Stage()
    stage.mute(MuteScope.TENANT, TENANT_B, HOUR)
    stage.see(rollout([stuck(), stuck()]))
    assert stage.posts


def behind(second, third=None):
    return rollout(done(), second, (third or waiting)(annotations={"tenant-channel": "acme"}), waiting())


def test_a_tenants_team_hears_that_it_waits_and_nothing_of_the_failure():
    stage = Stage(tenant_channels=("#acme",), owner="S0ONCALL")
    stage.see(behind(down(hook_failure())))
    stage.wait(14 * MINUTE)
    assert len(stage.posts) == 1
    stage.wait(3 * HOUR)
    team = stage.posts[1]
    assert team.channel == "#acme"
    assert "tenant-c is waiting for a change in sites" in team.text
    assert "tenant-c still serves 1.0.0" in team.text
    for secret in ("tenant-b", "tenant-d", "Job/setup", HEADLINE, "S0ONCALL"):
        assert secret not in repr(team.document)
    stage.see(behind(done()))
    assert "is over" in team.text
    stage.see(behind(done(), done), after=HOUR)
    assert "tenant-c now has the change" in team.text
    assert (len(stage.posts), team.replies, team.buttons) == (2, [], [])


def test_a_page_gives_the_impact_and_the_cause_on_the_lock_screen():
    stage = Stage(owner="S0ONCALL")
    stage.see(sites(stuck()))
    stage.wait(11 * MINUTE)
    assert stage.post.replies[0].document.gist == (
        "sites is stuck at step 2 of 4, nobody is down: tenant-b still serves 1.0.0. Open for 10 min now. "
        "Nobody has taken it. tenant-b: PreSync hook Job/setup failed (exit 1)."
    )


def test_a_team_is_not_told_that_it_has_a_change_that_was_reverted():
    stage = Stage(tenant_channels=("#acme",))
    stage.see(behind(stuck()))
    stage.wait(HOUR)
    back = done("1.0.0", wanted_revisions=("e" * 40,))
    stage.see(rollout(back, back, back, back))
    assert stage.posts[1].text.startswith("✅ The change that tenant-c waited for in sites was reverted")


def test_a_team_hears_of_its_muted_tenant_only_when_the_mute_ends():
    stage = Stage(tenant_channels=("#acme",))
    stage.see(behind(stuck()))
    stage.mute(MuteScope.TENANT, "argocd/sites-tenant-c", 2 * HOUR)
    stage.wait(2 * HOUR - MINUTE)
    assert [post.channel for post in stage.posts] == ["#rollouts"]
    assert stage.post.replies, "the fault's own reminders go on"
    stage.wait(2 * MINUTE)
    assert [post.channel for post in stage.posts] == ["#rollouts", "#acme"]


def test_a_team_is_found_by_route_and_hears_of_a_long_intended_wait():
    stage = Stage(routes=(Route(channel="#acme", labels={"customer": "acme"}, tenant_team=True),))
    stage.see(rollout(held(), waiting(labels={"customer": "acme"})))
    stage.wait(5 * HOUR)
    assert [post.channel for post in stage.posts] == ["#rollouts", "#acme"]
    assert "on purpose" in stage.posts[1].text


def test_a_team_route_never_gets_the_alert_itself():
    stage = Stage(routes=(Route(channel="#acme", labels={"customer": "acme"}, tenant_team=True),))
    stage.see(rollout(stuck(labels={"customer": "acme"})))
    stage.wait(HOUR)
    assert stage.post.channel == "#rollouts"

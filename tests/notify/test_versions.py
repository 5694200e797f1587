"""The scheduled version check, the digest and version history."""

import pytest
from msgspec.structs import replace

from bot.model.causes import Cause
from bot.model.report import PodView, Role, State, Verdict, Visibility
from bot.notify.records import Phase, Topic, VersionPeriod
from tests.notify.reports import (
    START,
    done,
    healthy,
    held,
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

DOWN = replace(done(), verdict=Verdict.DOWN, serving=())
BEHIND = replace(done("1.0.0"), verdict=Verdict.BEHIND, wanted_version="1.1.0")


@pytest.mark.parametrize(
    ("tenant", "title", "line"),
    [
        (mixed(), "🟠 sites: tenant-b stays mixed", "tenant-b serves 1.1.0 on 1 pod and 1.0.0 on 1 pod"),
        (BEHIND, "🟠 sites: tenant-b stays behind", "tenant-b serves 1.0.0 on 2 of 2 pods; Git wants 1.1.0."),
        (DOWN, "🔴 sites: tenant-b is down", "no pod serves"),
    ],
)
def test_a_tenant_that_stays_off_is_posted_once_by_the_check_and_resolved(tenant, title, line):
    stage = Stage()
    stage.see(rollout(done(), tenant))
    stage.check(after=14 * MINUTE)
    stage.wait(6 * MINUTE)
    assert not stage.posts
    stage.restart()
    stage.check()
    assert not stage.check(after=5 * MINUTE)
    assert stage.post.text.startswith(title)
    assert line in stage.post.text
    assert "1 of 2 is current, on 1.1.0." in stage.post.text
    stage.see(rollout(done(), done()))
    assert "Over after 25 min. tenant-b serves 1.1.0" in stage.post.thread[0]


def test_only_a_tenant_that_is_down_brings_mentions_and_reminders():
    stage = Stage(owner="S0ONCALL")
    stage.see(rollout(mixed()))
    stage.check(after=HOUR)
    stage.see(rollout(DOWN), after=10 * HOUR)
    assert not stage.post.mentions
    stage.wait(31 * MINUTE)
    assert [reply.mentions for reply in stage.post.replies] == [["S0ONCALL"], []]


def test_drift_is_edited_as_it_changes():
    stage = Stage()
    stage.see(rollout(mixed(), done()))
    stage.check(after=HOUR)
    stage.see(rollout(mixed(), BEHIND))
    stage.check(after=HOUR)
    assert "2 tenants are not current (1 mixed, 1 behind)" in stage.post.text
    stage.see(rollout(done(), BEHIND))
    assert "tenant-b stays behind" in stage.post.text
    assert not stage.post.replies


@pytest.mark.parametrize("second", [moving(), replace(mixed(), progress=moving().progress), held(), unseen()])
def test_waiting_ones_turn_never_alerts(second):
    stage = Stage(held_after=10 * DAY)
    stage.see(sites(second))
    stage.check(after=5 * DAY)
    assert not stage.posts


def test_waiting_in_a_rollout_that_is_over_is_drift():
    stage = Stage()
    stage.see(rollout(done(), waiting(), state=State.ATTENTION))
    stage.check(after=HOUR)
    assert "tenant-b stays behind" in stage.post.text


@pytest.mark.parametrize("between", [done(), unseen()])
def test_the_grace_time_starts_again_after_a_break(between):
    stage = Stage()
    for tenant in (mixed(), between, mixed()):
        stage.see(rollout(tenant), after=10 * MINUTE)
    stage.check(after=10 * MINUTE)
    assert not stage.posts


def test_drift_does_not_resolve_on_missing_data():
    stage = Stage()
    stage.see(rollout(mixed()))
    stage.check(after=HOUR)
    stage.see(rollout(unseen()))
    stage.check(after=DAY)
    assert stage.incident.phase is Phase.UNSEEN


def test_drift_goes_into_the_open_incident_of_its_set():
    stage = Stage(owner="S0ONCALL", remind_after=0, escalate_after=0)
    stage.see(rollout(mixed(), stuck(), waiting()))
    stage.check(after=HOUR)
    assert "Apart from that, tenant-a serves 1.1.0 on 1 pod and 1.0.0 on 1 pod (mixed)." in stage.post.text
    stage.see(rollout(DOWN, stuck(), waiting()))
    assert stage.post.replies[0].mentions == ["S0ONCALL"]
    stage.see(rollout(done(), stuck(), waiting()))
    assert "Apart from that" not in stage.post.text


@pytest.mark.parametrize("notice_after", [MINUTE, 2 * HOUR])
def test_drift_that_a_notice_explains_is_told_once(notice_after):
    stage = Stage(notice_after=notice_after)
    stage.see(rollout(odd(mixed(), Cause.MIXED_DIGESTS)))
    stage.check(after=HOUR)
    stage.check(after=DAY)
    assert "mixed_digests" in stage.post.text


def test_a_tenant_left_behind_with_no_word_on_why_is_drift():
    stage = Stage()
    stage.see(rollout(done(), stuck(findings=()), state=State.ATTENTION))
    stage.check(after=HOUR)
    assert "tenant-b stays behind" in stage.post.text


def test_a_notice_explains_a_tenant_that_was_never_deployed_but_not_an_outage():
    stage = Stage()
    stage.see(rollout(odd(DOWN), odd()))
    stage.check(after=HOUR)
    assert stage.post.text.startswith("🟡")
    stage.see(rollout(odd(DOWN), odd(DOWN)))
    stage.check(after=HOUR)
    assert stage.posts[1].text.startswith("🔴 sites: tenant-b is down")


def test_a_fault_is_not_buried_under_old_drift_which_comes_back_in_its_own_message():
    stage = Stage()
    stage.see(rollout(mixed(), done()))
    stage.check(after=HOUR)
    stage.see(rollout(mixed(), stuck()), after=DAY)
    assert sum(incident.open for incident in stage.incidents.values()) == 1
    stage.see(rollout(mixed(), done()), after=HOUR)
    stage.check(after=HOUR)
    assert [post.text[0] for post in stage.posts] == ["🟠", "✅"]


def served(stage, app="argocd/sites-tenant-a"):
    return stage.state.histories[app].served


def test_history_says_when_each_version_began_to_serve():
    stage = Stage()
    pods = (PodView("web-1", Role.SERVING, "1.0.0", since=START - DAY),)
    stage.see(rollout(done("1.0.0", workloads=(replace(done().workloads[0], pods=pods),))))
    for tenant in (unseen(), DOWN, mixed(), done("1.1.0"), done("1.0.0")):
        stage.see(rollout(tenant), after=2 * HOUR)
    assert served(stage) == (
        VersionPeriod("1.0.0", START - DAY, at_least=True),
        VersionPeriod("1.1.0", START + 6 * HOUR),
        VersionPeriod("1.0.0", START + 10 * HOUR),
    )


def test_a_new_pod_that_flaps_does_not_fill_the_history():
    stage = Stage()
    for _ in range(50):
        stage.see(rollout(done("1.0.0")), after=MINUTE)
        stage.see(rollout(mixed()), after=MINUTE)
    assert [entry.version for entry in served(stage)] == ["1.0.0", "1.1.0"]


def test_history_is_bounded_kept_alive_and_forgotten_with_its_tenant():
    stage = Stage()
    for n in range(100):
        stage.see(rollout(done(f"1.{n}")), after=HOUR)
    assert len(served(stage)) == 30
    assert stage.check(after=20 * DAY).histories
    stage.see(sets_visible=False)
    stage.check()
    assert stage.state.histories
    stage.see()
    stage.check()
    assert not stage.state.histories


def test_the_digest_gives_incidents_laggards_and_versions():
    stage = Stage()
    stage.see(healthy(name="blogs"), sites(stuck()))
    stage.wait(3 * HOUR)
    text = stage.digest().text
    assert "5 of 8 tenants current, 1 open incident" in text
    assert f"sites is stuck at step 2 of 4, for 3 h ({stage.incident.id})" in text
    assert "sites: tenant-b, tenant-c, tenant-d behind on 1.0.0 for 3 h" in text
    assert text.index("sites: 3 on 1.0.0, 1 on 1.1.0") < text.index("blogs: 4 on 1.1.0")


def test_the_digest_says_that_a_tenant_on_the_newest_version_is_finishing_its_update():
    stage = Stage()
    stage.see(rollout(done(), replace(moving(), serving=(("1.1.0", 2),))))
    text = stage.digest().text
    assert text.startswith("📋 Digest: ")
    assert "sites: tenant-b finishing its update" in text


def test_a_tenant_that_was_never_deployed_is_not_called_down():
    stage = Stage(owner="S0ONCALL")
    new = replace(waiting(), verdict=Verdict.DOWN, serving=(), workloads=(), synced_revisions=())
    stage.see(rollout(done(), moving(), new, state=State.ATTENTION))
    stage.check(after=HOUR)
    assert "tenant-c is not deployed yet; waiting for step 2." in stage.post.text
    assert "Nobody is down." in stage.post.text
    assert "no pod serves" not in repr(stage.post)
    assert stage.post.mentions == []


def test_the_digest_does_not_take_workloads_that_it_cannot_read_for_an_outage():
    stage = Stage()
    stage.see(rollout(done(), done(), replace(unseen(), sight=Visibility.FULL), DOWN))
    assert "sites: 2 on 1.1.0, 1 unknown, 1 with no pod serving" in stage.digest().text


def test_a_blind_digest_claims_no_versions():
    stage = Stage()
    stage.see(healthy(), sets_visible=False)
    assert "cannot see" in stage.digest().text
    assert "1.1.0" not in stage.post.text


def test_an_outage_that_grows_leaves_the_summary_of_the_first_start():
    stage, out = Stage(owner="U0OWNER", first_start=True), replace(done(), verdict=Verdict.DOWN, serving=())
    stage.see(rollout([out, done(), done()]))
    stage.check(1000)
    stage.see(rollout([out, out, out]), after=20 * DAY)
    stage.check(1000)
    stage.wait(HOUR)
    assert "3 tenants are down" in stage.posts[-1].text and "U0OWNER" in stage.posts[-1].mentions


def test_a_fault_that_returns_takes_over_from_drift_again():
    stage = Stage()
    stage.see(rollout([mixed(), done()]))
    stage.check(1000)
    for other in (stuck, done, stuck):
        stage.see(rollout([mixed(), other()]), after=60)
    assert [incident.topic for incident in stage.state.incidents.values() if incident.open] == [Topic.FAULT]

"""The right person is woken, once: pages, acks that lapse, steps out of order, and faults that flap."""

import pytest

from bot.model.causes import Cause
from bot.model.report import Severity
from bot.notify.dispatch import restore
from bot.notify.records import TimelineKind
from bot.notify.state import NotifyState
from tests.notify.recorded import show
from tests.notify.reports import (
    FIX,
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

OWNER = "S0ONCALL"
ENDLESS = hook_failure(2, None)
OVERTAKEN = (fault(Cause.STEP_OUT_OF_ORDER, "tenant-c got it before step 2 passed.", severity=Severity.NOTICE),)


@pytest.fixture
def stage():
    return Stage(owner=OWNER, escalate_to="U0LEAD")


def pages(stage):
    """The minutes at which the owner was mentioned in a thread."""
    return [(reply.at - START) / MINUTE for post in stage.posts for reply in post.replies if OWNER in reply.mentions]


def test_a_fault_that_nobody_takes_mentions_its_owner_once_after_ten_minutes(stage):
    stage.see(sites(stuck(ENDLESS)))
    stage.wait(11 * MINUTE)
    stage.restart()
    stage.wait(DAY)
    assert pages(stage) == [10]
    page, reminder, escalation, *_ = stage.post.replies
    assert "for 10 min now. Nobody has taken it." in page.text
    assert "ack" in page.buttons
    assert [(reply.at - START) / MINUTE for reply in (reminder, escalation)] == [30, 60]


@pytest.mark.parametrize("why", ["acked", "off", "ended", "unseen", "intended", "no owner"])
def test_no_page_is_sent_when(why):
    stage = Stage(owner="" if why == "no owner" else OWNER, page_after=0 if why == "off" else 600)
    stage.see(sites(held() if why == "intended" else stuck(ENDLESS)))
    if why == "acked":
        stage.ack()
    if why in ("ended", "unseen"):
        stage.see(healthy() if why == "ended" else sites(unseen()), after=9 * MINUTE)
    stage.wait(5 * HOUR if why == "intended" else 20 * MINUTE)
    assert not any("Nobody has taken it" in reply for reply in stage.post.thread)


@pytest.mark.parametrize(("gives_up", "expected"), [(5, [5]), (15, [10])])
def test_a_page_and_the_end_of_the_retries_wake_the_owner_once_between_them(stage, gives_up, expected):
    stage.see(sites(stuck()))
    stage.see(sites(stuck(hook_failure(6))), after=gives_up * MINUTE)
    stage.wait(10 * MINUTE)
    assert pages(stage) == expected
    assert any("gave up" in reply for reply in stage.post.thread)


def test_an_outage_wakes_an_owner_who_was_paged_before(stage):
    stage.see(sites(stuck(fault())))
    stage.see(sites(down()), after=15 * MINUTE)
    assert pages(stage) == [10, 15]


@pytest.mark.parametrize(("sets", "expected"), [(1, [10]), (3, [])])
def test_a_fault_from_before_the_first_start_pages_unless_it_is_a_line_in_a_summary(sets, expected):
    stage = Stage(owner=OWNER, first_start=True)
    stage.see(*(sites(stuck(ENDLESS), name=f"set-{n}") for n in range(sets)))
    stage.wait(HOUR)
    assert pages(stage) == expected


@pytest.mark.parametrize(
    ("later", "event"),
    [
        ([healthy(), rollout(done(), [stuck(), done()], waiting())], "came back"),
        ([rollout(done(), [down(), done()], waiting())], "got worse"),
        ([rollout(done(), [stuck(), stuck(fault())], waiting())], "got worse"),
        ([rollout(done(), [done(), done()], stuck())], "got worse"),
        ([rollout(done(), [stuck(), done()], done(), findings=OVERTAKEN)], "got worse"),
    ],
    ids=["reopened", "down", "spread", "later step", "out of order"],
)
def test_an_ack_lapses_and_the_owner_is_woken_again(stage, later, event):
    stage.see(rollout(done(), [stuck(), done()], waiting()))
    stage.wait(12 * MINUTE)
    stage.ack()
    for state in later:
        stage.see(state, after=5 * MINUTE)
    assert f"alice took it before it {event}, so it needs taking again." in stage.post.thread[-1]
    assert "ack" in stage.post.replies[-1].buttons
    stage.restart()
    assert ("ack" in stage.post.buttons, "U0ALICE" in stage.post.mentions) == (True, False)
    stage.wait(11 * MINUTE)
    assert len(pages(stage)) == 2
    stage.ack()
    assert stage.post.mentions == ["U0ALICE"]


def test_an_ack_outlasts_retries_a_fix_that_fails_and_an_outage_that_it_covered(stage):
    stage.see(sites(down(hook_failure())))
    stage.ack()
    for second in (stuck(hook_failure(6)), down(hook_failure(6)), moving(FIX), stuck(wanted_revisions=(FIX,))):
        stage.see(sites(second), after=5 * MINUTE)
    assert stage.incident.ack


def test_an_ack_outlasts_the_loss_of_the_store_though_slack_knew_only_some_of_the_tenants(stage):
    stage.see(rollout([down()] * 20))
    stage.ack()
    stage.wait(HOUR)
    markers = [restore.marker(message, [stage.incident]) for message in stage.state.messages.values()]
    stage.state = NotifyState()
    stage.state.apply(restore.rebuild(markers, stage.now))
    (incident,) = stage.engine.consider(stage.state, stage.report, stage.now).incidents.values()
    assert (len(incident.unproven), incident.ack.user) == (20, "U0ALICE")


def test_an_ack_lapses_when_a_second_tenant_goes_down(stage):
    stage.see(rollout([down(), stuck(fault())]))
    stage.ack()
    stage.see(rollout([down(), down()]), after=5 * MINUTE)
    assert stage.incident.ack is None
    assert pages(stage) == []
    stage.wait(10 * MINUTE)
    assert pages(stage) == [15]


@pytest.mark.parametrize("second", [stuck(ENDLESS), moving()])
def test_a_later_step_that_ran_is_said_at_once_and_only_once(stage, second):
    stage.see(sites(stuck(ENDLESS)))
    stage.ack()
    for _ in range(3):
        stage.see(rollout(done(), second, done(), waiting(), findings=OVERTAKEN), after=MINUTE)
    (reply,) = stage.post.replies
    assert reply.text.startswith("🚨 tenant-c got it before step 2 passed.")
    assert (reply.at, reply.mentions, reply.broadcast) == (START + MINUTE, [OWNER], True)


def test_a_recorded_step_that_was_overtaken_is_in_the_first_post(stage):
    show(stage, "step-overtaken")
    assert "🚨" in stage.post.text
    assert "before step 2 passed" in stage.post.text
    assert TimelineKind.OUT_OF_ORDER in [entry.what for entry in stage.incident.timeline]


def test_a_step_that_ran_after_a_recorded_postsync_hook_failed_pages_too():
    stage = Stage(owner=OWNER)
    show(stage, "postsync-hook-failed")
    assert "🚨 Argo CD went on although step 2 failed: tenant-c got this release. Check tenant-c." in stage.post.text
    assert stage.post.mentions == [OWNER]


@pytest.mark.parametrize(
    ("third", "warned"),
    [
        (done(sync_started=START + 30), True),
        (done(sync_started=START - DAY), False),
        (done(sync_started=START + 30, synced_by="alice"), False),
        (done(sync_started=START + 30, tried_revisions=(FIX,)), False),
    ],
    ids=["by Argo CD", "before the pods failed", "by hand", "another commit"],
)
def test_a_later_step_counts_only_if_argo_cd_gave_it_this_release_after_the_failure(stage, third, warned):
    crashing = stuck(fault(Cause.CRASH_LOOP, since=START - 2 * DAY), sync_started=START - 2 * DAY)
    stage.see(rollout(done(), crashing, waiting()))
    stage.see(rollout(done(), crashing, third), after=MINUTE)
    assert (pages(stage), "🚨" in stage.post.text) == ([1] * warned, warned)


@pytest.mark.parametrize("acks", [False, True])
@pytest.mark.parametrize(("broken", "well"), [(5, 16), (12, 20), (2, 50)])
@pytest.mark.parametrize("second", [down(), stuck(hook_failure(6)), stuck(ENDLESS)], ids=["down", "gave up", "endless"])
def test_a_fault_that_flaps_slowly_is_damped_and_says_so(second, broken, well, acks):
    mentions = []
    stage = Stage(
        owner=OWNER, on_send=lambda entry, document: entry.action != "edit" and mentions.append(repr(document))
    )
    while stage.now < START + 6 * HOUR:
        stage.see(sites(second), after=well * MINUTE)
        if acks:
            stage.ack()
        stage.see(healthy(), after=broken * MINUTE)
        stage.restart()
    assert sum(OWNER in sent for sent in mentions) <= 3
    assert len(mentions) <= 8
    _, flapping = stage.posts
    assert sum("It flaps: this has happened 3 times" in reply for reply in flapping.thread) == 1
    stage.see(sites(second), after=well * MINUTE)
    assert "🔁 It flaps" in flapping.text
    stage.see(healthy(), after=MINUTE)
    stage.wait(HOUR)
    assert flapping.thread[-1].startswith("✅")


def test_a_flapping_fault_that_stays_is_still_escalated(stage):
    for _ in range(5):
        stage.see(sites(down()), after=20 * MINUTE)
        stage.see(healthy(), after=MINUTE)
    stage.see(sites(down()), after=20 * MINUTE)
    stage.wait(HOUR)
    assert stage.posts[1].replies[-1].mentions == ["U0LEAD"]
    assert "for 1 h now" in stage.posts[1].thread[-1], "the hours in which it was well do not count"


def test_different_faults_in_a_row_do_not_count_as_flapping(stage):
    for cause in (Cause.CRASH_LOOP, Cause.IMAGE_PULL_FAILED, Cause.UNSCHEDULABLE, Cause.PROBE_FAILING):
        stage.see(sites(stuck(fault(cause))), after=20 * MINUTE)
        stage.see(healthy(), after=MINUTE)
    assert len(stage.posts) == 4

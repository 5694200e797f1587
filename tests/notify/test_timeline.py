"""What the timeline holds for a post-mortem, and what `stats` makes of many."""

import pytest

from bot.model.causes import Cause
from bot.notify.cards import timeline
from bot.notify.cards.stats import stats
from bot.notify.incidents.involvement import Involvement, involvement
from bot.notify.records import TimelineKind
from bot.views.terminal import render
from tests.notify.reports import (
    FIX,
    HEADLINE,
    done,
    fault,
    healthy,
    held,
    hook_failure,
    moving,
    rollout,
    sites,
    stuck,
    waiting,
)
from tests.notify.stage import DAY, HOUR, MINUTE, Stage

GUESS = hook_failure(summary="The Job was deleted, and its log is gone with it.", headline="BackoffLimit", log=None)


def texts(stage):
    return [line.text for line in timeline.lines(stage.incident)]


@pytest.mark.parametrize(
    ("guess", "late"),
    [(GUESS, 0.5), (GUESS, 40), (fault(Cause.SYNC_FAILED, "The sync failed."), 0.5)],
    ids=["at once", "slowly", "another cause"],
)
def test_a_first_guess_is_replaced_by_what_was_found(guess, late):
    stage = Stage()
    stage.see(sites(stuck(guess)))
    stage.see(sites(stuck()), after=late)
    (opened,) = stage.incident.timeline
    assert opened.text.endswith("tenant-b: PreSync hook Job/setup failed (exit 1).")
    assert (opened.quote, stage.post.replies) == (HEADLINE, [])
    assert "hook_failed: 1" in render(stats([stage.incident], "", {}, ""))
    assert "sync_failed" not in render(stats([stage.incident], "", {}, ""))


def test_what_was_found_is_not_replaced_when_the_job_is_deleted_or_the_next_attempt_differs():
    stage = Stage()
    stage.see(sites(stuck()))
    stage.see(sites(stuck(hook_failure(2, headline="disk full"))), after=2)
    stage.see(sites(stuck(GUESS)), after=2)
    opened, attempt, *_ = stage.incident.timeline
    assert (opened.quote, "(exit 1)" in opened.text, attempt.quote) == (HEADLINE, True, "disk full")


def test_each_attempt_is_listed_and_endless_ones_are_summed_up():
    stage = Stage()
    for attempt in range(1, 200):
        stage.see(sites(stuck(hook_failure(attempt, None))), after=MINUTE)
    _, *attempts, summary = texts(stage)
    assert attempts == [f"tenant-b: attempt {n} failed." for n in range(1, 11)]
    assert summary.endswith("Argo CD is at attempt 199.")


def test_it_says_who_waited_how_long_and_who_still_does():
    stage = Stage()
    stage.see(rollout(stuck(), [waiting()] * 20, waiting()))
    stage.see(rollout(done(), [done()] * 19 + [moving(FIX)], waiting()), after=10 * MINUTE)
    stage.see(rollout(done(), [done()] * 20, waiting()), after=5 * MINUTE)
    assert texts(stage)[-1] == "20 tenants (tenant-b, tenant-c, …) in step 2 had waited 15 min."
    assert "Still waiting: tenant-v in step 3, since 2026-09-21 14:13:20." in timeline.as_text(stage.incident)
    stage.wait(2 * DAY)
    assert any("the end of that wait was not seen" in row for row in timeline.as_text(stage.incident))


def test_a_revert_ends_every_wait_and_is_the_fix():
    stage = Stage()
    stage.see(sites(stuck()))
    back = done("1.0.0", wanted_revisions=(FIX,), synced_revisions=(FIX,))
    stage.see(rollout(back, back, back, back), after=10 * MINUTE)
    assert stage.incident.situation.reverted
    assert timeline.as_text(stage.incident)[-2:] == [
        "2026-09-21 14:23:20  tenant-d in step 4 had waited 10 min.",
        "Recovered on commit ccccccc.",
    ]


def test_every_tenant_of_a_large_set_is_known_to_have_failed_or_waited():
    stage = Stage()
    stage.see(rollout(done(), [stuck()] * 80, [waiting()] * 80))
    stage.see(rollout(done(), [done()] * 80, [done()] * 80), after=HOUR)
    roles = [involvement(stage.incident, [t.key], t.name, t.step) for t in stage.report.tenants()]
    assert roles == [None] + [Involvement.FAILED] * 80 + [Involvement.WAITED] * 80


def test_stats_count_alarms_and_take_no_recovery_from_one_that_was_only_closed():
    stage = Stage()
    for to_ack, lasts, finding in ((2, 10, hook_failure()), (4, 20, hook_failure()), (30, 60, fault())):
        stage.see(sites(stuck(finding)), after=DAY)
        stage.wait(to_ack * MINUTE)
        stage.ack()
        stage.see(healthy(), after=(lasts - to_ack) * MINUTE)
    stage.see(sites(held()), after=DAY)
    stage.see(rollout(stuck(), done()), after=DAY)
    stage.hand_over(TimelineKind.CLOSED)
    document = stats(stage.incidents.values(), "in the last 30 d", {"argocd/sites-tenant-b": "tenant-b"}, "")
    assert render(document, buttons=False).splitlines() == [
        "4 incidents in the last 30 d",
        "3 resolved, 1 closed with no recovery seen.",
        "Time to ack: median 4 min, longest 30 min (3 of 4 taken).",
        "Time to recovery: median 20 min, longest 1 h.",
        "Most frequent tenants",
        "• tenant-b: 3",
        "• sites-tenant-a: 1",
        "Most frequent causes",
        "• hook_failed: 3",
        "• image_pull_failed: 1",
    ]

"""The metrics of releases and their steps."""

import pytest

from bot.model.release import Release, ReleaseOutcome, StepTimes
from bot.service.release_metrics import MOST_SETS, ReleaseDurations
from tests.e2e.harness import Recording, running
from tests.e2e.pushed import pushed
from tests.lab.waiting import wait_until
from tests.service.scraping import metric

pytestmark = pytest.mark.io


def test_a_release_is_measured_while_it_runs_and_once_when_it_ends():
    with running("hook-failed-1-before") as (cluster, slack, bot):
        assert metric(bot, "releases_total", outcome="served") == [0]
        cluster.show(pushed())
        cluster.show(Recording("hook-failed-2-retrying"))
        wait_until(lambda: metric(bot, "release_tenants", set="sites") == [1, 3], timeout=30)
        assert 0 < metric(bot, "release_running_seconds", set="sites")[0] < 600

        slack.wait_for_message("is not writable")
        cluster.show(Recording("hook-failed-4-recovered"))
        (seconds,) = wait_until(
            lambda: metric(bot, "last_release_duration_seconds", set="sites", outcome="served"), timeout=30
        )
        assert metric(bot, "release_duration_seconds_sum", outcome="served") == [seconds]
        assert metric(bot, "release_step_duration_seconds_count") == [1, 1, 1, 1]
        assert len(metric(bot, "last_release_step_duration_seconds", set="sites")) == 4
        assert metric(bot, "release_running_seconds") == []


def ended(number, **fields):
    return Release(str(number), f"Application/argocd/{number}", "", 0, ended=9, outcome=ReleaseOutcome.SERVED, **fields)


def counts(durations, name):
    found = (sample for family in durations.totals() for sample in family.samples if sample.name == f"stepwatch_{name}")
    return {next(iter(sample.labels.values())): sample.value for sample in found if sample.value}


def test_labels_stay_bounded_with_many_sets_and_steps():
    durations, steps = ReleaseDurations(), tuple(StepTimes(step, 0, 1) for step in range(1, 41))
    durations.observe({str(number): ended(number, steps=steps) for number in range(300)}, {})
    assert len(durations.last()) == MOST_SETS
    assert set(counts(durations, "release_step_duration_seconds_count")) == {*map(str, range(1, 11)), "later"}


def test_a_time_that_was_not_seen_is_not_measured_and_no_release_counts_twice():
    durations = ReleaseDurations()
    changed = {"1": ended(1, began_estimated=True, steps=(StepTimes(1, 0, 1, estimated=True), StepTimes(2, 1, 9)))}
    durations.observe(changed, {})
    durations.observe(changed, changed)
    assert counts(durations, "releases_total") == {"served": 1}
    assert (counts(durations, "release_duration_seconds_count"), durations.last()) == ({}, {})
    assert counts(durations, "release_step_duration_seconds_sum") == {"2": 8}

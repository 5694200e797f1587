"""Releases that are tracked from recorded clusters, through the real diagnosis."""

import pytest

from bot.model.release import CommitRole, ReleaseOutcome
from tests.notify.recorded import show
from tests.notify.stage import Stage


def test_a_failed_hook_and_its_fix_are_one_release():
    stage = Stage()
    show(stage, "hook-failed-1-before")
    assert not stage.state.releases

    show(stage, "hook-failed-2-retrying")
    (release,) = stage.state.releases.values()
    assert (release.old_versions, release.new_versions, release.stuck_step) == (["1.0.0"], ["1.1.0"], 2)
    assert [tenant.name for tenant in release.tenants if tenant.serves] == ["tenant-a"]
    waiting = release.change_of(release.tenants[-1])
    assert "Deployment/web" in waiting.resources
    assert any(image.endswith(":1.0.0") for image in waiting.old_images)

    show(stage, "hook-failed-4-recovered")
    stage.wait(5)
    (ended,) = stage.state.releases.values()
    assert (ended.id, ended.outcome, ended.new_versions) == (release.id, ReleaseOutcome.SERVED, ["1.1.1"])
    assert [commit.role for commit in ended.commits] == [CommitRole.FIRST, CommitRole.FIX]
    assert ended.versions == ("1.1.0", "1.1.1")
    assert all(tenant.serves and tenant.served for tenant in ended.tenants)
    assert [times.step for times in ended.steps if times.duration is not None] == [1, 2, 3, 4]
    assert any(image.endswith(":1.1.1") for image in ended.change_of(ended.tenants[-1]).new_images)


@pytest.mark.parametrize(
    "name", ["hook-failed-1-before", "hook-failed-4-recovered", "app-in-no-step", "same-tag-two-digests"]
)
def test_what_rests_at_the_first_start_is_no_release(name):
    stage = Stage(first_start=True)
    show(stage, name, after=600)
    stage.restart()
    assert not stage.state.releases


@pytest.mark.parametrize("name", ["hook-failed-3-failed", "postsync-hook-failed", "crash-loop", "image-missing"])
def test_a_release_that_is_found_under_way_has_an_estimated_start(name):
    stage = Stage(first_start=True)
    show(stage, name, after=600)
    (release,) = stage.state.releases.values()
    assert release.began_estimated
    assert release.began < stage.now - 600
    assert release.new_versions[0] == "1.1.0"
    assert release.old_versions == ["1.0.0"] * (name != "postsync-hook-failed")  # There no old pod is left.
    assert release.stuck_since
    assert all(tenant.estimated for tenant in release.tenants if tenant.serves)
    assert len(release.tenants) == release.set_size


def test_a_release_that_passed_while_the_bot_was_away_is_marked_as_not_seen():
    stage = Stage()
    show(stage, "hook-failed-1-before")
    stage.restart_blind()
    show(stage, "hook-failed-4-recovered", after=3600)
    stage.wait(5)
    (release,) = stage.state.releases.values()
    assert (release.outcome, release.old_versions, release.new_versions) == ("served", ["1.0.0"], ["1.1.1"])
    assert (release.began_estimated, release.ended_estimated) == (True, True)
    assert release.began < release.ended < stage.now - 3600

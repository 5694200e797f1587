"""Timelines of clusters that were recorded from real Argo CD."""

import pytest

from bot.model.report import State
from tests.notify.recorded import SNAPSHOTS, show
from tests.notify.stage import HOUR, Stage


def test_the_failed_hook_is_one_message_from_failure_to_recovery():
    stage = Stage(first_start=True, owner="S0ONCALL")
    show(stage, "hook-failed-1-before")
    assert not stage.posts
    show(stage, "hook-failed-2-retrying")
    for words in ("sites", "step 2 of 4", "tenant-b", "Job/setup", "is not writable"):
        assert words in stage.post.document.gist
    for words in ("attempt 2 of 6", "still serves 1.0.0 on 2 of 2 pods", "passed for tenant-a", "tenant-c, tenant-d"):
        assert words in stage.post.text
    stage.restart()
    show(stage, "hook-failed-3-failed")
    show(stage, "hook-failed-4-recovered")
    gave_up, passed = stage.post.replies
    assert gave_up.mentions == ["S0ONCALL"]
    assert "argocd app sync sites-tenant-b" in gave_up.text
    assert "Step 2 passed" in passed.text
    assert "tenant-b serves 1.1.1" in passed.text
    assert "tenant-c, tenant-d caught up" in passed.text
    assert stage.post.text.startswith("✅")


@pytest.mark.parametrize("name", sorted(path.name for path in SNAPSHOTS.iterdir() if path.is_dir()))
def test_each_recorded_problem_is_one_message_however_long_it_lasts(name):
    stage = Stage(first_start=True)
    (rollout,) = show(stage, name, after=HOUR).rollouts
    for _ in range(3):
        stage.check(after=5 * HOUR)
    if rollout.state is State.COMPLETE:
        assert not stage.posts
        return
    first = rollout.findings[0]
    assert first.summary in stage.post.text
    assert rollout.name in stage.post.document.gist
    assert first.tenant in stage.post.document.gist
    assert ("is stuck" in stage.post.text.splitlines()[0]) == (rollout.state is State.STALLED)
    assert stage.post.text.startswith("🔴") == (first.severity == "fault")
    assert not stage.post.replies

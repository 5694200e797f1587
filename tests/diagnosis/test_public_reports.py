"""The states behind fifteen public reports in argoproj/argo-cd, each with the answer that its cause deserves."""

import pytest

from bot.model.argocd import Resource, Task
from bot.model.report import Progress
from bot.model.workloads import Pause
from tests.diagnosis.scenes import FAILED, FIX, NEW, OLD, RETRYING, Scene, hook_task, outline

UP_TO_3_2 = "Application has pending changes, setting status to Waiting."
FLAPPING = "Application has pending changes (spec differs), setting status to Waiting"
WINDOW = "Sync operation blocked by sync window"


@pytest.mark.parametrize(
    ("status", "revisions"),
    [pytest.param("Pending", FIX, id="overtaken revision"), pytest.param("Progressing", NEW, id="lagging entry")],
)
def test_a_healthy_pilot_that_the_set_does_not_count_is_a_disagreement(status, revisions):
    scene = Scene().at_b()
    scene.entry("a", status, revisions)
    assert outline(scene.look()) == ("progressing", 1, "bc", [])
    rollout = scene.look(600)
    assert outline(rollout) == ("stalled", 1, "bc", [("a", "set_status_lags")])
    assert "The tenant is fine" in rollout.findings[0].next_step


def test_an_endless_hook_is_not_blamed_for_a_broken_deployment():
    scene = Scene().at_b()
    refused = Task("Deployment", "web", status="SyncFailed", hook_phase="Failed", message="spec.replicas: Invalid")
    seen = set()
    for attempt in range(20):
        scene.entry("b", "Pending" if attempt % 2 else "Waiting", message=UP_TO_3_2)
        scene.entry("a", "Healthy", message=UP_TO_3_2)
        scene.job("b", "Complete", uid=str(attempt))
        scene.sync("b", "Failed", hook_task("Succeeded"), refused, retry_limit=0)
        seen |= set(scene.look().findings)
        scene.now += 20
        scene.job("b", uid=f"next-{attempt}")
        scene.sync("b", "Running", hook_task(), retry_limit=0)
        assert scene.look().state == "stalled"
    (only,) = seen
    assert (only.cause, only.object, only.retry.attempts) == ("apply_failed", "Deployment/web", None)


def test_a_loop_on_an_early_wave_is_a_stall_although_every_time_is_fresh():
    scene = Scene().at_b()
    for turn in range(70):
        scene.entry("b", "Waiting" if turn % 2 else "Pending", message=FLAPPING)
        scene.sync("b", "Running", Task("ConfigMap", "early", status="Synced"), message="waiting for ConfigMap/early")
        rollout = scene.look()
        scene.now += 10
    assert outline(rollout) == ("stalled", 2, "c", [("b", "no_progress")])
    assert "ConfigMap/early" in rollout.findings[0].excerpt


@pytest.mark.parametrize("phase", ["Running", "Terminating"])
def test_a_closed_window_is_a_hold_and_nobody_is_told_to_terminate(phase):
    scene = Scene().at_b()
    scene.sync("b", phase, hook_task("Failed"), revisions=(), message=WINDOW)
    rollout = scene.look(7200)
    assert outline(rollout) == ("held", 2, "c", [("b", "sync_window")])
    assert not rollout.findings[0].command


@pytest.mark.parametrize("revisions", [pytest.param(OLD, id="changed values"), pytest.param(NEW, id="new commit")])
def test_a_completed_set_with_a_tenant_out_of_sync_needs_attention(revisions):
    scene = Scene()
    scene.app("b", sync_status="OutOfSync", revisions=revisions)
    scene.entry("b", "Healthy", revisions)
    rollout = scene.look(600)
    assert outline(rollout) == ("attention", None, "", [("b", "left_behind")])
    assert rollout.findings[0].command == "argocd app sync b"


def test_two_steps_at_once_are_told_only_when_it_lasts():
    scene = Scene()
    scene.commit()
    for name in "ab":
        scene.entry(name, "Progressing")
        scene.job(name)
        scene.sync(name, "Running", hook_task())
    assert outline(scene.look()) == ("progressing", 1, "c", [])
    assert outline(scene.look(180)) == ("progressing", 1, "c", [(None, "step_out_of_order")])


def test_healthy_counts_only_together_with_its_revision():
    scene = Scene()
    scene.commit()
    scene.entry("a", "Healthy", OLD)
    scene.entry("b", "Pending")
    assert outline(scene.look()) == ("progressing", 1, "bc", [])


def test_tenants_that_bypassed_the_pilot_are_not_said_to_wait():
    scene = Scene()
    scene.commit()
    scene.entry("a", "Healthy")
    scene.finish("b")
    scene.finish("c")
    rollout = scene.look(600)
    assert outline(rollout) == ("attention", None, "", [("a", "left_behind"), (None, "step_out_of_order")])
    assert [tenant.progress for tenant in rollout.tenants[1:]] == [Progress.DONE] * 2


def test_a_hook_that_its_ttl_removed_has_no_known_outcome():
    scene = Scene().at_b()
    scene.sync("b", "Running", hook_task(), message="waiting for completion of hook batch/Job/setup")
    assert scene.look().state == "progressing"
    rollout = scene.look(180)
    assert outline(rollout) == ("stalled", 2, "c", [("b", "hook_vanished")])
    assert rollout.findings[0].command == "argocd app terminate-op b"


def test_retries_of_an_old_commit_are_named_as_what_keeps_the_fix_waiting():
    scene = Scene(steps=[])
    scene.commit(FIX, "b")
    scene.job("b", "Failed", log="relation does not exist")
    scene.sync("b", "Running", hook_task("Failed"), revisions=NEW, message=RETRYING, retry_count=1, username="")
    (found,) = scene.look().findings
    assert (found.cause, found.excerpt) == ("hook_failed", "relation does not exist")
    assert "3333333 has not been tried" in found.next_step
    assert found.command == "argocd app terminate-op b"


def test_a_hook_that_is_no_job_can_be_waited_for_in_vain():
    scene = Scene().at_b()
    scene.sync("b", "Running", hook_task(kind="SealedSecret", name="db", message="sealedsecret/db created"))
    rollout = scene.look(18 * 3600)
    assert outline(rollout) == ("stalled", 2, "c", [("b", "hook_running_long")])
    assert (rollout.findings[0].object, rollout.findings[0].log) == ("SealedSecret/db", None)


@pytest.mark.parametrize("seen", [True, False])
def test_a_paused_canary_holds_the_sync_open_on_purpose(seen):
    scene = Scene().at_b()
    scene.applied("b", health="Suspended")
    scene.rollout("b", phase="Paused", pauses=(Pause("CanaryPauseStep", scene.now),), step_index=1, step_count=4)
    scene.sync("b", "Running", message="waiting for healthy state of argoproj.io/Rollout/web")
    if not seen:
        scene.app("b", cluster=None, resources=(Resource("Rollout", "web", health="Suspended"),))
    rollout = scene.look(7200)
    assert outline(rollout)[:3] == ("held", 2, "c")
    assert rollout.findings[0].object == "Rollout/web"
    assert rollout.tenants[1].verdict == ("mixed" if seen else "unknown")


def test_a_failure_without_detail_is_told_in_argo_cds_words():
    scene = Scene().at_b()
    scene.sync("b", "Failed", message=f"{FAILED} (retried 5 times).", retry_count=5)
    (found,) = scene.look().findings
    assert (found.cause, found.excerpt) == ("sync_failed", FAILED)

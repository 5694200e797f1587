"""A failed hook through retries, restarts, new commits and blindness."""

import pytest
from msgspec.structs import replace

from bot.model.argocd import Task
from bot.model.base import HUB, Kind
from bot.model.evidence import HookLogRef, LogRef
from bot.model.report import Progress, Retry
from bot.model.world import Coverage
from tests.diagnosis.scenes import FAILED, FIX, NEW, RETRYING, Scene, hook_task, outline, template

STALLED = ("stalled", 2, "c", [("b", "hook_failed")])


@pytest.fixture
def scene():
    scene = Scene().at_b()
    scene.job("b")
    scene.sync("b", "Running", hook_task())
    assert outline(scene.look()) == ("progressing", 2, "c", [])
    scene.job("b", "Failed", log="not writable")
    return scene


def next_attempt(scene, **fields):
    scene.look()
    scene.now += 20
    scene.job("b", uid="2")
    scene.sync("b", "Running", hook_task(), retry_count=1, **fields)


def test_the_job_is_believed_before_argo_cd_has_noticed(scene):
    rollout = scene.look()
    assert outline(rollout) == STALLED
    assert rollout.findings[0].retry == Retry(1, 6, True)


def test_a_log_that_is_not_in_yet_is_asked_for(scene):
    scene.world.objects(HUB, "b").logs.clear()
    assert scene.look().findings[0].log_pending
    assert [type(want) for want in scene.wants] == [LogRef]


def test_the_failure_and_its_date_outlast_the_next_attempt_and_a_restart(scene):
    first = scene.look().findings[0]
    next_attempt(scene)
    scene.restart()
    (found,) = scene.look().findings
    assert (found.summary, found.excerpt, found.since) == (first.summary, "not writable", first.since)
    assert found.next_step.endswith("Argo CD will retry 4 more times.")


def test_the_saved_log_is_shown_after_the_job_is_deleted(scene):
    scene.delete_job("b")
    scene.sync("b", "Failed", hook_task("Failed"))
    (found,) = scene.look().findings
    assert (found.summary, found.excerpt) == (
        "PreSync hook Job/setup failed in container web (exit 1).",
        "not writable",
    )


def test_a_hooks_spec_outlives_its_job_but_not_its_commit(scene):
    scene.job("b", "Failed", template=template("1.1.0"))
    scene.look()
    scene.delete_job("b")
    assert scene.tenant("b").hooks[0].template == template("1.1.0")
    scene.sync("b", "Running", hook_task(), revisions=FIX)
    assert scene.tenant("b").hooks[0].template is None


def test_a_log_of_an_earlier_commit_is_not_shown_for_this_one(scene):
    scene.look()
    scene.delete_job("b")
    scene.now += 3600
    scene.commit(FIX, "b")
    scene.sync("b", "Failed", hook_task("Failed"))
    (found,) = scene.look().findings
    assert "not writable" not in found.excerpt
    assert "its log is not available" in found.summary


@pytest.mark.parametrize(("phase", "job_stays"), [("Running", True), ("Running", False), ("Failed", False)])
def test_a_retry_that_only_relabels_the_old_result_does_not_blame_the_fix(scene, phase, job_stays):
    scene.sync("b", "Running", hook_task("Failed"), message=RETRYING, retry_count=1)
    scene.look()
    started = scene.now
    scene.now += 20
    scene.commit(FIX, "b")
    scene.look()
    if not job_stays:
        scene.delete_job("b")
    scene.sync("b", phase, hook_task("Failed"), message=RETRYING, retry_count=2, started=started)
    tenant = scene.tenant("b", after=1)
    assert tenant.tried_revisions == NEW
    assert "3333333 has not been tried." in tenant.findings[0].next_step

    scene.job("b", "Failed", log="disk full", uid="2")
    tenant = scene.tenant("b")
    assert (tenant.tried_revisions, tenant.findings[0].excerpt) == (FIX, "disk full")
    assert "has not been tried" not in tenant.findings[0].next_step


@pytest.mark.parametrize("fails_meanwhile", [False, True])
def test_the_old_failure_is_known_again_after_the_app_waited_its_turn_for_the_fix(scene, fails_meanwhile):
    scene.sync("b", "Running", hook_task("Failed"), message=RETRYING, retry_count=1)
    scene.look()
    started = scene.now
    scene.now += 5
    scene.commit(FIX)
    assert scene.look().findings == ()
    if fails_meanwhile:
        scene.job("b", "Failed", log="not writable", uid="2")
        assert scene.look().findings == ()
    scene.finish("a", FIX, "1.1.1")
    scene.sync("b", "Running", hook_task("Failed"), message=RETRYING, retry_count=2, started=started)
    assert scene.tenant("b").tried_revisions == NEW


@pytest.mark.parametrize("outcome", ["", "Complete"])
@pytest.mark.parametrize("message", [RETRYING, "Retrying operation. Attempt #1"])
def test_the_next_attempts_job_is_not_taken_for_the_one_that_failed(scene, outcome, message):
    between = {"finished": scene.now if message == RETRYING else None, "started": scene.now, "retry_count": 1}
    scene.sync("b", "Running", hook_task("Failed"), message=message, **between)
    (before,) = scene.look().findings
    scene.now += 20
    scene.job("b", outcome, log="all is well", uid="2")
    (after,) = scene.look().findings
    assert (after.summary, after.excerpt) == (before.summary, "not writable")


def test_a_new_commit_gets_a_clean_slate_and_the_whole_stall_time(scene):
    scene.sync("b", "Failed", hook_task("Failed"))
    scene.look(7200)
    scene.commit(FIX, "b")
    assert outline(scene.look()) == ("progressing", 2, "c", [])
    scene.sync("b", "Running", hook_task())  # The failed Job still stands there.
    assert outline(scene.look(60)) == ("progressing", 2, "c", [])


def test_a_hook_that_passes_on_a_retry_is_no_longer_blamed(scene):
    next_attempt(scene)
    scene.job("b", "Complete", uid="2")
    scene.sync("b", "Running", hook_task("Succeeded"), retry_count=1)
    assert scene.tenant("b").progress is Progress.MOVING
    scene.finish("b")
    assert scene.tenant("b").progress is Progress.DONE
    scene.finish("c")
    scene.look()
    assert scene.stored == {}


def test_a_revert_ends_it_although_the_failed_sync_stays_on_record(scene):
    scene.sync("b", "Failed", hook_task("Failed"))
    scene.look()
    scene.app("b", sync_status="Synced", revisions=FIX)
    assert scene.tenant("b").progress is Progress.DONE


def test_argo_cd_is_said_to_rest_only_once_it_does(scene):
    scene.sync("b", "Failed", hook_task("Failed"), retry_count=5, message=FAILED)
    assert scene.look().findings[0].retry is None
    (found,) = scene.look(6).findings
    assert (found.retry, found.command) == (Retry(6, 6, False), "argocd app sync b")


def test_a_set_that_starts_failed_syncs_again_is_never_said_to_rest(scene):
    for _ in range(4):
        scene.sync("b", "Failed", hook_task("Failed"), retry_count=5)
        retry = scene.look().findings[0].retry
        assert retry is None or retry.will_retry
        scene.now += 1
        scene.sync("b", "Running", hook_task("Failed"), retry_count=1, message=RETRYING)
        (found,) = scene.look().findings
    assert (found.retry.attempts, found.retry.will_retry, found.command) == (None, True, "")


@pytest.mark.parametrize("restarts", [1, 9])
def test_a_sync_that_stays_failed_rests_however_often_it_was_started_again(scene, restarts):
    for _ in range(restarts + 1):
        scene.now += 1
        scene.sync("b", "Failed", hook_task("Failed"), retry_count=5)
        scene.look()
    assert scene.look(30).findings[0].command == "argocd app sync b"


def test_a_cluster_that_is_away_is_not_a_broken_manifest():
    scene = Scene().at_b()
    away = Task("ConfigMap", "settings", status="SyncFailed", message="failed to discover: connection refused")
    scene.sync("b", "Running", away, retry_count=1, message=RETRYING)
    assert scene.look().findings == ()
    scene.sync("b", "Running", away, retry_count=2, message=RETRYING)
    assert outline(scene.look()) == ("stalled", 2, "c", [("b", "cluster_unreachable")])


def test_a_failed_postsync_hook_stands_until_something_is_synced():
    scene = Scene()
    scene.job("b", "Failed", log="500", hook="smoke")
    scene.sync("b", "Failed", hook_task("Failed", "smoke", "PostSync"))
    scene.app("b", revisions=NEW)
    rollout = scene.look()
    assert outline(rollout) == ("attention", None, "", [("b", "hook_failed")])
    assert "That was at 1111111" in rollout.findings[0].summary


def test_a_syncfail_hook_does_not_hide_what_set_it_off(scene):
    scene.sync("b", "Failed", hook_task("Failed", "clean-up", "SyncFail"), hook_task("Failed"))
    assert [found.object for found in scene.look().findings] == ["Job/setup"]


@pytest.mark.parametrize("kind", [Kind.POD, Kind.APPLICATION])
def test_stale_data_proves_no_recovery(scene, kind):
    scene.look()
    scene.world.cover(HUB, kind, Coverage.STALE)
    scene.finish("b")
    tenant = scene.tenant("b")
    assert (tenant.progress, tenant.verdict, tenant.sight) == ("stuck", "unknown", "stale")
    scene.world.cover(HUB, kind, Coverage.FRESH)
    assert scene.tenant("b").progress is Progress.DONE


def test_without_access_the_hub_tells_of_the_failure_and_is_asked_for_the_log():
    scene = Scene(ask_argocd=True).at_b()
    scene.app("b", cluster=None, destination="spoke")
    scene.sync("b", "Failed", hook_task("Failed", message="Job has reached the specified backoff limit"))
    rollout = scene.look()
    assert outline(rollout) == ("stalled", 2, "c", [("b", "hook_failed"), (None, "cannot_see")])
    assert rollout.tenants[1].verdict == "unknown"
    assert any(isinstance(want, HookLogRef) for want in scene.wants)


def test_a_set_whose_pods_cannot_be_seen_is_never_complete():
    scene = Scene()
    scene.app("b", cluster=None, destination="spoke")
    assert outline(scene.look()) == ("unknown", None, "", [(None, "cannot_see")])


@pytest.mark.parametrize("job_is_seen", [True, False])
def test_the_log_of_the_attempt_that_passed_does_not_replace_that_of_the_failure(scene, job_is_seen):
    scene.sync("b", "Running", hook_task("Failed"), retry_count=1, message=RETRYING, finished=scene.now)
    scene.look()
    logs = scene.world.objects(HUB, "b").logs
    (failed,) = logs.values()
    logs.clear()
    scene.delete_job("b")
    if job_is_seen:
        scene.job("b", uid="2")
    ref = replace(failed.ref, pod="setup-2", pod_uid="2", owner_uid="2")
    scene.world.put_log(replace(failed, ref=ref, exit_code=0, excerpt="0 changes", headline="0 changes"))
    assert scene.look().findings[0].excerpt == "not writable"

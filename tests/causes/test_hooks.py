from bot.model.causes import Cause
from bot.model.report import State
from tests.causes.stage import NEW, OLD, A, B, side_by_side, web
from tests.lab.manifests import SETUP_FAILS, container, hook, image
from tests.lab.node.script import Script
from tests.lab.waiting import wait_until

CAUSE = "config/system/settings.php is not writable."
WAITS_FOR_LOCK = Script(log="Waiting for lock on table be_users ...", hangs=True)
PROXY = Script(log="proxy: error reading from upstream, will try again", hangs=True)
SLOW_RETRIES = {"limit": 5, "backoff": {"duration": "10m", "maxDuration": "10m"}}


def break_hook(stage, *hooks, **fields):
    return stage.break_first_tenant(web(NEW, *hooks), **fields)


def failing(**fields):
    return hook(NEW, SETUP_FAILS, **fields)


def expect_failed_setup(stage, platform, about="Job/setup", **verdict):
    return stage.expect(platform, Cause.HOOK_FAILED, about=about, quotes=CAUSE, **verdict)


def wait_for_running_hook(platform):
    def running():
        pods = [pod for pod in platform.objects("Pod", A) if pod["metadata"]["name"].startswith("setup")]
        return any(pod["status"]["phase"] == "Running" for pod in pods)

    wait_until(running, "the hook to run", timeout=240, every=0.5)


@side_by_side
def test_failed_hook_is_reported_while_argocd_still_retries(stage):
    platform = break_hook(stage, failing(), retry=SLOW_RETRIES)
    finding = expect_failed_setup(stage, platform, says="exit 1")
    assert finding.definite
    assert (finding.retry.will_retry, finding.retry.attempts) == (True, 6)
    assert stage.tenant(platform, A).serving == ((OLD, 1),)


@side_by_side
def test_spent_retries_call_for_a_manual_sync(stage):
    platform = break_hook(stage, failing(), retry={"limit": 1, "backoff": {"duration": "1s"}})
    platform.wait_failed(A)
    expect_failed_setup(stage, platform)

    def check(rollout):
        (finding,) = rollout.findings
        assert finding.retry and not finding.retry.will_retry
        assert finding.command.startswith("argocd app sync ")
        assert platform.app(A) in finding.command

    stage.holds(platform.name, check)


@side_by_side
def test_endless_retries_are_said_to_be_endless(stage):
    platform = break_hook(stage, failing(), retry=SLOW_RETRIES | {"limit": -1})
    finding = expect_failed_setup(stage, platform)
    assert (finding.retry.will_retry, finding.retry.attempts) == (True, None)


@side_by_side
def test_job_that_keeps_trying_is_reported_before_it_fails(stage):
    platform = break_hook(stage, failing(backoffLimit=20))
    expect_failed_setup(stage, platform)
    assert "conditions" not in platform.objects("Job", A)[0]["status"]


@side_by_side
def test_later_wave_is_blamed_and_not_the_hook_that_passed(stage):
    late = failing(name="migrate", phase="Sync", annotations={"argocd.argoproj.io/sync-wave": "-1"})
    expect_failed_setup(stage, break_hook(stage, hook(NEW), late), about="Job/migrate")


@side_by_side
def test_sync_fail_hook_does_not_hide_the_first_failure(stage):
    cleanup = hook(NEW, Script(log="cannot reach the pager", exit=2), name="alert", phase="SyncFail")
    expect_failed_setup(stage, break_hook(stage, failing(), cleanup))


@side_by_side
def test_post_sync_failure_is_reported_though_the_set_completed(stage):
    smoke = hook(NEW, Script(log="smoke test failed: /checkout answered 500", exit=1), name="smoke", phase="PostSync")
    platform = break_hook(stage, smoke)
    verdict = {"state": State.ATTENTION, "step": None, "blocked": ()}
    stage.expect(platform, Cause.HOOK_FAILED, about="Job/smoke", quotes="/checkout answered 500", **verdict)


@side_by_side
def test_bare_pod_hook(stage):
    expect_failed_setup(stage, break_hook(stage, failing(kind="Pod")), about="Pod/setup")


@side_by_side
def test_helm_hook(stage):
    expect_failed_setup(stage, break_hook(stage, failing(phase="", annotations={"helm.sh/hook": "pre-upgrade"})))


@side_by_side
def test_hook_with_a_generated_name(stage):
    expect_failed_setup(stage, break_hook(stage, failing(name="setup-")), about="Job/setup-")


@side_by_side
def test_hook_of_another_kind_that_never_finishes(stage):
    claim = {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": "scratch", "annotations": {"argocd.argoproj.io/hook": "PreSync"}},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    }
    platform = break_hook(stage, claim)
    platform.wait(A, lambda status: "PersistentVolumeClaim" in status["operationState"]["message"])
    stage.lose_patience(platform)
    stage.expect(platform, Cause.HOOK_RUNNING_LONG, about="PersistentVolumeClaim/scratch")


@side_by_side
def test_failed_init_container_gives_the_log(stage):
    job = hook(NEW, pod={"initContainers": [container("prepare", NEW, SETUP_FAILS)]})
    assert expect_failed_setup(stage, break_hook(stage, job), says="prepare").log.container == "prepare"


@side_by_side
def test_second_container_gives_the_log_when_the_first_passed(stage):
    job = hook(NEW, pod={"containers": [container("migrate", NEW, SETUP_FAILS)]})
    assert expect_failed_setup(stage, break_hook(stage, job)).log.container == "migrate"


@side_by_side
def test_native_sidecar_that_is_killed_is_not_blamed(stage):
    proxy = container("proxy", NEW, Script(log=PROXY.log, stops_after=9), restartPolicy="Always")
    job = failing(pod={"initContainers": [proxy], "terminationGracePeriodSeconds": 1})
    assert expect_failed_setup(stage, break_hook(stage, job)).log.container == "setup"


@side_by_side
def test_failure_behind_a_sidecar_that_keeps_the_job_open(stage):
    job = failing(pod={"containers": [container("proxy", NEW, PROXY)]})
    assert expect_failed_setup(stage, break_hook(stage, job)).log.container == "setup"


@side_by_side
def test_sidecar_that_keeps_a_finished_job_open(stage):
    platform = break_hook(stage, hook(NEW, pod={"containers": [container("istio-proxy", NEW, PROXY)]}))
    wait_for_running_hook(platform)
    stage.lose_patience(platform)
    stage.expect(platform, Cause.HOOK_SIDECAR_RUNNING, about="Job/setup", says="istio-proxy")


@side_by_side
def test_hook_killed_for_memory(stage):
    script = Script(log="Loading 4,000,000 rows", out_of_memory=True)
    platform = break_hook(stage, hook(NEW, script, main={"resources": {"limits": {"memory": "128Mi"}}}))
    stage.expect(platform, Cause.HOOK_OUT_OF_MEMORY, about="Job/setup", quotes="Loading 4,000,000 rows")


@side_by_side
def test_hook_killed_by_its_deadline(stage):
    platform = break_hook(stage, hook(NEW, WAITS_FOR_LOCK, activeDeadlineSeconds=8), retry=SLOW_RETRIES)
    stage.expect(platform, Cause.HOOK_DEADLINE_EXCEEDED, about="Job/setup", quotes="be_users")


@side_by_side
def test_hook_that_cannot_pull_its_image(stage):
    platform = break_hook(stage, hook("1.1.9", Script(pull="not_found")))
    stage.expect(platform, Cause.HOOK_CANNOT_START, about="Job/setup", says=image("1.1.9"))


@side_by_side
def test_hook_that_lacks_a_secret(stage):
    platform = break_hook(stage, hook(NEW, main={"envFrom": [{"secretRef": {"name": "database"}}]}))
    stage.expect(platform, Cause.HOOK_CANNOT_START, about="Job/setup", says="database")


@side_by_side
def test_hook_whose_pod_is_never_created(stage):
    platform = break_hook(stage, hook(NEW, pod={"serviceAccountName": "migrator"}))
    stage.expect(platform, Cause.HOOK_NOT_CREATED, about="Job/setup", says="migrator")


@side_by_side
def test_suspended_hook(stage):
    platform = break_hook(stage, hook(NEW, suspend=True))
    stage.expect(platform, Cause.HOOK_SUSPENDED, about="Job/setup", state=State.HELD)


@side_by_side
def test_hook_that_runs_too_long_shows_what_it_waits_for(stage):
    platform = break_hook(stage, hook(NEW, WAITS_FOR_LOCK))
    wait_for_running_hook(platform)
    stage.expect_quiet(platform, State.PROGRESSING, step=1, blocked=[B])
    stage.lose_patience(platform)
    stage.expect(platform, Cause.HOOK_RUNNING_LONG, about="Job/setup", quotes="be_users")


@side_by_side
def test_long_migration_inside_its_own_deadline_is_no_alarm(stage):
    platform = break_hook(stage, hook(NEW, WAITS_FOR_LOCK, activeDeadlineSeconds=3600))
    wait_for_running_hook(platform)
    stage.lose_patience(platform)
    overdue = stage.audience.report.at + 5

    def check(rollout):
        assert stage.audience.report.at > overdue
        assert rollout.state in (State.PROGRESSING, State.HELD)

    stage.holds(platform.name, check)


@side_by_side
def test_finished_hook_that_argocd_still_waits_for(stage):
    argocd = stage.own_argocd()
    platform = break_hook(stage, hook(NEW, Script(hangs=True, until="mended")), argocd=argocd)
    wait_for_running_hook(platform)
    platform.wait(A, lambda status: status["operationState"]["message"].endswith("Job/setup"))
    argocd.app_controller.stop()
    platform.mend(A)
    wait_until(lambda: platform.objects("Job", A)[0]["status"]["completionTime"], every=0.5)
    stage.lose_patience(platform)
    stage.expect(platform, Cause.HOOK_RESULT_UNSEEN, about="Job/setup")


@side_by_side
def test_vanished_hook_that_argocd_still_waits_for(stage):
    platform = break_hook(stage, hook(NEW, WAITS_FOR_LOCK))
    wait_for_running_hook(platform)
    platform.wait(A, lambda status: status["operationState"]["message"].endswith("Job/setup"))
    platform.cluster.patch("Job", "setup", platform.app(A), {"metadata": {"finalizers": None}})
    platform.cluster.delete("Job", "setup", platform.app(A))
    stage.lose_patience(platform)
    stage.expect(platform, Cause.HOOK_VANISHED, about="Job/setup")


def expect_log_to_outlive_its_pod(stage, job):
    platform = break_hook(stage, job)
    platform.wait_failed(A)
    wait_until(lambda: all(pod["metadata"]["name"].startswith("web") for pod in platform.objects("Pod", A)), every=0.5)
    expect_failed_setup(stage, platform)


@side_by_side
def test_delete_policy_does_not_lose_the_log(stage):
    policy = {"argocd.argoproj.io/hook-delete-policy": "HookFailed,BeforeHookCreation"}
    expect_log_to_outlive_its_pod(stage, failing(annotations=policy))


@side_by_side
def test_restart_on_failure_does_not_lose_the_log(stage):
    expect_log_to_outlive_its_pod(stage, failing(backoffLimit=1, pod={"restartPolicy": "OnFailure"}))


@side_by_side
def test_time_to_live_does_not_lose_the_log(stage):
    expect_log_to_outlive_its_pod(stage, failing(ttlSecondsAfterFinished=0))


@side_by_side
def test_old_failure_is_not_blamed_on_the_new_revision(stage):
    platform = break_hook(stage, failing(name="setup-"))
    expect_failed_setup(stage, platform, about="Job/setup-")
    platform.wait_failed(A)
    platform.release(web("1.1.1", hook("1.1.1", Script(hangs=True, until="mended"), name="setup-")), {B: web("1.1.1")})
    platform.wait(A, lambda status: status["operationState"]["syncResult"]["revision"] == platform.revision)
    stage.expect_quiet(platform, State.PROGRESSING, step=1, blocked=[B])

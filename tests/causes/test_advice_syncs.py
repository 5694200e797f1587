"""Syncs that cannot pass as they are. Each scenario does what the finding says, and sees the rollout recover."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from bot.model.causes import Cause
from bot.model.report import State
from tests.causes.stage import NEW, OLD, A, B, side_by_side, web
from tests.lab.manifests import SETUP_FAILS, config_map, container, hook, site
from tests.lab.node.script import Script
from tests.lab.platform import unique
from tests.lab.waiting import wait_until

pytestmark = pytest.mark.advice

NOTHING_HELD_UP = {"state": State.ATTENTION, "step": None, "blocked": ()}
KEPT_ON_FAILURE = {"argocd.argoproj.io/hook-delete-policy": "HookSucceeded"}


def wave(number, **more):
    return {"argocd.argoproj.io/sync-wave": str(number), **more}


def push_and_end_the_sync(stage, platform, found, manifests):
    assert "terminate-op" in found.command
    platform.commit(web(NEW), {A: manifests})
    platform.refresh()
    stage.run(found.command)
    stage.expect_recovery(platform)


@side_by_side
def test_job_that_cannot_be_changed(stage):
    before = web(OLD, hook(OLD, name="init", phase=""))
    platform = stage.break_first_tenant(web(NEW, hook(NEW, name="init", phase="")), before=before)
    stage.run(stage.expect_last_word(platform, Cause.APPLY_FAILED, says="spec.template cannot be changed").command)
    stage.expect_recovery(platform)


@side_by_side
def test_stateful_set_that_cannot_be_changed(stage):
    before = web(OLD, kind="StatefulSet", serviceName="web")
    platform = stage.break_first_tenant(web(NEW, kind="StatefulSet", serviceName="headless"), before=before)
    stage.run(stage.expect_last_word(platform, Cause.APPLY_FAILED, says="cannot be changed").command)
    stage.expect_recovery(platform)


@side_by_side
def test_failed_hook_that_is_left_behind(stage):
    platform = stage.break_first_tenant(web(NEW, hook(NEW, SETUP_FAILS, annotations=KEPT_ON_FAILURE)))
    found = stage.expect_last_word(platform, Cause.HOOK_FAILED)
    platform.mend(A)
    stage.run(found.command)
    stage.expect_recovery(platform)


@side_by_side
def test_fix_that_meets_the_failed_hook(stage):
    platform = stage.break_first_tenant(web(NEW, hook(NEW, SETUP_FAILS, annotations=KEPT_ON_FAILURE)))
    stage.expect_last_word(platform, Cause.HOOK_FAILED)
    platform.release(web(NEW), {A: web(NEW, hook(NEW, annotations=KEPT_ON_FAILURE))})
    stage.run(stage.expect_last_word(platform, Cause.HOOK_NOT_CREATED, says="left its Job behind").command)
    stage.expect_recovery(platform)


@side_by_side
def test_sidecar_that_holds_a_hook_until_its_deadline(stage):
    proxy = container("tunnel", NEW, Script(hangs=True))
    platform = stage.break_first_tenant(web(NEW, hook(NEW, pod={"containers": [proxy]}, activeDeadlineSeconds=10)))
    stage.expect_last_word(platform, Cause.HOOK_SIDECAR_RUNNING, says="sidecar tunnel kept it open")
    native = {"initContainers": [proxy | {"restartPolicy": "Always"}]}
    platform.release(web(NEW), {A: web(NEW, hook(NEW, pod=native))})
    stage.expect_recovery(platform)


@side_by_side
def test_dry_run_after_a_failed_hook(stage):
    platform = stage.break_first_tenant(site(NEW, SETUP_FAILS))
    stage.expect_last_word(platform, Cause.HOOK_FAILED)
    stage.run(f"argocd app sync {platform.app(A)} --dry-run")
    found = stage.expect_last_word(platform, Cause.HOOK_FAILED, says="dry run", quotes="is not writable")
    platform.mend(A)
    stage.run(found.command)
    stage.expect_recovery(platform)


def needs_what_comes_later(stage, job, needed):
    platform = stage.break_first_tenant(web(NEW, job, needed))
    found = stage.expect(platform, Cause.ORDER_DEADLOCK, about="Job/setup", says=f"It needs {needed['kind']}/migrator")
    early = {"name": "migrator", "annotations": wave(-1, **{"argocd.argoproj.io/hook": "PreSync"})}
    push_and_end_the_sync(stage, platform, found, web(NEW, job, needed | {"metadata": early}))


@side_by_side
def test_hook_that_needs_a_later_account(stage):
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "migrator"}}
    needs_what_comes_later(stage, hook(NEW, pod={"serviceAccountName": "migrator"}), account)


@side_by_side
def test_hook_that_needs_a_later_config_map(stage):
    job = hook(NEW, main={"envFrom": [{"configMapRef": {"name": "migrator"}}]})
    needs_what_comes_later(stage, job, config_map("migrator"))


@side_by_side
def test_claim_a_wave_ahead_of_its_pod(stage):
    cluster, zonal = stage.lab.cluster, unique("zonal")
    header = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": zonal}}
    cluster.apply(header | {"provisioner": "disk.example.org", "volumeBindingMode": "WaitForFirstConsumer"})
    stage.callback(cluster.delete, "StorageClass", zonal)
    size = {"storageClassName": zonal, "accessModes": ["ReadWriteOnce"]}

    def manifests(number):
        metadata = {"name": "uploads", "annotations": wave(number)}
        spec = size | {"resources": {"requests": {"storage": "1Gi"}}}
        claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}
        return web(NEW, claim, pod={"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "uploads"}}]})

    platform = stage.break_first_tenant(manifests(-1))
    found = stage.expect(platform, Cause.ORDER_DEADLOCK, about="PersistentVolumeClaim/uploads", says="Deployment/web")
    platform.commit(web(NEW), {A: manifests(0)})
    platform.refresh()
    stage.run(found.command)
    # The test provisions the volume, as a driver does once a pod uses the claim.
    wait_until(lambda: len(platform.objects("Pod", A)) == 2, "the claim's first pod", timeout=180, every=0.5)
    spec = size | {"capacity": {"storage": "1Gi"}, "csi": {"driver": "disk.example.org", "volumeHandle": zonal}}
    spec["claimRef"] = {"namespace": platform.app(A), "name": "uploads"}
    cluster.apply({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": zonal}, "spec": spec})
    stage.expect_recovery(platform)


@side_by_side
def test_pods_that_wait_for_their_own_hook(stage):
    waits = container("await-schema", NEW, Script(log="waiting for the migration", hangs=True, until="mended"))

    def manifests(phase):
        return web(NEW, hook(NEW, name="migrate", phase=phase), pod={"initContainers": [waits]})

    platform = stage.break_first_tenant(manifests("PostSync"))
    wait_until(lambda: len(platform.objects("Pod", A)) == 2, timeout=240, every=0.5)
    stage.lose_patience(platform)
    found = stage.expect(platform, Cause.INIT_CONTAINER_STUCK, says="runs only once these pods are healthy")
    stage.regain_patience(platform)
    platform.commit(web(NEW), {A: manifests("PreSync")})
    platform.refresh()
    with ThreadPoolExecutor() as pool:
        following = pool.submit(stage.run, found.command)
        wait_until(lambda: platform.objects("Job", A)[0]["status"]["completionTime"], "the migration", every=1)
        platform.mend(A)
        following.result()
    stage.expect_recovery(platform)


@side_by_side
def test_running_migration_gets_a_warning_that_is_true(stage):
    platform = stage.break_first_tenant(web(NEW, hook(NEW, Script(log="copying rows", hangs=True))))
    platform.wait(A, lambda status: status["operationState"]["message"].endswith("Job/setup"))
    stage.lose_patience(platform)
    found = stage.expect(platform, Cause.HOOK_RUNNING_LONG, quotes="copying rows")
    assert "ending the sync kills PreSync hook Job/setup" in found.next_step
    stage.regain_patience(platform)
    push_and_end_the_sync(stage, platform, found, web(NEW))
    assert not any(job["status"].get("active") for job in platform.objects("Job", A))


@side_by_side
def test_resource_that_must_not_be_pruned(stage):
    kept = config_map("legacy", annotations={"argocd.argoproj.io/sync-options": "Prune=false"})
    platform = stage.break_first_tenant(web(NEW), before=web(OLD, kept))
    stage.run(stage.expect(platform, Cause.STILL_OUT_OF_SYNC, says="Prune=false").command)
    stage.expect_recovery(platform)


@side_by_side
def test_resource_that_no_sync_prunes(stage):
    no_pruning = {"syncPolicy": {"automated": {}, "syncOptions": ["Validate=false"]}}
    platform = stage.break_first_tenant(web(NEW), before=web(OLD, config_map("legacy")), app_spec=no_pruning)
    stage.run(stage.expect(platform, Cause.STILL_OUT_OF_SYNC, says="legacy").command)
    stage.expect_recovery(platform)


@side_by_side
def test_resource_in_two_apps(stage):
    platform = stage.platform()
    platform.start(web(OLD))
    platform.release(web(NEW, config_map("routes", namespace=platform.app(A))))
    stage.expect(platform, Cause.RESOURCE_IN_TWO_APPS, says=f"Application {platform.app(B)}", **NOTHING_HELD_UP)
    platform.release(web(NEW, config_map("routes")), {B: web(NEW, config_map("routes-b"))})
    stage.expect_recovery(platform)


@side_by_side
def test_app_that_is_not_reconciled(stage):
    skip, platform = "argocd.argoproj.io/skip-reconcile", stage.platform()
    platform.application_set["spec"]["preservedFields"] = {"annotations": [skip]}
    platform.start(web(OLD))
    change = {"metadata": {"annotations": {skip: "true"}}}
    platform.hub.patch("Application", platform.app(A), platform.argocd.namespace, change)
    platform.commit(web(NEW))
    platform.refresh(B)
    platform.wait_complete(B)
    stage.run(stage.expect(platform, Cause.RECONCILE_SKIPPED, **NOTHING_HELD_UP).command)
    platform.refresh(A)
    stage.expect_recovery(platform)


@side_by_side
def test_app_that_is_synced_back_by_hand(stage):
    platform = stage.platform()
    platform.start(web(OLD))
    old = platform.revision
    platform.release(web(NEW))
    platform.wait_complete()
    stage.run(f"argocd app sync {platform.app(A)} --revision {old}")
    found = stage.expect(platform, Cause.SYNCED_TO_OLDER_REVISION, says=old[:7], **NOTHING_HELD_UP)
    stage.run(found.command)
    stage.expect_recovery(platform)

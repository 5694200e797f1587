"""Resources other than workloads that hold a real Argo CD up. Each scenario follows the advice, and recovers."""

import shlex
import time

from bot.model.causes import Cause
from bot.model.report import State
from tests.causes.stage import NEW, OLD, A, side_by_side, web
from tests.lab.manifests import config_map, definition, hook
from tests.lab.node.script import Script
from tests.lab.waiting import wait_until

EXPORT_FAILS = Script(log="exporting\nFATAL: bucket invoices does not exist", exit=1, until="mended")
CERTIFICATE = {"apiVersion": "cert-manager.io/v1", "kind": "Certificate", "metadata": {"name": "tls"}}


def set_status(platform, status):
    path = f"/apis/cert-manager.io/v1/namespaces/{platform.app(A)}/certificates/tls/status"
    wait_until(lambda: platform.cluster.request("PATCH", path, {"status": status}, "application/merge-patch+json"))


@side_by_side
def test_a_wave_waits_for_a_custom_resource(stage):
    stage.lab.cluster.apply(definition("cert-manager.io", "Certificate", "certificates", "v1", status=True))
    first = CERTIFICATE | {"metadata": {"name": "tls", "annotations": {"argocd.argoproj.io/sync-wave": "-1"}}}
    platform = stage.break_first_tenant(web(NEW, first))
    set_status(platform, {"conditions": [{"type": "Issuing", "status": "True", "message": "The order is pending"}]})
    stage.lose_patience(platform)
    stage.expect(platform, Cause.RESOURCE_NOT_READY, about="Certificate/tls", quotes="The order is pending")
    set_status(platform, {"conditions": [{"type": "Ready", "status": "True", "message": "Issued"}]})
    platform.wait_complete()


@side_by_side
def test_a_finalizer_holds_a_prune(stage):
    held = config_map("legacy", finalizers=["example.org/keep"], annotations={"argocd.argoproj.io/sync-wave": "-1"})
    platform = stage.break_first_tenant(web(NEW), before=web(OLD, held))
    stage.lose_patience(platform)
    stage.expect(platform, Cause.DELETION_BLOCKED, about="ConfigMap/legacy", says="finalizer example.org/keep")
    platform.cluster.patch("ConfigMap", "legacy", platform.app(A), {"metadata": {"finalizers": None}})
    platform.wait_complete()


@side_by_side
def test_a_cron_jobs_failed_run_holds_the_step_until_a_run_succeeds(stage):
    template = {"spec": hook(OLD, EXPORT_FAILS, name="export", phase="")["spec"]}
    cron_job = {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "export"}}
    cron_job["spec"] = {"schedule": "0 0 29 2 *", "jobTemplate": template}
    platform = stage.platform()
    platform.start(web(OLD), {A: web(OLD, cron_job)})
    # Waiting for the schedule would take a minute, so the run is started by hand and then recorded as scheduled.
    platform.cluster.kubectl("create", "job", "export-1", "--from=cronjob/export", "-n", platform.app(A))
    scheduled = {"lastScheduleTime": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())}
    scheduled["lastSuccessfulTime"] = "2024-02-29T00:00:10Z"  # Argo CD overlooks a CronJob that has never succeeded.
    platform.cluster.patch("CronJob", "export", platform.app(A), {"status": scheduled}, "status")
    platform.wait(A, lambda status: status["health"]["status"] == "Degraded")
    platform.release(web(NEW), {A: web(NEW, cron_job)})
    found = stage.expect(platform, Cause.JOB_FAILED, about="CronJob/export", quotes="bucket invoices does not exist")
    platform.mend(A)
    assert platform.cluster.kubectl(*shlex.split(found.command)[1:]).returncode == 0
    platform.wait_complete()


@side_by_side
def test_a_failed_pre_delete_hook_keeps_an_app_that_left_its_set(stage):
    platform = stage.platform()
    platform.start(web(OLD), {A: web(OLD, hook(OLD, EXPORT_FAILS, name="backup", phase="PreDelete"))})
    remaining = {"spec": {"generators": [{"list": {"elements": [{"tenant": platform.tenants[1]}]}}]}}
    platform.hub.patch("ApplicationSet", platform.name, platform.argocd.namespace, remaining)
    nothing_held_up = {"state": State.ATTENTION, "step": None, "blocked": ()}
    stage.expect(platform, Cause.HOOK_FAILED, says="PreDelete hook", quotes="bucket invoices", **nothing_held_up)
    platform.mend(A)
    platform.refresh(A)
    stage.expect_quiet(platform, State.COMPLETE)

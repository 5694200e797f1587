from bot.model.causes import Cause
from bot.model.report import Role, State, Verdict
from tests.causes.stage import NEW, OLD, A, B, side_by_side, web
from tests.lab.manifests import container, hook, image, service, workload
from tests.lab.node.script import Script
from tests.lab.waiting import wait_until

MISSING = "1.1.9"
NO_IMAGE = Script(pull="not_found")
CRASH = Script(log="booting\nFatal error: Environment variable CACHE_DSN is not set", exit=255, ready_after=5)
NO_SURGE = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
NOTHING_HELD_UP = {"state": State.ATTENTION, "step": None, "blocked": ()}


def break_pods(stage, *others, **fields):
    return stage.break_first_tenant(web(NEW, *others, **fields))


@side_by_side
def test_missing_image_while_the_old_pods_serve(stage):
    platform = stage.break_first_tenant(web(MISSING, script=NO_IMAGE))
    stage.expect(platform, Cause.IMAGE_PULL_FAILED, says=image(MISSING))
    tenant = stage.tenant(platform, A)
    assert (tenant.verdict, tenant.serving) == (Verdict.BEHIND, ((OLD, 1),))


@side_by_side
def test_stateful_set_that_may_not_pull(stage):
    broken = web(NEW, script=Script(pull="denied"), kind="StatefulSet", replicas=2)
    platform = stage.break_first_tenant(broken, before=web(OLD, kind="StatefulSet", replicas=2))
    stage.expect(platform, Cause.IMAGE_PULL_FAILED, says=image(NEW))
    assert stage.tenant(platform, A).serving == ((OLD, 1),)


@side_by_side
def test_daemon_set_that_crashes(stage):
    platform = stage.break_first_tenant(web(NEW, script=CRASH, kind="DaemonSet"), before=web(OLD, kind="DaemonSet"))
    stage.expect(platform, Cause.CRASH_LOOP, quotes="CACHE_DSN is not set")


@side_by_side
def test_crash_loop_gives_the_log(stage):
    stage.expect(break_pods(stage, script=CRASH), Cause.CRASH_LOOP, says="255", quotes="CACHE_DSN is not set")


@side_by_side
def test_crashing_init_container_gives_the_log(stage):
    platform = break_pods(stage, pod={"initContainers": [container("warm-cache", NEW, Script(log=CRASH.log, exit=1))]})
    finding = stage.expect(platform, Cause.CRASH_LOOP, quotes="CACHE_DSN is not set")
    assert finding.log.container == "warm-cache"


@side_by_side
def test_pods_killed_for_memory(stage):
    script, limit = Script(out_of_memory=True, ready_after=5), {"resources": {"limits": {"memory": "64Mi"}}}
    stage.expect(break_pods(stage, script=script, main=limit), Cause.OUT_OF_MEMORY)


@side_by_side
def test_init_container_that_waits_for_ever(stage):
    waits = container("wait-for-db", NEW, Script(log="db:5432 - no response", hangs=True))
    platform = break_pods(stage, pod={"initContainers": [waits]})
    wait_until(lambda: len(platform.objects("Pod", A)) == 2, timeout=240, every=0.5)
    stage.lose_patience(platform)
    stage.expect(platform, Cause.INIT_CONTAINER_STUCK, says="wait-for-db", quotes="db:5432 - no response")


@side_by_side
def test_failing_readiness_probe(stage):
    platform = break_pods(stage, script=Script(failing_probe="readiness"))
    wait_until(
        lambda: any(event["reason"] == "Unhealthy" for event in platform.objects("Event", A)), timeout=240, every=1
    )
    stage.lose_patience(platform)
    stage.expect(platform, Cause.PROBE_FAILING, says="503")


@side_by_side
def test_restarts_by_a_startup_probe_are_not_called_crashes(stage):
    stage.expect(break_pods(stage, script=Script(failing_probe="startup")), Cause.PROBE_FAILING, says="503")


@side_by_side
def test_missing_secret(stage):
    platform = break_pods(stage, main={"envFrom": [{"secretRef": {"name": "mail-relay"}}]})
    stage.expect(platform, Cause.CONFIG_MISSING, says="mail-relay")


@side_by_side
def test_missing_config_map_of_a_volume(stage):
    platform = break_pods(stage, pod={"volumes": [{"name": "conf", "configMap": {"name": "site-settings"}}]})
    stage.expect(platform, Cause.CONFIG_MISSING, says="site-settings")


@side_by_side
def test_command_that_is_not_in_the_image(stage):
    platform = break_pods(stage, script=Script(start_error='exec: "serve": executable file not found in $PATH'))
    stage.expect(platform, Cause.CONTAINER_CANNOT_START, says="executable file not found")


@side_by_side
def test_no_node_has_room(stage):
    platform = break_pods(stage, main={"resources": {"requests": {"cpu": "64"}}})
    stage.expect(platform, Cause.UNSCHEDULABLE, says="Insufficient cpu")


@side_by_side
def test_claim_that_does_not_exist(stage):
    platform = break_pods(stage, pod={"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "uploads"}}]})
    stage.expect(platform, Cause.VOLUME_UNAVAILABLE, says="uploads")


@side_by_side
def test_volume_that_cannot_be_mounted(stage):
    platform = break_pods(stage, pod={"volumes": [{"name": "keys", "csi": {"driver": "vault.example.org"}}]})
    stage.expect(platform, Cause.VOLUME_UNAVAILABLE, says="vault.example.org")


@side_by_side
def test_quota_with_no_room_for_the_new_pod(stage):
    quota = {
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"name": "small"},
        "spec": {"hard": {"pods": "1"}},
    }
    platform = stage.break_first_tenant(web(NEW, quota), before=web(OLD, quota))
    stage.expect(platform, Cause.QUOTA_EXCEEDED, about="Deployment/web", says="small")


@side_by_side
def test_refused_pods_of_a_stateful_set_show_only_in_events(stage):
    broken = web(NEW, kind="StatefulSet", pod={"serviceAccountName": "indexer"})
    platform = stage.break_first_tenant(broken, before=web(OLD, kind="StatefulSet"))
    stage.expect(platform, Cause.PODS_REFUSED, about="StatefulSet/web", says="indexer")


@side_by_side
def test_progress_deadline_with_no_other_sign(stage):
    platform = break_pods(stage, script=Script(pull="endless"), progressDeadlineSeconds=2)
    assert not stage.expect(platform, Cause.PROGRESS_DEADLINE_EXCEEDED, about="Deployment/web").definite


@side_by_side
def test_paused_deployment_is_held(stage):
    stage.expect(break_pods(stage, paused=True), Cause.WORKLOAD_PAUSED, about="Deployment/web", state=State.HELD)


@side_by_side
def test_pods_that_only_a_person_replaces(stage):
    by_hand = {"kind": "StatefulSet", "updateStrategy": {"type": "OnDelete"}}
    platform = stage.break_first_tenant(web(NEW, **by_hand), before=web(OLD, **by_hand))
    platform.wait_complete()

    def check(rollout):
        assert [(finding.app, finding.cause) for finding in rollout.findings] == [
            (platform.app(A), Cause.MANUAL_POD_UPDATE)
        ]
        assert rollout.state in (State.HELD, State.ATTENTION)
        assert [tenant.verdict for tenant in rollout.tenants] == [Verdict.BEHIND, Verdict.CURRENT]

    stage.holds(platform.name, check)


@side_by_side
def test_available_with_nothing_serving(stage):
    broken = web(MISSING, script=NO_IMAGE, strategy=NO_SURGE)
    platform = stage.break_first_tenant(broken, before=web(OLD, strategy=NO_SURGE))
    stage.expect(platform, Cause.IMAGE_PULL_FAILED, says=image(MISSING))
    conditions = platform.objects("Deployment", A)[0]["status"]["conditions"]
    assert {condition["type"]: condition["status"] for condition in conditions}["Available"] == "True"
    assert stage.tenant(platform, A).verdict is Verdict.DOWN


@side_by_side
def test_ready_pods_that_their_service_does_not_select(stage):
    unmatched = service()
    unmatched["spec"]["selector"]["tier"] = "front"
    platform = stage.platform([A])
    platform.start(web(OLD))
    platform.release([workload(NEW), unmatched])
    platform.wait_complete()

    def check(rollout):
        assert [finding.cause for finding in rollout.findings] == [Cause.NOTHING_SERVING]
        assert rollout.tenants[0].verdict is Verdict.DOWN

    stage.holds(platform.name, check)


@side_by_side
def test_old_pod_that_outstays_its_grace_period(stage):
    platform = stage.platform([A])
    platform.start(web(OLD, script=Script(unkillable=True, until="mended"), pod={"terminationGracePeriodSeconds": 1}))
    platform.release(web(NEW))
    platform.wait_complete()
    stage.expect(platform, Cause.SLOW_TERMINATION, **NOTHING_HELD_UP)
    platform.mend(A)
    stage.expect_quiet(platform, State.COMPLETE)


@side_by_side
def test_old_pod_inside_its_own_grace_period_drains_and_is_no_alarm(stage):
    platform = stage.platform([A])
    platform.start(web(OLD, script=Script(stops_after=100), pod={"terminationGracePeriodSeconds": 100}))
    platform.release(web(NEW))
    platform.wait_complete()
    stage.lose_patience(platform)
    (tenant,) = stage.expect_quiet(platform, State.COMPLETE).tenants
    assert {(pod.version, pod.role) for pod in tenant.workloads[0].pods} == {(OLD, Role.DRAINING), (NEW, Role.SERVING)}


@side_by_side
def test_failed_job_that_is_no_hook(stage):
    job = hook(NEW, Script(log="index 'products' already exists", exit=1), name="reindex", phase="")
    stage.expect(break_pods(stage, job), Cause.JOB_FAILED, about="Job/reindex", quotes="already exists")


@side_by_side
def test_one_tag_with_two_digests(stage):
    platform = stage.platform([A])
    platform.start(web("stable"))
    platform.push_tag_again(A)
    platform.release(web("stable", replicas=2))
    stage.expect(platform, Cause.MIXED_DIGESTS, **NOTHING_HELD_UP)
    assert stage.tenant(platform, A).verdict is Verdict.MIXED


@side_by_side
def test_other_resource_that_never_turns_healthy(stage):
    front = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "front"}}
    platform = break_pods(stage, front | {"spec": {"type": "LoadBalancer", "ports": [{"port": 443}]}})
    stage.holds(platform.name, lambda _: _serves_new(stage, platform))
    stage.lose_patience(platform)

    def check(rollout):
        assert (rollout.state, rollout.step, rollout.blocked) == (State.STALLED, 1, (platform.app(B),))
        assert [(found.cause, found.object) for found in rollout.findings] == [(Cause.ADDRESS_PENDING, "Service/front")]

    stage.holds(platform.name, check)
    address = {"status": {"loadBalancer": {"ingress": [{"hostname": "lb.example.org"}]}}}
    platform.cluster.patch("Service", "front", platform.app(A), address, "status")
    platform.wait_complete()


def _serves_new(stage, platform):
    assert stage.tenant(platform, A).serving == ((NEW, 1),)

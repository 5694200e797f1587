"""States in which it is easy to blame the wrong thing, or to miss the right one."""

import pytest
from msgspec.structs import replace

from bot.model.argocd import Resource, Task
from bot.model.base import HUB, Condition, Kind
from bot.model.evidence import Event
from bot.model.workloads import ContainerStatus, Pod, Run, Service, Workload
from bot.model.world import Coverage
from tests.diagnosis.scenes import FIX, NEW, OLD, RETRYING, Scene, hook_task, outline, step

DAY = 86400
CHANGED = (Resource("Deployment", "web", "b", "apps", "OutOfSync"),)


def crashing(scene, name, version, code=1):
    last = Run(code, started=scene.now - 40, finished=scene.now - 10)
    status = ContainerStatus("web", restarts=6, waiting="CrashLoopBackOff", previous=last)
    scene.pod(name, version, 0, created=scene.now - 900, status=status)


def crash_in_b():
    scene = Scene().at_b()
    scene.applied("b")
    scene.workload("b", "1.1.0", total=2)
    crashing(scene, "b", "1.1.0")
    return scene


def test_a_commit_that_does_not_wake_the_set_leaves_the_failure_standing():
    scene = Scene().at_b()
    scene.job("b", "Failed", log="not writable")
    scene.sync("b", "Failed", hook_task("Failed"))
    scene.entry("b", "Progressing")
    for name in "abc":
        scene.app(name, revisions=FIX)
    rollout = scene.look(DAY)
    assert outline(rollout) == ("stalled", 2, "c", [("b", "hook_failed")])
    assert "3333333 has not been tried" in rollout.findings[0].next_step
    assert rollout.findings[0].command == "argocd app sync b"


def test_a_fix_is_not_blamed_for_the_pods_that_it_will_replace():
    scene = crash_in_b()
    assert scene.look().state == "stalled"
    scene.commit(FIX)
    scene.app("b", resources=CHANGED)
    scene.finish("a", FIX)
    scene.job("b")
    scene.sync("b", "Running", hook_task())
    assert outline(scene.look(60)) == ("progressing", 2, "c", [])


def test_old_drift_does_not_start_the_next_rollout_overdue():
    scene = Scene()
    scene.app("b", sync_status="OutOfSync")
    assert scene.look(DAY).state == "attention"
    assert outline(scene.at_b().look(60)) == ("progressing", 2, "c", [])


@pytest.mark.parametrize(("gate", "expected"), [(None, "sync_not_started"), (0, "manual_gate")])
def test_pods_that_are_updated_by_hand_hide_nothing_else(gate, expected):
    scene = Scene(steps=[step("a"), step("b", max_update=gate), step("c")])
    scene.app("b", resources=(Resource("StatefulSet", "web", "b", "apps", "Synced"),))
    scene.workload("b", "1.0.0", Kind.STATEFUL_SET, strategy="OnDelete", revision="2", updated=0)
    labels = {"app": "web", "controller-revision-hash": "1"}
    scene.put(Kind.POD, Pod("web-0", "b", owner_kind="StatefulSet", owner_name="web", labels=labels, ready=True))
    assert [found.cause for found in scene.at_b().look(DAY).findings] == [expected, "manual_pod_update"]


def test_a_change_of_values_at_the_same_revision_is_a_rollout_like_any_other():
    scene = Scene()
    scene.now += DAY
    scene.commit(OLD)
    assert outline(scene.look()) == ("progressing", 1, "bc", [])
    scene.job("a")
    scene.sync("a", "Running", hook_task())
    scene.look(200)
    scene.sync("a", "Succeeded", hook_task("Succeeded"))
    assert scene.look().findings == ()
    assert outline(scene.look(120)) == ("stalled", 1, "bc", [("a", "still_out_of_sync")])


def test_a_slow_crash_loop_does_not_recover_on_each_try():
    scene = crash_in_b()
    scene.look()
    scene.finish("b")
    last = Run(137, "OOMKilled", started=scene.now - 360, finished=scene.now - 160)
    status = ContainerStatus("web", True, 5, running_since=scene.now, previous=last)
    scene.pod("b", "1.1.0", created=scene.now - 3000, status=status)
    assert scene.tenant("b", 200).progress == "stuck"
    assert scene.tenant("b", 200).progress == "done"


def test_one_restart_long_ago_does_not_make_a_blip_a_crash_loop():
    scene = Scene()
    last = Run(255, started=scene.now - 37 * DAY, finished=scene.now - 7 * DAY)
    scene.workload("b", "1.0.0", available=0)
    scene.pod("b", "1.0.0", status=ContainerStatus("web", False, 1, running_since=scene.now - 7 * DAY, previous=last))
    assert scene.look().findings == ()


@pytest.mark.parametrize(("killed", "cause"), [(True, "probe_failing"), (False, "crash_loop")])
def test_a_liveness_probe_is_blamed_only_if_it_did_the_killing(killed, cause):
    scene = crash_in_b()
    unhealthy = Event("Pod", "web-1.1.0-0", type="Warning", reason="Unhealthy", message="Liveness probe failed: 503")
    killing = Event("Pod", "web-1.1.0-0", reason="Killing", message="Container web failed liveness probe")
    scene.world.put_events(HUB, "b", (unhealthy, killing) if killed else (unhealthy,))
    assert scene.look().findings[0].cause == cause


def test_a_hook_that_a_drain_moved_is_no_failure():
    scene = Scene().at_b()
    scene.job("b", deadline_seconds=3600)
    second = scene.world.objects(HUB, "b").pods["setup-pod"]
    stopped = (ContainerStatus("web", ended=Run(143, finished=scene.now)),)
    scene.put(Kind.POD, replace(second, name="first", created=scene.now - 9, phase="Failed", statuses=stopped))
    scene.sync("b", "Running", hook_task())
    assert scene.look(900).findings == ()


def test_a_long_hook_that_passes_again_after_a_failure_is_progress():
    scene = Scene().at_b()
    refused = Task("ConfigMap", "x", status="SyncFailed", message="invalid")
    scene.sync("b", "Running", hook_task("Succeeded"), refused, message=RETRYING)
    scene.look()
    scene.commit(FIX, "b")
    scene.job("b", deadline_seconds=3600)
    scene.sync("b", "Running", hook_task())
    scene.look(900)
    scene.sync("b", "Running", hook_task("Succeeded"))
    assert scene.look().findings == ()


@pytest.mark.parametrize(
    ("said", "cause"),
    [
        ("parse error at (site/templates/web.yaml:9): unexpected EOF", "manifest_error"),
        ('failed to fetch chart: chart "site" version "1.1.9" not found in the repository', "manifest_error"),
        ("failed to list refs: unexpected EOF", "repository_unreachable"),
    ],
)
def test_a_mistake_in_a_chart_is_no_outage(said, cause):
    scene = Scene().at_b()
    scene.app("b", conditions=(Condition("ComparisonError", message=f"Failed to load target state: {said}"),))
    assert scene.look(180).findings[0].cause == cause


def test_a_tenant_that_is_being_deleted_is_at_no_fault():
    scene = Scene()
    scene.app("b", deleted=scene.now, sync_status="OutOfSync", resources=CHANGED)
    scene.entry("b", "Waiting", OLD)
    scene.world.remove(HUB, Kind.DEPLOYMENT, "b", "web")
    rollout = scene.look(after=500)
    assert (rollout.step, rollout.findings, rollout.tenants[1].verdict) == (None, (), "unknown")
    assert outline(scene.look(DAY)) == ("attention", None, "", [("b", "deletion_blocked")])


def test_scaling_trouble_between_rollouts_stalls_no_set():
    scene = Scene(steps=[])
    scene.look(DAY)
    scene.workload("b", "1.0.0", replicas=2, total=2, updated=2)
    scene.app("b", health="Progressing")
    scene.pod("b", "1.0.0", 1, phase="Pending", unschedulable="Insufficient cpu", status=ContainerStatus("web"))
    assert outline(scene.look(180)) == ("attention", None, "", [("b", "unschedulable")])


def test_a_waiting_tenant_with_a_fault_of_its_own_still_waits():
    scene = Scene().at_b()
    scene.workload("c", "1.0.0", available=0)
    crashing(scene, "c", "1.0.0")
    assert outline(scene.look()) == ("progressing", 2, "c", [("c", "crash_loop")])


def test_a_working_cache_does_not_hide_a_service_that_selects_nothing():
    scene = Scene()
    scene.put(Kind.SERVICE, Service("web", "b", selector={"app": "wbe"}))
    scene.put(Kind.SERVICE, Service("cache", "b", selector={"app": "cache"}))
    scene.put(Kind.DEPLOYMENT, Workload("cache", "b", replicas=0, template_labels={"app": "cache"}))
    scene.app("b", resources=(*scene.world.apps["argocd/b"].resources, Resource("Deployment", "cache")))
    assert scene.tenant("b").verdict == "down"


def test_a_commit_for_one_tenant_long_ago_is_no_disorder():
    scene = Scene()
    scene.finish("b")
    scene.now += DAY
    scene.app("a", revisions=NEW, sync_status="OutOfSync")
    scene.entry("a", "Healthy")
    assert [found.cause for found in scene.look(180).findings] == ["left_behind"]


def test_out_of_sync_counts_only_once_argo_cd_has_compared_again():
    scene = Scene().at_b()
    scene.look()
    scene.reconciles = False
    scene.now += 10
    scene.sync("b", "Succeeded")
    assert scene.look(300).findings == ()
    scene.reconciles = True
    assert scene.look().findings[0].cause == "still_out_of_sync"


@pytest.mark.parametrize("coverage", [Coverage.STALE, Coverage.FORBIDDEN, Coverage.UNLISTED])
def test_a_set_without_apps_is_complete_only_if_its_apps_could_be_seen(coverage):
    scene = Scene("")
    assert scene.look().state == "complete"
    scene.world.cover(HUB, Kind.APPLICATION, coverage)
    assert scene.look().state == "unknown"
    scene.world.cover(HUB, Kind.APPLICATION, Coverage.FRESH)
    assert scene.look().state == "complete"

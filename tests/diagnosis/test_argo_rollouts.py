"""No Argo Rollouts controller is packaged for the lab, so its states are staged from its source."""

import pytest
from msgspec.structs import replace

from bot.model.argocd import Resource
from bot.model.base import HUB, Kind, ObjectRef
from bot.model.objects import ApiObject, Lookup, Presence
from bot.model.workloads import AnalysisRun, Metric, Pause
from tests.diagnosis.scenes import START, Scene, outline

PROMOTED = {"stable_hash": "1.1.0", "message": "old replicas are pending termination"}


@pytest.fixture
def scene():
    scene = Scene().at_b()
    scene.applied("b")
    return scene


def change(scene, kind, name, **fields):
    objects = scene.world.objects(HUB, "b")
    scene.put(kind, replace((objects.pods if kind is Kind.POD else objects.replica_sets)[name], **fields))


def test_failed_analysis_names_the_metric_and_skips_a_dry_run(scene):
    scene.rollout("b", new=0, phase="Degraded", aborted=True, message="RolloutAborted: aborted update to revision 2")
    metrics = (
        Metric("trial", "Failed", dry_run=True),
        Metric("error-rate", "Failed", value="0.31", condition="< 0.05"),
    )
    scene.put(
        Kind.ANALYSIS_RUN,
        AnalysisRun("web-2", "b", owner_name="web", pod_hash="1.1.0", phase="Failed", metrics=metrics),
    )
    rollout = scene.look()
    assert outline(rollout) == ("stalled", 2, "c", [("b", "analysis_failed")])
    assert "metric error-rate." in rollout.findings[0].summary
    assert "measured 0.31" in rollout.findings[0].excerpt
    assert (rollout.tenants[1].verdict, rollout.tenants[1].serving) == ("behind", (("1.0.0", 1),))


def test_analysis_of_an_older_revision_is_not_blamed_for_an_abort(scene):
    scene.rollout("b", new=0, phase="Degraded", aborted=True)
    scene.put(Kind.ANALYSIS_RUN, AnalysisRun("web-1", "b", owner_name="web", pod_hash="0.9.0", phase="Failed"))
    (found,) = scene.look().findings
    assert (found.cause, found.command) == ("rollout_aborted", "kubectl argo rollouts retry rollout web -n b")


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ({"phase": "Degraded", "message": "InvalidSpec: no strategy"}, ("stalled", "rollout_invalid")),
        (
            {"phase": "Degraded", "message": "ProgressDeadlineExceeded: timed out"},
            ("stalled", "progress_deadline_exceeded"),
        ),
        ({"paused": True}, ("held", "rollout_paused")),
        ({"pauses": (Pause("InconclusiveAnalysisRun", START),)}, ("held", "analysis_inconclusive")),
        ({"pauses": (Pause("CanaryPauseStep", START),), "pause_duration": "1h"}, ("held", "rollout_paused")),
        ({"pauses": (Pause("CanaryPauseStep", START),), "pause_duration": "1m"}, ("stalled", "controller_stalled")),
    ],
)
def test_each_state_after_half_an_hour(scene, state, expected):
    scene.rollout("b", **state)
    rollout = scene.look(1800)
    assert (rollout.state, *(found.cause for found in rollout.findings)) == expected


def test_a_status_that_lags_the_spec_is_not_believed(scene):
    scene.rollout("b", phase="Degraded", aborted=True, observed_generation="0")
    assert outline(scene.look()) == ("progressing", 2, "c", [])


def test_old_replicas_above_zero_mean_a_stuck_controller(scene):
    scene.rollout("b", **PROMOTED)
    (found,) = scene.look(180).findings
    assert (found.cause, found.object) == ("old_replicas_linger", "ReplicaSet/web-1.0.0")
    assert "Argo Rollouts controller" in found.next_step


def test_old_replicas_before_their_deadline_are_a_planned_delay(scene):
    scene.rollout("b", **PROMOTED)
    change(scene, Kind.REPLICA_SET, "web-1.0.0", scale_down_deadline=START + 3600)
    assert outline(scene.look(3000)) == ("held", 2, "c", [("b", "scale_down_delay")])
    assert outline(scene.look(900)) == ("stalled", 2, "c", [("b", "old_replicas_linger")])


@pytest.mark.parametrize(("grace", "why"), [(30, "grace period is over"), (7200, "using its grace period")])
def test_old_pods_of_a_replica_set_at_zero_are_slow_to_stop(scene, grace, why):
    scene.rollout("b", **PROMOTED)
    change(scene, Kind.REPLICA_SET, "web-1.0.0", replicas=0)
    change(scene, Kind.POD, "web-1.0.0-0", deleted=START + grace)
    (found,) = scene.look(1800).findings
    assert found.cause == "slow_termination"
    assert why in found.summary


@pytest.mark.parametrize(
    ("state", "roles"),
    [
        ({}, ["serving", "serving"]),
        ({"active_hash": "1.0.0"}, ["serving", "preview"]),
        ({"active_hash": "1.1.0"}, ["draining", "serving"]),
        ({"traffic_routing": True, "canary_weight": 0}, ["serving", "preview"]),
        ({"traffic_routing": True, "canary_weight": 20}, ["serving", "serving"]),
        ({"traffic_routing": True, "stable_hash": "1.1.0", "canary_weight": 0}, ["draining", "serving"]),
    ],
)
def test_ready_pods_serve_only_where_the_strategy_sends_traffic(scene, state, roles):
    scene.rollout("b", **state)
    assert [pod.role for pod in scene.tenant("b").workloads[0].pods] == roles


def test_a_deployment_that_lends_its_template_is_rightly_at_zero(scene):
    scene.rollout("b", old=0, phase="Healthy", workload_ref_kind="Deployment", workload_ref_name="web", **PROMOTED)
    scene.workload("b", "1.1.0", replicas=0, total=0, updated=0, ready=0, available=0)
    scene.app("b", health="Healthy", resources=(Resource("Deployment", "web"), Resource("Rollout", "web")))
    tenant = scene.tenant("b")
    assert (tenant.progress, tenant.verdict, [w.kind for w in tenant.workloads]) == ("done", "current", ["Rollout"])


def test_old_pods_that_drain_for_long_after_a_healthy_promotion_are_a_notice(scene):
    scene.rollout("b", phase="Healthy", stable_hash="1.1.0")
    scene.app("b", health="Healthy")
    scene.finish("c")
    change(scene, Kind.REPLICA_SET, "web-1.0.0", replicas=0)
    change(scene, Kind.POD, "web-1.0.0-0", deleted=START + 7200)
    assert scene.look(300).state == "complete"
    assert outline(scene.look(300)) == ("attention", None, "", [("b", "slow_termination")])


def test_a_restart_during_a_long_experiment_raises_no_alarm():
    ref, scene = ObjectRef("argoproj.io", "Experiment", "b", "web-1.1.0-2-0"), Scene().at_b()
    scene.applied("b")
    scene.rollout("b", experiment=ref.name, step_count=3, step_index=0)
    found = ApiObject(ref.name, "b", kind=ref.kind, fields={"spec.duration": "1h", "status.phase": "Running"})
    scene.world.put_lookup(HUB, ref, Lookup(Presence.FOUND, found))
    assert scene.look(1200).findings == ()
    scene.world.put_lookup(HUB, ref, None)
    scene.restart()
    assert scene.look().findings == ()
    scene.world.put_lookup(HUB, ref, Lookup(Presence.FOUND, found))
    assert [finding.cause for finding in scene.look(3100).findings] == ["experiment_stuck"]

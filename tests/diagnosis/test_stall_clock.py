import pytest

from bot.model.argocd import Project, SyncWindow
from bot.model.base import HUB, Condition, Kind
from bot.model.workloads import ContainerStatus
from bot.model.world import Coverage
from tests.diagnosis.scenes import FIX, START, Scene, hook_task, outline, step


def slow():
    scene = Scene().at_b()
    scene.applied("b")
    scene.workload("b", "1.1.0", replicas=9, total=2, available=1)
    scene.pod("b", "1.1.0")
    return scene


def test_silence_is_a_stall_after_the_stall_time_and_not_before():
    scene = slow()
    assert scene.look(599).state == "progressing"
    rollout = scene.look(1)
    assert outline(rollout) == ("stalled", 2, "c", [("b", "no_progress")])
    assert (rollout.since, rollout.at_least) == (START, True)


def test_each_new_pod_that_turns_ready_is_progress():
    scene = slow()
    for number in range(1, 8):
        assert scene.look(500).state == "progressing"
        scene.pod("b", "1.1.0", number)
    rollout = scene.look(600)
    assert (rollout.state, rollout.at_least) == ("stalled", False)


def test_unrelated_commits_and_restarts_are_not_progress():
    scene = slow()
    scene.look(400)
    scene.applied("b", FIX)
    scene.restart()
    assert scene.look(200).state == "stalled"


def test_blind_time_does_not_count():
    scene = slow()
    scene.look(300)
    scene.world.cover(HUB, Kind.POD, Coverage.STALE)
    assert scene.look(3600).state == "unknown"
    scene.world.cover(HUB, Kind.POD, Coverage.FRESH)
    assert scene.look(299).state == "progressing"
    assert scene.look(1).state == "stalled"


def test_waiting_for_ones_turn_does_not_count():
    scene = slow()
    scene.look(7200)
    scene.finish("b")
    assert outline(scene.look(599)) == ("progressing", 3, "", [])
    assert outline(scene.look(1)) == ("stalled", 3, "", [("c", "sync_not_started")])


def test_an_apps_annotation_wins_over_its_sets():
    scene = slow()
    scene.set(annotations={"stall-after": "1m"})
    assert scene.look(60).state == "stalled"
    scene.app("b", annotations={"stall-after": "1h"})
    assert scene.look().state == "progressing"


def test_an_apps_bad_annotation_leaves_its_sets_in_force():
    scene = slow()
    scene.set(annotations={"stall-after": "1h"})
    scene.app("b", annotations={"stall-after": "soon"})
    assert outline(scene.look(1800)) == ("progressing", 2, "c", [("b", "bad_annotation")])


@pytest.mark.parametrize(
    "annotation",
    [
        {"stall-after": "soon"},
        {"probe": "80/../../secrets"},
        {"probe": "80/ pattern:("},
        {"probe": "http/version"},
        {"probe": "80800/version"},
        {"version-form": "label:x"},
        {"version-from": "container:web,worker"},
    ],
)
def test_a_bad_annotation_is_named_and_stops_nothing(annotation):
    scene = slow()
    scene.set(annotations=annotation)
    rollout = scene.look(600)
    assert outline(rollout) == ("stalled", 2, "c", [("b", "no_progress"), (None, "bad_annotation")])
    assert f"stepwatch.io/{next(iter(annotation))}" in rollout.findings[1].summary


def test_a_migration_inside_its_own_deadline_is_no_alarm():
    scene = Scene().at_b()
    scene.job("b", deadline_seconds=7200, log="row 5 of 9")
    scene.sync("b", "Running", hook_task())
    assert outline(scene.look(7000)) == ("progressing", 2, "c", [])
    assert scene.look(400).findings[0].excerpt == "row 5 of 9"


def test_a_hook_that_never_ends_needs_its_sync_ended_before_a_fix_can_go():
    scene = Scene().at_b()
    scene.job("b")
    scene.sync("b", "Running", hook_task())
    assert scene.look(600).findings[0].command == "argocd app terminate-op b"


def test_min_ready_seconds_is_no_silence():
    scene = slow()
    scene.workload("b", "1.1.0", replicas=2, total=2, min_ready_seconds=900)
    assert scene.look(900).state == "progressing"


def test_apps_that_wait_for_a_slot_are_blocked_and_not_blamed():
    scene = Scene("abcd", [step("a", "b", "c", max_update="50%"), step("d")])
    scene.commit()
    scene.entry("a", "Progressing")
    scene.job("a")
    scene.sync("a", "Running", hook_task())
    assert outline(scene.look(3600)) == ("stalled", 1, "bcd", [("a", "hook_running_long")])


@pytest.mark.parametrize("gate", [0, "0%"])
def test_a_manual_gate_is_held_for_ever(gate):
    scene = Scene(steps=[step("a"), step("b", max_update=gate), step("c")]).at_b()
    assert outline(scene.look(86400)) == ("held", 2, "c", [("b", "manual_gate")])


def test_a_generator_error_is_the_sets_fault_and_not_that_of_those_who_wait():
    scene = Scene().at_b()
    scene.set(conditions=(Condition("ErrorOccurred", message="repository not found"),))
    assert outline(scene.look(3600)) == ("stalled", 2, "bc", [(None, "generator_error")])


def test_a_stopped_controller_is_noticed_with_no_event_at_all():
    scene = Scene()
    scene.look()
    scene.reconciles = False
    assert scene.look(1199).state == "complete"
    assert outline(scene.look(1)) == ("unknown", None, "", [(None, "controller_stalled")])


@pytest.mark.parametrize(
    ("kind", "schedule", "state"),
    [("deny", "0 7 * * *", "held"), ("deny", "0 12 * * *", "stalled"), ("allow", "0 12 * * *", "held")],
)
def test_auto_sync_in_a_closed_window_is_held_although_no_sync_says_so(kind, schedule, state):
    scene = Scene(steps=[])  # It is 08:00 UTC.
    scene.put(Kind.APP_PROJECT, Project("default", "argocd", windows=(SyncWindow(kind, schedule, "3h", "", ("b*",)),)))
    scene.commit(tenants="b")
    assert scene.look(1800).state == state


def test_what_did_not_change_is_the_same_object():
    scene = slow()
    before = scene.look()
    assert scene.look(5) is before
    scene.pod("b", "1.1.0", 1)
    after = scene.look()
    assert [one is other for one, other in zip(before.tenants, after.tenants, strict=True)] == [True, False, True]


def starting_pod(scene):
    scene.workload("b", "1.1.0", replicas=2, total=2, updated=2)
    scene.app("b", health="Progressing")
    scene.pod("b", "1.1.0", 1, status=ContainerStatus("web", False, running_since=scene.now))


def test_a_new_pod_keeps_its_grace_while_a_long_hook_is_within_its_deadline():
    scene = Scene().at_b()
    scene.look()
    scene.finish("b")
    scene.entry("b", "Progressing")
    scene.sync(
        "b", "Running", hook_task(hook_type="PostSync"), message="waiting for completion of hook batch/Job/setup"
    )
    scene.job("b", deadline_seconds=3600)
    scene.look(900)
    starting_pod(scene)
    assert scene.look(2).findings == ()


def test_a_pod_that_keeps_being_replaced_is_blamed_when_the_stall_time_ends():
    scene = slow()
    scene.look(599)
    starting_pod(scene)
    assert [found.cause for found in scene.look(2).findings] == ["probe_failing"]

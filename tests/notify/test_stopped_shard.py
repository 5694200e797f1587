"""One app that Argo CD no longer compares is unknown, and disturbs nothing else."""

from bot.model.base import Condition
from tests.diagnosis.scenes import Scene
from tests.notify.stage import Stage


def pass_time(scene, stage, seconds):
    """Only the apps a and b are still compared."""
    scene.reconciles = False
    scene.now += seconds
    for name in "ab":
        scene.app(name, reconciled=scene.now)
    stage.see(scene.look(), after=scene.now - stage.now)


def test_a_fault_of_the_set_is_resolved_beside_it():
    scene, stage = Scene(), Stage()
    scene.look()
    pass_time(scene, stage, 1800)
    scene.set(conditions=(Condition("ErrorOccurred", message="no such path", changed=scene.now),))
    for _ in range(2):
        pass_time(scene, stage, 600)
    assert [incident.open for incident in stage.incidents.values()] == [True]
    scene.set(conditions=())
    for _ in range(2):
        pass_time(scene, stage, 600)
    assert [incident.open for incident in stage.incidents.values()] == [False]


def test_its_next_change_gets_the_whole_stall_time_after_a_restart():
    scene, stage = Scene(steps=()), Stage()
    scene.look()
    scene.restart()
    pass_time(scene, stage, 7200)
    pass_time(scene, stage, 900)
    scene.workload("c", "1.0.0", replicas=2)
    pass_time(scene, stage, 1)
    assert stage.posts == []

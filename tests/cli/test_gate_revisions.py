"""The gate through a series of commits, from Kubernetes objects to its answer."""

import pytest

from bot.cli.gate import Outcome, Wanted, decide
from bot.cli.revisions import RevisionTracker
from bot.model.argocd import Hydration, Resource
from bot.model.base import Condition
from bot.model.report import Report
from tests.diagnosis.scenes import FIX, NEW, OLD, RETRYING, Scene, hook_task

DRY, NEXT_DRY = "d" * 40, "e" * 40
BROKEN = (Condition("ComparisonError", message="Failed to load target state: yaml: line 3: did not find key"),)


class Gate:
    """Each call looks twice, three seconds apart, and returns the second answer."""

    def __init__(self, scene, **wanted):
        self.scene, self.wanted, self.first = scene, Wanted(**wanted), None
        self.tracker = RevisionTracker(self.wanted.revision)

    def __call__(self):
        for _ in range(2):
            self.scene.now += 3
            report = Report(self.scene.now, (self.scene.look(),))
            self.first = self.first or report
            self.result = decide(report, self.first, self.first.rollouts[0], self.wanted, self.tracker)
        return "overtaken" if self.result.overtaken else self.result.outcome.name.lower()


def roll_out(scene, revisions, version, tenants="ab"):
    scene.commit(revisions)
    for name in tenants:
        app = scene.world.apps[f"argocd/{name}"]
        scene.app(name, past_revisions=(*app.past_revisions, app.deployed_revisions))
        scene.finish(name, revisions, version)


def commit_without_changes(scene, revisions):
    for name in "ab":
        scene.app(name, revisions=revisions)
        scene.entry(name, "Healthy", revisions)


@pytest.fixture
def scene():
    return Scene("ab")


def test_it_passes_when_it_saw_each_tenant_serve_the_revision_before_the_next(scene):
    gate = Gate(scene, revision=NEW[0])
    roll_out(scene, NEW, "1.1.0", "a")
    assert gate() == "waiting"
    scene.finish("b")
    roll_out(scene, FIX, "1.2.0", "a")
    assert gate() == "served"
    assert gate.result.line == "sites served 2222222. Argo CD has moved on since."


def test_it_gives_up_when_a_tenant_will_skip_the_revision(scene):
    gate = Gate(scene, revision=NEW[0])
    roll_out(scene, NEW, "1.1.0", "a")
    assert gate() == "waiting"
    scene.commit(FIX)
    assert gate() == "overtaken"
    assert gate.result.outcome.value == 3
    assert "moved past 2222222 to 3333333, and nothing proves that b served it" in gate.result.line


@pytest.mark.parametrize("later", [commit_without_changes, Scene.commit])
def test_a_late_gate_passes_while_the_revision_still_serves(scene, later):
    roll_out(scene, NEW, "1.1.0")
    later(scene, FIX)
    assert Gate(scene, revision=NEW[0])() == "served"


def test_a_sync_in_the_history_is_no_proof_that_pods_served(scene):
    roll_out(scene, NEW, "1.1.0")
    roll_out(scene, FIX, "1.2.0")
    assert Gate(scene, revision=NEW[0])() == "overtaken"


def test_a_late_gate_learns_from_one_tenant_that_another_has_moved_on(scene):
    roll_out(scene, NEW, "1.1.0", "a")
    scene.commit(FIX)
    assert Gate(scene, revision=NEW[0])() == "overtaken"


def test_an_unrelated_commit_does_not_end_the_wait_for_pods(scene):
    gate = Gate(scene, revision=NEW[0])
    roll_out(scene, NEW, "1.1.0")
    scene.workload("b", "1.1.0", total=2)
    assert gate() == "waiting"
    commit_without_changes(scene, FIX)
    assert gate() == "waiting"
    scene.workload("b", "1.1.0")
    assert gate() == "served"


def test_other_commits_before_the_awaited_one_do_not_end_the_wait(scene):
    gate = Gate(scene, revision=FIX[0])
    assert gate() == "waiting"
    roll_out(scene, NEW, "1.1.0")
    assert gate() == "waiting"


def test_a_sync_that_is_ahead_of_the_comparison_has_not_been_overtaken(scene):
    scene.sync("a", revisions=NEW)
    assert Gate(scene, revision=NEW[0])() == "waiting"


def test_a_spec_that_is_pinned_back_to_the_revision_is_waited_for(scene):
    roll_out(scene, NEW, "1.1.0")
    for name, app in zip("ab", list(scene.world.apps.values()), strict=True):
        scene.app(name, sources=(type(app.sources[0])(target_revision=OLD[0]),))
    gate = Gate(scene, revision=OLD[0])
    assert gate() == "waiting"
    roll_out(scene, OLD, "1.0.0")
    assert gate() == "served"


def fail_hook(scene, name="a"):
    scene.job(name, "Failed", log="cannot write")
    scene.sync(name, "Running", hook_task("Failed"), message=RETRYING, retry_count=1)


def test_a_failure_of_the_revision_is_still_one_after_argo_cd_moved_on(scene):
    scene.commit()
    fail_hook(scene)
    scene.commit(FIX)
    assert Gate(scene, revision=NEW[0])() == "failed"


def test_a_later_commits_failure_is_not_the_revisions(scene):
    gate = Gate(scene, revision=NEW[0])
    roll_out(scene, NEW, "1.1.0")
    assert gate() == "served"
    scene.commit(FIX)
    fail_hook(scene)
    scene.app("b", sync_status="Unknown", revisions=("main",), conditions=BROKEN)
    assert gate() == "served"
    assert Gate(scene, revision=NEW[0])() == "overtaken"


@pytest.mark.parametrize("wanted", [{"revision": FIX[0]}, {"version": "1.0.0"}])
def test_after_a_revert_it_outwaits_the_failure_and_the_pods_of_the_bad_commit(scene, wanted):
    roll_out(scene, NEW, "1.1.0", "a")
    scene.app("b", resources=(Resource("Deployment", "web", "b", "apps", "OutOfSync"),))
    fail_hook(scene, "b")
    gate = Gate(scene, **wanted)
    assert gate() == "waiting"
    # Nothing was applied for b, so the revert makes it Synced while the bad commit is still being retried.
    scene.commit(FIX, "a")
    scene.app(
        "b", revisions=FIX, sync_status="Synced", resources=(Resource("Deployment", "web", "b", "apps", "Synced"),)
    )
    assert gate() == "waiting"
    scene.delete_job("b")
    scene.finish("b", FIX, "1.0.0")
    scene.applied("a", FIX, "Healthy")
    scene.workload("a", "1.0.0", total=2)
    assert gate() == "waiting"
    scene.finish("a", FIX, "1.0.0")
    assert gate() == "served"


def hydrate(scene, **status):
    for name in "ab":
        scene.app(name, hydration=Hydration(started=scene.now, **status))


def test_the_hydrators_dry_commit_is_followed_to_its_hydrated_one(scene):
    gate = Gate(scene, revision=DRY[:8])
    hydrate(scene, phase="Hydrating", last_dry="c" * 40, last_hydrated=OLD[0])
    assert gate() == "waiting"
    hydrate(scene, phase="Hydrated", last_dry=DRY, last_hydrated=NEW[0])
    assert gate() == "waiting"
    roll_out(scene, NEW, "1.1.0", "a")
    assert gate() == "waiting"
    scene.finish("b")
    assert gate() == "served"


def test_a_dry_commit_is_overtaken_although_its_hydrated_one_was_never_wanted(scene):
    gate = Gate(scene, revision=DRY)
    hydrate(scene, phase="Hydrated", last_dry=DRY, last_hydrated=NEW[0])
    assert gate() == "waiting"
    hydrate(scene, phase="Hydrated", last_dry=NEXT_DRY, last_hydrated=FIX[0])
    scene.commit(FIX)
    assert gate() == "overtaken"


@pytest.mark.parametrize(("failed", "outcome"), [(DRY, Outcome.FAILED), (NEXT_DRY, Outcome.WAITING)])
def test_a_failed_hydration_fails_only_its_own_dry_commit(scene, failed, outcome):
    hydrate(scene, phase="Failed", dry=failed)
    scene.app("a", hydration_error="Failed to hydrate: yaml: line 3: did not find key")
    assert Gate(scene, revision=DRY)() == outcome.name.lower()

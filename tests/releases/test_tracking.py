"""When a release begins, what each further commit means for it, and how it ends."""

import pytest
from msgspec.structs import replace

from bot.model.report import Doubt, Progress, Verdict, Visibility
from bot.notify import codec
from tests.notify import reports
from tests.releases.sets import FIX, LAST, NEW, OLD, Set, workload
from tests.releases.stage import ReleaseStage


@pytest.fixture
def stage():
    return ReleaseStage()


@pytest.fixture
def sites(stage):
    return Set(stage).show().show(200)


def roles(release):
    return [(commit.revision[0], commit.role) for commit in release.commits]


def test_a_clean_release_holds_its_versions_and_times(stage, sites):
    began = stage.now + 10
    release = sites.commit(NEW, "1.1.0").roll().release
    assert (release.outcome, release.began, release.ended, release.estimated) == ("served", began, began + 180, False)
    assert [(times.began - began, times.ended - began) for times in release.steps] == [(10, 60), (70, 120), (130, 180)]
    assert [(one.served - began, one.served_version) for one in release.tenants] == [
        (n, "1.1.0") for n in (60, 120, 180)
    ]
    (change,) = release.changes
    assert (change.old_images, change.new_images) == (("site:1.0.0",), ("site:1.1.0",))
    assert (change.old_revisions, change.revisions, change.resources) == ((OLD,), (NEW,), ("Deployment/web",))


def test_a_commit_that_changes_nothing_is_no_release_and_neither_is_drift_after_it(sites):
    sites.commit(NEW)
    sites.edit("a", tried_revisions=(NEW,), sync_started=sites.stage.now).show(5)  # Some versions sync it all the same.
    sites.edit("b", sync_status="OutOfSync", verdict=Verdict.BEHIND, progress=Progress.MOVING).show(5)
    assert sites.releases == []


def test_a_release_holds_only_the_tenants_that_it_changes(sites):
    release = sites.commit(NEW, "1.1.0", changes="b").roll("b").release
    assert (release.outcome, [tenant.name for tenant in release.tenants], release.set_size) == ("served", ["b"], 3)


def test_a_new_tenant_is_no_release(stage, sites):
    sites.steps = (*sites.steps, "d")
    sites.tenants["d"] = replace(reports.waiting(), name="d", wanted_revisions=(OLD,), synced_revisions=(), serving=())
    assert sites.show(10).releases == []


def test_a_commit_while_it_is_stuck_is_a_fix(sites):
    sites.commit(NEW, "1.1.0").roll("a").begin("b").fail("b")
    assert (sites.release.stuck_step, sites.release.open) == (2, True)
    first_pass = sites.release.steps[0]
    release = sites.commit(FIX, "1.1.1").roll().release
    assert (release.outcome, roles(release)) == ("served", [("b", "first"), ("c", "fix")])
    assert (release.old_versions, release.new_versions, release.steps[0]) == (["1.0.0"], ["1.1.1"], first_pass)


@pytest.mark.parametrize("stuck", [True, False])
@pytest.mark.parametrize("change", [("1.1.0", None, "1.0.0", None), (None, "new", None, "")], ids=["version", "config"])
@pytest.mark.parametrize("order", ["abc", "cba"])
def test_a_revert_ends_it_as_reverted_whoever_notices_first(sites, stuck, change, order):
    sites.commit(NEW, *change[:2]).roll("a")
    if stuck:
        sites.begin("b").fail("b")
    for letter in order:
        sites.commit(FIX, *change[2:], noticed_by=letter)
    assert sites.release.open
    release = sites.roll("a").release
    assert (release.outcome, roles(release)) == ("reverted", [("b", "first"), ("c", "revert")])
    assert not any(tenant.serves for tenant in release.tenants[1:])


def test_going_back_to_the_old_chart_version_is_a_revert(stage):
    charts = Set(stage, revisions=("2.0.0",)).show().show(200)
    release = charts.commit("2.1.0", "1.1.0").roll("a").commit("2.0.0", "1.0.0").roll("a").release
    assert (release.outcome, [commit.revision for commit in release.commits]) == ("reverted", ["2.1.0"])
    again = charts.commit("2.1.0", "1.1.0").roll().releases[1]
    assert (again.outcome, again.id != release.id) == ("served", True)


def test_a_revert_for_one_tenant_is_a_fix(sites):
    sites.commit(NEW, "1.1.0").roll("a").begin("b").fail("b").commit(FIX, "1.0.0", changes="b").roll("c")
    assert (sites.release.outcome, sites.release.new_versions) == ("served", ["1.1.0", "1.0.0"])


@pytest.mark.parametrize("passed", ["", "a", "ab"])
def test_another_revision_supersedes_a_release_that_moves_well(sites, passed):
    sites.commit(NEW, "1.1.0")
    for letter in passed:
        sites.roll(letter)
    first, second = sites.commit(FIX, "1.2.0").roll().releases
    assert (first.outcome, first.successor, roles(first)) == ("superseded", second.id, [("b", "first")])
    assert (second.outcome, roles(second), second.began) == ("served", [("c", "first")], first.ended)
    assert [one.served_version for one in first.tenants if one.served] == ["1.1.0"] * len(passed)
    assert [one.old_version for one in second.tenants] == ["1.1.0"] * len(passed) + ["1.0.0"] * (3 - len(passed))


def test_a_commit_that_arrives_during_the_last_sync_supersedes_it_too(sites):
    sites.commit(NEW, "1.1.0").roll("a", "b").begin("c").commit(FIX, "1.2.0").finish("c").roll()
    assert [(one.outcome, one.new_versions[:1]) for one in sites.releases][1:] == [("served", ["1.2.0"])]
    assert sites.releases[0].outcome == "superseded"


@pytest.mark.parametrize("syncing", [True, False])
def test_a_commit_that_changes_nothing_supersedes_nothing(sites, syncing):
    sites.commit(NEW, "1.1.0").begin("a")
    if syncing:
        sites.commit(FIX).finish("a")
    else:
        sites.finish("a").commit(FIX)
    release = sites.roll("b").commit(LAST).roll("c").release
    assert (release.outcome, roles(release)) == ("served", [("b", "first"), ("c", "later"), ("d", "later")])


def test_of_several_sources_only_the_one_that_changed_is_a_commit(stage):
    shops = Set(stage, revisions=("2.0.0", OLD), versions={"c": "7.0"}).show()
    release = shops.commit(("2.1.0", OLD), {"a": "1.1.0", "b": "1.1.0", "c": "7.1"}).roll().release
    assert [(commit.replaces, commit.revision) for commit in release.commits] == [("2.0.0", "2.1.0")]
    assert (release.old_versions, release.new_versions) == (["1.0.0", "7.0"], ["1.1.0", "7.1"])


def test_it_waits_for_tenants_that_have_not_yet_noticed_the_commit(sites):
    sites.commit(NEW, "1.1.0", noticed_by="a").roll("a").show(60)
    assert sites.release.open
    sites.commit(NEW, "1.1.0", noticed_by="bc").roll("b", "c")
    assert (sites.release.outcome, len(sites.release.tenants)) == ("served", 3)


def test_a_tenant_counts_only_once_its_pods_serve_the_release(sites):
    sites.commit(NEW, "1.1.0").roll("a", "b").begin("c")
    with sites.stage.unseen():
        sites.finish("c").edit("c", verdict=Verdict.MIXED, serving=(("1.1.0", 1), ("1.0.0", 1)))
    assert (sites.show(60).release.open, sites.release.tenants[2].serves) == (True, False)


def test_pods_that_cannot_be_seen_never_count_as_serving(sites):
    sites.commit(NEW, "1.1.0").roll("a", "b").begin("c")
    with sites.stage.unseen():
        sites.finish("c").edit("c", sight=Visibility.HUB_ONLY, verdict=Verdict.UNKNOWN, serving=(), workloads=())
    release = sites.show(5).release
    assert (release.outcome, [tenant.serves for tenant in release.tenants]) == ("unproved", [True, True, False])


def test_a_deleted_set_ends_its_release(stage, sites):
    sites.commit(NEW, "1.1.0").roll("a")
    stage.see(after=10)
    assert (sites.release.outcome, stage.state.baselines) == ("deleted", {})


def test_a_restart_keeps_the_release_and_marks_the_times_that_were_not_seen(stage, sites):
    key = sites.commit(NEW, "1.1.0").roll("a").release.id
    with stage.stopped():
        sites.roll("b")
    release = sites.roll("c").release
    assert (release.id, release.outcome, release.estimated) == (key, "served", False)
    assert (
        [one.estimated for one in release.tenants] == [one.estimated for one in release.steps] == [False, True, False]
    )


@pytest.mark.parametrize("steps", ["a", "abc"])
def test_a_new_leader_whose_view_is_old_undoes_nothing(stage, sites, steps):
    old_view = sites.rollout
    before = sites.commit(NEW, "1.1.0").roll(*steps).release
    stage.restart_blind()
    stage.see(old_view)
    stage.wait(50)
    assert sites.show(1).show(5).release.outcome == before.outcome


def test_a_new_leader_whose_baseline_is_old_does_not_record_the_release_again(stage, sites):
    baselines = dict(stage.state.baselines)
    sites.commit(NEW, "1.1.0").roll()
    stage.state.baselines = baselines
    stage.restart()
    assert sites.show(5).release.outcome == "served"


def test_two_replicas_give_a_release_the_same_id():
    first, second = (Set(ReleaseStage()).show(delay).commit(NEW, "1.1.0", after=delay).release for delay in (1, 7))
    assert first.id == second.id


def test_a_large_release_is_written_seldom_and_stays_small(stage):
    names = [f"tenant-{number:04}" for number in range(200)]
    large = Set(stage, names).show().commit(NEW, "1.1.0").begin(names)
    before = stage.writes
    for name in names:
        large.finish([name], after=0.1)
    stage.wait(5)
    assert (large.release.outcome, stage.writes - before <= 6) == ("served", True)
    assert len(codec.encode(large.release)) < 200 * len(names)
    stage.wait(61)
    assert (large.release.archived, stage.state.releases) == (True, {})


def test_a_tenant_belongs_to_the_release_although_its_pods_were_seen_before_its_app(stage, sites):
    sites.edit("a", workloads=workload("1.1.0"), serving=(("1.1.0", 1),)).show(1)
    with stage.unseen():
        sites.commit(NEW, "1.1.0").roll("a")
    assert [(one.old_version, one.serves) for one in sites.release.tenants][:2] == [("1.0.0", True), ("1.0.0", False)]


def test_the_baseline_of_a_set_at_rest_is_written_again_before_it_expires(stage, sites):
    assert [bool(stage.check(after=days * 86400).baselines) for days in (10, 10, 10)] == [False, True, False]


def test_a_doubt_that_a_controller_will_settle_does_not_end_the_release(stage):
    sites = Set(stage, "a", "b")
    sites.show(1)
    sites.commit(NEW, "1.1.0")
    sites.roll("a")
    sites.begin("b")
    doubt = Doubt("Site/web was just synced", "Wait a little.", passing=True)
    synced = {"syncing": False, "sync_status": "Synced", "synced_revisions": NEW}
    sites.edit("b", **synced, progress=Progress.UNKNOWN, verdict=Verdict.UNKNOWN, doubt=doubt).show(2)
    sites.show(60)
    assert not sites.releases[0].outcome
    sites.edit("b", doubt=None).finish("b")
    sites.show(60)
    assert [release.outcome for release in sites.releases] == ["served"]

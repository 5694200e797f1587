import pytest
from msgspec.structs import replace

from bot.cli.gate import GateResult, Outcome, Wanted, decide, decide_workload
from bot.cli.waiting import conclude
from bot.errors import UserError
from bot.model.causes import Cause
from bot.model.report import Progress, Role, Severity, Verdict, Visibility
from bot.views.names import find
from tests.views.reports import NEW, OLD, behind, failure, incident, pod, report, rollout, stuck, tenant, workload

SERVED, FAILED, WAITING = Outcome.SERVED, Outcome.FAILED, Outcome.WAITING
FIX = "c3" * 20


def decided(now, name="sites", *, first=None, **wanted):
    first = first or now
    return decide(now, first, find(first, name), Wanted(**wanted))


def alone(app):
    return report(rollout(app))


@pytest.mark.parametrize("wanted", [{}, {"version": "1.1.0"}, {"revision": NEW}, {"revision": NEW[:7].upper()}])
def test_it_passes_when_every_pod_is_the_wanted_one(wanted):
    decision = decided(report(rollout(tenant("a"), tenant("b"))), **wanted)
    assert decision == GateResult(SERVED, "sites serves 1.1.0 on 4 pods, and no old pod is left.")


@pytest.mark.parametrize(
    ("wanted", "why"),
    [({"version": "1.2.0"}, "still wants 1.1.0, not 1.2.0"), ({"revision": FIX}, "is at b2b2b2b, not at c3c3c3c")],
)
def test_it_waits_while_argo_cd_has_not_seen_the_commit(wanted, why):
    decision = decided(alone(tenant("a")), **wanted)
    assert decision.outcome is WAITING
    assert why in decision.line


def test_a_charts_version_is_not_matched_by_its_beginning():
    app = tenant("a", wanted_revisions=("1.2.30",), synced_revisions=("1.2.30",))
    assert [decided(alone(app), revision=r).outcome for r in ("1.2.3", "1.2.30")] == [WAITING, SERVED]


NEW_PODS = (pod("new-1", "1.1.0"), pod("new-2", "1.1.0"))
UNSERVED = {
    "an old pod serves": workload("1.1.0", *NEW_PODS, pod("old", "1.0.0", updated=False), settled=False),
    "an old pod drains": workload("1.1.0", *NEW_PODS, pod("old", "1.0.0", Role.DRAINING, updated=False), settled=False),
    "an old pod has the same tag": workload("1.1.0", *NEW_PODS, pod("old", "1.1.0", updated=False), settled=False),
    "available but dead": workload("1.1.0", pod("new", "1.1.0", Role.STARTING), replicas=1, settled=False),
    "only a preview": workload("1.1.0", pod("new", "1.1.0", Role.PREVIEW), replicas=1),
    "two digests": workload("1.1.0", pod("a", "1.1.0", digest="sha256:a"), pod("b", "1.1.0", digest="sha256:b")),
    "the spec is not yet observed": workload("1.1.0", settled=False),
}


@pytest.mark.parametrize("wanted", [{}, {"version": "1.1.0"}])
@pytest.mark.parametrize("case", UNSERVED)
def test_it_waits_for_the_pods_whatever_the_summary_says(case, wanted):
    assert decided(alone(tenant("a", workloads=(UNSERVED[case],))), **wanted).outcome is WAITING
    assert decide_workload("Deployment/web", UNSERVED[case], (), Wanted(**wanted)).outcome is WAITING


def test_other_workloads_must_settle_but_keep_their_own_versions():
    for settled, outcome in ((True, SERVED), (False, WAITING)):
        workloads = (workload("1.1.0"), workload("7.2", name="cache", settled=settled))
        assert decided(alone(tenant("a", workloads=workloads)), version="1.1.0").outcome is outcome


@pytest.mark.parametrize(
    "changes",
    [
        {"sight": Visibility.HUB_ONLY},
        {"sight": Visibility.STALE},
        {"progress": Progress.MOVING, "activity": "running PostSync hook Job/smoke"},
        {"verdict": Verdict.UNKNOWN},
        {"annotations": {"probe": "8080/version"}},
        {"findings": (failure("a", cause=Cause.VERSION_MISMATCH, severity=Severity.NOTICE, definite=False),)},
    ],
)
def test_it_does_not_pass_on_doubt(changes):
    assert decided(alone(tenant("a", **changes))).outcome is WAITING


def test_the_sets_probe_must_answer_although_the_apps_own_is_bad():
    asking = replace(rollout(tenant("a", annotations={"probe": "?"})), annotations={"probe": "8080/version"})
    assert "no version has come from" in decided(report(asking)).line


def test_it_does_not_pass_on_nothing():
    assert decided(report(rollout())).outcome is WAITING
    assert decided(alone(tenant("a", workloads=(), serving=())), version="1.1.0").outcome is WAITING
    assert decided(replace(alone(tenant("a")), sets_visible=False)).outcome is WAITING


def test_a_tenant_scaled_to_zero_passes_by_its_spec():
    idle = alone(tenant("a", serving=(), workloads=(workload("1.1.0", replicas=0),)))
    assert [decided(idle, version=v).outcome for v in ("1.1.0", "1.2.0")] == [SERVED, WAITING]


@pytest.mark.parametrize("wanted", [{}, {"version": "1.1.0"}, {"revision": NEW}])
@pytest.mark.parametrize(
    ("name", "outcome"), [("sites", FAILED), ("tenant-b", FAILED), ("tenant-d", FAILED), ("tenant-a", SERVED)]
)
def test_a_definite_failure_fails_its_set_its_app_and_those_behind_it(name, outcome, wanted):
    decision = decided(incident(), name, **wanted)
    assert decision.outcome is outcome
    assert [finding.app for finding in decision.findings] == ["sites-tenant-b"] * (outcome is FAILED)


def test_a_passed_progress_deadline_is_no_failure():
    late = failure("a", cause=Cause.PROGRESS_DEADLINE_EXCEEDED, definite=False)
    assert decided(alone(stuck("a", findings=(late,)))).outcome is WAITING
    assert decide_workload("Deployment/web", workload("1", settled=False), (late,), Wanted()).outcome is WAITING


@pytest.mark.parametrize("wanted", [{"version": "1.2.0"}, {"revision": FIX}])
def test_the_failure_that_the_awaited_commit_fixes_does_not_fail_it(wanted):
    before = alone(stuck("a"))
    seen = alone(stuck("a", wanted_revisions=(FIX,)))
    failed_again = alone(stuck("a", tried_revisions=(FIX,), wanted_revisions=(FIX,)))
    outcomes = [decided(now, first=before, **wanted).outcome for now in (before, seen, failed_again)]
    assert outcomes == [WAITING, WAITING, FAILED]
    assert decided(seen, **wanted).outcome is WAITING
    assert decided(seen).outcome is WAITING


def test_manifests_that_do_not_render_fail_it_although_argo_cd_names_no_commit():
    error = (failure("b", cause=Cause.MANIFEST_ERROR),)
    broken = stuck("b", findings=error, sync_status="Unknown", wanted_revisions=("main",), tried_revisions=(OLD,))
    now = report(rollout(tenant("a"), broken))
    assert decided(now, revision=NEW).outcome is FAILED
    assert decided(alone(broken), first=alone(behind("b")), revision=NEW).outcome is FAILED
    # The fix, which changes nothing for tenant a, has reached only that one.
    fix_seen = report(rollout(tenant("a", wanted_revisions=(FIX,), synced_revisions=(FIX,)), broken))
    assert decided(fix_seen, first=now, revision=FIX).outcome is WAITING


def test_a_failure_during_the_wait_counts_although_nothing_shows_its_version():
    assert decided(alone(stuck("a", hooks=())), first=alone(behind("a")), version="1.1.0").outcome is FAILED


def test_argo_cds_word_on_the_wanted_version_settles_whose_failure_it_is():
    now = alone(stuck("a", wanted_version="1.1.0", hooks=()))
    assert decided(now, version="1.1.0").outcome is FAILED
    assert decided(now, first=alone(behind("a", wanted_revisions=(OLD,))), version="1.2.0").outcome is WAITING


def test_what_is_deleted_meanwhile_fails():
    assert decided(report(), first=incident()).outcome is FAILED
    assert decided(alone(tenant("tenant-a")), "tenant-c", first=incident()).outcome is FAILED
    assert decide_workload("Deployment/web", None, (), Wanted()).outcome is FAILED


def test_a_workload_fails_only_for_the_wanted_spec():
    broken = workload("1.1.0", settled=False)
    outcomes = [
        decide_workload("Deployment/web", broken, (failure("a"),), Wanted(v)).outcome for v in ("1.1.0", "1.2.0")
    ]
    assert outcomes == [FAILED, WAITING]


@pytest.mark.parametrize(
    ("version", "revision", "why"),
    [
        ("", None, "--version is empty"),
        (None, " ", "--revision is empty"),
        ("1", NEW, "Choose one"),
        ("registry.example.org/site:1", None, "version alone"),
        (None, "main", "at least 7"),
        (None, "abc", "at least 7"),
    ],
)
def test_what_could_never_be_served_is_refused(version, revision, why):
    with pytest.raises(UserError, match=why):
        Wanted.parse(version, revision)


def concluded(*decisions, timeout=100):
    ticks = enumerate(GateResult(d, "") if isinstance(d, Outcome) else d for d in decisions)
    elapsed, decision = conclude(ticks, timeout, lambda tick: None)
    return elapsed, decision.outcome


def test_a_pass_must_last():
    assert concluded(SERVED, SERVED, WAITING, SERVED, SERVED, SERVED, WAITING) == (5, SERVED)


def test_with_no_time_to_wait_it_still_answers_truly():
    assert concluded(SERVED, SERVED, SERVED, timeout=0) == (2, SERVED)
    assert concluded(WAITING, SERVED, timeout=0) == (0, WAITING)


def test_a_failure_ends_it_at_once_or_as_soon_as_its_log_is_there():
    pending = GateResult(FAILED, "", (failure("a", log_pending=True),))
    assert concluded(WAITING, FAILED, WAITING) == (1, FAILED)
    assert concluded(pending, FAILED) == (1, FAILED)
    assert concluded(*[pending] * 10) == (3, FAILED)


def test_being_overtaken_ends_it_long_before_the_timeout():
    overtaken = GateResult(WAITING, "", overtaken=True)
    assert concluded(WAITING, *[overtaken] * 10) == (3, WAITING)


def test_a_workloads_failure_must_outlast_the_moment_in_which_a_revert_is_applied():
    stale = GateResult(FAILED, "", (replace(failure("a"), object="Deployment/web"),))
    assert concluded(stale, WAITING, stale, stale, stale) == (4, FAILED)

"""The release and the impact that a card names, from edited recordings through the real diagnosis."""

import pytest
from msgspec.structs import replace

from bot.diagnosis.findings import FIX
from bot.diagnosis.tenant import revert
from bot.model.report import Progress, Verdict, Visibility
from bot.views import impact, links, release, steps
from bot.views.names import find
from bot.views.status import status, why
from bot.views.versions import versions
from tests.demo.recording import Recording
from tests.diagnosis.edited import Diagnosed
from tests.views.reports import behind, failure, pod, report, rollout, stuck, tenant, text, workload

FAILED, APP = "hook-failed-3-failed", "sites-tenant-b"


def card(recording, after="1h"):
    return text(status(Diagnosed(recording, after=after).report))


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("crash-loop", "Release: 1.0.0 → 1.1.0 · 1bfe2e3\n"),
        ("crash-loop", "Next: Fix the error above, or revert 1bfe2e3."),
        ("image-missing", "Or revert 16ace13."),
        ("version-in-image-volume", "Release: 1.0.0 → 1.1.0 · 7149936\n"),
        ("postsync-hook-failed", "tenant-b already serves 1.1.0"),
        ("available-but-dead", "1.0.0 → 1.1.9 · 6bbd395 (1.0.0 as seen on tenant-c)"),
        ("manifest-error", "Nobody is down. tenant-b serves 1.0.0"),
        ("app-in-no-step", "Nobody is down. tenant-c is not deployed yet."),
        ("operator-has-not-acted", "tenant-b still serves 1.0.0"),
        ("certificate-not-issued", "-n orchards-tenant-b\nOr revert 108041b."),
    ],
)
def test_the_card_of_a_recorded_fault(name, said):
    assert said in card(Recording(name))


@pytest.mark.parametrize("name", ["sync-window", "old-replicas-linger", "admission-webhook-down", "oci-registry-429"])
def test_no_revert_is_offered_where_the_release_is_not_to_blame(name):
    assert "revert" not in card(Recording(name))


def test_a_crash_long_after_the_last_sync_blames_no_release():
    recording = Recording("crash-loop")
    (app,) = (app for app in recording.all("Application") if app["metadata"]["name"].endswith("tenant-b"))
    app["status"]["operationState"]["startedAt"] = "2026-01-01T00:00:00Z"
    answer = card(recording)
    assert "crash loop" in answer
    assert "Release" not in answer
    assert "1bfe2e3" not in answer


def test_a_pinned_revision_is_moved_back_and_not_reverted():
    recording = Recording(FAILED)
    app = recording.one("Application", APP)
    app["spec"]["source"]["targetRevision"] = app["status"]["sync"]["revision"]
    assert f"or go back to {app['status']['history'][-1]['revision'][:7]}." in card(recording)


def test_no_revert_is_offered_once_a_newer_commit_waits():
    recording = Recording("hook-failed-2-retrying")
    recording.one("Application", APP)["status"]["sync"]["revision"] = "f" * 40
    answer = card(recording, after="0s")
    assert "Release: 1.0.0 → 1.1.0 · 987aedc" in answer
    assert "revert" not in answer


def test_tenants_that_passed_with_different_versions_give_none():
    fleet = rollout(tenant("a"), tenant("b", "2.0.0"), stuck("c"))
    assert release.describe(release.of(fleet, fleet.tenants[2])) == "b2b2b2b"


@pytest.mark.parametrize(
    ("other", "opening"),
    [
        ({"verdict": Verdict.DOWN, "serving": ()}, "b is down: no pod serves. a still serves"),
        ({"verdict": Verdict.UNKNOWN, "sight": Visibility.STALE}, "Nobody is known to be down; the pods of b cannot"),
        ({"verdict": Verdict.DOWN, "serving": (), "workloads": (), "synced_revisions": ()}, "Nobody is down."),
    ],
)
def test_the_impact_covers_tenants_that_are_not_at_fault(other, opening):
    assert impact.sentences(rollout(stuck("a"), behind("b", **other))).startswith(opening)


def test_a_step_says_which_of_its_tenants_failed():
    fleet = rollout(tenant("acme", step=2), stuck("globex", step=2), step=2)
    assert steps.strip(fleet) == "🔴 Step 2: globex failed, acme done"


def test_a_tenant_whose_worker_crashes_is_not_called_both_stuck_and_current():
    worker = workload("1.1.0", replace(pod("worker-1", "1.1.0"), crashing=True), name="worker")
    workloads = (workload("1.1.0"), worker)
    hooli = tenant("hooli", step=4, progress=Progress.STUCK, workloads=workloads, findings=(failure("hooli"),))
    fleet = report(rollout(hooli))
    assert "hooli has 1.1.0; its worker is crashing" in text(why(fleet, find(fleet, "hooli")))
    answer = text(versions(fleet, find(fleet, "hooli")))
    assert "its worker is crashing" in answer
    assert "✅" not in answer


def test_a_tenant_that_is_behind_on_the_newest_version_is_finishing_its_update():
    fleet = report(rollout(tenant("acme"), tenant("umbrella", verdict=Verdict.BEHIND, progress=Progress.MOVING)))
    assert "umbrella is finishing its update" in text(versions(fleet, find(fleet, "umbrella")))
    assert "1.1.0, behind" not in text(versions(fleet))


def test_the_sync_panel_is_never_offered_for_a_tenant_that_waits():
    assert [label for label, _ in links.panels("https://cd.example.org", behind("a"))] == ["Open in Argo CD", "Diff"]


def test_a_fix_that_failed_too_is_reverted_together_with_the_commit_before_it():
    first = Diagnosed(Recording(FAILED)).tenants["b"]
    fix = replace(first, wanted_revisions=("f" * 40,), tried_revisions=("f" * 40,))
    between = revert.offer(replace(fix, findings=(), progress=Progress.MOVING), first)
    again = revert.offer(replace(fix, findings=(replace(first.findings[0], next_step=FIX),)), between)
    assert again.findings[0].next_step == "Fix the error above, or revert fffffff and 987aedc."

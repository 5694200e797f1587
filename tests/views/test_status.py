import pytest
from msgspec.structs import replace

from bot.diagnosis.findings import retry_sentence
from bot.model.base import Kind
from bot.model.causes import Cause
from bot.model.report import BlindSpot, Progress, Retry, Severity, State, Verdict, Visibility
from bot.model.revisions import short_revisions
from bot.model.world import Coverage
from bot.views import phrases, steps
from bot.views.document import Code
from bot.views.names import find
from bot.views.status import blocked, status, why
from bot.views.versions import versions
from tests.views.reports import OLD, behind, crowd, failure, hook, incident, report, rollout, stuck, tenant, text


def test_a_stuck_set_tells_step_cause_what_serves_and_who_waits():
    answer = status(incident())
    assert answer.gist.startswith("sites is stuck at step 2 of 4, nobody is down: tenant-b still serves 1.0.0. PreSync")
    assert text(answer).splitlines()[:9] == [
        "🔴 sites is stuck at step 2 of 4",
        "Nobody is down. tenant-b still serves 1.0.0 on 2 of 2 pods.",
        "tenant-b: PreSync hook Job/setup failed (exit 1). It passed for tenant-a.",
        "┌ settings.php is not writable.",
        "Release: 1.0.0 → 1.1.0 · b2b2b2b (1.1.0 as seen on tenant-a)",
        "✅ Step 1: tenant-a",
        "🔴 Step 2: tenant-b",
        "⏸ Waiting: tenant-c, tenant-d",
        "Next: Push a fix.",
    ]


def test_a_hook_that_passed_on_an_older_commit_is_not_said_to_have_passed():
    earlier = tenant("tenant-c", step=3, tried_revisions=(OLD,), hooks=(hook("tenant-c", "Succeeded"),))
    assert "passed for" not in text(status(report(rollout(stuck("tenant-b", step=2), earlier))))


def test_a_waiting_tenant_is_told_of_the_step_before_it_and_gets_no_advice_to_sync():
    answer = text(why(incident(), find(incident(), "tenant-d")))
    assert "It waits for step 2, which is stuck." in answer
    assert "tenant-b: PreSync hook Job/setup failed" in answer
    assert "auto-sync shows as off. That is normal" in answer
    assert "Next:" not in answer


def test_a_tenant_in_the_holding_step_waits_for_a_slot():
    moving = behind("a", step=1, progress=Progress.MOVING, activity="syncing")
    fleet = report(rollout(moving, behind("b", step=1)))
    assert "a slot in step 1, which is still rolling out.\nRolling out now: a (syncing)." in text(
        why(fleet, find(fleet, "b"))
    )


def test_a_tenant_with_only_a_notice_is_not_called_stuck():
    left = stuck("a", step=1, findings=(failure("a", severity=Severity.NOTICE),))
    fleet = report(rollout(left, state=State.ATTENTION, step=None))
    assert "🟡 a needs attention in sites" in text(why(fleet, find(fleet, "a")))
    assert "stuck" not in text(versions(fleet, find(fleet, "a")))


def test_the_command_of_a_next_step_is_set_apart():
    advice = failure("a", next_step="Then run: argocd app sync sites-a", command="argocd app sync sites-a")
    spans = [
        span
        for part in status(report(rollout(stuck("a", findings=(advice,))))).parts
        for span in getattr(part, "spans", ())
    ]
    assert Code("argocd app sync sites-a") in spans


def test_the_fleet_puts_exceptions_first():
    fleet = report(
        rollout(tenant("a", of="api"), name="api"), rollout(behind("a", of="db"), name="db"), *incident().rollouts
    )
    lines = text(status(fleet)).splitlines()
    assert lines[0] == "3 rollouts: 1 stalled, 1 progressing, 1 complete"
    assert lines[1] == "🔴 sites is stuck at step 2 of 4 · 2 waiting"
    assert lines[-2] == "✅ Complete: api."


def test_one_cause_of_many_tenants_is_told_once():
    answer = text(status(report(crowd(1000, failing=500))))
    assert answer.count("not writable") == 1
    assert "The same for 499 more tenants (t0101, t0102, …)." in answer


def test_different_errors_of_one_hook_are_not_called_the_same_cause():
    other = stuck("b", findings=(failure("b", excerpt="disk full", headline="disk full"),))
    answer = text(status(report(rollout(stuck("a"), other))))
    assert "The same" not in answer
    assert "disk full" in answer


@pytest.mark.parametrize("view", [status, why, blocked, versions])
@pytest.mark.parametrize("sets", [1, 100])
def test_answers_stay_short_for_thousands_of_tenants(view, sets):
    fleet = report(*(crowd(2500 // sets, of=f"set{n}", steps=20, failing=20) for n in range(sets)))
    answer = view(fleet)
    assert len(answer.parts) <= 30
    assert len(text(answer)) < 2500


def test_a_long_strip_keeps_the_step_that_holds():
    assert steps.strip(crowd(2500)).splitlines() == [
        "✅ Steps 1–5: 250 tenants",
        "🔴 Step 6: t0250 failed, 49 waiting",
        "⏸ Waiting: 2,200 tenants (t0300, t0301, …)",
    ]


@pytest.mark.parametrize(
    ("changes", "sentence"),
    [
        ({}, "a serves 1.1.0 on 2 of 2 pods."),
        ({"serving": (("1.1.0", 3),)}, "a serves 1.1.0 on 3 pods."),
        ({"serving": (("2", 2), ("1", 1)), "verdict": Verdict.MIXED}, "a serves 2 on 2 pods and 1 on 1 pod."),
        ({"serving": (), "verdict": Verdict.DOWN}, "a is down: no pod serves."),
        ({"serving": (), "workloads": ()}, "a has no workload."),
        (
            {"serving": (), "workloads": (), "sight": Visibility.STALE, "verdict": Verdict.UNKNOWN},
            "a has pods that cannot be seen now.",
        ),
        ({"sight": Visibility.STALE}, "a served 1.1.0 on 2 of 2 pods when last seen."),
        ({"sight": Visibility.HUB_ONLY}, "a has pods that cannot be seen from here."),
    ],
)
def test_what_a_tenant_serves_claims_no_more_than_was_seen(changes, sentence):
    assert phrases.still_serves(tenant("a", **changes)) == sentence


@pytest.mark.parametrize(
    ("retry", "sentence"),
    [
        (None, ""),
        (Retry(2, 6, True), "Argo CD is retrying (attempt 2 of 6)."),
        (Retry(9, None, True), "Retry 9; Argo CD keeps retrying until it is fixed."),
        (Retry(6, 6), "Argo CD gave up after 6 attempts."),
        (Retry(1, 1), "Argo CD will not retry."),
    ],
)
def test_the_retry_sentence_says_whether_argo_cd_goes_on(retry, sentence):
    assert retry_sentence(retry) == sentence


@pytest.mark.parametrize("view", [status, why, versions])
def test_second_hand_and_stale_sight_are_marked(view):
    far = tenant("far", sight=Visibility.HUB_ONLY, cluster="eu", verdict=Verdict.UNKNOWN)
    old = tenant("old", sight=Visibility.STALE, cluster="us", verdict=Verdict.UNKNOWN)
    answer = text(view(report(rollout(far, old))))
    assert "Argo CD's word, with no access to the pods, for far (in eu)." in answer
    assert "Stale data for old (in us)." in answer


def test_a_blind_bot_does_not_say_that_all_is_well():
    blind = report(sets_visible=False, blind_spots=(BlindSpot("in-cluster", Kind.APPLICATION, Coverage.STALE),))
    assert "No ApplicationSet can be seen now." in text(status(blind))
    assert "Applications in in-cluster (stale)" in text(status(blind))
    assert "cannot be seen" in text(blocked(blind))
    assert "may be out of date" in text(status(replace(incident(), sets_visible=False)))


def test_blocked_lists_the_waiting_by_step():
    assert "⏸ Step 3: tenant-c\n⏸ Step 4: tenant-d" in text(blocked(incident()))
    assert text(blocked(report(rollout(tenant("a"))))) == "Nobody is waiting."


def test_the_link_to_argo_cd_names_the_apps_namespace():
    assert "https://cd.example.org/applications/argocd/sites-tenant-b" in text(
        status(incident(), argocd_url="https://cd.example.org/")
    )


def test_only_hashes_are_abbreviated():
    assert short_revisions([OLD, "1.2.3-rc.1"]) == "a1a1a1a, 1.2.3-rc.1"


@pytest.mark.parametrize("name", ["sites", "tenant-b"])
def test_a_hook_that_failed_earlier_is_not_held_against_another_cause(name):
    passed = tenant("tenant-a", step=1, hooks=(hook("tenant-a", "Succeeded"),))
    cause = failure("tenant-b", cause=Cause.MANIFEST_ERROR, object="Application/b", summary="It does not render.")
    seen = report(rollout(passed, stuck("tenant-b", step=2, findings=(cause,))))
    told = text(why(seen, find(seen, name)))
    assert "It does not render." in told
    assert "passed for" not in told

"""What goes wrong, or waits on purpose, in the set and its steps."""

from datetime import UTC, datetime, timedelta

from bot.model.causes import Cause
from bot.model.report import State, Verdict
from tests.causes.stage import NEW, OLD, A, B, C, side_by_side, web
from tests.lab.manifests import SETUP_FAILS, hook, site
from tests.lab.node.script import Script
from tests.lab.platform import step
from tests.lab.waiting import wait_until

NOTHING_HELD_UP = {"state": State.ATTENTION, "step": None, "blocked": ()}


def causes(rollout):
    return [(finding.app, finding.cause) for finding in rollout.findings]


@side_by_side
def test_healthy_rollout_has_no_finding(stage):
    platform = stage.platform()
    platform.start(site(OLD))
    platform.release(site(NEW))
    platform.wait_complete()
    rollout = stage.expect_quiet(platform, State.COMPLETE)
    assert [(tenant.verdict, tenant.serving) for tenant in rollout.tenants] == [(Verdict.CURRENT, ((NEW, 1),))] * 2
    assert not stage.audience.blamed[platform.app(A)]
    assert not stage.audience.blamed[platform.app(B)]


@side_by_side
def test_failed_tenant_keeps_the_only_slot_of_its_step(stage):
    platform = stage.platform([A, B, C], steps=[step(A, B, maxUpdate=1), step(C)])
    platform.commit(site(NEW), {A: site(NEW, SETUP_FAILS)})
    platform.create()
    stage.expect(platform, Cause.HOOK_FAILED, blocked=[B, C])


@side_by_side
def test_manual_gate_is_held(stage):
    platform = stage.platform([A, B, C], steps=[step(A), step(B, maxUpdate=0), step(C)])
    platform.commit(web(OLD))
    platform.create()

    def check(rollout):
        assert (rollout.state, rollout.step) == (State.HELD, 2)
        assert [finding.cause for finding in rollout.findings] == [Cause.MANUAL_GATE]
        assert platform.app(C) in rollout.blocked

    stage.holds(platform.name, check)
    platform.sync(B)
    platform.wait_complete()
    stage.expect_quiet(platform, State.COMPLETE)


@side_by_side
def test_app_in_no_step(stage):
    platform = stage.platform(steps=[step(A)])
    platform.commit(web(OLD))
    platform.create()
    stage.expect(platform, Cause.APP_IN_NO_STEP, tenant=B, **NOTHING_HELD_UP)


@side_by_side
def test_app_in_two_steps(stage):
    platform = stage.platform(steps=[step(A), step(A, B)])
    platform.start(web(OLD))
    stage.expect(platform, Cause.APP_IN_TWO_STEPS, **NOTHING_HELD_UP)


@side_by_side
def test_generator_error(stage):
    platform = stage.platform([A])
    platform.start(web(OLD))
    platform.application_set["spec"]["template"]["metadata"]["name"] = "{{ .tenant | shout }}"
    platform.create()

    def check(rollout):
        assert causes(rollout) == [(None, Cause.GENERATOR_ERROR)]
        assert "shout" in rollout.findings[0].summary + rollout.findings[0].excerpt
        assert rollout.state in (State.STALLED, State.ATTENTION)

    stage.holds(platform.name, check)


@side_by_side
def test_progressive_syncs_switched_off(stage):
    platform = stage.platform(argocd=stage.own_argocd(progressive_syncs=False))
    platform.commit(web(OLD))
    platform.create()
    stage.expect(platform, Cause.PROGRESSIVE_SYNCS_OFF, tenant=None, **NOTHING_HELD_UP)


@side_by_side
def test_later_step_that_saw_the_commit_first_and_overtook(stage):
    platform = stage.platform()
    platform.start(web(OLD))
    platform.commit(web(NEW), {A: site(NEW, SETUP_FAILS)})
    platform.refresh(B)
    platform.wait_complete(B)
    platform.refresh(A)

    def check(rollout):
        assert causes(rollout)[:1] == [(platform.app(A), Cause.HOOK_FAILED)]
        assert Cause.STEP_OUT_OF_ORDER in [finding.cause for finding in rollout.findings]
        assert (rollout.state, rollout.step, rollout.blocked) == (State.STALLED, 1, ())

    stage.holds(platform.name, check)


@side_by_side
def test_completed_set_with_a_tenant_that_nothing_syncs(stage):
    platform = stage.platform()
    platform.start(web(OLD))
    platform.cluster.patch("Deployment", "web", platform.app(B), {"spec": {"replicas": 2}})
    platform.wait(B, lambda status: status["sync"]["status"] == "OutOfSync")
    stage.lose_patience(platform)

    def check(rollout):
        assert causes(rollout) == [(platform.app(B), Cause.LEFT_BEHIND)]
        assert platform.app(B) in rollout.findings[0].command
        assert rollout.state in (State.STALLED, State.ATTENTION)

    stage.holds(platform.name, check)


@side_by_side
def test_set_that_may_not_update_its_apps_starts_no_sync(stage):
    platform = stage.platform()
    platform.start(web(OLD))
    platform.application_set["spec"]["syncPolicy"] = {"applicationsSync": "create-only"}
    platform.create()
    platform.release(web(NEW))
    stage.lose_patience(platform)
    stage.expect(platform, Cause.SYNC_NOT_STARTED)


@side_by_side
def test_set_controller_that_stopped_in_mid_rollout(stage):
    argocd = stage.own_argocd()
    platform = stage.break_first_tenant(web(NEW, hook(NEW, Script(hangs=True, until="mended"))), argocd=argocd)
    platform.wait(A, lambda status: status["operationState"]["message"].endswith("Job/setup"))
    wait_until(lambda: platform.entries()[platform.app(B)]["status"] == "Waiting")
    argocd.set_controller.stop()
    platform.mend(A)
    platform.wait(A, lambda status: (status["sync"]["status"], status["health"]["status"]) == ("Synced", "Healthy"))
    stage.lose_patience(platform)
    stage.expect(platform, Cause.SET_STATUS_LAGS)


@side_by_side
def test_app_controller_that_stopped_reconciling(stage):
    argocd = stage.own_argocd()
    platform = stage.platform(argocd=argocd)
    platform.start(web(OLD))
    argocd.app_controller.stop()
    # Only hours of silence tell a stopped controller from a slow one, so the hours are written in.
    for app in map(platform.app, platform.tenants):
        platform.hub.patch("Application", app, argocd.namespace, {"status": {"reconciledAt": hours_ago(3)}})

    def check(rollout):
        assert [finding.cause for finding in rollout.findings] == [Cause.CONTROLLER_STALLED]

    stage.holds(platform.name, check)


@side_by_side
def test_bad_annotation_is_named_and_hides_no_fault(stage):
    platform = stage.break_first_tenant(site(NEW, SETUP_FAILS), annotations={"stepwatch.io/stall-after": "soon"})
    stage.expect(platform, Cause.HOOK_FAILED)
    findings = stage.audience.rollout(platform.name).findings
    assert any(finding.cause is Cause.BAD_ANNOTATION and "stall-after" in finding.summary for finding in findings)


def hours_ago(hours):
    return (datetime.now(UTC) - timedelta(hours=hours)).strftime("%Y-%m-%dT%H:%M:%SZ")

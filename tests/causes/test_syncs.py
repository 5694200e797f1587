"""What goes wrong between Git and the cluster, for one app."""

from bot.model.causes import Cause
from bot.model.report import State, Verdict, Visibility
from tests.causes.stage import NEW, OLD, A, B, side_by_side, web
from tests.lab.cluster import Cluster
from tests.lab.manifests import SETUP_FAILS, config_map, hook, project, site
from tests.lab.node.script import Script
from tests.lab.platform import unique
from tests.lab.proxy import Mode, Proxy

ENDLESS_HOOK = hook(NEW, Script(hangs=True))


def own_project(stage):
    """Returns the `app_spec` that puts a platform in a new project, and a function that changes that project."""
    cluster, namespace, name = stage.lab.cluster, stage.lab.argocd.namespace, unique("project")
    cluster.apply(project(name), namespace=namespace)
    stage.callback(cluster.delete, "AppProject", name, namespace)
    return {"project": name}, lambda **spec: cluster.apply(project(name, **spec), namespace=namespace)


@side_by_side
def test_manifests_that_do_not_render(stage):
    platform = stage.platform()
    platform.start(web(OLD))
    platform.release(
        web(NEW), {A: {"all.yaml": "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\n   labels: {\n"}}
    )

    def check(rollout):
        assert [(finding.app, finding.cause) for finding in rollout.findings][:1] == [
            (platform.app(A), Cause.MANIFEST_ERROR)
        ]
        assert "all.yaml" in rollout.findings[0].summary + rollout.findings[0].excerpt
        # Argo CD holds the next step only if it has recorded a revision for the broken app.
        held = stage.tenant(platform, B).serving == ((OLD, 1),)
        assert rollout.state is (State.STALLED if held else State.ATTENTION)

    stage.holds(platform.name, check)


@side_by_side
def test_manifest_that_the_cluster_refuses_after_a_good_hook(stage):
    platform = stage.break_first_tenant(web(NEW, hook(NEW), replicas=-1))
    stage.expect(platform, Cause.APPLY_FAILED, about="Deployment/web", says="spec.replicas")


@side_by_side
def test_repository_that_cannot_be_reached(stage):
    closed = stage.enter_context(Proxy(stage.lab.cluster.port))
    closed.switch(Mode.REFUSE)
    source = {"repoURL": f"http://127.0.0.1:{closed.port}/sites.git", "targetRevision": "main", "path": "."}
    platform = stage.platform([A], app_spec={"source": source})
    platform.create()
    stage.expect(platform, Cause.REPOSITORY_UNREACHABLE, blocked=(), says="connection refused")


@side_by_side
def test_destination_that_the_project_forbids(stage):
    in_project, change = own_project(stage)
    change(destinations=[{"server": "*", "namespace": f"*-{B}"}])
    platform = stage.platform(app_spec=in_project)
    platform.commit(web(OLD))
    platform.create()
    stage.expect(platform, Cause.APP_INVALID, says="allowed destinations")


@side_by_side
def test_cluster_without_access_is_unknown_and_one_that_argocd_lost_is_a_fault(stage):
    spoke = stage.enter_context(Cluster(unique("spoke")))
    stage.lab.argocd.add_cluster(spoke)
    stage.callback(stage.lab.argocd.remove_cluster, spoke)
    platform = stage.platform([A], spoke=spoke)
    platform.start([config_map("settings")])

    def check(rollout):
        assert [(tenant.sight, tenant.verdict) for tenant in rollout.tenants] == [
            (Visibility.HUB_ONLY, Verdict.UNKNOWN)
        ]
        assert (rollout.state, [finding.cause for finding in rollout.findings]) == (State.UNKNOWN, [Cause.CANNOT_SEE])

    stage.holds(platform.name, check)
    spoke.apiserver.stop()
    stage.callback(spoke.apiserver.start)
    platform.release([config_map("settings", {"theme": "dark"})])
    stage.expect(platform, Cause.CLUSTER_UNREACHABLE, blocked=(), says="connection refused")


@side_by_side
def test_sync_that_timed_out(stage):
    argocd = stage.own_argocd(controller_flags=["--sync-timeout=8"])
    platform = stage.platform(argocd=argocd)
    platform.commit(web(NEW, ENDLESS_HOOK))
    platform.create()
    stage.expect(platform, Cause.SYNC_TIMED_OUT)


@side_by_side
def test_sync_that_someone_terminated(stage):
    platform = stage.break_first_tenant(web(NEW, ENDLESS_HOOK))
    platform.wait(A, lambda status: status["operationState"]["message"].endswith("Job/setup"))

    def stays_ended(_):
        """Argo CD 3.3 may have a second sync in store, which takes the place of the terminated one."""
        operation = platform.status(A)["operationState"]
        if operation["phase"] == "Running" and operation.get("message", "").endswith("Job/setup"):
            platform.terminate(A)
        assert operation["phase"] == "Failed"

    stage.holds(platform.name, stays_ended)
    assert platform.app(A) in stage.expect(platform, Cause.SYNC_TERMINATED).command


@side_by_side
def test_app_that_stays_out_of_sync_because_pruning_is_off(stage):
    no_pruning = {"syncPolicy": {"automated": {}, "syncOptions": ["Validate=false"]}}
    platform = stage.break_first_tenant(web(NEW), before=web(OLD, config_map("legacy")), app_spec=no_pruning)
    stage.expect(platform, Cause.STILL_OUT_OF_SYNC, says="legacy")


@side_by_side
def test_closed_sync_window_is_held(stage):
    in_project, change = own_project(stage)
    platform = stage.platform(app_spec=in_project)
    platform.start(web(OLD))
    change(syncWindows=[{"kind": "deny", "schedule": "0 * * * *", "duration": "2h", "applications": [platform.app(A)]}])
    platform.release(web(NEW))
    stage.expect(platform, Cause.SYNC_WINDOW, state=State.HELD)


@side_by_side
def test_prune_that_awaits_confirmation_is_held(stage):
    guarded = config_map("legacy", annotations={"argocd.argoproj.io/sync-options": "Prune=confirm"})
    platform = stage.break_first_tenant(web(NEW), before=web(OLD, guarded))
    stage.expect(platform, Cause.PRUNE_CONFIRMATION, state=State.HELD, says="legacy")


@side_by_side
def test_app_without_auto_sync_waits_for_a_person(stage):
    platform = stage.platform([A], steps=[], app_spec={"syncPolicy": None})
    platform.commit(web(OLD))
    platform.create()
    stage.expect(platform, Cause.MANUAL_SYNC, state=State.HELD, step=None, blocked=())


@side_by_side
def test_set_without_steps_gets_the_same_findings(stage):
    platform = stage.break_first_tenant(site(NEW, SETUP_FAILS), steps=[])
    stage.expect(platform, Cause.HOOK_FAILED, step=None, blocked=(), quotes="is not writable")


@side_by_side
def test_plain_application_that_opts_in_gets_the_same_findings(stage):
    platform = stage.platform([A], steps=[])
    platform.commit(site(NEW, SETUP_FAILS))
    platform.create_plain_apps({"stepwatch.io/watch": "true"})

    def check(rollout):
        assert (rollout.state, rollout.step) == (State.STALLED, None)
        assert [finding.cause for finding in rollout.findings] == [Cause.HOOK_FAILED]
        assert "is not writable" in rollout.findings[0].excerpt

    stage.holds(platform.app(A), check)

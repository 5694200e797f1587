"""Where `kubectl wait` lets a pipeline go on too early, and `stepwatch wait` does not."""

from concurrent.futures import ThreadPoolExecutor

from tests.causes.stage import NEW, OLD, A, side_by_side, web
from tests.lab.manifests import SETUP_FAILS, site
from tests.lab.node.script import Script
from tests.lab.stepwatch import only, stepwatch
from tests.lab.waiting import wait_until

SERVED, FAILED, TIMED_OUT = 0, 1, 3


def kubectl_waits(platform, *words):
    done = platform.cluster.kubectl("wait", *words, "--namespace", platform.app(A), "--timeout=60s")
    assert done.returncode == 0, done.stderr


def gate(platform, *words):
    return stepwatch(platform.hub.kubeconfig, "wait", *words, include=only(platform), grace="2s")


def both_gates(platform, version, timeout):
    """Through Argo CD, and on the Deployment alone."""
    targets = ([platform.name], ["deployment/web", "-n", platform.app(A)])
    return [gate(platform, *target, "--version", version, "--timeout", timeout) for target in targets]


def pod_images(platform):
    return sorted(pod["spec"]["containers"][0]["image"].rpartition(":")[2] for pod in platform.objects("Pod", A))


@side_by_side
def test_available_but_dead_does_not_pass(stage):
    no_surge = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
    platform = stage.platform([A])
    platform.start(web(OLD, strategy=no_surge))
    platform.release(web(NEW, script=Script(pull="not_found"), strategy=no_surge))
    wait_until(lambda: pod_images(platform) == [NEW], timeout=240, every=0.5)

    kubectl_waits(platform, "--for=condition=Available", "deployment/web")
    for done in both_gates(platform, NEW, "10s"):
        assert done.returncode in (FAILED, TIMED_OUT), done.stdout + done.stderr
        assert f"site:{NEW}" in done.stdout


@side_by_side
def test_ready_but_old_passes_only_when_no_old_pod_is_left(stage):
    platform = stage.platform([A])
    platform.start(web(OLD, replicas=2))
    platform.release(web(NEW, replicas=2, minReadySeconds=900, progressDeadlineSeconds=1800))
    wait_until(lambda: pod_images(platform) == [OLD, OLD, NEW], timeout=240, every=0.5)

    kubectl_waits(platform, "--for=condition=Ready", "pod", "--selector=app.kubernetes.io/name=web")
    for done in both_gates(platform, NEW, "6s"):
        assert done.returncode == TIMED_OUT, done.stdout + done.stderr
        assert "old pods" in done.stdout or OLD in done.stdout

    platform.release(web(NEW, replicas=2))
    for done in both_gates(platform, NEW, "2m"):
        assert done.returncode == SERVED, done.stdout + done.stderr
        assert pod_images(platform) == [NEW, NEW]


@side_by_side
def test_gate_waits_for_an_unseen_commit_and_stops_at_its_failed_hook(stage):
    platform = stage.platform([A], retry={"limit": 5, "backoff": {"duration": "10m", "maxDuration": "10m"}})
    platform.start(web(OLD))
    revision = platform.commit(site(NEW, SETUP_FAILS))
    assert gate(platform, platform.name, "--revision", revision, "--timeout", "4s").returncode != SERVED

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(gate, platform, platform.name, "--revision", revision, "--timeout", "4m")
        platform.refresh()
        done = waiting.result()
    assert done.returncode == FAILED, done.stdout + done.stderr
    assert "config/system/settings.php is not writable." in done.stdout


@side_by_side
def test_gate_does_not_sit_out_its_timeout_when_argocd_moves_on(stage):
    platform = stage.platform([A])
    platform.start(web(OLD))
    served = platform.revision
    platform.release(web(OLD), subject="Change nothing")
    done = gate(platform, platform.name, "--revision", served, "--timeout", "4m")
    assert done.returncode == SERVED, done.stdout + done.stderr

    never_served = platform.release(web(NEW, script=Script(pull="not_found")))
    platform.wait(A, lambda status: status["history"][-1]["revision"] == never_served)
    platform.release(web("1.1.1"))
    done = gate(platform, platform.name, "--revision", never_served, "--timeout", "4m")
    assert done.returncode == TIMED_OUT, done.stdout + done.stderr
    assert f"moved past {never_served[:7]}" in done.stdout

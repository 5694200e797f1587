"""The real source hydrator: the gate takes its dry commit, and a commit server that does not answer is named."""

import pytest

from bot.model.causes import Cause
from bot.model.report import State
from tests.causes.stage import NEW, OLD, A, side_by_side, web
from tests.lab.processes import LOOPBACK, free_port, listens
from tests.lab.proxy import Mode, Proxy
from tests.lab.stepwatch import only, stepwatch

pytestmark = pytest.mark.advice


@side_by_side
def test_hydrator_that_hangs_and_the_gate_of_its_dry_commit(stage):
    port = free_port()
    link = stage.enter_context(Proxy(port))
    argocd = stage.own_argocd(controller_flags=["--hydrator-enabled", f"--commit-server={LOOPBACK}:{link.port}"])
    flags = [
        f"--address={LOOPBACK}",
        f"--port={port}",
        f"--metrics-address={LOOPBACK}",
        f"--metrics-port={free_port()}",
    ]
    commit_server = argocd.component("commit-server", flags, lambda: listens(port))
    stage.callback(commit_server.stop)
    commit_server.start()

    platform = stage.platform([A], argocd=argocd)
    spec = platform.application_set["spec"]["template"]["spec"]
    spec["sourceHydrator"] = {"drySource": spec.pop("source"), "syncSource": {"targetBranch": "live", "path": A}}

    def hydrate():
        asked = {"argocd.argoproj.io/hydrate": "normal", "argocd.argoproj.io/refresh": "normal"}
        platform.hub.patch("Application", platform.app(A), argocd.namespace, {"metadata": {"annotations": asked}})

    def gate(revision, timeout):
        words = ("wait", platform.name, "--revision", revision, "--timeout", timeout)
        return stepwatch(platform.hub.kubeconfig, *words, include=only(platform))

    def assert_served(dry, version):
        platform.wait(A, lambda status: status["sourceHydrator"]["lastSuccessfulOperation"]["drySHA"] == dry)
        platform.refresh()
        done = gate(dry, "2m")
        assert done.returncode == 0, done.stdout + done.stderr
        assert platform.status(A)["sync"]["revision"] != dry
        stage.expect_recovery(platform, version)

    first = platform.commit(web(OLD))
    platform.create()
    assert_served(first, OLD)

    link.switch(Mode.SILENT)
    stage.lose_patience(platform)
    second = platform.commit(web(NEW))
    hydrate()
    verdict = {"state": State.ATTENTION, "step": None, "blocked": ()}
    assert "argocd-commit-server" in stage.expect(platform, Cause.HYDRATION_STALLED, **verdict).next_step
    assert gate(second, "3s").returncode == 3
    stage.regain_patience(platform)
    link.switch(Mode.PASS)
    link.cut()
    platform.wait(A, lambda status: status["sourceHydrator"]["currentOperation"]["phase"] != "Hydrating")
    hydrate()
    assert_served(second, NEW)

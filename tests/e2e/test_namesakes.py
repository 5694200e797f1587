"""Names that fit several things, and tenants that differ from their neighbours. Each answer is about the right one."""

import json
import subprocess

import pytest

from tests.cluster.support import write_config
from tests.demo.replay import Replay
from tests.e2e.harness import Recording, running
from tests.lab.processes import free_port
from tests.lab.stepwatch import STEPWATCH, environment, stepwatch

pytestmark = pytest.mark.io

HEALTHY, FAILED = "hook-failed-1-before", "hook-failed-3-failed"


def ask(slack, words):
    return slack.command(words).answer().plain


def test_a_tenants_name_means_all_its_apps_even_if_one_app_has_that_name():
    recording = Recording(HEALTHY).renamed("sites-tenant", "tenant").beside(Recording(FAILED).renamed("sites", "db"))
    with running(recording) as (_, slack, _):
        slack.wait_for_message("is not writable")
        assert "Job/setup failed" in ask(slack, "why tenant-b")
        assert "is not writable" in ask(slack, "logs tenant-b")
        assert "Job/setup failed" not in ask(slack, "why app/tenant-b")


def test_sets_of_one_name_are_told_apart_by_their_namespaces():
    other = Recording(FAILED).renamed('"namespace": "argocd"', '"namespace": "team-b"')
    other.renamed('"namespace": "sites-', '"namespace": "b-sites-')
    with running(Recording(FAILED).beside(other)) as (_, slack, _):
        slack.wait_for_message("Job/setup failed")
        assert all(f"{namespace}/sites is stuck" in ask(slack, "status") for namespace in ("argocd", "team-b"))
        assert "team-b/sites-tenant-b" in ask(slack, "logs")
        ask(slack, "mute argocd/sites 1h")
        ask(slack, "mute team-b/sites 1h")
        assert "Name one of: argocd/sites, team-b/sites" in ask(slack, "unmute sites")
        assert "unmuted" in ask(slack, "unmute team-b/sites")
        assert "unmuted" in ask(slack, "unmute sites")


@pytest.mark.parametrize("name", ["sites", "set/sites", "app/sites-tenant-b"])
def test_the_gate_does_not_pass_for_a_namesake_in_another_namespace(name):
    with Replay(Recording(HEALTHY)) as cluster:
        codes = [stepwatch(cluster.kubeconfig, "wait", name, "-n", place).returncode for place in ("team-b", "argocd")]
    assert codes == [2, 0]


def test_the_gate_sees_an_app_that_the_tenant_gains_during_the_wait():
    def rolling_out():
        recording = Recording(HEALTHY)
        recording.one("Deployment", "web", "sites-tenant-b")["metadata"]["generation"] += 1
        return recording

    with Replay(rolling_out(), gap=0) as cluster:
        command, env = [*STEPWATCH, "wait", "tenant-b", "--timeout", "30s"], environment(cluster.kubeconfig)
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, encoding="utf-8") as gate:
            next(line for line in gate.stdout if "tenant-b" in line)
            cluster.show(rolling_out().beside(Recording(FAILED).renamed("sites", "db")))
            assert "Job/setup failed" in gate.stdout.read()
    assert gate.returncode == 1


def test_a_dead_cluster_shuts_the_gate_and_withholds_the_logs_of_its_own_tenant_only(tmp_path):
    recording = Recording(HEALTHY)
    recording.one("Application", "sites-tenant-d")["spec"]["destination"] = {
        "name": "edge",
        "namespace": "sites-tenant-d",
    }
    with Replay(recording) as cluster:
        hub = json.loads(cluster.kubeconfig.read_text())["clusters"][0]["cluster"]["server"]
        config = write_config(tmp_path / "config", {"hub": hub, "edge": f"http://127.0.0.1:{free_port()}"})
        names = ("tenant-a", "tenant-d", "sites")
        assert [stepwatch(config, "wait", name, "--timeout", "0").returncode for name in names] == [0, 3, 3]
        logs = stepwatch(config, "logs", "tenant-d")
    assert "its pods cannot be seen just now" in logs.stdout + logs.stderr

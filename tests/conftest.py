"""What every test shares: the tiers, the lab and its skip rule, and a clean environment."""

import os
import socket
import subprocess

import pytest
from hypothesis import HealthCheck, settings

from tests.lab.lab import open_lab
from tests.lab.programs import unavailable_reason

settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")

# These run only when `-m` names them alone.
OUTSIDE_CI = ("matrix", "advice")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for marker in OUTSIDE_CI:
        if config.option.markexpr != marker:
            config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker(marker)])
            items[:] = [item for item in items if not item.get_closest_marker(marker)]
    reason = unavailable_reason()
    for item in items:
        if "lab" in item.fixturenames or any(map(item.get_closest_marker, OUTSIDE_CI)):
            item.add_marker(pytest.mark.lab)
        if "lab" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("lab"))  # Each worker would start a lab of its own.
        if reason and item.get_closest_marker("lab"):
            item.add_marker(pytest.mark.skip(reason=reason))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Keeps `make quick` quick: a test in no slower tier fails if it, or a fixture of it, does such I/O."""

    def refuse(*_, **__):
        pytest.fail("A quick test opened a socket or started a process. Add `pytestmark = pytest.mark.io`.")

    with pytest.MonkeyPatch.context() as patch:
        if not (item.get_closest_marker("io") or item.get_closest_marker("lab")):
            patch.setattr(socket.socket, "bind", refuse)
            patch.setattr(socket.socket, "connect", refuse)
            patch.setattr(subprocess.Popen, "__init__", refuse)
        return (yield)


@pytest.fixture(scope="session", autouse=True)
def _nothing_outside_the_lab(tmp_path_factory):
    """Hides the developer's own settings, Slack tokens and clusters from every test and its child processes."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("STEPWATCH_", "SLACK_", "KUBERNETES_SERVICE_", "ARGOCD_")):
                patch.delenv(name)
        # Merely unset, it would fall back to ~/.kube/config.
        patch.setenv("KUBECONFIG", str(tmp_path_factory.mktemp("no-cluster") / "kubeconfig"))
        yield


@pytest.fixture(scope="session")
def lab():
    """One cluster with Argo CD for the whole run, or the running lab that LAB_ATTACH names."""
    with open_lab() as opened:
        yield opened

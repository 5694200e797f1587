"""What every test shares: the lab, its skip rule, and a clean environment."""

import os

import pytest
from hypothesis import HealthCheck, settings

from tests.lab.lab import open_lab
from tests.lab.programs import unavailable_reason

settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if "matrix" not in config.option.markexpr:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("matrix")])
        items[:] = [item for item in items if not item.get_closest_marker("matrix")]
    reason = unavailable_reason()
    for item in items:
        if "lab" in item.fixturenames or item.get_closest_marker("matrix"):
            item.add_marker(pytest.mark.lab)
        if reason and item.get_closest_marker("lab"):
            item.add_marker(pytest.mark.skip(reason=reason))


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

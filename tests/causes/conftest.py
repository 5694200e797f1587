import contextlib
import secrets
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest

from bot.cluster.fleet import Fleet
from bot.cluster.options import FleetOptions
from bot.cluster.scope import Scope, Selector
from bot.text.redaction import Redactor
from tests.causes.stage import Audience, Stage
from tests.lab.argocd_server import ArgoCDServer

AT_ONCE = 12


@pytest.fixture(scope="package")
def outcomes(request, lab, tmp_path_factory):
    """Starts every selected scenario, and maps each to its future."""
    run = secrets.token_hex(4)
    scope = Scope(include=Selector.parse(f"example.org/run={run}"))
    fleet = Fleet(FleetOptions(kubeconfig=str(lab.kubeconfig), scope=scope), Redactor(()))
    evidence = tmp_path_factory.mktemp("wrong-verdicts")

    servers, starting = contextlib.ExitStack(), threading.Lock()
    start_server = cache(lambda: servers.enter_context(ArgoCDServer(lab.argocd)))

    def admin():
        with starting:
            return start_server()

    def play(scenario):
        name = scenario.__name__.removeprefix("test_").replace("_", "-")[:32].strip("-")
        with Stage(lab, audience, name, {"example.org/run": run}, evidence, admin) as stage:
            scenario(stage)

    tests = (getattr(item, "function", None) for item in request.session.items)
    scenarios = [test.scenario for test in tests if hasattr(test, "scenario")]
    with servers, Audience(fleet) as audience, ThreadPoolExecutor(AT_ONCE) as pool:
        yield {scenario: pool.submit(play, scenario) for scenario in scenarios}
        pool.shutdown(cancel_futures=True)

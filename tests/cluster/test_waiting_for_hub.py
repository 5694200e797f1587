"""What a hub answers as it comes back decides whether the start goes on."""

import contextlib

import pytest

from bot.cluster.client import startup
from bot.cluster.fleet import Fleet
from bot.cluster.options import FleetOptions
from bot.errors import UserError
from bot.text.redaction import Redactor
from tests.cluster.support import MockServer, quiet_cluster, until

pytestmark = pytest.mark.io


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts a fleet on a hub that gives these statuses first. Each asks for an hour's pause."""
    monkeypatch.setattr(startup, "_LONGEST_PAUSE", 0.02)
    with contextlib.ExitStack() as stack:

        def start(*statuses):
            left = list(statuses)

            def answer(request):
                return request.reply({}, left.pop(0), Retry_After=3600) if left else quiet_cluster(request)

            config = stack.enter_context(MockServer(answer)).kubeconfig(tmp_path)
            fleet = Fleet(FleetOptions(kubeconfig=str(config), standalone="shop"), Redactor())
            stack.callback(fleet.close)
            fleet.start_when_reachable()
            return fleet

        yield start


def test_the_refusals_of_an_api_server_that_is_still_starting_are_passed_over(start):
    fleet = start(503, 429, 403, 404, 500)
    until(fleet, lambda: fleet.ready)
    assert (fleet.hub_away, fleet.problems()) == (False, [])


def test_a_refusal_that_lasts_after_the_hub_is_back_ends_the_start(start, monkeypatch):
    monkeypatch.setattr(startup, "_WARM_UP", 0.1)
    fleet = start(503, *[403] * 1000)
    with pytest.raises(UserError, match="Grant list and watch"):
        until(fleet, lambda: fleet.ready)

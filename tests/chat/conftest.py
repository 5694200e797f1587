import pytest

from tests.chat import fleet
from tests.chat.bench import Bench
from tests.lab.slack import SlackStandIn


@pytest.fixture
def slack():
    with SlackStandIn() as standin:
        yield standin


@pytest.fixture
def bench(slack):
    with Bench(slack) as started:
        started.show(*fleet.both_stuck())
        yield started


@pytest.fixture(scope="module")
def shared():
    """One bench for the tests of a module that change nothing."""
    with SlackStandIn() as slack, Bench(slack) as started:
        started.show(*fleet.both_stuck())
        started.save_run(fleet.run("tenant-b", 1), finished=1_700_000_000)
        yield started

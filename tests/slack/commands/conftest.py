import pytest

from bot.model.evidence import Log
from tests.lab.slack import SlackStandIn
from tests.slack.commands import fleet
from tests.slack.commands.bench import Bench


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
        # A failure and a pass of an earlier release, which are no attempts at this one.
        started.save_run(fleet.run("tenant-b", -1), finished=1_500_000_000)
        started.archive.save_log(Log(fleet.run("tenant-b", 0), 0, exit_code=0, finished=1_600_000_000), "fine\n")
        started.save_run(fleet.run("tenant-b", 1), finished=1_700_000_000)
        yield started

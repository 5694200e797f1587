"""The part of `make faults` that runs with every test run."""

import pytest

from tests.faults.campaign import Lane, run
from tests.faults.catalogue import KINDS


def lane(name, replicated, *faults):
    return Lane(name, replicated, [next(kind for kind in KINDS if kind.name == fault) for fault in faults])


@pytest.mark.lab
def test_real_processes_lose_and_repeat_nothing_under_twelve_faults():
    lanes = [
        lane("one", True, "kill -9 after a send", "Slack socket refresh", "Slack dropping a reply"),
        lane("two", True, "leader frozen during a send", "Redis emptied", "Slack reporting an error after a write"),
        lane("three", True, "Redis down", "API server down", "Slack 429"),
        lane("four", False, "kill -9 during a send", "store and every replica lost", "kill -9 before a send"),
    ]
    outcome = run(lanes, seed=1)
    assert {name: cases for name, cases in outcome.verdict.failures.items() if cases} == {}
    assert (outcome.broken, len(outcome.done), len(outcome.failovers)) == ([], 12, 2)

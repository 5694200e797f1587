import pytest

from tests.lab.slack import SlackStandIn


@pytest.fixture
def slack():
    with SlackStandIn(ack_seconds=1.0) as standin:
        yield standin

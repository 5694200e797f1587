"""A right that is taken away while the bot runs."""

import pytest

from tests.e2e.harness import running

pytestmark = pytest.mark.io


def test_no_tenant_stays_current_once_applications_are_forbidden():
    with running("hook-failed-1-before", watch_seconds="1") as (cluster, slack, _):
        assert "4 current" in slack.command("versions").answer().plain
        cluster.forbidden.add("applications")
        slack.wait_for(lambda: "4 unknown" in slack.command("versions").answer().plain)
        assert "is complete" not in slack.command("status").answer().plain

"""The running bot, when Slack ends or refuses its Socket Mode connection."""

import itertools
import json

import pytest

from tests.e2e.harness import Recording, running
from tests.lab.slack import Fault

pytestmark = pytest.mark.io

OPEN = "apps.connections.open"


def warnings(bot):
    lines = (json.loads(line) for line in bot.output.splitlines())
    return [line for line in lines if line["event"] == "slack_not_connected"]


@pytest.mark.parametrize(
    ("condition", "cause", "remedy"),
    [("socket_mode_off", "link_disabled", "Socket Mode"), ("sockets_used_up", "too_many_websockets", "10 connections")],
)
def test_a_refused_socket_is_tried_slowly_and_explained_while_alerts_go_on(condition, cause, remedy):
    with running("hook-failed-1-before") as (cluster, slack, bot):
        before = len(slack.calls(OPEN)) + 1  # The answer to a routine refresh comes at once.
        with getattr(slack, condition)():
            cluster.show(Recording("hook-failed-3-failed"))
            slack.wait_for_message("is not writable")
            tries = slack.wait_for(lambda: len(calls := slack.calls(OPEN)[before - 1 :]) >= 2 and calls)
            assert all(later.at - earlier.at > 1 for earlier, later in itertools.pairwise(tries))
            said = slack.wait_for(lambda: warnings(bot))[-1]
            assert (said["cause"], remedy in said["remedy"]) == (cause, True)
        slack.wait_for_connections()
        assert "stuck" in slack.command("status").answer().plain


def test_warnings_are_still_logged_after_a_command():
    with running("hook-failed-1-before") as (_, slack, bot):
        slack.command("help").answer()
        slack.disconnect("link_disabled")
        slack.wait_for(lambda: warnings(bot), timeout=10)


def test_the_old_socket_serves_until_a_rate_limited_refresh_succeeds():
    with running("hook-failed-1-before") as (_, slack, bot):
        slack.inject(OPEN, Fault.RATE_LIMITED, seconds=2)
        slack.disconnect("warning")
        slack.wait_for(lambda: warnings(bot))
        assert slack.command("help").answer()
        limited, again = slack.wait_for(lambda: not (calls := slack.calls(OPEN))[-1].error and calls)[-2:]
        assert (limited.error, again.at - limited.at >= 2) == ("ratelimited", True)

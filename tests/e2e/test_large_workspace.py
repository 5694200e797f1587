"""The running bot, where channels are slow to find, and where it is invited after its start."""

import json

import pytest

from tests.e2e.harness import Recording, running
from tests.lab.slack import Fault, SlackStandIn

pytestmark = pytest.mark.io

ERROR = "is not writable"
BEFORE, FAILED = "hook-failed-1-before", "hook-failed-3-failed"
LISTINGS = ("users.conversations", "conversations.list")


def to(channel):
    return json.dumps([{"sets": ["sites"], "channel": channel}])


def limit_listings(slack):
    return [slack.inject(method, Fault.RATE_LIMITED, times=None, seconds=1) for method in LISTINGS]


def test_the_channel_is_found_behind_empty_pages_and_a_rate_limit_without_listing_the_workspace():
    slack = SlackStandIn()
    slack.workspace.empty_pages = 5
    limit = slack.inject("users.conversations", Fault.RATE_LIMITED, when=lambda asked: asked.get("cursor"))
    with running(FAILED, slack=slack):
        slack.wait_for_message(ERROR, timeout=10)
        assert "stuck" in slack.command("status").answer().plain
        assert (limit.hits, len(slack.calls("users.conversations")), slack.calls("conversations.list")) == (1, 7, [])


def test_a_listing_that_never_ends_holds_up_neither_an_alert_nor_its_thread():
    slack = SlackStandIn(("rollouts", "web"))
    limit_listings(slack)
    with running(FAILED, slack=slack, routes=to("#web")) as (cluster, _, _):
        alert = slack.wait_for_message(ERROR, channel="web", timeout=10)
        assert "stuck" in slack.mention("why", thread=alert).answer().plain
        cluster.show(Recording("hook-failed-4-recovered"))
        slack.wait_for_message("✅", thread=alert, timeout=15)
        assert ([message.ts for message in slack.messages("web")], slack.messages()) == ([alert.ts], [])


def test_until_a_rules_channel_is_found_nothing_is_shown_where_it_may_apply():
    slack = SlackStandIn(("rollouts", "acme"))
    traps = [*limit_listings(slack), slack.inject("conversations.info", Fault.RATE_LIMITED, times=None, seconds=1)]
    rules = json.dumps([{"channel": "#acme", "tenants": ["tenant-a"]}])
    with running(FAILED, slack=slack, answer_channels="*", channel_rules=rules, routes=to(slack.channel("acme").id)):
        refused = slack.command("status", channel="acme").answer().plain
        assert ("not yet" in refused, "tenant" in refused) == (True, False)
        slack.wait_for_message(ERROR, timeout=20)
        for trap in traps:
            trap.clear()
        allowed = slack.command("versions", channel="acme").answer().plain
        assert ("tenant-a" in allowed, "tenant-b" in allowed, slack.messages("acme")) == (True, False, [])


@pytest.mark.parametrize("private", [False, True])
@pytest.mark.parametrize("first", ["alert", "question"])
def test_a_routes_channel_works_as_soon_as_the_bot_is_invited(first, private):
    slack = SlackStandIn()
    slack.add_channel("web", invited=False, private=private)
    with running(BEFORE, slack=slack, routes=to("#web")) as (cluster, _, _):
        slack.invite("web")
        if first == "question":
            assert "tenant-b" in slack.command("versions", channel="web").answer().plain
        cluster.show(Recording(FAILED))
        alert = slack.wait_for_message(ERROR, channel="web", timeout=10)
        assert "stuck" in slack.mention("why", thread=alert).answer().plain
        assert slack.messages() == []

"""A channel that is limited to some tenants cannot change what the on-call channel hears."""

import pytest

from bot.notify.channel_rules import ChannelRule
from bot.slack.options import ChatOptions
from tests.lab.slack import SlackStandIn
from tests.slack.commands import fleet
from tests.slack.commands.bench import Bench

pytestmark = pytest.mark.io

OPTIONS = ChatOptions(("#rollouts",), rules=(ChannelRule("#customer", tenants=("tenant-b",)),))


def test_it_neither_sets_a_mute_nor_lifts_one():
    with SlackStandIn(("rollouts", "customer")) as slack, Bench(slack, OPTIONS) as bench:
        bench.show(*fleet.both_stuck())
        by_name = slack.command("mute tenant-b 30d", channel="customer")
        in_thread = slack.mention("mute 30d", thread=bench.alert(channel="customer"))
        assert all("limited to some tenants" in asked.answer().plain for asked in (by_name, in_thread))
        assert not bench.archive.mutes()

        slack.command("mute tenant-b 1h").answer()
        assert "limited to some tenants" in slack.command("unmute tenant-b", channel="customer").answer().plain
        assert list(bench.archive.mutes()) == ["tenant:argocd/sites-tenant-b"]

"""What a start asks of Slack, and which channels it refuses to go without."""

import contextlib

import pytest

from bot.errors import UserError
from bot.notify.channel_rules import ChannelRule
from bot.notify.options import Options
from bot.slack.client import Client, SlackOptions
from bot.slack.delivery import SlackSender
from bot.slack.listener import Sources
from bot.slack.options import ChatOptions
from bot.slack.startup import ListenerStarter

pytestmark = pytest.mark.io


@pytest.fixture
def begin(slack, start, on_sqlite):
    with contextlib.ExitStack() as started:

        def begin(default, *others, rules=(), token=None):
            client = Client(SlackOptions(token or slack.bot_token, slack.app_token, slack.api_url))
            SlackSender(client, Options(channel=default, channels=others, rules=rules), "stepwatch").check()
            sources = Sources(lambda: None, start(on_sqlite), lambda ref: "", lambda cluster, namespace: ())
            starter = ListenerStarter(ChatOptions((default, *others), rules=rules), sources, client, slack.app_token)
            started.callback(starter.stop)
            starter.start()
            slack.wait_for_connections()

        yield begin


def test_the_token_and_the_channels_are_asked_about_once(begin, slack):
    begin("#rollouts", "#payments", rules=(ChannelRule("#payments", sets=("shops",)),))
    assert (len(slack.calls("auth.test")), len(slack.calls("users.conversations"))) == (1, 1)


def test_channels_that_cannot_be_used_neither_stop_the_start_nor_cost_a_listing_each(begin, slack):
    begin("#rollouts", *(f"#gone-{number}" for number in range(30)), "#payments")
    assert len(slack.calls("users.conversations")) == 1
    assert "How to use" in slack.command("help", channel="payments").answer().notification


def test_a_default_channel_given_by_id_needs_no_right_to_list_the_others(begin, slack):
    token = slack.workspace.issue_token("xoxb", slack.bot_user_id, ["chat:write", "commands"])
    begin(slack.channel_id, "#payments", "#shops", token=token)
    assert len(slack.calls("users.conversations")) == 1
    assert "How to use" in slack.command("help").answer().notification


def test_the_channel_of_a_rule_must_exist(begin):
    with pytest.raises(UserError, match="no channel '#suport'"):
        begin("#rollouts", "#gone", rules=(ChannelRule("#suport", versions_only=True),))

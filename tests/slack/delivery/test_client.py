"""A wrong token or channel gets one line with the cause and the remedy, and no secret."""

import pytest

from bot.errors import UserError
from bot.slack.client import Client, SlackOptions, build_client, check_app_token, check_bot_token
from bot.slack.errors import SlackUnreachable
from tests.lab.processes import LOOPBACK, free_port
from tests.lab.slack import Fault

pytestmark = pytest.mark.io


def client(slack, token=None):
    return build_client(SlackOptions(token or slack.bot_token, slack.app_token, slack.api_url))


def channel_ids(slack, channels, token=None):
    options = SlackOptions(token or slack.bot_token, slack.app_token, slack.api_url)
    return Client(options).channel_ids(channels, needed=channels)


def refusal(check, *arguments):
    with pytest.raises(UserError) as caught:
        check(*arguments)
    assert "\n" not in str(caught.value)
    assert "standin-" not in str(caught.value)
    return str(caught.value)


def test_right_tokens_pass_and_tell_who_the_bot_is(slack):
    check_app_token(client(slack), slack.app_token)
    identity = check_bot_token(client(slack))
    assert (identity.team_id, identity.user_id) == (slack.team_id, slack.bot_user_id)
    assert "chat:write" in identity.scopes


def test_wrong_swapped_and_mangled_tokens_name_their_setting(slack):
    for token in ("xoxb-standin-wrong", slack.app_token, "xoxb-standin-\nx", "“xoxb-standin-x”"):
        assert "STEPWATCH_SLACK_BOT_TOKEN" in refusal(check_bot_token, client(slack, token))
    for token in ("xapp-standin-wrong", slack.bot_token):
        assert "STEPWATCH_SLACK_APP_TOKEN" in refusal(check_app_token, client(slack), token)


def test_a_slack_that_cannot_be_reached_is_not_blamed_on_the_token(slack):
    nobody = build_client(SlackOptions(slack.bot_token, "", f"http://{LOOPBACK}:{free_port()}/api/"))
    slack.inject("auth.test", Fault.UNAVAILABLE)
    for unlucky in (nobody, client(slack)):
        with pytest.raises(SlackUnreachable, match="Cannot reach Slack"):
            check_bot_token(unlucky)


def test_a_channel_goes_by_name_or_id_also_on_a_later_page(slack):
    for number in range(1000):
        slack.add_channel(f"filler-{number}")
    secret = slack.add_channel("secret", private=True)
    given = {"#Rollouts": slack.channel_id, slack.channel_id: slack.channel_id, "secret": secret}
    assert channel_ids(slack, given) == given


def test_each_channel_that_cannot_be_used_has_its_remedy(slack):
    slack.add_channel("uninvited", invited=False)
    slack.archive("payments")
    remedies = {
        "#nowhere": "Check the name",
        "C0NOWHERE1": "no channel",
        "uninvited": "/invite",
        "payments": "Unarchive",
    }
    for channel, remedy in remedies.items():
        assert remedy in refusal(channel_ids, slack, [channel])
    narrow = slack.workspace.issue_token("xoxb", slack.bot_user_id, ["chat:write"])
    assert "channels:read" in refusal(channel_ids, slack, ["rollouts"], narrow)

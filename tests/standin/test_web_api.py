"""The stand-in refuses what Slack refuses. A lenient one would let the bot's tests pass for nothing."""

import http.client

import pytest
from slack_sdk.errors import SlackApiError

from tests.lab.slack import ONCALL, Fault, SlackStandIn

pytestmark = pytest.mark.io


def section(text, **more):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, **more}}


def actions(*buttons):
    label = {"type": "plain_text", "text": "Go"}
    return {"type": "actions", "elements": [{"type": "button", "text": label} | button for button in buttons]}


def preformatted(text):
    inside = {"type": "rich_text_preformatted", "elements": [{"type": "text", "text": text}]}
    return {"type": "rich_text", "elements": [inside]}


def refusal(call, **arguments):
    with pytest.raises(SlackApiError) as caught:
        call(**arguments)
    return caught.value.response["error"]


def test_a_post_can_be_edited_answered_and_found_by_its_metadata(slack):
    client, metadata = slack.client(), {"event_type": "incident", "event_payload": {"id": "7"}}
    posted = client.chat_postMessage(channel="#rollouts", text="one", blocks=[section("one")], metadata=metadata)
    client.chat_postMessage(channel=posted["channel"], thread_ts=posted["ts"], text="reply")
    client.chat_update(channel=posted["channel"], ts=posted["ts"], text="two")

    [message] = slack.messages()
    assert (message.plain, message.blocks, [r.plain for r in slack.replies(message)]) == ("two", [], ["reply"])
    assert "metadata" not in client.conversations_history(channel=slack.channel_id)["messages"][0]
    asked = client.conversations_history(channel=slack.channel_id, include_all_metadata=True)
    assert asked["messages"][0]["metadata"] == metadata


@pytest.mark.parametrize(
    ("allowed", "refused", "error"),
    [
        ([section("x")] * 50, [section("x")] * 51, "invalid_blocks"),
        ([section("x" * 3000)], [section("x" * 3001)], "invalid_blocks"),
        ([section("x" * 3000)] * 4, [section("x" * 3000)] * 5, "msg_blocks_too_long"),
        ([preformatted("x")], [preformatted("")], "invalid_blocks"),
        ([{"type": "divider"}], [{"type": "marquee"}], "invalid_blocks"),
        ([actions(*[{}] * 25)], [actions(*[{}] * 26)], "invalid_blocks"),
        ([actions({"value": "x" * 2000})], [actions({"value": "x" * 2001})], "invalid_blocks"),
        ([actions({"action_id": "a"}, {"action_id": "b"})], [actions(*[{"action_id": "a"}] * 2)], "invalid_blocks"),
    ],
)
def test_blocks_pass_up_to_each_limit_and_not_past_it(slack, allowed, refused, error):
    post = slack.client().chat_postMessage
    assert post(channel="rollouts", text="t", blocks=allowed)["ok"]
    assert refusal(post, channel="rollouts", text="t", blocks=refused) == error


def test_channels_tokens_and_edits_fail_with_slacks_errors(slack):
    client = slack.client()
    slack.add_channel("elsewhere", invited=False)
    slack.add_channel("secret", invited=False, private=True)
    ts = client.chat_postMessage(channel="rollouts", text="t")["ts"]

    assert refusal(client.chat_postMessage, channel="elsewhere", text="t") == "not_in_channel"
    assert refusal(client.chat_postMessage, channel="secret", text="t") == "channel_not_found"
    assert refusal(client.chat_update, channel="rollouts", ts=ts, text="t") == "channel_not_found"
    assert refusal(client.chat_update, channel=slack.channel_id, ts="1.0", text="t") == "message_not_found"
    assert refusal(client.chat_update, channel=slack.channel_id, ts=ts, text="t" * 4001) == "msg_too_long"
    assert refusal(slack.client(slack.install_app("poster")).users_info, user=ONCALL) == "missing_scope"
    assert refusal(slack.client("xoxb-wrong").auth_test) == "invalid_auth"
    assert refusal(slack.client(slack.app_token).chat_postMessage, channel="x", text="t") == "not_allowed_token_type"
    slack.archive()
    assert refusal(client.chat_postMessage, channel="rollouts", text="t") == "is_archived"
    slack.revoke()
    assert refusal(client.auth_test) == "token_revoked"


@pytest.mark.parametrize(
    ("block", "pings", "links"),
    [
        (section("<!channel> <@U0ONCALL>", verbatim=True), {"channel", "U0ONCALL"}, set()),
        (section("@here acme.com"), {"here"}, {"http://acme.com"}),
        (section("```<!here>```", verbatim=True), {"here"}, set()),
        (section("&lt;!channel&gt; @here acme.com", verbatim=True), set(), set()),
        (preformatted("<!channel> https://acme.com"), set(), set()),
    ],
)
def test_it_knows_which_text_pings_and_links(slack, block, pings, links):
    slack.client().chat_postMessage(channel="rollouts", text="t", blocks=[block])
    assert (slack.messages()[0].pings, slack.messages()[0].links) == (pings, links)


def test_a_burst_of_posts_gets_429_with_retry_after():
    with SlackStandIn(rate_limits=True) as slack, pytest.raises(SlackApiError) as caught:
        for _ in range(30):
            slack.client().chat_postMessage(channel="rollouts", text="t")
    assert (caught.value.response.status_code, caught.value.response.headers["Retry-After"]) == (429, "1")


@pytest.mark.parametrize(("fault", "written"), [(Fault.DOWN, 0), (Fault.DROP_REPLY, 1)])
def test_a_cut_connection_does_not_tell_whether_the_post_was_written(slack, fault, written):
    slack.inject("chat.postMessage", fault)
    with pytest.raises((OSError, http.client.HTTPException)):
        slack.client().chat_postMessage(channel="rollouts", text="t")
    assert len(slack.messages()) == written


def test_a_file_reaches_a_direct_message(slack):
    client = slack.client()
    channel = client.conversations_open(users=ONCALL)["channel"]["id"]
    client.files_upload_v2(channel=channel, filename="setup.log", content="naïve\n")
    assert [(f.name, f.text) for m in slack.direct_messages() for f in m.files] == [("setup.log", "naïve\n")]

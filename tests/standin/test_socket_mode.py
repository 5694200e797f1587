"""Commands, mentions and clicks reach a real Bolt app over the stand-in's websocket."""

import pytest
from slack_bolt import App
from slack_bolt.adapter.socket_mode import SocketModeHandler

from tests.lab.slack import ONCALL, find_browser, open_page

pytestmark = pytest.mark.io

BUTTON = {"type": "button", "action_id": "go", "text": {"type": "plain_text", "text": "Go"}}


@pytest.fixture
def app(slack):
    app = App(client=slack.client())
    handler = SocketModeHandler(app, slack.app_token)
    handler.connect()
    slack.wait_for_connections()
    yield app
    slack.disconnect(None)
    handler.client.closed = True
    handler.client.enqueue_message("")  # or closing waits a second for one
    handler.close()


def post_button(slack):
    slack.client().chat_postMessage(channel="rollouts", text="t", blocks=[{"type": "actions", "elements": [BUTTON]}])
    return slack.messages()[-1]


def test_requests_are_delivered_and_answered_by_slacks_rules(slack, app):
    statuses = []

    @app.command("/rollout")
    def _(ack, respond, command):
        ack()
        statuses.extend([respond(command["text"]).status_code for _ in range(6)])

    app.event("app_mention")(lambda event, say: say("heard", thread_ts=event["ts"]))
    app.action("go")(lambda ack, respond: (ack(), respond("overwritten")))

    assert slack.command("a < b").answer().only_for == ONCALL
    assert slack.wait_for(lambda: statuses) == [200] * 5 + [404]

    mention = slack.mention("why acme.com?")
    assert mention.answer().plain == "heard"
    assert mention.payload["event"]["text"].endswith("why <http://acme.com|acme.com>?")

    message = post_button(slack)
    slack.click(message, "Go").answer()
    assert slack.current(message).plain == "overwritten"


def test_what_is_not_acked_in_time_fails_and_events_come_again(slack, app):
    command, mention = slack.command("status"), slack.mention("status")
    assert not command.acked()
    assert command.failure == "operation_timeout"
    slack.wait_for(lambda: mention.deliveries == 2)


@pytest.mark.skipif(not find_browser(), reason="needs Chromium and the playwright package")
def test_the_page_draws_the_channel_and_takes_commands_clicks_and_replies(slack, app):
    app.command("/rollout")(lambda ack, command: ack(f"you typed {command['text']}"))
    app.action("go")(lambda ack, respond: (ack(), respond("clicked", replace_original=False)))
    app.event("app_mention")(lambda event, say: say("in the thread", thread_ts=event["thread_ts"]))
    post_button(slack)

    with open_page(slack) as page:
        page.click("button[data-button=Go]")
        page.wait_for_selector(".ephemeral :text('clicked')")
        page.fill("#text", "/rollout <b>status</b>")
        page.press("#text", "Enter")
        page.wait_for_selector(":text('you typed <b>status</b>')")
        page.click("button[data-thread]")
        page.fill("#text", "@stepwatch why")
        page.press("#text", "Enter")
        page.wait_for_selector(".thread :text('in the thread')")

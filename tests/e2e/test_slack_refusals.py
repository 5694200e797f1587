"""The running bot, when Slack refuses a call for a while, counts bytes, or loses a parent."""

import pytest

from tests.e2e.harness import Recording, running
from tests.lab.slack import Fault, SlackStandIn

pytestmark = pytest.mark.io

ERROR = "is not writable"
RETRYING, FAILED, RECOVERED = "hook-failed-2-retrying", "hook-failed-3-failed", "hook-failed-4-recovered"


def test_a_migration_at_the_start_and_in_an_incident_leaves_one_message_with_its_layout():
    slack = SlackStandIn()
    traps = [
        slack.inject("auth.test", Fault.ERROR, error="team_added_to_org"),
        slack.inject("chat.postMessage", Fault.ERROR, error="org_login_required"),
        slack.inject("chat.update", Fault.ERROR, times=2, error="update_failed"),
    ]
    with running(FAILED, slack=slack) as (cluster, _, _):
        alert = slack.wait_for_message(ERROR)
        cluster.show(Recording(RECOVERED))
        slack.wait_for(lambda: slack.current(alert).notification.startswith("✅"))
        (message,) = slack.messages()
        assert [trap.hits for trap in traps] == [1, 1, 2]
        assert all(version.blocks for version in (*message.earlier, message))


@pytest.mark.parametrize("plain", [False, True], ids=["blocks", "plain text"])
def test_an_alert_with_a_japanese_log_is_still_edited(plain):
    def japanese(name):
        recording = Recording(name)
        lines = (
            f"ERROR: {letter * 3} " + "設定ファイルに書き込めません。" * 12 for letter in "あいうえおかきくけこさし"
        )
        recording.logs.update(dict.fromkeys(recording.logs, "\n".join(lines).encode()))
        return recording

    slack = SlackStandIn()
    if plain:
        slack.refuse_blocks()
    with running(japanese(RETRYING), slack=slack) as (cluster, _, _):
        alert = slack.wait_for_message("書き込めません")
        cluster.show(japanese(FAILED))
        edited = slack.wait_for(lambda: "argocd app sync" in (now := slack.current(alert)).plain and now, 10)
        assert ("書き込めません" in edited.plain, bool(edited.blocks)) == (True, not plain)
        assert "msg_too_long" not in [call.error for call in slack.calls()]


def test_a_reply_to_a_deleted_alert_is_removed_and_the_alert_posted_again_without_history_scopes():
    slack = SlackStandIn(scopes=["chat:write", "channels:read", "groups:read"])
    with running(RETRYING, slack=slack) as (cluster, _, _):
        alert = slack.wait_for_message(ERROR)
        slack.on_call("chat.postMessage", lambda _: slack.delete(alert), when=lambda sent: "thread_ts" in sent)
        cluster.show(Recording(FAILED))
        again = slack.wait_for_message("the first message was deleted", timeout=10)
        slack.wait_for_message("gave up", thread=again, timeout=10)
        assert [message.ts for message in slack.messages()] == [again.ts]
        assert len(slack.calls("chat.delete")) == 1

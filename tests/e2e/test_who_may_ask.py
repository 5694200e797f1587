"""The running bot on Enterprise Grid, and in direct messages."""

import pytest

from tests.e2e.harness import running
from tests.lab.slack import COLLEAGUE, IN_BOTH, ONCALL, ORG, OUTSIDER, Fault, SlackStandIn

pytestmark = pytest.mark.io

FAILED = "hook-failed-3-failed"
DENIED = "I answer only members"
PEOPLE = (ONCALL, IN_BOTH, COLLEAGUE, OUTSIDER)


def grid(*, shared):
    slack = SlackStandIn(("general",), grid=True)
    slack.channel_id = slack.add_channel("rollouts", shared=shared)
    return slack


@pytest.mark.parametrize("shared", [False, True], ids=["workspace ids", "organisation ids"])
@pytest.mark.parametrize(
    ("others", "admitted"), [("", {ONCALL, IN_BOTH}), (ORG, {ONCALL, IN_BOTH, COLLEAGUE})], ids=["default", "widened"]
)
def test_mentions_and_buttons_go_by_the_persons_own_workspaces_and_organisation(others, admitted, shared):
    with running(FAILED, slack=grid(shared=shared), other_workspaces=others) as (_, slack, _):
        alert = slack.wait_for_message("is not writable")
        for user in PEOPLE:
            answers = [slack.mention("help", thread=alert, user=user).answer()]
            answers.append(slack.click(alert, "Versions", user=user).answer())
            assert [DENIED not in answer.plain for answer in answers] == [user in admitted] * 2, user


def test_someone_whose_organisation_cannot_be_read_stays_out():
    with running(FAILED, slack=grid(shared=False), other_workspaces=ORG) as (_, slack, _):
        with slack.inject("users.info", Fault.ERROR, times=None):
            assert DENIED in slack.mention("status", user=COLLEAGUE).answer().plain
        assert "stuck" in slack.mention("status", user=COLLEAGUE).answer().plain


def test_where_it_answers_anywhere_it_answers_commands_and_plain_words_in_direct_messages():
    with running(FAILED, answer_channels="*") as (_, slack, _):
        assert "stuck" in slack.command("status", channel=slack.direct_channel()).answer().plain
        assert "is not writable" in slack.write_directly("why tenant-b").answer().plain
        assert "stuck" in slack.write_directly("@stepwatch status").answer().plain
        assert DENIED in slack.write_directly("status", user=OUTSIDER).answer().plain


def test_by_default_a_direct_message_is_told_where_to_ask():
    with running(FAILED) as (_, slack, _):
        assert "STEPWATCH_ANSWER_CHANNELS" in slack.write_directly("status").answer().plain

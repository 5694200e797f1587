"""A channel is the same channel whether a setting or an annotation gives its name or its id."""

import json

import pytest

from tests.e2e.harness import Recording, running
from tests.lab.programs import LabError

pytestmark = pytest.mark.io

ERROR = "config/system/settings.php is not writable."
FAILED = "hook-failed-3-failed"
CHANNELS = ["rollouts", "web"]


def by_id(name):
    return lambda slack: slack.channel(name).id


def by_name(name):
    return lambda _: f"#{name.upper()}"


def as_json(make):
    return lambda slack: json.dumps([make(slack)])


BOTH_WAYS = pytest.mark.parametrize(("one", "other"), [(by_id, by_name), (by_name, by_id)])


@BOTH_WAYS
def test_alerts_and_commands_agree_on_where_logs_may_be_shown(one, other):
    with running(FAILED, slack_channel=one("rollouts"), log_channels=other("rollouts")) as (_, slack, _):
        assert "Full log" in slack.wait_for_message(ERROR, timeout=10).buttons
        assert ERROR in slack.command("why tenant-b").answer().plain


@BOTH_WAYS
def test_a_rule_binds_the_channel_of_a_route(one, other):
    routes = as_json(lambda slack: {"sets": ["sites"], "channel": one("web")(slack)})
    rules = as_json(lambda slack: {"channel": other("web")(slack), "sets": ["shops"]})
    with running(FAILED, slack_channels=CHANNELS, routes=routes, channel_rules=rules) as (_, slack, _):
        slack.wait_for_message("Not sent to")
        assert "tenant-b" not in slack.command("status", channel="web").answer().plain
        assert slack.messages("web") == []


def test_an_annotation_may_name_a_channel_that_the_settings_give_by_id():
    recording = Recording(FAILED).annotate("ApplicationSet", channel="web")
    with running(recording, slack_channels=CHANNELS, channels=by_id("web")) as (_, slack, _):
        assert "Ignored" not in slack.wait_for_message(ERROR, channel="web", timeout=10).plain


def test_an_open_incident_keeps_its_message_when_the_channel_is_written_another_way():
    with running("hook-failed-2-retrying") as (cluster, slack, bot):
        alert = slack.wait_for_message(ERROR)
        bot._env["STEPWATCH_SLACK_CHANNEL"] = slack.channel().id
        bot.restart()
        cluster.show(Recording(FAILED))
        slack.wait_for_message("gave up", thread=alert)
        assert [message.ts for message in slack.messages() if not message.thread_ts] == [alert.ts]


def test_the_default_channel_cannot_be_limited_under_its_other_name():
    rules = as_json(lambda slack: {"channel": slack.channel().id, "tenants": ["tenant-a"]})
    with pytest.raises(LabError, match="Remove that rule"), running(FAILED, channel_rules=rules):
        pass

"""What a newcomer gets wrong first. Each ends `stepwatch run` with one line that names the cause and the remedy."""

import pytest

from tests.lab.api import write_kubeconfig
from tests.lab.platform import unique
from tests.lab.slack import SlackStandIn
from tests.lab.stepwatch import stepwatch

pytestmark = pytest.mark.io


def refusal(kubeconfig, **settings):
    with SlackStandIn() as slack:
        tokens = {"slack_bot_token": slack.bot_token, "slack_app_token": slack.app_token}
        given = tokens | {"slack_api_url": slack.api_url, "slack_channel": "#rollouts"} | settings
        done = stepwatch(kubeconfig, "run", include="metadata.name=none", log_level="warning", **given)
    assert done.returncode == 2
    *before, line = done.stderr.splitlines()
    assert before == []
    assert not any(given[name] in line for name in tokens)
    return line


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"slack_bot_token": "xoxb-wrong"}, "STEPWATCH_SLACK_BOT_TOKEN"),
        ({"slack_app_token": "xapp-wrong"}, "STEPWATCH_SLACK_APP_TOKEN"),
        ({"slack_channel": "#rolouts"}, "no channel '#rolouts'"),
    ],
)
def test_a_wrong_slack_setting(lab, settings, says):
    assert says in refusal(lab.kubeconfig, **settings)


def test_no_kubeconfig(tmp_path):
    assert "kubeconfig" in refusal(tmp_path / "missing")


def test_an_account_that_may_not_read_applications(lab, tmp_path):
    namespace = unique("nobody")
    lab.cluster.create_namespace(namespace)
    context = lab.cluster.context(token=lab.cluster.token_of("default", namespace))
    assert "application" in refusal(write_kubeconfig(tmp_path / "kubeconfig", context)).lower()

"""Each annotation, from the Kubernetes object that carries it to what people see."""

import pytest

from tests.e2e.harness import Recording, running
from tests.lab.slack import ONCALL, SUPPORT

pytestmark = pytest.mark.io

ERROR = "config/system/settings.php is not writable."


def test_annotations_choose_the_channel_the_owner_and_the_channel_of_a_waiting_tenant():
    recording = Recording("hook-failed-3-failed").aged(60)
    recording.annotate("ApplicationSet", channel="#web")
    recording.annotate("Application", "sites-tenant-b", owner="web")
    recording.annotate("Application", "sites-tenant-c", tenant_channel="#team-c")
    settings = {"channels": "#web", "owner": ONCALL, "owners": f"web={SUPPORT}", "tenant_channels": "#team-c"}
    channels = ["rollouts", "web", "team-c"]
    with running(recording, slack_channels=channels, tenant_notice_after="0s", **settings) as (cluster, slack, _):
        alert = slack.wait_for_message(ERROR, channel="web")
        assert slack.wait_for(lambda: {user for m in slack.everything() for user in m.pings}) == {SUPPORT}
        notice = slack.wait_for_message("tenant-c", channel="team-c")
        assert ERROR not in notice.plain
        cluster.show(Recording("hook-failed-4-recovered"))
        slack.wait_for(lambda: "Resolved" in slack.current(alert).plain)
        assert slack.messages("rollouts") == []


def test_an_annotation_cannot_choose_what_the_settings_do_not_offer():
    recording = Recording("hook-failed-3-failed").aged(60)
    recording.annotate("Application", "sites-tenant-b", channel="#web", owner=SUPPORT)
    with running(recording, slack_channels=["rollouts", "web"], owner=ONCALL) as (_, slack, _):
        alert = slack.wait_for_message(ERROR)
        assert "Ignored stepwatch.io/channel: “#web” is not in the settings." in alert.plain
        assert "Ignored stepwatch.io/owner" in alert.plain
        assert slack.wait_for(lambda: {user for m in slack.everything() for user in m.pings}) == {ONCALL}
        assert slack.messages("web") == []

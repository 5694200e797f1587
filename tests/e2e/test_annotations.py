"""Each annotation, from the Kubernetes object that carries it to what people see."""

import pytest

from tests.e2e.harness import Recording, running
from tests.lab.slack import ONCALL, SUPPORT

pytestmark = pytest.mark.io

ERROR = "config/system/settings.php is not writable."


def routed(recording):
    recording.annotate("ApplicationSet", channel="#web")
    recording.annotate("Application", "sites-tenant-b", owner="web")
    return recording.annotate("Application", "sites-tenant-c", tenant_channel="#team-c")


def test_annotations_choose_the_channel_the_owner_and_the_channel_of_a_waiting_tenant():
    recording = routed(Recording("hook-failed-3-failed").aged(60))
    settings = {"channels": "#web", "owner": ONCALL, "owners": f"web={SUPPORT}", "tenant_channels": "#team-c"}
    channels = ["rollouts", "web", "team-c"]
    with running(recording, slack_channels=channels, tenant_notice_after="0s", **settings) as (cluster, slack, _):
        alert = slack.wait_for_message(ERROR, channel="web")
        assert slack.wait_for(lambda: {user for m in slack.everything() for user in m.pings}) == {SUPPORT}
        notice = slack.wait_for_message("tenant-c", channel="team-c")
        assert ERROR not in notice.plain
        cluster.show(routed(Recording("hook-failed-4-recovered")))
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


def test_annotations_on_a_set_and_its_apps_steer_the_diagnosis_while_the_bot_runs():
    recording = Recording("hook-hanging").aged(300)
    worker = recording.add_copy(recording.one("Deployment", "web", "forums-tenant-a"), name="worker")
    worker["spec"] |= {"replicas": 0, "selector": {"matchLabels": {"app": "worker"}}}
    worker["spec"]["template"]["metadata"]["labels"] = {"app": "worker"}
    worker["status"] = {"observedGeneration": worker["metadata"]["generation"]}
    resources = recording.one("Application", "forums-tenant-a")["status"]["resources"]
    resources += [resource | {"name": "worker"} for resource in resources if resource["kind"] == "Deployment"]
    for pod in recording.all("Pod", namespace="forums-tenant-c"):
        pod["metadata"]["labels"]["build"] = "build-77"

    with running(recording) as (cluster, slack, _):

        def answers(question, words):
            cluster.show(recording)
            return slack.wait_for(lambda: words in slack.command(question).answer().plain, what=repr(words))

        answers("versions tenant-a", "tenant-a serves 1.1.0")
        recording.annotate("Application", "forums-tenant-a", main_workload="Deployment/worker")
        answers("versions tenant-a", "tenant-a is scaled to zero")

        answers("versions tenant-c", "tenant-c serves 1.0.0")
        recording.annotate("Application", "forums-tenant-c", version_from="label:build")
        answers("versions tenant-c", "tenant-c serves build-77")

        assert slack.messages() == []
        cluster.show(recording.annotate("ApplicationSet", stall_after="4m"))
        slack.wait_for_message("forums is stuck at step 2")

        recording.annotate("ApplicationSet", watch="false")
        answers("status", "No ApplicationSet is being watched")


def test_a_plain_application_is_watched_by_its_annotation_or_by_the_setting():
    recording = Recording("hook-failed-3-failed").remove("ApplicationSet")
    for app in recording.all("Application"):
        del app["metadata"]["ownerReferences"]
    recording.annotate("Application", "sites-tenant-b", watch="true")
    with running(recording, applications="example.org/tenant=tenant-a") as (_, slack, _):
        assert "sites-tenant-b" in slack.wait_for_message(ERROR).plain
        status = slack.command("status").answer().plain
        assert ("2 rollouts" in status, "Complete: sites-tenant-a" in status) == (True, True)


def test_a_probe_asks_the_pods_through_the_api_server():
    recording = Recording("hook-failed-4-recovered").annotate(
        "Application", "sites-tenant-b", probe="8080/v json:build"
    )
    recording.pod_pages["8080/proxy/v"] = b'{"build": "0.9.9"}'
    with running(recording) as (cluster, slack, _):
        slack.wait_for(lambda: "0.9.9" in slack.command("versions tenant-b").answer().plain, what="the pods' answer")
        assert {path.split("/")[4] for path in cluster.requests if "/proxy/" in path} == {"sites-tenant-b"}

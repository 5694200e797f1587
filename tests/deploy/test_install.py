"""The chart, installed with helm on the lab. The stand-in node runs no image, so the bot runs beside its pod, with
the pod's settings and its ServiceAccount's token."""

import contextlib

import yaml

from tests.deploy import chart
from tests.lab.api import path_of, write_kubeconfig
from tests.lab.manifests import SETUP_FAILS, site
from tests.lab.node.script import Script
from tests.lab.platform import NO_RETRY, Platform, unique
from tests.lab.slack import SlackStandIn
from tests.lab.stepwatch import Bot, only, stepwatch
from tests.lab.waiting import wait_until
from tests.service.scraping import metric, values

TOKENS = {"STEPWATCH_SLACK_BOT_TOKEN": "unused", "STEPWATCH_SLACK_APP_TOKEN": "unused"}


@contextlib.contextmanager
def installed(cluster, example, overrides):
    """Yields the release's namespace, which admits only pods that meet the restricted Pod Security Standard."""
    namespace = unique("stepwatch")
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": labels}})
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "stepwatch"}, "stringData": TOKENS}
    cluster.apply(secret, namespace=namespace)
    try:
        chart.install(cluster, namespace, example, overrides)
        yield namespace
    finally:
        chart.uninstall(cluster, namespace)
        cluster.delete("Namespace", namespace)


def as_the_pod(cluster, namespace, folder):
    """The kubeconfig and the settings of the release's pod, but for its port and its volume."""
    (pod,) = wait_until(lambda: cluster.items("Pod", namespace), "the pod to be admitted")
    token = cluster.token_of(pod["spec"]["serviceAccountName"], namespace)
    variables = cluster.get("ConfigMap", "stepwatch", namespace)["data"]
    settings = {name.removeprefix("STEPWATCH_").lower(): value for name, value in variables.items()}
    del settings["http_port"], settings["store_path"]
    return write_kubeconfig(folder / namespace, cluster.context(token=token, name=settings["context"])), settings


def test_the_incident_plays_with_the_service_accounts_rights_alone_cluster_wide_and_in_namespaces(lab, tmp_path):
    with contextlib.ExitStack() as stack:
        platform = stack.enter_context(Platform(lab.argocd, unique("sites"), ["tenant-b", "tenant-c"], retry=NO_RETRY))
        scope = {"settings": {"include": only(platform), "owner": "S0123ABCD"}}
        listed = {"namespaces": list(map(platform.app, platform.tenants)), "argocdNamespaces": [lab.argocd.namespace]}
        platform.start(site("1.0.0"))
        installs = []
        for example, overrides in (("single", scope), ("namespaced", scope | {"watch": listed})):
            namespace = stack.enter_context(installed(lab.cluster, example, overrides))
            kubeconfig, settings = as_the_pod(lab.cluster, namespace, tmp_path)
            slack = stack.enter_context(SlackStandIn())
            installs.append((slack, stack.enter_context(Bot(kubeconfig, slack, **settings))))
            tokens = {"slack_bot_token": slack.bot_token, "slack_app_token": slack.app_token}
            doctor = stepwatch(kubeconfig, "doctor", slack_api_url=slack.api_url, **tokens, **settings)
            assert (doctor.returncode, doctor.stdout.splitlines()[-1]) == (0, "Ready to run."), doctor.stdout
            assert "progressive syncs: enabled" in doctor.stdout

        platform.release(site("1.1.0"), {"tenant-b": site("1.1.0", SETUP_FAILS)})
        for slack, bot in installs:
            see_to_the_incident(slack, bot, platform.name)

        platform.release(site("1.1.1"))
        for slack, bot in installs:
            wait_until(lambda bot=bot: metric(bot, "set_tenants", verdict="current") == [2], "both tenants to serve")
            wait_until(lambda bot=bot: metric(bot, "incidents", topic="fault") == [0], "the incident to close")
            assert slack.wait_for_message("esolved") == slack.messages()[0]
            assert metric(bot, "incident_acked") == metric(bot, "blind_spots") == []
            assert "forbidden" not in bot.output.lower()


def see_to_the_incident(slack, bot, name):
    alert = slack.wait_for_message("settings.php is not writable", timeout=120)
    assert f"{name} is stuck at step 1 of 2" in alert.plain
    assert "Job/setup" in slack.mention("events", thread=alert).answer().plain
    assert "not writable" in slack.mention("logs", thread=alert).answer().plain
    assert "1.0.0" in slack.command("versions").answer().plain

    def stalled():
        text = bot.get("/metrics").data.decode()
        names = ("set_stuck_step", "set_blocked_tenants", "incident_acked", "incident_muted")
        return values(text, "set_faults", cause="hook_failed") and [values(text, each, set=name) for each in names]

    assert wait_until(stalled) == [[1], [1], [0], [0]]
    slack.mention("ack", thread=alert)
    wait_until(lambda: metric(bot, "incident_acked") == [1], "the ack to reach the metrics")
    slack.mention("snooze 2h", thread=alert)
    wait_until(lambda: metric(bot, "incident_muted") == [1], "the snooze to reach the metrics")


def test_an_upgrade_that_never_gets_ready_keeps_both_old_replicas(lab):
    cluster, redis = lab.cluster, {"replicas": 2, "redis": {"enabled": True, "url": "redis://redis:6379"}}
    with installed(cluster, "single", redis) as namespace:

        def status():
            return cluster.get("Deployment", "stepwatch", namespace)["status"]

        wait_until(lambda: status()["availableReplicas"] == 2, "two available replicas")
        wait_until(lambda: cluster.items("PodDisruptionBudget", namespace), "the budget")
        chart.install(cluster, namespace, "single", redis | {"extraEnv": [Script(failing_probe="readiness").env()]})
        wait_until(lambda: status()["replicas"] == 3 and status()["updatedReplicas"] == 1, "the new pod")
        assert sorted(each["spec"]["replicas"] for each in cluster.items("ReplicaSet", namespace)) == [1, 2]


def test_the_api_server_knows_every_field_of_the_examples(lab):
    objects = [obj for example in ("single", "namespaced", "production") for obj in chart.render(example)]
    for name in ("remote-cluster.yaml", "argocd-application.yaml"):
        objects += yaml.safe_load_all((chart.DEPLOY / name).read_text())
    for obj in objects:
        if obj["apiVersion"].startswith("monitoring.coreos.com"):
            continue  # The lab has no Prometheus Operator.
        # A dry run creates no namespace for the objects after it.
        namespace = "default" if obj["metadata"].pop("namespace", None) else ""
        path = path_of(obj["kind"], namespace=namespace)
        assert obj["metadata"]["name"].encode() in lab.cluster.request(
            "POST", f"{path}?dryRun=All&fieldValidation=Strict", obj
        )

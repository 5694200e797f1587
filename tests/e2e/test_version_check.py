from tests.lab.manifests import service, workload
from tests.lab.platform import Platform, unique
from tests.lab.slack import SlackStandIn
from tests.lab.stepwatch import Bot, only


def test_the_scheduled_check_tells_of_a_mixed_tenant_once_and_resolves_it(lab):
    with Platform(lab.argocd, unique("shops"), ["acme"]) as platform, SlackStandIn() as slack:
        platform.start([workload("stable", replicas=2, main={"imagePullPolicy": "Always"}), service()])
        first, second = (pod["metadata"]["name"] for pod in platform.objects("Pod", "acme"))
        with Bot(lab.kubeconfig, slack, include=only(platform), version_schedule="1s", drift_grace="2s"):
            platform.push_tag_again("acme")
            lab.cluster.delete("Pod", first, platform.app("acme"))
            message = slack.wait_for_message("mixed", timeout=120)
            assert "acme" in message.plain

            lab.cluster.delete("Pod", second, platform.app("acme"))
            slack.wait_for(lambda: "✅" in slack.current(message).notification, 120, "the message to turn resolved")
            assert len(slack.messages()) == 1

"""One failed hook on each Argo CD version, whose state machines differ, and each way out of it."""

import json
import re
from typing import NamedTuple

import pytest

from tests.lab.argocd import ArgoCD
from tests.lab.argocd_server import ArgoCDServer
from tests.lab.manifests import SETUP_FAILS, site
from tests.lab.platform import Platform, unique
from tests.lab.programs import ARGOCD_VERSIONS
from tests.lab.slack import Message, SlackStandIn
from tests.lab.stepwatch import Bot, only, stepwatch
from tests.lab.waiting import wait_until

pytestmark = [pytest.mark.matrix, pytest.mark.timeout(600)]

A, B, C = "tenant-a", "tenant-b", "tenant-c"
CAUSE = "config/system/settings.php is not writable."
PATIENCE = 120


class Incident(NamedTuple):
    platform: Platform
    slack: SlackStandIn
    alert: Message

    @property
    def text(self):
        return self.slack.current(self.alert).plain


@pytest.fixture(scope="module", params=ARGOCD_VERSIONS)
def argocd(request, lab):
    namespace = unique("argocd")
    with ArgoCD(lab.cluster, namespace, request.param) as installation:
        yield installation
    lab.cluster.delete("Namespace", namespace)


@pytest.fixture(scope="module")
def admin(argocd):
    with ArgoCDServer(argocd) as server:
        yield server


@pytest.fixture
def incident(argocd):
    """Posted, and left alone until Argo CD has spent its retries and has either come to rest or started over."""
    retry = {"limit": 1, "backoff": {"duration": "3s"}}
    with Platform(argocd, unique("sites"), [A, B, C], retry=retry) as platform, SlackStandIn() as slack:
        platform.start(site("1.0.0"))
        with Bot(argocd.cluster.kubeconfig, slack, include=only(platform)):
            platform.release(site("1.1.0"), {B: site("1.1.0", SETUP_FAILS)})
            incident = Incident(platform, slack, slack.wait_for_message(CAUSE, timeout=PATIENCE))
            outlook = re.compile("keeps retrying|will not try again")
            slack.wait_for(lambda: outlook.search(incident.text), PATIENCE, "word of what Argo CD will do")
            yield incident


def assert_resolved_once(incident, version):
    platform, slack, alert = incident
    platform.wait_complete()
    slack.wait_for(lambda: "Resolved" in incident.text, PATIENCE, "the incident to be resolved")
    wait_until(lambda: verdict(platform)["state"] == "complete", "a complete rollout", every=1)
    assert [message.ts for message in slack.everything() if not message.thread_ts] == [alert.ts]
    versions = [message.plain for message in (*slack.current(alert).earlier, slack.current(alert))]
    first_resolved = next(at for at, text in enumerate(versions) if "Resolved" in text)
    assert all("Resolved" in text for text in versions[first_resolved:]), "the incident was opened again"
    assert sum("✅" in reply.plain and version in reply.plain for reply in slack.replies(alert)) == 1


def verdict(platform):
    done = stepwatch(platform.hub.kubeconfig, "status", "--json", include=only(platform))
    assert done.returncode == 0, done.stderr
    (rollout,) = json.loads(done.stdout)["rollouts"]
    return rollout


def test_the_verdict_is_the_same_and_a_commit_resolves_it(incident):
    platform = incident.platform
    for words in ("stuck at step 2 of 3", f"{B}: PreSync hook Job/setup failed", "still serves 1.0.0", CAUSE):
        assert words in incident.text
    assert re.search(f"Waiting: {C}", incident.text)

    platform.release(site("1.1.1"))
    assert_resolved_once(incident, "1.1.1")


def test_a_manual_sync_resolves_it(incident, argocd, admin):
    platform = incident.platform
    # Some versions start the next sync at once, and Argo CD refuses a second one beside it.
    argocd.set_controller.stop()
    try:
        wait_until(lambda: "operation" not in platform.hub.get("Application", platform.app(B), argocd.namespace))
        platform.mend(B)
        admin.shell(f"argocd app sync {platform.app(B)}")
        assert platform.status(B)["operationState"]["operation"]["initiatedBy"]["username"] == "admin"
    finally:
        argocd.set_controller.start()
    assert_resolved_once(incident, "1.1.0")


def test_the_suggested_next_step_works(incident, admin):
    advice = re.search(r"Next: (.*)", incident.text)[1]
    incident.platform.mend(B)
    if command := re.search(r"argocd app \S+ \S+", advice):
        admin.shell(command[0])
    assert_resolved_once(incident, "1.1.0")

"""Argo CD Notifications, aimed at the Slack stand-in, and one incident on real Argo CD with both side by side."""

import contextlib
import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import yaml

from tests.bench.kubelet import ERROR
from tests.bench.results import Result
from tests.bench.stage import Stage
from tests.lab.api import Api, write_kubeconfig
from tests.lab.argocd import Installation
from tests.lab.lab import open_lab
from tests.lab.manifests import SETUP_FAILS, site
from tests.lab.platform import PLATFORM_LABEL, Platform, unique
from tests.lab.processes import LOOPBACK, Process, free_port
from tests.lab.programs import DEFAULT_ARGOCD, LabError
from tests.lab.slack import SlackStandIn
from tests.lab.stepwatch import Bot, only

CHANNEL = "argocd"

_TENANTS = ["tenant-a", "tenant-b", "tenant-c", "tenant-d"]
# The conditions of the triggers in Argo CD's catalog that stand for trouble.
_TRIGGERS = {
    "on-sync-failed": "app.status.operationState != nil and app.status.operationState.phase in ['Error', 'Failed']",
    "on-health-degraded": "app.status.health.status == 'Degraded'",
    "on-sync-status-unknown": "app.status.sync.status == 'Unknown'",
}


@contextlib.contextmanager
def notifications(argocd: Installation, slack: SlackStandIn, selector: str = "") -> Iterator[Process]:
    subscription = {"recipients": [f"slack:{CHANNEL}"], "triggers": list(_TRIGGERS), "selector": selector}
    config = {
        "service.slack": yaml.safe_dump({"token": "$slack-token", "apiURL": slack.api_url}),
        "subscriptions": yaml.safe_dump([subscription]),
        "template.trouble": yaml.safe_dump({"message": "{{.app.metadata.name}} is in trouble."}),
    }
    for name, condition in _TRIGGERS.items():
        config[f"trigger.{name}"] = yaml.safe_dump([{"when": condition, "send": ["trouble"]}])
    tuned = argocd.notifications(config, slack.install_app("argocd"))
    # The lab trades memory for speed in Argo CD's garbage collector. A comparison needs Go's defaults.
    env = {"ARGOCD_BINARY_NAME": "argocd-notifications", "KUBECONFIG": str(argocd.folder / "kubeconfig")}
    peer = Process(tuned.argv, tuned.log, env=env)
    try:
        peer.start()
        yield peer
    finally:
        peer.stop()


def without_controllers(stage: Stage) -> Installation:
    folder = stage.folder / "argocd"
    folder.mkdir(exist_ok=True)
    nowhere = f"{LOOPBACK}:{free_port()}"  # Only templates that quote a commit ask the repo server.
    facts = {"namespace": "argocd", "version": DEFAULT_ARGOCD, "redis": nowhere, "repo_server": nowhere}
    (folder / "argocd.json").write_text(json.dumps(facts))
    write_kubeconfig(folder / "kubeconfig", stage.cluster.context())
    return Installation(stage.cluster, folder)


def incident() -> Iterator[Result]:
    """All controllers run, and both delays count from the Job's failure.

    Argo CD Notifications has its catalog's condition for a failed sync, which waits for the last retry.
    """
    with (
        open_lab() as lab,
        SlackStandIn(("rollouts", CHANNEL), rate_limits=True) as slack,
        Platform(lab.argocd, unique("sites"), _TENANTS) as platform,
        Bot(lab.kubeconfig, slack, include=only(platform), release_cards=True),
        notifications(lab.argocd, slack, f"{PLATFORM_LABEL}={platform.name}"),
    ):
        platform.start(site("1.0.0", replicas=2))
        platform.commit(site("1.1.0", replicas=2), {"tenant-b": site("1.1.0", SETUP_FAILS, replicas=2)})
        with ThreadPoolExecutor(1) as watcher:
            failure = watcher.submit(_job_fails, lab.cluster, platform.app("tenant-b"))
            platform.refresh()
            failed = failure.result()
        ours = slack.wait_for_message(ERROR, timeout=60).posted_at - failed
        theirs = slack.wait_for_message(platform.app("tenant-b"), channel=CHANNEL, timeout=900).posted_at - failed
    yield Result(
        f"The same on real Argo CD {lab.argocd.version}, four tenants, default retries",
        "both delays",
        f"{ours:.2f} s; Argo CD Notifications {theirs:.0f} s",
        ours < theirs,
    )


def _job_fails(cluster: Api, namespace: str) -> float:
    """When a watch first shows it, since the Job's own timestamps are whole seconds."""
    for event in cluster.watch("Job", namespace, seconds=600):
        conditions = event["object"].get("status", {}).get("conditions", ())
        if any(condition["type"] in ("FailureTarget", "Failed") for condition in conditions):
            return time.time()
    raise LabError(f"No Job failed in {namespace}.")

"""Something outside the change fails. Each scenario does what the finding says, and sees the rollout recover."""

import base64
import copy

import pytest

from bot.model.causes import Cause
from tests.causes.stage import NEW, OLD, A, side_by_side, web
from tests.lab.cluster import Cluster
from tests.lab.git_server import GitServer
from tests.lab.manifests import config_map
from tests.lab.platform import unique
from tests.lab.proxy import Mode, Proxy

pytestmark = pytest.mark.advice


def behind_a_server(stage, **state):
    """The first release meets a Git server that is in this state."""
    server = stage.enter_context(GitServer())
    source = {"repoURL": server.url, "targetRevision": "main", "path": "{{.tenant}}"}
    platform = stage.platform([A], app_spec={"source": source})
    vars(server).update(state, repository=platform.repository)
    platform.commit(web(NEW))
    platform.create()
    return platform, server


def recover(stage, platform):
    """The advice is to sync, if no sync starts once the service works again."""
    platform.refresh()
    stage.run(f"argocd app sync {platform.app(A)} || argocd app wait {platform.app(A)}")


def outage(stage, status, says):
    platform, server = behind_a_server(stage, failure=status)
    assert not stage.expect(platform, Cause.REPOSITORY_UNREACHABLE, blocked=(), says=says, quotes=str(status)).definite
    server.failure = 0
    recover(stage, platform)
    stage.expect_recovery(platform)


@side_by_side
def test_repository_that_is_down(stage):
    outage(stage, 503, "is down")


@side_by_side
def test_repository_that_throttles(stage):
    outage(stage, 429, "throttles")


@side_by_side
def test_repository_that_refuses_credentials(stage):
    platform, server = behind_a_server(stage, authorization=f"Basic {base64.b64encode(b'argocd:renewed').decode()}")
    assert "credentials" in stage.expect(platform, Cause.REPOSITORY_UNREACHABLE, blocked=(), says="refuses").next_step
    stage.run(f"argocd repo add {server.url} --username argocd --password renewed --force-http-basic-auth")
    stage.callback(stage.run, f"argocd repo rm {server.url}")
    recover(stage, platform)
    stage.expect_recovery(platform)


@side_by_side
def test_cluster_that_refuses_the_token(stage):
    spoke = stage.enter_context(Cluster(unique("spoke")))
    expired = copy.copy(spoke)
    expired.token = "expired"
    stage.lab.argocd.add_cluster(expired)
    stage.callback(stage.lab.argocd.remove_cluster, spoke)
    platform = stage.platform([A], spoke=spoke)
    platform.commit([config_map("settings")])
    platform.create()
    assert "token" in stage.expect(platform, Cause.CLUSTER_UNREACHABLE, blocked=(), says="credentials").next_step
    stage.lab.argocd.add_cluster(spoke)
    recover(stage, platform)
    platform.wait_complete()


@side_by_side
def test_admission_webhook_that_is_down(stage):
    closed = stage.enter_context(Proxy(stage.lab.cluster.port))
    closed.switch(Mode.REFUSE)
    platform, cluster = stage.platform(), stage.lab.cluster
    platform.start(web(OLD))
    webhook = {
        "name": "validate.policy.example.org",
        "clientConfig": {"url": f"https://127.0.0.1:{closed.port}/validate"},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": platform.app(A)}},
        "rules": [
            {"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"], "operations": ["UPDATE"]}
        ],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }
    kind, header = "ValidatingWebhookConfiguration", {"apiVersion": "admissionregistration.k8s.io/v1"}
    cluster.apply(header | {"kind": kind, "metadata": {"name": platform.name}, "webhooks": [webhook]})
    stage.callback(cluster.delete, kind, platform.name)
    platform.release(web(NEW))
    found = stage.expect_last_word(platform, Cause.APPLY_FAILED, says="validate.policy.example.org cannot be called")
    assert not found.definite
    cluster.delete(kind, platform.name)
    stage.run(found.command)
    stage.expect_recovery(platform)

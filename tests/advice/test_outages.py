"""What lies outside the change must not be blamed on it. The messages are in the forms of Argo CD and its clients."""

import pytest

from bot.model.causes import Cause
from tests.demo.recording import Recording

TARGET = "Failed to load target state: failed to generate manifest for source 1 of 1: rpc error: code = Unknown desc = "
LIVE = 'Failed to load live state: failed to get cluster info for "https://eu-2.k8s.example.org:6443": '
PULL = "error pulling OCI chart: `helm pull oci://charts.example.org/web --version 1.1.0` failed exit status 1: Error: "
TEMPLATE = (
    "failed to execute helm template command: `helm template . --name-template web` failed exit status 1: Error: "
)


def failing_with(message, case="helm-repository-503", kind="ComparisonError"):
    recording = Recording(case)
    status = recording.all("Application")[0]["status"]
    status["conditions"] = [{"type": kind, "message": message}]
    status["operationState"]["message"] = f"{kind}: {message}"
    return recording


SOURCES = [
    ("error loading repo index: failed to get index: 502 Bad Gateway", "is down"),
    ("error loading repo index: failed to get index: 403 Forbidden", "refuses it access"),
    ('failed to get index: Get "https://charts.example.org/index.yaml": EOF', "is down"),
    ("failed to list refs: dial tcp: lookup charts.example.org on 10.96.0.10:53: server misbehaving", "is down"),
    ("failed to list refs: authentication required: Invalid username or token.", "refuses it access"),
    ("failed to list refs: repository not found", "refuses it access"),
    ("failed to list refs: ssh: handshake failed: ssh: unable to authenticate", "refuses it access"),
    ("failed to list refs: ssh: handshake failed: knownhosts: key mismatch", "does not trust"),
    ("`git fetch origin` failed exit status 128: fatal: The requested URL returned error: 504", "is down"),
    ("`git fetch origin` failed exit status 128: fatal: The requested URL returned error: 429", "throttles"),
    ("failed to list refs: 403 API rate limit exceeded for installation", "throttles"),
    (f"{PULL}toomanyrequests: You have reached your pull rate limit", "throttles"),
    (f"{PULL}response status code 403: denied: Your authorization token has expired", "refuses it access"),
    (f"{PULL}tls: failed to verify certificate: x509: certificate has expired or is not yet valid", "does not trust"),
    (f"{PULL}response status code 500: unknown", "is down"),
    ("failed to list refs: ssh: no key found", "refuses it access"),
    ("`git fetch origin` failed exit status 128: Temporary failure in name resolution", "is down"),
    ("`git fetch origin` failed exit status 128: error: RPC failed; curl 56 GnuTLS recv error (-9)", "is down"),
    (f"{PULL}http2: server sent GOAWAY and closed the connection", "is down"),
]


@pytest.mark.parametrize(("message", "says"), SOURCES)
def test_a_source_that_fails_is_named_and_fails_no_pipeline(diagnose, message, says):
    found = diagnose(failing_with(TARGET + message)).findings[0]
    assert (found.cause, found.definite) == (Cause.REPOSITORY_UNREACHABLE, False)
    assert found.shared == "repository charts.example.org"
    assert says in found.summary
    assert found.command == "argocd app sync libraries-tenant-a"


def test_the_host_of_a_dependency_is_named_and_not_the_apps_own(diagnose):
    message = (
        "`helm dependency build` failed: failed to fetch https://deps.example.net/db.tgz : 503 Service Unavailable"
    )
    assert diagnose(failing_with(TARGET + message)).findings[0].shared == "repository deps.example.net"


@pytest.mark.parametrize(
    "message",
    [
        "Failed to load target state: rpc error: code = Unavailable desc = dial tcp 10.0.0.9:8081: connection refused",
        "Failed to load target state: rpc error: code = DeadlineExceeded desc = context deadline exceeded",
        f"{TARGET}`helm template .` failed signal: killed",
    ],
)
def test_the_repo_server_is_told_from_the_repository(diagnose, message):
    assert "argocd-repo-server runs" in diagnose(failing_with(message)).findings[0].next_step


@pytest.mark.parametrize(
    "message",
    [
        f"{TEMPLATE}YAML parse error on web/templates/all.yaml: yaml: line 503: did not find expected key",
        f"{TEMPLATE}execution error at (web/templates/all.yaml:4:3): rateLimit is required, or 401 Unauthorized",
        f"{TEMPLATE}template: web/templates/status-503.yaml:1:9: executing it: wrong type for value",
        "`kustomize build .` failed exit status 1: accumulating resources: lstat base: no such file or directory",
        "tenant-a: app path does not exist",
        "unable to resolve 'v1.1.0' to a commit SHA",
        f"{PULL}charts.example.org/web:1.1.0: manifest unknown",
        f"{PULL}charts.example.org/web:1.1.0: not found",
    ],
)
def test_a_mistake_in_the_change_is_still_definite(diagnose, message):
    found = diagnose(failing_with(TARGET + message), after=0).findings[0]
    assert (found.cause, found.definite) == (Cause.MANIFEST_ERROR, True)


@pytest.mark.parametrize("message", [f"{TARGET}plugin sidecar failed: the moon is in the wrong phase", "wrong phase"])
def test_an_unknown_error_is_quoted_without_confident_advice(diagnose, message):
    found = diagnose(failing_with(message)).findings[0]
    assert (found.cause, found.definite, found.command) == (Cause.COMPARISON_FAILED, False, "")
    assert "wrong phase" in found.excerpt
    assert "does not recognise" in found.next_step


@pytest.mark.parametrize(
    ("message", "advice"),
    [
        ("error synchronizing cache state : Unauthorized", "Renew the token"),
        ("getting credentials: exec: executable argocd-k8s-auth failed with exit code 20", "Renew the token"),
        ("remote error: tls: expired certificate", "Renew the token"),
        ("tls: failed to verify certificate: x509: certificate signed by unknown authority", "caData"),
        ('pods is forbidden: User "system:serviceaccount:kube-system:argocd" cannot list resource "pods"', "Grant"),
        ("dial tcp 10.1.0.1:6443: i/o timeout", "API server, and the network"),
    ],
)
def test_a_cluster_that_fails_gets_advice_for_that_failure(diagnose, message, advice):
    found = diagnose(failing_with(LIVE + message, "cluster-token-rejected")).findings[0]
    assert (found.cause, found.definite) == (Cause.CLUSTER_UNREACHABLE, False)
    assert "eu-2.k8s.example.org" in found.summary
    assert advice in found.next_step


def test_a_webhook_that_fails_a_server_side_diff_is_not_taken_for_the_cluster(diagnose):
    message = (
        'Failed to compare desired state to live state: failed calling webhook "a.example.org": connection refused'
    )
    found = diagnose(failing_with(message)).findings[0]
    assert (found.shared, found.definite) == ("admission webhook a.example.org", False)


def test_after_the_outage_the_sync_that_it_failed_must_be_started_again(diagnose):
    recording = Recording("helm-repository-503")
    status = recording.all("Application")[0]["status"]
    del status["conditions"]
    status["sync"] |= {"status": "OutOfSync", "revision": "1.1.0"}
    found = diagnose(recording).findings[0]
    assert (found.cause, found.definite) == (Cause.REPOSITORY_UNREACHABLE, False)
    assert found.next_step.startswith("That error has cleared since.")
    assert found.command == "argocd app sync libraries-tenant-a"


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("Failed to hydrate: failed to push: 503 Service Unavailable", Cause.REPOSITORY_UNREACHABLE),
        (f"Failed to hydrate: {TEMPLATE}parse error at (web/templates/all.yaml:3)", Cause.MANIFEST_ERROR),
        ("Failed to hydrate: failed to commit hydrated manifests: code = Unavailable", Cause.HYDRATION_STALLED),
        ("Failed to hydrate: something new", Cause.COMPARISON_FAILED),
    ],
)
def test_a_failed_hydration_is_read_like_any_other_error(diagnose, message, cause):
    recording = Recording("hydration-never-ends")
    for app in recording.all("Application"):
        app["status"]["sourceHydrator"]["currentOperation"] |= {"phase": "Failed", "message": message}
    rollout = diagnose(recording)
    assert {found.cause for found in rollout.findings} == {cause}
    assert {tenant.verdict for tenant in rollout.tenants} == {"unknown"}


def test_a_hydration_that_has_just_begun_is_progress_and_no_alarm(diagnose):
    recording = Recording("hydration-never-ends")
    for app in recording.all("Application"):
        app["status"]["sourceHydrator"]["currentOperation"]["startedAt"] = app["status"]["reconciledAt"]
    rollout = diagnose(recording, after=0)
    assert (rollout.state, rollout.findings) == ("progressing", ())


@pytest.mark.parametrize(
    ("message", "advice", "shared"),
    [
        ("429 Too Many Requests - Server message: toomanyrequests", "rate limit", True),
        ("unexpected status from HEAD request: 503 Service Unavailable", "can reach it", True),
        ("x509: certificate has expired or is not yet valid", "certificate", True),
        ("failed to authorize: 401 Unauthorized", "pull secret", False),
        ("no match for platform in manifest: not found", "architecture", False),
        ("the layer smells odd", "does not recognise", False),
    ],
)
def test_a_registry_that_fails_the_nodes_is_not_a_missing_image(diagnose, message, advice, shared):
    recording = Recording("parallel-statefulset")
    state = recording.one("Pod", "web-1", "depots-tenant-a")["status"]["containerStatuses"][0]["state"]
    state["waiting"] = {"reason": "ErrImagePull", "message": message}
    found = diagnose(recording).findings[0]
    assert advice in found.next_step
    assert bool(found.shared) is shared


@pytest.mark.parametrize("name", ["ratelimit", "rate-limiter", "api-throttler"])
@pytest.mark.parametrize(
    "message",
    [
        "{0}: app path does not exist",
        "`kustomize build apps/{0}/prod` failed exit status 1: Error: no matches for Id Deployment.v1.apps/{0}.[noNs]",
    ],
)
def test_an_apps_name_is_not_taken_for_an_outage(diagnose, name, message):
    assert diagnose(failing_with(TARGET + message.format(name))).findings[0].cause is Cause.MANIFEST_ERROR

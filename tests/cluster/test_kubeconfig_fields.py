"""A server without a scheme, and impersonation, as the real process reads them from a kubeconfig."""

import json

import pytest
import trustme

from bot.cluster.client.kubeconfig import Kubeconfig
from tests.cluster.support import MockServer, watched_app, write_config
from tests.lab.api import write_kubeconfig
from tests.lab.platform import unique
from tests.lab.stepwatch import stepwatch

pytestmark = pytest.mark.io

RBAC = "rbac.authorization.k8s.io"


@pytest.mark.parametrize(
    ("cluster", "user", "scheme"),
    [
        ({}, {}, "http"),
        ({"certificate-authority": "ca.pem"}, {}, "https"),
        ({"certificate-authority-data": "eA=="}, {}, "https"),
        ({"insecure-skip-tls-verify": True}, {}, "https"),
        *(({}, {key: "x"}, "https") for key in ("token", "tokenFile", "client-certificate-data", "password", "exec")),
    ],
)
def test_a_server_without_a_scheme_gets_tls_if_there_is_a_ca_or_a_credential(cluster, user, scheme, tmp_path):
    path = write_config(tmp_path / "config", {"hub": "hub.example.org", "eu": "eu.example.org:6443"}, user)
    config = json.loads(path.read_text())
    config["clusters"][1]["cluster"] |= cluster
    path.write_text(json.dumps(config))
    read = Kubeconfig(str(path), "")
    assert read.context("eu").server == f"{scheme}://eu.example.org:6443"
    assert read.match(f"{scheme}://eu.example.org:6443") == read.match("eu.example.org:6443") == "eu"


def test_a_token_never_goes_in_the_clear_to_a_server_without_a_scheme(tmp_path):
    with MockServer(lambda request: request.reply({}, 403)) as plain:
        config = write_config(tmp_path / "config", {"hub": plain.url.removeprefix("http://")}, {"token": "t0ken"})
        done = stepwatch(config, "status", cluster_timeout="2s")
    assert (done.returncode, plain.paths) == (2, [])


def test_every_field_of_an_impersonation_is_sent(tmp_path):
    user = {"as": "zoë", "as-uid": 7, "as-groups": ["a,b", "運用"], "as-user-extra": {"example.org/t": ["x", "y"]}}
    with MockServer(lambda request: request.reply({}, 403)) as server:
        stepwatch(server.kubeconfig(tmp_path, **user), "status")
    sent = [(name, value.encode("latin-1").decode()) for name, value in server.requests[0].headers.items()]
    assert [(name.removeprefix("Impersonate-"), value) for name, value in sent if name.startswith("Imp")] == [
        ("User", "zoë"),
        ("Uid", "7"),
        ("Group", "a,b"),
        ("Group", "運用"),
        ("Extra-example.org%2Ft", "x"),
        ("Extra-example.org%2Ft", "y"),
    ]


@pytest.mark.parametrize(
    ("user", "says"),
    [({"as-groups": ["ops"]}, "need `as`"), ({"as": "zoe", "as-user-extra": ["x"]}, "as-user-extra")],
)
def test_an_impersonation_that_cannot_be_sent_is_refused_rather_than_dropped(user, says, tmp_path):
    with MockServer(lambda request: request.reply({}, 403)) as server:
        done = stepwatch(server.kubeconfig(tmp_path, **user), "status")
    assert (done.returncode, server.paths) == (2, [])
    assert says in done.stderr


@pytest.mark.lab
def test_a_real_api_server_is_reached_without_a_scheme_and_grants_by_the_impersonated_group(bare, home, tmp_path):
    group = unique("readers")
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["list", "watch"]}]
    bare.create({"apiVersion": f"{RBAC}/v1", "kind": "Role", "metadata": {"name": group}, "rules": rules}, home)
    binding = {"apiVersion": f"{RBAC}/v1", "kind": "RoleBinding", "metadata": {"name": group}}
    binding["roleRef"] = {"apiGroup": RBAC, "kind": "Role", "name": group}
    bare.create(binding | {"subjects": [{"apiGroup": RBAC, "kind": "Group", "name": group}]}, home)
    bare.apply(watched_app("shop", home), namespace=home)
    context = bare.context()
    context["url"] = context["url"].removeprefix("https://")

    def ask(*words, ca_pem=context["ca_pem"], **user):
        path = write_kubeconfig(tmp_path / "config", context | {"ca_pem": ca_pem})
        config = json.loads(path.read_text())
        config["users"][0]["user"] |= user
        path.write_text(json.dumps(config))
        done = stepwatch(path, *words, argocd_namespaces=home, namespaces=home)
        return done.stdout + done.stderr

    user = {"as": "zoe", "as-uid": "7", "as-user-extra": {"example.org/team": ["web"]}}
    assert "shop" in ask("versions", **user, **{"as-groups": ["others", group]})
    assert "is forbidden" in ask("versions", **user)
    bare.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "plain"}}, home)
    assert "right to impersonate" in ask("versions", **user, token=bare.token_of("plain", home))
    assert "TLS failed" in ask("run", "--dry-run", ca_pem=trustme.CA().cert_pem.bytes().decode())

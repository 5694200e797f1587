import json
import os
import ssl
import sys
import tempfile
from base64 import b64encode
from contextlib import nullcontext
from datetime import UTC, datetime
from ipaddress import ip_address

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from bot.cluster.client import kubeconfig as kubeconfigs
from bot.cluster.client.api import Api
from bot.cluster.client.event_loop import run
from bot.cluster.client.http import RequestError
from bot.cluster.client.kubeconfig import Kubeconfig
from bot.cluster.options import FleetOptions
from bot.errors import UserError
from bot.model.base import HUB
from tests.cluster.support import MockServer, write_config
from tests.lab.waiting import wait_until

pytestmark = pytest.mark.io

SERVERS = {"hub": "https://hub.example.org", "eu": "https://EU.example.org:443/", "us": "https://gate.example.org/us"}


@pytest.mark.parametrize(
    ("destination", "cluster"),
    [
        ("https://kubernetes.default.svc", HUB),
        ("https://kubernetes.default.svc.cluster.local:443", HUB),
        ("in-cluster", HUB),
        ("https://hub.example.org/", HUB),
        ("hub", HUB),
        ("https://eu.example.org", "eu"),
        ("eu", "eu"),
        ("us-cluster", "us"),
        ("https://gate.example.org/us", "us"),
        ("https://gate.example.org/asia", None),
        ("https://eu.example.org:6443", None),
        ("https://[broken", None),
    ],
)
def test_a_destination_is_matched_by_server_or_name(destination, cluster, tmp_path):
    assert Kubeconfig(str(write_config(tmp_path / "config", SERVERS)), "").match(destination) == cluster


def test_of_several_files_the_first_wins_as_with_kubectl(tmp_path):
    first = write_config(tmp_path / "first", {"hub": SERVERS["hub"]})
    second = write_config(tmp_path / "second", {"eu": SERVERS["eu"], "hub": "https://other.example.org"})
    config = Kubeconfig(os.pathsep.join([str(first), str(tmp_path / "missing"), str(second)]), "")
    assert (config.hub.server, config.match("eu")) == (SERVERS["hub"], "eu")


def test_in_a_pod_the_service_account_is_the_hub_and_a_kubeconfig_adds_clusters(tmp_path, monkeypatch):
    (tmp_path / "namespace").write_text("stepwatch")
    monkeypatch.setattr(kubeconfigs, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    alone, mounted = Kubeconfig("", ""), Kubeconfig(str(write_config(tmp_path / "config", SERVERS)), HUB)
    assert alone.hub == mounted.hub
    assert (alone.hub.server, alone.hub.user) == ("https://[::1]:443", {"tokenFile": str(tmp_path / "token")})
    assert mounted.match("hub") == "hub"


def test_a_half_written_kubeconfig_is_ignored_until_it_is_whole(tmp_path):
    config = Kubeconfig(str(path := write_config(tmp_path / "config", {"hub": SERVERS["hub"]})), "")
    path.write_text('{"contexts": [')
    config.reload()
    assert config.match("hub") == HUB
    write_config(path, SERVERS, current="us")
    config.reload()
    assert (config.hub.name, config.match("eu")) == ("hub", "eu")


@pytest.mark.parametrize(
    ("text", "context", "says"),
    [
        (None, "", "no kubeconfig at"),
        ("", "", "No kubeconfig with a context"),
        ("users:\n- token: s3cret: [", "", "not valid YAML at line 2"),
        ("users: [!!bool s3cret]", "", "not valid YAML"),
        ("users: [!!timestamp s3cret]", "", "not valid YAML"),
        ("czNjcmV0", "", "base64"),
        ("contexts: [{name: a, context: {cluster: a}}]", "", "no current context. Set .* to one of: a"),
        ("contexts: [{name: a, context: {cluster: a}}]", "b", "no context 'b'"),
        ("contexts: [{name: a, context: {cluster: a}}]", "a", "names no cluster"),
    ],
)
def test_a_bad_kubeconfig_gets_one_line_and_no_secret(text, context, says, tmp_path):
    if text is not None:
        (tmp_path / "config").write_text(text)
    with pytest.raises(UserError, match=says) as refusal:
        Kubeconfig(str(tmp_path / "config"), context)
    assert "\n" not in str(refusal.value) and "s3cret" not in str(refusal.value)


def test_more_than_fifty_namespaces_are_refused():
    with pytest.raises(UserError, match="limit is 50"):
        FleetOptions(namespaces=tuple(f"tenant-{n}" for n in range(51)))


@pytest.fixture
def server():
    def answer(request):
        accepted = request.headers["Authorization"] == f"Bearer {request.server.token}"
        request.reply(request.server.token if accepted else {"message": "Unauthorized"}, 200 if accepted else 401)

    with MockServer(answer) as mock:
        mock.token = "first"
        yield mock


def api_of(path, timeout=5):
    return Api(Kubeconfig(str(path), ""), HUB, timeout)


def plugin(code):
    return {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable, "args": ["-S", "-c", code]}


def accepted(api):
    try:
        return run(api.read("/version")).decode()
    except RequestError:
        return None


@pytest.mark.parametrize("way", ["token", "tokenFile", "exec"])
def test_a_rotated_token_is_taken_up_after_a_refusal(way, server, tmp_path):
    def issue(token):
        server.token = token
        (tmp_path / "token").write_text(f"{token}\n")
        (tmp_path / "credential").write_text(json.dumps({"status": {"token": token}}))
        ways = {"token": token, "tokenFile": "token", "exec": plugin(f"print(open('{tmp_path}/credential').read())")}
        return server.kubeconfig(tmp_path, **{way: ways[way]})

    api = api_of(issue("first"))
    assert accepted(api) == "first"
    issue("the-second")
    assert wait_until(lambda: accepted(api), timeout=20) == "the-second"


@pytest.mark.parametrize(("lifetime", "renewed"), [(3600, False), (1, True)])
def test_a_plugin_runs_again_only_as_its_token_expires(lifetime, renewed, server, tmp_path):
    expiry = datetime.fromtimestamp(datetime.now(UTC).timestamp() + lifetime, UTC).isoformat()
    credential = json.dumps({"status": {"token": "first", "expirationTimestamp": expiry}})
    code = f"import os; open(os.environ['RUNS'], 'a').write('x'); print({credential!r})"
    runs = tmp_path / "runs"
    api = api_of(server.kubeconfig(tmp_path, exec=plugin(code) | {"env": [{"name": "RUNS", "value": str(runs)}]}))
    assert [accepted(api) for _ in range(3)] == ["first"] * 3
    assert wait_until(lambda: accepted(api) and (runs.read_text() != "x") is renewed, timeout=20)


@pytest.mark.parametrize(
    ("user", "says"),
    [
        ({"exec": plugin("import sys; sys.exit('session has expired')")}, "exited 1: session has expired"),
        ({"exec": plugin("print('s3cret')")}, "printed no ExecCredential"),
        ({"exec": {"command": "no-such-plugin"}}, "no-such-plugin cannot be run"),
        ({"exec": {"args": []}}, "lacks a command"),
        ({"tokenFile": "missing"}, "token file .* cannot be read"),
        ({"token": "s3cret\nmore"}, "characters that no token has"),
    ],
)
def test_without_its_credentials_no_request_goes_out(user, says, server, tmp_path):
    with pytest.raises(RequestError, match=says) as failure:
        run(api_of(server.kubeconfig(tmp_path, **user)).read("/version"))
    assert not server.requests and "s3cret" not in str(failure.value)


@pytest.mark.parametrize("way", ["data", "files", "exec"])
def test_a_client_certificate_is_presented_and_no_copy_of_it_stays(way, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    issued = authority.issue_cert("bot.example.org")
    cert, key = issued.cert_chain_pems[0].bytes(), issued.private_key_pem.bytes()
    for name, content in {"ca": authority.cert_pem.bytes(), "cert": cert, "key": key}.items():
        (tmp_path / name).write_bytes(content)
    credential = json.dumps({"status": {"clientCertificateData": cert.decode(), "clientKeyData": key.decode()}})
    users = {
        "data": {"client-certificate-data": b64encode(cert).decode(), "client-key-data": b64encode(key).decode()},
        "files": {"client-certificate": "cert", "client-key": "key"},
        "exec": {"exec": plugin(f"print({credential!r})")},
    }
    server = MockServer(lambda request: request.reply("welcome"))
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    with server:
        path = write_config(tmp_path / "config", {"hub": server.url.replace("http", "https")}, users[way])
        path.write_text(path.read_text().replace('"server":', '"certificate-authority": "ca", "server":'))
        assert run(api_of(path).read("/version")) == b"welcome"
    assert list(scratch.iterdir()) == []


def test_a_plugin_that_hangs_is_ended(server, tmp_path):
    with pytest.raises(RequestError, match=r"did not finish in 0\.2 s"):
        run(
            api_of(server.kubeconfig(tmp_path, exec=plugin("import time; time.sleep(60)")), timeout=0.1).read(
                "/version"
            )
        )


def test_slacks_proxy_is_not_used_for_a_local_cluster_and_a_named_one_is(server, tmp_path, monkeypatch):
    with MockServer(lambda request: request.reply("proxied")) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        path = server.kubeconfig(tmp_path, token="first")
        assert accepted(api_of(path)) == "first"
        path.write_text(path.read_text().replace('"server":', f'"proxy-url": "{proxy.url}", "server":'))
        assert accepted(api_of(path)) == "proxied"


def bare_certificate(name, key, issuer, issuer_key, extension):
    """With no key identifiers, like the certificates of older EKS clusters."""
    subject, signer = (x509.Name.from_rfc4514_string(f"CN={common}") for common in (name, issuer))
    validity = datetime(2020, 1, 1, tzinfo=UTC), datetime(2120, 1, 1, tzinfo=UTC)
    builder = x509.CertificateBuilder(signer, subject, key.public_key(), x509.random_serial_number(), *validity)
    return builder.add_extension(extension, critical=False).sign(issuer_key, SHA256()).public_bytes(Encoding.PEM)


@pytest.mark.parametrize(
    ("address", "trusted", "refusal"),
    [("127.0.0.1", True, None), ("127.0.0.1", False, "TLS failed"), ("192.0.2.1", True, "TLS failed: .*mismatch")],
)
def test_a_certificate_is_checked_as_kubectl_checks_it(address, trusted, refusal, tmp_path):
    ca_key, other_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(3))
    root = ca_key if trusted else other_key
    (tmp_path / "ca").write_bytes(bare_certificate("ca", root, "ca", root, x509.BasicConstraints(True, None)))
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))])
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (tmp_path / "server").write_bytes(private + bare_certificate("server", key, "ca", ca_key, names))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server")
    server = MockServer(lambda request: request.reply("welcome"))
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    with server, pytest.raises(RequestError, match=refusal) if refusal else nullcontext():
        path = write_config(tmp_path / "config", {"hub": server.url.replace("http", "https")})
        path.write_text(path.read_text().replace('"server":', '"certificate-authority": "ca", "server":'))
        assert run(api_of(path).read("/version")) == b"welcome"

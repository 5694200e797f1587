"""The promises of the lab that other tests lean on."""

import subprocess
import sys

import pytest

from tests.lab.api import Api, ApiError, write_kubeconfig
from tests.lab.cluster import CHECKOUT
from tests.lab.platform import unique
from tests.lab.processes import free_port, listens
from tests.lab.waiting import wait_until

pytestmark = pytest.mark.io

PARENT = """
import sys, time
from pathlib import Path
from tests.lab.processes import Process
Process([sys.executable, "-m", "http.server", "--bind", "127.0.0.1", sys.argv[1]], Path(sys.argv[2])).launch()
time.sleep(60)
"""


def test_a_program_ends_when_its_parent_is_killed(tmp_path):
    port = free_port()
    with subprocess.Popen([sys.executable, "-c", PARENT, str(port), tmp_path / "child.log"], cwd=CHECKOUT) as parent:
        try:
            wait_until(lambda: listens(port), "the child to start", timeout=30)
        finally:
            parent.kill()
    wait_until(lambda: not listens(port), "the child to end", timeout=10)


def test_a_service_account_is_known_and_has_no_rights_of_its_own(lab, tmp_path):
    namespace = unique("rights")
    lab.cluster.create_namespace(namespace)
    context = lab.cluster.context(token=lab.cluster.token_of("default", namespace))
    with pytest.raises(ApiError, match=f"system:serviceaccount:{namespace}:default") as refusal:
        Api(write_kubeconfig(tmp_path / "kubeconfig", context)).items("Pod")
    assert refusal.value.status == 403
    lab.cluster.delete("Namespace", namespace)


def test_argo_cd_keeps_its_socket_where_another_user_cannot_be_in_the_way(lab):
    wait_until((lab.argocd.folder / "askpass.sock").is_socket, "the repo server's socket", timeout=30)

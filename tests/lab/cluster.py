"""A real etcd and API server, alone or with what it takes to run workloads."""

import secrets
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import trustme
import urllib3

from tests.lab.api import Api, ApiError, write_kubeconfig
from tests.lab.processes import LOOPBACK, Process, free_port, listens
from tests.lab.programs import program

CHECKOUT = Path(__file__).parents[2]

# Without the node lifecycle controller, the stand-in node needs no heartbeat.
_CONTROLLERS = (
    "deployment,replicaset,statefulset,daemonset,job,cronjob,ttl-after-finished,endpointslice,garbagecollector,"
    "namespace,serviceaccount,resourcequota,persistentvolume-binder,pvc-protection,clusterrole-aggregation,podgc"
)


class Cluster(Api):
    """`apiserver`, and with `workloads` also `controllers`, can be stopped and started again.

    The address, the credentials and the data stay the same across restarts.
    """

    def __init__(self, name: str = "lab", *, workloads: bool = False, flags: Sequence[str] = ()) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix=f"stepwatch-{name}-", ignore_cleanup_errors=True)
        self.folder = folder = Path(self._scratch.name)
        authority, token = trustme.CA(), secrets.token_hex(16)
        authority.cert_pem.write_to_path(folder / "ca.pem")
        authority.issue_cert(LOOPBACK, "localhost").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        trustme.CA().private_key_pem.write_to_path(folder / "accounts.key")
        (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        url = f"https://{LOOPBACK}:{free_port()}"
        context = {"name": name, "url": url, "ca_pem": authority.cert_pem.bytes().decode(), "token": token}
        super().__init__(write_kubeconfig(folder / "kubeconfig", context))

        self.etcd_url = f"http://{LOOPBACK}:{free_port()}"
        self.etcd = self._etcd()
        self.apiserver = self._apiserver(flags)
        self._parts = [self.etcd, self.apiserver]
        if workloads:
            self.controllers = self._controllers()
            self._parts += [self.controllers, self._node()]

    def __enter__(self) -> Self:
        try:
            for part in self._parts:
                part.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for part in reversed(self._parts):
            part.stop()
        self._scratch.cleanup()

    def _etcd(self) -> Process:
        peer = f"http://{LOOPBACK}:{free_port()}"
        argv = [
            program("etcd"),
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            f"--quota-backend-bytes={8 << 30}",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        ]
        port = int(self.etcd_url.rpartition(":")[2])
        return Process(argv, self.folder / "etcd.log", ready=lambda: listens(port))

    def _apiserver(self, flags: Sequence[str]) -> Process:
        argv = [
            program("kube-apiserver"),
            f"--etcd-servers={self.etcd_url}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            "--endpoint-reconciler-type=none",  # It would refuse a loopback address.
            f"--secure-port={self.port}",
            "--tls-cert-file=server.pem",
            "--tls-private-key-file=server.pem",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--service-account-issuer=stepwatch-lab",
            "--kubelet-preferred-address-types=InternalIP",
            "--kubelet-certificate-authority=ca.pem",
            "--disable-admission-plugins=TaintNodesByCondition",
            "--feature-gates=ImageVolume=true",
            *flags,
        ]
        return Process(argv, self.folder / "kube-apiserver.log", env={"GOGC": "200"}, ready=self._answers)

    def _controllers(self) -> Process:
        argv = [
            program("kube-controller-manager"),
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={_CONTROLLERS}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
        ]
        return Process(argv, self.folder / "kube-controller-manager.log")

    def _node(self) -> Process:
        port = free_port()
        argv = [sys.executable, "-m", "tests.lab.node", self.folder, port]
        return Process(argv, self.folder / "node.log", cwd=CHECKOUT, ready=lambda: listens(port))

    def _answers(self) -> bool:
        try:
            return self.request("GET", "/readyz") == b"ok"
        except (ApiError, urllib3.exceptions.HTTPError):
            return False

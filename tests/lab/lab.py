"""The whole lab: a cluster that runs workloads, and Argo CD on it."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path

from tests.lab.api import Api
from tests.lab.argocd import ArgoCD, Installation
from tests.lab.cluster import Cluster
from tests.lab.programs import DEFAULT_ARGOCD, LabError

ATTACH = "LAB_ATTACH"


@dataclasses.dataclass(frozen=True)
class Lab:
    """Other tests use it too, so leave its programs running. To stop one, start a `Cluster` or `ArgoCD` of your own."""

    cluster: Api
    argocd: Installation

    @property
    def kubeconfig(self) -> Path:
        return self.cluster.kubeconfig


@contextlib.contextmanager
def start_lab(argocd_version: str = DEFAULT_ARGOCD) -> Iterator[Lab]:
    with Cluster(workloads=True) as cluster, ArgoCD(cluster, version=argocd_version) as argocd:
        yield Lab(cluster, argocd)


@contextlib.contextmanager
def open_lab() -> Iterator[Lab]:
    """Attaches to the lab that LAB_ATTACH names, or else starts one."""
    if not (named := os.environ.get(ATTACH)):
        with start_lab() as lab:
            yield lab
        return
    folder = Path(named).resolve()
    if not (folder / "argocd.json").exists():
        raise LabError(f"No lab runs at {ATTACH}={named}. Start one with `python -m tests.lab`, or unset {ATTACH}.")
    cluster = Api(folder / "kubeconfig")
    yield Lab(cluster, Installation(cluster, folder))

"""The given cluster, and what the run adds to it: tenants whose pods really run, and a volume if it offers none."""

import contextlib
import json
import tempfile
from pathlib import Path
from types import SimpleNamespace

import urllib3
from kubernetes import client, config

from tests.lab.api import Api
from tests.lab.manifests import NOT_WRITABLE, hook, service, workload
from tests.lab.platform import NO_RETRY, Platform, unique
from tests.lab.processes import Process, free_port
from tests.lab.programs import LabError

VERSIONS = ("1.0.0", "1.1.0", "1.1.1")
_STORAGE_CLASSES = "/apis/storage.k8s.io/v1/storageclasses"
_VOLUMES = "/api/v1/persistentvolumes"


class GivenCluster(Api):
    """The current context of any kubeconfig, whereas `Api` reads only those that the lab writes."""

    def __init__(self, kubeconfig):
        settings = client.Configuration()
        try:
            config.load_kube_config(str(kubeconfig), client_configuration=settings, persist_config=False)
        except config.ConfigException as error:
            raise LabError(f"Cannot use the kubeconfig {kubeconfig}: {error}") from None
        if not settings.verify_ssl:  # The kubeconfig asks for this, and urllib3 would warn at every request.
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        self.kubeconfig, self.url = kubeconfig, settings.host
        self.token = settings.auth_settings().get("BearerToken", {}).get("value", "").removeprefix("Bearer ")
        self._pool = client.ApiClient(settings).rest_client.pool_manager


@contextlib.contextmanager
def tenants(cluster, argocd_namespace, address):
    """Yields a platform of three tenants, whose repository Argo CD fetches from `address`."""
    argocd = SimpleNamespace(cluster=cluster, namespace=argocd_namespace)
    platform = Platform(argocd, unique("sites"), ["tenant-a", "tenant-b", "tenant-c"], retry=NO_RETRY)
    repository, port = platform.repository, free_port()
    source = platform.application_set["spec"]["template"]["spec"]["source"]
    source["repoURL"] = f"git://{address}:{port}/{repository.name}"
    daemon = ["git", "daemon", f"--listen={address}", f"--port={port}", f"--base-path={repository.parent}"]
    server = Process([*daemon, "--export-all", repository], repository / ".git" / "daemon.log")
    with contextlib.ExitStack() as stack:
        for tenant in platform.tenants:
            stack.callback(cluster.delete, "Namespace", platform.app(tenant))
        stack.callback(server.stop)
        server.start()
        yield stack.enter_context(platform)


def site(repository, version, *, fails=False):
    """A tenant whose containers are shell scripts in the bot's own image, so that no other image is needed."""

    def running(script):
        main = {"image": f"{repository}:{version}", "command": ["sh", "-c", script]}
        return {"main": main, "pod": {"terminationGracePeriodSeconds": 1}}

    setup = f"echo '{NOT_WRITABLE}'; exit 1" if fails else "echo Done"
    return [workload(version, **running("sleep infinity")), service(), hook(version, None, **running(setup))]


@contextlib.contextmanager
def volume(cluster, namespace):
    """Gives the chart's claim a folder of this machine, unless the cluster has a default StorageClass."""
    classes = json.loads(cluster.request("GET", _STORAGE_CLASSES))["items"]
    marks = (each["metadata"].get("annotations", {}) for each in classes)
    if any(mark.get("storageclass.kubernetes.io/is-default-class") == "true" for mark in marks):
        yield
        return
    with tempfile.TemporaryDirectory(prefix="stepwatch-volume-", ignore_cleanup_errors=True) as folder:
        # The pod's user does not own the folder, so the bot can write there only through the chart's fsGroup.
        Path(folder).chmod(0o755)
        linux = {"key": "kubernetes.io/os", "operator": "In", "values": ["linux"]}
        spec = {
            "local": {"path": folder},
            "capacity": {"storage": "1Gi"},
            "accessModes": ["ReadWriteOnce"],
            "claimRef": {"namespace": namespace, "name": "stepwatch"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [linux]}]}},
        }
        cluster.request("POST", _VOLUMES, {"metadata": {"name": namespace}, "spec": spec})
        try:
            yield
        finally:
            cluster.request("DELETE", f"{_VOLUMES}/{namespace}")

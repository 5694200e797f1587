"""A small client for a lab's API server, which deals in plain dicts."""

import base64
import json
import ssl
import subprocess
from collections.abc import Iterator
from pathlib import Path

import urllib3

from tests.lab.programs import LabError, program

_GROUPS = {
    "api/v1": "ConfigMap Event LimitRange Namespace Node PersistentVolume PersistentVolumeClaim Pod "
    "ResourceQuota Secret Service ServiceAccount",
    "apis/storage.k8s.io/v1": "StorageClass",
    "apis/apps/v1": "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
    "apis/batch/v1": "CronJob Job",
    "apis/discovery.k8s.io/v1": "EndpointSlice",
    "apis/policy/v1": "PodDisruptionBudget",
    "apis/networking.k8s.io/v1": "Ingress",
    "apis/rbac.authorization.k8s.io/v1": "ClusterRole ClusterRoleBinding Role RoleBinding",
    "apis/admissionregistration.k8s.io/v1": "ValidatingWebhookConfiguration",
    "apis/apiextensions.k8s.io/v1": "CustomResourceDefinition",
    "apis/argoproj.io/v1alpha1": "AnalysisRun AppProject Application ApplicationSet Rollout",
}
_GROUP_OF = {kind: group for group, kinds in _GROUPS.items() for kind in kinds.split()}


class ApiError(LabError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class NotFound(ApiError, LookupError):
    """A LookupError, so that `wait_until` keeps waiting."""


def path_of(kind: str, name: str = "", namespace: str = "") -> str:
    scope = f"namespaces/{namespace}" if namespace else ""
    plural = kind.lower() + ("es" if kind.endswith("s") else "s")
    return "/" + "/".join(part for part in (_GROUP_OF[kind], scope, plural, name) if part)


class Api:
    """The administrator's access to the cluster of a kubeconfig that the lab wrote. Any thread may use it."""

    def __init__(self, kubeconfig: Path) -> None:
        config = json.loads(kubeconfig.read_text())
        cluster = config["clusters"][0]
        self.kubeconfig = kubeconfig
        self.name: str = cluster["name"]
        self.url: str = cluster["cluster"]["server"]
        self.port = int(self.url.rpartition(":")[2])
        self.ca_pem = base64.b64decode(cluster["cluster"]["certificate-authority-data"]).decode()
        self.token: str = config["users"][0]["user"]["token"]
        self._pool = urllib3.PoolManager(
            ssl_context=ssl.create_default_context(cadata=self.ca_pem), maxsize=64, retries=False, timeout=60
        )

    def request(self, method: str, path: str, body: object = None, content_type: str = "application/json") -> bytes:
        response = self._pool.request(
            method,
            self.url + path,
            body=None if body is None else json.dumps(body),
            headers={"Authorization": f"Bearer {self.token}", "Content-Type": content_type},
        )
        if response.status >= 300:
            error = NotFound if response.status == 404 else ApiError
            raise error(response.status, f"{method} {path}: {response.data.decode(errors='replace')[:600]}")
        return response.data

    def get(self, kind: str, name: str, namespace: str = "") -> dict:
        return json.loads(self.request("GET", path_of(kind, name, namespace)))

    def items(self, kind: str, namespace: str = "") -> list[dict]:
        page = json.loads(self.request("GET", path_of(kind, namespace=namespace)))
        return [{"apiVersion": page["apiVersion"], "kind": kind, **item} for item in page["items"]]

    def watch(self, kind: str, namespace: str = "", *, seconds: int = 50) -> Iterator[dict]:
        """Yields the present objects as ADDED events, then the changes."""
        url = f"{self.url}{path_of(kind, namespace=namespace)}?watch=1&timeoutSeconds={seconds}"
        headers = {"Authorization": f"Bearer {self.token}"}
        with self._pool.request("GET", url, headers=headers, preload_content=False, timeout=seconds + 10) as response:
            yield from map(json.loads, response)

    def apply(self, *objects: dict, namespace: str = "") -> None:
        """Creates or updates. `namespace` is for the objects that name none."""
        for obj in objects:
            path = path_of(obj["kind"], obj["metadata"]["name"], obj["metadata"].get("namespace", namespace))
            self.request("PATCH", f"{path}?fieldManager=lab&force=true", obj, "application/apply-patch+yaml")

    def create(self, obj: dict, namespace: str = "") -> dict:
        path = path_of(obj["kind"], namespace=obj["metadata"].get("namespace", namespace))
        return json.loads(self.request("POST", path, obj))

    def patch(self, kind: str, name: str, namespace: str, change: dict, subresource: str = "") -> dict:
        path = path_of(kind, name, namespace) + (f"/{subresource}" if subresource else "")
        return json.loads(self.request("PATCH", path, change, "application/merge-patch+json"))

    def delete(self, kind: str, name: str, namespace: str = "") -> None:
        """Deletes the object, if it is there, and later what it owns."""
        try:
            self.request("DELETE", path_of(kind, name, namespace), {"propagationPolicy": "Background"})
        except NotFound:
            return

    def create_namespace(self, name: str) -> None:
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        # Pods are refused until this exists, and a bare API server has no controller to make it.
        self.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}, namespace=name)

    def token_of(self, service_account: str, namespace: str) -> str:
        """Issues a token for a ServiceAccount that exists."""
        path = path_of("ServiceAccount", service_account, namespace) + "/token"
        return json.loads(self.request("POST", path, {"spec": {"expirationSeconds": 86400}}))["status"]["token"]

    def context(self, *, token: str = "", url: str = "", name: str = "") -> dict:
        """One entry for `write_kubeconfig`; `url` may be that of a `Proxy` in front of this cluster."""
        return {"name": name or self.name, "url": url or self.url, "ca_pem": self.ca_pem, "token": token or self.token}

    def kubectl(self, *words: str, stdin: str | None = None) -> subprocess.CompletedProcess[str]:
        argv = [program("kubectl"), "--kubeconfig", self.kubeconfig, "--cache-dir", self.kubeconfig.parent / "kubectl"]
        return subprocess.run([*argv, *words], input=stdin, capture_output=True, text=True, check=False)


def write_kubeconfig(path: Path, *contexts: dict, namespace: str = "argocd") -> Path:
    """The first context is the current one."""
    config = {"apiVersion": "v1", "kind": "Config", "current-context": contexts[0]["name"]}
    config |= {"clusters": [], "users": [], "contexts": []}
    for context in contexts:
        name, authority = context["name"], base64.b64encode(context["ca_pem"].encode()).decode()
        config["clusters"].append(
            {"name": name, "cluster": {"server": context["url"], "certificate-authority-data": authority}}
        )
        config["users"].append({"name": name, "user": {"token": context["token"]}})
        config["contexts"].append({"name": name, "context": {"cluster": name, "user": name, "namespace": namespace}})
    path.touch(mode=0o600)
    path.write_text(json.dumps(config, indent=1))
    return path

"""A platform of tenants: one Git repository, one ApplicationSet, and a folder and a namespace for each tenant."""

import contextlib
import json
import os
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self, TypeVar

import yaml

from tests.lab.api import Api, NotFound, path_of
from tests.lab.argocd import Installation
from tests.lab.manifests import config_map
from tests.lab.node.script import REGISTRY
from tests.lab.waiting import wait_until

T = TypeVar("T")
Manifests = Sequence[dict] | Mapping[str, str]  # objects, or the text of files by name

TENANT_LABEL = "example.org/tenant"
PLATFORM_LABEL = "example.org/platform"
NO_RETRY = {"limit": 0}
PATIENCE = 240


def step(*tenants: str, **fields: object) -> dict:
    return {"matchExpressions": [{"key": TENANT_LABEL, "operator": "In", "values": list(tenants)}], **fields}


def unique(name: str) -> str:
    """A name that no other test, nor an earlier run on the same lab, has used."""
    return f"{name}-{secrets.token_hex(2)}"


class Platform:
    """Its app and namespace for a tenant are both called NAME-TENANT. Leaving the `with` block ends all that runs.

    By default each tenant is one step; `steps=[]` gives a set without RollingSync. `retry` is Argo CD's retry policy.
    `app_spec` replaces fields of the apps' spec (None removes one).
    With `spoke`, which `add_cluster` must have made known, the tenants live there.
    """

    def __init__(
        self,
        argocd: Installation,
        name: str,
        tenants: Sequence[str] = ("tenant-a", "tenant-b"),
        *,
        steps: Sequence[dict] | None = None,
        retry: dict | None = None,
        annotations: dict | None = None,
        app_spec: dict | None = None,
        spoke: Api | None = None,
    ) -> None:
        self.argocd, self.name, self.tenants = argocd, name, list(tenants)
        self.hub, self.cluster = argocd.cluster, spoke or argocd.cluster
        self._scratch = tempfile.TemporaryDirectory(prefix="stepwatch-git-", ignore_cleanup_errors=True)
        self.repository = Path(self._scratch.name)
        self._git("init", "--quiet", "--initial-branch=main")
        # Validation makes Argo CD parse the whole OpenAPI schema for each object; the API server validates anyway.
        policy = {"automated": {"prune": True, "selfHeal": True}, "syncOptions": ["Validate=false"]}
        spec = {
            "project": "default",
            "source": {"repoURL": self.repository.as_uri(), "targetRevision": "main", "path": "{{.tenant}}"},
            "destination": {
                "server": spoke.url if spoke else "https://kubernetes.default.svc",
                "namespace": self.app("{{.tenant}}"),
            },
            "syncPolicy": policy | ({"retry": retry} if retry else {}),
        } | (app_spec or {})
        labels = {PLATFORM_LABEL: name}
        template = {
            "metadata": {"name": self.app("{{.tenant}}"), "labels": {TENANT_LABEL: "{{.tenant}}", **labels}},
            "spec": {key: value for key, value in spec.items() if value is not None},
        }
        generator = {"list": {"elements": [{"tenant": tenant} for tenant in tenants]}}
        spec = {"goTemplate": True, "generators": [generator], "template": template}
        if steps := [step(tenant) for tenant in tenants] if steps is None else list(steps):
            spec["strategy"] = {"type": "RollingSync", "rollingSync": {"steps": steps}}
        self.application_set = {
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": "ApplicationSet",
            "metadata": {"name": name, "labels": labels, "annotations": annotations or {}},
            "spec": spec,
        }
        self.revision = ""

    def __enter__(self) -> Self:
        for tenant in self.tenants:
            self.cluster.create_namespace(self.app(tenant))
        return self

    def __exit__(self, *_: object) -> None:
        self.hub.delete("ApplicationSet", self.name, self.argocd.namespace)
        for tenant in self.tenants:
            # With their finalizers, apps would wait for a sync to end and hooks for a controller that has gone.
            self._drop(self.hub, "Application", self.app(tenant), self.argocd.namespace)
            for kind in ("Job", "Pod"):
                for obj in self.objects(kind, tenant):
                    if "finalizers" in obj["metadata"]:
                        self._drop(self.cluster, kind, obj["metadata"]["name"], self.app(tenant))
            # The namespace itself stays: to delete one, Kubernetes sweeps every kind it knows, several times over.
            for kind in ("Deployment", "StatefulSet", "DaemonSet", "Job", "Pod", "Service"):
                self.cluster.request(
                    "DELETE", path_of(kind, namespace=self.app(tenant)), {"propagationPolicy": "Background"}
                )
        self._scratch.cleanup()

    def app(self, tenant: str) -> str:
        return f"{self.name}-{tenant}"

    def commit(self, manifests: Manifests, exceptions: Mapping[str, Manifests] | None = None, subject: str = "") -> str:
        """Gives every tenant `manifests`, but for those in `exceptions`. Returns the commit; Argo CD is not told."""
        for tenant in self.tenants:
            content, folder = (exceptions or {}).get(tenant, manifests), self.repository / tenant
            shutil.rmtree(folder, ignore_errors=True)
            files = content if isinstance(content, Mapping) else {"all.yaml": yaml.safe_dump_all(content)}
            for name, text in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(text)
        self._git("add", "--all")
        self._git("commit", "--quiet", "--allow-empty", "--message", subject or "Release")
        self.revision = self._git("rev-parse", "HEAD")
        return self.revision

    def create(self) -> None:
        self.hub.apply(self.application_set, namespace=self.argocd.namespace)

    def create_plain_apps(self, annotations: dict) -> None:
        """In place of `create`: the same apps, with no set behind them."""
        template = json.dumps(self.application_set["spec"]["template"])
        for tenant in self.tenants:
            app = json.loads(template.replace("{{.tenant}}", tenant))
            app["metadata"]["labels"] |= self.application_set["metadata"]["labels"]
            app["metadata"]["annotations"] = annotations
            app |= {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application"}
            self.hub.apply(app, namespace=self.argocd.namespace)

    def start(self, manifests: Manifests, exceptions: Mapping[str, Manifests] | None = None) -> None:
        """Rolls out a first release and waits for its end."""
        self.commit(manifests, exceptions, "First release")
        self.create()
        self.wait_complete()

    def release(
        self, manifests: Manifests, exceptions: Mapping[str, Manifests] | None = None, subject: str = ""
    ) -> str:
        """Commits, and returns once Argo CD has seen the commit."""
        # A comparison still queued from the last rollout would find the commit out of turn, so it goes first.
        self.refresh()
        for tenant in self.tenants:
            # The next sync would now and then inherit this one's results, take them for its own, and apply nothing.
            if self.status(tenant).get("operationState", {}).get("phase") == "Succeeded":
                self._patch_app(tenant, {"status": {"operationState": {"syncResult": {"resources": None}}}})
        self.commit(manifests, exceptions, subject)
        self.refresh()
        return self.revision

    def refresh(self, *tenants: str) -> None:
        """Shows the apps the newest commit in step order, because a later step that sees it first goes first."""
        for tenant in tenants or self.tenants:
            self._patch_app(tenant, {"metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}})
            wait_until(
                lambda t=tenant: "argocd.argoproj.io/refresh" not in self._app(t)["metadata"].get("annotations", {}),
                f"a refresh of {self.app(tenant)}",
                timeout=PATIENCE,
                every=0.2,
            )
        self.wake()

    def wake(self) -> None:
        """Makes the set's controller look again; a new revision alone does not."""
        change = {"metadata": {"annotations": {"argocd.argoproj.io/application-set-refresh": "true"}}}
        self.hub.patch("ApplicationSet", self.name, self.argocd.namespace, change)

    def sync(self, tenant: str) -> None:
        """Requests a sync by hand, as `argocd app sync` does."""
        self._patch_app(
            tenant, {"operation": {"initiatedBy": {"username": "admin"}, "sync": {"revision": self.revision}}}
        )

    def terminate(self, tenant: str) -> None:
        """Ends the running sync, as `argocd app terminate-op` does."""
        self._patch_app(tenant, {"status": {"operationState": {"phase": "Terminating"}}})

    def mend(self, tenant: str) -> None:
        """Clears the cause without a commit: scripts with `until="mended"` no longer apply."""
        self.cluster.apply(config_map("mended"), namespace=self.app(tenant))

    def push_tag_again(self, tenant: str) -> None:
        """From now on, the tenant's pods pull another digest under the same tags."""
        self.cluster.apply(config_map(REGISTRY, {"build": secrets.token_hex(4)}), namespace=self.app(tenant))

    def status(self, tenant: str) -> dict:
        return self._app(tenant).get("status", {})

    def entries(self) -> dict[str, dict]:
        """The set's record of each app, by the app's name."""
        status = self.hub.get("ApplicationSet", self.name, self.argocd.namespace).get("status", {})
        return {entry["application"]: entry for entry in status.get("applicationStatus", [])}

    def objects(self, kind: str, tenant: str) -> list[dict]:
        return self.cluster.items(kind, self.app(tenant))

    def wait(self, tenant: str, condition: Callable[[dict], T], what: str = "a condition") -> T:
        """Waits for a condition on the app's status."""
        return wait_until(
            lambda: condition(self.status(tenant)), f"{what} of {self.app(tenant)}", timeout=PATIENCE, every=0.3
        )

    def wait_failed(self, tenant: str) -> None:
        """Waits until Argo CD has given up the sync of the newest commit."""
        self.wait(tenant, lambda status: self._outcome(status) in ("Failed", "Error"), "a failed sync")

    def wait_complete(self, *tenants: str) -> None:
        """Waits until the apps are synced and healthy at the newest commit, and the set has recorded that."""
        for tenant in tenants or self.tenants:
            what = f"a good sync of {self.app(tenant)}"
            wait_until(lambda t=tenant: self._complete(t), what, timeout=PATIENCE, every=0.3)

    def _complete(self, tenant: str) -> bool:
        # The entry is read first: once it is Healthy the set requests no more syncs, though one may still be open.
        if "strategy" in self.application_set["spec"] and self.entries()[self.app(tenant)]["status"] != "Healthy":
            return False
        app = self._app(tenant)
        status = app["status"]
        state = (status["sync"]["revision"], status["sync"]["status"], status["health"]["status"])
        rests = "operation" not in app and status["operationState"]["phase"] == "Succeeded"
        return rests and state == (self.revision, "Synced", "Healthy")

    def _outcome(self, status: dict) -> str:
        operation = status["operationState"]
        return operation["phase"] if operation["syncResult"]["revision"] == self.revision else ""

    def _app(self, tenant: str) -> dict:
        return self.hub.get("Application", self.app(tenant), self.argocd.namespace)

    def _patch_app(self, tenant: str, change: dict) -> None:
        self.hub.patch("Application", self.app(tenant), self.argocd.namespace, change)

    @staticmethod
    def _drop(cluster: Api, kind: str, name: str, namespace: str) -> None:
        with contextlib.suppress(NotFound):
            cluster.patch(kind, name, namespace, {"metadata": {"finalizers": None}})
        cluster.delete(kind, name, namespace)

    def _git(self, *words: str) -> str:
        # The developer's own Git settings, such as signing or hooks, stay out.
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "HOME": str(self.repository)}
        argv = ["git", "-c", "user.name=Release pipeline", "-c", "user.email=release@example.org", *words]
        return subprocess.run(
            argv, cwd=self.repository, env=env, capture_output=True, text=True, check=True
        ).stdout.strip()

"""Tenants of other shapes: in a shared namespace, and behind an operator."""

import json
from collections.abc import Iterator

from tests.bench.etcd import Write, put
from tests.bench.moulds import stamp
from tests.bench.tenants import Tenant, uid

SITE_DEFINITION = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "sites.example.org"},
    "spec": {
        "group": "example.org",
        "scope": "Namespaced",
        "names": {"kind": "Site", "plural": "sites"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
            }
        ],
    },
}


class WithWorker(Tenant):
    """Beside the web server it has a Deployment that no Service selects."""

    def settle(self, now: float | None = None) -> Iterator[Write]:
        yield from super().settle(now)
        web, self.web = self.web, self._worker
        release = self.deployed
        worker = [self._deployment(), self._replica_set(release, 2), self._pod(release, 0), self._pod(release, 1)]
        self.web = web
        for write in worker:
            self._present.pop(write.key, None)
        yield from worker

    def new_service(self) -> Write:
        """One that the app does not list, and that selects its worker."""
        web, self.web = self.web, self._worker
        write, self.web = self._service(), web
        return write

    @property
    def _worker(self) -> str:
        return self.web.replace("web", "worker")

    def _app_object(self) -> dict:
        app = super()._app_object()
        resources = app["status"]["resources"]
        resources.append(resources[1] | {"name": self._worker})
        return app


class InSharedNamespace(WithWorker):
    def __init__(self, *arguments: object) -> None:
        super().__init__(*arguments)
        self.namespace, self.web, self.hook = "tenants", f"{self.name}-web", f"{self.name}-setup"


class Operated(Tenant):
    """Its app holds the hook and a Site, from which an operator makes the Deployment and the Service."""

    def settle(self, now: float | None = None) -> Iterator[Write]:
        *writes, app = super().settle(now)
        return iter([*writes, self._site(), app])

    def roll_out(self, now: float) -> Iterator[Write]:
        applied = False
        for write in super().roll_out(now):
            if self._phase == "Applying" and not applied:
                applied = True
                yield self._site()
            yield write

    def _site(self) -> Write:
        metadata = {"name": self.web, "namespace": self.namespace, "uid": uid(self.app, "Site")}
        ready = {"type": "Ready", "status": "True", "lastTransitionTime": stamp(self._began)}
        return put(
            {
                "apiVersion": "example.org/v1",
                "kind": "Site",
                "metadata": metadata | {"generation": self._tried, "creationTimestamp": stamp(self._began)},
                "spec": {"image": f"registry.example.org/{self.set_name}:1.{self._tried}.0", "replicas": 2},
                "status": {"observedGeneration": self._tried, "conditions": [ready]},
            }
        )

    def _app_object(self) -> dict:
        app = super()._app_object()
        status = app["status"]
        for resources in (status["resources"], status["operationState"]["syncResult"]["resources"]):
            resources[:] = [
                each | {"group": "example.org", "kind": "Site"} if each["kind"] == "Deployment" else each
                for each in resources
                if each["kind"] != "Service"
            ]
        return json.loads(json.dumps(app).replace("apps/Deployment/", "example.org/Site/"))

    def _cast(self, mould: str, *arguments: object) -> dict:
        obj = super()._cast(mould, *arguments)
        if mould in ("deployment", "service"):
            owner = {"apiVersion": "example.org/v1", "kind": "Site", "name": self.web, "uid": uid(self.app, "Site")}
            obj["metadata"]["ownerReferences"] = [owner | {"controller": True}]
            del obj["metadata"]["annotations"]["argocd.argoproj.io/tracking-id"]
        return obj

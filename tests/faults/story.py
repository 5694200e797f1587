"""One incident, written to a bare API server in the words that Argo CD 3.3.6 and the Job controller use."""

import time

LANE_LABEL = "example.org/lane"
_OLD, _NEW = "a" * 40, "b" * 40
_FAILED = "Job has reached the specified backoff limit"


def _now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


class Story:
    """A set of two tenants in two steps. The first one's hook fails, is tried again, and then passes."""

    def __init__(self, cluster, name: str, lane: str) -> None:
        self.name = name
        self._cluster = cluster
        self._began = _now()
        steps = [{"matchExpressions": [{"key": "tenant", "operator": "In", "values": [tenant]}]} for tenant in "ab"]
        created = cluster.create(
            {
                "apiVersion": "argoproj.io/v1alpha1",
                "kind": "ApplicationSet",
                "metadata": {"name": name, "namespace": "argocd", "labels": {LANE_LABEL: lane}},
                "spec": {"strategy": {"type": "RollingSync", "rollingSync": {"steps": steps}}},
            }
        )
        self._owner = {key: created[key] for key in ("apiVersion", "kind")}
        self._owner |= {"name": name, "uid": created["metadata"]["uid"], "controller": True}
        for tenant in "ab":
            cluster.create_namespace(f"{name}-{tenant}")
            self._app(tenant, "Synced", _OLD, self._operation(tenant, "Succeeded", _OLD))
        self._entries(_OLD, "Healthy", "Healthy")

    def fail(self) -> None:
        self._began = _now()
        self._app("b", "OutOfSync", _NEW, self._operation("b", "Succeeded", _OLD))
        self._app("a", "OutOfSync", _NEW, self._operation("a", "Running", _NEW, hook="Running"))
        self._entries(_NEW, "Progressing", "Waiting")
        pod = {"restartPolicy": "Never", "containers": [{"name": "setup", "image": "example/site:1.1.0"}]}
        metadata = {"name": "setup", "annotations": {"argocd.argoproj.io/hook": "PreSync"}}
        job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": {"spec": pod}}}
        self._cluster.create(job, f"{self.name}-a")
        ended = {"status": "True", "reason": "BackoffLimitExceeded", "message": _FAILED, "lastTransitionTime": _now()}
        status = {"startTime": self._began, "failed": 1}
        status["conditions"] = [ended | {"type": kind} for kind in ("FailureTarget", "Failed")]
        self._cluster.patch("Job", "setup", f"{self.name}-a", {"status": status}, "status")
        self._retrying(1)

    def retry(self) -> None:
        self._retrying(3)

    def mend(self) -> None:
        self._began = _now()
        for tenant in "ab":
            self._app(tenant, "Synced", _NEW, self._operation(tenant, "Succeeded", _NEW))
        self._cluster.delete("Job", "setup", f"{self.name}-a")
        self._entries(_NEW, "Healthy", "Healthy")

    def _retrying(self, count: int) -> None:
        message = f"one or more synchronization tasks completed unsuccessfully. Retrying attempt #{count} at 11:49AM."
        operation = self._operation("a", "Running", _NEW, hook="Failed")
        self._app("a", "OutOfSync", _NEW, operation | {"retryCount": count, "message": message, "finishedAt": _now()})

    def _operation(self, tenant: str, phase: str, revision: str, hook: str = "Succeeded") -> dict:
        task = {"group": "batch", "kind": "Job", "name": "setup", "namespace": f"{self.name}-{tenant}"}
        task |= {"hookType": "PreSync", "syncPhase": "PreSync", "hookPhase": hook}
        task |= {"message": _FAILED} if hook == "Failed" else {}
        asked = {"initiatedBy": {"automated": True, "username": "applicationset-controller"}, "retry": {"limit": 5}}
        result = {"revision": revision, "resources": [task]}
        operation = {"operation": asked, "phase": phase, "startedAt": self._began, "syncResult": result}
        return operation | ({"finishedAt": _now()} if phase == "Succeeded" else {})

    def _app(self, tenant: str, sync: str, revision: str, operation: dict) -> None:
        name = f"{self.name}-{tenant}"
        metadata = {"name": name, "labels": {"tenant": tenant}, "ownerReferences": [self._owner]}
        spec = {
            "project": "default",
            "destination": {"server": "https://kubernetes.default.svc", "namespace": name},
            "source": {"repoURL": "git://example.org/sites", "path": tenant, "targetRevision": "main"},
        }
        status = {
            "sync": {"status": sync, "revision": revision},
            "health": {"status": "Healthy"},
            "reconciledAt": _now(),
            "resources": [{"kind": "ConfigMap", "name": "site", "namespace": name, "status": sync}],
            "operationState": operation,
        }
        app = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": metadata, "spec": spec}
        self._cluster.apply(app | {"status": status}, namespace="argocd")

    def _entries(self, revision: str, *statuses: str) -> None:
        entries = [
            {"application": f"{self.name}-{tenant}", "step": str(step), "status": status}
            | {"targetRevisions": [revision], "lastTransitionTime": self._began}
            for step, (tenant, status) in enumerate(zip("ab", statuses, strict=True), 1)
        ]
        self._cluster.patch("ApplicationSet", self.name, "argocd", {"status": {"applicationStatus": entries}}, "status")

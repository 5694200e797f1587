"""A tenant's objects at each moment of a release, as writes to etcd."""

import hashlib
import uuid
from collections.abc import Iterator

from tests.bench.etcd import Write, key_of, put
from tests.bench.moulds import Moulds, stamp

HUB_URL = "https://kubernetes.default.svc"
WAVE_LABEL = "example.org/wave"
REPLICA_SETS = 5

_RECORDED_REVISION = "4343c20ce821f84e5bd48367a67124ccf2efe1b9"
_RECORDED_JOB_UID = "8e4f894f-1411-44d6-8f4d-43dbadcba0c1"
_RECORDED_DIGEST = "03a9339235e26d6591dcd58f1badff7da797eed23f45fd77784546ab2abaf3b3"


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def uid(*parts: object) -> str:
    return str(uuid.UUID(digest(*parts)[:32]))


def revision(set_name: str, release: int) -> str:
    return digest(set_name, release)[:40]


class Tenant:
    """Names, UIDs, hashes and times differ between tenants, so the bot can share only what it could in a real fleet."""

    def __init__(self, moulds: Moulds, set_name: str, name: str, step: int, at: float, server: str) -> None:
        self.set_name, self.name, self.step, self.server = set_name, name, step, server
        self.app = self.namespace = f"{set_name}-{name}"
        self.web, self.hook = "web", "setup"  # the names of its Deployment and Service, and of its Job
        self.wanted = self.deployed = REPLICA_SETS  # releases
        self.entry, self.entry_changed = "Healthy", at
        self._moulds = moulds
        self._began = self._reconciled = at
        self._attempt = 0
        self._phase = "Succeeded"  # or Hook, Applying
        self._tried = self.deployed
        self._present: dict[str, int] = {}  # the keys of what comes and goes, each with a hash of its state

    def reconcile(self, now: float) -> Write:
        """What Argo CD does to every app every three minutes: nothing changes but the time."""
        self._reconciled = now
        return self._application()

    def settle(self, now: float | None = None) -> Iterator[Write]:
        """Straight to the end of the wanted release, from wherever it is."""
        if now is not None:
            self._began = self._reconciled = self.entry_changed = now
        self.deployed = self._tried = release = self.wanted
        self._phase, self.entry = "Succeeded", "Healthy"
        before, self._present = self._present, {}
        writes = [self._replica_set(old, 0) for old in range(release - REPLICA_SETS + 1, release)]
        writes += [self._replica_set(release, 2), self._pod(release, 0), self._pod(release, 1)]
        writes += [self._job("job"), self._hook_pod("hook pod"), self._service()]
        yield from (write for write in writes if before.get(write.key) != self._present[write.key])
        yield from (self._slice((release, 0), (release, 1)), self._deployment())
        yield from (Write(key, None) for key in before.keys() - self._present.keys())
        yield self._application()

    def start_hook(self, now: float) -> Iterator[Write]:
        """Starts a sync, which replaces the hook's Job."""
        self._began, self._tried, self._phase = now, self.wanted, "Hook"
        old = [key_of("Job", self.namespace, self.hook), key_of("Pod", self.namespace, self._hook_pod_name())]
        self._attempt += 1
        yield from (self._delete(key) for key in old)
        yield self._job("job", running=True)
        yield self._hook_pod("hook pod", running=True)
        yield self._application()

    def fail_hook(self) -> list[Write]:
        return [self._hook_pod("failed pod"), self._job("failed job")]

    def roll_out(self, now: float) -> Iterator[Write]:
        """A good sync, in the order of the controllers' writes."""
        old, new = self.deployed, self.wanted
        yield from self.start_hook(now)
        yield self._hook_pod("hook pod")
        yield self._job("job")
        self._phase = "Applying"
        yield self._application()
        serving = [(old, 0), (old, 1)]
        for number in (0, 1):
            yield self._replica_set(new, number + 1)
            yield self._deployment(updated=number + 1)
            yield self._pod(new, number, ready=False)
            yield self._pod(new, number)
            serving[number] = (new, number)
            yield self._slice(*serving)
            yield self._replica_set(old, 1 - number)
            yield self._delete(key_of("Pod", self.namespace, self._pod_name(old, number)))
        yield self._delete(key_of("ReplicaSet", self.namespace, f"{self.web}-{self._hash(new - REPLICA_SETS)}"))
        yield self._deployment()
        self.deployed, self._phase = new, "Succeeded"
        yield self._application()

    def stranger(self, number: int) -> Write:
        """A pod like its own, in a namespace that no app deploys to, and that is listed before any tenant's."""
        pod = self._cast("pod", self.deployed, f"worker-{digest(number)[:10]}", "ReplicaSet", "worker")
        pod["metadata"] |= {"namespace": f"alien-{number % 200}", "uid": uid(number)}
        return put(pod)

    def _application(self) -> Write:
        return put(self._app_object())

    def _app_object(self) -> dict:
        app = self._cast("app", self._tried, self.app)
        metadata, status = app["metadata"], app["status"]
        metadata["labels"][WAVE_LABEL] = str(self.step)
        metadata["ownerReferences"][0] |= {"name": self.set_name, "uid": uid(self.set_name)}
        app["spec"]["destination"]["server"] = self.server
        status["reconciledAt"] = stamp(self._reconciled)
        status["history"][-1]["revision"] = revision(self.set_name, self.deployed)
        status["sync"]["revision"] = revision(self.set_name, self.wanted)
        operation = status["operationState"]
        operation["retryCount"] = 0
        if self.wanted != self.deployed and self._phase != "Applying":
            status["sync"]["status"] = status["resources"][1]["status"] = "OutOfSync"
        if self._phase != "Succeeded":
            app["operation"] = operation["operation"]
            del operation["finishedAt"]
            operation |= {"phase": "Running", "message": f"waiting for healthy state of apps/Deployment/{self.web}"}
        if self._phase == "Applying":
            status["health"]["status"] = "Progressing"
        if self._phase == "Hook":
            hook = operation["syncResult"]["resources"][0] | {
                "hookPhase": "Running",
                "message": f"job.batch/{self.hook} created",
            }
            operation["syncResult"]["resources"] = [hook]
            operation["message"] = f"waiting for completion of hook batch/Job/{self.hook}"
        return app

    def _deployment(self, updated: int | None = None) -> Write:
        deployment = self._cast("deployment", self._tried, self.web)
        deployment["metadata"]["annotations"]["deployment.kubernetes.io/revision"] = str(self._tried)
        deployment["metadata"]["generation"] = deployment["status"]["observedGeneration"] = self._tried
        if updated:
            deployment["status"] |= {"replicas": 3, "updatedReplicas": updated}
            deployment["status"]["conditions"][1]["reason"] = "ReplicaSetUpdated"
        return put(deployment)

    def _replica_set(self, release: int, replicas: int) -> Write:
        replica_set = self._cast("replica set", release, f"{self.web}-{self._hash(release)}", "Deployment", self.web)
        replica_set["metadata"]["annotations"]["deployment.kubernetes.io/revision"] = str(release)
        replica_set["spec"]["replicas"] = replicas
        replica_set["status"] |= {key: replicas for key in replica_set["status"] if key.lower().endswith("replicas")}
        return self._keep(replica_set, replicas)

    def _pod(self, release: int, number: int, *, ready: bool = True) -> Write:
        pod = self._cast(
            "pod", release, self._pod_name(release, number), "ReplicaSet", f"{self.web}-{self._hash(release)}"
        )
        if not ready:
            for condition in pod["status"]["conditions"][2:4]:
                condition["status"] = "False"
            pod["status"]["containerStatuses"][0]["ready"] = False
        return self._keep(pod, ready)

    def _service(self) -> Write:
        service = self._cast("service", self._tried, self.web)
        # The API server would spend minutes repairing addresses that it did not allocate itself.
        service["spec"] |= {"clusterIP": "None", "clusterIPs": ["None"]}
        return self._keep(service)

    def _slice(self, *pods: tuple[int, int]) -> Write:
        endpoints = self._cast("slice", self._tried, f"{self.web}-{digest(self.app)[:5]}", "Service", self.web)
        for endpoint, pod in zip(endpoints["endpoints"], pods, strict=True):
            endpoint["targetRef"]["name"] = self._pod_name(*pod)
        return put(endpoints)

    def _job(self, mould: str, *, running: bool = False) -> Write:
        job = self._cast(mould, self._tried, self.hook)
        if running:
            job["status"] = {"startTime": job["status"]["startTime"], "active": 1, "ready": 1}
        return self._keep(job, mould, running, self._attempt)

    def _hook_pod(self, mould: str, *, running: bool = False) -> Write:
        pod = self._cast(mould, self._tried, self._hook_pod_name(), "Job", self.hook)
        if running:
            pod["status"]["phase"] = "Running"
            pod["status"]["containerStatuses"][0]["state"] = {"running": {"startedAt": stamp(self._began)}}
        return self._keep(pod, mould, running)

    def _cast(self, mould: str, release: int, name: str, owner_kind: str = "", owner: str = "") -> dict:
        words = {
            '"web': f'"{self.web}',
            '/web"': f'/{self.web}"',
            '"setup': f'"{self.hook}',
            '/setup"': f'/{self.hook}"',
            '"namespace": "sites-tenant-b': f'"namespace": "{self.namespace}',
            ":sites-tenant-b/": f":{self.namespace}/",
            "sites-tenant-b": self.app,
            "tenant-b": self.name,
            "/sites": f"/{self.set_name}",
            "/site:1.1.1": f"/{self.set_name}:1.{release}.0",
            "787968d865": self._hash(release),
            _RECORDED_REVISION: revision(self.set_name, release),
            _RECORDED_DIGEST: digest(self.set_name, release, "image"),
            _RECORDED_JOB_UID: self._uid("Job", self.hook),
        }
        obj = self._moulds.cast(mould, self._began, words)
        obj["metadata"] |= {"name": name, "uid": self._uid(obj["kind"], name)}
        if owner:
            obj["metadata"]["ownerReferences"][0] |= {"name": owner, "uid": self._uid(owner_kind, owner)}
        return obj

    def _keep(self, obj: dict, *state: object) -> Write:
        write = put(obj)
        self._present[write.key] = hash(state)
        return write

    def _delete(self, key: str) -> Write:
        self._present.pop(key, None)
        return Write(key, None)

    def _uid(self, kind: str, name: str) -> str:
        return uid(self.app, kind, name, self._attempt if kind == "Job" else 0)

    def _hash(self, release: int) -> str:
        return digest(self.app, release)[:10]

    def _pod_name(self, release: int, number: int) -> str:
        return f"{self.web}-{self._hash(release)}-{digest(self.app, release, number)[:5]}"

    def _hook_pod_name(self) -> str:
        return f"{self.hook}-{digest(self.app, self._attempt, 'hook')[:5]}"

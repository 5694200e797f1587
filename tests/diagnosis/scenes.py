"""A set of three tenants, built from records, for states that no controller here can be made to produce."""

from msgspec.structs import replace

from bot.diagnosis.engine import Diagnoser
from bot.diagnosis.policy import Policy
from bot.model.argocd import App, AppSet, Entry, Expression, Operation, Resource, Source, Step, Task
from bot.model.base import HUB, Condition, Kind
from bot.model.evidence import Log, runs
from bot.model.workloads import (
    Container,
    ContainerStatus,
    Job,
    Pod,
    ReplicaSet,
    RolloutState,
    Run,
    Service,
    Template,
    Workload,
)
from bot.model.world import Coverage, World

START = 1_800_000_000.0
OLD, NEW, FIX = ("1" * 40,), ("2" * 40,), ("3" * 40,)
FAILED = "one or more synchronization tasks completed unsuccessfully"
RETRYING = f"{FAILED}. Retrying attempt #1 at 3:04PM."


def template(version, *more, **fields):
    return Template((Container("web", f"registry.example.org/site:{version}"), *more), **fields)


def step(*tenants, max_update=None):
    return Step((Expression("tenant", "In", frozenset(tenants)),), max_update)


def hook_task(phase="Running", name="setup", hook_type="PreSync", kind="Job", **fields):
    return Task(kind, name, group="batch" if kind == "Job" else "", hook_type=hook_type, hook_phase=phase, **fields)


class Scene:
    """Every tenant serves 1.0.0 at the commit OLD. App, namespace and tenant share one name."""

    def __init__(self, tenants="abc", steps=None, **policy):
        self.world, self.now, self.policy = World(), START, Policy(**policy)
        self.diagnoser, self.stored, self.wants = Diagnoser(self.policy), {}, []
        self.reconciles = True
        for kind in Kind:
            self.world.cover(HUB, kind, Coverage.FRESH)
        steps = tuple(step(tenant) for tenant in tenants) if steps is None else tuple(steps)
        self.put(Kind.APPLICATION_SET, AppSet("sites", "argocd", created=START - 9000, steps=steps))
        for name in tenants:
            app = App(
                name,
                "argocd",
                created=START - 9000,
                owner_kind="ApplicationSet",
                owner_name="sites",
                labels={"tenant": name},
                project="default",
                sources=(Source("https://github.com/example/sites.git"),),
                destination_namespace=name,
                auto_sync=not steps,
                resources=(Resource("Deployment", "web", name, "apps", "Synced"), Resource("Service", "web", name)),
            )
            self.put(Kind.APPLICATION, app)
            self.put(Kind.SERVICE, Service("web", name, selector={"app": "web"}))
            self.finish(name, OLD, "1.0.0")

    def put(self, kind, record):
        self.world.put(HUB, kind, record)
        return record

    def app(self, name, **fields):
        return self.put(Kind.APPLICATION, replace(self.world.apps[f"argocd/{name}"], **fields))

    def set(self, **fields):
        return self.put(Kind.APPLICATION_SET, replace(self.world.sets["argocd/sites"], **fields))

    def entry(self, name, status, revisions=NEW, message=""):
        entries = self.world.sets["argocd/sites"].entries
        self.set(entries={**entries, name: Entry(status, message, self.now, revisions)})

    def sync(self, name, phase="Running", *tasks, revisions=None, **fields):
        revisions = self.world.apps[f"argocd/{name}"].revisions if revisions is None else revisions
        fields = {"started": self.now, "username": "applicationset-controller", "retry_limit": 5} | fields
        if phase not in ("Running", "Terminating") or "Retrying" in fields.get("message", ""):
            fields.setdefault("finished", self.now)
        operation = Operation(phase, revisions=revisions, tasks=tasks, **fields)
        return self.app(name, operation=operation, sync_requested=phase in ("Running", "Terminating"))

    def commit(self, revisions=NEW, tenants=None):
        for app in list(self.world.apps.values()):
            if app.name in (tenants or app.name):
                self.app(app.name, revisions=revisions, sync_status="OutOfSync")
                self.entry(app.name, "Waiting", revisions)

    def finish(self, name, revisions=NEW, version="1.1.0"):
        self.applied(name, revisions, health="Healthy")
        self.entry(name, "Healthy", revisions)
        objects = self.world.objects(HUB, name)
        for kind, collection in ((Kind.POD, objects.pods), (Kind.REPLICA_SET, objects.replica_sets)):
            for stale in list(collection):
                self.world.remove(HUB, kind, name, stale)
        self.workload(name, version)
        self.pod(name, version)

    def applied(self, name, revisions=NEW, health="Progressing"):
        self.app(name, revisions=revisions, deployed_revisions=revisions, sync_status="Synced", health=health)
        self.sync(name, "Succeeded")
        self.entry(name, "Progressing", revisions)

    def at_b(self):
        """A commit is out, a has it, and it is b's turn."""
        self.commit()
        self.finish("a")
        return self

    def workload(self, name, version, kind=Kind.DEPLOYMENT, **fields):
        counts = {"generation": 1, "observed_generation": 1, "total": 1, "updated": 1, "ready": 1, "available": 1}
        fields = counts | {"template": template(version), "template_labels": {"app": "web"}} | fields
        return self.put(kind, Workload("web", name, kind=kind, **fields))

    def rollout(self, name, *, old=1, new=1, paused=False, **state):
        """Makes the tenant's workload an Argo Rollout, on its way from 1.0.0 to 1.1.0."""
        self.world.remove(HUB, Kind.DEPLOYMENT, name, "web")
        self.app(name, resources=(Resource("Rollout", "web", name, "argoproj.io", "Synced"),))
        state = RolloutState(**{"observed_generation": "1", "phase": "Progressing", "stable_hash": "1.0.0"} | state)
        self.workload(name, "1.1.0", Kind.ROLLOUT, revision="1.1.0", rollout=state, paused=paused)
        self.world.remove(HUB, Kind.POD, name, "web-1.0.0-0")
        for version, count in (("1.0.0", old), ("1.1.0", new)):
            for number in range(count):
                self.pod(name, version, number, owner=Kind.ROLLOUT)

    def pod(self, name, version, number=0, *, owner=Kind.DEPLOYMENT, status=None, **fields):
        revision = int(version.replace(".", ""))
        group = f"web-{version}"
        self.put(
            Kind.REPLICA_SET,
            ReplicaSet(
                group, name, owner_kind=owner, owner_name="web", revision=revision, pod_hash=version, replicas=1
            ),
        )
        status = status or ContainerStatus("web", True, running_since=self.now)
        usual = {
            "labels": {"app": "web", "rollouts-pod-template-hash": version},
            "spec": template(version),
            "phase": "Running",
            "ready": status.ready,
            "ready_changed": self.now,
            "created": self.now,
        }
        pod = Pod(f"{group}-{number}", name, owner_kind="ReplicaSet", owner_name=group, statuses=(status,))
        return self.put(Kind.POD, replace(pod, **usual | fields))

    def job(self, name, outcome="", *, log="", uid="1", hook="setup", **fields):
        """A hook's Job and its pod. `outcome` is Failed, Complete, or empty while it runs."""
        conditions = (Condition(outcome, reason="BackoffLimitExceeded", changed=self.now),) if outcome else ()
        self.put(Kind.JOB, Job(hook, name, uid, self.now, started=self.now, conditions=conditions, **fields))
        end = Run(int(outcome == "Failed"), finished=self.now) if outcome else None
        pod = Pod(
            f"{hook}-pod",
            name,
            f"pod-{uid}",
            self.now,
            owner_kind="Job",
            owner_name=hook,
            owner_uid=uid,
            phase={"Failed": "Failed", "Complete": "Succeeded", "": "Running"}[outcome],
            spec=template("1.1.0", restart_policy="Never"),
            statuses=(ContainerStatus("web", ended=end, running_since=None if end else self.now),),
        )
        self.put(Kind.POD, pod)
        if log:
            ((ref, _),) = runs(HUB, pod)
            code, finished = (end.exit_code, self.now) if end else (None, None)
            self.world.put_log(Log(ref, self.now, log, log, exit_code=code, finished=finished))

    def delete_job(self, name, hook="setup"):
        self.world.remove(HUB, Kind.JOB, name, hook)
        self.world.remove(HUB, Kind.POD, name, f"{hook}-pod")

    def restart(self):
        self.diagnoser = Diagnoser(self.policy, self.stored)

    def look(self, after=0):
        """The rollout now; or diagnosed now, and again that many seconds later."""
        if after:
            self.look()
            self.now += after
        if self.reconciles:
            for app in list(self.world.apps.values()):
                self.app(app.name, reconciled=self.now)
        diagnosis = self.diagnoser.diagnose(self.world, self.now)
        self.stored = {key: memory for key, memory in (self.stored | diagnosis.remember).items() if memory}
        self.wants = diagnosis.wants
        (rollout,) = diagnosis.report.rollouts
        return rollout

    def tenant(self, name, after=0):
        return next(tenant for tenant in self.look(after).tenants if tenant.app == name)


def outline(rollout):
    """State, step, who waits, and each finding's app and cause."""
    return rollout.state, rollout.step, "".join(rollout.blocked), [(f.app, f.cause) for f in rollout.findings]

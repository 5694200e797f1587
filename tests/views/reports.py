"""Reports built by hand, for what no recording holds."""

from msgspec.structs import replace

from bot.model.causes import Cause
from bot.model.evidence import LogRef
from bot.model.report import (
    Finding,
    HookView,
    PodView,
    Progress,
    Report,
    Role,
    Rollout,
    Severity,
    State,
    Tenant,
    Verdict,
    WorkloadView,
)
from bot.model.workloads import Container, Template
from bot.views.terminal import render

NOW = 1_800_000_000.0
OLD, NEW = "a1" * 20, "b2" * 20


def text(document):
    return render(document)


def pod(name, version, role=Role.SERVING, **more):
    return PodView(name, role, version, **more)


def workload(version, *pods, name="web", replicas=2, settled=True):
    pods = pods or tuple(pod(f"{name}-5d9c-{n}", version) for n in range(replicas))
    return WorkloadView("Deployment", name, "", replicas, version, pods, settled, settled)


def tenant(name, version="1.1.0", *, of="sites", **more):
    usual = Tenant(
        f"{of}-{name}",
        "argocd",
        name,
        f"ApplicationSet/argocd/{of}",
        progress=Progress.DONE,
        verdict=Verdict.CURRENT,
        serving=((version, 2),),
        workloads=(workload(version),),
        cluster="in-cluster",
        namespace=name,
        sync_status="Synced",
        wanted_revisions=(NEW,),
        synced_revisions=(NEW,),
        tried_revisions=(NEW,),
    )
    return replace(usual, **more)


def behind(name, **more):
    usual = {"progress": Progress.WAITING, "verdict": Verdict.BEHIND, "sync_status": "OutOfSync"}
    return tenant(name, "1.0.0", **usual | {"synced_revisions": (OLD,), "tried_revisions": (OLD,)} | more)


def log_ref(namespace, pod_name="setup-x1", container="setup", run=0, owner="setup"):
    return LogRef("in-cluster", namespace, pod_name, f"uid-{namespace}-{pod_name}", container, run, owner)


def hook(namespace, outcome="Failed", name="setup", phase="PreSync", logs=None, **container):
    template = Template((Container("setup", **{"image": "site:1.1.0"} | container),))
    logs = (log_ref(namespace, f"{name}-x1", owner=name),) if logs is None else logs
    return HookView(phase, "Job", name, namespace, outcome, template, logs)


def failure(name, *, of="sites", **more):
    usual = Finding(
        Cause.HOOK_FAILED,
        Severity.FAULT,
        "Job/setup",
        "PreSync hook Job/setup failed (exit 1).",
        "Push a fix.",
        f"{of}-{name}",
        name,
        excerpt="settings.php is not writable.",
        headline="settings.php is not writable.",
        definite=True,
        log=log_ref(name),
    )
    return replace(usual, **more)


def stuck(name, *, of="sites", **more):
    usual = {"progress": Progress.STUCK, "findings": (failure(name, of=of),), "hooks": (hook(name),)}
    return behind(name, of=of, **usual | {"tried_revisions": (NEW,)} | more)


def rollout(*tenants, name="sites", **more):
    """Its state, step, findings and blocked apps follow from the tenants."""
    holding = next((t for t in tenants if t.progress is not Progress.DONE), None)
    state = State.STALLED if holding and holding.progress is Progress.STUCK else State.PROGRESSING
    usual = Rollout(
        f"ApplicationSet/argocd/{name}",
        name,
        "argocd",
        state=state if holding else State.COMPLETE,
        step=holding.step if holding else None,
        steps=max((t.step or 0 for t in tenants), default=0),
        blocked=tuple(t.app for t in tenants if t.progress is Progress.WAITING),
        findings=tuple(finding for t in tenants for finding in t.findings),
        tenants=tenants,
    )
    return replace(usual, **more)


def report(*rollouts, **more):
    return Report(NOW, rollouts, **more)


def incident():
    """tenant-a has the change, the hook of tenant-b failed, and two tenants wait."""
    passed = tenant("tenant-a", step=1, hooks=(hook("tenant-a", "Succeeded"),))
    return report(rollout(passed, stuck("tenant-b", step=2), behind("tenant-c", step=3), behind("tenant-d", step=4)))


def crowd(size, *, of="sites", steps=50, failing=1):
    """A tenth have the change, the next `failing` are stuck, and the rest wait."""
    done = size // 10
    makers = [tenant] * done + [stuck] * failing + [behind] * (size - done - failing)
    return rollout(*(make(f"t{n:04d}", of=of, step=1 + n * steps // size) for n, make in enumerate(makers)), name=of)

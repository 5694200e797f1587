"""Reports as diagnosis would make them, written by the state of each tenant."""

from msgspec.structs import replace

from bot.model.base import HUB
from bot.model.causes import Cause
from bot.model.evidence import LogRef
from bot.model.report import (
    Finding,
    HookView,
    Progress,
    Retry,
    Rollout,
    Severity,
    State,
    Tenant,
    Verdict,
    Visibility,
    WorkloadView,
)

START = 1_790_000_000.0
OLD, NEW, FIX = "a" * 40, "b" * 40, "c" * 40
HEADLINE = "config/system/settings.php is not writable."
EXCERPT = f"In ConfigurationManager.php line 387:\n  {HEADLINE}"


def tenant(progress, verdict, serving, **changes):
    workload = WorkloadView("Deployment", "web", "web", 2, serving[0][0] if serving else "1.1.0")
    base = Tenant("", "argocd", "", "", None, progress, verdict, serving=serving, workloads=(workload,), cluster=HUB,
                  project="default", wanted_revisions=(NEW,), synced_revisions=(OLD,))  # fmt: skip
    return replace(base, **changes)


def hook(outcome):
    return (HookView("PreSync", "Job", "setup", "web", outcome),)


def done(version="1.1.0", **changes):
    changes = {"hooks": hook("Succeeded"), "synced_revisions": (NEW,), "tried_revisions": (NEW,)} | changes
    return tenant(Progress.DONE, Verdict.CURRENT, ((version, 2),), **changes)


def waiting(**changes):
    return tenant(Progress.WAITING, Verdict.BEHIND, (("1.0.0", 2),), sync_status="OutOfSync", **changes)


def moving(revision=NEW, **changes):
    changes = {"activity": "running PreSync hook Job/setup", "wanted_revisions": (revision,)} | changes
    return tenant(Progress.MOVING, Verdict.BEHIND, (("1.0.0", 2),), **changes)


def unseen():
    return tenant(Progress.UNKNOWN, Verdict.UNKNOWN, (), sight=Visibility.STALE)


def mixed(**changes):
    return tenant(Progress.DONE, Verdict.MIXED, (("1.1.0", 1), ("1.0.0", 1)), **changes)


def hook_failure(attempt=1, attempts=6, **changes):
    more = attempts is None or attempt < attempts
    command = "" if more else "argocd app sync sites-tenant-b"
    next_step = (
        "push a fix, or clear the cause; Argo CD will try again." if more else f"clear the cause, then: {command}"
    )
    log = LogRef(HUB, "web", f"setup-{attempt}", f"uid-{attempt}", "setup")
    base = Finding(Cause.HOOK_FAILED, Severity.FAULT, "Job/setup", "PreSync hook Job/setup failed (exit 1).", next_step,
                   excerpt=EXCERPT, headline=HEADLINE, command=command, definite=True,
                   retry=Retry(attempt, attempts, more), log=log)  # fmt: skip
    return replace(base, **changes)


def fault(cause=Cause.IMAGE_PULL_FAILED, summary="Deployment/web cannot pull its image.", **changes):
    return replace(Finding(cause, Severity.FAULT, "Deployment/web", summary, "push the image."), **changes)


def stuck(finding=None, **changes):
    changes = {"hooks": hook("Failed"), "findings": (finding or hook_failure(),)} | changes
    changes.setdefault("tried_revisions", changes.get("wanted_revisions", (NEW,)))
    return replace(tenant(Progress.STUCK, Verdict.BEHIND, (("1.0.0", 2),)), **changes)


def down(finding=None):
    return stuck(finding or fault(), verdict=Verdict.DOWN, serving=())


def held():
    finding = fault(Cause.SYNC_WINDOW, "A sync window is closed.", severity=Severity.HELD, next_step="wait for it.")
    return stuck(finding, progress=Progress.HELD)


def odd(base=None, cause=Cause.APP_IN_NO_STEP):
    finding = fault(cause, f"It is odd ({cause}).", severity=Severity.NOTICE, next_step="label it.")
    return replace(base or done(), findings=(finding,))


def rollout(*steps, name="sites", findings=(), **changes):
    """Each argument is a step: a tenant or a list. Tenants are tenant-a, tenant-b, … or, past 26, numbered."""
    key = f"ApplicationSet/argocd/{name}"
    placed = [(n, t) for n, step in enumerate(steps, 1) for t in (step if isinstance(step, list) else [step])]
    tenants = []
    for index, (step, one) in enumerate(placed):
        short = one.name or f"tenant-{chr(97 + index) if len(placed) <= 26 else f'{index:03d}'}"
        app = f"{name}-{short}"
        own = tuple(replace(finding, app=app, tenant=short) for finding in one.findings)
        tenants.append(replace(one, app=app, name=short, rollout=key, step=step, findings=own))
    states = {Progress.STUCK: State.STALLED, Progress.UNKNOWN: State.UNKNOWN, Progress.HELD: State.HELD,
              Progress.MOVING: State.PROGRESSING, Progress.WAITING: State.PROGRESSING}  # fmt: skip
    holder = next((t for progress in states for t in tenants if t.progress is progress), None)
    every = (*findings, *(finding for t in tenants for finding in t.findings))
    state = states[holder.progress] if holder else State.ATTENTION if every else State.COMPLETE
    blocked = tuple(t.app for t in tenants if t.progress is Progress.WAITING and t is not holder)
    base = Rollout(key, name, "argocd", state=state, step=holder and holder.step, steps=len(steps), blocked=blocked,
                   findings=every, tenants=tuple(tenants))  # fmt: skip
    return replace(base, **changes)


def sites(second, **changes):
    """The design's set: one tenant done, this one at step 2, and two behind it."""
    return rollout(done(), second, waiting(), waiting(), **changes)


def healthy(**changes):
    return rollout(done(), done(), done(), done(), **changes)

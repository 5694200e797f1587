"""A small fleet as diagnosis reports it: `sites` is stuck on the hook of tenant-b, and `shops` on that of globex."""

from bot.model.causes import Cause
from bot.model.evidence import LogRef
from bot.model.report import (
    Finding,
    HookView,
    PodView,
    Progress,
    Retry,
    Role,
    Rollout,
    Severity,
    State,
    Tenant,
    Verdict,
    Visibility,
    WorkloadView,
)
from bot.model.workloads import Container, Template

SITES = ("tenant-a", "tenant-b", "tenant-c", "tenant-d")
SHOPS = ("initech", "globex", "acme.org")
CAUSE = "config/system/settings.php is not writable"


def run(name, number=2, hook="setup"):
    return LogRef("in-cluster", name, f"{hook}-{number}", f"{name}-{hook}-{number}", "main", 0, hook, f"job-{number}")


def failed_log(ref):
    chatter = "".join(f"step {line} of {ref.pod} done\n" for line in range(40))
    return f"{chatter}Error in {ref.pod} of {ref.namespace}: {CAUSE}\n"


def rollout(name, tenants, stuck=None):
    """In four steps at most. Without a `stuck` tenant it is complete."""
    at = tenants.index(stuck) if stuck else len(tenants)
    steps = min(4, len(tenants))
    step_of = [1 + number * steps // len(tenants) for number in range(len(tenants))]
    progress = [Progress.DONE] * at + [Progress.STUCK] + [Progress.WAITING] * len(tenants)
    members = tuple(_tenant(name, *facts) for facts in zip(tenants, step_of, progress, strict=False))
    return Rollout(
        f"ApplicationSet/argocd/{name}",
        name,
        "argocd",
        state=State.STALLED if stuck else State.COMPLETE,
        step=step_of[at] if stuck else None,
        steps=steps,
        blocked=tuple(tenant.app for tenant in members[at + 1 :]),
        findings=members[at].findings if stuck else (),
        tenants=members,
    )


def _tenant(set_name, name, step, progress):
    app, done, stuck = f"{set_name}-{name}", progress is Progress.DONE, progress is Progress.STUCK
    version = "1.1.0" if done else "1.0.0"
    pods = tuple(PodView(f"web-6d4cf56db6-{end}", Role.SERVING, version) for end in ("x7k2p", "m9qzt"))
    template = Template((Container("main", "example/setup:1.1.0", mounts=("code:/app" + ":ro" * stuck,)),))
    hooks = (
        HookView("PreSync", "Job", "backup", name, "Succeeded", template, (run(name, hook="backup"),)),
        HookView("PreSync", "Job", "setup", name, "Failed" if stuck else "Succeeded", template, (run(name),)),
    )
    finding = Finding(
        Cause.HOOK_FAILED,
        Severity.FAULT,
        "Job/setup",
        "PreSync hook Job/setup failed (exit 1).",
        "Push a fix, or clear the cause; Argo CD will try 4 more times.",
        app,
        name,
        excerpt=f"In ConfigurationManager.php line 387:\n  {CAUSE}",
        headline=CAUSE,
        definite=True,
        retry=Retry(2, 6, True),
        log=run(name),
    )
    return Tenant(
        app,
        "argocd",
        name,
        f"ApplicationSet/argocd/{set_name}",
        step,
        progress,
        Verdict.CURRENT if done else Verdict.BEHIND,
        Visibility.FULL,
        serving=((version, 2),),
        workloads=(WorkloadView("Deployment", "web", name, 2, version, pods, done, done),),
        hooks=hooks,
        findings=(finding,) if stuck else (),
        cluster="in-cluster",
        namespace=name,
        sync_status="Synced" if done else "OutOfSync",
        wanted_revisions=("b" * 40,),
        tried_revisions=(("a" if progress is Progress.WAITING else "b") * 40,),
        synced_revisions=(("b" if done else "a") * 40,),
    )


def both_stuck():
    return rollout("shops", SHOPS, "globex"), rollout("sites", SITES, "tenant-b")

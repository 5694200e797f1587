"""The words that answers and alerts share, so that one fact is always said one way."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from urllib.parse import quote

from bot.model.base import HUB
from bot.model.durations import format_duration
from bot.model.names import name_list as name_list
from bot.model.report import Progress, Retry, Rollout, Severity, State, Tenant, Verdict, Visibility
from bot.model.revisions import short_revisions as short_revisions
from bot.model.situation import Names

Serving = Sequence[tuple[str, int]]

STATE_MARKS = {
    State.STALLED: "🔴",
    State.UNKNOWN: "❔",
    State.HELD: "✋",
    State.PROGRESSING: "🔄",
    State.ATTENTION: "🟡",
    State.COMPLETE: "✅",
}
# The order is the order of urgency: a step takes the mark of its most urgent tenant.
PROGRESS_MARKS = {
    Progress.STUCK: "🔴",
    Progress.UNKNOWN: "❔",
    Progress.HELD: "✋",
    Progress.MOVING: "🔄",
    Progress.WAITING: "⏸",
    Progress.DONE: "✅",
}
VERDICT_MARKS = {
    Verdict.DOWN: "🔴",
    Verdict.MIXED: "🟠",
    Verdict.BEHIND: "🟡",
    Verdict.UNKNOWN: "❔",
    Verdict.CURRENT: "✅",
}

_NAMES = 3
_STRIP_STEPS = 8


def counted(count: int, noun: str) -> str:
    """ "1 pod", "2,500 pods"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def names(tenants: Sequence[Tenant]) -> Names:
    return Names(tuple(tenant.name for tenant in tenants[:_NAMES]), len(tenants))


def listed(some: Names, noun: str = "tenant") -> str:
    """ "a, b, c", or for more, the count first: "250 tenants (a, b, …)"."""
    if some.count <= len(some.first):
        return ", ".join(some.first)
    return f"{counted(some.count, noun)} ({', '.join(some.first[:2])}, …)"


def after_the_first(some: Names) -> str:
    return listed(Names(some.first[1:], some.count - 1), "more tenant")


def spoke(tenant: Tenant) -> str:
    """The tenant's cluster, unless it is the hub."""
    return "" if tenant.cluster == HUB else tenant.cluster


def located(name: str, cluster: str) -> str:
    return f"{name} (cluster {cluster})" if cluster else name


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def version_name(version: str) -> str:
    return version or "an unknown version"


def version_list(serving: Serving) -> str:
    """ "1.0.0", or "1.1.0 + 1.0.0"."""
    return " + ".join(version or "?" for version, _ in serving[:3]) + (" + …" if len(serving) > 3 else "")


def lasted(since: float, now: float, at_least: bool = False) -> str:
    return f"{'at least ' if at_least else ''}{format_duration(now - since)}"


def serves(tenant: Tenant, *, still: bool = False) -> str:
    """A clause with no subject and no full stop: "still serves 1.0.0 on 2 of 2 pods"."""
    if tenant.sight is Visibility.HUB_ONLY:
        return "has pods that cannot be seen from here"
    if not tenant.serving:
        return _serves_nothing(tenant)
    if len(tenant.serving) == 1:
        version, pods = tenant.serving[0]
        replicas = tenant.workloads[0].replicas if tenant.workloads else 0
        share = f"{pods:,} of {counted(replicas, 'pod')}" if pods <= replicas else counted(pods, "pod")
        what = f"{version_name(version)} on {share}"
    else:
        what = name_list([f"{version_name(v)} on {counted(pods, 'pod')}" for v, pods in tenant.serving], 3)
        what = what if len(tenant.serving) > 3 else " and ".join(what.rsplit(", ", 1))
    if tenant.sight is Visibility.STALE:
        return f"served {what} when last seen"
    return f"{'still ' if still else ''}serves {what}"


def _serves_nothing(tenant: Tenant) -> str:
    if tenant.verdict is Verdict.UNKNOWN:
        return "has pods that cannot be seen now"
    if tenant.verdict is Verdict.DOWN:
        return "is down: no pod serves"
    if not tenant.workloads:
        return "has no workload"
    return "is scaled to zero" if tenant.workloads[0].replicas == 0 else "has no pod that serves"


def still_serves(tenant: Tenant) -> str:
    """ "tenant-b still serves 1.0.0 on 2 of 2 pods." It says "still" only of a tenant that is behind."""
    return f"{tenant.name} {serves(tenant, still=tenant.verdict is Verdict.BEHIND)}."


def has_only_notices(tenant: Tenant) -> bool:
    """Whether it has notices, such as being left behind, while nothing failed and no rollout is under way for it."""
    noticed = {finding.severity for finding in tenant.findings} == {Severity.NOTICE}
    return noticed and tenant.progress in (Progress.STUCK, Progress.DONE)


def retry_sentence(retry: Retry | None) -> str:
    if retry is None:
        return ""
    if not retry.will_retry:
        return f"Argo CD gave up after {retry.attempt} attempts." if retry.attempt > 1 else "Argo CD will not retry."
    of = ", with no limit" if retry.attempts is None else f" of {retry.attempts}"
    return f"Argo CD is retrying (attempt {retry.attempt}{of})."


def at_step(step: int | None, steps: int) -> str:
    """ " at step 2 of 4", with its leading space, or nothing."""
    return f" at step {step} of {steps}" if step else ""


def headline(rollout: Rollout) -> str:
    """ "sites is stuck at step 2 of 4"."""
    where = at_step(rollout.step, rollout.steps)
    words = {
        State.STALLED: f"is stuck{where}",
        State.UNKNOWN: f"cannot be judged{where}",
        State.HELD: f"waits on purpose{where}",
        State.PROGRESSING: f"is rolling out{where}",
        State.ATTENTION: "needs attention",
        State.COMPLETE: "is complete",
    }
    return f"{rollout.name} {words[rollout.state]}"


def blocked_tenants(rollout: Rollout) -> list[Tenant]:
    apps = set(rollout.blocked)
    return [tenant for tenant in rollout.tenants if tenant.app in apps] if apps else []


def waiting_sentence(rollout: Rollout) -> str:
    """ "Waiting behind it: tenant-c, tenant-d (auto-sync shows as off there; RollingSync does that)." """
    waiting = blocked_tenants(rollout)
    if not waiting:
        return ""
    off = rollout.steps and not any(tenant.auto_sync for tenant in waiting)
    note = " (auto-sync shows as off there; RollingSync does that)" if off else ""
    return f"Waiting behind it: {name_list([tenant.name for tenant in waiting])}{note}."


def progress_counts(tenants: Iterable[Tenant]) -> str:
    """ "1 stuck, 2 waiting, 1 done"."""
    counts = Counter(tenant.progress for tenant in tenants)
    return ", ".join(f"{counts[progress]:,} {progress}" for progress in PROGRESS_MARKS if counts[progress])


def step_strip(rollout: Rollout) -> str:
    """ "✅ 1 tenant-a 1.1.0   🔴 2 tenant-b 1.0.0   ⏸ 3–40 498 tenants 1.0.0". Empty for a set without steps."""
    by_step: dict[int, list[Tenant]] = {}
    for tenant in rollout.tenants:
        if tenant.step is not None:
            by_step.setdefault(tenant.step, []).append(tenant)
    runs = [[step] for step in sorted(by_step)]
    if len(runs) > _STRIP_STEPS:
        alike = groupby(sorted(by_step), lambda step: (_mark(by_step[step]), step == rollout.step))
        runs = [list(steps) for _, steps in alike]
    holding = next((at for at, run in enumerate(runs) if rollout.step in run), 0)
    first = max(0, min(holding - 2, len(runs) - _STRIP_STEPS))
    cells = [_cell(run, [t for step in run for t in by_step[step]]) for run in runs[first : first + _STRIP_STEPS]]
    return "   ".join(["…"] * (first > 0) + cells + ["…"] * (first + _STRIP_STEPS < len(runs)))


def _mark(tenants: Sequence[Tenant]) -> str:
    present = {tenant.progress for tenant in tenants}
    return next(mark for progress, mark in PROGRESS_MARKS.items() if progress in present)


def _cell(steps: Sequence[int], tenants: Sequence[Tenant]) -> str:
    number = str(steps[0]) if len(steps) == 1 else f"{steps[0]}–{steps[-1]}"
    if len(tenants) == 1:
        who = tenants[0].name
        version = version_list(tenants[0].serving) if tenants[0].sight is Visibility.FULL else ""
    else:
        done = sum(tenant.progress is Progress.DONE for tenant in tenants)
        who = f"({done:,} of {len(tenants):,} done)" if 0 < done < len(tenants) else f"({len(tenants):,} tenants)"
        # A version stands for the whole step only if every tenant in it is seen to serve just that.
        served = {t.serving[0][0] if len(t.serving) == 1 and t.sight is Visibility.FULL else "" for t in tenants}
        version = served.pop() if len(served) == 1 else ""
    # A phone then wraps the strip between its steps, and not inside one.
    return f"{_mark(tenants)} {number} {who} {shorten(version, 40)}".rstrip().replace(" ", "\N{NO-BREAK SPACE}")


def argocd_link(base_url: str, app_namespace: str, app: str) -> str:
    """The app's page in Argo CD, or nothing if Argo CD's address is not set."""
    if not base_url:
        return ""
    return f"{base_url.rstrip('/')}/applications/{quote(app_namespace, safe='')}/{quote(app, safe='')}"

"""The words that answers and alerts share, so that one fact is always said one way."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from bot.model.base import HUB
from bot.model.durations import format_duration
from bot.model.names import name_list
from bot.model.report import Progress, Rollout, Severity, State, Tenant, Verdict, Visibility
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
_BAR = 10


def counted(count: int, noun: str) -> str:
    """ "1 pod", "2,500 pods"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def bar(done: int, total: int) -> str:
    """A progress bar that is full only when all are done, and empty only when none is."""
    filled = max(_BAR * done // total, 1) if done else 0
    return "▰" * filled + "▱" * (_BAR - filled)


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


def serves(tenant: Tenant, adverb: str = "", *, pods: bool = True) -> str:
    """A clause with no subject and no full stop: "still serves 1.0.0 on 2 of 2 pods"."""
    if tenant.sight is Visibility.HUB_ONLY:
        return "has pods that cannot be seen from here"
    if not tenant.serving:
        return _serves_nothing(tenant)
    if not pods:
        what = version_list(tenant.serving)
    elif len(tenant.serving) == 1:
        version, count = tenant.serving[0]
        replicas = tenant.workloads[0].replicas if tenant.workloads else 0
        share = f"{count:,} of {counted(replicas, 'pod')}" if count <= replicas else counted(count, "pod")
        what = f"{version_name(version)} on {share}"
    else:
        what = name_list([f"{version_name(v)} on {counted(count, 'pod')}" for v, count in tenant.serving], 3)
        what = what if len(tenant.serving) > 3 else " and ".join(what.rsplit(", ", 1))
    if tenant.sight is Visibility.STALE:
        return f"served {what} when last seen"
    return f"{adverb} serves {what}".lstrip()


def is_down(tenant: Tenant) -> bool:
    return tenant.verdict is Verdict.DOWN and not tenant.never_deployed


def lag_on_newest(tenant: Tenant, newest: Collection[str]) -> str:
    """Words for a tenant that is behind although it serves one of the `newest` versions. Empty for any other."""
    version = version_list(tenant.serving)
    if tenant.verdict is not Verdict.BEHIND or version not in ({tenant.wanted_version} - {""} or newest):
        return ""
    return "finishing its update" if tenant.progress is Progress.MOVING else f"on {version} without the latest change"


def newest_versions(tenants: Iterable[Tenant]) -> set[str]:
    return {version_list(tenant.serving) for tenant in tenants if tenant.verdict is Verdict.CURRENT and tenant.serving}


def _serves_nothing(tenant: Tenant) -> str:
    if tenant.verdict is Verdict.UNKNOWN:
        return "has pods that cannot be traced" if tenant.doubt else "has pods that cannot be seen now"
    if tenant.verdict is Verdict.DOWN:
        return "is down: no pod serves" if is_down(tenant) else "is not deployed yet"
    if not tenant.workloads:
        return "has no workload"
    return "is scaled to zero" if tenant.workloads[0].replicas == 0 else "has no pod that serves"


def still_serves(tenant: Tenant) -> str:
    """ "tenant-b still serves 1.0.0 on 2 of 2 pods." It says "still" only of a tenant that is behind."""
    return f"{tenant.name} {serves(tenant, 'still' * (tenant.verdict is Verdict.BEHIND))}."


def has_only_notices(tenant: Tenant) -> bool:
    """Whether it has notices, such as being left behind, while nothing failed and no rollout is under way for it."""
    noticed = {finding.severity for finding in tenant.findings} == {Severity.NOTICE}
    return noticed and tenant.progress in (Progress.STUCK, Progress.DONE)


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
    waiting = [tenant.name for tenant in blocked_tenants(rollout)]
    return f"Waiting behind it: {name_list(waiting)}." if waiting else ""


def progress_counts(tenants: Iterable[Tenant]) -> str:
    """ "1 stuck, 2 waiting, 1 done"."""
    counts = Counter(tenant.progress for tenant in tenants)
    return ", ".join(f"{counts[progress]:,} {progress}" for progress in PROGRESS_MARKS if counts[progress])

"""The digest: open incidents, who lags and since when, and tenants per version."""

from collections import Counter
from collections.abc import Sequence

from bot.model.durations import format_duration
from bot.model.report import Report, Rollout, Tenant, Verdict
from bot.notify.cards import alert
from bot.notify.incidents import situation
from bot.notify.records import Digest
from bot.notify.state import NotifyState
from bot.views import phrases

_LINES = 8
_VERSIONS = 3


def compose(state: NotifyState, report: Report, now: float) -> Digest:
    incidents = sorted((i for i in state.incidents.values() if i.open and not i.calm and i.tell_at is None),
                       key=lambda incident: incident.opened)  # fmt: skip
    open_lines = [
        f"{alert.title(i)}, for {format_duration(now - (i.situation.since or i.opened))} ({i.id})" for i in incidents
    ]
    if not report.sets_visible:
        headline = "Digest: stepwatch cannot see the sets, so versions are unknown"
        return Digest(headline, _sections(("Open incidents", open_lines)))
    tenants = list(report.tenants())
    verdicts = Counter(tenant.verdict for tenant in tenants)
    unseen = f", {verdicts[Verdict.UNKNOWN]:,} unseen" if verdicts[Verdict.UNKNOWN] else ""
    headline = (
        f"Digest: {verdicts[Verdict.CURRENT]:,} of {phrases.counted(len(tenants), 'tenant')} current{unseen}, "
        f"{phrases.counted(len(incidents), 'open incident') if incidents else 'no open incident'}"
    )
    uneven_first = sorted(report.rollouts, key=lambda r: all(t.verdict is Verdict.CURRENT for t in r.tenants))
    versions = [_versions(rollout) for rollout in uneven_first if rollout.tenants]
    lagging = _lagging(state, report, now)
    return Digest(headline, _sections(("Open incidents", open_lines), ("Lagging", lagging), ("Versions", versions)))


def _sections(*sections: tuple[str, Sequence[str]]) -> tuple[tuple[str, tuple[str, ...]], ...]:
    return tuple(
        (heading, (*lines[:_LINES], *[f"and {len(lines) - _LINES:,} more"] * (len(lines) > _LINES)))
        for heading, lines in sections
        if lines
    )


def _lagging(state: NotifyState, report: Report, now: float) -> list[str]:
    """The tenants of a set that lag alike share a line. The longest lag comes first."""
    lines = []
    for rollout in report.rollouts:
        newest = phrases.newest_versions(rollout.tenants)
        groups: dict[str, list[tuple[float, Tenant]]] = {}
        for tenant in filter(situation.is_lagging, rollout.tenants):
            history = state.histories.get(tenant.key)
            since = (history.lagging_since if history else None) or now
            groups.setdefault(_lag(tenant, newest), []).append((since, tenant))
        for lag, group in groups.items():
            group.sort(key=lambda entry: entry[0])
            since, who = group[0][0], phrases.listed(phrases.names([tenant for _, tenant in group]))
            bound = "at least " if since <= (state.started or now) else "up to " if since != group[-1][0] else ""
            lines.append((since, f"{rollout.name}: {who} {lag} for {bound}{format_duration(now - since)}"))
    return [line for _, line in sorted(lines)]


def _lag(tenant: Tenant, newest: set[str]) -> str:
    if words := phrases.lag_on_newest(tenant, newest):
        return words
    if tenant.serving:
        return f"{tenant.verdict} on {phrases.version_list(tenant.serving)}"
    return "not deployed yet" if tenant.never_deployed else tenant.verdict


def _versions(rollout: Rollout) -> str:
    counts = Counter(map(_version, rollout.tenants))
    words = {"": "with no pod serving", "?": "unknown"}
    cells = [f"{count:,} {words.get(version, f'on {version}')}" for version, count in counts.most_common(_VERSIONS)]
    rest = len(rollout.tenants) - sum(count for _, count in counts.most_common(_VERSIONS))
    return f"{rollout.name}: {', '.join(cells)}{f', {rest:,} on other versions' if rest else ''}"


def _version(tenant: Tenant) -> str:
    return "?" if tenant.pods_unseen else phrases.version_list(tenant.serving)

"""Findings and blind spots as the parts of a document."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from bot.diagnosis.findings import retry_sentence
from bot.model.names import name_list
from bot.model.report import BlindSpot, Finding, Report, Rollout, Tenant, Visibility
from bot.model.situation import CauseGroup, Names
from bot.model.world import Coverage
from bot.views import hooks, phrases
from bot.views.document import Code, Paragraph, Part, Span, Strong, Verbatim, say
from bot.views.phrases import shorten

_WORD = re.compile(r"[^\W\d_]+")
_COVERAGE_WORDS = {Coverage.STALE: "stale", Coverage.FORBIDDEN: "forbidden", Coverage.UNLISTED: "not read"}
_VISIBILITY_WORDS = {
    Visibility.STALE: "Stale data for",
    Visibility.HUB_ONLY: "Hub's view only: Argo CD's word, with no access to the pods, for",
}


def grouped(findings: Iterable[Finding], limit: int) -> list[list[Finding]]:
    """One group for each cause, in order. Up to `limit` groups, a cause is split where its errors differ."""
    causes: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        causes.setdefault((finding.cause, finding.shared), []).append(finding)
    groups = list(causes.values())
    for group in causes.values():
        variants: dict[str, list[Finding]] = {}
        for finding in group if len(group) > 1 else ():
            variants.setdefault(_error(group[0] if finding.log_pending else finding), []).append(finding)
        if 1 < len(variants) <= limit - len(groups) + 1 and not group[0].log_pending:
            group[:], *others = variants.values()
            groups += others
    return groups


def cause_group(group: Sequence[Finding], rollout: Rollout | None = None) -> CauseGroup:
    """With the rollout, it also knows the first tenant's cluster, and where the same hook passed."""
    names = list({finding.app: finding.tenant or finding.app for finding in group if finding.app}.values())
    error = _error(group[0])
    found = CauseGroup(group[0], Names(tuple(names[:3]), len(names)), alike=all(_error(f) == error for f in group))
    if not rollout or not (first := next((t for t in rollout.tenants if t.app == group[0].app), None)):
        return found
    passed = phrases.names(hooks.passed_for(rollout, first, group[0]))
    return replace(found, cluster=phrases.spoke(first), sight=first.sight, passed_for=passed)


def _error(finding: Finding) -> str:
    return finding.shared or finding.summary + shape(finding.headline, finding.tenant)


def shape(line: str, tenant: str) -> str:
    """A log line without what differs between any two runs: times, counts and the tenant's own name."""
    own = _WORD.findall(tenant)
    return " ".join([word for word in _WORD.findall(line) if word not in own])


def in_brief(finding: Finding) -> str:
    """One line: the tenant, what is wrong, and the log's headline."""
    name = finding.tenant or finding.app
    return shorten(f"{f'{name}: ' if name else ''}{finding.summary} {finding.headline}".rstrip(), 300)


def cause_line(group: CauseGroup) -> str:
    """ "tenant-b and 2 more: PreSync hook Job/setup failed (exit 1)." """
    summary = shorten(group.finding.summary, 240)
    if not group.tenants.count:
        return summary
    who = name_list([phrases.located(group.tenants.first[0], group.cluster)], total=group.tenants.count)
    return f"{who}: {summary}"


def describe(group: CauseGroup, *, excerpt: bool = True) -> list[Part]:
    """The first tenant's finding in full, and the names of the other tenants that have it."""
    finding, tenants = group.finding, group.tenants
    cluster = (
        f" (cluster {group.cluster})" if f"cluster {group.cluster}" not in finding.summary and group.cluster else ""
    )
    who: tuple[Span, ...] = (Strong(tenants.first[0]), f"{cluster}: ") if tenants.count else ()
    subject = "The hook" if ". " in finding.summary else "It"
    passed = f"{subject} passed for {phrases.listed(group.passed_for)}." if group.passed_for.count else ""
    retry = retry_sentence(finding.retry)
    if excerpt and retry in finding.next_step:
        retry = ""  # The next step follows, and says the same.
    parts: list[Part] = [say(*who, " ".join(filter(None, (finding.summary, passed, retry))))]
    if quote := finding.excerpt if excerpt and finding.excerpt else finding.headline:
        parts.append(Verbatim(quote))
    elif finding.log_pending:
        parts.append(say("Its log is being fetched.", aside=True))
    if tenants.count > 1:
        same = "The same" if group.alike else "The same kind of trouble"
        parts.append(say(f"{same} for {phrases.after_the_first(tenants)}."))
    return parts


def explain(findings: Iterable[Finding], limit: int) -> list[Part]:
    """The first `limit` causes, each with its excerpt and next step, and the number of the others."""
    groups = grouped(findings, limit)
    parts = [part for group in groups[:limit] for part in describe(cause_group(group)) + next_step(group[0])]
    return parts + [say(more_causes(len(groups) - limit))] * (len(groups) > limit)


def more_causes(count: int) -> str:
    return f"And {phrases.counted(count, 'more cause')}."


def next_step(finding: Finding) -> list[Part]:
    return advice(f"{finding.next_step}\n{finding.alternative}".rstrip(), finding.command)


def advice(text: str, command: str = "") -> list[Part]:
    before, found, after = text.rpartition(command) if command else ("", "", text)
    return [say(Strong("Next:"), " ", before, Code(found) if found else "", after)] if text else []


def blind_spots(report: Report) -> list[Part]:
    """A warning that goes with every answer about the whole fleet while some of it cannot be seen."""
    parts: list[Part] = []
    if not report.sets_visible:
        parts.append(say("⚠️ Argo CD's own objects cannot be read now, so all of this may be out of date."))
    spots: dict[tuple[str, Coverage], list[BlindSpot]] = {}
    for spot in report.blind_spots:
        if spot.coverage in _COVERAGE_WORDS:
            spots.setdefault((spot.cluster, spot.coverage), []).append(spot)
    if spots:
        entries = [_blind_spot(cluster, coverage, found) for (cluster, coverage), found in list(spots.items())[:3]]
        parts.append(say(f"⚠️ Not seen: {name_list(entries, total=len(spots))}.", aside=True))
    return parts


def _blind_spot(cluster: str, coverage: Coverage, spots: Sequence[BlindSpot]) -> str:
    kinds = name_list([f"{kind}s" for kind in dict.fromkeys(spot.kind for spot in spots)], 3)
    namespaces = sorted({spot.namespace for spot in spots})
    where = cluster if "" in namespaces else f"{name_list(namespaces, 2)} of {cluster}"
    return f"{kinds} in {where} ({_COVERAGE_WORDS[coverage]})"


def visibility_notes(report: Report, tenants: Sequence[Tenant]) -> list[Paragraph]:
    notes = [] if report.sets_visible else ["Argo CD's own objects cannot be read now, so this may be out of date."]
    return [say(f"⚠️ {note}", aside=True) for note in (*notes, *visibility_caveats(tenants))]


def visibility_caveats(tenants: Sequence[Tenant]) -> list[str]:
    """A sentence on the tenants whose data is stale, and one on those whose pods cannot be read."""
    unclear = [tenant for tenant in tenants if tenant.sight is not Visibility.FULL]
    sentences = []
    for visibility, opening in _VISIBILITY_WORDS.items():
        if limited := [tenant for tenant in unclear if tenant.sight is visibility]:
            clusters = name_list(sorted({tenant.cluster for tenant in limited} - {""}), 2)
            names = name_list(list(dict.fromkeys(tenant.name for tenant in limited)), 3)
            sentences.append(f"{opening} {names}{f' (in {clusters})' if clusters else ''}.")
    return sentences

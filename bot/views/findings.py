"""Findings and blind spots as the parts of a document."""

import re
from collections.abc import Iterable, Sequence

from bot.model.report import BlindSpot, Finding, Report, Tenant, Visibility
from bot.model.world import Coverage
from bot.views.document import Code, Paragraph, Part, Span, Strong, Verbatim, say
from bot.views.phrases import counted, name_list, retry_sentence, shorten

_WORD = re.compile(r"[^\W\d_]+")
_BLINDNESS = {Coverage.STALE: "stale", Coverage.FORBIDDEN: "forbidden", Coverage.UNLISTED: "not read"}


def alike(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Findings that say the same of several tenants, in the order of their first."""
    groups: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        # One hook may fail for two reasons, so the log's telling line must agree too, but for names and numbers.
        telling = shape(finding.headline, finding.tenant) if finding.headline else ""
        groups.setdefault((finding.cause, finding.shared or finding.summary + telling), []).append(finding)
    return list(groups.values())


def shape(line: str, tenant: str) -> str:
    """A log line without what differs between any two runs: times, counts and the tenant's own name."""
    own = _WORD.findall(tenant)
    return " ".join([word for word in _WORD.findall(line) if word not in own])


def who(finding: Finding) -> str:
    return finding.tenant or finding.app or ""


def in_brief(finding: Finding) -> str:
    """One line: the tenant, what is wrong, and the log's telling line."""
    name = f"{who(finding)}: " if who(finding) else ""
    return shorten(f"{name}{finding.summary} {finding.headline}".rstrip(), 300)


def describe(group: Sequence[Finding], *, excerpt: bool = True) -> list[Part]:
    """The first of these findings in full, and the names of the other tenants that have it."""
    first = group[0]
    name: tuple[Span, ...] = (Strong(who(first)), ": ") if who(first) else ()
    parts: list[Part] = [say(*name, f"{first.summary} {retry_sentence(first.retry)}".rstrip())]
    if first.excerpt and excerpt:
        parts.append(Verbatim(first.excerpt))
    elif first.headline:
        parts.append(Verbatim(first.headline))
    elif first.log_pending:
        parts.append(say("Its log is being fetched.", aside=True))
    if others := [name for name in dict.fromkeys(map(who, group)) if name not in ("", who(first))]:
        parts.append(say(f"The same cause for {name_list(others)}."))
    return parts


def next_step(finding: Finding) -> list[Part]:
    if not finding.next_step:
        return []
    before, command, after = finding.next_step.rpartition(finding.command) if finding.command else ("", "", "")
    if not command:
        return [say(Strong("Next:"), " ", finding.next_step)]
    return [say(Strong("Next:"), " ", before, Code(command), after)]


def left_out(groups: Sequence[Sequence[Finding]]) -> list[Part]:
    findings = [finding for group in groups for finding in group]
    if not findings:
        return []
    names = [name for name in dict.fromkeys(map(who, findings)) if name]
    return [say(f"{counted(len(findings), 'more finding')}{': ' if names else ''}{name_list(names)}.", aside=True)]


def blindness(report: Report) -> list[Part]:
    """A warning that goes with every answer about the whole fleet while some of it cannot be seen."""
    parts: list[Part] = []
    if not report.sets_visible:
        parts.append(say("⚠️ Argo CD's own objects cannot be read now, so all of this may be out of date."))
    spots: dict[tuple[str, Coverage], list[BlindSpot]] = {}
    for spot in report.blind_spots:
        if spot.coverage in _BLINDNESS:
            spots.setdefault((spot.cluster, spot.coverage), []).append(spot)
    if spots:
        told = [_blind_spot(cluster, coverage, found) for (cluster, coverage), found in list(spots.items())[:3]]
        parts.append(say(f"⚠️ Not seen: {name_list(told, total=len(spots))}.", aside=True))
    return parts


def _blind_spot(cluster: str, coverage: Coverage, spots: Sequence[BlindSpot]) -> str:
    kinds = name_list([f"{kind}s" for kind in dict.fromkeys(spot.kind for spot in spots)], 3)
    namespaces = sorted({spot.namespace for spot in spots})
    where = cluster if "" in namespaces else f"{name_list(namespaces, 2)} of {cluster}"
    return f"{kinds} in {where} ({_BLINDNESS[coverage]})"


def sight(report: Report, tenants: Sequence[Tenant]) -> list[Paragraph]:
    """Marks the tenants whose pods are not seen first hand."""
    notes = [] if report.sets_visible else ["Argo CD's own objects cannot be read now, so this may be out of date"]
    words = {
        Visibility.STALE: "Stale data for",
        Visibility.HUB_ONLY: "Only Argo CD's word, with no access to the pods, for",
    }
    unclear = [tenant for tenant in tenants if tenant.sight in words]
    for kind, opening in words.items():
        if limited := [tenant for tenant in unclear if tenant.sight is kind]:
            clusters = name_list(sorted({tenant.cluster for tenant in limited} - {""}), 2)
            names = name_list(list(dict.fromkeys(tenant.name for tenant in limited)), 3)
            notes.append(f"{opening} {names}" + (f" (in {clusters})" if clusters else ""))
    return [say(f"⚠️ {note}.", aside=True) for note in notes]

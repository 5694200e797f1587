"""The one card for a rollout in trouble. An alert and the answers to `status` and `why` all draw it."""

from collections.abc import Sequence

from msgspec.structs import replace

from bot.model.report import Finding, Rollout, Severity, State, Tenant
from bot.model.situation import Names, ReleaseSummary, Situation
from bot.views import findings, impact, links, phrases, release, steps
from bot.views.document import Button, Code, Part, Strong, say
from bot.views.phrases import listed, names

_CAUSES = 3


def summarize(
    rollout: Rollout,
    found: Sequence[Finding],
    argocd_url: str,
    *,
    before: Situation | None = None,
    lagging: Sequence[Tenant] = (),
    causes: int = _CAUSES,
) -> tuple[Situation, list[Tenant]]:
    """Returns the situation that these findings make, and their tenants, starting with the one that it shows.

    `before` is what the card showed last. `lagging` are tenants that are not current for some other reason.
    """
    by_app = {tenant.app: tenant for tenant in rollout.tenants}
    groups = findings.grouped(_shown_first(found, before, by_app), causes)
    apps = dict.fromkeys(finding.app for group in groups for finding in group)
    tenants = [by_app[app] for app in apps if app in by_app]
    first = next((finding for group in groups for finding in group if finding.app in by_app), None)
    lead = tenants[0] if first else None
    lagging = [tenant for tenant in lagging if tenant.app not in apps]
    severity = found[0].severity
    holds_up = (severity, rollout.state) in ((Severity.FAULT, State.STALLED), (Severity.HELD, State.HELD))
    down = [tenant for tenant in tenants + lagging if phrases.is_down(tenant) and severity is Severity.FAULT]
    change = release.of_finding(rollout, lead, first, before.release if before else None) if lead and first else None
    strip = steps.strip(rollout) if severity is not Severity.NOTICE else ""
    facts = (phrases.waiting_sentence(rollout) if holds_up and not strip else "", also_lagging(lagging))
    since = (rollout.since if holds_up else None) or min((f.since for f in found if f.since), default=None)
    situation = Situation(
        title=_title(rollout, severity, holds_up),
        step=rollout.step if holds_up else None,
        since=before.since if before else since,
        at_least=before.at_least if before else holds_up and rollout.at_least,
        troubles=tuple(findings.cause_group(group, rollout) for group in groups[:causes]),
        unlisted=len(groups[causes:]),
        at_fault=names(tenants),
        down=names(down),
        blocked=names(phrases.blocked_tenants(rollout) if holds_up else ()),
        facts=tuple(fact for fact in facts if fact),
        caveats=tuple(findings.visibility_caveats(tenants)),
        strip=strip,
        release=change,
    )
    return with_impact(situation, rollout, lead, argocd_url), tenants


def with_impact(situation: Situation, rollout: Rollout, lead: Tenant | None, argocd_url: str) -> Situation:
    """Renews the impact and the links, which change even while no finding does."""
    sentences, short, down = impact.of(rollout, lead, situation.release)
    url, panels = (links.app_page(argocd_url, lead), links.panels(argocd_url, lead)) if lead else ("", ())
    return replace(situation, impact=sentences, short_impact=short, down_in_set=down, url=url, links=panels)


def notification(situation: Situation) -> str:
    """What a lock screen shows: the title, the impact, the cause and the log's headline."""
    cause = situation.facts[0] if situation.facts else ""
    for group in situation.troubles[:1]:
        named = (
            group.tenants.count == 1 and not group.cluster and f"{group.tenants.first[0]} " in situation.short_impact
        )
        cause = findings.cause_line(replace(group, tenants=Names()) if named else group)
        cause += f" {phrases.shorten(group.finding.headline, 140)}"
    return " ".join(f"{title_and_impact(situation)} {situation.urgent} {cause}".split())


def title_and_impact(situation: Situation) -> str:
    repeated = situation.short_impact.partition(";")[0] in situation.title
    return f"{situation.title}." if repeated else f"{situation.title}, {situation.short_impact}."


def body(situation: Situation, depth: int = 1) -> list[Part]:
    """Impact, cause, release and next step. The first `depth` causes get their excerpt and next step."""
    several = situation.troubles and situation.at_fault.count > 1
    parts = _paragraph(situation.impact, scale([situation]) if several else "", situation.urgent)
    shown = situation.troubles[:depth]
    for group in shown:
        parts += findings.describe(group)
        if len(shown) > 1:
            parts += findings.next_step(group.finding)
    for group in situation.troubles[depth:]:
        quote = phrases.shorten(group.finding.headline, 140)
        also = "Also" if group.finding.app else "Also:"
        parts.append(say(f"{also} {findings.cause_line(group)}", *(("\n", Code(quote)) if quote else ())))
    parts += _paragraph(findings.more_causes(situation.unlisted) if situation.unlisted else "")
    parts += _paragraph(*situation.facts, *(f"⚠️ {caveat}" for caveat in situation.caveats))
    parts += release_line(situation.release)
    parts += [say(situation.strip, aside=True)] * bool(situation.strip)
    if len(shown) == 1:
        parts += findings.next_step(shown[0].finding)
    return parts + findings.advice(situation.advice)


def scale(situations: Sequence[Situation]) -> str:
    """ "100 tenants affected · 25 down · 250 waiting"."""
    at_fault = sum(situation.at_fault.count for situation in situations)
    others = {"down": sum(s.down.count for s in situations), "waiting": sum(s.blocked.count for s in situations)}
    counts = [f"{count:,} {word}" for word, count in others.items() if count]
    return " · ".join([f"{phrases.counted(at_fault, 'tenant')} affected"] * bool(at_fault) + counts)


def shared_impact(situations: Sequence[Situation]) -> str:
    """ "nobody is down" or "2 tenants are down", for a message about several rollouts."""
    counts = [situation.down_in_set for situation in situations]
    if down := sum(situation.down_in_set or situation.down.count for situation in situations):
        return f"{phrases.counted(down, 'tenant')} {'is' if down == 1 else 'are'} down"
    return "" if not counts else "nobody is known to be down" if None in counts else "nobody is down"


def release_line(change: ReleaseSummary | None) -> list[Part]:
    return [say(Strong("Release:"), " ", release.describe(change))] if change else []


def link_buttons(situation: Situation) -> list[Button]:
    # An incident that 0.1.0 stored has only the URL.
    found = (("Runbook", situation.runbook), *(situation.links or [(links.OPEN, situation.url)]))
    return [Button(label, url=url) for label, url in found if url]


def also_lagging(tenants: Sequence[Tenant]) -> str:
    if not tenants:
        return ""
    others = f" Also not current: {listed(names(tenants[1:]))}." if len(tenants) > 1 else ""
    return f"Apart from that, {tenants[0].name} {phrases.serves(tenants[0])} ({tenants[0].verdict}).{others}"


def _paragraph(*lines: str) -> list[Part]:
    return [say("\n".join(filter(None, lines)))] if any(lines) else []


def _shown_first(found: Sequence[Finding], before: Situation | None, by_app: dict[str, Tenant]) -> list[Finding]:
    """The tenant that was shown stays in front of its step, so that the message does not change under its reader."""

    def step(finding: Finding) -> int | None:
        return by_app[finding.app].step if finding.app in by_app else None

    ordered = list(found)
    for earlier in (group.finding for group in reversed(before.troubles if before else ())):
        at = next((at for at, f in enumerate(ordered) if (f.cause, f.app) == (earlier.cause, earlier.app)), None)
        if at is None:
            continue
        finding = ordered[at]
        if earlier.excerpt and finding.log_pending and not finding.excerpt:
            ordered[at] = replace(finding, excerpt=earlier.excerpt, headline=earlier.headline, log=earlier.log)
        first = next(n for n, f in enumerate(ordered) if (f.cause, f.shared) == (finding.cause, finding.shared))
        if step(ordered[first]) == step(finding):
            ordered.insert(first, ordered.pop(at))
    return ordered


def _title(rollout: Rollout, severity: Severity, holds_up: bool) -> str:
    if holds_up:
        return phrases.headline(rollout)
    words = {Severity.FAULT: "needs attention", Severity.HELD: "waits on purpose"}
    return f"{rollout.name} {words.get(severity, 'is worth a look')}"

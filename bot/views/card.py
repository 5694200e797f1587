"""The one card for a rollout in trouble. An alert and the answers to `status` and `why` all draw it."""

from collections.abc import Sequence

from msgspec.structs import replace

from bot.model.report import Finding, Rollout, Severity, State, Tenant, Verdict, Visibility
from bot.model.situation import CauseGroup, Situation
from bot.views import findings, hooks, phrases
from bot.views.document import Button, Part, say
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
    lead = by_app.get(groups[0][0].app or "")
    lagging = [tenant for tenant in lagging if tenant.app not in apps]
    severity = found[0].severity
    holds_up = (severity, rollout.state) in ((Severity.FAULT, State.STALLED), (Severity.HELD, State.HELD))
    down = [tenant for tenant in tenants + lagging if tenant.verdict is Verdict.DOWN and severity is Severity.FAULT]
    facts = (
        f"{_serving(lead)} {passed_elsewhere(rollout, lead, groups[0][:1])}".strip() if lead else "",
        f"Down: {listed(names(down))}." if down and down != [lead] else "",
        phrases.waiting_sentence(rollout) if holds_up else "",
        also_lagging(lagging),
    )
    since = (rollout.since if holds_up else None) or min((f.since for f in found if f.since), default=None)
    situation = Situation(
        title=_title(rollout, severity, holds_up),
        step=rollout.step if holds_up else None,
        since=before.since if before else since,
        at_least=before.at_least if before else holds_up and rollout.at_least,
        troubles=tuple(findings.cause_group(group, by_app.get(group[0].app or "")) for group in groups[:causes]),
        unlisted=len(groups[causes:]),
        at_fault=names(tenants),
        down=names(down),
        blocked=names(phrases.blocked_tenants(rollout) if holds_up else ()),
        facts=tuple(fact for fact in facts if fact),
        caveats=tuple(findings.visibility_caveats(tenants)),
        strip=phrases.step_strip(rollout) if severity is not Severity.NOTICE else "",
        url=phrases.argocd_link(argocd_url, lead.app_namespace, lead.app) if lead else "",
    )
    return situation, tenants


def body(situation: Situation, depth: int = 1) -> list[Part]:
    """All between the heading and the buttons. The first `depth` causes get their excerpt and next step."""
    parts: list[Part] = []
    for group in situation.troubles[:depth]:
        parts += findings.describe(group)
        if depth > 1 and len(situation.troubles) > 1:
            parts += findings.next_step(group.finding)
    others = [f"Also {_in_one_line(group)}" for group in situation.troubles[depth:]]
    if situation.unlisted:
        others.append(findings.more_causes(situation.unlisted))
    for lines in (others, [*situation.facts, *(f"⚠️ {caveat}" for caveat in situation.caveats)]):
        parts += [say("\n".join(lines))] * bool(lines)
    if situation.strip:
        parts.append(say(situation.strip, aside=True))
    if not situation.troubles:
        parts += findings.advice(situation.advice)
    elif depth == 1 or len(situation.troubles) == 1:
        parts += findings.next_step(situation.troubles[0].finding)
    return parts


def links(situation: Situation) -> list[Button]:
    return [Button("Open in Argo CD", url=situation.url)] if situation.url else []


def passed_elsewhere(rollout: Rollout, tenant: Tenant, shown: Sequence[Finding]) -> str:
    peers = next(filter(None, (hooks.passed_for(rollout, tenant, finding) for finding in shown)), None)
    return f"The same hook passed for {listed(names(peers))}." if peers else ""


def also_lagging(tenants: Sequence[Tenant]) -> str:
    if not tenants:
        return ""
    others = f" Also not current: {listed(names(tenants[1:]))}." if len(tenants) > 1 else ""
    return f"Apart from that, {tenants[0].name} {phrases.serves(tenants[0])} ({tenants[0].verdict}).{others}"


def _in_one_line(group: CauseGroup) -> str:
    return f"{findings.cause_line(group)} {phrases.shorten(group.finding.headline, 140)}".rstrip()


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


def _serving(tenant: Tenant) -> str:
    # Where the pods cannot be seen, a caveat says so instead.
    return phrases.still_serves(tenant) if tenant.sight is not Visibility.HUB_ONLY and tenant.workloads else ""

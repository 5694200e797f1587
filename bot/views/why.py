"""Why one set, or one tenant, is where it is."""

from collections.abc import Iterable

from msgspec.structs import replace

from bot.model.names import name_list
from bot.model.report import Progress, Report, Rollout, State, Tenant, Visibility
from bot.model.situation import Situation
from bot.views import card, findings, impact, links, phrases, release, steps
from bot.views.document import Button, Buttons, Document, Moment, Part, Span, Strong, say
from bot.views.names import TenantApps, address, rollout_of

_APPS = 4
_FINDINGS_PER_APP = 2
_OTHER_CAUSES = 2


def explain_rollout(report: Report, rollout: Rollout, argocd_url: str, *, depth: int) -> Document:
    """The first `depth` causes get their excerpt and next step, and a few more get a line."""
    headline = phrases.headline(rollout)
    mark = phrases.STATE_MARKS[rollout.state]
    parts: list[Part] = [say(f"{mark} ", Strong(headline), *_since(rollout.since, rollout.at_least, report.at))]
    situation, at_fault = Situation(), list[Tenant]()
    if rollout.findings:
        situation, at_fault = card.summarize(rollout, rollout.findings, argocd_url, causes=depth + _OTHER_CAUSES)
    strip = steps.strip(rollout)
    facts = dict.fromkeys(
        (*situation.facts, _moving(rollout.tenants), "" if strip else phrases.waiting_sentence(rollout))
    )
    strip = strip or phrases.progress_counts(rollout.tenants) or "It has no apps."
    parts += card.body(replace(situation, facts=tuple(filter(None, facts)), caveats=(), strip=strip), depth)
    parts += findings.visibility_notes(report, rollout.tenants)
    name = address(rollout)
    buttons = [Button("Versions", f"versions {name}")]
    if len(rollout.blocked) > 3:
        buttons.append(Button("Who waits", f"blocked {name}"))
    if len(situation.troubles) > depth == 1:
        buttons.append(Button("All causes", f"why {name}"))
    if at_fault:
        buttons += _app_buttons(at_fault[0], argocd_url)
    gist = card.notification(replace(situation, title=headline)) if rollout.findings else headline
    return Document(gist, (*parts, Buttons(tuple(buttons))))


def explain_tenant(report: Report, tenant_apps: TenantApps, argocd_url: str) -> Document:
    urgency = list(phrases.PROGRESS_MARKS)
    apps = sorted(tenant_apps.apps, key=lambda app: (not app.findings, urgency.index(app.progress)))
    parts: list[Part] = []
    for app in apps[:_APPS]:
        parts += _explain_app(report, app)
    if rest := apps[_APPS:]:
        parts.append(say(f"Its other apps: {name_list([f'{a.app} ({a.progress})' for a in rest])}."))
    parts += findings.visibility_notes(report, apps)
    first = apps[0]
    gist = f"{first.name} {_progress_words(first, rollout_of(report, first))}"
    if first.findings:
        gist += f". {first.findings[0].summary}"
    buttons = [Button("Versions", f"versions {address(tenant_apps)}"), *_app_buttons(first, argocd_url)]
    return Document(gist, (*parts, Buttons(tuple(buttons))))


def _explain_app(report: Report, tenant: Tenant) -> list[Part]:
    rollout = rollout_of(report, tenant)
    mark = phrases.PROGRESS_MARKS[tenant.progress]
    if phrases.has_only_notices(tenant):
        mark = phrases.STATE_MARKS[State.ATTENTION]
    parts: list[Part] = [say(f"{mark} ", Strong(f"{tenant.name} {_progress_words(tenant, rollout)}"))]
    change = release.of_finding(rollout, tenant, tenant.findings[0], None) if tenant.findings else None
    parts.append(say(impact.serving(tenant, change)))
    for finding in tenant.findings[:1]:
        parts += findings.describe(findings.cause_group([finding], rollout))
        parts += card.release_line(change) + findings.next_step(finding)
    parts += findings.explain(tenant.findings[1:], _FINDINGS_PER_APP - 1)
    if tenant.progress is Progress.WAITING:
        parts += _waiting(tenant, rollout)
    elif tenant.activity and not tenant.findings:
        parts.append(say(f"Now: {tenant.activity}."))
    return parts


def _progress_words(tenant: Tenant, rollout: Rollout) -> str:
    words = {
        Progress.DONE: "has the change",
        Progress.MOVING: "is rolling out",
        Progress.WAITING: "waits its turn",
        Progress.STUCK: "is stuck",
        Progress.HELD: "waits on purpose",
        Progress.UNKNOWN: "cannot be judged",
    }[tenant.progress]
    if tenant.progress is Progress.DONE:
        words += "" if tenant.sight is Visibility.FULL else ", by Argo CD's word,"
    elif tenant.serving and (other := impact.other_workload(tenant)):
        return f"has {phrases.version_list(tenant.serving)}; its {other}"
    elif phrases.has_only_notices(tenant):
        words = "needs attention"
    else:
        words += phrases.at_step(tenant.step, rollout.steps)
    return words.rstrip(",") if rollout.name == tenant.app else f"{words} in {rollout.name}"


def _waiting(tenant: Tenant, rollout: Rollout) -> list[Part]:
    condition = {
        State.STALLED: ", which is stuck",
        State.HELD: ", which waits on purpose",
        State.UNKNOWN: ", which cannot be seen in full",
        State.PROGRESSING: ", which is still rolling out",
    }.get(rollout.state, "")
    parts: list[Part] = []
    if rollout.step and tenant.step and rollout.step <= tenant.step:
        awaited = "step" if rollout.step < tenant.step else "a slot in step"
        parts.append(say(f"It waits for {awaited} {rollout.step}{condition}."))
    elif tenant.activity:
        parts.append(say(f"Now: {tenant.activity}."))
    holders = {t.app: t for t in rollout.tenants if t.step == rollout.step and t.app != tenant.app}
    if reasons := [finding for finding in rollout.findings if finding.app is None or finding.app in holders]:
        parts += findings.describe(findings.cause_group(findings.grouped(reasons, 1)[0]), excerpt=False)
    elif moving := _moving(holders.values()):
        parts.append(say(moving))
    if rollout.steps and not tenant.auto_sync:
        note = "Its auto-sync shows as off. That is normal: RollingSync syncs it when its turn comes, so leave it be."
        parts.append(say(note, aside=True))
    return parts


def _moving(tenants: Iterable[Tenant]) -> str:
    moving = [tenant for tenant in tenants if tenant.progress is Progress.MOVING]
    entries = [f"{t.name} ({t.activity})" if t.activity else t.name for t in moving[:3]]
    return f"Rolling out now: {name_list(entries, total=len(moving))}." if moving else ""


def _since(since: float | None, at_least: bool, now: float) -> tuple[Span, ...]:
    if since is None:
        return ()
    return " · since ", Moment(since), f" ({phrases.lasted(since, now, at_least)})"


def _app_buttons(tenant: Tenant, argocd_url: str) -> list[Button]:
    name = address(tenant)
    buttons = [Button("Full log", f"logs {name}")] if any(finding.log for finding in tenant.findings) else []
    if tenant.findings:
        buttons.append(Button("Events", f"events {name}"))
    return buttons + [Button(label, url=url) for label, url in links.panels(argocd_url, tenant)]

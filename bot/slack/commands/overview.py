"""Short answers for deciding what to do: the impact, the runbook and the digest."""

from bot.errors import UserError
from bot.model.names import name_list
from bot.model.report import Report, Rollout, State, Tenant, Verdict
from bot.notify.cards import digest as digest_card
from bot.notify.cards.render import digest_document
from bot.notify.state import NotifyState
from bot.slack.commands.context import CommandContext
from bot.views import findings, names, phrases, release
from bot.views import impact as impact_view
from bot.views.document import Button, Buttons, Document, Part, Strong, remark, say
from bot.views.names import Target, TenantApps
from bot.views.status import NOTHING_WATCHED

SHOWN = 3  # sets in one answer


def subjects(report: Report, target: Target | None) -> list[tuple[Rollout, Tenant]]:
    """Each set that is meant, the most urgent first, with the tenant that was named or else the one that matters most.

    Without a target, complete sets count only if no other is left.
    """
    if isinstance(target, TenantApps):
        return [(names.rollout_of(report, app), app) for app in sorted(target.apps, key=lambda app: not app.findings)]
    rollouts = [rollout for rollout in names.rollouts_of(report, target) if rollout.tenants]
    unfinished = [rollout for rollout in rollouts if rollout.state is not State.COMPLETE]
    ordered = sorted(unfinished or rollouts, key=lambda rollout: list(State).index(rollout.state))
    return [(rollout, lead_tenant(rollout)) for rollout in ordered]


def lead_tenant(rollout: Rollout) -> Tenant:
    first = next((finding.app for finding in rollout.findings if finding.app), None)
    urgency = list(phrases.PROGRESS_MARKS)
    return min(rollout.tenants, key=lambda tenant: (tenant.app != first, urgency.index(tenant.progress)))


def impact_sentences(report: Report, target: Target | None) -> str:
    """Whether anyone is down, and what the tenant that matters most serves. Empty if nothing is watched."""
    found = subjects(report, target)
    if not found:
        return ""
    rollout, tenant = found[0]
    # A tenant may have apps in several sets, and with no target every set counts.
    tenants = tuple(tenant for rollout in names.rollouts_of(report, target) for tenant in rollout.tenants)
    lead = tenant if tenant.findings or isinstance(target, TenantApps) else None
    return impact_view.of(Rollout("", "", "", tenants=tenants), lead, release.of(rollout, tenant)).sentences


def impact(context: CommandContext) -> Document:
    report, target = context.report, context.target()
    if not (opening := impact_sentences(report, target)):
        return remark(NOTHING_WATCHED if report.sets_visible else "No ApplicationSet can be seen now.")
    parts: list[Part] = [say(Strong(opening))]
    found = [pair for pair in subjects(report, target) if pair[0].state is not State.COMPLETE]
    if context.visible.permissions.versions_only:
        found = []
    for number, (rollout, tenant) in enumerate(found[:SHOWN]):
        serving = phrases.still_serves(tenant) if number and tenant.findings else ""
        sentences = (f"{phrases.headline(rollout)}.", serving, phrases.waiting_sentence(rollout))
        parts.append(say(f"{phrases.STATE_MARKS[rollout.state]} {' '.join(filter(None, sentences))}"))
    parts += others([rollout.name for rollout, _ in found])
    name = names.address(target)
    buttons = [*[Button("Why", f"why {name}")] * bool(found), Button("Versions", f"versions {name}")]
    limit = say("I go by which pods take traffic, and do not see their errors or response times.", aside=True)
    return Document(opening, (*parts, *findings.blind_spots(report), limit, Buttons(tuple(buttons))))


def runbook(context: CommandContext) -> Document:
    incident = context.incidents(closed_too=True)[0]
    if not (url := incident.situation.runbook):
        raise UserError(
            f"No runbook is set for {incident.name}. STEPWATCH_RUNBOOK_URL sets one. Ask why for my advice."
        )
    gist = f"The runbook for {incident.name}"
    return Document(gist, (say(f"{gist}:"), Buttons((Button("Runbook", url=url),))))


def digest(context: CommandContext) -> Document:
    incidents = context.visible.incidents(context.repository.incidents())
    lagging = (tenant.key for tenant in context.report.tenants() if tenant.verdict is not Verdict.CURRENT)
    histories = {key: history for key in lagging if (history := context.repository.history(key))}
    state = NotifyState({incident.id: incident for incident in incidents}, histories=histories)
    return digest_document(digest_card.compose(state, context.report, context.now))


def others(sets: list[str]) -> list[Part]:
    """Names the sets that an answer has no room for."""
    rest = sets[SHOWN:]
    return [say(f"Name a set to ask about the others: {name_list(rest)}.", aside=True)] if rest else []

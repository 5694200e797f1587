"""Asked to retry, roll back or skip, the bot says that it only reads, and tells the asker how to do it."""

import shlex
from collections.abc import Callable

from bot.model.base import Kind
from bot.model.report import Progress, Rollout, Severity, Tenant
from bot.model.revisions import short_revisions
from bot.slack.commands import overview
from bot.slack.commands.context import CommandContext
from bot.views import findings, links, phrases, release
from bot.views.document import Button, Buttons, Code, Document, Part, Strong, Verbatim, say
from bot.views.status import NOTHING_WATCHED

_Advice = Callable[[Rollout, Tenant], list[Part]]


def retry(context: CommandContext) -> Document:
    return _answer(context, "retry", _how_to_retry)


def rollback(context: CommandContext) -> Document:
    return _answer(context, "roll back", _how_to_roll_back)


def skip(context: CommandContext) -> Document:
    return _answer(context, "skip a tenant", _how_to_skip)


def _answer(context: CommandContext, action: str, advice: _Advice) -> Document:
    opening = f"I only read, so I cannot {action}."
    found = overview.subjects(context.report, context.target())
    parts: list[Part] = [say(Strong(opening), "" if found else f" {NOTHING_WATCHED}")]
    for rollout, tenant in found[: overview.SHOWN]:
        parts += advice(rollout, tenant)
    parts += overview.others([rollout.name for rollout, _ in found])
    panels = links.panels(context.options.argocd_url, found[0][1]) if len(found) == 1 else ()
    # Another sync is no way to roll back or to skip.
    buttons = (Button(label, url=url) for label, url in panels if label != links.SYNC or advice is _how_to_retry)
    return Document(opening, (*parts, Buttons(tuple(buttons))))


def _how_to_retry(rollout: Rollout, tenant: Tenant) -> list[Part]:
    if tenant.progress is Progress.WAITING and not tenant.findings:
        # To sync a tenant that merely waits would give it the release out of turn.
        holder = overview.lead_tenant(rollout)
        waits = say(Strong(tenant.name), " only waits its turn, so do not sync it by hand.")
        return [waits, *(_how_to_retry(rollout, holder) if holder.findings else ())]
    finding = next(iter(tenant.findings or (f for f in rollout.findings if f.app is None)), None)
    if finding is None:
        return [say(f"I see no failed sync of {tenant.name}: {phrases.headline(rollout)}.")]
    parts: list[Part] = [say(Strong(tenant.name if finding.app else rollout.name), f": {finding.summary}")]
    if error := finding.headline or finding.excerpt:  # The next step may say "Fix the error above".
        parts.append(Verbatim(error))
    parts += findings.next_step(finding)
    if finding.retry and not finding.command:
        # Without its namespace, the CLI looks for an app in Argo CD's own.
        sync = shlex.join(("argocd", "app", "sync", tenant.app if tenant.app_namespace == "argocd" else tenant.key))
        parts.append(say("Argo CD refuses a second sync while one runs. Once it has stopped, run: ", Code(sync)))
    elif finding.app and finding.severity is Severity.FAULT and not (finding.command or tenant.syncing):
        parts.append(say("No sync has failed, so another would apply the same manifests again.", aside=True))
    return parts


def _how_to_roll_back(rollout: Rollout, tenant: Tenant) -> list[Part]:
    change = release.of(rollout, tenant)
    if change is None and (deployed := short_revisions(tenant.history[-1] if tenant.history else ())):
        last = f"{tenant.name} last deployed {deployed}, so revert what has changed for it since."
        return [say(Strong(rollout.name), f": Argo CD names no commit for this release. {last}")]
    if change is None or not change.old_revisions:
        return [say(Strong(rollout.name), f": I know of no earlier revision of {tenant.name} to go back to.")]
    before = short_revisions(change.old_revisions)
    parts: list[Part] = [say(Strong(rollout.name), f": the release is {release.describe(change)}.")]
    if commit := release.commit_to_revert(change):
        commits = dict.fromkeys((commit, *(short_revisions([failed]) for failed in tenant.failed_commits)))
        parts.append(say("To undo it, run ", Code(f"git revert {' '.join(commits)}"), " and push."))
    else:
        parts.append(say(f"To undo it, set the app's sources in Git back to {before}."))
    cautions = [f"{tenant.name} was on {before} before, so check the commits since then too."] if commit else []
    if change.revisions not in (tenant.wanted_revisions, *tenant.history[-1:]):
        cautions.append(f"Git has moved on to {short_revisions(tenant.wanted_revisions)} already.")
    if tenant.findings and not release.of_finding(rollout, tenant, tenant.findings[0], None):
        cautions.append("Nothing ties the trouble to this release, so a revert may not help.")
    if any(hook.outcome == "Succeeded" for other in rollout.tenants for hook in other.hooks):
        cautions.append("A revert does not undo what a hook has done, such as a migration.")
    if tenant.syncing:
        cautions.append("The sync that runs now must end before the revert is applied.")
    return [*parts, say(" ".join(cautions), aside=True)] if cautions else parts


def _how_to_skip(rollout: Rollout, tenant: Tenant) -> list[Part]:
    if not (rollout.blocked and rollout.kind is Kind.APPLICATION_SET):
        return [say(f"I see nobody waiting in {rollout.name}, so there is nothing to skip.")]
    holder = tenant if tenant.findings else overview.lead_tenant(rollout)
    if holder.findings and holder.findings[0].severity is Severity.HELD:
        return [say(Strong(holder.name), f": {holder.findings[0].summary}"), *findings.next_step(holder.findings[0])]
    if not holder.findings or not holder.step:
        return [say(f"No tenant that I see holds it up: {phrases.headline(rollout)}. Ask why.")]
    waiting = phrases.listed(phrases.names(phrases.blocked_tenants(rollout)))
    edit = shlex.join(("kubectl", "-n", rollout.namespace, "edit", "applicationset", rollout.name))
    how = (
        f"RollingSync cannot skip either. To let {waiting} go on, move {holder.name} from step {holder.step} to a new "
    )
    where = "last step. Change the set's steps in Git, or, if the set is not kept there, with: "
    risk = f"They then get the release that {holder.name} is stuck on."
    change = release.of_finding(rollout, holder, holder.findings[0], None)
    if change and (commit := release.commit_to_revert(change)):
        risk += f" If the release is at fault, revert {commit} instead."
    return [say(how, where, Code(edit)), say(f"⚠️ {risk}")]

"""Answers that need only the report and the records: how things stand."""

from collections.abc import Iterable
from dataclasses import replace

from bot.model.report import Tenant
from bot.slack.commands.context import CommandContext
from bot.views import history as history_view
from bot.views import names
from bot.views import status as status_view
from bot.views import versions as versions_view
from bot.views.document import Document
from bot.views.names import Target, TenantApps

_AS_A_FILE = ("csv", "file", "full", "table")
_NAMED = 5  # a longer list of names is a wall of text on a phone, and the CSV is a tap away


def status(context: CommandContext) -> Document:
    return status_view.status(context.report, context.target(), argocd_url=context.options.argocd_url)


def why(context: CommandContext) -> Document:
    return explain(context, context.target())


def explain(context: CommandContext, target: Target | None) -> Document:
    return status_view.why(context.report, target, argocd_url=context.options.argocd_url)


def blocked(context: CommandContext) -> Document:
    return status_view.blocked(context.report, context.target(), limit=_NAMED)


def versions(context: CommandContext) -> Document:
    target = context.without(*_AS_A_FILE).target()
    histories = _histories(context, target.apps if isinstance(target, TenantApps) else ())
    csv, brief = context.has(*_AS_A_FILE), context.visible.permissions.versions_only
    return versions_view.versions(context.report, target, csv=csv, histories=histories, brief=brief)


def history(context: CommandContext) -> Document:
    context, period = context.with_period()
    name = context.name()
    target = names.find(context.report, name) if name else None
    if period and not isinstance(target, TenantApps) and (target or not context.thread):
        tenants = names.tenants_of(context.report, target)
        answer = history_view.of_many_at(tenants, _histories(context, tenants), period.start, period.end)
        return replace(answer, parts=(*answer.parts, *context.zone_note(period)))
    if not isinstance(target, TenantApps):
        tenant = context.tenant()
        target = TenantApps(tenant.name, (tenant,))
    histories = _histories(context, target.apps)
    if period:
        answer = history_view.at(target, histories, period.start, period.end)
        return replace(answer, parts=(*answer.parts, *context.zone_note(period)))
    return history_view.history(target, histories, context.question.release)


def _histories(context: CommandContext, apps: Iterable[Tenant]) -> history_view.Histories:
    return {app.key: kept.served for app in apps if (kept := context.repository.history(app.key))}

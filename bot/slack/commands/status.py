"""Answers that need only the report and the records: how things stand."""

from collections.abc import Iterable

from bot.model.report import Tenant
from bot.slack.commands.context import CommandContext
from bot.views import history as history_view
from bot.views import names
from bot.views import status as status_view
from bot.views import versions as versions_view
from bot.views.document import Document
from bot.views.names import TenantApps

_AS_A_FILE = ("csv", "file", "full", "table")
_NAMED = 5  # a longer list of names is a wall of text on a phone, and the CSV is a tap away


def status(context: CommandContext) -> Document:
    return status_view.status(context.report, context.target(), argocd_url=context.options.argocd_url)


def why(context: CommandContext) -> Document:
    return status_view.why(context.report, context.target(), argocd_url=context.options.argocd_url)


def blocked(context: CommandContext) -> Document:
    return status_view.blocked(context.report, context.target(), limit=_NAMED)


def versions(context: CommandContext) -> Document:
    target = context.without(*_AS_A_FILE).target()
    histories = _histories(context, target.apps if isinstance(target, TenantApps) else ())
    csv, brief = context.has(*_AS_A_FILE), context.visible.permissions.versions_only
    return versions_view.versions(context.report, target, csv=csv, histories=histories, brief=brief)


def history(context: CommandContext) -> Document:
    name = context.name()
    tenant_apps = names.find(context.report, name) if name else None
    if not isinstance(tenant_apps, TenantApps):
        tenant = context.tenant()
        tenant_apps = TenantApps(tenant.name, (tenant,))
    return history_view.history(tenant_apps, _histories(context, tenant_apps.apps))


def _histories(context: CommandContext, apps: Iterable[Tenant]) -> history_view.Histories:
    return {app.key: kept.served for app in apps if (kept := context.repository.history(app.key))}

"""Answers that need only the report and the records: how things stand, and what happened."""

from collections.abc import Iterable

from bot.incidents import listings
from bot.model.report import Tenant
from bot.slack.answers.asking import Asking, concerns, which_incident
from bot.views import history as history_view
from bot.views import names
from bot.views import status as status_view
from bot.views import versions as versions_view
from bot.views.document import Document
from bot.views.names import Customer

_AS_A_FILE = ("csv", "file", "full", "table")
_NAMED = 5  # a longer list of names is a wall of text on a phone, and the CSV is a tap away
_CLOSED = ("closed", "resolved", "past", "old")


def status(asking: Asking) -> Document:
    return status_view.status(asking.report, asking.target(), argocd_url=asking.options.argocd_url)


def why(asking: Asking) -> Document:
    return status_view.why(asking.report, asking.target(), argocd_url=asking.options.argocd_url)


def blocked(asking: Asking) -> Document:
    return status_view.blocked(asking.report, asking.target(), limit=_NAMED)


def versions(asking: Asking) -> Document:
    target = asking.without(*_AS_A_FILE).target()
    histories = _histories(asking, target.apps if isinstance(target, Customer) else ())
    return versions_view.versions(asking.report, target, csv=asking.has(*_AS_A_FILE), histories=histories)


def history(asking: Asking) -> Document:
    name = asking.name()
    customer = names.find(asking.report, name) if name else None
    if not isinstance(customer, Customer):
        tenant = asking.tenant()
        customer = Customer(tenant.name, (tenant,))
    return history_view.history(customer, _histories(asking, customer.apps))


def incidents(asking: Asking) -> Document:
    closed = asking.has(*_CLOSED)
    name = asking.without("open", *_CLOSED).name()
    shown = asking.visible.incidents(asking.archive.closed_incidents(name) if closed else asking.archive.incidents())
    if name:
        called = [incident for incident in shown if incident.name.lower() == name]
        target = None if called else names.find(asking.report, name)
        shown = called if target is None else [incident for incident in shown if concerns(incident, target)]
    return listings.incident_list(shown, asking.now, closed=closed)


def timeline(asking: Asking) -> Document:
    first, *others = found = asking.incidents(closed_too=True)
    if others:
        raise which_incident(found)
    return listings.timeline(first, logs=asking.visible.audience.logs)


def _histories(asking: Asking, apps: Iterable[Tenant]) -> history_view.Histories:
    return {app.key: kept.served for app in apps if (kept := asking.archive.history(app.key))}

"""Answers from the records of incidents: `incidents`, `timeline` and `stats`."""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import replace

from bot.errors import UserError
from bot.model.durations import format_duration, parse_duration
from bot.notify.cards import listings
from bot.notify.cards import stats as stats_card
from bot.notify.cards import timeline as timeline_card
from bot.notify.dispatch.handover import with_late_notes
from bot.notify.incidents.involvement import involvement
from bot.notify.records import Incident
from bot.slack.commands.context import CommandContext, concerns, which_incident
from bot.views import names, phrases
from bot.views.document import Button, Buttons, Document, say
from bot.views.names import Target, TenantApps

_CLOSED = ("closed", "resolved", "past", "old")
_USUAL_PERIOD = 30 * 86400.0
_PERIODS = {"today": "1d", "day": "1d", "week": "7d", "month": "30d", "quarter": "90d", "year": "365d"}
_AROUND_A_PERIOD = ("last", "past", "this", "over")


def incidents(context: CommandContext) -> Document:
    closed = context.has(*_CLOSED)
    name = context.without("open", *_CLOSED).name()
    shown = context.visible.incidents(
        context.repository.closed_incidents(name) if closed else context.repository.incidents()
    )
    target = _target(context, name, shown)
    if not isinstance(target, TenantApps):
        return listings.incident_list(_of_set(shown, name, target), context.now, closed=closed)
    roles = _roles(target, _closed_in_sets_of(context, target) if closed else shown)
    chosen = [incident for incident, _ in roles if incident.open != closed]
    buttons = () if closed else (Button("Closed ones", f"incidents closed {names.address(target)}"),)
    if chosen:
        listed = listings.incident_list(chosen, context.now, closed=closed, remarks={i.id: text for i, text in roles})
        return replace(listed, parts=(*listed.parts, Buttons(buttons)))
    # A channel that is limited to some tenants is not shown the incidents that they only waited behind.
    text = f"{target.name} failed{' or waited' * context.visible.permissions.whole_sets} in no"
    text += " closed incident on record." if closed else " incident that is still open."
    return Document(text, (say(text), Buttons(buttons)))


def timeline(context: CommandContext) -> Document:
    name = "" if context.incident_by_id() else context.name()
    remark, target = "", None
    with contextlib.suppress(names.UnclearName):  # It may be the name of a set that is gone.
        target = names.find(context.report, name) if name else None
    if isinstance(target, TenantApps):
        roles = _roles(target, context.visible.incidents(i for i in context.repository.incidents() if i.open))
        roles = roles or _roles(target, _closed_in_sets_of(context, target))[:1]
        if not roles:
            raise UserError(f"{target.name} failed or waited in no incident on record.")
        roles = [(incident, text) for incident, text in roles if not incident.calm] or roles
        found, remark = [incident for incident, _ in roles], roles[0][1]
    else:
        found = context.incidents(closed_too=True)
    if len(found) > 1:
        raise which_incident(found)
    return timeline_card.timeline(with_late_notes(found[0], context.repository.hand_overs().values()), remark)


def stats(context: CommandContext) -> Document:
    period, context = _period(context)
    kept = min(period, context.repository.retention)
    shown = context.visible.incidents(context.repository.incidents_since(context.now - kept))
    name = context.name()
    target = _target(context, name, shown)
    scope, address = (f"in {target.name if target else name} " if name else ""), names.address(target) or name
    if isinstance(target, TenantApps):
        shown, scope = [incident for incident, _ in _roles(target, shown)], f"that involved {target.name} "
    else:
        shown = _of_set(shown, name, target)
    tenants = {key: tenant.name for key, tenant in context.visible.tenants.items()}
    scope += f"in the last {format_duration(kept)}"
    document = stats_card.stats(shown, scope, tenants, f"incidents closed {address}".strip())
    limit = f"Incidents are kept for only {format_duration(kept)}. STEPWATCH_RETENTION sets that."
    return replace(document, parts=(*document.parts, say(limit, aside=True))) if kept < period else document


def _target(context: CommandContext, name: str, shown: Iterable[Incident]) -> Target | None:
    """None without a name, and for the name of an incident, which may outlive its set."""
    if not name or any(incident.name.lower() == name for incident in shown):
        return None
    return names.find(context.report, name)


def _of_set(shown: Iterable[Incident], name: str, target: Target | None) -> list[Incident]:
    return [i for i in shown if (concerns(i, target) if target else name in ("", i.name.lower()))]


def _closed_in_sets_of(context: CommandContext, tenant: TenantApps) -> list[Incident]:
    sets = {app.rollout.rpartition("/")[2] for app in tenant.apps}
    closed = {incident.id: incident for name in sets for incident in context.repository.closed_incidents(name)}
    return context.visible.incidents(sorted(closed.values(), key=lambda incident: -(incident.closed or 0)))


def _roles(tenant: TenantApps, shown: Iterable[Incident]) -> list[tuple[Incident, str]]:
    """The incidents in which the tenant failed or waited, each with a sentence that says which."""
    found = []
    for incident in shown:
        apps = [app for app in tenant.apps if app.rollout == incident.rollout]
        if apps and (role := involvement(incident, [app.key for app in apps], apps[0].name, apps[0].step)):
            found.append((incident, f"{tenant.name} {role}."))
    return found


def _period(context: CommandContext) -> tuple[float, CommandContext]:
    """The period that the question names, and the question without those words."""
    words = context.question.words
    for at, word in enumerate(words):
        if word in context.visible.names or not (word in _PERIODS or word[0].isdigit()):
            continue
        typed = words[at : at + 2] if re.fullmatch(r"[\d.]+", word) else (word,)
        with contextlib.suppress(ValueError):
            if typed[-1][-1].isalpha() and (seconds := parse_duration(_PERIODS.get(word, " ".join(typed)))):
                return seconds, context.without(*typed, *_AROUND_A_PERIOD)
        raise UserError(f"'{phrases.shorten(word, 40)}' is not a period. Write it like 24h, 7d or 30d.")
    return _USUAL_PERIOD, context

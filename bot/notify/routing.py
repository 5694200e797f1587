"""Chooses the channel, owner and runbook of an incident, and the channels of a release's card.

Anyone who can edit an app can annotate it, so an annotation only chooses among what the settings offer.
"""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from bot.model.base import ANNOTATION_PREFIX
from bot.model.release import Release
from bot.model.report import Rollout, Tenant
from bot.notify.channel_rules import channel_key, plain_name
from bot.notify.options import Options, Route
from bot.notify.records import Recipients
from bot.views.phrases import shorten

_NO_ROUTE = Route()


def may_hear(channel: str, rollout: str, options: Options) -> bool:
    """An incident's message may name any tenant of its set, so it needs a channel that is shown them all."""
    permissions = options.permissions(channel)
    return permissions.sees_set(rollout) and permissions.whole_sets and not permissions.versions_only


def may_hear_of_wait(channel: str, tenant: Tenant, options: Options) -> bool:
    permissions = options.permissions(channel)
    return permissions.sees_set(tenant.rollout) and bool(permissions.visible_tenants((tenant,)))


def recipients_of(rollout: Rollout, tenants: Sequence[Tenant], options: Options) -> tuple[Recipients, ...]:
    """The recipients in each channel that a tenant at fault is routed to. With no tenant, the set itself is routed."""
    found = []
    for tenant in _tenants_to_route(rollout, tenants):
        route, channel = _route_and_channel(rollout, tenant, options)
        if not may_hear(channel, rollout.key, options):
            channel = options.channel
        owner = _owner(_annotation("owner", rollout, tenant), options) or route.owner or options.owner
        found.append(_recipients(channel, owner, route.escalate_to or options.escalate_to))
    return merged(dict.fromkeys(found), options)


def card_channels(rollout: Rollout, release: Release, options: Options) -> list[str]:
    """Where an incident of one of its tenants would go, if cards are on there. A limited channel gets its own part."""
    changed = {tenant.app for tenant in release.tenants}
    routed: dict[tuple[str, bool | None], list[Tenant]] = {}
    for tenant in rollout.tenants:
        if tenant.app in changed:
            route, channel = _route_and_channel(rollout, tenant, options)
            routed.setdefault((channel, route.release_cards), []).append(tenant)
    channels = []
    for (channel, by_route), tenants in routed.items():
        if options.release_cards if by_route is None else by_route:
            permissions = options.permissions(channel)
            if permissions.sees_set(rollout.key) and permissions.visible_tenants(tuple(tenants)):
                channels.append(channel)
            elif options.release_cards:
                channels.append(options.channel)
    return list(dict.fromkeys(channels))


def merged(several: Iterable[Recipients], options: Options) -> tuple[Recipients, ...]:
    """Merges the recipients that share a channel, in order of first appearance."""
    channels: dict[str, Recipients] = {}
    for recipients in several:
        key = channel_key(recipients.channel, options.channel_ids)
        known = channels.get(key, recipients)
        owners, escalation = known.owners + recipients.owners, known.escalate_to + recipients.escalate_to
        channels[key] = Recipients(known.channel, tuple(dict.fromkeys(owners)), tuple(dict.fromkeys(escalation)))
    return tuple(channels.values())


def default_recipients(options: Options) -> Recipients:
    return _recipients(options.channel, options.owner, options.escalate_to)


def team_channel(rollout: Rollout, tenant: Tenant, options: Options) -> str:
    """Where the tenant's own team listens, or nothing."""
    routed = next((r.channel for r in options.routes if r.tenant_team and _matches(r, rollout, tenant)), "")
    return _team_channel(_annotation("tenant-channel", rollout, tenant), options) or _team_channel(routed, options)


def runbook(rollout: Rollout, tenant: Tenant | None, options: Options) -> str:
    """The URL that the annotation chooses, else the route's, else the setting's."""
    route, _ = _route_and_channel(rollout, tenant or _tenants_to_route(rollout, ())[0], options)
    return _runbook(_annotation("runbook", rollout, tenant), options) or route.runbook_url or options.runbook_url


def refusals(rollout: Rollout, tenant: Tenant | None, options: Options) -> list[str]:
    """A sentence for each annotation that names something which is not configured, and for a channel passed over."""
    sentences = []
    choosers = {"channel": _channel, "owner": _owner, "tenant-channel": _team_channel, "runbook": _runbook}
    for name, choose in choosers.items():
        value = _annotation(name, rollout, tenant)
        if value and not choose(value, options):
            sentences.append(f"Ignored {ANNOTATION_PREFIX}{name}: “{shorten(value, 60)}” is not in the settings.")
    _, channel = _route_and_channel(rollout, tenant or _tenants_to_route(rollout, ())[0], options)
    if not may_hear(channel, rollout.key, options):
        sentences.append(f"Not sent to {channel}: its channel rule does not show all of {rollout.name}.")
    return sentences


def _recipients(channel: str, owner: str, escalate_to: str) -> Recipients:
    escalation = escalate_to or owner
    return Recipients(channel, (owner,) if owner else (), (escalation,) if escalation else ())


def _route_and_channel(rollout: Rollout, tenant: Tenant | None, options: Options) -> tuple[Route, str]:
    route = next((r for r in options.routes if not r.tenant_team and _matches(r, rollout, tenant)), _NO_ROUTE)
    annotated = _channel(_annotation("channel", rollout, tenant), options)
    return route, annotated or _channel(route.channel, options) or options.channel


def _tenants_to_route(rollout: Rollout, tenants: Sequence[Tenant]) -> Sequence[Tenant | None]:
    if tenants:
        return tenants
    # A set has no project of its own, but a route by project should still get a fault of the whole set.
    projects = {tenant.project for tenant in rollout.tenants}
    return [Tenant("", "", "", rollout.key, project=projects.pop()) if len(projects) == 1 else None]


def _matches(route: Route, rollout: Rollout, tenant: Tenant | None) -> bool:
    names = (rollout.name, f"{rollout.namespace}/{rollout.name}")
    if route.sets and not any(fnmatchcase(name, glob) for glob in route.sets for name in names):
        return False
    if route.projects and not (tenant and any(fnmatchcase(tenant.project, glob) for glob in route.projects)):
        return False
    for key, glob in route.labels.items():
        value = tenant.labels[key] if tenant and key in tenant.labels else rollout.labels.get(key)
        if value is None or not fnmatchcase(value, glob):
            return False
    return True


def _annotation(name: str, rollout: Rollout, tenant: Tenant | None) -> str:
    return (tenant.annotations.get(name) if tenant else None) or rollout.annotations.get(name, "")


def _among(value: str, configured: Iterable[str]) -> str:
    return next((name for name in configured if name and plain_name(name) == plain_name(value)), "")


def _first_spelling(channel: str, configured: Iterable[str], options: Options) -> str:
    """Messages are grouped by their channel's spelling, so one channel must always get the same."""
    key = channel_key(channel, options.channel_ids)
    return next((other for other in configured if other and channel_key(other, options.channel_ids) == key), "")


def _channel(value: str, options: Options) -> str:
    routed = (route.channel for route in options.routes if not route.tenant_team)
    return value and _first_spelling(value, (options.channel, *routed, *options.channels), options)


def _team_channel(value: str, options: Options) -> str:
    routed = (route.channel for route in options.routes if route.tenant_team)
    return value and _first_spelling(value, (*routed, *options.tenant_channels), options)


def _runbook(value: str, options: Options) -> str:
    if name := _among(value, options.runbooks):
        return options.runbooks[name]
    urls = (options.runbook_url, *(route.runbook_url for route in options.routes), *options.runbooks.values())
    return value if value in urls else ""


def _owner(value: str, options: Options) -> str:
    if not value:
        return ""
    if name := _among(value, options.owners):
        return options.owners[name]
    return _among(value, (options.owner, *(route.owner for route in options.routes), *options.owners.values()))

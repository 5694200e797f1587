"""When each version of a tenant began to serve."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from bot.model.report import Tenant
from bot.views import phrases
from bot.views.document import Document, Moment, Part, Span, Strong, say
from bot.views.names import TenantApps

_APPS = 5
_CHANGES = 10


class ServedVersion(Protocol):
    @property
    def version(self) -> str: ...
    @property
    def since(self) -> float: ...
    @property
    def at_least(self) -> bool: ...


Histories = Mapping[str, Sequence[ServedVersion]]
"""What each app has served, by its key, oldest first."""


def history(tenant_apps: TenantApps, histories: Histories) -> Document:
    gist = f"Version history of {tenant_apps.name}"
    parts: list[Part] = [say(Strong(gist))]
    for app in tenant_apps.apps[:_APPS]:
        served = histories.get(app.key, ())
        parts.append(say(f"{app.app} {phrases.serves(app)}."))
        parts.append(say(*_lines(served)) if served else say("No version is on record for it yet.", aside=True))
        if len(served) > _CHANGES:
            parts.append(say(f"{phrases.counted(len(served) - _CHANGES, 'earlier version')} left out.", aside=True))
    if rest := tenant_apps.apps[_APPS:]:
        parts.append(say(f"Its other apps: {phrases.name_list([app.app for app in rest])}."))
    return Document(gist, tuple(parts))


def _lines(served: Sequence[ServedVersion]) -> list[Span]:
    spans: list[Span] = []
    for entry in served[::-1][:_CHANGES]:
        spans += "\n• ", Strong(entry.version), " from ", Moment(entry.since), " or earlier" * entry.at_least
    return ["• ", *spans[1:]]


def serving_since(tenant: Tenant, histories: Histories) -> tuple[float, bool] | None:
    """When the tenant's one version began to serve, and whether it may have been earlier."""
    served = histories.get(tenant.key)
    if served and tenant.serving and served[-1].version == tenant.serving[0][0]:
        return served[-1].since, served[-1].at_least
    return None if tenant.serving_since is None else (tenant.serving_since, True)

"""When each version of a tenant began to serve, and what served at a given time."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from bot.model.names import name_list
from bot.model.report import Tenant
from bot.model.revisions import is_version
from bot.views import phrases
from bot.views.document import Button, Buttons, Document, Moment, Part, Span, Strong, say
from bot.views.names import TenantApps, address

_APPS = 5
_CHANGES = 10
_LIMIT = say("I record when each version began to serve, and neither outages nor how long old pods stayed.", aside=True)


class ServedVersion(Protocol):
    @property
    def version(self) -> str: ...
    @property
    def since(self) -> float: ...
    @property
    def at_least(self) -> bool: ...


Histories = Mapping[str, Sequence[ServedVersion]]
"""What each app has served, by its key, oldest first."""


def history(tenant_apps: TenantApps, histories: Histories, version: str = "") -> Document:
    """It opens with when `version` began to serve, if one was asked about."""
    gist = f"Version history of {tenant_apps.name}"
    parts: list[Part] = [say(Strong(gist))]
    for app in tenant_apps.apps[:_APPS]:
        served = histories.get(app.key, ())
        parts += [say(*_since(app, served, version))] if version else []
        parts.append(say(f"{app.app} {phrases.serves(app)}."))
        parts.append(say(*_lines(served)) if served else say("No version is on record for it yet.", aside=True))
        if len(served) > _CHANGES:
            parts.append(say(f"{phrases.counted(len(served) - _CHANGES, 'earlier version')} left out.", aside=True))
    if rest := tenant_apps.apps[_APPS:]:
        parts.append(say(f"Its other apps: {name_list([app.app for app in rest])}."))
    return Document(gist, tuple(parts))


def at(tenant_apps: TenantApps, histories: Histories, start: float, end: float) -> Document:
    """What served at one moment, or from `start` to `end`."""
    parts: list[Part] = []
    for app in tenant_apps.apps[:_APPS]:
        name, served = app.app if len(tenant_apps.apps) > 1 else app.name, histories.get(app.key, ())
        if then := _during(served, start, end):
            versions = ", then ".join(entry.version for entry in then[-_CHANGES:])
            parts.append(
                say(
                    Strong(f"{name} served {'…, ' * (len(then) > _CHANGES)}{versions}"),
                    *_when(max(start, then[0].since), end),
                    ".",
                )
            )
            following = [entry for entry in served if entry.since > end][:1]
            parts.append(say(*_lines([*then, *following])))
        else:
            parts.append(say(Strong(f"I do not know what {name} served"), *_when(start, end), "."))
        if not served:
            parts.append(say("No version is on record for it yet.", aside=True))
        elif served[0].since > start:
            parts.append(
                say("Its record begins with ", Strong(served[0].version), " from ", Moment(served[0].since), ".")
            )
    if rest := tenant_apps.apps[_APPS:]:
        parts.append(say(f"Its other apps: {name_list([app.app for app in rest])}."))
    buttons = Buttons((Button("Whole history", f"history {address(tenant_apps)}"),))
    return Document(f"What {tenant_apps.name} served then", (*parts, _LIMIT, buttons))


def of_many_at(tenants: Sequence[Tenant], histories: Histories, start: float, end: float) -> Document:
    names: dict[str, list[str]] = {}
    one_set = len({tenant.rollout for tenant in tenants}) == 1
    for tenant in tenants:
        served = histories.get(tenant.key, ())
        versions = [entry.version for entry in _during(served, start, end)]
        if not served or served[0].since > start:
            versions.insert(0, "Not on record")
        names.setdefault(", then ".join(versions), []).append(tenant.name if one_set else tenant.app)
    groups = sorted(names.items(), key=lambda group: -len(group[1]))
    lines = [say(Strong(versions), f": {name_list(who)}") for versions, who in groups[:_CHANGES]]
    lines += [say("Name a set or a tenant to ask about the others.", aside=True)] * (len(groups) > _CHANGES)
    return Document("What served then", (say(Strong("What served"), *_when(start, end)), *lines, _LIMIT))


def _during(served: Sequence[ServedVersion], start: float, end: float) -> list[ServedVersion]:
    return [*[entry for entry in served if entry.since <= start][-1:], *(e for e in served if start < e.since <= end)]


def _when(start: float, end: float) -> tuple[Span, ...]:
    return (" as of ", Moment(start)) if start == end else (" between ", Moment(start), " and ", Moment(end))


def _since(tenant: Tenant, served: Sequence[ServedVersion], version: str) -> tuple[Span, ...]:
    places = [place for place, entry in enumerate(served) if is_version(version, entry.version)]
    if not places:
        return (f"I have no record that {tenant.name} served {phrases.shorten(version, 60)}.",)
    entry, *later = served[places[-1] :]
    began = Moment(entry.since), " or earlier" * entry.at_least
    if later:
        return f"{tenant.name} served {entry.version} from ", *began, " until ", Moment(later[0].since), "."
    return f"{tenant.name} got {entry.version} ", *began, "."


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

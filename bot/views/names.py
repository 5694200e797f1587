"""Finds the set or tenant that a person means.

An exact name always beats a part of one. Only what is in the report can be found or suggested, so a report that was
narrowed for its readers gives nothing else away.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from heapq import nsmallest

from bot.errors import UserError
from bot.model.base import Kind
from bot.model.names import name_list
from bot.model.report import Report, Rollout, Tenant
from bot.views.document import Button, Buttons, Document, say
from bot.views.phrases import shorten

_CHOICES = 5
_ALIKE = 0.6
_LONGEST_NAME = 320  # a namespace, a slash and a name
_SET_PREFIXES = ("set/", "appset/", "applicationset/")
_APP_PREFIXES = ("app/", "application/")


class UnclearName(UserError):
    """A name fits nothing, or several things. Each of `choices` is a name that would be understood."""

    def __init__(self, message: str, choices: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.choices = tuple(choices[:_CHOICES])

    def document(self, verb: str, rest: str = "") -> Document:
        """The message, with a button for each choice that asks `<verb> <choice> <rest>`."""
        buttons = tuple(Button(choice, f"{verb} {choice} {rest}".strip()) for choice in self.choices)
        return Document(str(self), (say(str(self)), *([Buttons(buttons)] if buttons else [])))


@dataclass(frozen=True, slots=True)
class TenantApps:
    """One tenant: a single app, or its apps in every set."""

    name: str
    apps: tuple[Tenant, ...]


Target = Rollout | TenantApps


def find(report: Report, name: str) -> Target:
    """The set, else the tenant, that goes by this name, app name, namespace or unique part, in any case."""
    return _whole_tenant(report, name, _find(report, name, _sets(report)))


def find_tenant(report: Report, name: str) -> TenantApps:
    """Like `find`, but never a set."""
    found = _whole_tenant(report, name, _find(report, name, []))
    assert isinstance(found, TenantApps)
    return found


def find_app(report: Report, name: str) -> Tenant:
    """Exactly one app. Of a tenant's several apps it takes the one in trouble, if only one is."""
    apps = find_tenant(report, name).apps
    failing = [app for app in apps if app.findings]
    if len(apps) == 1 or len(failing) == 1:
        return (failing or apps)[0]
    raise _ambiguous(name, app_names(report, failing or apps))


def find_exactly(report: Report, name: str) -> Target:
    """Like `find`, but never by a part, and an app's name means that app alone. Pipelines rely on both."""
    found = _find(report, name, _sets(report))
    whole = {found.name.lower()}
    if isinstance(found, TenantApps):
        whole |= {known for app in found.apps for known in (app.app, app.namespace)}
    if name.strip().lower().rpartition("/")[2] not in whole:
        raise UnclearName(f"'{name}' is only part of a name. Give all of it, such as {found.name}.", [found.name])
    return found


def in_namespace(name: str, namespace: str) -> str:
    """The name with Argo CD's namespace put in, unless it has one: "set/sites" becomes "set/argocd/sites"."""
    rest = _without(name.lower(), (*_SET_PREFIXES, *_APP_PREFIXES))
    start = len(name) - len(rest)
    return f"{name[:start]}{namespace}/{name[start:]}" if namespace and "/" not in rest else name


def rollout_of(report: Report, tenant: Tenant) -> Rollout:
    return next(rollout for rollout in report.rollouts if rollout.key == tenant.rollout)


def rollouts_of(report: Report, target: Target | None) -> Sequence[Rollout]:
    if isinstance(target, TenantApps):
        keys = {app.rollout for app in target.apps}
        return [rollout for rollout in report.rollouts if rollout.key in keys]
    return report.rollouts if target is None else [target]


def tenants_of(report: Report, target: Target | None) -> Sequence[Tenant]:
    if target is None:
        return list(report.tenants())
    return target.apps if isinstance(target, TenantApps) else target.tenants


def address(target: Target | Tenant | None) -> str:
    """A name that finds this target again, for a button to carry."""
    if target is None:
        return ""
    if isinstance(target, TenantApps):
        return address(target.apps[0]) if len(target.apps) == 1 else target.name
    if isinstance(target, Tenant):
        return f"app/{target.key}"
    return f"{'set' if target.kind is Kind.APPLICATION_SET else 'app'}/{target.namespace}/{target.name}"


def _sets(report: Report) -> list[Rollout]:
    return [rollout for rollout in report.rollouts if rollout.kind is Kind.APPLICATION_SET]


def _whole_tenant(report: Report, name: str, found: Target) -> Target:
    """A set may name each app just as its tenant. A person who types that name also means the tenant's other apps."""
    word = name.strip().lower()
    if isinstance(found, TenantApps) and found.apps[0].app == word and _is_named_as_tenant(found.apps[0]):
        return TenantApps(found.name, tuple(tenant for tenant in _near(report, word) if tenant.name.lower() == word))
    return found


def _is_named_as_tenant(tenant: Tenant) -> bool:
    return tenant.app == tenant.name.lower() and tenant.rollout.startswith(Kind.APPLICATION_SET)


def _find(report: Report, name: str, sets: Sequence[Rollout]) -> Target:
    word = name.strip().lower()
    noun = "set or tenant" if sets else "tenant"
    if not word:
        raise UnclearName(f"Name a {noun}.")
    if len(word) > _LONGEST_NAME:
        raise UnclearName(f"No {noun} has a name as long as '{shorten(name, 40)}'.")
    if found := _by_object_name(report, name, sets):
        return found
    tenants = _near(report, word)
    fits: tuple[Callable[[Tenant], bool], ...] = (lambda t: t.name.lower() == word, lambda t: t.namespace == word)
    for fit in fits:
        if apps := [tenant for tenant in tenants if fit(tenant)]:
            return _one_tenant(report, name, apps)
    some_sets = [rollout for rollout in sets if word in rollout.name]
    apps = [t for t in tenants if word in t.app or word in t.name.lower() or word in t.namespace]
    # Apps are usually named after their set, so a part of the set's name is a part of theirs as well.
    keys = {rollout.key for rollout in some_sets}
    apps = [app for app in apps if app.rollout not in keys]
    if len(some_sets) == 1 and not apps:
        return some_sets[0]
    if some_sets:
        raise _ambiguous(name, set_names(sets, some_sets) + sorted({app.name for app in apps}))
    if apps:
        return _one_tenant(report, name, apps)
    raise _unknown(name, noun, sets, list(report.tenants()))


def _by_object_name(report: Report, name: str, sets: Sequence[Rollout]) -> Target | None:
    word = name.strip().lower()
    set_word, app_word = _without(word, _SET_PREFIXES), _without(word, _APP_PREFIXES)
    namespace, _, short = set_word.rpartition("/")
    named = [rollout for rollout in sets if rollout.name == short and namespace in ("", rollout.namespace)]
    namespace, _, short = app_word.rpartition("/")
    keys = {rollout.key for rollout in named}
    near = _near(report, short)
    apps = [t for t in near if t.app == short and namespace in ("", t.app_namespace) and t.rollout not in keys]
    if named and apps:
        choices = [f"set/{n}" for n in set_names(sets, named)] + [f"app/{n}" for n in app_names(report, apps)]
        raise _ambiguous(name, choices)
    if len(named) > 1 or len(apps) > 1:
        raise _ambiguous(name, set_names(sets, named) + app_names(report, apps))
    if named:
        return named[0]
    return TenantApps(apps[0].name, (apps[0],)) if apps else None


def _near(report: Report, word: str) -> list[Tenant]:
    """The tenants of those rollouts where the word occurs. Looking at all 5,000 adds a third to a command's work."""
    return [tenant for rollout in report.rollouts if word in rollout.tenant_names for tenant in rollout.tenants]


def _without(word: str, prefixes: Iterable[str]) -> str:
    return next((word.removeprefix(prefix) for prefix in prefixes if word.startswith(prefix)), word)


def _one_tenant(report: Report, name: str, apps: Sequence[Tenant]) -> TenantApps:
    tenant_names = {app.name.lower(): app.name for app in apps}
    if len(tenant_names) > 1:
        raise _ambiguous(name, sorted(tenant_names.values()))
    return TenantApps(apps[0].name, tuple(apps))


def set_names(sets: Sequence[Rollout], chosen: Iterable[Rollout]) -> list[str]:
    """The name of each chosen set, with its namespace if it has a namesake."""
    uses = Counter(rollout.name for rollout in sets)
    return [f"{r.namespace}/{r.name}" if uses[r.name] > 1 else r.name for r in chosen]


def app_names(report: Report, apps: Iterable[Tenant]) -> list[str]:
    """For each app, the shortest name that means it alone."""
    uses = Counter(name for tenant in report.tenants() for name in {tenant.app, tenant.name.lower()})
    return [app.key if uses[app.app] > 1 else app.app for app in apps]


def _ambiguous(name: str, choices: Sequence[str]) -> UnclearName:
    return UnclearName(f"'{name}' is ambiguous. Name one of: {name_list(choices, _CHOICES)}.", choices)


def _unknown(name: str, noun: str, sets: Sequence[Rollout], tenants: Sequence[Tenant]) -> UnclearName:
    known = {n.lower(): n for n in (*(r.name for r in sets), *(t.name for t in tenants), *(t.app for t in tenants))}
    problem = f"No {noun} is called '{shorten(name, 80)}'."
    if near := [known[n] for n in nearest(name.strip().lower(), known)]:
        return UnclearName(f"{problem} Nearest: {name_list(near)}.", near)
    if examples := [rollout.name for rollout in sets] or list(dict.fromkeys(tenant.name for tenant in tenants)):
        return UnclearName(f"{problem} Known: {name_list(examples, _CHOICES)}.", examples)
    return UnclearName(f"{problem} None is being watched.")


def nearest(word: str, known: Iterable[str]) -> list[str]:
    """Up to three known words that `word` may be a misspelling of, the likeliest first."""
    # difflib takes a quarter of a second over a large fleet, so it sees only the names that share the most.
    candidates = list(known)
    if len(candidates) > 40:
        pieces = {word[at : at + 3] for at in range(min(len(word), 40))}
        shared = Counter(name for piece in pieces for name in candidates if piece in name)
        candidates = nsmallest(40, shared, key=lambda name: (-shared[name], abs(len(name) - len(word)), name))
    ranked = sorted((-SequenceMatcher(None, name, word).ratio(), name) for name in candidates)
    return [name for likeness, name in ranked[:3] if -likeness >= _ALIKE]

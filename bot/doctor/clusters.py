"""The checks of the clusters. Rights are tried with real reads, and nothing is written."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import TypeVar

from msgspec.structs import replace

from bot.cluster.client.api import Api
from bot.cluster.client.event_loop import call_soon, iterate, run
from bot.cluster.client.http import RequestError
from bot.cluster.client.kubeconfig import Kubeconfig
from bot.cluster.client.problems import explain, require_argocd
from bot.cluster.decode import Decoder
from bot.cluster.fleet.fetch.argocd import ArgoCDApi
from bot.cluster.fleet.fetch.objects import ObjectReader
from bot.cluster.fleet.watch.listing import Listing
from bot.cluster.kinds import ARGOCD_KINDS, EVENTS, RESOURCES, TENANT_KINDS, ApiResource
from bot.cluster.options import FleetOptions
from bot.diagnosis.argocd import awaited
from bot.diagnosis.rules.resources import is_fetched
from bot.doctor.argocd_api import check_argocd_api
from bot.doctor.check import Check
from bot.errors import UserError
from bot.model.argocd import App, AppSet
from bot.model.base import HUB, Kind, Record
from bot.model.names import name_list
from bot.model.objects import Presence
from bot.model.world import World
from bot.text.redaction import Redactor

T = TypeVar("T")

# Rights are checked before existence, so a pod that is not there gives 403 or 404 and nothing is dialled.
_NO_POD = "stepwatch-doctor-no-such-pod"
_AT_ONCE = 64  # clusters, each of which takes some 25 requests, or a whole timeout if it is silent
_MOST_LISTED = 5  # With more clusters, those that pass share one line, so that the failures can be found.
_OTHERS = "other resources in "


class _Unreadable(Exception):
    """A cluster fails for another reason than a missing right. The arguments are the cause and the remedy."""


def check_clusters(options: FleetOptions, redactor: Redactor) -> Iterator[Check]:
    try:
        kubeconfig = Kubeconfig(options.kubeconfig, options.context)
    except UserError as error:
        yield Check.failed("kubeconfig", error)
        return
    yield Check("kubeconfig", True, f"context {kubeconfig.hub.name} at {redactor.clean(kubeconfig.hub.server)}")
    hub = Api(kubeconfig, HUB, options.timeout)
    try:
        require_argocd(hub, options.argocd_places, redactor)
        yield from _rights("Argo CD's objects", hub, ARGOCD_KINDS, options.argocd_places, redactor)
        sets, apps = _watched(kubeconfig, hub, options, Decoder(redactor))
    except UserError as error:
        yield Check.failed("Argo CD", error)
    except _Unreadable as error:
        yield Check("Argo CD", False, *error.args)
    except RequestError as error:
        yield Check("Argo CD", False, *explain(hub, RESOURCES[Kind.APPLICATION], "", error, redactor))
    else:
        yield from _sets(sets, apps)
        yield from _destinations(kubeconfig, options, sets, apps, redactor)
        if options.argocd:
            yield check_argocd_api(
                ArgoCDApi(options.argocd, options.timeout, Decoder(redactor), redactor), apps, redactor
            )


def _watched(
    kubeconfig: Kubeconfig, hub: Api, options: FleetOptions, decoder: Decoder
) -> tuple[dict[str, AppSet], list[App]]:
    """The apps include those that the watched ones deploy."""

    def listed(kind: Kind) -> Iterator[Record]:
        for namespace in options.argocd_places if run(hub.serves(RESOURCES[kind])) else ():
            try:
                for records in iterate(Listing(hub, decoder, kind, namespace).pages(None)):
                    yield from records
            except RequestError as error:
                if error.status != 403:  # That was reported with the rights.
                    raise

    scope, world = options.scope, World()
    sets = {r.key: r for r in listed(Kind.APPLICATION_SET) if isinstance(r, AppSet) and scope.watches_set(r)}
    match = cache(kubeconfig.match)
    apps = [replace(r, cluster=match(r.destination)) for r in listed(Kind.APPLICATION) if isinstance(r, App)]
    world.other_apps.update({app.key: app for app in apps})
    watched = (app for app in apps if (app.set_key in sets if app.set_key else scope.watches_plain(app)))
    return sets, world.with_nested(watched)


def _sets(sets: dict[str, AppSet], apps: list[App]) -> Iterator[Check]:
    if not sets and not apps:
        remedy = "Check STEPWATCH_INCLUDE, STEPWATCH_EXCLUDE and STEPWATCH_ARGOCD_NAMESPACES, or opt plain apps in."
        yield Check("scope", None, "No ApplicationSet or Application is watched.", remedy)
        return
    yield Check("scope", True, f"sets: {len(sets)}, apps: {len(apps)}")
    with_apps = {app.set_key for app in apps}
    rolling = [app_set for key, app_set in sets.items() if app_set.steps and key in with_apps]
    idle = [app_set.name for app_set in rolling if not app_set.entries]
    if idle and len(idle) < len(rolling):
        detail = f"They are enabled, but Argo CD has recorded no progress for {name_list(idle, 3)} yet."
        yield Check("progressive syncs", None, detail, "If that lasts, see `stepwatch status` for that set's errors.")
    elif idle:
        yield Check(
            "progressive syncs",
            False,
            f"Argo CD records no progress for the RollingSync steps of {name_list(idle, 3)}.",
            'Set applicationsetcontroller.enable.progressive.syncs: "true" in argocd-cmd-params-cm and restart the '
            "ApplicationSet controller.",
        )
    elif rolling:
        yield Check("progressive syncs", True, "enabled")


def _destinations(
    kubeconfig: Kubeconfig, options: FleetOptions, sets: dict[str, AppSet], apps: list[App], redactor: Redactor
) -> Iterator[Check]:
    by_cluster: dict[str, list[App]] = defaultdict(list)
    unmatched: dict[str, int] = defaultdict(int)
    for app in apps:
        if app.cluster:
            by_cluster[app.cluster].append(app)
        else:
            unmatched[app.destination] += 1

    def check(cluster: str) -> list[Check]:
        api, tenants = Api(kubeconfig, cluster, options.timeout), by_cluster[cluster]
        probing = {key for key, app_set in sets.items() if "probe" in app_set.annotations}
        probes = any("probe" in app.annotations or app.set_key in probing for app in tenants)
        needed, subject = {name for app in tenants for name in app.namespaces}, f"cluster {api.name}"
        places = tuple(sorted(needed.intersection(options.namespaces))) if options.namespaces else ("",)
        parts = ("", "/log", "/proxy") if probes else ("", "/log")
        extras = [partial(_pod_right, api, part, min(needed, default="default")) for part in parts]
        try:
            checks = list(_rights(subject, api, TENANT_KINDS, places, redactor, extras)) if places else []
        except _Unreadable as error:
            return [Check(subject, False, *error.args)]
        if options.namespaces and (outside := sorted(needed.difference(options.namespaces))):
            detail = f"Apps deploy to {name_list(outside, 3)}, which STEPWATCH_NAMESPACES does not list."
            checks.append(Check(subject, None, detail, "List them and grant a Role in each."))
        return [*checks, *_object_rights(api, tenants, options, redactor)]

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        checks = [one for of_cluster in pool.map(check, by_cluster) for one in of_cluster]
    if len(by_cluster) > _MOST_LISTED:
        failing = {one.subject.removeprefix("cluster ").removeprefix(_OTHERS) for one in checks if not one.ok}
        checks = [one for one in checks if not one.ok]
        if fine := len(by_cluster) - len(failing):
            yield Check("clusters", True, f"all can be read in {fine:,} of {len(by_cluster):,}")
    yield from checks
    for destination, count in unmatched.items():
        yield Check(
            f"cluster {destination}",
            None,
            f"No kubeconfig context matches it, so only the hub's view is known of its apps ({count}).",
            "Add a context with that server URL or name to the kubeconfig.",
        )


def _rights(
    subject: str,
    api: Api,
    kinds: tuple[Kind, ...],
    places: tuple[str, ...],
    redactor: Redactor,
    extras: Sequence[Callable[[str], str]] = (),
) -> Iterator[Check]:
    """`extras` try further rights in a namespace, and return the name of one that is missing."""
    lacking: dict[tuple[str, ...], list[str]] = defaultdict(list)  # namespaces by what is forbidden there
    resources = [RESOURCES[kind] for kind in kinds]

    def attempt(resource: ApiResource, read: Callable[[], T]) -> T:
        try:
            return read()
        except RequestError as error:
            raise _Unreadable(*explain(api, resource, "", error, redactor)) from None

    absent = [r for r in resources if r.custom and not attempt(r, partial(run, api.serves(r)))]
    for place in places:
        missing = [attempt(r, partial(_read_right, api, r, place, watch=True)) for r in resources if r not in absent]
        if extras:
            missing.append(attempt(EVENTS, partial(_read_right, api, EVENTS, place, watch=False)))
            missing += [attempt(RESOURCES[Kind.POD], partial(extra, place)) for extra in extras]
        if any(missing):
            lacking[tuple(filter(None, missing))].append(place)
    for rights, where in lacking.items():
        role = f"a Role in {name_list(where, 3)}" if where[0] else "a ClusterRole"
        yield Check(subject, False, f"Forbidden: {', '.join(rights)}.", f"Grant these with {role}.")
    if not lacking:
        names = ", ".join(resource.name for resource in absent)
        yield Check(subject, True, "all can be read" + (f"; not installed: {names}" if absent else ""))


def _object_rights(api: Api, apps: list[App], options: FleetOptions, redactor: Redactor) -> Iterator[Check]:
    """Tries one resource of each kind that the apps list and that is fetched on demand."""
    refs = (awaited.ref_of(app, resource) for app in apps for resource in app.resources)
    readable = (ref for ref in refs if not options.namespaces or ref.namespace in options.namespaces)
    # Roles are granted for each namespace, so each is tried.
    samples = {(r.group, r.kind, r.namespace if options.namespaces else ""): r for r in readable if is_fetched(r)}
    reader = ObjectReader(Decoder(redactor), redactor)
    lookups = [(ref, reader.read(api, ref)) for ref in samples.values()]
    forbidden = {lookup.problem: ref.group for ref, lookup in lookups if lookup.presence is Presence.FORBIDDEN}
    subject = _OTHERS + api.name
    if forbidden:
        detail = f"Forbidden: get {', '.join(sorted(forbidden))}. If one holds up a rollout, it cannot be quoted."
        groups = ", ".join(sorted(set(forbidden.values()) - {""}))
        remedy = f"Add {groups} to the chart's rbac.readGroups, or to" if groups else "Upgrade the chart, or apply"
        remedy += " remote-cluster.yaml for another cluster."
        unscoped = {(r.group, r.kind) for app in apps for r in app.resources if not r.namespace}
        kinds = {ref.kind for ref, one in lookups if one.presence is Presence.FORBIDDEN and ref[:2] in unscoped}
        if options.namespaces and kinds:
            remedy += f" A Role cannot grant {name_list(sorted(kinds), 3)}, so that needs a ClusterRole of your own."
        yield Check(subject, None, detail, remedy)
    elif failed := [(ref, lookup) for ref, lookup in lookups if lookup.presence is Presence.UNREADABLE]:
        ref, lookup = failed[0]
        yield Check(subject, None, f"Cannot read {ref.title}: {lookup.problem}.", "Check the API that serves its kind.")
    elif lookups:
        yield Check(subject, True, f"{name_list(sorted({ref.kind for ref, _ in lookups}))} can be read")


def _read_right(api: Api, resource: ApiResource, namespace: str, *, watch: bool) -> str:
    verb = "list and watch" if watch else "list"
    try:
        version = run(api.can_list(resource, namespace))
        if watch:
            verb = "watch"
            call_soon(run(api.get(resource.path(namespace), {"watch": "1", "resourceVersion": version})).close)
    except RequestError as error:
        if error.status != 403:
            raise
        return f"{verb} {resource.name}"
    return ""


def _pod_right(api: Api, subresource: str, some_namespace: str, namespace: str) -> str:
    try:
        run(api.read(f"{RESOURCES[Kind.POD].path(namespace or some_namespace, _NO_POD)}{subresource}"))
    except RequestError as error:
        if error.status == 403:
            return f"get pods{subresource}"
        if error.status in (0, 401):
            raise
    return ""

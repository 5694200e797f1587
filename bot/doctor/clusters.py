"""The checks of the clusters. Rights are tried with real reads, and nothing is written."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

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
from bot.errors import UserError
from bot.model.argocd import App, AppSet
from bot.model.base import HUB, Kind, Record
from bot.model.names import name_list
from bot.model.objects import Presence
from bot.text.redaction import Redactor

# Rights are checked before existence, so a pod that is not there gives 403 or 404 and nothing is dialled.
_NO_POD = "stepwatch-doctor-no-such-pod"


@dataclass(frozen=True)
class Check:
    """One line of doctor's output: what was tried, how it went, and what to do about a failure."""

    subject: str
    ok: bool | None  # None is a warning: stepwatch runs, and sees less.
    detail: str
    remedy: str = ""

    @classmethod
    def failed(cls, subject: str, message: UserError | str) -> "Check":
        """From a message that gives the cause in its first sentence, and then the remedy."""
        cause, stop, remedy = str(message).partition(". ")
        return cls(subject, False, cause + stop.rstrip(), remedy)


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
        sets, apps = _watched(hub, options, Decoder(redactor))
    except UserError as error:
        yield Check.failed("Argo CD", error)
    except RequestError as error:
        yield Check("Argo CD", False, *explain(hub, RESOURCES[Kind.APPLICATION], "", error, redactor))
    else:
        yield from _sets(sets, apps)
        yield from _destinations(kubeconfig, options, sets, apps, redactor)
        if options.argocd:
            yield _argocd_api(ArgoCDApi(options.argocd, options.timeout, Decoder(redactor), redactor), apps, redactor)


def _watched(hub: Api, options: FleetOptions, decoder: Decoder) -> tuple[dict[str, AppSet], list[App]]:
    def listed(kind: Kind) -> Iterator[Record]:
        for namespace in options.argocd_places if run(hub.serves(RESOURCES[kind])) else ():
            try:
                for records in iterate(Listing(hub, decoder, kind, namespace).pages(None)):
                    yield from records
            except RequestError as error:
                if error.status != 403:  # That was reported with the rights.
                    raise

    scope = options.scope
    sets = {r.key: r for r in listed(Kind.APPLICATION_SET) if isinstance(r, AppSet) and scope.watches_set(r)}
    apps = [record for record in listed(Kind.APPLICATION) if isinstance(record, App)]
    return sets, [app for app in apps if (app.set_key in sets if app.set_key else scope.watches_plain(app))]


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
        if cluster := kubeconfig.match(app.destination):
            by_cluster[cluster].append(app)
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
        checks = list(_rights(subject, api, TENANT_KINDS, places, redactor, extras)) if places else []
        if options.namespaces and (outside := sorted(needed.difference(options.namespaces))):
            detail = f"Apps deploy to {name_list(outside, 3)}, which STEPWATCH_NAMESPACES does not list."
            checks.append(Check(subject, None, detail, "List them and grant a Role in each."))
        if not any(check.detail.startswith("Cannot") for check in checks):  # A dead cluster is named once.
            checks += _object_rights(api, tenants, options, redactor)
        return checks

    with ThreadPoolExecutor(8) as pool:  # A dead cluster should not make the others wait.
        for checks in pool.map(check, by_cluster):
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
    try:
        absent = [resource for resource in resources if resource.custom and not run(api.serves(resource))]
        for place in places:
            missing = [_read_right(api, r, place, watch=True) for r in resources if r not in absent]
            if extras:
                missing += [_read_right(api, EVENTS, place, watch=False), *(extra(place) for extra in extras)]
            if any(missing):
                lacking[tuple(filter(None, missing))].append(place)
    except RequestError as error:
        yield Check(subject, False, *explain(api, resources[0], "", error, redactor))
        return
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
    subject = f"other resources in {api.name}"
    if forbidden:
        detail = f"Forbidden: get {', '.join(sorted(forbidden))}. If one holds up a rollout, it cannot be quoted."
        groups = ", ".join(sorted(set(forbidden.values()) - {""}))
        remedy = f"Add {groups} to the chart's rbac.readGroups, or to" if groups else "Upgrade the chart, or apply"
        yield Check(subject, None, detail, f"{remedy} remote-cluster.yaml for another cluster.")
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


def _argocd_api(argocd: ArgoCDApi, apps: list[App], redactor: Redactor) -> Check:
    subject = "Argo CD's API"
    try:
        name = argocd.username()
        if app := next((app for app in apps if app.revisions and not app.conditions), None):
            argocd.desired(app, app.revisions)
    except RequestError as error:
        remedies = {
            401: "Make a new token with `argocd account generate-token` and set STEPWATCH_ARGOCD_TOKEN.",
            403: "Give its account `applications, get` and `logs, get` in argocd-rbac-cm.",
        }
        remedy = remedies.get(error.status, "Check its URL, and STEPWATCH_ARGOCD_CA_FILE for a private authority.")
        return Check(subject, False, f"Cannot use it: {error.redacted(redactor)}.", remedy)
    return Check(subject, True, f"signed in as {name}")

"""Reads what is not watched, from wherever it can be had. Any thread may call."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from bot.cluster.client.api import Api
from bot.cluster.client.http import RequestError
from bot.cluster.client.problems import explain
from bot.cluster.fleet.fetch import probe, reader
from bot.cluster.fleet.fetch.argocd import ArgoCDApi
from bot.cluster.fleet.fetch.objects import ObjectReader
from bot.cluster.fleet.fetch.passing_logs import PassingLogs
from bot.cluster.fleet.watch.watcher import WatchContext
from bot.cluster.kinds import EVENTS
from bot.cluster.logs import summary
from bot.errors import LogUnavailable, UserError
from bot.model.base import ObjectRef
from bot.model.evidence import Desired, DesiredRef, Event, HookLogRef, Log, LogRef, ProbeRef, ProbeResult, relay_cluster
from bot.model.objects import Lookup, ObjectRequest, Presence, TreeNode
from bot.model.tracking import app_of_hook
from bot.model.workloads import Run
from bot.model.world import World


@dataclass(frozen=True)
class EvidenceReader:
    """Reads logs, events, objects, probes and manifests. Nothing is read that does not belong to a watched app."""

    world: World
    context: WatchContext
    api_of: Callable[[str, str | None], Api | None]  # by cluster and namespace, None for an object without one
    argocd: ArgoCDApi | None
    objects: ObjectReader
    passing: PassingLogs

    def log(self, ref: LogRef | HookLogRef, end: Run | None = None, lines: int = reader.WHOLE_LOG) -> tuple[Log, str]:
        """The log's summary, which holds the error if there is one, and its text."""
        run = ref if isinstance(ref, LogRef) else _placeholder(ref)
        # The Job may be deleted while its log is read, or may arrive only then, so the proof is sought twice.
        app = app_of_hook(self.world, run)
        try:
            if isinstance(ref, HookLogRef):
                run, end = self._argocd_for(run)[0].hook_run(ref)
            if api := self.api_of(run.cluster, run.namespace):
                pod = self.world.objects(run.cluster, run.namespace).pods.get(run.pod)
                text, end = reader.read_log(api, pod, run, lines, self.context.decoder, self.context.redactor)
            else:
                argocd, app_key = self._argocd_for(run)
                text = argocd.read_log(app_key, run)
        except LogUnavailable as error:
            return summary(run, end, time.time(), error=str(error)), ""
        app = app or app_of_hook(self.world, run)
        passing = self.passing.at_hand(app, run, text)
        return replace(summary(run, end, time.time(), text=text, passing=passing), app=app), text

    def text(self, ref: LogRef | HookLogRef) -> str:
        """The whole log. Raises LogUnavailable."""
        found, text = self.log(ref)
        if found.error:
            raise LogUnavailable(found.error)
        return text

    def events(self, cluster: str, namespace: str) -> tuple[Event, ...]:
        """Raises UserError."""
        if (api := self.api_of(cluster, namespace)) is None:
            raise UserError(f"Namespace {namespace} of cluster {cluster} is not watched, so its events are not read.")
        try:
            return reader.read_events(api, namespace, self.context.decoder)
        except RequestError as error:
            raise UserError(" ".join(explain(api, EVENTS, namespace, error, self.context.redactor))) from None

    def lookup(self, request: ObjectRequest) -> Lookup:
        if (api := self.api_of(request.cluster, request.ref.namespace or None)) is None:
            return Lookup(Presence.UNREADABLE, problem="its namespace is not watched")
        return self.objects.read(api, request.ref)

    def lookups(self, cluster: str, refs: Iterable[ObjectRef]) -> dict[ObjectRef, Lookup]:
        """Those of these objects of one kind that a list finds."""
        api, watched = self.api_of(cluster, None), {ref for ref in refs if self.api_of(cluster, ref.namespace or None)}
        return self.objects.read_many(api, watched) if api and watched else {}

    def answer(self, ref: ProbeRef) -> ProbeResult:
        api = self.api_of(ref.cluster, ref.namespace)
        pod = self.world.objects(ref.cluster, ref.namespace).pods.get(ref.pod)
        if api is None or pod is None or pod.uid != ref.pod_uid:
            return ProbeResult(time.time(), error="the pod is gone")
        return probe.ask(api, ref, self.context.redactor)

    def desired(self, ref: DesiredRef) -> Desired | None:
        """Raises RequestError."""
        app = self.world.app(f"{ref.app_namespace}/{ref.app}")
        return self.argocd.desired(app, ref.revisions) if self.argocd and app and ref.revisions else None

    def tree(self, app_key: str) -> tuple[TreeNode, ...] | None:
        """Raises RequestError."""
        app = self.world.apps.get(app_key)
        return self.argocd.tree(app) if self.argocd and app else None

    def _argocd_for(self, ref: LogRef) -> tuple[ArgoCDApi, str]:
        app_key = ref.cluster.removeprefix(relay_cluster(""))
        if self.world.app(app_key) is None:
            raise LogUnavailable("it belongs to no watched app")
        if self.argocd is None:
            raise LogUnavailable("there is no access to its cluster, and no Argo CD token")
        return self.argocd, app_key


def _placeholder(ref: HookLogRef) -> LogRef:
    """The reference under which a hook's log is kept while no pod of it is known."""
    cluster = relay_cluster(f"{ref.app_namespace}/{ref.app}")
    return LogRef(cluster, ref.namespace, ref.name, pod_uid="", container="", owner=ref.name)

"""Argo CD's own API, for what no cluster object says: what Git wants, the health of each resource, and
logs in clusters without access."""

import json
import time
from collections.abc import AsyncGenerator, Iterator
from typing import TypeVar
from urllib.parse import quote

from kubernetes.client import Configuration
from msgspec.structs import replace

from bot.cluster.client import event_loop, http
from bot.cluster.client.api import LARGEST_OBJECT
from bot.cluster.client.http import HttpReply, Query, RequestError
from bot.cluster.client.pools import Transport
from bot.cluster.decode import Decoder, Wire, parse
from bot.cluster.fleet.fetch.reader import LOG_SECONDS, WHOLE_LOG, read_tail
from bot.cluster.logs import locate
from bot.cluster.options import ArgoCDAccess
from bot.errors import LogUnavailable
from bot.model.argocd import App
from bot.model.base import ObjectRef
from bot.model.evidence import Desired, DesiredWorkload, HookLogRef, LogRef, relay_cluster, runs
from bot.model.objects import TreeNode
from bot.model.workloads import Pod, Run, Workload
from bot.text.redaction import Redactor

W = TypeVar("W", bound=Wire)

_BACKOFF_SECONDS = 10  # After no answer, the requests in the queue fail at once instead of timing out in turn.
_LONGEST_SUBJECT = 200
_LONGEST_MESSAGE = 1000
_MOST_NODES = 100
_DEEPEST = 10


class _UserInfo(Wire, frozen=True):
    logged_in: bool = False
    username: str = ""


class _CanI(Wire, frozen=True):
    value: str = ""


class _Manifests(Wire, frozen=True):
    manifests: tuple[str, ...] | None = None


class _Manifest(Wire, frozen=True):
    manifest: str = ""


class _Commit(Wire, frozen=True):
    author: str = ""
    message: str = ""


class _Reference(Wire, frozen=True):
    kind: str = ""
    namespace: str = ""
    name: str = ""
    group: str = ""

    @property
    def ref(self) -> ObjectRef:
        return ObjectRef(self.group, self.kind, self.namespace, self.name)


class _Health(Wire, frozen=True):
    status: str = ""
    message: str = ""


class _Node(_Reference, frozen=True):
    health: _Health = _Health()
    parent_refs: tuple[_Reference, ...] = ()
    created_at: str = ""


class _Tree(Wire, frozen=True):
    nodes: tuple[_Node, ...] = ()


class _LogEntry(Wire, frozen=True):
    content: str = ""
    last: bool = False


class _Error(Wire, frozen=True):
    message: str = ""


class _Line(Wire, frozen=True):
    result: _LogEntry = _LogEntry()
    error: _Error | None = None


class ArgoCDApi:
    """Only ever sends GET. Any thread may use it."""

    def __init__(self, access: ArgoCDAccess, timeout: float, decoder: Decoder, redactor: Redactor) -> None:
        self._url = (access.url if "://" in access.url else f"https://{access.url}").rstrip("/")
        self._settings = settings = Configuration(host=self._url)
        settings.verify_ssl, settings.ssl_ca_cert = not access.insecure, access.ca_file or None
        self._transport: Transport | None = None
        self._headers = [("Authorization", f"Bearer {access.token.strip()}")]
        self._timeout, self._decoder, self._redactor = timeout, decoder, redactor
        self._last_failure: tuple[float, str] = (float("-inf"), "")

    def username(self) -> str:
        """Raises RequestError, also for a token that is not accepted."""
        session = self._read("session/userinfo", {}, _UserInfo)
        if not session.logged_in:
            raise RequestError("the token is not accepted", 401)
        return self._redactor.clean(session.username)

    def may_read_logs(self, app: App) -> bool:
        """Raises RequestError."""
        return self._read(f"account/can-i/logs/get/{quote(app.project)}/{quote(app.name)}", {}, _CanI).value == "yes"

    def desired(self, app: App, revisions: tuple[str, ...]) -> Desired:
        """Raises RequestError."""
        positions = [str(position + 1) for position in range(len(revisions))]
        query: Query = {"revisions": list(revisions), "sourcePositions": positions}
        if len(revisions) == 1:
            query = {**query, "revision": revisions[0]}  # An app with `source` reads one, with `sources` the other.
        workloads = []
        for manifest in self._of_app(app.key, "manifests", query, _Manifests).manifests or ():
            _, found = self._decoder.decode(manifest.encode()) or (None, None)
            if isinstance(found, Workload):
                namespace = found.namespace or app.destination_namespace
                labels = dict(found.template_labels)
                workloads.append(DesiredWorkload(found.kind.value, namespace, found.name, found.template, labels))
        commit = self._commit(app, revisions)
        subject = self._redactor.clean(commit.message).strip().partition("\n")[0]
        author = self._redactor.clean(commit.author.partition("<")[0]).strip()
        return Desired(revisions, tuple(workloads), subject[:_LONGEST_SUBJECT], author[:_LONGEST_SUBJECT])

    def tree(self, app: App) -> tuple[TreeNode, ...]:
        """Returns what is not Healthy, and what descends from that and has no health. Raises RequestError."""
        nodes = {node.ref: node for node in self._of_app(app.key, "resource-tree", {}, _Tree).nodes}
        own, kept = {resource.ref for resource in app.resources}, []
        for ref, node in nodes.items():
            root = node
            for _ in range(_DEEPEST):
                if root.ref not in own:
                    root = next((nodes[parent.ref] for parent in root.parent_refs if parent.ref in nodes), root)
            if (node.health.status or root.health.status) not in ("", "Healthy"):
                message = self._redactor.clean(node.health.message)[:_LONGEST_MESSAGE]
                kept.append(TreeNode(ref, root.ref, node.health.status, message))
        kept.sort(key=lambda node: (node.ref != node.root, not node.health, node.ref))
        return tuple(kept[:_MOST_NODES])

    def hook_run(self, ref: HookLogRef) -> tuple[LogRef, Run | None]:
        """The run that best tells what became of the hook. Raises LogUnavailable."""
        app_key, hook = f"{ref.app_namespace}/{ref.app}", ObjectRef(ref.group, ref.kind, ref.namespace, ref.name)
        try:
            nodes = self._of_app(app_key, "resource-tree", {}, _Tree).nodes
        except RequestError as error:
            raise self._unavailable(error) from None
        pods = [n for n in nodes if n.kind == "Pod" and any(item.ref == hook for item in (n, *n.parent_refs))]
        if not pods:
            raise LogUnavailable("Argo CD sees no pod of this hook")
        pod = self._pod(app_key, ref.namespace, max(pods, key=lambda node: node.created_at).name)
        sidecars = {container.name for container in pod.spec.containers if container.sidecar}
        found = runs(relay_cluster(app_key), pod)
        if not found:
            raise LogUnavailable("it has not started")
        run, end = max(
            found, key=lambda r: (r[0].container not in sidecars, bool(r[1] and r[1].exit_code), not r[1], r[0].run)
        )
        return replace(run, owner=ref.name), end

    def read_log(self, app_key: str, ref: LogRef) -> str:
        """Raises LogUnavailable."""
        previous, _ = locate(self._pod(app_key, ref.namespace, ref.pod), ref)
        query = {"namespace": ref.namespace, "podName": ref.pod, "container": ref.container}
        query |= {"tailLines": str(WHOLE_LOG), "previous": str(previous).lower(), "follow": "false"}

        async def batches() -> AsyncGenerator[list[bytes]]:
            with await self._get(*_in_app(app_key, "logs", query)) as reply:
                async for lines in reply.lines(LARGEST_OBJECT, LOG_SECONDS):
                    yield lines

        def contents() -> Iterator[bytes]:
            for line in (parse(raw, _Line) for lines in event_loop.iterate(batches()) for raw in lines):
                if line.error:
                    raise RequestError(line.error.message, 500)
                if not line.result.last:
                    yield f"{line.result.content}\n".encode()

        try:
            return read_tail(contents(), WHOLE_LOG, self._redactor)
        except RequestError as error:
            raise self._unavailable(error) from None

    def _commit(self, app: App, revisions: tuple[str, ...]) -> _Commit:
        """Of the first Git source that has moved. A chart's version has no commit."""
        in_git = [i for i, source in enumerate(app.sources[: len(revisions)]) if not source.chart]
        in_git.sort(key=lambda i: revisions[i] in app.deployed_revisions)
        if not in_git:
            return _Commit()
        path = f"revisions/{quote(revisions[in_git[0]], safe='')}/metadata"
        try:
            return self._of_app(app.key, path, {"sourceIndex": in_git[0]}, _Commit)
        except RequestError:
            return _Commit()  # The images are worth having without it.

    def _pod(self, app_key: str, namespace: str, name: str) -> Pod:
        query = {"namespace": namespace, "resourceName": name, "version": "v1", "group": "", "kind": "Pod"}
        try:
            manifest = self._of_app(app_key, "resource", query, _Manifest).manifest
        except RequestError as error:
            if error.status not in (400, 404):
                raise self._unavailable(error) from None
            manifest = ""
        _, pod = self._decoder.decode(manifest.encode()) or (None, None)
        if not isinstance(pod, Pod):
            raise LogUnavailable("its pod is gone")
        return pod

    def _unavailable(self, error: RequestError) -> LogUnavailable:
        return LogUnavailable(f"Argo CD's API does not give it: {error.redacted(self._redactor)}")

    def _of_app(self, app_key: str, path: str, query: Query, shape: type[W]) -> W:
        return self._read(*_in_app(app_key, path, query), shape)

    def _read(self, path: str, query: Query, shape: type[W]) -> W:
        async def body() -> bytes:
            with await self._get(path, query) as reply:
                return await reply.read(LARGEST_OBJECT, LOG_SECONDS)

        try:
            document = json.loads(event_loop.run(body()))
        except (ValueError, RecursionError):
            document = None
        if not isinstance(document, dict):  # Such as a login page, which must not read as "Git wants nothing".
            raise RequestError("it does not answer as Argo CD's API does")
        return parse(document, shape)

    async def _get(self, path: str, query: Query) -> HttpReply:
        since, reason = self._last_failure
        if time.monotonic() - since < _BACKOFF_SECONDS:
            raise RequestError(reason)
        try:
            self._transport = self._transport or http.transport_of(self._settings)
            return await http.get(self._transport, f"{self._url}/api/v1/{path}", query, self._headers, self._timeout)
        except RequestError as error:
            if not error.status and not error.dropped:
                self._last_failure = time.monotonic(), str(error)
                self._transport = None  # The authority's file may have been renewed.
            raise


def _in_app(app_key: str, path: str, query: Query) -> tuple[str, Query]:
    namespace, _, name = app_key.partition("/")
    return f"applications/{quote(name, safe='')}/{path}", {**query, "appNamespace": namespace}

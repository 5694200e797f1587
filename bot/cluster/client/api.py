"""One cluster's API server. The `kubernetes` package supplies TLS and proxies; its models are never built."""

import mmap
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import msgspec
import urllib3
from kubernetes.client import Configuration
from kubernetes.config import ConfigException
from kubernetes.config.kube_config import KubeConfigLoader

from bot.cluster.client import http
from bot.cluster.client.discovery import Discovery
from bot.cluster.client.http import HttpReply, Query, RequestError
from bot.cluster.client.impersonation import impersonation_headers
from bot.cluster.client.kubeconfig import Context, Kubeconfig
from bot.cluster.client.plugins import Issued, run_plugin
from bot.cluster.client.pools import open_pool
from bot.cluster.kinds import ApiResource
from bot.model.base import HUB
from bot.text import nesting

T = TypeVar("T")

LARGEST_OBJECT = 32_000_000  # etcd takes 1.5 MB by default.
_LARGEST_PAGE = 256_000_000
_PAGE_SECONDS = 120
_PAGES_AT_ONCE = 3
_IDLE_CONNECTIONS = 24
_REREAD_SECONDS = 60  # As client-go does with a token file.
_RENEW_AT_MOST_EVERY = 1.0
_TRANSPORT = ("host", "proxy", "verify_ssl", "tls_server_name", "ssl_ca_cert", "cert_file", "key_file")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")

_LOADING = threading.Lock()  # The loader keeps certificates in temporary files, through a global table.


class _ListMetadata(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    next_page: str = msgspec.field(default="", name="continue")


class Page(msgspec.Struct):
    metadata: _ListMetadata
    items: list[msgspec.Raw] | None = None
    pruned: bool = False  # Some item was nested too deeply, and has lost that part.


@dataclass(frozen=True)
class _Session:
    server: str
    transport: tuple[Any, ...]
    pool: urllib3.PoolManager
    headers: urllib3.HTTPHeaderDict = field(repr=False)


class Api:
    """Only ever sends GET. Any thread may use it, and every method raises RequestError."""

    def __init__(self, kubeconfig: Kubeconfig, cluster: str, timeout: float) -> None:
        self.cluster = cluster
        self.name = kubeconfig.hub.name if cluster == HUB else cluster
        self.timeout = timeout
        self.answered = time.monotonic()
        self.discovery = Discovery(self.read)
        self._kubeconfig = kubeconfig
        self._paging = threading.Semaphore(_PAGES_AT_ONCE)
        self._lock = threading.Lock()
        self._session: _Session | None = None
        self._failure: RequestError | None = None
        self._issued: tuple[object, Issued] | None = None
        self._renewed = self._expires = float("-inf")

    def get(
        self, path: str, query: Query | None = None, *, wait: float = 0, accept: str = "application/json"
    ) -> HttpReply:
        """`wait` is how long the server may stay silent, if not the usual time."""
        timeout = urllib3.Timeout(connect=self.timeout, read=wait or self.timeout)
        session, retried = self._current(), False
        while True:
            try:
                reply = http.get(
                    session.pool, session.server + path, query or {}, session.headers | {"Accept": accept}, timeout
                )
            except RequestError as error:
                if not error.status:
                    session.pool.clear()  # The idle connections are likely as dead as this one.
                if retried or not (error.dropped or error.status == 401):
                    raise
                session, retried = self._current(refused=session if error.status else None), True
            else:
                self.answered = time.monotonic()
                return reply

    def read(self, path: str) -> bytes:
        with self.get(path) as reply:
            return reply.read(LARGEST_OBJECT, self.timeout)

    def pages(self, resource: ApiResource, namespace: str, read: Callable[[Page], T]) -> Iterator[T]:
        """What `read` makes of each page. Only a few pages are held at once, however many kinds are listed."""
        query: dict[str, str | int] = {"limit": resource.page_size}
        while query.get("continue") != "":
            with self.get(resource.path(namespace), query) as reply, self._paging:
                page = self._page(reply)
                query["continue"], made = page.metadata.next_page, read(page)
                del page
            yield made

    def can_list(self, resource: ApiResource, namespace: str) -> str:
        """Returns the version that a watch would start from."""
        with self.get(resource.path(namespace), {"limit": 1}) as reply:
            return self._page(reply).metadata.resource_version

    def list_one(self, resource: ApiResource, namespace: str, name: str) -> bytes | None:
        """Reads one object with the right to list. Returns None if it does not exist."""
        with self.get(resource.path(namespace), {"fieldSelector": f"metadata.name={name}"}) as reply:
            return next(map(bytes, self._page(reply).items or ()), None)

    def serves(self, resource: ApiResource) -> bool:
        """Asks discovery, which needs no rights, while a list is forbidden before it is found missing."""
        return self.discovery.serves(resource)

    def close(self) -> None:
        if self._session:
            self._session.pool.clear()

    def _page(self, reply: HttpReply) -> Page:
        # Mapped memory goes back to the system with the page, while malloc would keep megabytes for every thread.
        body = mmap.mmap(-1, _LARGEST_PAGE, flags=mmap.MAP_PRIVATE)
        for chunk in reply.chunks(_PAGE_SECONDS, bulk=True):
            if body.tell() + len(chunk) > _LARGEST_PAGE:
                raise RequestError(f"one page of the list is larger than the limit of {_LARGEST_PAGE:,} bytes")
            body.write(chunk)
        self.answered = time.monotonic()
        try:
            return _decode_page(memoryview(body)[: body.tell()])
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise RequestError("it does not answer as Kubernetes does", lasting=True) from None

    def _current(self, refused: _Session | None = None) -> _Session:
        with self._lock:
            may_renew = time.monotonic() - self._renewed >= _RENEW_AT_MOST_EVERY
            if refused is not None and refused is self._session and may_renew:
                self._issued, self._expires = None, 0
            if time.monotonic() >= self._expires:
                try:
                    self._session, self._failure = self._open(), None
                    left = self._issued[1].expires - time.time() if self._issued else float("inf")
                    lifetime = min(_REREAD_SECONDS, max(left / 2, _RENEW_AT_MOST_EVERY))
                except RequestError as error:
                    self._failure, lifetime = error, _RENEW_AT_MOST_EVERY
                self._renewed = time.monotonic()
                self._expires = self._renewed + lifetime
            if self._failure or self._session is None:
                raise RequestError(str(self._failure), 401)
            return self._session

    def _open(self) -> _Session:
        self._kubeconfig.reload()
        if (context := self._kubeconfig.context(self.cluster)) is None:
            raise RequestError("its context has left the kubeconfig", 401)
        settings = _settings(context, self._user(context))
        headers = urllib3.HTTPHeaderDict([("User-Agent", "stepwatch"), *impersonation_headers(context.user)])
        if token := settings.api_key.get("BearerToken"):
            headers["Authorization"] = token.strip()
        transport = tuple(getattr(settings, name) for name in _TRANSPORT)
        if self._session and self._session.transport == transport:
            return _Session(settings.host, transport, self._session.pool, headers)
        try:
            return _Session(settings.host, transport, open_pool(settings), headers)
        except (ImportError, urllib3.exceptions.HTTPError):
            raise RequestError("its proxy cannot be used; give an http:// or https:// one", 401) from None

    def _user(self, context: Context) -> dict[str, Any]:
        user = {key: value for key, value in context.user.items() if key not in ("exec", "tokenFile")}
        if path := context.user.get("tokenFile"):
            try:
                return user | {"token": Path(path).read_text(encoding="utf-8-sig", errors="replace").strip()}
            except OSError as error:
                raise RequestError(f"the token file {path} cannot be read: {error.strerror}", 401) from None
        if "token" in user or not (plugin := context.user.get("exec")):
            return user
        if not self._issued or self._issued[0] != plugin or self._issued[1].expires - time.time() < _REREAD_SECONDS:
            self._issued = plugin, run_plugin(context, 2 * self.timeout)
        return user | self._issued[1].user


def _decode_page(body: memoryview) -> Page:
    try:
        return msgspec.json.decode(body, type=Page)
    except RecursionError:
        return msgspec.structs.replace(msgspec.json.decode(nesting.prune(bytes(body)), type=Page), pruned=True)


def _settings(context: Context, user: dict[str, Any]) -> Any:
    config = {
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": context.cluster | {"server": context.server}}],
        "users": [{"name": "it", "user": user}],
    }
    settings = Configuration()
    try:
        with _LOADING:
            KubeConfigLoader(config).load_and_set(settings)  # type: ignore[no-untyped-call]
        local = context.name == HUB or urlsplit(context.server).hostname in _LOOPBACK
    except OSError as error:
        raise RequestError(f"its certificates need a writable temporary folder: {error.strerror}", 401) from None
    except (ConfigException, ValueError, TypeError, AttributeError) as error:
        missing = str(error).startswith("File does not exist")
        raise RequestError(str(error) if missing else "its entry in the kubeconfig is not valid", 401) from None
    if "proxy-url" in context.cluster:
        settings.no_proxy = None
    elif local:
        settings.proxy = None  # HTTPS_PROXY is there for Slack, and a proxy cannot reach these.
    settings.keep_alive = True
    settings.connection_pool_maxsize = _IDLE_CONNECTIONS
    return settings

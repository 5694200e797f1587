"""Signs in to one cluster as its context says, and renews that. The `kubernetes` package reads the context."""

import asyncio
import time
from base64 import b64decode
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any
from urllib.parse import urlsplit

from kubernetes.client import Configuration
from kubernetes.config import ConfigException
from kubernetes.config.kube_config import KubeConfigLoader

from bot.cluster.client import event_loop
from bot.cluster.client.http import RequestError, transport_of
from bot.cluster.client.impersonation import impersonation_headers
from bot.cluster.client.kubeconfig import Context, Kubeconfig
from bot.cluster.client.plugins import Issued, run_plugin
from bot.cluster.client.pools import Transport
from bot.model.base import HUB

_REREAD_SECONDS = 60  # As client-go does with a token file.
_RENEW_AT_MOST_EVERY = 1.0
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Session:
    server: str
    transport: Transport
    headers: list[tuple[str, str]] = field(repr=False)


class Credentials:
    def __init__(self, kubeconfig: Kubeconfig, cluster: str, timeout: float) -> None:
        self._kubeconfig, self._cluster, self._timeout = kubeconfig, cluster, timeout
        self._lock = asyncio.Lock()
        self._session: Session | None = None
        self._failure: RequestError | None = None
        self._issued: tuple[object, Issued] | None = None
        self._renewed = self._expires = float("-inf")

    async def current(self, refused: Session | None = None) -> Session:
        """`refused` is a session that the cluster has just answered with 401. Raises RequestError."""
        async with self._lock:
            may_renew = time.monotonic() - self._renewed >= _RENEW_AT_MOST_EVERY
            if refused is not None and refused is self._session and may_renew:
                self._issued, self._expires = None, 0
            if time.monotonic() >= self._expires:
                try:
                    self._session, self._failure = await event_loop.in_thread(self._open), None
                    left = self._issued[1].expires - time.time() if self._issued else float("inf")
                    lifetime = min(_REREAD_SECONDS, max(left / 2, _RENEW_AT_MOST_EVERY))
                except RequestError as error:
                    self._failure, lifetime = error, _RENEW_AT_MOST_EVERY
                self._renewed = time.monotonic()
                self._expires = self._renewed + lifetime
            if self._failure or self._session is None:
                raise RequestError(str(self._failure), self._failure.status if self._failure else 401, lasting=True)
            return self._session

    def _open(self) -> Session:
        self._kubeconfig.reload()
        if (context := self._kubeconfig.context(self._cluster)) is None:
            raise RequestError("its context has left the kubeconfig", 401)
        with ExitStack() as files:
            settings = _settings(context, self._user(context), files)
            transport = transport_of(settings)
        headers = list(impersonation_headers(context.user))
        if token := settings.api_key.get("BearerToken"):
            headers.append(("Authorization", token.strip()))
        return Session(settings.host, transport, headers)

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
            self._issued = plugin, run_plugin(context, 2 * self._timeout)
        return user | self._issued[1].user


def _settings(context: Context, user: dict[str, Any], files: ExitStack) -> Any:
    settings = Configuration()
    try:
        config = {
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [{"name": "it", "cluster": _with_files(context.cluster, files) | {"server": context.server}}],
            "users": [{"name": "it", "user": _with_files(user, files)}],
        }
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
    return settings


def _with_files(entry: dict[str, Any], files: ExitStack) -> dict[str, Any]:
    """Moves inline certificates to temporary files. The loader's own would keep every renewed key until the exit."""
    entry = dict(entry)
    for name in ("certificate-authority", "client-certificate", "client-key"):
        if data := entry.pop(f"{name}-data", None):
            file = files.enter_context(NamedTemporaryFile(buffering=0))  # noqa: SIM115
            file.write(b64decode(data))
            entry[name] = file.name
    return entry

"""Finds the hub and the other clusters in the kubeconfig, or in the pod's service account."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from bot.cluster.destinations import canonical
from bot.errors import UserError
from bot.model.base import HUB

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_FILE_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_TLS_KEYS = ("certificate-authority", "certificate-authority-data", "insecure-skip-tls-verify", "tls-server-name")


@dataclass(frozen=True)
class Context:
    """`cluster` and `user` are the kubeconfig's own sections, with their paths made absolute."""

    name: str
    cluster_name: str
    namespace: str
    cluster: dict[str, Any] = field(repr=False)
    user: dict[str, Any] = field(repr=False)

    @property
    def server(self) -> str:
        """An address without a scheme is plain HTTP only if there is nothing to protect and nothing to verify."""
        address = str(self.cluster.get("server") or "").strip().rstrip("/")
        if not address or "://" in address:
            return address
        secure = self.user or any(self.cluster.get(key) for key in _TLS_KEYS)
        return f"{'https' if secure else 'http'}://{address}"


class Kubeconfig:
    """Clusters go by their context's name, but for the hub, which is HUB."""

    def __init__(self, paths: str, hub: str) -> None:
        """Raises UserError."""
        self._shown = paths or os.environ.get("KUBECONFIG") or "~/.kube/config"
        self._paths = [Path(os.path.expanduser(path)) for path in self._shown.split(os.pathsep) if path]  # noqa: PTH111
        if paths and not any(os.path.exists(path) for path in self._paths):  # noqa: PTH110 - it never raises
            raise UserError(f"There is no kubeconfig at {paths}. Correct --kubeconfig or STEPWATCH_KUBECONFIG.")
        self._stamps = self._stamp()
        current, contexts = _read(self._paths)
        self._hub_name = hub or current or HUB
        self._use(contexts)

    def context(self, cluster: str) -> Context | None:
        return self._contexts.get(cluster)

    @property
    def hub(self) -> Context:
        return self._contexts[HUB]

    def match(self, destination: str) -> str | None:
        """The cluster that a destination's server URL or name stands for."""
        return self._matches.get(canonical(destination))

    def reload(self) -> None:
        """Takes up a changed file, as a mounted Secret changes. One that is broken or half written is left alone."""
        if (stamps := self._stamp()) != self._stamps:
            with suppress(UserError):
                self._use(_read(self._paths)[1])
                self._stamps = stamps

    def _stamp(self) -> list[tuple[int, int, int]]:
        stamps = []
        for path in self._paths:
            with suppress(OSError):
                stat = path.stat()
                stamps.append((stat.st_ino, stat.st_mtime_ns, stat.st_size))
        return stamps

    def _use(self, contexts: dict[str, Context]) -> None:
        hub = contexts.get(self._hub_name) or (_service_account() if self._hub_name == HUB else None)
        if hub is None:
            raise UserError(self._no_hub(list(contexts)))
        if not hub.server:
            raise UserError(f"The context {hub.name} in {self._shown} names no cluster with a server. Repair it.")
        clusters = {HUB: hub} | {n: c for n, c in contexts.items() if c is not hub and n != HUB and c.server}
        # Of two contexts for one server the first wins, and a context's own name wins over its cluster's.
        matches: dict[str, str] = {}
        for name, context in reversed(clusters.items()):
            for alias in (canonical(context.server), canonical(str(context.cluster["server"])), context.cluster_name):
                matches[alias] = name
        self._matches = matches | {context.name: name for name, context in clusters.items()} | {HUB: HUB}
        self._contexts = clusters

    def _no_hub(self, known: list[str]) -> str:
        if not known:
            return (
                f"No kubeconfig with a context was found at {self._shown}, and this is not a pod with a service "
                "account. Set KUBECONFIG to the file that kubectl uses."
            )
        lacks = "no current context" if self._hub_name == HUB else f"no context {self._hub_name!r}"
        choices = ", ".join(known[:8]) + (", …" if len(known) > 8 else "")
        return f"The kubeconfig {self._shown} has {lacks}. Set STEPWATCH_CONTEXT or --context to one of: {choices}."


def _service_account() -> Context | None:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    try:
        namespace = (SERVICE_ACCOUNT / "namespace").read_text().strip() if host else ""
    except OSError:
        return None
    if not host:
        return None
    cluster = {
        "server": f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
        "certificate-authority": str(SERVICE_ACCOUNT / "ca.crt"),
    }
    return Context(HUB, HUB, namespace, cluster, {"tokenFile": str(SERVICE_ACCOUNT / "token")})


def _read(paths: list[Path]) -> tuple[str, dict[str, Context]]:
    """Merges as kubectl does: the first file to name a thing wins. The client library lets the last one choose."""
    current = ""
    sections: dict[str, dict[str, dict[str, Any]]] = {"cluster": {}, "user": {}, "context": {}}
    for path in paths:
        config = _load(path)
        current = current or str(config.get("current-context") or "")
        for section, entries in sections.items():
            listed = config.get(f"{section}s")
            for entry in listed if isinstance(listed, list) else ():
                if isinstance(entry, dict) and isinstance(entry.get(section), dict):
                    entries.setdefault(
                        str(entry.get("name")), _with_absolute_paths(entry[section], path.absolute().parent)
                    )
    return current, {
        name: Context(
            name=name,
            cluster_name=str(context.get("cluster")),
            namespace=str(context.get("namespace") or "default"),
            cluster=sections["cluster"].get(str(context.get("cluster")), {}),
            user=sections["user"].get(str(context.get("user")), {}),
        )
        for name, context in sections["context"].items()
    }


def _load(path: Path) -> dict[str, Any]:
    try:
        config = yaml.safe_load(path.read_bytes()) or {}
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise UserError(
            f"Cannot read the kubeconfig {path}: {error.strerror}. Correct the path or its rights."
        ) from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:
        # The parser's own message quotes the line, which may hold a token.
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise UserError(
            f"The kubeconfig {path} is not valid YAML{where}. Check it with `kubectl config view`."
        ) from None
    if not isinstance(config, dict):
        raise UserError(f"{path} is not a kubeconfig. If it is base64, decode it first.")
    return config


def _with_absolute_paths(section: dict[str, Any], folder: Path) -> dict[str, Any]:
    section = {key: value for key, value in section.items() if value not in (None, "")}
    section |= {key: str(folder / str(section[key])) for key in _FILE_KEYS if key in section}
    plugin = section.get("exec")
    if isinstance(plugin, dict) and os.sep in (command := str(plugin.get("command"))):
        section["exec"] = plugin | {"command": str(folder / command)}
    return section

"""Runs a kubeconfig's exec plugin.

The client library's own runner has no timeout, never renews after a 401, and goes on without credentials if it fails.
"""

import json
import os
import subprocess
from base64 import b64encode
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from bot.cluster.client.http import RequestError
from bot.cluster.client.kubeconfig import Context


@dataclass(frozen=True)
class Issued:
    user: dict[str, str] = field(repr=False)  # as a kubeconfig would hold them
    expires: float


def run_plugin(context: Context, timeout: float) -> Issued:
    plugin = context.user["exec"]
    try:
        argv = [str(word) for word in (plugin["command"], *(plugin.get("args") or ()))]
        env = {str(variable["name"]): str(variable["value"]) for variable in plugin.get("env") or ()}
    except (KeyError, TypeError):
        raise RequestError("the kubeconfig's exec section lacks a command, or has a broken env", 401) from None
    name = f"the credential plugin {Path(argv[0]).name}"
    env = {**os.environ, **env, "KUBERNETES_EXEC_INFO": json.dumps(_request(plugin, context.cluster))}
    try:
        done = subprocess.run(
            argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout, check=False
        )
    except subprocess.TimeoutExpired:
        raise RequestError(f"{name} did not finish in {timeout:g} s", 401) from None
    except OSError as error:
        raise RequestError(f"{name} cannot be run: {error.strerror}", 401) from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise RequestError(f"{name} exited {done.returncode}" + (f": {said}" if said else ""), 401)
    try:
        return _issued(json.loads(done.stdout)["status"])
    except (ValueError, KeyError, TypeError, AttributeError):
        raise RequestError(f"{name} printed no ExecCredential", 401) from None


def _request(plugin: dict[str, Any], cluster: dict[str, Any]) -> dict[str, Any]:
    spec: dict[str, Any] = {"interactive": False}
    if plugin.get("provideClusterInfo"):
        keys = ("server", "tls-server-name", "insecure-skip-tls-verify", "certificate-authority-data", "proxy-url")
        spec["cluster"] = {key: cluster[key] for key in keys if key in cluster}
        for extension in cluster.get("extensions", ()):
            if isinstance(extension, dict) and extension.get("name") == "client.authentication.k8s.io/exec":
                spec["cluster"]["config"] = extension.get("extension")
    return {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": spec}


def _issued(status: dict[str, Any]) -> Issued:
    user = {"token": status["token"]} if status.get("token") else {}
    if not user or status.get("clientCertificateData"):
        user["client-certificate-data"] = b64encode(status["clientCertificateData"].encode()).decode()
        user["client-key-data"] = b64encode(status["clientKeyData"].encode()).decode()
    expiry = status.get("expirationTimestamp")
    return Issued(user, datetime.fromisoformat(expiry).timestamp() if expiry else float("inf"))

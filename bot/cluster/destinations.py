"""Matches an Application's destination to a cluster."""

from urllib.parse import urlsplit

from bot.model.base import HUB

_LOCAL = {f"https://kubernetes.default{suffix}" for suffix in ("", ".svc", ".svc.cluster.local")}


def canonical(destination: str) -> str:
    """One spelling for a server URL, and HUB for Argo CD's own cluster. A name stays as it is."""
    if "://" not in destination:
        return destination or HUB
    try:
        url = urlsplit(destination.strip())
    except ValueError:
        return destination
    host = url.netloc.lower().removesuffix(":443" if url.scheme == "https" else ":80")
    server = f"{url.scheme}://{host}{url.path.rstrip('/')}"
    return HUB if server in _LOCAL else server

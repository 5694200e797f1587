"""Pinned conda-forge builds of the lab's programs, each installed into a user cache folder on first use."""

import asyncio
import os
import platform
import shutil
from pathlib import Path

from filelock import FileLock

ARGOCD_VERSIONS = ("2.12.3", "3.1.9", "3.3.6", "3.4.3")
DEFAULT_ARGOCD = "3.3.6"
OLDEST_REDIS = "7.0.12"

_PACKAGES = {
    "actionlint": ("actionlint", "1.7.12"),
    "argocd": ("argocd-cli", DEFAULT_ARGOCD),
    "etcd": ("etcd", "3.4.16"),
    "helm": ("kubernetes-helm", "3.19.0"),
    "kube-apiserver": ("kubernetes-server", "1.34.3"),
    "kube-controller-manager": ("kubernetes-server", "1.34.3"),
    "kubectl": ("kubernetes-client", "1.34.3"),
    "prometheus": ("prometheus", "2.34.0"),
    "redis-server": ("redis-server", "8.8.0"),
    "valkey-server": ("valkey-server", "9.1.0"),
}


class LabError(RuntimeError):
    """The lab could not do what was asked; the message says why."""


def unavailable_reason() -> str | None:
    """Says why this platform cannot run the lab, or None where it can."""
    here = (platform.system(), platform.machine())
    if here == ("Linux", "x86_64"):
        return None
    return f"the lab's programs (Kubernetes, etcd, Argo CD) are pinned for Linux x86_64; this is {' '.join(here)}"


def cache_folder() -> Path:
    if chosen := os.environ.get("LAB_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stepwatch-lab"


# Read once, because tests point HOME at empty folders and must not download everything again.
_CACHE = cache_folder()


def program(name: str, version: str | None = None) -> Path:
    """Returns the path of a program, and installs it first if need be."""
    if reason := unavailable_reason():
        raise LabError(reason)
    package, pinned = _PACKAGES[name]
    version = version or pinned
    prefix = _CACHE / f"{package}-{version}"
    installed = prefix / ".installed"
    if not installed.exists():
        _CACHE.mkdir(parents=True, exist_ok=True)
        with FileLock(_CACHE / f"{prefix.name}.lock"):
            if not installed.exists():
                shutil.rmtree(prefix, ignore_errors=True)
                _install(f"{package}=={version}", prefix)
                installed.touch()
    return prefix / "bin" / name


def _install(spec: str, prefix: Path) -> None:
    import rattler  # Slow to import, and needed once per machine.

    async def install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            [spec],
            gateway=rattler.Gateway(cache_dir=_CACHE / "repodata"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=_CACHE / "packages", show_progress=False)

    try:
        asyncio.run(install())
    except Exception as error:  # rattler's errors share no base class.
        raise LabError(f"Could not install {spec} from conda-forge: {error}. Check the network and retry.") from error

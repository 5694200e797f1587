"""The times and choices that diagnosis goes by."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Policy:
    stall_after: float = 600
    """No progress for this long is a stall. It matches a Deployment's default progress deadline."""
    grace: float = 120
    """How long a fault that often heals (a pull, a restart, scheduling) may last unreported."""
    hook_grace: float = 60
    """How long a Job may go on trying after its first pod failed."""
    reconcile_within: float = 1200
    """Argo CD reconciles each app about every 3 minutes. After this long it has stopped. 0 turns the check off."""
    tenant_label: str = ""
    """The Application label that names the tenant. Empty takes one called `tenant` or `customer`."""
    version_from: str = ""
    """`container:NAME`, `volume:NAME` or `label:KEY`, as in the annotation, which wins."""
    ask_argocd: bool = False
    """Whether Argo CD's API can be asked for wanted images, and for hook logs in clusters that cannot be read."""

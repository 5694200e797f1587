"""The options of a fleet."""

from dataclasses import dataclass, field

from bot.cluster.scope import Scope
from bot.errors import UserError

MOST_NAMESPACES = 50
"""Each listed namespace takes ten connections to its cluster."""


@dataclass(frozen=True, kw_only=True)
class ArgoCDAccess:
    url: str
    token: str = field(repr=False)
    ca_file: str = ""
    insecure: bool = False


@dataclass(frozen=True, kw_only=True)
class FleetOptions:
    kubeconfig: str = ""
    """Paths as in KUBECONFIG. Empty takes that variable, then ~/.kube/config."""
    context: str = ""
    """Where Argo CD runs. Empty takes the current context, else the pod's service account, which is `in-cluster`."""
    namespaces: tuple[str, ...] = ()
    """Tenant namespaces, for access by Roles. Empty reads each cluster as a whole."""
    argocd_namespaces: tuple[str, ...] = ()
    """Where sets and Applications are. Empty means everywhere, or `argocd` once `namespaces` is set."""
    scope: Scope = field(default_factory=Scope)
    argocd: ArgoCDAccess | None = None
    standalone: str | None = None
    """Watch this one namespace, and no Argo CD. Empty takes the context's namespace."""
    timeout: float = 15
    """How long a cluster may take to connect, or to send the next part of an answer."""
    watch_seconds: int = 60
    """Each watch is renewed within this time, so a connection that went silent is noticed."""
    most_objects: int = 200_000
    """Per kind and cluster. A kind with more objects is no longer watched, and counts as stale."""
    memory_limit: int = 0
    """Bytes that the process may use; 0 for any. A kind that would grow past most of them is given up too."""

    @property
    def argocd_places(self) -> tuple[str, ...]:
        """The namespaces to read Argo CD's kinds in; the empty one is the whole cluster."""
        return tuple(dict.fromkeys(self.argocd_namespaces)) or (("argocd",) if self.namespaces else ("",))

    def __post_init__(self) -> None:
        for names in (self.namespaces, self.argocd_namespaces):
            if len(set(names)) > MOST_NAMESPACES:
                raise UserError(
                    f"{len(set(names))} namespaces are listed, and the limit is {MOST_NAMESPACES}. "
                    "List none and grant a ClusterRole, or split the fleet across installs."
                )

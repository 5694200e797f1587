"""Where Kubernetes serves each kind that is read."""

from typing import NamedTuple
from urllib.parse import quote

from bot.model.base import Kind, group_of


class ApiResource(NamedTuple):
    api_version: str
    plural: str
    page_size: int = 500

    @property
    def group(self) -> str:
        return group_of(self.api_version)

    @property
    def custom(self) -> bool:
        return self.api_version == _ARGO

    @property
    def name(self) -> str:
        """As RBAC errors and kubectl spell it."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def root(self) -> str:
        return f"/apis/{self.api_version}" if self.group else f"/api/{self.api_version}"

    def path(self, namespace: str = "", name: str = "") -> str:
        parts = ["namespaces", namespace] if namespace else []
        parts += [self.plural, name] if name else [self.plural]
        return "/".join([self.root, *(quote(part, safe=":") for part in parts)])


_ARGO = "argoproj.io/v1alpha1"

RESOURCES = {
    Kind.APPLICATION_SET: ApiResource(_ARGO, "applicationsets", 50),  # One set can weigh 1.5 MB.
    Kind.APPLICATION: ApiResource(_ARGO, "applications", 250),
    Kind.APP_PROJECT: ApiResource(_ARGO, "appprojects"),
    Kind.DEPLOYMENT: ApiResource("apps/v1", "deployments"),
    Kind.STATEFUL_SET: ApiResource("apps/v1", "statefulsets"),
    Kind.DAEMON_SET: ApiResource("apps/v1", "daemonsets"),
    Kind.ROLLOUT: ApiResource(_ARGO, "rollouts"),
    Kind.ANALYSIS_RUN: ApiResource(_ARGO, "analysisruns"),
    Kind.REPLICA_SET: ApiResource("apps/v1", "replicasets"),
    Kind.JOB: ApiResource("batch/v1", "jobs"),
    Kind.POD: ApiResource("v1", "pods"),
    Kind.SERVICE: ApiResource("v1", "services"),
    Kind.ENDPOINT_SLICE: ApiResource("discovery.k8s.io/v1", "endpointslices"),
}
EVENTS = ApiResource("v1", "events")

ARGOCD_KINDS = (Kind.APPLICATION_SET, Kind.APPLICATION, Kind.APP_PROJECT)
TENANT_KINDS = tuple(kind for kind in RESOURCES if kind not in ARGOCD_KINDS)


def kind_of(api_version: str, name: str) -> Kind | None:
    """None for a kind that is not read, and for a namesake of another group, such as Knative's Service."""
    kind = _BY_NAME.get(name)
    if kind is None or (api_version and group_of(api_version) != RESOURCES[kind].group):
        return None
    return kind


_BY_NAME = {kind.value: kind for kind in Kind}

"""What every record of a cluster object shares.

Times are seconds since the epoch, and None where the object does not say. Free text is already redacted.
Every field has a default, because real objects arrive half filled.
"""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

Labels = Mapping[str, str]
NO_LABELS: Labels = {}

HUB = "in-cluster"
"""The cluster that holds Argo CD's own objects, under Argo CD's name for it."""

ANNOTATION_PREFIX = "stepwatch.io/"
SYNC_OPTIONS = "argocd.argoproj.io/sync-options"


class Kind(StrEnum):
    APPLICATION_SET = "ApplicationSet"
    APPLICATION = "Application"
    APP_PROJECT = "AppProject"
    DEPLOYMENT = "Deployment"
    STATEFUL_SET = "StatefulSet"
    DAEMON_SET = "DaemonSet"
    ROLLOUT = "Rollout"
    ANALYSIS_RUN = "AnalysisRun"
    REPLICA_SET = "ReplicaSet"
    JOB = "Job"
    POD = "Pod"
    SERVICE = "Service"
    ENDPOINT_SLICE = "EndpointSlice"


WORKLOAD_KINDS = frozenset({Kind.DEPLOYMENT, Kind.STATEFUL_SET, Kind.DAEMON_SET, Kind.ROLLOUT})


class Value(Struct, frozen=True, gc=False):
    """A frozen record. Such records form no cycles, so the garbage collector need not track them."""


class Condition(Value, frozen=True):
    type: str = ""
    status: str = "True"  # An Application's conditions have no status: presence means active.
    reason: str = ""
    message: str = ""
    changed: float | None = None
    updated: float | None = None
    observed_generation: int = 0


class ObjectRef(NamedTuple):
    """Names an object within a cluster. The core group is empty, and so is the namespace of an object without one."""

    group: str
    kind: str
    namespace: str
    name: str

    @property
    def title(self) -> str:
        """The object as messages name it, such as "Job/setup"."""
        return f"{self.kind}/{self.name}"


class Owner(NamedTuple):
    """An owner reference. The group is None in a snapshot of format 1, which left it out."""

    group: str | None
    kind: str
    name: str
    uid: str


class _Owned(Value, frozen=True, kw_only=True):
    """Keyword-only fields come last, so the positional arguments of released records stay as they were."""

    owner_group: str | None = None
    other_owners: tuple[Owner, ...] = ()


class Record(_Owned, frozen=True):
    """An object's metadata."""

    name: str = ""
    namespace: str = ""
    uid: str = ""
    created: float | None = None
    deleted: float | None = None  # deletionTimestamp, which already includes the grace period
    owner_kind: str = ""  # of the controlling owner, else of the first
    owner_name: str = ""
    owner_uid: str = ""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def owners(self) -> tuple[Owner, ...]:
        """All of its owners, the controlling one first."""
        first = Owner(self.owner_group, self.owner_kind, self.owner_name, self.owner_uid)
        return (first, *self.other_owners) if self.owner_name else ()


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


def active(conditions: tuple[Condition, ...], *types: str) -> Condition | None:
    """The first condition of one of these types that is true."""
    return next((c for c in conditions if c.type in types and c.status == "True"), None)


def condition(conditions: tuple[Condition, ...], type_: str) -> Condition | None:
    """The condition of this type, whatever its status."""
    return next((c for c in conditions if c.type == type_), None)

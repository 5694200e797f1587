"""What every record of a cluster object shares.

Times are seconds since the epoch, and None where the object does not say. Free text is already redacted.
Every field has a default, because real objects arrive half filled.
"""

from collections.abc import Mapping
from enum import StrEnum

from msgspec import Struct

Labels = Mapping[str, str]
NO_LABELS: Labels = {}

HUB = "in-cluster"
"""The cluster that holds Argo CD's own objects, under Argo CD's name for it."""

ANNOTATION_PREFIX = "stepwatch.io/"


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


class Record(Value, frozen=True):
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


def active(conditions: tuple[Condition, ...], *types: str) -> Condition | None:
    """The first condition of one of these types that is true."""
    return next((c for c in conditions if c.type in types and c.status == "True"), None)


def condition(conditions: tuple[Condition, ...], type_: str) -> Condition | None:
    """The condition of this type, whatever its status."""
    return next((c for c in conditions if c.type == type_), None)

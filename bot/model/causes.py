"""The stable codes of findings. docs/causes.md says what each means and what to do."""

from enum import Flag, StrEnum, auto
from typing import Self


class Trait(Flag):
    """How the rest of the program treats the findings of a cause."""

    NONE = 0
    STRANDED = auto()  # Even as a notice, it explains why the app does not get the change.
    HARMLESS = auto()  # As a notice, it leaves the tenant's progress as it is.
    TIME_ONLY = auto()  # It says only that time has passed, so the stall clock does not restart when it clears.
    BEFORE_SYNC = auto()  # It arises before any sync, so it is never left over from an older commit's sync.
    SHUTS_GATE = auto()  # `stepwatch wait` does not pass while it stands, even if every tenant looks served.
    REVERTIBLE = auto()  # A release can cause it, so its next step offers the revert.


class Cause(StrEnum):
    """The table of causes. Each row is a stable code, followed by its traits if it has any."""

    traits: Trait

    def __new__(cls, code: str, traits: Trait = Trait.NONE) -> Self:
        cause = str.__new__(cls, code)
        cause._value_, cause.traits = code, traits
        return cause

    # Hooks
    HOOK_FAILED = "hook_failed", Trait.REVERTIBLE
    HOOK_OUT_OF_MEMORY = "hook_out_of_memory", Trait.REVERTIBLE
    HOOK_DEADLINE_EXCEEDED = "hook_deadline_exceeded", Trait.REVERTIBLE
    HOOK_CANNOT_START = "hook_cannot_start", Trait.REVERTIBLE
    HOOK_NOT_CREATED = "hook_not_created", Trait.REVERTIBLE
    HOOK_RUNNING_LONG = "hook_running_long"
    HOOK_SIDECAR_RUNNING = "hook_sidecar_running"
    HOOK_RESULT_UNSEEN = "hook_result_unseen"
    HOOK_VANISHED = "hook_vanished"
    HOOK_SUSPENDED = "hook_suspended"
    HOOK_INTERRUPTED = "hook_interrupted"
    # Workloads
    IMAGE_PULL_FAILED = "image_pull_failed", Trait.REVERTIBLE
    CRASH_LOOP = "crash_loop", Trait.REVERTIBLE
    OUT_OF_MEMORY = "out_of_memory", Trait.REVERTIBLE
    INIT_CONTAINER_STUCK = "init_container_stuck", Trait.REVERTIBLE
    PROBE_FAILING = "probe_failing", Trait.REVERTIBLE
    CONFIG_MISSING = "config_missing", Trait.REVERTIBLE
    CONTAINER_CANNOT_START = "container_cannot_start", Trait.REVERTIBLE
    UNSCHEDULABLE = "unschedulable", Trait.REVERTIBLE
    SCHEDULING_GATE = "scheduling_gate"
    READINESS_GATE = "readiness_gate"
    PODS_EVICTED = "pods_evicted"
    NODE_LOST = "node_lost"
    VOLUME_UNAVAILABLE = "volume_unavailable", Trait.REVERTIBLE
    QUOTA_EXCEEDED = "quota_exceeded", Trait.REVERTIBLE
    PODS_REFUSED = "pods_refused", Trait.REVERTIBLE
    PROGRESS_DEADLINE_EXCEEDED = "progress_deadline_exceeded", Trait.REVERTIBLE
    WORKLOAD_PAUSED = "workload_paused"
    MANUAL_POD_UPDATE = "manual_pod_update"
    NOTHING_SERVING = "nothing_serving", Trait.REVERTIBLE
    SLOW_TERMINATION = "slow_termination", Trait.HARMLESS
    JOB_FAILED = "job_failed", Trait.REVERTIBLE
    # Versions
    MIXED_DIGESTS = "mixed_digests", Trait.HARMLESS | Trait.SHUTS_GATE
    VERSION_MISMATCH = "version_mismatch", Trait.HARMLESS | Trait.SHUTS_GATE
    OLD_DIGEST = "old_digest", Trait.HARMLESS | Trait.SHUTS_GATE
    IMAGE_IGNORED = "image_ignored", Trait.HARMLESS | Trait.SHUTS_GATE
    DEFINED_TWICE = "defined_twice", Trait.HARMLESS | Trait.SHUTS_GATE
    OLD_WORKLOAD_SERVES = "old_workload_serves", Trait.HARMLESS | Trait.SHUTS_GATE
    # Operators
    OPERATOR_LAGS = "operator_lags", Trait.STRANDED
    CANARY_FAILED = "canary_failed"
    TRAFFIC_PINNED = "traffic_pinned"
    # Argo Rollouts
    ROLLOUT_PAUSED = "rollout_paused"
    ROLLOUT_ABORTED = "rollout_aborted", Trait.REVERTIBLE
    ROLLOUT_INVALID = "rollout_invalid", Trait.REVERTIBLE
    ANALYSIS_FAILED = "analysis_failed", Trait.REVERTIBLE
    ANALYSIS_INCONCLUSIVE = "analysis_inconclusive"
    ANALYSIS_STUCK = "analysis_stuck"
    EXPERIMENT_STUCK = "experiment_stuck"
    OLD_REPLICAS_LINGER = "old_replicas_linger"
    SCALE_DOWN_DELAY = "scale_down_delay"
    # Other resources
    RESOURCE_NOT_READY = "resource_not_ready", Trait.REVERTIBLE
    ADDRESS_PENDING = "address_pending"
    AUTOSCALER_FAILING = "autoscaler_failing"
    DELETION_BLOCKED = "deletion_blocked"
    # Argo CD: one app
    MANIFEST_ERROR = "manifest_error", Trait.BEFORE_SYNC | Trait.REVERTIBLE
    SOURCE_EMPTY = "source_empty", Trait.REVERTIBLE
    REPOSITORY_UNREACHABLE = "repository_unreachable", Trait.BEFORE_SYNC
    CLUSTER_UNREACHABLE = "cluster_unreachable", Trait.BEFORE_SYNC
    APP_INVALID = "app_invalid", Trait.BEFORE_SYNC
    COMPARISON_FAILED = "comparison_failed", Trait.BEFORE_SYNC
    HYDRATION_STALLED = "hydration_stalled", Trait.BEFORE_SYNC
    RECONCILE_SKIPPED = "reconcile_skipped", Trait.STRANDED | Trait.BEFORE_SYNC
    RESOURCE_IN_TWO_APPS = "resource_in_two_apps", Trait.STRANDED
    SYNCED_TO_OLDER_REVISION = "synced_to_older_revision", Trait.STRANDED
    ORDER_DEADLOCK = "order_deadlock"
    APPLY_FAILED = "apply_failed", Trait.REVERTIBLE
    SYNC_FAILED = "sync_failed"
    SYNC_TIMED_OUT = "sync_timed_out"
    SYNC_TERMINATED = "sync_terminated"
    SYNC_NOT_STARTED = "sync_not_started", Trait.TIME_ONLY
    STILL_OUT_OF_SYNC = "still_out_of_sync", Trait.STRANDED
    SYNC_WINDOW = "sync_window"
    PRUNE_CONFIRMATION = "prune_confirmation"
    MANUAL_SYNC = "manual_sync"
    RESOURCE_UNHEALTHY = "resource_unhealthy", Trait.REVERTIBLE
    # Argo CD: the set
    MANUAL_GATE = "manual_gate"
    APP_IN_NO_STEP = "app_in_no_step", Trait.STRANDED
    APP_IN_TWO_STEPS = "app_in_two_steps", Trait.HARMLESS
    GENERATOR_ERROR = "generator_error", Trait.SHUTS_GATE
    PROGRESSIVE_SYNCS_OFF = "progressive_syncs_off"
    STEP_OUT_OF_ORDER = "step_out_of_order"
    SET_STATUS_LAGS = "set_status_lags"
    LEFT_BEHIND = "left_behind", Trait.STRANDED
    CONTROLLER_STALLED = "controller_stalled", Trait.SHUTS_GATE
    # Neither
    NO_PROGRESS = "no_progress", Trait.TIME_ONLY
    CANNOT_SEE = "cannot_see", Trait.SHUTS_GATE
    NOT_PROVED = "not_proved"
    BAD_ANNOTATION = "bad_annotation", Trait.HARMLESS

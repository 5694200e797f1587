"""The one report that alerts, commands and the CLI all show.

It is immutable, so any thread may read it. A tenant or rollout that did not change is the same object in the next
report, which lets readers skip it with `is`. All text in it is redacted plain text, with no markup.
"""

from collections.abc import Iterator
from enum import StrEnum
from functools import cached_property

from bot.model.argocd import Hydration, Resource
from bot.model.base import NO_LABELS, Kind, Labels, Value
from bot.model.causes import Cause
from bot.model.evidence import LogRef
from bot.model.workloads import Template
from bot.model.world import Coverage


class State(StrEnum):
    STALLED = "stalled"
    UNKNOWN = "unknown"
    HELD = "held"
    PROGRESSING = "progressing"
    ATTENTION = "attention"
    COMPLETE = "complete"


class Severity(StrEnum):
    FAULT = "fault"  # will not pass without help, or is overdue
    UNKNOWN = "unknown"  # cannot be seen
    HELD = "held"  # waits on purpose
    NOTICE = "notice"  # odd, but nothing failed


class Progress(StrEnum):
    """Where a tenant stands in its rollout."""

    DONE = "done"  # synced, its hooks passed and its pods serve the change: the only proof of recovery
    MOVING = "moving"
    WAITING = "waiting"  # for an earlier step or for a slot
    STUCK = "stuck"
    HELD = "held"
    UNKNOWN = "unknown"


class Verdict(StrEnum):
    UNKNOWN = "unknown"
    DOWN = "down"
    MIXED = "mixed"
    BEHIND = "behind"
    CURRENT = "current"


class Role(StrEnum):
    SERVING = "serving"
    STARTING = "starting"
    DRAINING = "draining"
    PREVIEW = "preview"


class Visibility(StrEnum):
    FULL = "full"
    HUB_ONLY = "hub_only"  # no access to the tenant's cluster or pods: only Argo CD's status is known
    STALE = "stale"


class Retry(Value, frozen=True):
    """What Argo CD will do about a failed sync."""

    attempt: int = 1
    attempts: int | None = None  # None is without end
    will_retry: bool = False


class OtherApp(Value, frozen=True):
    """Marks the words of a finding that tell of another app, so that a channel which may not see it is spared them."""

    text: str  # exactly as it stands in the summary, next step or excerpt; a command that holds it is dropped
    app: str  # the other app's name
    rollout: str  # the key of its rollout; empty if it is not watched
    instead: str = ""  # what such a channel reads in its place


class Finding(Value, frozen=True):
    """One thing that is wrong or held, with its evidence and the next step."""

    cause: Cause
    severity: Severity
    object: str  # "Job/setup"
    summary: str  # whole sentences that do not name the tenant: "PreSync hook Job/setup failed (exit 1)."
    next_step: str  # whole sentences; ends with `command` when there is one
    app: str | None = None  # None when it is about the set
    tenant: str = ""
    excerpt: str = ""
    headline: str = ""  # the one line of the excerpt that best states the cause
    command: str = ""  # safe to paste into a shell
    since: float | None = None
    definite: bool = False  # a failure that waiting does not fix; only these fail `stepwatch wait`
    retry: Retry | None = None  # `summary` leaves this out, so that it stays the same between attempts
    shared: str = ""  # what findings with one outside cause have in common, such as "registry quay.io"
    log: LogRef | None = None  # where the excerpt came from
    log_pending: bool = False  # the log has been asked for and is not here yet
    other_apps: tuple[OtherApp, ...] = ()
    alternative: str = ""  # "Or revert 987aedc.", where `next_step` cannot hold it because it ends with a command
    by_elimination: bool = False  # nothing shows that the object is at fault, so no revert is offered

    @property
    def has_log(self) -> bool:
        """Whether the log that it quotes has been read."""
        return bool(self.log and self.headline and not self.log_pending)


class Doubt(Value, frozen=True):
    """Why it cannot be proved that a tenant serves the change, although its cluster can be seen."""

    reason: str  # a clause: "Site/web may not be read, so ..."
    advice: str
    pending: bool = False  # an object has been asked for, and its answer will settle the doubt
    passing: bool = False  # a controller will settle it when it next acts


class PodView(Value, frozen=True):
    name: str
    role: Role
    version: str
    digest: str = ""
    updated: bool = True  # of the workload's newest revision
    since: float | None = None  # when it last turned ready or unready
    answer: str | None = None  # what the pod itself says; empty if it did not answer, None if it is not asked
    crashing: bool = False  # it does not serve because a container keeps failing


class WorkloadView(Value, frozen=True):
    kind: str
    name: str
    namespace: str
    replicas: int
    wanted_version: str  # by its spec in the cluster
    pods: tuple[PodView, ...] = ()
    rolled_out: bool = False  # by the rules of `kubectl rollout status`, and every pod that serves is new
    settled: bool = False  # rolled out, and no old pod is left, not even a draining one
    replica_sets: tuple[str, ...] = ()
    images: tuple[str, ...] = ()  # by its spec in the cluster

    @property
    def title(self) -> str:
        return f"{self.kind}/{self.name}"


class HookView(Value, frozen=True):
    phase: str  # PreSync, Sync, PostSync or SyncFail
    kind: str
    name: str
    namespace: str
    outcome: str  # Running, Succeeded or Failed
    template: Template | None = None  # None when the object was never seen
    logs: tuple[LogRef, ...] = ()  # runs still in the cluster, the most relevant one last
    uid: str = ""  # empty when the object is gone, or is another app's
    pods: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return f"{self.kind}/{self.name}"


class Tenant(Value, frozen=True):
    """One Application."""

    app: str
    app_namespace: str
    name: str  # what people call it: the tenant label, else the part of the app's name that differs in its set
    rollout: str  # the key of its rollout
    step: int | None = None
    progress: Progress = Progress.UNKNOWN
    verdict: Verdict = Verdict.UNKNOWN
    sight: Visibility = Visibility.FULL
    serving: tuple[tuple[str, int], ...] = ()  # version and pods of the main workload, most pods first
    serving_since: float | None = None  # the oldest serving pod's start of service, so "at least since"
    workloads: tuple[WorkloadView, ...] = ()  # the main one first
    hooks: tuple[HookView, ...] = ()  # of the last sync
    findings: tuple[Finding, ...] = ()
    activity: str = ""  # what a moving or waiting tenant is doing: "running PreSync hook Job/setup"
    cluster: str = ""  # its name, or the destination where there is no access
    namespace: str = ""
    project: str = ""
    labels: Labels = NO_LABELS
    annotations: Labels = NO_LABELS
    sync_status: str = ""
    health: str = ""
    auto_sync: bool = False
    wanted_revisions: tuple[str, ...] = ()
    synced_revisions: tuple[str, ...] = ()
    tried_revisions: tuple[str, ...] = ()  # of the last sync, or the running one
    compare_url: str = ""
    synced_by: str = ""  # who started the last sync, if a person did
    sync_started: float | None = None
    # Only with Argo CD's API.
    wanted_version: str = ""
    commit_subject: str = ""
    commit_author: str = ""
    # With or without it.
    hook_version: str = ""  # what a hook of the last sync ran of the main workload's image
    syncing: bool = False  # an operation runs, or waits for its next attempt
    resources: tuple[Resource, ...] = ()  # the app's own tuple, so it takes no more memory
    history: tuple[tuple[str, ...], ...] = ()  # the revisions whose sync succeeded, oldest first
    target_revisions: tuple[str, ...] = ()  # as the app's spec gives them: a branch, a tag or a commit
    hydration: Hydration | None = None
    doubt: Doubt | None = None
    failed_commits: tuple[str, ...] = ()  # those seen to fail since it was last done, newest first

    @property
    def key(self) -> str:
        return f"{self.app_namespace}/{self.app}"

    @property
    def never_deployed(self) -> bool:
        """Its verdict is `down`, since nothing serves. But nothing has stopped serving, so no message says "down"."""
        return self.verdict is Verdict.DOWN and not (self.synced_revisions or self.workloads)

    @property
    def compared(self) -> bool:
        """Where Argo CD cannot compare, it reports the branch's name in place of a revision."""
        return self.sync_status in ("Synced", "OutOfSync") and bool(self.wanted_revisions)

    @property
    def before_apply(self) -> bool:
        """Whether a PreSync hook has yet to pass, so that its last sync has not changed its workloads."""
        return any(hook.phase == "PreSync" and hook.outcome != "Succeeded" for hook in self.hooks)

    @property
    def pods_unseen(self) -> bool:
        """A verdict is also unknown when Git cannot be read, although the pods are seen to serve."""
        return self.sight is not Visibility.FULL or (self.verdict is Verdict.UNKNOWN and not self.serving)


class Rollout(Value, frozen=True, dict=True, gc=True):
    """One ApplicationSet, or one plain Application."""

    key: str  # "ApplicationSet/argocd/sites"
    name: str
    namespace: str
    kind: Kind = Kind.APPLICATION_SET
    state: State = State.UNKNOWN
    step: int | None = None
    steps: int = 0
    blocked: tuple[str, ...] = ()  # app names
    findings: tuple[Finding, ...] = ()  # the one that matters most first
    tenants: tuple[Tenant, ...] = ()  # by step, then name
    since: float | None = None  # when the stall or hold began
    at_least: bool = False  # its start was not seen, so it may be older
    labels: Labels = NO_LABELS
    annotations: Labels = NO_LABELS

    @cached_property
    def tenant_names(self) -> str:
        """Every name of its tenants, in lower case and one to a line, for a quick search."""
        return "\n".join([f"{t.app}\n{t.name.lower()}\n{t.namespace}" for t in self.tenants])


class BlindSpot(Value, frozen=True):
    cluster: str
    kind: Kind
    coverage: Coverage
    namespace: str = ""
    outgrown: bool = False  # the kind is no longer watched, because it exceeds a limit


class Report(Value, frozen=True):
    at: float
    rollouts: tuple[Rollout, ...] = ()  # by name
    blind_spots: tuple[BlindSpot, ...] = ()
    sets_visible: bool = True  # sets and apps are fresh, so one that is absent was really deleted
    clusters: frozenset[str] | None = None  # those that are watched; None if that is not known

    def tenants(self) -> Iterator[Tenant]:
        return (tenant for rollout in self.rollouts for tenant in rollout.tenants)

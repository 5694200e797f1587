"""A release as it is stored: one change of one set, from its commit to the last tenant that serves it.

A new field needs a default, so that older records decode. Release 0.1.0 reads none of these records.
"""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum

from bot.model.base import Value
from bot.model.report import Progress


class ReleaseOutcome(StrEnum):
    SERVED = "served"
    REVERTED = "reverted"  # the tenants are back on what they began with
    SUPERSEDED = "superseded"  # another revision took over while it was moving well
    UNPROVED = "unproved"  # all that can be seen is done, but the pods of some tenants cannot be seen
    DELETED = "deleted"  # the set, or every tenant that it changed, is gone


class CommitRole(StrEnum):
    FIRST = "first"  # it began the release; several sources, or tenants on their own branches, bring several
    FIX = "fix"  # it arrived while the release was stuck
    REVERT = "revert"
    LATER = "later"  # it arrived while the release was moving well, and has not superseded it


class Commit(Value, frozen=True, omit_defaults=True):
    """A new revision of one source: a Git commit, a chart's version or an OCI digest."""

    revision: str
    seen: float
    role: CommitRole = CommitRole.FIRST
    replaces: str = ""  # what a tenant wanted just before, which does not prove that this one contains it
    subject: str = ""  # only with Argo CD's API, like the author
    author: str = ""
    dry: str = ""  # the commit that people pushed, where the source hydrator made this one
    changes: bool | None = None  # whether a LATER commit was seen to change a tenant; None while that is unknown


class TenantChange(Value, frozen=True, omit_defaults=True):
    """What a release changes for a tenant. Tenants that are alike share one. What is not known is empty."""

    old_revisions: tuple[str, ...] = ()  # one for each source
    revisions: tuple[str, ...] = ()
    old_images: tuple[str, ...] = ()  # of all its workloads, changed or not
    new_images: tuple[str, ...] = ()  # known once the tenant has synced
    resources: tuple[str, ...] = ()  # "Deployment/web", for the first of those that were OutOfSync
    more_resources: int = 0
    compare_url: str = ""


class TenantRelease(Value, frozen=True, array_like=True):
    """One tenant's part in a release. It is stored as an array, so a new field goes last."""

    key: str  # Tenant.key
    name: str
    step: int | None = None
    change: int = 0  # its place in `Release.changes`
    progress: Progress = Progress.WAITING
    proved: bool = False  # it is DONE by its pods, and not only by Argo CD's word
    old_version: str = ""
    new_version: str = ""  # what it is to get, as far as that is known yet
    began: float | None = None  # its first sync of the release
    served: float | None = None  # when it last became DONE through a sync; it stays while a fix is on its way
    served_version: str = ""  # what its pods served then
    estimated: bool = False  # `served` was not seen, and comes from its pods or its sync
    back: bool = False  # it is wanted back on what it began with
    had_other_version: bool = False  # the release has wanted another version than `old_version` for it
    synced: tuple[str, ...] = ()  # the revisions of its last sync of the release
    resynced: bool = False  # it has synced more than one of the release's commits

    @property
    def app(self) -> str:
        return self.key.partition("/")[2]

    @property
    def done(self) -> bool:
        return self.progress is Progress.DONE

    @property
    def serves(self) -> bool:
        """Whether its pods are proved to serve the release."""
        return self.done and self.proved and not self.back


class StepTimes(Value, frozen=True, omit_defaults=True):
    """From a step's first sync until all its tenants first served. A fix that passes through again changes neither."""

    step: int | None
    began: float | None = None
    ended: float | None = None
    estimated: bool = False

    @property
    def duration(self) -> float | None:
        return None if self.began is None or self.ended is None else max(self.ended - self.began, 0)


class Release(Value, frozen=True, omit_defaults=True):
    """A set has at most one that runs. While it does, its tenants' progress is stored only every few seconds."""

    id: str  # the same on every replica
    rollout: str  # Rollout.key
    name: str  # of the set
    began: float
    commits: tuple[Commit, ...] = ()  # in the order of their arrival
    tenants: tuple[TenantRelease, ...] = ()  # only those that it changes, by step and name
    changes: tuple[TenantChange, ...] = ()
    steps: tuple[StepTimes, ...] = ()  # those with a tenant in `tenants`
    step_count: int = 0  # of the set
    set_size: int = 0  # the set's tenants, changed or not
    versions: tuple[str, ...] = ()  # each new version that it has wanted for some tenant, oldest first
    began_estimated: bool = False  # its start was not seen, so it may be older
    ended: float | None = None
    ended_estimated: bool = False
    outcome: ReleaseOutcome | None = None
    stuck_since: float | None = None  # None while it is not stuck
    stuck_step: int | None = None
    previous: str = ""  # the id of the set's release before it
    successor: str = ""  # the id of the release that superseded it
    usual: tuple[float, float] | None = None  # the range of seconds that the set's releases took before it
    written: float = 0
    archived: bool = False  # it can no longer change, and may expire from the store

    @property
    def open(self) -> bool:
        return self.ended is None

    @property
    def estimated(self) -> bool:
        """Whether its duration rests on a time that was not seen."""
        return self.began_estimated or self.ended_estimated

    @property
    def old_versions(self) -> list[str]:
        """The most common first, like `new_versions`."""
        return _by_count(tenant.old_version for tenant in self.tenants)

    @property
    def new_versions(self) -> list[str]:
        return _by_count(tenant.new_version for tenant in self.tenants)

    def duration(self, now: float) -> float:
        return max((now if self.ended is None else self.ended) - self.began, 0)

    def change_of(self, tenant: TenantRelease) -> TenantChange:
        return self.changes[tenant.change]


class Deployed(Value, frozen=True, array_like=True):
    revisions: tuple[str, ...]
    version: str


class Baseline(Value, frozen=True):
    """What a set had when it last came to rest. It shows the releases that happened while the bot was away."""

    rollout: str
    at: float
    deployed: tuple[tuple[Deployed, tuple[str, ...]], ...] = ()  # with the names of the apps that have it
    last_release: str = ""
    past_revisions: tuple[str, ...] = ()  # those that the last release replaced
    durations: tuple[float, ...] = ()  # of the last releases that were served and seen whole
    renewed: float = 0  # when it was last written only so that it does not expire


def _by_count(versions: Iterable[str]) -> list[str]:
    return [version for version, _ in Counter(filter(None, versions)).most_common()]

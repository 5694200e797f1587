"""Where each tenant stands with the revision that the gate waits for: before it, at it, or past it."""

from bot.model.causes import Cause
from bot.model.report import Rollout, Tenant
from bot.model.revisions import has_revision

STABLE_FOR = 2.0
"""Applications and pods come by separate watches, so an answer counts only once it has held for this many seconds."""

_Revisions = tuple[str, ...]


class RevisionTracker:
    """Remembers what one wait has seen of its revision.

    Hashes have no order, so a revision counts as later only if an app went on to it from the awaited one.
    """

    def __init__(self, revision: str) -> None:
        self._revision = revision
        self._hydrated: dict[str, str] = {}  # by tenant's key: the commit that the hydrator made of the revision
        self._wanted_it: set[str] = set()
        self._earlier: set[_Revisions] = set()
        self._later: set[_Revisions] = set()
        self._serving_since: dict[str, float] = {}
        self._served: set[str] = set()

    def revision(self, tenant: Tenant) -> str:
        """The awaited revision as this tenant's syncs name it."""
        return self._hydrated.get(tenant.key, self._revision)

    def observe(self, rollout: Rollout) -> None:
        for tenant in rollout.tenants:
            hydration = tenant.hydration
            if hydration and hydration.last_hydrated and has_revision([hydration.last_dry], self._revision):
                self._hydrated[tenant.key] = hydration.last_hydrated
            elif hydration and tenant.key in self._hydrated and hydration.last_hydrated != self.revision(tenant):
                self._later.add((hydration.last_hydrated,))
            if has_revision(tenant.wanted_revisions, self.revision(tenant)):
                self._wanted_it.add(tenant.key)
            elif tenant.compared:
                (self._later if self._went_on(tenant) else self._earlier).add(tenant.wanted_revisions)

    def is_past(self, tenant: Tenant) -> bool:
        revision, hydration = self.revision(tenant), tenant.hydration
        if hydration and hydration.phase == "Failed" and hydration.dry and tenant.key in self._hydrated:
            return not has_revision([hydration.dry], self._revision)
        if has_revision((*tenant.wanted_revisions, *tenant.target_revisions), revision):
            return False  # A spec that is pinned to it again is a rollback, which Argo CD is about to see.
        if tenant.compared:
            return tenant.wanted_revisions in self._later
        # The awaited revision did render, so manifests that do not are those of a later one.
        had_it = tenant.key in self._wanted_it or any(has_revision(past, revision) for past in tenant.history)
        return had_it and any(found.cause is Cause.MANIFEST_ERROR for found in tenant.findings)

    def synced_last(self, tenant: Tenant) -> bool:
        """Whether the tenant's last sync was of the revision, and succeeded."""
        revision = self.revision(tenant)
        last = tenant.history[-1] if tenant.history else ()
        return has_revision(last, revision) and has_revision(tenant.tried_revisions, revision)

    def record(self, tenant: Tenant, at: float, *, serves: bool) -> None:
        if not serves:
            self._serving_since.pop(tenant.key, None)
        elif at - self._serving_since.setdefault(tenant.key, at) >= STABLE_FOR:
            self._served.add(tenant.key)

    def has_served(self, tenant: Tenant) -> bool:
        return tenant.key in self._served

    def _went_on(self, tenant: Tenant) -> bool:
        if tenant.key in self._wanted_it:
            return True
        synced = [*tenant.history, tenant.tried_revisions]
        at = [index for index, past in enumerate(synced) if has_revision(past, self.revision(tenant))]
        if not at:
            return False
        if tenant.wanted_revisions in synced[at[-1] :]:
            return True
        # A sync reads Git itself, so it can be ahead of the app's last comparison.
        return tenant.wanted_revisions not in (*synced, *self._earlier)

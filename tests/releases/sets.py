"""A set whose tenants change as Argo CD changes them, for tests that play a release on an injected clock."""

from msgspec.structs import replace

from bot.model.argocd import Resource
from bot.model.release import Release
from bot.model.report import PodView, Progress, Role, Verdict, WorkloadView
from tests.notify import reports

OLD, NEW, FIX, LAST = (letter * 40 for letter in "abcd")


def workload(version):
    pods = (PodView("web-1", Role.SERVING, version),)
    return (WorkloadView("Deployment", "web", "web", 1, version, pods, True, True, images=(f"site:{version}",)),)


class Set:
    """Tenants are letters, and each argument is a step. All begin on 1.0.0, unless `versions` says otherwise."""

    def __init__(self, stage, *steps, name="sites", revisions=(OLD,), versions=None, **fields):
        self.stage, self.name, self.steps = stage, name, steps or ("a", "b", "c")
        self.tenants, self._deployed, self._wanted, self._built = {}, {}, {}, {}
        for letter in (letter for step in self.steps for letter in step):
            version = (versions or {}).get(letter, "1.0.0")
            self._deployed[letter] = self._wanted[letter] = version, ""
            base = reports.done(version, name=letter, sync_status="Synced", workloads=workload(version), hooks=())
            self.tenants[letter] = replace(
                base, wanted_revisions=revisions, synced_revisions=revisions, tried_revisions=revisions,
                history=(revisions,), sync_started=stage.now - 3600, target_revisions=("main",), **fields,
            )  # fmt: skip
        stage.sets.append(self)

    @property
    def rollout(self):
        """As in a real report, what did not change is the same object."""
        built = reports.rollout(*([self.tenants[letter] for letter in step] for step in self.steps), name=self.name)
        tenants = tuple(self._built.setdefault(t.app, t) if self._built.get(t.app) == t else t for t in built.tenants)
        self._built |= {tenant.app: tenant for tenant in tenants}
        built = replace(built, tenants=tenants)
        self._built[""] = self._built[""] if self._built.get("") == built else built
        return self._built[""]

    @property
    def releases(self) -> list[Release]:
        own = (release for release in self.stage.releases.values() if release.name == self.name)
        return sorted(own, key=lambda release: release.began)

    @property
    def release(self) -> Release:
        (only,) = self.releases
        return only

    def commit(self, revisions, version=None, config=None, *, changes=None, noticed_by=None, after=10):
        """`version` and `config` are what Git wants from now on, for the tenants in `changes`."""
        revisions = (revisions,) if isinstance(revisions, str) else revisions
        for letter in noticed_by or self.tenants:
            was = self._wanted[letter]
            if letter in (changes or self.tenants):
                own = version.get(letter) if isinstance(version, dict) else version
                self._wanted[letter] = own or was[0], was[1] if config is None else config
            self.edit(letter, wanted_revisions=revisions)
            if not self.tenants[letter].syncing:
                self._compare(letter)
        return self.show(after)

    def begin(self, letters, after=10):
        for letter in letters:
            tenant = self.tenants[letter]
            self._built[letter] = self._wanted[letter]
            began = {"tried_revisions": tenant.wanted_revisions, "sync_started": self.stage.now + after}
            self.edit(
                letter, progress=Progress.MOVING, syncing=True, findings=(), hooks=reports.hook("Running"), **began
            )
        return self.show(after)

    def fail(self, letters, after=10):
        for letter in letters:
            failure = reports.hook_failure(6)
            self.edit(letter, progress=Progress.STUCK, syncing=False, findings=(failure,), hooks=reports.hook("Failed"))
        return self.show(after)

    def finish(self, letters, after=50):
        for letter in letters:
            tenant, (version, _) = self.tenants[letter], self._built[letter]
            self._deployed[letter] = self._built[letter]
            self.edit(letter, syncing=False, hooks=reports.hook("Succeeded"), workloads=workload(version),
                      serving=((version, 1),), history=(*tenant.history, tenant.tried_revisions))  # fmt: skip
            self._compare(letter)
        return self.show(after)

    def roll(self, *steps, after=50):
        for step in steps or self.steps:
            self.begin(step).finish(step, after)
        self.stage.wait(6)
        return self

    def edit(self, letter, **fields):
        self.tenants[letter] = replace(self.tenants[letter], **fields)
        return self

    def show(self, after=0):
        if after is not None and self.stage.showing:
            self.stage.see(*(one.rollout for one in self.stage.sets), after=after)
        else:
            self.stage.now += after or 0
        return self

    def _compare(self, letter):
        tenant = self.tenants[letter]
        status = "Synced" if self._deployed[letter] == self._wanted[letter] else "OutOfSync"
        same_version = self._deployed[letter][0] == self._wanted[letter][0]
        resources = (
            Resource("Deployment", "web", status="Synced" if same_version else status),
            Resource("ConfigMap", "site", status=status if same_version else "Synced"),
        )
        self.edit(letter, sync_status=status, resources=resources, findings=())
        if status == "Synced":
            self.edit(letter, progress=Progress.DONE, verdict=Verdict.CURRENT, synced_revisions=tenant.wanted_revisions)
        else:
            self.edit(letter, progress=Progress.WAITING, verdict=Verdict.BEHIND, synced_revisions=tenant.history[-1])

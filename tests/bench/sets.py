"""An ApplicationSet and its tenants: at rest, in a rollout, or stuck."""

import itertools
import json
import time
from collections import deque
from collections.abc import Iterable, Iterator

from tests.bench.etcd import Write, put
from tests.bench.moulds import Moulds, stamp
from tests.bench.tenants import HUB_URL, WAVE_LABEL, Tenant, revision, uid

_STEP_ENDS = (0.1, 0.3, 0.6, 1.0)
_AT_ONCE = 25  # maxUpdate
_STATUS_EVERY = 1.0
_MESSAGES = {
    "Waiting": "Application has pending changes, setting status to Waiting",
    "Pending": "Application moved to Pending status, watching for the Application resource to start Progressing",
    "Progressing": "Application resource became Progressing, updating status from Pending to Progressing",
    "Healthy": "Application resource became Healthy, updating status from Progressing to Healthy",
}
_FLAPPING = "Application has pending changes (spec differs), setting status to Waiting"


def interleave(stories: Iterable[Iterator[Write]], at_once: int) -> Iterator[Write]:
    """One write of each story in turn. When one ends, the next begins."""
    stories = iter(stories)
    running = deque(itertools.islice(stories, at_once))
    while running:
        story = running.popleft()
        if write := next(story, None):
            running.append(story)
            yield write
        else:
            running.extend(itertools.islice(stories, 1))


class Set:
    """Four steps, with a tenth of the tenants in the first."""

    def __init__(
        self, moulds: Moulds, number: int, size: int, server: str = HUB_URL, shape: type[Tenant] = Tenant
    ) -> None:
        self.name = f"set{number:03}"
        self.rests = True
        self._moulds = moulds
        self._written = 0.0
        began = time.time() - 120
        self.tenants = [
            shape(moulds, self.name, f"c{number:03}{index:04}", _step(index, size), began + index % 100, server)
            for index in range(size)
        ]

    def step(self, number: int) -> list[Tenant]:
        return [tenant for tenant in self.tenants if tenant.step == number]

    def settle(self, now: float | None = None) -> Iterator[Write]:
        for tenant in self.tenants:
            yield from tenant.settle(now)
        self.rests = True
        yield self.status()

    def commit(self, now: float) -> Iterator[Write]:
        """Every app sees a new commit, and waits its turn."""
        self.rests = False
        release = max(tenant.wanted for tenant in self.tenants) + 1
        for tenant in self.tenants:
            tenant.wanted, tenant.entry, tenant.entry_changed = release, "Waiting", now
            yield tenant.reconcile(now)

    def start_hooks(self, tenants: Iterable[Tenant], now: float) -> Iterator[Write]:
        """A new commit, up to the moment before these tenants' hooks end."""
        yield from self.commit(now)
        for tenant in tenants:
            tenant.entry = "Progressing"
            yield from tenant.start_hook(now)
        yield self.status()

    def leap(self, now: float) -> list[Write]:
        """A good release, of which only each object's last state is written."""
        writes = list(self.commit(now))
        writes += [write for tenant in self.tenants for write in tenant.start_hook(now)]
        writes += self.settle(now)
        last = {write.key: write for write in writes}
        return [write for write in writes if last[write.key] is write]

    def roll_out(self) -> Iterator[Write]:
        """A good release, step by step. The set's status follows once a second."""
        steps = (interleave(map(self._sync, self.step(number)), _AT_ONCE) for number in (1, 2, 3, 4))
        for write in itertools.chain(self.commit(time.time()), itertools.chain.from_iterable(steps)):
            yield write
            if time.monotonic() - self._written >= _STATUS_EVERY:
                yield self.status()
        self.rests = True
        yield self.status()

    def flap(self) -> Iterator[Write]:
        """Argo CD 3.4.3 with a failing hook: it resets the entries on every pass, and syncs again for ever."""
        tenant = self.tenants[0]
        yield from self.commit(time.time())
        while True:
            yield from tenant.start_hook(time.time())
            yield from tenant.fail_hook()
            for entry in ("Waiting", "Pending") * 6:
                tenant.entry = entry
                for each in self.tenants:
                    each.entry_changed = time.time()
                yield self.status(waiting=_FLAPPING)

    def status(self, waiting: str = _MESSAGES["Waiting"]) -> Write:
        self._written = time.monotonic()
        appset = self._moulds.cast("set", self.tenants[0].entry_changed, {"sites": self.name})
        metadata, spec, status = appset["metadata"], appset["spec"], appset["status"]
        metadata["uid"] = uid(self.name)
        spec["generators"][0]["list"]["elements"] = [{"tenant": t.name, "wave": str(t.step)} for t in self.tenants]
        spec["strategy"]["rollingSync"]["steps"] = [
            {"matchExpressions": [{"key": WAVE_LABEL, "operator": "In", "values": [str(n)]}], "maxUpdate": _AT_ONCE}
            for n in (1, 2, 3, 4)
        ]
        applied = json.dumps({"spec": spec}, separators=(",", ":"))
        metadata["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] = applied
        messages = _MESSAGES | {"Waiting": waiting}
        revisions = {release: [revision(self.name, release)] for release in {t.wanted for t in self.tenants}}
        times = {at: stamp(at) for at in {tenant.entry_changed for tenant in self.tenants}}
        status["applicationStatus"] = [
            {
                "application": tenant.app,
                "lastTransitionTime": times[tenant.entry_changed],
                "message": messages[tenant.entry],
                "status": tenant.entry,
                "step": str(tenant.step),
                "targetRevisions": revisions[tenant.wanted],
            }
            for tenant in self.tenants
        ]
        status["resources"] = [status["resources"][0] | {"name": tenant.app} for tenant in self.tenants]
        return put(appset)

    def _sync(self, tenant: Tenant) -> Iterator[Write]:
        tenant.entry, tenant.entry_changed = "Progressing", time.time()
        yield from tenant.roll_out(time.time())
        tenant.entry, tenant.entry_changed = "Healthy", time.time()


def _step(index: int, size: int) -> int:
    return next(number for number, end in enumerate(_STEP_ENDS, 1) if index < max(round(end * size), 1))

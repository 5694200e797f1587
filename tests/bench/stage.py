"""A real API server with a fleet in it and no controller, and the bot and its gauges."""

import contextlib
import json
import os
import re
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import ClassVar, Self

from tests.bench.etcd import Etcd, Write
from tests.bench.kubelet import Kubelet
from tests.bench.moulds import Moulds
from tests.bench.sets import Set
from tests.bench.tenants import Tenant
from tests.lab.api import write_kubeconfig
from tests.lab.argocd import install_definitions
from tests.lab.cluster import Cluster
from tests.lab.processes import Process
from tests.lab.programs import LabError
from tests.lab.slack import SlackStandIn
from tests.lab.stepwatch import STEPWATCH, Bot
from tests.lab.waiting import wait_until

MB = 1_000_000
PER_SET = 50

_USER = "system:serviceaccount:argocd:stepwatch"
_AUDIT = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "users": [_USER], "verbs": ["list"]}],
}
_RECONCILE_AFTER = 400  # An app that Argo CD left alone for 20 minutes would be an incident.


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def threads(process: Process) -> int:
    return len(list(Path(f"/proc/{process.pid}/task").iterdir()))


def memory(process: Process, gauge: str = "VmRSS") -> float:
    """In MB. VmHWM is the peak since the start."""
    return int(re.search(rf"{gauge}:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024 / MB


def metric(bot: Bot, series: str) -> float | None:
    found = re.search(rf"^stepwatch_{re.escape(series)} (\S+)$", bot.get("/metrics").data.decode(), re.MULTILINE)
    return float(found[1]) if found else None


class Stage(contextlib.ExitStack):
    command: ClassVar[tuple[str, ...]] = STEPWATCH  # what `bot` runs, on every stage

    def __init__(self, name: str = "hub") -> None:
        super().__init__()
        self.sets: list[Set] = []
        self._name = name
        self._reconciled = time.time()

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as parts:
            self.folder = folder = Path(parts.enter_context(tempfile.TemporaryDirectory(prefix="stepwatch-bench-")))
            (folder / "audit.json").write_text(json.dumps(_AUDIT))
            flags = [f"--audit-policy-file={folder / 'audit.json'}", f"--audit-log-path={folder / 'audit.log'}"]
            self.cluster = parts.enter_context(Cluster(self._name, flags=flags))
            install_definitions(self.cluster)
            self.kubelet = parts.enter_context(Kubelet(self.cluster))
            self.etcd, self.moulds = Etcd(self.cluster.etcd_url), Moulds(self.cluster)
            self.token = self._reader_token()
            self.kubeconfig = write_kubeconfig(folder / "kubeconfig", self.cluster.context(token=self.token))
            self.push(parts.pop_all())
        return self

    @property
    def tenants(self) -> int:
        return sum(len(each.tenants) for each in self.sets)

    def grow(self, tenants: int, per_set: int = PER_SET, shape: type[Tenant] = Tenant) -> None:
        while self.tenants < tenants:
            self.sets.append(Set(self.moulds, len(self.sets), per_set, shape=shape))
            self.etcd.fill(self.sets[-1].settle())
        self.catch_up()

    def write(self, writes: Iterable[Write]) -> None:
        self.etcd.write(writes)
        self.catch_up()

    def rest(self) -> None:
        """Ends every rollout and failure, so that each row starts from a healthy fleet."""
        now = time.time()
        self.kubelet.failing.clear()
        self.etcd.fill(write for each in self.sets if not each.rests for write in each.settle(now))
        if now - self._reconciled > _RECONCILE_AFTER:
            self._reconciled = now
            self.etcd.fill(tenant.reconcile(now) for each in self.sets for tenant in each.tenants)
        self.catch_up()

    def catch_up(self) -> None:
        """Waits until the API server has digested what was written."""
        wait_idle(self.cluster.apiserver)

    def lists(self) -> Counter[str]:
        """The bot's list requests so far by resource, from the API server's audit log. Each page is one."""
        log = self.folder / "audit.log"
        lines = log.read_text().splitlines() if log.exists() else []
        return Counter(json.loads(line)["objectRef"]["resource"] for line in lines)

    @contextlib.contextmanager
    def bot(self, slack: SlackStandIn, kubeconfig: Path | None = None, **settings: object) -> Iterator[Bot]:
        """A bot with cards on and an empty store, which has reported every tenant as current and has come to rest."""
        self.rest()
        settings.setdefault("command", self.command)
        with Bot(kubeconfig or self.kubeconfig, slack, release_cards=True, **settings) as bot:
            self.wait_current(bot)
            wait_idle(bot)
            yield bot
            if "Traceback" in bot.output:
                raise LabError("The bot logged a traceback.")

    def wait_current(self, bot: Bot, every: float = 1) -> None:
        """Each look costs the bot some CPU."""
        series = 'tenants{verdict="current"}'
        wait_until(lambda: metric(bot, series) == self.tenants, "a complete report", timeout=300, every=every)

    def _reader_token(self) -> str:
        """A ServiceAccount's, so that the API server's fairness rules apply as they do to a pod."""
        rbac, named = {"apiVersion": "rbac.authorization.k8s.io/v1"}, {"metadata": {"name": "stepwatch"}}
        rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "stepwatch"}
        binding = {"roleRef": role, "subjects": [{"kind": "User", "name": _USER}]}
        self.cluster.apply({"apiVersion": "v1", "kind": "ServiceAccount", **named}, namespace="argocd")
        self.cluster.apply(
            rbac | named | {"kind": "ClusterRole", "rules": rules},
            rbac | named | binding | {"kind": "ClusterRoleBinding"},
        )
        return self.cluster.token_of("stepwatch", "argocd")


def wait_idle(*processes: Process) -> None:
    def idle() -> bool:
        before = sum(cpu_seconds(process.pid) for process in processes)
        time.sleep(0.5)
        return sum(cpu_seconds(process.pid) for process in processes) - before < 0.05

    wait_until(idle, f"{processes[0].log.stem} to come to rest", timeout=300, every=0)

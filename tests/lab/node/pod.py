"""The life of one pod: binding, volumes, containers in order, its status, and its end."""

import asyncio
import ipaddress
import itertools

from tests.lab.api import path_of
from tests.lab.node import needs
from tests.lab.node.client import MERGE, NODE, Client, Recorder, timestamp
from tests.lab.node.container import Container
from tests.lab.processes import LOOPBACK

# Made-up addresses from the range set aside for benchmarks. Nothing listens there, and nothing may dial them.
_ADDRESSES = itertools.cycle(map(str, ipaddress.ip_network("198.18.0.0/15").hosts()))
_RETRY = 2
_EVICTED_AFTER = 3
_OWN_CONDITIONS = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")


class Pod:
    def __init__(self, client: Client, pod: dict) -> None:
        self._client, self._pod = client, pod
        self._path = path_of("Pod", pod["metadata"]["name"], pod["metadata"]["namespace"])
        self._record = Recorder(client, pod)
        self._changed = asyncio.Event()
        self._init, self._main = (
            [
                Container(client, pod, spec, self._record, self._changed.set, init=field == "initContainers")
                for spec in pod["spec"].get(field, [])
            ]
            for field in ("initContainers", "containers")
        )
        self.containers = {container.name: container for container in self._init + self._main}
        self._facts: dict = {}
        self._conditions: dict[str, dict] = {}
        self._outcome = ""
        self._deleted: asyncio.Future[float] = asyncio.get_running_loop().create_future()
        self._tasks: list[asyncio.Task] = []
        self._life = asyncio.create_task(self._live())

    def delete(self, grace: float) -> None:
        if not self._deleted.done():
            self._deleted.set_result(grace)

    def update(self, pod: dict) -> None:
        """Others lift a pod's scheduling gates, and add conditions of their own."""
        before, self._pod = self._foreign_conditions(), pod
        if self._foreign_conditions() != before:
            self._changed.set()

    def forget(self) -> None:
        for task in (self._life, *self._tasks):
            task.cancel()

    async def _live(self) -> None:
        await self._bind()
        self._facts |= {"startTime": timestamp(), "hostIP": LOOPBACK, "hostIPs": [{"ip": LOOPBACK}]}
        self._changed.set()
        reporter, work = asyncio.create_task(self._keep_reporting()), asyncio.create_task(self._work())
        self._tasks += [reporter, work]
        evicted = self._main[0].script.evicted
        deadline = _EVICTED_AFTER if evicted else self._pod["spec"].get("activeDeadlineSeconds")
        done, _ = await asyncio.wait([work, self._deleted], timeout=deadline, return_when=asyncio.FIRST_COMPLETED)
        if work in done:
            work.result()
        for task in self._tasks[1:]:
            task.cancel()
        grace = self._deleted.result() if self._deleted.done() else self._pod["spec"]["terminationGracePeriodSeconds"]
        await asyncio.gather(*(container.stop(grace) for container in self.containers.values()))
        if not done and evicted:
            self._facts |= {"reason": "Evicted", "message": evicted}
            await self._record.kubelet("Warning", "Evicted", evicted)
        elif not done:
            message = "Pod was active on the node longer than the specified deadline"
            self._facts |= {"reason": "DeadlineExceeded", "message": message}
            await self._record.kubelet("Normal", "DeadlineExceeded", message)
        self._outcome = "Succeeded" if done and all(c.exit_code == 0 for c in self._main) else "Failed"
        self._changed.set()
        await reporter
        await self._deleted
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": self._pod["metadata"]["uid"]}}
        await self._client.call("DELETE", self._path, options)

    async def _bind(self) -> None:
        if self._pod["spec"].get("nodeName"):
            return
        while self._pod["spec"].get("schedulingGates"):
            await asyncio.sleep(0.5)
        reported = ""
        while obstacle := await needs.scheduling_obstacle(self._client, self._pod):
            if obstacle != reported:
                reported = obstacle
                condition = self._condition("PodScheduled", False, "Unschedulable", obstacle)
                await self._send({"conditions": [condition]})
                await self._record.scheduler("Warning", "FailedScheduling", obstacle)
            await asyncio.sleep(_RETRY)
            if self._pod["spec"].get("nodeName"):
                await asyncio.Future()  # A test has bound it to another node, which never reports.
        name, namespace = self._pod["metadata"]["name"], self._pod["metadata"]["namespace"]
        binding = {"metadata": {"name": name}, "target": {"kind": "Node", "name": NODE}}
        await self._client.call("POST", f"{self._path}/binding", binding)
        await self._record.scheduler("Normal", "Scheduled", f"Successfully assigned {namespace}/{name} to {NODE}")

    async def _work(self) -> None:
        while obstacle := await needs.mount_obstacle(self._client, self._pod):
            await self._record.kubelet("Warning", "FailedMount", obstacle)
            await asyncio.sleep(_RETRY)
        address = next(_ADDRESSES)
        self._facts |= {"podIP": address, "podIPs": [{"ip": address}]}
        for container in self._init:
            life, passed = asyncio.create_task(container.live()), asyncio.create_task(container.passed.wait())
            self._tasks += [life, passed]
            await asyncio.wait([life, passed], return_when=asyncio.FIRST_COMPLETED)
            if not container.passed.is_set():
                return
        await asyncio.gather(*(container.live() for container in self._main))

    async def _keep_reporting(self) -> None:
        """Changes that come close together go out as one, as they do from the kubelet's status manager."""
        sent = ""
        while True:
            await self._changed.wait()
            await asyncio.sleep(0.05)
            self._changed.clear()
            last, status = bool(self._outcome), self._status()
            if repr(status) != sent:
                sent = repr(status)
                await self._send(status)
            if last:
                return

    async def _send(self, status: dict) -> None:
        change = {"metadata": {"uid": self._pod["metadata"]["uid"]}, "status": status}
        await self._client.call("PATCH", f"{self._path}/status", change, MERGE)

    def _status(self) -> dict:
        incomplete = " ".join(c.name for c in self._init if not c.passed.is_set())
        unready = " ".join(c.name for c in self.containers.values() if not c.init and not c.status["ready"])
        if self._outcome:
            why = ("PodCompleted" if self._outcome == "Succeeded" else "PodFailed", "")
        else:
            why = ("ContainersNotReady", f"containers with unready status: [{unready}]")
        foreign = self._foreign_conditions()
        met = {condition["type"] for condition in foreign if condition["status"] == "True"}
        gated = any(gate["conditionType"] not in met for gate in self._pod["spec"].get("readinessGates", []))
        conditions = [
            *foreign,
            self._condition("PodReadyToStartContainers", "podIP" in self._facts and not self._outcome),
            self._condition(
                "Initialized",
                not incomplete,
                "ContainersNotInitialized",
                f"containers with incomplete status: [{incomplete}]",
            ),
            self._condition("Ready", not (unready or gated), *(why if unready else ("ReadinessGatesNotReady", ""))),
            self._condition("ContainersReady", not unready, *why),
            self._condition("PodScheduled", True),
        ]
        phase = self._outcome or ("Running" if all("containerID" in c.status for c in self._main) else "Pending")
        status = {"phase": phase, "conditions": conditions, "containerStatuses": [dict(c.status) for c in self._main]}
        if self._init:
            status["initContainerStatuses"] = [dict(c.status) for c in self._init]
        return status | self._facts

    def _foreign_conditions(self) -> list[dict]:
        return [c for c in self._pod["status"].get("conditions", []) if c["type"] not in _OWN_CONDITIONS]

    def _condition(self, kind: str, holds: bool, reason: str = "", message: str = "") -> dict:
        condition = {"type": kind, "status": str(holds), "lastProbeTime": None, "lastTransitionTime": timestamp()}
        if (before := self._conditions.get(kind)) and before["status"] == condition["status"]:
            condition["lastTransitionTime"] = before["lastTransitionTime"]
        if not holds:
            condition |= {key: text for key, text in (("reason", reason), ("message", message)) if text}
        self._conditions[kind] = condition
        return condition

"""The life of one container: pull, configuration, runs and restarts."""

import asyncio
import hashlib
import itertools
import secrets
from collections.abc import Callable

from tests.lab.node import needs
from tests.lab.node.client import Client, Recorder, timestamp
from tests.lab.node.script import REGISTRY, Script

_RETRY = 2
_NOISE = b"INFO processed one batch of 500 rows without incident\n"


def _back_off(failures: int) -> int:
    """Doubles as the kubelet's does, from 2 s instead of 10 s."""
    return min(2**failures, 300)


class Container:
    def __init__(
        self, client: Client, pod: dict, spec: dict, record: Recorder, changed: Callable[[], None], *, init: bool
    ) -> None:
        self.name: str = spec["name"]
        self.sidecar = init and spec.get("restartPolicy") == "Always"
        self.init = init and not self.sidecar
        self.script = Script.of(spec)
        self.logs: dict[str, bytes] = {}  # by container id; as with the kubelet, only the newest dead run is kept
        self.log_time = ""  # the newest run wrote all its lines as it started
        self.passed = asyncio.Event()  # an init container succeeded, or a sidecar started
        self._client, self._pod, self._spec, self._record, self._changed = client, pod, spec, record, changed
        self._field = f"spec.{'initContainers' if init else 'containers'}{{{self.name}}}"
        self._policy = "Always" if self.sidecar else pod["spec"]["restartPolicy"]
        if self.init and self._policy == "Always":
            self._policy = "OnFailure"
        reason = "PodInitializing" if pod["spec"].get("initContainers") else "ContainerCreating"
        self.status = {"name": self.name, "image": spec["image"], "imageID": "", "restartCount": 0, "lastState": {}}
        self.status |= {"ready": False, "started": False, "state": {"waiting": {"reason": reason}}}

    @property
    def exit_code(self) -> int | None:
        return self.status["state"].get("terminated", {}).get("exitCode")

    async def live(self) -> None:
        """Returns when the container has ended and will not be restarted."""
        await self._pull()
        while obstacle := await needs.config_obstacle(self._client, self._pod, self._spec):
            await self._wait("CreateContainerConfigError", obstacle, _RETRY, f"Error: {obstacle}")
        for run in itertools.count():
            await self._run(run)
            if self._policy == "Never" or (self._policy == "OnFailure" and self.exit_code == 0):
                return
            await self._rest(run)

    async def stop(self, grace: float) -> None:
        if "running" not in self.status["state"]:
            return
        await self._event("Normal", "Killing", f"Stopping container {self.name}")
        await asyncio.sleep(min(self.script.stops_after, grace))
        while (await self._current_script()).unkillable:
            await asyncio.sleep(1)
        killed = self.script.stops_after > grace
        self._end(137 if killed else 0 if self._policy == "Always" else 143)

    async def _pull(self) -> None:
        image = self._spec["image"]
        for failures in itertools.count(1):
            await self._event("Normal", "Pulling", f'Pulling image "{image}"')
            while (await self._current_script()).pull == "endless":
                await asyncio.sleep(_RETRY)
            if not self.script.pull:
                break
            error = needs.pull_error(image, self.script.pull)
            await self._event("Warning", "Failed", f'Failed to pull image "{image}": {error}')
            await self._wait("ErrImagePull", error, 1, "Error: ErrImagePull")
            backing_off = f'Back-off pulling image "{image}"'
            await self._event("Normal", "BackOff", backing_off)
            message = f"{backing_off}: ErrImagePull: {error}"
            await self._wait("ImagePullBackOff", message, _back_off(failures), "Error: ImagePullBackOff")
        await self._event("Normal", "Pulled", f'Successfully pulled image "{image}" in 49ms (49ms including waiting).')

    async def _image_id(self) -> str:
        image, _, digest = self._spec["image"].partition("@")
        if not digest:
            registry = await self._client.get("ConfigMap", REGISTRY, self._pod["metadata"]["namespace"]) or {}
            digest = (
                "sha256:" + hashlib.sha256((image + registry.get("data", {}).get("build", "")).encode()).hexdigest()
            )
        host, slash, name = image.rpartition("/")
        return f"{host}{slash}{name.partition(':')[0]}@{digest}"

    async def _run(self, run: int) -> None:
        script = await self._current_script()
        image_id = self.status["imageID"] or await self._image_id()
        await self._event("Normal", "Created", f"Created container: {self.name}")
        identity = f"containerd://{secrets.token_hex(32)}"
        text = script.log.replace("{pod}", self._pod["metadata"]["name"]).replace("{run}", str(run + 1))
        text += "\n" if text and not text.endswith("\n") else ""
        self.logs[identity] = _NOISE * (script.noise // len(_NOISE)) + text.encode(errors="surrogateescape")
        self.log_time = timestamp()
        if self.exit_code is not None:
            self.status["lastState"] = self.status["state"]
        self._set(
            containerID=identity, imageID=image_id, restartCount=run, state={"running": {"startedAt": timestamp()}}
        )
        if script.start_error:
            message = (
                "failed to create containerd task: failed to create shim task: OCI runtime create failed: "
                f"runc create failed: unable to start container process: {script.start_error}: unknown"
            )
            self._end(128, reason="StartError", message=message, startedAt="1970-01-01T00:00:00Z")
            await self._event("Warning", "Failed", f"Error: {message}")
            return
        self._set(started=script.failing_probe != "startup")
        await self._event("Normal", "Started", f"Started container {self.name}")
        await self._act(script)

    async def _act(self, script: Script) -> None:
        if script.failing_probe and not await self._passes_probe(script.failing_probe):
            self._end(137)
            return
        if self.sidecar:
            self.passed.set()
        ends = script.exit is not None or script.out_of_memory or (self._policy != "Always" and not script.hangs)
        if not self.init and (not ends or script.ready_after < script.after):
            await asyncio.sleep(script.ready_after)
            self._set(ready=True)
        if not ends:
            await self._hang()
        await asyncio.sleep(script.after)
        if self.script.out_of_memory:
            self._end(137, reason="OOMKilled")
        else:
            self._end(self.script.exit or 0)

    async def _hang(self) -> None:
        while self.script.until and self._policy != "Always":
            await asyncio.sleep(1)
            if not (await self._current_script()).hangs:
                return
        await asyncio.Event().wait()

    async def _passes_probe(self, probe: str) -> bool:
        """A failing liveness or startup probe ends the run; a readiness probe is tried for ever."""
        for failures in itertools.count(1):
            await asyncio.sleep(min(failures, 10) / 2)
            if not (await self._current_script()).failing_probe:
                break
            message = f"{probe.capitalize()} probe failed: HTTP probe failed with statuscode: 503"
            await self._event("Warning", "Unhealthy", message)
            if probe != "readiness" and failures == 3:
                await self._event("Normal", "Killing", f"Container {self.name} failed {probe} probe, will be restarted")
                return False
        self._set(started=True)
        return True

    async def _rest(self, run: int) -> None:
        """The first restart comes at once. Later the status shows the dead run for a while, then the back-off."""
        await asyncio.sleep(max(1, _back_off(run) / 2))
        if run:
            pod = "{name}_{namespace}({uid})".format_map(self._pod["metadata"])
            await self._event("Warning", "BackOff", f"Back-off restarting failed container {self.name} in pod {pod}")
            self.status["lastState"] = self.status["state"]
            message = f"back-off {_back_off(run)}s restarting failed container={self.name} pod={pod}"
            await self._wait("CrashLoopBackOff", message, _back_off(run) / 2)

    def _end(self, code: int, **details: str) -> None:
        identity = self.status["containerID"]
        ended = {"containerID": identity, "exitCode": code, "reason": "Error" if code else "Completed"}
        ended |= {"startedAt": self.status["state"]["running"]["startedAt"], "finishedAt": timestamp()}
        self.logs = {identity: self.logs[identity]}
        if code and self._spec.get("terminationMessagePolicy") == "FallbackToLogsOnError":
            ended["message"] = self.logs[identity][-2048:].decode(errors="replace")
        passed = self.init and code == 0
        self._set(state={"terminated": ended | details}, started=False, ready=passed)
        if passed:
            self.passed.set()

    async def _current_script(self) -> Script:
        if self.script.until and await self._client.get(
            "ConfigMap", self.script.until, self._pod["metadata"]["namespace"]
        ):
            self.script = Script()
        return self.script

    async def _wait(self, reason: str, message: str, seconds: float, event: str = "") -> None:
        self._set(state={"waiting": {"reason": reason, "message": message}})
        if event:
            await self._event("Warning", "Failed", event)
        await asyncio.sleep(seconds)

    async def _event(self, kind: str, reason: str, message: str) -> None:
        await self._record.kubelet(kind, reason, message, self._field)

    def _set(self, **fields: object) -> None:
        self.status |= fields
        self._changed()

"""The node's calls to the API server."""

import asyncio
import json
import ssl
import time
from collections.abc import AsyncIterator

import aiohttp

from tests.lab.api import Api, path_of

NODE = "node-1"
MERGE = "application/merge-patch+json"


def timestamp() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


class Client:
    def __init__(self, api: Api) -> None:
        self._session = aiohttp.ClientSession(
            api.url,
            connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cadata=api.ca_pem), limit=30),
            headers={"Authorization": f"Bearer {api.token}"},
            timeout=aiohttp.ClientTimeout(),
            read_bufsize=4 << 20,
        )

    async def call(self, method: str, path: str, body: object = None, kind: str = "application/json") -> dict | None:
        """Returns None for an object that is gone or refused, and waits out a restart of the API server."""
        data = None if body is None else json.dumps(body)
        while True:
            try:
                async with self._session.request(method, path, data=data, headers={"Content-Type": kind}) as response:
                    if response.ok:
                        return await response.json()
                    if response.status < 500 and response.status != 429:
                        if response.status != 404:
                            print(method, path, await response.text(), flush=True)
                        return None
            except aiohttp.ClientError as error:
                print(method, path, error, flush=True)
            await asyncio.sleep(0.5)

    async def get(self, kind: str, name: str, namespace: str) -> dict | None:
        return await self.call("GET", path_of(kind, name, namespace))

    async def pod_events(self) -> AsyncIterator[dict]:
        """Never ends. After a broken watch, every pod is ADDED again."""
        while True:
            try:
                async with self._session.get(path_of("Pod") + "?watch=1") as response:
                    async for line in response.content:
                        if (event := json.loads(line)).get("type") in ("ADDED", "MODIFIED", "DELETED"):
                            yield event
            except (aiohttp.ClientError, ValueError) as error:
                print("watch", error, flush=True)
            await asyncio.sleep(0.5)


class Recorder:
    """Writes one pod's events. A repeat raises the count of the first."""

    def __init__(self, client: Client, pod: dict) -> None:
        self._client = client
        self._subject = {"apiVersion": "v1", "kind": "Pod"}
        self._subject |= {key: pod["metadata"][key] for key in ("name", "namespace", "uid")}
        self._written: dict[tuple[str, str, str], tuple[str, int]] = {}

    async def kubelet(self, kind: str, reason: str, message: str, field: str = "") -> None:
        namespace, now, key = self._subject["namespace"], timestamp(), (reason, message, field)
        name, count = self._written.get(key, (self._new_name(), 0))
        self._written[key] = name, count + 1
        if count:
            change = {"count": count + 1, "lastTimestamp": now}
            await self._client.call("PATCH", path_of("Event", name, namespace), change, MERGE)
            return
        event = {"count": 1, "firstTimestamp": now, "lastTimestamp": now}
        event |= {"source": {"component": "kubelet", "host": NODE}, "reportingComponent": "kubelet"}
        await self._post(name, kind, reason, message, {**event, "reportingInstance": NODE}, field)

    async def scheduler(self, kind: str, reason: str, message: str) -> None:
        """The scheduler uses the newer events API: no count, and only `eventTime`."""
        event = {"eventTime": timestamp().replace("Z", ".000000Z"), "reportingComponent": "default-scheduler"}
        event["reportingInstance"] = f"default-scheduler-{NODE}"
        event["action"] = "Binding" if reason == "Scheduled" else "Scheduling"
        await self._post(self._new_name(), kind, reason, message, event)

    def _new_name(self) -> str:
        return f"{self._subject['name']}.{time.time_ns():x}"

    async def _post(self, name: str, kind: str, reason: str, message: str, rest: dict, field: str = "") -> None:
        subject = {**self._subject, "fieldPath": field}
        event = {"metadata": {"name": name}, "involvedObject": subject, "type": kind, "reason": reason}
        path = path_of("Event", namespace=self._subject["namespace"])
        await self._client.call("POST", path, {**event, "message": message, **rest})

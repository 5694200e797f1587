"""Runs the node for the cluster in a folder: python -m tests.lab.node FOLDER PORT."""

import asyncio
import ssl
import sys
from pathlib import Path

from aiohttp import web

from tests.lab.api import Api
from tests.lab.node import needs
from tests.lab.node.client import NODE, Client, timestamp
from tests.lab.node.logs import log_server
from tests.lab.node.pod import Pod
from tests.lab.processes import LOOPBACK


def register(api: Api, port: int) -> None:
    api.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": NODE, "labels": needs.LABELS}})
    status = {
        "addresses": [{"type": "InternalIP", "address": LOOPBACK}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        "capacity": needs.CAPACITY,
        "conditions": [
            {"type": "Ready", "status": "True", "reason": "KubeletReady", "lastTransitionTime": timestamp()}
        ],
    }
    api.patch("Node", NODE, "", {"status": status}, "status")


async def serve(folder: Path, port: int) -> None:
    api = Api(folder / "kubeconfig")
    register(api, port)
    client = Client(api)
    by_uid: dict[str, Pod] = {}
    by_name: dict[tuple[str, str], Pod] = {}

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.pem")
    runner = web.AppRunner(log_server(by_name))
    await runner.setup()
    await web.TCPSite(runner, LOOPBACK, port, ssl_context=tls).start()

    async for event in client.pod_events():
        pod, metadata = event["object"], event["object"]["metadata"]
        uid, name = metadata["uid"], (metadata["namespace"], metadata["name"])
        if event["type"] == "DELETED":
            if gone := by_uid.pop(uid, None):
                gone.forget()
                by_name.pop(name, None)
            continue
        if uid not in by_uid:
            if pod["spec"].get("nodeName", NODE) != NODE:
                continue
            by_uid[uid] = by_name[name] = Pod(client, pod)
        by_uid[uid].update(pod)
        if "deletionTimestamp" in metadata:
            by_uid[uid].delete(metadata["deletionGracePeriodSeconds"])


if __name__ == "__main__":
    asyncio.run(serve(Path(sys.argv[1]), int(sys.argv[2])))

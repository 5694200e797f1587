"""The kubelet's log endpoint, which the API server calls for `pods/log`."""

from collections.abc import Mapping

from aiohttp import web

from tests.lab.node.container import Container
from tests.lab.node.pod import Pod

_WAITING = {"ErrImagePull": "image can't be pulled", "ImagePullBackOff": "trying and failing to pull image"}


def log_server(pods: Mapping[tuple[str, str], Pod]) -> web.Application:
    async def answer(request: web.Request) -> web.Response:
        namespace, pod, name = (request.match_info[key] for key in ("namespace", "pod", "container"))
        if (namespace, pod) not in pods:
            raise web.HTTPNotFound(text=f'pod "{pod}" does not exist')
        container = pods[namespace, pod].containers[name]
        identity = _run_to_show(container, pod, previous=request.query.get("previous") == "true")
        if identity not in container.logs:
            # The kubelet has sent its 200 by the time it finds the run gone.
            return web.Response(text=f"unable to retrieve container logs for {identity}")
        body = container.logs[identity]
        if tail := request.query.get("tailLines"):
            lines = body.splitlines(keepends=True)
            body = b"".join(lines[max(0, len(lines) - int(tail)) :])
        if request.query.get("timestamps") == "true":
            stamp = container.log_time.replace("Z", ".000000000Z ").encode()
            body = b"".join(stamp + line for line in body.splitlines(keepends=True))
        if limit := request.query.get("limitBytes"):
            body = body[: int(limit)]
        return web.Response(body=body, content_type="text/plain")

    server = web.Application()
    server.router.add_get("/containerLogs/{namespace}/{pod}/{container}", answer)
    return server


def _run_to_show(container: Container, pod: str, *, previous: bool) -> str:
    state, last = container.status["state"], container.status["lastState"].get("terminated")
    subject = f'container "{container.name}" in pod "{pod}"'
    if not previous and "waiting" not in state:
        return container.status["containerID"]
    if last:
        return last["containerID"]
    if previous:
        raise web.HTTPBadRequest(text=f"previous terminated {subject} not found")
    reason = state["waiting"]["reason"]
    raise web.HTTPBadRequest(text=f"{subject} is waiting to start: {_WAITING.get(reason, reason)}")

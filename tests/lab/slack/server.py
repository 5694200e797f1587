"""HTTP in a thread of its own: every call passes the planted faults and the rate limits."""

import asyncio
import socket
import threading
import time

from aiohttp import web

from tests.lab.slack.faults import Fault, Trap
from tests.lab.slack.ratelimits import RateLimits
from tests.lab.slack.records import Call, SlackError
from tests.lab.slack.sockets import Sockets
from tests.lab.slack.webapi import WebApi
from tests.lab.slack.workspace import Workspace

_HOOK_STATUS = {"used_url": 404, "expired_url": 404}


class Server:
    def __init__(self, workspace: Workspace, host: str, port: int, rate_limits: bool, ack_seconds: float):
        self._workspace = workspace
        self._listener = socket.create_server((host, port), backlog=512)
        self.url = f"http://{host}:{self._listener.getsockname()[1]}/"
        self._api = WebApi(workspace, self.url)
        self.sockets = Sockets(workspace, self._api.tickets, ack_seconds)
        self.limits = RateLimits(rate_limits)
        self.traps: list[Trap] = []
        self._thread = threading.Thread(target=self._run, name="slack-stand-in", daemon=True)
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._app = web.Application(client_max_size=64 << 20)
        self._app.router.add_route("*", "/api/{method}", self._web_api)
        self._app.router.add_post("/respond/{id}", self._response_url)
        self._app.router.add_post("/upload/{id}", self._upload)
        self._app.router.add_get("/link", self.sockets.connect)

    def start(self, routes):
        self._app.add_routes(routes)
        self._thread.start()

    def stop(self):
        for trap in self.traps:
            trap.clear()
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()

    def spawn(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def _run(self):
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self):
        runner = web.AppRunner(self._app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        await web.SockSite(runner, self._listener, backlog=512).start()
        await self._stopping.wait()
        await self.sockets.disconnect(None)
        await runner.cleanup()

    async def _web_api(self, request):
        method, arguments = request.match_info["method"], await _arguments(request)
        secret = request.headers.get("Authorization", "").removeprefix("Bearer").strip()
        secret = arguments.pop("token", None) or secret
        channel = self._workspace.find_channel(str(arguments.get("channel", "")))
        if wait := self.limits.retry_after(method, secret, channel and channel.id):
            self._record(method, arguments, time.time(), "ratelimited")
            return _rate_limited(wait)
        token = self._workspace.tokens.get(secret)
        headers = {"x-oauth-scopes": ",".join(sorted(token.scopes))} if token else {}
        return await self._pass_traps(
            request,
            method,
            arguments,
            write=lambda: self._api.call(method, secret, arguments),
            reply=lambda body: web.json_response(body, headers=headers),
        )

    async def _response_url(self, request):
        arguments = await _arguments(request)
        return await self._pass_traps(
            request,
            "response_url",
            arguments,
            write=lambda: self.sockets.use_response_url(request.match_info["id"], arguments),
            reply=_hook_reply,
        )

    async def _upload(self, request):
        content = await request.read()

        def write():
            self._api.receive_upload(request.match_info["id"], content)
            return {"ok": True}

        return await self._pass_traps(request, "upload_url", {"length": len(content)}, write=write, reply=_hook_reply)

    async def _pass_traps(self, request, method, arguments, write, reply):
        """A call goes on when its client has died meanwhile, as one that has reached Slack does."""
        arrived = time.time()
        trap = next((trap for trap in list(self.traps) if trap.catches(method, arguments)), None) or Trap(method)
        trap.hits += 1
        await trap.pause(arguments, written=False)
        if trap.fault in (Fault.DOWN, Fault.UNAVAILABLE, Fault.RATE_LIMITED, Fault.ERROR):
            body = {}
        else:
            try:
                body = write()
            except SlackError as refusal:
                body = refusal.body
            await trap.pause(arguments, written=True)
        response, error = _faulty_reply(request, trap, reply) or (reply(body), body.get("error"))
        self._record(method, arguments, arrived, error)
        return response

    def _record(self, method, arguments, arrived, error):
        self._workspace.calls.append(Call(method, arguments, arrived, error))
        self._workspace.touch()


async def _arguments(request) -> dict:
    if request.content_type != "application/json":
        return {**request.query, **await request.post()}
    try:
        return {**request.query, **(await request.json() if await request.read() else {})}
    except (ValueError, TypeError):
        raise web.HTTPOk(text='{"ok": false, "error": "invalid_json"}', content_type="application/json") from None


def _faulty_reply(request, trap, reply):
    match trap.fault:
        case Fault.DOWN | Fault.DROP_REPLY:
            if request.transport:
                request.transport.abort()
            return web.Response(), "connection_cut"
        case Fault.UNAVAILABLE:
            return web.Response(status=503, text="Service Unavailable"), "http_503"
        case Fault.RATE_LIMITED:
            return _rate_limited(round(trap.seconds)), "ratelimited"
        case Fault.ERROR | Fault.ERROR_AFTER_WRITE:
            return reply({"ok": False, "error": trap.error}), trap.error
    return None


def _rate_limited(seconds):
    return web.json_response({"ok": False, "error": "ratelimited"}, status=429, headers={"Retry-After": str(seconds)})


def _hook_reply(body):
    """Unlike the Web API, a response_url or an upload_url tells of failure by its HTTP status."""
    if body["ok"]:
        return web.Response(text="ok")
    return web.Response(text=body["error"], status=_HOOK_STATUS.get(body["error"], 500))

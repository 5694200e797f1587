"""One install that faults are done to: its processes, its Redis, its Slack, and a proxy on every way out."""

import contextlib
import json
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

import redis
import urllib3

from tests.faults.story import LANE_LABEL
from tests.lab.api import write_kubeconfig
from tests.lab.cluster import CHECKOUT
from tests.lab.processes import LOOPBACK
from tests.lab.proxy import Mode, Proxy
from tests.lab.redis_groups import GROUPS
from tests.lab.redis_server import RedisServer
from tests.lab.slack import SlackStandIn
from tests.lab.stepwatch import STEPWATCH, Bot
from tests.lab.waiting import wait_until


class Rig(contextlib.ExitStack):
    """Two replicas on Redis, or one on SQLite. Every timing setting is the default.

    With `group`, Redis is a Sentinel or Cluster group. Those name their own addresses, so no proxy leads to them.

    Each set has a channel of its own name, so that whatever is posted there is about it. Cards are on.
    """

    def __init__(
        self, cluster, name: str, sets: list[str], *, replicated: bool, group: str = "", sabotage: str | None = None
    ) -> None:
        super().__init__()
        self.failovers: list[float] = []
        self.redis = None
        self.group = self.enter_context(GROUPS[group]()) if group else None
        self.api_certificate = cluster.folder / "server.pem"
        self.to_redis, self.to_api = {}, {}
        self.bots = []
        self._arguments = cluster, name, sets, replicated, sabotage

    def __enter__(self):
        cluster, name, sets, replicated, sabotage = self._arguments
        with contextlib.ExitStack() as stack:
            self.slack = stack.enter_context(SlackStandIn(("rollouts", *sets), rate_limits=True))
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="stepwatch-faults-")))
            routes = json.dumps([{"channel": one, "sets": [one], "release_cards": True} for one in sets])
            command = (sys.executable, CHECKOUT / "tests/faults/sabotage.py", sabotage) if sabotage else STEPWATCH
            settings = {"include": f"{LANE_LABEL}={name}", "routes": routes, "log_format": "json", "command": command}
            if self.group:
                settings |= self.group.settings
            elif replicated:
                self.redis = stack.enter_context(RedisServer(persist=True))
                self._admin = stack.enter_context(redis.Redis.from_url(self.redis.url, socket_timeout=5))
            for number in range(2 if replicated else 1):
                to_api = stack.enter_context(Proxy(cluster.port))
                context = cluster.context(url=f"https://{LOOPBACK}:{to_api.port}")
                kubeconfig = write_kubeconfig(folder / f"kubeconfig-{number}", context)
                if self.redis:
                    proxy = stack.enter_context(Proxy(self.redis.port))
                    settings["redis_url"] = f"redis://{LOOPBACK}:{proxy.port}/0"
                self.bots.append(bot := Bot(kubeconfig, self.slack, **settings))
                stack.callback(bot.__exit__)
                self.to_api[bot] = to_api
                self.to_redis |= {bot: proxy} if self.redis else {}
            self.push(stack.pop_all())
        return self

    def heal(self) -> None:
        """Ends every fault, and starts whatever is not running, as Kubernetes would."""
        self.slack.clear_faults()
        for proxy in (*self.to_api.values(), *self.to_redis.values()):
            proxy.switch(Mode.PASS)
        if self.redis:
            self.redis.start()
            self.redis.thaw()
        if self.group:
            self.group.heal()
        for bot in self.bots:
            bot.launch()
            os.kill(bot.pid, signal.SIGCONT)

    def await_calm(self) -> None:
        wait_until(lambda: all(map(_watching, self.bots)) and self.leader(), "every replica", timeout=240, every=0.5)

    def await_work(self, timeout: float) -> None:
        """Unlike `await_calm`, it starts no replica that has exited."""
        if not all(bot.running for bot in self.bots):
            raise TimeoutError("A replica has exited.")
        wait_until(lambda: all(map(_watching, self.bots)), "every replica to work", timeout=timeout, every=0.5)

    def leader(self) -> Bot | None:
        if len(self.bots) == 1:
            return self.bots[0]
        holder = self._holder()
        return next((bot for bot in self.bots if holder and holder in bot.output), None)

    @contextlib.contextmanager
    def failing_over(self):
        """Times from the start of the block until another replica holds the lease."""
        before, began = len(self.bots) > 1 and self._holder(), time.monotonic()
        yield
        if len(self.bots) > 1:
            with contextlib.suppress(TimeoutError):
                wait_until(lambda: self._holder() not in ("", before), timeout=60)
            self.failovers.append(time.monotonic() - began)

    def empty_store(self) -> None:
        if self.redis:
            self._admin.flushall()
        else:
            (self.bots[0].folder / "state.db").unlink()

    def _holder(self) -> str:
        client, prefix = (self.group.client(), self.group.key_prefix) if self.group else (self._admin, "stepwatch:")
        with contextlib.suppress(redis.RedisError):
            return (client.get(f"{prefix}lease") or b"").decode().partition(":")[0]
        return ""


def _watching(bot: Bot) -> bool:
    """Ready, or only short of its socket, since Slack allows few new ones and alerts need none."""
    bot.launch()
    try:
        answer = bot.get("/readyz")
    except urllib3.exceptions.HTTPError:
        return False
    return all(line.endswith(": ok") or line.startswith("slack:") for line in answer.data.decode().splitlines())

"""The rows on a cluster for each tenant, as Argo CD's cluster generator gives. The hub is real."""

import contextlib
import json
import statistics
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.bench.etcd import Write
from tests.bench.kubelet import ERROR
from tests.bench.results import Result
from tests.bench.sets import Set
from tests.bench.spokes import Spokes
from tests.bench.stage import Stage, cpu_seconds, memory, metric, threads
from tests.lab.api import write_kubeconfig
from tests.lab.programs import LabError
from tests.lab.slack import SlackStandIn
from tests.lab.stepwatch import Bot
from tests.lab.waiting import wait_until

_PER_SET = 10
_WATCHED_KINDS = 10
_RENEWAL = 65  # seconds, in which every watch is renewed
_FAILURES = 20


class _Fleet:
    def __init__(self, hub: Stage, spokes: Spokes) -> None:
        self.sets = [Set(hub.moulds, number, _PER_SET) for number in range(len(spokes.all) // _PER_SET)]
        self._hub, self._spokes = hub, spokes
        tenants = [tenant for each in self.sets for tenant in each.tenants]
        self._spoke_of = {tenant.namespace: spoke for tenant, spoke in zip(tenants, spokes.all, strict=True)}
        for tenant in tenants:
            tenant.server = self._spoke_of[tenant.namespace].url
        self.write(write for each in self.sets for write in each.settle())

    def write(self, writes: Iterable[Write]) -> None:
        for write in writes:
            if spoke := self._spoke_of.get(write.key.split("/")[-2]):
                self._spokes.write(spoke, [write])
            else:
                self._hub.etcd.write([write])

    def kubeconfig(self) -> Path:
        spokes = (
            {"name": spoke.name, "url": spoke.url, "ca_pem": spoke.authority.cert_pem.bytes().decode(), "token": "any"}
            for spoke in self._spokes.all
        )
        return write_kubeconfig(self._hub.folder / "all", self._hub.cluster.context(token=self._hub.token), *spokes)


class _Run:
    """What was measured of a bot from its launch."""

    def __init__(self, fleet: _Fleet, slack: SlackStandIn, bot: Bot) -> None:
        self.fleet, self.slack, self.bot = fleet, slack, bot
        self.most_threads, self.start, self.cpu = 0, 0.0, 0.0
        self.ended = False

    def count_threads(self) -> None:
        while not self.ended:
            with contextlib.suppress(LabError, OSError):  # It has yet to be launched.
                self.most_threads = max(self.most_threads, threads(self.bot))
            time.sleep(0.05)

    def __str__(self) -> str:
        peak = f"{self.most_threads} threads and {memory(self.bot, 'VmHWM'):.0f} MB at the peak"
        return f"{peak}; all seen after {self.start:.0f} s; {self.cpu:.0%} of a core at rest"


@contextlib.contextmanager
def _running(count: int, broken: int = 0, *, tls: bool = True) -> Iterator[_Run]:
    with Stage() as hub, Spokes(count, broken, tls=tls) as spokes, ThreadPoolExecutor(1) as counter:
        fleet = _Fleet(hub, spokes)
        names = [each.name for each in fleet.sets[:_FAILURES]]
        routes = json.dumps([{"sets": [name], "channel": f"#{name}"} for name in names])
        with SlackStandIn(("rollouts", *names), rate_limits=True) as slack:
            run = _Run(fleet, slack, bot := Bot(fleet.kubeconfig(), slack, routes=routes, release_cards=True))
            counter.submit(run.count_threads)
            began = time.monotonic()
            try:
                with bot:
                    live = len(spokes.live)
                    wait_until(lambda: spokes.watches == _WATCHED_KINDS * live, "every watch", timeout=180)
                    wait_until(lambda: metric(bot, 'tenants{verdict="current"}') == live, "every tenant", every=0.5)
                    run.start, spent = time.monotonic() - began, cpu_seconds(bot.pid)
                    time.sleep(_RENEWAL)
                    run.cpu = (cpu_seconds(bot.pid) - spent) / _RENEWAL
                    yield run
            finally:
                run.ended = True


def _post_delays(run: _Run) -> list[float]:
    """A hook fails in the first tenant of 20 sets, a second apart. Each post must come to quote its log."""
    sets, began = run.fleet.sets[:_FAILURES], []
    run.fleet.write(write for each in sets for write in each.start_hooks(each.tenants[:1], time.time()))
    time.sleep(2)
    for each in sets:
        writes = each.tenants[0].fail_hook()
        began.append(time.time())
        run.fleet.write(writes)
        time.sleep(1)
    posts = [run.slack.wait_for_message(ERROR, channel=each.name, timeout=60) for each in sets]
    return [post.posted_at - then for post, then in zip(posts, began, strict=True)]


def healthy() -> Iterator[Result]:
    for tls in (False, True):
        with _running(200, tls=tls) as run:
            _post_delays(run)
            measure = f"200 clusters over {'TLS' if tls else 'plain HTTP'}, one tenant each"
            holds = run.most_threads <= 100 and memory(run.bot, "VmHWM") <= 150
            yield Result(measure, "≤ 100 threads, ≤ 150 MB", str(run), holds)


def some_broken() -> Iterator[Result]:
    with _running(500, broken=50) as run:
        delays = _post_delays(run)
        yield Result(
            "500 clusters over TLS, a tenth dead or silent",
            "≤ 400 MB; posts about the others ≤ 1 s",
            f"slowest of {len(delays)} posts {max(delays):.2f} s (median {statistics.median(delays):.2f}); {run}",
            memory(run.bot, "VmHWM") <= 400 and max(delays) <= 1,
        )

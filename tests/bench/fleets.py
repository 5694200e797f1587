"""The rows on fleets that differ from the usual one: in their sets, their size, their owners and their installs."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from statistics import median

from tests.bench import delays, load
from tests.bench.load import Load
from tests.bench.results import Result, percentile
from tests.bench.shapes import SITE_DEFINITION, Operated
from tests.bench.stage import Stage, cpu_seconds, memory, metric, wait_idle
from tests.bench.tenants import Tenant
from tests.lab.redis_server import RedisServer
from tests.lab.slack import SlackStandIn
from tests.lab.stepwatch import Bot, only
from tests.lab.waiting import wait_until
from tests.releases.seen import alerts

_LARGE = 20_000
_FAILURES = 20


def single_tenant_sets() -> Iterator[Result]:
    with Stage() as stage:
        stage.grow(2000, per_set=1)
        yield from delays.mass_failure(stage, counted_within=10)


def large() -> Iterator[Result]:
    with Stage() as stage:
        stage.grow(_LARGE)
        failing, rolling = stage.sets[:_FAILURES], stage.sets[_FAILURES:]
        with delays.slack_for(failing) as slack, stage.bot(slack, routes=delays.routes(failing)) as bot:
            delays.prepare(stage, failing)
            # Rewriting each of 20,000 apps every three minutes would alone be 111 changes a second.
            with Load(stage.etcd, load.busy(stage.sets[: len(stage.sets) // 4], rolling)) as going:
                time.sleep(5)
                began, spent = time.monotonic(), cpu_seconds(bot.pid)
                seconds = delays.post_delays(stage, slack, failing)
                share = (cpu_seconds(bot.pid) - spent) / (time.monotonic() - began)
            peak = memory(bot, "VmHWM")
    yield Result(
        f"{_LARGE:,} Applications: hook Job failed → Slack, p95 of {_FAILURES}",
        "≤ 0.5 s; ≤ 450 MB",
        f"{delays.spread(seconds)} at {going.rate:.1f} changes a second; "
        f"{peak:.0f} MB at the peak; {share:.0%} of a core",
        percentile(seconds, 95) <= 0.5 and peak <= 450,
    )


def operated(apps: int) -> Iterator[Result]:
    """CPU from the launch to the first complete report, CPU over 60 s of releases, and the peak over both.

    The start is a median of three. The fleets take turns, so that a machine whose speed drifts is the same for both.
    """
    with Stage() as usual, Stage("operated") as behind_operator:
        stages = {usual: Tenant, behind_operator: Operated}
        for stage, shape in stages.items():
            stage.cluster.apply(SITE_DEFINITION)
            stage.grow(apps, shape=shape)
        starts = zip(*([_start_cpu(stage) for stage in stages] for _ in range(3)), strict=True)
        plain, owned = [(median(cpu), *_under_load(stage)) for cpu, stage in zip(starts, stages, strict=True)]
    ratios = [theirs / ours for ours, theirs in zip(plain, owned, strict=True)]
    measure, target = f"{apps:,} tenants whose pods an operator owns", "≤ 1.25 × that of plain tenants"
    figures = {
        "CPU of the start": f"{plain[0]:.1f} → {owned[0]:.1f} s",
        "CPU at 100 changes a second": f"{plain[1]:.1%} → {owned[1]:.1%}",
        "peak memory": f"{plain[2]:.0f} → {owned[2]:.0f} MB",
    }
    for ratio, (name, figure) in zip(ratios, figures.items(), strict=True):
        yield Result(f"{measure}: {name}", target, f"{ratio:.2f} × ({figure})", ratio <= 1.25)


def _start_cpu(stage: Stage) -> float:
    with SlackStandIn() as slack, stage.bot(slack) as bot:
        return cpu_seconds(bot.pid)


def _under_load(stage: Stage) -> tuple[float, float]:
    with SlackStandIn() as slack, stage.bot(slack) as bot:
        start = cpu_seconds(bot.pid)
        with Load(stage.etcd, load.busy(stage.sets, stage.sets)):
            time.sleep(60)
            return (cpu_seconds(bot.pid) - start) / 60, memory(bot, "VmHWM")


def split(stage: Stage) -> Iterator[Result]:
    """Two installs of two replicas each share a Redis and a channel. Four sets of each half fail."""
    halves = {"even": stage.sets[::2], "odd": stage.sets[1::2]}
    failing = [each for half in halves.values() for each in half[:4]]
    stage.rest()
    with RedisServer() as redis, SlackStandIn(rate_limits=True) as slack, ExitStack() as bots:
        installs = {}
        for name, half in halves.items():
            settings = {"redis_url": redis.url, "store_prefix": name, "include": only(*half), "release_cards": True}
            installs[name] = [bots.enter_context(Bot(stage.kubeconfig, slack, **settings)) for _ in range(2)]
        replicas = [bot for pair in installs.values() for bot in pair]
        wait_idle(*replicas)
        delays.prepare(stage, failing)
        stage.write(write for each in failing for write in each.tenants[0].fail_hook())
        slack.wait_for(lambda: len(alerts(slack)) >= len(failing), 60, "every incident to be posted")
        time.sleep(10)
        wait_until(lambda: not any(metric(bot, "outbox_size") for bot in replicas), "the outboxes to empty")
        posts = [sum(f"{each.tenants[0].name}: PreSync" in post.plain for post in alerts(slack)) for each in failing]
        own = [
            {each.name for each in failing if f'incident_acked{{kind="ApplicationSet",set="{each.name}"' in shown}
            == {each.name for each in halves[name][:4]}
            for name, pair in installs.items()
            for shown in (bot.get("/metrics").data.decode() for bot in pair)
        ]
    yield Result(
        "A fleet split over two installs on one Redis",
        "each incident is posted once, by its own install",
        f"{len(alerts(slack))} alerts for {len(failing)} incidents; {sum(own)} of 4 replicas hold just their own",
        set(posts) == {1} and len(alerts(slack)) == len(failing) and all(own),
    )

"""The rows on how soon Slack hears of a failure, or of many at once."""

import json
import re
import statistics
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Self

from tests.bench import load
from tests.bench.etcd import Write
from tests.bench.kubelet import ERROR
from tests.bench.load import Load
from tests.bench.results import Result, percentile
from tests.bench.sets import Set
from tests.bench.stage import PER_SET, Stage, metric, wait_idle
from tests.lab.api import write_kubeconfig
from tests.lab.processes import LOOPBACK
from tests.lab.proxy import Mode, Proxy
from tests.lab.slack import Message, SlackStandIn
from tests.lab.waiting import wait_until
from tests.releases.seen import alerts, cards

_APART = 2.0


def failures(stage: Stage) -> Iterator[Result]:
    """From before the hook pod's failure is written until the stand-in has the message, with Slack's rate limits on.

    In one channel, failures past the fourth are edits of one shared message.
    """
    count = len(stage.sets) // 5
    routed, crowded, rolling = stage.sets[:count], stage.sets[count : 2 * count], stage.sets[2 * count :]
    with slack_for(routed) as slack, stage.bot(slack, routes=routes(routed)):
        prepare(stage, routed + crowded)
        with Load(stage.etcd, load.busy(stage.sets, rolling)) as going:
            time.sleep(5)
            own = post_delays(stage, slack, routed)
            began = _fail_in_turn(stage, crowded)
            slack.wait_for(lambda: failing_shown(slack)[-1][1] == count, 60, "every failure to be counted")
        counts = failing_shown(slack)
        shared = [next(at for at, told in counts if told > number) - then for number, then in enumerate(began)]
        quoted = sum(ERROR in _versions(alerts(slack, each.name)[0])[0].plain for each in routed)
    measure, rate = f"Hook Job failed → Slack, p95 of {count}", f"at {going.rate:.1f} changes a second"
    figure = f"{spread(own)} {rate}; {quoted} had the log at once"
    yield Result(f"{measure}, a channel each", "≤ 1 s", figure, percentile(own, 95) <= 1)
    figure = f"{spread(shared)}, as {len(alerts(slack))} messages and their edits, beside {len(cards(slack))} cards"
    yield Result(f"{measure}, one channel", "≤ 1 s", figure, percentile(shared, 95) <= 1)


def spoke(stage: Stage) -> Iterator[Result]:
    """A tenth more tenants live in a second cluster, which answers 5 s late, then not at all, then refuses."""
    near, count = list(stage.sets), max(len(stage.sets) // 15, 1)
    modes = (Mode.SLOW, Mode.SILENT, Mode.REFUSE)
    failing, slowest = near[: count * len(modes)], {}
    with Stage("spoke") as far, Proxy(far.cluster.port) as proxy, slack_for(failing) as slack:
        url = f"https://{LOOPBACK}:{proxy.port}"
        contexts = stage.cluster.context(token=stage.token), far.cluster.context(token=far.token, url=url)
        kubeconfig = write_kubeconfig(far.folder / "both", *contexts)
        with _Distant(stage, far, url) as distant, stage.bot(slack, kubeconfig, routes=routes(failing)) as bot:
            prepare(stage, failing)
            distant.write(write for each in distant.sets for write in each.start_hooks(each.step(1), time.time()))
            wait_idle(bot)
            with Load(stage.etcd, load.busy(near, near[len(failing) :])):
                # Hooks fail there too, so the bot is kept waiting for their logs.
                proxy.switch(Mode.SLOW, delay=5)
                distant.write(write for each in distant.sets for one in each.step(1) for write in one.fail_hook())
                for number, mode in enumerate(modes):
                    proxy.switch(mode, delay=5)
                    slowest[mode] = max(post_delays(stage, slack, failing[number * count : (number + 1) * count]))
    figure = f"slowest of {count} each: " + ", ".join(f"{mode} {seconds:.2f} s" for mode, seconds in slowest.items())
    yield Result("One spoke cluster slow or dead → the hub's posts", "≤ 1 s", figure, max(slowest.values()) <= 1)


class _Distant:
    """Sets that the hub has for a while, and whose tenants run in the spoke."""

    def __init__(self, hub: Stage, spoke: Stage, url: str) -> None:
        self.sets = [Set(hub.moulds, len(hub.sets) + number, PER_SET, url) for number in range(len(hub.sets) // 10)]
        self._hub, self._spoke = hub, spoke
        self._on_hub: set[str] = set()

    def __enter__(self) -> Self:
        self.write(write for each in self.sets for write in each.settle())
        self._hub.sets += self.sets
        return self

    def __exit__(self, *_: object) -> None:
        del self._hub.sets[-len(self.sets) :]
        self._hub.write(Write(key, None) for key in self._on_hub)

    def write(self, writes: Iterable[Write]) -> None:
        writes = list(writes)
        self._on_hub |= {write.key for write in writes if "/argoproj.io/" in write.key}
        self._spoke.etcd.write(write for write in writes if write.key not in self._on_hub)
        self._hub.etcd.write(write for write in writes if write.key in self._on_hub)


def mass_failure(stage: Stage, counted_within: float = 30) -> Iterator[Result]:
    """The first step of every set fails, which makes as many incidents as can be. Their cards count as messages too."""
    tenants = [tenant for each in stage.sets for tenant in each.step(1)]
    with SlackStandIn(rate_limits=True) as slack, stage.bot(slack) as bot:
        stage.write(write for each in stage.sets for write in each.start_hooks(each.step(1), time.time()))
        stage.kubelet.failing |= {tenant.app for tenant in tenants}
        writes = [write for tenant in tenants for write in tenant.fail_hook()]
        wait_idle(bot)
        began = time.time()
        stage.etcd.write(writes)
        written = time.time() - began
        slack.wait_for(lambda: failing_shown(slack)[-1][1] == len(tenants), 180, "every failure to be counted")
        time.sleep(max(0.0, began + 30 - time.time()))
        wait_until(lambda: metric(bot, "outbox_size") == 0, "the outbox to empty")
        first, posts = alerts(slack)[0].posted_at - began, len(slack.everything())
        counted = next(at for at, told in failing_shown(slack) if told == len(tenants)) - began
    yield Result(
        f"{len(tenants):,} tenants of {len(stage.sets):,} sets fail at once",
        f"first ≤ 2 s, all counted ≤ {counted_within} s, ≤ 10 messages",
        f"first {first:.2f} s, all counted {counted:.1f} s, messages {posts}; writing them took {written:.1f} s",
        first <= 2 and counted <= counted_within and posts <= 10,
    )


def slack_for(sets: Sequence[Set]) -> SlackStandIn:
    return SlackStandIn(("rollouts", *(each.name for each in sets)), rate_limits=True)


def routes(sets: Sequence[Set]) -> str:
    """In one channel, the fifth failure in ten minutes would be an edit rather than a post."""
    return json.dumps([{"sets": [each.name], "channel": f"#{each.name}"} for each in sets])


def prepare(stage: Stage, sets: Sequence[Set]) -> None:
    stage.write(write for each in sets for write in each.start_hooks(each.tenants[:1], time.time()))
    stage.kubelet.failing |= {each.tenants[0].app for each in sets}


def _fail_in_turn(stage: Stage, sets: Sequence[Set]) -> list[float]:
    """The clock starts before the pod's failure is written, and the Job's follows it."""
    began = []
    for each in sets:
        pod, job = each.tenants[0].fail_hook()
        began.append(time.time())
        stage.etcd.write([pod])
        stage.etcd.write([job])
        time.sleep(max(0.0, began[-1] + _APART - time.time()))
    return began


def post_delays(stage: Stage, slack: SlackStandIn, sets: Sequence[Set]) -> list[float]:
    began = _fail_in_turn(stage, sets)
    posts = [slack.wait_for_message(f"{each.tenants[0].name}: PreSync", channel=each.name, timeout=60) for each in sets]
    return [post.posted_at - then for post, then in zip(posts, began, strict=True)]


def failing_shown(slack: SlackStandIn) -> list[tuple[float, int]]:
    """How many failing tenants the default channel showed, after each post and edit."""
    versions = [version for message in alerts(slack) for version in _versions(message)]
    shown, counts = {}, [(0.0, 0)]
    for version in sorted(versions, key=lambda version: version.edited_at or version.posted_at):
        stated = re.search(r"([\d,]+) tenants? affected", version.plain)
        shown[version.ts] = int(stated[1].replace(",", "")) if stated else 1
        counts.append((version.edited_at or version.posted_at, sum(shown.values())))
    return counts


def _versions(message: Message) -> list[Message]:
    return [*message.earlier, message]


def spread(delays: Sequence[float]) -> str:
    return f"{percentile(delays, 95):.2f} s (median {statistics.median(delays):.2f}, slowest {max(delays):.2f})"

"""The rows on start-up, memory and CPU."""

import re
import ssl
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import urllib3

from bot.cluster.kinds import RESOURCES, ApiResource
from tests.bench import load, peer
from tests.bench.etcd import Write
from tests.bench.load import Load
from tests.bench.moulds import SNAPSHOTS
from tests.bench.results import Result
from tests.bench.stage import MB, Stage, cpu_seconds, memory, metric, wait_idle
from tests.lab.programs import LabError
from tests.lab.slack import SlackStandIn
from tests.lab.stepwatch import Bot
from tests.lab.waiting import wait_until
from tests.releases.seen import cards, is_card

_STARTS = 3
_STRANGERS_PER_TENANT = 4
_FILLED = (
    "applications",
    "applicationsets",
    "deployments",
    "replicasets",
    "jobs",
    "pods",
    "services",
    "endpointslices",
)


class Start(NamedTuple):
    seconds: float
    peak: float
    diagnosis: float  # CPU seconds


def start(stage: Stage) -> Start:
    """From the launch of the process until its report has every tenant, and its peak once it has come to rest."""
    stage.rest()
    with SlackStandIn() as slack:
        bot = Bot(stage.kubeconfig, slack, release_cards=True)
        began = time.monotonic()
        with bot:
            stage.wait_current(bot, every=0.1)
            seconds, diagnosis = time.monotonic() - began, metric(bot, "diagnosis_cpu_seconds_total")
            wait_idle(bot)
            return Start(seconds, memory(bot, "VmHWM"), diagnosis)


def starts(stage: Stage, tenants: int) -> Iterator[Result]:
    """Fills an empty stage.

    Compares the start with a client that fetches the same pages, all kinds at once, and parses nothing. The floor is
    a client that only decodes them, plus the first diagnosis, which needs every list. Each figure is a median of three.
    """
    stage.grow(tenants // 10)
    small = Start(*_medians(lambda: start(stage)))
    stage.grow(tenants)
    # In turn, so that a machine whose speed drifts is the same for both.
    *figures, fetching, size, decoding = _medians(lambda: (*start(stage), *_fetch_all(stage), _decode_all(stage)))
    large = Start(*figures)
    yield Result(
        "Start → first complete report",
        "≤ 1.25 × fetching the lists",
        f"{large.seconds / fetching:.2f} ×: {large.seconds:.1f} s; "
        f"fetching and discarding {size / MB:.0f} MB takes {fetching:.1f} s; "
        f"only importing, fetching and decoding takes {decoding / fetching:.2f} ×, "
        f"and the first diagnosis {large.diagnosis:.1f} s more",
        large.seconds <= 1.25 * fetching,
    )
    slower, larger = large.seconds / small.seconds, large.peak / small.peak
    yield Result(
        f"From {tenants // 10:,} to {tenants:,}",
        "time ≤ 10 ×, memory ≤ 3 ×",
        f"start {slower:.1f} × ({small.seconds:.1f} → {large.seconds:.1f} s), "
        f"peak {larger:.1f} × ({small.peak:.0f} → {large.peak:.0f} MB)",
        slower <= 10 and larger <= 3,
    )


def _medians(measure: Callable[[], tuple[float, ...]]) -> list[float]:
    return [statistics.median(figures) for figures in zip(*(measure() for _ in range(_STARTS)), strict=True)]


def _fetch_all(stage: Stage) -> tuple[float, int]:
    """All kinds at once, in the bot's page sizes and with its rights. Returns the seconds and the bytes."""
    tls = ssl.create_default_context(cadata=stage.cluster.ca_pem)
    pool = urllib3.PoolManager(
        ssl_context=tls, maxsize=len(RESOURCES), headers={"Authorization": f"Bearer {stage.token}"}
    )

    def fetch(resource: ApiResource) -> int:
        query, size = {"limit": resource.page_size}, 0
        while True:
            body = pool.request("GET", stage.cluster.url + resource.path(), fields=query).data
            size += len(body)
            if not (more := re.search(rb'"continue":"([^"]+)"', body[:1000] + body[-1000:])):
                return size
            query["continue"] = more[1].decode()

    stage.catch_up()
    with pool, ThreadPoolExecutor(len(RESOURCES)) as threads:
        began = time.monotonic()
        size = sum(threads.map(fetch, RESOURCES.values()))
        return time.monotonic() - began, size


def _decode_all(stage: Stage) -> float:
    command = [sys.executable, "-P", Path(__file__).with_name("floor.py")]
    command += [stage.cluster.url, stage.cluster.folder / "ca.pem", stage.token]
    stage.catch_up()
    began = time.monotonic()
    if (count := int(subprocess.run(command, env={}, capture_output=True, check=True).stdout)) < stage.tenants:
        raise LabError(f"The floor's client decoded only {count} objects.")
    return time.monotonic() - began


def relist(stage: Stage) -> Iterator[Result]:
    """An API server that restarts has forgotten its history, so every watch is told to list again."""
    with (
        SlackStandIn(("rollouts", peer.CHANNEL)) as slack,
        stage.bot(slack) as bot,
        peer.notifications(peer.without_controllers(stage), slack) as theirs,
    ):
        wait_until(lambda: cpu_seconds(theirs.pid) > 0.5, "the peer to start")
        wait_idle(theirs, stage.cluster.apiserver)
        before, spent = stage.lists(), cpu_seconds(theirs.pid)
        stage.cluster.apiserver.stop()
        stage.etcd.write([stage.sets[0].tenants[0].reconcile(time.time())])
        stage.cluster.apiserver.start()
        wait_until(lambda: all((stage.lists() - before)[kind] for kind in _FILLED), "a relist", timeout=180, every=1)
        stage.wait_current(bot)
        wait_until(lambda: cpu_seconds(theirs.pid) - spent > spent / 5, "the peer's relist", timeout=180)
        wait_idle(bot, theirs, stage.cluster.apiserver)
        ours, other, mapped = memory(bot, "VmHWM"), memory(theirs, "VmHWM"), memory(theirs, "RssFile")
    yield Result(
        "Peak memory, through a forced relist",
        "≤ 200 MB, and below the peer",
        f"{ours:.0f} MB; Argo CD Notifications {other:.0f} MB, of which {mapped:.0f} MB are its binary",
        ours <= 200 and ours < other,
    )


def strangers(stage: Stage) -> Iterator[Result]:
    """The peak over a start, without and with pods in 200 other namespaces, which are listed first."""
    count, without = _STRANGERS_PER_TENANT * stage.tenants, start(stage).peak
    pods = [stage.sets[0].tenants[0].stranger(number) for number in range(count)]
    stage.etcd.fill(pods)
    among = start(stage).peak
    stage.etcd.fill(Write(pod.key, None) for pod in pods)
    yield Result(
        f"{count:,} pods of no tenant",
        "≤ 10% more memory",
        f"{among / without - 1:+.1%} ({without:.0f} → {among:.0f} MB at the peak)",
        among <= 1.1 * without,
    )


def limit(stage: Stage) -> Iterator[Result]:
    """With a limit a little under what the fleet needs, the bot must give up before the kernel would end it."""
    with SlackStandIn() as slack, stage.bot(slack) as bot:
        most = 0.9 * _own_peak(bot)
    with (
        SlackStandIn() as slack,
        Bot(stage.kubeconfig, slack, memory_limit=int(most * MB), blind_after="1s", release_cards=True) as bot,
    ):
        slack.wait_for_message("cannot hold all of the hub cluster", timeout=60)
        wait_idle(bot)
        peak, said = _own_peak(bot), len(slack.everything())
        logged, unknown = "MiB of memory" in bot.output, metric(bot, 'tenants{verdict="unknown"}')
    yield Result(
        "A memory limit 10% under the fleet's peak",
        "it says so, within the limit",
        f"{peak:.0f} of {most:.0f} MB without mapped files; messages {said}; {unknown:,.0f} tenants are unknown",
        peak <= most and said == 1 and logged,
    )


def _own_peak(bot: Bot) -> float:
    """Mapped files count against a pod's limit only until the room is needed."""
    return memory(bot, "VmHWM") - memory(bot, "RssFile")


def cpu(stage: Stage) -> Iterator[Result]:
    """User and system time over 30 s of rewrites, then over 60 s of releases, in which every watch is renewed.

    List calls come from the API server's audit log, and a row fails if the load stays 3% under its rate.
    """
    where = f", one set of {stage.tenants:,}" if len(stage.sets) == 1 else ""
    loads = (
        ("every Application rewritten each 180 s", load.reconciling(stage.sets), 30, 0.03),
        ("100 changes a second", load.busy(stage.sets, stage.sets), 60, 0.2),  # Each watch is renewed meanwhile.
    )
    with SlackStandIn() as slack, stage.bot(slack) as bot:
        before = stage.lists()
        for name, streams, seconds, most in loads:
            with Load(stage.etcd, streams) as going:
                began, spent = time.monotonic(), cpu_seconds(bot.pid)
                time.sleep(seconds)
                share = (cpu_seconds(bot.pid) - spent) / (time.monotonic() - began)
            figure = f"{share:.1%} at {going.rate:.1f} changes a second"
            figure += f", with {len(cards(slack))} cards and {len(slack.calls('chat.update'))} edits" * bool(
                cards(slack)
            )
            yield Result(f"CPU, {name}{where}", f"≤ {most:.0%} of a core", figure, share <= most)
        lists = (stage.lists() - before).total()
        yield Result(f"List calls meanwhile{where}", "0", f"{lists}, after {before.total()} up to then", lists == 0)
        if not cards(slack):
            raise LabError("The bot posted no card for the releases.")
        if said := [message for message in slack.everything() if not is_card(message)]:
            raise LabError(f"The bot posted about a healthy fleet: {said[0].plain}")


def snapshot() -> Iterator[Result]:
    """The installed command, from launch to exit."""
    command = [Path(sys.executable).with_name("stepwatch"), "status", "--snapshot", SNAPSHOTS / "hook-failed-3-failed"]
    seconds = []
    for _ in range(21):
        began = time.monotonic()
        answer = subprocess.run(command, env={}, capture_output=True, encoding="utf-8", check=True).stdout
        seconds.append(time.monotonic() - began)
        if "stuck at step 2" not in answer:
            raise LabError(f"stepwatch status answered: {answer}")
    usual, slowest = statistics.median(seconds[1:]), max(seconds[1:])  # The first run may compile bytecode.
    yield Result(
        "`stepwatch status --snapshot`, four tenants, whole process",
        "≤ 0.4 s",
        f"{usual:.2f} s (median of 20; slowest {slowest:.2f} s)",
        usual <= 0.4,
    )

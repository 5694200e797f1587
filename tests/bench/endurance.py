"""The rows on whether memory and the store stop growing."""

import itertools
import statistics
import struct
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from tests.bench import load
from tests.bench.load import Load
from tests.bench.results import Result
from tests.bench.stage import MB, Stage, cpu_seconds, memory, metric, wait_idle
from tests.lab.slack import SlackStandIn
from tests.lab.stepwatch import Bot
from tests.lab.waiting import wait_until

_MINUTES, _DAYS, _LEVEL_FROM = 15, 120, 40
_HOUR, _DAY = 3600, 86_400
_LEVEL = 0.03  # Memory has levelled off if the last fifth of a run is at most this much above the fifth before.
_OWN = "RssAnon"  # The kernel drops mapped files at will, and such a dip in the resident size would hide a leak.
_LONG_LOG = 2500  # lines, or 200 KB


def churn(stage: Stage) -> Iterator[Result]:
    """100 changes a second, while ten sets fail again and again and reset their entries as Argo CD 3.4.3 does.

    Memory has levelled off if the last fifth is at most 3% above the one before.
    """
    count = max(len(stage.sets) // 10, 1)
    flapping, rolling = stage.sets[:count], stage.sets[count:]
    with SlackStandIn(rate_limits=True) as slack, stage.bot(slack) as bot:
        stage.kubelet.failing |= {each.tenants[0].app for each in flapping}
        samples, spent = [], []
        with Load(stage.etcd, load.busy(stage.sets, rolling, flapping)) as going:
            for _ in range(_MINUTES * 6):
                time.sleep(10)
                samples.append(memory(bot, _OWN))
                spent.append(cpu_seconds(bot.pid))
        slack.wait_for_message("PreSync hook")
        what = f"{going.rate:.1f} changes a second, {len(slack.everything())} messages"
        what += f", {(spent[-1] - spent[-19]) / 180:.0%} of a core in the last fifth"
        yield _levels_off(f"{_MINUTES} minutes of churn, {count} sets flapping as on 3.4.3", bot, samples, what)


def days(stage: Stage) -> Iterator[Result]:
    """Each day one set gets a release that fails in half its tenants, and the fix three hours later.

    Memory is level if no ten days are more than 3% above the ten that follow day 40.
    """
    clock = stage.folder / "clock"
    clock.write_bytes(struct.pack("d", 0))
    ahead = 0.0

    def leap(seconds: float) -> None:
        nonlocal ahead
        wait_idle(bot, stage.cluster.apiserver)
        ahead += seconds
        with clock.open("r+b") as file:
            file.write(struct.pack("d", ahead))

    command = [sys.executable, "-P", Path(__file__).with_name("leaping.py"), clock]
    # What runs on the bot's monotonic clock must come round within a day's few seconds. No app is reconciled in a leap.
    settings = {"watch_seconds": "5s", "version_schedule": "5s", "reconcile_within": "0"}
    stage.kubelet.noise = _LONG_LOG
    with SlackStandIn() as slack, stage.bot(slack, command=command, **settings) as bot:
        samples = []
        for each in itertools.islice(itertools.cycle(stage.sets), _DAYS):
            doomed = each.tenants[: len(each.tenants) // 2]
            stage.kubelet.failing = {tenant.app for tenant in doomed}
            stage.etcd.write(each.start_hooks(doomed, time.time() + ahead))
            stage.etcd.write(write for tenant in doomed for write in tenant.fail_hook())
            _wait_incidents(bot, 1)
            leap(3 * _HOUR)
            stage.kubelet.failing = set()
            stage.etcd.write(each.leap(time.time() + ahead))
            stage.wait_current(bot)
            _wait_incidents(bot, 0)
            leap(_DAY - 3 * _HOUR)
            samples.append(memory(bot, _OWN))
        what = f"{_DAYS} releases and incidents, {_DAYS * len(doomed)} failed hooks"
        tens = [statistics.mean(samples[day - 10 : day]) for day in range(10, _DAYS + 1, 10)]
        settled = tens[_LEVEL_FROM // 10]
        yield Result(
            f"{_DAYS} simulated days",
            f"memory is level after day {_LEVEL_FROM}; peak ≤ 200 MB; store ≤ 100 MB",
            f"{', '.join(f'{ten:.0f}' for ten in tens)} MB by ten days without mapped files, "
            f"peak {memory(bot, 'VmHWM'):.0f} MB with them; store {_store_size(bot):.0f} MB; {what}",
            max(tens) <= (1 + _LEVEL) * settled and memory(bot, "VmHWM") <= 200 and _store_size(bot) <= 100,
        )


def _store_size(bot: Bot) -> float:
    return (bot.folder / "state.db").stat().st_size / MB


def _wait_incidents(bot: Bot, count: int) -> None:
    wait_until(lambda: metric(bot, 'incidents{topic="fault"}') == count, f"{count} open incidents", every=0.3)


def _levels_off(measure: str, bot: Bot, samples: list[float], what: str) -> Result:
    size = len(samples) // 5
    fifths = [statistics.mean(samples[start : start + size]) for start in range(0, len(samples), size)]
    course = ", ".join(f"{fifth:.0f}" for fifth in fifths)
    store, peak = _store_size(bot), memory(bot, "VmHWM")
    return Result(
        measure,
        "memory levels off; store ≤ 100 MB",
        f"{course} MB by fifths without mapped files, peak {peak:.0f} MB with them; store {store:.0f} MB; {what}",
        fifths[-1] <= (1 + _LEVEL) * fifths[-2] and peak <= 200 and store <= 100,
    )

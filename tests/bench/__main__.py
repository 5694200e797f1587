"""python -m tests.bench [ROW ...] [--apps N] [--beside COMMIT]: prints a Markdown table, and exits 1 on a miss."""

import argparse
import os
import platform
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from tests.bench import answers, clusters, delays, endurance, fleets, footprint, namespace, peer
from tests.bench.results import Result
from tests.bench.stage import Stage
from tests.lab.programs import LabError
from tests.lab.stepwatch import STEPWATCH, command_at

# In this order on one fleet. `days` comes last, because it leaves objects that are dated months ahead.
_ON_THE_FLEET = {
    "cpu": footprint.cpu,
    "failures": delays.failures,
    "commands": answers.commands,
    "mass": delays.mass_failure,
    "spoke": delays.spoke,
    "relist": footprint.relist,
    "strangers": footprint.strangers,
    "limit": footprint.limit,
    "split": fleets.split,
    "churn": endurance.churn,
    "days": endurance.days,
}
_ON_THEIR_OWN = {
    "clusters": clusters.healthy,
    "dead": clusters.some_broken,
    "namespace": namespace.snapshots,
    "service": namespace.new_service,
    "sets": fleets.single_tenant_sets,
    "large": fleets.large,
    "peer": peer.incident,
}
_ROWS = ("snapshot", "start", *_ON_THE_FLEET, "single", "operator", *_ON_THEIR_OWN)
# Their targets are in seconds, so on a slow machine only a comparison tells whether the bot got slower.
_TIMED = ("failures", "commands", "mass", "spoke", "sets", "large")

_Row = Callable[[], Iterable[Result]]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description="Needs Linux and an idle machine.")
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(_ROWS)}; all by default")
    parser.add_argument("--apps", type=int, default=5000, help="a multiple of 500; the targets are for 5000")
    parser.add_argument("--beside", metavar="COMMIT", help=f"also measure that commit's bot, in {', '.join(_TIMED)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(_ROWS):
        parser.error(f"no row is called {min(unknown)}; there are {', '.join(_ROWS)}")
    if arguments.apps <= 0 or arguments.apps % 500:
        parser.error("--apps must be a multiple of 500")
    with tempfile.TemporaryDirectory(prefix="stepwatch-beside-") as folder:
        try:
            others = {arguments.beside: command_at(arguments.beside, Path(folder))} if arguments.beside else {}
        except LabError as error:
            parser.error(str(error))
        return _print_table(set(arguments.rows or _ROWS), arguments.apps, others)


def _print_table(rows: set[str], apps: int, others: dict[str, tuple[str, ...]]) -> int:
    # The load and the Slack stand-in share this interpreter, and must not wait 5 ms for each other at every step.
    sys.setswitchinterval(0.0002)
    began, misses = time.monotonic(), 0
    print(f"{apps:,} Applications; {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print("| Measure | Target | Measured | |\n|---|---|---|---|", flush=True)
    for name, row in _prepared(rows, apps):
        for result in _tried(name, row):
            print(result, flush=True)
            misses += not result.holds
        for commit, command in others.items() if name in _TIMED else ():
            Stage.command = command
            for result in _tried(name, row):
                print(f"| The same at {commit} | | {result.figure} | |", flush=True)
            Stage.command = STEPWATCH
    print(f"\n{misses} missed, in {(time.monotonic() - began) / 60:.0f} minutes.")
    return 1 if misses else 0


def _prepared(rows: set[str], apps: int) -> Iterator[tuple[str, _Row]]:
    """Each row can be run until the next is asked for, which may end its fleet."""
    if "snapshot" in rows:
        yield "snapshot", footprint.snapshot
    if rows & {"start", *_ON_THE_FLEET}:
        with Stage() as stage:
            if "start" in rows:
                yield "start", partial(footprint.starts, stage, apps)
            stage.grow(apps)
            yield from ((name, partial(row, stage)) for name, row in _ON_THE_FLEET.items() if name in rows)
    if "single" in rows:
        with Stage() as stage:
            stage.grow(apps // 2, per_set=apps // 2)
            yield "single", partial(footprint.cpu, stage)
    if "operator" in rows:
        yield "operator", partial(fleets.operated, apps)
    yield from ((name, row) for name, row in _ON_THEIR_OWN.items() if name in rows)


def _tried(name: str, row: _Row) -> Iterator[Result]:
    """A row that cannot be measured is a miss, and does not cost the hour of the others."""
    try:
        yield from row()
    except Exception as error:
        traceback.print_exc()
        yield Result(name, "", f"not measured: {str(error).splitlines()[0][:200]}", False)


if __name__ == "__main__":
    sys.exit(main())

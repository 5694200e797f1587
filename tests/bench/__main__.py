"""python -m tests.bench [ROW ...] [--apps N]: prints a table in Markdown, and exits 1 if a row misses its target."""

import argparse
import os
import platform
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from tests.bench import answers, clusters, delays, endurance, fleets, footprint, namespace, peer
from tests.bench.results import Result
from tests.bench.stage import Stage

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


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description="Needs Linux and an idle machine.")
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(_ROWS)}; all by default")
    parser.add_argument("--apps", type=int, default=5000, help="a multiple of 500; the targets are for 5000")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(_ROWS):
        parser.error(f"no row is called {min(unknown)}; there are {', '.join(_ROWS)}")
    if arguments.apps <= 0 or arguments.apps % 500:
        parser.error("--apps must be a multiple of 500")
    # The load and the Slack stand-in share this interpreter, and must not wait 5 ms for each other at every step.
    sys.setswitchinterval(0.0002)
    began, misses = time.monotonic(), 0
    print(f"{arguments.apps:,} Applications; {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print("| Measure | Target | Measured | |\n|---|---|---|---|", flush=True)
    for result in _measure(set(arguments.rows or _ROWS), arguments.apps):
        print(result, flush=True)
        misses += not result.holds
    print(f"\n{misses} missed, in {(time.monotonic() - began) / 60:.0f} minutes.")
    return 1 if misses else 0


def _measure(rows: set[str], apps: int) -> Iterator[Result]:
    if "snapshot" in rows:
        yield from _tried("snapshot", footprint.snapshot)
    if rows & {"start", *_ON_THE_FLEET}:
        with Stage() as stage:
            if "start" in rows:
                yield from _tried("start", partial(footprint.starts, stage, apps))
            stage.grow(apps)
            for name, row in _ON_THE_FLEET.items():
                if name in rows:
                    yield from _tried(name, partial(row, stage))
    if "single" in rows:
        with Stage() as stage:
            stage.grow(apps // 2, per_set=apps // 2)
            yield from _tried("single", partial(footprint.cpu, stage))
    if "operator" in rows:
        yield from _tried("operator", partial(fleets.operated, apps))
    for name, own_row in _ON_THEIR_OWN.items():
        if name in rows:
            yield from _tried(name, own_row)


def _tried(name: str, row: Callable[[], Iterable[Result]]) -> Iterator[Result]:
    """A row that cannot be measured is a miss, and does not cost the hour of the others."""
    try:
        yield from row()
    except Exception as error:
        traceback.print_exc()
        yield Result(name, "", f"not measured: {str(error).splitlines()[0][:200]}", False)


if __name__ == "__main__":
    sys.exit(main())

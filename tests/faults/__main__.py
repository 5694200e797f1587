"""Runs the faults, prints what Slack's readers would have seen, and fails unless every count is 0."""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

from tests.faults.campaign import AIMS, Outcome, deal, run
from tests.faults.catalogue import KINDS
from tests.faults.sabotage import SABOTAGES
from tests.lab.programs import unavailable_reason

_FAILOVER_WITHIN = 15


def main() -> int:
    parser = argparse.ArgumentParser("python -m tests.faults", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=200, help="at least this many")
    parser.add_argument("--lanes", type=int, default=12, help="installs that run side by side")
    parser.add_argument("--only", default="", help="the kinds of fault whose name holds this text")
    parser.add_argument("--aim", choices=sorted(set(AIMS)), help="the message that faults meet; by default any")
    parser.add_argument("--sabotage", choices=SABOTAGES, help="take a safeguard out; the run should then fail")
    asked = parser.parse_args()
    if reason := unavailable_reason():
        parser.exit(2, f"Cannot run here: {reason}.\n")
    if not (kinds := [kind for kind in KINDS if asked.only.lower() in kind.name.lower()]):
        parser.error(f"--only matches none of: {'; '.join(kind.name for kind in KINDS)}")
    if min(asked.faults, asked.lanes) < 1:
        parser.error("--faults and --lanes must be at least 1")

    logs, began = Path(tempfile.mkdtemp(prefix="stepwatch-fault-logs-")), time.monotonic()
    lanes = deal(kinds, asked.faults, asked.lanes, asked.seed)
    aims, tell = [asked.aim] if asked.aim else AIMS, partial(print, flush=True)
    outcome = run(lanes, asked.seed, sabotage=asked.sabotage, logs=logs, tell=tell, aims=aims)
    print(f"\nSeed {asked.seed}: {len(outcome.done)} faults, {outcome.incidents} incidents, ", end="")
    print(f"{time.monotonic() - began:.0f} s on {os.cpu_count()} cores. The bots' logs are in {logs}.\n")
    return 0 if _report(outcome) else 1


def _report(outcome: Outcome) -> bool:
    for name, times in sorted(Counter(kind.name for kind in outcome.done).items()):
        print(f"{times:4}  {name}")
    slow = [f"{seconds:.1f} s" for seconds in outcome.failovers if seconds >= _FAILOVER_WITHIN]
    failures = outcome.verdict.failures | {f"failovers of {_FAILOVER_WITHIN} s or more": slow}
    failures["crashes, stray messages and faults that missed"] = outcome.broken
    print()
    for name, cases in failures.items():
        print(f"{len(cases):4}  {name}", *(f"        {case}" for case in cases), sep="\n")
    print()
    for name, times in (("failover", outcome.failovers), ("excused duplicate removed", outcome.verdict.removed_after)):
        spread = f", median {statistics.median(times):.1f} s, longest {max(times):.1f} s" if times else ""
        print(f"{name}: {len(times)} times{spread}")
    return not any(failures.values())


if __name__ == "__main__":
    sys.exit(main())

"""The rows on thousands of tenants in one namespace."""

import itertools
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from tests.bench.kubelet import ERROR
from tests.bench.results import Result
from tests.bench.sets import Set
from tests.bench.shapes import InSharedNamespace, WithWorker
from tests.bench.stage import Stage, metric, wait_idle
from tests.bench.tenants import Tenant
from tests.lab.manifests import NOT_WRITABLE
from tests.lab.slack import SlackStandIn

_FEW, _MANY = 200, 2000
_SERVICES = 30


def snapshots() -> Iterator[Result]:
    """User and system time of the whole command, as a median of three. One tenant's hook has failed."""
    with Stage() as stage:
        folders = [_snapshot(stage, size) for size in (_FEW, _MANY)]
        (few, _), (many, answer) = (statistics.median_low(_status(folder) for _ in range(3)) for folder in folders)
    yield Result(
        f"`status --snapshot` from {_FEW} to {_MANY:,} tenants in one namespace, each with a worker",
        "≤ 10 × the CPU, and the log is quoted",
        f"{many / few:.1f} × ({few:.2f} → {many:.2f} s); the log is {'quoted' if ERROR in answer else 'not quoted'}",
        many <= 10 * few and ERROR in answer,
    )


def _snapshot(stage: Stage, size: int) -> Path:
    each, folder = Set(stage.moulds, 0, size, shape=InSharedNamespace), stage.folder / f"snapshot-{size}"
    failing = each.tenants[0]
    writes = [*each.settle(), *each.start_hooks([failing], time.time()), *(failed := failing.fail_hook())]
    logs = folder / "logs" / failing.namespace / failed[0].key.rpartition("/")[2]
    logs.mkdir(parents=True)
    (logs / f"{failing.hook}.log").write_text(NOT_WRITABLE)
    (folder / "objects.json").write_bytes(b'{"items": [%s]}' % b",".join(filter(None, dict(writes).values())))
    return folder


def _status(folder: Path) -> tuple[float, str]:
    command = [Path(sys.executable).with_name("stepwatch"), "status", "--snapshot", folder]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    answer = subprocess.run(command, env={}, capture_output=True, encoding="utf-8", check=True).stdout
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, answer


def new_service() -> Iterator[Result]:
    """The bot's own count of the CPU time in diagnosis, for Services that select a tenant's worker, one at a time."""
    own, shared = _cost_of_a_service(WithWorker), _cost_of_a_service(InSharedNamespace)
    yield Result(
        f"One new Service among {_MANY:,} tenants in one namespace",
        "≤ 2 × the CPU of diagnosis with a namespace each",
        f"{shared / own:.1f} × ({shared * 1000:.1f} against {own * 1000:.1f} ms, medians of {_SERVICES})",
        shared <= 2 * own,
    )


def _cost_of_a_service(shape: type[Tenant]) -> float:
    with Stage() as stage:
        stage.grow(_MANY, shape=shape)
        with SlackStandIn() as slack, stage.bot(slack) as bot:
            spent = [metric(bot, "diagnosis_cpu_seconds_total")]
            for each in stage.sets[:_SERVICES]:
                stage.etcd.write([each.tenants[0].new_service()])
                wait_idle(bot)
                spent.append(metric(bot, "diagnosis_cpu_seconds_total"))
    return statistics.median(after - before for before, after in itertools.pairwise(spent))

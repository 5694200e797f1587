"""Opens a snapshot or the live clusters for one command.

A snapshot must be diagnosed in well under half a second, so nothing on its path imports pydantic, the Kubernetes client
or structlog.
"""

import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from bot.cli.output import warn
from bot.cli.reports import inquire
from bot.cluster.scope import Scope, Selector
from bot.cluster.source import ClusterSource
from bot.diagnosis.policy import Policy
from bot.errors import UserError
from bot.model.report import Report
from bot.settings import load_settings
from bot.settings.diagnosis import DiagnosisSettings, read_diagnosis_settings
from bot.settings.environment import read_environment
from bot.settings.spelling import misspellings

if TYPE_CHECKING:
    from bot.cluster.fleet import Fleet


@dataclass(frozen=True)
class Origin:
    """Where the command line says to read."""

    snapshot: Path | None = None
    kubeconfig: str = ""
    context: str = ""


def diagnosis_settings() -> DiagnosisSettings:
    given = read_environment()
    found = read_diagnosis_settings(given)
    _warn_all([*misspellings(given), *found.problems])
    return found


@contextlib.contextmanager
def diagnosed(origin: Origin, name: str = "", after: float = 0) -> Iterator[tuple[Report, ClusterSource]]:
    """One report, and its source while that can still fetch logs and events."""
    if origin.snapshot is None:
        with live(origin, name) as (fleet, policy):
            yield report_of(fleet, policy), fleet
        return
    if origin.kubeconfig or origin.context:
        raise UserError("--snapshot reads no cluster, so leave out --kubeconfig and --context.")
    from bot.cluster.snapshot import Snapshot

    settings = diagnosis_settings()
    with contextlib.closing(Snapshot(origin.snapshot, _with_app(settings.scope, name), settings.redactor)) as snapshot:
        snapshot.start()
        _warn_all(snapshot.problems)
        yield inquire(snapshot, settings.policy, after=after), snapshot


@contextlib.contextmanager
def live(origin: Origin, name: str = "", *, standalone: str | None = None) -> Iterator[tuple["Fleet", Policy]]:
    settings = load_settings(kubeconfig=origin.kubeconfig, context=origin.context)
    _warn_all(settings.problems)
    silence_logs()
    from bot.cluster.fleet import Fleet

    options = settings.fleet_options()
    options = replace(options, scope=_with_app(options.scope, name), standalone=standalone)
    with contextlib.closing(Fleet(options, settings.redactor())) as fleet:
        fleet.start()
        yield fleet, settings.policy()


def report_of(fleet: "Fleet", policy: Policy) -> Report:
    report = inquire(fleet, policy)
    _warn_all(fleet.problems())
    return report


def _with_app(scope: Scope, name: str) -> Scope:
    """Adds the named Application to the scope, so that a plain one needs no annotation to be asked about."""
    app = name.strip().lower().rpartition("/")[2]
    if scope.applications is not None or not re.fullmatch(r"[a-z0-9.-]{1,253}", app):
        return scope
    return replace(scope, applications=Selector.parse(f"metadata.name={app}"))


def silence_logs() -> None:
    """Keeps structlog from writing into the answer. The commands print the fleet's problems as warnings instead."""
    import logging

    import structlog

    logging.getLogger().addHandler(logging.NullHandler())
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())


def _warn_all(problems: Iterable[str]) -> None:
    for problem in problems:
        warn(problem)

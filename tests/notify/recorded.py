"""Reports from the recorded clusters, through the real diagnosis."""

from pathlib import Path

from bot.cli.reports import inquire
from bot.cluster.scope import Scope
from bot.cluster.snapshot import Snapshot
from bot.diagnosis.policy import Policy
from bot.text.redaction import Redactor

SNAPSHOTS = Path(__file__).parents[1] / "fixtures" / "snapshots"


def show(stage, name, after=0):
    """Moves the stage to the time of this snapshot, or `after` it, and shows it the report."""
    source = Snapshot(SNAPSHOTS / name, Scope(), Redactor())
    source.start()
    report = inquire(source, Policy(), after=after)
    stage.see(*report.rollouts, after=report.at - stage.now, blind_spots=report.blind_spots)
    return report

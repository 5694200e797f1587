"""Advice is tested on recorded clusters, edited to show the other forms that each kind of fault takes."""

import json
from datetime import UTC, datetime

import pytest

from bot.cli.reports import inquire
from bot.cluster.scope import Scope
from bot.cluster.snapshot import Snapshot
from bot.diagnosis.policy import Policy
from bot.text.redaction import Redactor


@pytest.fixture
def diagnose(tmp_path):
    """Saves a `Recording` as a snapshot, and returns its one rollout as it reads `after` seconds later."""

    def run(recording, after=1800):
        (tmp_path / "objects.json").write_text(json.dumps({"kind": "List", "items": recording.objects}))
        (tmp_path / "taken-at").write_text(datetime.fromtimestamp(recording.taken, UTC).isoformat())
        for name, text in recording.logs.items():
            (tmp_path / "logs" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "logs" / name).write_bytes(text)
        snapshot = Snapshot(tmp_path, Scope(), Redactor())
        snapshot.start()
        (rollout,) = inquire(snapshot, Policy(), after=after).rollouts
        return rollout

    return run

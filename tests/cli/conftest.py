import logging
from pathlib import Path
from typing import NamedTuple

import pytest
import structlog

from bot.cli import main

SNAPSHOTS = Path(__file__).parents[1] / "fixtures" / "snapshots"
INCIDENT = SNAPSHOTS / "hook-failed-2-retrying"


class Ran(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def _away_from_the_developers_env_file(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capsys, monkeypatch):
    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return Ran(ended.value.code, *capsys.readouterr())

    # The commands silence logging for the rest of their process, which here is the test run's.
    configuration = structlog.get_config()
    monkeypatch.setattr(logging.getLogger(), "handlers", list(logging.getLogger().handlers))
    yield run
    structlog.configure(**configuration)

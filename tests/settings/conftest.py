from pathlib import Path

import pytest

from bot.settings import load_settings


@pytest.fixture(autouse=True)
def _away_from_the_developers_env_file(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def load(monkeypatch):
    """Loads the settings from a `.env` with this content, and from variables named without their prefix."""

    def load(env_file=None, /, **variables):
        if env_file is not None:
            Path(".env").write_bytes(env_file if isinstance(env_file, bytes) else env_file.encode())
        for name, value in variables.items():
            monkeypatch.setenv(f"STEPWATCH_{name.upper()}", value)
        return load_settings()

    return load

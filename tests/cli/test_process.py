"""What only a whole process shows: imports, pipes, signals and locales."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.conftest import INCIDENT

pytestmark = pytest.mark.io

STEPWATCH = [sys.executable, "-m", "bot"]
STATUS = ["status", "--snapshot", str(INCIDENT)]


def test_a_snapshot_is_judged_without_the_slow_imports():
    Path(".env").write_text("STEPWATCH_STALL_AFTER=5m\nSTEPWATCH_REDACT_PATTERNS=LIC-[0-9]+\n")
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "bot", *STATUS], capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in ran.stderr.splitlines()}
    assert "typer" in imported
    slow = {"pydantic", "kubernetes", "urllib3", "slack_sdk", "redis", "rich", "yaml", "structlog", "apscheduler"}
    assert not imported & slow


def test_kubectls_output_can_be_piped_in():
    dump = (INCIDENT / "objects.json").read_bytes()
    ran = subprocess.run([*STEPWATCH, "status", "--snapshot", "-"], input=dump, capture_output=True, check=True)
    assert b"sites is stuck at step 2 of 4" in ran.stdout


def test_a_closed_pipe_is_quiet_and_no_success():
    reading, writing = os.pipe()
    os.close(reading)
    ran = subprocess.run([*STEPWATCH, *STATUS], stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert (ran.returncode, ran.stderr) == (141, b"")


def test_ctrl_c_is_quiet():
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A test runner that was started in the background passes on an ignored SIGINT.
    with subprocess.Popen(
        [*STEPWATCH, "excerpt", "-"], **pipes, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        process.stdin.write(b"more than a pipe holds, so it is being read\n" * 10_000)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1].strip(), process.returncode) == (b"", 130)


def test_standard_input_is_read_and_an_ascii_locale_is_no_failure():
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    ran = subprocess.run(
        [*STEPWATCH, "excerpt", "-"], input="error: größe\n".encode(), capture_output=True, env=environment, check=True
    )
    assert ran.stdout == b"error: gr??e\n"


def test_run_without_slack_names_what_is_missing():
    ran = subprocess.run([*STEPWATCH, "run"], capture_output=True, text=True, check=False)
    assert (ran.returncode, len(ran.stderr.splitlines())) == (2, 1)
    assert "STEPWATCH_SLACK_BOT_TOKEN" in ran.stderr

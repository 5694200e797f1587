"""On a terminal, `stepwatch wait` shows the steps advancing."""

import os
import pty
import re
import select
import subprocess

import pytest

from bot.cli import step_progress
from bot.cli.gate import Wanted
from bot.cli.revisions import RevisionTracker
from bot.views import names
from tests.demo.recording import Recording
from tests.demo.replay import Replay
from tests.diagnosis.edited import Diagnosed
from tests.lab.stepwatch import STEPWATCH, environment
from tests.lab.waiting import wait_until

pytestmark = pytest.mark.io


def steps(recording, name, revision):
    report = Diagnosed(Recording(recording), after="0s").report
    counted = step_progress.count(
        report, names.find(report, name), Wanted(revision=revision), RevisionTracker(revision)
    )
    return [(step.step, step.served, step.progress) for step in counted]


def test_no_step_is_done_before_argo_cd_has_seen_the_commit():
    assert steps("hook-failed-1-before", "tenant-b", "987aedc") == [(1, 0, "waiting"), (2, 0, "waiting")]


def test_a_tenant_shows_the_steps_that_it_waits_behind():
    assert steps("hook-failed-3-failed", "tenant-c", "987aedc") == [(1, 1, "done"), (2, 0, "stuck"), (3, 0, "waiting")]


def test_the_steps_are_redrawn_and_stay_on_the_screen(tmp_path):
    screen, terminal = pty.openpty()
    written = bytearray()

    def shows(pattern):
        while select.select([screen], [], [], 0)[0]:
            written.extend(os.read(screen, 65536))
        return re.search(pattern, written.decode(errors="replace"))

    with Replay(Recording("hook-failed-1-before"), gap=0.1) as cluster:
        env = environment(cluster.kubeconfig) | {"TERM": "xterm", "HOME": str(tmp_path), "NO_COLOR": "1"}
        command = [*STEPWATCH, "wait", "sites", "--revision", "4343c20", "--timeout", "30s"]
        with subprocess.Popen(command, stdout=terminal, env=env, cwd=tmp_path) as waiting:
            wait_until(lambda: shows("⚪ Step 4 +▱+ +0 of 1 +tenant-d"), timeout=20)
            cluster.show(Recording("hook-failed-4-recovered"))
            assert wait_until(lambda: shows("Served after"), timeout=20)
            assert shows(r"✅ Step 4 +▰+ +1 of 1 +\d+ s\s+✅ Served after")
    os.close(screen)
    os.close(terminal)
    assert waiting.returncode == 0

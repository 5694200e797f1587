import os
import pty
import re
import subprocess
import sys

import pytest
import urllib3

from tests.lab.cluster import CHECKOUT
from tests.lab.lab import ATTACH

pytestmark = pytest.mark.io

DEMO = [sys.executable, "-m", "tests.demo"]
ON_A_MAC = """
import platform, runpy
platform.system, platform.machine = lambda: "Darwin", lambda: "arm64"
runpy.run_module("tests.demo", run_name="__main__")
"""


def run_through(argv, **env):
    env = os.environ | {"COLUMNS": "200"} | env
    done = subprocess.run(argv, cwd=CHECKOUT, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_the_story_is_told(output):
    stuck, resolved = output.split("Releasing the fix")
    assert re.search(r"http://127\.0\.0\.1:\d+", stuck)
    for words in ("stuck at step 2 of 4", "config/system/settings.php is not writable.", "tenant-c, tenant-d"):
        assert words in stuck
    assert "resolved" not in stuck.lower()
    assert "Resolved" in resolved
    assert "tenant-b serves 1.1.1 on 2 of 2 pods" in resolved
    for words in ("sites 1.0.0 → 1.1.0", "1 of 4 tenants serves it", "Stuck at step 2 of 4", "see the incident"):
        assert words in re.sub(r"sites-\w{4} ", "sites ", stuck)
    assert ("1.1.1 serves on all 4 tenants" in resolved, "Fix: " in resolved) == (True, True)
    for false_news in ("The cause changed", "That failed too", "is down", "successfully set up"):
        assert false_news not in output.replace("Nobody is down", "")


def test_without_a_terminal_the_demo_runs_through_on_real_argocd(lab):
    output = run_through(DEMO, **{ATTACH: str(lab.argocd.folder)})
    assert "Real Kubernetes and Argo CD" in output
    assert_the_story_is_told(output)


def test_where_the_lab_cannot_run_the_demo_says_so_and_replays(tmp_path):
    output = run_through([sys.executable, "-c", ON_A_MAC], LAB_CACHE=str(tmp_path / "cache"))
    assert "this is Darwin arm64" in output
    assert_the_story_is_told(output)
    assert not (tmp_path / "cache").exists()


def test_on_a_terminal_the_user_asks_and_then_pushes_the_fix():
    keyboard, terminal = pty.openpty()
    env = os.environ | {"COLUMNS": "200", "PYTHONUNBUFFERED": "1"}
    with subprocess.Popen([*DEMO, "--replay"], cwd=CHECKOUT, env=env, stdin=terminal, stdout=subprocess.PIPE) as demo:

        def read_until(prompt):
            seen = b""
            while prompt.encode() not in seen:
                chunk = demo.stdout.read1()
                assert chunk, seen.decode()
                seen += chunk
            return seen.decode()

        try:
            page = re.search(r"http://127\.0\.0\.1:\d+/", read_until("will push the fix"))[0]
            assert urllib3.request("GET", page).status == 200
            os.write(keyboard, b"logs tenant-b\n")
            assert "is not writable" in read_until("will push the fix")
            os.write(keyboard, b"\n")
            assert "resolved" in read_until("will end the demo").lower()
            os.write(keyboard, b"\n")
            assert demo.wait(30) == 0
        finally:
            demo.kill()
            os.close(keyboard)
            os.close(terminal)


@pytest.mark.parametrize("port", ["70000", "http"])
def test_a_port_that_is_none_is_refused(port):
    done = subprocess.run([*DEMO, "--port", port], cwd=CHECKOUT, capture_output=True, text=True)
    assert (done.returncode, "--port" in done.stderr, "Traceback" in done.stderr) == (2, True, False)

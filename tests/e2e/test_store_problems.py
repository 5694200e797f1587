"""What the real commands say of a damaged file, of a Redis that evicts keys, and of too little memory."""

import contextlib
import subprocess
import sys

import pytest
from redis import Redis

from bot.doctor.store import check_storage
from bot.store.base import Put, StoreOptions
from bot.store.opening import open_store
from tests.demo.replay import Replay
from tests.e2e.harness import Recording
from tests.lab.redis_server import RedisServer
from tests.lab.slack import SlackStandIn
from tests.lab.stepwatch import STEPWATCH, stepwatch

pytestmark = pytest.mark.io


@pytest.fixture(scope="module")
def ask():
    with Replay(Recording("hook-failed-3-failed")) as cluster, SlackStandIn() as slack:
        tokens = {"slack_bot_token": slack.bot_token, "slack_app_token": slack.app_token}
        given = tokens | {"slack_api_url": slack.api_url, "slack_channel": "#rollouts"}
        yield lambda command, **settings: stepwatch(cluster.kubeconfig, command, **given, **settings)


@pytest.mark.parametrize(
    ("command", "damage"),
    [
        ("run", lambda data: b"\xff" * 100 + data[100:]),
        ("doctor", lambda data: data[:-4096] + b"\xff" * 4096),
        ("incidents", lambda data: data[: len(data) // 2]),
    ],
    ids=["header", "last page", "cut short"],
)
def test_a_damaged_sqlite_file_is_to_be_moved_aside_and_is_left_as_it_is(ask, command, damage, tmp_path):
    path = tmp_path / "state.db"
    with contextlib.closing(open_store(StoreOptions(path=path))) as store:
        store.write({f"log/{number}": Put(b"x" * 500) for number in range(200)})
    path.write_bytes(damaged := damage(path.read_bytes()))
    done = ask(command, store_path=path)
    said = done.stdout + done.stderr
    assert done.returncode == (1 if command == "doctor" else 2)
    assert "is damaged" in said and "Move it aside" in said and "writable folder" not in said
    assert path.read_bytes() == damaged


@pytest.mark.lab
def test_doctor_checks_the_eviction_policy_and_says_when_it_cannot(ask):
    with RedisServer() as server, Redis.from_url(server.url) as admin:

        def verdict():
            _, eviction = check_storage(StoreOptions(server.url))
            return eviction.ok, eviction.detail

        admin.execute_command("ACL SETUSER default -config")  # as managed services do
        assert verdict() == (True, "noeviction. Only the primary was checked, not its replicas.")
        admin.execute_command("ACL SETUSER default +config")
        admin.config_set("maxmemory-policy", "volatile-lru", "maxmemory", "100mb")
        done = ask("doctor", redis_url=server.url)
        assert done.returncode == 0
        assert "warn  Redis eviction: The policy is volatile-lru, so Redis may drop the lease" in done.stdout
        admin.execute_command("ACL SETUSER default -info")
        assert verdict() == (
            None,
            "The policy could not be checked, since Redis does not show it to this user in INFO.",
        )


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_snapshot_that_does_not_fit_into_memory_gets_one_line(tmp_path):
    with (file := tmp_path / "objects.json").open("wb") as sparse:
        sparse.truncate(900_000_000)
    capped = ["sh", "-c", 'ulimit -v 600000 && exec "$@"', "sh", *STEPWATCH, "status", "--snapshot", file]
    done = subprocess.run(capped, cwd=tmp_path, env={}, capture_output=True, text=True, check=False)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2
    assert f"{file} does not fit into this process's memory" in line

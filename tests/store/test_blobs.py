"""Saved logs and snapshots: they outlive the process, within 30 days and a budget."""

import base64
import random
from dataclasses import replace

import msgspec
import pytest
import redis

from bot.model.evidence import Log, LogRef
from bot.notify.records import Ack, Incident, Topic
from bot.store.backends.sqlite import SqliteStore
from bot.store.base import DAY, StoreUnavailable
from bot.store.blobs import CLOSED, LOGS, THREADS, Priority
from bot.store.repository import Repository, log_key
from tests.lab.processes import LOOPBACK, free_port
from tests.lab.proxy import Mode, Proxy
from tests.lab.waiting import wait_until
from tests.store.conftest import QUICK
from tests.store.test_replicas import Clock

pytestmark = pytest.mark.io


def run(number, namespace="tenant-b", exit_code=1):
    ref = LogRef("in-cluster", namespace, f"setup-{number}", f"uid-{number}", "main", 0, "setup")
    return Log(ref, float(number), f"error {number}", exit_code=exit_code)


def test_every_attempt_and_the_snapshot_can_be_read_after_a_restart(options, start):
    first = start(options)
    for number in (1, 2, 3):
        first.save_log(run(number), f"attempt {number} ✗\n")
    first.save_snapshot("abc", {"objects.json": b"{}", "logs/a/b/c.log": b"\xff"})
    first.close()
    again = start(options)
    assert again.logs() == [run(1), run(2), run(3)]
    assert [again.log_text(run(number).ref) for number in (1, 3, 4)] == ["attempt 1 ✗\n", "attempt 3 ✗\n", None]
    assert again.snapshot("abc") == {"objects.json": b"{}", "logs/a/b/c.log": b"\xff"}


def test_a_replica_reads_the_log_that_only_another_saw(on_redis, start):
    one, other = start(on_redis), start(on_redis)
    one.save_log(run(1), "only here")
    assert wait_until(lambda: other.log_text(run(1).ref), timeout=10, every=0.02) == "only here"


def test_a_whole_log_replaces_a_partial_one_and_is_never_replaced(on_sqlite, start):
    repository = start(on_sqlite)
    repository.save_log(run(1, exit_code=None), "so far")
    repository.save_log(run(1), "whole")
    repository.save_log(run(1), "unable to retrieve container logs")
    assert repository.log_text(run(1).ref) == "whole"


def test_a_log_saved_while_the_store_is_away_is_read_from_memory(on_sqlite, start):
    repository = start(replace(on_sqlite, redis_url=f"redis://{LOOPBACK}:{free_port()}"))
    repository.save_log(run(1), "kept")
    assert repository.replica.away
    assert repository.log_text(run(1).ref) == "kept"


def test_an_item_that_would_empty_its_bucket_is_not_saved(on_sqlite, start):
    repository = start(on_sqlite)
    repository.save_snapshot("huge", {"objects.json": random.Random(1).randbytes(4_000_000)})
    assert repository.snapshot("huge") is None


def test_the_names_of_expired_keys_leave_redis_too(on_redis, redis_server, start):
    repository = start(on_redis, replace(QUICK, sweep_every=0))
    with redis.Redis.from_url(redis_server.url) as server:
        index, name = f"{on_redis.prefix}:keys", f"{on_redis.prefix}:claim/mention"
        repository.claim("mention", 0.5)
        for listed in (True, False):
            wait_until(lambda: (server.zscore(index, name) is not None) == listed, timeout=10, every=0.01)  # noqa: B023


def test_a_slow_store_is_not_waited_for(on_redis, redis_server, start):
    with Proxy(redis_server.port) as proxy:
        through_proxy = replace(on_redis, redis_url=f"redis://{LOOPBACK}:{proxy.port}")
        repository = start(through_proxy, replace(QUICK, read_wait=0.1), timeout=60)
        proxy.switch(Mode.SILENT)
        repository.ack(Ack("abc", "U1", 1.0))
        assert (repository.claim("mention", 60), list(repository.acks()), repository.incidents()) == (True, ["abc"], [])
        with pytest.raises(StoreUnavailable, match="took more than"):
            repository.snapshot("abc")


def simulated(path):
    clock = Clock()
    repository = Repository(SqliteStore(path, "stepwatch", clock), clock=clock)
    repository.replica.start()
    return repository, clock


def test_a_sets_closed_incident_is_found_behind_hundreds_of_newer_ones():
    repository, clock = simulated(None)
    for number, name in enumerate(["sites", *["shops"] * 250]):
        clock.now += 1
        incident = Incident(str(number), Topic.FAULT, f"ApplicationSet/argocd/{name}", name, 0, closed=clock.now)
        repository.blobs.save(CLOSED, incident.id, msgspec.json.encode(incident), Priority.USUAL, name)
    repository.blobs.exchange()
    assert [incident.id for incident in repository.closed_incidents()] == [str(n) for n in range(250, 50, -1)]
    assert repository.closed_incidents("Sites")[-1].name == "sites"
    repository.close()


def test_a_log_is_kept_thirty_days_from_when_an_incident_last_needed_it():
    repository, clock = simulated(None)
    repository.save_log(run(1), "quoted")
    repository.save_log(run(2), "other")
    repository.blobs.exchange()
    clock.now += 20 * DAY
    repository.blobs.renew(LOGS, log_key(run(1).ref))
    repository.blobs.exchange()
    clock.now += 11 * DAY
    assert (repository.logs(), repository.log_text(run(1).ref), repository.log_text(run(2).ref)) == (
        [run(1)],
        "quoted",
        None,
    )
    clock.now += 20 * DAY
    assert (repository.logs(), repository.log_text(run(1).ref)) == ([], None)
    repository.close()


def test_thirty_days_of_excess_stay_under_100_mb_and_a_crash_loop_evicts_only_itself(tmp_path):
    repository, clock = simulated(tmp_path / "state.db")
    noise = random.Random(1).randbytes
    repository.save_log(run(0, "quiet"), "the one failure of a quiet tenant")
    repository.save_log(run(1, "loop"), "quoted by an incident")
    repository.blobs.renew(LOGS, log_key(run(1, "loop").ref))
    for day in range(30):
        clock.now += DAY * 0.99
        for number in range(day * 3 + 2, day * 3 + 5):
            repository.save_log(run(number, "loop"), base64.b64encode(noise(700_000)).decode())
        repository.save_snapshot(f"incident-{day}", {"objects.json": noise(700_000)})
        for number in range(200):
            repository.blobs.save(CLOSED, f"{day}-{number}", noise(2500), Priority.USUAL)
            repository.blobs.save(THREADS, f"C012345678/{day}.{number}", noise(300), Priority.USUAL)
        repository.blobs.exchange()
    kept = [log.ref.pod for log in repository.logs()]
    assert kept[:2] == ["setup-0", "setup-1"]
    assert "setup-2" not in kept
    assert kept[-1] == "setup-91"
    assert repository.snapshot("incident-29")
    assert not repository.snapshot("incident-0")
    repository.close()
    # The rest is for the histories and memories of 5,000 tenants.
    assert 60e6 < (tmp_path / "state.db").stat().st_size < 90e6


def test_a_run_that_passed_keeps_its_text_in_the_store_and_no_excerpt_in_memory(on_sqlite, start):
    repository = start(on_sqlite)
    repository.save_log(run(1, exit_code=0), "all well")
    repository.save_log(run(2), "not well")
    assert [(log.exit_code, log.excerpt) for log in repository.logs()] == [(0, ""), (1, "error 2")]
    assert repository.log_text(run(1).ref) == "all well"


def test_a_standby_does_not_evict_the_log_that_the_leader_quotes(on_redis, start):
    leader, standby, noise = start(on_redis), start(on_redis), random.Random(1).randbytes
    for replica in (leader, standby):
        replica.save_log(run(0), "quoted by an incident")
        wait_until(lambda: replica.blobs.is_stored(LOGS, log_key(run(0).ref)))  # noqa: B023
    leader.blobs.renew(LOGS, log_key(run(0).ref))
    wait_until(lambda: leader.blobs.is_stored(LOGS, log_key(run(0).ref)))
    for number in range(LOGS.budget // 1_000_000 + 2):
        standby.blobs.save(
            LOGS,
            f"later-{number}",
            noise(1_000_000),
            Priority.USUAL,
            standby.blobs.info(LOGS, log_key(run(0).ref)).group,
        )
        wait_until(lambda: standby.blobs.is_stored(LOGS, f"later-{number}"))  # noqa: B023
    wait_until(lambda: not standby.blobs.info(LOGS, "later-0"))
    assert standby.log_text(run(0).ref) == "quoted by an incident"

"""The store on Redis Sentinel and Redis Cluster: its keys, its errors, and a primary that changes under it."""

import contextlib
import os
import signal
import time
from dataclasses import replace

import pytest

from bot.store.backends.redis import RedisStore
from bot.store.base import Conflict, Put, StoreOptions, StoreUnavailable
from bot.store.opening import check_store, open_store
from tests.lab.processes import LOOPBACK, free_port
from tests.lab.redis_groups import ClusterGroup, SentinelGroup
from tests.lab.waiting import wait_until
from tests.store.test_opening import PASSWORD, refusal

pytestmark = [pytest.mark.io, pytest.mark.lab]


@pytest.fixture(scope="module")
def sentinel():
    with SentinelGroup(password=PASSWORD, sentinel_password="s3cr-sentinel", tls=True) as group:
        yield group


@pytest.fixture(scope="module")
def cluster():
    with ClusterGroup(password=PASSWORD, tls=True) as group:
        yield group


@pytest.fixture(params=["sentinel", "cluster"])
def group(request):
    return request.getfixturevalue(request.param)


def options_of(group, **changes):
    return replace(StoreOptions(**group.settings), **changes)


def succeeds(work):
    with contextlib.suppress(StoreUnavailable):
        work()
        return True
    return False


def test_keys_have_a_hash_tag_only_in_a_cluster_and_a_dead_address_is_passed_over(group):
    url = group.settings["redis_url"].replace("://", f"://{LOOPBACK}:{free_port()},")
    with contextlib.closing(open_store(options_of(group, redis_url=url))) as store:
        store.write({"k/1": Put(b"1"), "k/2": Put(b"\xff", 60)}, {"absent": None})
        with pytest.raises(Conflict):
            store.write({"k/1": None}, {"k/2": None})
        assert store.scan("k/") == {"k/1": b"1", "k/2": b"\xff"}
        assert store.get("k/2", "absent") == [b"\xff", None]
        assert store.eviction() == ("noeviction", 0)
    assert group.client().get(f"{group.key_prefix}k/1") == b"1"


def test_a_wrong_password_or_authority_has_its_remedy(group):
    assert "STEPWATCH_REDIS_PASSWORD" in refusal(options_of(group, redis_password="s3cr-wrong"))
    assert "STEPWATCH_REDIS_CA_FILE" in refusal(options_of(group, redis_ca_file=None))


def test_each_mistake_with_sentinel_has_its_remedy(sentinel, on_redis):
    for password in ("", "s3cr-wrong"):
        assert "REDIS_SENTINEL_PASSWORD" in refusal(options_of(sentinel, redis_sentinel_password=password))
    assert "SENTINEL_MASTER to one of: argocd" in refusal(options_of(sentinel, redis_sentinel_master="mymaster"))
    assert "is not a sentinel" in refusal(replace(on_redis, redis_sentinel_master="argocd"))
    one = {"redis_url": f"rediss://{LOOPBACK}:{sentinel.sentinels[0]}", "redis_password": "s3cr-sentinel"}
    unnamed = options_of(sentinel, redis_sentinel_master="", redis_sentinel_password="")
    assert "is a sentinel. Set STEPWATCH_REDIS_SENTINEL_MASTER" in refusal(replace(unnamed, **one))
    assert "several addresses" in refusal(unnamed)
    assert "not both" in refusal(options_of(sentinel, redis_cluster=True))


def test_each_mistake_with_a_cluster_has_its_remedy(cluster, on_redis):
    for port in (cluster.primary, *cluster.others):
        plain = options_of(cluster, redis_url=f"rediss://{LOOPBACK}:{port}", redis_cluster=False)
        assert "Set STEPWATCH_REDIS_CLUSTER" in refusal(plain)
    assert "is not a Redis Cluster" in refusal(replace(on_redis, redis_cluster=True))
    assert "only database 0" in refusal(options_of(cluster, redis_url=cluster.settings["redis_url"][:-1] + "1"))


@pytest.mark.parametrize("mode", [{"redis_cluster": True}, {"redis_sentinel_master": "argocd"}])
def test_servers_that_are_away_fail_the_check_but_not_the_start(mode):
    options = StoreOptions(f"redis://:s3cret@{LOOPBACK}:{free_port()},{LOOPBACK}:{free_port()}", **mode)
    assert "Connection refused" in refusal(options, check_store)
    open_store(options).close()


def test_a_slot_that_is_half_moved_loses_no_key(cluster):
    source, target = cluster.primary, cluster.others[0]

    def assign(port, *words):
        cluster.client(port).execute_command("CLUSTER SETSLOT", cluster.slot, *words)

    def move(*keys):
        cluster.client(source).migrate(LOOPBACK, target, keys, 0, 5000, auth=PASSWORD)

    with contextlib.closing(open_store(options_of(cluster))) as store:
        store.write({"m/1": Put(b"1"), "m/2": Put(b"2")})
        assign(target, "IMPORTING", cluster.node_id(source))
        assign(source, "MIGRATING", cluster.node_id(target))
        move("{stepwatch}:keys", "{stepwatch}:m/1")
        with pytest.raises(StoreUnavailable) as caught:
            store.scan("m/")
        assert caught.type is StoreUnavailable  # It passes, so it must not end a start.
        move(*cluster.client(source).keys())
        for port in (target, source):
            assign(port, "NODE", cluster.node_id(target))
        assert store.scan("m/") == {"m/1": b"1", "m/2": b"2"}
        cluster.primary, cluster.others[0] = target, source


def test_a_call_to_a_cluster_whose_nodes_are_all_silent_ends_before_the_lease_would(cluster):
    url = "rediss://" + ",".join(f"{LOOPBACK}:{port}" for port in cluster.servers)
    store = RedisStore(options_of(cluster, redis_url=url, timeout=0.25))
    with contextlib.closing(store), contextlib.ExitStack() as thaw:
        for server in cluster.servers.values():
            os.kill(server.pid, signal.SIGSTOP)
            thaw.callback(os.kill, server.pid, signal.SIGCONT)
        with pytest.raises(StoreUnavailable, match=r"no answer within 0\.5 s"):  # Asking all four takes 1 s.
            store.get("k")
        thaw.close()
        wait_until(lambda: succeeds(lambda: store.get("k")), "the store to answer again", timeout=30)


def test_a_planned_failover_is_followed_while_the_old_primary_still_takes_writes(sentinel):
    with contextlib.closing(open_store(options_of(sentinel))) as store:
        old = sentinel.client()
        # The sentinels can then neither demote it nor end its connections, as in a partition.
        old.execute_command("ACL SETUSER default -slaveof -replicaof -client|kill")
        sentinel.switch_over()
        stamp = str(time.time()).encode()

        def reaches_the_new_primary():
            return succeeds(lambda: store.write({"s": Put(stamp)})) and sentinel.client().get("stepwatch:s") == stamp

        wait_until(reaches_the_new_primary, timeout=30)
        assert old.info("replication")["role"] == "master"

        for port in sentinel.sentinels:
            sentinel.servers[port].stop()
        sentinel.client().execute_command("CLIENT KILL TYPE normal")
        wait_until(lambda: succeeds(lambda: store.get("s")), "the primary to be used without sentinels", timeout=30)

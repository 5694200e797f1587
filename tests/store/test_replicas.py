"""Who leads, and what survives when the store does not."""

import contextlib
import time
from dataclasses import replace

import pytest
import redis

from bot.notify.records import Ack, History, Incident, Mute, MuteScope, Topic
from bot.store import keys
from bot.store.base import Conflict, Put, StoreOptions, StoreUnavailable
from bot.store.opening import NewerFormat, open_store
from bot.store.replication.cache import drop, put
from bot.store.replication.lease import Lease, ReplicaRole, Timing
from tests.lab.processes import LOOPBACK
from tests.lab.proxy import Mode, Proxy
from tests.lab.redis_server import RedisServer
from tests.lab.waiting import wait_until
from tests.store.conftest import QUICK

pytestmark = pytest.mark.io


def soon(condition):
    return wait_until(condition, timeout=20, every=0.01)


def open_incident(repository, name):
    incident = Incident(name, Topic.FAULT, f"ApplicationSet/argocd/{name}", name, time.time())
    assert repository.replica.commit(soon(lambda: [t] if (t := repository.replica.term) is not None else None)[0],
                                  [put(keys.INCIDENTS, name, incident)])  # fmt: skip


def names(repository):
    return {incident.id for incident in repository.incidents()}


@pytest.fixture
def proxied(on_redis, redis_server):
    with Proxy(redis_server.port) as proxy:
        yield proxy, replace(on_redis, redis_url=f"redis://{LOOPBACK}:{proxy.port}/0")


class Clock:
    now = 1000.0

    def __call__(self):
        return self.now


def test_a_leader_that_slept_past_its_lease_may_neither_act_nor_write(on_redis):
    with contextlib.closing(open_store(on_redis)) as store:
        clock = Clock()
        old, new = Lease(store, Timing(), clock), Lease(store, Timing(), clock)
        assert old.take()
        old.write({"k": Put(b"old")})
        assert old.role is ReplicaRole.LEADER
        clock.now += Timing().lease
        assert old.role is ReplicaRole.STANDBY
        store.write({"lease": None})
        assert new.take()
        new.write({"k": Put(b"new")})
        with pytest.raises(Conflict):
            old.write({"k": Put(b"stale")})
        assert (store.get("k"), old.take(), old.role) == ([b"new"], False, ReplicaRole.STANDBY)


def test_a_leader_that_wakes_to_find_the_store_away_does_not_take_itself_for_the_last(on_redis):
    with contextlib.closing(open_store(on_redis)) as store:
        lease = Lease(store, Timing(), clock := Clock())
        lease.take()
        lease.write({})
        clock.now += 20
        lease.unanswered(clock.now)
        assert lease.role is ReplicaRole.DEPUTY


def test_without_the_store_the_last_leader_goes_on_and_a_standby_waits_a_further_minute(on_redis):
    with contextlib.closing(open_store(on_redis)) as store:
        clock = Clock()
        leader, standby = Lease(store, Timing(), clock), Lease(store, Timing(), clock)
        leader.take()
        leader.write({})
        standby.take()
        roles = []
        for _ in range(70):
            leader.unanswered(clock.now)
            standby.unanswered(clock.now)
            roles.append((leader.role, standby.role))
            clock.now += 1
    assert roles == [
        *[(ReplicaRole.LEADER, ReplicaRole.STANDBY)] * 7,
        *[(ReplicaRole.CUT_OFF, ReplicaRole.STANDBY)] * 60,
        *[(ReplicaRole.CUT_OFF, ReplicaRole.DEPUTY)] * 3,
    ]


def test_a_standby_follows_and_takes_over_with_everything(on_redis, start):
    leader, standby = start(on_redis), start(on_redis)
    assert (leader.replica.role, standby.replica.role) == (ReplicaRole.LEADER, ReplicaRole.STANDBY)
    open_incident(leader, "sites")
    leader.replica.commit(leader.replica.term, [put(keys.HISTORIES, "a/b", History("a/b", 1.0))])
    soon(lambda: names(standby) == {"sites"})
    leader.close()
    soon(lambda: standby.replica.role is ReplicaRole.LEADER)
    assert (names(standby), standby.history("a/b")) == ({"sites"}, History("a/b", 1.0))


def test_acks_mutes_and_claims_hold_across_replicas(on_redis, start):
    leader, standby = start(on_redis), start(on_redis)
    mute = Mute(MuteScope.SET, "sites", time.time() + 60, "U1", time.time())
    standby.ack(Ack("sites", "U1", 1.0))
    standby.mute(mute)
    soon(lambda: leader.acks() and leader.mutes() == {mute.key: mute})
    leader.unmute(mute.key)
    soon(lambda: not standby.mutes())
    assert (standby.claim("C1/1.2", 60), leader.claim("C1/1.2", 60), leader.claim("C1/1.3", 60)) == (True, False, True)


@pytest.mark.parametrize("mode", [Mode.REFUSE, Mode.SILENT, Mode.DROP_REPLIES])
def test_what_was_done_while_the_store_was_away_is_written_back(mode, proxied, on_redis, start):
    proxy, options = proxied
    leader = start(options)
    open_incident(leader, "gone")
    leader.replica.settle(5)
    term = leader.replica.term
    proxy.switch(mode)
    soon(lambda: leader.replica.role is ReplicaRole.CUT_OFF)
    open_incident(leader, "sites")
    leader.replica.commit(term, [drop(keys.INCIDENTS, "gone")])
    leader.ack(Ack("sites", "U1", 1.0))
    assert (names(leader), list(leader.acks()), leader.claim("x", 9)) == ({"sites"}, ["sites"], True)
    with pytest.raises(StoreUnavailable):
        leader.snapshot("sites")
    proxy.switch(Mode.PASS)
    soon(lambda: not leader.replica.away)
    reader = start(on_redis)
    assert (names(reader), list(reader.acks()), leader.replica.term) == ({"sites"}, ["sites"], term)


def test_a_leader_that_was_cut_off_yields_to_the_one_that_took_over(proxied, on_redis, start):
    proxy, options = proxied
    old, new = start(options), start(on_redis)
    term = old.replica.term
    proxy.switch(Mode.REFUSE)
    soon(lambda: new.replica.role is ReplicaRole.LEADER)
    open_incident(new, "theirs")
    open_incident(old, "mine")
    old.replica.commit(term, [put(keys.POSTED, "m1", keys.Posted("C1", "1.2"))])
    proxy.switch(Mode.PASS)
    soon(lambda: names(old) == {"theirs"} and old.replica.role is ReplicaRole.STANDBY)
    assert not old.replica.commit(term, [drop(keys.INCIDENTS, "theirs")])
    assert soon(lambda: new.replica.all(keys.DOUBTS)).keys() == {"m1"}
    assert names(new) == {"theirs"}


@pytest.mark.lab
def test_a_redis_that_comes_back_empty_is_refilled_from_memory(start):
    with RedisServer() as server:
        options = StoreOptions(server.url)
        leader, standby = start(options), start(options)
        open_incident(leader, "sites")
        leader.replica.commit(leader.replica.term, [put(keys.HISTORIES, "a/b", History("a/b", 1.0))])
        standby.ack(Ack("sites", "U1", 1.0))
        soon(lambda: leader.acks() and names(standby))
        server.stop()
        server.start()
        wanted = {"format", "live/incident/sites", "fleet/history/a/b", "asked/ack/sites"}
        with contextlib.closing(open_store(options)) as store:
            soon(lambda: wanted <= set(store.keys("")))
        assert names(leader) == names(standby) == {"sites"}


@pytest.mark.lab
def test_a_redis_that_is_out_of_memory_counts_as_away(start):
    with RedisServer() as server, redis.Redis.from_url(server.url) as admin:
        leader, standby = start(StoreOptions(server.url)), start(StoreOptions(server.url))
        admin.config_set("maxmemory", 1)
        soon(lambda: leader.replica.role is ReplicaRole.CUT_OFF)
        leader.close()
        soon(lambda: standby.replica.role is ReplicaRole.DEPUTY)
        assert "maxmemory" in standby.replica.away


def test_a_newer_release_that_takes_over_the_store_stops_this_one(on_redis, start):
    repository = start(on_redis)
    with contextlib.closing(open_store(on_redis)) as store:
        store.write({"format": Put(b"2")})
        open_incident(repository, "sites")
        assert isinstance(soon(lambda: repository.replica.failure), NewerFormat)
        assert (repository.replica.role, store.keys("live/incident/")) == (ReplicaRole.STANDBY, [])


def test_one_broken_record_hides_no_other(options, start):
    first = start(options)
    open_incident(first, "sites")
    first.close()
    with contextlib.closing(open_store(options)) as store:
        store.write({"live/incident/odd": Put(b'{"id": 3'), "live/head": Put(b"\xff")})
    assert names(start(options, QUICK)) == {"sites"}


def test_a_leader_writes_again_what_a_failover_lost_although_no_call_failed(on_redis, start):
    """A promoted replica may hold the lease and lack the last writes, and a client can switch to it unnoticed."""
    leader = start(on_redis, replace(QUICK, lease=5.0), timeout=5)
    with contextlib.closing(open_store(on_redis)) as store:
        open_incident(leader, "first")
        assert leader.replica.settle(10)
        replicated = store.scan(keys.LIVE)
        open_incident(leader, "lost")
        assert leader.replica.settle(10)
        store.write(dict.fromkeys(store.keys(keys.LIVE)) | {key: Put(value) for key, value in replicated.items()})
        open_incident(leader, "later")
        soon(lambda: len(store.keys(keys.INCIDENTS.prefix)) == 3)

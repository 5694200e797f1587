"""Every store behaves alike."""

import contextlib
import secrets
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from bot.store.base import Conflict, Put, StoreOptions
from bot.store.opening import memory_store, open_store
from tests.lab.programs import OLDEST_REDIS
from tests.lab.redis_server import RedisServer
from tests.lab.waiting import wait_until

pytestmark = pytest.mark.io

SERVERS = {"redis": ("redis-server",), "redis-7.0": ("redis-server", OLDEST_REDIS), "valkey": ("valkey-server",)}


@pytest.fixture(
    scope="module", params=["memory", "sqlite", *(pytest.param(name, marks=pytest.mark.lab) for name in SERVERS)]
)
def backend(request):
    if request.param not in SERVERS:
        yield request.param
        return
    with RedisServer(*SERVERS[request.param]) as server:
        yield server.url


@pytest.fixture
def store(backend, tmp_path):
    options = StoreOptions(backend if "://" in backend else "", path=tmp_path / "db", prefix=secrets.token_hex(4))
    with contextlib.closing(memory_store() if backend == "memory" else open_store(options)) as store:
        yield store


def test_values_come_back_byte_for_byte(store):
    values = {"empty": b"", "binary": bytes(range(256)), "large": b"x" * 2_000_000, "ключ 🔴": b"0"}
    store.write({key: Put(value) for key, value in values.items()})
    assert store.get(*values, "absent") == [*values.values(), None]
    assert store.get() == []


@pytest.mark.parametrize("prefix", ["a/", "a*", "a%", "a_", "[a]", "é"])
def test_a_scan_takes_its_prefix_literally(store, prefix):
    others = {"a": Put(b"no"), "ab": Put(b"no"), "A/1": Put(b"no"), "z": Put(b"no")}
    store.write({f"{prefix}🔴": Put(b"2"), f"{prefix}1": Put(b"1"), **others})
    assert store.scan(prefix) == {f"{prefix}1": b"1", f"{prefix}🔴": b"2"}
    assert store.keys(prefix) == [f"{prefix}1", f"{prefix}🔴"]


def test_one_write_sets_and_deletes(store):
    store.write({"k/old": Put(b"1")})
    store.write({"k/old": None, "k/new": Put(b"2"), "k/never": None})
    assert store.scan("k/") == {"k/new": b"2"}


@pytest.mark.parametrize("expect", [{"fence": b"other"}, {"fence": None}, {"fence": b"mine", "absent": b""}])
def test_a_write_whose_check_fails_changes_nothing(store, expect):
    store.write({"fence": Put(b"mine"), "k/kept": Put(b"1")})
    with pytest.raises(Conflict, match=list(expect)[-1]):
        store.write({"k/kept": None, "k/new": Put(b"2")}, expect)
    assert store.scan("k/") == {"k/kept": b"1"}


def test_of_many_writers_that_expect_the_same_only_one_wins(store):
    def try_write(number):
        with contextlib.suppress(Conflict):
            store.write({"prize": Put(b"%d" % number), f"k/{number}": Put(b"")}, {"prize": None})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(try_write, range(32)))
    assert store.keys("k/") == [f"k/{int(store.get('prize')[0])}"]


def test_an_expired_key_is_absent_in_every_way(store):
    store.write({"k/rewritten": Put(b"1", 0.1)})
    store.write({"k/brief": Put(b"1", 0.1), "k/long": Put(b"2", 600), "k/rewritten": Put(b"3")})
    wait_until(lambda: store.get("k/brief") == [None], timeout=5, every=0.02)
    assert store.scan("k/") == {"k/long": b"2", "k/rewritten": b"3"}
    store.write({"k/brief": Put(b"again")}, {"k/brief": None})


def test_data_outlives_the_process_and_each_prefix_has_its_own(options):
    with contextlib.closing(open_store(options)) as first:
        first.write({"k/1": Put(b"mine")})
    with contextlib.closing(open_store(replace(options, prefix=options.prefix + "2"))) as other:
        assert other.scan("k/") == {}
        other.write({"k/1": Put(b"theirs")})
    with contextlib.closing(open_store(options)) as again:
        assert again.scan("k/") == {"k/1": b"mine"}

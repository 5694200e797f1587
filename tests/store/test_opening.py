"""A store that cannot be used is refused in one line, and is left as it was."""

import contextlib
import sqlite3
import subprocess
import sys
from dataclasses import replace

import pytest

from bot.errors import UserError
from bot.store.base import Put, StoreOptions
from bot.store.opening import check_store, open_store
from tests.lab.processes import LOOPBACK, free_port
from tests.lab.redis_server import RedisServer

pytestmark = pytest.mark.io

PASSWORD = "s3cr/et@#pw"


def refusal(options, use=open_store):
    with pytest.raises(UserError) as caught:
        use(options)
    assert "\n" not in str(caught.value)
    assert "s3cr" not in str(caught.value)
    return str(caught.value)


def test_a_second_process_on_one_sqlite_file_is_refused(on_sqlite, tmp_path):
    (alias := tmp_path / "alias.db").symlink_to(on_sqlite.path)
    script = (
        "import sys, pathlib; from bot.store.sqlite import SqliteStore; SqliteStore(pathlib.Path(sys.argv[1]), 'x')"
    )
    with contextlib.closing(open_store(on_sqlite)):
        second = subprocess.run([sys.executable, "-c", script, alias], capture_output=True, text=True, check=False)
        assert "in use by a running stepwatch" in check_store(on_sqlite)
    assert "Another stepwatch is using the SQLite file" in second.stderr
    assert "format 1" in check_store(on_sqlite)


def test_a_new_sqlite_file_gets_its_folder_and_is_private(tmp_path):
    open_store(StoreOptions(path=tmp_path / "new" / "state.db")).close()
    assert (tmp_path / "new" / "state.db").stat().st_mode & 0o077 == 0


def test_a_file_that_is_not_ours_is_left_alone(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("not a database\n" * 100)
    with contextlib.closing(sqlite3.connect(foreign := tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE entries (x)")
    before = notes.read_bytes(), foreign.read_bytes()
    assert "not a database" in refusal(StoreOptions(path=notes))
    assert "belongs to another program" in refusal(StoreOptions(path=foreign))
    assert "STEPWATCH_STORE_PATH" in refusal(StoreOptions(path=notes / "state.db"))
    assert (notes.read_bytes(), foreign.read_bytes()) == before


def test_data_of_a_newer_format_is_refused_and_kept(options):
    with contextlib.closing(open_store(options)) as store:
        store.write({"format": Put(b"2")})
    for _ in range(2):
        assert "holds data of format 2, and this release reads format 1" in refusal(options)


@pytest.mark.parametrize(
    "url", ["redis:6379", "http://cache", "redis://", "redis://cache:port", f"redis://:{PASSWORD}@cache:6379/0"]
)
def test_a_malformed_url_is_named_without_being_quoted(url):
    assert "STEPWATCH_REDIS_URL is not a Redis URL" in refusal(StoreOptions(redis_url=url))


def test_an_unknown_option_or_database_is_named(on_redis):
    assert "option" in refusal(replace(on_redis, redis_url=on_redis.redis_url + "?colour=red"))
    assert "no database of that number" in refusal(replace(on_redis, redis_url=on_redis.redis_url[:-1] + "99"))


@pytest.mark.lab
def test_tls_and_a_password_work_and_each_mistake_has_its_remedy():
    with RedisServer(password=PASSWORD, tls=True) as server:
        right = StoreOptions(server.url, redis_ca_file=server.ca_file)
        bare = replace(right, redis_url=f"rediss://{LOOPBACK}:{server.port}")
        assert check_store(right) == f"Redis at {LOOPBACK}:{server.port}, format 1"
        assert check_store(replace(bare, redis_password=PASSWORD))
        assert "refused the login" in refusal(bare)
        assert "refused the login" in refusal(replace(right, redis_password="s3cr-wrong"))
        assert "STEPWATCH_REDIS_CA_FILE" in refusal(replace(right, redis_ca_file=None))


def test_a_redis_that_is_away_fails_the_check_but_not_the_start():
    options = StoreOptions(f"redis://:s3cret@{LOOPBACK}:{free_port()}")
    assert "Connection refused" in refusal(options, check_store)
    open_store(options).close()

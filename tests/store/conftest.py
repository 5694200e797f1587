import contextlib
import logging
import secrets
from dataclasses import replace

import pytest
import structlog

from bot.store.base import StoreOptions, Timing
from bot.store.opening import open_store
from bot.store.repository import Repository
from tests.lab.programs import unavailable_reason
from tests.lab.redis_server import RedisServer

QUICK = Timing(lease=1.0, tick=0.03, courtesy=0.4, patience=1.0, archive_every=0.05, blob_refresh=0.05, blob_gap=0)


@pytest.fixture(autouse=True)
def log_to_pytest(caplog):
    """Threads go on logging between a test's phases, when pytest does not capture what is printed."""
    before = structlog.get_config()
    caplog.set_level(logging.INFO, "bot")
    structlog.configure(logger_factory=lambda *_: logging.getLogger("bot"))
    yield
    structlog.configure(**before)


@pytest.fixture(scope="session")
def redis_server():
    if reason := unavailable_reason():
        pytest.skip(reason)
    with RedisServer() as server:
        yield server


@pytest.fixture
def on_redis(redis_server):
    return StoreOptions(redis_url=redis_server.url, prefix=f"test-{secrets.token_hex(4)}")


@pytest.fixture
def on_sqlite(tmp_path):
    return StoreOptions(path=tmp_path / "state.db")


@pytest.fixture(params=["on_sqlite", "on_redis"])
def options(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def start():
    """Starts a repository, as a process would."""
    with contextlib.ExitStack() as started:

        def start(options, timing=QUICK, timeout=0.3):
            repository = Repository(open_store(replace(options, timeout=timeout)), options.retention, timing)
            started.callback(repository.close)
            repository.start()
            return repository

        yield start

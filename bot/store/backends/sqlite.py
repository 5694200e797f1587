"""The store in one SQLite file, for a single process; or in memory, for a dry run."""

import contextlib
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from filelock import FileLock, Timeout

from bot.errors import UserError
from bot.store.base import Changes, Conflict, StoreRefused, StoreUnavailable

_APPLICATION_ID = int.from_bytes(b"stpw")
_LIVE = "(expires IS NULL OR expires > :now)"
_UNDER = f"FROM entries WHERE key >= :prefix AND key < :prefix || char(1114111) AND {_LIVE}"
_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA journal_mode = TRUNCATE;
CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, expires REAL, value BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS by_expiry ON entries (expires) WHERE expires IS NOT NULL;
"""
_REMEDY = "Set STEPWATCH_STORE_PATH to a file in a writable folder, or set STEPWATCH_REDIS_URL."
_READING_REMEDY = "Run this where the bot runs, or set STEPWATCH_STORE_PATH or STEPWATCH_REDIS_URL as it has them."
_DAMAGE_REMEDY = (
    "Move it aside, or set STEPWATCH_STORE_PATH to a new file, and start the bot again. "
    "It will find its open incidents in Slack, but mutes, saved logs and closed incidents are lost."
)


class StoreInUse(UserError):
    pass


class SqliteStore:
    """Uses a rollback journal, since a write-ahead log does not work on the network volumes that pods often get."""

    shared = False

    def __init__(
        self, path: Path | None, prefix: str, clock: Callable[[], float] = time.time, *, read_only: bool = False
    ) -> None:
        """With `read_only`, it creates nothing and takes no claim on the file, so the bot may be using it."""
        self.name = f"SQLite file {path}" if path else "memory"
        self._prefix = f"{prefix}:"
        self._clock = clock
        self._turn = threading.Lock()
        remedy = _READING_REMEDY if read_only else _REMEDY
        with contextlib.ExitStack() as opened:
            try:
                if path and not read_only:
                    opened.enter_context(_claim(path))
                uri = f"{path.resolve().as_uri()}?mode={'ro' if read_only else 'rwc'}" if path else ":memory:"
                self._db = sqlite3.connect(uri, uri=True, timeout=2, isolation_level=None, check_same_thread=False)
                opened.callback(self._db.close)
                (owner,) = self._db.execute("PRAGMA application_id").fetchone()
                (tables,) = self._db.execute("SELECT count(*) FROM sqlite_master").fetchone()
                if tables and owner != _APPLICATION_ID:
                    raise UserError(f"The {self.name} belongs to another program, and was left as it is. {remedy}")
                if not read_only:
                    # Damage in a page that is seldom read would otherwise show only in the middle of an incident.
                    if self._db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                        raise UserError(self._damage("it fails its integrity check"))
                    self._db.executescript(_SCHEMA)
            except (OSError, sqlite3.Error) as error:
                if _is_damage(error):
                    raise UserError(self._damage(error)) from None
                reason = error.strerror if isinstance(error, OSError) else error
                raise UserError(f"Cannot use the {self.name}: {reason}. {remedy}") from None
            self._opened = opened.pop_all()

    def get(self, *keys: str) -> list[bytes | None]:
        with self._connection():
            return [self._value(key) for key in keys]

    def scan(self, prefix: str) -> dict[str, bytes]:
        with self._connection():
            rows = self._db.execute(f"SELECT key, value {_UNDER}", self._range(prefix))
            return {key.removeprefix(self._prefix): value for key, value in rows}

    def keys(self, prefix: str) -> list[str]:
        with self._connection():
            rows = self._db.execute(f"SELECT key {_UNDER} ORDER BY key", self._range(prefix))
            return [key.removeprefix(self._prefix) for (key,) in rows]

    def write(self, changes: Changes, expect: Mapping[str, bytes | None] = {}) -> None:
        with self._connection(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            for key, value in expect.items():
                if self._value(key) != value:
                    raise Conflict(key)
            now = self._clock()
            self._db.execute("DELETE FROM entries WHERE expires <= ?", (now,))
            for key, put in changes.items():
                if put is None:
                    self._db.execute("DELETE FROM entries WHERE key = ?", (self._prefix + key,))
                else:
                    expires = None if put.lifetime is None else now + put.lifetime
                    self._db.execute("REPLACE INTO entries VALUES (?, ?, ?)", (self._prefix + key, expires, put.value))

    def close(self) -> None:
        with self._turn:
            self._opened.close()

    def _value(self, key: str) -> bytes | None:
        asked = {"key": self._prefix + key, "now": self._clock()}
        row = self._db.execute(f"SELECT value FROM entries WHERE key = :key AND {_LIVE}", asked).fetchone()
        return bytes(row[0]) if row else None

    def _damage(self, reason: object) -> str:
        return f"The {self.name} is damaged: {reason}. {_DAMAGE_REMEDY}"

    def _range(self, prefix: str) -> dict[str, object]:
        return {"prefix": self._prefix + prefix, "now": self._clock()}

    @contextlib.contextmanager
    def _connection(self) -> Iterator[None]:
        if not self._turn.acquire(timeout=3):
            raise StoreUnavailable(f"the {self.name} is busy")
        try:
            yield
        except sqlite3.Error as error:
            if _is_damage(error):
                raise StoreRefused(self._damage(error)) from None
            raise StoreUnavailable(f"{self.name}: {error}") from None
        finally:
            self._turn.release()


def _is_damage(error: Exception) -> bool:
    """The low byte of an error code is its kind."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


@contextlib.contextmanager
def _claim(path: Path) -> Iterator[None]:
    """The system frees the lock however the process ends."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(f"{path}.lock", thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise StoreInUse(
            f"Another stepwatch is using the SQLite file {path}. Stop it, or set STEPWATCH_REDIS_URL to run replicas."
        ) from None
    try:
        if not path.exists():
            path.touch(0o600)  # Logs are redacted, but still not for every user of the machine.
        yield
    finally:
        lock.release()

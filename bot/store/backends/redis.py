"""The store in Redis or Valkey, which replicas share. It needs nothing newer than Redis 7.0.

A sorted set lists the install's keys, so that a scan is atomic and costs nothing for the other keys of a shared server.
"""

import contextlib
import math
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from bot.errors import UserError
from bot.store.base import Changes, Conflict, StoreOptions, StoreRefused, StoreUnavailable

# KEYS: the index, the expected keys, the changed keys. ARGV: how many are expected, then two for each key.
# The first line makes a server that is out of memory refuse the whole script, and not its second half.
_WRITE = """#!lua
local expected = tonumber(ARGV[1])
for i = 2, expected + 1 do
  local wanted = ARGV[2 * i - 2] == 'value' and ARGV[2 * i - 1]
  if redis.call('GET', KEYS[i]) ~= wanted then return i - 1 end
end
for i = expected + 2, #KEYS do
  local how, value = ARGV[2 * i - 2], ARGV[2 * i - 1]
  if how == 'delete' then
    redis.call('DEL', KEYS[i])
    redis.call('ZREM', KEYS[1], KEYS[i])
  else
    if how == 'keep' then redis.call('SET', KEYS[i], value) else redis.call('SET', KEYS[i], value, 'PX', how) end
    redis.call('ZADD', KEYS[1], 0, KEYS[i])
  end
end
return 0
"""
# Also drops from the index what has expired.
_SCAN = """
local found = {}
for _, key in ipairs(redis.call('ZRANGEBYLEX', KEYS[1], '[' .. ARGV[1], '(' .. ARGV[1] .. '\\255')) do
  if redis.call('EXISTS', key) == 0 then
    redis.call('ZREM', KEYS[1], key)
  else
    found[#found + 1] = {key, ARGV[2] == 'values' and redis.call('GET', key) or ''}
  end
end
return found
"""


class RedisStore:
    shared = True

    def __init__(self, options: StoreOptions) -> None:
        settings = _connection_settings(options)
        place = settings.get("path") or f"{settings.get('host', 'localhost')}:{settings.get('port', 6379)}"
        self.name = f"Redis at {place}"
        self._prefix = f"{options.prefix}:"
        self._index = f"{self._prefix}keys"
        self._pool = redis.ConnectionPool(**settings)
        self._redis = redis.Redis(connection_pool=self._pool)
        try:
            self._pool.connection_class(**self._pool.connection_kwargs)
        except (TypeError, ValueError, redis.RedisError):
            raise UserError("STEPWATCH_REDIS_URL has an option after its ? that is not known. Remove it.") from None
        self._write = self._redis.register_script(_WRITE)
        self._scan = self._redis.register_script(_SCAN)

    def get(self, *keys: str) -> list[bytes | None]:
        with self._failures():
            values = self._redis.mget([self._prefix + key for key in keys]) if keys else []
        return [value if isinstance(value, bytes) else None for value in values]

    def scan(self, prefix: str) -> dict[str, bytes]:
        return self._under(prefix, "values")

    def keys(self, prefix: str) -> list[str]:
        return list(self._under(prefix, "keys"))

    def write(self, changes: Changes, expect: Mapping[str, bytes | None] = {}) -> None:
        arguments: list[bytes | str | int] = [len(expect)]
        for value in expect.values():
            arguments += ("absent", b"") if value is None else ("value", value)
        for put in changes.values():
            if put is None:
                arguments += ("delete", b"")
            else:
                arguments += ("keep" if put.lifetime is None else max(1, math.ceil(put.lifetime * 1000)), put.value)
        with self._failures():
            differs = self._write([self._index, *(self._prefix + key for key in (*expect, *changes))], arguments)
        if differs:
            raise Conflict(list(expect)[differs - 1])

    def close(self) -> None:
        self._pool.disconnect()

    def _under(self, prefix: str, what: str) -> dict[str, bytes]:
        with self._failures():
            rows = self._scan([self._index], [self._prefix + prefix, what])
        return {key.decode().removeprefix(self._prefix): value for key, value in rows}

    @contextlib.contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except (redis.RedisError, OSError) as error:
            if remedy := _remedy(error):
                raise StoreRefused(f"{self.name} {remedy}") from None
            if isinstance(error, redis.ReadOnlyError):  # After a failover the name leads to the new primary.
                self._pool.disconnect(inuse_connections=False)
            raise StoreUnavailable(f"{self.name}: {str(error).rstrip('.')}") from None


def _remedy(error: Exception) -> str | None:
    said = str(error)
    if isinstance(error, redis.AuthenticationError) or "NOAUTH" in said or "WRONGPASS" in said:
        return "refused the login. Check the password in STEPWATCH_REDIS_URL or STEPWATCH_REDIS_PASSWORD."
    if isinstance(error, redis.exceptions.NoPermissionError):
        return "denies this user a command or a key. Allow it @read, @write and @scripting on the install's prefix."
    if "CERTIFICATE_VERIFY_FAILED" in said:
        return "has a certificate that is not trusted for this name. Set STEPWATCH_REDIS_CA_FILE to its authority."
    if "DB index is out of range" in said:
        return "has no database of that number. Correct the end of STEPWATCH_REDIS_URL."
    if isinstance(error, redis.exceptions.AskError | redis.exceptions.ClusterCrossSlotError):
        return "runs in cluster mode, which is not supported. Use a single primary."
    if isinstance(error, redis.exceptions.InvalidResponse):
        return "does not speak Redis. Check the port, and whether the URL should start with rediss://."
    return None


def _connection_settings(options: StoreOptions) -> dict[str, Any]:
    try:
        settings: dict[str, Any] = parse_url(options.redis_url)  # type: ignore[no-untyped-call]
        whole = settings.get("path") or (settings.get("host") and "@" not in urlsplit(options.redis_url).path)
    except ValueError:
        whole = False
    if not whole:
        raise UserError(
            "STEPWATCH_REDIS_URL is not a Redis URL. Write redis://host:6379/0, or rediss:// for TLS; "
            "a password with punctuation goes in STEPWATCH_REDIS_PASSWORD."
        )
    if options.redis_password:
        settings["password"] = options.redis_password
    if options.redis_ca_file:
        if not options.redis_url.startswith("rediss://"):
            raise UserError("STEPWATCH_REDIS_CA_FILE is set, so STEPWATCH_REDIS_URL must start with rediss://.")
        if not options.redis_ca_file.is_file():
            raise UserError(
                f"STEPWATCH_REDIS_CA_FILE names {options.redis_ca_file}, which is not a file. "
                "Mount the authority's certificate there, or correct the path."
            )
        settings["ssl_ca_certs"] = str(options.redis_ca_file)
    # The client's own retries would hide an outage for a minute, and could repeat a write whose reply was lost.
    fixed = {"retry": Retry(NoBackoff(), 0), "decode_responses": False, "protocol": 2}
    return {"socket_timeout": options.timeout, "socket_connect_timeout": options.timeout} | settings | fixed

"""The store in Redis or Valkey, which replicas share. It needs nothing newer than Redis 7.0.

A sorted set lists the install's keys, so that a scan is atomic and costs nothing for the other keys of a shared server.
"""

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import redis

from bot.store.backends.redis_clients import open_client
from bot.store.backends.redis_settings import remedy
from bot.store.base import Changes, Conflict, Eviction, StoreOptions, StoreRefused, StoreUnavailable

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
# Also drops from the index what has expired. EXISTS names the index too, so that a cluster that is moving the slot
# refuses the call, and does not report a key that is still on the other node as missing.
_SCAN = """
local found = {}
for _, key in ipairs(redis.call('ZRANGEBYLEX', KEYS[1], '[' .. ARGV[1], '(' .. ARGV[1] .. '\\255')) do
  if redis.call('EXISTS', KEYS[1], key) < 2 then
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
        self._client = open_client(options)
        self.name = self._client.name
        self._prefix = self._client.key_prefix
        self._index = f"{self._prefix}keys"

    def get(self, *keys: str) -> list[bytes | None]:
        names = [self._prefix + key for key in keys]
        with self._failures():
            values = self._client.call(lambda client: client.mget(names)) if keys else []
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
        differs = self._run(_WRITE, [self._index, *(self._prefix + key for key in (*expect, *changes))], arguments)
        if differs:
            raise Conflict(list(expect)[differs - 1])

    def eviction(self) -> Eviction:
        """From INFO, because managed services refuse CONFIG."""
        with self._failures():
            memory = self._client.memory_info()
        return Eviction(str(memory.get("maxmemory_policy", "")), int(memory.get("maxmemory", 0)))

    def close(self) -> None:
        self._client.close()

    def _under(self, prefix: str, what: str) -> dict[str, bytes]:
        rows = self._run(_SCAN, [self._index], [self._prefix + prefix, what])
        return {key.decode().removeprefix(self._prefix): value for key, value in rows}

    def _run(self, script: str, keys: Sequence[str], arguments: Sequence[bytes | str | int]) -> Any:
        """Sends the script's text each time. Loading it by its hash would need every primary of a cluster to be up."""
        with self._failures():
            return self._client.call(lambda client: client.eval(script, len(keys), *keys, *arguments))

    @contextlib.contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except (redis.RedisError, redis.exceptions.RedisClusterException, OSError) as error:
            if advice := remedy(error):
                raise StoreRefused(f"{self.name} {advice}") from None
            raise StoreUnavailable(f"{self.name}: {str(error).rstrip('.')}") from None

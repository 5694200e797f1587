"""Turns the Redis settings into the client's arguments, and the client's errors into the setting to correct."""

from typing import Any, NamedTuple
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from bot.errors import UserError
from bot.store.base import StoreOptions

_PORT, _SENTINEL_PORT = 6379, 26379


class Target(NamedTuple):
    addresses: list[tuple[str, int]]  # empty for a Unix socket
    arguments: dict[str, Any]  # for each connection, whatever its address

    @property
    def place(self) -> str:
        return self.arguments.get("path") or ",".join(f"{host}:{port}" for host, port in self.addresses)


def read_target(options: StoreOptions) -> Target:
    """Raises UserError."""
    addresses, arguments = _parse(options.redis_url, _SENTINEL_PORT if options.redis_sentinel_master else _PORT)
    _check_mode(options, len(addresses), arguments.get("db", 0))
    if options.redis_password:
        arguments["password"] = options.redis_password
    if options.redis_ca_file:
        if not options.redis_url.startswith("rediss://"):
            raise UserError("STEPWATCH_REDIS_CA_FILE is set, so STEPWATCH_REDIS_URL must start with rediss://.")
        if not options.redis_ca_file.is_file():
            raise UserError(
                f"STEPWATCH_REDIS_CA_FILE names {options.redis_ca_file}, which is not a file. "
                "Mount the authority's certificate there, or correct the path."
            )
        arguments["ssl_ca_certs"] = str(options.redis_ca_file)
    # The client's own retries would hide an outage for a minute, and could repeat a write whose reply was lost.
    fixed: dict[str, Any] = {"retry": Retry(NoBackoff(), 0), "decode_responses": False, "protocol": 2}
    arguments = {"socket_timeout": options.timeout, "socket_connect_timeout": options.timeout} | arguments | fixed
    try:
        pool = redis.ConnectionPool(**arguments)
        pool.connection_class(**pool.connection_kwargs)
    except (TypeError, ValueError, redis.RedisError):
        raise UserError("STEPWATCH_REDIS_URL has an option after its ? that is not known. Remove it.") from None
    return Target(addresses, arguments)


def remedy(error: BaseException | None, password_setting: str = "") -> str | None:
    """What to correct, in words that follow the server's name. None for an error that may pass by itself."""
    if error is None:
        return None
    said = str(error)
    if isinstance(error, redis.AuthenticationError) or "NOAUTH" in said or "WRONGPASS" in said:
        where = password_setting or "STEPWATCH_REDIS_URL or STEPWATCH_REDIS_PASSWORD"
        return f"refused the login. Check the password in {where}."
    if isinstance(error, redis.exceptions.NoPermissionError):
        return (
            "denies this user a command or a key. Allow it @read, @write and @scripting on the install's prefix, "
            "and in a cluster also `command` and `cluster|slots`."
        )
    if "CERTIFICATE_VERIFY_FAILED" in said:
        return "has a certificate that is not trusted for this name. Set STEPWATCH_REDIS_CA_FILE to its authority."
    if "DB index is out of range" in said:
        return "has no database of that number. Correct the end of STEPWATCH_REDIS_URL."
    if "cluster support disabled" in said:
        return "is not a Redis Cluster. Remove STEPWATCH_REDIS_CLUSTER."
    if isinstance(error, redis.exceptions.AskError | redis.exceptions.ClusterCrossSlotError):
        return "runs in cluster mode. Set STEPWATCH_REDIS_CLUSTER to true."
    if said.startswith("unknown command 'SENTINEL'"):
        return "is not a sentinel. Give the sentinels' port, usually 26379, or remove STEPWATCH_REDIS_SENTINEL_MASTER."
    if said.startswith(("unknown command 'MGET'", "unknown command 'SELECT'")):
        return "is a sentinel. Set STEPWATCH_REDIS_SENTINEL_MASTER to the name of its master."
    if isinstance(error, redis.exceptions.InvalidResponse):
        return "does not speak Redis. Check the port, and whether the URL should start with rediss://."
    if isinstance(error, redis.exceptions.RedisClusterException):  # It wraps what the last node answered.
        return remedy(error.__cause__ or error.__context__)
    return None


def _parse(url: str, default_port: int) -> tuple[list[tuple[str, int]], dict[str, Any]]:
    """The URL may list several addresses, with commas between them."""
    try:
        parts = urlsplit(url)
        hosts = parts.netloc.rpartition("@")[2]
        before, _, after = url.rpartition(f"@{hosts}") if "@" in parts.netloc else url.partition(f"//{hosts}")
        before += "@" if "@" in parts.netloc else "//"
        each = [parse_url(before + host + after) for host in hosts.split(",")]  # type: ignore[no-untyped-call]
        whole = each[0].get("path") or (all(one.get("host") for one in each) and "@" not in parts.path)
    except ValueError:
        whole = False
    if not whole:
        raise UserError(
            "STEPWATCH_REDIS_URL is not a Redis URL. Write redis://host:6379/0, or rediss:// for TLS; "
            "a password with punctuation goes in STEPWATCH_REDIS_PASSWORD."
        )
    return [(one.pop("host"), one.pop("port", default_port)) for one in each if "host" in one], each[0]


def _check_mode(options: StoreOptions, addresses: int, database: int) -> None:
    sentinel, cluster = bool(options.redis_sentinel_master), options.redis_cluster
    if sentinel and cluster:
        raise UserError("Set STEPWATCH_REDIS_SENTINEL_MASTER or STEPWATCH_REDIS_CLUSTER, not both.")
    if options.redis_sentinel_password and not sentinel:
        raise UserError("STEPWATCH_REDIS_SENTINEL_PASSWORD is set, so STEPWATCH_REDIS_SENTINEL_MASTER must be too.")
    if addresses > 1 and not (sentinel or cluster):
        raise UserError(
            "STEPWATCH_REDIS_URL has several addresses. "
            "Set STEPWATCH_REDIS_SENTINEL_MASTER if they are sentinels, or STEPWATCH_REDIS_CLUSTER for a cluster."
        )
    if not addresses and (sentinel or cluster):
        raise UserError("Sentinel and Redis Cluster need a host. Write STEPWATCH_REDIS_URL as redis://host:port.")
    if cluster and database:
        raise UserError("A Redis Cluster has only database 0. Correct the end of STEPWATCH_REDIS_URL.")

"""The way to the primary that holds the keys: a lone server, the master that sentinels name, or a cluster's node.

A call has to end well within a lease, or a leader could not go on from memory. The search for the primary may ask
several silent servers in turn, so it never runs on the caller's thread.
"""

import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol, TypeVar

import redis
import structlog
from redis.cluster import ClusterNode, RedisCluster
from redis.sentinel import MasterNotFoundError, Sentinel

from bot.background import BackgroundThread
from bot.model.names import name_list
from bot.store.backends.redis_settings import Target, read_target, remedy
from bot.store.base import StoreOptions, StoreRefused, StoreUnavailable

T = TypeVar("T")

_ASK_SENTINELS_EVERY = 0.5
_CLUSTER_CALLS_AT_ONCE = 12

log = structlog.get_logger()


class RedisClient(Protocol):
    name: str
    key_prefix: str

    def call(self, work: Callable[[Any], T]) -> T:
        """Gives `work` redis-py's client, and raises its errors or StoreUnavailable."""

    def memory_info(self) -> dict[str, Any]:
        """INFO's memory section, from the primary."""

    def close(self) -> None: ...


def open_client(options: StoreOptions) -> RedisClient:
    """Raises UserError for settings that cannot work. Servers that are away are no error."""
    kind = (
        _ClusterClient if options.redis_cluster else _SentinelClient if options.redis_sentinel_master else _LoneClient
    )
    return kind(read_target(options), options)


class _LoneClient:
    def __init__(self, target: Target, options: StoreOptions) -> None:
        self.name = f"Redis at {target.place}"
        self.key_prefix = f"{options.prefix}:"
        address: dict[str, Any] = (
            dict(zip(("host", "port"), target.addresses[0], strict=True)) if target.addresses else {}
        )
        self._redis = redis.Redis.from_pool(redis.ConnectionPool(**target.arguments | address))

    def call(self, work: Callable[[Any], T]) -> T:
        try:
            return work(self._redis)
        except redis.ReadOnlyError:  # After a failover the name leads to the new primary.
            self._redis.connection_pool.disconnect(inuse_connections=False)
            raise

    def memory_info(self) -> dict[str, Any]:
        return dict(self._redis.info("memory"))

    def close(self) -> None:
        self._redis.close()


class _SentinelClient(Sentinel):
    """Asks the sentinels twice a second, and keeps their last answer while they give none.

    redis-py asks only as it opens a connection. It would stay on an old primary that still takes writes, and two
    replicas could then each hold a lease.
    """

    def __init__(self, target: Target, options: StoreOptions) -> None:
        self.name = f"Redis {options.redis_sentinel_master} through Sentinel at {target.place}"
        self.key_prefix = f"{options.prefix}:"
        self._master_name = options.redis_sentinel_master
        self._address: tuple[str, int] | None = None
        self._failure: tuple[type[StoreUnavailable], str] = StoreUnavailable, ""
        arguments = dict(target.arguments)
        arguments |= {"ssl": True} if arguments.pop("connection_class", None) else {}
        shared = {key: value for key, value in arguments.items() if key.startswith(("ssl", "socket_", "protocol"))}
        login = {"password": options.redis_sentinel_password or None, "retry": arguments["retry"]}
        super().__init__(target.addresses, sentinel_kwargs=shared | login, **arguments)
        self._redis = self.master_for(self._master_name)
        self._ask()
        self._thread = BackgroundThread("sentinel", self._ask, gap=_ASK_SENTINELS_EVERY)
        self._thread.start()

    def discover_master(self, service_name: str) -> tuple[str, int]:
        if self._address is None:
            raise MasterNotFoundError
        return self._address

    def call(self, work: Callable[[Any], T]) -> T:
        if self._address is None:
            kind, message = self._failure
            raise kind(message)
        return work(self._redis)

    def memory_info(self) -> dict[str, Any]:
        return dict(self.call(lambda client: client.info("memory")))

    def close(self) -> None:
        self._thread.stop(timeout=0.2)
        for client in (self._redis, *self.sentinels):
            client.close()

    def _ask(self) -> float:
        try:
            address = super().discover_master(self._master_name)
        except Exception:  # A server that is not a sentinel can make the client raise anything.
            if self._address is None:
                self._failure = self._why_no_master()
            return 0.0
        before, self._address = self._address, address
        if before not in (None, address):
            log.info("redis_primary_changed", primary=f"{address[0]}:{address[1]}")
            self._redis.connection_pool.get_master_address()  # This ends the connections to the old one.
        return 0.0

    def _why_no_master(self) -> tuple[type[StoreUnavailable], str]:
        """redis-py raises one error for every cause, so the sentinels are asked again."""
        reason = ""
        for sentinel in self.sentinels:
            try:
                known = sorted(map(str, sentinel.sentinel_masters()))
            except Exception as error:
                if advice := remedy(error, "STEPWATCH_REDIS_SENTINEL_PASSWORD"):
                    return StoreRefused, f"{self.name} {advice}"
                reason = reason or str(error).rstrip(".")
                continue
            if known and self._master_name not in known:
                advice = f"Set STEPWATCH_REDIS_SENTINEL_MASTER to one of: {name_list(known, 5)}."
                return StoreRefused, f"{self.name} is not known to the sentinels. {advice}"
            return StoreUnavailable, f"{self.name}: the sentinels name no working primary"
        return StoreUnavailable, f"{self.name}: {reason}"


class _ClusterClient:
    """The prefix is a hash tag, so that all keys share a slot and one script can change any of them."""

    def __init__(self, target: Target, options: StoreOptions) -> None:
        self.name = f"Redis Cluster at {target.place}"
        self.key_prefix = f"{{{options.prefix}}}:"
        self._target = target
        self._deadline = 2 * options.timeout
        self._cluster: RedisCluster | None = None
        self._connecting = threading.Lock()
        self._workers = ThreadPoolExecutor(_CLUSTER_CALLS_AT_ONCE, "redis-cluster")

    def call(self, work: Callable[[Any], T]) -> T:
        try:
            future = self._workers.submit(lambda: work(self._connected()))
        except RuntimeError:
            raise StoreUnavailable(f"{self.name} is closed") from None
        try:
            return future.result(self._deadline)
        except TimeoutError:
            future.cancel()
            raise StoreUnavailable(f"{self.name}: no answer within {self._deadline:g} s") from None

    def memory_info(self) -> dict[str, Any]:
        key = self.key_prefix
        return dict(self.call(lambda cluster: cluster.info("memory", target_nodes=cluster.get_node_from_key(key))))

    def close(self) -> None:
        self._workers.shutdown(wait=False)
        if self._cluster:
            with contextlib.suppress(OSError):
                self._cluster.close()

    def _connected(self) -> RedisCluster:
        """The client reads the cluster's layout as it is made, which fails while the cluster is away."""
        with self._connecting:
            if self._cluster is None:
                self._cluster = RedisCluster(
                    startup_nodes=[ClusterNode(host, port) for host, port in self._target.addresses],  # type: ignore[no-untyped-call]
                    require_full_coverage=False,  # Only one slot is needed.
                    dynamic_startup_nodes=False,  # The given names still work when every pod has a new address.
                    **{key: value for key, value in self._target.arguments.items() if key != "db"},
                )
            return self._cluster

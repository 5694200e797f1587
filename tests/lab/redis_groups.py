"""Real Redis servers that fail over: under Sentinel, and as a Redis Cluster."""

import contextlib
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import redis
import trustme
from redis.backoff import NoBackoff
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot
from redis.retry import Retry

from tests.lab.processes import LOOPBACK, Process, free_port, listens
from tests.lab.programs import program
from tests.lab.waiting import wait_until

MASTER_NAME = "argocd"  # as in Argo CD's HA manifests
_DOWN_AFTER_MS = 1000


class RedisGroup(contextlib.ExitStack):
    """A primary that holds the bot's keys, and its replica. Nothing is saved, so a server comes back empty.

    `settings` are the bot's, and `key_prefix` is how its keys start.
    """

    key_prefix = "stepwatch:"

    def __init__(self, *, password: str = "", tls: bool = False) -> None:
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="stepwatch-redis-")))
        self.password, self.tls = password, tls
        self.primary, self.replica = free_port(), free_port()
        self.servers: dict[int, Process] = {}
        self.settings: dict[str, object] = {"redis_password": password} if password else {}
        self._clients: dict[int, redis.Redis] = {}
        if tls:
            authority = trustme.CA()
            authority.cert_pem.write_to_path(self.folder / "ca.pem")
            authority.issue_cert(LOOPBACK).private_key_and_cert_chain_pem.write_to_path(self.folder / "server.pem")
            self.settings["redis_ca_file"] = self.folder / "ca.pem"

    def __enter__(self) -> Self:
        try:
            self._form()
        except BaseException:
            self.close()
            raise
        return self

    def client(self, port: int | None = None) -> redis.Redis:
        """Of the primary, unless a port is given."""
        return self._clients[port or self.primary]

    def pause_replication(self) -> None:
        """What is written from now on is lost with the primary."""
        self._await_replica()
        replica = self.client(self.replica)
        replica.config_set("masterauth", "wrong")
        replica.execute_command("CLIENT KILL TYPE master")

    def kill_primary(self) -> None:
        self.servers[self.primary].stop()

    def await_promotion(self) -> None:
        wait_until(lambda: self._replication(self.replica)["role"] == "master", "the replica's promotion", timeout=60)
        self.primary, self.replica = self.replica, self.primary
        self.client().config_set("masterauth", self.password)

    def heal(self) -> None:
        """Brings a killed server back as the replica, and waits until it could take over."""
        if not self.servers[self.replica].running:
            self._start_replica()
        self._await_replica()

    def _form(self) -> None:
        raise NotImplementedError

    def _start_replica(self) -> None:
        raise NotImplementedError

    def _await_replica(self) -> None:
        written = self._replication(self.primary)["master_repl_offset"]

        def in_step() -> bool:
            if self._replication(self.primary)["role"] != "master":
                self.await_promotion()  # A busy machine can cause a failover of its own.
            state = self._replication(self.replica)
            return state["master_link_status"] == "up" and state["slave_repl_offset"] >= written

        wait_until(in_step, "the replica to catch up", timeout=60, every=0.05)

    def _replication(self, port: int) -> dict:
        return self.client(port).info("replication")

    def _url(self, ports: Sequence[int]) -> str:
        return f"{'rediss' if self.tls else 'redis'}://{','.join(f'{LOOPBACK}:{port}' for port in ports)}/0"

    def _start_server(self, port: int, *lines: str) -> None:
        common = ['save ""', "repl-diskless-sync-delay 0", f"dbfilename {free_port()}.rdb"]
        self._start(port, [*common, f'masterauth "{self.password}"', *lines], self.password)

    def _start(self, port: int, lines: Sequence[str], password: str, *flags: str) -> None:
        listen = [f"port {port}"]
        if self.tls:
            listen = ["port 0", f"tls-port {port}", "tls-auth-clients no", "tls-replication yes", "tls-cluster yes"]
            listen += ["tls-cert-file server.pem", "tls-key-file server.pem", "tls-ca-cert-file ca.pem"]
        config = self.folder / f"{port}.conf"
        config.write_text("\n".join([f"bind {LOOPBACK}", *listen, f'requirepass "{password}"', *lines, ""]))
        if port not in self.servers:
            argv = [program("redis-server"), config, *flags]
            self.servers[port] = Process(argv, self.folder / f"{port}.log", ready=lambda: listens(port))
            self.callback(self.servers[port].stop)
            tls = {"ssl": True, "ssl_ca_certs": str(self.folder / "ca.pem")} if self.tls else {}
            client = redis.Redis(LOOPBACK, port, password=password, protocol=2, retry=Retry(NoBackoff(), 1), **tls)
            self._clients[port] = self.enter_context(client)
        self.servers[port].start()


class SentinelGroup(RedisGroup):
    """Three sentinels, of which two must agree."""

    def __init__(self, *, password: str = "", sentinel_password: str = "", tls: bool = False) -> None:
        super().__init__(password=password, tls=tls)
        self.sentinels = [free_port() for _ in range(3)]
        self._sentinel_password = sentinel_password
        self.settings |= {"redis_url": self._url(self.sentinels), "redis_sentinel_master": MASTER_NAME}
        self.settings |= {"redis_sentinel_password": sentinel_password} if sentinel_password else {}

    def switch_over(self) -> None:
        """A planned failover. The old primary goes on taking writes for some seconds."""
        self.client(self.sentinels[0]).execute_command("SENTINEL FAILOVER", MASTER_NAME)
        self.await_promotion()

    def heal(self) -> None:
        super().heal()
        wait_until(lambda: all(map(self._sees_replica, self.sentinels)), "the sentinels to see the replica", timeout=60)

    def _form(self) -> None:
        self._start_server(self.primary)
        self._start_replica()
        self._await_replica()
        names = {port: f"{port:040d}" for port in self.sentinels}
        for port in self.sentinels:
            watch = [f"monitor {MASTER_NAME} {LOOPBACK} {self.primary} 2", f"myid {names[port]}"]
            watch += [f"down-after-milliseconds {MASTER_NAME} {_DOWN_AFTER_MS}", f"failover-timeout {MASTER_NAME} 3000"]
            watch += [f'auth-pass {MASTER_NAME} "{self.password}"'] if self.password else []
            watch += [f"known-sentinel {MASTER_NAME} {LOOPBACK} {p} {name}" for p, name in names.items() if p != port]
            self._start(port, [f"sentinel {line}" for line in watch], self._sentinel_password, "--sentinel")
        self.heal()

    def _start_replica(self) -> None:
        self._start_server(self.replica, f"replicaof {LOOPBACK} {self.primary}")

    def _sees_replica(self, sentinel: int) -> bool:
        seen = self.client(sentinel).sentinel_slaves(MASTER_NAME)
        return any(
            (one["port"], one["flags"], one["master-link-status"]) == (self.replica, "slave", "ok") for one in seen
        )


class ClusterGroup(RedisGroup):
    """Two more primaries, which vote in a failover. The bot is given only their addresses."""

    key_prefix = "{stepwatch}:"
    slot = key_slot(b"stepwatch")

    def __init__(self, *, password: str = "", tls: bool = False) -> None:
        super().__init__(password=password, tls=tls)
        self.others = [free_port(), free_port()]
        self._buses = {port: free_port() for port in (self.primary, self.replica, *self.others)}
        self.settings |= {"redis_url": self._url(self.others), "redis_cluster": "true"}

    def node_id(self, port: int) -> str:
        return self.client(port).execute_command("CLUSTER MYID").decode()

    def heal(self) -> None:
        super().heal()
        wait_until(lambda: all(map(self._sees_replica, self._buses)), "every node to see the replica", timeout=60)

    def _form(self) -> None:
        for port in self._buses:
            self._start_node(port)
        ranges = [(self.slot, self.slot), (0, self.slot - 1), (self.slot + 1, REDIS_CLUSTER_HASH_SLOTS - 1)]
        for epoch, (port, slots) in enumerate(zip((self.primary, *self.others), ranges, strict=True), 1):
            self.client(port).execute_command("CLUSTER ADDSLOTSRANGE", *slots)
            self.client(port).execute_command("CLUSTER SET-CONFIG-EPOCH", epoch)
        for port in (self.replica, *self.others):
            self.client(port).execute_command("CLUSTER MEET", LOOPBACK, self.primary, self._buses[self.primary])
        primary, replica = self.node_id(self.primary), self.client(self.replica)
        wait_until(lambda: primary in str(replica.execute_command("CLUSTER", "NODES")), "the nodes to meet", timeout=60)
        replica.execute_command("CLUSTER REPLICATE", primary)
        self.heal()

    def _start_replica(self) -> None:
        self._start_node(self.replica)

    def _start_node(self, port: int) -> None:
        options = ["enabled yes", f"port {self._buses[port]}", f"config-file nodes-{port}.conf"]
        options += [f"node-timeout {_DOWN_AFTER_MS}", "replica-validity-factor 0", "allow-replica-migration no"]
        self._start_server(port, *(f"cluster-{option}" for option in options))

    def _sees_replica(self, port: int) -> bool:
        client = self.client(port)
        nodes = client.execute_command("CLUSTER", "NODES").decode().splitlines()
        replicates = any(f":{self.replica}@" in node and " slave " in node.replace("myself,", "") for node in nodes)
        return replicates and b"cluster_state:ok" in client.execute_command("CLUSTER", "INFO")


GROUPS = {"Sentinel": SentinelGroup, "Cluster": ClusterGroup}

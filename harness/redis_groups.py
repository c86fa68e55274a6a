"""Redis as Sentinel and Cluster run it, and the ways in which it forgets."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from .servers import HOST, PASSWORD, Redis, free_port, program, wait_for


class Sentinel(Redis):
    def __init__(self, primary: Redis) -> None:
        super().__init__(password=PASSWORD)
        self._primary = primary

    def prepare(self) -> None:
        lines = [
            f"bind {HOST}",
            f"port {self.port}",
            f"requirepass {PASSWORD}",
            f"sentinel monitor main {HOST} {self._primary.port} 1",
            f"sentinel auth-pass main {PASSWORD}",
            "sentinel down-after-milliseconds main 1000",
            "sentinel failover-timeout main 2000",
        ]
        (self.folder / "sentinel.conf").write_text("\n".join(lines) + "\n")

    def command(self) -> list[str]:
        return [program("redis-sentinel"), "sentinel.conf"]


@dataclass
class Replicated:
    primary: Redis
    replica: Redis
    sentinel: Sentinel

    @property
    def url(self) -> str:
        address = f"{HOST}:{self.sentinel.port}"
        return f"redis+sentinel://:{PASSWORD}@{address}/main/0?sentinel_password={PASSWORD}"

    def cut_off_replica(self) -> None:
        """From now on the replica lags, since it cannot log in to reconnect."""
        self.primary.call("SET", "synchronised", 1)
        wait_for(lambda: self.replica.call("GET", "synchronised"), "the replica to catch up")
        self.replica.call("CONFIG", "SET", "masterauth", "wrong")
        self.primary.call("CLIENT", "KILL", "TYPE", "replica")

    def fail_over(self) -> None:
        """Kill the primary, and wait until Sentinel has promoted the replica."""
        self.primary.kill()
        question = ("SENTINEL", "get-master-addr-by-name", "main")
        wait_for(lambda: int(self.sentinel.call(*question)[1]) == self.replica.port, "a failover")


@contextmanager
def replicated() -> Iterator[Replicated]:
    with (
        Redis(password=PASSWORD) as primary,
        Redis("--replicaof", HOST, str(primary.port), password=PASSWORD) as replica,
    ):
        wait_for(lambda: "online" in str(primary.call("INFO", "replication")), "replication")
        with Sentinel(primary) as sentinel:
            question = ("SENTINEL", "replicas", "main")
            wait_for(lambda: "'ok'" in str(sentinel.call(*question)), "Sentinel to see the replica")
            yield Replicated(primary, replica, sentinel)


@contextmanager
def cluster() -> Iterator[str]:
    """Three primaries; yields the store's URL."""
    with ExitStack() as stack:
        buses = [free_port() for _ in range(3)]
        options = ("--cluster-enabled", "yes", "--cluster-port")
        nodes = [stack.enter_context(Redis(*options, str(bus), password=PASSWORD)) for bus in buses]
        for index, node in enumerate(nodes):
            first, last = 16384 * index // 3, 16384 * (index + 1) // 3 - 1
            node.call("CLUSTER", "ADDSLOTSRANGE", first, last)
            node.call("CLUSTER", "MEET", HOST, nodes[0].port, buses[0])
        wait_for(
            lambda: all("cluster_state:ok" in node.call("CLUSTER", "INFO") for node in nodes),
            "the cluster to form",
        )
        yield f"redis+cluster://:{PASSWORD}@" + ",".join(f"{HOST}:{node.port}" for node in nodes)


def evict_everything(server: Redis) -> None:
    before = server.call("INFO", "stats")["evicted_keys"]
    server.call("SET", "ballast", 1)
    server.call("CONFIG", "SET", "maxmemory-policy", "allkeys-random", "maxmemory", 1)
    with suppress(Exception):  # Refused for lack of memory, but only after evicting.
        server.call("SET", "ballast", 2)
    server.call("CONFIG", "SET", "maxmemory", 0)
    assert server.call("INFO", "stats")["evicted_keys"] > before

"""One hash in Redis, fenced against Redis forgetting it. `redis.lua` holds the operations."""

import json
import re
import time
from importlib.resources import files
from typing import Any

from redis import Redis, RedisCluster, Sentinel
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode
from redis.retry import Retry

from ..core.grant import HORIZON_MARGIN_MS, HORIZON_MS, Grant, PastHorizon, Request
from ..exceptions import ConfigurationError, StoreUnavailable
from .base import Store
from .ledger import Ledger, ask, holder, ledger_of
from .records import Charter, damaged
from .urls import parse_address

_SCRIPT = files("django_snowflake.stores").joinpath("redis.lua").read_text("utf-8")
_HORIZON_POLL = 0.005
_TLS_OPTIONS = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile", "ssl_cert_reqs")
_SENTINEL_OPTIONS = ("sentinel_username", "sentinel_password")
# By topology: an example of the URL, and the form of its path.
_FORMS = {
    "": ("redis://:PASSWORD@HOST:6379/0", r"(?P<db>[0-9]{0,5})"),
    "sentinel": (
        "redis+sentinel://:PASSWORD@HOST:26379,HOST:26379/SERVICE/0",
        r"(?P<service>[^/]+)(?:/(?P<db>[0-9]{1,5}))?",
    ),
    "cluster": ("redis+cluster://:PASSWORD@HOST:6379,HOST:6379", r"(?P<db>0?)"),
}


class RedisStore(Store):
    keeps_counters = False

    def __init__(self, url: str, timeout: float) -> None:
        super().__init__(url, timeout)
        transport, _, self._topology = url.partition("://")[0].partition("+")
        self._tls, sentinel = transport == "rediss", self._topology == "sentinel"
        example, path_form = _FORMS[self._topology]
        options = ("prefix", *_TLS_OPTIONS * self._tls, *_SENTINEL_OPTIONS * sentinel)
        self._address = parse_address(url, 26379 if sentinel else 6379, options, example)
        path = re.fullmatch(path_form, self._address.path)
        if not path or (len(self._address.hosts) > 1 and not self._topology):
            raise ConfigurationError(f"The store URL is malformed. Write it as {example}.")
        self._path = path.groupdict()
        self._key = self._address.options.get("prefix", "") + "django_snowflake"
        self._clients: list[Any] = []

    def read(self, key: str) -> str | None:
        text: str | None = self.run("read", key)[1]
        return text

    def scan(self, prefix: str) -> dict[str, str]:
        flat = self.run("scan")[1]
        pairs = zip(flat[::2], flat[1::2], strict=True)
        return {key: text for key, text in pairs if key.startswith(prefix)}

    def swap(self, key: str, old: str | None, new: str) -> bool:
        arguments = ("create", key, new) if old is None else ("replace", key, new, old)
        return bool(self.run(*arguments)[1])

    def now_ms(self) -> int:
        return int(self.run("now")[1])

    def close(self) -> None:
        for client in self._clients:
            client.close()
            if pool := getattr(client, "connection_pool", None):
                pool.disconnect()

    def run(self, operation: str, *arguments: str) -> list[Any]:
        if not self._clients:
            self._clients = self._connect()
            self._script = self._clients[0].register_script(_SCRIPT)
        reply: list[Any] = self._script([self._key], [operation, HORIZON_MS, *arguments])
        if reply[0] == "damaged":
            raise damaged(reply[1])
        if reply[0] == "blind":
            raise ConfigurationError(
                "This Redis does not let scripts read run_id and master_replid from INFO, so a "
                "restart or failover would go unnoticed. Allow INFO, or use another store."
            )
        return reply

    def _connect(self) -> list[Any]:
        """The client to use, then any others that need closing."""
        address, options = self._address, self._address.options
        transport: dict[str, Any] = {
            "socket_timeout": self.timeout,
            "socket_connect_timeout": self.timeout,
            "retry": Retry(NoBackoff(), 0),
            "protocol": 2,
            **({"ssl": True} if self._tls else {}),
            **{name: options[name] for name in _TLS_OPTIONS if name in options},
        }
        common = {
            **transport,
            "username": address.username,
            "password": address.password,
            "decode_responses": True,
            "encoding_errors": "replace",
        }
        if self._topology == "cluster":
            nodes = [ClusterNode(host, port) for host, port in address.hosts]
            return [RedisCluster(startup_nodes=nodes, require_full_coverage=False, **common)]
        common["db"] = int(self._path["db"] or 0)
        if self._topology == "":
            return [Redis(*address.hosts[0], **common)]
        # A hung sentinel must leave time to ask the others.
        share = self.timeout / (len(address.hosts) + 1)
        transport.update(socket_timeout=share, socket_connect_timeout=share)
        transport.update({name[9:]: options.get(name) for name in _SENTINEL_OPTIONS})
        sentinel: Any = Sentinel(address.hosts, sentinel_kwargs=transport)
        return [sentinel.master_for(self._path["service"], **common), *sentinel.sentinels]


@ledger_of.register(RedisStore)
class RedisLedger(Ledger):
    """Raises a mark in one script, which also keeps it between the fence and the horizon."""

    store: RedisStore

    def forgotten_until_ms(self) -> int:
        return int(ask(self.store.read, "fence") or 0)

    def _raise_mark(
        self, charter: Charter, request: Request, leasable: list[range] | None
    ) -> tuple[Grant | None, bool]:
        layout, own, shared = charter.layout, request.worker_id, leasable is None
        workers = [] if own is None else [(own, own)]
        arguments = {
            "lease": not shared,
            "workers": workers + [(span[0], span[-1]) for span in leasable or []],
            "prefix": charter.mark_prefix,
            "floor": divmod(request.floor, layout.per_tick),
            "size": divmod(request.size, layout.per_tick),
            "per_tick": layout.per_tick,
            "epoch": layout.epoch,
            "tick_ms": layout.tick_ms,
            "clock_ms": request.clock_ms,
            "holder": holder(),
        }
        status, *values = self._within_horizon(charter, request, json.dumps(arguments))
        if status != "ok":
            return None, status == "full"
        worker_id, start_tick, start, end_tick, end, now_ms = values
        start += start_tick * layout.per_tick
        end += end_tick * layout.per_tick
        return Grant(start, end, worker_id, shared, now_ms), True

    def _within_horizon(self, charter: Charter, request: Request, arguments: str) -> list[Any]:
        """When the fence or a mark has reached the horizon, wait for that to move on."""
        layout = charter.layout
        for _ in range(int((self.store.timeout / 4 + layout.tick_ms / 1000) / _HORIZON_POLL) + 2):
            reply = ask(self.store.run, "grant", charter.text, arguments)
            if reply[0] != "horizon":
                return reply
            horizon_ms = int(reply[1]) + HORIZON_MS
            wild_floor = request.floor > layout.position_at(horizon_ms + HORIZON_MARGIN_MS)
            if wild_floor or request.clock_ms > horizon_ms - HORIZON_MARGIN_MS:
                raise PastHorizon(int(reply[1]))
            time.sleep(_HORIZON_POLL)
        raise StoreUnavailable(
            "Its marks are past its own horizon, so its clock has stepped back. "
            "Correct that clock, or wait for it to catch up."
        )

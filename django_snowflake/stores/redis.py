"""One hash in Redis, fenced against Redis forgetting it. `redis.lua` holds the operations."""

import hashlib
import json
import re
from importlib.resources import files
from typing import Any

from redis import Redis, RedisCluster, Sentinel
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode
from redis.exceptions import NoScriptError
from redis.retry import Retry

from ..core.grants import HORIZON_MS, Grant, PastHorizon, Request
from ..exceptions import ConfigurationError
from .base import Store, holder
from .records import Charter, damaged
from .rules import leasable_spans
from .urls import parse_address

_SCRIPT = files("django_snowflake.stores").joinpath("redis.lua").read_text("utf-8")
_SCRIPT_SHA = hashlib.sha1(_SCRIPT.encode(), usedforsecurity=False).hexdigest()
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
        text: str | None = self._run("read", key)[1]
        return text

    def scan(self, prefix: str) -> dict[str, str]:
        flat = self._run("scan")[1]
        pairs = zip(flat[::2], flat[1::2], strict=True)
        return {key: text for key, text in pairs if key.startswith(prefix)}

    def swap(self, key: str, old: str | None, new: str) -> bool:
        arguments = ("create", key, new) if old is None else ("replace", key, new, old)
        return bool(self._run(*arguments)[1])

    def now_ms(self) -> int:
        return int(self._run("now")[1])

    def forgotten_until_ms(self) -> int:
        return int(self.read("fence") or 0)

    def close(self) -> None:
        for client in self._clients:
            client.close()
            if pool := getattr(client, "connection_pool", None):
                pool.disconnect()

    def _raise_mark(
        self, request: Request, lease: bool, charter: Charter
    ) -> tuple[Grant | None, bool]:
        layout, own = charter.layout, request.worker_id
        workers = [] if own is None else [(own, own)]
        if lease:
            workers += [(span[0], span[-1]) for span in leasable_spans(charter, request.terms.pool)]
        arguments = {
            "lease": lease,
            "workers": workers,
            "prefix": charter.mark_prefix,
            "floor": divmod(request.floor, layout.per_tick),
            "size": divmod(request.size, layout.per_tick),
            "per_tick": layout.per_tick,
            "epoch": layout.epoch,
            "tick_ms": layout.tick_ms,
            "clock_ms": request.clock_ms,
            "holder": holder(),
        }
        status, *values = self._run("grant", charter.text, json.dumps(arguments))
        if status == "horizon":
            raise PastHorizon(int(values[0]))
        if status != "ok":
            return None, status == "full"
        worker_id, start_tick, start, end_tick, end, now_ms = values
        start += start_tick * layout.per_tick
        end += end_tick * layout.per_tick
        return Grant(worker_id, start, end, now_ms), True

    def _run(self, operation: str, *arguments: str) -> list[Any]:
        if not self._clients:
            self._clients = self._connect()
        client, call = self._clients[0], (1, self._key, operation, HORIZON_MS, *arguments)
        try:
            reply: list[Any] = client.evalsha(_SCRIPT_SHA, *call)
        except NoScriptError:
            reply = client.eval(_SCRIPT, *call)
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

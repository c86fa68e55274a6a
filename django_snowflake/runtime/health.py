"""The state of the stores, for `snowflake_status` and the admin."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from ..conf import config
from ..core.clock import Measurement
from ..core.grant import Pools
from ..exceptions import ConfigurationError, SnowflakeError, StoreUnavailable
from ..stores.client import StoreClient
from ..stores.counters import list_counters
from ..stores.records import Counter
from ..stores.workers import Worker, count_free, list_workers
from .services import services


@dataclass
class StoreHealth:
    store: str
    reachable: bool = False
    clock_offset: float | None = None
    """Seconds by which this host's clock is ahead; None if the store has no clock of its own."""
    free_workers: int | None = None
    workers: list[Worker] = field(default_factory=list)


@dataclass
class Health:
    main: StoreHealth
    fallback: StoreHealth | None
    years_left: float
    counters: list[Counter]
    problems: list[str]

    @property
    def healthy(self) -> bool:
        return not self.problems


def check_health() -> Health:
    """Asks each store once, and takes no grant."""
    settings, clients = config(), services()
    options = settings.options
    problems: list[str] = []
    main = _probe(clients.store, options, problems)
    if main.free_workers == 0 and options.worker_id is None and len(options.pool) > 1:
        problems.append("No worker ID is free. Widen WORKER_POOL or shorten WINDOW.")
    fallback = None
    if clients.fallback:
        fallback = _probe(clients.fallback, Pools(options.layout, options.fallback_pool), problems)
    years_left = options.layout.years_left(time.time() * 1000)
    if years_left <= 0:
        problems.append("The layout has no time left. Adopt a longer one.")
    return Health(main, fallback, years_left, _counters(clients.segment_store, problems), problems)


def _probe(client: StoreClient, pools: Pools, problems: list[str]) -> StoreHealth:
    health = StoreHealth(str(client.location))
    with _noting(problems):
        try:
            health.reachable = True
            health.workers = client.call(lambda ledger: list_workers(ledger, pools))
        except StoreUnavailable:
            health.reachable = False
            raise
        asked_at = time.monotonic()
        if measurement := Measurement.take(time, asked_at, client.now_ms()):
            health.clock_offset = round(measurement.offset_ms) / 1000
            problems += filter(None, [measurement.complaint(config().options.skew_ms)])
        health.free_workers = client.call(lambda ledger: count_free(ledger, pools, health.workers))
    return health


def _counters(client: StoreClient, problems: list[str]) -> list[Counter]:
    # A ConfigurationError here means that "auto" has no database, so no counter is in use.
    with _noting(problems), suppress(ConfigurationError):
        return client.call(list_counters)
    return []


@contextmanager
def _noting(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except SnowflakeError as error:
        if str(error) not in problems:
            problems.append(str(error))

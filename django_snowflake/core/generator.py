"""A thread-safe, fork-safe generator that issues IDs only from grants."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from ..ids.parsing import check_count
from .alerts import KINDS, Alert, Outbox
from .clock import Clock
from .forks import PerProcess
from .grants import Grantor, Terms
from .issuer import Issuer
from .options import Options
from .source import Source
from .supply import Supply
from .tap import Tap
from .tasks import Spawn, spawn_thread


class Generator:
    def __init__(
        self,
        options: Options,
        store: Grantor,
        fallback: Grantor | None = None,
        *,
        on_alert: Callable[[Alert], None] = lambda alert: None,
        clock: Clock = time,
        spawn: Spawn = spawn_thread,
        tap: Tap | None = None,
    ) -> None:
        """Pass `tap` to serve a `next_id` function that outlives this generator."""
        outlet = tap or Tap(lambda: self.next_ids(1)[0])
        self.next_id = outlet.next_id

        def build_issuer() -> Issuer:
            outbox = Outbox(on_alert)
            terms = Terms(options.layout, options.pool, options.fallback_pool)
            main = Source(store, terms, options.worker_id, options, clock, spawn, outbox)
            second = None
            if fallback is not None:
                terms = Terms(options.layout, options.fallback_pool)
                second = Source(fallback, terms, None, options, clock, spawn, outbox)
            return Issuer(options, Supply(main, second, outbox), outlet, clock, outbox)

        # A child starts from nothing: it inherits no grant, lock or renewal in progress.
        self._issuer = PerProcess(build_issuer)

    def next_ids(self, count: int) -> list[int]:
        check_count(count, minimum=0)
        issuer = self._issuer.get()
        ids: list[int] = []
        while len(ids) < count:
            ids += issuer.take(count - len(ids))
            if not issuer.guard[0]:
                # Forked in mid-call, by a signal handler or a greenlet: those are the parent's.
                issuer, ids = self._issuer.get(), []
        return ids

    def stats(self) -> dict[str, Any]:
        """Takes no lock, so it answers even while a call waits on the store."""
        issuer = self._issuer.get()
        supply, holding = issuer.supply, issuer.supply.current
        measurement = supply.measurement
        return {
            "worker_id": holding.worker_id if holding else None,
            "shared": bool(holding and holding.shared),
            "degraded": supply.degraded,
            "clock_offset": measurement.offset_ms / 1000 if measurement else None,
            "issued": issuer.issued,
            "grants": sum(source.grants for source in supply.sources),
            "store_waits": sum(source.waits for source in supply.sources),
            **{kind: issuer.outbox.counts[kind] for kind in KINDS},
        }

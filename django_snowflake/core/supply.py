"""Keeping a process supplied with grants, from the main store or else the fallback."""

from ..ids.errors import StoreUnavailable
from .alerts import Outbox
from .clock import Measurement
from .source import Holding, Source


class Supply:
    """Not thread-safe: the generator's lock covers it."""

    def __init__(self, main: Source, fallback: Source | None, outbox: Outbox) -> None:
        self._main, self._fallback, self._outbox = main, fallback, outbox
        self._upcoming: Holding | None = None
        self.sources = [main, fallback] if fallback else [main]
        self.current: Holding | None = None

    @property
    def degraded(self) -> bool:
        return self.current is not None and self.current.source is self._fallback

    @property
    def measurement(self) -> Measurement | None:
        return self.current.source.measurement if self.current else None

    def advance(self, now_ms: float, floor: int) -> None:
        """Replace the current grant, waiting on a store only if nothing was fetched ahead."""
        self._use(self._upcoming or self._main.collect() or self._fetch(now_ms, floor))

    def look_ahead(self, now_ms: float, floor: int) -> None:
        """Renew a lease that is running low, and leave the fallback once that is possible."""
        current = self.current
        assert current is not None
        if self.degraded:
            if recovered := self._main.collect():
                self._use(recovered)
                return
            self._main.prefetch(now_ms, floor)
            if not self._main.failure:
                return  # It is up and refuses, which the fallback must not hide.
        if self._upcoming is None:
            arrived = current.source.collect()
            if arrived is not None and arrived is not current:
                self._upcoming = arrived
            elif current.source.running_low(current):
                current.source.prefetch(now_ms, current.end)

    def switch(self, now_ms: float, floor: int, left_behind: int) -> bool:
        """Move to a spare worker ID that is free from `floor` on; False if there is none."""
        if self.degraded and floor < (self._main.fallback_floor or 0):
            return False
        spare = self.current and self.current.source.claim_spare(now_ms, floor, left_behind)
        if spare:
            self._use(spare)
        return spare is not None

    def discard(self) -> None:
        """Use up the grants in hand, so that the next ID needs a new one."""
        for holding in filter(None, (self.current, self._upcoming)):
            holding.next = holding.end

    def _fetch(self, now_ms: float, floor: int) -> Holding:
        if self._fallback is None:
            return self._main.fetch(now_ms, floor)
        if self._main.failure:
            self._main.prefetch(now_ms, floor)
        else:
            try:
                return self._main.fetch(now_ms, floor)
            except StoreUnavailable:
                pass
        floor = max(floor, self._main.fallback_floor or 0)
        return self._fallback.collect() or self._fallback.fetch(now_ms, floor)

    def _use(self, holding: Holding) -> None:
        previous, was_degraded = self.current, self.degraded
        self.current, self._upcoming = holding, None
        old, new = previous and previous.worker_id, holding.worker_id
        if previous and old != new:
            message = f"This process moved from worker {old} to {new}."
            self._outbox.add("worker_changed", message, previous=old, worker_id=new)
        if self.degraded and not was_degraded:
            message = f"IDs now come from the fallback store. {self._main.failure}"
            self._outbox.add("fallback_entered", message, worker_id=new)
        elif was_degraded and not self.degraded:
            self._outbox.add("fallback_left", "IDs come from the main store again.", worker_id=new)

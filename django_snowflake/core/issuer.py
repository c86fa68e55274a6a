"""Turning grants into runs of IDs as the clock moves, under the chosen rollback policy."""

from __future__ import annotations

import random
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from operator import length_hint

from ..ids.errors import ClockRollback, ClockSkew, LayoutExhausted
from ..ids.layout import from_unix_ms
from .alerts import Outbox
from .clock import Clock, Measurement, Timeline
from .forks import fork_guard
from .grants import HORIZON_MS, PastHorizon
from .locks import unless_held
from .options import MAX_BORROW_MS, Options
from .source import Holding, Source
from .supply import Supply
from .tap import Tap, shared_iterator

_HORIZON_MARGIN_MS = 1000
_HORIZON_POLL = 0.005


@dataclass(slots=True)
class _Run:
    """What is left of one tick of one grant."""

    ids: Iterator[int]
    tick: int
    worker_id: int
    expires_ms: float
    source: Source


class Issuer:
    """The state of one generator in one process.

    Uniqueness rests on `_cut_run` alone, which takes each position of a grant once. The rest
    keeps IDs in order and their timestamps true.
    """

    def __init__(
        self, options: Options, supply: Supply, tap: Tap, clock: Clock, outbox: Outbox
    ) -> None:
        self._options, self._layout = options, options.layout
        self._tap, self._clock = tap, clock
        self.supply, self.outbox = supply, outbox
        self.guard = fork_guard()
        self._lock = threading.RLock()
        self._tolerance_ms = options.rollback_tolerance * 1000
        self._timeline = Timeline(clock, self._tolerance_ms)
        self._heeded: Measurement | None = None
        self._random = random.Random()
        self._run: _Run | None = None
        self._cursor = 0  # The position that the next run must not start below.
        self._issued_at_ms = float("-inf")  # The latest clock reading that an ID was issued at.
        self._cut = 0

    @property
    def issued(self) -> int:
        run = self._run
        return self._cut - (length_hint(run.ids) if run else 0)

    def take(self, limit: int) -> list[int]:
        """At least one new ID and at most `limit`, all of one tick."""
        lock = unless_held(self._lock)
        try:
            with lock:
                return (
                    self._take_strictly(limit) if self._options.strict_clock else self._take(limit)
                )
        finally:
            self.outbox.deliver()

    def _take(self, limit: int) -> list[int]:
        waited = 0.0
        while True:
            now_ms, began_at = self._read_clock(), self._clock.monotonic()
            try:
                return self._take_at(now_ms, limit)
            except PastHorizon as refusal:
                self._heed_horizon(now_ms, refusal.store_ms)
            # Bounded both ways, for a frozen clock and for a pause.
            timeout = self._options.timeout
            waited += max(_HORIZON_POLL, min(self._clock.monotonic() - began_at, timeout / 4))
            if waited > timeout + self._layout.tick_ms / 1000:
                for source in self.supply.sources:
                    source.give_up_on_horizon()
                waited = 0

    def _take_at(self, now_ms: float, limit: int) -> list[int]:
        run = self._run if self._run and now_ms < self._run.expires_ms else None
        ids = list(islice(run.ids, limit)) if run else []
        if not run or not ids:
            if self._options.rollback == "hold" and self._behind_ms(now_ms):
                raise self._rollback_error(now_ms)
            run = self._cut_run(now_ms, spent=run)
            ids = list(islice(run.ids, limit))
            self.supply.look_ahead(now_ms, self._floor(now_ms))
        self._issued_at_ms = max(self._issued_at_ms, now_ms)
        if not self._options.strict_clock:
            correction = self._timeline.correction_ms
            opens_ms = self._layout.start_of(self._layout.tick_at(now_ms)) - correction
            self._tap.open(run.ids, opens_ms, run.expires_ms - correction, self.guard, self._clock)
        return ids

    def _cut_run(self, now_ms: float, spent: _Run | None) -> _Run:
        layout = self._layout
        holding, start = self._find_position(now_ms)
        tick, sequence = divmod(start, layout.per_tick)
        self._check_layout(tick)
        count = min(layout.per_tick - sequence, holding.end - start)
        holding.next = self._cursor = start + count
        if spent:
            self._pace(now_ms, tick, tick - spent.tick)
        else:
            # At low traffic every ID would have sequence 0, and `id % n` would be lopsided.
            skipped = int(self._random.random() * (count // 4))
            start, count = start + skipped, count - skipped
        ids = shared_iterator(layout.run(holding.worker_id, start, count))
        expires_ms = layout.start_of(tick + 1) + holding.grace_ms
        self._tap.close()
        self._cut = self.issued + count
        self._run = _Run(ids, tick, holding.worker_id, expires_ms, holding.source)
        return self._run

    def _find_position(self, now_ms: float) -> tuple[Holding, int]:
        """A grant, and its first position that is unused, in order, and not out of date."""
        per_tick = self._layout.per_tick
        while True:
            if holding := self.supply.current:
                if self._run and holding.worker_id != self._run.worker_id:
                    # Within one tick, another worker's IDs could sort lower.
                    self._cursor += -self._cursor % per_tick
                start = max(holding.next, self._floor(now_ms - holding.grace_ms))
                if start < holding.end:
                    return holding, start
            floor = self._floor(now_ms)
            self._check_layout(floor // per_tick)
            self.supply.advance(now_ms, floor)

    def _floor(self, now_ms: float) -> int:
        tick = max(self._layout.tick_at(now_ms), self._layout.first_dated_tick)
        return max(tick * self._layout.per_tick, self._cursor)

    def _pace(self, now_ms: float, tick: int, ticks_advanced: int) -> None:
        """Wait for `tick`, but no longer than a running clock would need: it may be frozen."""
        tick_ms = self._layout.tick_ms
        early_ms = self._layout.start_of(tick) - now_ms - self._options.borrow_ms
        wait_ms = min(early_ms, ticks_advanced * tick_ms, max(tick_ms, MAX_BORROW_MS))
        if wait_ms > 0:
            self._clock.sleep(wait_ms / 1000)

    def _check_layout(self, tick: int) -> None:
        if tick >= self._layout.end_tick:
            end = from_unix_ms(self._layout.start_of(self._layout.end_tick))
            raise LayoutExhausted(
                f"The layout ends on {end:%Y-%m-%d}. Check the clock; if it is right, set a "
                "longer LAYOUT and run `manage.py snowflake_worker adopt-layout`."
            )

    # The clock steps back

    def _read_clock(self) -> float:
        if self._timeline.correction_ms:
            self._review_correction()
        now_ms, step_back_ms = self._timeline.read()
        if step_back_ms:
            seconds = step_back_ms / 1000
            message = f"The clock stepped back by {seconds:.3f} s."
            self.outbox.add("clock_rollback", message, seconds=seconds)
        if not self._behind_ms(now_ms):
            return now_ms
        if self._options.rollback == "wait":
            return self._wait_for_clock(now_ms)
        if self._options.rollback == "switch" and step_back_ms:
            self._switch_worker(now_ms)
        return now_ms

    def _behind_ms(self, now_ms: float) -> float:
        """How far the clock is behind the last ID. A step within one tick changes nothing."""
        latest_ms = self._issued_at_ms
        if now_ms < latest_ms and self._layout.tick_at(now_ms) < self._layout.tick_at(latest_ms):
            return latest_ms - now_ms
        return 0

    def _wait_for_clock(self, now_ms: float) -> float:
        patience_ms = 2 * self._tolerance_ms
        while behind_ms := self._behind_ms(now_ms):
            if behind_ms > min(self._tolerance_ms, patience_ms):
                raise self._rollback_error(now_ms)
            self._clock.sleep(behind_ms / 1000)
            patience_ms -= max(behind_ms, 1)
            now_ms, _ = self._timeline.read()
        return now_ms

    def _switch_worker(self, now_ms: float) -> None:
        floor = max(0, self._layout.position_at(now_ms))
        if self.supply.switch(now_ms, floor, self._cursor):
            self._start_over()

    def _start_over(self) -> None:
        """Give up on order, so that the next ID may be lower than the last."""
        self._tap.close()
        self._cut, self._run = self.issued, None
        self._cursor, self._issued_at_ms = 0, float("-inf")

    def _rollback_error(self, now_ms: float) -> ClockRollback:
        return ClockRollback(
            f"The clock is {self._behind_ms(now_ms) / 1000:.3f} s behind the last ID. Try again "
            'when it has caught up, or set ROLLBACK to "logical".'
        )

    # The clock disagrees with the store's

    def _heed_horizon(self, now_ms: float, store_ms: int) -> None:
        horizon_ms = store_ms + HORIZON_MS
        if now_ms > horizon_ms - _HORIZON_MARGIN_MS:
            self._timeline.follow(store_ms)
            self._heeded = self.supply.measurement
            self._issued_at_ms = min(self._issued_at_ms, store_ms)
        elif self._cursor > self._layout.position_at(horizon_ms + _HORIZON_MARGIN_MS):
            self.supply.discard()
            self._start_over()
        else:
            self._clock.sleep(_HORIZON_POLL)

    def _review_correction(self) -> None:
        """A clock that was slewed, or set while we idled, shows no step back."""
        measurement, correction_ms = self.supply.measurement, self._timeline.correction_ms
        is_news = measurement is not self._heeded
        if measurement and is_news and measurement.offset_ms + correction_ms < -_HORIZON_MARGIN_MS:
            self._timeline.correction_ms = 0

    def _take_strictly(self, limit: int) -> list[int]:
        for _ in range(2):  # A pause or an old measurement can fail the first try.
            ids = self._take(limit)
            assert self._run is not None
            error_ms = self._timestamp_error_ms(self._run)
            if error_ms <= self._options.skew_ms:
                return ids
            self._run.source.measure()
        raise ClockSkew(
            f"The timestamp of a new ID could be off by {error_ms / 1000:.3f} s, which "
            "STRICT_CLOCK refuses. Check NTP on this host and the store, or raise MAX_CLOCK_SKEW."
        )

    def _timestamp_error_ms(self, run: _Run) -> float:
        if measurement := run.source.measurement:
            earliest, latest = measurement.store_time(self._clock)
        else:
            earliest = latest = self._clock.time() * 1000
        start_of = self._layout.start_of
        return max(start_of(run.tick) - earliest, latest - start_of(run.tick + 1))

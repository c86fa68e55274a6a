"""From which tick may this process issue now? No answer can make an ID repeat."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from ..ids.errors import ClockRollback
from .context import Clock, Context
from .grant import HORIZON_MARGIN_MS, HORIZON_MS

MAX_BORROW_MS = 250
REMINDER_MS = 60_000
_SUSPICIOUS_JUMP_MS = 1000
_MONOTONIC_DRIFT = 200e-6


def wall_ms(clock: Clock) -> float:
    return round(clock.time() * 1_000_000) / 1000


@dataclass(frozen=True)
class Measurement:
    """A reading of the store's clock, taken at some point of a round trip."""

    store_ms: int
    offset_ms: float
    """How far this host's clock is ahead of the store's."""
    error_ms: float
    taken_at: float

    @classmethod
    def take(cls, clock: Clock, asked_at: float, store_ms: int | None) -> Measurement | None:
        """Call on receiving `store_ms`; `asked_at` is the monotonic time of the question."""
        if store_ms is None:
            return None
        received_at = clock.monotonic()
        half_trip_ms = max(0, received_at - asked_at) * 500
        offset_ms = wall_ms(clock) - half_trip_ms - store_ms
        # The store's reading is cut to a whole millisecond.
        return cls(store_ms, offset_ms, half_trip_ms + 1, received_at - half_trip_ms / 1000)

    def complaint(self, skew_ms: float) -> str | None:
        if abs(self.offset_ms) - self.error_ms <= skew_ms:
            return None
        offset = self.offset_ms / 1000
        return f"This host's clock is {offset:+.3f} s from the store's. Check NTP on both."


class Timeline:
    """The time that a process goes by: its own clock, or the store's once told to follow it.

    Not thread-safe: the generator's lock covers it.
    """

    def __init__(self, context: Context, switch_worker: Callable[[float], None]) -> None:
        self._options, self._clock, self._outbox = context.options, context.clock, context.outbox
        self._layout, self._policy = self._options.layout, self._options.rollback
        self._tolerance_ms = self._options.rollback_tolerance * 1000
        self._switch_worker = switch_worker
        self._reading = 0.0
        self._alerted_at_ms = -math.inf
        self.correction_ms = 0.0
        self.issued_at_ms = -math.inf
        """The latest time at which an ID was issued."""
        self.measurement: Measurement | None = None

    def now(self) -> float:
        """Unix milliseconds, after doing what the rollback policy asks."""
        reading = self._read()
        step_back_ms, self._reading = self._reading - reading, reading
        if step_back_ms > self._tolerance_ms:
            self.correction_ms = 0  # The clock has been set, so give it another chance.
            self._alert(reading, step_back_ms, "The clock stepped back by {:.3f} s.")
            if self._policy == "switch" and self._behind_ms(reading):
                self._switch_worker(reading)
        now_ms = reading + self.correction_ms
        return self._catch_up(now_ms) if self._policy == "wait" else now_ms

    def issue_between(self, from_ms: float, until_ms: float) -> float | None:
        """As `now`, and note that an ID is issued; or None, if it is outside this period."""
        if not from_ms <= (reading := self._read()) < until_ms:
            return None
        self._reading = self.issued_at_ms = reading
        return reading

    def allow_new_tick(self, now_ms: float) -> None:
        if self._policy == "hold" and self._behind_ms(now_ms):
            raise self._refusal(now_ms)

    def pace(self, now_ms: float, tick: int, ticks_spent: int) -> None:
        """Wait for `tick`, but no longer than a running clock would need: it may be frozen."""
        tick_ms, borrows = self._layout.tick_ms, self._policy in ("logical", "switch")
        borrow_ms = self._options.affordable(MAX_BORROW_MS) if borrows else 0
        early_ms = self._layout.start_of(tick) - now_ms - borrow_ms
        wait_ms = min(early_ms, ticks_spent * tick_ms, max(tick_ms, MAX_BORROW_MS))
        if wait_ms > 0:
            self._clock.sleep(wait_ms / 1000)

    def pace_with_others(self, now_ms: float, mark: int, spent: int) -> None:
        """Wait after spending positions of a mark that any number of processes raise. Each takes
        longer the further it leads the clock, so that n of them keep it within about n seconds."""
        layout = self._layout
        lead_ms = layout.start_of(mark // layout.per_tick) - now_ms
        # No burst puts a mark far ahead. A clock did, and longer waits would not mend that.
        slowdown = lead_ms / 1000 if 1000 < lead_ms < self._options.far_ahead_ms else 1
        wait_ms = min(lead_ms - MAX_BORROW_MS, slowdown * spent / layout.per_tick * layout.tick_ms)
        if wait_ms > 0:
            self._clock.sleep(wait_ms / 1000)

    def remind(self, now_ms: float, ahead_ms: float) -> None:
        """IDs are dated far ahead: say so each minute, for as long as it lasts."""
        if abs(now_ms - self._alerted_at_ms) >= REMINDER_MS:
            advice = 'If the clock is right, follow "IDs dated in the future" in docs/clocks.md.'
            self._alert(now_ms, ahead_ms, "IDs are dated {:.0f} s ahead of the clock. " + advice)

    def compare(self, measurement: Measurement | None) -> None:
        self.measurement = measurement
        if measurement is None:
            return
        if complaint := measurement.complaint(self._options.skew_ms):
            self._outbox.add("clock_skew", complaint, offset=measurement.offset_ms / 1000)
        # A clock that was slewed, or set while we idled, shows no step back.
        if measurement.offset_ms + self.correction_ms < -HORIZON_MARGIN_MS:
            self.correction_ms = 0

    def follow_if_ahead(self, store_ms: int) -> bool:
        """Go by the store's time if ours is past its horizon."""
        reading = wall_ms(self._clock)
        if reading + self.correction_ms <= store_ms + HORIZON_MS - HORIZON_MARGIN_MS:
            return False
        self._reading, self.correction_ms = reading, store_ms - reading
        self.issued_at_ms = min(self.issued_at_ms, store_ms)
        return True

    def error_ms(self, tick: int) -> float:
        """How far `tick` may be from the store's time, whatever our wall clock has done."""
        store_ms, doubt_ms = self._clock.time() * 1000, 0.0
        if measurement := self.measurement:
            elapsed_ms = (self._clock.monotonic() - measurement.taken_at) * 1000
            store_ms = measurement.store_ms + elapsed_ms
            doubt_ms = measurement.error_ms + abs(elapsed_ms) * _MONOTONIC_DRIFT
        start_of = self._layout.start_of
        return max(start_of(tick) - store_ms, store_ms - start_of(tick + 1)) + doubt_ms

    def _read(self) -> float:
        reading = wall_ms(self._clock)
        if reading - self._reading > _SUSPICIOUS_JUMP_MS:
            # A second look keeps one wild reading out of the marks.
            reading = min(reading, wall_ms(self._clock))
        return reading

    def _behind_ms(self, now_ms: float) -> float:
        """How far the clock is behind the last ID. A step within one tick changes nothing."""
        latest_ms, tick_at = self.issued_at_ms, self._layout.tick_at
        behind = now_ms < latest_ms and tick_at(now_ms) < tick_at(latest_ms)
        return latest_ms - now_ms if behind else 0

    def _catch_up(self, now_ms: float) -> float:
        patience_ms = 2 * self._tolerance_ms
        while behind_ms := self._behind_ms(now_ms):
            if behind_ms > min(self._tolerance_ms, patience_ms):
                raise self._refusal(now_ms)
            self._clock.sleep(behind_ms / 1000)
            patience_ms -= max(behind_ms, 1)
            now_ms = wall_ms(self._clock) + self.correction_ms
        return now_ms

    def _alert(self, now_ms: float, behind_ms: float, template: str) -> None:
        self._alerted_at_ms, seconds = now_ms, behind_ms / 1000
        self._outbox.add("clock_rollback", template.format(seconds), seconds=seconds)

    def _refusal(self, now_ms: float) -> ClockRollback:
        return ClockRollback(
            f"The clock is {self._behind_ms(now_ms) / 1000:.3f} s behind the last ID. Try again "
            'when it has caught up, or set ROLLBACK to "logical".'
        )

"""Reading a clock that may jump, and measuring it against a store's."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

_SUSPICIOUS_JUMP_MS = 1000
_MONOTONIC_DRIFT = 200e-6


class Clock(Protocol):
    """The `time` module, or a stand-in. Its functions are looked up at each call, so that
    tools which freeze time are obeyed."""

    def time(self) -> float: ...
    def monotonic(self) -> float: ...
    def sleep(self, seconds: float, /) -> None: ...


def wall_ms(clock: Clock) -> float:
    return round(clock.time() * 1_000_000) / 1000


class Timeline:
    """The time that a process goes by: its own clock, or the store's once told to follow it."""

    def __init__(self, clock: Clock, tolerance_ms: float) -> None:
        self._clock = clock
        self._tolerance_ms = tolerance_ms
        self._last_reading = 0.0
        self.correction_ms = 0.0

    def read(self) -> tuple[float, float]:
        """The time, and the size of the step back if there was one past the tolerance."""
        reading = wall_ms(self._clock)
        if reading - self._last_reading > _SUSPICIOUS_JUMP_MS:
            # A second look keeps one wild reading out of the marks.
            reading = min(reading, wall_ms(self._clock))
        step_back, self._last_reading = self._last_reading - reading, reading
        if step_back <= self._tolerance_ms:
            return reading + self.correction_ms, 0
        # The clock has been set, so give it another chance.
        self.correction_ms = 0
        return reading, step_back

    def follow(self, store_ms: int) -> None:
        self._last_reading = wall_ms(self._clock)
        self.correction_ms = store_ms - self._last_reading


@dataclass(frozen=True)
class Measurement:
    """A reading of the store's clock, taken at some point of a round trip."""

    store_ms: int
    offset_ms: float
    """How far this host's clock is ahead of the store's."""
    error_ms: float
    monotonic_ms: float

    @classmethod
    def take(cls, clock: Clock, asked_at: float, store_ms: int) -> Measurement:
        """Call on receiving `store_ms`; `asked_at` is the monotonic time of the question."""
        received_ms = clock.monotonic() * 1000
        half_trip = max(0, received_ms - asked_at * 1000) / 2
        offset_ms = wall_ms(clock) - half_trip - store_ms
        # The store's reading is cut to a whole millisecond.
        return cls(store_ms, offset_ms, half_trip + 1, received_ms - half_trip)

    def exceeds(self, skew_ms: float) -> bool:
        return abs(self.offset_ms) - self.error_ms > skew_ms

    @property
    def complaint(self) -> str:
        offset = self.offset_ms / 1000
        return f"This host's clock is {offset:+.3f} s from the store's. Check NTP on both."

    def store_time(self, clock: Clock) -> tuple[float, float]:
        """Bounds on the store's time now, whatever the wall clock has done since."""
        elapsed = clock.monotonic() * 1000 - self.monotonic_ms
        error = self.error_ms + abs(elapsed) * _MONOTONIC_DRIFT
        return self.store_ms + elapsed - error, self.store_ms + elapsed + error

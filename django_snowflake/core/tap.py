"""The hot path: handing out the values of an open run without taking a lock."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterator
from operator import length_hint

from .clock import Clock
from .forks import ForkGuard

# Keeps a reading exactly on a millisecond from falling a rounding error short of it.
_HALF_MICROSECOND = 5e-7
# One tuple, so that a thread never sees parts of two runs.
_Flow = tuple[Iterator[int], float, float, ForkGuard, Clock]
_CLOSED: _Flow = (iter(()), 0.0, 0.0, b"\0", time)


class LockedIterator:
    def __init__(self, values: range) -> None:
        self._values = iter(values)
        self._lock = threading.RLock()  # A signal handler may draw too.

    def __iter__(self) -> LockedIterator:
        return self

    def __next__(self) -> int:
        with self._lock:
            return next(self._values)

    def __length_hint__(self) -> int:
        return length_hint(self._values)


def shared_iterator(values: range) -> Iterator[int]:
    """An iterator that gives each value to exactly one thread."""
    # Under the GIL, a step of a range iterator is atomic.
    has_gil = getattr(sys, "_is_gil_enabled", lambda: True)()
    return iter(values) if has_gil else LockedIterator(values)


class Tap:
    """Serves one run of IDs for as long as the clock stays in a window, in one process."""

    __slots__ = ("_flow", "_refill")
    _flow: _Flow

    def __init__(self, refill: Callable[[], int]) -> None:
        self._refill = refill
        self.close()

    def next_id(self) -> int:
        """Return a new ID."""
        ids, opens, closes, same_process, clock = self._flow
        if opens <= clock.time() < closes and same_process[0]:
            for value in ids:
                return value
        return self._refill()

    def poll(self) -> int | None:
        """As `next_id`, but None where that might block. (It is not reused: calls cost.)"""
        ids, opens, closes, same_process, clock = self._flow
        return next(ids, None) if opens <= clock.time() < closes and same_process[0] else None

    def open(
        self, ids: Iterator[int], from_ms: float, until_ms: float, guard: ForkGuard, clock: Clock
    ) -> None:
        opens, closes = from_ms / 1000 - _HALF_MICROSECOND, until_ms / 1000 - _HALF_MICROSECOND
        self._flow = (ids, opens, closes, guard, clock)

    def close(self) -> None:
        self._flow = _CLOSED

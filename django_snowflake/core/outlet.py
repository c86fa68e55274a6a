"""The hot path: handing out the rest of a tick's IDs without taking a lock."""

from __future__ import annotations

import sysconfig
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from operator import length_hint

from .context import Clock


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


# Gives each value to exactly one thread. Under the GIL, a step of a range iterator is atomic.
# The build decides, since a free-threaded one turns the GIL on and off as it imports modules.
shared_iterator: Callable[[range], Iterator[int]] = (
    LockedIterator if sysconfig.get_config_var("Py_GIL_DISABLED") else iter
)


def _no_ids(most: int) -> Sequence[int]:
    return ()


class Outlet:
    """Serves IDs for as long as the clock stays between two times, in one process."""

    __slots__ = ("next_id", "next_tick", "offer")
    offer: tuple[Iterator[int], float, float, object, Clock]
    """One tuple, so that a thread never sees parts of two offers."""
    next_tick: Callable[[int], Sequence[int]]
    """Gives the first IDs of a new tick and offers the rest, if that is all there is to do."""

    def __init__(self, refill: Callable[[], int]) -> None:
        # Not a method, so that it can be given a public name for pickles and migrations.
        def next_id() -> int:
            """Return a new ID."""
            ids, opens, closes, same_process, clock = self.offer
            if opens <= clock.time() < closes and same_process:
                for value in ids:
                    return value
            for value in self.next_tick(1):
                return value
            return refill()

        self.next_id = next_id
        self.close()

    def poll(self) -> int | None:
        """As `next_id`, but None where that might block. (It is not reused: calls cost.)"""
        ids, opens, closes, same_process, clock = self.offer
        return next(ids, None) if opens <= clock.time() < closes and same_process else None

    def close(self) -> None:
        self.offer, self.next_tick = (iter(()), 0.0, 0.0, False, time), _no_ids

"""Named counters, handed out in steps with the next one fetched ahead."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from ..ids.errors import InvalidArgument, SnowflakeError, StoreUnavailable
from ..ids.parsing import brief, check_count
from .alerts import Alert, Outbox
from .clock import Clock
from .forks import PerProcess, fork_guard
from .locks import unless_held
from .options import Options
from .tasks import Spawn, Task, retry_budget, spawn_thread, with_retries

MAX_TAG_LENGTH = 128
_GROW_WITHIN = 15 * 60
_SHRINK_AFTER = 30 * 60
_RETRY_INTERVAL = 1.0


def check_tag(tag: object) -> None:
    if not isinstance(tag, str) or not 1 <= len(tag) <= MAX_TAG_LENGTH or tag.isspace():
        raise InvalidArgument(
            f"A tag must be text of 1 to {MAX_TAG_LENGTH} characters, not {brief(tag)}."
        )


@dataclass(frozen=True)
class Steps:
    minimum: int = 10
    maximum: int = 100_000


class CounterStore(Protocol):
    def reserve_values(self, tag: str, size: int, floor: int, needed: int) -> range:
        """The counter's next `size` values from `floor` on. Near the end of `bigint` there
        may be fewer, but at least `needed`."""


class Column(Hashable, Protocol):
    """A place where a counter's values are kept, and where others may have put some too."""

    def largest(self) -> int: ...


class Segments:
    """One counter in one process. Thread-safe; a forked child needs its own."""

    def __init__(
        self,
        tag: str,
        steps: Steps,
        store: CounterStore,
        timeout: float,
        clock: Clock,
        spawn: Spawn,
        outbox: Outbox,
    ) -> None:
        self._tag, self._steps, self._store, self._timeout = tag, steps, store, timeout
        self._clock, self._spawn, self._outbox = clock, spawn, outbox
        self.guard = fork_guard()
        self._lock = threading.RLock()
        self._held: deque[range] = deque()
        self._next = 1  # Only rises, so no held value is used twice.
        self._calm_until = 0  # Values below this one need no bookkeeping.
        self._floor = 1
        self._columns: set[Column] = set()
        self._step = steps.minimum
        self._step_began_at = clock.monotonic()
        self._pending: Task[range] | None = None
        self._outage: StoreUnavailable | None = None  # The last that a caller waited for.
        self._failed_at = float("-inf")

    def poll(self) -> int | None:
        """The next value, unless it is time for the bookkeeping of `take`."""
        with unless_held(self._lock):
            value = self._next
            if value < self._calm_until:
                self._next = value + 1
                return value
        return None

    def take(self, count: int, column: Column | None = None) -> list[int]:
        """The next `count` values. Every step starts above the largest value in `column`."""
        known_outage, lock = self._outage, unless_held(self._lock)
        try:
            with lock:
                self._collect()
                if column is None or (column in self._columns and not self._would_fetch(count)):
                    return self._take(count, known_outage)
            # Not under the lock: the query may wait on a transaction that wants a value.
            largest = column.largest()
            if column not in self._columns:
                self.skip_past(largest)
            with lock:
                self._columns.add(column)
                self._floor = max(self._floor, largest + 1)
                return self._take(count, known_outage)
        finally:
            self._outbox.deliver()

    def skip_past(self, value: int) -> None:
        """Hand out nothing at or below `value` from now on."""
        with unless_held(self._lock):
            self._next = max(self._next, value + 1)

    def _take(self, count: int, known_outage: StoreUnavailable | None) -> list[int]:
        # Nothing is used until all is in hand, so an error leaves no gap.
        while (missing := count - self._available()) > 0:
            if self._outage is not known_outage:
                raise StoreUnavailable(str(self._outage))  # Those who queued share one timeout.
            self._wait_for_step(missing)
        self._calm_until = 0
        values: list[int] = []
        while len(values) < count:
            self._use(count - len(values), values)
        self._look_ahead()
        return values

    def _wait_for_step(self, missing: int) -> None:
        task, self._pending = self._pending, None
        if not (task and task.wait(retry_budget(self._timeout))):
            task = Task.completed(self._plan(missing))
        try:
            self._settle(task)
        except StoreUnavailable as error:
            self._outage = StoreUnavailable(str(error))  # Without the frames that it holds.
            raise

    def _use(self, limit: int, values: list[int]) -> None:
        step = self._held[0]
        taken = self._unused(step)[:limit]
        values += taken
        self._next = max(self._next, taken.stop) if taken else self._next
        if self._next >= step.stop:
            self._held.popleft()
            self._follow_demand()

    def _look_ahead(self) -> None:
        if self._would_fetch(0):
            task = Task(self._plan(1))
            self._spawn(task.run)
            self._pending = task
        if self._held:
            step = self._held[0]
            self._next = max(self._next, step.start)
            self._calm_until = min(step.stop - 1, self._next + len(step) // 10 - 1)

    def _would_fetch(self, count: int) -> bool:
        """Whether taking `count` values leaves less than nine tenths of a step."""
        left = self._available() - count
        if left < 0:
            return True
        resting = abs(self._clock.monotonic() - self._failed_at) < _RETRY_INTERVAL
        last_step = len(self._held[-1]) if self._held else self._step
        return not self._pending and not resting and left < 0.9 * last_step

    def _unused(self, step: range) -> range:
        return range(max(step.start, self._next), step.stop)

    def _available(self) -> int:
        return sum(len(self._unused(step)) for step in self._held)

    def _follow_demand(self) -> None:
        now = self._clock.monotonic()
        lasted, self._step_began_at = now - self._step_began_at, now
        if lasted < _GROW_WITHIN:
            self._step = min(self._step * 2, self._steps.maximum)
        elif lasted > _SHRINK_AFTER:
            self._step = max(self._step // 2, self._steps.minimum)

    def _plan(self, needed: int) -> Callable[[], range]:
        size, floor = max(self._step, needed), max(self._floor, self._next)
        return lambda: with_retries(
            lambda: self._store.reserve_values(self._tag, size, floor, needed), self._clock
        )

    def _collect(self) -> None:
        if self._pending and self._pending.done():
            task, self._pending = self._pending, None
            # If the cause lasts, the caller who needs the step will meet it.
            with suppress(SnowflakeError):
                self._settle(task)

    def _settle(self, task: Task[range]) -> None:
        try:
            self._held.append(task.result())
        except SnowflakeError as error:
            self._failed_at = self._clock.monotonic()
            self._outbox.add("store_failed", str(error), error=error)
            raise
        self._failed_at = float("-inf")


class Counters:
    """Every counter that this process has used."""

    def __init__(
        self,
        store: CounterStore,
        steps_of: Callable[[str], Steps],
        *,
        timeout: float = Options.timeout,
        on_alert: Callable[[Alert], None] = lambda alert: None,
        clock: Clock = time,
        spawn: Spawn = spawn_thread,
    ) -> None:
        self._build: Callable[[str], Segments] = lambda tag: Segments(
            tag, steps_of(tag), store, timeout, clock, spawn, Outbox(on_alert)
        )
        self._per_process: PerProcess[dict[str, Segments]] = PerProcess(dict)
        self._recent: dict[str, Segments] = {}

    def __getitem__(self, tag: str) -> Segments:
        try:
            segments = self._recent[tag]
            if segments.guard[0]:
                return segments
        except (KeyError, TypeError):
            pass
        check_tag(tag)
        self._recent = by_tag = self._per_process.get()
        return by_tag.get(tag) or by_tag.setdefault(tag, self._build(tag))

    def take(self, tag: str, count: int, column: Column | None = None) -> list[int]:
        check_count(count, minimum=1)
        while True:
            segments = self[tag]
            values = segments.take(count, column)
            if segments.guard[0]:  # Else forked in mid-call: those are the parent's.
                return values

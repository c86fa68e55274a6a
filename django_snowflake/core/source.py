"""One store as a source of grants: what to ask it for, and how to behave while it is down."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from ..ids.errors import SnowflakeError, StoreUnavailable
from .alerts import Outbox
from .clock import Clock, Measurement
from .grants import Grant, Grantor, PastHorizon, Request, Terms
from .options import Options
from .sizing import Sizing
from .tasks import Spawn, Task, retry_budget, with_retries

_NEVER = float("-inf")
_RETRY_INTERVAL = 1.0
_REST_AT_HORIZON = 0.25
_OUTAGE_TIMEOUTS = 5  # How long an outage is assumed to last without a caller waiting to see.
_STALLED = (
    "The store's marks are past its own horizon, so its clock has stepped back. "
    "Correct that clock, or wait for it to catch up."
)


@dataclass
class Holding:
    """A grant in use. `next` only rises, so no position is used twice."""

    source: Source
    worker_id: int
    next: int
    end: int
    shared: bool
    grace_ms: float
    """How long after its tick a position may still be used."""


@dataclass(frozen=True)
class _Answer:
    grant: Grant
    shared: bool
    pool_was_full: bool
    cut_short: bool
    delay_ms: float
    measurement: Measurement | None


class Source:
    """Not thread-safe: the generator's lock covers it. Background tasks only talk to the store;
    their answers take effect when a caller collects them."""

    def __init__(
        self,
        store: Grantor,
        terms: Terms,
        worker_id: int | None,
        options: Options,
        clock: Clock,
        spawn: Spawn,
        outbox: Outbox,
    ) -> None:
        self._store, self._terms, self._worker_id = store, terms, worker_id
        self._options, self._clock, self._spawn, self._outbox = options, clock, spawn, outbox
        self._layout = terms.layout
        self._sizing = Sizing(options)
        self._latest: Holding | None = None
        self._lease_below = 0
        self._pool_full_at: float | None = None
        self._pending: Task[_Answer] | None = None
        self._asked_at = self._failed_at = self._at_horizon_at = self._stalled_at = _NEVER
        self.failure: str | None = None
        self.fallback_floor: int | None = None
        self.measurement: Measurement | None = None
        self.grants = self.waits = 0

    def fetch(self, now_ms: float, floor: int) -> Holding:
        """Wait for a grant. While the store is known to be down, hardly wait at all."""
        self.waits += 1
        budget = retry_budget(self._options.timeout)
        if self._pending and not self.failure and not self._pending.wait(budget):
            self._pending = None
        if self._pending is None:
            task = Task(self._plan(now_ms, floor))
            if self.failure is None or not self._recent(self._asked_at):
                task.run()
                self._asked_at = self._clock.monotonic()
                return self._settle(task)
            self._start(task)
        assert self._pending is not None
        # Callers share one short wait for each probe, so they do not each pay a timeout.
        patience = max(0, self._options.timeout / 4 - self._since(self._asked_at))
        if not self._pending.wait(patience):
            raise StoreUnavailable(self.failure)
        task, self._pending = self._pending, None
        return self._settle(task)

    def prefetch(self, now_ms: float, floor: int) -> None:
        resting = (
            self._since(self._failed_at) < _RETRY_INTERVAL
            or self._since(self._at_horizon_at) < _REST_AT_HORIZON
        )
        if self._pending is None and not resting:
            self._start(Task(self._plan(now_ms, floor)))

    def collect(self) -> Holding | None:
        """The grant that arrived in the background, if one has."""
        if self._pending is None or not self._pending.done():
            return None
        task, self._pending = self._pending, None
        try:
            return self._settle(task)
        except (PastHorizon, SnowflakeError):
            return None  # If the cause lasts, the caller who needs a grant will meet it.

    def running_low(self, holding: Holding) -> bool:
        return not holding.shared and holding.end - holding.next < self._sizing.low_water

    def give_up_on_horizon(self) -> None:
        """If it is this store that keeps refusing, treat that as an outage for a while."""
        if self._at_horizon_at != _NEVER:
            self._stalled_at = self._clock.monotonic()
            self._fail(StoreUnavailable(_STALLED))

    def claim_spare(self, now_ms: float, floor: int, left_behind: int) -> Holding | None:
        """Lease a worker ID whose mark is behind a clock that stepped back, if there is one."""
        if self.failure:
            return None
        request = Request(self._terms, floor, self._sizing.lease, int(now_ms))
        try:
            holding = self._settle(Task.completed(lambda: self._ask(request, None)))
        except (PastHorizon, SnowflakeError, _NoSpare):
            return None
        self._pending = None
        # A fixed worker ID's mark stays ahead until the clock is back where it was.
        self._lease_below = max(self._lease_below, left_behind)
        return holding

    def measure(self) -> None:
        """Read the store's clock again, unless the last reading is recent."""
        last = self.measurement
        if last and not self.failure and self._since(last.monotonic_ms / 1000) > _RETRY_INTERVAL:
            asked_at = self._clock.monotonic()
            try:
                store_ms = self._store.now_ms()
            except StoreUnavailable as error:
                self._fail(error)
                raise
            self.measurement = self._measurement(asked_at, store_ms)

    def _plan(self, now_ms: float, floor: int) -> Callable[[], _Answer]:
        """Size the next request, and return the call that makes it."""
        layout, window_ms = self._layout, self._options.window * 1000
        # A floor far past the clock is as suspect as a wild clock, but a renewal's is not.
        floor_ms = layout.start_of(floor // layout.per_tick)
        clock_ms = int(max(now_ms, floor_ms - 2 * max(window_ms, layout.tick_ms)))
        block = Request(self._terms, floor, self._next_block(now_ms), clock_ms, self._worker_id)
        lease = None
        if self._wants_lease(floor):
            self._sizing.grow_lease()
            own = self._latest if self._latest and not self._latest.shared else None
            # A renewal tops the lease up, so that its mark stays within the window.
            held = floor - own.next if own and floor == own.end else 0
            size = max(self._sizing.lease - held, layout.per_tick)
            lease = replace(block, size=size, worker_id=own.worker_id if own else None)
        if self.failure:
            return lambda: self._ask(lease, block)
        return lambda: with_retries(lambda: self._ask(lease, block), self._clock)

    def _wants_lease(self, floor: int) -> bool:
        if self._worker_id is not None and floor >= self._lease_below:
            return False
        return self._pool_full_at is None or self._since(self._pool_full_at) >= _RETRY_INTERVAL

    def _next_block(self, now_ms: float) -> int:
        """Double a block that was used up; halve one that was not, or that outran the clock."""
        layout, last = self._layout, self._latest
        if last and last.shared:
            lead_ms = layout.start_of(last.end // layout.per_tick) - now_ms
            self._sizing.fit_block(last.next >= last.end and abs(lead_ms) < last.grace_ms)
        return self._sizing.block

    def _ask(self, lease: Request | None, block: Request | None) -> _Answer:
        began_at = self._clock.monotonic()
        if self._terms.fallback_pool and self.fallback_floor is None:
            self.fallback_floor = self._store.cede_fallback_pool(self._terms)
        asked_at = self._clock.monotonic()
        if lease and (grant := self._store.claim(lease)):
            request, shared = lease, False
        elif block:
            asked_at = self._clock.monotonic()
            grant, request, shared = self._store.reserve(block), block, True
        else:
            raise _NoSpare
        return _Answer(
            grant,
            shared,
            pool_was_full=shared and lease is not None,
            cut_short=grant.end - grant.start < request.size,
            delay_ms=self._since(began_at) * 1000,
            measurement=self._measurement(asked_at, grant.store_ms),
        )

    def _measurement(self, asked_at: float, store_ms: int | None) -> Measurement | None:
        return None if store_ms is None else Measurement.take(self._clock, asked_at, store_ms)

    def _start(self, task: Task[_Answer]) -> None:
        self._asked_at = self._clock.monotonic()
        self._spawn(task.run)
        self._pending = task

    def _settle(self, task: Task[_Answer]) -> Holding:
        try:
            answer = task.result()
        except PastHorizon:
            self._at_horizon_at = self._clock.monotonic()
            if self._recent(self._stalled_at):
                raise StoreUnavailable(_STALLED) from None
            self.failure = None
            raise
        except SnowflakeError as error:
            self._fail(error)
            raise
        self.failure, self._failed_at, self._stalled_at = None, _NEVER, _NEVER
        self._at_horizon_at = self._clock.monotonic() if answer.cut_short else _NEVER
        self.grants += 1
        self._note_pool(answer)
        self._note_clock(answer.measurement)
        grant = answer.grant
        grace_ms = self._options.block_life_ms(answer.delay_ms) if answer.shared else 0
        holding = Holding(self, grant.worker_id, grant.start, grant.end, answer.shared, grace_ms)
        last = self._latest
        extends = last and (last.worker_id, last.end) == (grant.worker_id, grant.start)
        if last and extends and not last.shared and not answer.shared:
            last.end, holding = grant.end, last
        self._latest = holding
        return holding

    def _fail(self, error: SnowflakeError) -> None:
        # A refusal is not an outage: callers must see it, and no fallback may hide it.
        self.failure = str(error) if isinstance(error, StoreUnavailable) else None
        self._failed_at = self._clock.monotonic()
        self._outbox.add("store_failed", str(error), error=error)

    def _note_pool(self, answer: _Answer) -> None:
        if not answer.shared:
            self._pool_full_at = None
        elif answer.pool_was_full:
            worker_id = answer.grant.worker_id
            if self._pool_full_at is None and len(self._terms.pool) > 1:
                self._outbox.add(
                    "pool_exhausted",
                    f"No worker ID is free, so this process shares worker {worker_id}, which is "
                    "safe but slower. Widen WORKER_POOL or shorten WINDOW.",
                    worker_id=worker_id,
                )
            self._pool_full_at = self._clock.monotonic()

    def _note_clock(self, measurement: Measurement | None) -> None:
        self.measurement = measurement
        if measurement and measurement.exceeds(self._options.skew_ms):
            offset = measurement.offset_ms / 1000
            self._outbox.add("clock_skew", measurement.complaint, offset=offset)

    def _recent(self, monotonic: float) -> bool:
        return self._since(monotonic) <= _OUTAGE_TIMEOUTS * self._options.timeout

    def _since(self, monotonic: float) -> float:
        # Freezing time in a test can set even the monotonic clock back.
        return abs(self._clock.monotonic() - monotonic)


class _NoSpare(Exception):
    pass

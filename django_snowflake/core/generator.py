"""Turning grants into IDs that rise, and whose timestamps follow the clock."""

from __future__ import annotations

import math
import random
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from operator import length_hint
from typing import Any

from ..ids.errors import ClockSkew, LayoutExhausted, StoreUnavailable
from ..ids.layout import from_unix_ms
from .alerts import KINDS
from .clock import REMINDER_MS, Measurement, Timeline
from .context import Context
from .failover import Failover
from .forks import same_process, unless_held
from .grant import HORIZON_MARGIN_MS, HORIZON_MS, Grant, Grantor, KeyGrantor, PastHorizon
from .outlet import Outlet, shared_iterator

# Keeps a reading exactly on a millisecond from falling a rounding error short of it.
_HALF_MICROSECOND = 5e-7
_MAX_REFUSALS = 5
# A lease costs a connection, which is worth it for this many keys within this many seconds.
_BUSY_KEYS, _BUSY_WITHIN = 10, 2.0
_NO_IDS: Iterator[int] = iter(())


class Generator:
    """Thread-safe. A forked child needs its own, and must drop what this one returns there."""

    def __init__(
        self, context: Context, outlet: Outlet, store: Grantor, fallback: Grantor | None = None
    ) -> None:
        self._context, self._outlet = context, outlet
        self._options, self._layout = context.options, context.options.layout
        self._same_process = same_process()
        self._lock = threading.RLock()
        self._random = random.Random().random
        self._timeline = Timeline(context, self._switch_worker)
        self._failover = Failover(context, self._timeline, store, fallback)
        self._last: Grant | None = None  # Where the last ID came from.
        self._cursor = 0  # The position after that ID's, or after `_rest`.
        self._rest, self._rest_until_ms = _NO_IDS, -math.inf  # What is left of its tick.
        self._calm_until_ms = -math.inf  # Until then, `_next_tick` can go on with `_last`.
        self._key_worker: int | None = None
        self._keys_asked_at = deque([-math.inf], maxlen=_BUSY_KEYS)
        self._spent = self._key_grants = 0

    def next_ids(self, count: int, database: KeyGrantor | None = None) -> list[int]:
        """With `database`, they are keys for its rows, and it grants what no lease covers."""
        ids, refusals = list(self._next_tick(count)) if count else [], 0
        while len(ids) < count and self._same_process:
            try:
                wanted = count - len(ids)
                ids += (database and self._take_keys(wanted, database)) or self._take(wanted)
            except PastHorizon as refusal:
                if (refusals := refusals + 1) > _MAX_REFUSALS:
                    raise StoreUnavailable("The store's clock is erratic. Check it.") from None
                self._heed_horizon(refusal.store_ms)
            finally:
                self._context.outbox.deliver()
        return ids

    def stats(self) -> dict[str, Any]:
        """Takes no lock, so it answers even while a call waits on the store."""
        last, stores, measurement = self._last, self._failover.stores, self._timeline.measurement
        return {
            "worker_id": last.worker_id if last else None,
            "shared": bool(last and last.shared),
            "degraded": self._failover.degraded,
            "clock_offset": measurement.offset_ms / 1000 if measurement else None,
            "issued": self._spent - length_hint(self._rest),
            "grants": self._key_grants + sum(store.grants for store in stores),
            "store_waits": self._key_grants + sum(store.waits for store in stores),
            **{kind: self._context.outbox.counts[kind] for kind in KINDS},
        }

    def _next_tick(self, most: int) -> Sequence[int]:
        """A shortcut past `_take` for the usual first call in a tick, which is all that a web
        process ever makes: the clock has simply moved on within a lease."""
        if not self._same_process or self._calm_until_ms < 0:
            return ()
        with unless_held(self._lock):
            layout, grant = self._layout, self._last
            now_ms = self._timeline.issue_between(self._rest_until_ms, self._calm_until_ms)
            if not (now_ms and grant):
                return ()
            per_tick, tick = layout.per_tick, int((now_ms - layout.epoch) // layout.tick_ms)
            skipped = int(self._random() * (per_tick // 4))
            positions = grant.spend(tick * per_tick + skipped, per_tick - skipped)
            values = layout.run(grant.worker_id, positions.start, len(positions))
            self._cursor = positions.stop
            self._spent += len(values) - length_hint(self._rest)
            self._rest = shared_iterator(values[most:])
            self._rest_until_ms = layout.epoch + (tick + 1) * layout.tick_ms
            self._offer_rest(self._rest_until_ms - layout.tick_ms, self._rest_until_ms)
        return values[:most] if self._same_process else ()

    def _take(self, most: int) -> Sequence[int]:
        """At least one new ID, all of one tick."""
        with unless_held(self._lock):
            for _ in range(2):  # A pause or an old measurement can fail a strict first try.
                now_ms = self._timeline.now()
                ids = self._from_grants(now_ms, most, wait=True)
                self._failover.look_ahead(now_ms, self._cursor, optional=False)
                if not self._options.strict_clock:
                    self._open_outlet(now_ms)
                    return ids
                error_ms = self._timeline.error_ms((self._cursor - 1) // self._layout.per_tick)
                if error_ms <= self._options.skew_ms:
                    return ids
                self._failover.active.measure()
        raise ClockSkew(
            f"The timestamp of a new ID could be off by {error_ms / 1000:.3f} s, which "
            "STRICT_CLOCK refuses. Check NTP on this host and the store, or raise MAX_CLOCK_SKEW."
        )

    def _take_keys(self, most: int, database: KeyGrantor) -> Sequence[int]:
        """Never needs a second connection, and never uses the caller's under the lock: through
        a pooler, it may have to wait for another thread's transaction."""
        layout, clock, asked_at = self._layout, self._context.clock, self._keys_asked_at
        asked_at.append(began_at := clock.monotonic())
        wants_lease = began_at - asked_at[0] < _BUSY_WITHIN and database.can_spare_a_connection()
        with unless_held(self._lock):
            now_ms = self._timeline.now()
            ids = self._from_grants(now_ms, most, wait=False)
            if wants_lease:
                self._failover.look_ahead(now_ms, self._floor(now_ms, None), optional=True)
            if ids:
                self._open_outlet(now_ms)
                return ids
            floor = self._floor(now_ms, self._key_worker)
        if not floor % layout.per_tick:
            floor += int(self._random() * (layout.per_tick // 4))
        if not (grant := database.grant(floor, most)):
            return ()
        measurement = Measurement.take(clock, began_at, grant.store_ms)
        keys: list[int] = []
        with self._lock:
            self._key_worker, self._key_grants = grant.worker_id, self._key_grants + 1
            self._timeline.compare(measurement)
            # All of it now: this grant is durable only once these rows are, so none is kept.
            while unspent := grant.unspent():
                keys += self._spend(grant, unspent.start, now_ms)
        now_ms = max(now_ms, grant.store_ms or 0)  # The mark is not ahead if our clock is slow.
        self._timeline.pace_with_others(now_ms, grant.end, len(keys))
        return keys

    def _from_grants(self, now_ms: float, most: int, wait: bool) -> Sequence[int]:
        """IDs from the rest of the last tick, or from a new one."""
        layout, timeline, self._calm_until_ms = self._layout, self._timeline, -math.inf
        in_tick = now_ms < self._rest_until_ms
        ids: Sequence[int] = list(islice(self._rest, most)) if in_tick else ()
        if not ids:
            timeline.allow_new_tick(now_ms)
            if not (found := self._find_position(now_ms, wait)):
                return ()
            grant, start, grace_ms = found
            tick, sequence = divmod(start, layout.per_tick)
            if in_tick:
                timeline.pace(now_ms, tick, tick - (self._cursor - 1) // layout.per_tick)
            else:
                # At low traffic every ID would have sequence 0, and `id % n` would be lopsided.
                room = min(layout.per_tick - sequence, grant.end - start)
                start += int(self._random() * (room // 4))
            values = self._spend(grant, start, now_ms)
            ids, self._rest = values[:most], shared_iterator(values[most:])
            self._rest_until_ms = layout.epoch + (tick + 1) * layout.tick_ms + grace_ms
        if now_ms > timeline.issued_at_ms:
            timeline.issued_at_ms = now_ms
        return ids

    def _find_position(self, now_ms: float, wait: bool) -> tuple[Grant, int, float] | None:
        """A grant, and its first position that is unspent, in order, and not out of date."""
        while True:
            worker_id = None
            if current := self._failover.current:
                grant, worker_id = current.grant, current.grant.worker_id
                if unspent := grant.unspent(self._floor(now_ms - current.grace_ms, worker_id)):
                    return grant, unspent.start, current.grace_ms
            if not self._failover.advance(now_ms, self._floor(now_ms, worker_id), wait):
                return None

    def _floor(self, now_ms: float, worker_id: int | None) -> int:
        """The lowest position at which this worker's next ID is neither late nor out of order."""
        layout, cursor = self._layout, self._cursor
        if self._last and worker_id != self._last.worker_id:
            cursor += -cursor % layout.per_tick  # Within one tick, its IDs could sort lower.
        floor = max(max(layout.tick_at(now_ms), layout.first_dated_tick) * layout.per_tick, cursor)
        if floor >= layout.end_position:
            raise self._exhaustion()
        return floor

    def _spend(self, grant: Grant, start: int, now_ms: float) -> range:
        """The IDs from `start` to the end of its tick, all of them below any that follow."""
        layout = self._layout
        if start >= layout.end_position:
            raise self._exhaustion()
        positions = grant.spend(start, layout.per_tick - start % layout.per_tick)
        # Keys may arrive once other threads are in a later tick, which they need not then leave.
        if start // layout.per_tick >= (self._cursor - 1) // layout.per_tick:
            self._withdraw_rest()
            if self._last and grant.worker_id != self._last.worker_id:
                self._cursor += -self._cursor % layout.per_tick
            self._last, self._cursor = grant, max(self._cursor, positions.stop)
        self._spent += len(positions)
        ahead_ms = layout.epoch + start // layout.per_tick * layout.tick_ms - now_ms
        if ahead_ms > self._options.far_ahead_ms:
            self._timeline.remind(now_ms, ahead_ms)
        return layout.run(grant.worker_id, positions.start, len(positions))

    def _open_outlet(self, now_ms: float) -> None:
        """Say for how long `next_id()` need not come back to `_take`."""
        layout, timeline, until_ms = self._layout, self._timeline, self._rest_until_ms
        if until_ms - now_ms > self._options.far_ahead_ms:
            timeline.remind(now_ms, until_ms - now_ms)
            until_ms = now_ms + REMINDER_MS
        from_ms = now_ms - (now_ms - layout.epoch) % layout.tick_ms
        self._offer_rest(from_ms - timeline.correction_ms, until_ms - timeline.correction_ms)
        calm_tick = self._failover.settled_until(self._last) // layout.per_tick
        if calm_tick and not timeline.correction_ms:
            self._calm_until_ms = layout.start_of(min(calm_tick, layout.end_tick))
            self._outlet.next_tick = self._next_tick

    def _offer_rest(self, from_ms: float, until_ms: float) -> None:
        opens, closes = from_ms / 1000 - _HALF_MICROSECOND, until_ms / 1000 - _HALF_MICROSECOND
        self._outlet.offer = (self._rest, opens, closes, self._same_process, self._context.clock)

    def _withdraw_rest(self) -> None:
        self._outlet.close()
        self._spent -= length_hint(self._rest)
        self._rest, self._rest_until_ms, self._calm_until_ms = _NO_IDS, -math.inf, -math.inf

    def _start_over(self) -> None:
        """Give up on order, so that the next ID may be lower than the last."""
        self._withdraw_rest()
        self._cursor, self._timeline.issued_at_ms = 0, -math.inf

    def _switch_worker(self, now_ms: float) -> None:
        floor = max(0, self._layout.position_at(now_ms))
        if self._last and self._failover.switch(now_ms, floor, self._cursor):
            self._start_over()

    def _heed_horizon(self, store_ms: int) -> None:
        """Either our clock is too far ahead of the store's, or the IDs that it once dated are."""
        with self._lock:
            limit = self._layout.position_at(store_ms + HORIZON_MS - HORIZON_MARGIN_MS)
            if not self._timeline.follow_if_ahead(store_ms) and self._cursor > limit:
                self._failover.discard()
                self._start_over()

    def _exhaustion(self) -> LayoutExhausted:
        end = from_unix_ms(self._layout.start_of(self._layout.end_tick))
        return LayoutExhausted(
            f"The layout ends on {end:%Y-%m-%d}. Check the clock; if it is right, set a "
            "longer LAYOUT and run `manage.py snowflake_worker adopt-layout`."
        )

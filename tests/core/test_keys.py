"""Keys from a mark that every process raises, as PostgreSQL's sequence is."""

import pytest

from django_snowflake.ids.layout import PRESETS
from tests.simulation import NOW, FakeClock, Process, SimulatedSequence

NARROW = PRESETS["sonyflake"]


@pytest.mark.parametrize(("count", "batch"), [(1, 250), (8, 250), (8, 6400)])
def test_bulk_inserts_keep_the_mark_near_the_clock(count, batch):
    sequence = SimulatedSequence(FakeClock())
    processes = [Process(layout=NARROW) for _ in range(count)]
    for _ in range(2_000_000 // batch):
        process = min(processes, key=lambda process: process.clock.ms)  # The first to wake.
        sequence.clock = process.clock
        key = process.next_ids(batch, sequence)[-1]
        assert process.decode(key).unix_ms - process.clock.ms < (count + 1) * 1000


@pytest.mark.parametrize(("mark_ms", "clock_ms"), [(3_600_000, 0), (0, -15_000)])
def test_a_wrong_clock_does_not_slow_bulk_inserts_further(mark_ms, clock_ms):
    sequence = SimulatedSequence(FakeClock())
    sequence.mark = NARROW.position_at(NOW + mark_ms)
    process = Process(clock=FakeClock(NOW + clock_ms), layout=NARROW)
    process.next_ids(25 * NARROW.per_tick, sequence)
    assert process.clock.elapsed <= 0.25


def test_keys_that_arrive_late_cost_no_tick():
    process = Process(layout=NARROW)
    sequence, leased = SimulatedSequence(process.clock), []
    process.next_ids(1, sequence)
    sequence.meanwhile.append(lambda: leased.append(process.draw()))
    (late,) = process.next_ids(1, sequence)
    after = process.draw()
    assert late < leased[0].id < after.id and after.unix_ms == leased[0].unix_ms
    assert process.stats()["issued"] == 4

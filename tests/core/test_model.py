"""Random histories of several generators, checked against the one rule that matters."""

import random
from contextlib import suppress

import pytest

from django_snowflake.exceptions import ClockRollback, ClockSkew, StoreUnavailable
from django_snowflake.ids.layout import Layout
from tests.simulation import NOW, FakeClock, Process, SimulatedStore

# Few workers and a short sequence, so that any flaw collides soon.
LAYOUT = Layout(NOW - 10**9, 1, (("time", 41), ("worker", 3), ("sequence", 3)))
STEPS = [1, 2, 7, 40, 900, 30_000]


class World:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.true_clock = FakeClock()
        self.store = SimulatedStore(self.chance.choice([None, self.true_clock]))
        self.fallback = SimulatedStore()
        self.processes = [self.new_process(FakeClock()) for _ in range(5)]
        self.seen = set()

    def new_process(self, clock):
        choice = self.chance.choice
        policy = choice(["logical", "wait", "hold", "switch"])
        process = Process(
            self.store,
            clock,
            self.fallback,
            LAYOUT,
            fallback_pool=range(6, 8),
            worker_id=choice([None, None, 0, 5]),
            window=choice([0.01, 0.1, 10]),
            timeout=0.01,
            rollback=policy,
            strict_clock=self.chance.random() < 0.1,
        )
        process.last, process.keeps_order = 0, policy != "switch" and not self.store.clock
        return process

    def draw(self, process):
        with suppress(ClockRollback, ClockSkew, StoreUnavailable):
            count = self.chance.choice([1, 1, 5, 60])
            for value in process.next_ids(count) if count > 1 else [process.next_id()]:
                assert value not in self.seen
                assert value > process.last or not process.keeps_order
                self.seen.add(value)
                process.last = value

    def pass_time(self, _):
        """To any process that does not draw meanwhile, this is a pause."""
        ms = self.chance.choice(STEPS)
        for clock in (self.true_clock, *(process.clock for process in self.processes)):
            clock.run(ms)

    def step_clock(self, process):
        process.clock.ms += self.chance.choice([-1, 1]) * self.chance.choice(STEPS)

    def correct_clock(self, process):
        process.clock.ms = self.true_clock.ms

    def restart(self, process):
        self.processes[self.processes.index(process)] = self.new_process(process.clock)

    def break_store(self, _):
        store = self.chance.choice([self.store, self.fallback])
        store.faults += self.chance.choices(
            ["refuse", "lose the reply"], k=self.chance.randrange(5)
        )


@pytest.mark.parametrize("seed", range(40))
def test_no_history_repeats_an_id(seed):
    world = World(seed)
    events = [world.pass_time, world.step_clock, world.correct_clock, world.restart]
    events += [world.break_store, *[world.draw] * 8]
    for _ in range(1000):
        world.chance.choice(events)(world.chance.choice(world.processes))
    assert len(world.seen) > 2000

"""Each store, with the settings that reach it and the faults that it can suffer."""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any

from ..backends import STORES, Farm
from ..projects import Project
from ..redis_groups import evict_everything, replicated, two_sides
from ..servers import Server, wait_for
from ..stepping import SteppingPostgreSQL
from .fleet import WINDOW

SCENARIOS = (*STORES, "sentinel", "split-brain", "fallback", "sequence")
Faults = dict[str, Callable[[], object]]

_POLICIES = ("logical", "logical", "logical", "wait", "hold", "switch")
_SHARED_WORKER = 7
_SERVER_STEPS = (0.05, 1, 5, 60)
# The old side's clock has to reach the new side's fence, or there is nothing to repeat.
_PAST_THE_FENCE = 20


@dataclass
class Scenario:
    snowflake: dict[str, Any]
    fleet: list[dict[str, Any]]
    databases: dict[str, Any] = field(default_factory=dict)
    faults: Faults = field(default_factory=dict)
    finale: Faults = field(default_factory=dict)
    """Faults that can happen only once."""
    only_the_store_fails: bool = False
    """And then no caller may notice."""
    prepare: Callable[[Project], object] = lambda project: None


def set_up(name: str, farm: Farm) -> Scenario:
    # A small pool, so that worker IDs change hands and sometimes run out.
    snowflake = {"WORKER_POOL": (0, 15), "WINDOW": WINDOW, "SEGMENT_STEP": (10, 1000)}
    fleet = [{"ROLLBACK": policy} for policy in _POLICIES] + [{"WORKER_ID": _SHARED_WORKER}] * 2
    on_disk = farm.backend("file").url
    if name == "sentinel":
        group = farm.enter_context(replicated())

        def fail_over() -> None:
            group.cut_off_replica()
            time.sleep(2 * WINDOW)
            group.fail_over()

        stores = {"STORE": group.url, "SEGMENT_STORE": on_disk, "TIMEOUT": 0.5}
        return Scenario(snowflake | stores, fleet, finale={"failover": fail_over})
    if name == "split-brain":
        sides = farm.enter_context(two_sides())

        def split() -> None:
            sides.split()
            wait_for(sides.has_two_primaries, "a second primary")
            time.sleep(_PAST_THE_FENCE)

        # Every other process can reach only the old primary and its sentinel.
        urls = cycle([sides.url("old"), sides.url("new")])
        fleet = [own | {"STORE": url} for own, url in zip(fleet, urls, strict=False)]
        stores = {"SEGMENT_STORE": on_disk, "TIMEOUT": 0.5}
        return Scenario(snowflake | stores, fleet, finale={"split": split})
    if name == "sequence":
        return _sequence(farm.enter_context(SteppingPostgreSQL()), snowflake)
    backend = farm.backend("postgresql" if name == "fallback" else name)
    faults = _outages(backend.server) if backend.server else {}
    if name == "fallback":
        fallback = {"STORE": farm.backend("file").url, "WORKER_POOL": (960, 1023)}
        stores = {"STORE": backend.url, "SEGMENT_STORE": on_disk, "FALLBACK": fallback}
        return Scenario(snowflake | stores, [{}] * 8, backend.databases, faults, {}, True)
    stores = {"STORE": backend.url, "SEGMENT_STORE": backend.url, "TIMEOUT": 0.5}
    if name == "redis":
        stores["SEGMENT_STORE"] = on_disk
        faults["flush"] = lambda: backend.server.call("FLUSHALL")
        faults["eviction"] = lambda: evict_everything(backend.server)
    return Scenario(snowflake | stores, fleet, backend.databases, faults)


def _sequence(server: SteppingPostgreSQL, snowflake: dict[str, Any]) -> Scenario:
    def prepare(project: Project) -> None:
        project.manage("migrate")
        key = "id bigint PRIMARY KEY DEFAULT django_snowflake_next_id()"
        server.sql(f"CREATE TABLE chaos_row ({key})")
        # With no connection to spare, a process that only saves never gets a lease.
        server.sql("ALTER ROLE postgres CONNECTION LIMIT 10")

    def crash_with_the_clock_behind() -> None:
        server.kill()
        server.step_clock(-5)
        server.start()

    others = "FROM pg_stat_activity WHERE usename = user AND pid <> pg_backend_pid()"
    faults = {
        **_outages(server),
        "backends killed": lambda: server.sql(f"SELECT pg_terminate_backend(pid) {others}"),
        "server clock back": lambda: server.step_clock(-random.choice(_SERVER_STEPS)),
        "server clock forward": lambda: server.step_clock(random.choice(_SERVER_STEPS) + 5),
        "crash with the clock behind": crash_with_the_clock_behind,
    }
    fleet = [{"draws": ["plain_sql"]}] * 3 + [{"draws": ["saves"]}] * 2
    fleet += [{"draws": ["saves", "singles", "batches", "values"]}, {}, {}]
    databases = {"default": server.settings_at(server.port, "postgres")}
    return Scenario(snowflake | {"TIMEOUT": 0.5}, fleet, databases, faults, prepare=prepare)


def _outages(server: Server) -> Faults:
    def outage(begin: Callable[[], None], end: Callable[[], None]) -> None:
        begin()
        time.sleep(2.5 * WINDOW)
        end()

    return {
        "store killed": lambda: outage(server.kill, server.start),
        "store hung": lambda: outage(server.hang, server.resume),
    }

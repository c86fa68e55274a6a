"""Take each safety guard out of a copy of the package, and see its test fail.

python -m harness.guards [NAME ...]
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from .projects import ROOT


class Guard(NamedTuple):
    file: str
    code: str
    without: str
    test: str
    """A `pytest -k` expression."""


GUARDS = {
    "fork": Guard(
        "core/forks.py",
        "_guard = wiped_page() or PidGuard()",
        '_guard = b"\\1"',
        "test_children_never_overlap",
    ),
    "fork-in-tap": Guard(
        "core/tap.py",
        "closes and same_process[0]:\n            for",
        "closes:\n            for",
        "test_children_never_overlap",
    ),
    "fork-in-renewal": Guard(
        "core/forks.py", "if guard[0]:", "if True:", "test_fork_during_a_renewal"
    ),
    "fork-in-call": Guard(
        "core/generator.py", "if not issuer.guard[0]:", "if False:", "test_fork_inside_a_call"
    ),
    "fork-portable": Guard(
        "core/forks.py", "self._pid == os.getpid() and ", "", "test_children_never_overlap"
    ),
    "fork-counters": Guard(
        "core/segments.py",
        "segments = self._recent[tag]\n            if segments.guard[0]:",
        "segments = self._recent[tag]\n            if True:",
        "test_children_never_overlap",
    ),
    "lock": Guard("core/issuer.py", "with lock:", "if True:", "test_fifty_threads"),
    "grant-end": Guard(
        "core/issuer.py", "if start < holding.end:", "if True:", "test_paused_past_its_window"
    ),
    "used-positions": Guard(
        "core/issuer.py",
        "holding.next = self._cursor = start + count",
        "pass",
        "test_no_history_repeats_an_id",
    ),
    "mark": Guard(
        "stores/base.py",
        "start = max(mark, request.floor)",
        "start = request.floor",
        "test_restart_with_the_clock_behind",
    ),
    "mark-in-model": Guard(
        "stores/base.py",
        "start = max(mark, request.floor)",
        "start = request.floor",
        "test_no_history_repeats_an_id",
    ),
    "swap-file": Guard(
        "stores/file.py", " or self.read(key) != old:", ":", "test_racing_callers and file"
    ),
    "swap-database": Guard(
        "stores/database.py",
        "AND content = %s",
        "AND %s <> ''",
        "test_racing_callers and (postgresql or mariadb)",
    ),
    "swap-zookeeper": Guard(
        "stores/zookeeper.py",
        "self._set(key, new, version)",
        "self._set(key, new, -1)",
        "test_racing_callers and zookeeper",
    ),
    "own-transaction": Guard(
        "stores/client.py",
        "return self._desk.get().call(location, self._timeout, operation)",
        "store = location.open(1); store._connection = connections['default']\n"
        "            return operation(store)",
        "test_rolled_back_transaction and postgresql",
    ),
    "charter": Guard(
        "stores/base.py",
        "return grant, self.read(CHARTER_KEY) == charter.text",
        "return grant, True",
        "test_assignment_reaches_a_connected_store",
    ),
    "horizon": Guard(
        "stores/base.py",
        "raise PastHorizon(store_ms)",
        "pass",
        "test_wild_clock_cannot_push_a_mark",
    ),
    "fence": Guard(
        "stores/redis.lua",
        "fence = math.max(fence or 0, horizon)",
        "fence = 0",
        "test_forgetting_repeats_nothing",
    ),
    "redis-identity": Guard(
        "stores/redis.lua",
        "if known[1] ~= identity then",
        "if not known[1] then",
        "test_failover_to_a_lagging_replica",
    ),
    "redis-horizon": Guard(
        "stores/redis.lua", "stop = limit", "", "test_no_grant_passes_the_horizon"
    ),
    "fallback-pool": Guard(
        "stores/rules.py", "[*charter.fallback_pools, ", "[", "test_fallback_pool_is_never_granted"
    ),
    "fallback-floor": Guard(
        "core/supply.py",
        "floor = max(floor, self._main.fallback_floor or 0)",
        "pass",
        "test_a_new_fallback_starts_above_a_live_lease",
    ),
    "reentry": Guard(
        "core/locks.py", "if lock._is_owned():", "if False:", "test_drawing_from_a_signal_handler"
    ),
    "force-insert": Guard(
        "fields/generating.py", "force_insert or bool(new_keys)", "force_insert", "test_collision"
    ),
    "retry": Guard(
        "fields/generating.py",
        "setattr(instance, field.attname, None)",
        "pass",
        "test_collision_then_retry",
    ),
    "counter": Guard(
        "stores/counters.py",
        "start = max(current or 1, floor)",
        "start = floor",
        "test_counter_survives_sigkill",
    ),
    "column-floor": Guard(
        "core/segments.py",
        "largest = column.largest()",
        "largest = 0",
        "test_starts_above_the_column",
    ),
}


def copy_without(name: str, folder: Path) -> None:
    """Put a copy of the package, less one guard, into `folder`."""
    guard = GUARDS[name]
    shutil.copytree(ROOT / "django_snowflake", folder / "django_snowflake")
    path = folder / "django_snowflake" / guard.file
    source = path.read_text()
    if source.count(guard.code) != 1:
        raise LookupError(f"The code of guard {name} does not stand once in {guard.file}.")
    path.write_text(source.replace(guard.code, guard.without))


def is_noticed(name: str) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        copy_without(name, folder)
        for part in ("tests", "harness", "example_project", "docs"):
            shutil.copytree(ROOT / part, folder / part)
        for part in ("pyproject.toml", "README.md"):
            shutil.copy(ROOT / part, folder)
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-xq", "--timeout=40", "-k", GUARDS[name].test],
            cwd=folder,
            env={**os.environ, "PYTHONPATH": scratch},
            capture_output=True,
            text=True,
        )
    failures = [line for line in done.stdout.splitlines() if line.startswith("FAILED")]
    if done.returncode and not failures:
        raise RuntimeError(f"The test of guard {name} did not run:\n{done.stdout}{done.stderr}")
    print(f"{name:<16} {failures[0][:150] if failures else 'NOT NOTICED'}", flush=True)
    return bool(failures)


if __name__ == "__main__":
    outcomes = [is_noticed(name) for name in sys.argv[1:] or GUARDS]
    sys.exit(not all(outcomes))

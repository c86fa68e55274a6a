"""Each safety guard: its code, what stands there without it, and the test that must notice."""

import shutil
from pathlib import Path
from typing import NamedTuple

from .projects import ROOT


class Guard(NamedTuple):
    file: str
    code: str
    without: str
    test: str
    """A `pytest -k` expression that starts with a test's name."""


GUARDS = {
    "fork": Guard(
        "core/forks.py",
        "_guard = wiped_page() or PidGuard()",
        "_guard = True",
        "test_children_never_overlap and native",
    ),
    "fork-in-outlet": Guard(
        "core/outlet.py",
        "closes and same_process:\n                for",
        "closes:\n                for",
        "test_children_never_overlap and native and next_id",
    ),
    "fork-in-renewal": Guard(
        "core/forks.py",
        "if guard:\n                result = work(value, *arguments)\n                if guard:",
        "if True:\n                result = work(value, *arguments)\n                if True:",
        "test_fork_during_a_renewal and background",
    ),
    "fork-in-call": Guard(
        "core/forks.py",
        "if guard:\n                    return result",
        "return result",
        "test_fork_inside_a_call",
    ),
    "fork-in-next-tick": Guard(
        "core/generator.py",
        "if not self._same_process or self._calm_until_ms < 0:",
        "self._same_process = True\n        if self._calm_until_ms < 0:",
        "test_a_child_leaves_the_later_ticks",
    ),
    "fork-portable": Guard(
        "core/forks.py",
        "self._pid == os.getpid() and ",
        "",
        "test_children_never_overlap and portable and no-hooks",
    ),
    "fork-counters": Guard(
        "core/counters.py",
        "return self._of(tag).run(Counter.take, ",
        "return vars(self).setdefault(tag, self[tag]).take(",
        "test_children_never_overlap and native and next_value",
    ),
    "lock": Guard(
        "core/generator.py",
        "with unless_held(self._lock):\n            for _ in",
        "if True:\n            for _ in",
        "test_one_thread_at_a_time_takes_from_a_grant",
    ),
    "free-threaded-build": Guard(
        "core/outlet.py",
        'sysconfig.get_config_var("Py_GIL_DISABLED")',
        'not __import__("sys")._is_gil_enabled()',
        "test_the_build_decides_whether_to_lock",
    ),
    "free-threaded-lock": Guard(
        "core/outlet.py",
        "with self._lock:\n            return next",
        "if True:\n            return next",
        "test_the_locked_iterator_admits_one_thread",
    ),
    "grant-end": Guard(
        "core/grant.py",
        " if start + most < self.end else self.end",
        "",
        "test_a_grant_gives_each_position_once",
    ),
    "grant-spend": Guard(
        "core/grant.py",
        "self._next = stop",
        "pass",
        "test_a_grant_gives_each_position_once",
    ),
    "used-positions": Guard(
        "core/generator.py",
        "self._last, self._cursor = grant, max(self._cursor, positions.stop)",
        "self._last = grant",
        "test_no_history_repeats_an_id",
    ),
    "mark": Guard(
        "stores/ledger.py",
        "start = max(mark, request.floor)",
        "start = request.floor",
        "test_restart_with_the_clock_behind and file",
    ),
    "mark-in-model": Guard(
        "stores/ledger.py",
        "start = max(mark, request.floor)",
        "start = request.floor",
        "test_no_history_repeats_an_id",
    ),
    "mark-beside-released": Guard(
        "stores/ledger.py",
        "mark = charter.position(worker_id, text)",
        "mark = 0",
        "test_side_by_side and file",
    ),
    "swap-file": Guard(
        "stores/file.py",
        " or self.read(key) != old:",
        ":",
        "test_swap_needs_the_exact_old_text and file",
    ),
    "file-lock": Guard(
        "stores/file.py",
        "if not locked or ",
        "if ",
        "test_a_lock_file_that_only_another_user_may_write",
    ),
    "swap-database": Guard(
        "stores/database.py",
        "AND content = %s",
        "AND %s <> ''",
        "test_swap_needs_the_exact_old_text and postgresql",
    ),
    "swap-zookeeper": Guard(
        "stores/zookeeper.py",
        "self._set(key, new, version)",
        "self._set(key, new, -1)",
        "test_a_write_between_the_read_and_the_write_of_a_swap",
    ),
    "own-transaction": Guard(
        "stores/client.py",
        "return self._turns.get().call(location, self._timeout, extra_time, operation)",
        "store = location.open(1); store._connection = connections['default']; "
        "return operation(ledger_of(store))",
        "test_rolled_back_transaction and postgresql",
    ),
    "charter": Guard(
        "stores/ledger.py",
        "return grant, ask(self.store.read, CHARTER_KEY) == charter.text",
        "return grant, True",
        "test_assignment_reaches_a_connected_store and memory",
    ),
    "horizon": Guard(
        "stores/ledger.py",
        "raise PastHorizon(store_ms)",
        "pass",
        "test_wild_clock_cannot_push_a_mark",
    ),
    "fence": Guard(
        "stores/redis.lua",
        "fence = math.max(fence or 0, horizon)",
        "fence = 0",
        "test_forgetting_repeats_nothing and flush",
    ),
    "fence-in-model": Guard(
        "stores/redis.lua",
        "fence = math.max(fence or 0, horizon)",
        "fence = 0",
        "test_no_history_of_forgetting_repeats_an_id",
    ),
    "redis-identity": Guard(
        "stores/redis.lua",
        "if known[1] ~= identity then",
        "if not known[1] then",
        "test_forgetting_repeats_nothing and snapshot",
    ),
    "redis-horizon": Guard(
        "stores/redis.lua", "stop = earlier(stop, limit)", "", "test_no_grant_passes_the_horizon"
    ),
    "redis-reach": Guard(
        "stores/redis.lua",
        "local spare = 5000",
        "local spare = 0",
        "test_a_grant_leaves_time_for_news_of_a_takeover",
    ),
    "redis-silence": Guard(
        "stores/redis.lua",
        "position_at(horizon - silence)",
        "position_at(horizon)",
        "test_a_primary_with_silent_replicas",
    ),
    "split-brain": Guard(
        "stores/redis_servers.py",
        "if 2 * in_touch <= 1 + len(peers):",
        "if False:",
        "test_a_sentinel_split_brain_repeats_nothing",
    ),
    "replaced-primary": Guard(
        "stores/redis.py",
        "ask(self.store.server.confirm, now_ms)",
        "pass",
        "test_a_replaced_primary_grants_nothing",
    ),
    "tls-host-name": Guard("stores/redis_servers.py", "checks and verifies", "False", "test_tls"),
    "fallback-pool": Guard(
        "stores/rules.py",
        "[*charter.fallback_pools, ",
        "[",
        "test_fallback_pool_is_never_granted and memory",
    ),
    "fallback-floor": Guard(
        "core/failover.py",
        "floor = max(floor, main.fallback_floor or 0)",
        "pass",
        "test_a_new_fallback_starts_above_a_live_lease",
    ),
    "old-failure": Guard(
        "core/prefetch.py",
        "if self._is_old(self._failed_at):",
        "if False:",
        "test_an_old_failure_says_nothing_about_now",
    ),
    "reentry": Guard(
        "core/forks.py", "if lock._is_owned():", "if False:", "test_drawing_from_a_signal_handler"
    ),
    "sequence-jump": Guard(
        "stores/postgresql/sequence.sql",
        "AND jumps & 1 = 0 AND jumps = pg_sequence_last_value($jumps)",
        "",
        "test_a_nextval_inside_a_jump_is_thrown_away",
    ),
    "sequence-lock": Guard(
        "stores/postgresql/sequence.sql",
        "WHEN pg_advisory_xact_lock($lock, 0) IS NULL THEN NULL",
        "",
        "test_a_nextval_inside_a_jump_is_thrown_away",
    ),
    "sequence-mark": Guard(
        "stores/postgresql/sequence.sql",
        "nextval($mark),\n        CASE",
        "CASE",
        "test_a_rolled_back_key_is_not_issued_again",
    ),
    "sequence-horizon": Guard(
        "stores/postgresql/sequence.sql",
        "lowest <= $now * $per_second + $horizon",
        "true",
        "test_a_wild_clock_cannot_push_the_sequence",
    ),
    "sequence-start": Guard(
        "stores/postgresql/install.py",
        "start = max(start, charter.first_tick * layout.per_tick)",
        "start = 0",
        "test_it_starts_above_the_workers_recorded_mark",
    ),
    "sequence-record": Guard(
        "stores/postgresql/install.py",
        "_set_mark(ledger, charter, worker_id, layout.end_position)",
        "pass",
        "test_leases_keep_clear_of_it_even_without_its_name",
    ),
    "sequence-return": Guard(
        "stores/postgresql/install.py",
        "= _set_mark(ledger, charter, worker_id, position)",
        "= _set_mark(ledger, charter, worker_id, 0)",
        "test_migrating_back_returns_the_worker_id",
    ),
    "sequence-layout": Guard(
        "stores/postgresql/keys.py",
        "layout == self._fingerprint",
        "True",
        "test_another_layout_is_refused",
    ),
    "sequence-database": Guard(
        "runtime/services.py",
        "current.key_grantors.get(using)",
        'current.key_grantors.get("default")',
        "test_only_rows_of_the_stores_database_use_its_sequence",
    ),
    "force-insert": Guard("fields/generating.py", "force_insert = True", "pass", "test_collision"),
    "retry": Guard(
        "fields/generating.py",
        "setattr(instance, field.attname, None)",
        "pass",
        "test_collision_then_retry",
    ),
    "kept-values": Guard(
        "fields/generating.py",
        "if value[0] not in unwritten",
        "",
        "test_a_save_after_ignored_conflicts_erases_nothing",
    ),
    "rounded-float": Guard(
        "fields/exact.py",
        "if (whole + 1) - whole != 1:",
        "if False:",
        "test_a_float_that_may_be_rounded_is_refused",
    ),
    "check-bits": Guard(
        "ids/public.py",
        "hmac.compare_digest(block[8:], self._check_bits)",
        "True",
        "test_an_altered_opaque_id_is_refused",
    ),
    "counter": Guard(
        "stores/counters.py",
        "start = max(current or 1, floor)",
        "start = floor",
        "test_counter_survives_sigkill and file",
    ),
    "column-floor": Guard(
        "core/counters.py",
        "largest = column.largest()",
        "largest = 0",
        "test_starts_above_the_column",
    ),
    "probe-writes": Guard(
        "stores/ledger.py",
        'charter."""\n        self.write_probe()',
        'charter."""',
        "test_a_read_only_postgresql",
    ),
    "probe-moves-no-mark": Guard(
        "stores/redis.lua",
        "if below(start, stop) then",
        "if true then",
        "test_polling_changes_no_mark_and_no_charter and redis and new",
    ),
    "false-dates": Guard(
        "runtime/health.py",
        "problems += _false_dates(health.workers, options)",
        "pass",
        "test_a_process_that_was_not_restarted_is_noticed",
    ),
    "debug-page": Guard(
        "conf.py",
        '_concealed(value) if key == "SNOWFLAKE" else value',
        "value",
        "test_the_debug_page_shows_no_password",
    ),
    "zookeeper-log": Guard(
        "stores/zookeeper.py",
        "return \"'***'\"",
        "return super().__repr__()",
        "test_the_log_has_no_password",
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

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from django_snowflake import next_id, next_ids, next_value, next_values
from django_snowflake.core import tap
from tests.conftest import wait_until_idle
from tests.simulation import strictly_increasing

pytestmark = pytest.mark.usefixtures("fresh_store")


@pytest.fixture(autouse=True)
def restless_scheduler():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


def in_threads(count, work):
    barrier = threading.Barrier(count)

    def run(_):
        barrier.wait()
        return work()

    with ThreadPoolExecutor(count) as pool:
        results = list(pool.map(run, range(count)))
    assert all(map(strictly_increasing, results))
    values = [value for result in results for value in result]
    assert len(set(values)) == len(values)
    return values


@pytest.mark.parametrize("worker_id", [None, 5])
@pytest.mark.parametrize("locked", [False, True])
def test_fifty_threads(settings, monkeypatch, worker_id, locked):
    if locked:
        monkeypatch.setattr(sys, "_is_gil_enabled", lambda: False, raising=False)
        assert isinstance(tap.shared_iterator(range(1)), tap.LockedIterator)
    settings.SNOWFLAKE = {**settings.SNOWFLAKE, "WORKER_ID": worker_id, "WINDOW": 0.05}

    def work():
        ids = []
        for _ in range(10):
            ids += [next_id() for _ in range(200)] + next_ids(300)
        return ids

    assert len(in_threads(50, work)) == 250_000


def test_five_hundred_threads_on_a_step_of_ten(settings):
    settings.SNOWFLAKE = {**settings.SNOWFLAKE, "SEGMENT_STEP": (10, 10)}
    values = in_threads(500, lambda: [next_value("ticket"), *next_values("ticket", 2)])
    assert sorted(values) == list(range(1, 1501))


def test_an_idle_process_runs_no_thread():
    assert next_id() > next_value("ticket")
    wait_until_idle()

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from django_snowflake import next_id, next_value
from django_snowflake.exceptions import StoreUnavailable
from django_snowflake.stores.memory import MemoryStore
from harness.servers import wait_for
from tests.conftest import wait_until_idle


class HungStore(MemoryStore):
    released = threading.Event()
    calls = []

    def read(self, key):
        self.calls.append(key)
        self.released.wait()
        return super().read(key)


@pytest.fixture
def hung(settings):
    path = "tests.stores.test_client.HungStore"
    HungStore.released.clear()
    HungStore.calls.clear()
    settings.SNOWFLAKE = {"STORE": path, "SEGMENT_STORE": path, "TIMEOUT": 0.2}
    yield HungStore
    HungStore.released.set()
    wait_until_idle()


@pytest.mark.parametrize("draw", [next_id, lambda: next_value("t")], ids=["ids", "counters"])
def test_queued_callers_share_one_timeout(hung, draw):
    with ThreadPoolExecutor(40) as pool:
        calls = [pool.submit(draw) for _ in range(40)]
    assert all(isinstance(call.exception(), StoreUnavailable) for call in calls)
    assert 3 <= len(hung.calls) <= 4


def test_hung_threads_do_not_pile_up(hung):
    for _ in range(4):
        with pytest.raises(StoreUnavailable):
            next_value("t")
    assert len(hung.calls) == 4
    hung.released.set()
    assert wait_for(lambda: next_value("t"), "the store to recover") > 0

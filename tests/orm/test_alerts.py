import asyncio
import logging
from datetime import datetime, timedelta, timezone

import pytest
import time_machine
from django.db import connection, transaction
from shop.models import Tag

from django_snowflake import anext_id, next_id, next_ids, signals, stats
from django_snowflake.exceptions import StoreUnavailable
from tests.simulation import strictly_increasing

pytestmark = [pytest.mark.django_db, pytest.mark.usefixtures("fresh_store")]


@pytest.fixture
def connect():
    connected = []

    def connect(signal, receiver):
        signal.connect(receiver)
        connected.append((signal, receiver))

    yield connect
    for signal, receiver in connected:
        signal.disconnect(receiver)


def save_after_a_step_back(name):
    next_ids(1)
    with time_machine.travel(datetime.now(timezone.utc) - timedelta(hours=1)):
        return Tag.objects.create(name=name)


def test_every_alert_is_a_signal_but_the_log_is_limited(connect, caplog):
    heard = []
    connect(signals.clock_rollback, lambda seconds, **kwargs: heard.append(round(seconds / 60)))
    for name in "abc":
        save_after_a_step_back(name)
    assert heard == [60] * 3
    assert stats()["clock_rollback"] == 3
    assert [(r.name, r.levelno) for r in caplog.records] == [("django_snowflake", logging.WARNING)]


def test_a_receiver_may_save_a_row(connect):
    connect(signals.clock_rollback, lambda **kwargs: Tag.objects.create(name="alert"))
    save_after_a_step_back("mine")
    assert {tag.name for tag in Tag.objects.all()} == {"alert", "mine"}


@pytest.mark.parametrize("fault", ["raise", "bad query", "bad save"])
def test_a_failing_receiver_spoils_no_transaction(connect, fault):
    def receiver(**kwargs):
        if fault == "bad query":
            connection.cursor().execute("SELECT * FROM nowhere")
        if fault == "bad save":
            Tag.objects.create(name="before")
        raise RuntimeError

    connect(signals.clock_rollback, receiver)
    with transaction.atomic():
        Tag.objects.create(name="before")
        save_after_a_step_back("during")
        Tag.objects.create(name="after")
    assert Tag.objects.count() == 3


def test_a_receiver_that_needs_the_failed_store_does_not_recurse(connect, settings):
    calls = []
    connect(signals.store_failed, lambda **kwargs: (calls.append(1), next_id()))
    settings.SNOWFLAKE = {"STORE": "file:///dev/null/nowhere"}
    with pytest.raises(StoreUnavailable):
        next_id()
    assert calls == [1]


def test_async_ids(settings):
    settings.SNOWFLAKE = {"WORKER_POOL": (200, 299)}

    async def draw():
        return [next_id(), *[await anext_id() for _ in range(500)]]

    assert strictly_increasing(asyncio.run(draw()))


def test_a_receiver_that_draws_costs_no_other_signal(connect, settings, tmp_path):
    heard = []
    connect(signals.store_failed, lambda **kwargs: next_ids(1))
    connect(signals.fallback_entered, lambda worker_id, **kwargs: heard.append(worker_id))
    fallback = {"STORE": tmp_path.as_uri(), "WORKER_POOL": (960, 1023)}
    settings.SNOWFLAKE = {"STORE": "file:///dev/null/nowhere", "FALLBACK": fallback}
    next_id()
    assert heard == [960]

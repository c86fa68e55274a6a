"""The example behind real servers. Each has drawn an ID and an invoice number before it forks."""

import json
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

import pytest

from harness.servers import Missing, PgBouncer, wait_for

WARM_UP = """
    import threading, time
    from config.wsgi import application
    from django_snowflake import next_id, next_value

    next_id(), next_value("invoice")
    while any(thread.name.startswith("django-snowflake") for thread in threading.enumerate()):
        time.sleep(0.05)  # Python itself cannot survive uWSGI's fork beside a thread.
"""
GUNICORN = [sys.executable, "-m", "gunicorn", "warm", "--workers=4", "--bind={host}:{port}"]
UVICORN = "-m uvicorn config.asgi:application --workers=2 --host={host} --port={port}"


@pytest.fixture
def shop(shop_on):
    shop = shop_on("postgresql", DEBUG=False)
    shop.write("warm.py", WARM_UP)
    return shop


def place_order(address):
    connection = HTTPConnection(address, timeout=60)
    try:
        headers = {"Content-Type": "application/json"}
        connection.request("POST", "/api/orders/", "{}", headers)
        response = connection.getresponse()
        body = response.read()
    finally:
        connection.close()
    assert response.status == 201, body
    return json.loads(body)


def assert_takes_orders(address, count):
    with ThreadPoolExecutor(8) as clients:
        orders = list(clients.map(place_order, [address] * count))
    assert len({order["id"] for order in orders}) == count
    assert len({order["invoice_number"] for order in orders}) == count
    assert len({int(order["id"]) >> 12 & 1023 for order in orders}) > 1


def close_connections_after_each_request(shop):
    """Greenlets and ASGI have a connection for each request, so none may be kept."""
    shop.settings["DATABASES"]["default"]["CONN_MAX_AGE"] = 0
    shop.configure()


@pytest.mark.parametrize("count", [400, pytest.param(10_000, marks=pytest.mark.load)])
@pytest.mark.parametrize("preload", [[], ["--preload"]], ids=["plain", "preload"])
def test_gunicorn(shop, serve, preload, count):
    assert_takes_orders(serve(shop, *GUNICORN, *preload), count)


@pytest.mark.parametrize("preload", [[], ["--preload"]], ids=["plain", "preload"])
def test_gunicorn_with_gevent(shop, serve, preload):
    close_connections_after_each_request(shop)
    shop.write("gunicorn.conf.py", "from gevent import monkey; monkey.patch_all()" * bool(preload))
    assert_takes_orders(serve(shop, *GUNICORN, "--worker-class=gevent", *preload), 300)


def test_uwsgi(shop, serve):
    uwsgi = Path(sysconfig.get_path("scripts"), "uwsgi")
    if not uwsgi.exists():
        raise Missing("uwsgi is not installed")
    options = "--master --processes 4 --module warm --need-app --http-socket {host}:{port}"
    assert_takes_orders(serve(shop, str(uwsgi), "--home", sys.prefix, *options.split()), 400)


def test_uvicorn(shop, serve):
    close_connections_after_each_request(shop)
    assert_takes_orders(serve(shop, sys.executable, *UVICORN.split()), 300)


def test_through_pgbouncer_in_transaction_mode(shop, serve, farm):
    database = shop.settings["DATABASES"]["default"]
    pools = {"shop": (database["NAME"], 2), "ids": (database["NAME"], 1)}
    with PgBouncer(farm.server("postgresql"), pools) as bouncer:
        through = {**database, "PORT": bouncer.port}
        shop.configure(
            # Requests hold every connection of their pool while they wait for an ID.
            DATABASES={
                "default": {**through, "NAME": "shop", "ATOMIC_REQUESTS": True},
                "ids": {**through, "NAME": "ids"},
            },
            SNOWFLAKE={"STORE": "database://ids", "SEGMENT_STORE": "database://ids", "WINDOW": 0.2},
        )
        assert_takes_orders(serve(shop, *GUNICORN), 400)


def test_celery(shop, launch, farm):
    tasks = f"""
    import celery, warm
    from shop.models import Order

    app = celery.Celery(broker={farm.server("redis").url!r})
    app.conf.task_default_queue = {shop.folder.name!r}

    @app.task
    def place_orders():
        for _ in range(20):
            Order.objects.create()
    """
    shop.write("tasks.py", tasks)
    worker = "-m celery -A tasks worker --pool=prefork --concurrency=3 --max-tasks-per-child=3"
    launch(shop, sys.executable, *worker.split(), "--without-mingle", "--without-gossip")
    shop.run("import tasks\nfor _ in range(20): tasks.place_orders.delay()")
    name = shop.settings["DATABASES"]["default"]["NAME"]
    query = "SELECT count(*), count(DISTINCT id >> 12 & 1023) FROM shop_order"
    wait_for(lambda: farm.server("postgresql").sql(query, name)[0][0] == 400, "the orders")
    assert farm.server("postgresql").sql(query, name)[0][1] > 1

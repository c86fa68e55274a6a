import subprocess
import sys

import pytest

from harness.projects import Project
from harness.servers import program

RUNSERVER = [sys.executable, "-m", "django", "runserver", "--noreload", "{host}:{port}"]
PAST_2_TO_THE_53 = 9007199254740993

# Every ID goes through JSON.parse, and is then used to ask for its row.
JAVASCRIPT = """
const api = `http://${process.argv[1]}/api`;
const call = async (path, body) => {
    const headers = {"Content-Type": "application/json", "Accept": "application/json"};
    const method = body ? "POST" : "GET";
    const response = await fetch(`${api}/${path}/`, {method, headers, body: JSON.stringify(body)});
    return JSON.parse(await response.text());
};
(async () => {
    const [order] = (await call("orders")).results;
    const line = await call("lines", {order: order.id, product: "twine"});
    const again = await call(`orders/${(await call(`lines/${line.id}`)).order}`);
    const receipt = await call(`orders/${order.id}/receipt`);
    const tag = await call(`tags/${again.tags[0]}`);
    const customer = await call(`customers/${again.customer}`);
    console.log(customer.name, tag.name, again.lines[0] === line.id, receipt.order);
})();
"""


def test_ids_survive_javascript(shop_on, serve):
    node, shop = program("node"), shop_on("sqlite")
    shop.run(f"""
        from shop.models import Customer
        for pk, name in [({PAST_2_TO_THE_53 - 1}, "rounded"), ({PAST_2_TO_THE_53}, "exact")]:
            customer = Customer.objects.create(pk=pk, name=name)
            customer.orders.create(pk=pk).tags.create(pk=pk, name=name)
    """)
    command = [node, "-e", JAVASCRIPT, serve(shop, *RUNSERVER)]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.split() == ["exact", "exact", "true", str(PAST_2_TO_THE_53)]


def test_alerts_are_mailed_to_admins(shop_on):
    mail = shop_on("sqlite").run("""
        import time
        from django_snowflake import next_id

        next_id()
        earlier = time.time() - 60
        time.time = lambda: earlier
        next_id()
    """)
    assert "To: ops@example.com" in mail
    assert "The clock stepped back by" in mail


def test_the_shop_is_stocked_once(shop_on):
    shop = shop_on("sqlite")
    first, second = (shop.manage("stock_shop").stdout.split() for _ in range(2))
    assert first[:-1] == second[:-1]  # All but the new password.
    counts = "from shop.models import *; print(Customer.objects.count(), Order.objects.count())"
    assert shop.run(counts).split() == ["5", "5"]


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_a_shop_from_before_customers_were_rows(tmp_path, farm, kind):
    shop = Project(tmp_path, "config.settings", DATABASES={"default": farm.database(kind)})
    printed = shop.run("""
        from django.core.management import call_command
        from django.db import connection
        from shop.models import Order

        def show(query):
            cursor = connection.cursor()
            cursor.execute(query)
            print(cursor.fetchall())

        call_command("migrate", "shop", "0001", verbosity=0)
        connection.cursor().execute(
            "INSERT INTO shop_order (id, invoice_number, customer) "
            "VALUES (1, 1, 'Ann'), (2, 2, 'Bo'), (3, 3, 'Ann'), (4, 4, '')"
        )
        call_command("migrate", verbosity=0)
        call_command("stock_shop")
        print(list(Order.objects.order_by("pk").values_list("customer__name", flat=True)))
        show("SELECT count(*) FROM shop_customer")
        call_command("migrate", "shop", "0001", verbosity=0)
        show("SELECT customer FROM shop_order ORDER BY id")
    """)
    assert printed.splitlines()[-3:] == [
        "['Ann', 'Bo', 'Ann', None]",
        "[(2,)]",
        "[('Ann',), ('Bo',), ('Ann',), ('',)]",
    ]

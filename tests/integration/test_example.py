import subprocess
import sys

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
    console.log(again.customer, tag.name, again.lines[0] === line.id, receipt.order);
})();
"""


def test_ids_survive_javascript(shop_on, serve):
    node, shop = program("node"), shop_on("sqlite")
    shop.run(f"""
        from shop.models import Order
        for pk, name in [({PAST_2_TO_THE_53 - 1}, "rounded"), ({PAST_2_TO_THE_53}, "exact")]:
            Order.objects.create(pk=pk, customer=name).tags.create(pk=pk, name=name)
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

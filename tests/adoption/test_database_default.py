"""A table with rows takes `db_default=NextSnowflakeID()`, and gives it up again."""

import json

import pytest

from harness.projects import Project

MODELS = """
    from django.db import models
    from django_snowflake.fields import NextSnowflakeID, SnowflakeAutoField, SnowflakeField

    class Order(models.Model):
        id = {}
        ref = {}
        parent = models.ForeignKey("self", models.CASCADE, null=True)
"""
USE = """
    import json
    from django.db import DatabaseError, NotSupportedError, connection
    from django_snowflake.fields import NextSnowflakeID
    from shop.models import Order

    order = Order(parent=Order.objects.get(pk=2))
    assert order.pk is order.ref is None
    order.save()
    order.full_clean()
    assert 2**60 < order.pk < order.ref < Order.objects.bulk_create([Order()])[0].pk
    try:
        connection.cursor().execute("INSERT INTO shop_order (parent_id) VALUES (1)")
    except DatabaseError:
        pass
    try:
        Order.objects.filter(pk__lt=3).update(ref=NextSnowflakeID())
    except NotSupportedError:
        pass
    print(json.dumps([*Order.objects.order_by("pk").values_list("pk", "ref", "parent")]))
"""


@pytest.mark.parametrize("database", ["sqlite", "postgresql", "mariadb"])
def test_there_and_back(tmp_path, farm, database):
    apps = ["shop", "django_snowflake"]
    project = Project(tmp_path, DATABASES={"default": farm.database(database)}, INSTALLED_APPS=apps)

    def become(*fields):
        project.write("shop/models.py", MODELS.format(*fields))
        project.manage("makemigrations", "shop", "--no-input")
        project.manage("migrate")

    def shell(code):
        return project.run(f"from shop.models import Order\n{code}").strip()

    plain = ("models.BigAutoField(primary_key=True)", "models.BigIntegerField(default=0)")
    become(*plain)
    shell("Order.objects.create(parent=Order.objects.create())")
    default = "db_default=NextSnowflakeID()"
    become(f"SnowflakeAutoField(primary_key=True, {default})", f"SnowflakeField({default})")
    project.manage("makemigrations", "--check")
    written = next(tmp_path.glob("shop/migrations/0002*")).read_text()
    assert "django_snowflake.fields.NextSnowflakeID()" in written

    first, second, *new = rows = json.loads(project.run(USE))
    assert (first[::2], second[::2], new[0][2]) == ([1, None], [2, 1], 2)
    if database == "mariadb":  # It cannot make IDs, and says so.
        assert (len(new), first[1]) == (2, 0)
    else:
        assert new[2][0] > new[1][0] and 2**60 < first[1] != second[1]

    project.manage("migrate", "shop", "0001")
    project.write("shop/models.py", MODELS.format(*plain))
    listed = shell("print([*map(list, Order.objects.order_by('pk').values_list())])")
    assert listed == str(rows)
    assert int(shell("print(Order.objects.create().pk)")) > 2
    orphan = project.manage("shell", "-c", "Order.objects.create(parent_id=999)", check=False)
    assert "IntegrityError" in orphan.stderr

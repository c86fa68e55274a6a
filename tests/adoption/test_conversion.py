"""The steps of docs/adoption.md, on tables with rows and relations."""

import pytest

MODELS = """
    class Tag(models.Model):
        id = {key}

    class Order(models.Model):
        id = {key}
        tags = models.ManyToManyField(Tag)
        {extra}

    class Line(models.Model):
        id = {key}
        order = models.ForeignKey(Order, models.CASCADE, related_name="lines")
"""
ADD_AN_ORDER = """
    order = Order.objects.create()
    order.tags.add(Tag.objects.create())
    order.lines.create()
    print(order.pk)
"""
CHECK_RELATIONS = """
    from django.db import IntegrityError, connection
    for order in Order.objects.all():
        assert (order.tags.count(), order.lines.count()) == (1, 1)
    for orphan in (Line(), Order.tags.through(tag=Tag.objects.first())):
        try:
            orphan.order_id = 999
            orphan.save()
        except IntegrityError:
            continue
        raise SystemExit("A foreign key constraint is gone.")
    print(Order.objects.count())
"""


def models(key, extra=""):
    return MODELS.format(key=key, extra=extra)


@pytest.mark.parametrize("old", ["AutoField", "BigAutoField"])
def test_from_a_counter_and_back(app, old):
    app.change(models(f"models.{old}(primary_key=True)"))
    assert app.run(ADD_AN_ORDER) == "1\n"
    app.change(models("SnowflakeAutoField(primary_key=True)"))
    assert int(app.run(ADD_AN_ORDER)) > 2**60
    assert app.run(CHECK_RELATIONS) == "2\n"
    app.run("""
        assert Order.objects.get(pk=1).get_id_timestamp() is None
        assert Order.objects.filter(id__timestamp__lt=datetime.now(timezone.utc)).count() == 1
    """)
    app.change(models("models.BigAutoField(primary_key=True)"))
    app.run(ADD_AN_ORDER)
    assert app.run(CHECK_RELATIONS) == "3\n"


def test_from_uuids(app):
    key = "models.UUIDField(primary_key=True, default=uuid.uuid4)"
    app.change(models(key))
    app.run(ADD_AN_ORDER)
    app.declare(models(key, "number = SnowflakeField(unique=True)"))
    add = 'AddSnowflakeField("order", "number", SnowflakeField(unique=True))'
    app.write_migration("0002_number", "0001_initial", add)
    app.migrate()
    app.run(ADD_AN_ORDER)
    assert app.run(CHECK_RELATIONS) == "2\n"
    assert app.run("\n    print(Line.objects.filter(order__number__gt=2**60).count())") == "2\n"
    app.migrate("0001")
    app.declare(models(key))
    assert app.run(CHECK_RELATIONS) == "2\n"


def test_as_the_global_default(app):
    app.project.configure(DEFAULT_AUTO_FIELD="django.db.models.AutoField")
    app.change(MODELS.replace("id = {key}", "pass").format(extra=""))
    app.run(ADD_AN_ORDER)
    app.project.configure(DEFAULT_AUTO_FIELD="django_snowflake.fields.SnowflakeAutoField")
    assert app.project.manage("check").stderr.count("django_snowflake.W003") == 3
    app.project.manage("makemigrations")
    app.migrate()
    assert "no issues" in app.project.manage("check").stdout
    assert int(app.run(ADD_AN_ORDER)) > 2**60
    assert app.run(CHECK_RELATIONS) == "2\n"
    app.run("""
        from django.db.migrations.recorder import MigrationRecorder
        for model in (MigrationRecorder.Migration, Order.tags.through):
            assert model.objects.latest("pk").pk < 100
    """)

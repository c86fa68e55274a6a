import pytest
from django.contrib.contenttypes.fields import GenericForeignKey, GenericRelation
from django.contrib.contenttypes.models import ContentType
from django.db import models
from django.db.models import Q
from django.test.utils import isolate_apps

from django_snowflake.checks import check_column_widths, columns
from django_snowflake.fields import SnowflakeAutoField, SnowflakeField

NARROW = [
    models.PositiveIntegerField(),
    models.SmallIntegerField(),
    models.CharField(max_length=18),
    models.DecimalField(max_digits=20, decimal_places=2),
    models.FloatField(),
]
WIDE = [
    models.BigIntegerField(),
    models.PositiveBigIntegerField(),
    SnowflakeField(generate=False),
    models.CharField(max_length=19),
    models.CharField(),
    models.TextField(),
    models.DecimalField(max_digits=19, decimal_places=0),
]


@pytest.fixture(autouse=True)
def registry(monkeypatch):
    with isolate_apps("tests.testapp") as apps:
        monkeypatch.setattr(columns, "apps", apps)
        yield


def model(name, base=models.Model, **fields):
    meta = type("Meta", (), {"app_label": "testapp", "proxy": fields.pop("proxy", False)})
    return type(name, (base,), {"__module__": __name__, "Meta": meta, **fields})


def order(**fields):
    return model("Order", id=SnowflakeAutoField(primary_key=True), **fields)


def note(column=NARROW[0], **options):
    kind = models.ForeignKey(ContentType, models.CASCADE, **options)
    return model("Note", content_type=kind, object_id=column.clone(), about=GenericForeignKey())


def found():
    return [message.id.removeprefix("django_snowflake.") for message in check_column_widths()]


@pytest.mark.parametrize("column", NARROW + WIDE, ids=lambda column: type(column).__name__)
@pytest.mark.parametrize("declared", [True, False])
def test_each_kind_of_column(column, declared):
    notes = note(column)
    order(**{"notes": GenericRelation(notes)} if declared else {})
    assert found() == (["W004" if declared else "W005"] if any(column is c for c in NARROW) else [])
    for message in check_column_widths():
        assert "testapp.Note.object_id" in message.msg and "testapp.Order" in message.msg
        assert "BigIntegerField" in message.hint


def test_a_relation_is_reported_once():
    parent = order(notes=GenericRelation(note()))
    model("Rush", parent)
    model("Late", parent, proxy=True)
    assert found() == ["W004"]


def test_a_key_that_is_a_relation():
    model("Rush", order(), notes=GenericRelation(note()))
    assert found() == ["W004"]


def test_a_join_declared_by_hand():
    joined = models.ForeignObject(order(), models.CASCADE, ["number"], ["id"])
    model("Line", number=models.IntegerField(), order=joined)
    assert found() == ["W004"]


def test_notes_on_ordinary_models_are_fine():
    notes = note()
    assert found() == []
    order()
    model("Page", notes=GenericRelation(notes))
    assert found() == []


@pytest.mark.parametrize(
    ("limit", "warned"),
    [
        ({"app_label": "auth"}, False),
        ({"app_label": "testapp", "model__in": ["page"]}, False),
        (Q(model="page") | Q(model="post"), False),
        ({"app_label": "testapp"}, True),
        (Q(model="page") | Q(model__in=("order",)), True),
        (~Q(model="page"), True),
        ({"model__startswith": "o"}, True),
        (dict, True),
    ],
)
def test_limited_choices(limit, warned):
    note(limit_choices_to=limit)
    order()
    assert found() == ["W005"] * warned


def test_the_layout_decides_what_fits(settings):
    order(notes=GenericRelation(note(models.CharField(max_length=16))))
    settings.SNOWFLAKE = {"LAYOUT": "js53"}
    assert found() == []


def test_what_other_checks_report_is_left_to_them(settings):
    notes = note()
    order(lost=GenericRelation("no.Such"), wrong=GenericRelation(notes, object_id_field="none"))
    model("Orphan", key=models.OneToOneField("no.Such", models.CASCADE, primary_key=True))
    assert found() == ["W005"]
    settings.SNOWFLAKE = {"LAYOUT": "unknown"}
    assert found() == []


def test_the_contrib_apps_are_fine_with_a_snowflake_user(project):
    names = ["admin", "auth", "contenttypes", "flatpages", "redirects", "sessions", "sites"]
    apps = [*(f"django.contrib.{name}" for name in names), "django_snowflake", "people"]
    project.configure(INSTALLED_APPS=apps, AUTH_USER_MODEL="people.User")
    source = """
        from django.contrib.auth.models import AbstractUser
        from django.contrib.contenttypes.fields import GenericForeignKey
        from django.db import models
        from django_snowflake.fields import SnowflakeAutoField

        class User(AbstractUser):
            id = SnowflakeAutoField(primary_key=True)

        class Like(models.Model):
            content_type = models.ForeignKey("contenttypes.ContentType", models.CASCADE)
            object_id = models.PositiveIntegerField()
            liked = GenericForeignKey()
    """
    project.write("people/models.py", source)
    report = project.manage("check", "--tag=models").stderr
    assert "people.Like: (django_snowflake.W005)" in report and "1 issue" in report

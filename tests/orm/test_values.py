"""What the fields make of a value in a lookup or a save."""

from decimal import Decimal
from fractions import Fraction

import numpy
import pytest
from django.core.exceptions import ValidationError
from django.db import OperationalError, connection, transaction
from django.db.models import Max, Sum
from django.template import Context, Template
from rest_framework import serializers

from django_snowflake.exceptions import InvalidID, RoundedID
from tests.testapp.models import Author, Book, Counted, Message, Review

pytestmark = pytest.mark.django_db
X = 1541815603606036480
LOOKUPS = ["exact", "gt", "gte", "lt", "lte"]


def outcome(model, lookup, value):
    try:
        return sorted(model.objects.filter(**{lookup: value}).values_list("pk", flat=True))
    except (TypeError, ValueError) as error:
        return isinstance(error, TypeError), str(error)


@pytest.mark.parametrize(
    "value",
    [
        *["12".zfill(22), "12".zfill(100), "-" + "1".zfill(30), " 12 ", "+12", "1_2", "\u0661"],
        *["abc", "", "1.0", b"12", [1], {}, True, -1, 1.0, 1.5, -0.5, float(2**53 - 1)],
        *[Decimal("1.5"), Decimal(12), Fraction(3, 2), numpy.int64(12), numpy.float32(2)],
    ],
    ids=repr,
)
def test_a_lookup_does_as_djangos(value):
    for model in (Review, Counted):
        for key in (-1, 1, 2, 12):
            model.objects.create(pk=key, reply_to_id=key)
    for name in ("pk", "reply_to"):
        cases = [(lookup, value) for lookup in LOOKUPS] + [("in", [value])]
        for lookup, operand in cases:
            path = f"{name}__{lookup}"
            assert outcome(Review, path, operand) == outcome(Counted, path, operand), path


@pytest.mark.parametrize("value", [float(X), float(2**53), -1e18, numpy.float32(2**24), "1.5E+18"])
@pytest.mark.parametrize("lookup", LOOKUPS)
def test_a_float_that_may_be_rounded_is_refused(value, lookup):
    for model, name in [(Author, "pk"), (Author, "ref"), (Book, "author")]:
        with pytest.raises(RoundedID):
            model.objects.filter(**{f"{name}__{lookup}": value})


@pytest.mark.parametrize(
    "huge", [2**63, 2**64 + 1, -(2**64), str(2**63), "9" * 5000, Decimal("1E+999999")], ids=range(6)
)
def test_oversized_values_match_nothing(huge):
    author = Author.objects.create(pk=2**63 - 1, ref=2**63 - 1)
    Book.objects.create(author=author, editor=author).fans.add(author)
    for name in ("pk", "author", "editor", "fans", "author__ref", "profile"):
        assert not Book.objects.filter(**{name: huge}).exists()
        assert not Book.objects.filter(**{f"{name}__in": [huge]}).exists()
    assert Book.objects.filter(author__lt=huge).exists() == (huge != -(2**64))


@pytest.fixture(params=["client", "server"])
def binding(request, monkeypatch):
    if request.param == "server" and connection.vendor == "postgresql":
        from django.db.backends.postgresql.base import ServerBindingCursor

        connection.ensure_connection()
        monkeypatch.setattr(connection.connection, "cursor_factory", ServerBindingCursor)


@pytest.mark.usefixtures("binding")
@pytest.mark.parametrize("huge", [2**63, 2**64, -(2**64)])
def test_an_oversized_value_does_not_blur_its_list(huge):
    for key in (X, X + 1, X + 2):
        Book.objects.create(pk=key, author=Author.objects.create(pk=key, ref=key))
    for name in ("id", "author", "author__ref"):
        assert outcome(Book, f"{name}__in", [X + 1, huge]) == [X + 1]
    neighbour = X + 2 if huge > 0 else X
    assert set(outcome(Book, "id__range", sorted([X + 1, huge]))) == {X + 1, neighbour}


def test_negative_keys_of_old_rows_work():
    assert Author.objects.aggregate(top=Max("id", default=-1)) == {"top": -1}
    unknown = Author.objects.create(pk=-1, name="unknown")
    unknown.full_clean()
    unknown.save()
    book = Book(author=unknown, name="old")
    book.full_clean()
    book.save()
    assert Book.objects.get(author=-1).author == unknown


@pytest.mark.parametrize("value", [2**63, "9" * 5000, 1.5, float(X), True, "abc"], ids=range(6))
def test_a_value_that_would_change_is_not_stored(value):
    with pytest.raises(ValidationError):
        Message(discord_id=value).full_clean()
    with pytest.raises(InvalidID), transaction.atomic():
        Message.objects.create(discord_id=value)


def test_a_sum_of_keys_overflows_on_sqlite_only():
    keys = [Review.objects.create(pk=X + n).pk for n in range(6)]
    if connection.vendor == "sqlite":
        with pytest.raises(OperationalError, match="overflow"):
            Review.objects.aggregate(Sum("id"))
    else:
        assert Review.objects.aggregate(total=Sum("id"))["total"] == sum(keys)


def test_a_negative_id_does_not_validate():
    with pytest.raises(ValidationError, match="from 0 to"):
        Message(discord_id=-1).full_clean()


def test_megabytes_of_digits_get_a_short_error():
    class Stock(serializers.ModelSerializer):
        class Meta:
            model = Book
            fields = ["author", "editor", "fans"]

    digits = "9" * 10_000_000
    serializer = Stock(data={"author": digits, "editor": digits, "fans": [digits]})
    assert not serializer.is_valid()
    assert len(serializer.errors) == 3
    assert len(str(serializer.errors)) < 1000
    for attempt in (lambda: Book.objects.get(pk=digits), Book(author_id=digits).clean_fields):
        with pytest.raises((InvalidID, ValidationError)) as caught:
            attempt()
        assert len(str(caught.value)) < 1000


def test_the_docs_ways_to_keep_commas_out_of_a_link(settings):
    settings.USE_THOUSAND_SEPARATOR = True
    ways = "{{ pk }} {% load l10n %}{{ pk|unlocalize }} {% url 'admin:shop_order_change' pk %}"
    grouped, plain, link = Template(ways).render(Context({"pk": 2**60})).split()
    assert "," in grouped and plain == str(2**60) and f"/{2**60}/" in link
